//! The machine view: the home's plan, beside what `history`, `graph` and `status` print as JSON.

use clap::Parser;
use serde_json::{Value, json};

use crate::base::diagnostic::Diagnostic;
use crate::cli::context::{Context, Globals};
use crate::cli::planning::closing;
use crate::cli::{Cli, commands};
use crate::engine::fanout::{Catalogue, Item};
use crate::engine::plan::Change;
use crate::engine::report;
use crate::engine::workspace::{Options, Planned};

const MOST_FILES: usize = 100;

/// The page shows the home, wherever the HUD was started.
pub(super) fn home_context(context: &Context) -> Context {
    let mut machine = context.machine.clone();
    let manifest = context.globals.manifest.as_ref().map(|path| machine.cwd.as_std_path().join(path));
    machine.cwd = machine.home.clone();
    Context { globals: Globals { manifest, global: true, json: true, ..Globals::default() }, machine }
}

/// The fields of a command's `--json` document; null if it fails.
fn ask(context: &Context, words: &[&str]) -> Value {
    let command = Cli::try_parse_from(["ctrl"].iter().chain(words)).ok().map(|cli| cli.command);
    json!(command.and_then(|command| commands::run(command, context).ok()).map(|reply| reply.fields))
}

pub(super) fn document(context: &Context) -> Value {
    let redactor = context.redactor();
    let described = |problems: &[Diagnostic]| -> Value {
        problems.iter().map(|problem| report::diagnostic::json(problem, &redactor)).collect()
    };
    let mut document = json!({
        "host": context.machine.host(),
        "generations": ask(context, &["history"])["generations"].take(),
    });
    let options = Options { offline: true, locked: true, ..Options::default() };
    match context.workspace().and_then(|workspace| workspace.plan_in_full(&options)) {
        Ok(Planned { plan, declaration, .. }) => {
            let mut files: Vec<&[Change]> = plan.changes.chunk_by(|a, b| a.path == b.path).collect();
            // Only conflicts need a person, so they must not be among those cut off.
            files.sort_by_key(|changes| !changes.iter().any(|change| change.conflict));
            let file = |changes: &&[Change]| {
                let worst = changes.iter().find(|change| change.conflict).unwrap_or(&changes[0]);
                let diff = context.render(&plan.scope, changes, true);
                json!({"path": worst.path, "state": worst.state.name(), "conflict": worst.conflict, "diff": diff})
            };
            document["diagnostics"] = described(&plan.diagnostics);
            document["plan"] = json!({
                "manifest": context.machine.abbreviate(&plan.scope.manifest),
                "clean": plan.is_clean(),
                "places": plan.clean,
                "summary": closing(&plan, false),
                "fileCount": files.len(),
                "files": files.iter().take(MOST_FILES).map(file).collect::<Value>(),
            });
            document["fanout"] = redactor.value(&[], &table(&declaration.catalogue, context));
            document["graph"] = redactor.value(&[], &ask(context, &["graph", "--offline", "--locked"]));
            // It plans too, but every source has just proved to be at hand, so nothing is fetched.
            document["machines"] = ask(context, &["status"])["machines"].take();
        }
        Err(failure) => document["diagnostics"] = described(&failure.diagnostics),
    }
    document
}

/// For each item, the file from which each client reads it.
fn table(catalogue: &Catalogue, context: &Context) -> Value {
    let Catalogue { items, views, .. } = catalogue;
    let mut files = vec![vec![None; views.len()]; items.len()];
    for (column, view) in views.iter().enumerate() {
        for delivery in &view.deliveries {
            files[delivery.item][column] = Some(context.machine.abbreviate(&delivery.via));
        }
    }
    let mut rows: Vec<_> = items.iter().zip(files).collect();
    rows.sort_by_key(|(item, _)| (item.kind, &item.name));
    let row = |(item, via): (&Item, _)| json!({"kind": item.kind.noun(), "name": item.name, "via": via});
    json!({
        "clients": views.iter().map(|view| view.client.name()).collect::<Value>(),
        "items": rows.into_iter().map(row).collect::<Value>(),
    })
}
