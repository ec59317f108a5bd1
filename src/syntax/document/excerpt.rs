//! Remembering a value well enough to put it back as its author wrote it.

use std::collections::HashMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::syntax::{Insertion, New, Spelling};
use super::text::{self, Splice};
use super::value::{self, Change};
use super::{Document, Error, Value};

/// Bytes on each side of a removal that must be unchanged for it to be undone exactly.
const CONTEXT: usize = 16;

/// A displaced value. Ledgers store this, so its fields are a promise; all but `value` are hints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub value: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spelling: Option<Spelling>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    position: Option<Position>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    removal: Option<Removal>,
}

impl From<Value> for Excerpt {
    fn from(value: Value) -> Self {
        Self { value, spelling: None, position: None, removal: None }
    }
}

impl Excerpt {
    pub(super) fn spelling(&self) -> Option<&Spelling> {
        self.spelling.as_ref()
    }

    pub(super) fn place(&self) -> Insertion<'_> {
        match &self.position {
            Some(Position::First) => Insertion::First,
            Some(Position::After(name)) => Insertion::After(name),
            None => Insertion::Last,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Position {
    First,
    After(String),
}

/// What removing the key takes out, and the window of remaining text in which that happens.
/// The window is kept as a hash, since it shows parts of other values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Removal {
    /// Bytes before, in and after the window.
    lengths: [usize; 3],
    hash: String,
    /// Each piece of text, with its offset in the window.
    pieces: Vec<(usize, String)>,
}

fn hash(window: &[u8]) -> String {
    blake3::hash(window).to_hex()[..16].to_owned()
}

impl Removal {
    fn record(text: &str, mut deletions: Vec<Splice>) -> Option<Self> {
        deletions.sort_by_key(|deletion| deletion.range.start);
        let start = deletions.first()?.range.start.saturating_sub(CONTEXT);
        let (mut window, mut pieces, mut done) = (Vec::new(), Vec::new(), start);
        for Splice { range, .. } in deletions {
            let range = range.start.max(done)..range.end.max(done);
            window.extend(text.as_bytes().get(done..range.start)?);
            done = range.end;
            pieces.push((window.len(), text.get(range)?.to_owned()));
        }
        let end = text.len().min(done + CONTEXT);
        window.extend(&text.as_bytes()[done..end]);
        Some(Self { lengths: [start, window.len(), text.len() - end], hash: hash(&window), pieces })
    }

    /// Works if the text has since changed on at most one side of the window.
    fn undo(&self, text: &str) -> Option<String> {
        let [before, length, after] = self.lengths;
        let from_end = text.len().checked_sub(length.saturating_add(after));
        let is_window = |&start: &usize| {
            let window = text.as_bytes().get(start..start.saturating_add(length));
            window.is_some_and(|window| hash(window) == self.hash)
        };
        let start = [Some(before), from_end].into_iter().flatten().find(is_window)?;
        let insert = |(offset, piece): &(usize, String)| Splice::insert(start.saturating_add(*offset), piece);
        text::spliced(text, self.pieces.iter().map(insert).collect())
    }
}

/// For the maps that have been asked about, the key that comes before each key.
#[derive(Default)]
pub(super) struct Order(Mutex<HashMap<Vec<String>, HashMap<String, String>>>);

impl Order {
    fn previous(&self, root: &Value, parent: &[String], name: &str) -> Option<Option<String>> {
        let names = value::get(root, parent)?.as_object()?.keys().cloned();
        let mut maps = self.0.lock().ok()?;
        let before =
            maps.entry(parent.to_vec()).or_insert_with(|| names.clone().skip(1).zip(names).collect());
        Some(before.get(name).cloned())
    }
}

impl Document {
    pub(crate) fn excerpt(&self, key: &[String]) -> Option<Excerpt> {
        let key = &self.syntax.as_written(key);
        let value = self.get(key)?.clone();
        let Some((name, parents)) = key.split_last() else {
            return Some(value.into());
        };
        let previous = self.order.previous(&self.value, parents, name)?;
        let deletions = self.syntax.remove(self.body(), key).ok();
        Some(Excerpt {
            value,
            spelling: self.syntax.spelling(self.body(), key),
            position: Some(previous.map_or(Position::First, Position::After)),
            removal: deletions.and_then(|deletions| Removal::record(self.body(), deletions)),
        })
    }

    /// Puts the value back as faithfully as the file still allows: byte for byte, or in its own
    /// spelling beside its old neighbour, or as a plain `set`.
    pub(crate) fn restore(&mut self, key: &[String], excerpt: &Excerpt) -> Result<(), Error> {
        let key = &self.syntax.as_written(key);
        if let Some(body) = self.undone(key, excerpt)
            && self.commit_body(&body, &[(key, Change::Set(&excerpt.value))]).is_ok()
        {
            return Ok(());
        }
        let new = New { value: &excerpt.value, spelling: excerpt.spelling() };
        if new.spelling.is_some() && self.put(key, new, excerpt.place()).is_ok() {
            return Ok(());
        }
        self.set(key, &excerpt.value)
    }

    fn undone(&self, key: &[String], excerpt: &Excerpt) -> Option<String> {
        let removal = excerpt.removal.as_ref()?;
        let deletions = match self.get(key) {
            Some(_) => self.syntax.remove(self.body(), key).ok()?,
            None => Vec::new(),
        };
        removal.undo(&text::spliced(self.body(), deletions)?)
    }
}
