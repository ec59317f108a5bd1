//! Pushes an update, and opens its pull request.

use std::sync::{Mutex, PoisonError};

use super::branch::{Base, Commit, LocalClone, REMOTE};
use crate::base::diagnostic::Result;
use crate::services::github::Client;

/// GitHub asks that whatever creates content is sent one request at a time.
static TURN: Mutex<()> = Mutex::new(());

pub(super) struct Proposal<'a> {
    pub branch: &'a str,
    pub commit: &'a str,
    pub base: &'a Base,
    /// The remote's copy of the branch.
    pub pushed: Option<&'a Commit>,
    pub title: &'a str,
    pub text: &'a str,
}

pub(super) enum Published {
    Opened(String),
    WasOpen(String),
    /// Someone closed the pull request of this same commit.
    Declined(String),
}

pub(super) fn publish(clone: &LocalClone, github: &Client, proposal: &Proposal) -> Result<Published> {
    let Proposal { branch, commit, base, pushed, title, text } = *proposal;
    let before = pushed.map_or("", |pushed| &pushed.id);
    let open = github.of_branch(branch)?;
    if before != commit {
        // First, so that it never holds a hook that its text does not name.
        let is_reworded = pushed.is_none_or(|pushed| pushed.message != format!("{title}\n\n{}", text.trim()));
        if let Some(open) = open.as_ref().filter(|_| is_reworded) {
            let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
            github.reword_pull(open, title, text)?;
        }
        let lease = format!("--force-with-lease=refs/heads/{branch}:{before}");
        let flags = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--no-verify"];
        clone.contact(&[&flags[..], &[&lease, REMOTE, &format!("{commit}:refs/heads/{branch}")]].concat())?;
    }
    if let Some(open) = open {
        return Ok(Published::WasOpen(open.html_url));
    }
    let closed = if before == commit { github.closed_of_branch(branch)? } else { Vec::new() };
    if let Some(declined) = closed.into_iter().find(|pull| pull.state == "closed" && pull.head.sha == commit)
    {
        return Ok(Published::Declined(declined.html_url));
    }
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    github.open_pull(branch, &base.name, title, text).map(Published::Opened)
}
