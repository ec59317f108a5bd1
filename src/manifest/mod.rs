//! KDL text to checked nodes with spans. Knows nothing of the destination disk.

mod check;
mod conditions;
mod decode;
pub(crate) mod edit;
mod load;
mod mentions;
mod node;
pub(crate) mod plain;
mod prescan;
mod spec;

pub(crate) use decode::{parse, parse_only};
pub(crate) use load::{Facts, Manifest};
pub(crate) use mentions::Mentions;
pub(crate) use node::{Entry, Node};
pub(crate) use spec::{MANY, Spec, Type};
