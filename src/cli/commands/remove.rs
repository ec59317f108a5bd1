//! `ctrl remove`

use crate::cli::common::home::listed;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::apply::Unobserved;
use crate::setup::sync::subscribe;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// A source, or else a plugin, or else a skill. `plugin:NAME` and `skill:NAME` say which
    name: String,
    /// Show the manifest's change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let (workspace, name) = (context.workspace()?, args.name.trim_start_matches('@'));
    let mut session = workspace.session("remove", &Unobserved);
    if !args.dry_run {
        session.begin_editing()?;
    }
    let (edits, lines) = subscribe::remove(&workspace, name)?;
    let (files, lines) =
        (context.written(&edits), Vec::from_iter(lines.iter().map(|line| context.shown(line))));
    let reply = |verb: &str, closing: &str| {
        Reply::report(format!("{verb} from {}:\n{}{closing}", files.join(" and "), listed(&lines)))
            .field("lines", &lines)
    };
    if args.dry_run {
        return Ok(reply("Would remove", ""));
    }
    let warnings = edits.commit(&mut session, || subscribe::problems_left(&workspace))?;
    Ok(reply("Removed", "`ctrl apply` takes away what it installed.\n").diagnostics(warnings))
}
