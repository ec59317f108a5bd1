//! `ctrl trust`

use crate::apply::Unobserved;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::cli::terminal;
use crate::diagnostic::Failure;
use crate::git;
use crate::report::style::inert;
use crate::scope::PROJECT_MANIFEST;
use crate::state::Trust;
use crate::workspace::{Options, Workspace};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Take all trust back
    #[arg(long)]
    revoke: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let workspace = workspace(context)?;
    let (store, root) = (&workspace.store, context.machine.abbreviate(&workspace.scope.root));
    let disk = workspace.session("trust", &Unobserved).disk;
    if args.revoke {
        disk.discard(&Trust::path(store))?;
        return Ok(Reply::report(format!("{} is no longer trusted.\n", inert(&root))));
    }
    let grants = if workspace.scope.manifest.exists() {
        workspace.declare(&Options::default())?.0.grants()
    } else {
        Vec::new()
    };
    let redactor = context.redactor();
    let mut allowed: Vec<_> = grants.iter().map(|grant| redactor.text(&grant.what)).collect();
    if workspace.scope.is_project {
        allowed
            .push("the project's own formatter and type checker, if the Stop hooks are installed".to_owned());
    }
    if allowed.is_empty() {
        return Ok(
            Reply::report(format!("Nothing in {} needs trust.\n", inert(&root))).field("trusted", allowed)
        );
    }
    let list: String = allowed.iter().map(|what| format!("  {}\n", inert(what))).collect();
    if context.can_ask() {
        terminal::eprint(&list);
        if !context.confirm(&format!("Let {} run these?", inert(&root))) {
            return Ok(Reply::report("Nothing was trusted.\n").failing_if(true));
        }
    }
    disk.write_private(
        &store.top,
        &Trust::path(store),
        &serde_json::to_vec(&Trust::of(&grants)).map_err(std::io::Error::from)?,
    )?;
    let text = format!(
        "Trusted in {}:\n{list}A command needs trust again when it, or a file that it names, changes.\n",
        inert(&root)
    );
    Ok(Reply::report(text).field("trusted", allowed))
}

/// A checkout with no manifest can be trusted too, for the Stop hooks.
fn workspace(context: &Context) -> Result<Workspace, Failure> {
    let found = context.workspace();
    let is_named = context.globals.global
        || context.globals.manifest.is_some()
        || context.machine.var("CTRL_MANIFEST").is_some();
    let is_here = |root| found.as_ref().is_ok_and(|found| crate::paths::is_within(&found.scope.root, root));
    match git::root_of(&context.machine.cwd).filter(|root| !is_named && !is_here(root)) {
        Some(root) => Ok(Workspace::at(context.machine.clone(), &root.join(PROJECT_MANIFEST))?),
        None => found,
    }
}
