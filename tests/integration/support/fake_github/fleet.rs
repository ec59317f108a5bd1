//! Any number of repositories of one owner, with their pull requests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Answer, OWNER, Request};

pub const TOKEN: &str = "fleet-q7Zp2Lm9Xc4Vb8Nk";

pub struct Fleet {
    /// It holds `OWNER/NAME.git` for each.
    pub folder: PathBuf,
    /// By the name of the repository.
    pub pulls: BTreeMap<String, Vec<Value>>,
}

impl Fleet {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, pulls: BTreeMap::new() }
    }

    fn git(&self, name: &str, args: &[&str]) -> Option<String> {
        let mut git = std::process::Command::new(which::which("git").ok()?);
        let output = git
            .env_clear()
            .current_dir(self.folder.join(format!("{OWNER}/{name}.git")))
            .args(args)
            .output()
            .ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// A file of the default branch, as the API gives it when it is asked for the raw one.
    pub(super) fn raw_file(&self, request: &Request) -> Option<String> {
        let (name, path) =
            request.line.strip_prefix(&format!("GET /repos/{OWNER}/"))?.split_once("/contents/")?;
        self.git(name, &["show", &format!("HEAD:{path}")]).filter(|_| request.bearer == TOKEN)
    }

    pub(super) fn route(&mut self, request: &Request) -> Result<Answer, Answer> {
        if request.bearer != TOKEN {
            return Err(Answer::refusal(401, "Bad credentials"));
        }
        let line = request.line.split('?').next().unwrap_or_default();
        if let ["PATCH ", "repos", OWNER, name, "pulls", number] = line.split('/').collect::<Vec<_>>()[..] {
            let pull = &mut self.pulls.get_mut(name).unwrap()[number.parse::<usize>().unwrap() - 1];
            (pull["title"], pull["body"]) = (request.body["title"].clone(), request.body["body"].clone());
            return Ok(Answer::new(200, pull.clone()));
        }
        let [method, "repos", OWNER, name, "pulls"] = line.split('/').collect::<Vec<_>>()[..] else {
            return Err(Answer::refusal(404, "Not Found"));
        };
        let known = self.pulls.get(name).cloned().unwrap_or_default();
        let from = |head: &str, state: &str| {
            Vec::from_iter(
                known.iter().filter(|pull| pull["head"]["label"] == head && pull["state"] == state),
            )
        };
        if method == "GET " {
            return Ok(Answer::new(
                200,
                json!(from(&request.parameter("head"), &request.parameter("state"))),
            ));
        }
        let tip = |side: &str| {
            let branch = request.body[side].as_str()?;
            let commit = self.git(name, &["rev-parse", "--verify", &format!("refs/heads/{branch}")])?;
            Some(json!({"ref": branch, "label": format!("{OWNER}:{branch}"), "sha": commit.trim()}))
        };
        let (head, base) =
            tip("head").zip(tip("base")).ok_or_else(|| Answer::refusal(422, "No such branch"))?;
        if !from(head["label"].as_str().unwrap_or_default(), "open").is_empty() {
            return Err(Answer::refusal(422, "A pull request already exists"));
        }
        let number = known.len() + 1;
        let pull = json!({
            "number": number, "state": "open", "title": request.body["title"], "head": head, "base": base,
            "html_url": format!("https://git.example.com/{OWNER}/{name}/pull/{number}"),
        });
        self.pulls.entry(name.to_owned()).or_default().push(pull.clone());
        Ok(Answer::new(201, pull))
    }
}
