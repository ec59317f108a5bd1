//! The originals of adopted items that the manifest no longer declares.
//!
//! Apply removes such an item, but it was there before ctrl. So a home's ledger keeps its original, hands it to a
//! later entry for the same place, and uninstall puts it back if the place is still empty.

use std::collections::HashMap;

use camino::Utf8Path;

use super::outcome::Outcome;
use super::planner::{Planner, Release};
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::engine::model::{LedgerEntry, Slot, Snapshot, StoredValue};
use crate::engine::state::Ledger;
use crate::syntax::document::Value;

/// Whether an entry describes its whole path, and not a part of a file.
fn is_whole_path(entry: &LedgerEntry) -> bool {
    matches!(entry.slot, Slot::Whole | Slot::Folder) || entry.slot == Slot::Parent(Vec::new())
}

fn is_below(record: &LedgerEntry, entry: &LedgerEntry) -> bool {
    record.slot == Slot::Whole && paths::is_within(record.path.as_ref(), entry.path.as_ref())
}

/// The original of a whole path: what is known of it already, with the records at and below it added.
fn assemble(entry: &LedgerEntry, records: Vec<LedgerEntry>, folder_mode: u32) -> Option<Box<StoredValue>> {
    let (top, mut whole) = (&entry.path, entry.displaced_whole());
    for record in records {
        let below = Utf8Path::new(paths::below(record.path.as_ref(), top.as_ref())?);
        for folder in Vec::from_iter(below.ancestors().skip(1)).into_iter().rev() {
            if whole.get(folder).is_some_and(Snapshot::is_absent) {
                whole.put(folder, Snapshot::empty_folder(folder_mode));
            }
        }
        if whole.get(below).is_some_and(Snapshot::is_absent) {
            whole.put(below, record.displaced_whole());
        }
    }
    (!whole.is_absent()).then(|| Box::new(StoredValue::Whole(whole)))
}

impl Planner<'_> {
    /// Gives the records to keep after `outcome`: those of `records` that no new entry takes, and one for each
    /// adopted item that goes.
    pub fn keep_dropped(&self, mut records: Vec<LedgerEntry>, outcome: &mut Outcome) -> Vec<LedgerEntry> {
        let is_new = |entry: &&mut LedgerEntry| self.ledger.get(&entry.path, &entry.slot).is_none();
        for entry in
            outcome.entries.iter_mut().take(if records.is_empty() { 0 } else { usize::MAX }).filter(is_new)
        {
            let takes_all_below = is_whole_path(entry) && entry.slot != Slot::Folder;
            let is_its = |record: &mut LedgerEntry| {
                (record.place() == entry.place() && record.slot != Slot::Layout)
                    || (is_whole_path(entry)
                        && is_below(record, entry)
                        && (takes_all_below || record.path == entry.path))
            };
            let taken: Vec<_> = records.extract_if(.., is_its).collect();
            if taken.is_empty() || entry.found || entry.once {
                continue;
            }
            entry.adopted |= entry.displaced.is_none();
            entry.displaced = match is_whole_path(entry) {
                true => assemble(entry, taken, 0o777 & !self.umask),
                false => entry.displaced.take().or(taken.into_iter().find_map(|record| record.displaced)),
            };
        }

        let removed = outcome
            .moves
            .iter()
            .filter_map(|step| Some(((step.path.as_str(), &step.slot), step.edit.as_ref()?)));
        let removed: HashMap<_, _> = removed.filter(|(_, edit)| edit.after == Digest::ABSENT).collect();
        let is_emptied = |entry: &LedgerEntry| {
            let path = self.scope.stored_path(&entry.path);
            outcome.writes.iter().any(|write| write.path == path && write.after.is_absent())
        };
        let is_taken_over = |old: &LedgerEntry| {
            let rest = &outcome.entries[outcome.entries.partition_point(|new| new.path < old.path)..];
            rest.iter()
                .take_while(|new| new.path == old.path)
                .any(|new| new.slot == old.slot || is_whole_path(old))
        };
        for old in self.ledger.entries.iter().filter(|old| old.adopted && !is_taken_over(old)) {
            let original = match removed.get(&old.place()) {
                Some(edit) if old.found => edit.before.clone(),
                Some(_) => old.displaced.clone(),
                None => old.displaced.clone().filter(|_| !old.slot.is_content() && is_emptied(old)),
            };
            let slot = if is_whole_path(old) { Slot::Whole } else { old.slot.clone() };
            let format = old.format.filter(|_| slot != Slot::Whole);
            let record = LedgerEntry {
                format,
                adopted: true,
                displaced: original,
                ..LedgerEntry::new(old.path.clone(), slot, Digest::ABSENT)
            };
            records.extend(Some(record).filter(|record| record.displaced.is_some()));
        }
        for layout in std::mem::take(&mut outcome.dropped_layouts) {
            let is_first = records.iter().all(|record| record.place() != layout.place());
            if is_first {
                records.push(layout);
            }
        }
        records
    }

    /// For uninstall: a JSON file's text from before keys were dropped from it, if that holds the same values
    /// as `text`.
    pub(super) fn layout_before_dropping(&self, path: &Utf8Path, text: &str) -> Result<Option<String>> {
        let is_leaving = self.policy.release == Release::Restore && self.policy.undoing.is_none();
        if !is_leaving {
            return Ok(None);
        }
        let record = self
            .ledger
            .about
            .dropped()
            .find(|record| record.slot == Slot::Layout && record.path == self.scope.display_path(path));
        let first =
            record.map(|record| self.stored_text(record.displaced_whole().digest())).transpose()?.flatten();
        // A text with comments is not plain JSON, so none is lost.
        let now = first.as_ref().and_then(|_| serde_json::from_str::<Value>(text).ok());
        Ok(first.filter(|first| now.is_some() && serde_json::from_str(first).ok() == now))
    }

    /// The ledger with an entry added for each dropped original, so that releasing the entry puts the original back.
    pub fn with_dropped(&self) -> Ledger {
        let is_free = |record: &LedgerEntry| {
            let mut at_and_above =
                Utf8Path::new(&record.path).ancestors().flat_map(|path| self.ledger.at(path.as_str()));
            let is_in_the_way = |entry: &LedgerEntry| {
                entry.slot == Slot::Whole
                    || (entry.path == record.path
                        && (record.slot == Slot::Whole || entry.slot == record.slot))
            };
            let path = self.scope.stored_path(&record.path);
            let holder = paths::folders_above(&path).find(|above| above.symlink_metadata().is_ok());
            holder.is_some_and(Utf8Path::is_dir)
                && record.objects().into_iter().all(|hash| self.store.object(hash).exists())
                && !at_and_above.any(is_in_the_way)
        };
        let mut ledger = self.ledger.clone();
        ledger
            .entries
            .extend(self.ledger.about.dropped().filter(|record| record.slot != Slot::Layout).filter(is_free));
        ledger.sort();
        ledger
    }
}
