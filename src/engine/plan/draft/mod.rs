//! The text of a shared file while it is edited, with keys, members and blocks behind one interface.

mod list;
mod pending;

pub(crate) use list::Position;
use pending::Pending;

use crate::base::digest::Digest;
use crate::engine::model::{Slot, StoredValue};
use crate::syntax::document::block::{self, Comment};
use crate::syntax::document::{Document, Error, Format, Value};

type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Draft {
    /// The file's text. It is out of date while there is a parsed document.
    text: String,
    parsed: Option<Pending>,
    comment: Comment,
}

/// What is in a place, and for a member, where in its list.
pub(crate) struct SlotContent {
    pub held: StoredValue,
    pub hash: Digest,
    pub at: Option<Position>,
}

impl Draft {
    pub fn new(text: &str, file_name: &str) -> Self {
        Self { text: text.to_owned(), parsed: None, comment: Comment::for_file_name(file_name) }
    }

    pub fn text(&mut self) -> Result<&str> {
        match &mut self.parsed {
            Some(parsed) => Ok(parsed.whole()?.text()),
            None => Ok(&self.text),
        }
    }

    fn parsed(&mut self, format: Format) -> Result<&mut Pending> {
        let parsed = match self.parsed.take_if(|parsed| parsed.format == format) {
            Some(parsed) => parsed,
            None => Pending::parse(format, self.text()?)?,
        };
        Ok(self.parsed.insert(parsed))
    }

    /// The document, to be asked about `key` and what lies under it. Elsewhere it may lag behind the edits.
    pub fn at(&mut self, key: &[String], format: Format) -> Result<&Document> {
        self.parsed(format)?.at(key)
    }

    pub fn get(&mut self, key: &[String], format: Format) -> Result<Option<&Value>> {
        Ok(self.at(key, format)?.get(key))
    }

    pub fn has(&mut self, key: &[String], format: Format) -> Result<bool> {
        self.parsed(format)?.has(key)
    }

    /// Reads what a slot holds. If several members match, the best by `rank` wins, and `None` rules one out.
    pub fn read(
        &mut self,
        slot: &Slot,
        format: Option<Format>,
        rank: impl Fn(Digest) -> Option<u8>,
    ) -> Result<Option<SlotContent>> {
        let (held, at) = match (slot, format) {
            (Slot::Block(name), _) => (block::get(self.text()?, name)?.map(StoredValue::Block), None),
            (Slot::Member(key, wanted), Some(format)) => {
                let found = self.parsed(format)?.list(key)?.find(wanted, rank);
                found.map(|(member, at)| (StoredValue::Member(member), at)).unzip()
            }
            (_, Some(format)) => {
                (self.get(slot.key(), format)?.map(|value| StoredValue::Key(value.clone().into())), None)
            }
            (_, None) => (None, None),
        };
        Ok(held.map(|held| SlotContent { hash: held.digest(), held, at }))
    }

    /// A key's value together with its spelling and position, so that it can be put back as it was.
    pub fn stored_value(
        &mut self,
        content: &SlotContent,
        key: &[String],
        format: Option<Format>,
    ) -> Result<StoredValue> {
        Ok(match (&content.held, format) {
            (StoredValue::Key(_), Some(format)) => {
                self.at(key, format)?.excerpt(key).map_or(content.held.clone(), StoredValue::Key)
            }
            (held, _) => held.clone(),
        })
    }

    /// Puts `held` in a place, or with `None` empties it.
    pub fn put(
        &mut self,
        slot: &Slot,
        format: Option<Format>,
        held: Option<&StoredValue>,
        at: Position,
    ) -> Result<()> {
        let (key, comment) = (slot.key(), self.comment);
        let Some(format) = format else {
            self.text = match held {
                Some(StoredValue::Block(body)) => block::set(self.text()?, comment, &key[0], body)?,
                _ => block::remove(self.text()?, &key[0])?,
            };
            self.parsed = None;
            return Ok(());
        };
        let parsed = self.parsed(format)?;
        match (held, slot) {
            (Some(StoredValue::Key(excerpt)), _) => parsed.put_key(key, Some(excerpt)),
            (Some(StoredValue::Member(member)), _) => parsed.put_member(key, at, Some(member)),
            (_, Slot::Member(..)) => parsed.put_member(key, at, None),
            _ => parsed.put_key(key, None),
        }
    }

    /// The outermost part of the slot's key that is taken by a value of the wrong type.
    pub fn obstruction(&mut self, slot: &Slot, format: Format) -> Result<Option<Vec<String>>> {
        let key = slot.key();
        let document = self.parsed(format)?.around(key)?;
        let is_taken = |prefix: &[String]| {
            document.get(prefix).is_some_and(|value| format != Format::Yaml || !value.is_null())
        };
        let blocks_map =
            |prefix: &&[String]| is_taken(prefix) && !document.get(prefix).is_some_and(Value::is_object);
        let outer = (1..key.len()).map(|length| &key[..length]).find(blocks_map);
        let blocks_list =
            matches!(slot, Slot::Member(..)) && is_taken(key) && document.members(key).is_none();
        Ok(outer.or(blocks_list.then_some(key)).map(<[String]>::to_vec))
    }
}
