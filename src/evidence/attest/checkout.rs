//! A clean checkout of the commit that CI would test. It is a worktree, so it needs no copy of the history.

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git, paths};

/// Turns off those of the user's settings that would give other files than a runner gets.
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.sparseCheckout=false",
    "core.autocrlf=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];
const MERGER: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "ctrl"),
    ("GIT_AUTHOR_EMAIL", "ctrl@localhost"),
    ("GIT_COMMITTER_NAME", "ctrl"),
    ("GIT_COMMITTER_EMAIL", "ctrl@localhost"),
];

/// Removed when it is dropped.
pub(super) struct Checkout<'a> {
    machine: &'a Machine,
    repository: &'a Utf8Path,
    pub folder: Utf8PathBuf,
    pub commit: String,
    /// Outside the project and the home, where tools look upward for packages and settings.
    _parent: TempDir,
}

impl<'a> Checkout<'a> {
    pub fn of(machine: &'a Machine, repository: &'a Utf8Path, commit: &str) -> Result<Self> {
        let parent = tempfile::Builder::new().prefix("ctrl-attest-").tempdir()?;
        let folder = paths::resolve(&paths::utf8(parent.path().to_owned())?)?
            .join(repository.file_name().unwrap_or("work"));
        let checkout = Self { machine, repository, folder, commit: commit.to_owned(), _parent: parent };
        checkout
            .git(repository, &["worktree", "add", "--quiet", "--detach", checkout.folder.as_str(), commit])?;
        Ok(checkout)
    }

    /// As GitHub makes it for a pull request, with the base as the first parent.
    pub fn of_merge(machine: &'a Machine, repository: &'a Utf8Path, base: &Base, head: &str) -> Result<Self> {
        let mut checkout = Self::of(machine, repository, &base.commit)?;
        let merge = ["merge", "--no-ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", head];
        if let Err(problem) = checkout.git(&checkout.folder, &merge) {
            let files = checkout.git(&checkout.folder, &["diff", "--name-only", "--diff-filter=U"])?;
            let Some(first) = files.lines().next() else {
                return Err(problem.hint("in a shallow clone, fetch the history first"));
            };
            return Err(Diagnostic::error(
                codes::ATTEST_CONFLICT,
                format!("this branch conflicts with {} in {first}", base.name),
            )
            .hint(format!("merge {} or rebase on it, and attest again", base.name)));
        }
        checkout.commit = checkout.git(&checkout.folder, &["rev-parse", "HEAD"])?;
        Ok(checkout)
    }

    fn git(&self, folder: &Utf8Path, args: &[&str]) -> Result<String> {
        let mut git = git::command(self.machine, folder);
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).envs(MERGER).args(args);
        git::run(&mut git, args.first().copied().unwrap_or_default())
    }
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        // If this fails, git forgets the worktree by itself once its folder is gone.
        let _ =
            self.git(self.repository, &["worktree", "remove", "--force", "--force", self.folder.as_str()]);
    }
}

/// The branch that the change is to be merged into.
pub(super) struct Base {
    pub name: String,
    pub commit: String,
}

impl Base {
    /// Gets the commit from `remote` if it is not here. No branch of the user's moves.
    pub fn fetch(&self, machine: &Machine, root: &Utf8Path, remote: impl FnOnce() -> String) -> Result<()> {
        let git = |args: &[&str]| git::output(machine, root, args);
        let find = || {
            git(&[
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &format!("{}^{{commit}}", self.commit),
            ])
        };
        if find().is_ok_and(|found| found == self.commit) {
            return Ok(());
        }
        let options = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--refmap=",
            "--",
        ];
        let fetched = git(&[&options[..], &[&remote(), &format!("refs/heads/{}", self.name)]].concat());
        if find().is_ok_and(|found| found == self.commit) {
            return Ok(());
        }
        let cause = fetched.err().map(|problem| format!(": {}", problem.message)).unwrap_or_default();
        Err(Diagnostic::error(
            codes::GIT,
            format!("{} is at {}, which could not be fetched{cause}", self.name, self.commit),
        )
        .hint("fetch it, and attest again"))
    }
}
