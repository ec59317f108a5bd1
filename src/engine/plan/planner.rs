//! Turns claims, the ledger and the disk into changes, writes and the next ledger.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::change::Change;
use super::destination::{Destination, Destinations};
use super::folders::Folders;
use super::inputs::Inputs;
use super::outcome::{ClaimAndEntry, Outcome};
use super::ownership::{Action, State, Verdict};
use super::protect::OutcomeCounts;
use super::write_times::WriteTimes;
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::git::Checkout;
use crate::base::paths;
use crate::base::scope::Scope;
use crate::engine::model::{Claim, Desired, LedgerEntry, Slot, Snapshot, StoredValue, Write};
use crate::engine::resource::Outputs;
use crate::engine::state::{Ledger, Stamps, Store};

/// Below this many destinations, handing work to another thread costs more than it saves.
const BATCH: usize = 64;

/// The choices that a plan is made under.
#[derive(Clone, Copy)]
pub(crate) struct Policy<'a> {
    /// Whether a conflict at this path and slot is to be overwritten.
    pub forces: &'a (dyn Fn(&str, &Slot) -> bool + Sync),
    /// The places whose edit or deletion stays, by spelled path and slot.
    pub spared: &'a [(String, Slot)],
    /// Whether an entry that nothing claims stays all the same.
    pub retains: &'a (dyn Fn(&LedgerEntry) -> bool + Sync),
    /// Whether the user is handing over what is in this claim's place.
    pub adopts: &'a (dyn Fn(&Claim) -> bool + Sync),
    pub release: Release,
    /// What the manifest declares, where that is known although nothing is claimed.
    pub declared: &'a [&'a Claim],
    /// Set for a rollback.
    pub undoing: Option<&'a EarlierText<'a>>,
}

/// What becomes of something that is no longer claimed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Release {
    /// The manifest has dropped it. What it displaced comes back, but what was adopted goes whole.
    Drop,
    /// ctrl is leaving, so all that was there before comes back.
    Restore,
    /// Nothing comes back. What remains then is someone else's.
    Discard,
}

/// Given a shared file's path and hash, the stored text that it had before, if nobody else has touched it since.
pub(crate) type EarlierText<'a> = dyn Fn(&Utf8Path, Digest) -> Option<Digest> + Sync + 'a;

impl Default for Policy<'_> {
    fn default() -> Self {
        Self {
            forces: &|_, _| false,
            spared: &[],
            retains: &|_| false,
            adopts: &|_| false,
            release: Release::Drop,
            declared: &[],
            undoing: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub scope: &'a Scope,
    pub store: &'a Store,
    pub stamps: &'a Stamps,
    pub checkout: Option<&'a Checkout<'a>>,
    pub umask: u32,
    pub ledger: &'a Ledger,
    pub inputs: &'a Inputs,
    pub write_times: &'a WriteTimes,
    /// ctrl's own state and the manifest, which are nobody's to write.
    pub reserved: &'a [Utf8PathBuf],
    /// The files whose other writers take a lock.
    pub locked: &'a [Utf8PathBuf],
    pub policy: Policy<'a>,
}

impl<'a> Planner<'a> {
    pub fn plan(&'a self, claims: &[&Claim]) -> Outcome {
        self.plan_beside(claims, &[])
    }

    /// As [`Self::plan`], with `writes` that are decided already, and whose folders it makes and drops.
    pub fn plan_beside(&'a self, claims: &[&Claim], writes: &[Write]) -> Outcome {
        let mut folders = Folders::new(self);
        loop {
            let mut outcome = Outcome { writes: writes.to_vec(), ..Outcome::default() };
            let undeclared_files =
                outcome.attempt(self.undeclared_files(claims, &mut folders)).unwrap_or_default();
            let is_plain = |claim: &&Claim| !matches!(claim.desired, Desired::Exact(_));
            let plain = claims.iter().copied().filter(is_plain).chain(&undeclared_files).collect();
            let mut located = Destinations::of(self, plain, &mut folders);
            if folders.stop_following(std::mem::take(&mut located.unfollowed_links)) {
                continue;
            }
            outcome.diagnostics.append(&mut located.problems);
            let decided = self.decide(&located, &folders, &mut outcome);
            outcome.attempt(decided);
            self.close_folders(claims, &mut outcome);
            // On a large tree each of these takes a thirtieth of the time.
            return rayon::join(|| outcome.sorted(), || drop(located)).0;
        }
    }

    fn decide(&self, located: &Destinations, folders: &Folders, outcome: &mut Outcome) -> Result<()> {
        self.let_go(&located.redirected, "its path now leads elsewhere", outcome);
        let cleared = self.clear_obstacles(&located.destinations, folders, outcome)?;
        let ignored = self.git_ignored(&located.destinations)?;
        let mut destinations: Vec<_> = located.destinations.iter().collect();
        if !cleared.is_empty() {
            destinations.retain(|destination| !cleared.contains(&*destination.real));
        }
        let decide = |destination: &Destination, inside: Option<&[&Destination]>, outcome: &mut Outcome| {
            if !destination.claims.is_empty()
                && destination.folder.behind.as_ref().is_some_and(|obstacle| !cleared.contains(obstacle))
            {
                return outcome.entries.extend(destination.entries.iter().copied().cloned());
            }
            let result =
                self.destination(destination, inside, ignored.contains(destination.real.as_str()), outcome);
            outcome.attempt(result.map_err(|problem| {
                destination.claims.iter().fold(problem, |problem, claim| claim.blame(problem))
            }));
        };
        let over_folders = destinations.par_iter().copied().with_min_len(BATCH * 16);
        let over_folders: Vec<_> =
            over_folders.filter(|destination| replaces_own_folder(destination, &destinations)).collect();
        let mut now = destinations.clone();
        for destination in &over_folders {
            decide(destination, Some(destinations_inside(&destinations, &destination.real)), outcome);
            now.retain(|other| !paths::is_within(&other.real, &destination.real));
        }
        let batches = now.par_chunks(BATCH).map(|destinations| {
            let mut outcome =
                Outcome { entries: Vec::with_capacity(destinations.len()), ..Outcome::default() };
            destinations.iter().for_each(|destination| decide(destination, None, &mut outcome));
            outcome
        });
        let batches: Vec<_> = batches.collect();
        outcome.entries.reserve(destinations.len().max(self.ledger.entries.len()));
        batches.into_iter().for_each(|batch| outcome.absorb(batch));
        // A folder that holds one of those is in use.
        let in_use: Vec<_> = over_folders.iter().map(|destination| &*destination.real).collect();
        self.prune_folders(&now, &in_use, outcome)?;
        self.make_folders(&cleared, outcome);
        self.keep_hard_links(&located.destinations, &mut outcome.writes);
        Ok(())
    }

    /// Drops entries from the ledger, and leaves what they describe.
    pub fn let_go(&self, entries: &[&LedgerEntry], reason: &'static str, outcome: &mut Outcome) {
        for &entry in entries.iter().filter(|entry| entry.slot.is_content()) {
            let verdict = Verdict::plain(State::Released, Action::Forget);
            if let Some(change) =
                outcome.settle(ClaimAndEntry::new(self, None, Some(entry)), verdict, Default::default)
            {
                (change.reason, change.is_drift) = (Some(reason), true);
            }
        }
    }

    fn git_ignored(&self, destinations: &[Destination]) -> Result<HashSet<String>> {
        let Some(checkout) = self.checkout else { return Ok(HashSet::new()) };
        let claimed = destinations.iter().filter(|destination| !destination.claims.is_empty());
        // Git refuses to judge a path below a link, so one that is about to go speaks for all below it.
        let judged = |destination: &'_ Destination| {
            destination.folder.behind.clone().unwrap_or_else(|| destination.real.to_path_buf())
        };
        let asked: Vec<_> = claimed
            .clone()
            .filter(|destination| checkout.hides(&destination.real))
            .map(|destination| (destination, judged(destination)))
            .collect();
        let ignored: HashSet<_> =
            checkout.ignored_among(asked.iter().map(|(_, path)| path.as_path()))?.into_iter().collect();
        Ok(asked
            .into_iter()
            .filter(|(_, path)| ignored.contains(path))
            .map(|(destination, _)| destination.real.to_string())
            .collect())
    }

    /// Decides one destination. If a folder of ctrl's is in the claim's place, `inside` holds the destinations in it.
    pub(super) fn destination(
        &self,
        destination: &Destination,
        inside: Option<&[&Destination]>,
        is_ignored: bool,
        outcome: &mut Outcome,
    ) -> Result<()> {
        if self.is_left_out(destination, outcome)? {
            return Ok(());
        }
        let counts_before = OutcomeCounts::of(outcome);
        let is_shared = match destination.claims.first() {
            Some(claim) => claim.desired.is_shared(),
            None => {
                destination.entries.iter().any(|entry| entry.slot.is_shared())
                    && !self.holds_whole(destination)?
            }
        };
        let kind_change = self.hand_over_to(destination, inside, is_shared)?;
        if is_shared {
            self.shared_file(destination, kind_change, outcome)?
        } else {
            self.whole_file(destination, kind_change, outcome)?
        }
        self.protect_sources(destination, is_shared, &counts_before, outcome)?;

        let (changed, recorded) = (counts_before.changes, counts_before.entries);
        let is_behind_link = self.inputs.is_behind_link(&destination.real)
            && (!destination.real.exists() || self.is_own_behind_link(&destination.real));
        if !destination.claims.is_empty() {
            for entry in &mut outcome.entries[recorded..] {
                if inside.is_some_and(|inside| inside.iter().any(|inner| inner.entries.contains(&&*entry))) {
                    continue;
                }
                entry.linked = destination.folder.via.is_some() || is_behind_link;
                entry.private = is_ignored;
                entry.target = is_shared
                    .then(|| self.link_target(&self.scope.stored_path(&entry.path), &destination.real))
                    .flatten();
            }
        }
        if is_ignored {
            // A fresh clone has none of these, and CI must pass there.
            let is_new = |change: &Change| change.state == State::Missing && destination.entries.is_empty();
            for change in &mut outcome.changes[changed..] {
                change.is_drift &= !is_new(change) && change.state != State::Unrecorded;
            }
        }
        Ok(())
    }

    /// Whether the link at `real` is ctrl's own, so that it goes and is not followed.
    pub(super) fn owns_link(&self, path: &Utf8Path, real: &Utf8Path) -> Result<bool> {
        let Some(entry) =
            self.entries_at(path).iter().find(|entry| entry.slot == Slot::Whole && entry.is_own())
        else {
            return Ok(false);
        };
        Ok(entry.lists(Snapshot::link_digest(&paths::read_link(real)?)))
    }

    /// What the ledger notes of a shared file at `path`, if that is a link that leads to `real`.
    pub(super) fn link_target(&self, path: &Utf8Path, real: &Utf8Path) -> Option<Box<str>> {
        (path != real && path.is_symlink())
            .then(|| Digest::of(self.scope.display_source(real)).short().into())
    }

    pub(super) fn entries_at(&self, path: &Utf8Path) -> &[LedgerEntry] {
        if self.ledger.entries.is_empty() { &[] } else { self.ledger.at(&self.scope.display_path(path)) }
    }

    /// Whether release leaves what is there, because it was there first.
    pub(super) fn leaves(&self, entry: &LedgerEntry) -> bool {
        entry.found && (!entry.adopted || self.policy.release == Release::Restore)
    }

    /// What release puts back.
    pub(super) fn original<'e>(&self, entry: &'e LedgerEntry) -> Option<&'e StoredValue> {
        entry.displaced.as_deref().filter(|_| match self.policy.release {
            Release::Drop => !entry.adopted,
            Release::Restore => true,
            Release::Discard => false,
        })
    }

    /// The file, link or folder that release puts back.
    pub(super) fn original_whole(&self, entry: &LedgerEntry) -> Snapshot {
        self.original(entry).map(|_| entry.displaced_whole()).unwrap_or_default()
    }

    /// Whether an entry stays although nothing claims it.
    pub(super) fn retains(&self, entry: &LedgerEntry) -> bool {
        entry.slot.is_content() && (self.policy.retains)(entry)
    }
}

/// The destinations below `folder`.
pub(super) fn destinations_inside<'s, 'a>(
    destinations: &'s [&'s Destination<'a>],
    folder: &Utf8Path,
) -> &'s [&'s Destination<'a>] {
    let prefix = format!("{folder}{}", std::path::MAIN_SEPARATOR);
    let rest = &destinations
        [destinations.partition_point(|destination| destination.real.as_str() < prefix.as_str())..];
    &rest[..rest.partition_point(|destination| destination.real.as_str().starts_with(&prefix))]
}

/// Whether a file or link is wanted where a folder is ctrl's, or holds things of ctrl's.
fn replaces_own_folder(destination: &Destination, destinations: &[&Destination]) -> bool {
    let is_wanted = destination.claims.first().is_some_and(|claim| !matches!(claim.desired, Desired::Absent));
    is_wanted
        && destination.folder.exists
        && destination.entries.iter().all(|entry| entry.slot == Slot::Folder)
        && (!destination.entries.is_empty()
            || !destinations_inside(destinations, &destination.real).is_empty())
        && destination.real.symlink_metadata().is_ok_and(|found| found.is_dir())
}
