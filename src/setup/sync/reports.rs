//! `state/machines/`: how each machine stood when it last pushed. A file for each, so they never conflict.

use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::repository::Repository;
use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::{limits, paths};
use crate::engine::plan::Plan;
use crate::engine::source::git::read_objects;
use crate::engine::state::{history, parse_versioned};
use crate::engine::workspace::Workspace;

pub(crate) const FOLDER: &str = "state/machines";
const VERSION: u64 = 1;

/// How one machine stands. It holds no time, so that a machine with no news makes no commit.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    version: u64,
    pub host: String,
    pub os: String,
    pub profile: String,
    /// The newest commit that it has applied, reports aside.
    pub commit: Option<String>,
    pub generation: u64,
    pub clean: usize,
    pub drifted: usize,
    pub conflicts: usize,
}

impl Report {
    /// How this machine stands by its plan. `setup_commit` is [`Repository::setup_commit`], if there is a repository.
    pub fn of(
        workspace: &Workspace,
        plan: &Plan,
        setup_commit: impl Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let store = &workspace.store;
        let last = history::numbers(store)?
            .pop()
            .map(|number| history::summary(&history::path(store, number)))
            .transpose()?;
        let applied = match &last {
            _ if plan.is_clean() => Some("HEAD"),
            Some(last) => last.commit.as_deref(),
            None => None,
        };
        let about = &plan.next.about;
        Ok(Self {
            version: VERSION,
            host: about.vars.get("host").cloned().unwrap_or_else(|| workspace.machine.host()),
            os: workspace.machine.os.to_owned(),
            profile: about.profile.clone(),
            commit: applied.and_then(setup_commit),
            generation: last.as_ref().map_or(0, |last| last.number),
            clean: plan.clean,
            drifted: plan.changes.iter().filter(|change| change.is_drift).count(),
            conflicts: plan.changes.iter().filter(|change| change.conflict).count(),
        })
    }

    pub fn path(&self, root: &Utf8Path) -> Utf8PathBuf {
        let name = self.host.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
        root.join(FOLDER).join(format!("{name}.json"))
    }

    pub fn text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    /// The reports in a commit, and a warning for each that cannot be read.
    pub fn all(repository: &Repository, commit: &str) -> Result<(Vec<Self>, Vec<Diagnostic>)> {
        let listing = repository.git(&["ls-tree", "-z", commit, &format!("{FOLDER}/")])?;
        let entries = listing.split_terminator('\0').filter_map(|record| record.split_once('\t'));
        let files: Vec<_> = entries.filter(|(_, path)| path.ends_with(".json")).collect();
        let objects = files.iter().map(|(facts, _)| facts.rsplit(' ').next().unwrap_or_default());
        let mut read = Vec::new();
        read_objects(repository.command(), objects, |index, content| {
            let mut bytes = Vec::new();
            content.take(limits::MANIFEST_BYTES).read_to_end(&mut bytes)?;
            read.push((files[index].1.to_owned(), bytes));
            Ok(())
        })?;
        Ok(Self::parsed(read))
    }

    /// As [`Self::all`], for the files on disk, which takes no call of git.
    pub fn checked_out(root: &Utf8Path) -> Result<(Vec<Self>, Vec<Diagnostic>)> {
        let mut read = Vec::new();
        for entry in paths::if_present(fs_err::read_dir(root.join(FOLDER)))?.into_iter().flatten() {
            let name = format!("{FOLDER}/{}", entry?.file_name().to_string_lossy());
            if name.ends_with(".json") {
                read.push((
                    name.clone(),
                    paths::read_limited(&root.join(name), limits::MANIFEST_BYTES)
                        .ok()
                        .flatten()
                        .unwrap_or_default(),
                ));
            }
        }
        read.sort();
        Ok(Self::parsed(read))
    }

    fn parsed(files: Vec<(String, Vec<u8>)>) -> (Vec<Self>, Vec<Diagnostic>) {
        let (mut reports, mut warnings) = (Vec::new(), Vec::new());
        for (name, bytes) in files {
            match parse_versioned(name.as_ref(), &bytes, VERSION) {
                Ok(report) => reports.push(report),
                Err(problem) => {
                    warnings.push(Diagnostic { severity: Severity::Warning, hint: None, ..problem })
                }
            }
        }
        (reports, warnings)
    }
}
