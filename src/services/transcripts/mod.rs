//! The conversations in the clients' own transcripts. They are only ever read, and never held in memory whole.

mod actions;
mod branch;
mod conversation;
mod find;
mod parts;
mod records;
mod source;
pub(crate) mod usage;

pub(crate) use actions::Actions;
pub(crate) use conversation::Conversation;
pub(crate) use find::{Catalogue, LATEST, Named, pick};

use crate::clients::embedded;

/// Each client that tells its agent's commands which conversation runs them, and the variable for that.
pub(crate) fn session_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    embedded::names()
        .filter_map(|name| Some((name, embedded::child_text(name, "transcripts", "session-variable")?)))
}
