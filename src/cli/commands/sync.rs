//! `ctrl sync` and `ctrl sync push`

use super::apply;
use super::secrets::{KeyArgs, opened_text, sealed_text};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::style::count;
use crate::cli::common::home::{followed_by, listed};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::{Options, Workspace};
use crate::services::secrets;
use crate::services::secrets::encrypted::{ENCRYPTED_FILE, Prefer};
use crate::setup::sync::outgoing;
use crate::setup::sync::reports::Report;
use crate::setup::sync::repository::{Repository, Upstream};

#[derive(clap::Args)]
#[group(id = "sync")]
pub(in crate::cli) struct Args {
    #[command(subcommand)]
    direction: Option<Direction>,
    #[command(flatten)]
    apply: apply::Args,
}

#[derive(clap::Subcommand)]
enum Direction {
    /// Scan for secrets, commit, and push with this machine's report
    Push(PushArgs),
}

#[derive(clap::Args, Clone)]
struct PushArgs {
    /// The commit's message
    #[arg(short, long)]
    message: Option<String>,
    /// Push this file although it seems to hold a secret; may be repeated
    #[arg(long, value_name = "FILE")]
    allow: Vec<String>,
    /// Scan and list, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let workspace = context.home_workspace()?;
    let repository = Repository::open(&context.machine, &workspace.scope.root)?;
    if let Some(Direction::Push(own)) = &args.direction {
        let args = PushArgs { dry_run: own.dry_run || args.apply.dry_run, ..own.clone() };
        return push(&args, &workspace, &repository, context);
    }
    let upstream = if args.apply.options().offline { repository.upstream()? } else { repository.fetch()? };
    upstream.require()?;
    let (verb, commits) = match args.apply.dry_run {
        true => ("Would pull", repository.incoming(&upstream)?),
        false => ("Pulled", pull(&repository, &upstream, context)?),
    };
    let text = match commits {
        0 => format!("Up to date with {upstream}.\n"),
        _ => format!("{verb} {} from {upstream}.\n", count(commits, "commit")),
    };
    let mut reply = Reply::report(text).field("pulled", commits);
    if !args.apply.dry_run {
        reply = followed_by(reply, keep_secrets_in_step(&workspace, context, false));
    }
    Ok(followed_by(reply, apply::run(&args.apply, &context.on(&workspace))))
}

/// Git cannot merge two encrypted files. This machine's gives way, and is made again from `.env.secrets`.
fn pull(repository: &Repository, upstream: &Upstream, context: &Context) -> Result<usize> {
    let encrypted = KeyArgs::default().encrypted(context, repository.root)?;
    if encrypted.exists()
        && repository.incoming(upstream)? > 0
        && repository.is_contested(ENCRYPTED_FILE, upstream)
        && encrypted.is_redundant()?
    {
        repository.git(&["checkout", "--quiet", "HEAD", "--", ENCRYPTED_FILE])?;
    }
    repository.pull(upstream)
}

/// Opens what is new in the encrypted secrets. Before a push, it also encrypts what is new here.
fn keep_secrets_in_step(workspace: &Workspace, context: &Context, is_push: bool) -> Outcome {
    let mut encrypted = KeyArgs::default().encrypted(context, &workspace.scope.root)?;
    let names = match encrypted.decrypt(Prefer::Neither) {
        // A machine may be meant to do without them.
        Err(problem) if problem.code == codes::SECRETS_NO_KEY && !encrypted.was_opened() => {
            return Ok(Reply::default().diagnostics([Diagnostic { severity: Severity::Warning, ..problem }]));
        }
        opened => opened?,
    };
    let mut text = opened_text(&names);
    if is_push && encrypted.exists() && encrypted.is_behind()? {
        text += &sealed_text(&encrypted.encrypt(&[], false)?);
    }
    Ok(Reply::report(text).field("decrypted", names))
}

fn push(args: &PushArgs, workspace: &Workspace, repository: &Repository, context: &Context) -> Outcome {
    let machine = &context.machine;
    if repository.root == machine.home {
        let problem = Diagnostic::error(codes::SYNC_HOME, "the manifest's folder is the home itself");
        return Err(problem.hint("ctrl will not commit a whole home; use git").into());
    }
    if !repository.git(&["ls-files", "--unmerged"])?.is_empty() {
        let problem = Diagnostic::error(codes::SYNC_UNMERGED, "the repository has unresolved conflicts");
        return Err(problem.hint("resolve them with git first").into());
    }
    // A manifest that does not load here would stop every other machine too.
    workspace.declare(&Options::default())?;
    let upstream = repository.fetch()?;
    repository.incoming(&upstream)?;
    // Other machines' reports arrive all the time, and must not make this branch diverge.
    // The scan comes after, since a pull can change what git ignores.
    let pulled = if args.dry_run { 0 } else { pull(repository, &upstream, context)? };
    let mut text =
        if pulled > 0 { format!("Pulled {} first.\n", count(pulled, "commit")) } else { String::new() };
    let in_step =
        if args.dry_run { Reply::default() } else { keep_secrets_in_step(workspace, context, true)? };
    text += &String::from_utf8_lossy(&in_step.text);
    let known = [secrets::known_values(machine), secrets::values_in(machine, repository.root)].concat();
    let files = repository.changed()?;
    let secrets = outgoing::secrets(repository, &files, &args.allow, &known)?;
    if !secrets.is_empty() {
        let reply = Reply::report(text + "Nothing was committed or pushed.\n").field("pulled", pulled);
        return Ok(reply.diagnostics(secrets).failing_if(true));
    }
    if args.dry_run {
        let text = format!(
            "No secrets found. Would commit {} and push to {upstream}.\n",
            count(files.len(), "file")
        );
        return Ok(Reply::report(text + &listed(&files)).field("files", files).field("pushed", false));
    }

    let (own, _) = Report::of(workspace, Some(repository))?;
    repository
        .commit(&args.message.clone().unwrap_or_else(|| format!("Update the setup from {}", own.host)))?;
    let (report, _) = Report::of(workspace, Some(repository))?;
    let mut edits = Edits::default();
    edits.put(report.path(repository.root), report.text(), None);
    edits.write(machine.umask)?;
    repository.commit(&format!("Report from {}", report.host))?;
    let is_pushed = repository.push(&upstream)?;

    if !files.is_empty() {
        text += &format!("Committed {}:\n{}", count(files.len(), "file"), listed(&files));
    }
    text += &match is_pushed {
        true => format!("Pushed to {upstream}, with the report of {}.\n", context.shown(&report.host)),
        false => format!("Nothing to push to {upstream}.\n"),
    };
    if report.drifted > 0 {
        text +=
            &format!("Here, {} not as declared; `ctrl plan` shows what.\n", count(report.drifted, "place"));
    }
    Ok(Reply::report(text)
        .field("files", files)
        .field("pulled", pulled)
        .field("pushed", is_pushed)
        .field("report", report)
        .diagnostics(in_step.diagnostics))
}
