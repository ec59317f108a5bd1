//! Brings a home's ledger of version 1 up to date.
//!
//! Version 1 recorded what `adopt` took as if ctrl had created it. History tells the two apart: an adopted
//! place entered the ledger with nothing written.

use std::collections::{HashMap, HashSet};

use super::history::{self, Move};
use super::{About, Store};
use crate::engine::model::{LedgerEntry, Slot, StoredValue};

/// For each place that was taken over as it stood: its original, if ctrl has written over it since.
type Originals = HashMap<(String, Slot), Option<Box<StoredValue>>>;

/// Marks what was adopted among `entries`, which are as generation `last` left them.
pub(crate) fn mark_adopted(entries: &mut [LedgerEntry], about: &About, store: &Store, last: u64) {
    let (mut originals, mut written) = (Originals::new(), HashSet::new());
    let numbers = history::numbers(store).unwrap_or_default();
    // A generation that cannot be read is no reason to refuse the ledger.
    for &number in numbers.iter().filter(|number| **number <= last) {
        for step in history::generation(store, number).map(|(_, body)| body.moves).unwrap_or_default() {
            written.extend(
                step.edit
                    .as_ref()
                    .filter(|edit| edit.before.is_none())
                    .map(|_| (step.path.clone(), step.slot.clone())),
            );
            follow(step, &mut originals);
        }
    }
    // What is older than history may have been adopted too, and is safer left than removed.
    let is_in_doubt = numbers.first().is_some_and(|first| *first > 1) && has_adopted_folders(about);
    // Adopt rewrote these, so they look as if they had been forced.
    let has_servers = about
        .follows
        .iter()
        .any(|followed| followed.manifest.with_file_name("agent").join(".mcp.json").exists());
    if has_servers {
        for entry in entries.iter_mut() {
            let is_server = matches!(entry.displaced.as_deref(), Some(StoredValue::Key(original)) if original.value.is_object());
            entry.adopted |= is_server && matches!(entry.slot.key(), [table, _] if table.starts_with("mcp"));
        }
    }
    let is_unexplained = |entry: &&mut LedgerEntry| {
        entry.slot.is_content() && !entry.found && entry.is_own() && entry.displaced.is_none()
    };
    for entry in entries.iter_mut().filter(is_unexplained) {
        let place = (entry.path.clone(), entry.slot.clone());
        if let Some(original) =
            originals.remove(&place).or((is_in_doubt && !written.contains(&place)).then_some(None))
        {
            (entry.adopted, entry.found, entry.displaced) = (true, original.is_none(), original);
        }
    }
}

/// Whether the repository has something in the folders that `adopt` fills.
fn has_adopted_folders(about: &About) -> bool {
    let Some(followed) = &about.follows else { return false };
    let mut children =
        ["agent", "home"].iter().flat_map(|name| followed.manifest.with_file_name(name).read_dir()).flatten();
    children.any(|child| child.is_ok_and(|child| child.file_name() != ".gitkeep"))
}

fn follow(step: Move, originals: &mut Originals) {
    let was_own = step.entry.as_deref().and_then(LedgerEntry::from_line).is_some_and(|entry| !entry.found);
    let place = (step.path, step.slot);
    match (was_own, step.edit) {
        (false, None) => drop(originals.insert(place, None)),
        (false, Some(_)) => drop(originals.remove(&place)),
        (true, Some(edit)) => {
            if let Some(original @ None) = originals.get_mut(&place) {
                *original = edit.before;
            }
        }
        (true, None) => {}
    }
}
