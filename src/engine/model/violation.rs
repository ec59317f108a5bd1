//! Something that a policy does not allow.

use camino::Utf8PathBuf;

use crate::base::diagnostic::{Diagnostic, Origin, Severity};

/// Its texts quote nothing from a client's file that could be a secret.
#[derive(Clone)]
pub(crate) struct Violation {
    pub code: &'static str,
    /// The policy's level, or `Note` if an exception covers it.
    pub severity: Severity,
    /// The name of the rule's node.
    pub rule: &'static str,
    /// Where the policy says so.
    pub policy: Origin,
    /// As an exception names it: `server:docs`.
    pub subject: String,
    pub client: Option<String>,
    /// It need not exist.
    pub path: Utf8PathBuf,
    /// That path as messages spell it.
    pub file: String,
    pub line: usize,
    pub problem: String,
    pub fix: String,
    /// Whether it follows from the manifest, so that `apply` would write it or uphold it.
    pub is_declared: bool,
}

impl Violation {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether the two are one rule's objection to one thing.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.path, &self.subject, &self.client) == (&other.path, &other.subject, &other.client)
            && self.policy.file.path == other.policy.file.path
            && self.policy.span == other.policy.span
    }

    pub fn diagnostic(&self) -> Diagnostic {
        let message = format!("{}: {} (`{}` at {})", self.file, self.problem, self.rule, self.policy);
        let hint = (self.severity != Severity::Note).then(|| self.fix.clone());
        Diagnostic { severity: self.severity, hint, ..Diagnostic::error(self.code, message) }
    }
}
