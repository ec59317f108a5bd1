//! Files made of `[headers]` and `key = value` lines: what TOML and INI have in common.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use super::syntax::{Insertion, Node};
use super::text::{self, Splice};

/// A header or an assignment.
pub(super) struct Statement {
    /// The full key. Inside an array of tables it is the array's key.
    pub path: Vec<String>,
    /// Which table of that array this belongs to.
    pub member: Option<usize>,
    /// How many names of the path the section's header gives.
    pub section_depth: usize,
    pub is_header: bool,
    pub start: usize,
    /// The value, or the header itself.
    pub node: Node,
}

impl Statement {
    pub(super) fn range(&self) -> Range<usize> {
        self.start..self.node.range.end
    }
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

/// A file's statements, in the order of the text.
pub(super) struct Statements {
    pub all: Vec<Statement>,
    by_key: OnceLock<HashMap<Vec<String>, Vec<usize>>>,
}

impl Statements {
    pub(super) fn new(all: Vec<Statement>) -> Self {
        Self { all, by_key: OnceLock::new() }
    }

    /// The indexes of the statements that spell the value at `key`.
    pub(super) fn under(&self, key: &[String]) -> &[usize] {
        let by_key = self.by_key.get_or_init(|| {
            let mut by_key: HashMap<Vec<String>, Vec<usize>> = HashMap::new();
            for (index, Statement { path, .. }) in self.all.iter().enumerate() {
                for key in (0..=path.len()).map(|length| &path[..length]) {
                    match by_key.get_mut(key) {
                        Some(indexes) => indexes.push(index),
                        None => drop(by_key.insert(key.to_vec(), vec![index])),
                    }
                }
            }
            by_key
        });
        by_key.get(key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn first_under(&self, key: &[String]) -> Option<&Statement> {
        self.under(key).first().map(|&index| &self.all[index])
    }

    pub(super) fn in_text<'a>(&'a self, text: &'a str) -> Sections<'a> {
        Sections { text, statements: &self.all, index: self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sections<'a> {
    text: &'a str,
    statements: &'a [Statement],
    index: &'a Statements,
}

impl<'a> Sections<'a> {
    /// The chosen statements as stretches of text, each with whether it starts with a header.
    /// A comment is part of a stretch only inside a section that is chosen whole.
    fn stretches(self, chosen: &[usize]) -> Vec<(Range<usize>, bool)> {
        let mut stretches: Vec<(Range<usize>, bool)> = Vec::new();
        for &index in chosen {
            let Statement { start, is_header, ref node, .. } = self.statements[index];
            let is_next = |range: &Range<usize>| range.end >= self.statements[index - 1].node.range.end;
            let end = |is_section| {
                if is_section { text::line_end(self.text, node.range.end) } else { node.range.end }
            };
            match stretches.last_mut() {
                Some((range, is_section))
                    if is_next(range) && (*is_section || text::is_blank(&self.text[range.end..start])) =>
                {
                    range.end = end(*is_section || is_header);
                }
                _ => stretches.push((start..end(is_header), is_header)),
            }
        }
        stretches
    }

    /// The chosen statements' lines, without the first one's indentation.
    pub(super) fn spelling(self, chosen: &[usize]) -> String {
        let lines = self
            .stretches(chosen)
            .into_iter()
            .map(|(range, _)| &self.text[text::line_start(self.text, range.start)..range.end]);
        lines.collect::<Vec<_>>().join("\n").trim_start().to_owned()
    }

    pub(super) fn remove(self, chosen: &[usize]) -> Vec<Splice> {
        let remove = |(range, is_section): (Range<usize>, bool)| {
            let next =
                self.statements.get(self.statements.partition_point(|statement| statement.start < range.end));
            let is_whole_top =
                text::line_start(self.text, range.start) == 0 && next.is_some_and(|next| next.is_header);
            if is_section || is_whole_top {
                text::remove_paragraph(self.text, range)
            } else {
                text::remove_lines(self.text, range)
            }
        };
        self.stretches(chosen).into_iter().map(remove).collect()
    }

    /// Puts `lines` where the chosen statements begin.
    pub(super) fn replace(self, chosen: &[usize], lines: &str) -> Vec<Splice> {
        let mut splices = self.remove(chosen);
        if let Some((first, _)) = self.stretches(chosen).into_iter().next() {
            let lines = text::with_newlines(self.text, first.start, lines);
            splices[0] = Splice::replace(first, lines);
        }
        splices
    }

    /// The start of the line after a statement and the comments below it, unless those lead up to a header.
    fn below(self, index: usize) -> usize {
        let next_line = text::next_line(self.text, self.statements[index].node.range.end);
        match text::lines(self.text, next_line).find(|(_, line)| !is_comment(line)) {
            Some((_, line)) if line.trim_start().starts_with('[') => next_line,
            Some((start, _)) => start,
            None => self.text.len(),
        }
    }

    /// For a section without keys.
    pub(super) fn has_comment(self, header: usize) -> bool {
        let end = self.statements[header].node.range.end;
        !text::is_blank(&self.text[end..self.below(header)])
    }

    /// The end of what precedes a header and its own comments. A `#:schema` line is the file's.
    fn above(self, header: usize) -> usize {
        let floor = self.statements[..header].last().map_or(0, |previous| previous.node.range.end);
        let mut start = text::line_start(self.text, self.statements[header].start);
        while let Some((above, line)) = text::line_above(self.text, start)
            && above >= floor
            && is_comment(line)
            && !line.starts_with("#:")
        {
            start = above;
        }
        text::content_end(&self.text[..start])
    }

    pub(super) fn section_before(self, header: usize, lines: &str) -> Splice {
        match self.above(header) {
            0 => text::insert_lines(self.text, 0, &format!("{lines}\n")),
            at => text::insert_paragraph(self.text, at, lines),
        }
    }

    /// Adds a section below the one that holds the statement at `index`.
    pub(super) fn section_after(self, index: usize, lines: &str) -> Splice {
        let rest = self.statements[index + 1..].iter().take_while(|statement| !statement.is_header);
        text::insert_paragraph(self.text, self.below(index + rest.count()), lines)
    }

    /// Adds a section among the children of `parent`.
    pub(super) fn add_section(self, parent: &[String], place: Insertion, lines: &str) -> Splice {
        let family = self.index.under(parent);
        let is_subsection =
            |&&index: &&usize| self.statements[index].is_header && self.statements[index].path != parent;
        if place == Insertion::First
            && let Some(&first) = family.iter().find(is_subsection)
        {
            return self.section_before(first, lines);
        }
        let last = family.last().copied().filter(|_| !parent.is_empty());
        match self.previous_sibling(parent, place).last().copied().or(last) {
            Some(index) => self.section_after(index, lines),
            None => text::insert_paragraph(self.text, text::content_end(self.text), lines),
        }
    }

    /// The statements of the child of `parent` that a new one is to follow.
    fn previous_sibling(self, parent: &[String], place: Insertion) -> &'a [usize] {
        match place {
            Insertion::After(name) => self.index.under(&[parent, &[name.to_owned()]].concat()),
            _ => &[],
        }
    }

    /// The assignments among `indexes` beside which a key of `parent` may stand.
    pub(super) fn assignments(
        self,
        indexes: &'a [usize],
        parent: &[String],
    ) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let depth = parent.len();
        indexes.iter().copied().filter(move |&index| {
            let statement = &self.statements[index];
            !statement.is_header && statement.member.is_none() && statement.section_depth <= depth
        })
    }

    /// Adds a key to `parent`, unless that has neither a header nor keys. `render` gets the
    /// assignment beside which the new one will stand.
    pub(super) fn add_key(
        self,
        parent: &[String],
        place: Insertion,
        render: impl FnOnce(Option<&'a Statement>) -> String,
    ) -> Option<Splice> {
        let text = self.text;
        let mut siblings = self.assignments(self.index.under(parent), parent);
        if place == Insertion::First
            && let Some(first) = siblings.next()
        {
            let first = &self.statements[first];
            return Some(text::insert_lines(text, text::line_start(text, first.start), &render(Some(first))));
        }
        let named = self.assignments(self.previous_sibling(parent, place), parent).next_back();
        if let Some(previous) = named.or_else(|| siblings.next_back()) {
            let previous = &self.statements[previous];
            return Some(text::insert_lines(
                text,
                text::next_line(text, previous.node.range.end),
                &render(Some(previous)),
            ));
        }
        if !parent.is_empty() {
            let is_own =
                |&index: &usize| self.statements[index].is_header && self.statements[index].path == parent;
            let header = self.index.under(parent).iter().copied().rfind(is_own)?;
            return Some(text::insert_lines(text, self.below(header), &render(None)));
        }
        Some(match self.statements.first().map(|_| self.above(0)) {
            Some(0) => self.section_before(0, &render(None)),
            Some(at) => text::insert_lines(text, at, &render(None)),
            None => text::insert_lines(text, text::content_end(text), &render(None)),
        })
    }
}
