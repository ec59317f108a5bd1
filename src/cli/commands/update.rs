//! `ctrl update`

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use serde::Serialize;

use super::{audit, remove};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, did_you_mean};
use crate::base::style::{count, some_of};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::apply::Unobserved;
use crate::engine::model::{Data, Slot};
use crate::engine::plan::{Action, Change, Side, State};
use crate::engine::report::text::Renderer;
use crate::engine::source::git::{ChangedSection, Lock, Locked, Mount, Remotes, Request, Tree};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::manifest_draft::Draft;
use crate::engine::workspace::{Declaration, Workspace};
use crate::setup::sync::subscribe::source_node;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Only these sources
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Have the one source named follow this branch, tag or commit from now on
    #[arg(long = "ref", value_name = "REF", requires = "names", conflicts_with = "check")]
    reference: Option<String>,
    /// Have it follow the tags in this range of versions from now on
    #[arg(long, value_name = "RANGE", requires = "names", conflicts_with_all = ["check", "reference"])]
    range: Option<String>,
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
    tag: Option<&'a str>,
    /// Those that are installed, or were, and have changed.
    files: Vec<String>,
    /// Whether it is new, follows another ref, or changes such a file.
    #[serde(skip)]
    matters: bool,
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
    // This also leaves the patched sections in the cache as they are now, to compare with.
    let (current, _) = workspace.declare_with(Request::default())?;
    let mut edits = Edits::default();
    let drafts = redirect(args, &workspace, &current, &mut edits)?;
    let refresh = (!args.accept_patches || !args.names.is_empty()).then(|| args.names.clone());
    let request = Request { refresh, accepts_patches: args.accept_patches, drafts, ..Request::default() };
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
            steps.push(step(&workspace, mount, before, [&current, &declaration], &mut warnings));
        }
    }
    let mut text = describe(&steps, &declaration, args.check, context);
    for step in steps.iter().filter(|_| !args.check) {
        let is_changed = |file: &str| step.files.iter().any(|changed| changed == file);
        let (review, flags) = audit::review(&declaration, &[step.name.to_owned()], &is_changed, context);
        text += &review;
        warnings.extend(flags);
    }
    let remotes = Remotes::new(&workspace.machine, &workspace.scope);
    let mut newer = BTreeMap::new();
    let is_named =
        |name: &String| args.names.contains(name) || (args.names.is_empty() && !args.accept_patches);
    for mount in sources.mounts.iter().filter(|mount| is_named(&mount.name)) {
        let tags = remotes.newer_tags(mount)?;
        if let Some((own, highest)) = mount.locked.label().zip(tags.first()) {
            let (name, all) = (&mount.name, some_of(&tags).0);
            text += &context.shown(&format!(
                "{name} is at {own}. Newer: {all}. `ctrl update {name} --ref {highest}` moves it."
            ));
            text += "\n";
            newer.insert(name, tags);
        }
    }
    let outdated = steps.iter().filter(|step| step.matters).count();
    let lock_name = workspace.scope.display_source(&Lock::path(&workspace.scope));
    text += &match sources.changed_lock() {
        Some(lock) if is_writing => {
            edits.put(Lock::path(&workspace.scope), lock.text(), None);
            edits.commit(&mut session, || Ok(()))?;
            format!("Wrote {lock_name}. `ctrl apply` puts it to use.\n")
        }
        _ if outdated == 0 => format!("Up to date: {}.\n", count(sources.mounts.len(), "source")),
        _ => format!("Outdated: {}. Nothing was changed.\n", count(outdated, "source")),
    };
    let moved: Vec<_> = sources
        .moved
        .iter()
        .map(|moved| serde_json::json!({"skill": moved.skill, "heading": moved.heading}))
        .collect();
    let reply = Reply::report(text).field("sources", &steps).field("patches", moved).diagnostics(warnings);
    Ok(reply.field("newer", newer).failing_if(args.check && outdated > 0))
}

/// Writes `--ref` or `--range` into the node of the one source named. Gives the file's new text.
fn redirect(
    args: &Args,
    workspace: &Workspace,
    current: &Declaration,
    edits: &mut Edits,
) -> Result<BTreeMap<Utf8PathBuf, String>, Failure> {
    if args.reference.is_none() && args.range.is_none() {
        return Ok(BTreeMap::new());
    }
    let [name] = &args.names[..] else {
        return Err(Diagnostic::error(codes::USAGE, "--ref and --range are for one source").into());
    };
    for file in remove::own_files(current, workspace) {
        let mut draft = Draft::new(file.clone(), edits.text(file)?)?;
        for (prop, value) in [("ref", &args.reference), ("version", &args.range)] {
            source_node(&draft, name)
                .iter()
                .try_for_each(|node| draft.set_prop(node, prop, value.as_deref()))?;
        }
        if source_node(&draft, name).is_some() {
            edits.put(file.clone(), draft.text.clone(), None);
            return Ok([(file.clone(), draft.text)].into());
        }
    }
    let problem =
        Diagnostic::error(codes::SOURCE_UNKNOWN, format!("your manifest declares no source named `{name}`"));
    Err(Diagnostic {
        hint: did_you_mean(name, current.sources.names().filter(|known| known != name)),
        ..problem
    }
    .into())
}

/// Fails on any error. Of the warnings, it keeps those that a plan would not bury.
pub(super) fn about_sources(problems: Vec<Diagnostic>) -> Result<Vec<Diagnostic>, Failure> {
    let mut warnings = Failure::check(problems)?;
    warnings.retain(|warning| {
        ["source", "plugin", "patch", "trust"].contains(&warning.code.split("::").nth(1).unwrap_or_default())
    });
    Ok(warnings)
}

fn step<'a>(
    workspace: &Workspace,
    mount: &'a Mount,
    before: Option<&'a Locked>,
    declarations: [&Declaration; 2],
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
    // A file that a hook names decides its trust, although no node may read it.
    let commands = declarations.map(|declaration| {
        declaration.grants().iter().map(|grant| format!("{}\n", grant.what)).collect::<String>()
    });
    let is_installed = |name: &&String| {
        let is_taken = |tree: &&Tree| declarations.iter().any(|known| known.takes(&tree.top.join(name)));
        let file = name.rsplit('/').next().unwrap_or_default();
        trees.iter().flatten().any(is_taken) || commands.iter().any(|text| text.contains(file))
    };
    let files: Vec<_> = changed.filter(is_installed).cloned().collect();
    let change = |name: &String| {
        let side = |tree: Option<&Tree>| {
            tree.and_then(|tree| Some(Side::on_disk(tree.files.get(name)?, &tree.top.join(name))))
                .unwrap_or_default()
        };
        let [before, after] = trees.map(side);
        difference(format!("@{}/{name}", mount.name), before, after)
    };
    let (from, changes) = (before.map(|locked| &*locked.commit), files.iter().map(change).collect());
    let matters = !files.is_empty() || before.is_none_or(|locked| locked.address() != mount.locked.address());
    Step {
        name: &mount.name,
        from,
        to: &mount.locked.commit,
        tag: mount.locked.tag.as_deref(),
        files,
        matters,
        changes,
    }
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
        let tag = step.tag.map(|tag| format!(" ({tag})")).unwrap_or_default();
        let files = if step.files.is_empty() {
            "nothing that is installed".to_owned()
        } else {
            count(step.files.len(), "file")
        };
        text += &format!("{}: {from} → {:.12}{tag}, {files}\n", step.name, step.to);
        if !is_brief && !step.files.is_empty() {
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
