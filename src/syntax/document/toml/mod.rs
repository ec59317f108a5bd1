//! TOML. toml_edit only parses: printing through it would change line endings and regroup dotted keys.

mod read;
mod write;

use std::sync::Arc;

use write::INLINE;
pub(super) use write::as_stored;

use super::flow::{Comments, Flow};
use super::sections::{Statement, Statements};
use super::syntax::{Edit, Insertion, New, Node, Spelling, Syntax, split_key};
use super::text::{self, Splice};
use super::{Error, Value};

pub(super) fn read(text: &str) -> Result<(Value, Arc<dyn Syntax>), Error> {
    let (value, statements) = read::read(text)?;
    Ok((value, Arc::new(Toml { statements: Statements::new(statements) })))
}

fn flow<'a>(text: &'a str, node: &'a Node) -> Flow<'a> {
    Flow { text, node, comments: Comments::Hash }
}

struct Toml {
    statements: Statements,
}

/// The new value as sections, if that is how it is written.
fn as_sections(key: &[String], new: New) -> Option<String> {
    match new.spelling {
        Some(Spelling::Lines(lines)) => lines.starts_with('[').then(|| lines.clone()),
        Some(Spelling::Value(_)) => None,
        None => write::is_sections(new.value).then(|| write::sections(key, new.value)),
    }
}

fn as_inline(new: New) -> String {
    // A page of text keeps its lines, so that people can read its diff.
    let is_page = |text: &&str| text.lines().nth(2).is_some() && !text.contains('\r');
    let page = |value: &Value| Some(toml_edit::Value::from(value.as_str().filter(is_page)?).to_string());
    new.spelled_or(|value| page(value).unwrap_or_else(|| INLINE.value(value)))
}

fn member_section(key: &[String], value: &Value) -> Result<String, Error> {
    if !value.is_object() {
        return Err(Error::about(key, "is a list of `[[tables]]`, so its members must be maps"));
    }
    Ok(write::sections(key, &Value::Array(vec![value.clone()])))
}

impl Toml {
    /// The innermost inline value on the way to `key`, and the part of the key below it.
    fn inline<'k>(&self, key: &'k [String]) -> Option<(&Node, &'k [String])> {
        let is_on_the_way = |statement: &&Statement| {
            !statement.is_header && statement.member.is_none() && key.starts_with(&statement.path)
        };
        let mut outermost = (1..=key.len()).filter_map(|length| self.statements.first_under(&key[..length]));
        let statement = outermost.find(is_on_the_way)?;
        let (mut node, mut rest) = (&statement.node, &key[statement.path.len()..]);
        while let Some((entry, length)) = (1..=rest.len()).find_map(|length| {
            let name = write::dotted(&rest[..length]);
            Some((&node.entries[*node.named(&name).first()?], length))
        }) {
            (node, rest) = (&entry.node, &rest[length..]);
        }
        Some((node, rest))
    }

    /// The value that follows `key =`, if it is written so.
    fn assigned(&self, key: &[String]) -> Option<&Node> {
        self.inline(key).filter(|(_, rest)| rest.is_empty()).map(|(node, _)| node)
    }

    /// The inline table that holds `key`, and the dotted name that the key has there.
    fn inline_parent(&self, key: &[String]) -> Option<(&Node, String)> {
        let (node, rest) = self.inline(key.split_last()?.1)?;
        Some((node, write::dotted(&key[key.len() - rest.len() - 1..])))
    }

    /// The statements of one of the `[[tables]]` at `key`.
    fn member(&self, key: &[String], index: usize) -> &[usize] {
        let (all, member) = (self.statements.under(key), |&at: &usize| self.statements.all[at].member);
        let from = &all[all.partition_point(|at| member(at) < Some(index))..];
        &from[..from.partition_point(|at| member(at) == Some(index))]
    }

    /// A table that only its sub-tables imply gets its header below them when it gains a key.
    /// Such a header goes again with its last key.
    fn late_header(&self, text: &str, chosen: &[usize], parent: &[String]) -> Option<usize> {
        let header = chosen.first()?.checked_sub(1)?;
        let statement = &self.statements.all[header];
        let family = self.statements.under(parent);
        let is_spent = statement.is_header
            && statement.path == parent
            && chosen.iter().all(|&index| text::ends_line(text, self.statements.all[index].node.range.end))
            && family.first().is_some_and(|&first| first < header)
            && self.statements.in_text(text).assignments(family, parent).eq(chosen.iter().copied())
            && text::is_blank(&text[statement.node.range.end..self.statements.all[header + 1].start]);
        is_spent.then_some(header)
    }
}

impl Syntax for Toml {
    fn insert(&self, text: &str, key: &[String], new: New, place: Insertion) -> Edit {
        if let Some((node, name)) = self.inline_parent(key) {
            let entry = format!("{name} = {}", as_inline(new));
            return Ok(flow(text, node).insert_inline(place.index(node), &entry));
        }
        let (parent, _) = split_key(key)?;
        let sections = self.statements.in_text(text);
        if let Some(lines) = as_sections(key, new) {
            return Ok(vec![sections.add_section(parent, place, &lines)]);
        }
        let line = |beside: Option<&Statement>| {
            let depth = beside.map_or(parent.len(), |beside| beside.section_depth);
            let indent = beside.map_or("", |beside| text::indent(text, beside.start));
            let is_tight = beside.is_some_and(|beside| text[..beside.node.range.start].ends_with('='));
            let assign = if is_tight { "=" } else { " = " };
            format!("{indent}{}{assign}{}", write::dotted(&key[depth..]), as_inline(new))
        };
        let with_header = || {
            sections.add_section(
                parent,
                Insertion::Last,
                &format!("[{}]\n{}", write::dotted(parent), line(None)),
            )
        };
        Ok(vec![sections.add_key(parent, place, line).unwrap_or_else(with_header)])
    }

    fn replace(&self, text: &str, key: &[String], new: New) -> Result<Option<Vec<Splice>>, Error> {
        if let Some(node) = self.assigned(key) {
            let was_sections = matches!(new.spelling, Some(Spelling::Lines(_)));
            return Ok((!was_sections).then(|| vec![Splice::replace(node.range.clone(), as_inline(new))]));
        }
        let chosen = self.statements.under(key);
        let is_section = chosen.first().is_some_and(|&first| self.statements.all[first].is_header);
        let lines = as_sections(key, new).filter(|_| is_section);
        Ok(lines.map(|lines| self.statements.in_text(text).replace(chosen, &lines)))
    }

    fn remove(&self, text: &str, key: &[String]) -> Edit {
        if let Some((node, name)) = self.inline_parent(key) {
            let is_under = |&index: &usize| {
                let below = node.entries[index].name.strip_prefix(&name);
                below.is_some_and(|below| below.is_empty() || below.starts_with('.'))
            };
            let indexes: Vec<usize> = (0..node.entries.len()).filter(is_under).collect();
            return Ok(flow(text, node).remove(&indexes));
        }
        let mut chosen = self.statements.under(key).to_vec();
        if let Some(header) = self.late_header(text, &chosen, split_key(key)?.0) {
            chosen.insert(0, header);
        }
        Ok(self.statements.in_text(text).remove(&chosen))
    }

    fn insert_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit {
        if let Some(node) = self.assigned(key) {
            return Ok(flow(text, node).insert_inline(index, &INLINE.value(value)));
        }
        let (sections, lines) = (self.statements.in_text(text), member_section(key, value)?);
        let before = self.member(key, index).first().map(|&next| sections.section_before(next, &lines));
        let after = || self.statements.under(key).last().map(|&last| sections.section_after(last, &lines));
        Ok(before.or_else(after).into_iter().collect())
    }

    fn replace_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit {
        Ok(match self.assigned(key) {
            Some(node) => vec![Splice::replace(node.entries[index].range(), INLINE.value(value))],
            None => {
                self.statements.in_text(text).replace(self.member(key, index), &member_section(key, value)?)
            }
        })
    }

    fn remove_member(&self, text: &str, key: &[String], index: usize) -> Edit {
        Ok(match self.assigned(key) {
            Some(node) => flow(text, node).remove(&[index]),
            None => self.statements.in_text(text).remove(self.member(key, index)),
        })
    }

    fn spelling(&self, text: &str, key: &[String]) -> Option<Spelling> {
        if let Some(node) = self.assigned(key) {
            return Some(Spelling::Value(text[node.range.clone()].to_owned()));
        }
        let chosen = self.statements.under(key);
        let is_section = self.statements.all[*chosen.first()?].is_header;
        is_section.then(|| Spelling::Lines(self.statements.in_text(text).spelling(chosen)))
    }

    fn is_section(&self, value: &Value) -> bool {
        write::is_sections(value)
    }

    fn has_comment(&self, text: &str, key: &[String]) -> bool {
        let sections = self.statements.in_text(text);
        match self.assigned(key) {
            Some(node) => flow(text, node).has_comment(),
            None => self.statements.under(key).iter().any(|&header| sections.has_comment(header)),
        }
    }
}
