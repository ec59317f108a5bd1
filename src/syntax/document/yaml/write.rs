//! Values as YAML text that readers of YAML 1.1 and 1.2 take alike.

use crate::syntax::document::Value;
use crate::syntax::document::value::{OneLine, quoted};

pub(super) const FLOW: OneLine =
    OneLine { key: flow_string, string: flow_string, assign: ": ", comma: ", ", padding: " " };

const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

/// Whatever starts like a number or a date is quoted, to be safe with every reader.
pub(super) fn string(text: &str) -> String {
    let is_plain = (text.starts_with(|c: char| c.is_alphabetic() || "_/$".contains(c))
        || text.starts_with("./")
        || text.starts_with("~/"))
        && text.chars().all(|c| c.is_alphanumeric() || c.is_ascii_punctuation() || c == ' ')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text));
    if is_plain { text.to_owned() } else { quoted(text) }
}

fn flow_string(text: &str) -> String {
    if text.contains([',', '[', ']', '{', '}', ':', '?']) || text.ends_with(" -") {
        quoted(text)
    } else {
        string(text)
    }
}

/// How far a file indents what is below a key.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub map_step: usize,
    pub list_step: usize,
}

impl Block {
    /// What follows the colon of a key in this column.
    pub(super) fn after_key(self, value: &Value, column: usize) -> String {
        let step = if value.is_array() { self.list_step } else { self.map_step };
        self.lines(value, column + step).unwrap_or_else(|| on_one_line(value))
    }

    /// What follows a dash in this column.
    pub(super) fn after_dash(self, value: &Value, column: usize) -> String {
        self.lines(value, column + 2)
            .map_or_else(|| on_one_line(value), |lines| format!(" {}", lines.trim_start()))
    }

    /// The entries of a map or list that has some, each after a newline.
    pub(super) fn lines(self, value: &Value, column: usize) -> Option<String> {
        let indent = " ".repeat(column);
        let lines: String = match value {
            Value::Array(members) => members
                .iter()
                .map(|member| format!("\n{indent}-{}", self.after_dash(member, column)))
                .collect(),
            Value::Object(map) => map
                .iter()
                .map(|(name, value)| format!("\n{indent}{}:{}", string(name), self.after_key(value, column)))
                .collect(),
            _ => return None,
        };
        (!lines.is_empty()).then_some(lines)
    }
}

fn on_one_line(value: &Value) -> String {
    format!(" {}", value.as_str().map_or_else(|| value.to_string(), string))
}
