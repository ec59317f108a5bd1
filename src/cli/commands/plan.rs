//! `ctrl plan`

use crate::cli::context::Context;
use crate::cli::planning::{PlanFlags, WAYS_OUT, Wording, closing, has_warning};
use crate::cli::reply::Outcome;
use crate::engine::workspace::Options;

#[derive(clap::Args, Clone, Default)]
#[group(id = "plan")]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    pub flags: PlanFlags,
    /// Have apply overwrite conflicts, and keep a backup
    #[arg(long)]
    force: bool,
    /// Have apply also remove what is undeclared only because the surroundings changed, or a source is empty or absent
    #[arg(long)]
    prune: bool,
    /// Have apply make this home follow this manifest instead of another
    #[arg(long)]
    switch: bool,
}

impl Args {
    pub fn options(&self) -> Options {
        Options { force: self.force, prune: self.prune, switch: self.switch, ..self.flags.options() }
    }
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    preview(&args.options(), context)
}

pub(super) fn preview(options: &Options, context: &Context) -> Outcome {
    let plan = &*context.plan(options)?;
    let mut closing = closing(plan, false);
    if plan.has_conflicts() {
        closing += &format!("\n\n{WAYS_OUT}");
    }
    let reply = context.show(plan, &Wording { heading: "Plan for", is_done: false, closing });
    Ok(reply.failing_if(options.strict && has_warning(plan)))
}
