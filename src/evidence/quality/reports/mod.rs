//! Reads the tools' reports into one shape. A report that is not in its format is an error, never an empty one.

mod coverage;
mod diff;
mod findings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use crate::base::digest;
use crate::services::checks::Format;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Report {
    pub findings: Vec<Found>,
    /// The files that the tool was given, and says that it did not read.
    pub ignored: Vec<String>,
    pub coverage: Vec<(String, Covered)>,
    /// Each mutant that could be built, and whether the tests caught it.
    pub mutants: Vec<(Found, bool)>,
    /// What a formatter would rewrite: a file as it spells it, and the lines. They are none where it would only add some.
    pub rewrites: Vec<(String, Range<usize>)>,
    pub percent: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Found {
    /// As the tool spells it. Empty if there is none.
    pub file: String,
    pub line: usize,
    pub code: String,
    pub message: String,
    pub weight: Weight,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Weight {
    /// The project has told its tool not to fail on this.
    Advice,
    #[default]
    Fault,
    /// The tool could not read the code.
    Fatal,
}

/// Whether each line was run, and each branch taken.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Covered {
    pub lines: BTreeMap<usize, bool>,
    /// By line and name.
    pub branches: BTreeMap<(usize, String), bool>,
}

impl Report {
    pub fn read(format: Format, text: &str) -> Option<Self> {
        let text = &digest::plain_text(text);
        let json = || serde_json::from_str::<Value>(text).ok();
        let found = |findings| Self { findings, ..Self::default() };
        let covered = |coverage| Self { coverage, ..Self::default() };
        let mutated = |mutants| Self { mutants, ..Self::default() };
        Some(match format {
            Format::ExitCode => Self::default(),
            Format::Lines => found(findings::lines(text)),
            Format::Diff => Self { rewrites: diff::rewrites(text)?, ..Self::default() },
            Format::Sarif => found(findings::sarif(&json()?)?),
            Format::Cargo => found(findings::cargo(text)?),
            Format::Eslint => findings::eslint(&json()?)?,
            Format::Ruff => found(findings::ruff(&json()?)?),
            Format::Bandit => found(findings::bandit(&json()?)?),
            Format::Deptry => found(findings::deptry(&json()?)?),
            Format::Knip => found(findings::knip(&json()?)?),
            Format::Lcov => covered(coverage::lcov(text)?),
            Format::GoCover => covered(coverage::go(text)?),
            Format::Istanbul => covered(coverage::istanbul(&json()?)?),
            Format::CoveragePy => covered(coverage::coverage_py(&json()?)?),
            Format::Jscpd => findings::jscpd(&json()?)?,
            Format::Stryker => mutated(findings::stryker(&json()?)?),
            Format::CargoMutants => mutated(findings::cargo_mutants(&json()?)?),
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn number(value: &Value) -> usize {
    value.as_u64().and_then(|number| number.try_into().ok()).unwrap_or_default()
}
