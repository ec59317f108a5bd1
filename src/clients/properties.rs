//! Reads the entries of a node that has passed its spec.

use serde::de::DeserializeOwned;

use crate::syntax::kdl::Node;

/// The words of a property, apart by spaces or commas.
pub(crate) fn words<'a>(node: &'a Node, prop: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    node.text(prop).unwrap_or_default().split([' ', ',']).filter(|word| !word.is_empty())
}

pub(super) fn word_list(node: &Node, prop: &str) -> Vec<String> {
    words(node, prop).map(str::to_owned).collect()
}

pub(super) fn text(node: &Node, prop: &str) -> Option<String> {
    node.text(prop).map(str::to_owned)
}

pub(super) fn number(node: &Node, prop: &str) -> Option<usize> {
    node.prop(prop)?.value.as_u64()?.try_into().ok()
}

/// The variant of an enum that a property names.
pub(super) fn choice<T: DeserializeOwned>(node: &Node, prop: &str) -> Option<T> {
    T::deserialize(&node.prop(prop)?.value).ok()
}

pub(super) fn arguments(node: &Node) -> Vec<String> {
    node.texts().map(str::to_owned).collect()
}

/// The arguments of all the children of this name.
pub(super) fn arguments_of(node: &Node, child: &str) -> Vec<String> {
    node.children_named(child).flat_map(arguments).collect()
}

pub(super) fn child<'a>(nodes: &'a [Node], name: &str) -> Option<&'a Node> {
    nodes.iter().find(|node| node.name == name)
}

/// The source format's names in an `events` or `tools` node, each with the client's own.
pub(super) fn names(node: Option<&Node>) -> Vec<(String, String)> {
    let entries = node.into_iter().flat_map(|node| node.args.iter().chain(&node.props));
    entries.map(|entry| (entry.name.as_deref().unwrap_or(entry.text()).into(), entry.text().into())).collect()
}
