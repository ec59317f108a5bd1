//! Reads an MCP server in any client's dialect.

use serde_json::{Map, json};

use crate::clients::Client;
use crate::syntax::document::Value;

/// The server as Claude Code spells it; `None` if it has a field that would be lost.
pub(super) fn translate(entry: &Value, client: &Client) -> Option<Value> {
    if client.is_native() {
        return Some(entry.clone());
    }
    let mut server = Map::new();
    let extend = |server: &mut Map<_, _>, table: &str, name: &str, value: Value| {
        server
            .entry(table)
            .or_insert(json!({}))
            .as_object_mut()
            .map(|map| drop(map.insert(name.to_owned(), value)))
    };
    let reference = |name: &Value| Some(format!("${{{}}}", name.as_str()?));
    for (field, value) in entry.as_object()? {
        match (field.as_str(), value) {
            ("command", Value::Array(words)) => {
                server.insert("command".into(), words.first()?.clone());
                server.extend((words.len() > 1).then(|| ("args".into(), words[1..].into())));
            }
            ("command" | "args", _) => drop(server.insert(field.clone(), value.clone())),
            ("url" | "httpUrl" | "serverUrl", _) => {
                server.insert("type".into(), if entry["type"] == "sse" { "sse" } else { "http" }.into());
                server.insert("url".into(), value.clone());
            }
            ("env" | "environment" | "headers" | "http_headers", Value::Object(map)) => {
                let table = if field.starts_with("env") { "env" } else { "headers" };
                map.iter().try_for_each(|(name, value)| extend(&mut server, table, name, value.clone()))?;
            }
            ("env_vars", Value::Array(names)) => {
                names.iter().try_for_each(|name| {
                    extend(&mut server, "env", name.as_str()?, reference(name)?.into())
                })?;
            }
            ("env_http_headers", Value::Object(map)) => {
                map.iter().try_for_each(|(header, name)| {
                    extend(&mut server, "headers", header, reference(name)?.into())
                })?;
            }
            ("bearer_token_env_var", _) => {
                extend(
                    &mut server,
                    "headers",
                    "Authorization",
                    format!("Bearer {}", reference(value)?).into(),
                )?;
            }
            ("type", _) | ("enabled", Value::Bool(true)) => {}
            ("tools", _) if *value == json!(["*"]) => {}
            _ => return None,
        }
    }
    let text = Value::Object(server).to_string().replace("${env:", "${").replace("{env:", "${");
    // Gemini's `$NAME` and OpenCode's `{file:…}` mean nothing to the others.
    let is_portable = !text.contains("{file:") && !text.replace("${", "").contains('$');
    text.parse()
        .ok()
        .filter(|server: &Value| is_portable && server.get("command").or(server.get("url")).is_some())
}

/// Without the fields that say nothing, so that one server from two clients compares equal.
pub(super) fn without_empty_fields(server: &Value) -> Value {
    let mut server = server.clone();
    if let Some(fields) = server.as_object_mut() {
        fields.retain(|_, value| ![json!("stdio"), json!([]), json!({})].contains(value));
    }
    server
}
