//! `generate`: one file joined from parts, references and a private overlay.

use camino::{Utf8Path, Utf8PathBuf};

use super::Lowering;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths};
use crate::engine::model::{Desired, Mode};
use crate::syntax::document::block::{self, Comment};
use crate::syntax::kdl::{MANY, Node, Spec, Type};

pub(crate) const REFS: Spec = Spec::new("refs", r#"refs "instructions/*.md""#).args(1, MANY);
pub(crate) const OVERLAY: Spec =
    Spec::new("overlay", r#"overlay "~/.config/ctrl/local-rules.md""#).args(1, 1);

pub(super) const SPEC: Spec = Spec::new("generate", r#"generate "~/notes/CLAUDE.md" { part "base.md" }"#)
    .args(1, 1)
    .props(&[("template", Type::Flag), ("mode", Type::Text)])
    .children(&[
        Spec::new("part", r#"part "base.md" "topics/*.md""#).args(1, MANY).props(&[("template", Type::Flag)]),
        REFS,
        OVERLAY,
    ])
    .resource();

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let path = cx.destination(&node.args[0])?;
    let mut joined = Joined { path, text: String::new(), made_from: Vec::new() };
    for child in node.children.iter().filter(|child| child.name != OVERLAY.name) {
        let result = joined.add(child, node.flag("template") || child.flag("template"), cx);
        cx.attempt(&child.origin, result);
    }
    let mut overlay = String::new();
    for child in node.children_named(OVERLAY.name) {
        let source = cx.sources.locate(&child.args[0])?;
        append(&mut overlay, &cx.sources.text(&source)?.unwrap_or_default());
        joined.made_from.push(source);
    }
    let text = with_overlay(joined.text, &overlay, &joined.path)?;
    let content = cx.content(text).with_mode(super::file::mode(node, cx)?.unwrap_or(Mode::PLAIN));
    cx.claim(node, joined.path, Desired::File(content)).made_from = joined.made_from;
    Ok(())
}

struct Joined {
    path: Utf8PathBuf,
    text: String,
    made_from: Vec<Utf8PathBuf>,
}

impl Joined {
    fn add(&mut self, child: &Node, is_template: bool, cx: &Lowering) -> Result<()> {
        for entry in &child.args {
            let mut files = cx.sources.expand(entry)?;
            // A glob may match the generated file itself.
            files.retain(|file| *file != self.path || !entry.text().contains('*'));
            if child.name == REFS.name {
                let lines: Result<String> =
                    files.iter().map(|file| reference(cx, file, &self.path)).collect();
                append(&mut self.text, &lines?);
                continue;
            }
            for file in files {
                let text = cx.sources.text(&file)?.unwrap_or_default();
                let text = if is_template { cx.templates().render(text, &file)? } else { text };
                append(&mut self.text, &text);
                self.made_from.push(file);
            }
        }
        Ok(())
    }
}

/// Adds `part` to `text`, after one blank line and ending in a newline.
pub(crate) fn append(text: &mut String, part: &str) {
    let part = part.trim_end_matches('\n');
    if part.trim().is_empty() {
        return;
    }
    if !text.is_empty() {
        text.push('\n');
    }
    text.push_str(part);
    text.push('\n');
}

/// The line that makes an agent import `file` from the instruction file at `from`.
pub(crate) fn reference(cx: &Lowering, file: &Utf8Path, from: &Utf8Path) -> Result<String> {
    if paths::is_builtin(file) || file.as_str().contains(char::is_control) {
        let message =
            format!("an agent could not follow a reference to {:?}", cx.sources.reader.display_path(file));
        return Err(Diagnostic::error(codes::SOURCE_KIND, message).hint("include its text with `part`"));
    }
    cx.sources.depends_on(file)?;
    let spelled = match pathdiff::diff_paths(file, paths::parent(from)).filter(|_| cx.scope.is_project) {
        Some(relative) => paths::utf8(relative)?.into_string(),
        None => cx.conditions.machine.abbreviate(file),
    };
    Ok(format!("@{}\n", spelled.replace(' ', "\\ ")))
}

/// `text`, bound for `path`, with the overlay between markers at its end.
pub(crate) fn with_overlay(mut text: String, overlay: &str, path: &Utf8Path) -> Result<String> {
    if !overlay.trim().is_empty() {
        let comment = Comment::for_file_name(path.file_name().unwrap_or_default());
        let marked = block::set("", comment, OVERLAY.name, overlay).map_err(|error| {
            Diagnostic::error(codes::DOCUMENT_VALUE, format!("the overlay cannot be added: {error}"))
        })?;
        append(&mut text, &marked);
    }
    Ok(text)
}
