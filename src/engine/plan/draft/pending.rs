//! A parsed file, and the edits that wait to be made in it together.

use std::collections::{HashMap, HashSet};

use super::Result;
use super::list::{List, Position};
use crate::syntax::document::{Document, Edit, Excerpt, Format, Value};

/// Edits wait until someone asks about a key that one of them bears on. So no waiting key lies under another.
pub(super) struct Pending {
    pub format: Format,
    document: Document,
    /// The keys of the waiting edits, in the order of their first ones.
    order: Vec<Vec<String>>,
    keys: HashMap<Vec<String>, Edit>,
    /// The lists that have been looked at, changed or not.
    lists: HashMap<Vec<String>, List>,
    /// The parents of those keys, and whether something is to be put in each.
    parents: HashMap<Vec<String>, bool>,
    /// The lists that are to get a member.
    filled: HashSet<Vec<String>>,
}

impl Pending {
    pub fn parse(format: Format, text: &str) -> Result<Self> {
        let (order, keys, lists, parents, filled) = Default::default();
        Ok(Self { format, document: Document::parse(format, text)?, order, keys, lists, parents, filled })
    }

    /// The document with every edit made.
    pub fn whole(&mut self) -> Result<&Document> {
        self.write(|_, _| false)?;
        Ok(&self.document)
    }

    /// A document that is right about what `key` holds.
    pub fn at(&mut self, key: &[String]) -> Result<&Document> {
        let key = self.document.as_written(key);
        if self.lists.get(&*key).is_some_and(List::is_changed) {
            self.write_for(&key)?;
        }
        self.around(&key)
    }

    /// As [`Self::at`], but for the members of a list at `key` itself.
    pub fn around(&mut self, key: &[String]) -> Result<&Document> {
        let key = self.document.as_written(key);
        if self.parents.contains_key(&*key) || self.is_overwritten(&key) {
            self.write_for(&key)?;
        }
        Ok(&self.document)
    }

    /// Whether there is a value at `key`. A map or list that has only been emptied may still count.
    pub fn has(&mut self, key: &[String]) -> Result<bool> {
        let key = self.document.as_written(key);
        if self.is_overwritten(&key) {
            self.write_for(&key)?;
        }
        let is_to_be_made = self.parents.get(&*key) == Some(&true) || self.filled.contains(&*key);
        Ok(is_to_be_made || self.document.get(&key).is_some())
    }

    pub fn list(&mut self, key: &[String]) -> Result<&mut List> {
        self.around(key)?;
        let members = || List::new(key, self.document.members(key).unwrap_or_default());
        Ok(self.lists.entry(self.document.as_written(key).into_owned()).or_insert_with(members))
    }

    pub fn put_key(&mut self, key: &[String], excerpt: Option<&Excerpt>) -> Result<()> {
        let key = self.at(key)?.as_written(key).into_owned();
        self.note(&key, excerpt.is_some());
        self.keys.insert(key.clone(), excerpt.cloned().map_or(Edit::Remove, Edit::Put));
        self.order.push(key);
        Ok(())
    }

    pub fn put_member(&mut self, key: &[String], at: Position, member: Option<&Value>) -> Result<()> {
        self.list(key)?.put(at, member);
        let key = self.document.as_written(key).into_owned();
        self.note(&key, member.is_some());
        self.filled.extend(member.map(|_| key.clone()));
        self.order.push(key);
        Ok(())
    }

    fn note(&mut self, key: &[String], is_put: bool) {
        (0..key.len()).for_each(|length| *self.parents.entry(key[..length].to_vec()).or_default() |= is_put);
    }

    /// Whether an edit waits for `key` as a whole, or for something that holds it.
    fn is_overwritten(&self, key: &[String]) -> bool {
        self.keys.contains_key(key)
            || (1..key.len()).map(|length| &key[..length]).any(|parent| {
                self.keys.contains_key(parent) || self.lists.get(parent).is_some_and(List::is_changed)
            })
    }

    /// Makes the edits, but for other lists whose gaps may yet be filled.
    fn write_for(&mut self, key: &[String]) -> Result<()> {
        self.write(|other, list| list.has_inner_gap() && !other.starts_with(key) && !key.starts_with(other))
    }

    fn write(&mut self, can_wait: impl Fn(&[String], &List) -> bool) -> Result<()> {
        let (mut lists, mut batch) = (std::mem::take(&mut self.lists), Vec::new());
        self.parents.clear();
        self.filled.clear();
        for key in std::mem::take(&mut self.order) {
            match (self.keys.remove(&key), lists.remove(&key)) {
                (Some(edit), _) => batch.push((key, edit)),
                (_, Some(list)) if can_wait(&key, &list) => {
                    self.note(&key, false);
                    self.lists.insert(key.clone(), list);
                    self.order.push(key);
                }
                (_, Some(list)) => batch.push((key, list.into_edit())),
                (None, None) => {}
            }
        }
        self.document.edit_all(&batch)
    }
}
