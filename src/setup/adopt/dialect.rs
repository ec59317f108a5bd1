//! MCP servers in the dialect that the repository keeps them in.

use serde_json::json;

use super::clients::ClientPath;
use crate::engine::fanout::parse;
use crate::syntax::document::Value;

/// The server as Claude Code spells it; `None` if it has a field that would be lost.
pub(super) fn translate(entry: &Value, place: &ClientPath) -> Option<Value> {
    if place.client.is_native() {
        return Some(entry.clone());
    }
    let parsed = parse::server(place.about, entry).ok().filter(|parsed| parsed.losses.is_empty())?;
    // A `$` in a longer text may be a reference that only its own client expands.
    (!parsed.value.to_string().replace("${", "").contains('$')).then_some(parsed.value)
}

/// Without the fields that say nothing, so that one server from two clients compares equal.
pub(super) fn without_empty_fields(server: &Value) -> Value {
    let mut server = server.clone();
    if let Some(fields) = server.as_object_mut() {
        fields.retain(|_, value| ![json!("stdio"), json!([]), json!({})].contains(value));
    }
    server
}
