//! Lossless edits of shared documents.
//!
//! Each format reads text into a value and the byte ranges behind it, and answers an edit with
//! splices. Nothing is serialised twice, so bytes outside the splices cannot change. The spliced
//! text is read again, and is kept only if it holds exactly the expected value.

mod batch;
pub(crate) mod block;
mod error;
mod excerpt;
mod flow;
mod format;
mod ini;
mod json;
mod outline;
mod sections;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod toml;
mod value;
mod yaml;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use batch::Edit;
pub(crate) use error::Error;
pub(crate) use excerpt::Excerpt;
pub(crate) use format::Format;
pub(crate) use outline::{Outline, Wanted};
pub(crate) use serde_json::Value;
pub(crate) use value::value_digest;

use syntax::{Insertion, New, Syntax};
use text::Splice;
use value::Change;

/// The text of a settings file and the map that it holds. A failed edit leaves it as it was.
#[derive(Clone)]
pub(crate) struct Document {
    format: Format,
    text: String,
    value: Value,
    syntax: Arc<dyn Syntax>,
    order: Arc<excerpt::Order>,
}

impl Document {
    /// Text that is empty or holds only comments is an empty map.
    pub(crate) fn parse(format: Format, text: &str) -> Result<Self, Error> {
        let (value, syntax) =
            format.read(text::split_bom(text).1).map_err(|error| error.with_unseen_cause(text))?;
        Ok(Self { format, text: text.to_owned(), value, syntax, order: Arc::default() })
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Always an object.
    pub(crate) fn value(&self) -> &Value {
        &self.value
    }

    pub(crate) fn get(&self, key: &[String]) -> Option<&Value> {
        value::get(&self.value, &self.syntax.as_written(key))
    }

    /// The key in the file's own letter case, where the format ignores case.
    pub(crate) fn as_written<'k>(&self, key: &'k [String]) -> Cow<'k, [String]> {
        self.syntax.as_written(key)
    }

    /// The list at `key`. Unlike `get`, this knows that INI cannot tell a list of one from a
    /// single value, and that a bare `key:` in YAML is a list with nothing in it yet.
    pub(crate) fn members(&self, key: &[String]) -> Option<&[Value]> {
        match (self.get(key)?, self.format) {
            (Value::Array(members), _) => Some(members),
            (Value::Null, Format::Yaml) => Some(&[]),
            (single @ Value::String(_), Format::Ini) => Some(std::slice::from_ref(single)),
            _ => None,
        }
    }

    /// Replaces the value in place, or adds it as the last key of its map, making missing parents.
    pub(crate) fn set(&mut self, key: &[String], value: &Value) -> Result<(), Error> {
        let value = self.format.as_stored(key, value)?;
        if self.get(key) == Some(&value) {
            return Ok(());
        }
        self.put(key, New::plain(&value), Insertion::Last)
    }

    /// Comments inside the value go with it; all others stay.
    pub(crate) fn remove(&mut self, key: &[String]) -> Result<(), Error> {
        let key = &self.syntax.as_written(key);
        if key.is_empty() {
            return Err(Error::no_key());
        }
        if self.get(key).is_none() {
            return Ok(());
        }
        let splices = self.syntax.remove(self.body(), key)?;
        self.commit(splices, key, Change::Remove)
    }

    /// Appends when `index` is `None` or past the end, and makes the list and its parents.
    pub(crate) fn insert_member(
        &mut self,
        key: &[String],
        index: Option<usize>,
        value: &Value,
    ) -> Result<(), Error> {
        let key = &self.syntax.as_written(key);
        if self.get(key).is_none() {
            return self.set(key, &Value::Array(vec![value.clone()]));
        }
        let mut members = self.list(key)?.to_vec();
        let index = index.map_or(members.len(), |index| index.min(members.len()));
        let value = self.format.member_as_stored(key, value)?;
        let splices = self.syntax.insert_member(self.body(), key, index, &value)?;
        members.insert(index, value);
        self.commit(splices, key, Change::Members(members))
    }

    pub(crate) fn replace_member(
        &mut self,
        key: &[String],
        index: usize,
        value: &Value,
    ) -> Result<(), Error> {
        let key = &self.syntax.as_written(key);
        let mut members = self.list_with(key, index)?.to_vec();
        let value = self.format.member_as_stored(key, value)?;
        if members[index] == value {
            return Ok(());
        }
        let splices = self.syntax.replace_member(self.body(), key, index, &value)?;
        members[index] = value;
        self.commit(splices, key, Change::Members(members))
    }

    /// An emptied `[]` stays. An emptied YAML block list leaves a bare `key:`, and a list that was
    /// only its lines (`[[table]]`, `key[]=`) is gone with the last of them.
    pub(crate) fn remove_member(&mut self, key: &[String], index: usize) -> Result<(), Error> {
        let key = &self.syntax.as_written(key);
        let mut members = self.list_with(key, index)?.to_vec();
        let splices = self.syntax.remove_member(self.body(), key, index)?;
        members.remove(index);
        self.commit(splices, key, Change::Members(members))
    }

    /// Whether `key` holds no value and no comment, so that removing it loses nothing.
    /// The empty key asks this of the whole file.
    pub(crate) fn is_vacant(&self, key: &[String]) -> bool {
        let key = &self.syntax.as_written(key);
        let is_empty = self.get(key).is_some_and(|found| value::is_empty(found) || self.is_bare(found));
        if key.is_empty() {
            let is_frame = |c: char| c.is_whitespace() || "{}-.".contains(c);
            return is_empty && self.body().chars().all(is_frame);
        }
        is_empty && !self.syntax.has_comment(self.body(), key)
    }

    /// The text that byte ranges refer to.
    fn body(&self) -> &str {
        text::split_bom(&self.text).1
    }

    /// YAML's `key:`, which may become a map or a list.
    fn is_bare(&self, value: &Value) -> bool {
        self.format == Format::Yaml && value.is_null()
    }

    fn list(&self, key: &[String]) -> Result<&[Value], Error> {
        self.members(key).ok_or_else(|| Error::about(key, "is not a list"))
    }

    fn list_with(&self, key: &[String], index: usize) -> Result<&[Value], Error> {
        let members = self.list(key)?;
        if index >= members.len() {
            return Err(Error::about(key, &format!("has no member {}", index + 1)));
        }
        Ok(members)
    }

    fn put(&mut self, key: &[String], new: New, place: Insertion) -> Result<(), Error> {
        let key = &self.syntax.as_written(key);
        if key.is_empty() {
            return Err(Error::no_key());
        }
        let splices = if self.get(key).is_some() {
            match self.syntax.replace(self.body(), key, new)? {
                Some(splices) => splices,
                None => return self.put_elsewhere(key, new),
            }
        } else {
            self.insertion(key, new, place)?
        };
        self.commit(splices, key, Change::Set(new.value))
    }

    /// For a value that cannot stand where the old one did, such as a number in place of a `[table]`.
    fn put_elsewhere(&mut self, key: &[String], new: New) -> Result<(), Error> {
        let mut edited = self.clone();
        edited.remove(key)?;
        edited.put(key, new, Insertion::Last)?;
        *self = edited;
        Ok(())
    }

    fn insertion(&self, key: &[String], new: New, place: Insertion) -> Result<Vec<Splice>, Error> {
        let mut parent = &self.value;
        let mut depth = 0;
        while let Some(child) = key.get(depth).and_then(|name| parent.get(name)) {
            parent = child;
            depth += 1;
        }
        if !parent.is_object() && !self.is_bare(parent) {
            return Err(Error::about(&key[..depth], "is not a map, so it cannot hold keys"));
        }
        let (outermost, missing) = key.split_at(depth + 1);
        if missing.is_empty() {
            return self.syntax.insert(self.body(), key, new, place);
        }
        let nested = value::nest(missing, new.value);
        self.syntax.insert(self.body(), outermost, New::plain(&nested), Insertion::Last)
    }

    fn commit(&mut self, splices: Vec<Splice>, key: &[String], change: Change) -> Result<(), Error> {
        let changes = [(key, change)];
        // A new line belongs outside a marked block, if it means the same there.
        if let [splice] = &splices[..]
            && splice.range.is_empty()
            && self.format != Format::Json
        {
            for at in block::ways_out(self.body(), splice.range.start) {
                let body = [&self.body()[..at], &splice.text, &self.body()[at..]].concat();
                if self.commit_body(&body, &changes).is_ok() {
                    return Ok(());
                }
            }
        }
        let body = text::spliced(self.body(), splices).ok_or_else(|| self.refusal(key))?;
        self.commit_body(&body, &changes)
    }

    /// Takes `body` as the new text if it differs from the old by `changes` and nothing else.
    fn commit_body(&mut self, body: &str, changes: &[(&[String], Change)]) -> Result<(), Error> {
        let key = changes.first().map_or(&[][..], |(key, _)| key);
        self.format.check_size(body)?;
        let text = [text::split_bom(&self.text).0, body].concat();
        // A stray BOM must not become the file's first character, where it would stop being text.
        if text::split_bom(&text).1.len() != body.len() {
            return Err(self.refusal(key));
        }
        if self.reread_parent(body, changes).is_none() {
            let is_intended =
                |(new, _): &(Value, _)| value::explain(changes, 0, &self.value, new, self.format);
            let read = self.format.read(body).ok().filter(is_intended);
            (self.value, self.syntax) = read.ok_or_else(|| self.refusal(key))?;
        }
        (self.text, self.order) = (text, Arc::default());
        Ok(())
    }

    /// Checks and takes in a single change by reading only the nearest map around it, if the format can.
    fn reread_parent(&mut self, body: &str, changes: &[(&[String], Change)]) -> Option<()> {
        let [(key, _)] = changes else { return None };
        let depth = (1..key.len()).rfind(|&depth| self.get(&key[..depth]).is_some())?;
        let scope = &key[..depth];
        let parent = scope.iter().try_fold(&mut self.value, |value, name| value.get_mut(name))?;
        let accept = |new: &Value| value::explain(changes, depth, parent, new, self.format);
        *parent =
            Arc::get_mut(&mut self.syntax)?.reread(text::split_bom(&self.text).1, body, scope, &accept)?;
        Some(())
    }

    fn refusal(&self, key: &[String]) -> Error {
        Error::about(key, self.syntax.obstacle())
    }
}
