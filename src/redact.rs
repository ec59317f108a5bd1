//! Finds and masks secrets in diffs, errors and JSON.
//!
//! Masking errs towards hiding too much. `secret_lines` errs the other way, since it stops a write.

mod credential_files;
mod names;
mod positional;
mod scan;
mod shapes;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde_json::Value;

pub(crate) use credential_files::{is_credential_file, may_hold_credentials};
pub(crate) use names::is_secret_key;

const MASK: &str = "********";

/// Shorter values, such as `true` or a port, would mask unrelated text.
const SHORTEST_KNOWN_VALUE: usize = 6;

#[derive(Default, Clone)]
pub(crate) struct Redactor {
    known: Vec<String>,
}

impl Redactor {
    /// `known_values` are masked wherever they appear, also line by line and escaped as in JSON.
    pub(crate) fn new(known_values: impl IntoIterator<Item = String>) -> Self {
        let mut known = Vec::new();
        for value in known_values {
            for line in value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_KNOWN_VALUE) {
                let json = Value::from(line).to_string();
                known.extend([line.to_owned(), json[1..json.len() - 1].to_owned()]);
            }
        }
        known.dedup();
        Self { known }
    }

    /// The text with its secrets masked, and the same number of lines.
    pub(crate) fn text(&self, text: &str) -> String {
        let mut ranges: Vec<Range<usize>> =
            scan::secrets(text).into_iter().map(|found| found.range).collect();
        for value in &self.known {
            ranges.extend(text.match_indices(value).map(|(start, _)| start..start + value.len()));
        }
        ranges.sort_by_key(|range| range.start);
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for range in ranges {
            if range.start >= done {
                masked += &text[done..range.start];
                masked += MASK;
            }
            done = done.max(range.end);
        }
        masked + &text[done..]
    }

    /// The value at `key` with its secrets masked.
    pub(crate) fn value(&self, key: &[String], value: &Value) -> Value {
        let is_collected = key.iter().any(|name| names::is_secret_collection(name));
        self.masked(value, key.last().is_some_and(|name| is_secret_key(name)), is_collected)
    }

    /// In a collection of secrets only text is masked: `max_output_tokens` is a count.
    fn masked(&self, value: &Value, is_secret: bool, is_collected: bool) -> Value {
        match value {
            Value::String(text) if is_secret || (is_collected && text.parse::<u64>().is_err()) => {
                match shapes::literal_part(text) {
                    Some(literal) => [&text[..literal], MASK].concat().into(),
                    None => self.text(text).into(),
                }
            }
            Value::String(text) => self.text(text).into(),
            Value::Number(number) if is_secret || self.known.contains(&number.to_string()) => MASK.into(),
            Value::Array(members) => {
                let previous = std::iter::once(None).chain(members.iter().map(Value::as_str));
                let masked = members.iter().zip(previous).map(|(member, previous)| {
                    if let Some(user) =
                        member.as_str().and_then(|text| positional::user_before_password(previous?, text))
                    {
                        return format!("{}:{MASK}", self.text(user)).into();
                    }
                    let is_flag = member.as_str().is_some_and(|text| text.starts_with("--"));
                    self.masked(
                        member,
                        is_secret || (!is_flag && previous.is_some_and(names::is_secret_flag)),
                        is_collected,
                    )
                });
                masked.collect()
            }
            Value::Object(map) => {
                let masked = map.iter().map(|(name, value)| {
                    let is_collected = is_collected || names::is_secret_collection(name);
                    (self.text(name), self.masked(value, is_secret_key(name), is_collected))
                });
                Value::Object(masked.collect())
            }
            _ => value.clone(),
        }
    }
}

/// Whether `value` is a secret itself, rather than a reference to one or a placeholder.
pub(crate) fn is_literal_secret(key: &str, value: &str) -> bool {
    let is_plausible = |literal| shapes::is_plausible(&value[literal..]);
    (is_secret_key(key) && shapes::literal_part(value).is_some_and(is_plausible))
        || scan::secrets(value).iter().any(|found| found.confidence >= scan::Confidence::Likely)
}

/// The lines, from 1, that almost certainly hold a secret.
pub(crate) fn secret_lines(text: &str) -> Vec<usize> {
    let certain =
        scan::secrets(text).into_iter().filter(|found| found.confidence == scan::Confidence::Certain);
    let mut lines: Vec<usize> = certain.map(|found| found.line).collect();
    lines.dedup();
    lines
}
