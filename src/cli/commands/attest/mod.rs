//! `ctrl attest`

mod init;
mod verify;

use std::sync::Mutex;

use indicatif::ProgressBar;

use crate::base::diagnostic::Diagnostic;
use crate::base::git;
use crate::base::redact::Redactor;
use crate::base::style::{BAD, CHANGED, FAINT, GOOD, paint, strip_control};
use crate::cli::common::project::{Consent, quoted, spinner};
use crate::cli::context::Context;
use crate::cli::reply::{EXIT_CHECK_FAILED, EXIT_ERROR, Outcome, Reply};
use crate::cli::{signals, terminal};
use crate::evidence::attest::{self, Attempt, Config, Ran, Request, Status, Watcher};
use crate::services::github::Repository;

/// Run CI's checks here, and say so on the pull request, so that CI can skip them
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(in crate::cli) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Draft the `attest` node of ctrl.kdl from .github/workflows
    #[arg(long, conflicts_with_all = ["pr", "repo"])]
    init: bool,
    /// Print the comment, or the draft, and contact nobody
    #[arg(long)]
    dry_run: bool,
    /// The pull request [default: the open one of this branch]
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// The repository on GitHub [default: the one that has the pull request]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Subcommand)]
enum Command {
    Verify(verify::Args),
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    if let Some(Command::Verify(args)) = &args.command {
        return verify::run(args, context);
    }
    // Workflows and pull requests belong to a whole repository.
    let (machine, project) = (&context.machine, crate::cli::common::project::root(context)?);
    let root = git::root_of(&project).unwrap_or(&project);
    if args.init {
        return init::run(machine, root, args.dry_run);
    }
    let config = Config::load(machine, root)?;
    let grants = config.grants(machine, root)?;
    if !grants.is_empty() {
        args.consent.require(context, root, &grants)?;
    }
    let progress = Progress {
        spinner: spinner(context),
        running: Mutex::default(),
        is_quiet: context.globals.quiet,
        redactor: context.redactor(),
    };
    let request = Request {
        pr: args.pr,
        repository: args.repo.clone(),
        dry_run: args.dry_run,
        interrupted: &*signals::interrupted()?,
        watcher: &progress,
        consent: &|grants| args.consent.require(context, root, grants),
    };
    let (attempt, log) = attest::attest(&config, machine, root, &request)?;
    Ok(reply(attempt).field("log", machine.abbreviate(&log)))
}

fn reply(attempt: Attempt) -> Reply {
    let exit = match attempt.diagnostics.iter().any(Diagnostic::is_error) {
        false => 0,
        true if attempt.is_refused => EXIT_CHECK_FAILED,
        true => EXIT_ERROR,
    };
    let text = match (&attempt.url, &attempt.comment) {
        (Some(url), _) => {
            let next =
                if attempt.is_pushed { "CI looks for it when it next runs." } else { "Now push the commit." };
            format!("{} {}\n{next}\n", paint(GOOD, "Attested:"), strip_control(url))
        }
        (None, Some(comment)) if exit == 0 => format!("This would be posted:\n\n{}", strip_control(comment)),
        _ => String::new(),
    };
    let fields = serde_json::json!(attempt).as_object().cloned().unwrap_or_default();
    Reply { exit, fields, ..Reply::report(text) }
        .field("comment", attempt.comment)
        .diagnostics(attempt.diagnostics)
}

/// A line on stderr for each leg as it ends, and on a terminal the legs that are running.
struct Progress {
    spinner: ProgressBar,
    running: Mutex<Vec<String>>,
    is_quiet: bool,
    redactor: Redactor,
}

impl Progress {
    fn update(&self, change: impl FnOnce(&mut Vec<String>)) {
        let mut running = self.running.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        change(&mut running);
        self.spinner.set_message(strip_control(&running.join(", ")));
    }
}

impl Watcher for Progress {
    fn started(&self, leg: &str) {
        self.update(|running| running.push(leg.to_owned()));
    }

    fn ended(&self, leg: &Ran) {
        self.update(|running| running.retain(|name| *name != leg.name));
        if self.is_quiet && leg.status != Status::Fail {
            return;
        }
        let style = match leg.status {
            Status::Pass => GOOD,
            Status::Skipped => FAINT,
            Status::AdvisoryFail => CHANGED,
            Status::Fail | Status::NotRun => BAD,
        };
        let detail = if leg.detail.is_empty() { String::new() } else { format!(" ({})", leg.detail) };
        let status = paint(style, format!("{:7}", leg.status.name()));
        let text = format!(
            "  {status}  {}\n{}",
            strip_control(&format!("{}{detail}", leg.name)),
            quoted(&self.redactor.text(&leg.output))
        );
        self.spinner.suspend(|| terminal::eprint(&text));
    }
}
