//! Frontmatter, read as people write it and written so that a strict YAML parser agrees.
//!
//! Each top-level key is read on its own, so one bad line costs one field and not the file.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

/// Larger frontmatter is refused. The body has no limit here.
pub(crate) const MAX_BYTES: usize = 64 * 1024;
const MAX_FIELDS: usize = 256;

/// Keys that hold prose, in which brackets, colons and `#` are just text.
const PROSE_KEYS: &[&str] = &["description", "argument-hint", "when_to_use"];

/// Keys that end a description which has run on into unindented lines.
const KNOWN_KEYS: &str = "name description argument-hint arguments when_to_use tools allowed-tools \
    allowedTools disallowedTools disallowed-tools model color permissionMode maxTurns skills hooks \
    mcpServers memory isolation background effort paths context agent license metadata version \
    category user-invocable disable-model-invocation";

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum TooLarge {
    Bytes,
    Fields,
}

impl std::fmt::Display for TooLarge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bytes => write!(f, "its frontmatter is larger than {} KiB", MAX_BYTES / 1024),
            Self::Fields => write!(f, "its frontmatter has more than {MAX_FIELDS} keys"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Text(String),
    List(Vec<String>),
    /// A mapping, or a list of anything but scalars.
    Nested(serde_json::Value),
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub key: String,
    pub value: Value,
    /// Its lines in the parsed text.
    pub span: Range<usize>,
    /// Whether a strict YAML parser reads the same value from those lines.
    pub strict: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Frontmatter {
    /// In order. Of a repeated key only the last is kept.
    pub fields: Vec<Field>,
    /// Where the body starts in the parsed text.
    pub body: usize,
    /// Whether every client reads these fields as they stand: valid YAML, at the first byte.
    pub strict: bool,
}

/// Text that does not open and close with a `---` line has no fields, as in Claude Code.
pub(crate) fn parse(text: &str) -> Result<Frontmatter, TooLarge> {
    let start = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    let mut found = Frontmatter { fields: Vec::new(), body: start, strict: start == 0 };
    let Some((inside, body)) = fences(text, start) else { return Ok(found) };
    if inside.len() > MAX_BYTES {
        return Err(TooLarge::Bytes);
    }
    found.body = body;
    let entries = entries(text, inside.clone());
    if entries.len() > MAX_FIELDS {
        return Err(TooLarge::Fields);
    }
    let first = entries.first().map_or(inside.end, |entry| entry.start);
    found.strict &= text[inside.start..first].lines().all(is_filler);
    for span in entries {
        let Some((key, rest)) = key_of(&text[span.clone()]) else { continue };
        let (value, strict) = read_value(key, rest);
        let before = found.fields.len();
        found.fields.retain(|field| field.key != key);
        found.strict &= strict && before == found.fields.len();
        found.fields.push(Field { key: key.to_owned(), value, span, strict });
    }
    Ok(found)
}

impl Frontmatter {
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.fields.iter().find(|field| field.key == key).map(|field| &field.value)
    }

    /// The text under `key`, unless it is blank.
    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        match self.get(key)? {
            Value::Text(text) => Some(text.trim()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }

    pub(crate) fn flag(&self, key: &str) -> bool {
        self.switch(key) == Some(true)
    }

    /// The boolean under `key`, in any spelling that Claude Code takes.
    pub(crate) fn switch(&self, key: &str) -> Option<bool> {
        match self.text(key)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// A YAML list or a comma-separated string. An empty list differs from an absent one.
    pub(crate) fn list(&self, key: &str) -> Option<Vec<String>> {
        match self.get(key)? {
            Value::Text(text) if !text.trim().is_empty() => Some(split_list(text)),
            Value::List(items) => Some(items.clone()),
            _ => None,
        }
    }
}

impl Field {
    /// This field as valid YAML: its own lines in `text` where those are valid already.
    pub(crate) fn to_yaml(&self, text: &str) -> String {
        if self.strict {
            return format!("{}\n", text[self.span.clone()].trim_end().replace("\r\n", "\n"));
        }
        let value = match &self.value {
            Value::Text(text) => scalar(text).into_owned(),
            Value::List(items) => flow_list(items),
            Value::Nested(value) => value.to_string(),
        };
        format!("{}: {value}\n", self.key)
    }
}

/// `text` as a YAML scalar on one line, quoted unless every parser takes it for that string.
pub(crate) fn scalar(text: &str) -> Cow<'_, str> {
    if is_plain(text) && !is_typed(text) { text.into() } else { quoted(text).into() }
}

pub(crate) fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    for c in serde_json::Value::from(text).to_string().chars() {
        // JSON lets through some characters that YAML forbids or takes for line ends.
        if is_unprintable(c) {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

pub(crate) fn flow_list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items.iter().map(|item| quoted(item.as_ref())).collect();
    format!("[{}]", items.join(", "))
}

/// Splits at commas outside brackets, so that `{a,b}/*.md` and `Bash(a, b)` stay whole.
fn split_list(text: &str) -> Vec<String> {
    let mut depth = 0_usize;
    text.split(|c| {
        match c {
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        matches!(c, ',' | '\n') && depth == 0
    })
    .map(|item| unquoted(item.trim()).to_owned())
    .filter(|item| !item.is_empty())
    .collect()
}

/// The range between the two `---` lines, and the start of the body.
fn fences(text: &str, start: usize) -> Option<(Range<usize>, usize)> {
    let mut lines = text[start..].split_inclusive('\n');
    let inside = start + lines.next().filter(|line| line.trim_end() == "---")?.len();
    let mut at = inside;
    for line in lines {
        if line.trim_end() == "---" {
            return Some((inside..at, at + line.len()));
        }
        at += line.len();
    }
    None
}

/// The lines of each top-level key, without the comments and blank lines that follow it.
fn entries(text: &str, inside: Range<usize>) -> Vec<Range<usize>> {
    let mut entries: Vec<Range<usize>> = Vec::new();
    let (mut in_prose, mut ran_on) = (false, false);
    let mut at = inside.start;
    for line in text[inside].split_inclusive('\n') {
        let span = at..at + line.len();
        at = span.end;
        let key = key_of(line).filter(|(key, _)| {
            let dialogue = ran_on || ["user", "assistant"].contains(&key.to_lowercase().as_str());
            !(in_prose && dialogue) || KNOWN_KEYS.split(' ').any(|known| known == *key)
        });
        if let Some((key, rest)) = key {
            in_prose = key == "description" && !rest.trim_start().starts_with(['|', '>']);
            ran_on = in_prose && rest.rfind("<example>") > rest.rfind("</example>");
            entries.push(span);
        } else if let Some(last) = entries.last_mut()
            && !line.trim().is_empty()
            && !line.starts_with('#')
        {
            ran_on |= !line.starts_with([' ', '\t']);
            last.end = span.end;
        }
    }
    entries
}

fn key_of(entry: &str) -> Option<(&str, &str)> {
    let (key, rest) = entry.split_once(':')?;
    let key = unquoted(key.trim_end_matches(' '));
    let named = key.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    (named && rest.chars().next().is_none_or(char::is_whitespace)).then_some((key, rest))
}

/// The value after a key's colon, and whether strict YAML agrees.
fn read_value(key: &str, rest: &str) -> (Value, bool) {
    let raw = rest.trim();
    let prose = PROSE_KEYS.contains(&key);
    if rest.starts_with(' ') && is_plain(raw) && rest.trim_start_matches(' ').starts_with(raw) {
        let must_be_text = prose || key == "name";
        return (Value::Text(raw.to_owned()), !(must_be_text && is_typed(raw)));
    }
    if let Some(inner) = raw.strip_prefix('"').and_then(|raw| raw.strip_suffix('"'))
        && rest.starts_with(" \"")
        && !inner.contains(|c| c == '"' || c == '\\' || is_unprintable(c))
    {
        return (Value::Text(inner.to_owned()), true);
    }
    let bare = !raw.starts_with(['"', '\'', '|', '>']);
    match read_yaml(rest) {
        Some(Value::Text(text)) if !(prose && bare) => (Value::Text(text), true),
        Some(Value::Text(text)) if !raw.contains(" #") && !raw.starts_with(['#', '!', '&']) => {
            (Value::Text(text), !is_typed(raw))
        }
        Some(value) if !prose => (value, true),
        // Some clients skip a file in which this is not a map.
        _ if key == "metadata" => {
            let pairs = raw.lines().map(|line| line.trim().split_once(": ").unwrap_or(("note", line)));
            (Value::Nested(pairs.map(|(key, text)| (key, unquoted(text.trim()))).collect()), false)
        }
        _ => (read_loosely(raw, prose), false),
    }
}

fn read_yaml(rest: &str) -> Option<Value> {
    use serde_json::Value as Json;
    let options = serde_saphyr::options! { strict_booleans: true };
    let mut entry: Json = serde_saphyr::from_str_with_options(&format!("k:{rest}"), options).ok()?;
    let entry = entry.as_object_mut().filter(|entry| entry.len() == 1)?;
    let text = |value: &Json| match value {
        Json::String(text) => Some(text.clone()),
        Json::Null => Some(String::new()),
        Json::Bool(_) | Json::Number(_) => Some(value.to_string()),
        Json::Array(_) | Json::Object(_) => None,
    };
    let value = entry.remove("k")?;
    let list = value.as_array().and_then(|items| items.iter().map(text).collect());
    Some(text(&value).map(Value::Text).or(list.map(Value::List)).unwrap_or(Value::Nested(value)))
}

fn read_loosely(raw: &str, prose: bool) -> Value {
    let lines = || raw.lines().map(str::trim);
    if !prose {
        let items = lines().filter(|line| !is_filler(line)).map(|line| {
            let item = line.strip_prefix("- ")?;
            Some(unquoted(item.split(" #").next().unwrap_or(item).trim()).to_owned())
        });
        if let Some(items) = items.collect() {
            return Value::List(items);
        }
        if let Some(inner) = raw.strip_prefix('[').and_then(|raw| raw.strip_suffix(']')) {
            return Value::List(split_list(inner));
        }
    }
    let text = lines().collect::<Vec<_>>().join("\n");
    Value::Text(if prose { unquoted(&text).to_owned() } else { text })
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

fn is_filler(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether `text` can stand unquoted on one line and come back whole.
fn is_plain(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && !text.ends_with(|c: char| c == ':' || c.is_whitespace())
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(is_unprintable)
}

/// Whether some YAML version takes this plain scalar for a number, date, boolean or null.
fn is_typed(text: &str) -> bool {
    let words = ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "~", ".inf", ".nan"];
    let numeric = |c: char| c.is_ascii_hexdigit() || "+-._:xoTZ".contains(c);
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
        || (text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) && text.chars().all(numeric))
}

#[cfg(test)]
mod tests;
