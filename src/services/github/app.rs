//! A GitHub App's credentials, and the installation tokens that are minted with them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::{Method, StatusCode};

use super::api::{Api, Call, Clock, Response, Timeouts, unexpected_answer};
use super::repository::Repository;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::services::secrets::Secrets;

const APP_ID: &str = "GITHUB_APP_ID";
const INSTALLATION_ID: &str = "GITHUB_APP_INSTALLATION_ID";
const PRIVATE_KEY: &str = "GITHUB_APP_PRIVATE_KEY_B64";
pub(super) const API_URL: &str = "GITHUB_API_URL";
pub(super) const DEFAULT_API_URL: &str = "https://api.github.com";

/// GitHub allows ten minutes ahead of its own clock. Each end leaves a minute for skew.
const JWT_BACKDATED_SECONDS: i64 = 60;
const JWT_VALID_SECONDS: i64 = 540;
/// A new token may be refused for some seconds, until GitHub has replicated it.
pub(super) const REPLICATION_WAITS: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_millis(1500), Duration::from_secs(3)];

/// What a token may do.
pub(crate) struct Grant {
    /// Without one, every repository of the installation.
    pub repository: Option<Repository>,
    /// Such as `contents` to `write`. Without any, reading metadata.
    pub permissions: BTreeMap<String, String>,
}

/// An installation token. It has no `Debug`, so that it cannot end up in a message.
#[derive(Deserialize)]
pub(crate) struct Token {
    #[serde(rename = "token")]
    pub secret: String,
    pub expires_at: String,
}

pub(crate) struct App {
    pub(super) api: Api,
    id: String,
    installation: Option<u64>,
    key: EncodingKey,
    /// Set to GitHub's time once the machine's proves wrong.
    clock: Cell<Clock>,
}

impl App {
    /// The App that the secrets set up, if any. An incomplete setup is an error.
    pub fn configured(secrets: &Secrets, now: Timestamp, timeouts: Timeouts) -> Result<Option<Self>> {
        let values = secrets.look_up(&[APP_ID, INSTALLATION_ID, PRIVATE_KEY, API_URL])?;
        if values.keys().all(|name| name == API_URL) {
            return Ok(None);
        }
        let required = |name| values.get(name).ok_or_else(|| bad_setting(name, "is not set"));
        let installation = values.get(INSTALLATION_ID).map(|id| id.parse()).transpose();
        let app = Self {
            api: Api::new(
                secrets.machine,
                values.get(API_URL).map_or(DEFAULT_API_URL, String::as_str),
                timeouts,
            )?,
            id: required(APP_ID)?.clone(),
            installation: installation.map_err(|_| bad_setting(INSTALLATION_ID, "is not a number"))?,
            key: decode_key(required(PRIVATE_KEY)?).ok_or_else(bad_key)?,
            clock: Cell::new(Clock::starting_at(now)),
        };
        // Only signing shows whether the key is a usable private one.
        app.jwt()?;
        Ok(Some(app))
    }

    pub fn not_configured() -> Diagnostic {
        Diagnostic::error(codes::GITHUB_NO_APP, "no GitHub App is set up, and a personal token is never used")
            .hint(format!("in secrets/.env.secrets, set {APP_ID}, {INSTALLATION_ID} and {PRIVATE_KEY}"))
    }

    pub fn mint(&self, grant: &Grant) -> Result<Token> {
        // An empty set would mean all that the installation has.
        let permissions =
            if grant.permissions.is_empty() { json!({"metadata": "read"}) } else { json!(grant.permissions) };
        let mut body = json!({"permissions": permissions});
        if let Some(repository) = &grant.repository {
            body["repositories"] = json!([repository.name]);
        }
        let path = format!("/app/installations/{}/access_tokens", self.installation(grant)?);
        let token: Token = self.send_as_app(Method::POST, &path, Some(&body))?.json()?;
        if token.secret.is_empty() || token.expires_at.parse::<Timestamp>().is_err() {
            return Err(unexpected_answer());
        }
        Ok(token)
    }

    pub fn revoke(&self, token: Token) -> Result<()> {
        let call = Call { method: Method::DELETE, path: "/installation/token", body: None, may_repeat: true };
        let send = || self.api.send(&call, &|| Ok(token.secret.clone()), &self.clock.get());
        let mut response = send()?;
        for wait in REPLICATION_WAITS {
            if response.status == StatusCode::UNAUTHORIZED {
                std::thread::sleep(wait);
                response = send()?;
            }
        }
        if response.status.is_success() {
            return Ok(());
        }
        Err(refusal("to revoke the token", &response).hint(format!("it expires at {}", token.expires_at)))
    }

    fn installation(&self, grant: &Grant) -> Result<u64> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        match (self.installation, &grant.repository) {
            (Some(id), _) => Ok(id),
            (None, Some(repository)) => {
                let path = format!("/repos/{repository}/installation");
                Ok(self.send_as_app(Method::GET, &path, None)?.json::<Installation>()?.id)
            }
            (None, None) => {
                Err(bad_setting(INSTALLATION_ID, "is not set, and no repository is named to find it by"))
            }
        }
    }

    fn send_as_app(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        // A token that is minted twice is never seen, and expires.
        let call = Call { method, path, body, may_repeat: true };
        let send = || self.api.send(&call, &|| self.jwt(), &self.clock.get());
        let mut response = send()?;
        let is_skewed = |date: &Timestamp| {
            date.duration_since(self.clock.get().now()).as_secs().abs() >= JWT_BACKDATED_SECONDS / 2
        };
        if response.status == StatusCode::UNAUTHORIZED
            && let Some(date) = response.date().filter(is_skewed)
        {
            self.clock.set(Clock::starting_at(date));
            response = send()?;
        }
        let hint = match response.status.as_u16() {
            200..300 => return Ok(response),
            401 => format!("check that {PRIVATE_KEY} is a current key of the App in {APP_ID}"),
            403 => "check that the installation is not suspended".to_owned(),
            404 => format!("check {INSTALLATION_ID}, and that the App is installed on the repository"),
            422 => "grant the App this repository and these permissions, or ask for fewer".to_owned(),
            _ => "try again later".to_owned(),
        };
        Err(refusal("a token", &response).hint(hint))
    }

    fn jwt(&self) -> Result<String> {
        let now = self.clock.get().now().as_second();
        let claims =
            json!({"iat": now - JWT_BACKDATED_SECONDS, "exp": now + JWT_VALID_SECONDS, "iss": self.id});
        jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key).map_err(|_| bad_key())
    }
}

/// Decodes a private key from base64. It ignores whitespace, since `base64` wraps its output by default.
fn decode_key(encoded: &str) -> Option<EncodingKey> {
    let joined: String = encoded.split_whitespace().collect();
    EncodingKey::from_rsa_pem(&base64::engine::general_purpose::STANDARD.decode(joined).ok()?).ok()
}

pub(super) fn refusal(what: &str, response: &Response) -> Diagnostic {
    let message = format!("GitHub refused {what} ({}): {}", response.status.as_u16(), response.message());
    let is_down = response.status.is_server_error();
    Diagnostic::error(if is_down { codes::GITHUB_UNREACHABLE } else { codes::GITHUB_REFUSED }, message)
}

fn bad_setting(name: &str, complaint: &str) -> Diagnostic {
    Diagnostic::error(codes::GITHUB_SETTINGS, format!("{name} {complaint}"))
        .hint("set it in secrets/.env.secrets, from the App's settings page")
}

fn bad_key() -> Diagnostic {
    bad_setting(PRIVATE_KEY, "is not the base64 of an RSA private key in PEM form")
        .hint("set it to the output of `base64 < KEY.pem | tr -d '\\n'`")
}
