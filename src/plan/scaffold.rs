//! The folders around destinations: clearing the way for them, making them, and dropping them when empty.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::change::{Change, Side};
use super::folders::Folders;
use super::outcome::Outcome;
use super::ownership::{Action, State};
use super::planner::{Planner, sites_inside};
use super::site::Site;
use super::whole::{Look, edit};
use crate::apply::Write;
use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::state::history::Move;
use crate::state::{Entry, Held, Snapshot, Spot};
use crate::{paths, platform};

impl Planner<'_> {
    /// Decides each file or link that stands where a claim needs a folder. Gives those that go.
    pub(super) fn clear_obstacles(
        &self,
        sites: &[Site],
        folders: &Folders,
        outcome: &mut Outcome,
    ) -> Result<HashSet<Utf8PathBuf>> {
        let mut cleared = HashSet::new();
        for (real, obstacle) in &folders.obstacles {
            let waits = |site: &&Site| site.folder.behind.as_ref() == Some(real);
            let Some(claim) = sites.iter().filter(waits).find_map(|site| site.claims.first()) else {
                continue;
            };
            let path = self.scope.spell(&obstacle.path);
            let found = self.find(real, Look::Read)?;
            let recorded = self.ledger.at(&path).iter().find(|entry| entry.spot == Spot::Whole);
            let own = recorded
                .filter(|entry| !entry.found && !entry.once && self.equals_entry(&found, real, entry));
            let is_forced = own.is_none() && (self.policy.forces)(&path, &Spot::Whole);
            let (state, action) = match own {
                Some(_) => (State::Stale, Action::Update),
                None if self.policy.undoing.is_some() => (State::Kept, Action::None),
                None => (State::Unmanaged, Action::Replace),
            };
            outcome.changes.push(Change {
                conflict: state == State::Unmanaged && !is_forced,
                backup: is_forced,
                origin: claim.by.origin.clone(),
                reason: Some(obstacle.reason),
                before: Side::on_disk(&found.snapshot, real),
                after: Side::Folder,
                ..Change::new(path.clone(), Spot::Whole, state, action)
            });
            if own.is_none() && !is_forced {
                continue;
            }
            outcome.moves.push(Move::of(&path, Spot::Whole, Some(edit(&found.snapshot, &Snapshot::Absent))));
            let displaced = own.map_or_else(
                || Some(Box::new(Held::Whole(found.snapshot.clone()))),
                |entry| entry.displaced.clone(),
            );
            outcome.entries.push(Entry { displaced, ..self.folder_entry(real) });
            let folder = Snapshot::empty_folder(0o777 & !self.umask);
            outcome
                .writes
                .push(Write { backup: is_forced, ..Write::new(real.clone(), found.snapshot, folder, None) });
            cleared.insert(real.clone());
        }
        Ok(cleared)
    }

    fn folder_entry(&self, real: &Utf8Path) -> Entry {
        Entry::new(self.scope.spell(real), Spot::Folder, Digest::ABSENT)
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

    /// Drops each folder that ctrl made once nothing is left in it. Git keeps no empty folder, so in a project any may go.
    pub(super) fn prune_folders(&self, sites: &[&Site], outcome: &mut Outcome) -> Result<()> {
        let mut candidates: BTreeMap<String, Option<&Entry>> = BTreeMap::new();
        let removed =
            || outcome.writes.iter().filter(|write| write.after.is_absent()).map(|write| &write.path);
        for path in removed().filter(|_| self.scope.is_project) {
            let inside = path.ancestors().skip(1).take_while(|folder| *folder != self.scope.root);
            candidates.extend(inside.map(|folder| (folder.to_string(), None)));
        }
        for site in sites.iter().filter(|site| site.folder.exists) {
            if let Some(entry) = site.entries.iter().find(|entry| entry.spot == Spot::Folder) {
                candidates.insert(site.real.to_string(), Some(entry));
            }
        }
        let mut gone: HashSet<String> = removed().map(ToString::to_string).collect();
        for (real, entry) in
            candidates.into_iter().rev().map(|(real, entry)| (Utf8PathBuf::from(real), entry))
        {
            let is_used = |site: &&Site| {
                !site.claims.is_empty() || site.entries.iter().any(|entry| self.retains(entry))
            };
            let is_needed = sites_inside(sites, &real).iter().any(is_used);
            let Some(found) = paths::inspect(&real)?.filter(|found| found.is_dir()) else { continue };
            if is_needed || !is_emptied(&real, &gone)? {
                // It is remembered while it is in use, or hides an original.
                outcome.entries.extend(entry.filter(|entry| is_needed || entry.displaced.is_some()).cloned());
                continue;
            }
            let at = sites.binary_search_by(|site| site.real.as_str().cmp(real.as_str()));
            let is_claimed = at.is_ok_and(|at| !sites[at].claims.is_empty());
            let before = Snapshot::empty_folder(platform::mode(&found));
            let original = entry.map(Entry::displaced_whole).unwrap_or_default();
            let hiding = entry.filter(|_| !original.is_absent());
            if is_claimed {
                outcome
                    .vacated
                    .insert(real.into(), (before, entry.and_then(|entry| entry.displaced.clone())));
                continue;
            }
            if let Some(entry) = hiding {
                let edit = Some(edit(&Snapshot::Absent, &original));
                outcome.moves.push(Move::of(&entry.path, Spot::Whole, edit));
                let change = Change::new(entry.path.clone(), Spot::Whole, State::Orphaned, Action::Remove);
                let after = Side::of_held(entry.displaced.as_deref(), self.store);
                outcome.changes.push(Change { before: Side::Folder, after, ..change });
            } else {
                gone.insert(real.to_string());
            }
            outcome.writes.push(Write::new(real, before, original, None));
        }
        Ok(())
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
