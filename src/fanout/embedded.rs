//! The built-in clients' files.
//!
//! The KDL parser needs about two milliseconds for each, which would be half of a whole `ctrl drift`.
//! They keep to a plain subset that is split into words here, and a test checks that both readings agree.

use std::sync::Arc;

use serde_json::Value;

use crate::diagnostic::{Origin, SourceText};
use crate::manifest::{Entry, Node};

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../clients/", $name, ".kdl")))),*] };
}

/// Where two clients would write the same file, the earlier one decides its form.
const FILES: &[(&str, &str)] =
    embedded!("claude" "codex" "gemini" "copilot" "opencode" "cursor" "antigravity" "windsurf" "cline");

pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
    FILES.iter().map(|(name, _)| *name)
}

/// The `client` node of the built-in client `name`.
pub(super) fn node(name: &str) -> Option<Node> {
    Words { file: Arc::new(file(name)?), at: 0 }.nodes().pop()
}

fn file(name: &str) -> Option<SourceText> {
    let (_, text) = FILES.iter().find(|(builtin, _)| *builtin == name)?;
    let name = format!("clients/{name}.kdl");
    Some(SourceText { path: name.as_str().into(), name, text: text.replace('\r', "") })
}

struct Words {
    file: Arc<SourceText>,
    at: usize,
}

impl Words {
    /// The next line end, brace, name or entry.
    fn next(&mut self) -> Option<Origin> {
        let text = &self.file.text;
        let mut rest = text[self.at..].trim_start_matches(' ');
        if let Some(continued) = rest.strip_prefix("\\\n") {
            rest = continued.trim_start_matches(' ');
        } else if rest.starts_with("//") {
            rest = &rest[rest.find('\n')?..];
        }
        let (mut in_quotes, mut is_escaped) = (false, false);
        let length = rest.bytes().position(|byte| {
            in_quotes ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            !in_quotes && byte.is_ascii_whitespace()
        });
        let start = text.len() - rest.len();
        self.at = start + length?.max(1);
        Some(Origin { file: self.file.clone(), span: start..self.at })
    }

    /// The nodes up to the next closing brace.
    fn nodes(&mut self) -> Vec<Node> {
        let mut nodes: Vec<Node> = Vec::new();
        let mut is_in_node = false;
        while let Some(origin) = self.next() {
            match (&origin.file.text[origin.span.clone()], nodes.last_mut().filter(|_| is_in_node)) {
                ("}", _) => break,
                ("\n", _) => is_in_node = false,
                ("{", Some(node)) => node.children = self.nodes(),
                (word, Some(node)) => {
                    let prop = word.split_once('=').filter(|_| !word.starts_with('"'));
                    let value = prop.map_or(word, |(_, value)| value).trim_start_matches('#');
                    let value: Value = serde_json::from_str(value).unwrap_or_default();
                    let name = prop.map(|(name, _)| name.to_owned());
                    let entries = if name.is_some() { &mut node.props } else { &mut node.args };
                    entries.push(Entry { name, value, origin });
                }
                (name, None) => {
                    let (name, end, (args, props, children)) = (name.to_owned(), self.at, Default::default());
                    nodes.push(Node { name, args, props, children, origin, end });
                    is_in_node = true;
                }
            }
        }
        nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(node: &Node) -> Value {
        let entries: Vec<_> =
            node.args.iter().chain(&node.props).map(|entry| (&entry.name, &entry.value)).collect();
        serde_json::json!([
            node.name,
            node.origin.line(),
            entries,
            node.children.iter().map(outline).collect::<Vec<_>>()
        ])
    }

    #[test]
    fn each_file_is_a_valid_client_and_reads_as_the_kdl_parser_reads_it() {
        for name in names() {
            let mut problems = Vec::new();
            let parsed =
                crate::manifest::parse(file(name).expect("listed"), crate::fanout::SPECS, &mut problems);
            assert!(problems.is_empty(), "{problems:?}");
            assert_eq!(parsed[0].arg(0), name);
            assert_eq!(node(name).as_ref().map(outline), Some(outline(&parsed[0])));
        }
    }
}
