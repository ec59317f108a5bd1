//! Whether the project and the home are as their manifests declare.

use super::{Findings, Subject};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, Result, Severity};
use crate::base::style::count;
use crate::engine::workspace::survey::SURVEY_CODES;
use crate::engine::workspace::{Options, Selection, Workspace};

const MOST_PATHS_NAMED: usize = 3;

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let open = |selection: &Selection| Workspace::open(subject.machine.clone(), selection);
    let selected = match open(&subject.selection) {
        Ok(workspace) => workspace,
        Err(Failure { mut diagnostics }) => {
            let absent = diagnostics.iter_mut().filter(|problem| problem.code == codes::MANIFEST_NOT_FOUND);
            absent.for_each(|problem| problem.severity = Severity::Warning);
            return Ok(Some(diagnostics));
        }
    };
    // A project needs no home manifest.
    let wants_home = selected.scope.is_project && !subject.in_ci;
    let home = wants_home.then(|| open(&Selection { manifest: None, global: true }).ok()).flatten();
    let findings = [selected]
        .into_iter()
        .chain(home)
        .flat_map(|workspace| examine(subject, &workspace).unwrap_or_else(|failure| failure.diagnostics));
    Ok(Some(findings.collect()))
}

fn examine(subject: &Subject, workspace: &Workspace) -> Result<Vec<Diagnostic>, Failure> {
    let Workspace { machine, scope, store } = workspace;
    let mut options =
        Options { offline: !subject.in_ci, locked: subject.in_ci, surveys: true, ..Options::default() };
    options.policing.judges_disk = true;
    if subject.in_ci && !scope.is_project {
        return workspace.declare(&options).map(|_| Vec::new());
    }
    let plan = workspace.plan(&options)?;
    let manifest = machine.abbreviate(&scope.manifest);
    let flag = if scope.is_project { "" } else { " --global" };
    let mut findings = Vec::from_iter(plan.violations.iter().map(|violation| violation.diagnostic()));
    if plan.has_drift() {
        let mut paths: Vec<_> =
            plan.changes.iter().filter(|change| change.is_drift).map(|change| change.path.as_str()).collect();
        paths.dedup();
        let message = match paths.len() {
            0 => format!("an apply of {manifest} was interrupted"),
            total => {
                let more = if total > MOST_PATHS_NAMED { ", …" } else { "" };
                let named = paths[..total.min(MOST_PATHS_NAMED)].join(", ");
                format!("{manifest} has drifted in {}: {named}{more}", count(total, "place"))
            }
        };
        let hint = format!("`ctrl plan{flag}` shows the differences, and `ctrl apply{flag}` settles them");
        findings.push(Diagnostic::error(codes::DOCTOR_DRIFT, message).hint(hint));
    }
    findings.extend(plan.diagnostics.into_iter().filter(|remark| SURVEY_CODES.contains(&remark.code)));
    let link = store.executable();
    if !scope.is_project && link.is_symlink() && !link.exists() {
        let message =
            format!("{} leads nowhere, so hooks and shells may not find ctrl", machine.abbreviate(&link));
        findings
            .push(Diagnostic::warning(codes::DOCTOR_LOST_PROGRAM, message).hint("run `ctrl apply --global`"));
    }
    Ok(findings)
}
