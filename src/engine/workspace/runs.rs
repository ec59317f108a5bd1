//! Which `run` nodes are due, and running them.

use std::io::Write;
use std::process::Stdio;

use camino::Utf8Path;
use walkdir::WalkDir;

use super::{Declaration, PlanContext, Workspace};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::Digest;
use crate::base::log;
use crate::base::{codes, paths, platform};
use crate::engine::apply::Observer;
use crate::engine::model::Slot;
use crate::engine::plan::{Action, Change, Outcome, Side, State};
use crate::engine::resource::Run;
use crate::engine::state::{About, Stamps, Trust};

#[derive(Clone)]
pub(super) struct DueRun {
    pub unit: usize,
    pub run: Run,
}

impl Workspace {
    /// The commands that are due, in the graph's order. Each is also added to the changes.
    pub(super) fn due_runs(
        &self,
        context: &PlanContext,
        declaration: &Declaration,
        about: &About,
        outcome: &mut Outcome,
    ) -> Result<Vec<DueRun>> {
        let trust = if declaration.runs().any(|(_, run)| run.grant.is_some()) {
            Trust::load(&self.store)?
        } else {
            None
        };
        let mut due = Vec::new();
        for (unit, run) in declaration.runs() {
            if let Some(grant) =
                run.grant.as_ref().filter(|grant| !trust.as_ref().is_some_and(|trust| trust.covers(grant)))
            {
                let (message, hint) =
                    (format!("skipped until trusted: {}", grant.what), "read it, then run `ctrl trust`");
                outcome
                    .diagnostics
                    .push(Diagnostic::warning(codes::TRUST_NEEDED, message).hint(hint).at(&run.origin));
                continue;
            }
            let watched = run.watched.iter().map(|path| paths::resolve(path)).collect::<Result<Vec<_>>>()?;
            let is_written = outcome
                .writes
                .iter()
                .any(|write| watched.iter().any(|path| paths::is_within(&write.path, path)));
            let state = match about.runs.get(&run.id) {
                None => State::Missing,
                Some(last) if is_written || *last != fingerprint(run, &context.stamps)? => State::Stale,
                Some(_) if run.is_always_due => State::Stale,
                Some(_) => continue,
            };
            outcome.changes.push(Change {
                origin: Some(run.origin.clone()),
                is_drift: !self.scope.is_project && !run.is_always_due,
                after: Side::Text(run.command_line()),
                ..Change::new(Run::place(&run.id), Slot::Whole, state, Action::Run)
            });
            due.push(DueRun { unit, run: run.clone() });
        }
        Ok(due)
    }

    /// Runs a command, and gives what to remember of it.
    pub(super) fn execute(&self, run: &Run, observer: &dyn Observer) -> Result<Digest> {
        let failed = |cause: String| {
            Diagnostic::error(codes::RUN_FAILED, format!("run {:?} failed: {cause}", run.id))
                .hint("what was written before it stays; the next `ctrl apply` runs it again")
                .at(&run.origin)
        };
        let (program, args) =
            run.command.split_first().ok_or_else(|| failed("it has no command".to_owned()))?;
        let program = if program.contains('/') { run.folder.join(program) } else { program.into() };
        let script = run.script.as_ref().map(|text| self.write_script(text)).transpose()?;
        let mut command = self.machine.command(script.as_deref().map_or(program.as_std_path(), |path| path));
        // Its folder may be one that is yet to be made.
        let folder = run.folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(&run.folder);
        command.args(args).envs(run.env.iter().cloned()).current_dir(folder).stdin(Stdio::null());
        command.stdout(observer.command_output()).stderr(observer.command_output());
        let status = log::command(&mut command)
            .status()
            .map_err(|error| failed(format!("cannot start {program}: {error}")))?;
        if !status.success() {
            return Err(failed(status.to_string()));
        }
        fingerprint(run, &Stamps::load(self.store.stamps.clone(), self.scope.comparison()))
    }

    /// A private file that is deleted when it is dropped. The system's temporary folder may forbid programs.
    #[expect(clippy::disallowed_methods, reason = "a file of ctrl's own")]
    fn write_script(&self, text: &str) -> Result<tempfile::TempPath> {
        let mut file = tempfile::Builder::new().prefix("script-").tempfile_in(&self.store.top)?;
        let first_line = if text.starts_with("#!") { "" } else { "#!/bin/sh\n" };
        file.write_all([first_line, text].concat().as_bytes())?;
        platform::set_mode(&paths::utf8(file.path().to_owned())?, 0o700)?;
        Ok(file.into_temp_path())
    }
}

/// A hash of the command, and of all that it watches as that is on disk.
fn fingerprint(run: &Run, stamps: &Stamps) -> Result<Digest> {
    let mut parts: Vec<_> = run.command.iter().cloned().chain(run.inputs()).collect();
    for top in &run.watched {
        parts.push(String::new());
        parts.extend(if top.exists() { listing(top, stamps)? } else { Vec::new() });
    }
    Ok(Digest::of_parts(parts))
}

fn listing(top: &Utf8Path, stamps: &Stamps) -> Result<Vec<String>> {
    let mut parts = Vec::new();
    let real = paths::resolve(top)?;
    for entry in
        WalkDir::new(&real).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != ".git")
    {
        let path =
            paths::utf8(entry.map_err(|error| Diagnostic::error(codes::IO, error.to_string()))?.into_path())?;
        if let Some(metadata) = path.metadata().ok().filter(|found| found.is_file()) {
            parts.extend([
                paths::below(&path, &real).unwrap_or_default().to_owned(),
                stamps.digest(&path, &metadata)?.to_string(),
            ]);
        }
    }
    Ok(parts)
}
