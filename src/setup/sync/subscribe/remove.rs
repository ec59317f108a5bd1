//! Takes the lines of a source, or of a single item, out of one file of the manifest.

use super::{names_source, source_node};
use crate::base::diagnostic::Failure;
use crate::clients::formats::native::LAYOUT;
use crate::engine::fanout::{Item, brings_items};
use crate::engine::workspace::manifest_draft::{Draft, line};
use crate::syntax::kdl::{Node, NodeEntry};

/// The arguments of a node that are paths in a source.
fn paths_in(node: &Node, source: &str) -> Vec<NodeEntry> {
    let takes_paths = ["use", "part", "refs", "overlay", "watch"].contains(&&*node.name)
        || LAYOUT.iter().any(|(kind, _)| kind.node() == node.name);
    node.args.iter().filter(|arg| takes_paths && names_source(arg.text(), source)).cloned().collect()
}

/// Whether a node reads from a source.
pub(super) fn reads(node: &Node, source: &str) -> bool {
    node.text("from").is_some_and(|from| names_source(from, source)) || !paths_in(node, source).is_empty()
}

/// Takes out a source and all that names it. Gives what was taken.
pub(super) fn remove_source(draft: &mut Draft, name: &str) -> Result<Vec<String>, Failure> {
    let is_about = |node: &&Node| (node.name == "source" && node.arg(0) == name) || reads(node, name);
    let mut taken = Vec::new();
    while let Some(node) = draft.all().into_iter().find(is_about).cloned() {
        let own = paths_in(&node, name);
        match own.first().filter(|_| own.len() < node.args.len()) {
            Some(arg) => {
                taken.push(line(&node.name, [arg.text()]));
                draft.remove_entry(arg)?;
            }
            None => {
                taken.push(node.written().trim_end().to_owned());
                draft.remove(&node)?;
            }
        }
    }
    Ok(taken)
}

/// Takes out the argument that names just this item, in the draft that holds its origin. Gives what was taken,
/// or `None` if the item comes with others.
pub(super) fn remove_item(
    draft: &mut Draft,
    item: &Item,
    names_it: &dyn Fn(&str) -> bool,
) -> Result<Option<String>, Failure> {
    let is_origin = |child: &&Node| child.origin.span == item.origin.span;
    let holder =
        draft.all().into_iter().find(|node| node.children.iter().any(|child| is_origin(&child))).cloned();
    let Some(holder) = holder.filter(brings_items) else { return Ok(None) };
    let Some(child) = holder.children.iter().find(is_origin) else { return Ok(None) };
    let Some(arg) = child.args.iter().find(|arg| names_it(arg.text())) else { return Ok(None) };
    let args = || holder.children.iter().flat_map(|child| &child.args);
    let is_off = |node: &str| holder.children_named(node).next().is_some();
    // A source's top holds no more than was switched off when the node was written.
    let has_more = args().count() > 1
        || (holder.prop("from").is_none() && LAYOUT.iter().any(|(kind, _)| !is_off(kind.node())));
    if !has_more && holder.text("from").is_none_or(|from| from.starts_with('@')) {
        draft.remove(&holder)?;
    } else if child.args.len() == 1 && holder.children_named(&child.name).count() > 1 {
        draft.remove(child)?;
    } else {
        // A line with no argument still keeps the usual folder from being read.
        draft.remove_entry(arg)?;
    }
    Ok(Some(line(&child.name, [arg.text()])))
}

/// Has a source no longer fetch what `is_needed` denies, unless that is all of it.
pub(super) fn narrow(draft: &mut Draft, name: &str, is_needed: &dyn Fn(&str) -> bool) -> Result<(), Failure> {
    while let Some(node) = source_node(draft, name) {
        let paths = || node.children.iter().flat_map(|only| only.args.iter().map(move |path| (only, path)));
        match paths().find(|(_, path)| !is_needed(path.text())).filter(|_| paths().count() > 1) {
            Some((only, _)) if only.args.len() == 1 => draft.remove(only)?,
            Some((_, path)) => draft.remove_entry(path)?,
            None => break,
        }
    }
    Ok(())
}
