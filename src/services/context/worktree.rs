//! Finds the checkout that a git worktree was made from, without running git.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::paths;

const MOST_BYTES: u64 = 1 << 16;

pub(super) struct Worktree {
    pub top: Utf8PathBuf,
    /// Where the folder that was asked about is in the main checkout.
    pub in_checkout: Utf8PathBuf,
}

/// The nearest worktree that holds `folder`, which is resolved.
pub(super) fn around(folder: &Utf8Path) -> Option<Worktree> {
    folder.ancestors().find_map(|top| {
        let own = named_in(&top.join(".git"), "gitdir:")?;
        // Anyone can write a `.git` file, but only git makes the repository point back at it.
        named_in(&own.join("gitdir"), "").filter(|back| paths::parent(back) == top)?;
        let common = named_in(&own.join("commondir"), "")?;
        // A bare repository has no checkout but its own folder.
        let checkout = if common.file_name() == Some(".git") { paths::parent(&common) } else { &common };
        Some(Worktree { top: top.to_owned(), in_checkout: paths::join(checkout, paths::below(folder, top)?) })
    })
}

/// The resolved path that one of git's one-line files holds after `prefix`.
fn named_in(file: &Utf8Path, prefix: &str) -> Option<Utf8PathBuf> {
    let text = String::from_utf8(paths::read_limited(file, MOST_BYTES).ok()??).ok()?;
    paths::resolve(&paths::parent(file).join(text.strip_prefix(prefix)?.trim())).ok()
}
