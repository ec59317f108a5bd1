//! `ctrl drift`

use crate::base::diagnostic::Diagnostic;
use crate::base::{codes, git, style};
use crate::cli::context::Context;
use crate::cli::planning::{PlanFlags, WAYS_OUT, Wording, closing, has_warning};
use crate::cli::reply::{Outcome, Reply};
use crate::engine::plan::Plan;
use crate::engine::report::ci;
use crate::engine::workspace::Workspace;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    flags: PlanFlags,
    /// Check what git has staged, and not the files on disk [default in a commit's hooks]
    #[arg(long)]
    staged: bool,
    /// How to print what is found
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Format {
    Text,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1, for code scanning
    Sarif,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let options = args.flags.options();
    let (mut staged, mut limits) = (None, String::new());
    let workspace = context.workspace();
    let is_staged = args.staged || workspace.as_ref().is_ok_and(Workspace::is_in_commit_hook);
    let mut planned = match workspace {
        Ok(workspace)
            if args.staged
                && (!workspace.scope.is_project || git::root_of(&workspace.scope.root).is_none()) =>
        {
            Err(Diagnostic::error(codes::USAGE, "--staged is for a project in a git repository").into())
        }
        Ok(workspace) if is_staged => {
            workspace.plan_staged(&options).map(|planned| &mut staged.insert(planned).plan)
        }
        workspace => workspace.and_then(|workspace| context.plan_of(&workspace, &options)),
    };
    if let Ok(plan) = &mut planned {
        limits = context.fold_limits(plan, &options, true);
        // Commands are private to a machine, and CI trusts nothing.
        if plan.scope.is_project {
            plan.diagnostics.retain(|diagnostic| diagnostic.code != codes::TRUST_NEEDED);
            plan.changes.retain(|change| change.action != crate::engine::plan::Action::Run);
        }
    }
    let fails = |plan: &Plan| !plan.is_clean() || (options.strict && has_warning(plan));
    if args.format == Format::Text || context.globals.json {
        let plan = planned?;
        let closing = match (plan.is_clean(), plan.changes.is_empty()) {
            (true, true) => format!("No drift: {} as declared.", style::count(plan.clean, "place")),
            (true, false) => format!("No drift. Not counted as drift: {}", closing(plan, false)),
            (false, true) => "Drift: a run was interrupted.".to_owned(),
            (false, false) if plan.has_conflicts() => {
                format!("Drift: {}\n\n{WAYS_OUT}", closing(plan, false))
            }
            (false, false) if is_staged || plan.changes.iter().any(|change| change.path.starts_with('@')) => {
                format!("Drift: {}", closing(plan, false))
            }
            (false, false) => format!("Drift: {} `ctrl apply` makes these changes.", closing(plan, false)),
        };
        if !plan.is_clean() && is_staged {
            limits += "\nThat is what git has staged. Run `ctrl apply`, and `git add` the sources with their outputs.";
        }
        let heading = if is_staged { "Checked what is staged of" } else { "Checked" };
        return Ok(context
            .show(plan, &Wording { heading, is_done: false, closing: closing + &limits })
            .failing_if(fails(plan)));
    }

    let (scope, changes, diagnostics) = match &planned {
        Ok(plan) => (Some(&plan.scope), &plan.changes[..], &plan.diagnostics),
        Err(failure) => (None, &[][..], &failure.diagnostics),
    };
    let start = scope.map_or(&context.machine.cwd, |scope| &scope.root);
    let findings =
        ci::findings(scope, git::root_of(start).unwrap_or(start), changes, diagnostics, &context.redactor());
    let text = if args.format == Format::Github {
        ci::github(&findings)
    } else {
        format!("{:#}\n", ci::sarif(&findings))
    };
    Ok(match planned {
        Ok(plan) => Reply::data(text).failing_if(fails(plan)),
        Err(failure) => Reply { text: text.into(), is_data: true, ..failure.into() },
    })
}
