//! A HUD of a test's own, on a free port, and a plain HTTP client for it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::Sandbox;

const PATIENCE: Duration = Duration::from_secs(60);

/// Stops when it is dropped.
pub struct Served<'a> {
    sandbox: &'a Sandbox,
    pub port: u16,
    pub token: String,
}

impl<'a> Served<'a> {
    pub fn start(sandbox: &'a Sandbox) -> Self {
        let started: Value = serde_json::from_str(&sandbox.ok("HUD_PORT=0 ctrl hud --json")).unwrap();
        let port = started["port"].as_u64().unwrap().try_into().unwrap();
        Self { sandbox, port, token: sandbox.read(".local/state/ctrl/hud/token") }
    }

    /// The `Host` and `Authorization` of a rightful reader.
    pub fn credentials(&self) -> String {
        format!("Host: 127.0.0.1:{}\r\nAuthorization: Bearer {}\r\n", self.port, self.token)
    }

    pub fn send(&self, route: &str, headers: &str, body: &str) -> TcpStream {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = body.len();
        let request = format!(
            "{route} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        socket.write_all(request.as_bytes()).unwrap();
        socket
    }

    /// The status and body of the answer to `GET /path` or the like.
    pub fn ask(&self, route: &str, headers: &str, body: &str) -> (u16, String) {
        let mut answer = String::new();
        self.send(route, headers, body).read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// As a producer does, without the token.
    pub fn post(&self, event: &str) -> u16 {
        self.ask("POST /api/event", "Host: localhost\r\n", event).0
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        let (status, body) = self.ask(&format!("GET /api/{route}"), &self.credentials(), "");
        assert_eq!(status, 200, "{route}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The state, once this many events have been stored, and no more.
    #[track_caller]
    pub fn state_after(&self, events: u64) -> Value {
        let state = eventually(|| {
            Some(self.get("state")).filter(|state| state["eventCount"].as_u64() >= Some(events))
        });
        assert_eq!(state["eventCount"], events, "{:#}", state["events"]);
        state
    }
}

impl Drop for Served<'_> {
    fn drop(&mut self) {
        self.sandbox.sh("ctrl hud stop");
    }
}

#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}
