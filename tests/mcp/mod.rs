//! A remote MCP server on loopback, with one tool, that notes what it is sent.
//!
//! `/mcp…` speaks Streamable HTTP with sessions, `/sse…` the older transport, and `/moved?to=…` redirects.

#![allow(dead_code, clippy::unwrap_used)]

use std::io::Write;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response, Server};

/// What the tool `ping` answers.
pub const PONG: &str = "MARK_PONG";

#[derive(Clone, Debug)]
pub struct Heard {
    pub url: String,
    /// With names in lower case.
    pub headers: Value,
    pub message: Value,
}

#[derive(Default)]
struct State {
    heard: Vec<Heard>,
    sessions: Vec<String>,
    stream: Option<Box<dyn Write + Send>>,
}

pub struct Remote {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Remote {
    pub fn start() -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let remote = Self { address: format!("http://{}", server.server_addr()), state: Arc::default() };
        let state = remote.state.clone();
        std::thread::spawn(move || {
            server.incoming_requests().for_each(|request| state.lock().unwrap().take(request))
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

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).unwrap()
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
            json!({"tools": [{"name": "ping", "description": "Answers.", "inputSchema": schema}]})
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
    fn take(&mut self, mut request: Request) {
        let message = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let pair =
            |header: &Header| (header.field.as_str().as_str().to_lowercase(), header.value.to_string());
        let heard = Heard {
            url: request.url().to_owned(),
            headers: request.headers().iter().map(pair).collect(),
            message,
        };
        self.heard.push(heard.clone());
        let Heard { url, headers, message } = heard;
        let status = |code: u16| Response::from_string("").with_status_code(code);
        let session = headers["mcp-session-id"].as_str();
        let response = match (request.method(), answer(&message)) {
            _ if headers["authorization"] == "Bearer revoked" => status(401),
            _ if url.starts_with("/moved?to=") => {
                status(307).with_header(header("Location", &url["/moved?to=".len()..]))
            }
            (Method::Get, _) if url.starts_with("/sse") => {
                self.stream = Some(request.into_writer());
                return self.emit("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\nevent: endpoint\r\ndata: /post?session=1\r\n\r\n");
            }
            (Method::Post, answer) if url.starts_with("/post") => {
                answer
                    .into_iter()
                    .for_each(|answer| self.emit(&format!("event: message\ndata: {answer}\n\n")));
                status(202)
            }
            (Method::Post, _) if url.starts_with("/sse") => status(405),
            (Method::Post, _) if session.is_some_and(|id| self.sessions.iter().all(|known| known != id)) => {
                status(404)
            }
            (Method::Post, Some(answer)) if message["method"] == "initialize" => {
                let id = format!("session-{}", self.heard.len());
                self.sessions.push(id.clone());
                Response::from_string(answer.to_string())
                    .with_header(header("Content-Type", "application/json"))
                    .with_header(header("Mcp-Session-Id", &id))
            }
            (Method::Post, Some(answer)) => {
                let data = format!("{answer:#}").replace('\n', "\ndata: ");
                Response::from_string(format!(": waiting\n\ndata: {data}\n\n"))
                    .with_header(header("Content-Type", "text/event-stream"))
            }
            (Method::Post, None) => status(202),
            _ => status(405),
        };
        let _ = request.respond(response);
    }

    fn emit(&mut self, text: &str) {
        let stream = self.stream.as_mut().unwrap();
        let _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    }
}
