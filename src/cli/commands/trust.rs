//! `ctrl trust`

use crate::base::diagnostic::Failure;
use crate::base::git;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::style::strip_control;
use crate::cli::common::project;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::cli::terminal;
use crate::engine::apply::Unobserved;
use crate::engine::state::{Store, Trust};
use crate::engine::workspace::CheckNodes;
use crate::engine::workspace::{Options, Workspace};
use crate::setup::probe;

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
    let is_project = workspace.scope.is_project || is_checkout_at_hand(&workspace, context);
    let project_store = is_project.then(|| Store::of_project(&context.machine, &workspace.scope.root));
    let files: Vec<_> = [store].into_iter().chain(&project_store).map(Trust::path).collect();
    if args.revoke {
        let of_worktrees = project_store.iter().flat_map(Store::worktrees).map(|other| Trust::path(&other));
        files.into_iter().chain(of_worktrees).try_for_each(|file| disk.discard(&file))?;
        return Ok(Reply::report(format!("{} is no longer trusted.\n", strip_control(&root))));
    }
    let mut grants = Vec::new();
    if workspace.scope.manifest.exists() {
        let (declaration, _) = workspace.declare(&Options::default())?;
        grants = declaration.grants();
        grants.extend(project::grants(&CheckNodes::of(&declaration), context, &workspace.scope.root)?);
        for client in &declaration.catalogue.defined {
            grants.extend(probe::grant(&context.machine, &workspace.scope, client)?);
        }
    }
    let redactor = context.redactor();
    let mut allowed: Vec<_> = grants.iter().map(|grant| redactor.text(&grant.what)).collect();
    if is_project {
        allowed.push("the project's own tools and scripts, for `ctrl quality` and the Stop hooks".to_owned());
    }
    if allowed.is_empty() {
        return Ok(Reply::report(format!("Nothing in {} needs trust.\n", strip_control(&root)))
            .field("trusted", allowed));
    }
    let list: String = allowed.iter().map(|what| format!("  {}\n", strip_control(what))).collect();
    if context.can_ask() {
        terminal::eprint(&list);
        if !context.confirm(&format!("Let {} run these?", strip_control(&root))) {
            return Ok(Reply::report("Nothing was trusted.\n").failing_if(true));
        }
    }
    let trust = serde_json::to_vec(&Trust::of(&grants)).map_err(std::io::Error::from)?;
    files.iter().try_for_each(|file| disk.write_private(&store.top, file, &trust))?;
    project_store.iter().try_for_each(Store::bind)?;
    let text = format!(
        "Trusted in {}:\n{list}A command needs trust again when it, or a file that it names, changes.\n",
        strip_control(&root)
    );
    Ok(Reply::report(text).field("trusted", allowed))
}

/// A dotfiles repository is also a project, to someone who is working in it.
fn is_checkout_at_hand(workspace: &Workspace, context: &Context) -> bool {
    !context.globals.global && git::root_of(&context.machine.cwd) == Some(&workspace.scope.root)
}

/// A checkout with no manifest can be trusted too, for the Stop hooks.
fn workspace(context: &Context) -> Result<Workspace, Failure> {
    let found = context.workspace();
    let is_named = context.globals.global
        || context.globals.manifest.is_some()
        || context.machine.var("CTRL_MANIFEST").is_some();
    let is_here =
        |root| found.as_ref().is_ok_and(|found| crate::base::paths::is_within(&found.scope.root, root));
    match git::root_of(&context.machine.cwd).filter(|root| !is_named && !is_here(root)) {
        Some(root) => Ok(Workspace::at(context.machine.clone(), &root.join(PROJECT_MANIFEST))?),
        None => found,
    }
}
