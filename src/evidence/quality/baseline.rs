//! The faults and figures that a project has accepted, so that only what is worse fails.

use std::collections::HashMap;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::policy::Policy;
use super::row::{Finding, Row};
use super::rules::{Measure, Profile};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::machine::Machine;
use crate::engine::state::read_versioned;
use crate::services::checks::project;

pub(crate) const BASELINE: &str = ".ctrl/quality-baseline.json";
const VERSION: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Baseline {
    version: u64,
    pub figures: Vec<Figure>,
    pub findings: Vec<Accepted>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Figure {
    rule: String,
    component: String,
    tool: Option<String>,
    value: f64,
}

#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Accepted {
    rule: String,
    file: Option<String>,
    fingerprint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<u64>,
}

impl Baseline {
    pub(super) fn load(root: &Utf8Path) -> Result<Self> {
        let loaded = read_versioned(&root.join(BASELINE), VERSION);
        let fix = |problem: Diagnostic| match problem.code {
            codes::STATE_NEWER_VERSION => problem,
            _ => problem.hint("restore it with git, or remove it and run `ctrl quality baseline`"),
        };
        Ok(loaded.map_err(fix)?.unwrap_or_default())
    }

    pub(super) fn figure(&self, rule: &str, component: &str, tool: &str) -> Option<f64> {
        let is_it = |figure: &&Figure| {
            figure.rule == rule && figure.component == component && figure.tool.as_deref() == Some(tool)
        };
        self.figures.iter().find(is_it).map(|figure| figure.value)
    }

    /// Removes the findings that are accepted, and counts them. An entry accepts one finding that is no worse.
    pub(super) fn accept(&self, rule: &str, findings: &mut Vec<Finding>) -> usize {
        let mut left: HashMap<&str, Vec<_>> = HashMap::new();
        for entry in self.findings.iter().filter(|entry| entry.rule == rule) {
            left.entry(&entry.fingerprint).or_default().push(entry.value);
        }
        let mut take = |finding: &Finding| {
            let values = left.get_mut(finding.fingerprint.as_deref()?)?;
            Some(values.remove(values.iter().position(|value| finding.value <= *value)?))
        };
        let before = findings.len();
        findings.retain(|finding| take(finding).is_none());
        before - findings.len()
    }

    /// Replaces the entries of the rules that ran with what they found.
    pub(super) fn record(&mut self, rows: &[Row], policy: &Policy, profile: Profile) -> Result<()> {
        let is_kept = |id: &str| policy.rule(id).is_ok_and(|rule| !rule.applies(profile));
        self.version = VERSION;
        self.figures.retain(|figure| is_kept(&figure.rule));
        self.findings.retain(|entry| is_kept(&entry.rule));
        for row in rows {
            let rule = policy.rule(row.rule)?.rule;
            if let (Measure::TotalCoverage | Measure::Duplication, Some(value)) = (rule.measure, row.value) {
                let (component, tool) = (row.component.clone(), row.tool.clone());
                self.figures.push(Figure { rule: row.rule.to_owned(), component, tool, value });
            } else if rule.takes_baseline {
                self.findings.extend(row.findings.iter().filter_map(|finding| {
                    let (file, fingerprint) = (finding.file.clone(), finding.fingerprint.clone()?);
                    Some(Accepted { rule: row.rule.to_owned(), file, fingerprint, value: finding.value })
                }));
            }
        }
        self.findings.sort();
        self.figures.sort_by(|a, b| (&a.rule, &a.component).cmp(&(&b.rule, &b.component)));
        Ok(())
    }

    pub(super) fn save(&self, machine: &Machine, root: &Utf8Path) -> Result<(), Failure> {
        let text = serde_json::to_string_pretty(self).map_err(std::io::Error::from)? + "\n";
        project::replace(machine, root, BASELINE, &text)
    }
}
