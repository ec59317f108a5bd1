//! A stand-in for GitHub's API on loopback. It verifies JWTs and tokens as GitHub does.
//!
//! Declare it as `pub mod fake_github;`, and give the program [`GitHub::variables`].

pub mod backlog;
pub mod fleet;
mod git;
pub mod openapi;
pub mod pulls;

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::base::http_server::{self, Response, Server};

pub const APP_ID: &str = "4711";
pub const INSTALLATION_ID: &str = "99";
pub const OWNER: &str = "acme";
pub const REPOSITORY: &str = "shop";
const GRANTED: [&str; 4] = ["metadata", "contents", "issues", "pull_requests"];
/// As on Enterprise Server, so that a client which drops the base's path fails.
const BASE_PATH: &str = "/api/v3";
const DEFAULT_PAGE: usize = 30;

/// The App's key, new for each test run.
pub static KEY: LazyLock<Key> = LazyLock::new(Key::generate);

pub struct Key {
    pkcs8: Vec<u8>,
    public: Vec<u8>,
}

impl Key {
    pub fn generate() -> Self {
        let pair = KeyPair::generate(KeySize::Rsa2048).expect("a key can be generated");
        let pkcs8 = pair.as_der().expect("a key can be written").as_ref().to_vec();
        Self { pkcs8, public: pair.public_key().as_ref().to_vec() }
    }

    /// The form that GitHub hands out.
    pub fn pkcs1_pem(&self) -> String {
        const PKCS8_HEADER_BYTES: usize = 26;
        pem("RSA PRIVATE KEY", &self.pkcs8[PKCS8_HEADER_BYTES..])
    }

    pub fn pkcs8_pem(&self) -> String {
        pem("PRIVATE KEY", &self.pkcs8)
    }

    pub fn public_pem(&self) -> String {
        pem("RSA PUBLIC KEY", &self.public)
    }
}

fn pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", wrapped_base64(der))
}

/// As the `base64` program prints it.
pub fn wrapped_base64(bytes: impl AsRef<[u8]>) -> String {
    let lines: Vec<_> = bytes.as_ref().chunks(48).map(|chunk| STANDARD.encode(chunk)).collect();
    lines.join("\n")
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `DELETE /installation/token`.
    pub line: String,
    pub bearer: String,
    pub body: Value,
    /// This server's address, as far as the API's base.
    base: String,
}

impl Request {
    fn parameter(&self, name: &str) -> String {
        let query = self.line.split_once('?').map_or("", |(_, query)| query);
        let value = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        percent_encoding::percent_decode_str(value.unwrap_or_default()).decode_utf8_lossy().into_owned()
    }

    /// The part of a list that is asked for, with a link to the next.
    fn page(&self, items: &[Value]) -> Answer {
        let size = self.parameter("per_page").parse().unwrap_or(DEFAULT_PAGE).min(100);
        let number = self.parameter("page").parse().unwrap_or(1);
        let answer = Answer::new(200, json!(items.chunks(size).nth(number - 1).unwrap_or_default()));
        if number * size >= items.len() {
            return answer;
        }
        let list = self.line.trim_start_matches("GET ").split("&page=").next().unwrap_or_default();
        answer.header("Link", format!(r#"<{}{list}&page={}>; rel="next""#, self.base, number + 1))
    }
}

#[derive(Clone)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
}

impl Answer {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn refusal(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

#[derive(Default)]
pub struct State {
    pub requests: Vec<Request>,
    /// One for each request.
    pub answers: Vec<Answer>,
    pub minted: Vec<String>,
    pub revoked: Vec<String>,
    pub pull: pulls::Pull,
    /// Where there is one, it answers in place of `pull`, and only to minted tokens.
    pub backlog: Option<backlog::Backlog>,
    /// Where there is one, it answers everything.
    pub fleet: Option<fleet::Fleet>,
    /// How far its clock is ahead of this machine's.
    pub skew: SignedDuration,
    /// Each is given once, in place of the true answer to the next request whose line starts so.
    pub mishaps: VecDeque<(&'static str, Answer)>,
}

pub struct GitHub {
    server: Server,
    state: Arc<Mutex<State>>,
}

impl GitHub {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let serve = move |request| shared.lock().expect("no test panicked").serve(&request);
        Self { server: Server::start(0, usize::MAX, serve).expect("loopback has a free port"), state }
    }

    pub fn address(&self) -> std::net::SocketAddr {
        self.server.address()
    }

    pub fn url(&self) -> String {
        format!("http://{}{BASE_PATH}", self.server.address())
    }

    /// The App's credentials and this server's address.
    pub fn variables(&self) -> [(&'static str, String); 4] {
        [
            ("GITHUB_API_URL", self.url()),
            ("GITHUB_APP_ID", APP_ID.to_owned()),
            ("GITHUB_APP_INSTALLATION_ID", INSTALLATION_ID.to_owned()),
            ("GITHUB_APP_PRIVATE_KEY_B64", STANDARD.encode(KEY.pkcs1_pem())),
        ]
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the server did not panic")
    }
}

impl State {
    fn now(&self) -> Timestamp {
        Timestamp::now() + self.skew
    }

    fn serve(&mut self, incoming: &http_server::Request) -> Response {
        let url = incoming.uri().to_string();
        if let Some(backlog) = self.backlog.as_ref().filter(|_| url.starts_with(git::PATH)) {
            return git::serve(&backlog.repository, incoming, |token| self.require_token(token).is_ok());
        }
        if let Some((fleet, (name, _))) = self.fleet.as_ref().zip(url.split_once(".git/")) {
            let repository = fleet.folder.join(format!(".{name}.git"));
            return git::serve(&repository, incoming, |token| token == fleet::TOKEN);
        }
        let body = serde_json::from_slice(incoming.body().as_deref().unwrap_or_default()).unwrap_or_default();
        let header = |name| http_server::header(incoming, name);
        let request = Request {
            line: format!("{} {}", incoming.method(), url.strip_prefix(BASE_PATH).unwrap_or("elsewhere")),
            bearer: header("Authorization").strip_prefix("Bearer ").unwrap_or_default().to_owned(),
            body,
            base: format!("http://{}{BASE_PATH}", header("Host")),
        };
        let raw = self.fleet.as_ref().filter(|_| header("Accept").starts_with("application/vnd.github.raw"));
        if let Some(text) = raw.and_then(|fleet| fleet.raw_file(&request)) {
            return http_server::response(200, [], text);
        }
        let is_well_formed = !header("User-Agent").is_empty()
            && header("Accept") == "application/vnd.github+json"
            && header("X-GitHub-Api-Version") == "2022-11-28";
        let answer = match self.mishaps.pop_front_if(|(start, _)| request.line.starts_with(*start)) {
            Some((_, answer)) => answer,
            None if is_well_formed => self.route(&request).unwrap_or_else(|refusal| refusal),
            None => Answer::refusal(403, "A required header is missing"),
        };
        self.requests.push(request);
        self.answers.push(answer.clone());

        let date = self.now().strftime("%a, %d %b %Y %H:%M:%S GMT");
        let text = if answer.body.is_null() { String::new() } else { answer.body.to_string() };
        let answer = answer.header("Date", date);
        http_server::response(
            answer.status,
            answer.headers.iter().map(|(name, value)| (&**name, &**value)),
            text,
        )
    }

    fn route(&mut self, request: &Request) -> Result<Answer, Answer> {
        if let Some(fleet) = &mut self.fleet {
            return fleet.route(request);
        }
        match request.line.split('/').collect::<Vec<_>>()[..] {
            ["GET ", "repos", OWNER, REPOSITORY, "installation"] => {
                self.require_app(&request.bearer)?;
                Ok(Answer::new(200, json!({"id": INSTALLATION_ID.parse::<u64>().ok()})))
            }
            ["POST ", "app", "installations", INSTALLATION_ID, "access_tokens"] => {
                self.require_app(&request.bearer)?;
                self.mint(&request.body)
            }
            ["DELETE ", "installation", "token"] => {
                self.require_token(&request.bearer)?;
                self.revoked.push(request.bearer.clone());
                Ok(Answer::new(204, Value::Null))
            }
            _ if self.backlog.is_none() => self.pull.route(request),
            _ => {
                self.require_token(&request.bearer)?;
                let answer = self.backlog.as_mut().and_then(|backlog| backlog.route(request));
                answer.ok_or_else(|| Answer::refusal(404, "Not Found"))
            }
        }
    }

    fn mint(&mut self, wish: &Value) -> Result<Answer, Answer> {
        let is_installed =
            wish["repositories"].as_array().into_iter().flatten().all(|name| name == REPOSITORY);
        let mut permissions = wish["permissions"].as_object().into_iter().flatten();
        if !is_installed || !permissions.all(|(name, _)| GRANTED.contains(&name.as_str())) {
            return Err(Answer::refusal(422, "The installation was not granted that"));
        }
        // The long form, with dots and dashes.
        let token = format!("ghs_{APP_ID}_{}.{}", "Zx9-q_".repeat(80), self.minted.len());
        self.minted.push(token.clone());
        let expires_at = (self.now() + SignedDuration::from_hours(1)).strftime("%FT%TZ").to_string();
        Ok(Answer::new(
            201,
            json!({"token": token, "expires_at": expires_at, "permissions": wish["permissions"]}),
        ))
    }

    fn require_token(&self, token: &String) -> Result<(), Answer> {
        let is_live = self.minted.contains(token) && !self.revoked.contains(token);
        is_live.then_some(()).ok_or_else(|| Answer::refusal(401, "Bad credentials"))
    }

    fn require_app(&self, jwt: &str) -> Result<(), Answer> {
        let claims =
            verified_claims(jwt).ok_or_else(|| Answer::refusal(401, "The JWT could not be decoded"))?;
        let from_now = |claim: &str| claims[claim].as_i64().map(|time| time - self.now().as_second());
        let complaint = match (from_now("iat"), from_now("exp")) {
            _ if claims["iss"] != APP_ID => "The 'iss' claim names no App",
            (Some(..=0), Some(1..=600)) => return Ok(()),
            (Some(..=0), _) => "The 'exp' claim must be within the next ten minutes",
            _ => "The 'iat' claim must be in the past",
        };
        Err(Answer::refusal(401, complaint))
    }
}

/// Without the library that signs, so that its mistakes cannot cancel out.
fn verified_claims(jwt: &str) -> Option<Value> {
    let (signed, signature) = jwt.rsplit_once('.')?;
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &KEY.public);
    public.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
    let decode = |part| serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
    let (header, claims) = signed.split_once('.')?;
    (decode(header)?["alg"] == "RS256").then(|| decode(claims))?
}
