//! Checks an item's fields for single clients. A wrong one could give a client more than was meant.

use serde_json::{Value, json};

use super::Reading;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::engine::fanout::item::{Body, Item};
use crate::engine::fanout::own_fields::{KEY, OwnFields, declared};
use crate::syntax::markdown::frontmatter;

impl Reading<'_> {
    pub(super) fn with_sound_fields(&self, item: Item) -> Result<Item> {
        let path = &item.source;
        let invalid = |must_be| self.invalid(path, &format!("`{KEY}` of {}", item.label()), must_be);
        let shape = "a table of fields under the name of each client";
        let Some(all) = declared(&item.body) else {
            let first = match item.markdown().and_then(|text| text.head.get(KEY)) {
                Some(frontmatter::Value::Text(text)) => text.split_once(':').map(|(name, _)| name),
                Some(frontmatter::Value::Nested(Value::Object(all))) => all.keys().next().map(String::as_str),
                _ => None,
            };
            let is_meant =
                first.is_some_and(|name| self.registry.check(name.trim_matches(['{', ' '])).is_ok());
            return if is_meant { Err(invalid(shape)) } else { Ok(item) };
        };
        for (client, fields) in all.as_object().ok_or_else(|| invalid(shape))? {
            fields.as_object().ok_or_else(|| invalid(shape))?;
            self.registry.check(client).map_err(|problem| Diagnostic {
                message: format!("{}: {}: {}", self.display_path(path), item.label(), problem.message),
                ..problem
            })?;
            let for_client = |problem: Diagnostic| Diagnostic {
                message: format!("{}, with its fields for {client}", problem.message),
                ..problem
            };
            match (&item.body, OwnFields::of(&item, None, client).body(&item.body, None)) {
                (_, Some(Body::Server(own))) => {
                    drop(self.server(path, &item.name, &json!(own)).map_err(for_client)?)
                }
                (_, Some(Body::Hook(own))) => {
                    let read = self.hooks(path, &own.event, &json!([{"hooks": [own.handler]}]))?;
                    read.into_iter().try_for_each(|hook| hook.map(drop)).map_err(for_client)?;
                }
                (Body::Server(_) | Body::Hook(_), _) => {
                    return Err(for_client(invalid("made of fields of the types that the item's own have")));
                }
                _ => {}
            }
        }
        Ok(item)
    }
}
