//! What each format provides: the place of every value in the text, and splices that edit it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::text::Splice;
use super::{Error, Value};

pub(super) type Edit = Result<Vec<Splice>, Error>;

/// Callers have checked against the value that keys, parents and indexes exist as each method needs.
pub(super) trait Syntax: Send + Sync {
    /// Adds `key`, whose parent exists.
    fn insert(&self, text: &str, key: &[String], new: New, place: Insertion) -> Edit;
    /// `None` when the new value cannot stand in the old one's place.
    fn replace(&self, text: &str, key: &[String], new: New) -> Result<Option<Vec<Splice>>, Error>;
    /// Only ever deletes text.
    fn remove(&self, text: &str, key: &[String]) -> Edit;

    fn insert_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit;
    fn replace_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit;
    fn remove_member(&self, text: &str, key: &[String], index: usize) -> Edit;

    fn spelling(&self, text: &str, key: &[String]) -> Option<Spelling>;
    /// Whether the empty map or list at `key` holds a comment.
    fn has_comment(&self, text: &str, key: &[String]) -> bool;

    /// Whether a new key with this value is written as a header, and not beside its parent's other keys.
    fn is_section(&self, _value: &Value) -> bool {
        false
    }

    /// The key in the file's own letter case, where the format ignores case.
    fn as_written<'k>(&self, key: &'k [String]) -> Cow<'k, [String]> {
        Cow::Borrowed(key)
    }

    /// A shortcut for large files. If `new` differs from `old` only inside the map at `scope`, reads
    /// just that map, and if `accept` agrees, takes `new` as its text and returns the map.
    fn reread(
        &mut self,
        _old: &str,
        _new: &str,
        _scope: &[String],
        _accept: &dyn Fn(&Value) -> bool,
    ) -> Option<Value> {
        None
    }

    /// The likely reason when an edit does not read back as intended.
    fn obstacle(&self) -> &'static str {
        OBSTACLE
    }
}

pub(super) const OBSTACLE: &str = "cannot be edited without changing other values";

/// A value as its author wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Spelling {
    /// What follows the key.
    Value(String),
    /// Whole lines, keys and headers included.
    Lines(String),
}

/// A value to write.
#[derive(Clone, Copy)]
pub(super) struct New<'a> {
    pub value: &'a Value,
    pub spelling: Option<&'a Spelling>,
}

impl<'a> New<'a> {
    pub(super) fn plain(value: &'a Value) -> Self {
        Self { value, spelling: None }
    }

    /// The author's spelling of the value, or else a fresh one.
    pub(super) fn spelled_or(self, render: impl FnOnce(&Value) -> String) -> String {
        match self.spelling {
            Some(Spelling::Value(text)) => text.clone(),
            _ => render(self.value),
        }
    }
}

/// Where a new key goes among its siblings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Insertion<'a> {
    First,
    After(&'a str),
    Last,
}

impl Insertion<'_> {
    pub(super) fn index(self, map: &Node) -> usize {
        match self {
            Insertion::First => 0,
            Insertion::After(name) => map.named(name).last().map_or(map.entries.len(), |index| index + 1),
            Insertion::Last => map.entries.len(),
        }
    }
}

/// Where a value and its parts are in the text.
#[derive(Default)]
pub(super) struct Node {
    pub range: Range<usize>,
    pub entries: Vec<Child>,
    /// The indexes of the entries, sorted by name.
    by_name: OnceLock<Box<[usize]>>,
}

/// A key with its value, or a list member, whose name is empty.
pub(super) struct Child {
    pub name: String,
    pub start: usize,
    /// Where the spelling of the value starts. In YAML that takes in the space and anchor before it.
    pub slot: usize,
    pub node: Node,
}

impl Child {
    pub(super) fn range(&self) -> Range<usize> {
        self.start..self.node.range.end
    }
}

impl Node {
    pub(super) fn new(range: Range<usize>, entries: Vec<Child>) -> Self {
        Self { range, entries, by_name: OnceLock::new() }
    }

    pub(super) fn leaf(range: Range<usize>) -> Self {
        Self::new(range, Vec::new())
    }

    /// The indexes of the entries with this name, in the order of the text.
    pub(super) fn named(&self, name: &str) -> &[usize] {
        let name_at = |index: &usize| self.entries[*index].name.as_str();
        let sorted = self.by_name.get_or_init(|| {
            let mut indexes: Box<[usize]> = (0..self.entries.len()).collect();
            indexes.sort_by_key(name_at);
            indexes
        });
        let from = &sorted[sorted.partition_point(|index| name_at(index) < name)..];
        &from[..from.iter().take_while(|index| name_at(index) == name).count()]
    }

    /// The map that holds `key`, and the key's index in it.
    pub(super) fn locate(&self, text: &str, key: &[String]) -> Result<(&Node, usize), Error> {
        let (name, parents) = key.split_last().ok_or_else(Error::no_key)?;
        let parent = self.find(text, parents)?;
        let mut matches = parent.named(name).iter().copied();
        match (matches.next(), matches.next()) {
            (Some(index), None) => Ok((parent, index)),
            (_, Some(second)) => {
                let message = format!("`{}` is set more than once; keep one", key.join("."));
                Err(Error::at(text, parent.entries[second].start, message))
            }
            (None, None) => Err(Error::about(key, "comes from an alias; edit its anchor instead")),
        }
    }

    pub(super) fn find(&self, text: &str, key: &[String]) -> Result<&Node, Error> {
        if key.is_empty() {
            return Ok(self);
        }
        let (parent, index) = self.locate(text, key)?;
        Ok(&parent.entries[index].node)
    }
}

/// The parents of a key that is not empty, and its own name.
pub(super) fn split_key(key: &[String]) -> Result<(&[String], &str), Error> {
    let (name, parents) = key.split_last().ok_or_else(Error::no_key)?;
    Ok((parents, name))
}
