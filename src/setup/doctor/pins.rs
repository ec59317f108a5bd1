//! Whether the release-age pins have an effect, and leave their tools working.

use super::{Findings, Subject};
use crate::base::codes;
use crate::base::conditions::{Answers, Conditions};
use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::resource::pins::{Ancestry, Fit, KnownVersion, PinTarget, Project, TOOLS, Tool};
use crate::engine::workspace::{Options, Selection, Workspace};

/// Checks npm's pin, which has codes of its own.
pub(super) fn npm(subject: &Subject) -> Result<Findings> {
    let mut findings = examine(subject, |tool| tool.name == "npm");
    for finding in findings.iter_mut().flatten() {
        finding.code = match finding.code {
            codes::DOCTOR_VOID_PIN | codes::PINS_TOO_OLD | codes::PINS_UNKNOWN_VERSION => {
                codes::DOCTOR_OLD_NPM
            }
            codes::DOCTOR_PIN_OVERRIDE => codes::DOCTOR_NPM_OVERRIDE,
            other => other,
        };
    }
    Ok(findings)
}

pub(super) fn others(subject: &Subject) -> Result<Findings> {
    Ok(examine(subject, |tool| tool.name != "npm"))
}

fn examine(subject: &Subject, is_chosen: fn(&Tool) -> bool) -> Findings {
    let losses = losses(subject);
    let of_tool = |tool: &'static Tool| {
        let in_files = in_files(subject, tool);
        let is_said = |loss: &&Diagnostic| {
            [
                codes::PINS_TOO_OLD,
                codes::PINS_UNKNOWN_VERSION,
                codes::PINS_IN_WORKSPACE,
                codes::PINS_HIDES_SETTINGS,
            ]
            .contains(&loss.code)
                && in_files.iter().flatten().any(|found| subject_of(found) == subject_of(loss))
        };
        let own = losses.iter().filter(|loss| loss.message.split(' ').next() == Some(tool.name));
        let own: Vec<_> = own.filter(|loss| !is_said(loss)).cloned().collect();
        (in_files.is_some() || !own.is_empty()).then(|| [in_files.unwrap_or_default(), own].concat())
    };
    TOOLS.iter().filter(|tool| is_chosen(tool)).filter_map(of_tool).reduce(|a, b| [a, b].concat())
}

/// The [`KnownVersion::subject`] that a message starts with.
fn subject_of(finding: &Diagnostic) -> Option<&str> {
    finding.message.split(')').next()
}

/// What the manifests ask for and do not get. One that does not load is a finding of the `drift` check.
fn losses(subject: &Subject) -> Vec<Diagnostic> {
    let open = |selection: &Selection| Workspace::open(subject.machine.clone(), selection).ok();
    let selected = open(&subject.selection);
    let is_project = selected.as_ref().is_some_and(|workspace| workspace.scope.is_project);
    let home = is_project.then(|| open(&Selection { manifest: None, global: true })).flatten();
    let workspaces =
        selected.into_iter().chain(home).filter(|workspace| workspace.scope.is_project || !subject.in_ci);
    let options = Options { offline: true, ..Options::default() };
    let declared = workspaces.filter_map(|workspace| workspace.declare_despite_errors(&options).ok());
    let mut losses: Vec<_> = declared.flat_map(|(_, problems)| problems).collect();
    losses.retain(|problem| problem.code.starts_with("ctrl::pins::"));
    losses.into_iter().map(graded).collect()
}

/// Makes an error of a warning that a pin is left out, is ignored or takes settings from its tool.
fn graded(problem: Diagnostic) -> Diagnostic {
    let fails =
        [codes::PINS_TOO_OLD, codes::PINS_IN_WORKSPACE, codes::PINS_HIDES_SETTINGS].contains(&problem.code);
    Diagnostic { severity: if fails { Severity::Error } else { problem.severity }, ..problem }
}

/// Judges the pins that the tool's files hold, whoever wrote them. `None` if there is no pin, or nothing to read it.
fn in_files(subject: &Subject, tool: &'static Tool) -> Findings {
    let (machine, name) = (subject.machine, tool.name);
    let home = tool.targets_at_home(&Conditions::assuming(machine, Answers::new()));
    let pinned_at_home = home.iter().find(|target| !subject.in_ci && target.is_pinned());
    let mut below_top = machine.cwd.ancestors().take_while(|folder| *folder != subject.project());
    let nested = below_top.find(|folder| {
        *folder != machine.home && tool.target_in_project(folder).is_some_and(|target| target.is_pinned())
    });
    let project = Project { root: nested.unwrap_or(subject.project()), is_private: &|_| false };
    let in_project = tool.target_in_project(project.root).filter(|_| project.root != machine.home);
    let pinned_in_project = in_project.as_ref().filter(|target| target.is_pinned());
    let nearest = pinned_in_project.or(pinned_at_home)?;

    let installed = tool.installed(machine);
    let declared = in_project.as_ref().and_then(|_| project.declares(tool));
    let mut findings = Vec::new();
    let runs_installed = !tool.follows_project || declared.is_none();
    for known in &installed {
        let targets = pinned_in_project.filter(|_| runs_installed).into_iter().chain(pinned_at_home);
        findings.extend(targets.filter_map(|target| judge(subject, tool, target, known)));
        if pinned_at_home.is_some() {
            findings.extend(unread(subject, tool, &home, known));
        }
    }
    if let Some(declared) = &declared {
        // A range that merely allows old versions is no fault of a pin at home.
        let is_certain = declared.versions.is_some_and(|versions| versions.below <= tool.since);
        if is_certain || pinned_in_project.is_some() {
            findings.extend(judge(subject, tool, nearest, declared));
        }
        if pinned_in_project.is_none() {
            findings.extend(unread(subject, tool, &home, declared));
        }
    }
    // A tool that is too old for both pins is one finding.
    findings.dedup_by(|a, b| {
        a.code == b.code && a.code != codes::DOCTOR_BREAKING_PIN && subject_of(a) == subject_of(b)
    });
    let ancestry = Ancestry::on_this_machine(project.root);
    findings.extend(pinned_in_project.and_then(|target| ancestry.fault(target, machine.now)).map(graded));
    if let Some(target) = pinned_at_home.filter(|target| target.is_fragile()) {
        let breaks =
            |copy: &KnownVersion| copy.versions.is_some_and(|versions| target.fit(versions) == Fit::Breaks);
        let copies = tool.shadowed(machine).into_iter().filter(breaks);
        let copies = copies.filter_map(|copy| judge(subject, tool, target, &copy));
        findings.extend(copies.map(|finding| {
            Diagnostic { severity: Severity::Warning, ..finding }
                .hint("it comes later on PATH; upgrade or remove it")
        }));
    }
    if let Some(key) =
        in_project.as_ref().and_then(PinTarget::custom_index).filter(|_| pinned_in_project.is_none())
    {
        let message =
            format!("{name} is pinned at home, and this project's index ({key}) may give no upload times");
        let hint =
            "if nothing installs from it, give that index `exclude-newer = false`, or exempt its packages";
        findings.push(Diagnostic::warning(codes::PINS_CUSTOM_INDEX, message).hint(hint));
    }
    findings.extend(tool.overridden_by.iter().filter(|variable| machine.var(variable).is_some()).map(
        |variable| {
            let file = nearest.path.file_name().unwrap_or_default();
            Diagnostic::warning(codes::DOCTOR_PIN_OVERRIDE, format!("{variable} overrides the pin in {file}"))
                .hint("unset it")
        },
    ));
    (!installed.is_empty() || declared.is_some() || !findings.is_empty()).then_some(findings)
}

fn judge(subject: &Subject, tool: &Tool, target: &PinTarget, known: &KnownVersion) -> Option<Diagnostic> {
    let (Tool { name, since, .. }, who) = (tool, &known.subject);
    let file = subject.machine.abbreviate(&target.path);
    let Some(versions) = known.versions else {
        let warning = Diagnostic::warning(codes::PINS_UNKNOWN_VERSION, format!("{who} tells no version"));
        return Some(
            warning.hint(format!("check that `{name} --version` works and prints {since} or later")),
        );
    };
    let finding = match target.fit(versions) {
        Fit::Breaks => {
            Diagnostic::error(codes::DOCTOR_BREAKING_PIN, format!("{who} fails on the pin in {file}"))
        }
        Fit::SomeBreak => Diagnostic::warning(
            codes::DOCTOR_BREAKING_PIN,
            format!("{who} includes versions that fail on the pin in {file}"),
        ),
        Fit::Ignored => Diagnostic::error(
            codes::DOCTOR_VOID_PIN,
            format!("{who} ignores the pin in {file}, and installs new releases"),
        ),
        Fit::SomeIgnore | Fit::Holds => return None,
    };
    let removal = if finding.code == codes::DOCTOR_BREAKING_PIN {
        ", or remove the pin; `ctrl apply` takes out what it knows to fail"
    } else {
        ""
    };
    Some(finding.hint(format!("upgrade to {name} {since} or later{removal}")))
}

/// A version that knows pins, but looks for one in a file that has none.
fn unread(subject: &Subject, tool: &Tool, home: &[PinTarget], known: &KnownVersion) -> Option<Diagnostic> {
    let versions = known.versions.filter(|versions| versions.least >= tool.since)?;
    let target =
        home.iter().find(|target| target.is_read_by(versions)).filter(|target| !target.is_pinned())?;
    let message =
        format!("{} reads {}, which has no pin", known.subject, subject.machine.abbreviate(&target.path));
    Some(
        Diagnostic::error(codes::DOCTOR_VOID_PIN, message)
            .hint(format!("name `{}` in `pins` at home, and apply that", tool.name)),
    )
}
