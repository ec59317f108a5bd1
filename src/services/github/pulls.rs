//! A repository's pull requests.

use base64::Engine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use super::api::unexpected_answer;
use super::client::{Client, escaped};
use crate::base::diagnostic::Result;

#[derive(Deserialize)]
pub(crate) struct Pull {
    pub number: u64,
    pub state: String,
    #[serde(default)]
    pub html_url: String,
    pub merged_at: Option<String>,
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

impl Client {
    pub fn get(&self, number: u64) -> Result<Pull> {
        self.read(&format!("/pulls/{number}"), &format!("to show pull request {number}"))
    }

    /// The open one from a branch of this same repository.
    pub fn of_branch(&self, branch: &str) -> Result<Option<Pull>> {
        Ok(self.pulls_from(branch, "open")?.into_iter().next())
    }

    /// The latest closed ones from that branch.
    pub fn closed_of_branch(&self, branch: &str) -> Result<Vec<Pull>> {
        self.pulls_from(branch, "closed")
    }

    fn pulls_from(&self, branch: &str, state: &str) -> Result<Vec<Pull>> {
        let path = format!("/pulls?state={state}&head={}:{}", self.repository.owner, escaped(branch));
        self.read(&path, "to list the pull requests")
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

    /// A file at the top of the repository.
    pub fn file_at(&self, commit: &str, name: &str) -> Result<Option<Vec<u8>>> {
        const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
        let path = utf8_percent_encode(name, IN_PATH);
        let Some(file) =
            self.find(&format!("/contents/{path}?ref={}", escaped(commit)), &format!("to show {name}"))?
        else {
            return Ok(None);
        };
        let encoded: String =
            file["content"].as_str().ok_or_else(unexpected_answer)?.split_whitespace().collect();
        base64::engine::general_purpose::STANDARD.decode(encoded).map(Some).map_err(|_| unexpected_answer())
    }

    /// Opens a pull request, and returns its address.
    pub fn open_pull(&self, branch: &str, base: &str, title: &str, text: &str) -> Result<String> {
        let body = json!({"head": branch, "base": base, "title": title, "body": text});
        Ok(self.post::<Pull>("/pulls", &body, "the pull request")?.html_url)
    }

    pub fn reword_pull(&self, pull: &Pull, title: &str, text: &str) -> Result<()> {
        let (path, body) = (format!("/pulls/{}", pull.number), json!({"title": title, "body": text}));
        self.patch::<Pull>(&path, &body, "the pull request's new text").map(drop)
    }
}
