//! Makes a list of writes all happen, or none.
//!
//! 1. Write the journal under its staging name, keep what will be replaced, and build what replaces it.
//! 2. Flush once, and rename the journal to its live name.
//! 3. Swap each path, checking what was there both before and after.
//! 4. Flush again, and rename the journal into history. That is the commit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::BufWriter;

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::disk::{Disk, PRIVATE_FILE};
use super::lock::SharedLock;
use super::stage::{Stager, temporary};
use super::{prune, recover};
use crate::diagnostic::{Diagnostic, Failure, Result};
use crate::digest::Digest;
use crate::paths;
use crate::platform::{self, Rename};
use crate::scope::Scope;
use crate::source::Data;
use crate::state::history::{self, Body, Move, Summary, Swap};
use crate::state::{About, Snapshot, Store};

const RACE: &str = "ctrl::apply::race";
/// Beyond this many, one flush of the file system is cheaper than one for each path.
const MOST_SINGLE_FLUSHES: usize = 24;

/// One path, from what the plan saw to what it wants.
#[derive(Clone)]
pub(crate) struct Write {
    /// With links resolved.
    pub path: Utf8PathBuf,
    pub before: Snapshot,
    pub after: Snapshot,
    /// The bytes of `after`, unless they are stored already.
    pub data: Option<Data>,
    /// `before` holds the user's own work, so it gets a backup that is never pruned.
    pub backup: bool,
    /// The folder that other writers of this file make while they write.
    pub lock: Option<Utf8PathBuf>,
    /// `before` without ctrl's own keys, to be stored so that release can put it back.
    pub original: Option<Box<(Snapshot, Data)>>,
}

impl Write {
    pub fn new(path: Utf8PathBuf, before: Snapshot, after: Snapshot, data: Option<Data>) -> Self {
        Self { path, before, after, data, backup: false, lock: None, original: None }
    }

    /// Removals, children first; then the rest, each folder directly before all that is in it.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        let key = |byte: u8| if std::path::is_separator(byte.into()) { 0 } else { byte };
        let by_path = || self.path.as_str().bytes().map(key).cmp(other.path.as_str().bytes().map(key));
        match (self.after.is_absent(), other.after.is_absent()) {
            (true, true) => by_path().reverse(),
            (false, false) => by_path(),
            (this_goes, other_goes) => other_goes.cmp(&this_goes),
        }
    }
}

pub(crate) struct Transaction<'a> {
    pub scope: &'a Scope,
    pub store: &'a Store,
    pub disk: Disk<'a>,
    /// In [`Write::order`], and then the ledgers.
    pub writes: Vec<Write>,
    pub summary: Summary,
    pub about_before: About,
    pub moves: Vec<Move>,
    /// False if only bookkeeping changes, which leaves no generation.
    pub is_generation: bool,
    /// The stored contents that the new ledger needs.
    pub ledger_objects: Vec<Digest>,
}

pub(super) fn race(path: &Utf8Path) -> Diagnostic {
    Diagnostic::error(RACE, format!("another program changed {path} while ctrl was at work"))
        .hint("its change is kept; run ctrl again")
}

/// Whether planning again may succeed.
pub(crate) fn is_race(failure: &Failure) -> bool {
    matches!(&failure.diagnostics[..], [only] if only.code == RACE)
}

pub(super) fn check_cancelled(disk: Disk) -> Result<()> {
    if disk.observer.is_cancelled() {
        return Err(Diagnostic::error("ctrl::apply::cancelled", "stopped on request"));
    }
    Ok(())
}

/// Where a write is prepared.
struct Staged {
    path: Utf8PathBuf,
    /// It lies in a new folder, and arrives with that folder's one rename.
    is_carried: bool,
}

impl Transaction<'_> {
    /// The caller holds the lock, and has recovered. On failure everything is as it was, or a diagnostic says what is not.
    pub fn commit(mut self) -> Result<(), Failure> {
        self.disk.observer.transaction(Some(self.writes.len()));
        let mut reached = 0;
        let outcome = self.attempt(&mut reached).map_err(|problem| {
            let undone = recover::undo(self.scope, self.store, self.disk, reached);
            let mut diagnostics = undone.unwrap_or_else(|also| {
                vec![also.hint("the next `ctrl apply` or `ctrl rollback` finishes undoing this one")]
            });
            let is_whole = diagnostics.is_empty() && problem.hint.is_none();
            diagnostics.insert(0, if is_whole { problem.hint("nothing was changed") } else { problem });
            Failure { diagnostics }
        });
        if outcome.is_ok() {
            // Committed: what follows is tidying, and the next apply does it if this one cannot.
            let _ = self.disk.flush(&self.store.history());
            let _ = prune::prune(self.store, self.disk, &self.ledger_objects);
        }
        self.disk.observer.transaction(None);
        outcome
    }

    /// Counts in `reached` the writes that may have taken effect.
    fn attempt(&mut self, reached: &mut usize) -> Result<()> {
        let (store, disk) = (self.store, self.disk);
        for folder in [store.objects(), store.history()] {
            disk.private_folder(&store.top, &folder)?;
        }
        let token = format!("{:x}{:x}", self.summary.time, std::process::id());
        let staged = self.staging_places(&token);
        self.write_journal(token)?;
        let kept = self.prepare(&staged)?;

        let backups = self.writes.iter().filter(|write| write.backup);
        let backups: Vec<_> = backups.flat_map(|write| write.before.files(&self.backup_of(write))).collect();
        let built = self.writes.iter().zip(&staged).flat_map(|(write, staged)| match &write.after {
            Snapshot::Link(_) => Vec::new(),
            Snapshot::File { .. } => vec![staged.path.clone()],
            folder => folder.files(&staged.path).into_iter().map(|(file, _)| file).collect(),
        });
        let files = built.chain(kept).chain(backups.into_iter().map(|(file, _)| file));
        self.flush(files.chain([store.staging_journal()]), &staged)?;
        disk.put(&store.staging_journal(), &store.journal())?;
        disk.flush(&store.folder)?;

        for with_carried in staged.chunk_by(|_, next| next.is_carried) {
            let swapped =
                check_cancelled(disk).and_then(|()| self.swap(&self.writes[*reached], &with_carried[0].path));
            // A swap that lost a race has left its path to the winner.
            if !swapped.as_ref().is_err_and(|problem| problem.code == RACE) {
                *reached += with_carried.len();
            }
            swapped?;
        }
        self.flush(self.writes.iter().map(|write| paths::parent(&write.path).to_owned()), &staged)?;
        if self.is_generation {
            disk.put(&store.journal(), &history::path(store, self.summary.number))
        } else {
            disk.discard(&store.journal())
        }
    }

    fn staging_places(&self, token: &str) -> Vec<Staged> {
        let mut new_folders: HashMap<&str, Utf8PathBuf> = HashMap::new();
        let mut places = Vec::with_capacity(self.writes.len());
        for (index, write) in self.writes.iter().enumerate() {
            let staged = match (new_folders.get(paths::parent(&write.path).as_str()), write.path.file_name())
            {
                (Some(folder), Some(name)) => Staged { path: folder.join(name), is_carried: true },
                _ => Staged { path: temporary(&write.path, token, index), is_carried: false },
            };
            if write.after.is_folder() {
                new_folders.insert(write.path.as_str(), staged.path.clone());
            }
            places.push(staged);
        }
        places
    }

    fn write_journal(&mut self, token: String) -> Result<()> {
        let swap = |write: &Write| Swap {
            path: self.scope.spell(&write.path),
            before: write.before.clone(),
            after: write.after.clone(),
        };
        let swaps = self.writes.iter().map(swap).collect();
        let body = Body {
            token,
            swaps,
            about_before: self.about_before.clone(),
            moves: std::mem::take(&mut self.moves),
        };
        self.disk.create_file(&self.store.staging_journal(), PRIVATE_FILE, |file| {
            history::write(&self.summary, &body, BufWriter::with_capacity(1 << 16, file))
        })
    }

    fn backup_of(&self, write: &Write) -> Utf8PathBuf {
        self.store.backup(self.summary.number, &self.scope.spell(&write.path))
    }

    /// Gives the objects that it stored.
    fn prepare(&self, staged: &[Staged]) -> Result<Vec<Utf8PathBuf>> {
        let stager = Stager { disk: self.disk, store: self.store };
        let replaced = self.writes.iter().flat_map(|write| write.before.files(&write.path));
        let replaced: BTreeMap<_, _> = replaced.map(|(path, hash)| (hash, path)).collect();
        Vec::from_iter(&replaced).into_par_iter().with_min_len(BATCH).try_for_each(|(hash, path)| {
            check_cancelled(self.disk)?;
            stager.keep(path, *hash)
        })?;
        let originals = || self.writes.iter().filter_map(|write| write.original.as_deref());
        originals().try_for_each(|(original, data)| stager.store(original.digest(), data))?;
        for write in self.writes.iter().filter(|write| write.backup) {
            stager.back_up(&self.backup_of(write), &write.before)?;
        }

        let build = |(write, staged): (&Write, &Staged)| {
            check_cancelled(self.disk)?;
            stager.build(&staged.path, &write.after, write.data.as_ref()).map_err(|mut problem| {
                problem.message =
                    problem.message.replace(staged.path.as_str(), &self.scope.spell(&write.path));
                problem
            })?;
            if let (Snapshot::File { .. }, Snapshot::File { .. }) = (&write.before, &write.after)
                && let Some(old) = paths::inspect(&write.path)?
            {
                platform::inherit_owner(&staged.path, &old);
            }
            self.disk.observer.prepared_one();
            Ok::<_, Diagnostic>(())
        };
        self.writes.iter().zip(staged).filter(|(write, _)| write.after.is_folder()).try_for_each(build)?;
        let all = self.writes.par_iter().zip(staged).with_min_len(BATCH);
        all.filter(|(write, _)| !write.after.is_folder()).try_for_each(build)?;
        let stored = replaced.into_keys().chain(originals().map(|(original, _)| original.digest()));
        Ok(stored.map(|hash| self.store.object(hash)).collect())
    }

    /// Makes `paths` durable: one by one if they are few, or else each file system that is written to.
    fn flush(&self, paths: impl Iterator<Item = Utf8PathBuf>, staged: &[Staged]) -> Result<()> {
        if self.writes.len() > MOST_SINGLE_FLUSHES {
            let tops =
                staged.iter().filter(|staged| !staged.is_carried).map(|staged| paths::parent(&staged.path));
            let folders: BTreeSet<_> =
                tops.chain([self.store.folder.as_path()]).map(Utf8Path::as_str).collect();
            let device = |folder: &str| Some(platform::stamp(&std::fs::metadata(folder).ok()?).device);
            let systems: BTreeMap<_, _> =
                folders.into_iter().filter_map(|folder| Some((device(folder)?, folder))).collect();
            let mut is_done = true;
            for folder in systems.into_values().map(Utf8Path::new) {
                is_done &= self.disk.step("flush", folder, || platform::flush_file_system(folder))?;
            }
            if is_done {
                return Ok(());
            }
        }
        let paths: BTreeSet<_> = paths.chain([self.store.objects()]).collect();
        paths.iter().try_for_each(|path| self.disk.flush(path))
    }

    /// The old thing ends up under the temporary name, where it is checked again: an edit that
    /// slipped in after the first check is swapped back, not lost.
    fn swap(&self, write: &Write, temporary: &Utf8Path) -> Result<()> {
        let (disk, path) = (self.disk, &write.path);
        // With no folder yet, there is nobody to lock out.
        let lock = write.lock.as_deref().filter(|lock| paths::parent(lock).is_dir());
        let _lock = lock.map(|lock| SharedLock::take(lock, disk)).transpose()?;
        let done = |is_done| if is_done { Ok(()) } else { Err(race(path)) };
        match (&write.before, &write.after) {
            (Snapshot::Absent, _) => return done(disk.rename(temporary, path, Rename::Fresh)?),
            (Snapshot::Folder { children, .. }, Snapshot::Absent) if children.is_empty() => {
                return disk.remove_empty(path);
            }
            _ => done(Snapshot::take(path)? == write.before)?,
        }
        let how = if write.after.is_absent() { Rename::Fresh } else { Rename::Exchange };
        done(match how {
            Rename::Fresh => disk.rename(path, temporary, how)?,
            Rename::Exchange => disk.rename(temporary, path, how)?,
        })?;
        if Snapshot::take(temporary)? != write.before {
            disk.rename(temporary, path, how)?;
            return Err(race(path));
        }
        disk.discard(temporary)
    }
}

/// Below this many files, handing work to another thread costs more than it saves.
const BATCH: usize = 32;
