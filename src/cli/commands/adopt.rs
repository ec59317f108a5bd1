//! `ctrl adopt`

use super::{apply, init};
use crate::base::diagnostic::Diagnostic;
use crate::base::{codes, paths};
use crate::cli::common::home::{followed_by, listed};
use crate::cli::context::Context;
use crate::cli::progress::Progress;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::apply::Unobserved;
use crate::engine::state::Trust;
use crate::engine::workspace::{AdoptedItem, Declaration, Options, Planned, Workspace};
use crate::setup::adopt::Adoption;
use crate::setup::adopt::start::Start;

const UNDO: &str =
    "`ctrl rollback` undoes this. `ctrl uninstall` later leaves the home as it was before ctrl.\n";

#[derive(clap::Args, Default)]
pub(in crate::cli) struct Args {
    /// Files and folders; without any, the agent setup of every known client
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    /// List what would be taken, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let mut reply = adopt(&context.future_workspace()?, args, Options::default(), context)?;
    if reply.fields.get("generation").is_some_and(|number| !number.is_null()) {
        reply.text.extend(UNDO.bytes());
    }
    Ok(reply)
}

pub(super) fn adopt(workspace: &Workspace, args: &Args, options: Options, context: &Context) -> Outcome {
    let Workspace { machine, scope, .. } = workspace;
    if !args.dry_run {
        workspace.session("adopt", &Unobserved).recover()?;
    }
    let (start, declaration) = match scope.manifest.exists() {
        true => (Start::default(), workspace.declare(&options)?.0),
        false => (Start::home(scope, None)?, Declaration::default()),
    };
    if !start.converted.is_empty() {
        return init::init(workspace, &init::Args { dry_run: args.dry_run, ..Default::default() }, context);
    }
    let wanted = args.paths.iter().map(|path| machine.absolute(path)).collect();
    let adoption = Adoption::prepare(workspace, &declaration, start.edits, wanted)?;
    let mut taken: Vec<_> = adoption.taken.iter().collect();
    taken.sort_by_key(|taken| (&taken.from, &taken.key));
    let line = |AdoptedItem { from, key, to }: &&AdoptedItem| {
        let part = if key.is_empty() { String::new() } else { format!(" ({})", key.join(".")) };
        format!("{}{part} → {}", scope.display_path(from), scope.display_source(to))
    };
    let json = |AdoptedItem { from, key, to }: &&AdoptedItem| {
        let (from, to) = (scope.display_path(from), scope.display_source(to));
        serde_json::json!({"path": from, "key": key, "to": to})
    };
    let verb = if args.dry_run { "Would adopt" } else { "Adopted" };
    let text = match taken.is_empty() {
        true => "Nothing to adopt.\n".to_owned(),
        false => format!(
            "{verb} into {}:\n{}",
            machine.abbreviate(&scope.root),
            listed(&taken.iter().map(line).collect::<Vec<_>>())
        ),
    };
    let reply = Reply::report(text)
        .field("adopted", taken.iter().map(json).collect::<Vec<_>>())
        .diagnostics(adoption.remarks.clone());
    if args.dry_run || taken.is_empty() {
        return Ok(reply);
    }

    let mut options = Options { adopted: adoption.taken.clone(), skip_conflicts: true, ..options };
    adoption.unrecorded.write(machine.umask)?;
    let planned = adoption
        .edits
        .commit(&mut workspace.session("adopt", &Progress::new(context)), || workspace.plan_in_full(&options))
        .map_err(|mut failure| {
            let note = Diagnostic::note(codes::ADOPT_UNDONE, "nothing was adopted");
            failure.diagnostics.push(note.hint("mend the original, or adopt the other paths one by one"));
            failure
        })?;
    init::ensure_repository(workspace)?;
    if !adoption.grants.is_empty() {
        let store = &workspace.store;
        let trust =
            serde_json::to_vec(&Trust::with(store, &adoption.grants)?).map_err(std::io::Error::from)?;
        workspace.session("adopt", &Unobserved).disk.write_private(
            &store.top,
            &Trust::path(store),
            &trust,
        )?;
    }
    let conflicts = planned.plan.changes.iter().filter(|change| change.conflict && adoption.covers(change));
    options.forced.extend(conflicts.map(|change| (change.path.clone(), change.slot.clone())));
    let reply = reply.diagnostics(taken.iter().filter_map(|taken| stray(taken, &planned, workspace)));
    Ok(followed_by(reply, apply::apply(workspace, options, context)))
}

/// Warns of an original that no node takes over, which a client may then load twice.
fn stray(taken: &AdoptedItem, planned: &Planned, workspace: &Workspace) -> Option<Diagnostic> {
    let real = paths::resolve(&taken.from).ok()?;
    let is_claimed = planned
        .declaration
        .claims()
        .any(|claim| [&taken.from, &real].iter().any(|from| paths::is_within(&claim.path, from)));
    let message = format!(
        "{} is in the repository now, but ctrl does not write to that place",
        workspace.scope.display_path(&taken.from)
    );
    (!is_claimed).then(|| {
        Diagnostic::warning(codes::ADOPT_STRAY, message)
            .hint("delete the original, so that no client loads a stale copy")
    })
}
