//! A clean checkout of the commit that CI would test.
//!
//! It is a repository of its own, so that a leg changes none of the user's settings or refs. It borrows their objects.

use std::collections::{BTreeSet, HashMap};
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use super::git_settings;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git, paths, platform};

/// Turns off those of the user's settings that would give other files than a runner gets.
const SETTINGS: [&str; 6] = [
    "core.attributesFile=/dev/null",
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
    pub folder: Utf8PathBuf,
    /// The home of the legs that run here.
    pub home: Utf8PathBuf,
    pub commit: String,
    /// Outside the project and the user's home, where tools look upward for packages and settings.
    _parent: TempDir,
}

impl<'a> Checkout<'a> {
    /// `head` merged into `base`, or `head` itself if there is no base.
    pub fn of(machine: &'a Machine, repository: &Utf8Path, base: Option<&Base>, head: &str) -> Result<Self> {
        let parent = tempfile::Builder::new().prefix("ctrl-attest-").tempdir()?;
        let top = paths::resolve(&paths::utf8(parent.path().to_owned())?)?;
        // A remote's address may hold a token.
        platform::set_mode(&top, 0o700)?;
        let (folder, home) =
            (top.join("work").join(repository.file_name().unwrap_or("work")), top.join("home"));
        [&folder, &home].into_iter().try_for_each(fs_err::create_dir_all)?;
        fs_err::write(home.join(".gitconfig"), git_settings::global(machine, repository))?;
        let commit = base.map_or(head, |base| &base.commit).to_owned();
        let mut checkout = Self { machine, folder, home, commit, _parent: parent };
        checkout.borrow_from(repository)?;
        checkout.git(&["checkout", "--quiet", "--detach", &checkout.commit])?;
        if let Some(base) = base {
            checkout.merge(base, head)?;
        }
        Ok(checkout)
    }

    /// Starts a repository with the objects, LFS files, remotes, branches and tags of the user's.
    fn borrow_from(&self, repository: &Utf8Path) -> Result<()> {
        let ask = |args: &[&str]| git::output(self.machine, repository, args);
        let place = |name| ask(&["rev-parse", "--git-path", name]).map(|path| repository.join(path));
        let format = if self.commit.len() == git::SHA_256_DIGITS { "sha256" } else { "sha1" };
        git::run(self.command(&["init", "--quiet", "--template="]).env("GIT_DEFAULT_HASH", format), "init")?;
        let own = self.folder.join(".git");
        ["hooks", "info", "objects/info"]
            .into_iter()
            .try_for_each(|name| fs_err::create_dir_all(own.join(name)))?;
        // Git LFS finds the user's files through this too.
        fs_err::write(own.join("objects/info/alternates"), format!("{}\n", place("objects")?))?;
        paths::if_present(fs_err::copy(place("shallow")?, own.join("shallow")))?;
        let settings =
            fs_err::read_to_string(own.join("config"))? + &git_settings::local(self.machine, repository);
        fs_err::write(own.join("config"), settings)?;

        let format = "--format=create %(refname) %(objectname)";
        let refs = ask(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"])?;
        // HEAD must not come to name one of the branches, or git would take the empty folder for a change to it.
        self.git(&["symbolic-ref", "HEAD", "refs/heads/ctrl-attest/unborn"])?;
        self.update_refs(&refs)?;
        if let Ok(main) = ask(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]) {
            self.git(&["symbolic-ref", "refs/remotes/origin/HEAD", &main])?;
        }
        Ok(())
    }

    /// Leaves it `depth` commits of history, and no branch or tag, as `actions/checkout` does.
    pub fn cut_history(&self, depth: usize) -> Result<()> {
        let listed = self.git(&["rev-list", "--parents", "HEAD"])?;
        let parents: HashMap<_, _> = listed.lines().filter_map(|line| line.split_once(' ')).collect();
        let (mut kept, mut edge) = (BTreeSet::new(), BTreeSet::from([self.commit.as_str()]));
        for _ in 1..depth.min(parents.len() + 1) {
            kept.extend(edge.iter().copied());
            let next = edge.iter().filter_map(|commit| parents.get(commit)).flat_map(|all| all.split(' '));
            edge = next.filter(|commit| !kept.contains(commit)).collect();
        }
        self.update_refs(&self.git(&["for-each-ref", "--format=delete %(refname)"])?)?;
        let file = self.folder.join(".git/shallow");
        let earlier = paths::if_present(fs_err::read_to_string(&file))?.unwrap_or_default();
        let edge: String = edge.iter().flat_map(|commit| [commit, "\n"]).collect();
        Ok(fs_err::write(file, earlier + &edge)?)
    }

    fn update_refs(&self, orders: &str) -> Result<()> {
        let orders: String = orders.lines().flat_map(|order| [order, "\n"]).collect();
        git::run_with(self.command(&["update-ref", "--no-deref", "--stdin"]), "update-ref", &orders).map(drop)
    }

    /// As GitHub does for a pull request, with the base as the first parent.
    fn merge(&mut self, base: &Base, head: &str) -> Result<()> {
        let merge = ["merge", "--no-ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", head];
        if let Err(problem) = self.git(&merge) {
            let files = self.git(&["diff", "--name-only", "--diff-filter=U"])?;
            let Some(first) = files.lines().next() else {
                return Err(problem.hint("in a shallow clone, fetch the history first"));
            };
            return Err(Diagnostic::error(
                codes::ATTEST_CONFLICT,
                format!("this branch conflicts with {} in {first}", base.name),
            )
            .hint(format!("merge {} or rebase on it, and attest again", base.name)));
        }
        self.commit = self.git(&["rev-parse", "HEAD"])?;
        Ok(())
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut git = git::command(self.machine, &self.folder);
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        git.envs(MERGER)
            .env("GIT_CONFIG_GLOBAL", self.home.join(".gitconfig"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        git::run(&mut self.command(args), args.first().copied().unwrap_or_default())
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
