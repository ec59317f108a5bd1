//! Keeps the cache of sources from growing for ever. A tree can be unpacked again, offline too.

use camino::Utf8Path;
use jiff::SignedDuration;

use super::tree::{EXTENSION, PARTIAL};
use crate::base::machine::Machine;

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(60 * 24);
/// How often a tree in use is marked again. It is long, so that most runs write nothing.
const MARKED_EVERY: SignedDuration = SignedDuration::from_hours(24);
const MARK: &str = ".used";

fn is_untouched(path: &Utf8Path, age: SignedDuration, machine: &Machine) -> bool {
    path.metadata().ok().is_none_or(|found| machine.is_older(&found, age))
}

/// Notes that the tree at `top` is in use.
pub(super) fn mark(top: &Utf8Path, machine: &Machine) {
    let mark = top.with_file_name(MARK);
    if is_untouched(&mark, MARKED_EVERY, machine) {
        let _ = fs_err::write(mark, machine.now.to_string());
    }
}

/// Removes the trees that nothing has used for a long time, and what a killed run left. It may fail unseen.
pub(super) fn sweep(cache: &Utf8Path, machine: &Machine) {
    for entry in cache.read_dir_utf8().into_iter().flatten().flatten() {
        let folder = entry.path();
        let is_ours = folder.extension() == Some(EXTENSION) || entry.file_name().starts_with(PARTIAL);
        let is_idle =
            || [folder, &folder.join(MARK)].iter().all(|path| is_untouched(path, KEPT_FOR, machine));
        // It is moved first, since half a tree would look tampered with.
        if is_ours
            && is_idle()
            && let Ok(bin) = tempfile::Builder::new().prefix(PARTIAL).tempdir_in(cache)
        {
            let _ = fs_err::rename(folder, bin.path().join("old"));
        }
    }
}
