//! `ctrl handoff push` and `pull`

use super::{Choice, Made, Target, listing};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, Severity};
use crate::base::style::strip_control;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::context;
use crate::services::handoff::Brief;
use crate::services::handoff::remote::{Direction, Remote, received};
use crate::services::project::{Lineage, Project};
use crate::services::transcripts::pick;

/// Put a conversation's brief in a git remote, for another machine
#[derive(clap::Args)]
pub(super) struct Push {
    #[command(flatten)]
    choice: Choice,
    /// A repository that only you can read, by URL, path or name [default: the last one given]
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
}

/// Print a brief that was pushed, or start a client with it
#[derive(clap::Args)]
pub(super) struct Pull {
    #[command(flatten)]
    choice: Choice,
    /// The repository, by URL, path or name [default: the last one given]
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// Show which briefs are there
    #[arg(long, conflicts_with_all = ["to", "query"])]
    list: bool,
    #[command(flatten)]
    target: Target,
}

pub(super) fn push(args: &Push, context: &Context) -> Outcome {
    let machine = &context.machine;
    let Made { mut brief, owner, redactor, problems } = Made::of(&args.choice, context)?;
    if let Some(unread) = problems.iter().find(|problem| problem.code == codes::HANDOFF_SECRET) {
        let message = format!("nothing was pushed: {}", unread.message);
        return Err(Diagnostic { severity: Severity::Error, message, ..unread.clone() }.into());
    }
    // With no customers there is one remote, so a doubt changes nothing.
    let is_sure = owner.as_ref().is_some_and(|owner| owner.is_sure) || !context::has_customers(machine);
    let project = owner.map(|owner| owner.project);
    if !is_sure && args.remote.is_none() {
        let message = "nothing was pushed: ctrl cannot tell whose the conversation's folder was at the time";
        return Err(Diagnostic::error(codes::HANDOFF_NO_REMOTE, message)
            .hint("name its remote with --remote")
            .into());
    }
    let folder = project.as_ref().map_or(&machine.cwd, |project| &project.root);
    brief.customer = project.as_ref().and_then(|project| project.customer.clone());
    let remote = Remote::choose(machine, Direction::Push, args.remote.as_deref(), brief.customer.as_deref())?;
    let shown = strip_control(&redactor.text(&machine.abbreviate(remote.url.as_str().into())));
    let is_shared = remote.belongs_to(folder) || remote.belongs_to(&machine.cwd);
    let warning =
        format!("{shown} is the project's own remote, where all who can read the project can read the brief");
    if is_shared && !context.confirm(&format!("{warning}. Push it there?")) {
        let hint = "name a private repository with --remote, or add --yes to publish it";
        return Err(Diagnostic::error(codes::HANDOFF_SHARED, format!("nothing was pushed: {warning}"))
            .hint(hint)
            .into());
    }
    brief.lineage = Lineage::in_full(machine, folder);
    let name = remote.push(&brief, &redactor)?;
    // Another project's brief must not go to this one's remote unasked.
    if args.remote.is_some() && !is_shared && is_sure {
        remote.remember()?;
    }
    let report = Reply::report(format!("Pushed \"{}\" to {shown}, as {name}.\n", brief.title));
    Ok(report.field("ref", name).field("remote", shown).field("brief", brief).diagnostics(problems))
}

pub(super) fn pull(args: &Pull, context: &Context) -> Outcome {
    let (machine, Choice { query, among }) = (&context.machine, &args.choice);
    let project = Project::at(machine, &machine.cwd)?;
    let remote =
        Remote::choose(machine, Direction::Pull, args.remote.as_deref(), project.customer.as_deref())?;
    let (briefs, problems) = remote.briefs()?;
    if args.remote.is_some() && !remote.belongs_to(&machine.cwd) {
        remote.remember()?;
    }
    let (redactor, lineage) = (context.redactor(), Lineage::in_full(machine, &machine.cwd));
    let is_of_project = |brief: &Brief| {
        brief.customer.as_ref().zip(project.customer.as_ref()).is_none_or(|(its, own)| its == own)
            && (lineage.may_be_fork_of(&brief.lineage)
                || lineage
                    .is_same(&brief.lineage)
                    .unwrap_or_else(|| project.root.file_name() == Some(&brief.project)))
    };
    let is_wanted = |brief: &Brief| {
        among.from.as_ref().is_none_or(|name| *name == brief.client)
            && (among.all || brief.id == *query || is_of_project(brief))
    };
    let mut briefs: Vec<_> =
        briefs.into_iter().filter(is_wanted).map(|brief| received(brief, &redactor)).collect();
    if args.list {
        let listed: Vec<_> =
            briefs.iter().map(|brief| (brief.named(), brief.updated, brief.project.clone())).collect();
        return Ok(listing(&listed).diagnostics(problems));
    }
    match pick(query, briefs.iter().map(Brief::named).collect::<Vec<_>>().iter()) {
        Ok(at) => args.target.deliver(briefs.swap_remove(at), None, problems, context),
        Err(error) => {
            let error = error.hint("`ctrl handoff pull --list --all` shows the briefs of every project");
            Err(Failure { diagnostics: problems.into_iter().chain([error]).collect() })
        }
    }
}
