//! A stand-in for a model: it records what it is sent and answers from a script.

use std::io;
use std::sync::{Arc, mpsc};

use serde_json::Value;
use tiny_http::{Header, Request, Response, Server};

use super::Headless;
use super::wire::{self, Call, Protocol};

pub struct Model {
    server: Arc<Server>,
    url: String,
    requests: mpsc::Receiver<Value>,
}

impl Model {
    /// Listens on a free loopback port until it is dropped. Each turn asks for its calls, and then ends.
    pub fn start(client: &Headless, turns: Vec<Vec<Call>>) -> io::Result<Self> {
        let protocol = client.protocol;
        let server = Arc::new(Server::http("127.0.0.1:0").map_err(io::Error::other)?);
        let (record, requests) = mpsc::channel();
        let listener = server.clone();
        std::thread::spawn(move || {
            let mut script = turns.iter().flat_map(|calls| calls.iter().map(Some).chain([None]));
            for (number, mut request) in listener.incoming_requests().enumerate() {
                let Some(body) = question(protocol, &mut request) else {
                    let _ = request.respond(Response::empty(404));
                    continue;
                };
                let mut call = None;
                if wire::is_part_of_turn(&body) {
                    call = script.next().flatten();
                    let _ = record.send(body);
                }
                let mut response = Response::from_data((protocol.answer)(&format!("call_{number}"), call));
                if let Ok(header) = Header::from_bytes("Content-Type", "text/event-stream") {
                    response.add_header(header);
                }
                // A client that hung up is judged by its exit status.
                let _ = request.respond(response);
            }
        });
        Ok(Self { url: format!("http://{}", server.server_addr()), server, requests })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The turns' requests, in order.
    pub fn finish(self) -> Vec<Value> {
        self.requests.try_iter().collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// The body of a request for an answer. Anything else, such as a token count, is declined.
fn question(protocol: &Protocol, request: &mut Request) -> Option<Value> {
    if !request.url().split('?').next()?.ends_with(protocol.route) {
        return None;
    }
    serde_json::from_reader(io::BufReader::new(request.as_reader())).ok()
}
