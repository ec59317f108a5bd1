//! The pull requests of one repository, reached with a person's or a workflow's token.

use std::time::Duration;

use base64::Engine;
use camino::Utf8Path;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::http::{Method, StatusCode, Uri};

use super::api::{Api, Call, Clock, Patience, Response, unexpected_answer};
use super::app::{API_URL, DEFAULT_API_URL, Repository, refusal};
use crate::diagnostic::{Diagnostic, Result};
use crate::git;
use crate::machine::Machine;

const PATIENCE: Patience = Patience { timeout: Duration::from_secs(30), waiting: Duration::from_secs(20) };
const PAGE: usize = 100;
/// GitHub lists no more than 3,000 files of a pull request.
const MOST_PAGES: usize = 30;

#[derive(Deserialize)]
pub(crate) struct Pull {
    pub number: u64,
    pub state: String,
    pub head: Tip,
    pub base: Tip,
    /// Absent in a list of pull requests.
    changed_files: Option<usize>,
}

#[derive(Deserialize)]
pub(crate) struct Tip {
    pub sha: String,
    #[serde(rename = "ref")]
    pub branch: String,
}

#[derive(Deserialize)]
pub(crate) struct Comment {
    pub body: Option<String>,
    /// `None` once the account is deleted.
    pub user: Option<User>,
    pub created_at: String,
    pub updated_at: String,
    pub html_url: String,
}

#[derive(Deserialize)]
pub(crate) struct User {
    pub login: String,
}

pub(crate) struct Pulls {
    api: Api,
    clock: Clock,
    token: String,
    repository: Repository,
}

fn unset(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("ctrl::github::settings", message)
}

impl Pulls {
    /// No project's command is given these.
    pub const TOKEN_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];

    /// Without a `repository`, the workflow's, or else the one that `origin` names in `folder`.
    pub fn open(machine: &Machine, folder: &Utf8Path, repository: Option<Repository>) -> Result<Self> {
        let base = machine.var(API_URL).unwrap_or(DEFAULT_API_URL);
        let api = Api::new(base, PATIENCE)?;
        let uri = base.parse::<Uri>().unwrap_or_default();
        let host = uri.host().unwrap_or_default().trim_start_matches("api.");
        let named = repository.or_else(|| machine.var("GITHUB_REPOSITORY")?.parse().ok());
        let repository = named.map_or_else(|| origin(machine, folder, host), Ok)?;
        let stored = || {
            let output = machine.command("gh").args(["auth", "token", "--hostname", host]).output().ok()?;
            output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let given = Self::TOKEN_VARIABLES.iter().find_map(|name| machine.var(name)).map(str::to_owned);
        let token =
            given.or_else(stored).map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let token = token
            .ok_or_else(|| unset("there is no GitHub token").hint("set GH_TOKEN, or run `gh auth login`"))?;
        Ok(Self { api, clock: Clock::starting_at(machine.now), token, repository })
    }

    pub fn get(&self, number: u64) -> Result<Pull> {
        self.read(&format!("/pulls/{number}"), &format!("to show pull request {number}"))
    }

    /// The open one from a branch of this same repository.
    pub fn of_branch(&self, branch: &str) -> Result<Option<Pull>> {
        let path = format!("/pulls?state=open&head={}:{}", self.repository.owner, escaped(branch));
        Ok(self.read::<Vec<Pull>>(&path, "to list the pull requests")?.into_iter().next())
    }

    /// Every path that it touches, old names included. `None` if GitHub does not list them all.
    pub fn files(&self, pull: &Pull) -> Result<Option<Vec<String>>> {
        #[derive(Deserialize)]
        struct File {
            filename: String,
            previous_filename: Option<String>,
        }
        let files: Vec<File> = self.pages(&format!("/pulls/{}/files", pull.number), "to list the files")?;
        let is_whole = Some(files.len()) == pull.changed_files;
        Ok(is_whole.then(|| {
            files
                .into_iter()
                .flat_map(|file| file.previous_filename.into_iter().chain([file.filename]))
                .collect()
        }))
    }

    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.pages(&format!("/issues/{number}/comments"), "to list the comments")
    }

    /// A file at the top of the repository.
    pub fn file_at(&self, commit: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(file) =
            self.find(&format!("/contents/{name}?ref={}", escaped(commit)), &format!("to show {name}"))?
        else {
            return Ok(None);
        };
        let encoded: String =
            file["content"].as_str().ok_or_else(unexpected_answer)?.split_whitespace().collect();
        base64::engine::general_purpose::STANDARD.decode(encoded).map(Some).map_err(|_| unexpected_answer())
    }

    /// A comment's `author_association` does not prove this.
    pub fn may_write(&self, login: &str) -> Result<bool> {
        let path = format!("/collaborators/{}/permission", escaped(login));
        let found = self.find(&path, "to show a permission")?.unwrap_or_default();
        Ok(matches!(found["permission"].as_str(), Some("admin" | "write")))
    }

    pub fn comment(&self, number: u64, text: &str) -> Result<Comment> {
        let response =
            self.send(Method::POST, &format!("/issues/{number}/comments"), Some(&json!({"body": text})))?;
        accepted(&response, "the comment")
    }

    pub fn label(&self, number: u64, label: &str) -> Result<()> {
        let response =
            self.send(Method::POST, &format!("/issues/{number}/labels"), Some(&json!({"labels": [label]})))?;
        accepted::<Value>(&response, "the label").map(drop)
    }

    fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let path = &format!("/repos/{}/{}{path}", self.repository.owner, self.repository.name);
        let call = Call { may_repeat: method == Method::GET, method, path, body };
        self.api.send(&call, &|| Ok(self.token.clone()), &self.clock)
    }

    fn read<T: DeserializeOwned>(&self, path: &str, what: &str) -> Result<T> {
        accepted(&self.send(Method::GET, path, None)?, what)
    }

    fn find(&self, path: &str, what: &str) -> Result<Option<Value>> {
        let response = self.send(Method::GET, path, None)?;
        (response.status != StatusCode::NOT_FOUND).then(|| accepted(&response, what)).transpose()
    }

    fn pages<T: DeserializeOwned>(&self, path: &str, what: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for page in 1..=MOST_PAGES {
            all.extend(self.read::<Vec<T>>(&format!("{path}?per_page={PAGE}&page={page}"), what)?);
            if all.len() < page * PAGE {
                break;
            }
        }
        Ok(all)
    }
}

fn accepted<T: DeserializeOwned>(response: &Response, what: &str) -> Result<T> {
    if response.status.is_success() { response.json() } else { Err(refusal(what, response)) }
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// A repository on another host is refused, since its name would mean someone else's on this one.
fn origin(machine: &Machine, folder: &Utf8Path, api_host: &str) -> Result<Repository> {
    let url = git::output(machine, folder, &["remote", "get-url", "origin"]).unwrap_or_default();
    let found = remote(&url).filter(|(host, _)| host.eq_ignore_ascii_case(api_host));
    found.map(|(_, repository)| repository).ok_or_else(|| {
        unset(format!("`origin` is not a repository on {api_host}"))
            .hint(format!("pass --repo OWNER/NAME, or set {API_URL}"))
    })
}

/// Reads `scheme://user@host:port/OWNER/NAME.git` and `user@host:OWNER/NAME`.
fn remote(url: &str) -> Option<(&str, Repository)> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    Some((host, path.trim_matches('/').trim_end_matches(".git").parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_are_read_in_each_of_their_forms() {
        for url in
            ["https://me:pw@example.com/a/b.git/", "ssh://git@example.com:22/a/b", "git@example.com:a/b.git"]
        {
            let (host, Repository { owner, name }) = remote(url).unwrap();
            assert_eq!([host, &owner, &name], ["example.com", "a", "b"], "{url}");
        }
        assert!(["", "/srv/a/b", "https://example.com/a/b/c"].iter().all(|url| remote(url).is_none()));
    }
}
