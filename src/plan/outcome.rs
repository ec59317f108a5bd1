//! What the planner has decided so far, and the bookkeeping that follows from each verdict.

use std::collections::{BTreeMap, HashSet};

use super::change::{Change, Side};
use super::ownership::{Action, Facts, State, Verdict};
use super::planner::Planner;
use crate::apply::Write;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::resource::{Claim, Occasion, Want};
use crate::state::history::{Edit, Move};
use crate::state::{Entry, Held, Snapshot, Spot};

/// Something of ctrl's own that is going from a path, and what it had displaced.
pub(super) type Vacating = (Snapshot, Option<Box<Held>>);

#[derive(Default)]
pub(crate) struct Outcome {
    pub changes: Vec<Change>,
    pub writes: Vec<Write>,
    /// The next ledger's.
    pub entries: Vec<Entry>,
    pub moves: Vec<Move>,
    pub diagnostics: Vec<Diagnostic>,
    /// How many places are as declared.
    pub clean: usize,
    /// Folders that empty, and give way to a file or link.
    pub(super) vacated: BTreeMap<String, Vacating>,
}

/// A claim, its ledger entry, or both.
pub(super) struct Place<'a> {
    planner: &'a Planner<'a>,
    pub path: String,
    pub spot: Spot,
    pub claim: Option<&'a Claim>,
    pub entry: Option<&'a Entry>,
    /// The hash to record, where the disk satisfies the claim without being equal to it.
    pub recorded_as: Option<Digest>,
}

/// The two sides of a place that is not clean.
#[derive(Default)]
pub(super) struct Seen {
    pub before: Side,
    pub after: Side,
    /// For a write: what is there now, and what will be.
    pub edit: Option<Edit>,
}

impl<'a> Place<'a> {
    pub fn new(planner: &'a Planner<'a>, claim: Option<&'a Claim>, entry: Option<&'a Entry>) -> Self {
        let (path, spot) = match (claim, entry) {
            (Some(claim), _) => (planner.scope.spell(&claim.path), claim.want.spot()),
            (None, Some(entry)) => (entry.path.clone(), entry.spot.clone()),
            (None, None) => (String::new(), Spot::Whole),
        };
        Self { planner, path, spot, claim, entry, recorded_as: None }
    }

    /// All but what the disk tells.
    pub fn facts(&self) -> Facts {
        let is_once = self.claim.map_or(self.entry.is_some_and(|entry| entry.once), |claim| claim.once);
        Facts {
            is_declared: self.claim.is_some(),
            // What was written once has become the user's.
            is_recorded: self.entry.is_some_and(|entry| is_once || !entry.once),
            was_found: self.entry.is_some_and(|entry| entry.found),
            is_once,
            on_edit: self.claim.map(|claim| claim.by.on_edit).unwrap_or_default(),
            is_forced: (self.planner.policy.forces)(&self.path, &self.spot),
            is_undoing: self.planner.policy.undoing.is_some(),
            ..Facts::default()
        }
    }

    fn next_entry(&self, claim: &Claim, verdict: Verdict, before: Option<&Held>) -> Option<Entry> {
        let old = self.entry.filter(|entry| claim.once || !entry.once);
        if verdict.conflict || verdict.state == State::Kept || (claim.once && old.is_some_and(|old| old.once))
        {
            return self.entry.map(|entry| Entry {
                path: self.path.clone(),
                surroundings: 0,
                ..entry.clone()
            });
        }
        let hash = self.recorded_as.unwrap_or_else(|| claim.want.digest());
        let was_found = old.is_none_or(|old| old.found);
        let mut entry = Entry { once: claim.once, ..Entry::new(self.path.clone(), self.spot.clone(), hash) };
        let is_adopted = claim.adopts || (self.planner.policy.adopts && self.recorded_as.is_none());
        entry.found = was_found && !verdict.writes() && !is_adopted;
        entry.displaced = match before {
            Some(original) if was_found && verdict.writes() => Some(Box::new(original.clone())),
            _ => old.and_then(|old| old.displaced.clone()),
        };
        match &claim.want {
            Want::File(content) => entry.mode = Some(content.mode.tracked()),
            Want::Part(part) => entry.format = Some(part.format),
            // A stranger that has gone leaves nothing to remember.
            Want::Absent if entry.displaced.is_none() => return None,
            _ => {}
        }
        Some(entry)
    }
}

impl Outcome {
    pub(super) fn attempt<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.diagnostics.push(problem)).ok()
    }

    pub(super) fn absorb(&mut self, mut other: Self) {
        self.changes.append(&mut other.changes);
        self.writes.append(&mut other.writes);
        self.entries.append(&mut other.entries);
        self.moves.append(&mut other.moves);
        self.diagnostics.append(&mut other.diagnostics);
        self.clean += other.clean;
    }

    /// Records a verdict in the next ledger, in history and among the changes. `seen` is called only if it is not clean.
    pub(super) fn settle(
        &mut self,
        place: Place,
        mut verdict: Verdict,
        seen: impl FnOnce() -> Seen,
    ) -> Option<&mut Change> {
        let Seen { before, after, edit } =
            if verdict.state == State::Clean { Seen::default() } else { seen() };
        let edit = edit.filter(|_| verdict.writes());
        let held = edit.as_ref().and_then(|edit| edit.before.as_deref());
        let next = place.claim.and_then(|claim| place.next_entry(claim, verdict, held));
        let is_recorded = match (place.entry, &next) {
            (Some(old), Some(new)) => old.lists(new.hash) && (old.mode, old.once) == (new.mode, new.once),
            (old, new) => old.is_none() && new.is_none(),
        };
        if edit.is_some() {
            self.moves.push(Move::of(&place.path, place.spot.clone(), edit));
        }
        self.entries.extend(next);
        self.remark(&place, verdict);

        if verdict.state == State::Clean && !is_recorded && place.planner.scope.is_project {
            verdict.state = State::Unrecorded;
        }
        if verdict.state == State::Clean {
            self.clean += 1;
            return None;
        }
        let removes = verdict.action.writes() && matches!(after, Side::Nothing);
        let puts_back = verdict.action == Action::Remove && matches!(before, Side::Nothing);
        let action = if puts_back {
            Action::Create
        } else if removes {
            Action::Remove
        } else {
            verdict.action
        };
        Some(self.changes.push_mut(Change {
            conflict: verdict.conflict,
            backup: verdict.backup,
            origin: place.claim.and_then(|claim| claim.by.origin.clone()),
            before,
            after,
            ..Change::new(place.path, place.spot, verdict.state, action)
        }))
    }

    fn remark(&mut self, place: &Place, verdict: Verdict) {
        let Some(claim) = place.claim else { return };
        for remark in &claim.remarks {
            let applies = match remark.when {
                Occasion::FirstWrite => verdict.writes() && place.entry.is_none_or(|entry| entry.found),
                Occasion::Write => verdict.writes(),
                Occasion::Unmanaged => verdict.conflict && verdict.state == State::Unmanaged,
                Occasion::KeyPresent(_) => false,
            };
            if applies {
                self.diagnostics.push(remark.diagnostic.clone());
            }
        }
    }

    pub(super) fn sorted(mut self) -> Self {
        self.changes.sort_by(|a, b| a.path.cmp(&b.path));
        self.writes.sort_by(Write::order);
        self.entries.sort_by(|a, b| a.place().cmp(&b.place()));
        let mut said = HashSet::new();
        self.diagnostics.retain(|diagnostic| said.insert((diagnostic.code, diagnostic.message.clone())));
        self
    }
}
