//! INI text to a value and its statements.

use std::collections::HashMap;

use serde_json::Map;

use super::dialect::Dialect;
use crate::syntax::document::sections::Statement;
use crate::syntax::document::syntax::{Child, Node};
use crate::syntax::document::{Error, Value, text};

/// Sections and their keys ignore letter case. Keys above them and git's subsections do not.
pub(super) fn folded(key: &[String]) -> Vec<String> {
    let fold = |name: &String| {
        let (word, subsection) = name.split_at(name.find('"').unwrap_or(name.len()));
        word.to_ascii_lowercase() + subsection
    };
    key.iter().map(fold).collect()
}

/// The spelling that the file first gives each section and each key in one, by its folded path.
pub(super) type Names = HashMap<Vec<String>, Vec<String>>;

pub(super) fn read(text: &str) -> Result<(Value, Vec<Statement>, Names), Error> {
    let mut reader = IniParser { text, ..IniParser::default() };
    let mut done = 0;
    for (line_start, line) in text::lines(text, 0) {
        let start = text::skip_blanks(text, line_start);
        let content = line.trim_matches(text::BLANKS);
        if start < done || text::is_blank(content) || content.starts_with(['#', ';']) {
            continue;
        }
        if reader.continues_list(start) {
            reader.continuation(start, content);
        } else if content.starts_with('[') {
            reader.header(start, content)?;
        } else {
            done = reader.assignment(start, content)?;
        }
    }
    Ok((Value::Object(reader.root), reader.statements, reader.names))
}

#[derive(Default)]
struct IniParser<'t> {
    text: &'t str,
    root: Map<String, Value>,
    statements: Vec<Statement>,
    names: Names,
    section: Option<String>,
    /// Known once the section has a key.
    dialect: Option<Dialect>,
}

impl IniParser<'_> {
    fn first_spelling(&mut self, path: Vec<String>) -> Vec<String> {
        self.names.entry(folded(&path)).or_insert(path).clone()
    }

    fn header(&mut self, start: usize, line: &str) -> Result<(), Error> {
        let is_end = |&(at, _): &(usize, &str)| {
            let rest = line[at + 1..].trim_start();
            rest.is_empty() || rest.starts_with(['#', ';'])
        };
        let fault = |message| Error::at(self.text, start, message);
        let (end, _) = line
            .match_indices(']')
            .find(is_end)
            .ok_or_else(|| fault("invalid INI: a section's line must end with `]`"))?;
        let name = line[1..end].trim().to_owned();
        if self.root.get(&name).is_some_and(|found| !found.is_object()) {
            return Err(fault("this section has the name of a key above it"));
        }
        let path = self.first_spelling(vec![name]);
        self.root.entry(&path[0]).or_insert_with(|| Map::new().into());
        (self.section, self.dialect) = (Some(path[0].clone()), None);
        let node = Node::leaf(start..start + end + 1);
        self.statements.push(Statement {
            path,
            member: None,
            section_depth: 1,
            is_header: true,
            start,
            node,
        });
        Ok(())
    }

    /// Returns where the value ends, which git allows to be on a later line.
    fn assignment(&mut self, start: usize, line: &str) -> Result<usize, Error> {
        let text = self.text;
        let dialect =
            *self.dialect.get_or_insert(Dialect::of(self.section.as_ref(), text::indent(text, start)));
        let key_end = line.find(dialect.key_ends()).unwrap_or(line.len());
        let name = line[..key_end].trim_ascii_end();
        if name.is_empty() {
            return Err(Error::at(text, start, "invalid INI: this value has no key"));
        }
        let (value, range) = if line[key_end..].starts_with(['=', ':']) {
            let at = text::skip_blanks(text, start + key_end + 1);
            let (value, length) = dialect
                .read(&text[at..])
                .ok_or_else(|| Error::at(text, at, "invalid INI: a quote is not closed"))?;
            (value, at..at + length)
        } else {
            ("true".to_owned(), start + name.len()..start + name.len())
        };
        let list_name = name.strip_suffix("[]").filter(|_| dialect == Dialect::Npm);
        let path = match self.section.clone() {
            Some(section) => self.first_spelling(vec![section, name.to_owned()]),
            None => vec![list_name.unwrap_or(name).to_owned()],
        };
        self.add(&path, value, list_name.is_some());
        let end = range.end;
        let node = Node::new(range.clone(), vec![line_entry(range)]);
        self.statements.push(Statement {
            section_depth: path.len() - 1,
            path,
            member: None,
            is_header: false,
            start,
            node,
        });
        Ok(end)
    }

    fn slot(&mut self, path: &[String]) -> &mut Value {
        let first = self.root.entry(&path[0]).or_insert(Value::Null);
        path[1..].iter().fold(first, |section, name| &mut section[name])
    }

    fn add(&mut self, path: &[String], value: String, is_list: bool) {
        match self.slot(path) {
            slot @ Value::Null if is_list => *slot = vec![value].into(),
            slot @ Value::Null => *slot = value.into(),
            Value::Array(members) => members.push(value.into()),
            slot => *slot = vec![slot.take(), value.into()].into(),
        }
    }

    fn continues_list(&self, start: usize) -> bool {
        let is_deeper = |last: &Statement| {
            text::indent(self.text, start).len() > text::indent(self.text, last.start).len()
        };
        self.dialect == Some(Dialect::Python) && self.statements.last().is_some_and(is_deeper)
    }

    fn continuation(&mut self, start: usize, line: &str) {
        let Some(mut statement) = self.statements.pop() else {
            return;
        };
        // In `key =` with lines below it, the empty first line is no member.
        if statement.node.range.is_empty() {
            statement.node.entries.clear();
            match self.slot(&statement.path) {
                Value::Array(members) => drop(members.pop()),
                slot => *slot = Value::Null,
            }
        }
        self.add(&statement.path, line.to_owned(), false);
        statement.node.range.end = start + line.len();
        statement.node.entries.push(line_entry(start..start + line.len()));
        self.statements.push(statement);
    }
}

fn line_entry(range: std::ops::Range<usize>) -> Child {
    Child { name: String::new(), start: range.start, slot: range.start, node: Node::leaf(range) }
}
