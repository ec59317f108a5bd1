//! What makes two members of a list the same member.
//!
//! Mostly it is their value. A hook is known by its matcher and what it runs, so that one whose
//! timeout differs is the same hook, changed, and is never added a second time.

use crate::digest::Digest;
use crate::document::Value;

/// The fields of a hook that say what it runs, in the clients' several dialects.
const ACTION: &[&str] = &["command", "bash", "args", "prompt", "url", "if"];

/// The identity of a declared member of the list at `key`.
pub(crate) fn of(key: &[String], member: &Value) -> Digest {
    hooks(key, member).next().unwrap_or_else(|| Digest::of_value(member))
}

/// Every identity that a member on disk answers to: a group of hooks has one for each.
pub(crate) fn all(key: &[String], member: &Value) -> Vec<Digest> {
    let found: Vec<_> = hooks(key, member).collect();
    if found.is_empty() { vec![Digest::of_value(member)] } else { found }
}

fn hooks<'a>(key: &[String], member: &'a Value) -> impl Iterator<Item = Digest> + 'a {
    let handlers = match (key, member.get("hooks")) {
        ([hooks, _event], Some(Value::Array(group))) if hooks == "hooks" => group.as_slice(),
        ([hooks, _event], _) if hooks == "hooks" => std::slice::from_ref(member),
        _ => &[],
    };
    let matcher = member.get("matcher").and_then(Value::as_str).unwrap_or_default();
    handlers.iter().filter_map(move |handler| {
        let action: Vec<_> =
            ACTION.iter().map(|field| handler.get(field).cloned().unwrap_or_default()).collect();
        let acts = action.iter().any(|field| !field.is_null());
        acts.then(|| Digest::of_value(&serde_json::json!([matcher, action])))
    })
}
