//! `ctrl drift`

use crate::base::{codes, git, style};
use crate::cli::context::Context;
use crate::cli::planning::{PlanFlags, WAYS_OUT, Wording, closing, has_warning};
use crate::cli::reply::{Outcome, Reply};
use crate::engine::plan::Plan;
use crate::engine::report::ci;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    flags: PlanFlags,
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
    let mut planned = context.plan(&options);
    if let Ok(plan) = &mut planned {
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
            (false, false) => format!("Drift: {}", closing(plan, false)),
        };
        return Ok(context
            .show(plan, &Wording { heading: "Checked", is_done: false, closing })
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
