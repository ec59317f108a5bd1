//! Comparing and spelling values, whatever their format.

use std::collections::BTreeMap;

use super::{Format, Value};
use crate::base::digest::Digest;
use serde_json::Map;

pub(super) fn get<'v>(root: &'v Value, key: &[String]) -> Option<&'v Value> {
    key.iter().try_fold(root, |value, name| value.get(name))
}

/// `value` inside one map for each name.
pub(super) fn nest(names: &[String], value: &Value) -> Value {
    let wrap = |inner, name: &String| Value::Object(Map::from_iter([(name.clone(), inner)]));
    names.iter().rev().fold(value.clone(), wrap)
}

pub(super) fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

/// What an edit is meant to do at its key.
pub(super) enum Change<'a> {
    Set(&'a Value),
    Members(Vec<Value>),
    Remove,
}

impl Change<'_> {
    fn is_done(&self, found: Option<&Value>, format: Format) -> bool {
        match (self, found) {
            (Change::Set(value), Some(found)) => same(value, found),
            (Change::Members(members), Some(Value::Array(found))) => same_members(members, found),
            (Change::Members(members), None | Some(Value::Null)) => members.is_empty(),
            (Change::Members(members), Some(single)) => {
                format == Format::Ini && same_members(members, std::slice::from_ref(single))
            }
            (Change::Remove, None) => true,
            (Change::Set(_), None) | (Change::Remove, Some(_)) => false,
        }
    }
}

/// Whether `changes` are the whole difference between `old` and `new`, which lie `depth` names down their keys.
pub(super) fn explain(
    changes: &[(&[String], Change)],
    depth: usize,
    old: &Value,
    new: &Value,
    format: Format,
) -> bool {
    changes.iter().all(|(key, change)| change.is_done(get(new, &key[depth..]), format))
        && same_beside(Some(old), Some(new), changes.iter().map(|(key, _)| &key[depth..]).collect())
}

/// Whether everything off the paths to `keys` is the same. A parent that is absent counts as empty.
fn same_beside(old: Option<&Value>, new: Option<&Value>, keys: Vec<&[String]>) -> bool {
    let mut paths: BTreeMap<&String, Vec<&[String]>> = BTreeMap::new();
    for key in keys {
        let Some((name, rest)) = key.split_first() else { return true };
        paths.entry(name).or_default().push(rest);
    }
    let (old, new) = (old.and_then(Value::as_object), new.and_then(Value::as_object));
    let [old_siblings, new_siblings] =
        [old, new].map(|map| map.into_iter().flatten().filter(|(name, _)| !paths.contains_key(name)));
    let is_kept = |(other, value): (&String, &Value)| {
        new.and_then(|map| map.get(other)).is_some_and(|found| same(value, found))
    };
    old_siblings.clone().count() == new_siblings.count()
        && old_siblings.into_iter().all(is_kept)
        && paths.into_iter().all(|(name, keys)| {
            same_beside(old.and_then(|map| map.get(name)), new.and_then(|map| map.get(name)), keys)
        })
}

fn same_members(a: &[Value], b: &[Value]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

/// Whether both have the same `canonical` form.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => {
            a == b || canonical_number(a.as_str()) == canonical_number(b.as_str())
        }
        (Value::Array(a), Value::Array(b)) => same_members(a, b),
        (Value::Object(a), Value::Object(b)) => {
            // Keys are nearly always in the same order, which saves hashing them.
            a.len() == b.len()
                && a.iter().zip(b).all(|((name, value), (other, beside))| {
                    let found = if name == other { Some(beside) } else { b.get(name) };
                    found.is_some_and(|found| same(value, found))
                })
        }
        _ => a == b,
    }
}

/// A hash that is equal for equal values.
pub(crate) fn value_digest(value: &Value) -> Digest {
    Digest::of(canonical(value))
}

/// JSON that is equal for equal values: keys sorted, no spaces, one exact spelling for each number.
/// Hashes of it are committed to users' repositories, so it must never change.
pub(super) fn canonical(value: &Value) -> String {
    let mut json = Vec::with_capacity(128);
    write_canonical(value, &mut json);
    String::from_utf8(json).unwrap_or_default()
}

fn write_canonical(value: &Value, json: &mut Vec<u8>) {
    let comma = |at: usize| (at > 0).then_some(b',');
    match value {
        Value::Number(number) => json.extend(canonical_number(number.as_str()).bytes()),
        Value::Array(members) => {
            json.push(b'[');
            for (at, member) in members.iter().enumerate() {
                json.extend(comma(at));
                write_canonical(member, json);
            }
            json.push(b']');
        }
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_unstable_by_key(|&(name, _)| name);
            json.push(b'{');
            for (at, (name, value)) in entries.into_iter().enumerate() {
                json.extend(comma(at));
                let _ = serde_json::to_writer(&mut *json, name);
                json.push(b':');
                write_canonical(value, json);
            }
            json.push(b'}');
        }
        _ => drop(serde_json::to_writer(json, value)),
    }
}

/// The significant digits and a power of ten, which is written out when it is small.
fn canonical_number(number: &str) -> String {
    let sign = if number.starts_with('-') { "-" } else { "" };
    let unsigned = &number[sign.len()..];
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let padded = [whole, fraction].concat();
    let digits = padded.trim_matches('0');
    if digits.is_empty() {
        return "0".to_owned();
    }
    let Ok(exponent) = exponent.parse::<i64>() else {
        return number.to_owned();
    };
    let zeros = padded.len() - padded.trim_end_matches('0').len();
    match i128::from(exponent) + zeros as i128 - fraction.len() as i128 {
        power @ 0..=20 => format!("{sign}{digits}{}", "0".repeat(power as usize)),
        power @ -20..0 => {
            let places = -power as usize;
            let digits = format!("{}{digits}", "0".repeat((places + 1).saturating_sub(digits.len())));
            let (whole, fraction) = digits.split_at(digits.len() - places);
            format!("{sign}{whole}.{fraction}")
        }
        power => format!("{sign}{digits}e{power}"),
    }
}

pub(super) fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

/// A string on one line that JSON, TOML and YAML all read alike.
pub(super) fn quoted(text: &str) -> String {
    let mut result = String::new();
    for c in Value::from(text).to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                result += &format!("\\u{:04x}", u32::from(c));
            }
            _ => result.push(c),
        }
    }
    result
}

/// How a format spells a value on one line.
pub(super) struct OneLine {
    pub key: fn(&str) -> String,
    pub string: fn(&str) -> String,
    pub assign: &'static str,
    pub comma: &'static str,
    /// Goes inside the braces of a map.
    pub padding: &'static str,
}

impl OneLine {
    pub(super) fn value(&self, value: &Value) -> String {
        match value {
            Value::String(text) => (self.string)(text),
            Value::Array(members) => {
                format!("[{}]", join(members.iter().map(|member| self.value(member)), self.comma))
            }
            Value::Object(map) if !map.is_empty() => {
                let entries = map.iter().map(|(name, value)| self.entry(name, &self.value(value)));
                format!("{{{0}{1}{0}}}", self.padding, join(entries, self.comma))
            }
            _ => value.to_string(),
        }
    }

    pub(super) fn entry(&self, name: &str, value: &str) -> String {
        format!("{}{}{value}", (self.key)(name), self.assign)
    }
}
