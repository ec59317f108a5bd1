//! Whether commits have landed on a branch: as they are, squashed or rebased.

use camino::Utf8Path;

use crate::base::diagnostic::Result;
use crate::base::git;
use crate::base::machine::Machine;

/// Prints patches with no context, so that changes nearby do not alter their ids.
const PATCH: [&str; 4] = ["diff-tree", "--stdin", "--unified=0", "--full-index"];

pub(super) fn is_merged(machine: &Machine, checkout: &Utf8Path, commit: &str, branch: &str) -> bool {
    compare(machine, checkout, commit, branch).unwrap_or(false)
}

fn compare(machine: &Machine, checkout: &Utf8Path, commit: &str, branch: &str) -> Result<bool> {
    let git = |args: &[&str], input: &str| {
        let mut command = git::command(machine, checkout);
        command.arg("--literal-pathspecs").args(args);
        git::run_with(command, args.first().copied().unwrap_or_default(), &format!("{input}\n"))
    };
    let fork = git(&["merge-base", "--end-of-options", commit, branch], "")?;
    if fork == commit {
        return Ok(true);
    }
    let since = format!("{fork}..{branch}");
    // `git merge --squash` names the commits in its message, whatever was changed to settle a conflict.
    if !git(&["rev-list", "--max-count=1", &format!("--grep=^commit {commit}$"), &since], "")?.is_empty() {
        return Ok(true);
    }
    let files = git(&["diff-tree", "-r", "-z", "--name-only", &fork, commit], "")?;
    let files: Vec<_> = std::iter::once("--").chain(files.split_terminator('\0')).collect();
    let patch_ids = |commits: &str| -> Result<Vec<String>> {
        let ids = git(&["patch-id", "--stable"], &git(&[&PATCH, &files[..]].concat(), commits)?)?;
        Ok(ids.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect())
    };
    let landed = patch_ids(&git(&[&["rev-list", &since], &files[..]].concat(), "")?)?;
    let squashed = patch_ids(&format!("{commit} {fork}"))?;
    let rebased = patch_ids(&git(&["rev-list", &format!("{fork}..{commit}")], "")?)?;
    Ok([squashed, rebased].iter().any(|ids| !ids.is_empty() && ids.iter().all(|id| landed.contains(id))))
}
