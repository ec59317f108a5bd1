//! A commit's files in a folder of their own. The clone lends its objects, and its working tree and index are not used.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::{git, paths};

pub(super) struct Scratch<'a> {
    machine: &'a Machine,
    clone: &'a Utf8Path,
    pub top: Utf8PathBuf,
    /// For what ctrl records of a checkout, which goes with this one.
    pub state: Utf8PathBuf,
    _folders: [tempfile::TempDir; 2],
}

impl<'a> Scratch<'a> {
    /// `is_beside` makes it next to the clone, so that a path such as `../pack` leads to the same place from both.
    pub fn new(machine: &'a Machine, clone: &'a Utf8Path, commit: &str, is_beside: bool) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".ctrl-update-");
        let folders = [
            if is_beside { builder.tempdir_in(paths::parent(clone))? } else { builder.tempdir()? },
            builder.tempdir()?,
        ];
        let real = |at: usize| paths::resolve(&paths::utf8(folders[at].path().to_owned())?);
        let scratch = Self { machine, clone, top: real(0)?, state: real(1)?, _folders: folders };
        let format = if commit.len() == git::SHA_256_DIGITS {
            "--object-format=sha256"
        } else {
            "--object-format=sha1"
        };
        git::output(machine, &scratch.top, &["init", "--quiet", "--template=", format])?;
        git::run(
            scratch.git().args(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]),
            "read-tree",
        )?;
        Ok(scratch)
    }

    /// The clone's git, on these files.
    fn git(&self) -> Command {
        let mut git = git::command(self.machine, &self.top);
        for setting in [
            "core.sparseCheckout=false",
            "core.splitIndex=false",
            "core.untrackedCache=false",
            "core.hooksPath=/dev/null",
        ] {
            git.args(["-c", setting]);
        }
        git.env("GIT_DIR", self.clone.join(".git")).env("GIT_WORK_TREE", &self.top);
        git.env("GIT_INDEX_FILE", self.top.join(".git/index"));
        git
    }

    /// Stores the files as they are now in the clone, and gives their tree.
    pub fn tree(&self) -> Result<String> {
        // What the clone or its user excludes privately must not decide what is committed.
        let changed = git::output(
            self.machine,
            &self.top,
            &["ls-files", "-z", "--modified", "--others", "--exclude-per-directory=.gitignore"],
        )?;
        let mut update = self.git();
        update.args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
        git::run_with(update, "update-index", &changed)?;
        git::run(self.git().arg("write-tree"), "write-tree")
    }
}
