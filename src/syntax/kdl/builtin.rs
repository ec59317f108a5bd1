//! The KDL files of `clients/` and `modules/`, as `build.rs` has parsed them.
//!
//! The `kdl` crate reads about a kilobyte in a millisecond, which is too slow for a hook.

use std::ops::Range;
use std::sync::Arc;

use super::node::{Node, NodeEntry};
use crate::base::diagnostic::{Origin, SourceText};
use crate::syntax::document::Value;

/// In the order of their paths.
pub(crate) static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/builtin_kdl.rs"));

pub(crate) struct File {
    /// From the top of the repository, with `/`.
    pub path: &'static str,
    text: &'static str,
    nodes: &'static [StaticNode],
}

struct StaticNode {
    name: &'static str,
    name_span: Range<usize>,
    end: usize,
    entries: &'static [StaticEntry],
    children: &'static [StaticNode],
}

struct StaticEntry {
    name: Option<&'static str>,
    value: Literal,
    span: Range<usize>,
}

enum Literal {
    Text(&'static str),
    /// A number, boolean or null.
    Json(&'static str),
}

/// The nodes of `source` if it has the text of a built-in file, wherever it is stored.
pub(super) fn nodes(source: &Arc<SourceText>) -> Option<Vec<Node>> {
    FILES.iter().find(|file| file.text == source.text).map(|file| build(file.nodes, source))
}

impl File {
    pub fn source(&self) -> SourceText {
        SourceText { path: self.path.into(), name: self.path.into(), text: self.text.into() }
    }

    /// Its nodes, unchecked.
    pub fn nodes(&self) -> Vec<Node> {
        build(self.nodes, &Arc::new(self.source()))
    }

    /// A property of its first node, without the cost of building the nodes.
    pub fn property(&self, name: &str) -> Option<Value> {
        self.nodes.first()?.entries.iter().find(|entry| entry.name == Some(name)).map(StaticEntry::value)
    }
}

impl StaticEntry {
    fn value(&self) -> Value {
        match self.value {
            Literal::Text(text) => text.into(),
            Literal::Json(json) => json.parse().unwrap_or_default(),
        }
    }
}

fn build(nodes: &[StaticNode], source: &Arc<SourceText>) -> Vec<Node> {
    let origin = |span: &Range<usize>| Origin { file: source.clone(), span: span.clone() };
    let entry = |entry: &StaticEntry| NodeEntry {
        name: entry.name.map(str::to_owned),
        value: entry.value(),
        origin: origin(&entry.span),
    };
    let node = |node: &StaticNode| {
        let children = build(node.children, source);
        Node::new(node.name, origin(&node.name_span), node.entries.iter().map(entry), children, node.end)
    };
    nodes.iter().map(node).collect()
}
