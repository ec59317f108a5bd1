//! What an update changes of what is installed.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use serde::Serialize;

use super::choice::{Choice, Chooser};
use super::{own_files, source_node, widen};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, did_you_mean};
use crate::engine::fanout::plugins;
use crate::engine::model::{Data, Slot};
use crate::engine::plan::{Action, Change, Side, State};
use crate::engine::source::git::{ChangedSection, Locked, Mount, Remotes, Tree};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::manifest_draft::Draft;
use crate::engine::workspace::{Declaration, Workspace};

/// How one source moves.
#[derive(Serialize)]
pub(crate) struct Step<'a> {
    pub name: &'a str,
    pub from: Option<&'a str>,
    pub to: &'a str,
    pub tag: Option<&'a str>,
    /// Those that are installed, or were, and have changed.
    pub files: Vec<String>,
    /// Whether it is new, follows another ref, or changes such a file.
    #[serde(skip)]
    pub matters: bool,
    #[serde(skip)]
    pub changes: Vec<Change>,
}

/// Has a source follow a ref or a range. Gives the new text of the file that declares it.
pub(crate) fn redirect(
    name: &str,
    [reference, range]: [Option<&str>; 2],
    workspace: &Workspace,
    current: &Declaration,
    edits: &mut Edits,
) -> Result<BTreeMap<Utf8PathBuf, String>, Failure> {
    for file in own_files(current, workspace) {
        let mut draft = Draft::new(file.clone(), edits.text(file)?)?;
        for (prop, value) in [("ref", reference), ("version", range)] {
            source_node(&draft, name).iter().try_for_each(|node| draft.set_prop(node, prop, value))?;
        }
        if source_node(&draft, name).is_some() {
            edits.put(file.clone(), draft.text.clone(), None);
            return Ok([(file.clone(), draft.text)].into());
        }
    }
    let problem =
        Diagnostic::error(codes::SOURCE_UNKNOWN, format!("your manifest declares no source named `{name}`"));
    Err(Diagnostic {
        hint: did_you_mean(name, current.sources.names().filter(|known| *known != name)),
        ..problem
    }
    .into())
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

/// Has each source that moves fetch what its plugins and skills need at the new commit. Gives the files that changed.
pub(crate) fn follow_moves(
    workspace: &Workspace,
    next: &Declaration,
    edits: &mut Edits,
) -> Result<BTreeMap<Utf8PathBuf, String>, Failure> {
    let drafts =
        own_files(next, workspace).map(|file| Ok((file, Draft::new(file.clone(), edits.text(file)?)?)));
    let mut drafts = drafts.collect::<Result<Vec<_>, Failure>>()?;
    let remotes = Remotes::new(&workspace.machine, &workspace.scope);
    for Mount { name, locked, .. } in next.sources.mounts.iter().map(|mount| &**mount) {
        let before = next.sources.lock_before().and_then(|lock| lock.sources.get(name));
        let only = locked.address().only;
        if only.is_empty() || before.is_none_or(|before| before.commit == locked.commit) {
            continue;
        }
        let nodes =
            drafts.iter().flat_map(|(_, draft)| draft.all()).filter(|node| node.name == plugins::NODE);
        let own =
            nodes.filter(|node| node.text("from").and_then(|from| from.strip_prefix('@')) == Some(name));
        let own: Vec<_> = own.map(|node| node.arg(0).to_owned()).collect();
        for (_, draft) in &mut drafts {
            let Some(node) = source_node(draft, name) else { continue };
            let preview = remotes.preview_at(&node, &locked.commit)?;
            let chooser = Chooser { name, preview: &preview, declared: &own, choice: Choice::default() };
            widen(draft, name, &chooser.lacking(&own, &only)?)?;
        }
    }
    let mut changed = BTreeMap::new();
    for (file, draft) in drafts {
        if draft.text != edits.text(file)? {
            edits.put(file.clone(), draft.text.clone(), None);
            changed.insert(file.clone(), draft.text);
        }
    }
    Ok(changed)
}

/// The sources that move between two declarations.
pub(crate) fn steps<'a>(
    workspace: &Workspace,
    [current, next]: [&'a Declaration; 2],
    warnings: &mut Vec<Diagnostic>,
) -> Vec<Step<'a>> {
    let sources = &next.sources;
    let mut steps = Vec::new();
    for mount in &sources.mounts {
        let before = sources.lock_before().and_then(|lock| lock.sources.get(&mount.name));
        if before.is_none_or(|old| {
            (old.address(), &old.commit, old.hash)
                != (mount.locked.address(), &mount.locked.commit, mount.locked.hash)
        }) {
            steps.push(step(workspace, mount, before, [current, next], warnings));
        }
    }
    steps
}

/// What has changed upstream in the sections that are patched.
pub(crate) fn section_changes(declaration: &Declaration) -> Vec<Change> {
    let section = |moved: &ChangedSection| {
        let side = |text: &String| Side::File {
            data: Data::Memory(format!("{text}\n").into_bytes().into()),
            mode: 0o644,
        };
        let name = format!("{}: {}", moved.skill, moved.heading);
        difference(name, moved.before.as_ref().map(side).unwrap_or_default(), side(&moved.after))
    };
    declaration.sources.moved.iter().map(section).collect()
}
