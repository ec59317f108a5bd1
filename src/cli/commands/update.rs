//! `ctrl update`

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, did_you_mean};
use crate::base::style::count;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::apply::Unobserved;
use crate::engine::model::{Data, Slot};
use crate::engine::plan::{Action, Change, Side, State};
use crate::engine::report::text::Renderer;
use crate::engine::source::git::{ChangedSection, Lock, Locked, Mount, Remotes, Request, Tree};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::{Declaration, Workspace};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Only these sources
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// List what is outdated, change nothing, and fail if anything is
    #[arg(long, conflicts_with = "accept_patches")]
    check: bool,
    /// Show the diffs, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take note of what changed under your patches, and move only the sources named
    #[arg(long)]
    accept_patches: bool,
}

#[derive(Serialize)]
struct Step<'a> {
    name: &'a str,
    from: Option<&'a str>,
    to: &'a str,
    files: Vec<String>,
    #[serde(skip)]
    changes: Vec<Change>,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let workspace = context.workspace()?;
    let is_writing = !args.check && !args.dry_run;
    let mut session = workspace.session("update", &Unobserved);
    if is_writing {
        session.begin_editing()?;
    }
    if !Lock::load(&workspace.scope)?.patches.is_empty() {
        // This leaves the patched sections in the cache as they are now, to compare with.
        workspace.declare_with(Request::default())?;
    }
    let refresh = (!args.accept_patches || !args.names.is_empty()).then(|| args.names.clone());
    let request = Request { refresh, accepts_patches: args.accept_patches, ..Request::default() };
    let (declaration, mut problems) = workspace.declare_with(request)?;
    let sources = &declaration.sources;
    for name in args.names.iter().filter(|name| sources.names().all(|known| known != *name)) {
        let problem = Diagnostic::error(codes::SOURCE_UNKNOWN, format!("there is no source named `{name}`"));
        problems.push(Diagnostic { hint: did_you_mean(name, sources.names()), ..problem });
    }
    let mut warnings = about_sources(problems)?;

    let mut steps = Vec::new();
    for mount in &sources.mounts {
        let before = sources.lock_before().and_then(|lock| lock.sources.get(&mount.name));
        if before.is_none_or(|old| {
            (old.address(), &old.commit, old.hash)
                != (mount.locked.address(), &mount.locked.commit, mount.locked.hash)
        }) {
            steps.push(step(&workspace, mount, before, &mut warnings));
        }
    }
    let mut text = describe(&steps, &declaration, args.check, context);
    let lock = sources.changed_lock();
    let lock_name = workspace.scope.display_source(&Lock::path(&workspace.scope));
    text += &match lock {
        Some(lock) if is_writing => {
            let mut edits = Edits::default();
            edits.put(Lock::path(&workspace.scope), lock.text(), None);
            edits.commit(&mut session, || Ok(()))?;
            format!("Wrote {lock_name}. `ctrl apply` puts it to use.\n")
        }
        _ if steps.is_empty() => format!("Up to date: {}.\n", count(sources.mounts.len(), "source")),
        _ => format!("Outdated: {}. Nothing was changed.\n", count(steps.len(), "source")),
    };
    let moved: Vec<_> = sources
        .moved
        .iter()
        .map(|moved| serde_json::json!({"skill": moved.skill, "heading": moved.heading}))
        .collect();
    let reply = Reply::report(text).field("sources", &steps).field("patches", moved).diagnostics(warnings);
    Ok(reply.failing_if(args.check && !steps.is_empty()))
}

/// Fails on any error. Of the warnings, it keeps those that a plan would not bury.
pub(super) fn about_sources(problems: Vec<Diagnostic>) -> Result<Vec<Diagnostic>, Failure> {
    let mut warnings = Failure::check(problems)?;
    warnings.retain(|warning| {
        ["source", "patch", "trust"].contains(&warning.code.split("::").nth(1).unwrap_or_default())
    });
    Ok(warnings)
}

fn step<'a>(
    workspace: &Workspace,
    mount: &'a Mount,
    before: Option<&'a Locked>,
    warnings: &mut Vec<Diagnostic>,
) -> Step<'a> {
    let earlier =
        before.map(|locked| Remotes::earlier_tree(&workspace.machine, &workspace.scope, mount, locked));
    let earlier = earlier.transpose().unwrap_or_else(|problem| {
        let message = format!("all of `{}` is shown as new, since {}", mount.name, problem.message);
        warnings.push(Diagnostic::warning(problem.code, message));
        None
    });
    let trees = [earlier.as_ref(), Some(&mount.tree)];
    let names: BTreeSet<_> = trees.iter().flatten().flat_map(|tree| tree.files.keys()).collect();
    let changed = names.into_iter().filter(|name| {
        earlier.as_ref().and_then(|tree| tree.files.get(*name)) != mount.tree.files.get(*name)
    });
    let files: Vec<_> = changed.cloned().collect();
    let change = |name: &String| {
        let side = |tree: Option<&Tree>| {
            tree.and_then(|tree| Some(Side::on_disk(tree.files.get(name)?, &tree.top.join(name))))
                .unwrap_or_default()
        };
        let [before, after] = trees.map(side);
        difference(format!("@{}/{name}", mount.name), before, after)
    };
    let (from, changes) = (before.map(|locked| &*locked.commit), files.iter().map(change).collect());
    Step { name: &mount.name, from, to: &mount.locked.commit, files, changes }
}

fn difference(path: String, before: Side, after: Side) -> Change {
    let action = match (&before, &after) {
        (Side::Nothing, _) => Action::Create,
        (_, Side::Nothing) => Action::Remove,
        _ => Action::Update,
    };
    Change { before, after, ..Change::new(path, Slot::Whole, State::Stale, action) }
}

fn describe(steps: &[Step], declaration: &Declaration, is_brief: bool, context: &Context) -> String {
    // This is the one review that new text gets, so none of it is cut.
    let renderer =
        Renderer { redactor: &context.redactor(), verbose: true, diffs: true, is_private: &|_| false };
    let mut text = String::new();
    for step in steps {
        let from = step.from.map_or("not locked".to_owned(), |commit| format!("{commit:.12}"));
        text += &format!("{}: {from} → {:.12}, {}\n", step.name, step.to, count(step.files.len(), "file"));
        if !is_brief {
            text += &(renderer.changes(&step.changes) + "\n");
        }
    }
    let section = |moved: &ChangedSection| {
        let side = |text: &String| Side::File {
            data: Data::Memory(format!("{text}\n").into_bytes().into()),
            mode: 0o644,
        };
        let name = format!("{}: {}", moved.skill, moved.heading);
        difference(name, moved.before.as_ref().map(side).unwrap_or_default(), side(&moved.after))
    };
    let moved: Vec<_> = declaration.sources.moved.iter().map(section).collect();
    if !moved.is_empty() && !is_brief {
        text += &format!("Changed upstream, under your patches:\n{}\n", renderer.changes(&moved));
    }
    text
}
