//! MCP servers in the dialect that the repository keeps them in.

use serde_json::{Map, json};

use super::clients::ClientPath;
use crate::engine::capture::values::difference;
use crate::engine::fanout::parse;
use crate::syntax::document::Value;

/// A server as Claude Code spells it.
pub(super) struct Translated {
    pub common: Value,
    /// The fields that only its client knows.
    pub own: Map<String, Value>,
    /// Those fields keep some of its tools from the model, which they would not do in another client.
    pub is_limited: bool,
}

/// The fields that say which server it is.
const IDENTITY: [&str; 4] = ["type", "command", "args", "url"];
/// With those, the fields that every client knows.
const CONTEXT: [&str; 2] = ["env", "headers"];

/// `None` if no other client could start it.
pub(super) fn translate(entry: &Value, place: &ClientPath) -> Option<Translated> {
    if place.client.is_native() {
        return Some(Translated { common: entry.clone(), own: Map::new(), is_limited: false });
    }
    let (parsed, own) = parse::server_and_own_fields(place.about, entry).ok()?;
    // A `$` in a longer text may be a reference that only its own client expands.
    let is_plain = !parsed.value.to_string().replace("${", "").contains('$');
    is_plain.then(|| Translated { is_limited: parsed.doubt.is_some(), common: parsed.value, own })
}

/// What a client needs beside the repository's `earlier` server to have its `server`. `None` if that is another server.
pub(super) fn variant(earlier: &Value, server: &Value) -> Option<Map<String, Value>> {
    let [mut earlier, mut server] = [earlier, server].map(without_empty_fields);
    for field in CONTEXT {
        for value in [&mut earlier, &mut server] {
            value.as_object_mut()?.entry(field).or_insert(json!({}));
        }
    }
    let mut fields = difference(&earlier, &server);
    // A timeout or a login that only the earlier one has does no harm here.
    fields.retain(|field, value| !value.is_null() || IDENTITY.contains(&&**field));
    IDENTITY.iter().all(|field| !fields.contains_key(*field)).then_some(fields)
}

/// Without the fields that say nothing, so that one server from two clients compares equal.
fn without_empty_fields(server: &Value) -> Value {
    let mut server = server.clone();
    if let Some(fields) = server.as_object_mut() {
        fields.retain(|_, value| ![json!("stdio"), json!([]), json!({})].contains(value));
    }
    server
}
