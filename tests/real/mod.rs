//! Runs real programs for the tests that need them: the agent clients, npm and uv.
//!
//! `.ci/install-tools` prints the folder that `CTRL_TEST_TOOLS` must name. Declare this module as
//! `pub mod real;`, mark each test `#[ignore = "needs …"]`, and wrap its body in [`offline`].

mod network;
#[path = "../../src/probe/turn/mod.rs"]
pub mod turn;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use network::offline;
use turn::{Call, Capture, Ending, Headless, Mode, Turn};

/// Far above the few seconds that a turn takes, so that a busy machine fails no test.
const TIMEOUT: Duration = Duration::from_secs(240);

fn tools() -> PathBuf {
    std::env::var_os("CTRL_TEST_TOOLS")
        .expect("run `export CTRL_TEST_TOOLS=$(.ci/install-tools)` first")
        .into()
}

/// An installed program. A missing one fails the test.
pub fn tool(name: &str) -> PathBuf {
    let program = tools().join(name);
    assert!(
        program.is_file(),
        "{} is missing; run .ci/install-tools",
        program.display()
    );
    program
}

/// A PATH with the `ctrl` under test, the installed tools and the system's own.
pub fn path() -> OsString {
    let built = Path::new(env!("CARGO_BIN_EXE_ctrl")).with_file_name("");
    std::env::join_paths([
        built,
        tools(),
        "/usr/local/bin".into(),
        "/usr/bin".into(),
        "/bin".into(),
    ])
    .expect("the folders fit in a PATH")
}

/// A cache folder that all tests share, so that each client unpacks itself once.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("client-cache")
}

/// A program from [`path`], run in `folder` with this home and nothing else of the environment.
pub fn command(program: &str, home: &Path, folder: &Path) -> Command {
    network::assert_offline();
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("HOME", home)
        .env("PATH", path())
        .env("LANG", "C.UTF-8")
        .current_dir(folder);
    command
}

/// One turn of one client, with the folder trusted, tools approved, and hooks and MCP servers on.
pub struct Session<'a> {
    client: Headless,
    home: &'a Path,
    project: &'a Path,
    prompt: &'a str,
    script: Vec<Call>,
    env: Vec<(OsString, OsString)>,
}

impl<'a> Session<'a> {
    /// Keep both folders out of any checkout or real home: clients read the folders above them too.
    pub fn new(client: &str, home: &'a Path, project: &'a Path) -> Self {
        let client =
            Headless::named(client).unwrap_or_else(|| panic!("`{client}` cannot be run headless"));
        Self {
            client,
            home,
            project,
            prompt: "hello",
            script: Vec::new(),
            env: vec![("PATH".into(), path())],
        }
    }

    pub fn prompt(self, prompt: &'a str) -> Self {
        Self { prompt, ..self }
    }

    /// Has the model ask for a shell command, after the calls so far.
    pub fn shell(mut self, command: &str) -> Self {
        self.script.push(self.client.shell(command));
        self
    }

    /// Has the model call any tool, by the client's own name for it.
    pub fn call(mut self, tool: &str, input: impl ToString) -> Self {
        self.script.push(Call {
            tool: tool.to_owned(),
            input: input.to_string(),
        });
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    pub fn run(self) -> Capture {
        network::assert_offline();
        let turn = Turn {
            client: &self.client,
            program: &tool(&self.client.program),
            home: self.home,
            folder: self.project,
            cache: &cache(),
            env: self.env.into_iter().collect(),
            modes: vec![Mode::StandIn, Mode::Approved, Mode::Trusted],
            prompt: self.prompt,
            script: self.script,
            timeout: TIMEOUT,
            interrupted: &AtomicBool::new(false),
        };
        turn.run()
            .unwrap_or_else(|error| panic!("cannot run {}: {error}", self.client.name))
    }
}

impl Capture {
    /// The client called the model and exited 0.
    #[track_caller]
    pub fn assert_finished(&self) {
        let Self {
            ending,
            requests,
            stdout,
            stderr,
            ..
        } = self;
        assert!(
            *ending == Ending::Exited(0) && !requests.is_empty(),
            "{ending:?} after {} requests\n--- stdout\n{stdout}\n--- stderr\n{stderr}",
            requests.len()
        );
    }
}
