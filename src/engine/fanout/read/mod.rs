//! Finds the sources of each `fanout` node and reads them into items.

mod json;
mod text;

pub(crate) use text::SKILL;

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::imports;
use super::item::{Body, Item, Kind, Role};
use super::registry::Registry;
use crate::base::diagnostic::{Diagnostic, Origin, Result};
use crate::base::scope::{PROJECT_MANIFEST, Scope};
use crate::base::{codes, paths};
use crate::clients::formats::native::{FOLDER, INSTRUCTIONS, LAYOUT, SERVERS};
use crate::engine::resource::{Lowering, Sources};
use crate::engine::source;
use crate::syntax::kdl::{Node, NodeEntry};

/// Reads on behalf of one node, or one child of it.
#[derive(Clone, Copy)]
struct Reading<'a> {
    sources: &'a Sources<'a>,
    scope: &'a Scope,
    registry: &'a Registry,
    node: usize,
    origin: &'a Origin,
}

/// An item, or an error or warning in its place.
type Found = Vec<Result<Item>>;

pub(super) fn items(fanouts: &[&Node], registry: &Registry, cx: &mut Lowering) -> Vec<Item> {
    let mut found = Vec::new();
    for (at, node) in fanouts.iter().enumerate() {
        let reading =
            Reading { sources: &cx.sources, scope: cx.scope, registry, node: at, origin: &node.origin };
        found.extend(reading.or_problem(reading.node(node, fanouts)));
    }
    if cx.scope.is_project && fanouts.iter().any(|node| node.prop("from").is_none()) {
        note_passed_over(found.is_empty(), cx);
    }
    let mut items: Vec<_> =
        found.into_iter().filter_map(|item| item.map_err(|problem| cx.report(problem)).ok()).collect();
    if !cx.scope.is_project {
        leave_out_customers(&mut items, registry, cx);
    }
    items
}

/// A home's items reach every project, so none may be a customer's.
fn leave_out_customers(items: &mut Vec<Item>, registry: &Registry, cx: &mut Lowering) {
    let mut reasons = BTreeSet::new();
    items.retain(|item| {
        let reason = imports::customers_part(item, &cx.sources, registry);
        reasons.extend(reason.clone());
        reason.is_none()
    });
    for reason in reasons {
        let hint = "remove its link to, or import of, the customer's file";
        cx.report(Diagnostic::warning(codes::FANOUT_CUSTOMER, reason).hint(hint));
    }
}

/// Tells of a project's files that one would take for sources.
fn note_passed_over(found_nothing: bool, cx: &mut Lowering) {
    let root = &cx.scope.root;
    for name in [INSTRUCTIONS, SERVERS] {
        let path = root.join(name);
        if matches!(cx.sources.kind(&path), Ok(Some(_))) && matches!(cx.sources.discovers(&path), Ok(false)) {
            let message = format!("`fanout` passes over {name}, because git ignores it");
            let hint = "to give it to every client, take it out of .gitignore and commit it";
            cx.report(Diagnostic::note(codes::PROJECT_IGNORED_SOURCE, message).hint(hint));
        }
    }
    if found_nothing && cx.sources.discovers(&root.join("AGENTS.md")).unwrap_or_default() {
        let message = "`fanout` found no source, and AGENTS.md is not one";
        let hint =
            format!("to give its text to every client, add a {INSTRUCTIONS} with the line `@AGENTS.md`");
        cx.report(Diagnostic::note(codes::FANOUT_HAND_WRITTEN, message).hint(hint));
    }
}

impl Reading<'_> {
    fn item(&self, kind: Kind, name: &str, source: &Utf8Path, body: Body) -> Item {
        let (name, source) = (name.to_owned(), source.to_owned());
        Item { kind, name, source, origin: self.origin.clone(), node: self.node, body }
    }

    fn display_path(&self, path: &Utf8Path) -> String {
        self.sources.reader.display_path(path)
    }

    fn or_problem(&self, found: Result<Found>) -> Found {
        let at_node =
            |problem: Diagnostic| if problem.is_error() { problem.at(self.origin) } else { problem };
        let found = found.unwrap_or_else(|problem| vec![Err(problem)]);
        found.into_iter().map(|result| result.map_err(at_node)).collect()
    }

    fn node(&self, node: &Node, fanouts: &[&Node]) -> Result<Found> {
        let from = match node.prop("from") {
            Some(from) => Some(self.sources.require_kind(from, source::Kind::Folder)?),
            None => (!self.scope.is_project).then(|| paths::parent(&node.origin.file.path).to_owned()),
        };
        let mut found = Vec::new();
        // Instructions are read last, by when git has listed the project, and still come first.
        for (kind, name) in LAYOUT.into_iter().rev() {
            let root = &self.scope.root;
            let usual = match (&from, kind) {
                _ if node.children_named(kind.node()).next().is_some() => continue,
                (Some(from), _) => self.path(kind, &from.join(name)),
                (None, Kind::Instructions) => self.project_instructions(fanouts),
                (None, Kind::Server) => self.path(kind, &root.join(name)),
                (None, _) => self.path(kind, &root.join(FOLDER).join(name)),
            };
            found.splice(0..0, self.or_problem(usual));
        }
        for (child, entry) in
            node.children.iter().flat_map(|child| child.args.iter().map(move |entry| (child, entry)))
        {
            let reading = Reading { origin: &child.origin, ..*self };
            found.extend(reading.or_problem(reading.named(child, entry)));
        }
        Ok(found)
    }

    /// What one argument of a child brings in.
    fn named(&self, child: &Node, entry: &NodeEntry) -> Result<Found> {
        let whole = |path: &Utf8PathBuf, role| self.instructions(path, "", role).transpose();
        let kind = match child.name.as_str() {
            "refs" => {
                return Ok(self
                    .sources
                    .expand(entry)?
                    .iter()
                    .filter_map(|path| whole(path, Role::Reference))
                    .collect());
            }
            "overlay" => return Ok(whole(&self.sources.locate(entry)?, Role::Overlay).into_iter().collect()),
            name => Kind::all().find(|kind| kind.node() == name),
        };
        let Some(kind) = kind else { return Ok(Vec::new()) };
        let path = self.sources.locate(entry)?;
        match self.sources.kind(&path)? {
            Some(source::Kind::Folder) => self.folder(kind, &path),
            Some(source::Kind::File) if !child.flag("optional") => self.file(kind, &path),
            _ if entry.text().contains(['*', '?', '[', '{']) => self.matches(kind, entry),
            _ if child.flag("optional") => self.path(kind, &path),
            _ => Err(self.sources.reader.missing(&path).at(&entry.origin)),
        }
    }

    fn matches(&self, kind: Kind, entry: &NodeEntry) -> Result<Found> {
        let mut files = self.sources.expand(entry)?;
        if kind == Kind::Skill {
            // A glob may match skills' folders, or their files.
            let inside = format!("{}/{}", entry.text().trim_end_matches('/'), text::SKILL);
            files.extend(self.sources.expand(&NodeEntry { value: inside.into(), ..entry.clone() })?);
            files.retain(|file| file.file_name() == Some(text::SKILL));
        }
        Ok(files.iter().flat_map(|file| self.or_problem(self.file(kind, file))).collect())
    }

    /// Whatever is at a path that may be absent.
    fn path(&self, kind: Kind, path: &Utf8Path) -> Result<Found> {
        match self.sources.kind(path)? {
            Some(source::Kind::Folder) => self.folder(kind, path),
            Some(source::Kind::File) if self.sources.discovers(path)? => self.file(kind, path),
            _ => Ok(Vec::new()),
        }
    }

    fn file(&self, kind: Kind, path: &Utf8Path) -> Result<Found> {
        match kind {
            Kind::Server => self.servers(path),
            Kind::Setting => self.settings(path),
            Kind::Skill => self.skills(paths::parent(path)),
            _ => Ok(self
                .markdown_item(kind, path.file_stem().unwrap_or_default(), path)
                .transpose()
                .into_iter()
                .collect()),
        }
    }

    fn folder(&self, kind: Kind, path: &Utf8Path) -> Result<Found> {
        match kind {
            Kind::Skill => self.skills(path),
            Kind::Server | Kind::Setting => {
                let message = format!("{} is a folder", self.display_path(path));
                Err(Diagnostic::error(codes::SOURCE_KIND, message).hint("a JSON file is needed here"))
            }
            _ => self.markdown_items(kind, path),
        }
    }

    /// The project's `CLAUDE.md` files, but not those of other sources or of projects inside it.
    fn project_instructions(&self, fanouts: &[&Node]) -> Result<Found> {
        let root = &self.scope.root;
        let mut files = self.sources.named(root, INSTRUCTIONS)?;
        let tucked_away = root.join(FOLDER).join(INSTRUCTIONS);
        if !files.contains(&tucked_away) && self.sources.discovers(&tucked_away)? {
            files.push(tucked_away);
        }
        let folder_of = |file: &Utf8Path| {
            let folder = paths::parent(file);
            let folder = if folder.file_name() == Some(FOLDER) { paths::parent(folder) } else { folder };
            paths::below(folder, root).unwrap_or_default().to_owned()
        };
        if files.iter().any(|file| !folder_of(file).is_empty()) {
            let named = fanouts
                .iter()
                .flat_map(|node| node.children.iter().flat_map(|child| &child.args).chain(node.prop("from")));
            let mut apart: Vec<_> = named.filter_map(|entry| self.sources.locate(entry).ok()).collect();
            apart.extend(
                self.sources.named(root, PROJECT_MANIFEST)?.iter().map(|file| paths::parent(file).to_owned()),
            );
            files.retain(|file| {
                let folder = folder_of(file);
                let is_hidden = Utf8Path::new(&folder).iter().any(|name| name.starts_with('.'));
                folder.is_empty()
                    || !(is_hidden
                        || apart.iter().any(|other| other != root && paths::is_within(file, other)))
            });
        }
        files.sort_by_cached_key(|file| (folder_of(file), file.as_str().len()));
        Ok(files
            .iter()
            .filter_map(|file| self.instructions(file, &folder_of(file), Role::Main).transpose())
            .collect())
    }
}
