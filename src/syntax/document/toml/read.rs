//! TOML text to a value and its statements.

use std::ops::Range;

use serde_json::{Map, Number};
use toml_edit::{Item, Table};

use super::write;
use crate::syntax::document::format::MAX_DEPTH;
use crate::syntax::document::sections::Statement;
use crate::syntax::document::syntax::{Child, Node};
use crate::syntax::document::{Error, Value, flow, text};

pub(super) fn read(text: &str) -> Result<(Value, Vec<Statement>), Error> {
    let document = toml_edit::Document::parse(text).map_err(|error| {
        // After its first backtick a message may quote the file.
        let reason = error.message().split(['`', '\n']).next().unwrap_or_default();
        let reason = reason.split(", expected").next().unwrap_or(reason).trim_end();
        let message = format!("invalid TOML: {reason}");
        match error.span() {
            Some(span) if reason.contains("recurs") => Error::too_deep(text, span.start),
            None if reason.contains("recurs") => Error::too_deep(text, 0),
            Some(span) => Error::at(text, span.start, message),
            None => Error::new(message),
        }
    })?;
    let mut reader = TomlParser { text, statements: Vec::new() };
    let value = reader.table(document.as_table(), &Scope::default())?;
    reader.statements.sort_by_key(|statement| statement.start);
    Ok((value, reader.statements))
}

#[derive(Clone, Default)]
struct Scope {
    path: Vec<String>,
    member: Option<usize>,
    section_depth: usize,
    depth: usize,
}

struct TomlParser<'t> {
    text: &'t str,
    statements: Vec<Statement>,
}

/// Only values that were built rather than parsed lack a span.
fn known(span: Option<Range<usize>>) -> Range<usize> {
    span.unwrap_or_default()
}

impl TomlParser<'_> {
    fn table(&mut self, table: &Table, outer: &Scope) -> Result<Value, Error> {
        let mut map = Map::new();
        for (name, item) in table {
            let key_start = known(table.key(name).and_then(toml_edit::Key::span)).start;
            let mut scope = Scope { depth: outer.depth + 1, ..outer.clone() };
            if scope.depth > MAX_DEPTH {
                return Err(Error::too_deep(self.text, key_start));
            }
            if scope.member.is_none() {
                scope.path.push(name.to_owned());
            }
            let value = match item {
                Item::None => continue,
                Item::Value(value) => {
                    let converted = self.value(value, scope.depth)?;
                    let start = text::skip_blanks(self.text, text::line_start(self.text, key_start));
                    self.record(scope, false, start, self.node(value));
                    converted
                }
                Item::Table(table) if table.is_implicit() || table.is_dotted() => {
                    self.table(table, &scope)?
                }
                Item::Table(table) => self.section(table, scope)?,
                Item::ArrayOfTables(tables) => {
                    let sections = tables.iter().enumerate().map(|(index, table)| {
                        self.section(
                            table,
                            Scope {
                                member: scope.member.or(Some(index)),
                                depth: scope.depth + 1,
                                ..scope.clone()
                            },
                        )
                    });
                    sections.collect::<Result<_, _>>()?
                }
            };
            map.insert(name.to_owned(), value);
        }
        Ok(Value::Object(map))
    }

    fn section(&mut self, table: &Table, mut scope: Scope) -> Result<Value, Error> {
        scope.section_depth = scope.path.len();
        let value = self.table(table, &scope)?;
        let header = known(table.span());
        self.record(scope, true, header.start, Node::leaf(header));
        Ok(value)
    }

    fn record(&mut self, scope: Scope, is_header: bool, start: usize, node: Node) {
        let Scope { path, member, section_depth, .. } = scope;
        self.statements.push(Statement { path, member, section_depth, is_header, start, node });
    }

    /// Dates, `inf` and `nan` have no value of their own here, and read as strings.
    fn value(&self, value: &toml_edit::Value, depth: usize) -> Result<Value, Error> {
        use toml_edit::Value as Toml;
        let span = known(value.span());
        if depth > MAX_DEPTH {
            return Err(Error::too_deep(self.text, span.start));
        }
        let source = &self.text[span];
        Ok(match value {
            Toml::String(string) if source.contains("\r\n") => string.value().replace("\r\n", "\n").into(),
            Toml::String(string) => string.value().as_str().into(),
            Toml::Integer(integer) => (*integer.value()).into(),
            Toml::Float(float) => {
                Number::from_f64(*float.value()).map_or_else(|| source.into(), Value::Number)
            }
            Toml::Boolean(boolean) => (*boolean.value()).into(),
            Toml::Datetime(_) => source.into(),
            Toml::Array(array) => {
                array.iter().map(|member| self.value(member, depth + 1)).collect::<Result<_, _>>()?
            }
            Toml::InlineTable(table) => {
                let entries =
                    table.iter().map(|(name, value)| Ok((name.to_owned(), self.value(value, depth + 1)?)));
                Value::Object(entries.collect::<Result<_, Error>>()?)
            }
        })
    }

    /// An entry of an inline table is named by its whole dotted key.
    fn node(&self, value: &toml_edit::Value) -> Node {
        let mut children: Vec<(String, Node)> = match value {
            toml_edit::Value::Array(array) => {
                array.iter().map(|member| (String::new(), self.node(member))).collect()
            }
            toml_edit::Value::InlineTable(table) => {
                let values = table.get_values().into_iter();
                values
                    .map(|(keys, value)| (write::dotted(keys.iter().map(|key| key.get())), self.node(value)))
                    .collect()
            }
            _ => Vec::new(),
        };
        children.sort_by_key(|(_, child)| child.range.start);
        let mut node = Node::leaf(known(value.span()));
        let mut previous_end = node.range.start + 1;
        for (name, child) in children {
            let start = flow::next_entry(self.text, previous_end);
            previous_end = child.range.end;
            node.entries.push(Child { name, start, slot: child.range.start, node: child });
        }
        node
    }
}
