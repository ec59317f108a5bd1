//! Fills a new clone's submodules from those of the user's checkout, so that they need no network or login.

use camino::Utf8Path;

use super::host_repo::{HostRepo, TreeEntry};
use super::lfs::Lfs;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git};

const LIST: [&str; 3] = ["ls-files", "-z", "--stage"];

/// Each path and commit, from lines of `MODE HASH STAGE`, a tab and the path.
fn submodules(listed: &str) -> impl Iterator<Item = (&str, &str)> {
    listed.split('\0').filter_map(|line| {
        let (about, path) = line.strip_prefix(TreeEntry::SUBMODULE)?.split_once('\t')?;
        Some((path, about.split_whitespace().next()?))
    })
}

/// One that the user has not checked out stays empty, as it is for them.
pub(super) fn fill(
    host_repo: &HostRepo,
    machine: &Machine,
    checkout: &Utf8Path,
    clone: &Utf8Path,
) -> Result<()> {
    if !clone.join(".gitmodules").is_file() {
        return Ok(());
    }
    let (own, wanted) = (git::output(machine, checkout, &LIST)?, host_repo.in_clone(clone, &LIST)?);
    for (path, commit) in submodules(&wanted) {
        let (from, to) = (checkout.join(path), clone.join(path));
        if !git::is_checkout(&from) || submodules(&own).all(|(known, _)| known != path) {
            continue;
        }
        let format = if commit.len() == git::SHA_256_DIGITS { "sha256" } else { "sha1" };
        host_repo.in_clone(&to, &["init", "--quiet", "--template=", &format!("--object-format={format}")])?;
        host_repo.in_clone(&to, &["fetch", "--quiet", "--depth=1", "--", from.as_str(), commit]).map_err(
            |_| {
                Diagnostic::error(
                    codes::SHFT_BASE,
                    format!("the submodule {path} lacks the commit {commit:.12}"),
                )
                .hint(format!("fetch it in {}", machine.abbreviate(&from)))
            },
        )?;
        host_repo.in_clone(&to, &["checkout", "--quiet", "--detach", commit])?;
        host_repo.in_clone(clone, &["--literal-pathspecs", "submodule", "--quiet", "init", "--", path])?;
        Lfs { host_repo, repository: &to, checkout: &from }.fill(&to, commit)?;
        fill(host_repo, machine, &from, &to)?;
    }
    Ok(())
}

/// Whether the user's checkout of a submodule has this commit. One that an agent made is nowhere but in its clone.
pub(super) fn is_known(machine: &Machine, checkout: &Utf8Path, submodule: &TreeEntry) -> bool {
    let folder = checkout.join(&submodule.path);
    git::is_checkout(&folder) && git::output(machine, &folder, &["cat-file", "-e", &submodule.hash]).is_ok()
}
