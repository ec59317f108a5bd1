//! Ends a claim: pushes the work, and opens the pull request or says on the issue why not.

use super::bundle::Work;
use super::claim::{self, Lease, Record, State};
use super::gate;
use super::issue::Issue;
use super::report::{Report, Verdict};
use super::runner::Runner;
use crate::base::diagnostic::Result;

pub(super) struct Delivery<'a, 'l> {
    pub runner: &'a Runner<'a>,
    pub lease: &'a mut Lease<'l>,
    pub report: &'a mut Report,
}

impl Delivery<'_, '_> {
    pub fn settle(&mut self, issue: &Issue, work: &Work, base: &str) -> Result<()> {
        if self.report.result == Verdict::Passed {
            let passed = Record { commit: Some(work.tip.clone()), ..self.lease.claim.record.clone() };
            if self.push(passed, &format!("shft/{}", issue.id), &work.tip)? {
                return self
                    .propose(issue, &gate::spelled_checks(&self.runner.project_backlog.settings, base));
            }
            self.report.result = Verdict::Failed;
            self.release(&Work::default())?;
        } else {
            self.release(work)?;
        }
        let attempts = self.lease.claim.record.attempts;
        if self.report.result == Verdict::Interrupted {
            return Ok(());
        }
        self.lease.backlog.note(
            issue,
            &self.report.for_issue(attempts, attempts >= self.runner.project_backlog.settings.attempts),
        )
    }

    /// Offers the claim's branch for review. If that fails, the next worker finds the branch and tries again.
    pub fn propose(&mut self, issue: &Issue, checks: &[String]) -> Result<()> {
        let record = self.lease.claim.record.clone();
        let (branch, text) =
            (record.branch.clone(), self.report.for_review(self.runner.agent_name(), checks));
        let base = self.runner.project_backlog.base()?;
        let proposed = self.lease.backlog.propose(issue, branch.as_deref().unwrap_or_default(), &base, &text);
        (self.report.result, self.report.branch) = (Verdict::Passed, branch);
        let Ok(place) = proposed else {
            self.report.result = Verdict::Interrupted;
            self.report.reason = Some("it passed, but no pull request could be opened".to_owned());
            let _ = self.lease.write(Record { state: State::Free, ..record }, None);
            return proposed.map(drop);
        };
        self.report.review = Some(place.clone());
        self.lease.write(Record { state: State::Done, note: place, ..record }, None)
    }

    /// Frees the issue, with the work on a branch of its own.
    pub fn release(&mut self, work: &Work) -> Result<()> {
        let mut record = Record { state: State::Free, ..self.lease.claim.record.clone() };
        if self.report.result == Verdict::Interrupted {
            record.attempts = record.attempts.saturating_sub(1);
        } else {
            record.note = self.report.explanation();
        }
        let name = format!("shft/{}-unfinished", self.lease.id);
        if let Some(commit) = &work.pushable_commit
            && self.push(record.clone(), &name, commit)?
        {
            return Ok(());
        }
        self.lease.write(record, None)
    }

    /// `false` if the branch is refused, as GitHub does when it changes a workflow. The report then says why.
    fn push(&mut self, record: Record, name: &str, commit: &str) -> Result<bool> {
        let branch = self.lease.host_repo.free_branch(&self.lease.backlog.remote()?, name)?;
        match self.lease.write(Record { branch: Some(branch.clone()), ..record }, Some((&branch, commit))) {
            Ok(()) => self.report.branch = Some(branch),
            Err(problem) if claim::is_lost(&problem) => return Err(problem),
            Err(problem) => {
                let refusal =
                    format!("its work could not be pushed: {}", self.runner.redactor.text(&problem.message));
                let reasons: Vec<_> = self.report.reason.take().into_iter().chain([refusal]).collect();
                self.report.reason = Some(reasons.join("; "));
            }
        }
        Ok(self.report.branch.is_some())
    }
}
