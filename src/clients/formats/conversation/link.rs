//! How a record hangs on those before it. Most clients only append, so what a user takes back stays in the file.

use serde_json::Value;

#[derive(Clone, Copy, Default)]
pub(crate) struct Link<'a> {
    /// What later records call this one.
    pub name: Option<&'a str>,
    pub step: Step<'a>,
    /// Whether the user can go back to just before this record. Any other stands or falls with the one that it follows.
    pub starts_turn: bool,
    /// Whether it repeats, under a new name, the latest record with the same prompt.
    pub is_copy: bool,
}

/// Where the conversation goes on from.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Step<'a> {
    /// From where it is.
    #[default]
    Next,
    /// From nothing.
    Start,
    /// From the record of this name.
    After(&'a str),
    /// From just before the record of this name.
    Before(&'a str),
    /// From just before the latest so many turns.
    Back(u64),
    /// From where it was before the previous record, whose step was none of the user's.
    Revoke,
}

impl<'a> Link<'a> {
    /// A record that only moves the conversation.
    pub fn rewind(step: Step<'a>) -> Self {
        Self { step, starts_turn: true, ..Self::default() }
    }
}

impl<'a> Step<'a> {
    /// By the field of `record` that names its parent. A null says that it has none, and no field says nothing.
    pub(super) fn to_parent(record: &'a Value, field: &str) -> Self {
        match record.get(field) {
            Some(Value::String(parent)) => Self::After(parent),
            Some(Value::Null) => Self::Start,
            _ => Self::Next,
        }
    }
}

/// A conversation's earlier part, in another file.
#[derive(Clone)]
pub(crate) struct Base {
    /// The id of that file's [`Part`].
    pub part: String,
    /// The first ordinal there that is not shared.
    pub end: u64,
}

/// One of the files of a client that begins a new one at each rewind.
pub(crate) struct Part<'a> {
    pub conversation: &'a str,
    /// A later file's sorts later.
    pub id: &'a str,
}
