//! Reads Claude Code's layout and renders it for each client, as claims.

pub(crate) mod frontmatter;
