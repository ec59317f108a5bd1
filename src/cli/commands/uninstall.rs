//! `ctrl uninstall`

use super::rollback::MANIFEST_UNCHANGED;
use crate::cli::context::Context;
use crate::cli::planning::{Wording, closing};
use crate::cli::progress::Progress;
use crate::cli::reply::{Outcome, Reply};
use crate::cli::terminal;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Leave every file as it is, and only stop managing them
    #[arg(long)]
    keep: bool,
    /// Show what it would do, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let workspace = context.state_workspace()?;
    if args.dry_run || context.can_ask() {
        let plan = workspace.plan_uninstall(args.keep)?;
        let wording =
            Wording { heading: "Plan to uninstall", is_done: !args.dry_run, closing: closing(&plan, false) };
        let reply = context.show(&plan, &wording);
        if args.dry_run {
            return Ok(reply);
        }
        terminal::eprint(&String::from_utf8_lossy(&reply.text));
        if !plan.changes.is_empty() && !context.confirm("Uninstall? `ctrl rollback` undoes it.") {
            return Ok(Reply::report("Nothing was changed.\n").failing_if(true));
        }
    }
    let applied = workspace.session("uninstall", &Progress::new(context)).uninstall(args.keep)?;
    Ok(super::apply::report(&workspace, &applied, "Uninstalled", MANIFEST_UNCHANGED, context))
}
