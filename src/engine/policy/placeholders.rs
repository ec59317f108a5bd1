//! Texts such as `{file:./mode}`, which a client replaces before it reads its settings. Each may stand for anything.

use crate::clients::policy_facts::PolicyFacts;
use crate::syntax::document::Value;

pub(super) struct Placeholders<'a>(pub Vec<&'a PolicyFacts>);

impl Placeholders<'_> {
    /// `text` with a `*` for each, or `None` if it has none.
    pub fn opened(&self, text: &str) -> Option<String> {
        let next = |text: &str| {
            let start = self
                .0
                .iter()
                .flat_map(|facts| &facts.placeholders)
                .filter_map(|start| text.find(start))
                .min()?;
            Some((start, start + text[start..].find('}')? + 1))
        };
        let (mut opened, mut rest) = (String::new(), text);
        while let Some((start, end)) = next(rest) {
            opened.extend([&rest[..start], "*"]);
            rest = &rest[end..];
        }
        (!opened.is_empty()).then(|| opened + rest)
    }

    /// Whether one may make a key the name of a setting. No such name is a path or a command.
    pub fn hide_a_key(&self, value: &Value) -> bool {
        let is_open = |key: &str| self.opened(key).is_some_and(|key| !key.contains(['/', ' ']));
        let is_free = |key: &String| self.0.iter().all(|facts| facts.free_tables.contains(key));
        match value {
            Value::Object(table) => {
                table.iter().any(|(key, value)| is_open(key) || (!is_free(key) && self.hide_a_key(value)))
            }
            Value::Array(members) => members.iter().any(|member| self.hide_a_key(member)),
            _ => false,
        }
    }
}
