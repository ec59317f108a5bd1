//! `file`: one whole file, copied, written out or rendered.

use super::Lowering;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, limits};
use crate::engine::model::{Desired, Mode};
use crate::engine::source::Kind;
use crate::syntax::kdl::{Node, Spec, Type};

pub(super) const SPEC: Spec = Spec::new("file", r#"file "~/.gitconfig" from="gitconfig""#)
    .args(1, 1)
    .props(&[
        ("from", Type::Text),
        ("text", Type::Text),
        ("template", Type::Flag),
        ("mode", Type::Text),
        ("once", Type::Flag),
        ("omit-empty", Type::Flag),
    ])
    .requires(&[&["from", "text"]])
    .resource();

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let path = cx.destination(&node.args[0])?;
    let source = node.prop("from").map(|from| cx.sources.require_kind(from, Kind::File)).transpose()?;
    let copy = source.as_ref().map(|source| cx.sources.content(source)).transpose()?.flatten();
    let content = match copy {
        Some(copy) if !node.flag("template") => copy,
        _ => cx.content(cx.body(node)?).with_mode(copy.map_or(Mode::PLAIN, |copy| copy.mode)),
    };
    if node.flag("omit-empty") && content.data.read(limits::TEXT_BYTES)?.trim_ascii().is_empty() {
        return Ok(());
    }
    let mode = mode(node, cx)?.unwrap_or(content.mode);
    let claim = cx.claim(node, path, Desired::File(content.with_mode(mode)));
    claim.once = node.flag("once");
    claim.made_from.extend(source);
    Ok(())
}

/// The node's `mode=`.
pub(super) fn mode(node: &Node, cx: &Lowering) -> Result<Option<Mode>> {
    let Some(entry) = node.prop("mode") else { return Ok(None) };
    cx.scope.require_home("`mode=`").map_err(|problem| problem.at(&entry.origin))?;
    match u32::from_str_radix(entry.text(), 8) {
        // ctrl must be able to read the file again.
        Ok(bits) if bits <= 0o777 && bits & 0o400 != 0 => Ok(Some(Mode::Exact(bits))),
        _ => Err(Diagnostic::error(
            codes::MANIFEST_VALUE,
            "`mode` must be three octal digits that let the owner read",
        )
        .hint(r#"for example: mode="600""#)
        .at(&entry.origin)),
    }
}
