//! An item's fields for one client: the table under that client's name in the item's `clients`.
//!
//! A field that says what the item is, such as a server's `args`, changes the item before it is translated.
//! Any other is in the client's own words, and is laid over the translation.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::item::{Body, Hook, Item, Server};
use super::parse;
use super::render::{Rendered, Write};
use super::target::ClientPath;
use crate::clients::{Format, Kind};
use crate::engine::model::DesiredValue;
use crate::syntax::document::{self, Document};
use crate::syntax::markdown::frontmatter::{self, scalar};
use crate::syntax::markdown::text::{Markdown, with_head};

pub(crate) const KEY: &str = "clients";

/// The fields of each kind that are in the sources' words.
const OF_SERVER: [&str; 6] = ["type", "command", "args", "env", "url", "headers"];
const OF_HOOK: [&str; 4] = ["matcher", "command", "args", "timeout"];
const OF_TEXT: [&str; 2] = ["description", "disable-model-invocation"];
/// These are translated even where the client has a field of the name, which may mean something else there.
const ALWAYS_READ: [&str; 6] =
    ["name", "tools", "disallowedTools", "disallowed-tools", "permissionMode", "hooks"];
const TIMEOUT: &str = "timeout";

type Table = Map<String, Value>;

/// What an item has for one client.
#[derive(Default)]
pub(super) struct OwnFields(Table);

/// The item's `clients`, whatever that holds.
pub(super) fn declared(body: &Body) -> Option<&Value> {
    match body {
        Body::Server(server) => server.others.get(KEY),
        Body::Hook(hook) => hook.handler.get(KEY),
        Body::Text(text) | Body::Skill { text, .. } => in_head(text),
        _ => None,
    }
}

/// Frontmatter is open to any key, so only a table of tables is taken for fields.
fn in_head(text: &Markdown) -> Option<&Value> {
    let frontmatter::Value::Nested(all) = text.head.get(KEY)? else { return None };
    all.as_object()?.values().all(Value::is_object).then_some(all)
}

/// Tables merge key by key, `null` takes a key away, and anything else replaces what is there.
fn lay_over<'f>(table: &mut Table, fields: impl IntoIterator<Item = (&'f String, &'f Value)>) {
    for (key, value) in fields {
        match (table.get_mut(key), value) {
            (_, Value::Null) => drop(table.shift_remove(key)),
            (Some(Value::Object(inner)), Value::Object(fields)) => lay_over(inner, fields),
            _ => drop(table.insert(key.clone(), value.clone())),
        }
    }
}

impl OwnFields {
    fn among(all: Option<&Value>, client: &str) -> Self {
        let named = all.and_then(Value::as_object).into_iter().flatten().filter(|(name, _)| *name == client);
        Self(
            named
                .filter_map(|(_, fields)| fields.as_object())
                .flatten()
                .map(|(k, v)| (k.clone(), v.clone()))
                .collect(),
        )
    }

    /// `text` is the item's Markdown, as it is shaped for the client.
    pub fn of(item: &Item, text: Option<&Markdown>, client: &str) -> Self {
        Self::among(text.map_or_else(|| declared(&item.body), in_head), client)
    }

    /// Equal for the clients that can share a copy. `None` if the source says it all.
    pub fn identity(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| Value::from(self.0.clone()).to_string())
    }

    fn only<'s>(&'s self, keys: &'s [&str]) -> impl Iterator<Item = (&'s String, &'s Value)> {
        self.0.iter().filter(|(key, _)| keys.contains(&key.as_str()))
    }

    fn except<'s>(&'s self, keys: &'s [&str]) -> impl Iterator<Item = (&'s String, &'s Value)> {
        self.0.iter().filter(|(key, _)| !keys.contains(&key.as_str()))
    }

    /// The server as it is to be translated. `None` if a field has the wrong type.
    fn server(&self, server: &Server, place: Option<&ClientPath>) -> Option<Server> {
        let mut table = serde_json::to_value(server).ok()?.as_object()?.clone();
        let in_source = server_keys(place);
        // A command in place of a URL, or the other way round, is another transport.
        for (key, others) in
            [("command", ["type", "url", "headers"].as_slice()), ("url", &["type", "command", "args", "env"])]
        {
            if self.0.get(key).is_some_and(Value::is_string) && table.get(key).is_none_or(Value::is_null) {
                table.retain(|key, _| !others.contains(&key.as_str()));
            }
        }
        // What the client is given in its own words is not lost.
        table.retain(|key, value| {
            key != KEY
                && (in_source.contains(&key.as_str()) || value.is_object() || !self.0.contains_key(key))
        });
        lay_over(&mut table, self.only(&in_source));
        Server::deserialize(Value::from(table)).ok()
    }

    fn hook(&self, hook: &Hook) -> Option<Hook> {
        let mut own = hook.clone();
        own.handler.extend(hook.matcher.clone().map(|matcher| ("matcher".to_owned(), matcher.into())));
        own.handler
            .retain(|key, _| OF_HOOK.contains(&key.as_str()) || key == "type" || !self.0.contains_key(key));
        lay_over(&mut own.handler, self.only(&OF_HOOK));
        own.matcher =
            Deserialize::deserialize(own.handler.shift_remove("matcher").unwrap_or_default()).ok()?;
        // It is no longer one of the hooks that its file has under several matchers.
        if own != *hook {
            own.handler.insert(KEY.to_owned(), Value::Null);
        }
        Some(own)
    }

    /// A server or hook as it is to be translated, if that differs from the item's.
    pub fn body(&self, body: &Body, place: Option<&ClientPath>) -> Option<Body> {
        declared(body)?;
        match body {
            Body::Server(server) => self.server(server, place).map(Body::Server),
            Body::Hook(hook) => self.hook(hook).map(Body::Hook),
            _ => None,
        }
    }

    /// The Markdown as it is to be translated, if that differs.
    pub fn text(&self, text: &Markdown) -> Option<Markdown> {
        in_head(text)?;
        let is_replaced = |key: &str| {
            key == KEY
                || self
                    .0
                    .get(key)
                    .is_some_and(|own| own.is_null() || !(ALWAYS_READ.contains(&key) || key == "paths"))
        };
        Markdown::parse(with_fields(text, is_replaced, self.only(&OF_TEXT))).ok()
    }

    /// Lays the fields that are in the client's own words over its rendering.
    pub fn finish(&self, item: &Item, place: &ClientPath, rendered: &mut Rendered) -> Result<(), String> {
        if self.0.is_empty() && declared(&item.body).is_none() {
            return Ok(());
        }
        if let Some((_, file)) = rendered.files.first_mut().filter(|_| self.except(&OF_TEXT).count() > 0) {
            *file = self.in_file(file, place)?;
        }
        for write in &mut rendered.shared {
            match write {
                Write::Part { holds: DesiredValue::Value(Value::Object(entry)), .. }
                    if item.kind == Kind::Server =>
                {
                    lay_over(entry, self.except(&server_keys(Some(place))));
                }
                Write::Part { holds: DesiredValue::Member(member), .. } if item.kind == Kind::Hook => {
                    let handler =
                        if member.get("hooks").is_some() { &mut member["hooks"][0] } else { member };
                    if !parse::is_generated(handler)
                        && let Value::Object(handler) = handler
                    {
                        handler.shift_remove(KEY);
                        lay_over(handler, self.except(&OF_HOOK));
                    }
                }
                _ => {}
            }
        }
        if item.kind == Kind::Hook && place.about.format == Format::Plugin {
            rendered
                .losses
                .extend(super::losses::dropped(self.except(&OF_HOOK).map(|(key, _)| key.as_str())));
        }
        Ok(())
    }

    fn in_file(&self, file: &str, place: &ClientPath) -> Result<String, String> {
        let fields = || self.except(&OF_TEXT);
        match place.about.format {
            Format::Plain if place.kind == Kind::Command => {
                Err("its file has no place for fields".to_owned())
            }
            Format::Toml => {
                let failed = |error: document::Error| format!("its fields cannot be written: {error}");
                let mut document = Document::parse(document::Format::Toml, file).map_err(failed)?;
                for (key, value) in fields() {
                    let key = std::slice::from_ref(key);
                    if value.is_null() { document.remove(key) } else { document.set(key, value) }
                        .map_err(failed)?;
                }
                Ok(document.text().to_owned())
            }
            _ => {
                let text = Markdown::parse(file.to_owned()).map_err(|limit| limit.to_string())?;
                let mut table = Table::new();
                for (key, _) in fields() {
                    if let Some(frontmatter::Value::Nested(value)) = text.head.get(key) {
                        table.insert(key.clone(), value.clone());
                    }
                }
                lay_over(&mut table, fields());
                Ok(with_fields(&text, |key| fields().any(|(own, _)| own == key), table.iter()))
            }
        }
    }
}

/// A `timeout` is in the client's own unit where the client has that word, and is otherwise translated.
fn server_keys(place: Option<&ClientPath>) -> Vec<&'static str> {
    let key = place.and_then(|place| {
        ["timeout", "timeout-seconds"].iter().find_map(|option| place.about.servers.key_for(option))
    });
    OF_SERVER.into_iter().chain(key.filter(|key| *key != TIMEOUT).map(|_| TIMEOUT)).collect()
}

/// `text` without the fields that `is_replaced`, and with `fields` after the others.
fn with_fields<'f>(
    text: &Markdown,
    is_replaced: impl Fn(&str) -> bool,
    fields: impl Iterator<Item = (&'f String, &'f Value)>,
) -> String {
    let kept = text.head.fields.iter().filter(|field| !is_replaced(&field.key));
    let mut head: String = kept.map(|field| field.to_yaml(&text.text)).collect();
    for (key, value) in fields.filter(|(_, value)| !value.is_null()) {
        let spelled = value.as_str().map_or_else(|| value.to_string().into(), scalar);
        head += &format!("{}: {spelled}\n", scalar(key));
    }
    with_head(&head, text.body())
}

impl Server {
    /// As `client` starts it.
    pub fn for_client(&self, client: &str) -> Cow<'_, Self> {
        let own = self.others.get(KEY).and_then(|all| OwnFields::among(Some(all), client).server(self, None));
        own.map_or(Cow::Borrowed(self), Cow::Owned)
    }
}

impl Hook {
    /// As `client` runs it.
    pub fn for_client(&self, client: &str) -> Cow<'_, Self> {
        let own = self.handler.get(KEY).and_then(|all| OwnFields::among(Some(all), client).hook(self));
        own.map_or(Cow::Borrowed(self), Cow::Owned)
    }
}
