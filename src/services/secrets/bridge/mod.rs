//! Carries MCP between a client's stdio and a remote server, whose URL and headers only this process knows.
//!
//! It speaks Streamable HTTP, and the older HTTP with SSE. Messages pass unchanged, and each request gets
//! an answer, if only an error. An expired session is opened again, as a client would do itself.

mod events;
mod message_headers;
mod remote;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{Method, StatusCode, Uri};

use crate::base::redact::Redactor;
use events::Event;
pub(crate) use remote::Remote;
use remote::{Reply, header};

const SESSION: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";
/// The id of a repeated `initialize`, whose answer the client must not see.
const REOPENING: &str = "ctrl-reopens";
const INTERNAL_ERROR: i32 = -32603;
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
/// How long answers are waited for once the client's input has ended, or a session is opened again.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Default)]
struct State {
    /// The client's `initialize`.
    opening: Option<Value>,
    session: Option<String>,
    version: Option<String>,
    is_sse: bool,
    /// With SSE: where messages go, for as long as the stream lasts.
    endpoint: Option<Uri>,
    /// The ids of the requests that wait for an answer, by their JSON text.
    waiting: HashMap<String, Value>,
    message_headers: message_headers::MessageHeaders,
}

struct Bridge {
    remote: Remote,
    redactor: Redactor,
    state: Mutex<State>,
    answered: Condvar,
    /// Held while a session is opened again, so that only one request does it.
    reopening: Mutex<()>,
    output: Mutex<Box<dyn Write + Send>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The id of a request. An answer has one too, and no method.
fn request_id(message: &Value) -> Option<&Value> {
    message.get("method").and(message.get("id"))
}

fn events_of(reply: Reply) -> impl Iterator<Item = Event> {
    events::read(BufReader::new(reply.into_body().into_reader()))
}

/// Serves until `input` ends. `redactor` masks the errors that the client is told.
pub(crate) fn serve(
    remote: Remote,
    is_sse: bool,
    redactor: Redactor,
    input: impl BufRead,
    output: impl Write + Send + 'static,
) {
    let (state, output) =
        (Mutex::new(State { is_sse, ..State::default() }), Mutex::new(Box::new(output) as _));
    let (answered, reopening) = Default::default();
    let bridge = Arc::new(Bridge { remote, redactor, state, answered, reopening, output });
    for line in input.lines().map_while(Result::ok) {
        let Ok(message) = serde_json::from_str::<Value>(&line) else { continue };
        let id = request_id(&message);
        locked(&bridge.state).waiting.extend(id.map(|id| (id.to_string(), id.clone())));
        // A request may take minutes. All else keeps its order.
        if id.is_some() && message["method"] != "initialize" {
            let bridge = bridge.clone();
            thread::spawn(move || bridge.forward(&message));
        } else {
            bridge.forward(&message);
        }
    }
    bridge.wait_while(|state| !state.waiting.is_empty());
    if locked(&bridge.state).session.is_some() {
        let _ = bridge.remote.send(&Method::DELETE, &bridge.remote.url, &bridge.headers(&Value::Null), "");
    }
}

impl Bridge {
    fn wait_while(&self, holds: impl Fn(&mut State) -> bool) {
        drop(self.answered.wait_timeout_while(locked(&self.state), GRACE, holds));
    }

    fn forward(self: &Arc<Self>, message: &Value) {
        if message["method"] == "initialize" {
            let mut state = locked(&self.state);
            (state.opening, state.session, state.version) = (Some(message.clone()), None, None);
        }
        if let Err(cause) = self.send(message) {
            request_id(message).into_iter().for_each(|id| self.fail(id, &cause));
        }
    }

    fn fail(&self, id: &Value, cause: &str) {
        let error =
            json!({"code": INTERNAL_ERROR, "message": format!("ctrl: {}", self.redactor.text(cause))});
        self.deliver(&json!({"jsonrpc": "2.0", "id": id, "error": error}));
    }

    /// Gives the client a message of the server's.
    fn deliver(&self, message: &Value) {
        if let Value::Array(batch) = message {
            return batch.iter().for_each(|message| self.deliver(message));
        }
        let answers = message.get("id").filter(|_| message.get("method").is_none());
        {
            let mut state = locked(&self.state);
            state.message_headers.learn(message);
            if let Some(version) = message["result"]["protocolVersion"].as_str() {
                state.version = Some(version.to_owned());
            }
        }
        if answers.is_none_or(|id| id != REOPENING) {
            let mut output = locked(&self.output);
            let _ = output.write_all(format!("{message}\n").as_bytes()).and_then(|()| output.flush());
        }
        if let Some(id) = answers {
            locked(&self.state).waiting.remove(&id.to_string());
            self.answered.notify_all();
        }
    }

    fn deliver_event(&self, event: &Event) {
        if ["", "message"].contains(&event.kind.as_str())
            && let Ok(message) = serde_json::from_str(&event.data)
        {
            self.deliver(&message);
        }
    }

    fn is_waiting(&self, message: &Value) -> bool {
        request_id(message).is_some_and(|id| locked(&self.state).waiting.contains_key(&id.to_string()))
    }

    fn headers(&self, message: &Value) -> Vec<(String, String)> {
        let state = locked(&self.state);
        let mut headers = state.message_headers.headers(message);
        let version = state.version.clone().filter(|_| headers.is_empty());
        let accepted = if message.is_null() {
            EVENT_STREAM.to_owned()
        } else {
            format!("application/json, {EVENT_STREAM}")
        };
        let usual = [
            ("accept", Some(accepted)),
            ("content-type", (!message.is_null()).then(|| "application/json".to_owned())),
            (SESSION, state.session.clone()),
            (message_headers::VERSION, version),
        ];
        headers.extend(usual.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        headers
    }

    fn post(&self, url: &Uri, message: &Value) -> Result<Reply, String> {
        self.remote.send(&Method::POST, url, &self.headers(message), &message.to_string())
    }

    /// Opens a stream of events, from the one after `last` if that is given.
    fn get(&self, last: Option<&String>) -> Result<Reply, String> {
        let mut headers = self.headers(&Value::Null);
        headers.extend(last.map(|id| ("last-event-id".to_owned(), id.clone())));
        let reply = self.remote.send(&Method::GET, &self.remote.url, &headers, "")?;
        if reply.status().is_success() && is_stream(&reply) {
            Ok(reply)
        } else {
            Err(refusal(reply.status()))
        }
    }

    fn send(self: &Arc<Self>, message: &Value) -> Result<(), String> {
        let (is_sse, session) = {
            let state = locked(&self.state);
            (state.is_sse, state.session.clone())
        };
        if is_sse {
            return self.send_beside_stream(message);
        }
        let mut reply = self.post(&self.remote.url, message)?;
        let is_opening = message["method"] == "initialize";
        let is_gone = reply.status() == StatusCode::NOT_FOUND;
        if is_gone && session.is_some() && request_id(message).is_some() && !is_opening {
            let alone = locked(&self.reopening);
            if locked(&self.state).session.take_if(|current| Some(&*current) == session.as_ref()).is_some() {
                self.reopen()?;
            }
            drop(alone);
            reply = self.post(&self.remote.url, message)?;
        } else if is_opening && (is_gone || reply.status() == StatusCode::METHOD_NOT_ALLOWED) {
            // So a server answers that has only the older transport.
            locked(&self.state).is_sse = true;
            return self.send_beside_stream(message);
        }
        if let Some(session) = header(&reply, SESSION).filter(|_| is_opening) {
            locked(&self.state).session = Some(session.to_owned());
        }
        if message["method"] == "notifications/initialized" {
            let bridge = self.clone();
            thread::spawn(move || bridge.listen());
        }
        self.take_answer(message, reply)
    }

    fn take_answer(&self, message: &Value, mut reply: Reply) -> Result<(), String> {
        let (Some(id), status) = (request_id(message), reply.status()) else { return Ok(()) };
        if !is_stream(&reply) {
            let body = reply.body_mut().with_config().limit(events::MOST_BYTES).read_to_vec();
            let answer = body.ok().and_then(|body| serde_json::from_slice::<Value>(&body).ok());
            match answer {
                Some(answer) if status.is_success() && (answer.is_array() || answer.get("id").is_some()) => {
                    self.deliver(&answer);
                }
                // A refusal may come before the server has read the id.
                Some(answer) if answer["error"]["code"].is_number() && !is_denial(status) => {
                    self.deliver(&json!({"jsonrpc": "2.0", "id": id, "error": answer["error"]}));
                }
                _ => {}
            }
            return if self.is_waiting(message) { Err(refusal(status)) } else { Ok(()) };
        }
        let mut last = None;
        loop {
            for event in events_of(reply) {
                self.deliver_event(&event);
                if !self.is_waiting(message) {
                    return Ok(());
                }
                last = event.id.or(last);
            }
            // A server that numbers its events may close the stream, and expects to be asked for the rest.
            let last = last.as_ref().ok_or("the server closed the connection before it answered")?;
            thread::sleep(RECONNECT_AFTER);
            reply = self.get(Some(last))?;
        }
    }

    /// Repeats the client's opening, which the server has forgotten.
    fn reopen(self: &Arc<Self>) -> Result<(), String> {
        let Some(mut opening) = locked(&self.state).opening.clone() else { return Ok(()) };
        opening["id"] = REOPENING.into();
        let key = opening["id"].to_string();
        locked(&self.state).waiting.insert(key.clone(), REOPENING.into());
        self.send(&opening).inspect_err(|cause| self.fail(&opening["id"], cause))?;
        self.wait_while(|state| state.waiting.contains_key(&key));
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
    }

    /// Relays what the server sends unasked, for as long as it offers that in this session.
    fn listen(&self) {
        let (session, mut last) = (locked(&self.state).session.clone(), None);
        while locked(&self.state).session == session {
            let Ok(reply) = self.get(last.as_ref()) else { return };
            for event in events_of(reply) {
                self.deliver_event(&event);
                last = event.id.or(last);
            }
            thread::sleep(RECONNECT_AFTER);
        }
    }

    /// The older transport: all answers come on one stream, whose first event says where to post.
    fn send_beside_stream(self: &Arc<Self>, message: &Value) -> Result<(), String> {
        let is_opening = message["method"] == "initialize";
        let known = || locked(&self.state).endpoint.clone();
        if known().is_none() {
            let _alone = (message["id"] != REOPENING).then(|| locked(&self.reopening));
            if known().is_none() {
                self.open_stream()?;
                if !is_opening {
                    self.reopen()?;
                }
            }
        }
        let status = self.post(&known().ok_or("the server closed the connection")?, message)?.status();
        if status.is_success() { Ok(()) } else { Err(refusal(status)) }
    }

    fn open_stream(self: &Arc<Self>) -> Result<(), String> {
        let mut events = events_of(self.get(None)?);
        let first = events.find(|event| event.kind == "endpoint").ok_or("the server named no endpoint")?;
        locked(&self.state).endpoint = Some(self.remote.resolve(&self.remote.url, first.data.trim())?);
        let bridge = self.clone();
        thread::spawn(move || {
            events.for_each(|event| bridge.deliver_event(&event));
            let unanswered: Vec<_> = {
                let mut state = locked(&bridge.state);
                state.endpoint = None;
                state.waiting.values().cloned().collect()
            };
            unanswered.iter().for_each(|id| bridge.fail(id, "the server closed the connection"));
        });
        Ok(())
    }
}

fn is_stream(reply: &Reply) -> bool {
    header(reply, "content-type").is_some_and(|kind| kind.starts_with(EVENT_STREAM))
}

fn is_denial(status: StatusCode) -> bool {
    [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status)
}

fn refusal(status: StatusCode) -> String {
    match status {
        _ if is_denial(status) => format!(
            "the server answered {status}. Check its secret in secrets/.env.secrets. \
             A server that needs a browser login cannot take secrets from that file"
        ),
        _ if status.is_success() => "the server's answer is not MCP".to_owned(),
        _ => format!("the server answered {status}"),
    }
}
