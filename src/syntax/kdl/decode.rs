//! Turns one KDL file into nodes.

use std::ops::Range;
use std::sync::Arc;

use kdl::{KdlEntry, KdlError, KdlNode, KdlValue};
use miette::SourceSpan;

use super::check::Checker;
use super::node::{Node, NodeEntry};
use super::spec::{Children, Spec};
use super::{builtin, split};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Origin, SourceText};
use crate::syntax::document::Value;

/// Reading stops after this many syntax errors.
const MOST_ERRORS: usize = 20;

/// The nodes of `file` that match `specs`. Every problem goes to `problems`, and its node is left out.
pub(crate) fn parse(file: SourceText, specs: &[Spec], problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let nodes = read(file, problems);
    Checker { top_level: specs, problems }.nodes(nodes, Children::TopLevel, "the file")
}

fn read(file: SourceText, problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let file = Arc::new(file);
    builtin::nodes(&file).or_else(|| read_text(&file, problems)).unwrap_or_default()
}

/// The nodes of `file`, unchecked. `None` if it has syntax errors, which may hide what the others need.
pub(super) fn read_text(file: &Arc<SourceText>, problems: &mut Vec<Diagnostic>) -> Option<Vec<Node>> {
    let whole = Decoder { file, offset: 0 };
    let split = split::split(&file.text)
        .map_err(|refusal| problems.push(refusal.0.at(&whole.origin(refusal.1))))
        .ok()?;
    let (mut nodes, mut errors, mut is_kdl) = (Vec::new(), Vec::new(), true);
    for node in split.nodes {
        let decoder = Decoder { file, offset: node.span.start };
        if node.bare_words.is_empty() {
            match KdlNode::parse(&split.text[node.span]) {
                Ok(_) if node.is_commented_out => {}
                Ok(parsed) => nodes.push(decoder.node(&parsed)),
                Err(error) => {
                    errors.extend(decoder.syntax_errors(error));
                    is_kdl = false;
                }
            }
        }
        errors
            .extend(node.bare_words.into_iter().take(MOST_ERRORS).map(|word| bare_word(&whole.origin(word))));
        if errors.len() >= MOST_ERRORS {
            errors.truncate(MOST_ERRORS);
            is_kdl = false;
            break;
        }
    }
    problems.extend(errors);
    is_kdl.then_some(nodes)
}

fn bare_word(origin: &Origin) -> Diagnostic {
    let word = &origin.file.text[origin.span.clone()];
    Diagnostic::error(codes::MANIFEST_BARE_WORD, format!("a bare `{word}` is not KDL 2"))
        .hint(format!("write `#{word}`"))
        .at(origin)
}

/// The likeliest remedy for a line that is not KDL.
fn syntax_hint(line: &str) -> &'static str {
    let unquoted: String = line.split('"').step_by(2).collect();
    if unquoted.contains(['“', '”', '‘', '’', '\'']) {
        "use straight double quotes"
    } else if unquoted.contains(',') {
        "put spaces between arguments, and no commas"
    } else if line.trim_start().starts_with('{') {
        "put the { at the end of its node's line"
    } else {
        r"put paths, versions and other text in double quotes, with \\ for a backslash; comments start with //"
    }
}

fn range(span: SourceSpan) -> Range<usize> {
    span.offset()..span.offset() + span.len()
}

/// Converts what the parser made of one top-level node.
struct Decoder<'a> {
    file: &'a Arc<SourceText>,
    /// Where that node starts in the file. The parser's spans count from there.
    offset: usize,
}

impl Decoder<'_> {
    fn origin(&self, span: Range<usize>) -> Origin {
        let text = &self.file.text;
        let start = text.floor_char_boundary(self.offset + span.start);
        let end = text.ceil_char_boundary(start.max(self.offset + span.end));
        Origin { file: self.file.clone(), span: start..end }
    }

    /// The first error of each line. The parser's later ones on a line follow from it.
    fn syntax_errors(&self, error: KdlError) -> Vec<Diagnostic> {
        let mut found = error.diagnostics;
        // The braces are known to balance. The parser blames them when it gives up inside a block.
        found.sort_by_key(|problem| problem.label.as_deref() == Some("not closed"));
        let causes = found.partition_point(|problem| problem.label.as_deref() != Some("not closed"));
        found.truncate(causes.clamp(1, MOST_ERRORS));
        let (mut errors, mut last_line) = (Vec::new(), 0);
        for problem in found {
            let mut origin = self.origin(range(problem.span));
            if std::mem::replace(&mut last_line, origin.line()) == last_line {
                continue;
            }
            // Where it gave up, it has no message and marks all that is left of the node.
            let message = problem.message.unwrap_or_else(|| {
                let left = self.file.text[origin.span.clone()].lines().next().unwrap_or_default();
                origin.span.end = origin.span.start + left.len();
                "this is not KDL".to_owned()
            });
            let hint = syntax_hint(self.file.text.lines().nth(last_line - 1).unwrap_or_default());
            errors.push(Diagnostic::error(codes::MANIFEST_SYNTAX, message).hint(hint).at(&origin));
        }
        errors
    }

    fn node(&self, raw: &KdlNode) -> Node {
        Node::new(
            raw.name().value(),
            self.origin(range(raw.name().span())),
            raw.entries().iter().map(|entry| self.entry(entry)),
            raw.iter_children().map(|child| self.node(child)).collect(),
            self.origin(range(raw.span())).span.end,
        )
    }

    fn entry(&self, raw: &KdlEntry) -> NodeEntry {
        let value = match raw.value() {
            KdlValue::String(text) => text.as_str().into(),
            KdlValue::Integer(number) => number.to_string().parse().unwrap_or_default(),
            KdlValue::Float(number) => (*number).into(),
            KdlValue::Bool(flag) => (*flag).into(),
            KdlValue::Null => Value::Null,
        };
        let name = raw.name().map(|name| name.value().to_owned());
        NodeEntry { name, value, origin: self.origin(range(raw.span())) }
    }
}
