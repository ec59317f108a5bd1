//! The text of a shared file while it is edited, with keys, members and blocks behind one interface.

use std::collections::HashMap;
use std::ops::Range;

use crate::base::digest::Digest;
use crate::engine::model::{Slot, StoredValue, identity};
use crate::syntax::document::block::{self, Comment};
use crate::syntax::document::{Document, Error, Format, Value, value_digest};

type Result<T> = std::result::Result<T, Error>;

/// A member of a list, by its hash and the identities that it answers to.
struct ListMember {
    hash: Digest,
    identities: Vec<Digest>,
    index: usize,
    /// Set if it stands for only some hooks of a group: their range, and a group of just those.
    share: Option<(Range<usize>, Value)>,
}

pub(crate) struct Draft {
    /// The file's text. It is out of date while there is a parsed document.
    text: String,
    document: Option<(Format, Document)>,
    comment: Comment,
    /// The lists that have been looked at since the last edit.
    lists: HashMap<Vec<String>, Vec<ListMember>>,
}

/// What is in a place, and for a member, where in its list.
pub(crate) struct SlotContent {
    pub held: StoredValue,
    pub hash: Digest,
    pub at: Option<Position>,
}

#[derive(Clone)]
pub(crate) enum Position {
    /// In the place of these hooks of the group at this index.
    Among(usize, Range<usize>),
    /// In the place of the member at this index.
    Over(usize),
    /// For a member: before this index, or else last.
    New(Option<usize>),
}

impl Draft {
    pub fn new(text: &str, file_name: &str) -> Self {
        Self {
            text: text.to_owned(),
            document: None,
            comment: Comment::for_file_name(file_name),
            lists: HashMap::new(),
        }
    }

    pub fn text(&self) -> &str {
        self.document.as_ref().map_or(&self.text, |(_, document)| document.text())
    }

    pub fn document(&mut self, format: Format) -> Result<&mut Document> {
        let document = match self.document.take_if(|(parsed_as, _)| *parsed_as == format) {
            Some((_, document)) => document,
            None => Document::parse(format, self.text())?,
        };
        Ok(&mut self.document.insert((format, document)).1)
    }

    /// Reads what a slot holds. If several members match, the best by `rank` wins, and `None` rules one out.
    pub fn read(
        &mut self,
        slot: &Slot,
        format: Option<Format>,
        rank: impl Fn(Digest) -> Option<u8>,
    ) -> Result<Option<SlotContent>> {
        let (held, at) = match (slot, format) {
            (Slot::Block(name), _) => (block::get(self.text(), name)?.map(StoredValue::Block), None),
            (Slot::Member(key, wanted), Some(format)) => {
                let candidates =
                    self.index(key, format)?.iter().filter(|member| member.identities.contains(wanted));
                // Some hooks of a group count only if they are exactly what is looked for.
                let ranked = candidates.filter_map(|member| {
                    Some((rank(member.hash).filter(|rank| *rank > 0 || member.share.is_none())?, member))
                });
                let best = ranked.max_by_key(|(rank, member)| (*rank, member.share.is_none(), member.index));
                match best.map(|(_, member)| (member.index, member.share.clone())) {
                    Some((index, Some((share, group)))) => {
                        (Some(StoredValue::Member(group)), Some(Position::Among(index, share)))
                    }
                    Some((index, None)) => {
                        let member = self.document(format)?.members(key).unwrap_or_default()[index].clone();
                        (Some(StoredValue::Member(member)), Some(Position::Over(index)))
                    }
                    None => (None, None),
                }
            }
            (_, Some(format)) => (
                self.document(format)?.get(slot.key()).map(|value| StoredValue::Key(value.clone().into())),
                None,
            ),
            (_, None) => (None, None),
        };
        Ok(held.map(|held| SlotContent { hash: held.digest(), held, at }))
    }

    fn index(&mut self, key: &[String], format: Format) -> Result<&[ListMember]> {
        if !self.lists.contains_key(key) {
            let mut members = Vec::new();
            for (index, whole) in self.document(format)?.members(key).unwrap_or_default().iter().enumerate() {
                for share in identity::shares(key, whole).into_iter().map(Some).chain([None]) {
                    let member = share.as_ref().map_or(whole, |(_, group)| group);
                    members.push(ListMember {
                        hash: value_digest(member),
                        identities: identity::all(key, member),
                        index,
                        share,
                    });
                }
            }
            self.lists.insert(key.to_vec(), members);
        }
        Ok(&self.lists[key])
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
                self.document(format)?.excerpt(key).map_or(content.held.clone(), StoredValue::Key)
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
        self.lists.clear();
        let key = slot.key();
        let Some(format) = format else {
            self.text = match held {
                Some(StoredValue::Block(body)) => block::set(self.text(), self.comment, &key[0], body)?,
                _ => block::remove(self.text(), &key[0])?,
            };
            self.document = None;
            return Ok(());
        };
        let document = self.document(format)?;
        match (held, at) {
            (_, Position::Among(index, share)) => {
                let new =
                    held.and_then(|held| if let StoredValue::Member(new) = held { Some(new) } else { None });
                let group =
                    identity::with_share(&document.members(key).unwrap_or_default()[index], share, new);
                document.replace_member(key, index, &group)
            }
            (Some(StoredValue::Key(excerpt)), _) => document.restore(key, excerpt),
            (Some(StoredValue::Member(member)), Position::Over(index)) => {
                document.replace_member(key, index, member)
            }
            (Some(StoredValue::Member(member)), Position::New(index)) => {
                let length = document.members(key).map_or(0, <[Value]>::len);
                document.insert_member(key, index.filter(|index| *index < length), member)
            }
            (_, Position::Over(index)) => document.remove_member(key, index),
            (_, Position::New(_)) => document.remove(key),
        }
    }

    /// The outermost part of the slot's key that is taken by a value of the wrong type.
    pub fn obstruction(&mut self, slot: &Slot, format: Format) -> Result<Option<Vec<String>>> {
        let (document, key) = (self.document(format)?, slot.key());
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
