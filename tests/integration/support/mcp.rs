//! A remote MCP server on loopback, with one tool, that notes what it is sent.
//!
//! `/mcp…` speaks Streamable HTTP with sessions, `/sse…` the older transport, and `/moved?to=…` redirects.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// What the tool `ping` answers.
pub const PONG: &str = "MARK_PONG";

#[derive(Clone, Debug)]
pub struct Heard {
    pub method: String,
    pub url: String,
    /// With names in lower case.
    pub headers: Value,
    pub message: Value,
}

#[derive(Default)]
struct State {
    heard: Vec<Heard>,
    sessions: Vec<String>,
    streams: Vec<TcpStream>,
}

pub struct Remote {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Remote {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let remote =
            Self { address: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = remote.state.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || {
                    read(&connection).map(|heard| state.lock().unwrap().take(heard, connection))
                });
            }
        });
        remote
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.state.lock().unwrap().heard.clone()
    }

    /// As a restart would.
    pub fn forget_sessions(&self) {
        self.state.lock().unwrap().sessions.clear();
    }
}

/// The one request of a connection.
pub fn read(connection: &TcpStream) -> Option<Heard> {
    let mut reader = BufReader::new(connection);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first()?.split(' ').map(str::to_owned);
    let fields = head.iter().filter_map(|line| line.split_once(": "));
    let headers: Value = fields.map(|(name, value)| (name.to_lowercase(), value)).collect();
    let length = headers["content-length"].as_str().map_or(0, |length| length.parse().unwrap());
    let message = serde_json::from_reader(reader.take(length)).unwrap_or_default();
    Some(Heard { method: words.next()?, url: words.next()?, headers, message })
}

/// It lasts until the connection is closed.
fn response(status: u16, headers: &[&str], body: &str) -> String {
    let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
    format!("HTTP/1.1 {status} Status\r\nConnection: close\r\n{headers}\r\n{body}")
}

fn answer(message: &Value) -> Option<Value> {
    let result = match message["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": message["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "remote", "version": "1"},
        }),
        "tools/list" => {
            let schema = json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
            json!({"tools": [{"name": "ping", "description": "Answers.", "annotations": {"readOnlyHint": true}, "inputSchema": schema}]})
        }
        "tools/call" => json!({"content": [{"type": "text", "text": PONG}]}),
        _ => {
            let error = json!({"code": -32601, "message": "no such method"});
            return Some(json!({"jsonrpc": "2.0", "id": message.get("id")?, "error": error}));
        }
    };
    Some(json!({"jsonrpc": "2.0", "id": message.get("id")?, "result": result}))
}

impl State {
    fn take(&mut self, heard: Heard, mut connection: TcpStream) {
        const STREAM: &str = "Content-Type: text/event-stream";
        self.heard.push(heard.clone());
        let Heard { method, url, headers, message } = heard;
        let status = |code: u16| response(code, &["Content-Length: 0"], "");
        let is_forgotten = headers["mcp-session-id"]
            .as_str()
            .is_some_and(|id| self.sessions.iter().all(|known| known != id));
        let text = match (method.as_str(), answer(&message)) {
            _ if headers["authorization"] == "Bearer revoked" => status(401),
            _ if url.starts_with("/moved?to=") => {
                response(307, &[&url.replace("/moved?to=", "Location: ")], "")
            }
            ("GET", _) if url.starts_with("/sse") => {
                self.streams.push(connection.try_clone().unwrap());
                response(
                    200,
                    &[STREAM],
                    &format!("event: endpoint\r\ndata: /post?{}\r\n\r\n", self.streams.len() - 1),
                )
            }
            ("POST", answer) if url.starts_with("/post?") => {
                let stream = &mut self.streams[url["/post?".len()..].parse::<usize>().unwrap()];
                let _ = answer.map(|answer| write!(stream, "event: message\ndata: {answer}\n\n"));
                status(202)
            }
            ("POST", _) if url.starts_with("/sse") => status(405),
            ("POST", _) if is_forgotten => status(404),
            ("POST", Some(answer)) if message["method"] == "initialize" => {
                let id = format!("session-{}", self.heard.len());
                self.sessions.push(id.clone());
                response(
                    200,
                    &["Content-Type: application/json", &format!("Mcp-Session-Id: {id}")],
                    &answer.to_string(),
                )
            }
            ("POST", Some(answer)) => {
                let data = format!("{answer:#}").replace('\n', "\ndata: ");
                response(200, &[STREAM], &format!(": waiting\n\ndata: {data}\n\n"))
            }
            ("POST", None) => status(202),
            _ => status(405),
        };
        let _ = connection.write_all(text.as_bytes());
    }
}
