//! Turns generations into claims and a ledger, so that rollback is an ordinary plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::digest::Digest;
use crate::document::Format;
use crate::resource::{Claim, Holds, Want};
use crate::scope::Scope;
use crate::source::{Content, Data, Mode};
use crate::state::history::{Body, Edit};
use crate::state::{Entry, Held, Ledger, Snapshot, Spot, Store};

type Place = (String, Spot);

/// All that the generations did to one place, from before the earliest to after the latest.
#[derive(Clone)]
struct Trail {
    edit: Edit,
    /// Someone else wrote between two of them, and going back stops at that version.
    is_broken: bool,
}

impl Trail {
    fn before(&self) -> Digest {
        self.edit.before.as_ref().map_or(Digest::ABSENT, |held| held.digest())
    }

    fn extend<K: Ord>(trails: &mut BTreeMap<K, Self>, place: K, earlier: Edit) {
        let Some(trail) = trails.get_mut(&place) else {
            trails.insert(place, Self { edit: earlier, is_broken: false });
            return;
        };
        trail.is_broken |= trail.before() != earlier.after;
        if !trail.is_broken {
            trail.edit.before = earlier.before;
        }
    }
}

#[derive(Default)]
pub(crate) struct Undo {
    trails: BTreeMap<Place, Trail>,
    /// The same, for each file as a whole.
    files: BTreeMap<String, Trail>,
    /// The ledger's entry before the earliest generation that changed it.
    entries: HashMap<Place, Option<Entry>>,
    /// Shared files that go back whole.
    whole: BTreeSet<String>,
}

impl Undo {
    /// Takes in one more generation. They come newest first.
    pub fn add(&mut self, generation: Body) {
        for step in generation.moves.into_iter().rev() {
            let place = (step.path, step.spot);
            self.entries.insert(place.clone(), step.entry.as_deref().and_then(Entry::from_line));
            if let Some(edit) = step.edit {
                Trail::extend(&mut self.trails, place, edit);
            }
        }
        for swap in generation.swaps {
            Trail::extend(&mut self.files, swap.path, super::whole::edit(&swap.before, &swap.after));
        }
    }

    /// A file that was ctrl's whole at one time and shared at another cannot go back key by key.
    pub fn finish(mut self, current: &Ledger) -> Self {
        let shared = self
            .entries
            .keys()
            .map(|(path, spot)| (path.as_str(), spot))
            .chain(current.entries.iter().map(Entry::place));
        let was_whole = |path: &&str| {
            self.trails.contains_key(&((*path).to_owned(), Spot::Whole)) && self.files.contains_key(*path)
        };
        self.whole = shared
            .filter(|(_, spot)| spot.is_shared())
            .map(|(path, _)| path)
            .filter(was_whole)
            .map(str::to_owned)
            .collect();
        self.trails.retain(|(path, _), _| !self.whole.contains(path));
        self.trails
            .extend(self.whole.iter().map(|path| ((path.clone(), Spot::Whole), self.files[path].clone())));
        self
    }

    /// The stored text that the file had before, if nobody else has written to it since then.
    pub fn earlier_text(&self, spelled: &str, now: Digest) -> Option<Digest> {
        let trail = self.files.get(spelled).filter(|trail| !trail.is_broken && trail.edit.after == now)?;
        trail.edit.before.as_ref().map(|held| held.digest())
    }

    pub fn edits_place(&self, entry: &Entry) -> bool {
        self.whole.contains(&entry.path)
            || self.trails.contains_key(&(entry.path.clone(), entry.spot.clone()))
    }

    /// A claim on each place for what it held before.
    pub fn claims(&self, scope: &Scope, store: &Store) -> Vec<Claim> {
        let claim = |((path, spot), Trail { edit, .. }): (&Place, &Trail)| {
            let part = |holds| Some(Want::part(format(edit)?, spot.key().to_vec(), holds));
            let want = match edit.before.as_deref()?.clone() {
                Held::Whole(Snapshot::File { hash, mode: bits }) => Want::File(Content {
                    digest: hash,
                    mode: mode(edit, bits),
                    data: Data::Disk(store.object(hash)),
                }),
                Held::Whole(Snapshot::Link(target)) => Want::Link(target),
                Held::Whole(folder) => Want::Saved(Box::new(folder)),
                Held::Key(excerpt) => part(Holds::Value(excerpt.value))?,
                Held::Member(member) => part(Holds::Member(member))?,
                Held::Block(text) => Want::Block { name: spot.key().concat(), text },
            };
            Some(Claim::new(scope.unspell(path), want, Arc::default()))
        };
        self.trails.iter().filter_map(claim).collect()
    }

    /// A ledger to plan with, in which each edited place is recorded as exactly what the generations left there.
    pub fn stand_in(&self, current: &Ledger) -> Ledger {
        let left = self.trails.iter().filter(|(_, trail)| trail.edit.after != Digest::ABSENT);
        let left = left.map(|((path, spot), Trail { edit, .. })| Entry {
            mode: edit.mode.map(|bits| mode(edit, bits)),
            format: format(edit),
            ..Entry::new(path.clone(), spot.clone(), edit.after)
        });
        let untouched = current.entries.iter().filter(|entry| !self.edits_place(entry)).cloned();
        let mut ledger = Ledger { about: current.about.clone(), entries: left.chain(untouched).collect() };
        ledger.sort();
        ledger
    }

    /// Replaces what was planned on the stand-in by what the real ledger held before.
    pub fn restore(&self, current: &Ledger, entries: &mut Vec<Entry>) {
        let is_untouched =
            |entry: &Entry| !self.entries.contains_key(&(entry.path.clone(), entry.spot.clone()));
        entries.retain(|entry| is_untouched(entry) && !self.whole.contains(&entry.path));
        entries.extend(
            self.whole.iter().flat_map(|path| current.at(path)).filter(|entry| is_untouched(entry)).cloned(),
        );
        entries
            .extend(self.entries.values().flatten().map(|entry| Entry { surroundings: 0, ..entry.clone() }));
    }
}

/// Where the generations left a file's mode alone, so does rollback.
fn mode(edit: &Edit, bits: u32) -> Mode {
    match edit.before.as_deref() {
        Some(Held::Whole(before)) if before.file_mode() != edit.mode => Mode::Exact(bits),
        _ => Mode::executable_if(bits & 0o100 != 0),
    }
}

fn format(edit: &Edit) -> Option<Format> {
    Format::from_name(edit.format.as_deref()?)
}
