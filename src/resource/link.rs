//! `link`: a symbolic link to a source, or one to each of its children.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Lowering, Want};
use crate::diagnostic::{Diagnostic, Result};
use crate::manifest::{Node, Spec, Type};
use crate::paths;
use crate::source::{self, Kind};

pub(super) const SPEC: Spec = Spec::new("link", r#"link "~/.config/nvim" from="nvim""#)
    .args(1, 1)
    .props(&[("from", Type::Text), ("each", Type::Flag)])
    .requires(&[&["from"]])
    .resource();

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let path = cx.destination(&node.args[0])?;
    let Some(from) = node.prop("from") else { return Ok(()) };
    if source::is_builtin(&cx.sources.locate(from)?) {
        return Err(Diagnostic::error(
            "ctrl::source::kind",
            "a built-in module is not on disk, so nothing can link to it",
        )
        .hint("copy it with `file` or `tree`"));
    }
    if !node.flag("each") {
        let (source, _) = cx.sources.require(from)?;
        return link(node, cx, path, &source);
    }
    let folder = cx.sources.require_kind(from, Kind::Folder)?;
    for child in cx.sources.children(&folder)? {
        link(node, cx, path.join(&child), &folder.join(&child))?;
    }
    Ok(())
}

fn link(node: &Node, cx: &mut Lowering, path: Utf8PathBuf, source: &Utf8Path) -> Result<()> {
    super::tree::keep_apart(cx, source, &path)?;
    cx.sources.points_at(source)?;
    let target = if cx.scope.is_project {
        let folder = paths::resolve(paths::parent(&path))?;
        paths::utf8(pathdiff::diff_paths(source, folder).unwrap_or_else(|| source.into()))?
    } else {
        source.to_owned()
    };
    cx.claim(node, path, Want::Link(target));
    Ok(())
}
