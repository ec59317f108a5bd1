//! A repository with its issues, their comments, and the pull requests that are opened on it.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Answer, BASE_PATH, OWNER, REPOSITORY, Request, git};

const PEOPLE: [(&str, &str); 3] = [("maintainer", "write"), ("stranger", "read"), ("app[bot]", "none")];
const TIME: &str = "2026-01-01T00:00:00Z";

#[derive(Default)]
pub struct Backlog {
    /// A bare one.
    pub repository: PathBuf,
    pub issues: Vec<Value>,
    /// Each with its issue's number.
    pub comments: Vec<(u64, Value)>,
    pub pulls: Vec<Value>,
}

impl Backlog {
    /// Everyone is a `MEMBER`, which proves nothing.
    pub fn issue(&mut self, author: &str, labels: &str, title: &str, body: &str) -> &mut Value {
        let number = self.issues.len() + 1;
        let labels: Vec<_> = labels.split_whitespace().map(|name| json!({"name": name})).collect();
        self.issues.push(json!({
            "number": number, "title": title, "body": body, "state": "open", "labels": labels, "assignees": [],
            "user": {"login": author}, "author_association": "MEMBER",
            "html_url": format!("https://github.example/issues/{number}"),
        }));
        &mut self.issues[number - 1]
    }

    pub fn comment(&mut self, number: u64, author: &str, body: &str) -> Value {
        let comment = json!({
            "body": body, "user": {"login": author}, "created_at": TIME, "updated_at": TIME,
            "html_url": format!("https://github.example/comments/{}", self.comments.len()),
        });
        self.comments.push((number, comment.clone()));
        comment
    }

    pub fn comments_on(&self, number: u64) -> Vec<Value> {
        self.comments.iter().filter(|(own, _)| *own == number).map(|(_, comment)| comment.clone()).collect()
    }

    fn tip(&self, branch: &Value) -> Option<Value> {
        let commit =
            std::fs::read_to_string(self.repository.join("refs/heads").join(branch.as_str()?)).ok()?;
        Some(json!({"ref": branch, "sha": commit.trim()}))
    }

    fn open_pull(&mut self, wish: &Value) -> Answer {
        let is_new = self.pulls.iter().all(|pull| pull["head"]["ref"] != wish["head"]);
        let (true, Some(head), Some(base)) = (is_new, self.tip(&wish["head"]), self.tip(&wish["base"]))
        else {
            return Answer::refusal(422, "Validation Failed");
        };
        let number = 1000 + self.pulls.len();
        let pull = json!({
            "number": number, "state": "open", "title": wish["title"], "body": wish["body"], "head": head, "base": base,
            "html_url": format!("https://github.example/pull/{number}"),
        });
        self.pulls.push(pull.clone());
        Answer::new(201, pull)
    }

    pub(super) fn route(&mut self, request: &Request) -> Option<Answer> {
        let path: Vec<_> = request.line.split('?').next()?.split('/').collect();
        let [method, "repos", OWNER, REPOSITORY, ref path @ ..] = path[..] else { return None };
        let listed = |items: &[Value], keep: &dyn Fn(&Value) -> bool| {
            request.page(&items.iter().rev().filter(|item| keep(item)).cloned().collect::<Vec<_>>())
        };
        Some(match (method.trim(), path) {
            ("GET", []) => {
                let clone_url = request.base.replace(BASE_PATH, git::PATH);
                Answer::new(200, json!({"clone_url": clone_url, "default_branch": "main"}))
            }
            ("GET", ["issues"]) => {
                listed(&self.issues, &|issue| issue["state"] == request.parameter("state"))
            }
            ("GET", ["issues", number, "comments"]) => request.page(&self.comments_on(number.parse().ok()?)),
            ("POST", ["issues", number, "comments"]) => Answer::new(
                201,
                self.comment(number.parse().ok()?, "app[bot]", request.body["body"].as_str()?),
            ),
            ("GET", ["collaborators", login, "permission"]) => {
                let login = percent_encoding::percent_decode_str(login).decode_utf8_lossy();
                Answer::new(200, json!({"permission": PEOPLE.iter().find(|(known, _)| *known == login)?.1}))
            }
            ("GET", ["pulls"]) => {
                let head = request.parameter("head");
                listed(&self.pulls, &|pull| {
                    pull["head"]["ref"].as_str() == head.strip_prefix(&format!("{OWNER}:"))
                })
            }
            ("GET", ["pulls", number]) => Answer::new(
                200,
                self.pulls.iter().find(|pull| pull["number"].as_u64() == number.parse().ok())?.clone(),
            ),
            ("POST", ["pulls"]) => self.open_pull(&request.body),
            _ => return None,
        })
    }
}
