//! What a check found: a row for each rule and component. This is also the shape of `--json`.

use serde::Serialize;

use super::policy::Configured;
use super::rules::Level;
use crate::services::checks::{Tally, named};

named! {
    State {
        Checked = "checked",
        Unavailable = "unavailable",
        NotConfigured = "not_configured",
        Unsupported = "unsupported",
        NotApplicable = "not_applicable",
        NotTriggered = "not_triggered",
        Skipped = "skipped",
    }
}

named! {
    Verdict {
        Pass = "pass",
        Info = "info",
        Warn = "warn",
        Fail = "fail",
    }
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Finding {
    /// From the project's root.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub code: String,
    pub message: String,
    /// What was counted, for a rule with a limit.
    pub value: Option<u64>,
    /// Whether it only warns.
    pub advisory: bool,
    /// Stays when lines move. `None` for what no baseline may accept.
    pub fingerprint: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub rule: &'static str,
    /// A folder from the project's root.
    pub component: String,
    pub tool: Option<String>,
    /// The language that has no tool.
    pub language: Option<&'static str>,
    pub state: State,
    /// Only what was checked has one.
    pub verdict: Option<Verdict>,
    /// Whether it had to be measured, and was not.
    pub missing: bool,
    pub value: Option<f64>,
    pub limit: Option<f64>,
    pub detail: String,
    pub findings: Vec<Finding>,
    /// How many more findings the baseline accepts.
    pub accepted: usize,
    /// An excerpt of what a tool printed, where that is all there is to go by.
    pub output: String,
    /// How many tests the tool had, if it says.
    pub tests: Option<Tally>,
}

impl Row {
    pub(super) fn new(rule: &Configured, state: State) -> Self {
        Self {
            rule: rule.id,
            component: ".".to_owned(),
            tool: None,
            language: None,
            state,
            verdict: None,
            missing: state == State::Unavailable,
            value: None,
            limit: rule.limit(),
            detail: String::new(),
            findings: Vec::new(),
            accepted: 0,
            output: String::new(),
            tests: None,
        }
    }

    pub(super) fn because(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// A checked row. Findings in one that holds make it a warning.
    pub(super) fn judged(rule: &Configured, holds: bool, findings: Vec<Finding>) -> Self {
        let worst = match rule.level.value {
            Level::Error => Verdict::Fail,
            Level::Warning => Verdict::Warn,
            Level::Info | Level::Off => Verdict::Info,
        };
        let verdict = match holds {
            false => worst,
            true if findings.iter().any(|finding| finding.advisory) => worst.min(Verdict::Warn),
            true => Verdict::Pass,
        };
        Self { verdict: Some(verdict), findings, ..Self::new(rule, State::Checked) }
    }
}
