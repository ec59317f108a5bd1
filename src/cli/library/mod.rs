//! Commands for the library of skills, rules, commands and agents.

mod budget;
mod export;
mod lint;
mod list;
mod new;
mod search;
mod show;

use super::context::Context;
use super::planning::PlanFlags;
use super::reply::{Outcome, Reply};
use crate::diagnostic::Severity;
use crate::workspace::{Declaration, Workspace};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    List(list::Args),
    Search(search::Args),
    Show(show::Args),
    Lint(lint::Args),
    Budget(budget::Args),
    /// Start a skill, command, agent, rule, module or customer
    #[command(subcommand)]
    New(new::What),
    /// Package the manifest's items for people who do not use ctrl
    #[command(subcommand)]
    Export(export::Command),
}

pub(super) fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::List(args) => list::run(args, context),
        Command::Search(args) => search::run(args, context),
        Command::Show(args) => show::run(args, context),
        Command::Lint(args) => lint::run(args, context),
        Command::Budget(args) => budget::run(args, context),
        Command::New(what) => new::run(what, context),
        Command::Export(command) => export::run(command, context),
    }
}

/// Answers from the selected manifest. Its warnings are `plan`'s to show, and matter here only to `--strict`.
fn from_manifest(
    flags: &PlanFlags,
    context: &Context,
    answer: impl FnOnce(&Workspace, &Declaration) -> Outcome,
) -> Outcome {
    let (workspace, options) = (context.workspace()?, flags.options());
    let (declaration, mut warnings) = workspace.declare(&options)?;
    warnings.retain(|warning| options.strict && warning.severity == Severity::Warning);
    if !warnings.is_empty() {
        return Ok(Reply::default().diagnostics(warnings).failing_if(true));
    }
    Ok(answer(&workspace, &declaration)?.field("manifest", &workspace.scope.manifest))
}
