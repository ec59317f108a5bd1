//! Changes as JSON. These shapes are promises.

use serde::Serialize;

use crate::base::redact::Redactor;
use crate::engine::model::{Slot, Violation};
use crate::engine::plan::{Change, Side};
use crate::syntax::document::Value;

#[derive(Serialize)]
pub(crate) struct ChangeJson<'a> {
    path: &'a str,
    /// Empty for a whole file.
    key: Vec<String>,
    kind: &'static str,
    state: &'static str,
    action: &'static str,
    conflict: bool,
    origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Value>,
}

pub(crate) fn changes<'a>(changes: &'a [Change], redactor: &Redactor) -> Vec<ChangeJson<'a>> {
    let json = |change: &'a Change| {
        let value = |side: &Side| match side {
            Side::Value(value) => Some(redactor.value(change.key(), value)),
            Side::Link(target) => Some(redactor.text(target.as_str()).into()),
            _ => None,
        };
        ChangeJson {
            path: &change.path,
            key: change.key().iter().map(|part| redactor.text(part)).collect(),
            kind: kind(change),
            state: change.state.name(),
            action: change.action.name(),
            conflict: change.conflict,
            origin: change.origin.as_ref().map(ToString::to_string),
            before: value(&change.before),
            after: value(&change.after),
        }
    };
    changes.iter().map(json).collect()
}

pub(crate) fn violations(violations: &[Violation], redactor: &Redactor) -> Vec<Value> {
    let json = |violation: &Violation| {
        serde_json::json!({
            "code": violation.code,
            "level": violation.severity.name(),
            "rule": violation.rule,
            "policy": redactor.text(&violation.policy.to_string()),
            "subject": redactor.text(&violation.subject),
            "client": violation.client,
            "file": redactor.text(&violation.file),
            "line": violation.line,
            "message": redactor.text(&violation.problem),
            "fix": redactor.hint(&violation.fix),
        })
    };
    violations.iter().map(json).collect()
}

fn kind(change: &Change) -> &'static str {
    match (&change.slot, &change.before, &change.after) {
        (Slot::Member(..), ..) => "member",
        (Slot::Block(_), ..) => "block",
        (Slot::Key(_) | Slot::Parent(_), ..) => "key",
        (_, _, Side::Text(_)) => "run",
        (_, _, Side::Link(_)) | (_, Side::Link(_), Side::Nothing) => "link",
        (_, _, Side::Folder) => "folder",
        _ => "file",
    }
}
