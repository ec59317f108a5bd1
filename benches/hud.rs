//! `cargo bench --bench hud`: 100,000 events from 8 producers reach a HUD of its own, on loopback,
//! while a reader follows. It fails if one is lost, or if the server ever holds 50 MiB. Linux only.

#![allow(clippy::disallowed_methods, clippy::unwrap_used)]

#[path = "../tests/integration/support/served.rs"]
mod served;
#[path = "../tests/integration/support/sandbox.rs"]
#[allow(dead_code)]
mod support;

use std::time::Instant;

use serde_json::{Value, json};
use served::Served;
use support::Sandbox;

const PRODUCERS: usize = 8;
const EACH: usize = 12_500;
const MOST_MIB: f64 = 50.0;

fn events(producer: usize) -> impl Iterator<Item = String> {
    (0..EACH).map(move |number| {
        let kind = ["read", "pass", "skill", "fail"][number % 4];
        let (name, message) =
            (format!("name-{}", number % 50), format!("Event {number} of producer {producer}"));
        json!({"type": kind, "project": format!("project-{producer}"), "name": name, "message": message})
            .to_string()
    })
}

fn through_the_spool(sandbox: &Sandbox, _: &Served, producer: usize) {
    sandbox.write(&format!("{producer}.jsonl"), events(producer).collect::<Vec<_>>().join("\n"));
    sandbox.ok(&format!("ctrl hud emit - < {producer}.jsonl"));
}

fn over_http(_: &Sandbox, hud: &Served, producer: usize) {
    assert!(events(producer).all(|event| hud.post(&event) == 200));
}

fn peak_mib(sandbox: &Sandbox) -> f64 {
    let status: Value = serde_json::from_str(&sandbox.ok("ctrl hud status --json")).unwrap();
    let facts = std::fs::read_to_string(format!("/proc/{}/status", status["pid"])).unwrap();
    let peak = facts.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    peak.trim().parse::<f64>().unwrap() / 1024.0
}

fn measure(label: &str, produce: fn(&Sandbox, &Served, usize)) {
    let sandbox = &Sandbox::new();
    let hud = &Served::start(sandbox);
    let (start, all) = (Instant::now(), PRODUCERS * EACH);
    std::thread::scope(|scope| {
        let producers: Vec<_> =
            (0..PRODUCERS).map(|id| scope.spawn(move || produce(sandbox, hud, id))).collect();
        while producers.iter().any(|producer| !producer.is_finished()) {
            hud.get("state");
            hud.get("events/project-0");
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    });
    hud.state_after(all as u64);
    let (seconds, mib) = (start.elapsed().as_secs_f64(), peak_mib(sandbox));
    let database = rusqlite::Connection::open(sandbox.home.join(".local/state/ctrl/hud/hud.db")).unwrap();
    let distinct = "SELECT count(DISTINCT body ->> 'message') FROM events";
    let stored = database.query_row(distinct, [], |row| row.get::<_, u32>(0)).unwrap() as usize;
    println!(
        "{label}: {stored} of {all} events stored in {seconds:.1} s; the server's peak was {mib:.1} MiB"
    );
    assert!(stored == all && mib < MOST_MIB);
}

fn main() {
    println!("load average: {}", std::fs::read_to_string("/proc/loadavg").unwrap().trim());
    measure("ctrl hud emit", through_the_spool);
    measure("POST /api/event", over_http);
}
