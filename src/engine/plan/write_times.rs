//! Tells a file that ctrl wrote from the user's own file of the same content, moved into its place.
//!
//! After `mv CLAUDE.md AGENTS.md` the hash is as the ledger has it, and yet that is the only copy. Its age gives it
//! away: it was saved before the generation that last wrote there began. Whatever ctrl or git writes is newer.

use std::collections::HashSet;
use std::sync::OnceLock;

use camino::Utf8Path;

use super::planner::Planner;
use crate::base::platform::{self, Stamp};
use crate::engine::state::{Store, history};

/// How far a generation's own time may lie from that of its file. Beyond it, history is a copy with new times.
const MOST_SECONDS_APART: i64 = 600;

struct Generation {
    number: u64,
    /// The stamp of its history file, which is written before any destination and changed last by the commit.
    stamp: Stamp,
    written: OnceLock<HashSet<String>>,
}

/// The generations, newest first. They are read when first needed.
#[derive(Default)]
pub(crate) struct WriteTimes(OnceLock<Vec<Generation>>);

fn generations(store: &Store) -> Vec<Generation> {
    let read = |number| {
        let stamp = platform::stamp(&history::path(store, number).metadata().ok()?);
        Some(Generation { number, stamp, written: OnceLock::new() })
    };
    history::numbers(store).unwrap_or_default().into_iter().rev().filter_map(read).collect()
}

impl Generation {
    fn has_written(&self, store: &Store, spelled: &str) -> bool {
        let read = || {
            let (summary, body) = history::generation(store, self.number).ok()?;
            let is_original = (self.stamp.modified / 1_000_000_000 - summary.time).abs() < MOST_SECONDS_APART;
            let outputs = body.swaps.into_iter().filter(|swap| is_original && !swap.is_source);
            Some(outputs.map(|swap| swap.path).collect())
        };
        self.written.get_or_init(|| read().unwrap_or_default()).contains(spelled)
    }

    fn began_after(&self, file: &Stamp) -> bool {
        // Within one tick of the clock, only a later change of the file's name tells.
        file.modified < self.stamp.modified
            || (file.modified == self.stamp.modified && file.changed > self.stamp.changed)
    }
}

impl Planner<'_> {
    pub(super) fn was_moved_here(&self, real: &Utf8Path) -> bool {
        let Some(file) = real.symlink_metadata().ok().filter(|found| found.is_file()) else { return false };
        let (file, all) =
            (platform::stamp(&file), self.write_times.0.get_or_init(|| generations(self.store)));
        let made_it = |by: &Generation| !by.began_after(&file) && file.modified <= by.stamp.changed;
        // Two disks may have two clocks.
        let is_later = |by: &&Generation| by.stamp.device == file.device && by.began_after(&file);
        !all.iter().any(made_it)
            && all
                .iter()
                .take_while(is_later)
                .any(|by| by.has_written(self.store, &self.scope.display_path(real)))
    }
}
