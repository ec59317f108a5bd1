//! How one repository stands.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::machine::Machine;
use crate::engine::model::Violation;
use crate::engine::source::git::Lock;
use crate::engine::workspace::Options;

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Pack {
    pub name: String,
    /// The tag or branch that is locked, or else the start of the commit.
    pub version: String,
    pub commit: String,
}

#[derive(Default)]
pub(crate) struct Standing {
    pub packs: Vec<Pack>,
    /// The files that are not as declared. `None` if that could not be found out.
    pub drift: Option<Vec<String>>,
    pub violations: Vec<Violation>,
    /// With the warnings, if they are to count.
    pub errors: Vec<Diagnostic>,
    /// The projects inside it that take one of its packs.
    pub nested: Vec<Utf8PathBuf>,
}

pub(super) fn packs(lock: &Lock) -> Vec<Pack> {
    let sources = lock.sources.iter();
    sources
        .map(|(name, locked)| Pack {
            name: name.clone(),
            version: locked.label().map_or_else(|| format!("{:.12}", locked.commit), str::to_owned),
            commit: locked.commit.clone(),
        })
        .collect()
}

/// What `ctrl drift` would find there.
pub(crate) fn standing(machine: &Machine, folder: &Utf8Path, options: &Options) -> Standing {
    let workspace = match super::project(machine, folder) {
        Ok(workspace) => workspace,
        Err(problem) => return Standing { errors: vec![problem], ..Standing::default() },
    };
    let lock = Lock::load(&workspace.scope).unwrap_or_default();
    let packs = packs(&lock);
    let has_manifest = workspace.scope.manifest.exists();
    let planned =
        if has_manifest { workspace.plan_in_full(options) } else { Err(Failure::from(super::no_manifest())) };
    let (mut plan, mut nested) = match planned {
        Ok(planned) => (planned.plan, planned.nested),
        Err(failure) => {
            let mut errors = Vec::from_iter(failure.diagnostics.into_iter().filter(Diagnostic::is_error));
            let violations = workspace.plan_of_violations(options).map(|plan| plan.violations);
            return Standing {
                packs,
                drift: None,
                violations: violations.unwrap_or_else(|failure| {
                    errors.extend(failure.diagnostics.into_iter().filter(|_| !has_manifest));
                    Vec::new()
                }),
                errors,
                nested: Vec::new(),
            };
        }
    };
    nested.retain(|folder| {
        let inner = super::project(machine, folder).and_then(|inner| Lock::load(&inner.scope));
        inner.is_ok_and(|inner| super::shares_a_pack(&lock, &inner))
    });
    plan.drop_commands();
    let mut drift: Vec<_> =
        plan.changes.iter().filter(|change| change.is_drift).map(|change| change.path.clone()).collect();
    drift.dedup();
    drift.extend(plan.is_interrupted.then(|| "an interrupted run".to_owned()));
    plan.diagnostics
        .retain(|warning| options.strict && warning.severity == crate::base::diagnostic::Severity::Warning);
    Standing { packs, drift: Some(drift), violations: plan.violations, errors: plan.diagnostics, nested }
}
