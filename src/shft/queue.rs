//! The open issues in working order, each with the reason why it can or cannot be taken.

use serde::Serialize;

use super::backlog::Backlog;
use super::claim::{Claim, Claims, State};
use super::issue::{Issue, UNATTENDED, WATCHED};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::style::count;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Readiness {
    Ready,
    Claimed,
    Review,
    Blocked,
    Failed,
    Assigned,
    /// It is not labelled for an unattended agent.
    Attended,
    Untrusted,
}

impl Readiness {
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

#[derive(Clone, Serialize)]
pub(crate) struct QueuedIssue {
    #[serde(flatten)]
    pub issue: Issue,
    pub priority: &'static str,
    pub standing: Readiness,
    /// Why it stands so.
    pub detail: String,
    pub attempts: u32,
    #[serde(skip)]
    pub(super) claim: Claim,
}

impl QueuedIssue {
    pub(super) fn not_ready(&self) -> Diagnostic {
        let Self { issue, standing, detail, .. } = self;
        Diagnostic::error(
            codes::SHFT_NOT_READY,
            format!("#{} is not ready: {} ({detail})", issue.id, standing.name()),
        )
    }
}

pub(super) struct Rules<'a> {
    pub backlog: &'a dyn Backlog,
    pub most_attempts: u32,
    /// Whether a person watches, so that an issue needs no label.
    pub is_watched: bool,
}

impl Rules<'_> {
    pub fn queue(&self, mut issues: Vec<Issue>, mut claims: Claims) -> Result<Vec<QueuedIssue>> {
        issues.sort_by_cached_key(Issue::order);
        let entry = |issue: Issue| {
            let claim = claims.remove(&issue.id).unwrap_or_default();
            let (standing, detail) = self.judge(&issue, &claim)?;
            Ok(QueuedIssue {
                priority: issue.priority(),
                standing,
                detail,
                attempts: claim.record.attempts,
                claim,
                issue,
            })
        };
        issues.into_iter().map(entry).collect()
    }

    fn judge(&self, issue: &Issue, claim: &Claim) -> Result<(Readiness, String)> {
        let record = &claim.record;
        let has_passed = record.commit.is_some();
        Ok(if record.is_held_at(self.backlog.now()) {
            (Readiness::Claimed, format!("worker {}", record.worker))
        } else if record.state == State::Done && record.place != issue.place {
            (Readiness::Review, format!("as {}; if this is new, run `shft retry {}`", record.place, issue.id))
        } else if record.state == State::Done {
            (Readiness::Review, record.note.clone())
        } else if !self.is_watched && issue.has(WATCHED) {
            (Readiness::Attended, format!("labelled {WATCHED}"))
        } else if !self.is_watched && !issue.has(UNATTENDED) {
            (Readiness::Attended, format!("not labelled {UNATTENDED}"))
        } else if !self.backlog.has_trusted_author(issue)? {
            (Readiness::Untrusted, "its author has no write access".to_owned())
        } else if !issue.blockers.is_empty() {
            (Readiness::Blocked, format!("by {}", issue.blockers.join(", ")))
        } else if !issue.assignees.is_empty() {
            (Readiness::Assigned, format!("to {}", issue.assignees.join(", ")))
        } else if !self.is_watched && !has_passed && record.attempts >= self.most_attempts {
            let attempts = count(record.attempts as usize, "attempt");
            (Readiness::Failed, format!("{attempts}; `shft retry {}` allows more", issue.id))
        } else {
            (Readiness::Ready, String::new())
        })
    }
}
