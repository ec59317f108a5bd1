//! Keeps history bounded. Backups, and the originals that the ledger refers to, always stay.

use std::collections::HashSet;

use super::disk::Disk;
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::engine::state::{Store, history};

const GENERATIONS_KEPT: usize = 50;

pub(super) fn prune(store: &Store, disk: Disk, ledger_objects: &[Digest]) -> Result<()> {
    let numbers = history::numbers(store)?;
    let (old, kept) = numbers.split_at(numbers.len().saturating_sub(GENERATIONS_KEPT));
    for &number in old {
        disk.discard(&history::path(store, number))?;
    }
    let mut needed: HashSet<_> = ledger_objects.iter().copied().collect();
    for &number in kept {
        needed.extend(history::summary(&history::path(store, number))?.objects);
    }
    for entry in fs_err::read_dir(store.objects())? {
        let object = paths::utf8(entry?.path())?;
        if !object.file_name().and_then(|name| name.parse().ok()).is_some_and(|hash| needed.contains(&hash)) {
            disk.discard(&object)?;
        }
    }
    Ok(())
}
