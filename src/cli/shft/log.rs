//! `shft log`

use std::io::Write;
use std::time::Duration;

use crate::base::style::strip_control;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::shft::Project;
use crate::shft::log::{self, LogEntry};

const SHOWN: usize = 50;
const POLL: Duration = Duration::from_millis(200);

/// Print the last 50 steps of this project's loops, or more with --verbose
#[derive(clap::Args)]
pub(super) struct Args {
    /// Go on to print each new step
    #[arg(short, long, conflicts_with = "json")]
    follow: bool,
}

fn lines(entries: &[LogEntry]) -> String {
    entries
        .iter()
        .map(|entry| strip_control(&format!("{} {} {}\n", entry.at, entry.worker, entry.message)))
        .collect()
}

pub(super) fn run(args: &Args, project: &Project, context: &Context) -> Outcome {
    let mut offset = 0;
    let mut entries = log::read(project, &mut offset)?;
    if !context.globals.verbose {
        entries.drain(..entries.len().saturating_sub(SHOWN));
    }
    if !args.follow || context.globals.json {
        let none = entries.is_empty().then(|| Reply::report("No loop has run here yet.\n"));
        return Ok(none.unwrap_or_else(|| Reply::data(lines(&entries))).field("steps", entries));
    }
    // Until the reader goes away.
    while std::io::stdout().write_all(lines(&entries).as_bytes()).is_ok() {
        std::thread::sleep(POLL);
        entries = log::read(project, &mut offset)?;
    }
    Ok(Reply::default())
}
