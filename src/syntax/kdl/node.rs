//! A node that has passed its [`Spec`](super::spec::Spec), so that reading it cannot fail.

use crate::base::diagnostic::Origin;
use crate::syntax::document::Value;

/// An argument, or a property if it has a name.
#[derive(Clone, Debug)]
pub(crate) struct NodeEntry {
    pub name: Option<String>,
    pub value: Value,
    pub origin: Origin,
}

impl NodeEntry {
    /// The value, if its spec says that it is text.
    pub fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub name: String,
    pub args: Vec<NodeEntry>,
    pub props: Vec<NodeEntry>,
    pub children: Vec<Node>,
    /// From the name to the last entry, without the children.
    pub origin: Origin,
    /// Where the whole node ends, children included.
    pub end: usize,
}

impl Node {
    /// `origin` is that of the name. `end` may lie after the node's trailing whitespace.
    pub(super) fn new(
        name: &str,
        mut origin: Origin,
        entries: impl Iterator<Item = NodeEntry>,
        children: Vec<Node>,
        end: usize,
    ) -> Self {
        let entries = entries.inspect(|entry| origin.span.end = entry.origin.span.end);
        let (props, args) = entries.partition(|entry| entry.name.is_some());
        let end = origin.file.text[..end].trim_end().len();
        Self { name: name.to_owned(), args, props, children, origin, end }
    }

    /// The text of an argument, or "" if there is none.
    pub fn arg(&self, index: usize) -> &str {
        self.args.get(index).map_or("", NodeEntry::text)
    }

    /// The texts of all arguments.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.args.iter().map(NodeEntry::text)
    }

    pub fn prop(&self, name: &str) -> Option<&NodeEntry> {
        self.props.iter().find(|prop| prop.name.as_deref() == Some(name))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.prop(name)?.value.as_str()
    }

    /// A boolean property; absent is false.
    pub fn flag(&self, name: &str) -> bool {
        self.prop(name).is_some_and(|prop| prop.value == true)
    }

    pub fn children_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Node> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The node as it is written, children included.
    pub fn written(&self) -> &str {
        self.origin.file.text.get(self.origin.span.start..self.end).unwrap_or_default()
    }
}
