//! What a check learns from the files as they were before the change.

use camino::{Utf8Path, Utf8PathBuf};

use super::change::Change;
use super::{Configured, Project, Request, Row, State, Verdict, source};
use crate::base::diagnostic::Result;
use crate::base::{digest, git, paths};
use crate::services::checks::{Job, unrun};

impl Project<'_> {
    fn earlier(&self, change: &Change, file: &Utf8Path) -> Option<Vec<u8>> {
        let name = format!("{}:./{}", change.fork.as_ref()?, paths::below(file, self.root)?);
        git::file_at(git::command(self.machine, self.root), &name).ok()?
    }

    /// Takes from a job the files that the project keeps from its tools, apart from those that passed it before.
    pub(super) fn spare_unwanted(&self, job: &mut Job, change: &Change, request: &Request) -> Result<()> {
        let mut spared = Vec::new();
        for file in job.files.iter().filter(|file| job.is_unwanted_for(file, self.root)) {
            let passed = |bytes: Vec<u8>| {
                let (name, limit) = (file.file_name().unwrap_or_default(), self.policy.time_for(job));
                self.with_runner(request.interrupted, |runner| runner.accepts(job, name, &bytes, limit))
            };
            if self.earlier(change, file).map(passed).transpose()? != Some(true) {
                spared.push(file.clone());
            }
        }
        job.files.retain(|file| !spared.contains(file));
        Ok(())
    }

    /// Gives a row to each entry point that the change has stopped from running tests, in place of its pass.
    pub(super) fn mark_lost_tests(
        &self,
        rows: &mut Vec<Row>,
        rule: &Configured,
        (change, changed): (&Change, &[Utf8PathBuf]),
        jobs: &[Job],
    ) {
        let earlier = |file: &Utf8Path| {
            Some(digest::plain_text(&String::from_utf8_lossy(&self.earlier(change, file)?)))
        };
        for (folder, tool) in unrun::lost_entry_points(changed, &earlier, jobs, &self.policy.choices) {
            let component = source::name(folder, self.root);
            let is_its = |row: &Row| {
                row.rule == rule.id && row.component == component && row.tool.as_deref() == Some(tool)
            };
            let speaks = |row: &Row| row.tests.is_some() || row.verdict != Some(Verdict::Pass);
            let is_deleted = !self.files.iter().any(|file| paths::is_within(file, folder));
            if is_deleted || rows.iter().any(|row| is_its(row) && speaks(row)) {
                continue;
            }
            rows.retain(|row| !is_its(row));
            rows.push(Row {
                component,
                tool: Some(tool.to_owned()),
                missing: rule.required.value,
                ..Row::new(rule, State::NotConfigured).because(unrun::STOPPED)
            });
        }
    }
}
