//! What `status` asks of git, in as few calls as will do.

use super::reports::Report;
use super::repository::Repository;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::git;

#[derive(Default)]
pub(crate) struct Standing {
    pub uncommitted: usize,
    /// The upstream if it has commits that are not here, and else `HEAD`. A new repository has neither.
    newest: Option<String>,
    /// The newest commit here that changes more than reports.
    setup_commit: Option<String>,
    pub reports: Vec<Report>,
    pub warnings: Vec<Diagnostic>,
}

impl Standing {
    pub fn of(repository: &Repository) -> Result<Self> {
        let mut status = repository.command();
        status.args([
            "--no-optional-locks",
            "status",
            "--porcelain=v2",
            "--branch",
            "--ahead-behind",
            "--no-renames",
            "-uall",
            "-z",
            "--",
            ".",
        ]);
        let listing = git::run(&mut status, "status")?;
        let (headers, files): (Vec<_>, Vec<_>) =
            listing.split_terminator('\0').partition(|line| line.starts_with("# "));
        let header = |name: &str| {
            headers.iter().find_map(|line| line.strip_prefix("# branch.")?.strip_prefix(name)).map(str::trim)
        };
        let is_behind = header("ab").is_some_and(|counts| !counts.ends_with("-0"));
        let has_head = header("oid") != Some("(initial)");
        let newest = if is_behind { header("upstream") } else { has_head.then_some("HEAD") };
        let (reports, warnings) = match newest.filter(|_| is_behind) {
            Some(commit) => Report::all(repository, commit)?,
            None => Report::checked_out(repository.root)?,
        };
        let setup_commit = has_head.then(|| repository.setup_commit("HEAD")).flatten();
        Ok(Self {
            uncommitted: files.len(),
            newest: newest.map(str::to_owned),
            setup_commit,
            reports,
            warnings,
        })
    }

    /// As [`Repository::setup_commit`].
    pub fn setup_commit(&self, repository: &Repository, revision: &str) -> Option<String> {
        if revision == "HEAD" { self.setup_commit.clone() } else { repository.setup_commit(revision) }
    }

    /// As [`Repository::behind`], for the newest commit that is known here.
    pub fn behind(&self, repository: &Repository, commit: &str) -> Option<usize> {
        match self.newest.as_deref()? {
            "HEAD" if self.setup_commit.as_deref() == Some(commit) => Some(0),
            newest => repository.behind(commit, newest),
        }
    }
}
