//! Turns generations into claims and a ledger, so that rollback is an ordinary plan.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::change::Change;
use super::outcome::Outcome;
use super::ownership::{Action, State};
use super::planner::Planner;
use super::replay::Replay;
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::base::scope::Scope;
use crate::engine::model::{Claim, Content, Data, Entry, Held, Holds, Mode, Snapshot, Spot, Want};
use crate::engine::state::history::{Body, Edit, Swap};
use crate::engine::state::{Ledger, Store};
use crate::syntax::document::Format;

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
    /// Each generation's number and swaps, newest first.
    swaps: Vec<(u64, Vec<Swap>)>,
    /// The ledger's paths that are not planned, since they go back swap by swap or are sources.
    set_aside: HashSet<String>,
}

impl Undo {
    /// Takes in one more generation. They come newest first.
    pub fn add(&mut self, number: u64, generation: Body) {
        for step in generation.moves.into_iter().rev() {
            let place = (step.path, step.spot);
            self.entries.insert(place.clone(), step.entry.as_deref().and_then(Entry::from_line));
            if let Some(edit) = step.edit {
                Trail::extend(&mut self.trails, place, edit);
            }
        }
        for swap in &generation.swaps {
            Trail::extend(&mut self.files, swap.path.clone(), super::whole::edit(&swap.before, &swap.after));
        }
        self.swaps.push((number, generation.swaps));
    }

    /// The real paths that go back swap by swap.
    fn replayed_paths(&self, planner: &Planner) -> Vec<Utf8PathBuf> {
        let places = self.entries.keys().map(|(path, spot)| (path.as_str(), spot));
        let places = places.chain(planner.ledger.entries.iter().map(Entry::place));
        let was_whole = |path: &str| self.trails.contains_key(&(path.to_owned(), Spot::Whole));
        let reshaped = places.filter(|(path, spot)| spot.is_shared() && was_whole(path));
        let reshaped = reshaped.filter_map(|(path, _)| real_path(&planner.scope.unspell(path)));
        let swaps = || self.swaps.iter().flat_map(|(_, swaps)| swaps);
        let mut folders = HashSet::new();
        for swap in swaps() {
            let is_folder = swap.before.is_folder() || swap.after.is_folder();
            folders.extend(
                Utf8Path::new(&swap.path).ancestors().skip(usize::from(!is_folder)).map(Utf8Path::as_str),
            );
        }
        let is_replayed = |swap: &&Swap| {
            swap.is_replayed
                || (!swap.is_scaffold() && (swap.is_source || folders.contains(swap.path.as_str())))
        };
        reshaped.chain(swaps().filter(is_replayed).map(|swap| planner.scope.unspell(&swap.path))).collect()
    }

    /// Decides all that cannot be planned as claims, and sets it aside. `planner` has the current ledger.
    pub fn replay(&mut self, planner: &Planner) -> Result<Outcome> {
        let mut replay = Replay::new(planner, self.replayed_paths(planner))?;
        let paths = self
            .entries
            .keys()
            .map(|(path, _)| path)
            .chain(planner.ledger.entries.iter().map(|entry| &entry.path));
        self.set_aside = paths.filter(|path| replay.covers(&planner.scope.unspell(path))).cloned().collect();
        self.swaps.iter().for_each(|(number, swaps)| replay.undo(*number, swaps));
        let mut outcome = replay.finish(&|real| planner.is_source(real));

        for (path, _) in self.trails.keys().filter(|(_, spot)| *spot == Spot::Whole) {
            let real =
                real_path(&planner.scope.unspell(path)).filter(|real| real.is_file() && !real.is_symlink());
            if real.is_some_and(|real| planner.is_source(&real)) && self.set_aside.insert(path.clone()) {
                let kept = Change::new(path.clone(), Spot::Whole, State::Kept, Action::None);
                outcome.changes.push(Change { reason: Some("it is a source"), ..kept });
            }
        }
        self.trails.retain(|(path, _), _| !self.set_aside.contains(path));
        Ok(outcome)
    }

    /// The stored text that the file had before, if nobody else has written to it since then.
    pub fn earlier_text(&self, spelled: &str, now: Digest) -> Option<Digest> {
        let trail = self.files.get(spelled).filter(|trail| !trail.is_broken && trail.edit.after == now)?;
        trail.edit.before.as_ref().map(|held| held.digest())
    }

    pub fn edits_place(&self, entry: &Entry) -> bool {
        self.set_aside.contains(&entry.path)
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
                Held::Whole(_) => return None,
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
        let untouched = current.entries.iter().filter(|entry| !self.edits_place(entry)).filter_map(|entry| {
            let is_new = matches!(self.entries.get(&(entry.path.clone(), entry.spot.clone())), Some(None));
            match &entry.spot {
                // A key that was absent anyway must not keep a file that ctrl made.
                Spot::Key(_) if is_new && entry.hash == Digest::ABSENT => None,
                // Its original had been dropped before, and is to stay so.
                spot if is_new && entry.adopted && !spot.is_content() => {
                    Some(Entry { displaced: None, ..entry.clone() })
                }
                _ => Some(entry.clone()),
            }
        });
        let mut ledger = Ledger { entries: left.chain(untouched).collect(), ..Ledger::default() };
        ledger.sort();
        ledger
    }

    /// Replaces what was planned on the stand-in by what the real ledger held before.
    pub fn restore(&self, current: &Ledger, entries: &mut Vec<Entry>) {
        let is_untouched =
            |entry: &Entry| !self.entries.contains_key(&(entry.path.clone(), entry.spot.clone()));
        entries.retain(|entry| is_untouched(entry) && !self.set_aside.contains(&entry.path));
        // The stand-in cannot tell which folders are needed for what was set aside.
        let is_unplanned = |entry: &&Entry| {
            self.set_aside.contains(&entry.path) || (entry.spot == Spot::Folder && !self.set_aside.is_empty())
        };
        entries
            .extend(current.entries.iter().filter(is_unplanned).filter(|entry| is_untouched(entry)).cloned());
        entries
            .extend(self.entries.values().flatten().map(|entry| Entry { surroundings: 0, ..entry.clone() }));
    }
}

/// With links followed up to its last name.
fn real_path(path: &Utf8Path) -> Option<Utf8PathBuf> {
    Some(paths::resolve(paths::parent(path)).ok()?.join(path.file_name()?))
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
