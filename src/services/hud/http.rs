//! Who may ask, and how an answer is sent.

use std::io::{Read, Write};

use serde_json::{Value, json};
use tiny_http::{Request, Response, StatusCode};

use super::MAX_BYTES;

/// The page may load only itself, and may not turn text into markup even by mistake.
const HEADERS: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Referrer-Policy: no-referrer\r\n\
    Cache-Control: no-store\r\n";

/// tiny_http allocates the declared length of a body in order to skip it.
const MOST_SKIPPED_BYTES: usize = 16 << 20;

pub(super) struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Answer {
    pub fn json(value: &Value) -> Self {
        Self { status: 200, content_type: "application/json", body: value.to_string() }
    }

    pub fn refusal(status: u16, reason: &str) -> Self {
        Self { status, ..Self::json(&json!({"ok": false, "error": reason})) }
    }

    pub fn send(self, request: Request) {
        if request.body_length().is_some_and(|length| length > MOST_SKIPPED_BYTES) {
            // One socket is leaked, so that a made-up length cannot abort the server.
            std::mem::forget(request.upgrade("none", Response::empty(413)));
            return;
        }
        // tiny_http drops a `Connection` header. Without it, a burst of connections that are kept
        // alive can leave one of them waiting for a thread.
        let Self { status, content_type, body } = self;
        let head = format!(
            "HTTP/1.1 {status} {}\r\nContent-Type: {content_type}; charset=utf-8\r\nContent-Length: {}\r\n\
             Connection: close\r\n{HEADERS}\r\n",
            StatusCode(status).default_reason_phrase(),
            body.len(),
        );
        let mut socket = request.into_writer();
        let _ = socket.write_all((head + &body).as_bytes()).and_then(|()| socket.flush());
    }
}

fn header<'a>(request: &'a Request, name: &'static str) -> Option<&'a str> {
    request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.as_str())
}

/// Whether it is addressed to loopback by name, and from the HUD's own page if from any.
/// Any port will do, since a tunnel may change it.
pub(super) fn is_local(request: &Request) -> bool {
    let host = header(request, "Host").unwrap_or_default();
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|local| name.eq_ignore_ascii_case(local))
        && header(request, "Origin").is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
}

/// Hashes are compared in constant time.
pub(super) fn bears(request: &Request, token: &str) -> bool {
    let offered = header(request, "Authorization").and_then(|value| value.strip_prefix("Bearer "));
    offered.is_some_and(|offered| blake3::hash(offered.as_bytes()) == blake3::hash(token.as_bytes()))
}

pub(super) fn body(request: &mut Request) -> Result<Vec<u8>, Answer> {
    let too_large = || Answer::refusal(413, &format!("an event is at most {} KiB", MAX_BYTES >> 10));
    if request.body_length().is_some_and(|length| length > MAX_BYTES) {
        return Err(too_large());
    }
    let mut body = Vec::new();
    match request.as_reader().take(MAX_BYTES as u64 + 1).read_to_end(&mut body) {
        Ok(length) if length > MAX_BYTES => Err(too_large()),
        Ok(_) => Ok(body),
        Err(error) => Err(Answer::refusal(400, &error.to_string())),
    }
}

/// A request's path and query, decoded.
pub(super) struct Target {
    pub segments: Vec<String>,
    query: Vec<(String, String)>,
}

impl Target {
    pub fn of(url: &str) -> Self {
        let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        Self {
            segments: path.split('/').skip(1).map(decode).collect(),
            query: pairs.map(|(name, value)| (decode(name), decode(value))).collect(),
        }
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}
