//! `state/machines/`: how each machine stood when it last pushed. A file for each, so they never conflict.

use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::repository::Repository;
use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::limits;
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
        let (mut reports, mut warnings) = (Vec::new(), Vec::new());
        if files.is_empty() {
            return Ok((reports, warnings));
        }
        read_objects(repository.command(), objects, |index, content| {
            let mut bytes = Vec::new();
            content.take(limits::MANIFEST_BYTES).read_to_end(&mut bytes)?;
            match parse_versioned(files[index].1.as_ref(), &bytes, VERSION) {
                Ok(report) => reports.push(report),
                Err(problem) => {
                    warnings.push(Diagnostic { severity: Severity::Warning, hint: None, ..problem })
                }
            }
            Ok(())
        })?;
        Ok((reports, warnings))
    }
}
