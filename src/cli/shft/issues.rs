//! `shft issues`, `next`, `done`, `retry` and `prompt`

use super::flags::Backlog;
use super::with_backlog;
use crate::base::codes;
use crate::base::diagnostic::Diagnostic;
use crate::base::style::{one_line, strip_control, table};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::shft::{Project, QueuedIssue, Readiness};

/// List the issues that were closed last
#[derive(clap::Args)]
pub(super) struct Done {
    /// How many
    #[arg(value_name = "N", default_value_t = 10)]
    most: usize,
    #[command(flatten)]
    backlog: Backlog,
}

/// Let an issue be taken again, after it failed or its pull request was turned down
#[derive(clap::Args)]
pub(super) struct Retry {
    /// Its number, or its file's name
    id: String,
    #[command(flatten)]
    backlog: Backlog,
}

/// Print what the agent would be told
#[derive(clap::Args)]
pub(super) struct Prompt {
    /// For this issue, and not the first that is ready
    #[arg(long, value_name = "ID")]
    issue: Option<String>,
    #[command(flatten)]
    backlog: Backlog,
}

const NONE_READY: &str = "no issue is ready";
const WHY: &str = "`shft issues` says why";

fn first_ready(queue: &[QueuedIssue]) -> Option<&QueuedIssue> {
    queue.iter().find(|entry| entry.standing == Readiness::Ready)
}

pub(super) fn list(backlog: Backlog, project: &Project) -> Outcome {
    with_backlog(project, backlog.flags(), |project_backlog| {
        let mut queue = project_backlog.queue(false)?;
        queue.sort_by_key(|entry| entry.standing);
        let row = |entry: &QueuedIssue| {
            let QueuedIssue { issue, priority, standing, detail, .. } = entry;
            vec![
                format!("#{}", issue.id),
                (*priority).into(),
                standing.name(),
                one_line(&issue.title),
                detail.clone(),
            ]
        };
        let text = match queue.is_empty() {
            true => format!("None of {} is open.\n", project_backlog.backlog_name()),
            false => table(["Issue", "Priority", "Standing", "Title", ""], queue.iter().map(row)),
        };
        Ok(Reply::report(text).field("issues", queue))
    })
}

pub(super) fn next(backlog: Backlog, project: &Project) -> Outcome {
    with_backlog(project, backlog.flags(), |project_backlog| {
        let queue = project_backlog.queue(false)?;
        let Some(entry @ QueuedIssue { issue, priority, .. }) = first_ready(&queue) else {
            return Ok(Reply::report(format!("There is none: {NONE_READY}, and {WHY}.\n")).field("issue", ()));
        };
        let text = format!("#{} {} ({priority})\n{}\n", issue.id, one_line(&issue.title), issue.place);
        Ok(Reply::data(strip_control(&text)).field("issue", entry))
    })
}

pub(super) fn done(args: Done, project: &Project) -> Outcome {
    with_backlog(project, args.backlog.flags(), |project_backlog| {
        let mut closed = project_backlog.closed()?;
        closed.truncate(args.most);
        let rows = closed.iter().map(|issue| vec![format!("#{}", issue.id), one_line(&issue.title)]);
        let text = match closed.is_empty() {
            true => format!("None of {} is closed.\n", project_backlog.backlog_name()),
            false => table(["Issue", "Title"], rows),
        };
        Ok(Reply::report(text).field("issues", closed))
    })
}

pub(super) fn retry(args: Retry, project: &Project) -> Outcome {
    with_backlog(project, args.backlog.flags(), |project_backlog| {
        let queue = project_backlog.queue(false)?;
        let entry = project_backlog.find(&queue, &args.id)?;
        project_backlog.retry(entry)?;
        let id = &entry.issue.id;
        Ok(Reply::report(format!("The attempts at #{id} are forgotten. Its branches stay.\n"))
            .field("id", id))
    })
}

pub(super) fn prompt(args: Prompt, project: &Project, context: &Context) -> Outcome {
    with_backlog(project, args.backlog.flags(), |project_backlog| {
        let queue = project_backlog.queue(false)?;
        let none = || Diagnostic::error(codes::SHFT_NOT_READY, NONE_READY).hint(WHY);
        let entry = match &args.issue {
            Some(typed) => project_backlog.find(&queue, typed)?,
            None => first_ready(&queue).ok_or_else(none)?,
        };
        let prompt = strip_control(&context.redactor().text(&project_backlog.preview(entry)?));
        Ok(Reply::data(prompt.as_str()).field("id", &entry.issue.id).field("prompt", prompt))
    })
}
