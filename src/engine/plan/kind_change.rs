//! A path that one kind of node takes over from another, as when a `tree` becomes a `link` or a `file` a `block`.
//!
//! The old kind's entries are not released one by one. The path changes in one write, and the new entry
//! remembers all that was there before ctrl.

use camino::Utf8Path;

use super::change::{Change, Side};
use super::destination::Destination;
use super::outcome::Outcome;
use super::ownership::{Action, State};
use super::planner::{Planner, Policy, Release};
use super::whole::edit;
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::engine::model::{Claim, Data, LedgerEntry, Slot, Snapshot, StoredValue, Write};
use crate::engine::state::history::Move;

pub(super) struct KindChange {
    pub current: Snapshot,
    /// What uninstall would leave there.
    pub original: Snapshot,
    /// The files of `original` that are stored nowhere yet.
    pub contents: Vec<(Digest, Data)>,
    /// Whether `current` holds something that ctrl does not own.
    pub is_in_the_way: bool,
    /// All of the original was adopted.
    pub is_adopted: bool,
    /// The removals to show in the plan.
    pub removals: Vec<Change>,
    /// The old kind's entries, which stay if the path is not taken after all.
    pub entries: Vec<LedgerEntry>,
}

impl KindChange {
    /// Records the original in the path's new entry.
    pub fn pass_to(&self, entry: &mut LedgerEntry) {
        entry.displaced =
            (!self.original.is_absent()).then(|| Box::new(StoredValue::Whole(self.original.clone())));
        entry.adopted |= self.is_adopted;
    }
}

impl Planner<'_> {
    /// The change of kind at a destination. `None` unless its claim is of another kind than its ledger entries.
    pub(super) fn hand_over_to(
        &self,
        destination: &Destination,
        inside: Option<&[&Destination]>,
        is_shared: bool,
    ) -> Result<Option<KindChange>> {
        let is_other_kind =
            |entry: &&LedgerEntry| if is_shared { entry.slot == Slot::Whole } else { entry.slot.is_shared() };
        if destination.claims.is_empty()
            || !destination.folder.exists
            || (inside.is_none() && !destination.entries.iter().any(is_other_kind))
        {
            return Ok(None);
        }
        self.hand_over(&destination.real, &[&[destination], inside.unwrap_or_default()].concat()).map(Some)
    }

    /// Works out what the old kind leaves at `real`. `destinations` are those at and below it, in order.
    pub(super) fn hand_over(&self, real: &Utf8Path, destinations: &[&Destination]) -> Result<KindChange> {
        let current = Snapshot::take(real)?;
        let bare: Vec<_> = destinations
            .iter()
            .map(|destination| Destination { claims: Vec::new(), ..(*destination).clone() })
            .collect();
        let released = |release| -> Result<(Snapshot, Outcome)> {
            let policy = Policy { release, retains: self.policy.retains, ..Policy::default() };
            let (planner, mut outcome) = (Planner { policy, ..*self }, Outcome::default());
            bare.iter()
                .try_for_each(|destination| planner.destination(destination, None, false, &mut outcome))?;
            planner.prune_folders(&Vec::from_iter(&bare), &[], &mut outcome)?;
            outcome.writes.sort_by(Write::order);
            let mut left = current.clone();
            for write in &outcome.writes {
                paths::below(&write.path, real)
                    .into_iter()
                    .for_each(|below| left.put(below.into(), write.after.clone()));
            }
            Ok((left, outcome))
        };
        let ((original, restoring), (foreign, discarding)) =
            (released(Release::Restore)?, released(Release::Discard)?);
        let entries: Vec<LedgerEntry> =
            destinations.iter().flat_map(|destination| &destination.entries).copied().cloned().collect();
        // With nothing of ctrl's in it, even an empty folder is someone's.
        let is_in_the_way = foreign.has_content() || (entries.is_empty() && !current.is_absent());
        let stripped =
            restoring.writes.into_iter().filter_map(|write| Some((write.after.digest(), write.data?)));
        Ok(KindChange {
            is_adopted: !is_in_the_way && entries.iter().any(|entry| entry.adopted),
            contents: stripped.collect(),
            removals: discarding
                .changes
                .into_iter()
                .filter(|change| change.action == Action::Remove)
                .collect(),
            current,
            original,
            is_in_the_way,
            entries,
        })
    }

    /// Decides whether what is at `path` gives way to a folder or a shared file, which is shown as `after`.
    pub(super) fn gives_way(
        &self,
        (path, real): (&str, &Utf8Path),
        kind_change: &KindChange,
        claim: &Claim,
        (after, reason): (Side, &'static str),
        outcome: &mut Outcome,
    ) -> bool {
        let is_forced = kind_change.is_in_the_way && (self.policy.forces)(path, &Slot::Whole);
        let (state, action) = match kind_change.is_in_the_way {
            false => (State::Stale, Action::Update),
            true if self.policy.undoing.is_some() => (State::Kept, Action::None),
            true => (State::Unmanaged, Action::Replace),
        };
        outcome.changes.push(Change {
            conflict: state == State::Unmanaged && !is_forced,
            backup: is_forced,
            origin: claim.by.origin.clone(),
            reason: Some(reason),
            before: Side::on_disk(&kind_change.current, real),
            after,
            ..Change::new(path.to_owned(), Slot::Whole, state, action)
        });
        let goes = is_forced || !kind_change.is_in_the_way;
        if goes {
            outcome.moves.push(Move::of(
                path,
                Slot::Whole,
                Some(edit(&kind_change.current, &Snapshot::Absent)),
            ));
        }
        goes
    }
}
