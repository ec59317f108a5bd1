//! Reads the plain KDL that nearly every file keeps to, and gives up on all else.
//!
//! The KDL parser takes about a millisecond for each 400 bytes, which would be half of a `ctrl drift`.
//! It still reads whatever is not plain, and words every error. A test checks that the two agree.

use std::sync::Arc;

use super::node::{Node, NodeEntry};
use crate::base::diagnostic::{Origin, SourceText};
use crate::base::limits;
use crate::syntax::document::Value;

const KEYWORDS: [&str; 5] = ["true", "false", "null", "inf", "nan"];

/// The nodes of `file`, unchecked. `None` unless it is plain.
pub(crate) fn read(file: &Arc<SourceText>) -> Option<Vec<Node>> {
    // KDL forbids some characters, and takes others for spaces or line ends.
    let is_ordinary = |c: char| matches!(c, ' '..='~' | '\n' | '\t' | '‐'..='…') || c.is_alphanumeric();
    let mut cursor = Cursor { file, rest: &file.text };
    file.text.chars().all(is_ordinary).then(|| cursor.nodes(0))?.filter(|_| cursor.rest.is_empty())
}

struct Cursor<'a> {
    file: &'a Arc<SourceText>,
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    fn at(&self) -> usize {
        self.file.text.len() - self.rest.len()
    }

    fn since(&self, start: usize) -> Origin {
        Origin { file: self.file.clone(), span: start..self.at() }
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !is_wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Up to the next closing brace.
    fn nodes(&mut self, depth: usize) -> Option<Vec<Node>> {
        let mut nodes = Vec::new();
        loop {
            self.take_while(|c| c.is_ascii_whitespace());
            if self.skip("//") {
                self.take_while(|c| c != '\n');
            } else if self.rest.is_empty() || self.rest.starts_with('}') {
                return Some(nodes);
            } else {
                nodes.push(self.node(depth)?);
            }
        }
    }

    fn node(&mut self, depth: usize) -> Option<Node> {
        let start = self.at();
        let name = self.name()?.to_owned();
        let (args, props, children) = Default::default();
        let mut node = Node { name, args, props, children, origin: self.since(start), end: self.at() };
        while self.gap() && !self.rest.starts_with(['\n', '/', ';', '}']) && !self.rest.is_empty() {
            if self.skip("{") {
                node.children = (depth < limits::MANIFEST_DEPTH).then(|| self.nodes(depth + 1))??;
                node.end = self.skip("}").then(|| self.at())?;
                self.gap();
                break;
            }
            let entry = self.entry()?;
            (node.origin.span.end, node.end) = (self.at(), self.at());
            if entry.name.is_some() { &mut node.props } else { &mut node.args }.push(entry);
        }
        // The KDL parser counts an escaped line end after the last entry as part of the node.
        if self.file.text[node.end..self.at()].contains('\\') {
            return None;
        }
        let ends_here = self.rest.is_empty() || self.rest.starts_with(['\n', '}']);
        (ends_here || self.rest.starts_with("//") || self.skip(";")).then_some(node)
    }

    /// Skips spaces and escaped line ends. False if there are none.
    fn gap(&mut self) -> bool {
        let start = self.at();
        while self.skip(" ") || self.skip("\t") || self.skip("\\\n") {}
        self.at() > start
    }

    fn name(&mut self) -> Option<&'a str> {
        let name = self.take_while(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        let is_keyword = KEYWORDS.iter().any(|keyword| name.starts_with(keyword));
        (name.starts_with(char::is_alphabetic) && !is_keyword).then_some(name)
    }

    fn entry(&mut self) -> Option<NodeEntry> {
        let start = self.at();
        let name = match self.rest.starts_with(char::is_alphabetic) {
            true => Some(self.name().filter(|_| self.skip("="))?.to_owned()),
            false => None,
        };
        Some(NodeEntry { name, value: self.value()?, origin: self.since(start) })
    }

    fn value(&mut self) -> Option<Value> {
        if self.skip("#\"\"\"\n") {
            let (lines, indent) = self.until("\"\"\"#")?.rsplit_once('\n')?;
            let dedent = |line: &'a str| match line {
                "" => Some(line),
                _ => line.strip_prefix(indent).filter(|rest| !rest.trim().is_empty()),
            };
            let lines: Vec<_> = lines.split('\n').map(dedent).collect::<Option<_>>()?;
            indent.bytes().all(|byte| byte == b' ').then(|| lines.join("\n").into())
        } else if self.skip("#\"") {
            self.until("\"#").filter(|raw| !raw.contains('\n') && !raw.starts_with('"')).map(Value::from)
        } else if self.rest.starts_with('"') {
            // KDL reads a string as JSON does, but for the escapes of `/` and of code points.
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            let text = strings.next()?.ok()?;
            let written;
            (written, self.rest) = self.rest.split_at(strings.byte_offset());
            (!written.contains("\\/") && !written.contains("\\u")).then(|| text.into())
        } else {
            match self.take_while(|c| c.is_ascii_alphanumeric() || c == '#') {
                "#true" => Some(true.into()),
                "#false" => Some(false.into()),
                digits => digits.parse::<u32>().ok().map(Value::from),
            }
        }
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end)?;
        Some(taken)
    }
}

#[cfg(test)]
mod tests;
