//! Reads and edits text: settings files, KDL and Markdown.

pub(crate) mod chezmoi;
pub(crate) mod document;
pub(crate) mod dotenv;
pub(crate) mod kdl;
pub(crate) mod markdown;
