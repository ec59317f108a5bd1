//! Undoes generations swap by swap, for the paths that cannot go back place by place: the user's sources, and
//! whatever has changed between a folder, a whole file and a shared one.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::change::{Change, Side};
use super::outcome::Outcome;
use super::ownership::{Action, State};
use super::planner::Planner;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths};
use crate::engine::model::{Data, Slot, Snapshot, Write};
use crate::engine::state::history::Swap;

/// A path that goes back with all that is below it.
struct Region {
    now: Snapshot,
    then: Snapshot,
    is_source: bool,
}

pub(super) struct Replay<'a> {
    planner: &'a Planner<'a>,
    /// By real path. None lies in another.
    regions: BTreeMap<Utf8PathBuf, Region>,
    /// The folders that were made for sources which now go.
    made: Vec<(Utf8PathBuf, Snapshot)>,
    outcome: Outcome,
}

impl Swap {
    /// Whether it only makes or drops a folder for other things.
    pub(super) fn is_scaffold(&self) -> bool {
        [&self.before, &self.after].iter().all(|side| side.is_absent() || side.is_empty_folder())
    }
}

impl<'a> Replay<'a> {
    pub fn new(planner: &'a Planner<'a>, mut paths: Vec<Utf8PathBuf>) -> Result<Self> {
        paths.sort();
        paths.dedup_by(|later, first| paths::is_within(later, first));
        let mut regions = BTreeMap::new();
        // Below a folder that has become a link, the path means another file.
        for path in paths
            .into_iter()
            .filter(|path| paths::resolve(paths::parent(path)).is_ok_and(|real| real == paths::parent(path)))
        {
            let now = Snapshot::take(&path)?;
            regions.insert(path, Region { then: now.clone(), now, is_source: false });
        }
        Ok(Self { planner, regions, made: Vec::new(), outcome: Outcome::default() })
    }

    fn top_of<'p>(&self, real: &'p Utf8Path) -> Option<&'p Utf8Path> {
        real.ancestors().find(|above| self.regions.contains_key(*above))
    }

    /// Whether a destination lies in a region. Links are followed only up to it.
    pub fn covers(&self, path: &Utf8Path) -> bool {
        let mut real = Utf8PathBuf::new();
        !self.regions.is_empty()
            && path.iter().any(|name| {
                real = paths::resolve(&real).unwrap_or_default().join(name);
                self.top_of(&real).is_some()
            })
    }

    /// What is at a swap's path at this point of going back. `None` if it is in no region.
    fn state(&self, swap: &Swap) -> Option<Option<&Snapshot>> {
        let path = self.planner.scope.stored_path(&swap.path);
        let top = self.top_of(&path)?;
        Some(self.regions[top].then.get(paths::below(&path, top)?.into()))
    }

    fn is_as_left(&self, swap: &Swap) -> bool {
        self.state(swap).flatten().is_some_and(|state| state.digest() == swap.after.digest())
    }

    /// Undoes one more generation. Its edits of sources belong together, so all or none are undone.
    pub fn undo(&mut self, number: u64, swaps: &[Swap]) {
        let scope = self.planner.scope;
        let edited =
            swaps.iter().find(|swap| swap.is_source && !swap.is_scaffold() && !self.is_as_left(swap));
        if let Some(swap) = edited {
            let message = format!(
                "{} has changed since generation {number}, so the sources that it edited stay as they are",
                swap.path
            );
            let hint = format!("`ctrl history {number}` shows what to take back by hand or with git");
            self.outcome
                .diagnostics
                .push(Diagnostic::warning(codes::HISTORY_SOURCE_CHANGED, message).hint(hint));
        }
        for swap in swaps.iter().rev().filter(|swap| !swap.is_source || edited.is_none()) {
            let path = scope.stored_path(&swap.path);
            let (top, is_as_left) = (self.top_of(&path), self.is_as_left(swap));
            let is_back =
                self.state(swap).flatten().is_some_and(|state| state.digest() == swap.before.digest());
            match top.and_then(|top| Some((self.regions.get_mut(top)?, paths::below(&path, top)?))) {
                Some((region, below)) if is_as_left => {
                    region.then.put(below.into(), swap.before.clone());
                    region.is_source |= swap.is_source;
                }
                Some(_) if !swap.is_scaffold() && !is_back => self.keep(&path, None),
                None if swap.is_source && swap.before.is_absent() => {
                    self.made.push((path, swap.after.clone()))
                }
                _ => {}
            }
        }
    }

    fn keep(&mut self, path: &Utf8Path, reason: Option<&'static str>) {
        let kept = Change::new(self.planner.scope.display_path(path), Slot::Whole, State::Kept, Action::None);
        if !self.outcome.changes.iter().any(|change| change.path == kept.path) {
            self.outcome.changes.push(Change { reason, ..kept });
        }
    }

    /// The writes that make each region as it was, with their changes. `is_source` tells what may not be touched.
    pub fn finish(mut self, is_source: &dyn Fn(&Utf8Path) -> bool) -> Outcome {
        for (path, region) in std::mem::take(&mut self.regions) {
            self.compare(&path, [&region.now, &region.then], region.is_source, is_source);
        }
        for (folder, empty) in self.made.into_iter().filter(|(folder, _)| folder.is_dir()) {
            let fills = |write: &Write| !write.after.is_absent() && paths::is_within(&write.path, &folder);
            if !self.outcome.writes.iter().any(fills) {
                self.outcome
                    .writes
                    .push(Write { is_source: true, ..Write::new(folder, empty, Snapshot::Absent, None) });
            }
        }
        self.outcome
    }

    fn compare(
        &mut self,
        path: &Utf8Path,
        [now, then]: [&Snapshot; 2],
        was_edited: bool,
        is_source: &dyn Fn(&Utf8Path) -> bool,
    ) {
        if let (Snapshot::Folder { children: a, mode }, Snapshot::Folder { children: b, mode: earlier }) =
            (now, then)
            && mode == earlier
        {
            for name in a.keys().chain(b.keys().filter(|name| !a.contains_key(*name))) {
                let sides = [a, b].map(|children| children.get(name).unwrap_or(&Snapshot::Absent));
                self.compare(&path.join(name), sides, was_edited, is_source);
            }
            return;
        }
        let has_files = !now.files(path).is_empty();
        if now == then {
            return;
        } else if has_files && !was_edited && is_source(path) {
            return self.keep(path, Some("it is a source"));
        }
        let (state, action) = match (now, then) {
            (Snapshot::Absent, _) => (State::Missing, Action::Create),
            (_, Snapshot::Absent) => (State::Orphaned, Action::Remove),
            _ => (State::Stale, Action::Update),
        };
        let backup = was_edited && has_files;
        self.outcome.changes.push(Change {
            backup,
            before: Side::on_disk(now, path),
            after: Side::of_snapshot(then, |hash| Data::Disk(self.planner.store.object(hash))),
            ..Change::new(self.planner.scope.display_path(path), Slot::Whole, state, action)
        });
        let write = Write::new(path.to_owned(), now.clone(), then.clone(), None);
        self.outcome.writes.push(Write { backup, is_source: was_edited, is_replayed: true, ..write });
    }
}
