//! Runs the project's checks for an attempt: on the base, on the agent's commits, and on those under the base's tests.

use std::collections::BTreeMap;

use super::attempt::Attempt;
use super::dirs::{self, SandboxDirs};
use super::issue::{CHANGES_TESTS, Issue};
use super::report::Verdict;
use super::weakening::TestChanges;
use super::{gate, lockfiles};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::process::Ending;
use crate::base::style::count;
use crate::engine::resource::command_line;
use crate::services::checks::Tally;

/// What came of running some commands in order.
#[derive(Clone, Default)]
pub(super) struct CheckRun {
    pub failure: Option<FailedCommand>,
    /// The counts, by job of `ctrl quality check`, or under no name for a runner that a `check` starts.
    tests: BTreeMap<String, Tally>,
}

#[derive(Clone)]
pub(super) struct FailedCommand {
    reason: String,
    output: String,
    is_setup: bool,
    /// Whether it gave a verdict on the code, so that a change to the code could mend it.
    is_verdict: bool,
}

impl CheckRun {
    /// How many tests ran on `base` and how many here, if here they are fewer.
    fn fewer_tests(&self, base: &Self) -> Option<(u64, u64)> {
        base.tests.iter().find_map(|(job, before)| {
            // The quality floor leaves out a job that the change cannot affect.
            let after = self.tests.get(job).map(|tally| tally.ran()).or(job.is_empty().then_some(0))?;
            (after < before.ran()).then_some((before.ran(), after))
        })
    }
}

impl Attempt<'_, '_> {
    /// Fails, before anything is spent, unless the checks pass on the base or this issue may be the one to mend them.
    pub fn require_sound_base(&mut self, issue: &Issue, is_named: bool) -> Result<(), Failure> {
        match self.base_run()?.failure {
            Some(failure) if !(failure.is_verdict && (is_named || issue.priority() == "bug")) => {
                Err(self.unsound_base(&failure).into())
            }
            _ => Ok(()),
        }
    }

    pub fn unsound_base(&self, failure: &FailedCommand) -> Diagnostic {
        let (code, when) = match failure.is_setup {
            true => (codes::SHFT_SETUP, "the setup failed before the agent started:"),
            false => (codes::SHFT_CHECK, "with no change at all,"),
        };
        let mut hint = lockfiles::hint(self.runner);
        if failure.is_verdict {
            hint += "; or, for an issue that is to mend this, label it `bug` or pass --issue";
        }
        Diagnostic::error(code, format!("{when} {}\n{}", failure.reason, failure.output).trim_end())
            .hint(hint)
    }

    /// Runs the checks on the base, once for each commit.
    fn base_run(&mut self) -> Result<CheckRun, Failure> {
        let (runner, base) = (self.runner, &self.current.base);
        if let Some(run) = runner.base_runs.borrow().get(base) {
            return Ok(run.clone());
        }
        self.journal.say("trying the checks on the base")?;
        let run = self.run_on(base, &gate::tests(&runner.project_backlog.settings))?;
        runner.base_runs.borrow_mut().insert(base.clone(), run.clone());
        Ok(run)
    }

    /// Why the agent's commits are not accepted, if they are not.
    pub fn check(
        &mut self,
        issue: &Issue,
        changes: &TestChanges,
    ) -> Result<Option<(Verdict, String)>, Failure> {
        let (settings, base) = (&self.runner.project_backlog.settings, &self.current.base);
        let run = self.run_on(&self.work.tip.clone(), &gate::checks(settings, Some(base)))?;
        self.report.test_count = run.tests.values().map(|tally| tally.ran()).reduce(|a, b| a + b);
        if let Some(failure) = &run.failure {
            if failure.is_setup {
                // A registry that has gone down fails the base's setup too.
                self.runner.base_runs.take();
            }
            if let Some(old) = self.base_run()?.failure {
                return Err(self.unsound_base(&old).into());
            }
            self.report.quote.clone_from(&failure.output);
            return Ok(Some((Verdict::Failed, failure.reason.clone())));
        }
        if !issue.has(CHANGES_TESTS)
            && let Some(weakening) = self.weakening(&run, changes)?
        {
            let advice = format!("if the issue calls for that, label it `{CHANGES_TESTS}`");
            return Ok(Some((Verdict::Weakened, format!("{weakening}; {advice}"))));
        }
        Ok((self.report.test_count == Some(0))
            .then(|| (Verdict::Failed, "the checks ran no test".to_owned())))
    }

    fn weakening(&mut self, run: &CheckRun, changes: &TestChanges) -> Result<Option<String>, Failure> {
        let base = self.base_run()?;
        if let Some((before, after)) = run.fewer_tests(&base) {
            return Ok(Some(format!(
                "the base runs {}, and this only {after}",
                count(before as usize, "test")
            )));
        }
        if base.tests.is_empty() && changes.drops_files {
            return Ok(Some("it deletes a file of tests".to_owned()));
        }
        let Some(commit) = changes.under_old_tests.as_ref().filter(|_| changes.plain_weakening.is_none())
        else {
            return Ok(changes.plain_weakening.clone());
        };
        self.journal.say("it changed tests or their scripts, so trying the base's on the new code")?;
        let old = self.run_on(commit, &gate::tests(&self.runner.project_backlog.settings))?;
        Ok(old.failure.map(|failure| {
            self.report.quote = failure.output;
            format!("with the base's tests and scripts, {}", failure.reason)
        }))
    }

    /// Runs the setup and `checks` at a commit, in a clone and a home that the agent never touched.
    fn run_on(&mut self, commit: &str, checks: &[Vec<String>]) -> Result<CheckRun, Failure> {
        let (runner, current) = (self.runner, self.current);
        let folder = self.journal.worker.dirs(current).with_file_name("checks");
        dirs::remove(&folder)?;
        let dirs = runner.prepare_dirs(&folder, &format!("shft/{}", current.issue), commit, &current.base)?;
        if commit != current.base
            && let Some(words) = gate::preparation(runner.project_backlog, &current.base)?
            && let (ending, _) = self.run(&dirs, &words, None, &mut |_| None)?
            && ending != Ending::Exited(0)
        {
            let message = format!("putting back the quality policy {ending}");
            return Err(Diagnostic::error(codes::SHFT_CHECK, message).into());
        }
        match self.set_up(&dirs)? {
            Some(failure) => Ok(CheckRun { failure: Some(failure), ..CheckRun::default() }),
            None => Ok(self.run_in_order(&dirs, checks)?),
        }
    }

    pub fn set_up(&mut self, dirs: &SandboxDirs) -> Result<Option<FailedCommand>> {
        let run = self.run_in_order(dirs, &lockfiles::setup(self.runner, &dirs.clone))?;
        Ok(run.failure.map(|failure| FailedCommand { is_setup: true, is_verdict: false, ..failure }))
    }

    fn run_in_order(&mut self, dirs: &SandboxDirs, commands: &[Vec<String>]) -> Result<CheckRun> {
        /// What a shell exits with if it cannot start a program.
        const NOT_STARTED: [i32; 2] = [126, 127];

        let mut run = CheckRun::default();
        for words in commands {
            let command = command_line(words);
            self.journal.say(&format!("running `{command}`"))?;
            let (ending, tail) = self.run(dirs, words, None, &mut |line| {
                if let Some((job, tally)) = Tally::of_line(&line.text) {
                    *run.tests.entry(job).or_default() += tally;
                }
                None
            })?;
            if ending != Ending::Exited(0) {
                let reason = self.runner.redactor.text(&format!("`{command}` {ending}"));
                let is_verdict = matches!(ending, Ending::Exited(code) if !NOT_STARTED.contains(&code));
                run.failure =
                    Some(FailedCommand { reason, output: tail.text(), is_setup: false, is_verdict });
                break;
            }
        }
        Ok(run)
    }
}
