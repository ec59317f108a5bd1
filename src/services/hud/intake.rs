//! Events from outside: `POST /api/event` and `ctrl hud emit`, in the shapes that ctrl+shft's producers send too.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Event, Kind, MAX_BYTES};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;

const LEGACY_RESULT: &str = "compliance-result";

fn refusal(problem: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::HUD_EVENT, format!("the event {problem}"))
}

pub(crate) fn parse(bytes: &[u8], machine: &Machine) -> Result<Event> {
    if bytes.len() > MAX_BYTES {
        return Err(refusal(format_args!("is larger than the limit of {} KiB", MAX_BYTES >> 10)));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut sent = match serde_json::from_slice(bytes) {
        Ok(Value::Object(sent)) => sent,
        Ok(_) => return Err(refusal("is not a JSON object")),
        Err(error) => return Err(refusal(format_args!("is not JSON ({error})"))),
    };
    sent.retain(|key, value| !value.is_null() && key != "at");
    let mut sent = Value::Object(sent);
    if sent["type"] == LEGACY_RESULT {
        let count = |key: &str| sent.get(key).or(sent["data"].get(key)).cloned().unwrap_or(0.into());
        sent["data"] =
            json!({"pass": count("passCount"), "warn": count("warnCount"), "fail": count("failCount")});
        sent["type"] = json!(Kind::ComplianceUpdate);
    }
    if !sent["type"].is_string() {
        return Err(refusal("has no `type`"));
    }
    let mut event =
        Event::deserialize(&sent).map_err(|error| refusal(format_args!("is malformed: {error}")))?;
    if let Some(timestamp) = sent.get("timestamp") {
        let time = timestamp.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
        let time = time.ok_or_else(|| refusal("has a `timestamp` that is not like 2026-01-31T12:00:00Z"))?;
        // A time in the future would stay the latest for ever.
        event.at = Some(time.min(machine.now).as_millisecond());
    }
    read_message(&mut event);
    let folder = machine.expand(&event.project_path);
    Ok(match event.project.is_empty() {
        true if folder.is_absolute() => event.within(&folder, machine),
        _ => Event { project_path: folder.into(), ..event },
    })
}

/// Fills the fields that older producers spell out in the message.
fn read_message(event: &mut Event) {
    let after = |prefix| event.message.strip_prefix(prefix).unwrap_or_default().trim().to_owned();
    match event.kind {
        Kind::Context if event.contexts.is_empty() => event.contexts = after("Active contexts:"),
        Kind::Read if event.name.is_empty() => event.name = after("Read "),
        Kind::Fail if event.name.is_empty() => {
            let violation = after("VIOLATION —");
            let mut parts = violation.split(" — ");
            event.name = parts.next().unwrap_or_default().to_owned();
            if let (Some(title), true) = (parts.next(), event.data.is_null()) {
                event.data = json!({"title": title, "severity": parts.next().unwrap_or("medium")});
            }
        }
        _ => {}
    }
}
