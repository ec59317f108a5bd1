//! A repository's issues, their comments, and who may write to it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::api::unexpected_answer;
use super::client::{Client, escaped};
use crate::base::diagnostic::Result;
use crate::services::network::is_private_channel;

#[derive(Deserialize)]
pub(crate) struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub html_url: String,
    /// `None` once the account is deleted.
    pub user: Option<User>,
    labels: Vec<Value>,
    pub assignees: Option<Vec<User>>,
    pull_request: Option<IgnoredAny>,
    #[serde(default)]
    issue_dependencies_summary: Value,
    #[serde(default)]
    sub_issues_summary: Value,
}

impl Issue {
    /// Whether it is a pull request, which GitHub lists among the issues.
    pub fn is_pull(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter_map(|label| label.as_str().or(label["name"].as_str()))
    }

    /// How many open issues GitHub itself records as its blockers or its parts.
    pub fn open_prerequisites(&self) -> u64 {
        let parts = |name| self.sub_issues_summary[name].as_u64().unwrap_or(0);
        let blockers = self.issue_dependencies_summary["blocked_by"].as_u64().unwrap_or(0);
        blockers + parts("total").saturating_sub(parts("completed"))
    }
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

#[derive(Deserialize)]
pub(crate) struct About {
    pub clone_url: String,
    pub default_branch: String,
}

impl Client {
    pub fn about(&self) -> Result<About> {
        let about: About = self.read("", "to show the repository")?;
        // Git is given the token too.
        if is_private_channel(&about.clone_url) { Ok(about) } else { Err(unexpected_answer()) }
    }

    /// The open issues, pull requests included.
    pub fn open_issues(&self) -> Result<Vec<Issue>> {
        self.pages("/issues?state=open", "to list the issues")
    }

    /// The hundred closed issues that changed last, latest first. Pull requests are included.
    pub fn closed_issues(&self) -> Result<Vec<Issue>> {
        self.read("/issues?state=closed&sort=updated&per_page=100", "to list the closed issues")
    }

    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.pages(&format!("/issues/{number}/comments"), "to list the comments")
    }

    pub fn comment(&self, number: u64, text: &str) -> Result<Comment> {
        self.post(&format!("/issues/{number}/comments"), &json!({"body": text}), "the comment")
    }

    pub fn label(&self, number: u64, label: &str) -> Result<()> {
        self.post::<Value>(&format!("/issues/{number}/labels"), &json!({"labels": [label]}), "the label")
            .map(drop)
    }

    /// Whether this user may write to the repository. An `author_association` does not prove that.
    pub fn may_write(&self, login: &str) -> Result<bool> {
        let path = format!("/collaborators/{}/permission", escaped(login));
        let found = self.find(&path, "to show a permission")?.unwrap_or_default();
        Ok(matches!(found["permission"].as_str(), Some("admin" | "write")))
    }
}
