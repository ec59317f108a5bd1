//! KDL text to checked nodes with spans. Knows nothing of the destination disk.

mod conditions;
mod decode;
pub(crate) mod edit;
mod load;
mod node;
mod prescan;
mod spec;

pub(crate) use decode::{parse, parse_only};
pub(crate) use load::{Facts, Manifest};
pub(crate) use node::{Entry, Node};
pub(crate) use spec::{MANY, Spec, Type};
