//! The conversations in the clients' own transcripts. They are only ever read, and never held in memory whole.

mod actions;
mod branch;
mod conversation;
mod env_files;
mod find;
mod parts;
mod records;
mod source;
pub(crate) mod usage;

pub(crate) use actions::Actions;
pub(crate) use env_files::secrets_near;
pub(crate) use find::{Catalogue, LATEST, Named, pick};

use crate::base::machine::Machine;
use crate::clients::embedded;

/// Each client that tells its agent's commands which conversation runs them, and the variable for that.
pub(crate) fn session_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    embedded::names()
        .filter_map(|name| Some((name, embedded::child_text(name, "transcripts", "session-variable")?)))
}

/// The client and the conversation whose agent runs this command. Where one agent has started another, that is unknown.
pub(crate) fn caller(machine: &Machine) -> Option<(&'static str, &str)> {
    let mut set = session_variables().filter_map(|(name, variable)| Some((name, machine.var(variable)?)));
    set.next().filter(|_| set.next().is_none())
}
