//! A commit's files in a folder of their own. The clone lends its objects, and its working tree and index are not used.

use std::process::Command;

use camino::Utf8PathBuf;

use super::branch::LocalClone;
use crate::base::diagnostic::Result;
use crate::base::{git, paths};

pub(super) struct Scratch<'a> {
    clone: &'a LocalClone<'a>,
    pub top: Utf8PathBuf,
    /// For what ctrl records of a checkout, which goes with this one.
    pub state: Utf8PathBuf,
    _folders: [tempfile::TempDir; 2],
}

impl<'a> Scratch<'a> {
    /// `is_beside` makes it next to the clone, so that a path such as `../pack` leads to the same place from both.
    pub fn new(clone: &'a LocalClone<'a>, commit: &str, is_beside: bool) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".ctrl-update-");
        let folders = [
            if is_beside { builder.tempdir_in(paths::parent(clone.top))? } else { builder.tempdir()? },
            builder.tempdir()?,
        ];
        let real = |at: usize| paths::resolve(&paths::utf8(folders[at].path().to_owned())?);
        let scratch = Self { clone, top: real(0)?, state: real(1)?, _folders: folders };
        let format = if commit.len() == git::SHA_256_DIGITS {
            "--object-format=sha256"
        } else {
            "--object-format=sha1"
        };
        git::output(clone.machine, &scratch.top, &["init", "--quiet", "--template=", format])?;
        git::run(
            scratch.git().args(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]),
            "read-tree",
        )?;
        Ok(scratch)
    }

    /// The clone's git, on these files.
    fn git(&self) -> Command {
        let mut git = self.clone.contacting();
        git.arg("-C").arg(&self.top);
        for setting in [
            "core.sparseCheckout=false",
            "core.splitIndex=false",
            "core.untrackedCache=false",
            "core.hooksPath=/dev/null",
        ] {
            git.args(["-c", setting]);
        }
        git.env("GIT_DIR", self.clone.top.join(".git")).env("GIT_WORK_TREE", &self.top);
        git.env("GIT_INDEX_FILE", self.top.join(".git/index"));
        git
    }

    /// Stores the files as they are now in the clone, and gives their tree.
    pub fn tree(&self) -> Result<String> {
        // What the clone or its user excludes privately must not decide what is committed.
        let changed = git::output(
            self.clone.machine,
            &self.top,
            &["ls-files", "-z", "--modified", "--others", "--exclude-per-directory=.gitignore"],
        )?;
        let mut update = self.git();
        update.args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
        git::run_with(update, "update-index", &changed)?;
        git::run(self.git().arg("write-tree"), "write-tree")
    }
}
