//! Turns one KDL file into nodes.

use std::ops::Range;
use std::sync::Arc;

use kdl::{KdlDocument, KdlEntry, KdlError, KdlNode, KdlValue};
use miette::SourceSpan;

use super::check::Checker;
use super::node::{Node, NodeEntry};
use super::spec::{Children, Spec};
use super::{plain, prescan};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Origin, SourceText};
use crate::syntax::document::Value;

/// The parser recurses once for each error that it recovers from.
const PARSER_STACK_PER_BYTE: usize = 16 * 1024;
const PARSED_IN_PLACE: usize = 64;

/// The nodes of `file` that match `specs`. Every problem goes to `problems`, and its node is left out.
pub(crate) fn parse(file: SourceText, specs: &[Spec], problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let nodes = read(file, problems);
    Checker { top_level: specs, problems }.nodes(nodes, Children::TopLevel, "the file")
}

/// As [`parse`], passing over the top-level nodes that `specs` do not name.
pub(crate) fn parse_only(file: SourceText, specs: &[Spec], problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let mut nodes = read(file, problems);
    nodes.retain(|node| specs.iter().any(|spec| spec.name == node.name));
    Checker { top_level: specs, problems }.nodes(nodes, Children::TopLevel, "the file")
}

fn read(file: SourceText, problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let file = Arc::new(file);
    plain::read(&file).or_else(|| read_any(&file, problems)).unwrap_or_default()
}

/// The nodes of any KDL, unchecked. `None` if it has errors that hide them.
pub(crate) fn read_any(file: &Arc<SourceText>, problems: &mut Vec<Diagnostic>) -> Option<Vec<Node>> {
    let at = |problem: Diagnostic, span| problem.at(&Origin { file: file.clone(), span });
    let scanned =
        prescan::scan(&file.text).map_err(|refusal| problems.push(at(refusal.0, refusal.1))).ok()?;
    for (span, value) in &scanned.bare_words {
        let problem = Diagnostic::error(codes::MANIFEST_BARE_WORD, format!("a bare `{value}` is not KDL 2"));
        problems.push(at(problem.hint(format!("write `#{value}`")), span.clone()));
    }
    let mut decoder = Decoder { file, scanned: &scanned, problems };
    let document = parse_kdl(&scanned.text).map_err(|error| decoder.syntax_errors(error)).ok()?;
    Some(decoder.nodes(&document))
}

fn parse_kdl(text: &str) -> Result<KdlDocument, KdlError> {
    let stack = text.len().max(PARSED_IN_PLACE) * PARSER_STACK_PER_BYTE;
    stacker::maybe_grow(stack, stack, || KdlDocument::parse_v2(text))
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

struct Decoder<'a> {
    file: &'a Arc<SourceText>,
    scanned: &'a prescan::Scanned,
    problems: &'a mut Vec<Diagnostic>,
}

impl Decoder<'_> {
    fn origin(&self, span: Range<usize>) -> Origin {
        let text = &self.file.text;
        let start = text.floor_char_boundary(span.start);
        Origin { file: self.file.clone(), span: start..text.ceil_char_boundary(span.end.max(start)) }
    }

    /// Reports the first error of each line; the parser's later ones on a line follow from it.
    fn syntax_errors(&mut self, error: KdlError) {
        const MOST_SHOWN: usize = 20;
        let mut last_line = 0;
        for problem in error.diagnostics.into_iter().take(MOST_SHOWN) {
            let origin = self.origin(range(problem.span));
            if std::mem::replace(&mut last_line, origin.line()) == last_line {
                continue;
            }
            let message = problem.message.unwrap_or_else(|| "this is not KDL".to_owned());
            let hint = syntax_hint(self.file.text.lines().nth(last_line - 1).unwrap_or_default());
            self.problems.push(Diagnostic::error(codes::MANIFEST_SYNTAX, message).hint(hint).at(&origin));
        }
    }

    fn nodes(&self, document: &KdlDocument) -> Vec<Node> {
        document.nodes().iter().map(|node| self.node(node)).collect()
    }

    fn node(&self, raw: &KdlNode) -> Node {
        let name = range(raw.name().span());
        let (props, args): (Vec<_>, Vec<_>) =
            raw.entries().iter().map(|entry| self.entry(entry)).partition(|entry| entry.name.is_some());
        let head_end = args.iter().chain(&props).map(|entry| entry.origin.span.end).max();
        let written = self.file.text.get(..range(raw.span()).end).unwrap_or_default();
        Node {
            name: raw.name().value().to_owned(),
            args,
            props,
            children: raw.children().map(|children| self.nodes(children)).unwrap_or_default(),
            origin: self.origin(name.start..head_end.unwrap_or(name.end)),
            end: written.trim_end().len(),
        }
    }

    fn entry(&self, raw: &KdlEntry) -> NodeEntry {
        let mut span = range(raw.span());
        span.start = self.scanned.moved.get(&span.start).copied().unwrap_or(span.start);
        let bare = self.scanned.bare_words.binary_search_by_key(&span.end, |(word, _)| word.end);
        let value = match (bare, raw.value()) {
            (Ok(index), _) => self.scanned.bare_words[index].1.clone(),
            (_, KdlValue::String(text)) => text.as_str().into(),
            (_, KdlValue::Integer(number)) => number.to_string().parse().unwrap_or_default(),
            (_, KdlValue::Float(number)) => (*number).into(),
            (_, KdlValue::Bool(flag)) => (*flag).into(),
            (_, KdlValue::Null) => Value::Null,
        };
        NodeEntry { name: raw.name().map(|name| name.value().to_owned()), value, origin: self.origin(span) }
    }
}
