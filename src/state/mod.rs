//! What ctrl remembers: ledger, history, trust and the stamp cache, each with a format version.

mod entry;
mod snapshot;
mod stamps;
mod store;
mod trust;

pub(crate) use entry::*;
pub(crate) use snapshot::Snapshot;
pub(crate) use stamps::Stamps;
pub(crate) use store::{Store, read_versioned};
pub(crate) use trust::{Grant, Trust};
