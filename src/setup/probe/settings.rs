//! Takes logins, providers, hooks and MCP servers out of the copy of a settings file.

use camino::Utf8Path;

use super::Started;
use crate::clients::headless::{Copied, Part};
use crate::syntax::document::{Document, Error, Format, Value};

#[derive(Default)]
pub(super) struct Filtered {
    pub text: String,
    /// The paths under its `follow` keys.
    pub followed: Vec<String>,
    /// The hooks and servers that stayed, as text.
    pub commands: String,
}

impl Filtered {
    /// Stands for a file that cannot be parsed, and so cannot be cleared of secrets.
    pub fn broken() -> Self {
        Self { text: "{ broken".to_owned(), ..Self::default() }
    }
}

/// A `settings` file loses the keys that `rules` name, and keeps every other byte, since a stray comma can
/// void it. Of a `state` file only the named keys are left.
pub(super) fn filter(
    path: &Utf8Path,
    text: &str,
    rules: &Copied,
    started: Started,
) -> Result<Filtered, Error> {
    let format = Format::from_file_name(path.file_name().unwrap_or_default()).unwrap_or(Format::Json);
    let original = Document::parse(format, text)?;
    let is_state = rules.what == Part::State;
    let mut copy = if is_state { Document::parse(format, "{}")? } else { original.clone() };
    let mut filtered = Filtered::default();
    for rule in &rules.keys {
        let kind = rule.what;
        for (key, value) in rule.names.iter().flat_map(|pattern| find(original.value(), pattern)) {
            if kind == Part::Follow {
                let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                filtered.followed.extend(names.iter().filter_map(Value::as_str).map(str::to_owned));
            } else if kind == Part::Keep || started.includes(kind) {
                copy.set(&key, value)?;
                filtered.commands += &value.to_string();
            } else {
                copy.remove(&key)?;
            }
        }
    }
    Ok(Filtered { text: copy.text().to_owned(), ..filtered })
}

/// The keys that a dotted pattern matches, and their values. A `*` matches any name.
fn find<'a>(root: &'a Value, pattern: &str) -> Vec<(Vec<String>, &'a Value)> {
    pattern.split('.').fold(vec![(Vec::new(), root)], |found, step| {
        let children = found.iter().flat_map(|(key, value)| {
            let matching =
                value.as_object().into_iter().flatten().filter(|(name, _)| step == "*" || *name == step);
            matching.map(|(name, child)| ([key.as_slice(), std::slice::from_ref(name)].concat(), child))
        });
        children.collect()
    })
}
