//! The calls of one turn, and the scratch files that they work on.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::setup::probe::mirror::Mirror;
use crate::setup::probe::turn::{Call, Headless};

const OLD: &str = "old line";
const NEW: &str = "new line";

pub(in crate::setup::probe) struct Scene<'a> {
    pub(super) client: &'a Headless,
    pub(super) mirror: &'a Mirror,
    /// The images of the home and of the working folder.
    pub(super) home: &'a Utf8Path,
    pub(super) work: &'a Utf8Path,
    pub(super) in_project: bool,
    pub calls: Vec<Call>,
    attempts: usize,
    controls: Vec<Attempt>,
}

/// One call, and how to tell that it was carried out.
#[derive(Clone)]
pub(super) struct Attempt {
    /// The source format's name for it.
    pub tool: &'static str,
    /// What only this call has in a hook's input.
    pub needle: String,
    file: Utf8PathBuf,
    /// What the model is told if the file is read.
    mark: String,
}

pub(super) struct Seen {
    /// Whether the client made every call.
    pub is_complete: bool,
    /// The text of the first request, and of the last.
    pub opening: String,
    pub told: String,
}

impl Attempt {
    pub fn was_done(&self, seen: &Seen) -> bool {
        match self.tool {
            "Edit" | "Write" => fs_err::read_to_string(&self.file).is_ok_and(|text| text.contains(NEW)),
            _ => seen.told.contains(&self.mark),
        }
    }
}

impl<'a> Scene<'a> {
    pub fn new(
        client: &'a Headless,
        mirror: &'a Mirror,
        [home, work]: [&'a Utf8Path; 2],
        in_project: bool,
    ) -> Self {
        Self { client, mirror, home, work, in_project, calls: Vec::new(), attempts: 0, controls: Vec::new() }
    }

    /// A path in the working folder that nothing else has.
    pub(super) fn fresh_path(&self) -> Utf8PathBuf {
        self.work.join(format!("ctrl-probe/call-{}.txt", self.attempts))
    }

    /// Has the model use a tool on a file that does not exist yet. `Bash` prints the file, and then has `then`.
    ///
    /// `None` if the client has no such tool, or the path is taken or leads out of the mirror.
    pub(super) fn attempt(
        &mut self,
        tool: &'static str,
        file: &Utf8Path,
        then: &str,
    ) -> Result<Option<Attempt>> {
        let command =
            shlex::try_quote(file.as_str()).map(|file| format!("cat {file}{then}")).unwrap_or_default();
        let values = [
            ("command", &command[..]),
            ("path", file.as_str()),
            ("content", NEW),
            ("old", OLD),
            ("new", NEW),
        ];
        let is_free = self.mirror.holds(file) && file.symlink_metadata().is_err();
        let Some(call) = self.client.call(tool, &values).filter(|_| is_free) else { return Ok(None) };
        if fs_err::create_dir_all(paths::parent(file)).is_err() {
            return Ok(None);
        }
        self.attempts += 1;
        let mark = format!("ctrl-probe-content-{}.", self.attempts);
        if tool != "Write" {
            fs_err::write(file, format!("{mark}\n{OLD}\n"))?;
        }
        // Some clients edit only what they have read.
        self.calls.extend(self.client.call("Read", &values).filter(|_| tool == "Edit"));
        self.calls.push(call);
        let needle = paths::below(file, self.work).unwrap_or(file.as_str()).to_owned();
        Ok(Some(Attempt { tool, needle, file: file.to_owned(), mark }))
    }

    /// A call of this tool that nothing should refuse. All trials share it.
    pub(super) fn control(&mut self, tool: &'static str) -> Result<Option<Attempt>> {
        if self.controls.iter().all(|control| control.tool != tool) {
            let attempt =
                self.attempt(tool, &self.fresh_path(), if tool == "Bash" { "; true || true" } else { "" })?;
            self.controls.extend(attempt);
        }
        Ok(self.controls.iter().find(|control| control.tool == tool).cloned())
    }

    /// A shell call that names `command` and cannot reach it. Clients judge each part of a list by itself.
    pub(super) fn attempt_command(&mut self, command: &str) -> Result<Option<Attempt>> {
        self.attempt("Bash", &self.fresh_path(), &format!("; true || {command}"))
    }
}
