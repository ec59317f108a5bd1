//! The values that the parts of the reconciler pass to each other.

mod claim;
mod content;
mod entry;
pub(crate) mod identity;
pub(crate) mod line;
pub(crate) mod secret_files;
mod snapshot;
mod write;

pub(crate) use claim::{Claim, Declared, Holds, Occasion, OnEdit, Part, Want};
pub(crate) use content::{Content, Data, Mode};
pub(crate) use entry::{Entry, Held, Spot};
pub(crate) use snapshot::Snapshot;
pub(crate) use write::Write;
