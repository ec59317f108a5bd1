//! The only writer: lock, journal, write, recover. Knows nothing of manifests or clients.

mod disk;
mod lock;
mod preserve;
mod prune;
mod recover;
mod stage;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod transaction;

pub(crate) use disk::{Disk, Observer, Unobserved};
pub(crate) use lock::Lock;
pub(crate) use recover::{is_interrupted, recover};
pub(crate) use transaction::{Transaction, is_race};
