//! The values that the parts of the reconciler pass to each other.

mod claim;
mod content;
mod entry;
pub(crate) mod identity;
pub(crate) mod line;
pub(crate) mod secret_files;
mod snapshot;
mod violation;
mod write;

pub(crate) use claim::{Claim, Declared, Desired, DesiredValue, NoticeTrigger, OnEdit, Part};
pub(crate) use content::{Content, Data, Mode};
pub(crate) use entry::{LedgerEntry, Slot, StoredValue};
pub(crate) use snapshot::Snapshot;
pub(crate) use violation::Violation;
pub(crate) use write::Write;
