//! The part of drift that shows without the manifest: the disk against the ledger and the summary.

use camino::Utf8Path;

use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::scope::Scope;
use crate::base::{limits, paths};
use crate::engine::model::{LedgerEntry, Slot, Snapshot};
use crate::engine::plan::Draft;
use crate::engine::state::{Ledger, Stamps, Store, Summary};

pub(super) struct Changes {
    /// How many files no longer hold what ctrl wrote.
    pub destinations: usize,
    pub sources: bool,
}

impl Changes {
    pub fn since_apply(store: &Store, scope: &Scope) -> Result<Self> {
        let (ledger, summary) = (Ledger::load(store, scope)?.ledger, Summary::load(store)?);
        // It is not saved, since that would drop the stamps that only a plan uses.
        let stamps = Stamps::load(store.stamps.clone(), scope.comparison());
        let lenient = summary.lenient();
        let has_drifted = |entries: &&[LedgerEntry]| {
            let path = scope.stored_path(&entries[0].path);
            let owned: Vec<_> =
                entries.iter().filter(|entry| entry.slot.is_content() && !entry.once).collect();
            !owned.is_empty()
                && !lenient.contains(path.as_path())
                && is_as_recorded(&path, &owned, &stamps) != Some(true)
        };
        Ok(Self {
            destinations: ledger.entries.chunk_by(|a, b| a.path == b.path).filter(has_drifted).count(),
            sources: summary.have_sources_changed(&ledger, scope, &stamps),
        })
    }
}

/// Whether the file is as the ledger has it. `None` if it cannot be read.
fn is_as_recorded(path: &Utf8Path, entries: &[&LedgerEntry], stamps: &Stamps) -> Option<bool> {
    if let Some(entry) = entries.iter().find(|entry| entry.slot == Slot::Whole) {
        return Some(entry.lists(match paths::inspect(path).ok()? {
            None => Digest::ABSENT,
            Some(found) if found.is_symlink() => Snapshot::link_digest(&paths::read_link(path).ok()?),
            Some(found) if found.is_file() => stamps.digest(path, &found).ok()?,
            Some(_) => return Some(false),
        }));
    }
    let bytes = paths::read_limited(path, limits::TEXT_BYTES).ok()?.unwrap_or_default();
    let mut draft = Draft::new(std::str::from_utf8(&bytes).ok()?, path.file_name()?);
    for entry in entries {
        let found = draft.read(&entry.slot, entry.format, |hash| Some(entry.lists(hash).into())).ok()?;
        if !entry.lists(found.map_or(Digest::ABSENT, |holding| holding.hash)) {
            return Some(false);
        }
    }
    Some(true)
}
