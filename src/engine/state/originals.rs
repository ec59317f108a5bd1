//! What a project's committed outputs displaced. That is private, so it cannot travel with a branch: it is kept
//! here for every branch and worktree, and matched with the committed ledger that is checked out.

use std::collections::HashMap;

use super::Ledger;
use crate::engine::model::{LedgerEntry, Slot};

/// Ledger entries as they were when last seen, newest first. A place has one for each different original.
#[derive(Clone, Default)]
pub(crate) struct Originals(pub(super) Vec<LedgerEntry>);

fn has_same_original(a: &LedgerEntry, b: &LedgerEntry) -> bool {
    (&a.displaced, a.adopted) == (&b.displaced, b.adopted)
}

fn by_place<'a>(
    records: impl Iterator<Item = &'a LedgerEntry>,
) -> HashMap<(&'a str, &'a Slot), Vec<&'a LedgerEntry>> {
    let mut places: HashMap<_, Vec<_>> = HashMap::new();
    records.for_each(|record| places.entry(record.place()).or_default().push(record));
    places
}

impl Originals {
    /// Gives each committed entry its original: that of the record with the same hash, or else of the newest.
    pub(super) fn attach(&self, of_worktrees: &[LedgerEntry], committed: &mut [LedgerEntry]) {
        let places = by_place(self.0.iter().chain(of_worktrees)).into_iter();
        let places: HashMap<_, _> =
            places.map(|((path, slot), records)| ((path.to_owned(), slot.clone()), records)).collect();
        if places.is_empty() {
            return;
        }
        for entry in committed {
            let Some(records) = places.get(&(entry.path.clone(), entry.slot.clone())) else { continue };
            let record = records.iter().find(|record| record.hash == entry.hash).unwrap_or(&records[0]);
            entry.displaced = record.displaced.clone();
            // An original that was adopted as it stood is stored nowhere, and is gone once git has changed it.
            if record.adopted && (!record.found || record.hash == entry.hash) {
                (entry.adopted, entry.found) = (true, record.found);
            }
        }
    }

    /// The records of folders and layouts, which are never committed, that belong with the entries of `ledger`.
    pub(super) fn notes(&self, of_worktrees: &[LedgerEntry], ledger: &Ledger) -> Vec<LedgerEntry> {
        let belongs = |record: &&LedgerEntry| match record.slot {
            Slot::Folder => ledger.reaches_into(&record.path),
            Slot::Layout => ledger.at(&record.path).iter().any(|entry| entry.slot.is_shared()),
            _ => false,
        };
        let newest = by_place(self.0.iter().chain(of_worktrees).filter(belongs)).into_values();
        newest.map(|records| records[0].clone()).collect()
    }

    /// The records to store: those of the `committed` entries, and then the earlier ones that they do not replace.
    pub(super) fn with<'a>(
        &'a self,
        committed: impl Iterator<Item = &'a LedgerEntry>,
    ) -> Vec<&'a LedgerEntry> {
        let earlier = by_place(self.0.iter());
        let is_worth_keeping = |entry: &&LedgerEntry| {
            entry.displaced.is_some() || entry.adopted || earlier.contains_key(&entry.place())
        };
        let mut records: Vec<_> = committed.filter(is_worth_keeping).collect();
        let current = by_place(records.iter().copied());
        let is_replaced = |old: &LedgerEntry| {
            let mut newer = current.get(&old.place()).into_iter().flatten();
            newer.any(|new| new.hash == old.hash || has_same_original(new, old))
        };
        records.extend(self.0.iter().filter(|old| !is_replaced(old)));
        records
    }
}
