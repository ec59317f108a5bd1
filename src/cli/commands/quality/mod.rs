//! `ctrl quality`

mod baseline;
mod check;
mod detect;
mod explain;
mod results;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::base::style::strip_control;
use crate::cli::context::Context;
use crate::cli::reply::Outcome;
use crate::evidence::quality::{Profile, Project};
use crate::services::checks::by_name;

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    Detect(detect::Args),
    Explain(explain::Args),
    Check(check::Args),
    Baseline(baseline::Args),
}

pub(super) fn run(command: Command, context: &Context) -> Outcome {
    let root = &crate::cli::common::project::root(context)?;
    let project = &Project::open(&context.machine, root)?;
    match command {
        Command::Detect(_) => detect::run(project, context),
        Command::Explain(args) => explain::run(&args, project),
        Command::Check(args) => check::run(&args, project, root, context),
        Command::Baseline(args) => baseline::run(&args, project, root, context),
    }
}

fn profiles() -> impl TypedValueParser<Value = Profile> {
    PossibleValuesParser::new(Profile::NAMES).try_map(|name| by_name::<Profile>(&name).ok_or("not a profile"))
}

/// Names the running tool on a terminal, until it is dropped.
fn progress(context: &Context) -> impl Fn(&str, &str) + use<> {
    let spinner = crate::cli::common::project::spinner(context);
    move |tool, component| spinner.set_message(strip_control(&results::place(tool, component)))
}
