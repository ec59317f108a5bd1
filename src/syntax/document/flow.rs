//! Entries between brackets, parted by commas: all of JSON, TOML's inline values, YAML's flow style.

use std::ops::Range;

use super::syntax::Node;
use super::text::{self, Splice};

/// How a format writes comments between entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comments {
    Slashes,
    Hash,
}

fn skip_whitespace(text: &str, at: usize) -> usize {
    text.len() - text[at..].trim_ascii_start().len()
}

impl Comments {
    /// The comment or comma at `at`.
    fn filler(self, text: &str, at: usize) -> Option<Range<usize>> {
        let rest = &text[at..];
        let end = if rest.starts_with(',') {
            at + 1
        } else if self.runs_to_line_end(rest) {
            text::line_end(text, at)
        } else if self == Self::Slashes && rest.starts_with("/*") {
            at + rest[2..].find("*/")? + 4
        } else {
            return None;
        };
        Some(at..end)
    }

    fn runs_to_line_end(self, text: &str) -> bool {
        text.starts_with(if self == Self::Hash { "#" } else { "//" })
    }

    /// The comments and commas from `from` up to the next entry or bracket.
    fn fillers(self, text: &str, from: usize) -> impl Iterator<Item = Range<usize>> {
        let next = move |at| self.filler(text, skip_whitespace(text, at));
        std::iter::successors(next(from), move |previous| next(previous.end))
    }

    fn comma_after(self, text: &str, from: usize) -> Option<Range<usize>> {
        self.fillers(text, from).find(|range| &text[range.clone()] == ",")
    }

    /// The end of the comments that follow `from` on its line.
    fn skip(self, text: &str, from: usize, include_line_comment: bool) -> usize {
        let mut end = from;
        while let Some(next) = self.filler(text, text::skip_blanks(text, end)) {
            if self.runs_to_line_end(&text[next.clone()]) && !include_line_comment {
                break;
            }
            end = next.end;
        }
        end
    }
}

/// The start of the next entry or closing bracket in TOML or YAML.
pub(super) fn next_entry(text: &str, from: usize) -> usize {
    let last = Comments::Hash.fillers(text, from).last();
    skip_whitespace(text, last.map_or(from, |last| last.end))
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
    pub comments: Comments,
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
            match self.comments.comma_after(text, after) {
                Some(found) => after = found.end,
                None => {
                    splices.push(Splice::insert(after, ","));
                    comma = "";
                }
            }
        }
        let line_end = self.comments.skip(text, after, true);
        let gap = self.gap().unwrap_or(style.gap);
        splices.push(if text::starts_line(text, neighbour.start) && text::ends_line(text, line_end) {
            let indent = text::indent(text, neighbour.start);
            let line = format!("{indent}{}{comma}", render(Some(indent)));
            text::insert_lines(text, text::next_line(text, line_end), &line)
        } else if index < entries.len() {
            Splice::insert(neighbour.start, format!("{},{gap}", render(None)))
        } else {
            Splice::insert(self.comments.skip(text, after, false), format!("{gap}{}{comma}", render(None)))
        });
        splices
    }

    /// Inserts as TOML and YAML do: `[a]` and `{ a: 1 }`, unfolded only if the brackets already are.
    pub(super) fn insert_inline(&self, index: usize, entry: &str) -> Vec<Splice> {
        let source = &self.text[self.node.range.clone()];
        let padding = if source.starts_with('{') { " " } else { "" };
        let style = Style { step: "  ", gap: " ", padding, unfold: source.contains('\n') };
        self.insert(index, &style, |_| entry.to_owned())
    }

    /// What follows the first comma, if the next entry is on the same line.
    fn gap(&self) -> Option<&str> {
        let [first, second, ..] = self.node.entries.as_slice() else {
            return None;
        };
        let gap =
            self.text.get(self.comments.comma_after(self.text, first.node.range.end)?.end..second.start)?;
        matches!(gap, "" | " ").then_some(gap)
    }

    fn insert_first(&self, style: &Style, render: impl Fn(Option<&str>) -> String) -> Splice {
        let (text, inside) = (self.text, self.inside());
        let outer = text::indent(text, self.node.range.start);
        let indent = format!("{outer}{}", style.step);
        match self.comments.fillers(text, inside.start).last() {
            Some(comment) if text::ends_line(text, comment.end) => {
                let line = format!("{indent}{}", render(Some(&indent)));
                text::insert_lines(text, text::next_line(text, comment.end), &line)
            }
            Some(comment) => Splice::insert(comment.end, format!(" {}", render(None))),
            None if style.unfold => {
                let lines = format!("\n{indent}{}\n{outer}", render(Some(&indent)));
                Splice::replace(inside.clone(), text::with_newlines(text, inside.start, &lines))
            }
            None => Splice::replace(inside, format!("{0}{1}{0}", style.padding, render(None))),
        }
    }

    /// Removes the entries at `indexes`, which ascend.
    pub(super) fn remove(&self, indexes: &[usize]) -> Vec<Splice> {
        let (text, entries, inside) = (self.text, &self.node.entries, self.inside());
        let last_kept = (0..entries.len()).rfind(|index| !indexes.contains(index));
        let mut gaps = entries.iter().map(|entry| entry.node.range.end).chain([inside.start]);
        if last_kept.is_none()
            && gaps.all(|gap| self.comments.fillers(text, gap).all(|range| &text[range] == ","))
        {
            return vec![Splice::delete(inside)];
        }
        let mut splices = Vec::new();
        for &index in indexes {
            let mut range = entries[index].range();
            match self.comments.comma_after(text, range.end) {
                Some(comma) if comma.start == text::skip_blanks(text, range.end) => range.end = comma.end,
                Some(comma) => splices.push(Splice::delete(comma)),
                None => {
                    let comma = last_kept
                        .and_then(|kept| self.comments.comma_after(text, entries[kept].node.range.end));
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
