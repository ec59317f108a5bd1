//! Entries between brackets, parted by commas: all of JSON, TOML's inline values, YAML's flow style.

use std::ops::Range;

use super::syntax::Node;
use super::text::{self, Splice};

/// The comment or comma at `at`. Between entries the three formats' comments cannot be confused.
fn filler(text: &str, at: usize) -> Option<Range<usize>> {
    let rest = &text[at..];
    let end = if rest.starts_with(',') {
        at + 1
    } else if rest.starts_with("/*") {
        at + rest[2..].find("*/")? + 4
    } else if is_line_comment(rest) {
        text::line_end(text, at)
    } else {
        return None;
    };
    Some(at..end)
}

fn is_line_comment(text: &str) -> bool {
    text.starts_with('#') || text.starts_with("//")
}

fn skip_whitespace(text: &str, at: usize) -> usize {
    text.len() - text[at..].trim_start().len()
}

/// The comments and commas from `from` up to the next entry or bracket.
fn fillers(text: &str, from: usize) -> impl Iterator<Item = Range<usize>> {
    let next = move |at| filler(text, skip_whitespace(text, at));
    std::iter::successors(next(from), move |previous| next(previous.end))
}

fn comma_after(text: &str, from: usize) -> Option<Range<usize>> {
    fillers(text, from).find(|range| &text[range.clone()] == ",")
}

/// The end of the comments that follow `from` on its line.
fn skip_comments(text: &str, from: usize, include_line_comment: bool) -> usize {
    let mut end = from;
    while let Some(next) = filler(text, text::skip_blanks(text, end)) {
        if is_line_comment(&text[next.clone()]) && !include_line_comment {
            break;
        }
        end = next.end;
    }
    end
}

/// The habits of the surrounding text, for what a collection's own entries do not show.
pub(super) struct Style<'a> {
    /// One level of indentation.
    pub step: &'a str,
    /// Follows a comma on one line.
    pub gap: &'a str,
    /// Goes inside the brackets around a first entry on one line.
    pub padding: &'a str,
    /// Whether a first entry gets a line of its own.
    pub unfold: bool,
}

/// A map or list in brackets.
pub(super) struct Flow<'a> {
    pub text: &'a str,
    pub node: &'a Node,
}

impl Flow<'_> {
    fn inside(&self) -> Range<usize> {
        self.node.range.start + 1..self.node.range.end - 1
    }

    /// For a collection without entries.
    pub(super) fn has_comment(&self) -> bool {
        !text::is_blank(&self.text[self.inside()])
    }

    /// `render` gets the indentation of the entry's line if the entry has that line to itself.
    pub(super) fn insert(
        &self,
        index: usize,
        style: &Style,
        render: impl Fn(Option<&str>) -> String,
    ) -> Vec<Splice> {
        let (text, entries) = (self.text, &self.node.entries);
        let Some(neighbour) = entries.get(index).or(entries.last()) else {
            return vec![self.insert_first(style, render)];
        };
        let mut splices = Vec::new();
        let mut after = self.inside().start;
        let mut comma = ",";
        if let Some(previous) = entries[..index].last() {
            after = previous.node.range.end;
            match comma_after(text, after) {
                Some(found) => after = found.end,
                None => {
                    splices.push(Splice::insert(after, ","));
                    comma = "";
                }
            }
        }
        let line_end = skip_comments(text, after, true);
        let gap = self.gap().unwrap_or(style.gap);
        splices.push(
            if text::starts_line(text, neighbour.start) && text::ends_line(text, line_end) {
                let indent = text::indent(text, neighbour.start);
                let line = format!("{indent}{}{comma}", render(Some(indent)));
                text::insert_lines(text, text::next_line(text, line_end), &line)
            } else if index < entries.len() {
                Splice::insert(neighbour.start, format!("{},{gap}", render(None)))
            } else {
                Splice::insert(
                    skip_comments(text, after, false),
                    format!("{gap}{}{comma}", render(None)),
                )
            },
        );
        splices
    }

    /// What follows the first comma, if the next entry is on the same line.
    fn gap(&self) -> Option<&str> {
        let [first, second, ..] = self.node.entries.as_slice() else {
            return None;
        };
        let gap = self
            .text
            .get(comma_after(self.text, first.node.range.end)?.end..second.start)?;
        matches!(gap, "" | " ").then_some(gap)
    }

    fn insert_first(&self, style: &Style, render: impl Fn(Option<&str>) -> String) -> Splice {
        let (text, inside) = (self.text, self.inside());
        let outer = text::indent(text, self.node.range.start);
        let indent = format!("{outer}{}", style.step);
        match fillers(text, inside.start).last() {
            Some(comment) if text::ends_line(text, comment.end) => {
                let line = format!("{indent}{}", render(Some(&indent)));
                text::insert_lines(text, text::next_line(text, comment.end), &line)
            }
            Some(comment) => Splice::insert(comment.end, format!(" {}", render(None))),
            None if style.unfold => {
                let lines = format!("\n{indent}{}\n{outer}", render(Some(&indent)));
                Splice::replace(
                    inside.clone(),
                    text::with_newlines(text, inside.start, &lines),
                )
            }
            None => Splice::replace(inside, format!("{0}{1}{0}", style.padding, render(None))),
        }
    }

    /// Removes the entries at `indexes`, which ascend.
    pub(super) fn remove(&self, indexes: &[usize]) -> Vec<Splice> {
        let (text, entries, inside) = (self.text, &self.node.entries, self.inside());
        let last_kept = (0..entries.len()).rfind(|index| !indexes.contains(index));
        let mut gaps = entries
            .iter()
            .map(|entry| entry.node.range.end)
            .chain([inside.start]);
        if last_kept.is_none()
            && gaps.all(|gap| fillers(text, gap).all(|range| &text[range] == ","))
        {
            return vec![Splice::delete(inside)];
        }
        let mut splices = Vec::new();
        for &index in indexes {
            let mut range = entries[index].range();
            match comma_after(text, range.end) {
                Some(comma) if comma.start == text::skip_blanks(text, range.end) => {
                    range.end = comma.end
                }
                Some(comma) => splices.push(Splice::delete(comma)),
                None => {
                    let comma =
                        last_kept.and_then(|kept| comma_after(text, entries[kept].node.range.end));
                    splices.extend(comma.map(Splice::delete));
                }
            }
            let is_followed = index + 1 < entries.len() && !text::ends_line(text, range.end);
            splices.push(if text::starts_line(text, range.start) {
                text::remove_lines(text, range)
            } else if is_followed {
                Splice::delete(range.start..text::skip_blanks(text, range.end))
            } else {
                Splice::delete(text::skip_blanks_back(text, range.start)..range.end)
            });
        }
        splices
    }
}
