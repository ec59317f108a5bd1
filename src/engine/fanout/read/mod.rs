//! Finds the sources of each `fanout` and `plugin` node and reads them into items.

mod agents_file;
mod ignored;
mod json;
mod layouts;
mod misnamed;
mod own_fields;
mod plugin;
mod project;
mod text;
mod twins;
pub(super) mod variants;

pub(crate) use project::is_foreign_folder;
pub(crate) use text::SKILL;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::item::{Body, Item, Kind, Role};
use super::plugins::Installed;
use super::registry::{Registry, SHARED_LAYOUT};
use super::target::Target;
use super::{imports, plugins};
use crate::base::diagnostic::{Diagnostic, Origin, Result};
use crate::base::scope::Scope;
use crate::base::style::some_of;
use crate::base::{codes, letter_case, paths};
use crate::clients::formats::native::{FOLDER, INSTRUCTIONS, LAYOUT, SERVERS};
use crate::clients::formats::other_tools;
use crate::clients::words;
use crate::engine::resource::template::Templates;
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
    /// Renders the files for one client, if they are templates.
    templates: Option<Templates<'a>>,
    /// Whether it looks through a project's own folders, which the manifest does not name.
    is_searching: bool,
}

/// An item, or an error or warning in its place.
type Found = Vec<Result<Item>>;

/// The items of these nodes, and the plugins among them.
pub(super) fn items(
    fanouts: &[&Node],
    registry: &Registry,
    clients: &[&str],
    cx: &mut Lowering,
) -> (Vec<Item>, Vec<Arc<Installed>>) {
    let (mut found, mut installed) = (Vec::new(), Vec::new());
    for (at, node) in fanouts.iter().enumerate() {
        let reading = Reading {
            sources: &cx.sources,
            scope: cx.scope,
            registry,
            node: at,
            origin: &node.origin,
            is_searching: false,
            templates: None,
        };
        let is_plugin = node.name == plugins::NODE;
        let read = if is_plugin {
            reading.plugin(node, fanouts, &mut installed)
        } else if node.flag("template") {
            reading.for_each_client(node, fanouts, clients, cx)
        } else {
            reading.node(node, fanouts, cx)
        };
        let checked = |found: Found| found.into_iter().map(|item| reading.with_sound_fields(item?)).collect();
        found.extend(reading.or_problem(read.map(checked)));
    }
    if cx.scope.is_project && fanouts.iter().any(|node| node.prop("from").is_none()) {
        note_passed_over(cx);
    }
    warn_of_dangling_links(cx);
    // Several nodes may read one folder.
    let mut said = HashSet::new();
    found.retain(|item| {
        item.as_ref().err().is_none_or(|problem| problem.is_error() || said.insert(problem.message.clone()))
    });
    let mut items: Vec<_> =
        found.into_iter().filter_map(|item| item.map_err(|problem| cx.report(problem)).ok()).collect();
    agents_file::give_way(&mut items);
    ignored::note(fanouts, &items, cx).unwrap_or_else(Some).into_iter().for_each(|note| cx.report(note));
    if !cx.scope.is_project {
        leave_out_customers(&mut items, registry, cx);
    }
    plugins::take_once(&mut items, &cx.sources.reader.remotes);
    (items, installed)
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

fn warn_of_dangling_links(cx: &mut Lowering) {
    let links: Vec<_> = cx.sources.passed_over().iter().map(|link| cx.scope.display_path(link)).collect();
    if !links.is_empty() {
        let (listed, details) = some_of(&links);
        let warning =
            Diagnostic::warning(codes::FANOUT_IGNORED, format!("broken links are ignored: {listed}"));
        cx.report(warning.hint("fix or remove them").details(details));
    }
}

/// Tells of a project's files that one would take for sources.
fn note_passed_over(cx: &mut Lowering) {
    let root = &cx.scope.root;
    for name in [INSTRUCTIONS, SERVERS, &format!("{}/settings.json", FOLDER)] {
        let path = root.join(name);
        if let Some(listed) = letter_case::other_spelling(&path) {
            let message = format!("{listed} counts as {name} only on disks that ignore letter case");
            let hint = format!("so that `fanout` and every machine find it, run `git mv {listed} {name}`");
            cx.report(Diagnostic::warning(codes::FANOUT_IGNORED, message).hint(hint));
        } else if matches!(cx.sources.kind(&path), Ok(Some(_)))
            && matches!(cx.sources.discovers(&path), Ok(false))
        {
            let message = format!("`fanout` skips {name}, because git ignores it");
            let hint = "to give it to every client, take it out of .gitignore and commit it";
            cx.report(Diagnostic::note(codes::PROJECT_IGNORED_SOURCE, message).hint(hint));
        }
    }
}

impl Reading<'_> {
    fn item(&self, kind: Kind, name: &str, source: &Utf8Path, body: Body) -> Item {
        let (name, source) = (name.to_owned(), source.to_owned());
        Item {
            kind,
            name,
            source,
            origin: self.origin.clone(),
            node: self.node,
            body,
            found: Default::default(),
        }
    }

    fn display_path(&self, path: &Utf8Path) -> String {
        self.sources.reader.display_path(path)
    }

    /// A search passes over a link that leads nowhere, as clients do.
    fn walk<'k>(&self, keep: source::Filter<'k>) -> source::Walk<'k> {
        source::Walk { with_dangling: self.is_searching, ..source::Walk::of(keep) }
    }

    fn or_problem(&self, found: Result<Found>) -> Found {
        let at_node =
            |problem: Diagnostic| if problem.is_error() { problem.at(self.origin) } else { problem };
        let found = found.unwrap_or_else(|problem| vec![Err(problem)]);
        found.into_iter().map(|result| result.map_err(at_node)).collect()
    }

    fn node(&self, node: &Node, fanouts: &[&Node], cx: &Lowering) -> Result<Found> {
        let named = node.prop("from").map(|from| self.sources.require_kind(from, source::Kind::Folder));
        let named = named.transpose()?;
        let of_home = (!self.scope.is_project).then(|| paths::parent(&node.origin.file.path));
        let from = named.as_deref().or(of_home);
        let mut found = Vec::new();
        for (kind, name) in LAYOUT.into_iter().filter(|(kind, _)| project::is_left_open(node, *kind)) {
            found
                .extend(from.into_iter().flat_map(|from| self.or_problem(self.path(kind, &from.join(name)))));
        }
        if let Some(from) = from.filter(|_| project::is_left_open(node, Kind::Instructions)) {
            let more = self.or_problem(self.agents_file(node, from, &found));
            let at = found
                .iter()
                .take_while(|item| item.as_ref().is_ok_and(|item| item.kind == Kind::Instructions));
            let at = at.count();
            found.splice(at..at, more);
        }
        if let Some(folder) = &named {
            found.extend(self.or_problem(self.misnamed(
                node,
                folder,
                &LAYOUT.map(|(kind, _)| kind),
                fanouts,
            )));
        }
        let search = Reading { is_searching: from.is_none(), ..*self };
        if from.is_none() {
            found = search.native_layout(node, fanouts)?;
            found.extend(self.misnamed_in_project(node, fanouts));
        }

        let shared = from.is_none().then_some(SHARED_LAYOUT);
        let layouts = shared.into_iter().chain(words(node, "layout")).map(|name| self.registry.layout(name));
        let layouts = layouts.collect::<Result<Vec<_>>>()?;
        let mut seen = HashSet::new();
        for layout in &layouts {
            let top = match &named {
                Some(folder) => Target::at(layout, folder, self.sources),
                None => Target::new(layout, cx)?,
            };
            let mut items = search.other_layout(node, &top, from.is_none().then_some(fanouts), &mut seen)?;
            items
                .iter_mut()
                .flatten()
                .filter(|_| named.is_some())
                .for_each(|item| item.found.written_for.clear());
            // What a converter's sources say is what its outputs were made from.
            let at = if other_tools::CONVERTERS.contains(&layout.name()) { 0 } else { found.len() };
            found.splice(at..at, items);
        }
        let strays = found.extract_if(.., |item| item.as_ref().is_ok_and(|item| self.is_stray_output(item)));
        let mut outputs: Vec<_> = strays.flatten().map(|item| item.source).collect();
        let mut found = twins::join(found);
        outputs.extend(found.iter().flatten().flat_map(|item| item.found.copies.clone()));
        self.sources.disregard(&outputs.iter().collect());
        for (child, entry) in
            node.children.iter().flat_map(|child| child.args.iter().map(move |entry| (child, entry)))
        {
            let reading = Reading { origin: &child.origin, ..*self };
            found.extend(
                reading
                    .or_problem(reading.named(child, entry).and_then(|found| reading.renamed(child, found))),
            );
        }
        Ok(found)
    }

    /// Gives the one item of a child the name in its `as`.
    fn renamed(&self, child: &Node, mut found: Found) -> Result<Found> {
        let Some(name) = child.text("as") else { return Ok(found) };
        if child.args.len() > 1 || found.iter().flatten().count() > 1 {
            let problem =
                Diagnostic::error(codes::MANIFEST_VALUE, "`as` names one item, and this line has several");
            return Err(problem.hint("give that item a line of its own"));
        }
        for item in found.iter_mut().flatten() {
            self.check_name(name, &item.source)?;
            plugins::rename(item, name.to_owned());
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
            // It is one machine's own text, and no template.
            "overlay" => {
                let plain = Reading { templates: None, ..*self };
                return Ok(plain
                    .instructions(&self.sources.locate(entry)?, "", Role::Overlay)
                    .transpose()
                    .into_iter()
                    .collect());
            }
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
}
