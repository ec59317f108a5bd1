//! `block`: marked lines in a file that is otherwise the user's.

use super::Lowering;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::plain_text;
use crate::engine::model::Desired;
use crate::syntax::kdl::{Node, Spec, Type};

pub(super) const SPEC: Spec = Spec::new("block", r#"block "~/.bashrc" name="aliases" from="aliases.sh""#)
    .args(1, 1)
    .props(&[("name", Type::Text), ("from", Type::Text), ("text", Type::Text), ("template", Type::Flag)])
    .requires(&[&["name"], &["from", "text"]])
    .resource();

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let path = cx.destination(&node.args[0])?;
    let name = node.text("name").unwrap_or_default();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Err(Diagnostic::error(
            codes::MANIFEST_VALUE,
            format!("{name:?} cannot be the name of a block"),
        )
        .hint("use letters, digits, dots, dashes and underscores"));
    }
    let mut text = plain_text(&cx.body(node)?);
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let source = node.prop("from").map(|from| cx.sources.locate(from)).transpose()?;
    cx.claim(node, path, Desired::Block { name: name.to_owned(), text }).made_from.extend(source);
    Ok(())
}
