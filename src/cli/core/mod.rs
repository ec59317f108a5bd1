//! The reconciler's own commands.

pub(super) mod apply;
mod capture;
mod cat;
mod drift;
mod explain;
mod graph;
mod history;
mod plan;
mod resolve;
mod rollback;
mod trust;
mod uninstall;
mod watch;

use super::context::Context;
use super::reply::Outcome;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show what apply would do, with diffs
    #[command(after_help = "Example:\n  ctrl plan --profile work")]
    Plan(plan::Args),
    /// Make the files as declared
    #[command(after_help = "Example:\n  ctrl apply --force")]
    Apply(apply::Args),
    /// Fail unless everything is as declared
    #[command(after_help = "Example:\n  ctrl drift --format github")]
    Drift(drift::Args),
    /// List the generations, or show what one changed
    #[command(after_help = "Example:\n  ctrl history 3")]
    History(history::Args),
    /// Undo the last generation, or go back to an earlier one
    #[command(after_help = "Example:\n  ctrl rollback --to 2")]
    Rollback(rollback::Args),
    /// Release everything, and put back what ctrl displaced
    #[command(after_help = "Example:\n  ctrl uninstall --dry-run")]
    Uninstall(uninstall::Args),
    /// Take an edit of a destination back to its source
    #[command(after_help = "Example:\n  ctrl capture ~/.gitconfig")]
    Capture(capture::Args),
    /// Apply whenever a source changes
    #[command(after_help = "Example:\n  ctrl watch --skip-conflicts")]
    Watch(watch::Args),
    /// Tell who owns a path, and why
    #[command(after_help = "Example:\n  ctrl explain ~/.npmrc")]
    Explain(explain::Args),
    /// Print a file as apply would write it
    #[command(after_help = "Example:\n  ctrl cat ~/.codex/AGENTS.md")]
    Cat(cat::Args),
    /// Print the graph of the manifest's nodes
    #[command(after_help = "Example:\n  ctrl graph | dot -Tsvg > graph.svg")]
    Graph(graph::Args),
    /// Allow the commands that this manifest would run
    #[command(after_help = "Example:\n  ctrl trust --revoke")]
    Trust(trust::Args),
}

pub(super) fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Plan(args) => plan::run(&args, context),
        Command::Apply(args) => apply::run(&args, context),
        Command::Drift(args) => drift::run(&args, context),
        Command::History(args) => history::run(&args, context),
        Command::Rollback(args) => rollback::run(&args, context),
        Command::Uninstall(args) => uninstall::run(&args, context),
        Command::Capture(args) => capture::run(&args, context),
        Command::Watch(args) => watch::run(&args, context),
        Command::Explain(args) => explain::run(&args, context),
        Command::Cat(args) => cat::run(&args, context),
        Command::Graph(args) => graph::run(&args, context),
        Command::Trust(args) => trust::run(&args, context),
    }
}
