//! Hooks that a client skips, since the user has not reviewed them as and where they now stand.

use serde_json::json;

use super::Subject;
use crate::base::codes;
use crate::base::diagnostic::Diagnostic;
use crate::base::digest::sha256;
use crate::clients::formats::model_api::members;
use crate::clients::{Client, Kind};
use crate::syntax::document::Value;

const USUAL_SECONDS: u64 = 600;
const PLAIN_FIELDS: [&str; 5] = ["async", "command", "statusMessage", "timeout", "type"];
/// Its time limit is changed before it is hashed, by a rule that differs among versions.
const CAPPED_EVENT: &str = "session_end";

fn in_snake_case(event: &str) -> String {
    let words = event.chars().flat_map(|letter| [letter.is_uppercase().then_some('_'), Some(letter)]);
    words.flatten().collect::<String>().trim_start_matches('_').to_lowercase()
}

/// Whether `hash` may be that of this hook. It is of JSON with sorted keys, and with no matcher at an event that has none.
fn is_hash_of(hash: &str, event: &str, matcher: &Value, handler: &Value) -> bool {
    let Some(fields) = handler.as_object() else { return true };
    if event == CAPPED_EVENT || fields.keys().any(|name| !PLAIN_FIELDS.contains(&name.as_str())) {
        return true;
    }
    let mut handler = json!({"async": false, "timeout": USUAL_SECONDS});
    fields.iter().for_each(|(name, value)| handler[name] = value.clone());
    let hook = json!({"event_name": event, "hooks": [handler]});
    let mut matched = hook.clone();
    matched["matcher"] = matcher.clone();
    [hook, matched].into_iter().any(|mut hook| {
        hook.sort_all_objects();
        hash.strip_prefix("sha256:") == Some(&sha256(&hook.to_string()))
    })
}

/// Such a client keeps a hash of each reviewed hook, under its file, event and position.
pub(super) fn unreviewed_hooks(client: &Client, subject: &Subject) -> Option<Diagnostic> {
    let reviews = subject.locate_for(client, client.hooks_reviewed_in.as_deref()?).pop();
    let path = subject.locate_for(client, client.paths(Kind::Hook, false).next()?.1).pop()?;
    let (config, declared) =
        (reviews.map(|file| subject.value(&file)).unwrap_or_default(), subject.value(&path));
    let mut waiting = 0;
    for name in declared["hooks"].as_object()?.keys() {
        let event = in_snake_case(name);
        for (at, group) in members(&declared["hooks"], name).enumerate() {
            for (within, handler) in members(group, "hooks").enumerate() {
                let hash = config["hooks"]["state"][format!("{path}:{event}:{at}:{within}")]["trusted_hash"]
                    .as_str();
                waiting += usize::from(
                    !hash.is_some_and(|hash| is_hash_of(hash, &event, &group["matcher"], handler)),
                );
            }
        }
    }
    let (name, program) = (subject.machine.abbreviate(&path), client.commands().next()?);
    let message = format!("{name}: {} skips {waiting} of its hooks until you review them", client.title());
    let warning = Diagnostic::warning(codes::DOCTOR_UNREVIEWED_HOOKS, message);
    (waiting > 0).then(|| warning.hint(format!("start `{program}`, which asks about them")))
}
