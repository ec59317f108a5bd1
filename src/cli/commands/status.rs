//! `ctrl status`

use anstyle::Style;
use serde::Serialize;

use crate::base::style::{columns, count};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::source::git::Lock;
use crate::engine::workspace::survey::SURVEY_CODES;
use crate::setup::sync::reports::Report;
use crate::setup::sync::repository::Repository;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Ask the remote first; otherwise other machines are shown as last fetched
    #[arg(long)]
    fetch: bool,
}

/// A machine, as `--json` gives it.
#[derive(Serialize)]
struct Row<'a> {
    host: &'a str,
    this: bool,
    profile: &'a str,
    commit: Option<&'a str>,
    behind: Option<usize>,
    generation: u64,
    clean: usize,
    drifted: usize,
    conflicts: usize,
}

impl Row<'_> {
    fn standing(&self) -> String {
        let mut parts = vec![format!("generation {}", self.generation)];
        parts.extend((!self.profile.is_empty()).then(|| format!("profile {}", self.profile)));
        parts.push(format!("{} as declared", count(self.clean, "place")));
        parts.extend((self.drifted > 0).then(|| format!("{} not", self.drifted)));
        parts.extend((self.conflicts > 0).then(|| count(self.conflicts, "conflict")));
        parts.extend(match (self.commit, self.behind) {
            (None, _) => None,
            (Some(commit), None) => Some(format!("at {commit:.12}, which this clone lacks")),
            (_, Some(0)) => Some("up to date".to_owned()),
            (_, Some(commits)) => Some(format!("behind by {}", count(commits, "commit"))),
        });
        parts.join(", ")
    }
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let workspace = context.workspace()?;
    let scope = &workspace.scope;
    let opened = Repository::open(&context.machine, &scope.root);
    if args.fetch {
        opened.as_ref().map_err(Clone::clone)?.fetch()?;
    }
    let repository = opened.ok().filter(|_| !scope.is_project);
    let newest = repository.as_ref().and_then(|repository| Some((repository, repository.newest()?)));
    let (own, mut remarks) = Report::of(&workspace, repository.as_ref())?;
    remarks.retain(|remark| SURVEY_CODES.contains(&remark.code));
    let (mut others, warnings) = newest
        .as_ref()
        .map(|(repository, commit)| Report::all(repository, commit))
        .transpose()?
        .unwrap_or_default();
    others.retain(|other| other.path(&scope.root) != own.path(&scope.root));
    let rows: Vec<_> = ([&own].into_iter().chain(&others).enumerate())
        .map(|(at, report)| Row {
            host: &report.host,
            this: at == 0,
            profile: &report.profile,
            commit: report.commit.as_deref(),
            behind: newest
                .as_ref()
                .zip(report.commit.as_ref())
                .and_then(|((repository, newest), commit)| repository.behind(commit, newest)),
            generation: report.generation,
            clean: report.clean,
            drifted: report.drifted,
            conflicts: report.conflicts,
        })
        .collect();

    let sources: Vec<_> =
        Lock::load(scope)?.sources.into_iter().map(|(name, locked)| (name, locked.commit)).collect();
    let uncommitted = repository.as_ref().map(Repository::changed).transpose()?.unwrap_or_default().len();
    let mut lines = vec![(
        "manifest".to_owned(),
        format!("{} ({} scope)", context.machine.abbreviate(&scope.manifest), scope.name()),
    )];
    lines.extend((uncommitted > 0).then(|| ("uncommitted".to_owned(), count(uncommitted, "file"))));
    lines
        .extend(sources.iter().map(|(name, commit)| (format!("@{name}"), format!("locked at {commit:.12}"))));
    for row in &rows {
        let name = match (row.this, scope.is_project) {
            (true, true) => "here".to_owned(),
            (true, false) => format!("{} (here)", row.host),
            _ => row.host.to_owned(),
        };
        lines.push((name, row.standing()));
    }
    let cells = |(name, value)| [(Style::new(), name), (Style::new(), value)];
    let text = columns("", &lines.into_iter().map(cells).collect::<Vec<_>>()).concat();
    let sources: Vec<_> =
        sources.iter().map(|(name, commit)| serde_json::json!({"name": name, "commit": commit})).collect();
    let reply = Reply::report(text).field("manifest", &scope.manifest).field("scope", scope.name());
    Ok(reply
        .field("uncommitted", uncommitted)
        .field("sources", sources)
        .field("machines", rows)
        .diagnostics(remarks)
        .diagnostics(warnings))
}
