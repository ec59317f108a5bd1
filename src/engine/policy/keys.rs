//! Looks up dotted keys in a document.

use crate::syntax::document::Value;

/// A value, with the table that holds it and its key from the top.
pub(super) struct Found<'a> {
    pub key: Vec<String>,
    pub value: &'a Value,
    pub table: &'a Value,
}

/// Every value at `dotted`, where `+` is any key or member. Some clients keep dots inside one key, so both are tried.
pub(super) fn find<'a>(table: &'a Value, dotted: &str) -> Vec<Found<'a>> {
    let children: Vec<(String, &Value)> = match table {
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(members) => {
            members.iter().enumerate().map(|(at, value)| (at.to_string(), value)).collect()
        }
        _ => Vec::new(),
    };
    let mut all = Vec::new();
    for (key, value) in children {
        match dotted.strip_prefix('+').or_else(|| dotted.strip_prefix(&key)) {
            Some("") => all.push(Found { key: vec![key], value, table }),
            Some(rest) if let Some(rest) = rest.strip_prefix('.') => {
                for mut found in find(value, rest) {
                    found.key.insert(0, key.clone());
                    all.push(found);
                }
            }
            _ => {}
        }
    }
    all
}

/// What a table has under this name, or a list at this number.
pub(super) fn child<'a>(holder: &'a Value, name: &String) -> &'a Value {
    name.parse::<usize>().ok().and_then(|at| holder.get(at)).unwrap_or(&holder[name])
}

/// A value as a person would type it, without quotes.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The members of a list, or else the value itself.
pub(super) fn members(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The line on which `key` is most likely written.
pub(super) fn line_of(text: &str, key: &[String]) -> usize {
    let at = key.iter().filter(|name| name.parse::<usize>().is_err()).fold(0, |at, name| {
        let is_part = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let mut places = text[at..].match_indices(name.as_str()).map(|(found, _)| at + found);
        places
            .find(|&found| {
                !text[..found].ends_with(is_part) && !text[found + name.len()..].starts_with(is_part)
            })
            .unwrap_or(at)
    });
    text[..at].matches('\n').count() + 1
}
