//! KDL text to checked nodes with spans, and edits of that text.

pub(crate) mod builtin;
mod check;
mod decode;
pub(crate) mod edit;
mod node;
mod spec;
mod split;
#[cfg(test)]
mod tests;

pub(crate) use check::checked;
pub(crate) use decode::parse;
pub(crate) use node::{Node, NodeEntry};
pub(crate) use spec::{MANY, Spec, Type};
