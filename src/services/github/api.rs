//! Requests to the REST API, with the waits and retries that GitHub asks of its clients.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request, StatusCode, Uri};

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::log;
use crate::base::machine::Machine;
use crate::services::network::{self, is_private_channel};

const API_VERSION: &str = "2022-11-28";
const MOST_ATTEMPTS: u32 = 4;
const MOST_REDIRECTS: usize = 5;
/// A page holds 100 issues, each of up to 65,536 characters.
const MOST_BODY_BYTES: u64 = 64 << 20;
/// The wait before the first retry. It doubles for each further one.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// What GitHub asks for when a limit names no time.
const LIMIT_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    /// For one request, from connecting to the last byte.
    pub timeout: Duration,
    /// For all the waits between the attempts of one request.
    pub waiting: Duration,
}

pub(super) struct Call<'a> {
    pub method: Method,
    pub path: &'a str,
    pub body: Option<&'a Value>,
    /// Whether it may be sent again when a server error leaves its effect unknown.
    pub may_repeat: bool,
}

pub(super) struct Response {
    pub status: StatusCode,
    headers: HeaderMap,
    body: String,
}

#[derive(Clone)]
pub(super) struct Api {
    base: String,
    agent: ureq::Agent,
    waiting: Duration,
    /// The seconds that the last rate limit asked for, if they were too many to wait here.
    asked_wait: Arc<AtomicU64>,
}

impl Api {
    pub fn new(machine: &Machine, base: &str, timeouts: Timeouts) -> Result<Self> {
        if !is_private_channel(base) {
            return Err(Diagnostic::error(
                codes::GITHUB_SETTINGS,
                "GITHUB_API_URL is not an https:// address",
            )
            .hint("for example https://github.example.com/api/v3; http:// is for loopback only"));
        }
        let agent = network::agent(machine, &host(base), timeouts.timeout)?;
        let base = base.trim_end_matches('/').to_owned();
        Ok(Self { base, agent, waiting: timeouts.waiting, asked_wait: Arc::default() })
    }

    /// How long GitHub last asked to be left alone. It is told once.
    pub fn asked_wait(&self) -> Duration {
        Duration::from_secs(self.asked_wait.swap(0, Ordering::Relaxed))
    }

    /// The host that clone addresses name.
    pub fn web_host(&self) -> String {
        host(&self.base).trim_start_matches("api.").to_owned()
    }

    /// What follows the base in an address of this API.
    pub fn path_of<'a>(&self, url: &'a str) -> Option<&'a str> {
        url.strip_prefix(&self.base).filter(|path| path.starts_with('/'))
    }

    /// Sends a call, with retries. Any answer but a rate limit is `Ok`. `bearer` is asked each time, as a JWT
    /// may expire.
    pub fn send(&self, call: &Call, bearer: &dyn Fn() -> Result<String>, clock: &Clock) -> Result<Response> {
        let mut waiting = self.waiting;
        let mut attempt = 1;
        loop {
            let response = self.follow(call, &bearer()?)?;
            let backoff = 2u32.pow(attempt - 1);
            let limit = response.rate_limit(clock.now(), LIMIT_BACKOFF * backoff);
            let is_passing = response.status.is_server_error() && call.may_repeat;
            let wait = limit.or(is_passing.then(|| FIRST_BACKOFF * backoff));
            match (wait.filter(|wait| *wait <= waiting && attempt < MOST_ATTEMPTS), limit) {
                (Some(wait), _) => {
                    sleep(wait);
                    waiting -= wait;
                    attempt += 1;
                }
                (None, Some(limit)) => {
                    self.asked_wait.store(limit.as_secs(), Ordering::Relaxed);
                    return Err(Diagnostic::error(
                        codes::GITHUB_RATE_LIMIT,
                        "GitHub's rate limit is used up",
                    )
                    .hint(format!("try again in {} seconds", limit.as_secs())));
                }
                (None, None) => return Ok(response),
            }
        }
    }

    /// Sends the same request again wherever in this API it is redirected, as after a repository's rename.
    fn follow(&self, call: &Call, bearer: &str) -> Result<Response> {
        let mut path = call.path.to_owned();
        for _ in 0..MOST_REDIRECTS {
            let response =
                self.send_once(&Call { method: call.method.clone(), path: &path, ..*call }, bearer)?;
            tracing::info!(target: log::GITHUB, "{} {}{path}: {}", call.method, self.base, response.status);
            match response.header("location").and_then(|url| self.path_of(url)) {
                Some(next) if response.status.is_redirection() => path = next.to_owned(),
                _ => return Ok(response),
            }
        }
        Err(unexpected_answer())
    }

    fn send_once(&self, call: &Call, bearer: &str) -> Result<Response> {
        let exchange = || -> Result<Response, ureq::Error> {
            let request = Request::builder()
                .method(&call.method)
                .uri([&self.base, call.path].concat())
                .header("Accept", "application/vnd.github+json")
                .header("Authorization", format!("Bearer {bearer}"))
                .header("X-GitHub-Api-Version", API_VERSION);
            let response = match call.body {
                Some(body) => {
                    self.agent.run(request.header("Content-Type", "application/json").body(body.to_string())?)
                }
                None => self.agent.run(request.body(())?),
            };
            let (head, mut body) = response?.into_parts();
            // A gateway's error page may repeat the request.
            let body = body.with_config().limit(MOST_BODY_BYTES).read_to_string()?.replace(bearer, "…");
            Ok(Response { status: head.status, headers: head.headers, body })
        };
        exchange().map_err(|error| {
            Diagnostic::error(codes::GITHUB_UNREACHABLE, format!("no answer from {}: {error}", self.base))
                .hint("check the network, the proxy variables and GITHUB_API_URL")
        })
    }
}

impl Response {
    /// Parses the body. The error never quotes it, since it may hold a token.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|_| unexpected_answer())
    }

    /// GitHub's own words for a refusal.
    pub fn message(&self) -> String {
        let body: Value = self.json().unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let details = details.filter_map(|error| error["message"].as_str().or(error.as_str()));
        let message = body["message"].as_str().or(self.status.canonical_reason());
        message.into_iter().chain(details).collect::<Vec<_>>().join(": ")
    }

    /// The time on GitHub's clock.
    pub fn date(&self) -> Option<Timestamp> {
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(self.header("date")?).ok()
    }

    /// The next page's address, from `Link: <URL>; rel="next", …`.
    pub fn next_page(&self) -> Option<&str> {
        let links = self.header("link")?.split('<').filter_map(|link| link.split_once('>'));
        links.into_iter().find(|(_, about)| about.contains(r#"rel="next""#)).map(|(url, _)| url)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long to wait, if this is a rate limit. A 403 may just as well be a refusal.
    fn rate_limit(&self, now: Timestamp, unspecified: Duration) -> Option<Duration> {
        if !matches!(self.status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
            return None;
        }
        let number = |name| self.header(name)?.parse::<u64>().ok();
        let until_reset = || {
            let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
            Some(reset.saturating_sub(self.date().unwrap_or(now).as_second().unsigned_abs()).max(1))
        };
        let is_limit = self.status == StatusCode::TOO_MANY_REQUESTS || self.message().contains("rate limit");
        number("retry-after")
            .or_else(until_reset)
            .map(Duration::from_secs)
            .or(is_limit.then_some(unspecified))
    }
}

fn host(url: &str) -> String {
    url.parse::<Uri>().unwrap_or_default().host().unwrap_or_default().to_owned()
}

pub(super) fn unexpected_answer() -> Diagnostic {
    Diagnostic::error(codes::GITHUB_ANSWER, "the answer is not what GitHub's API sends")
        .hint("check GITHUB_API_URL; on Enterprise Server it ends in /api/v3")
}

/// A clock that was set once, and has run on since.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    start: Timestamp,
    /// Not an `Instant`, which stands still while a laptop sleeps.
    started: SystemTime,
}

impl Clock {
    pub fn starting_at(start: Timestamp) -> Self {
        Self { start, started: SystemTime::now() }
    }

    pub fn now(&self) -> Timestamp {
        self.start.checked_add(self.started.elapsed().unwrap_or_default()).unwrap_or(self.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_travel_in_the_clear_only_on_loopback() {
        let timeouts = Timeouts { timeout: Duration::ZERO, waiting: Duration::ZERO };
        let machine = Machine::new("/", "/", [], SystemTime::UNIX_EPOCH).unwrap();
        let is_accepted = |base| Api::new(&machine, base, timeouts).is_ok();
        let good =
            ["https://git.example/api/v3/", "http://127.0.0.1:1", "http://[::1]:1", "http://localhost"];
        let bad = ["http://git.example", "http://localhost.example", "git.example", "ftp://localhost", "a b"];
        assert_eq!((good.map(is_accepted), bad.map(is_accepted)), ([true; 4], [false; 5]));
    }
}
