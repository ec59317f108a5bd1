//! For tests that must tell stdout from stderr, or pass awkward arguments without a shell.
//!
//! Declare it as `pub mod streams;`, beside `mod support;`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{CTRL, Sandbox};

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

pub trait Finish {
    fn run(&mut self) -> Run;
}

impl Finish for Command {
    fn run(&mut self) -> Run {
        let output = self.output().unwrap_or_else(|error| panic!("{:?}: {error}", self.get_program()));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Run {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

pub trait Scratch {
    fn ctrl(&self, args: &[&str]) -> Command;
    fn path(&self, name: &str) -> PathBuf;
    fn chmod(&self, name: &str, mode: u32);
}

impl Scratch for Sandbox {
    fn ctrl(&self, args: &[&str]) -> Command {
        let mut command = self.command(CTRL);
        command.args(args);
        command
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    fn chmod(&self, name: &str, mode: u32) {
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(mode)).expect("the file exists");
    }
}
