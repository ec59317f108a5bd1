//! Turns generations into claims and a ledger, so that rollback is an ordinary plan.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::digest::Digest;
use crate::document::Format;
use crate::resource::{Claim, Holds, Want};
use crate::scope::Scope;
use crate::source::{Content, Data, Mode};
use crate::state::history::{Body, Edit};
use crate::state::{Entry, Held, Ledger, Snapshot, Spot, Store};

/// All that the generations did to one place.
#[derive(Default)]
struct Trail {
    /// From before the earliest of them to after the latest.
    edit: Option<Edit>,
    /// Someone else wrote between two of them, and going back stops at that version.
    is_broken: bool,
    /// The ledger's entry before the earliest.
    entry: Option<Entry>,
}

#[derive(Default)]
pub(crate) struct Undo {
    trails: BTreeMap<(String, Spot), Trail>,
    /// For each file: its hash after the latest, and before the earliest, if nobody else wrote between.
    texts: HashMap<String, (Digest, Option<Digest>)>,
}

impl Undo {
    /// Takes in one more generation. They come newest first.
    pub fn add(&mut self, generation: Body) {
        for step in generation.moves.into_iter().rev() {
            let trail = self.trails.entry((step.path, step.spot)).or_default();
            trail.entry = step.entry.as_deref().and_then(Entry::from_line);
            match (&mut trail.edit, step.edit) {
                (None, edit) => trail.edit = edit,
                (Some(later), Some(earlier)) => {
                    trail.is_broken |=
                        later.before.as_ref().map_or(Digest::ABSENT, |held| held.digest()) != earlier.after;
                    if !trail.is_broken {
                        later.before = earlier.before;
                    }
                }
                (Some(_), None) => {}
            }
        }
        for swap in generation.swaps {
            let after = swap.after.digest();
            let (_, earliest) = self.texts.entry(swap.path).or_insert((after, Some(after)));
            *earliest = (*earliest == Some(after)).then(|| swap.before.digest());
        }
    }

    /// The stored text that the file had before, if it now has the hash that the generations left.
    pub fn earlier_text(&self, spelled: &str, now: Digest) -> Option<Digest> {
        let (latest, earliest) = self.texts.get(spelled)?;
        earliest.filter(|earliest| *latest == now && *earliest != Digest::ABSENT)
    }

    fn edits(&self) -> impl Iterator<Item = (&String, &Spot, &Edit)> {
        self.trails.iter().filter_map(|((path, spot), trail)| Some((path, spot, trail.edit.as_ref()?)))
    }

    pub fn edits_place(&self, entry: &Entry) -> bool {
        self.trails.get(&(entry.path.clone(), entry.spot.clone())).is_some_and(|trail| trail.edit.is_some())
    }

    /// A claim on each place for what it held before.
    pub fn claims(&self, scope: &Scope, store: &Store) -> Vec<Claim> {
        let claim = |(path, spot, edit): (&String, &Spot, &Edit)| {
            let part = |holds| Some(Want::part(format(edit)?, spot.key().to_vec(), holds));
            let want = match edit.before.as_deref()?.clone() {
                Held::Whole(Snapshot::File { hash, mode }) => Want::File(Content {
                    digest: hash,
                    mode: Mode::Exact(mode),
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
        self.edits().filter_map(claim).collect()
    }

    /// The ledger, with each edited place recorded as exactly what the generations left there.
    pub fn ledger(&self, current: &Ledger) -> Ledger {
        let left =
            self.edits().filter(|(.., edit)| edit.after != Digest::ABSENT).map(|(path, spot, edit)| Entry {
                mode: edit.mode.map(Mode::Exact),
                format: format(edit),
                ..Entry::new(path.clone(), spot.clone(), edit.after)
            });
        let untouched = current.entries.iter().filter(|entry| !self.edits_place(entry)).cloned();
        let mut ledger = Ledger { about: current.about.clone(), entries: left.chain(untouched).collect() };
        ledger.sort();
        ledger
    }

    /// Gives the planned entries and moves the real ledger's lines: the plan was made on a stand-in.
    pub fn restore(&self, current: &Ledger, outcome: &mut super::Outcome) {
        let line_now = |path: &str, spot: &Spot| {
            current.at(path).iter().find(|entry| entry.spot == *spot).map(Entry::to_line)
        };
        for step in outcome
            .moves
            .iter_mut()
            .filter(|step| self.trails.contains_key(&(step.path.clone(), step.spot.clone())))
        {
            step.entry = line_now(&step.path, &step.spot);
        }
        let moved: std::collections::HashSet<_> =
            outcome.moves.iter().map(|step| (step.path.clone(), step.spot.clone())).collect();
        for (path, spot) in self.trails.keys().filter(|place| !moved.contains(place)) {
            let entry = line_now(path, spot);
            outcome.moves.push(crate::state::history::Move {
                path: path.clone(),
                spot: spot.clone(),
                entry,
                edit: None,
            });
        }

        let earlier: Vec<_> = self.trails.values().filter_map(|trail| trail.entry.clone()).collect();
        let replaced: std::collections::HashSet<_> = earlier.iter().map(Entry::place).collect();
        outcome.entries.retain(|entry| {
            !replaced.contains(&entry.place())
                && !self.trails.contains_key(&(entry.path.clone(), entry.spot.clone()))
        });
        outcome.entries.extend(earlier.iter().map(|entry| Entry { surroundings: 0, ..entry.clone() }));
    }
}

fn format(edit: &Edit) -> Option<Format> {
    Format::from_name(edit.format.as_deref()?)
}
