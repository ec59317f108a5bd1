//! The folders around destinations: clearing the way for them, making them, and dropping them when empty.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::change::{Change, Side};
use super::destination::Destination;
use super::folders::Folders;
use super::outcome::Outcome;
use super::ownership::{Action, State};
use super::planner::{Planner, Release, destinations_inside};
use super::whole::edit;
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::{paths, platform};
use crate::engine::model::{Claim, Data, LedgerEntry, Slot, Snapshot, Write};
use crate::engine::state::history::Move;

impl Planner<'_> {
    /// Decides each file or link that stands where a claim needs a folder. Gives those that go.
    pub(super) fn clear_obstacles(
        &self,
        destinations: &[Destination],
        folders: &Folders,
        outcome: &mut Outcome,
    ) -> Result<HashSet<Utf8PathBuf>> {
        let mut cleared = HashSet::new();
        for (real, obstacle) in &folders.obstacles {
            let waits = |destination: &&Destination| destination.folder.behind.as_ref() == Some(real);
            let Some(claim) =
                destinations.iter().filter(waits).find_map(|destination| destination.claims.first())
            else {
                continue;
            };
            let path = self.scope.display_path(&obstacle.path);
            let here: Vec<_> =
                destinations.iter().filter(|destination| *destination.real == **real).collect();
            let kind_change = self.hand_over(real, &here)?;
            if !self.gives_way((&path, real), &kind_change, claim, (Side::Folder, obstacle.reason), outcome) {
                continue;
            }
            if kind_change.current.file_mode().is_some() && self.is_source_by_link(real) {
                return Err(claim.blame(self.source_in_the_way(&path)));
            }
            let mut entry = LedgerEntry { adopted: (self.policy.adopts)(claim), ..self.folder_entry(real) };
            kind_change.pass_to(&mut entry);
            outcome.entries.push(entry);
            let folder = Snapshot::empty_folder(0o777 & !self.umask);
            outcome.writes.push(Write {
                backup: kind_change.is_in_the_way,
                originals: kind_change.contents,
                ..Write::new(real.clone(), kind_change.current, folder, None)
            });
            cleared.insert(real.clone());
        }
        Ok(cleared)
    }

    fn folder_entry(&self, real: &Utf8Path) -> LedgerEntry {
        LedgerEntry::new(self.scope.display_path(real), Slot::Folder, Digest::ABSENT)
    }

    /// Adds the folders that the writes need.
    pub(super) fn make_folders(&self, cleared: &HashSet<Utf8PathBuf>, outcome: &mut Outcome) {
        // For each folder that gets a file, whether all that it gets are private.
        let mut filled: BTreeMap<&str, bool> = BTreeMap::new();
        for write in outcome.writes.iter().filter(|write| write.before.is_absent()) {
            let is_private = write.after.file_mode().is_some_and(|mode| mode & 0o077 == 0);
            *filled.entry(paths::parent(&write.path).as_str()).or_insert(true) &= is_private;
        }
        let mut missing: BTreeSet<&str> = BTreeSet::new();
        for folder in filled.keys().map(Utf8Path::new) {
            let is_behind = folder.ancestors().any(|above| cleared.contains(above));
            let is_missing = |above: &&Utf8Path| !cleared.contains(*above) && (is_behind || !above.is_dir());
            missing.extend(folder.ancestors().take_while(is_missing).map(Utf8Path::as_str));
        }
        let make = |folder: &str| {
            let mode = if filled.get(folder) == Some(&true) { 0o700 } else { 0o777 };
            Write::new(folder.into(), Snapshot::Absent, Snapshot::empty_folder(mode & !self.umask), None)
        };
        let made: Vec<_> = missing.into_iter().map(make).collect();
        if !self.scope.is_project {
            outcome.entries.extend(made.iter().map(|write| self.folder_entry(&write.path)));
        }
        outcome.writes.extend(made);
    }

    /// Has the new folders that are claimed as private made so.
    pub(super) fn close_folders(&self, claims: &[&Claim], outcome: &mut Outcome) {
        let private = claims.iter().filter(|claim| claim.is_private_folder);
        for real in private.filter_map(|claim| paths::resolve(&claim.path).ok()) {
            for write in outcome
                .writes
                .iter_mut()
                .filter(|write| write.path == real && write.before.is_absent() && write.after.is_folder())
            {
                write.after = Snapshot::empty_folder(0o700 & !self.umask);
            }
        }
    }

    /// The folders that may have to go, by real path, each with its entry. Git keeps no empty folder, so in a
    /// project any may. At home it is those that ctrl made, and those of an adopted item.
    fn prunable<'s>(
        &self,
        destinations: &[&Destination<'s>],
        gone: &HashSet<String>,
    ) -> BTreeMap<String, Option<&'s LedgerEntry>> {
        let (mut candidates, base) = (BTreeMap::new(), self.scope.base());
        let is_below_base =
            |folder: &&Utf8Path| paths::below(folder, base).is_some_and(|rest| !rest.is_empty());
        if self.scope.is_project {
            for path in gone.iter().map(Utf8Path::new) {
                let inside = paths::folders_above(path).take_while(is_below_base);
                candidates.extend(inside.map(|folder| (folder.to_string(), None)));
            }
        }
        let is_dropped = |destination: &&&Destination| {
            self.policy.release == Release::Drop
                && destination.folder.via.is_none()
                && destination.entries.iter().any(|entry| entry.adopted)
                && gone.contains(destination.real.as_str())
        };
        if !gone.is_empty() {
            for destination in destinations.iter().filter(is_dropped) {
                // A client's own folder, at the top of the home, is no part of an item.
                let inside = paths::folders_above(&destination.real)
                    .take_while(|folder| is_below_base(&paths::parent(folder)));
                candidates.extend(inside.map(|folder| (folder.to_string(), None)));
            }
        }
        for destination in destinations.iter().filter(|destination| destination.folder.exists) {
            if let Some(&entry) = destination.entries.iter().find(|entry| entry.slot == Slot::Folder) {
                candidates.insert(destination.real.to_string(), Some(entry));
            }
        }
        candidates
    }

    /// Drops each [prunable](Self::prunable) folder once nothing is left in it, and puts back what it displaced.
    /// `in_use` are claimed paths that are not among the destinations.
    pub(super) fn prune_folders(
        &self,
        destinations: &[&Destination],
        in_use: &[&Utf8Path],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let removed = outcome.writes.iter().filter(|write| write.after.is_absent());
        let mut gone: HashSet<String> = removed.map(|write| write.path.to_string()).collect();
        let created = outcome
            .writes
            .iter()
            .filter(|write| self.policy.release == Release::Restore && write.before.is_absent());
        let filled: HashSet<_> = (created.map(|write| &*write.path).chain(in_use.iter().copied()))
            .flat_map(paths::folders_above)
            .map(Utf8Path::to_owned)
            .collect();
        for (real, entry) in self.prunable(destinations, &gone).into_iter().rev() {
            let real = Utf8PathBuf::from(real);
            let is_used = |destination: &&Destination| {
                !destination.claims.is_empty() || destination.entries.iter().any(|entry| self.retains(entry))
            };
            let is_needed =
                filled.contains(&real) || destinations_inside(destinations, &real).iter().any(is_used);
            let Some(found) = paths::inspect(&real)?.filter(|found| found.is_dir()) else { continue };
            let original = entry.map(|entry| self.original_whole(entry)).unwrap_or_default();
            if gone.contains(real.as_str()) {
                continue;
            } else if !is_needed && original.is_folder() {
                self.refill(&real, &original, outcome)?;
                continue;
            } else if is_needed || !is_emptied(&real, &gone)? {
                // It is remembered while it is in use, or hides an original.
                if is_needed || !original.is_absent() {
                    outcome.entries.extend(entry.cloned());
                }
                continue;
            }
            let before = Snapshot::empty_folder(platform::mode(&found));
            if original.is_absent() {
                gone.insert(real.to_string());
            } else {
                self.put_back(&real, Side::Folder, &original, outcome);
            }
            outcome.writes.push(Write::new(real, before, original, None));
        }
        Ok(())
    }

    /// Shows that `original` comes back, and notes it for rollback.
    pub(super) fn put_back(&self, real: &Utf8Path, before: Side, original: &Snapshot, outcome: &mut Outcome) {
        let path = self.scope.display_path(real);
        outcome.moves.push(Move::of(&path, Slot::Whole, Some(edit(&Snapshot::Absent, original))));
        let after = Side::of_snapshot(original, |hash| Data::Disk(self.store.object(hash)));
        let action = if matches!(before, Side::Nothing) { Action::Create } else { Action::Remove };
        outcome.changes.push(Change {
            before,
            after,
            ..Change::new(path, Slot::Whole, State::Orphaned, action)
        });
    }

    /// Makes one write of a folder that ctrl leaves, with the original folder that it displaced put back around
    /// whatever stays in it.
    fn refill(&self, real: &Utf8Path, original: &Snapshot, outcome: &mut Outcome) -> Result<()> {
        let current = Snapshot::take(real)?;
        let (mut left, mut originals) = (current.clone(), Vec::new());
        let mut inside: Vec<_> =
            outcome.writes.extract_if(.., |write| paths::is_within(&write.path, real)).collect();
        inside.sort_by(Write::order);
        let backup = inside.iter().any(|write| write.backup);
        for write in inside {
            originals.extend(
                write.data.map(|data| (write.after.digest(), data)).into_iter().chain(write.originals),
            );
            left.put(paths::below(&write.path, real).unwrap_or_default().into(), write.after);
        }
        self.put_back(real, Side::Nothing, original, outcome);
        let write = Write::new(real.to_owned(), current, laid_over(original.clone(), left), None);
        outcome.writes.push(Write { backup, originals, ..write });
        Ok(())
    }
}

/// Overlays `newer` on `original`. The folders of `original` keep their modes.
fn laid_over(original: Snapshot, newer: Snapshot) -> Snapshot {
    match (original, newer) {
        (Snapshot::Folder { mode, mut children }, Snapshot::Folder { children: newer, .. }) => {
            for (name, new) in newer {
                let old = children.remove(&name).unwrap_or_default();
                children.insert(name, laid_over(old, new));
            }
            Snapshot::Folder { mode, children }
        }
        (_, newer) => newer,
    }
}

fn is_emptied(folder: &Utf8Path, gone: &HashSet<String>) -> Result<bool> {
    for child in fs_err::read_dir(folder)? {
        if !child?.path().to_str().is_some_and(|path| gone.contains(path)) {
            return Ok(false);
        }
    }
    Ok(true)
}
