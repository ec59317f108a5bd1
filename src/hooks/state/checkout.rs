//! Questions to git. A client lets a call through when its hook takes too long, so they share a time limit.

use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::git;
use crate::base::log;
use crate::base::machine::Machine;

const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub(in crate::hooks) enum Change {
    Untracked,
    Ignored,
    /// It differs from the last commit, in the index, on the disk or both. A deletion is not listed.
    Edited {
        is_staged: bool,
        is_unstaged: bool,
    },
}

pub(in crate::hooks) struct Entry {
    pub path: Utf8PathBuf,
    pub change: Change,
}

pub(in crate::hooks) struct Git<'a> {
    machine: &'a Machine,
    deadline: Instant,
}

impl<'a> Git<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, deadline: Instant::now() + PATIENCE }
    }

    /// What git prints. `None` if it fails or the time is up.
    pub fn output(&self, dir: &Utf8Path, args: &[&str]) -> Option<String> {
        let left = self.deadline.checked_duration_since(Instant::now())?;
        let mut command = git::command(self.machine, dir);
        command.arg("--no-optional-locks").args(args).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = log::command(&mut command).spawn().ok()?;
        let (mut stdout, (sender, printed)) = (child.stdout.take()?, std::sync::mpsc::channel());
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            sender.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
        });
        let bytes = printed.recv_timeout(left).inspect_err(|_| _ = child.kill());
        let succeeded = child.wait().is_ok_and(|status| status.success());
        Some(String::from_utf8_lossy(&bytes.ok()?.ok()?).trim_end_matches('\n').to_owned())
            .filter(|_| succeeded)
    }

    /// `extent` holds the options of `git status` that say which files to list.
    pub fn status(&self, dir: &Utf8Path, extent: &[&str], pathspecs: &[&str]) -> Option<Vec<Entry>> {
        let root = git::root_of(dir)?;
        let args = [&["status", "--porcelain", "-z", "--no-renames"], extent, &["--"], pathspecs].concat();
        let listing = self.output(dir, &args)?;
        let entries = listing.split_terminator('\0').filter_map(|record| {
            let change = match record.as_bytes() {
                [b'?', ..] => Change::Untracked,
                [b'!', ..] => Change::Ignored,
                [b'D', b' ', ..] | [b' ', b'D', ..] | [] | [_] => return None,
                [index, disk, ..] => Change::Edited { is_staged: *index != b' ', is_unstaged: *disk != b' ' },
            };
            Some(Entry { path: root.join(record.get(3..)?.trim_end_matches('/')), change })
        });
        Some(entries.collect())
    }

    pub fn branch(&self, dir: &Utf8Path) -> Option<String> {
        self.output(dir, &["symbolic-ref", "--short", "-q", "HEAD"])
    }

    pub fn ignores(&self, file: &Utf8Path) -> bool {
        self.about(file, &["check-ignore", "-q"])
    }

    pub fn tracks(&self, file: &Utf8Path) -> bool {
        self.about(file, &["--literal-pathspecs", "ls-files", "--error-unmatch"])
    }

    fn about(&self, file: &Utf8Path, question: &[&str]) -> bool {
        let (folder, name) = (crate::base::paths::parent(file), file.file_name().unwrap_or_default());
        git::root_of(folder).is_some() && self.output(folder, &[question, &["--", name]].concat()).is_some()
    }
}
