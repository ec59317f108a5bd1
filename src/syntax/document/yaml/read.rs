//! YAML text to a value and its nodes, by the core schema of YAML 1.2.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Map, Number};
use serde_saphyr::granit_parser::{
    ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Span, StrInput, StructureStyle,
};

use crate::syntax::document::format::MAX_DEPTH;
use crate::syntax::document::syntax::{Child, Node};
use crate::syntax::document::{Error, Value, flow, text};

/// How many values anchors and aliases may copy. Long strings count for several.
const MAX_COPIED: usize = 200_000;

/// With no content, the root is an empty range where content would go.
pub(super) fn read(text: &str) -> Result<(Value, Node), Error> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut reader = YamlParser {
        text,
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        copied: 0,
    };
    let mut document = None;
    let mut end = text.len();
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => break,
            (Event::DocumentStart { .. }, range) if document.is_some() => {
                return Err(Error::at(
                    text,
                    range.start,
                    "a second YAML document starts here; only files with one can be edited",
                ));
            }
            (Event::DocumentStart { explicit, .. }, range) => {
                let first = reader.next()?;
                document = Some(reader.node(first, if explicit { range.end } else { 0 }, 0)?);
            }
            (Event::DocumentEnd { .. }, range) if text[range.start..].starts_with("...") => end = range.start,
            _ => {}
        }
    }
    match document {
        Some((value @ Value::Object(_), root)) => Ok((value, root)),
        Some((_, root)) if !root.range.is_empty() => Err(Error::root_is_not_a_map(text, root.range.start)),
        _ => {
            let end = text::content_end(&text[..end]);
            Ok((Value::Object(Map::new()), Node::leaf(end..end)))
        }
    }
}

type Spanned<'t> = (Event<'t>, Range<usize>);

struct YamlParser<'t> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, Value>,
    copied: usize,
}

impl<'t> YamlParser<'t> {
    fn next(&mut self) -> Result<Spanned<'t>, Error> {
        let bytes = |span: Span| {
            let range = span.byte_range().unwrap_or_default();
            self.text.floor_char_boundary(range.start)
                ..self.text.floor_char_boundary(range.end.max(range.start))
        };
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, bytes(span))),
            Some(Err(error)) => Err(self.invalid(&error)),
            None => Err(Error::at(self.text, self.text.len(), "invalid YAML: unexpected end")),
        }
    }

    fn invalid(&self, error: &ScanError) -> Error {
        let offset = error.marker().byte_offset().unwrap_or(0);
        match error.kind() {
            ErrorKind::RecursionLimitExceeded => Error::too_deep(self.text, offset),
            ErrorKind::UnexpectedCharacter { .. } => {
                Error::at(self.text, offset, "invalid YAML: unexpected character")
            }
            _ => Error::at(self.text, offset, format!("invalid YAML: {}", error.info())),
        }
    }

    /// Reads the value that begins with `first` and whose text follows `slot`.
    fn node(&mut self, first: Spanned<'t>, slot: usize, depth: usize) -> Result<(Value, Node), Error> {
        let (event, range) = first;
        if depth > MAX_DEPTH {
            return Err(Error::too_deep(self.text, range.start));
        }
        let anchor = event.anchor_id();
        let (value, node) = match event {
            Event::Scalar { value, style, tag, .. } => {
                let is_string = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let range = self.scalar_range(&value, style, range.clone(), slot);
                (if is_string { value.into() } else { resolve(&value) }, Node::leaf(range))
            }
            Event::SequenceStart { style, .. } => self.sequence(style, range.start, slot, depth)?,
            Event::MappingStart { style, .. } => self.mapping(style, range.start, depth)?,
            Event::Alias { anchor_id, .. } => {
                let found = self.anchors.remove(&anchor_id);
                let value = found.ok_or_else(|| {
                    Error::at(self.text, range.start, "this alias is inside its own anchor")
                })?;
                self.remember(anchor_id, &value, range.start, depth)?;
                (value, Node::leaf(range.clone()))
            }
            _ => {
                return Err(Error::at(self.text, range.start, "invalid YAML: expected a value"));
            }
        };
        if let Some(anchor) = anchor {
            self.remember(anchor, &value, range.start, depth)?;
        }
        Ok((value, node))
    }

    fn remember(&mut self, anchor: usize, value: &Value, offset: usize, depth: usize) -> Result<(), Error> {
        self.copied += weight(value, depth).ok_or_else(|| Error::too_deep(self.text, offset))?;
        if self.copied > MAX_COPIED {
            return Err(Error::at(
                self.text,
                offset,
                format!("aliases copy more than the limit of {MAX_COPIED} values"),
            ));
        }
        self.anchors.insert(anchor, value.clone());
        Ok(())
    }

    /// Skips the anchor and tag that may follow `slot`.
    fn properties_end(&self, slot: usize) -> usize {
        let mut end = slot;
        loop {
            let start = text::skip_blanks(self.text, end);
            let rest = &self.text[start..];
            if !rest.starts_with(['&', '!']) {
                return end;
            }
            end = start + rest.find(|c: char| c.is_whitespace() || ",]}".contains(c)).unwrap_or(rest.len());
        }
    }

    /// The parser's own ranges leave out a block scalar's header and take in the blank lines below it.
    fn scalar_range(
        &self,
        value: &str,
        style: ScalarStyle,
        range: Range<usize>,
        slot: usize,
    ) -> Range<usize> {
        let text = self.text;
        let after = self.properties_end(slot);
        match style {
            ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => {
                let start = flow::next_entry(text, after);
                let content = &text[..range.end.max(start)];
                let keeps_blank_lines = value.ends_with("\n\n");
                let last_line = if keeps_blank_lines {
                    content.rfind('\n').map_or(0, |end| text::line_start(text, end))
                } else {
                    content.trim_ascii_end().len()
                };
                start..text::line_end(text, last_line.max(start))
            }
            ScalarStyle::Plain { .. }
                if value.is_empty() || (value == "~" && &text[range.clone()] != "~") =>
            {
                after..after
            }
            _ => range,
        }
    }

    fn sequence(
        &mut self,
        style: StructureStyle,
        start: usize,
        slot: usize,
        depth: usize,
    ) -> Result<(Value, Node), Error> {
        let is_flow = style == StructureStyle::Flow;
        let (mut members, mut entries) = (Vec::new(), Vec::new());
        let mut previous_end = if is_flow { start + 1 } else { self.properties_end(slot) };
        loop {
            let next = self.next()?;
            if let (Event::SequenceEnd { .. }, end) = next {
                return Ok((Value::Array(members), collection(is_flow.then_some(start..end.end), entries)));
            }
            let mut start = flow::next_entry(self.text, previous_end);
            if !is_flow {
                // The list's anchor may have a line of its own.
                start = flow::next_entry(self.text, self.properties_end(start));
            }
            let slot = start + usize::from(!is_flow && self.text[start..].starts_with('-'));
            let (member, node) = self.node(next, slot, depth + 1)?;
            previous_end = node.range.end;
            members.push(member);
            entries.push(Child { name: String::new(), start, slot, node });
        }
    }

    fn mapping(&mut self, style: StructureStyle, start: usize, depth: usize) -> Result<(Value, Node), Error> {
        // `[a: 1]` holds a flow map that has no braces.
        let is_flow = style == StructureStyle::Flow && self.text[start..].starts_with('{');
        let (mut map, mut entries) = (Map::new(), Vec::new());
        let mut inherited = None;
        let mut previous_end = start + usize::from(is_flow);
        loop {
            let (event, range) = self.next()?;
            let (name, is_merge) = match &event {
                Event::MappingEnd { .. } => {
                    inherit(&mut map, inherited);
                    return Ok((
                        Value::Object(map),
                        collection(is_flow.then_some(start..range.end), entries),
                    ));
                }
                Event::Scalar { value, style, .. } => {
                    (value.to_string(), value == "<<" && matches!(style, ScalarStyle::Plain { .. }))
                }
                _ => {
                    return Err(Error::at(
                        self.text,
                        range.start,
                        "a key that is a list, a map or an alias is not supported",
                    ));
                }
            };
            if map.contains_key(&name) {
                return Err(Error::at(self.text, range.start, "this key is set more than once; keep one"));
            }
            let start = flow::next_entry(self.text, previous_end);
            let key_end = self.node((event, range), start, depth + 1)?.1.range.end;
            let colon = flow::next_entry(self.text, key_end);
            let slot = if self.text[colon..].starts_with(':') { colon + 1 } else { key_end };
            let next = self.next()?;
            let (value, node) = self.node(next, slot, depth + 1)?;
            if is_merge {
                inherited = Some(value);
            } else {
                map.insert(name.clone(), value);
            }
            previous_end = node.range.end;
            entries.push(Child { name, start, slot, node });
        }
    }
}

fn collection(brackets: Option<Range<usize>>, entries: Vec<Child>) -> Node {
    let spanned = entries.first().zip(entries.last()).map(|(first, last)| first.start..last.node.range.end);
    Node::new(brackets.or(spanned).unwrap_or_default(), entries)
}

/// Adds the keys of a `<<` entry that the map does not set itself.
fn inherit(map: &mut Map<String, Value>, inherited: Option<Value>) {
    match inherited {
        Some(Value::Array(sources)) => sources.into_iter().for_each(|source| inherit(map, Some(source))),
        Some(Value::Object(source)) => {
            for (name, value) in source {
                map.entry(name).or_insert(value);
            }
        }
        _ => {}
    }
}

/// Roughly how many values a copy costs, or `None` if it would nest too deep at `depth`.
fn weight(value: &Value, depth: usize) -> Option<usize> {
    if depth > MAX_DEPTH {
        return None;
    }
    let own = |text: &str| text.len() / 64;
    let inside = match value {
        Value::String(text) => Some(own(text)),
        Value::Number(number) => Some(own(number.as_str())),
        Value::Array(members) => members.iter().map(|member| weight(member, depth + 1)).sum(),
        Value::Object(map) => {
            map.iter().map(|(name, value)| Some(own(name) + weight(value, depth + 1)?)).sum()
        }
        Value::Null | Value::Bool(_) => Some(0),
    };
    Some(1 + inside?)
}

fn resolve(plain: &str) -> Value {
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => number(plain).map_or_else(|| plain.into(), Value::Number),
    }
}

/// Respelled as JSON, so that no digit is lost.
fn number(plain: &str) -> Option<Number> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = plain.strip_prefix(prefix).filter(|digits| !digits.starts_with('+')) {
            return u128::from_str_radix(digits, radix).ok()?.to_string().parse().ok();
        }
    }
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(plain);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.len() + fraction.len() == 0 || !whole.chars().chain(fraction.chars()).all(|c| c.is_ascii_digit())
    {
        return None;
    }
    let sign = if plain.starts_with('-') { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{sign}{:0>1}{point}{fraction}{exponent}", whole.trim_start_matches('0')).parse().ok()
}
