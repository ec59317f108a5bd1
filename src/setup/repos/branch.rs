//! The branch of an update, in one clone.

use std::process::Command;

use camino::Utf8Path;

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git, paths, platform};

pub(super) const REMOTE: &str = "origin";
/// Names the tree that ctrl made, so that a commit which someone has amended is told from ctrl's own.
const TRAILER: &str = "Ctrl-Update: ";

pub(super) struct LocalClone<'a> {
    pub machine: &'a Machine,
    pub top: &'a Utf8Path,
}

/// The branch that an update starts from.
pub(super) struct Base {
    pub name: String,
    pub commit: String,
}

pub(super) struct Commit {
    pub id: String,
    pub tree: String,
    parents: String,
    is_ctrls: bool,
    pub message: String,
}

impl Commit {
    pub fn is(&self, tree: &str, base: &Base) -> bool {
        self.tree == tree && self.parents == base.commit
    }
}

impl LocalClone<'_> {
    /// As git spells it.
    pub fn inside(&self, path: &Utf8Path) -> String {
        platform::with_slashes(paths::below(path, self.top).unwrap_or_default()).into_owned()
    }

    pub fn git(&self, args: &[&str]) -> Result<String> {
        git::output(self.machine, self.top, args)
    }

    /// For a command that may contact the remote, as a partial clone does for a file. With many at once, none may ask
    /// for a password.
    pub fn contacting(&self) -> Command {
        let mut git = git::command(self.machine, self.top);
        git::trust_authorities(self.machine, &mut git);
        git.env("GIT_TERMINAL_PROMPT", "0").args(["-c", "maintenance.auto=false", "-c", "gc.auto=0"]);
        git
    }

    pub fn contact(&self, args: &[&str]) -> Result<String> {
        git::run(self.contacting().args(args), args[0])
    }

    pub fn commit(&self, name: &str) -> Option<Commit> {
        let shown =
            self.git(&["log", "-1", "--no-show-signature", "--format=%H%n%T%n%P%n%B", name, "--"]).ok()?;
        let mut lines = shown.lines().map(str::to_owned);
        let (id, tree, parents) = (lines.next()?, lines.next()?, lines.next()?);
        let (trailers, message): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with(TRAILER));
        let is_ctrls = trailers.contains(&format!("{TRAILER}{tree}"));
        Some(Commit { is_ctrls, id, tree, parents, message: message.join("\n").trim().to_owned() })
    }

    /// The default branch as this clone knows it. The remote's copy comes first, since its own may hold unpushed work.
    pub fn local_base(&self, update: &str) -> Result<Base> {
        let of_remote = self.git(&["symbolic-ref", "--quiet", &format!("refs/remotes/{REMOTE}/HEAD")]).ok();
        let of_remote = of_remote
            .and_then(|name| Some(name.strip_prefix(&format!("refs/remotes/{REMOTE}/"))?.to_owned()));
        let current = std::iter::once_with(|| self.git(&["branch", "--show-current"]).ok()).flatten();
        let current = current.filter(|name| name != update);
        for name in of_remote.into_iter().chain(["main", "master"].map(str::to_owned)).chain(current) {
            let theirs = self.commit(&format!("refs/remotes/{REMOTE}/{name}"));
            if let Some(Commit { id: commit, .. }) =
                theirs.or_else(|| self.commit(&format!("refs/heads/{name}")))
            {
                return Ok(Base { name, commit });
            }
        }
        Err(Diagnostic::error(codes::REPOS_BRANCH, "there is no default branch with a commit to start from"))
    }

    /// The remote's default branch as it is now, and the remote's copy of the branch `update`.
    pub fn remote_base(&self, update: &str) -> Result<(Base, Option<Commit>)> {
        let theirs = format!("refs/heads/{update}");
        let listed = self.contact(&["ls-remote", "--symref", REMOTE, "HEAD", &theirs])?;
        let rows = || listed.lines().filter_map(|line| line.split_once('\t'));
        let default = rows()
            .find_map(|(target, name)| target.strip_prefix("ref: refs/heads/").filter(|_| name == "HEAD"));
        let name = default
            .map_or_else(|| self.local_base(update).map(|base| base.name), |name| Ok(name.to_owned()))?;
        let is_pushed = rows().any(|(_, name)| name == theirs);
        let tracking = |branch: &str| format!("refs/remotes/{REMOTE}/{branch}");
        let wanted = [&*name].into_iter().chain(is_pushed.then_some(update));
        let wanted: Vec<_> =
            wanted.map(|branch| format!("+refs/heads/{branch}:{}", tracking(branch))).collect();
        let fetch =
            ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", REMOTE];
        self.contact(&[&fetch[..], &Vec::from_iter(wanted.iter().map(String::as_str))].concat())?;
        let lost = || Diagnostic::error(codes::GIT, "git fetched nothing");
        let commit = self.commit(&tracking(&name)).ok_or_else(lost)?.id;
        let pushed = is_pushed.then(|| self.commit(&tracking(update)).ok_or_else(lost)).transpose()?;
        Ok((Base { name, commit }, pushed))
    }

    fn is_in(&self, commit: &str, history: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", commit, history]).is_ok()
    }

    /// Refuses to move a branch that holds someone's work, or that may be kept behind on purpose, as one for releases is.
    pub fn check_replaceable(&self, name: &str, shown: &str, tip: &Commit, base: &Base) -> Result<()> {
        let is_only_ctrls =
            tip.is_ctrls && !tip.parents.contains(' ') && self.is_in(&tip.parents, &base.commit);
        let is_for_updates = tip.is_ctrls || name.starts_with("ctrl/");
        if is_only_ctrls {
            return Ok(());
        } else if self.is_in(&tip.id, &base.commit) {
            let problem =
                Diagnostic::error(codes::REPOS_BRANCH, format!("ctrl did not make the branch {shown}"));
            return if is_for_updates { Ok(()) } else { Err(problem.hint("name a new one with --branch")) };
        }
        Err(Diagnostic::error(
            codes::REPOS_BRANCH,
            format!("the branch {shown} has commits that ctrl did not make"),
        )
        .hint("merge or delete it, or name another with --branch"))
    }

    /// Refuses to replace an update, not yet merged, of a manifest whose lock is none of `locks`.
    pub fn check_covered(&self, shown: &str, tip: &Commit, base: &Base, locks: &[String]) -> Result<()> {
        let Some(name) = locks.first().and_then(|lock| lock.rsplit('/').next()) else { return Ok(()) };
        let changed = |from: &str| self.git(&["diff-tree", "-r", "-z", "--name-only", from, &tip.id]);
        let (own, unmerged) = (changed(&tip.parents).unwrap_or_default(), changed(&base.commit)?);
        let is_lost = |path: &&str| {
            path.ends_with(name)
                && !locks.iter().any(|lock| lock == path)
                && unmerged.split('\0').any(|it| it == *path)
        };
        let Some(lock) = own.split('\0').find(is_lost).filter(|_| !self.is_in(&tip.id, &base.commit)) else {
            return Ok(());
        };
        let message = format!("the branch {shown} also updates {lock}, which this run would undo");
        Err(Diagnostic::error(codes::REPOS_BRANCH, message)
            .hint("name that folder too, or another branch with --branch"))
    }

    /// With the user's own name and signature.
    pub fn make_commit(&self, tree: &str, base: &Base, message: &str) -> Result<String> {
        let mut git = git::command(self.machine, self.top);
        if self.git(&["var", "GIT_COMMITTER_IDENT"]).is_err() {
            git.args(["-c", "user.name=ctrl", "-c", "user.email=ctrl@localhost"]);
        }
        let signs = self.git(&["config", "--bool", "commit.gpgSign"]).is_ok_and(|value| value == "true");
        git.args(["commit-tree", "-p", &base.commit, tree]).args(signs.then_some("-S"));
        git::run_with(git, "commit-tree", &format!("{message}\n{TRAILER}{tree}\n"))
    }

    /// Git itself refuses if the branch is checked out in any worktree.
    pub fn set_branch(&self, name: &str, commit: &str) -> Result<()> {
        self.git(&["branch", "--quiet", "--force", "--no-track", "--", name, commit]).map(drop)
    }
}
