//! Whether a loop that last said `running` still is.

use std::collections::{HashMap, HashSet};
use std::fs::File;

use camino::Utf8PathBuf;
use serde_json::Value;

use super::Files;
use crate::base::machine::Machine;
use crate::base::{paths, platform};

/// How many workers that have ended are listed for each project.
const MOST_ENDED: usize = 10;

/// A lock that shows a worker of shft's to be alive. The system lets go of it however the process ends.
pub(crate) struct Presence {
    path: Utf8PathBuf,
    _lock: File,
}

fn lock_path(machine: &Machine, worker: &str) -> Option<Utf8PathBuf> {
    let is_plain = !worker.is_empty() && worker.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_plain.then(|| Files::of(machine).folder.join(format!("worker-{worker}")))
}

impl Presence {
    /// Takes the lock, unless `held` has it or the HUD is not set up. Call it before each event.
    pub fn keep(held: &mut Option<Self>, machine: &Machine, worker: &str) {
        held.take_if(|presence| !presence.path.exists());
        if held.is_none() {
            *held = lock_path(machine, worker).and_then(|path| {
                let lock = File::create(&path).ok()?;
                lock.lock().ok().map(|()| Self { path, _lock: lock })
            });
        }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Clears away a lock that nobody holds.
fn has_let_go(path: Utf8PathBuf) -> bool {
    match File::open(&path) {
        Ok(lock) => lock.try_lock_shared().inspect(|()| _ = std::fs::remove_file(&path)).is_ok(),
        Err(error) => paths::is_absent(&error),
    }
}

/// The worker that a loop's `data` is about. `1` and `"1"` are the same.
pub(super) fn name(data: &Value) -> String {
    match &data["worker"] {
        Value::Null => String::new(),
        Value::String(name) => name.clone(),
        other => other.to_string(),
    }
}

/// The state of a loop whose latest event says that it is running.
fn observed_state(event: &Value, machine: &Machine) -> &'static str {
    let data = &event["data"];
    let is_gone = if event["source"] == "shft" {
        let Some(path) = data["worker"].as_str().and_then(|worker| lock_path(machine, worker)) else {
            return "unknown";
        };
        has_let_go(path)
    } else {
        let id = data["pid"].as_i64().or_else(|| data["pid"].as_str()?.parse().ok());
        id.and_then(|id| id.try_into().ok()).is_some_and(platform::process::is_gone)
    };
    if is_gone { "killed" } else { "running" }
}

/// From each worker's latest event, newest first: those that run, and then the latest that have ended.
pub(super) fn observed(mut events: Vec<Value>, machine: &Machine) -> Vec<Value> {
    // An earlier ctrl kept a numbered worker's event under no name, so it may be here twice.
    let mut seen = HashSet::new();
    events.retain(|event| seen.insert((event["project"].to_string(), name(&event["data"]))));
    let is_running = |event: &Value| event["data"]["state"] == "running";
    for event in events.iter_mut().filter(|event| is_running(event)) {
        event["data"]["state"] = observed_state(event, machine).into();
    }
    let (mut listed, ended): (Vec<_>, Vec<_>) = events.into_iter().partition(is_running);
    // Rows must not swap places at each step.
    listed.sort_by_cached_key(|event| {
        let name = name(&event["data"]);
        (event["project"].to_string(), name.parse::<u64>().ok(), name)
    });
    let mut counts = HashMap::new();
    listed.extend(ended.into_iter().filter(|event| {
        *counts.entry(event["project"].to_string()).and_modify(|count| *count += 1).or_insert(1) <= MOST_ENDED
    }));
    listed
}
