//! KDL text to checked nodes with spans, and edits of that text.

mod check;
mod decode;
pub(crate) mod edit;
mod node;
pub(crate) mod plain;
mod prescan;
mod spec;

pub(crate) use check::checked;
pub(crate) use decode::{parse, parse_only};
pub(crate) use node::{Node, NodeEntry};
pub(crate) use spec::{MANY, Spec, Type};
