//! Parses one KDL file and checks each node against its spec.

use std::ops::Range;
use std::sync::Arc;

use kdl::{KdlDocument, KdlEntry, KdlError, KdlNode, KdlValue};
use miette::SourceSpan;

use super::node::{Entry, Node};
use super::prescan;
use super::spec::{Children, Spec};
use crate::diagnostic::{Diagnostic, Origin, SourceText, did_you_mean};
use crate::document::Value;

/// The parser recurses once for each error that it recovers from.
const PARSER_STACK_PER_BYTE: usize = 16 * 1024;
const PARSED_IN_PLACE: usize = 64;

/// The nodes of `file` that match `specs`. Every problem goes to `problems`, and its node is left out.
pub(crate) fn parse(file: SourceText, specs: &[Spec], problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    decode(file, specs, problems, |_| true)
}

/// As [`parse`], passing over the top-level nodes that `specs` do not name.
pub(crate) fn parse_only(file: SourceText, specs: &[Spec], problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    decode(file, specs, problems, |node| specs.iter().any(|spec| spec.name == node.name().value()))
}

fn decode(
    file: SourceText,
    specs: &[Spec],
    problems: &mut Vec<Diagnostic>,
    is_wanted: impl Fn(&KdlNode) -> bool,
) -> Vec<Node> {
    let mut decoder = Decoder { file: Arc::new(file), top_level: specs, bare_words: Vec::new(), problems };
    let scanned = match prescan::scan(&decoder.file.text) {
        Ok(scanned) => scanned,
        Err(refusal) => {
            decoder.report(refusal.0, refusal.1);
            return Vec::new();
        }
    };
    for (span, value) in &scanned.bare_words {
        let problem =
            Diagnostic::error("ctrl::manifest::bare_word", format!("a bare `{value}` is not KDL 2"));
        decoder.report(problem.hint(format!("write `#{value}`")), span.clone());
    }
    decoder.bare_words = scanned.bare_words;
    match parse_kdl(&scanned.text) {
        Ok(mut document) => {
            document.nodes_mut().retain(is_wanted);
            decoder.nodes(&document, Children::TopLevel, "the file")
        }
        Err(error) => {
            decoder.syntax_errors(error);
            Vec::new()
        }
    }
}

fn parse_kdl(text: &str) -> Result<KdlDocument, KdlError> {
    let stack = text.len().max(PARSED_IN_PLACE) * PARSER_STACK_PER_BYTE;
    stacker::maybe_grow(stack, stack, || KdlDocument::parse_v2(text))
}

fn range(span: SourceSpan) -> Range<usize> {
    span.offset()..span.offset() + span.len()
}

struct Decoder<'a> {
    file: Arc<SourceText>,
    top_level: &'a [Spec],
    bare_words: Vec<(Range<usize>, Value)>,
    problems: &'a mut Vec<Diagnostic>,
}

impl Decoder<'_> {
    fn origin(&self, span: Range<usize>) -> Origin {
        let text = &self.file.text;
        let start = text.floor_char_boundary(span.start);
        Origin { file: self.file.clone(), span: start..text.ceil_char_boundary(span.end.max(start)) }
    }

    fn report(&mut self, problem: Diagnostic, span: Range<usize>) {
        self.problems.push(problem.at(&self.origin(span)));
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
            let hint = "put paths, versions and other text in double quotes, with \\\\ for a backslash; \
                        comments start with //";
            self.problems.push(Diagnostic::error("ctrl::manifest::syntax", message).hint(hint).at(&origin));
        }
    }

    fn nodes(&mut self, document: &KdlDocument, allowed: Children, parent: &str) -> Vec<Node> {
        document.nodes().iter().filter_map(|node| self.node(node, allowed, parent)).collect()
    }

    fn node(&mut self, raw: &KdlNode, allowed: Children, parent: &str) -> Option<Node> {
        let name = raw.name().value();
        let name_span = range(raw.name().span());
        let specs = match allowed {
            Children::Listed(specs) => Some(specs),
            Children::TopLevel => Some(self.top_level),
            Children::Free => None,
        };
        let spec = specs.and_then(|specs| specs.iter().find(|spec| spec.name == name)).copied();
        if let (Some(specs), None) = (specs, spec) {
            let names = || specs.iter().map(|spec| spec.name);
            let hint = did_you_mean(name, names()).unwrap_or_else(|| takes(parent, "nodes", names()));
            let problem = Diagnostic::error("ctrl::manifest::unknown_node", format!("unknown node `{name}`"));
            self.report(problem.hint(hint), name_span);
            return None;
        }

        let (props, args): (Vec<_>, Vec<_>) =
            raw.entries().iter().map(|entry| self.entry(entry)).partition(|entry| entry.name.is_some());
        let head_end = args.iter().chain(&props).map(|entry| entry.origin.span.end).max();
        let mut node = Node {
            name: name.to_owned(),
            args,
            props,
            children: Vec::new(),
            origin: self.origin(name_span.start..head_end.unwrap_or(name_span.end)),
            end: range(raw.span()).end,
        };
        let problems = spec.map(|spec| check(&node, &spec)).unwrap_or_default();
        let is_sound = problems.is_empty();
        self.problems.extend(problems);
        if let Some(children) = raw.children() {
            let allowed = spec.map_or(Children::Free, |spec| spec.children);
            node.children = self.nodes(children, allowed, &format!("`{name}`"));
        }
        is_sound.then_some(node)
    }

    fn entry(&self, raw: &KdlEntry) -> Entry {
        let span = range(raw.span());
        let bare = self.bare_words.binary_search_by_key(&span.end, |(word, _)| word.end);
        let value = match (bare, raw.value()) {
            (Ok(index), _) => self.bare_words[index].1.clone(),
            (_, KdlValue::String(text)) => text.as_str().into(),
            (_, KdlValue::Integer(number)) => number.to_string().parse().unwrap_or_default(),
            (_, KdlValue::Float(number)) => (*number).into(),
            (_, KdlValue::Bool(flag)) => (*flag).into(),
            (_, KdlValue::Null) => Value::Null,
        };
        Entry { name: raw.name().map(|name| name.value().to_owned()), value, origin: self.origin(span) }
    }
}

fn takes<'a>(owner: &str, things: &str, names: impl Iterator<Item = &'a str>) -> String {
    match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => format!("{owner} takes no {things}"),
        names => format!("{owner} takes these {things}: {names}"),
    }
}

fn check(node: &Node, spec: &Spec) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    let name = spec.name;
    let misused = |code, message: String, origin: &Origin| {
        Diagnostic::error(code, message).hint(format!("for example: {}", spec.example)).at(origin)
    };
    if node.args.len() < spec.least_args {
        let message = format!("`{name}` is missing an argument");
        problems.push(misused("ctrl::manifest::arguments", message, &node.origin));
    } else if let Some(extra) = node.args.get(spec.most_args) {
        let message = format!("`{name}` has too many arguments");
        problems.push(misused("ctrl::manifest::arguments", message, &extra.origin));
    } else if let Some(arg) = node.args.iter().find(|arg| !spec.arg_type.admits(&arg.value)) {
        let message = format!("this argument must be {}", spec.arg_type.describe());
        problems.push(misused("ctrl::manifest::value", message, &arg.origin));
    }

    let mut meant = Vec::new();
    for prop in &node.props {
        let key = prop.name.as_deref().unwrap_or_default();
        let names = || spec.known_props().map(|(name, _)| *name);
        let Some((_, wanted)) = spec.known_props().find(|(name, _)| *name == key) else {
            let suggestion = did_you_mean(key, names());
            meant.extend(suggestion.clone());
            let hint = suggestion.unwrap_or_else(|| takes(&format!("`{name}`"), "properties", names()));
            let message = format!("`{name}` has no property `{key}`");
            problems.push(
                Diagnostic::error("ctrl::manifest::unknown_property", message).hint(hint).at(&prop.origin),
            );
            continue;
        };
        if let Some(first) = node.prop(key).filter(|first| first.origin.span != prop.origin.span) {
            problems.push(
                Diagnostic::error("ctrl::manifest::repeated_property", format!("`{key}` is given twice"))
                    .hint("keep one of them")
                    .label(&first.origin, "first")
                    .label(&prop.origin, "again"),
            );
        } else if !wanted.admits(&prop.value) {
            let message = format!("`{key}` must be {}", wanted.describe());
            problems.push(misused("ctrl::manifest::value", message, &prop.origin));
        }
    }

    for group in spec.required {
        let given = group.iter().filter(|key| node.prop(key).is_some()).count();
        // A misspelt property has been reported already.
        let misspelt = group.iter().any(|key| meant.iter().any(|hint| hint.contains(&format!("`{key}`"))));
        if given != 1 && !misspelt {
            let only = if given > 1 { "only one of " } else { "" };
            let message = format!("`{name}` needs {only}`{}=`", group.join("=` or `"));
            problems.push(misused("ctrl::manifest::arguments", message, &node.origin));
        }
    }
    problems
}
