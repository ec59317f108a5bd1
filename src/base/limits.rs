//! Limits on input, far above real use. The manual lists them.

pub(crate) const MANIFEST_BYTES: u64 = 1 << 20;
pub(crate) const MANIFEST_DEPTH: usize = 32;
/// The KDL parser takes time exponential in this.
pub(crate) const COMMENTED_OUT_DEPTH: usize = 4;
pub(crate) const USE_DEPTH: usize = 32;
/// The most of a file that is held in memory: a template, a part or a shared file. Copies stream.
pub(crate) const TEXT_BYTES: u64 = 64 << 20;
pub(crate) const TEMPLATE_STEPS: u64 = 5_000_000;
pub(crate) const FOLDER_DEPTH: usize = 128;
/// Larger files are reported as changed, with no diff.
pub(crate) const DIFF_BYTES: u64 = 1 << 20;
