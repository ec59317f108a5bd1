//! INI, as npm, git and pip write it. A statement's entries are its values, one for each line.

mod dialect;
mod read;

use std::borrow::Cow;
use std::sync::Arc;

use dialect::Dialect;
pub(super) use dialect::as_stored;

use super::sections::{Statement, Statements};
use super::syntax::{Edit, Insertion, New, Spelling, Syntax, split_key};
use super::text::{self, Splice};
use super::value::join;
use super::{Error, Value};

const CONTINUATION: &str = "    ";

pub(super) fn read(text: &str) -> Result<(Value, Arc<dyn Syntax>), Error> {
    let (value, statements, names) = read::read(text)?;
    Ok((value, Arc::new(Ini { statements: Statements::new(statements), names })))
}

struct Ini {
    statements: Statements,
    names: read::Names,
}

/// How to write a key in one section.
struct Formatting<'t> {
    dialect: Dialect,
    indent: &'t str,
    assign: &'static str,
}

impl Formatting<'_> {
    fn scalar(&self, value: &Value) -> String {
        self.dialect.write(value.as_str().unwrap_or_default())
    }

    fn line(&self, name: &str, value: &Value) -> String {
        format!("{name}{}{}", self.assign, self.scalar(value)).trim_end().to_owned()
    }

    /// The lines of a key, without the first one's indentation.
    fn lines(&self, name: &str, value: &Value) -> String {
        let Value::Array(members) = value else {
            return self.line(name, value);
        };
        let next_line = format!("\n{}", self.indent);
        match self.dialect {
            Dialect::Npm => {
                join(members.iter().map(|member| self.line(&format!("{name}[]"), member)), &next_line)
            }
            Dialect::Git => join(members.iter().map(|member| self.line(name, member)), &next_line),
            Dialect::Python => {
                let lines = std::iter::once(self.line(name, &"".into()))
                    .chain(members.iter().map(|member| self.scalar(member)));
                join(lines, &(next_line + CONTINUATION))
            }
        }
    }
}

/// The sign between a statement's key and value, if it has both on one line.
fn assign(text: &str, statement: &Statement) -> Option<&'static str> {
    let value = statement.node.range.start;
    let mut signs = [" = ", "= ", "=", ": "]
        .into_iter()
        .filter(|_| !statement.is_header && !text::ends_line(text, value));
    signs.find(|sign| text[statement.start..value].ends_with(sign))
}

impl Ini {
    /// Taken from the key `beside` which a new one goes, or else from any key in a like place.
    fn habits<'t>(&self, text: &'t str, section: &[String], beside: Option<&Statement>) -> Formatting<'t> {
        let is_alike = |other: &&Statement| !other.is_header && other.section_depth == section.len();
        let first = self.statements.under(section).iter().map(|&at| &self.statements.all[at]).find(is_alike);
        let models = beside.into_iter().chain(first).chain(self.statements.all.iter().filter(is_alike));
        let indent_of = |model: &Statement| text::indent(text, model.start);
        let usual_indent = if Dialect::of(section.first(), "") == Dialect::Git { "\t" } else { "" };
        let indent = models.clone().next().map_or(usual_indent, indent_of);
        let dialect = Dialect::of(section.first(), first.map_or(indent, indent_of));
        let is_allowed = |sign: &&str| dialect == Dialect::Python || sign.contains('=');
        let usual_assign = if section.is_empty() { "=" } else { " = " };
        let assign = models.filter_map(|model| assign(text, model)).find(is_allowed).unwrap_or(usual_assign);
        Formatting { dialect, indent, assign }
    }

    fn lines(&self, text: &str, key: &[String], new: New, beside: Option<&Statement>) -> String {
        let (section, name) = (&key[..key.len() - 1], &key[key.len() - 1]);
        match (new.spelling, new.value) {
            (Some(Spelling::Lines(lines)), _) => lines.clone(),
            (_, Value::Object(map)) => {
                let habits = self.habits(text, key, None);
                let keys =
                    map.iter().map(|(name, value)| format!("{}{}", habits.indent, habits.lines(name, value)));
                join(std::iter::once(format!("[{name}]")).chain(keys), "\n")
            }
            (_, value) => self.habits(text, section, beside).lines(name, value),
        }
    }

    /// A member of the list at `key`, as its statement's index and its index among that one's entries.
    fn member(&self, key: &[String], index: usize) -> (usize, usize) {
        let (chosen, lines) =
            (self.statements.under(key), |at: usize| self.statements.all[at].node.entries.len());
        let mut left = index;
        for &statement in chosen {
            match left.checked_sub(lines(statement)) {
                Some(rest) => left = rest,
                None => return (statement, left),
            }
        }
        (0, 0)
    }
}

impl Syntax for Ini {
    fn insert(&self, text: &str, key: &[String], new: New, place: Insertion) -> Edit {
        let (section, _) = split_key(key)?;
        let sections = self.statements.in_text(text);
        if new.value.is_object() {
            return Ok(vec![sections.add_section(section, place, &self.lines(text, key, new, None))]);
        }
        let render = |beside| {
            self.habits(text, section, beside).indent.to_owned() + &self.lines(text, key, new, beside)
        };
        Ok(sections.add_key(section, place, render).into_iter().collect())
    }

    fn replace(&self, text: &str, key: &[String], new: New) -> Result<Option<Vec<Splice>>, Error> {
        let chosen = self.statements.under(key);
        let first = &self.statements.all[chosen[0]];
        if first.is_header != new.value.is_object() {
            return Ok(None);
        }
        let is_one_plain_line = chosen.len() == 1
            && first.node.entries.len() == 1
            && !text[first.start..first.node.range.start].contains("[]");
        if is_one_plain_line && new.spelling.is_none() && new.value.is_string() {
            return self.replace_member(text, key, 0, new.value).map(Some);
        }
        Ok(Some(self.statements.in_text(text).replace(chosen, &self.lines(text, key, new, Some(first)))))
    }

    fn remove(&self, text: &str, key: &[String]) -> Edit {
        Ok(self.statements.in_text(text).remove(self.statements.under(key)))
    }

    fn insert_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit {
        let (section, name) = split_key(key)?;
        let (statement, line) = self.member(key, index.saturating_sub(1));
        let is_repeated = self.statements.under(key).len() > 1;
        let statement = &self.statements.all[statement];
        let neighbour = statement.node.entries[line].range();
        let habits = self.habits(text, section, Some(statement));
        let new = if habits.dialect == Dialect::Python && !is_repeated {
            let last_line = text::indent(text, statement.node.range.end);
            let indent = if last_line == habits.indent {
                format!("{last_line}{CONTINUATION}")
            } else {
                last_line.to_owned()
            };
            if index == 0 {
                let line = format!("{}\n{indent}", habits.scalar(value));
                return Ok(vec![Splice::insert(
                    neighbour.start,
                    text::with_newlines(text, neighbour.start, &line),
                )]);
            }
            indent + &habits.scalar(value)
        } else {
            let brackets = if habits.dialect == Dialect::Npm { "[]" } else { "" };
            habits.indent.to_owned() + &habits.line(&format!("{name}{brackets}"), value)
        };
        let at = if index == 0 {
            text::line_start(text, statement.start)
        } else {
            text::next_line(text, neighbour.end)
        };
        Ok(vec![text::insert_lines(text, at, &new)])
    }

    fn replace_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit {
        let (statement, line) = self.member(key, index);
        let statement = &self.statements.all[statement];
        let range = statement.node.entries[line].range();
        let habits = self.habits(text, split_key(key)?.0, Some(statement));
        if !range.is_empty() {
            return Ok(vec![Splice::replace(range, habits.scalar(value))]);
        }
        let name = text[statement.range()].trim_end_matches([' ', '\t', '=', ':']);
        Ok(vec![Splice::replace(statement.range(), habits.line(name, value))])
    }

    fn remove_member(&self, text: &str, key: &[String], index: usize) -> Edit {
        let (statement, line) = self.member(key, index);
        let lines = &self.statements.all[statement].node.entries;
        let range = lines[line].range();
        Ok(match lines.get(line + 1) {
            _ if lines.len() == 1 => self.statements.in_text(text).remove(&[statement]),
            _ if text::starts_line(text, range.start) => vec![text::remove_lines(text, range)],
            // The next member moves up beside the key, unless that would take a comment away.
            Some(next) if text::is_blank(&text[range.end..next.start]) => {
                vec![Splice::delete(range.start..next.start)]
            }
            _ => vec![Splice::delete(range)],
        })
    }

    fn spelling(&self, text: &str, key: &[String]) -> Option<Spelling> {
        Some(Spelling::Lines(self.statements.in_text(text).spelling(self.statements.under(key))))
    }

    fn is_section(&self, value: &Value) -> bool {
        value.is_object()
    }

    fn has_comment(&self, text: &str, key: &[String]) -> bool {
        let sections = self.statements.in_text(text);
        self.statements.under(key).iter().any(|&header| sections.has_comment(header))
    }

    fn as_written<'k>(&self, key: &'k [String]) -> Cow<'k, [String]> {
        let is_top_key = key
            .get(..1)
            .and_then(|name| self.statements.first_under(name))
            .is_some_and(|first| !first.is_header);
        let known =
            (1..=key.len().min(2)).rev().find_map(|length| self.names.get(&read::folded(&key[..length])));
        match known.filter(|_| !is_top_key) {
            Some(known) => Cow::Owned([known, &key[known.len()..]].concat()),
            None => Cow::Borrowed(key),
        }
    }
}
