//! A client, as its KDL node describes it.

use crate::base::machine;
use crate::syntax::kdl::Node;

pub(crate) struct Client {
    pub(crate) node: Node,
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
    pub(crate) fn table(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.child(name).into_iter().flat_map(|node| node.args.iter().chain(&node.props));
        entries.map(|entry| (entry.name.as_deref().unwrap_or(entry.text()), entry.text()))
    }

    pub(crate) fn translate(&self, table: &str, name: &str) -> Option<&str> {
        self.table(table).find(|(claude, _)| *claude == name).map(|(_, own)| own)
    }

    /// Claude's built-in tools that it has too, with its names for each.
    pub(crate) fn tools(&self) -> impl Iterator<Item = (&str, &str)> {
        let tools = self.table("tools").filter(|(claude, _)| *claude != "mcp");
        tools.flat_map(|(claude, own)| own.split_whitespace().map(move |own| (claude, own)))
    }
}

/// Those of `paths` that belong to a project, or else those under `~`.
pub(crate) fn in_scope<'a>(
    paths: impl Iterator<Item = &'a str>,
    in_project: bool,
) -> impl Iterator<Item = &'a str> {
    paths.filter(move |path| machine::below_tilde(path).is_none() == in_project)
}

pub(crate) fn words<'a>(node: &'a Node, prop: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    node.text(prop).unwrap_or_default().split([' ', ',']).filter(|word| !word.is_empty())
}

pub(crate) fn number(node: &Node, prop: &str) -> Option<usize> {
    node.prop(prop)?.value.as_u64()?.try_into().ok()
}
