//! A server's timeout and OAuth settings, under the keys and in the units that a client's data names.

use serde_json::{Map, Value};

use crate::clients::place::Servers;
use crate::engine::fanout::item::Server;

/// Where Claude Code has a login come back to, which is what a provider has on record.
const CALLBACK: &str = "http://localhost:{port}/callback";

type Convert = fn(&Value, &Servers) -> Option<Value>;

/// Each property of an `mcp` place, with the source's field and what becomes of its value.
const OPTIONS: [(&str, &str, Convert); 7] = [
    ("timeout", "timeout", |value, _| Some(milliseconds(value)?.into())),
    ("timeout-seconds", "timeout", |value, _| Some(milliseconds(value)?.div_ceil(1000).into())),
    ("client-id", "oauth.clientId", |value, _| Some(plain(value)?.into())),
    ("callback-port", "oauth.callbackPort", |value, _| Some(port(value)?.into())),
    ("redirect-uri", "oauth.callbackPort", |value, about| Some(callback(value, about)?.into())),
    ("scope", "oauth.scopes", |value, _| Some(plain(value)?.into())),
    ("scopes", "oauth.scopes", |value, _| Some(plain(value)?.split_whitespace().collect())),
];

/// Claude Code passes over a timeout below a second. Past a 32-bit count, a JavaScript timer fires at once.
fn milliseconds(value: &Value) -> Option<u64> {
    value.as_f64().filter(|time| *time >= 1000.0).map(|time| time.min(i32::MAX.into()) as u64)
}

fn port(value: &Value) -> Option<u16> {
    value.as_u64()?.try_into().ok().filter(|port| *port > 0)
}

fn callback(value: &Value, about: &Servers) -> Option<String> {
    Some(about.callback.as_deref().unwrap_or(CALLBACK).replace("{port}", &port(value)?.to_string()))
}

/// What the user must do if the client comes back from a login to another address.
pub(super) fn other_callback(server: &Server, about: &Servers) -> Option<String> {
    about.callback.as_ref().and(server.url.as_ref())?;
    let address = callback(server.others.get("oauth")?.get("callbackPort")?, about)?;
    Some(format!("its provider must also allow a redirect to {address}"))
}

fn plain(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.contains(['$', '{']))
}

/// Adds to `entry` what the client has a key for, and returns the names of the other fields.
pub(super) fn carry(server: &Server, about: &Servers, entry: &mut Map<String, Value>) -> Vec<String> {
    let mut fields = Vec::new();
    for (name, value) in &server.others {
        match value.as_object().filter(|_| name == "oauth" && server.url.is_some()) {
            Some(inner) => fields.extend(inner.iter().map(|(key, value)| (format!("{name}.{key}"), value))),
            None => fields.push((name.clone(), value)),
        }
    }
    fields.retain(|(field, value)| {
        let mut is_lost = true;
        for (property, _, convert) in OPTIONS.iter().filter(|(_, source, _)| source == field) {
            if let Some((key, value)) = about.key_for(property).zip(convert(value, about)) {
                put(entry, key, value);
                is_lost = false;
            }
        }
        if let Some(key) = about.key_for("oauth-switch").filter(|_| !is_lost && field.starts_with("oauth.")) {
            put(entry, key, true.into());
        }
        is_lost
    });
    fields.into_iter().map(|(field, _)| field).collect()
}

/// A dot in `key` leads into a table.
fn put(entry: &mut Map<String, Value>, key: &str, value: Value) {
    let Some((table, rest)) = key.split_once('.') else { return drop(entry.insert(key.to_owned(), value)) };
    if let Value::Object(inner) = entry.entry(table).or_insert_with(|| Map::new().into()) {
        put(inner, rest, value);
    }
}
