//! Markdown files: their frontmatter, sections and imports.

pub(crate) mod frontmatter;
pub(crate) mod overlap;
pub(crate) mod structure;
pub(crate) mod text;
