//! `ctrl clients`

use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::machine::Machine;
use crate::base::style::{FAINT, paint, strip_control, table};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::clients::{Client, support};
use crate::engine::fanout;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show the paths of these
    #[arg(value_name = "CLIENT")]
    names: Vec<String>,
}

pub(super) fn run(Args { names }: Args, context: &Context) -> Outcome {
    let clients = fanout::named(&defined(context), &names)?;
    let machine = &context.machine;
    let text = if names.is_empty() {
        overview(&clients, machine)
    } else {
        clients.iter().map(|client| places(client, machine)).collect::<Vec<_>>().join("\n")
    };
    let documents: Vec<_> = clients.iter().map(|client| document(client, machine)).collect();
    Ok(Reply::report(text).field("clients", documents))
}

/// The manifest's own clients. The table is wanted most when there is no manifest yet, or a broken one.
fn defined(context: &Context) -> Vec<Arc<Client>> {
    let declared = context.workspace().and_then(|workspace| workspace.declare(&Default::default()));
    declared.map(|(declaration, _)| declaration.catalogue.defined).unwrap_or_default()
}

fn evidence(client: &Client) -> String {
    client.checked().map_or_else(
        || "from documents".to_owned(),
        |versions| format!("ran {}", versions.replace(' ', ", ")),
    )
}

fn overview(clients: &[Arc<Client>], machine: &Machine) -> String {
    let row = |client: &Arc<Client>| {
        let cells = support::of(client).into_iter().map(|support| support.summary());
        let installed = if client.is_installed(machine) { "yes" } else { "no" };
        [client.name().to_owned()]
            .into_iter()
            .chain(cells)
            .chain([installed.to_owned(), evidence(client)])
            .collect()
    };
    let kinds = support::kinds().map(|kind| kind.node());
    let heading = ["client"].into_iter().chain(kinds).chain(["installed", "checked"]);
    table(heading, clients.iter().map(row))
        + &paint(FAINT, "\n`ctrl clients NAME` shows a client's paths.")
        + "\n"
}

fn places(client: &Client, machine: &Machine) -> String {
    let row = |support: support::Support| {
        let cell = |scope: &support::InScope| {
            if scope.paths.is_empty() { "-".to_owned() } else { scope.paths.join(", ") }
        };
        vec![support.kind.node().to_owned(), cell(&support.project), cell(&support.home)]
    };
    let heading = [client.name(), "project", "home"];
    let rows = support::of(client).into_iter().map(row);
    format!(
        "{} ({}{})\n{}",
        strip_control(client.title()),
        strip_control(&evidence(client)),
        if client.is_installed(machine) { "; installed" } else { "" },
        table(heading, rows)
    )
}

fn document(client: &Client, machine: &Machine) -> Value {
    let kind = |support: support::Support| {
        let scope = |scope: &support::InScope| json!({"support": scope.how, "paths": scope.paths});
        (
            support.kind.node(),
            json!({"summary": support.summary(), "project": scope(&support.project), "home": scope(&support.home)}),
        )
    };
    let kinds: Value = support::of(client).into_iter().map(kind).collect();
    json!({
        "name": client.name(), "title": client.title(), "checked": client.checked(),
        "installed": client.is_installed(machine), "kinds": kinds,
    })
}
