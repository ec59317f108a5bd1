//! One pull request, with its files and comments, and the people who may write to its repository.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, OWNER, REPOSITORY, Request, wrapped_base64};

pub const NUMBER: &str = "12";
/// Each one's login and permission. A token is its owner's login after `token-`.
const PEOPLE: [(&str, &str); 3] = [("maintainer", "write"), ("reader", "read"), ("workflow", "none")];

#[derive(Clone, Default)]
pub struct Pull {
    /// As the API shows it.
    pub summary: Value,
    /// The owner of the fork that it comes from.
    pub fork: Option<&'static str>,
    /// Where the base branch is, if it has moved since `summary`.
    pub base_tip: Option<String>,
    pub files: Vec<Value>,
    pub comments: Vec<Value>,
    pub labels: Vec<Value>,
    /// By commit and path.
    pub contents: BTreeMap<(String, String), String>,
}

impl Pull {
    /// Everyone is a `COLLABORATOR`, which proves nothing.
    pub fn comment(&mut self, login: &str, body: &str) -> Value {
        let (time, id) = ("2026-01-01T00:00:00Z", self.comments.len());
        let comment = json!({
            "body": body, "user": {"login": login}, "author_association": "COLLABORATOR",
            "created_at": time, "updated_at": time, "html_url": format!("https://github.example/comments/{id}"),
        });
        self.comments.push(comment.clone());
        comment
    }

    pub(super) fn route(&mut self, request: &Request) -> Result<Answer, Answer> {
        let not_found = || Answer::refusal(404, "Not Found");
        let line = request.line.split('?').next().unwrap_or_default();
        if self.fork.is_some_and(|fork| line == format!("GET /repos/{fork}/{REPOSITORY}")) {
            return Ok(Answer::new(200, json!({"parent": {"full_name": format!("{OWNER}/{REPOSITORY}")}})));
        }
        let [method, "repos", OWNER, REPOSITORY, ref path @ ..] = line.split('/').collect::<Vec<_>>()[..]
        else {
            return Err(not_found());
        };
        let person = |login: &str| PEOPLE.into_iter().find(|(known, _)| *known == login);
        let caller = request.bearer.strip_prefix("token-").and_then(person);
        let (login, _) = caller.ok_or_else(|| Answer::refusal(401, "Bad credentials"))?;
        let body = match (method.trim(), path) {
            ("GET", ["pulls"]) => {
                let owner = self.fork.unwrap_or(OWNER);
                let head = format!("{owner}:{}", self.summary["head"]["ref"].as_str().unwrap_or_default());
                let is_listed = self.summary["state"] == "open" && request.parameter("head") == head;
                json!(Vec::from_iter(is_listed.then_some(&self.summary)))
            }
            ("GET", ["git", "ref", "heads", "main"]) => {
                json!({"object": {"sha": self.base_tip.as_deref().or(self.summary["base"]["sha"].as_str())}})
            }
            ("GET", ["pulls", NUMBER]) => self.summary.clone(),
            ("GET", ["pulls", NUMBER, "files"]) => return Ok(request.page(&self.files)),
            ("GET", ["issues", NUMBER, "comments"]) => return Ok(request.page(&self.comments)),
            ("POST", ["issues", NUMBER, "comments"]) => {
                return Ok(Answer::new(
                    201,
                    self.comment(login, request.body["body"].as_str().unwrap_or_default()),
                ));
            }
            ("POST", ["issues", NUMBER, "labels"]) => {
                self.labels.extend(request.body["labels"].as_array().into_iter().flatten().cloned());
                json!(self.labels)
            }
            ("GET", ["collaborators", login, "permission"]) => {
                json!({"permission": person(login).ok_or_else(not_found)?.1})
            }
            ("GET", ["contents", name @ ..]) => {
                let text =
                    self.contents.get(&(request.parameter("ref"), name.join("/"))).ok_or_else(not_found)?;
                json!({"encoding": "base64", "content": wrapped_base64(text)})
            }
            _ => return Err(not_found()),
        };
        Ok(Answer::new(200, body))
    }
}
