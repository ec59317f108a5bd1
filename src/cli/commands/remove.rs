//! `ctrl remove`

use super::update::about_sources;
use crate::base::diagnostic::{Diagnostic, Failure, did_you_mean};
use crate::base::{codes, paths};
use crate::cli::common::home::listed;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::apply::Unobserved;
use crate::engine::fanout::patch;
use crate::engine::source::git::{self, Lock, Request};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::manifest_draft::Draft;
use crate::setup::sync::subscribe;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The source's name
    name: String,
    /// Show the manifest's change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let (workspace, name) = (context.workspace()?, args.name.trim_start_matches('@'));
    let scope = &workspace.scope;
    let mut session = workspace.session("remove", &Unobserved);
    if !args.dry_run {
        session.begin_editing()?;
    }
    let mut lock = Lock::load(scope)?;
    // A source that can no longer be reached must be removable, so problems do not count yet.
    let (declaration, _) = workspace.declare_with(Request { offline: true, ..Request::default() })?;
    let (mut edits, mut lines) = (Edits::default(), Vec::new());
    for file in declaration.files.iter().filter(|file| {
        paths::is_within(file, &scope.root) && file.is_file() && git::display_path(file).is_none()
    }) {
        let mut draft = Draft::new(file.clone(), edits.text(file)?)?;
        let patched = |draft: &Draft| -> Vec<_> {
            let patches = draft.all().into_iter().filter(|node| node.name == patch::SPEC.name);
            patches.map(|node| node.arg(0).to_owned()).collect()
        };
        let (before, taken) = (patched(&draft), subscribe::remove(&mut draft, name)?);
        lock.patches.retain(|skill, _| !before.contains(skill) || patched(&draft).contains(skill));
        if !taken.is_empty() {
            edits.put(file.clone(), draft.text, None);
        }
        lines.extend(taken.iter().map(|line| context.shown(line)));
    }
    if lock.sources.remove(name).is_some() {
        edits.put(Lock::path(scope), lock.text(), None);
    }
    let files = context.written(&edits);
    if files.is_empty() {
        let problem = Diagnostic::error(codes::SOURCE_UNKNOWN, format!("there is no source named `{name}`"));
        return Err(Failure::from(Diagnostic {
            hint: did_you_mean(name, declaration.sources.names()),
            ..problem
        }));
    }
    let reply = |verb: &str, closing: &str| {
        Reply::report(format!("{verb} from {}:\n{}{closing}", files.join(" and "), listed(&lines)))
            .field("lines", &lines)
    };
    if args.dry_run {
        return Ok(reply("Would remove", ""));
    }
    let check = || {
        let (_, mut problems) = workspace.declare_with(Request { offline: true, ..Request::default() })?;
        // Another source's trouble is no reason to keep this one.
        problems.retain(|problem| !problem.is_error() || problem.code == codes::SOURCE_UNKNOWN);
        about_sources(problems)
    };
    let warnings = edits.commit(&mut session, check)?;
    Ok(reply("Removed", "`ctrl apply` takes away what it installed.\n").diagnostics(warnings))
}
