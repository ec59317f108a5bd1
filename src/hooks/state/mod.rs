//! What the guards look up on the disk and ask of git, each within a limit.

mod checkout;
mod files;

pub(super) use checkout::{Change, Entry, Git};
pub(super) use files::{expand, is_disposable, read_text, walk};
