//! Works out what a name that is to be removed means, and what goes with it.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::remove::{narrow, reads, remove_item, remove_source};
use super::{about_sources, own_files};
use crate::base::diagnostic::{Diagnostic, Failure, did_you_mean};
use crate::base::{codes, paths};
use crate::clients::formats::native::LAYOUT;
use crate::clients::formats::plugins::MARKETPLACE;
use crate::engine::fanout::{self, Item, Kind, patch, plugins};
use crate::engine::source::git::{self, Lock, Request};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::manifest_draft::{Draft, block, line};
use crate::engine::workspace::{Declaration, Workspace};

/// The user's own files of a manifest, as they are being edited.
struct Removal<'a> {
    workspace: &'a Workspace,
    declaration: &'a Declaration,
    drafts: BTreeMap<Utf8PathBuf, Draft>,
    lock: Lock,
    /// What the manifest has lost, and what it has gained.
    lines: Vec<String>,
}

/// The edits that take out a source, a plugin or an item, and what the manifest loses or gains by them.
pub(crate) fn remove(workspace: &Workspace, name: &str) -> Result<(Edits, Vec<String>), Failure> {
    let scope = &workspace.scope;
    let lock = Lock::load(scope)?;
    // A source that can no longer be reached must be removable, so problems do not count yet.
    let (declaration, _) = workspace.declare_with(Request { offline: true, ..Request::default() })?;
    let (mut edits, drafts) = (Edits::default(), own_files(&declaration, workspace));
    let drafts = drafts.map(|file| Ok((file.clone(), Draft::new(file.clone(), edits.text(file)?)?)));
    let drafts = drafts.collect::<Result<_, Failure>>()?;
    let mut removal =
        Removal { workspace, declaration: &declaration, drafts, lock: lock.clone(), lines: Vec::new() };
    let patched = removal.patched();
    if !removal.source(name)? && !removal.plugin(name)? && !removal.item(name)? {
        let problem = Diagnostic::error(
            codes::SOURCE_UNKNOWN,
            format!("there is no source, plugin or skill named `{name}`"),
        );
        let items = declaration.catalogue.items.iter().map(|item| item.name.as_str());
        return Err(Diagnostic {
            hint: did_you_mean(name, declaration.sources.names().chain(items)),
            ..problem
        }
        .into());
    }
    let still_patched = removal.patched();
    removal.lock.patches.retain(|skill, _| !patched.contains(skill) || still_patched.contains(skill));
    for (file, draft) in removal.drafts {
        if draft.text != edits.text(&file)? {
            edits.put(file, draft.text, None);
        }
    }
    if removal.lock != lock {
        edits.put(Lock::path(scope), removal.lock.text(), None);
    }
    Ok((edits, removal.lines))
}

/// What to warn of after a removal. It fails only if something still names what was removed.
pub(crate) fn problems_left(workspace: &Workspace) -> Result<Vec<Diagnostic>, Failure> {
    let (_, mut problems) = workspace.declare_with(Request { offline: true, ..Request::default() })?;
    // Another source's trouble is no reason to keep this one.
    problems.retain(|problem| !problem.is_error() || problem.code == codes::SOURCE_UNKNOWN);
    about_sources(problems)
}

impl Removal<'_> {
    fn patched(&self) -> Vec<String> {
        let patches = self.drafts.values().flat_map(Draft::all).filter(|node| node.name == patch::SPEC.name);
        patches.map(|node| node.arg(0).to_owned()).collect()
    }

    fn source(&mut self, name: &str) -> Result<bool, Failure> {
        let before = self.lines.len();
        for draft in self.drafts.values_mut() {
            self.lines.extend(remove_source(draft, name)?);
        }
        let (sources, is_declared) = (&self.declaration.sources, self.lines.len() > before);
        if let Some(pack) = sources.pack_that_needs(name) {
            let problem =
                Diagnostic::error(codes::SOURCE_DEPENDENCY, format!("the pack `{pack}` needs `{name}`"));
            return if is_declared {
                Ok(true)
            } else {
                Err(problem.hint(format!("it goes with `ctrl remove {pack}`")).into())
            };
        }
        sources.only_needed_by(name).iter().for_each(|orphan| drop(self.lock.sources.remove(orphan)));
        Ok(self.lock.sources.remove(name).is_some() || is_declared)
    }

    fn plugin(&mut self, typed: &str) -> Result<bool, Failure> {
        let name = typed.strip_prefix("plugin:").unwrap_or(typed);
        let mut found = Vec::new();
        for (file, draft) in &self.drafts {
            let nodes = draft.all().into_iter().filter(|node| node.name == plugins::NODE);
            let named = nodes.filter(|node| node.arg(0) == name || node.text("as") == Some(name));
            found.extend(named.map(|node| (file.clone(), node.clone())));
        }
        if found.len() > 1 {
            return Err(ambiguous(typed, found.iter().map(|(_, node)| node.written().to_owned())));
        }
        let Some((file, node)) = found.pop() else { return Ok(false) };
        self.drafts.get_mut(&file).into_iter().try_for_each(|draft| draft.remove(&node))?;
        self.lines.push(node.written().to_owned());
        let source = node.text("from").and_then(|from| from.strip_prefix('@')?.split('/').next());
        source.into_iter().try_for_each(|source| self.tidy(source))?;
        Ok(true)
    }

    fn item(&mut self, typed: &str) -> Result<bool, Failure> {
        let catalogue = &self.declaration.catalogue;
        let is_delivered = |at: usize| {
            catalogue.views.iter().flat_map(|view| &view.deliveries).any(|delivery| delivery.item == at)
        };
        let named = catalogue.items.iter().enumerate().filter(|(at, item)| {
            let is_it = typed == format!("{}:{}", item.kind.noun(), item.name)
                || (item.kind == Kind::Skill && typed == item.name);
            is_it && (is_delivered(*at) || catalogue.views.is_empty())
        });
        let Some(item) = named.map(|(_, item)| item).next() else { return Ok(false) };
        let source = self
            .declaration
            .sources
            .mounts
            .iter()
            .find(|mount| paths::is_within(&item.source, &mount.tree.top));
        if source.is_none() && item.found.plugin.is_none() && !paths::is_builtin(&item.source) {
            let problem =
                Diagnostic::error(codes::SOURCE_UNKNOWN, format!("the {} is your own", item.label()));
            return Err(problem
                .hint(format!("delete {}", self.workspace.scope.display_source(&item.source)))
                .into());
        }
        let shown = git::display_path(&item.source).unwrap_or_default();
        let names_it = |path: &str| {
            [&*shown, shown.trim_end_matches(fanout::SKILL).trim_end_matches('/')]
                .contains(&path.trim_end_matches('/'))
        };
        let draft = self.drafts.get_mut(&item.origin.file.path);
        match draft.map(|draft| remove_item(draft, item, &names_it)).transpose()?.flatten() {
            Some(taken) => {
                self.lines.push(taken);
                source.into_iter().try_for_each(|mount| self.tidy(&mount.name))?;
            }
            None => self.exclude(item)?,
        }
        Ok(true)
    }

    /// Keeps an item that comes with others from every client.
    fn exclude(&mut self, item: &Item) -> Result<(), Failure> {
        let child = line("exclude", [format!("{}:{}", item.kind.noun(), item.name)]);
        let file = Some(&item.origin.file.path).filter(|file| self.drafts.contains_key(*file));
        let Some(draft) = self.drafts.get_mut(file.unwrap_or(&self.workspace.scope.manifest)) else {
            return Ok(());
        };
        let mut nodes = draft.all().into_iter().filter(|node| fanout::brings_items(node));
        let holds_it = |node: &&crate::syntax::kdl::Node| {
            file.is_none() || (node.origin.span.start..node.end).contains(&item.origin.span.start)
        };
        match nodes.find(holds_it).cloned() {
            Some(node) => draft.add_child(&node, &child)?,
            None => {
                let off = LAYOUT.map(|(kind, _)| kind.node());
                draft.append(&block("fanout", &[child.clone(), format!("{} // off", off.join("; "))]))?;
            }
        }
        self.lines.push(format!("the {}, by a new line: {child}", item.label()));
        Ok(())
    }

    fn declare(&self) -> Result<Declaration, Failure> {
        let drafts = self.drafts.iter().map(|(file, draft)| (file.clone(), draft.text.clone())).collect();
        Ok(self.workspace.declare_with(Request { offline: true, drafts, ..Request::default() })?.0)
    }

    /// Removes a source that nothing reads any more, or else has it fetch only what is still read.
    fn tidy(&mut self, name: &str) -> Result<(), Failure> {
        let is_read = self.drafts.values().flat_map(Draft::all).any(|node| reads(node, name));
        if !is_read && self.declaration.sources.pack_that_needs(name).is_none() {
            return self.source(name).map(drop);
        }
        let now = self.declare()?;
        let Some(tree) = now.sources.mount(name).map(|mount| &mount.tree) else { return Ok(()) };
        // What was not read before is there for a reason that only the user knows.
        let is_needed = |path: &str| {
            let files = || {
                tree.files
                    .keys()
                    .filter(|file| Utf8Path::new(file).starts_with(path))
                    .map(|file| tree.top.join(file))
            };
            path == MARKETPLACE
                || files().any(|file| now.takes(&file))
                || !files().any(|file| self.declaration.takes(&file))
        };
        self.drafts.values_mut().try_for_each(|draft| narrow(draft, name, &is_needed))?;
        let narrowed = self.declare()?;
        let locked = narrowed.sources.changed_lock().and_then(|lock| lock.sources.get(name));
        self.lock.sources.extend(locked.map(|locked| (name.to_owned(), locked.clone())));
        Ok(())
    }
}

fn ambiguous(name: &str, nodes: impl Iterator<Item = String>) -> Failure {
    let message = format!("several plugins are named `{name}`: {}", nodes.collect::<Vec<_>>().join("; "));
    Diagnostic::error(codes::SOURCE_NAME, message).hint("remove the source of one, or delete its line").into()
}
