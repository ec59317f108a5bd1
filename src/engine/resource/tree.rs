//! `tree`: a copy of each file in a folder.

use std::sync::Arc;

use camino::Utf8Path;
use globset::{GlobSet, GlobSetBuilder};

use super::Lowering;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths};
use crate::engine::model::Desired;
use crate::engine::source::{self, Kind};
use crate::syntax::kdl::{MANY, Node, NodeEntry, Spec, Type};

pub(super) const SPEC: Spec = Spec::new("tree", r#"tree "~/.config/fish" from="fish""#)
    .args(1, 1)
    .props(&[
        ("from", Type::Text),
        ("exact", Type::Flag),
        ("mode", Type::Text),
        ("once", Type::Flag),
        ("names", Type::Choice(&["chezmoi"])),
    ])
    .requires(&[&["from"]])
    .children(&[Spec::new("ignore", r#"ignore "*.log""#).args(1, MANY)])
    .resource();

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let path = cx.destination(&node.args[0])?;
    let Some(from) = node.prop("from") else { return Ok(()) };
    let source = cx.sources.require_kind(from, Kind::Folder)?;
    if !paths::is_within(&source, &path) || source == path || node.flag("exact") {
        keep_apart(cx, &source, &path)?;
    }
    if node.prop("names").is_some() {
        return super::tree_names::lower(node, cx, &source, &path);
    }
    let (ignored, mode, once) =
        (glob_set(&patterns(node)?)?, super::file::mode(node, cx)?, node.flag("once"));
    let files = cx.sources.tree(&source, &|name, _| ignored.is_empty() || !ignored.is_match(name))?;
    cx.claims().reserve(files.len() + 1);
    for (name, mut content) in files {
        content.mode = mode.unwrap_or(content.mode);
        cx.claim(node, paths::join(&path, &name), Desired::File(content)).once = once;
    }
    if node.flag("exact") {
        cx.claim(node, path, Desired::Exact(Arc::new(ignored)));
    }
    Ok(())
}

/// The node's `ignore` patterns. As in `.gitignore`, one with no slash matches at any depth.
pub(crate) fn patterns(node: &Node) -> Result<Vec<String>> {
    let from_top = |entry: &NodeEntry| {
        let pattern = entry.text().trim_end_matches('/');
        let anywhere = if pattern.contains('/') { "" } else { "**/" };
        let pattern = [anywhere, pattern.trim_start_matches('/')].concat();
        source::glob(&pattern).map(|_| pattern).map_err(|problem| problem.at(&entry.origin))
    };
    node.children.iter().flat_map(|child| &child.args).map(from_top).collect()
}

pub(crate) fn glob_set(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(source::glob(pattern)?);
    }
    set.build().map_err(|error| Diagnostic::error(codes::MANIFEST_VALUE, error.to_string()))
}

/// Refuses a destination that holds its own source, or lies inside it.
pub(super) fn keep_apart(cx: &Lowering, source: &Utf8Path, path: &Utf8Path) -> Result<()> {
    if !paths::is_within(path, source) && !paths::is_within(source, path) {
        return Ok(());
    }
    let message = format!(
        "{} overlaps its own source, {}",
        cx.scope.display_path(path),
        cx.sources.reader.display_path(source)
    );
    Err(Diagnostic::error(codes::PLAN_OWN_SOURCE, message).hint("keep the source in a folder of its own"))
}
