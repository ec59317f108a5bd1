//! Values as TOML text.

use serde_json::{Map, Number};

use crate::syntax::document::value::{OneLine, join, quoted};
use crate::syntax::document::{Error, Value};

pub(super) const INLINE: OneLine = OneLine { key, string: quoted, assign: " = ", comma: ", ", padding: " " };

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { quoted(name) }
}

pub(super) fn dotted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    join(names.into_iter().map(|name| key(name.as_ref())), ".")
}

/// Whether people would write this value under headers.
pub(super) fn is_sections(value: &Value) -> bool {
    match value {
        Value::Array(members) => !members.is_empty() && members.iter().all(Value::is_object),
        _ => value.is_object(),
    }
}

/// The `[table]` or `[[table]]` sections of a value for which `is_sections` holds.
pub(super) fn sections(key: &[String], value: &Value) -> String {
    let mut paragraphs = Vec::new();
    collect_sections(&dotted(key), value, &mut paragraphs);
    paragraphs.join("\n\n")
}

fn collect_sections(path: &str, value: &Value, paragraphs: &mut Vec<String>) {
    match value {
        Value::Array(members) => {
            for table in members.iter().filter_map(Value::as_object) {
                collect_table(Some(format!("[[{path}]]")), path, table, paragraphs);
            }
        }
        Value::Object(table) => {
            let is_implied = !table.is_empty() && table.values().all(is_sections);
            collect_table((!is_implied).then(|| format!("[{path}]")), path, table, paragraphs);
        }
        _ => {}
    }
}

fn collect_table(
    header: Option<String>,
    path: &str,
    table: &Map<String, Value>,
    paragraphs: &mut Vec<String>,
) {
    let (children, plain): (Vec<_>, Vec<_>) = table.iter().partition(|(_, value)| is_sections(value));
    let lines = plain.into_iter().map(|(name, value)| INLINE.entry(name, &INLINE.value(value)));
    paragraphs.extend(header.map(|header| join(std::iter::once(header).chain(lines), "\n")));
    for (name, child) in children {
        collect_sections(&format!("{path}.{}", key(name)), child, paragraphs);
    }
}

pub(in crate::syntax::document) fn as_stored(key: &[String], value: &Value) -> Result<Value, Error> {
    let out_of_range = || Error::about(key, "holds a number that is too large for TOML");
    match value {
        Value::Null => Err(Error::about(key, "holds null, which TOML does not have")),
        Value::Number(number) if number.as_str().contains(['.', 'e', 'E']) => {
            number.as_f64().and_then(Number::from_f64).map(Value::Number).ok_or_else(out_of_range)
        }
        Value::Number(number) => number.as_i64().map(Value::from).ok_or_else(out_of_range),
        Value::Array(members) => members.iter().map(|member| as_stored(key, member)).collect(),
        Value::Object(map) => {
            map.iter().map(|(name, value)| Ok((name.clone(), as_stored(key, value)?))).collect()
        }
        Value::Bool(_) | Value::String(_) => Ok(value.clone()),
    }
}
