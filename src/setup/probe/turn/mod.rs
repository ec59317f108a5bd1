//! One turn of a real client against a scripted model on loopback.
//!
//! The library exports this module, hidden, for the tests that run real clients.

mod model;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use model::Model;
use serde_json::Value;
pub use wire::Call;

pub use crate::clients::formats::model_api as wire;
pub use crate::clients::headless::{Headless, Mode, ModeSettings};

pub use crate::base::process::supervisor::Ending;
use crate::base::process::supervisor::run_into_files;
use crate::clients::headless::Occasion;
use crate::setup::client_version;

pub struct Turn<'a> {
    pub client: &'a Headless,
    pub program: &'a Path,
    pub home: &'a Path,
    pub folder: &'a Path,
    /// Where the client unpacks itself. Worth sharing between turns: Copilot needs 235 MB.
    pub cache: &'a Path,
    /// Where to make the client's own temp folder.
    pub temp: &'a Path,
    /// The client sees these variables and those of its modes, and inherits none.
    pub env: BTreeMap<OsString, OsString>,
    pub modes: Vec<Mode>,
    /// Whether none of the user's programs will run, so that nothing has a reason to leave the machine.
    pub is_closed: bool,
    /// Further arguments, which go before the prompt.
    pub args: &'a [&'a str],
    pub prompt: &'a str,
    /// What the model asks for, a call in each answer, before it ends the turn.
    pub script: Vec<Call>,
    pub timeout: Duration,
    /// Ends the turn early once it is set.
    pub interrupted: &'a AtomicBool,
}

pub struct Capture {
    /// The bodies of the turn's requests, in order.
    pub requests: Vec<Value>,
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

impl Turn<'_> {
    /// Returns when the client, and everything that it started, has ended.
    pub fn run(self) -> io::Result<Capture> {
        let model = Model::start(self.client, vec![self.script])?;
        // Codex refuses a home under the temp folder, so the client gets a temp folder of its own.
        let temp = tempfile::Builder::new().prefix("ctrl-turn-").tempdir_in(self.temp)?;
        let mut command = Command::new(self.program);
        command.current_dir(self.folder).env_clear();
        command.envs([("TERM", "dumb"), ("LANG", "C.UTF-8"), ("NO_COLOR", "1")]);
        command.envs([("HOME", self.home), ("USERPROFILE", self.home), ("XDG_CACHE_HOME", self.cache)]);
        // OpenCode takes its folder from PWD.
        command.envs([("PWD", self.folder), ("TMPDIR", temp.path())]);
        if self.is_closed {
            // The stand-in forwards nothing.
            command.envs([("HTTPS_PROXY", model.url()), ("NO_PROXY", "127.0.0.1")]);
        }
        let occasion = Occasion { modes: &self.modes, url: model.url(), temp: temp.path() };
        for (name, text) in self.client.prepare(&mut command, &occasion, self.args, self.prompt) {
            fs_err::write(temp.path().join(name), text)?;
        }
        command.envs(&self.env);

        let (stdout, stderr) =
            (tempfile::NamedTempFile::new_in(&temp)?, tempfile::NamedTempFile::new_in(&temp)?);
        let output = [stdout.as_file(), stderr.as_file()];
        // Clients start hooks and servers in sessions of their own, which the temp folder marks.
        let ending = run_into_files(command, output, Some(temp.path()), self.timeout, self.interrupted)?;
        let read = |file| fs_err::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Capture { requests: model.finish(), ending, stdout: read(&stdout)?, stderr: read(&stderr)? })
    }
}

/// The way to run the version that `program` is. `search` is the PATH for it, and `cache` as in a [`Turn`].
///
/// `None` if the version matters and is not told. A guess could leave out the argument that keeps the client from the
/// user's own service.
pub fn fitted(
    mut client: Headless,
    program: &Path,
    search: Option<&OsStr>,
    cache: &Path,
) -> Option<Headless> {
    if client.depends_on_version() {
        client.major = client_version::of(program, search, cache)?.major() as usize;
    }
    Some(client)
}

impl Capture {
    /// The text of the first request: all that the client loads before any work. Empty if it sent none.
    pub fn opening(&self) -> String {
        self.requests.first().map(wire::text).unwrap_or_default()
    }
}
