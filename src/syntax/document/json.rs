//! JSON with comments and trailing commas, as VS Code reads it.

use std::sync::Arc;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::Map;

use super::flow::{Comments, Flow, Style};
use super::format::MAX_DEPTH;
use super::syntax::{Child, Edit, Insertion, New, Node, Spelling, Syntax, split_key};
use super::text::{self, Splice};
use super::value::{OneLine, join, quoted};
use super::{Error, Value};

const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

const SPACED: OneLine = OneLine { key: quoted, string: quoted, assign: ": ", comma: ", ", padding: "" };
const MINIFIED: OneLine = OneLine { assign: ":", comma: ",", ..SPACED };

pub(super) fn read(text: &str) -> Result<(Value, Arc<dyn Syntax>), Error> {
    let parsed =
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSONC).map_err(|error| match error
            .kind()
        {
            ParseErrorKind::NestingDepthExceeded => Error::too_deep(text, error.range().start),
            kind => Error::at(
                text,
                error.range().start,
                format!("invalid JSON: {}", kind.to_string().to_lowercase()),
            ),
        })?;
    let (value, root) = match parsed.value {
        None => (Value::Object(Map::new()), Node::default()),
        Some(root @ ast::Value::Object(_)) => convert(text, root, 0)?,
        Some(other) => return Err(Error::root_is_not_a_map(text, other.start())),
    };
    Ok((value, Arc::new(Json { root })))
}

fn convert(text: &str, parsed: ast::Value, depth: usize) -> Result<(Value, Node), Error> {
    let mut node = Node::leaf(parsed.start()..parsed.end());
    if depth > MAX_DEPTH {
        return Err(Error::too_deep(text, node.range.start));
    }
    let value = match parsed {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(literal) => literal.value.into(),
        ast::Value::StringLit(literal) => literal.value.into(),
        ast::Value::NumberLit(literal) => {
            let invalid = |_| Error::at(text, node.range.start, "invalid JSON: malformed number");
            Value::Number(literal.value.parse().map_err(invalid)?)
        }
        ast::Value::Array(array) => {
            let mut members = Vec::with_capacity(array.elements.len());
            for element in array.elements {
                let (member, child) = convert(text, element, depth + 1)?;
                members.push(member);
                node.entries.push(Child {
                    name: String::new(),
                    start: child.range.start,
                    slot: child.range.start,
                    node: child,
                });
            }
            Value::Array(members)
        }
        ast::Value::Object(object) => {
            let mut map = Map::with_capacity(object.properties.len());
            for property in object.properties {
                let (value, child) = convert(text, property.value, depth + 1)?;
                let name = property.name.into_string();
                map.insert(name.clone(), value);
                node.entries.push(Child {
                    name,
                    start: property.range.start,
                    slot: child.range.start,
                    node: child,
                });
            }
            Value::Object(map)
        }
    };
    Ok((value, node))
}

/// Moves every offset from `from` on, so that `from` becomes `to`.
fn shift(node: &mut Node, from: usize, to: usize) {
    if node.range.end < from {
        return;
    }
    let moved = |offset: usize| if offset < from { offset } else { offset - from + to };
    node.range = moved(node.range.start)..moved(node.range.end);
    for entry in &mut node.entries {
        (entry.start, entry.slot) = (moved(entry.start), moved(entry.slot));
        shift(&mut entry.node, from, to);
    }
}

fn flow<'a>(text: &'a str, node: &'a Node) -> Flow<'a> {
    Flow { text, node, comments: Comments::Slashes }
}

struct Json {
    /// Its range is empty when the file holds no value.
    root: Node,
}

/// The file's habits, as its first key shows them.
struct Formatting<'t> {
    step: &'t str,
    one_line: &'static OneLine,
}

impl Formatting<'_> {
    /// On one line, or unfolded below a line with this indentation.
    fn render(&self, value: &Value, indent: Option<&str>) -> String {
        let Some(outer) = indent else {
            return self.one_line.value(value);
        };
        let inner = format!("{outer}{}", self.step);
        let separator = format!(",\n{inner}");
        let render = |value| self.render(value, Some(&inner));
        match value {
            Value::Array(members) if !members.is_empty() => {
                format!("[\n{inner}{}\n{outer}]", join(members.iter().map(render), &separator))
            }
            Value::Object(map) if !map.is_empty() => {
                let entries = map.iter().map(|(name, value)| self.one_line.entry(name, &render(value)));
                format!("{{\n{inner}{}\n{outer}}}", join(entries, &separator))
            }
            _ => self.one_line.value(value),
        }
    }
}

impl Json {
    fn habits<'t>(&self, text: &'t str) -> Formatting<'t> {
        let first = self.root.entries.first();
        let indent = first
            .filter(|entry| text::starts_line(text, entry.start))
            .map(|entry| text::indent(text, entry.start));
        let is_minified =
            indent.is_none() && first.is_some_and(|entry| text[..entry.node.range.start].ends_with(':'));
        Formatting { step: indent.unwrap_or("  "), one_line: if is_minified { &MINIFIED } else { &SPACED } }
    }

    /// Adds an entry to the collection at `key`. A list member has no name.
    fn add(
        &self,
        text: &str,
        key: &[String],
        place: impl Fn(&Node) -> usize,
        name: Option<&str>,
        new: New,
    ) -> Edit {
        let node = self.root.find(text, key)?;
        let unfold = key.is_empty() || {
            let (parent, index) = self.root.locate(text, key)?;
            text::starts_line(text, parent.entries[index].start)
        };
        let habits = self.habits(text);
        let style = Style { step: habits.step, gap: &habits.one_line.comma[1..], padding: "", unfold };
        Ok(flow(text, node).insert(place(node), &style, |indent| {
            let value = new.spelled_or(|value| habits.render(value, indent));
            name.map_or_else(|| value.clone(), |name| habits.one_line.entry(name, &value))
        }))
    }

    fn overwrite(&self, text: &str, entry: &Child, new: New) -> Vec<Splice> {
        let range = entry.node.range.clone();
        let was_folded = !entry.node.entries.is_empty() && !text[range.clone()].contains('\n');
        let indent =
            (text::starts_line(text, entry.start) && !was_folded).then(|| text::indent(text, entry.start));
        let render =
            |value: &Value| text::with_newlines(text, range.start, &self.habits(text).render(value, indent));
        let value = new.spelled_or(render);
        vec![Splice::replace(range, value)]
    }
}

impl Syntax for Json {
    fn insert(&self, text: &str, key: &[String], new: New, place: Insertion) -> Edit {
        if self.root.range.is_empty() {
            let root = self.habits(text).render(&super::value::nest(key, new.value), Some(""));
            return Ok(vec![text::insert_lines(text, text::content_end(text), &root)]);
        }
        let (parents, name) = split_key(key)?;
        self.add(text, parents, |node| place.index(node), Some(name), new)
    }

    fn replace(&self, text: &str, key: &[String], new: New) -> Result<Option<Vec<Splice>>, Error> {
        let (parent, index) = self.root.locate(text, key)?;
        Ok(Some(self.overwrite(text, &parent.entries[index], new)))
    }

    fn remove(&self, text: &str, key: &[String]) -> Edit {
        let (node, index) = self.root.locate(text, key)?;
        Ok(flow(text, node).remove(&[index]))
    }

    fn insert_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit {
        self.add(text, key, |_| index, None, New::plain(value))
    }

    fn replace_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit {
        let list = self.root.find(text, key)?;
        Ok(self.overwrite(text, &list.entries[index], New::plain(value)))
    }

    fn remove_member(&self, text: &str, key: &[String], index: usize) -> Edit {
        let node = self.root.find(text, key)?;
        Ok(flow(text, node).remove(&[index]))
    }

    fn spelling(&self, text: &str, key: &[String]) -> Option<Spelling> {
        let node = self.root.find(text, key).ok()?;
        Some(Spelling::Value(text[node.range.clone()].to_owned()))
    }

    fn reread(
        &mut self,
        old: &str,
        new: &str,
        scope: &[String],
        accept: &dyn Fn(&Value) -> bool,
    ) -> Option<Value> {
        let range = self.root.find(old, scope).ok()?.range.clone();
        let part = new.strip_prefix(&old[..range.start])?.strip_suffix(&old[range.end..])?;
        let parsed = jsonc_parser::parse_to_ast(part, &CollectOptions::default(), &JSONC).ok()?.value?;
        let (value, mut fresh) = convert(part, parsed, scope.len()).ok()?;
        if fresh.range != (0..part.len()) || !value.is_object() || !accept(&value) {
            return None;
        }
        shift(&mut fresh, 0, range.start);
        shift(&mut self.root, range.end, range.start + part.len());
        let mut node = &mut self.root;
        for name in scope {
            node = &mut node.entries.iter_mut().find(|entry| entry.name == *name)?.node;
        }
        *node = fresh;
        Some(value)
    }

    fn has_comment(&self, text: &str, key: &[String]) -> bool {
        self.root.find(text, key).map_or(true, |node| flow(text, node).has_comment())
    }
}
