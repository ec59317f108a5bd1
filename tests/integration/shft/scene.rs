//! A user with secrets and a project, whose check is that no file says "broken".

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::Sandbox;
use crate::support::fake_github::GitHub;
use crate::support::fake_github::backlog::Backlog;
use crate::support::real;

pub const MODEL_KEY: &str = "dummy-model-key-0123456789";
pub const OTHER_SECRET: &str = "dummy-database-password";
/// An agent's script that commits a file.
pub const COMMIT: &str = "echo $$ >> work && git add -A && git commit -qm Work";
pub const RUN: &str = "run --allow-project-commands";
const FILES: &str = r#"
-- p/ctrl.kdl --
shft { check "sh" "check.sh" }
-- p/check.sh --
! grep -rl broken --exclude=check.sh --exclude-dir=.git .
-- p/.gitignore --
/.shft
/ignored
"#;

pub struct Scene {
    pub sandbox: Sandbox,
    pub variables: Vec<(&'static str, String)>,
}

/// The folder that `.ci/install-shft-tools` prints.
pub fn tools() -> PathBuf {
    std::env::var_os("CTRL_TEST_SHFT")
        .expect("run `export CTRL_TEST_SHFT=$(.ci/install-shft-tools)` first")
        .into()
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(240), "it never came to pass that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Scene {
    pub fn new() -> Self {
        let mut sandbox = Sandbox::with(FILES);
        sandbox.cwd = sandbox.home.join("p");
        sandbox.write(
            "dotfiles/secrets/.env.secrets",
            format!("MODEL_KEY={MODEL_KEY}\nDB_PASSWORD={OTHER_SECRET}\n"),
        );
        sandbox.ok("git init -q && git add -A && git commit -qm Start");
        Self { sandbox, variables: Vec::new() }
    }

    /// With the sandboxes and the clients on its PATH, and these settings of the user's.
    pub fn sandboxed(settings: &str) -> Self {
        let mut scene = Self::new();
        let path = format!("{}:{}", tools().join("bin").display(), real::path().display());
        scene.variables.push(("PATH", path));
        scene.settings(settings);
        scene
    }

    pub fn settings(&self, settings: &str) {
        let text = format!("shft {{\nsandbox \"bubblewrap\"\ncredential \"MODEL_KEY\"\n{settings}\n}}\n");
        self.sandbox.write(".config/ctrl/shft.kdl", text);
    }

    pub fn add_secret(&self, name: &str, value: &str) {
        let file = "dotfiles/secrets/.env.secrets";
        self.sandbox.write(file, format!("{}{name}={value}\n", self.sandbox.read(file)));
    }

    pub fn file_issue(&self, number: u32) {
        self.file_labelled_issue(number, "afk");
    }

    pub fn file_labelled_issue(&self, number: u32, labels: &str) {
        self.sandbox
            .write(&format!("p/.shft/issues/{number}.md"), format!("# Task {number}\nLabels: {labels}\n"));
    }

    /// Puts the project on a new stand-in.
    pub fn publish(&mut self, fill: impl FnOnce(&mut Backlog)) -> GitHub {
        self.sandbox.ok("git init -q --bare ~/hub.git && git push -q ~/hub.git main");
        let (github, mut backlog) = (GitHub::start(), Backlog::default());
        backlog.repository = self.sandbox.home.join("hub.git");
        fill(&mut backlog);
        github.state().backlog = Some(backlog);
        self.join(&github);
        github
    }

    pub fn join(&mut self, github: &GitHub) {
        self.sandbox.ok("git remote add origin git@127.0.0.1:acme/shop.git");
        github.variables().iter().for_each(|(name, value)| self.add_secret(name, value));
    }

    /// `script` is the agent, unless it is empty.
    fn command(&self, args: &str, script: &str) -> Command {
        let mut command = self.sandbox.command(env!("CARGO_BIN_EXE_shft"));
        command.args(args.split(' ')).arg("--json").envs(self.variables.clone());
        command.args(["--", "sh", "-c", script].iter().filter(|_| !script.is_empty()));
        command
    }

    pub fn start(&self, args: &str, script: &str) -> Child {
        self.command(args, script).stdout(Stdio::piped()).spawn().unwrap()
    }

    #[track_caller]
    pub fn shft(&self, args: &str, script: &str, code: i32) -> Value {
        finish(self.start(args, script), code)
    }

    /// Waits until an agent has printed `word`.
    pub fn hear(&self, word: &str) {
        wait_until(word, || {
            self.sandbox.sh(&format!("grep -rqx {word} --include=agent.log ~/.local/state")).code == 0
        });
    }

    /// Whether some command line names this home.
    pub fn has_processes(&self) -> bool {
        let mark = self.sandbox.home.to_str().unwrap();
        let lines = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| std::fs::read(entry.path().join("cmdline")));
        lines.flatten().any(|line| String::from_utf8_lossy(&line).contains(mark))
    }

    /// Each open issue as `ID:STANDING`.
    pub fn standings(&self) -> String {
        pairs(&self.shft("issues", "", 0)["issues"], "id", "standing")
    }
}

#[track_caller]
pub fn finish(child: Child, code: i32) -> Value {
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    let document: Value = text.parse().unwrap_or_else(|_| panic!("{}: {text}", output.status));
    let records = document["iterations"].as_array().into_iter().flatten();
    let logs: Vec<_> = records
        .map(|iteration| record(iteration, "agent.log") + &record(iteration, "commands.log"))
        .collect();
    assert_eq!(output.status.code(), Some(code), "{text}\n{}", logs.concat());
    document
}

pub fn record(iteration: &Value, name: &str) -> String {
    std::fs::read_to_string(PathBuf::from(text(&iteration["records"])).join(name)).unwrap_or_default()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn pairs(list: &Value, first: &str, second: &str) -> String {
    let pair = |item: &Value| format!("{}:{}", text(&item[first]), text(&item[second]));
    list.as_array().unwrap().iter().map(pair).collect::<Vec<_>>().join(" ")
}

/// Each iteration as `ID:RESULT`.
pub fn results(document: &Value) -> String {
    pairs(&document["iterations"], "issue", "result")
}

pub fn codes(document: &Value) -> Vec<&str> {
    let errors =
        document["diagnostics"].as_array().unwrap().iter().filter(|found| found["severity"] == "error");
    errors.map(|error| text(&error["code"])).collect()
}
