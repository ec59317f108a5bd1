//! Keeps ownership of the keys and blocks that a killed run wrote to a file which could not be put back, because
//! another program had saved it since.

use super::draft::Draft;
use super::outcome::Outcome;
use super::planner::Planner;
use super::shared::read;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::engine::model::{LedgerEntry, Slot};
use crate::engine::state::history::{Edit, Move};
use crate::syntax::document::Format;

impl Planner<'_> {
    /// The ledger with an entry for each of the run's `moves` that still stands on disk.
    pub fn record_what_stands(&self, moves: &[Move]) -> Outcome {
        let mut moves: Vec<_> = moves.iter().filter(|step| step.slot.is_shared()).collect();
        moves.sort_by_key(|step| &step.path);
        let mut outcome = Outcome::default();
        for of_file in moves.chunk_by(|a, b| a.path == b.path) {
            let path = self.scope.stored_path(&of_file[0].path);
            let text = paths::resolve(&path)
                .and_then(|real| read(&real, path.as_str()))
                .ok()
                .and_then(|(_, text)| text);
            let Some(text) = text else { continue };
            let mut draft = Draft::new(&text, path.file_name().unwrap_or_default());
            let standing: Vec<_> = of_file
                .iter()
                .filter_map(|step| Some((step, self.standing(step, step.edit.as_ref()?, &mut draft)?)))
                .collect();
            let Some(format) = standing.first().map(|(_, entry)| entry.format) else { continue };
            let is_new_parent = |step: &&&Move| matches!(step.slot, Slot::Parent(_)) && step.entry.is_none();
            let parent = |step: &&Move| LedgerEntry {
                format,
                ..LedgerEntry::new(step.path.clone(), step.slot.clone(), Digest::ABSENT)
            };
            outcome.entries.extend(of_file.iter().filter(is_new_parent).map(parent));
            for (step, entry) in standing {
                outcome.moves.push((*step).clone());
                outcome.entries.push(entry);
            }
        }
        let recorded: std::collections::HashSet<_> = outcome.entries.iter().map(LedgerEntry::place).collect();
        let others: Vec<_> =
            self.ledger.entries.iter().filter(|entry| !recorded.contains(&entry.place())).cloned().collect();
        outcome.entries.extend(others);
        outcome
    }

    /// The entry for an edit, if the file still holds what it wrote.
    fn standing(&self, step: &Move, edit: &Edit, draft: &mut Draft) -> Option<LedgerEntry> {
        let format = edit.format.as_deref().and_then(Format::from_name);
        let content = draft.read(&step.slot, format, |hash| Some((hash == edit.after).into())).ok()?;
        let old = self.ledger.get(&step.path, &step.slot);
        let was_released = |old: &LedgerEntry| {
            old.displaced.as_ref().map_or(Digest::ABSENT, |held| held.digest()) == edit.after
        };
        if content.map_or(Digest::ABSENT, |content| content.hash) != edit.after
            || old.is_some_and(was_released)
        {
            return None;
        }
        Some(LedgerEntry {
            format,
            adopted: old.is_some_and(|old| old.adopted),
            displaced: old
                .filter(|old| !old.found)
                .map_or_else(|| edit.before.clone(), |old| old.displaced.clone()),
            ..LedgerEntry::new(step.path.clone(), step.slot.clone(), edit.after)
        })
    }
}
