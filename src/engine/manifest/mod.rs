//! KDL text to checked nodes with spans. Knows nothing of the destination disk.

mod conditions;
mod load;
mod mentions;
pub(crate) mod variables;
mod version;

pub(crate) use load::{Facts, FilesAtCommit, Manifest, Reading};
pub(crate) use mentions::Mentions;
