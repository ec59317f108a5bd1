//! `ctrl capture`

use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::{codes, paths};
use crate::cli::context::Context;
use crate::cli::planning::{PlanFlags, Wording};
use crate::cli::reply::{Outcome, Reply};
use crate::engine::apply::Unobserved;
use crate::engine::capture;
use crate::engine::plan::{Change, Plan};
use crate::engine::workspace::{Options, Workspace};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Edited destinations, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// Show what would change in the sources, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    flags: PlanFlags,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let (workspace, options) = (context.workspace()?, args.flags.options());
    let declaration = workspace.declare(&options)?.0;
    let mut chosen = Vec::new();
    for typed in &args.paths {
        let path = context.destination(typed, &workspace, &declaration)?;
        if !declaration.claims().any(|claim| paths::is_within(&claim.path, &path)) {
            let problem =
                Diagnostic::error(codes::PLAN_UNDECLARED, format!("the manifest does not declare {typed}"));
            return Err(problem.hint("`ctrl adopt` brings a new file into the repository").into());
        }
        chosen.push(path);
    }
    let is_chosen = |change: &Change| {
        chosen.iter().any(|path| paths::is_within(&workspace.scope.stored_path(&change.path), path))
    };
    let plan = match capture(&workspace, &options, &is_chosen, args.dry_run, context) {
        Err(failure)
            if failure.diagnostics.iter().all(|problem| problem.code.starts_with("ctrl::capture::")) =>
        {
            return Ok(Reply::default().diagnostics(failure.diagnostics).failing_if(true));
        }
        result => result?,
    };
    let closing = match (plan.changes.is_empty(), args.dry_run) {
        (true, _) => {
            "Nothing to capture: nothing that ctrl manages there is edited. `ctrl adopt` takes in new files."
        }
        (false, true) => "Nothing was written.",
        (false, false) => "Captured. `ctrl apply` updates whatever else is made from these sources.",
    };
    Ok(context.show(&plan, &Wording { heading: "Capture for", is_done: false, closing: closing.to_owned() }))
}

pub(super) fn capture(
    workspace: &Workspace,
    options: &Options,
    is_chosen: &dyn Fn(&Change) -> bool,
    dry_run: bool,
    context: &Context,
) -> Result<Plan, Failure> {
    let secrets = context.secret_values();
    let make = || capture::plan(workspace, workspace.plan_in_full(options)?, is_chosen, &secrets);
    if dry_run { make() } else { Ok(workspace.session("capture", &Unobserved).carry_out(make)?.plan) }
}
