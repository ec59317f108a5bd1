//! What sources add to a declaration and to its plan: warnings, and the lock's write.

use super::commit::replace;
use super::declare::is_fanout;
use super::{Declaration, Options, Workspace};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths};
use crate::engine::model::{Mode, Slot, Snapshot, Write};
use crate::engine::plan::{Action, Change, Outcome, Side, State};
use crate::engine::source::git::{Lock, Request};

impl Options {
    pub(super) fn request(&self) -> Request {
        Request { locked: self.locked, offline: self.offline, ..Request::default() }
    }
}

impl Declaration {
    /// Whether a node has read this file, or the folder that holds it.
    pub fn uses(&self, file: &camino::Utf8Path) -> bool {
        let mut reads = self.units.iter().flat_map(|unit| &unit.lowered.reads.all);
        reads.any(|read| read.is_source && read.covers(file))
    }

    /// Whether a node has looked for something at, above or below this path.
    fn looks_at(&self, path: &camino::Utf8Path) -> bool {
        let mut reads = self.units.iter().flat_map(|unit| &unit.lowered.reads.all);
        reads.any(|read| read.covers(path) || paths::is_within(&read.path, path))
    }

    /// Whether a file of a source is installed, or decides what is.
    pub fn takes(&self, file: &camino::Utf8Path) -> bool {
        self.uses(file) || self.files.iter().any(|kdl| kdl == file)
    }

    /// Warns of hidden text and of withheld sources, and empties the nodes that lack a source.
    pub(super) fn review_sources(&mut self, problems: &mut Vec<Diagnostic>) {
        let is_used = |file: &camino::Utf8Path| self.takes(file);
        problems.extend(self.sources.mounts.iter().filter_map(|mount| mount.hidden_text(is_used)));
        problems.extend(self.sources.mounts.iter().flat_map(|mount| mount.gaps(|path| self.looks_at(path))));
        for (name, origin) in &self.sources.withheld {
            let message = format!("skipped until trusted: the local source `{name}`, and all that needs it");
            let warning = Diagnostic::warning(codes::SOURCE_UNTRUSTED, message);
            problems.push(warning.hint("run `ctrl trust` to let this project read it").at(origin));
        }
        if self.is_partial() {
            for unit in &mut self.units {
                // Fan-out joins all its sources in the same files.
                if unit.nodes.iter().any(is_fanout)
                    || unit
                        .lowered
                        .diagnostics
                        .iter()
                        .any(|problem| problem.code == codes::SOURCE_UNAVAILABLE)
                {
                    unit.lowered = Default::default();
                }
            }
        }
    }
}

impl Workspace {
    /// Adds what the lock lacks. The write has no place in the ledger, so a rollback leaves it.
    pub(super) fn plan_sources(
        &self,
        declaration: &Declaration,
        options: &Options,
        outcome: &mut Outcome,
    ) -> Result<()> {
        for (name, origin) in &declaration.sources.withheld {
            let change = Change::new(format!("@{name}"), Slot::Whole, State::Missing, Action::None);
            outcome.changes.push(Change {
                origin: Some(origin.clone()),
                reason: Some("not read until it is trusted"),
                ..change
            });
        }
        for name in declaration.waiting.keys() {
            let reason = match declaration.held.contains(name) {
                true => "stays at the version that you trusted, until `ctrl trust` allows its update",
                false => "its update adds something that needs `ctrl trust`",
            };
            let origin = declaration.sources.mount(name).map(|mount| mount.origin.clone());
            let change = Change::new(format!("@{name}"), Slot::Whole, State::Stale, Action::None);
            outcome.changes.push(Change { origin, reason: Some(reason), ..change });
        }
        let Some(lock) = declaration.sources.changed_lock() else { return Ok(()) };
        let path = paths::resolve(&Lock::path(&self.scope))?;
        if options.locked {
            let message = format!("{} is out of date", self.scope.display_source(&path));
            return Err(Diagnostic::error(codes::LOCK_MISSING, message)
                .hint("run `ctrl apply` without --locked, and commit the lock"));
        }
        let umask = self.machine.umask;
        let Some(write) = replace(path.clone(), Some(lock.text()), Mode::PLAIN.bits(None, umask))? else {
            return Ok(());
        };
        let folder = paths::parent(&path);
        if !folder.exists() && !outcome.writes.iter().any(|write| write.path == folder) {
            let made = Snapshot::empty_folder(0o777 & !umask);
            outcome.writes.push(Write::new(folder.to_owned(), Snapshot::Absent, made, None));
        }
        let (state, action) = match write.before.is_absent() {
            true => (State::Missing, Action::Create),
            false => (State::Stale, Action::Update),
        };
        let mode = write.after.file_mode().unwrap_or_default();
        outcome.changes.push(Change {
            reason: Some(match declaration.sources.locks_only_trust() {
                true => "the lock records what you have trusted",
                false => "the manifest uses a source that is not locked yet",
            }),
            before: Side::on_disk(&write.before, &path),
            after: write.data.clone().map_or(Side::Nothing, |data| Side::File { data, mode }),
            ..Change::new(self.scope.display_path(&path), Slot::Whole, state, action)
        });
        outcome.changes.sort_by(|a, b| a.path.cmp(&b.path));
        outcome.writes.push(write);
        outcome.writes.sort_by(Write::order);
        Ok(())
    }
}

const SAMPLES: [&str; 6] = ["example", "examples", "samples", "templates", "test", "tests"];

/// The folders below `root` that have a lock of sources among these files, sorted. A sample's does not count.
pub(crate) fn with_locks<'f>(
    root: &camino::Utf8Path,
    files: impl Iterator<Item = &'f str>,
) -> Vec<camino::Utf8PathBuf> {
    let ending = format!("/{}/{}", crate::base::scope::PROJECT_STATE, Lock::NAME);
    let folders = files.filter_map(|file| file.strip_suffix(&ending));
    let is_sample = |name: &str| SAMPLES.contains(&name) || crate::engine::fanout::is_foreign_folder(name);
    let own = folders.filter(|folder| !folder.split('/').any(is_sample));
    std::collections::BTreeSet::from_iter(own).into_iter().map(|folder| root.join(folder)).collect()
}
