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
    Plan(plan::Args),
    /// Make the files as declared
    Apply(apply::Args),
    /// Fail unless everything is as declared
    Drift(drift::Args),
    /// List the generations, or show what one changed
    History(history::Args),
    /// Undo the last command, or go back to an earlier generation
    Rollback(rollback::Args),
    /// Remove all that ctrl wrote, and put back what was there before
    Uninstall(uninstall::Args),
    /// Take an edit of a destination back to its source
    Capture(capture::Args),
    Watch(watch::Args),
    /// Tell who owns a path, and why
    Explain(explain::Args),
    /// Print a file as apply would write it
    Cat(cat::Args),
    /// Print the graph of the manifest's nodes
    Graph(graph::Args),
    /// Allow the commands that this manifest would run
    Trust(trust::Args),
}

pub(super) fn run(command: Command, context: &Context) -> Outcome {
    // This thread takes a share of the parallel work, where it would otherwise hand over and sleep each time.
    if matches!(command, Command::Plan(_) | Command::Apply(_) | Command::Drift(_)) {
        let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    }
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
