//! The keys without which a client refuses its file. They stay in what ctrl made, once others have added to that.

use super::{Editor, Result};
use crate::clients::embedded;
use crate::engine::model::{LedgerEntry, Slot};
use crate::syntax::document::Value;

/// Whether `value`, which is at `at`, holds anything but the `vital` keys and empty maps and lists.
fn holds_more(value: &Value, at: &[String], vital: &[Vec<String>]) -> bool {
    match value {
        Value::Object(map) => map
            .iter()
            .any(|(name, value)| holds_more(value, &[at, std::slice::from_ref(name)].concat(), vital)),
        Value::Array(members) => !members.is_empty(),
        _ => !vital.iter().any(|key| key == at),
    }
}

pub(super) fn is_vital(entry: &LedgerEntry) -> bool {
    matches!(&entry.slot, Slot::Key(key) | Slot::Parent(key) if embedded::vital_keys(&entry.path).contains(key))
}

impl Editor<'_> {
    /// Whether a vital key must stay. Ask once all else of ctrl's is released.
    pub(super) fn is_relied_on(&mut self, entry: &LedgerEntry) -> Result<bool> {
        let (key, Some(format)) = (entry.slot.key(), entry.format.filter(|_| is_vital(entry))) else {
            return Ok(false);
        };
        let mut around = (0..key.len()).map(|length| &key[..length]);
        let Some(made) = around.find(|outer| self.parents.contains_key(*outer)) else { return Ok(false) };
        let value = self.draft.get(made, format)?;
        Ok(value.is_some_and(|value| holds_more(value, made, embedded::vital_keys(&entry.path))))
    }
}
