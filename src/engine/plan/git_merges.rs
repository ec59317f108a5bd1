//! What git leaves in outputs and sources: merged files, conflict markers, and files that are not checked out.

use camino::Utf8Path;

use super::change::Change;
use super::destination::Destination;
use super::outcome::Outcome;
use super::ownership::{Action, State};
use super::planner::{Planner, Policy, Release};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, git, limits, paths};
use crate::engine::model::{Claim, LedgerEntry, Slot, Snapshot};
use crate::engine::source;
use crate::engine::state::Ledger;
use crate::syntax::document::{Document, Value};

pub(super) const HAS_MARKERS: &str = "it holds conflict markers";

/// The line of the first conflict in a file.
pub(super) fn conflict_in(file: &Utf8Path) -> Option<usize> {
    let bytes = paths::read_limited(file, limits::TEXT_BYTES).ok()??;
    let text = String::from_utf8_lossy(&bytes);
    git::conflict_sides(&text).map(|_| git::conflict_line(&text).unwrap_or(1))
}

impl Planner<'_> {
    /// Whether git made the file at `real` by merging two of ctrl's versions, and nobody has edited it since.
    /// The ledger then has the hash of each version, and not that of the result.
    pub(super) fn is_merge_result(&self, entry: &LedgerEntry, real: &Utf8Path) -> bool {
        let ledger = || Ledger::committed_path(&self.scope.root);
        !entry.other_hashes.is_empty()
            && self.checkout.is_some_and(|checkout| checkout.is_unchanged_since_change_of(real, &ledger()))
    }

    /// An error if a source that is about to be copied holds a conflict. In a tree, only a file that did not
    /// have one before counts, since a tree may hold examples.
    pub(super) fn refuse_conflicted_copy(
        &self,
        claim: &Claim,
        file: &Utf8Path,
        (real, before): (&Utf8Path, &Snapshot),
    ) -> Result<()> {
        let is_checked = before.file_mode().is_some() || !claim.made_from.is_empty();
        if !is_checked || self.policy.undoing.is_some() || source::git::display_path(file).is_some() {
            return Ok(());
        }
        let bytes = paths::read_limited(file, limits::TEXT_BYTES).ok().flatten().unwrap_or_default();
        match git::conflict_line(&String::from_utf8_lossy(&bytes)) {
            Some(line) if !claim.made_from.is_empty() || conflict_in(real).is_none() => {
                Err(source::conflicted(self.scope, file, line))
            }
            _ => Ok(()),
        }
    }

    /// Edits a shared file that holds conflict markers. They go if the two sides differ only in what is ctrl's.
    /// `None` if there are none, or none that matter to ctrl's blocks.
    pub(super) fn without_conflicts(
        &self,
        text: &str,
        path: &Utf8Path,
        claims: &[&Claim],
        entries: &[&LedgerEntry],
    ) -> Option<Result<(Option<String>, Outcome)>> {
        let sides =
            git::conflict_sides(text).filter(|_| !entries.is_empty() && self.policy.undoing.is_none())?;
        let format = entries.iter().find_map(|entry| entry.format);
        let foreign_part = |(text, edited): &(Option<String>, Outcome)| {
            let discarding =
                Planner { policy: Policy { release: Release::Discard, ..Policy::default() }, ..*self };
            let rest = discarding.edit(text.as_deref(), path, &[], &Vec::from_iter(&edited.entries)).ok()?.0;
            let rest = rest.unwrap_or_default();
            Some(match format {
                Some(format) => Document::parse(format, &rest).ok()?.value().clone(),
                None => Value::from(rest.trim()),
            })
        };
        // What is ctrl's is made anew, whichever side's version stands there.
        let forcing = Planner { policy: Policy { forces: &|_, _| true, ..self.policy }, ..*self };
        let [ours, theirs] = sides.map(|side| forcing.edit(Some(&side), path, claims, entries).ok());
        let rest = ours
            .as_ref()
            .and_then(foreign_part)
            .filter(|rest| Some(rest) == theirs.as_ref().and_then(foreign_part).as_ref());
        match rest.and(ours) {
            Some((text, mut edited)) => {
                let change =
                    Change::new(self.scope.display_path(path), Slot::Whole, State::Modified, Action::Replace);
                edited.changes.insert(0, Change { backup: true, reason: Some(HAS_MARKERS), ..change });
                Some(Ok((text, edited)))
            }
            None if format.is_none() => None,
            None => Some(Err(source::conflicted(self.scope, path, git::conflict_line(text).unwrap_or(1)))),
        }
    }

    /// Whether a sparse checkout leaves the destination out. It then stays as the ledger has it.
    pub(super) fn is_left_out(&self, destination: &Destination, outcome: &mut Outcome) -> Result<bool> {
        if !self.checkout.is_some_and(|checkout| checkout.unsettled.left_out.contains(&*destination.real)) {
            return Ok(false);
        }
        let is_recorded = |claim: &&Claim| {
            let slot = claim.desired.slot();
            let lists = |entry: &&LedgerEntry| {
                entry.slot == slot && (claim.once || entry.lists(claim.desired.digest()))
            };
            !slot.is_content() || destination.entries.iter().any(lists)
        };
        if !destination.claims.iter().all(is_recorded) {
            let message = format!(
                "{} must change, and this sparse checkout leaves it out",
                self.scope.display_path(&destination.real)
            );
            return Err(
                Diagnostic::error(codes::SOURCE_GAP, message).hint(source::widen_checkout(&destination.real))
            );
        }
        outcome.entries.extend(destination.entries.iter().copied().cloned());
        Ok(true)
    }
}
