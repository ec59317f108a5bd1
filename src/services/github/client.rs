//! Requests about one repository, with a person's token or with those of an App.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use camino::Utf8Path;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Method, StatusCode};

use super::api::{Api, Call, Clock, Response, Timeouts, unexpected_answer};
use super::app::{API_URL, App, DEFAULT_API_URL, Grant, REPLICATION_WAITS, Token, refusal};
use super::repository::Repository;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;

const PATIENCE: Timeouts = Timeouts { timeout: Duration::from_secs(30), waiting: Duration::from_secs(20) };
const PAGE: usize = 100;
const MOST_PAGES: usize = 100;
/// How long before it expires a token is replaced. That leaves time for a long push.
const TOKEN_MARGIN: SignedDuration = SignedDuration::from_mins(10);

enum Access {
    Given(String),
    /// Minted when it is first needed, and again once it is revoked or old.
    Minted(Box<App>, Grant, RefCell<Option<Token>>),
}

pub(crate) struct Client {
    api: Api,
    /// GitHub's clock, as of its last answer.
    clock: Cell<Clock>,
    access: Access,
    pub repository: Repository,
}

impl Client {
    /// The variables that may hold a person's token. No project's command is given them.
    /// The first two are for Enterprise Server alone.
    pub const TOKEN_VARIABLES: [&str; 4] =
        ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];

    /// A client with the token of the environment or of `gh`. [`Repository::choose`] gives the default `repository`.
    pub fn open(machine: &Machine, folder: &Utf8Path, repository: Option<Repository>) -> Result<Self> {
        let api = Api::new(machine, &api_url(machine), PATIENCE)?;
        let repository = Repository::choose(repository, machine, folder, &api.web_host())?;
        Self::with_token(machine, api, repository)
    }

    /// As [`Self::open`], for the repository that a clone came from, whichever one a workflow runs in.
    pub fn of_origin(machine: &Machine, clone: &Utf8Path) -> Result<Self> {
        let api = Api::new(machine, &api_url(machine), PATIENCE)?;
        let repository = Repository::of_origin(machine, clone, &api.web_host())?;
        Self::with_token(machine, api, repository)
    }

    fn with_token(machine: &Machine, api: Api, repository: Repository) -> Result<Self> {
        let host = api.web_host();
        let stored = || {
            let output = machine.command("gh").args(["auth", "token", "--hostname", &host]).output().ok()?;
            output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let is_cloud = host == "github.com" || host.ends_with(".ghe.com");
        let given = Self::TOKEN_VARIABLES[if is_cloud { 2 } else { 0 }..]
            .iter()
            .find_map(|name| machine.var(name))
            .map(str::to_owned);
        let token =
            given.or_else(stored).map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let token = token.ok_or_else(|| {
            Diagnostic::error(codes::GITHUB_SETTINGS, "there is no GitHub token")
                .hint("set GH_TOKEN, or run `gh auth login`")
        })?;
        Ok(Self {
            api,
            clock: Clock::starting_at(machine.now).into(),
            access: Access::Given(token),
            repository,
        })
    }

    /// A client with tokens of `app` that reach only this repository, and have only these permissions.
    pub fn of_app(
        app: App,
        permissions: &[(&str, &str)],
        machine: &Machine,
        folder: &Utf8Path,
        repository: Option<Repository>,
    ) -> Result<Self> {
        let api = app.api.clone();
        let repository = Repository::choose(repository, machine, folder, &api.web_host())?;
        let permissions = permissions.iter().map(|&(name, level)| (name.into(), level.into())).collect();
        let grant = Grant { repository: Some(repository.clone()), permissions };
        let access = Access::Minted(app.into(), grant, None.into());
        Ok(Self { api, clock: Clock::starting_at(machine.now).into(), access, repository })
    }

    /// Where its repositories are cloned from.
    pub(super) fn host(&self) -> String {
        self.api.web_host()
    }

    /// The time on GitHub's clock, on which every machine agrees.
    pub fn now(&self) -> Timestamp {
        self.clock.get().now()
    }

    /// How long GitHub last asked to be left alone. It is told once.
    pub fn asked_wait(&self) -> Duration {
        self.api.asked_wait()
    }

    pub fn token(&self) -> Result<String> {
        let (app, grant, held) = match &self.access {
            Access::Given(token) => return Ok(token.clone()),
            Access::Minted(app, grant, held) => (app, grant, held),
        };
        let lasts = |token: &&Token| {
            token
                .expires_at
                .parse::<Timestamp>()
                .is_ok_and(|end| end.duration_since(self.now()) > TOKEN_MARGIN)
        };
        if let Some(token) = held.borrow().as_ref().filter(lasts) {
            return Ok(token.secret.clone());
        }
        let token = app.mint(grant)?;
        let secret = token.secret.clone();
        if let Some(old) = held.replace(Some(token)) {
            // It is about to expire, if it has not yet.
            let _ = app.revoke(old);
        }
        Ok(secret)
    }

    /// Revokes the token, if this client minted one.
    pub fn revoke(&self) -> Result<()> {
        let Access::Minted(app, _, held) = &self.access else { return Ok(()) };
        held.take().map_or(Ok(()), |token| app.revoke(token))
    }

    /// Sends one request. `path` starts at the API's base.
    fn exchange(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let call = Call { may_repeat: method == Method::GET, method, path, body };
        let token = self.token()?;
        let send = || self.api.send(&call, &|| Ok(token.clone()), &self.clock.get());
        let mut response = send()?;
        for wait in REPLICATION_WAITS {
            if response.status == StatusCode::UNAUTHORIZED && matches!(self.access, Access::Minted(..)) {
                std::thread::sleep(wait);
                response = send()?;
            }
        }
        if let Some(date) = response.date() {
            self.clock.set(Clock::starting_at(date));
        }
        Ok(response)
    }

    fn inside(&self, path: &str) -> String {
        format!("/repos/{}{path}", self.repository)
    }

    pub(super) fn post<T: DeserializeOwned>(&self, path: &str, body: &Value, what: &str) -> Result<T> {
        accepted(&self.exchange(Method::POST, &self.inside(path), Some(body))?, what)
    }

    pub(super) fn patch<T: DeserializeOwned>(&self, path: &str, body: &Value, what: &str) -> Result<T> {
        accepted(&self.exchange(Method::PATCH, &self.inside(path), Some(body))?, what)
    }

    pub(super) fn read<T: DeserializeOwned>(&self, path: &str, what: &str) -> Result<T> {
        accepted(&self.exchange(Method::GET, &self.inside(path), None)?, what)
    }

    pub(super) fn find(&self, path: &str, what: &str) -> Result<Option<Value>> {
        let response = self.exchange(Method::GET, &self.inside(path), None)?;
        (response.status != StatusCode::NOT_FOUND).then(|| accepted(&response, what)).transpose()
    }

    /// A whole list. One that cannot be read to its end is an error.
    pub(super) fn pages<T: DeserializeOwned>(&self, path: &str, what: &str) -> Result<Vec<T>> {
        let joiner = if path.contains('?') { '&' } else { '?' };
        let mut page = self.inside(&format!("{path}{joiner}per_page={PAGE}"));
        let mut all = Vec::new();
        for _ in 0..MOST_PAGES {
            let response = self.exchange(Method::GET, &page, None)?;
            all.extend(accepted::<Vec<T>>(&response, what)?);
            let Some(next) = response.next_page() else { return Ok(all) };
            // The token goes nowhere else.
            page = self.api.path_of(next).ok_or_else(unexpected_answer)?.to_owned();
        }
        Err(Diagnostic::error(codes::LIMIT, format!("it takes more than {MOST_PAGES} pages {what}")))
    }
}

/// The API that the user names: by its address, or as for `gh` by its host.
fn api_url(machine: &Machine) -> String {
    match (machine.var(API_URL), machine.var("GH_HOST")) {
        (Some(url), _) => url.to_owned(),
        (None, None | Some("github.com")) => DEFAULT_API_URL.to_owned(),
        (None, Some(host)) if host.ends_with(".ghe.com") => format!("https://api.{host}"),
        (None, Some(host)) => format!("https://{host}/api/v3"),
    }
}

fn accepted<T: DeserializeOwned>(response: &Response, what: &str) -> Result<T> {
    if response.status.is_success() { response.json() } else { Err(refusal(what, response)) }
}

pub(super) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
