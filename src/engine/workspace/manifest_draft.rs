//! A manifest being edited by a command. It is parsed again after each change.

use camino::Utf8PathBuf;

use super::Declaration;
use crate::base::diagnostic::{Failure, SourceText};
use crate::engine::manifest::Manifest;
use crate::syntax::kdl::{Node, NodeEntry, edit};

const INDENT: &str = "    ";

#[derive(Clone)]
pub(crate) struct Draft {
    path: Utf8PathBuf,
    pub text: String,
    pub nodes: Vec<Node>,
}

/// `name "a" "b"`
pub(crate) fn line(name: &str, args: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    args.into_iter().fold(name.to_owned(), |line, arg| line + " " + &edit::quote(arg.as_ref()))
}

/// ` name="value"`, or nothing without a value.
pub(crate) fn prop<'a>(name: &str, value: impl Into<Option<&'a str>>) -> String {
    value.into().map(|value| format!(" {name}={}", edit::quote(value))).unwrap_or_default()
}

/// A node with its children, if it has any.
pub(crate) fn block(head: &str, children: &[String]) -> String {
    let lines: String = children.iter().map(|child| format!("{INDENT}{child}\n")).collect();
    if lines.is_empty() { head.to_owned() } else { format!("{head} {{\n{lines}}}") }
}

impl Draft {
    pub fn new(path: Utf8PathBuf, text: String) -> Result<Self, Failure> {
        let name = path.file_name().unwrap_or_default().to_owned();
        let file = SourceText::new(&path, name, &text);
        Ok(Self { nodes: Manifest::outline(file, &Declaration::specs())?, path, text })
    }

    pub fn set(&mut self, text: String) -> Result<(), Failure> {
        *self = Self::new(self.path.clone(), text)?;
        Ok(())
    }

    pub fn append(&mut self, lines: &str) -> Result<(), Failure> {
        self.set(edit::append(&self.text, lines))
    }

    /// Every node at any depth, each before its children.
    pub fn all(&self) -> Vec<&Node> {
        let (mut all, mut next): (Vec<_>, Vec<_>) = (Vec::new(), self.nodes.iter().rev().collect());
        while let Some(node) = next.pop() {
            all.push(node);
            next.extend(node.children.iter().rev());
        }
        all
    }

    /// Adds an argument or property after the last one of a node of this draft.
    pub fn extend(&mut self, node: &Node, entry: &str) -> Result<(), Failure> {
        let (head, rest) = self.text.split_at(node.origin.span.end);
        self.set(format!("{head} {entry}{rest}"))
    }

    /// Takes out a node of this draft, and the braces that it leaves empty.
    pub fn remove(&mut self, node: &Node) -> Result<(), Failure> {
        let start = node.origin.span.start;
        let text = edit::remove(&self.text, node);
        let before = self.text[..start].trim_end();
        let is_only_child = |parent: &&Node| {
            matches!(&parent.children[..], [child] if child.origin.span.start == start)
                && self.text[parent.origin.span.end..start].trim() == "{"
                && !["when", "unless"].contains(&&*parent.name)
        };
        let after = text.get(before.len()..).and_then(|rest| rest.trim_start().strip_prefix('}'));
        match self.all().into_iter().find(is_only_child).zip(after) {
            Some((parent, after)) => self.set([&text[..parent.origin.span.end], after].concat()),
            None => self.set(text),
        }
    }

    /// Takes out an argument or property of a node of this draft.
    pub fn remove_entry(&mut self, entry: &NodeEntry) -> Result<(), Failure> {
        let (before, after) = (&self.text[..entry.origin.span.start], &self.text[entry.origin.span.end..]);
        self.set([before.trim_end_matches([' ', '\t']), after].concat())
    }

    /// Gives a property of a node of this draft another value, or with `None` takes it out.
    pub fn set_prop(&mut self, node: &Node, name: &str, value: Option<&str>) -> Result<(), Failure> {
        let span =
            node.prop(name).map_or(node.origin.span.end..node.origin.span.end, |old| old.origin.span.clone());
        let before = self.text[..span.start].trim_end_matches([' ', '\t']);
        self.set([before, &prop(name, value), &self.text[span.end..]].concat())
    }

    /// Adds a last child to a top-level node of this draft.
    pub fn add_child(&mut self, node: &Node, child: &str) -> Result<(), Failure> {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let end = node.origin.span.start + node.written().trim_end().len();
        let (before, after) = self.text.split_at(end);
        let open = match before.strip_suffix('}').filter(|_| end > node.origin.span.end) {
            Some(open) => open.trim_end().to_owned(),
            None => format!("{before} {{"),
        };
        self.set(format!("{open}{newline}{INDENT}{child}{newline}}}{after}"))
    }
}
