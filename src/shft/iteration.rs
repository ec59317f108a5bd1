//! One claimed issue, from the attempt to the end of its claim.

use super::attempt::{Attempt, Terms};
use super::bundle::Work;
use super::claim::{self, Lease};
use super::delivery::Delivery;
use super::journal::Journal;
use super::patience::patiently;
use super::queue::QueuedIssue;
use super::report::{Report, Verdict};
use super::review;
use super::runner::Runner;
use super::worker::Current;
use crate::base::diagnostic::{Diagnostic, Failure};

pub(super) struct Iteration<'a, 'j> {
    pub runner: &'a Runner<'a>,
    pub journal: &'a mut Journal<'j>,
    pub entry: &'a QueuedIssue,
    pub lease: Lease<'j>,
    pub report: Report,
    pub terms: Terms,
}

type Outcome = Result<(), Failure>;

fn cause(outcome: &Outcome) -> Option<&Diagnostic> {
    outcome.as_ref().err()?.diagnostics.first()
}

fn is_lost(outcome: &Outcome) -> bool {
    cause(outcome).is_some_and(claim::is_lost)
}

impl<'j> Iteration<'_, 'j> {
    /// Works on the issue and ends its claim. An error ends the loop.
    pub fn run(mut self) -> (Report, Outcome) {
        let issue = &self.entry.issue;
        (self.report.issue, self.report.title) = (issue.id.clone(), self.runner.redactor.text(&issue.title));
        self.journal.worker.status.iteration += 1;
        let has_passed_before = self.lease.claim.record.commit.is_some();
        let mut outcome = match has_passed_before {
            true => self.delivery().propose(issue, &[]).map_err(Into::into),
            false => self.attempt_and_settle(),
        };
        if is_lost(&outcome) {
            self.blame(Verdict::Lost, &outcome);
            outcome = Ok(());
        } else if self.report.result == Verdict::Passed {
            // It passed, and could not be delivered.
            self.blame(Verdict::Interrupted, &outcome);
        }
        let saved = review::save(&self.report, self.journal.project.now());
        let said = self.journal.conclude(&self.report);
        (self.report, outcome.and(said.and(saved).map_err(Into::into)))
    }

    fn delivery(&mut self) -> Delivery<'_, 'j, 'j> {
        Delivery {
            runner: self.runner,
            journal: self.journal,
            lease: &mut self.lease,
            report: &mut self.report,
        }
    }

    fn blame(&mut self, verdict: Verdict, outcome: &Outcome) {
        let Some(problem) = cause(outcome) else { return };
        let reason = self.runner.redactor.text(problem.message.lines().next().unwrap_or_default());
        (self.report.result, self.report.reason) = (verdict, Some(reason));
    }

    fn attempt_and_settle(&mut self) -> Outcome {
        let (mut work, issue) = (Work::default(), &self.entry.issue);
        let made = self.attempt(&mut work);
        self.blame(Verdict::Interrupted, &made);
        let base = self.journal.worker.status.current.as_ref().map(|current| current.base.clone());
        let base = base.unwrap_or_default();
        let shown = review::save_diff(self.runner, &self.report, &base, &work).map_err(Into::into);
        let settled = match is_lost(&made) {
            true => made.clone(),
            false => self.delivery().settle(issue, &work, &base).map_err(Into::into),
        };
        if let Some(kept) = work.kept.as_ref().filter(|_| work.has_strays || self.report.branch.is_none()) {
            self.journal
                .say(&format!("its work is kept in {}", self.journal.project.machine.abbreviate(kept)))?;
        }
        // Otherwise the next loop finishes this, as it would for a dead worker.
        if !work.is_in_clone && (settled.is_ok() || is_lost(&settled)) {
            self.journal.worker.clear()?;
        }
        // The loop tells of a stop by itself.
        settled
            .and(shown)
            .and(made.or_else(|failure| if self.journal.must_stop_now() { Ok(()) } else { Err(failure) }))
    }

    fn attempt(&mut self, work: &mut Work) -> Outcome {
        let Self { runner, journal, entry, lease, report, terms } = self;
        let base = patiently(runner, journal, || runner.project_backlog.fetch_base())?;
        let (time, status) = (journal.project.now().strftime("%Y%m%d-%H%M%S"), &mut journal.worker.status);
        let current = Current {
            name: format!("{time}-{}-{}", status.id, status.iteration),
            issue: report.issue.clone(),
            title: report.title.clone(),
            base,
        };
        status.current = Some(current.clone());
        let records = current.records(journal.project)?;
        report.records = Some(records.to_string());
        journal.say(&format!(
            "#{} {} (attempt {})",
            current.issue, current.title, lease.claim.record.attempts
        ))?;
        Attempt {
            runner,
            journal,
            lease,
            report,
            current: &current,
            records,
            work,
            transcribed: 0,
            relay: None,
            terms: *terms,
        }
        .make(entry)
    }
}
