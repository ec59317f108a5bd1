//! How the home or a project stands: its plan, beside what `history`, `graph`, `status` and `explain` say.

use std::collections::BTreeSet;

use camino::Utf8Path;
use clap::Parser;
use serde_json::{Value, json};

use super::items;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::machine::Machine;
use crate::base::scope::{PROJECT_MANIFEST, Scope};
use crate::cli::context::{Context, Globals};
use crate::cli::planning::closing;
use crate::cli::reply::Outcome;
use crate::cli::{Cli, commands};
use crate::engine::plan::{Action, Change};
use crate::engine::report;
use crate::engine::workspace::{Options, Planned};
use crate::services::hud::{Question, shell};

const MOST_FILES: usize = 100;

/// The page shows the home, wherever the HUD was started.
pub(super) fn home_context(context: &Context) -> Context {
    let mut machine = context.machine.clone();
    let manifest = context.globals.manifest.as_ref().map(|path| machine.cwd.as_std_path().join(path));
    machine.cwd = machine.home.clone();
    Context { globals: Globals { manifest, global: true, json: true, ..Globals::default() }, machine }
}

/// Lets the HUD plan as this shell would.
pub(super) fn remember_shell(context: &Context) {
    let Ok(workspace) = home_context(context).workspace() else { return };
    let declared =
        workspace.declare_despite_errors(&Options { offline: true, locked: true, ..Options::default() });
    shell::remember(&workspace, &declared.map(|(declaration, _)| declaration.answers).unwrap_or_default());
}

pub(super) fn answer(home: &Context, question: &Question) -> Value {
    let mut context = Context { globals: home.globals.clone(), machine: shell::restored(&home.machine) };
    if let Some(root) = &question.project {
        let manifest = Some(root.join(PROJECT_MANIFEST).into());
        context.globals = Globals { manifest, global: false, ..context.globals };
        context.machine = Machine { cwd: root.clone(), ..context.machine };
    }
    match (&question.file, &question.project) {
        (Some(file), _) => explanation(&context, file),
        (None, Some(root)) => project(&context, root),
        (None, None) => machine(&context),
    }
}

fn run(context: &Context, words: &[&str]) -> Option<Outcome> {
    Some(commands::run(Cli::try_parse_from(["ctrl"].iter().chain(words)).ok()?.command, context))
}

/// The fields of a command's `--json` document; null if it fails.
fn ask(context: &Context, words: &[&str]) -> Value {
    json!(run(context, words).and_then(Result::ok).map(|reply| reply.fields))
}

fn explanation(context: &Context, file: &str) -> Value {
    let text = match run(context, &["explain", "--offline", "--locked", "--", file]) {
        Some(Ok(reply)) => String::from_utf8_lossy(&reply.text).into_owned(),
        _ => "The manifest does not load.".to_owned(),
    };
    json!({"text": text})
}

fn machine(context: &Context) -> Value {
    let mut document = setup(context);
    document["host"] = context.machine.host().into();
    document["generations"] = ask(context, &["history"])["generations"].take();
    if document.get("plan").is_some() {
        document["graph"] = context.redactor().value(&[], &ask(context, &["graph", "--offline", "--locked"]));
        // It plans too, but every source has just proved to be at hand, so nothing is fetched.
        document["machines"] = ask(context, &["status"])["machines"].take();
    }
    document
}

fn project(context: &Context, root: &Utf8Path) -> Value {
    let mut document = setup(context);
    document["skills"] = context.redactor().value(&[], &items::skills_in(root, &context.machine));
    document
}

/// The plan that `ctrl drift` judges, made without fetching.
fn planned(context: &Context) -> Result<Planned, Failure> {
    let options = Options { offline: true, locked: true, ..Options::default() };
    let mut planned = context.workspace()?.plan_in_full(&options)?;
    if planned.plan.scope.is_project {
        planned.plan.diagnostics.retain(|diagnostic| diagnostic.code != codes::TRUST_NEEDED);
        planned.plan.changes.retain(|change| change.action != Action::Run);
    }
    Ok(planned)
}

/// What the home and a project have alike: drift, managed files, and items by client.
fn setup(context: &Context) -> Value {
    let redactor = context.redactor();
    let described = |problems: &[Diagnostic]| -> Value {
        problems.iter().map(|problem| report::diagnostic::json(problem, &redactor)).collect()
    };
    let Planned { plan, declaration, .. } = match planned(context) {
        Ok(planned) => planned,
        Err(failure) => return json!({"diagnostics": described(&failure.diagnostics)}),
    };
    let mut files: Vec<&[Change]> = plan.changes.chunk_by(|a, b| a.path == b.path).collect();
    // Only conflicts need a person, so they must not be among those cut off.
    files.sort_by_key(|changes| !changes.iter().any(|change| change.conflict));
    let declared = declaration.claims().map(|claim| plan.scope.display_path(&claim.path));
    let leftovers = plan.changes.iter().filter(|change| change.origin.is_none());
    json!({
        "diagnostics": described(&plan.diagnostics),
        "plan": {
            "manifest": context.machine.abbreviate(&plan.scope.manifest),
            "clean": plan.is_clean(),
            "places": plan.clean,
            "summary": closing(&plan, false),
            "fileCount": files.len(),
            "files": files.iter().take(MOST_FILES).map(|changes| drifted(context, &plan.scope, changes)).collect::<Value>(),
        },
        "managed": declared.chain(leftovers.map(|change| change.path.clone())).collect::<BTreeSet<_>>(),
        "fanout": redactor.value(&[], &items::table(&declaration.catalogue, &plan.scope)),
    })
}

/// One file's changes. A conflict is the user's own edit, so its diff runs from what is declared to what is there.
fn drifted(context: &Context, scope: &Scope, changes: &[Change]) -> Value {
    let worst = changes.iter().find(|change| change.conflict).unwrap_or(&changes[0]);
    let (mut edits, pending): (Vec<_>, Vec<_>) = changes.iter().cloned().partition(|change| change.conflict);
    edits.iter_mut().for_each(|edit| std::mem::swap(&mut edit.before, &mut edit.after));
    json!({
        "path": worst.path,
        "state": worst.state.name(),
        "conflict": worst.conflict,
        "edits": context.render(scope, &edits, true),
        "pending": context.render(scope, &pending, true),
    })
}
