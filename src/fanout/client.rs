//! A client, as its KDL node describes it, and the choice among clients.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::item::Kind;
use super::{embedded, spec};
use crate::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::document::Document;
use crate::manifest::Node;
use crate::resource::{Lowering, merge};
use crate::{limits, machine, paths};

pub(crate) struct Client {
    node: Node,
}

impl Client {
    pub fn name(&self) -> &str {
        self.node.arg(0)
    }

    pub fn title(&self) -> &str {
        self.node.text("title").unwrap_or(self.name())
    }

    /// The version that was run to check this description; none if it comes from documents.
    pub fn checked(&self) -> Option<&str> {
        self.node.text("checked")
    }

    /// The programs that show it is installed.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.node.text("command").unwrap_or(self.name()).split_whitespace()
    }

    /// Whether the sources are in its own formats.
    pub(crate) fn is_native(&self) -> bool {
        self.node.flag("native")
    }

    pub(crate) fn child(&self, name: &str) -> Option<&Node> {
        self.node.children.iter().find(|child| child.name == name)
    }

    /// Its nodes called `name` that have a path in this scope, each with that path.
    pub(crate) fn paths<'a>(
        &'a self,
        name: &'a str,
        in_project: bool,
    ) -> impl Iterator<Item = (&'a Node, &'a str)> {
        let nodes = self.node.children_named(name);
        nodes.filter_map(move |node| Some((node, in_scope(node.texts(), in_project).next()?)))
    }

    /// Each of Claude's names in the `events` or `tools` table, with this client's names for it.
    pub(super) fn table(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.child(name).into_iter().flat_map(|node| node.args.iter().chain(&node.props));
        entries.map(|entry| (entry.name.as_deref().unwrap_or(entry.text()), entry.text()))
    }

    pub(super) fn translate(&self, table: &str, name: &str) -> Option<&str> {
        self.table(table).find(|(claude, _)| *claude == name).map(|(_, own)| own)
    }

    /// Claude's built-in tools that it has too, with its names for each.
    pub(super) fn tools(&self) -> impl Iterator<Item = (&str, &str)> {
        let tools = self.table("tools").filter(|(claude, _)| *claude != "mcp");
        tools.flat_map(|(claude, own)| own.split_whitespace().map(move |own| (claude, own)))
    }
}

/// Those of `paths` that belong to a project, or else those under `~`.
pub(super) fn in_scope<'a>(
    paths: impl Iterator<Item = &'a str>,
    in_project: bool,
) -> impl Iterator<Item = &'a str> {
    paths.filter(move |path| machine::below_tilde(path).is_none() == in_project)
}

pub(super) fn words<'a>(node: &'a Node, prop: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    node.text(prop).unwrap_or_default().split([' ', ',']).filter(|word| !word.is_empty())
}

pub(crate) fn number(node: &Node, prop: &str) -> Option<usize> {
    node.prop(prop)?.value.as_u64()?.try_into().ok()
}

/// Somewhere that a chosen client reads one kind of item from.
pub(super) struct Place<'a> {
    pub kind: Kind,
    pub node: &'a Node,
    pub written: &'a str,
    /// Absolute. A `*` stands for an item's name, and `**` for one that may have folders in it.
    pub path: Utf8PathBuf,
    /// Whether ctrl may write here on this client's behalf.
    pub is_own: bool,
    pub takes_folders: bool,
    pub is_shadowed: bool,
    pub is_merged: bool,
    /// The frontmatter keys that the client loads from here and does not keep to.
    pub misreads: Vec<&'a str>,
    /// The lengths of what precedes and follows the stars.
    around_name: Option<(usize, usize)>,
}

impl<'a> Place<'a> {
    fn new(kind: Kind, node: &'a Node, written: &'a str, cx: &Lowering) -> Result<Self> {
        let path = cx.place(written).map_err(|problem| problem.at(&node.origin))?;
        let from_stars = written.find('*').map(|star| &written[star..]);
        let around_name = from_stars
            .filter(|tail| path.as_str().len() > tail.len())
            .map(|tail| (path.as_str().len() - tail.len(), tail.trim_start_matches('*').len()));
        let holds_many = matches!(kind, Kind::Rule | Kind::Skill | Kind::Command | Kind::Agent);
        let is_normal =
            from_stars.is_none_or(|tail| paths::normalize(tail.into()).as_str().len() == tail.len());
        if around_name.is_some() != holds_many || !is_normal {
            let needs = if holds_many { "needs a `*` for the item's name" } else { "cannot hold a `*`" };
            let message = format!("the path {written:?} {needs}, and nothing to tidy after it");
            return Err(Diagnostic::error("ctrl::fanout::client", message).at(&node.origin));
        }
        Ok(Self {
            kind,
            node,
            written,
            path,
            is_own: !node.flag("foreign"),
            takes_folders: written.contains("**"),
            is_shadowed: node.flag("shadowed"),
            is_merged: node.flag("merged"),
            misreads: words(node, "misreads").collect(),
            around_name,
        })
    }

    pub fn format(&self) -> &str {
        self.node.text("format").unwrap_or("claude")
    }

    fn ends(&self) -> Option<(&str, &str)> {
        let (path, (before, after)) = (self.path.as_str(), self.around_name?);
        Some((&path[..before], &path[path.len() - after..]))
    }

    /// The same for every client that reads this place, however deep it looks.
    pub fn identity(&self) -> &str {
        self.ends().map_or(self.path.as_str(), |(before, _)| before)
    }

    pub fn path_of(&self, name: &str) -> Utf8PathBuf {
        match self.ends() {
            Some((before, after)) if self.takes_folders || !name.contains('/') => {
                [before, name, after].concat().into()
            }
            Some((before, after)) => [before, &name.replace('/', "-"), after].concat().into(),
            None => self.path.clone(),
        }
    }

    /// Whether the client finds `path` by looking here.
    pub fn finds(&self, path: &Utf8Path) -> bool {
        let Some((before, after)) = self.ends() else { return self.path == path };
        let name = path.as_str().strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        name.is_some_and(|name| self.takes_folders || !name.contains(std::path::is_separator))
    }
}

/// A chosen client, with its places on this machine.
pub(super) struct Target<'a> {
    pub client: &'a Arc<Client>,
    /// For each kind, in the client's order of precedence.
    places: Vec<Place<'a>>,
}

impl<'a> Target<'a> {
    pub fn new(client: &'a Arc<Client>, cx: &Lowering) -> Result<Self> {
        let mut places = Vec::new();
        for kind in Kind::all() {
            for (node, written) in client.paths(kind.node(), cx.scope.is_project) {
                let is_moved = |variable| cx.surroundings.folder_var(variable).is_some();
                if !cx.scope.is_project && words(node, "unless-env").any(is_moved) {
                    continue;
                }
                if !node
                    .children_named("if-listed")
                    .all(|condition| is_listed(condition, cx).unwrap_or_default())
                {
                    continue;
                }
                places.push(Place::new(kind, node, written, cx)?);
            }
        }
        Ok(Self { client, places })
    }

    pub fn name(&self) -> &str {
        self.client.name()
    }

    pub fn places(&self, kind: Kind) -> impl Iterator<Item = &Place<'a>> {
        self.places.iter().filter(move |place| place.kind == kind)
    }

    pub fn own_place(&self, kind: Kind) -> Option<&Place<'a>> {
        self.places(kind).find(|place| place.is_own)
    }
}

/// Whether the user's settings make a client read one more file. `None` if they are absent or unreadable.
fn is_listed(condition: &Node, cx: &Lowering) -> Option<bool> {
    let path = cx.place(in_scope(words(condition, "in"), cx.scope.is_project).next()?).ok()?;
    let reader = cx.sources.reader;
    let bytes = reader.bytes(&path, limits::TEXT_BYTES).ok()?.filter(|_| !reader.is_git_ignored(&path))?;
    let document = Document::parse(merge::format_of(&path)?, str::from_utf8(&bytes).ok()?).ok()?;
    let (wanted, key) = condition.args.split_last()?;
    let found = document.get(&key.iter().map(|entry| entry.text().to_owned()).collect::<Vec<_>>())?;
    Some(*found == wanted.value || found.as_array()?.contains(&wanted.value))
}

/// The clients that a manifest may name.
pub(super) struct Registry {
    pub defined: Vec<Arc<Client>>,
}

impl Registry {
    /// A `client` node with a built-in client's name replaces it.
    pub fn new(nodes: &[&Node], cx: &mut Lowering) -> Self {
        let mut defined: Vec<Arc<Client>> = Vec::new();
        for &node in nodes.iter().filter(|node| node.name == spec::CLIENT.name) {
            let name = node.arg(0);
            let problem =
                |what| Diagnostic::error("ctrl::fanout::client", format!("the client {name:?} {what}"));
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
                cx.report(problem("needs a name of letters, digits, `-` and `_`").at(&node.origin));
            } else if let Some(first) = defined.iter().find(|client| client.name() == name) {
                cx.report(
                    problem("is defined twice")
                        .label(&first.node.origin, "first")
                        .label(&node.origin, "again"),
                );
            } else {
                defined.push(Arc::new(Client { node: node.clone() }));
            }
        }
        Self { defined }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let added = self.defined.iter().map(|client| client.name());
        let added = added.filter(|name| embedded::names().all(|builtin| builtin != *name));
        embedded::names().chain(added)
    }

    pub fn check(&self, name: &str) -> Result<()> {
        if self.names().any(|known| known == name) {
            return Ok(());
        }
        let all = || format!("the clients are {}", self.names().collect::<Vec<_>>().join(", "));
        Err(Diagnostic::error("ctrl::fanout::unknown_client", format!("there is no client `{name}`"))
            .hint(did_you_mean(name, self.names()).unwrap_or_else(all)))
    }

    pub fn load(&self, wanted: impl Fn(&str) -> bool) -> Vec<Arc<Client>> {
        let builtin = |name| embedded::node(name).map(|node| Arc::new(Client { node }));
        let defined = |name| self.defined.iter().find(|client| client.name() == name).cloned();
        self.names()
            .filter(|name| wanted(name))
            .filter_map(|name| defined(name).or_else(|| builtin(name)))
            .collect()
    }

    /// The clients that the `clients` nodes choose, in an order that does not depend on theirs.
    pub fn choose(&self, nodes: &[&Node], cx: &mut Lowering) -> Vec<Arc<Client>> {
        let mut named = Vec::new();
        for node in nodes.iter().filter(|node| node.name == "clients") {
            if node.flag("installed-only") {
                cx.attempt(&node.origin, cx.scope.require_home("`installed-only`"));
            }
            for entry in &node.args {
                cx.attempt(&entry.origin, self.check(entry.text()));
                named.push((entry.text(), node.flag("installed-only")));
            }
        }
        let mut chosen = self.load(|name| named.iter().any(|(named, _)| *named == name));
        chosen.retain(|client| {
            named.contains(&(client.name(), false))
                || client.commands().any(|name| cx.surroundings.has_command(name))
        });
        chosen
    }
}

/// Every built-in client, and those that a manifest defines.
pub(crate) fn known(defined: &[Arc<Client>]) -> Vec<Arc<Client>> {
    Registry { defined: defined.to_vec() }.load(|_| true)
}

/// Those of [`known`] with these names, or all of them if there are no names.
pub(crate) fn named(defined: &[Arc<Client>], names: &[String]) -> Result<Vec<Arc<Client>>> {
    let registry = Registry { defined: defined.to_vec() };
    names.iter().try_for_each(|name| registry.check(name))?;
    Ok(registry.load(|name| names.is_empty() || names.iter().any(|wanted| wanted == name)))
}
