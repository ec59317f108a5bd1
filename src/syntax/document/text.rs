//! Lines and splices. Each way to insert lines has a way to remove them that gives back the same bytes.

use std::ops::Range;

const BOM: char = '\u{feff}';
pub(super) const BLANKS: [char; 2] = [' ', '\t'];

pub(super) struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub(super) fn replace(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub(super) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }

    pub(super) fn delete(range: Range<usize>) -> Self {
        Self::replace(range, "")
    }
}

/// Deletions may overlap. Insertions at one offset keep their order.
pub(super) fn spliced(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|splice| splice.range.start);
    let added: usize = splices.iter().map(|splice| splice.text.len()).sum();
    let removed: usize = splices.iter().map(|splice| splice.range.len()).sum();
    let mut result = String::with_capacity(text.len().saturating_sub(removed) + added);
    let mut done = 0;
    for splice in splices {
        result += text.get(done..splice.range.start.max(done))?;
        result += &splice.text;
        done = splice.range.end.max(done);
    }
    result += text.get(done..)?;
    Some(result)
}

pub(super) fn split_bom(text: &str) -> (&str, &str) {
    text.split_at(if text.starts_with(BOM) { BOM.len_utf8() } else { 0 })
}

/// What follows the last dot or slash of a file name, in lower case.
pub(super) fn ending(name: &str) -> String {
    name.rsplit(['.', '/', '\\']).next().unwrap_or(name).to_ascii_lowercase()
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The start of the next line, or the end of the text.
pub(super) fn next_line(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |newline| at + newline + 1)
}

/// The end of the line, before its line ending.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    at + without_ending(&text[at..next_line(text, at)]).len()
}

fn without_ending(line: &str) -> &str {
    line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}

/// Each line from `from` on, with its offset and without its ending.
pub(super) fn lines(text: &str, from: usize) -> impl Iterator<Item = (usize, &str)> {
    text[from..].split_inclusive('\n').scan(from, |next, line| {
        let start = std::mem::replace(next, *next + line.len());
        Some((start, without_ending(line)))
    })
}

/// The line above the one that starts at `start`, with its offset.
pub(super) fn line_above(text: &str, start: usize) -> Option<(usize, &str)> {
    let above = line_start(text, text[..start].strip_suffix('\n')?.len());
    Some((above, without_ending(&text[above..start])))
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_ascii().is_empty()
}

pub(super) fn skip_blanks(text: &str, at: usize) -> usize {
    text.len() - text[at..].trim_start_matches(BLANKS).len()
}

pub(super) fn skip_blanks_back(text: &str, at: usize) -> usize {
    text[..at].trim_end_matches(BLANKS).len()
}

/// The indentation of the line that holds `at`.
pub(super) fn indent(text: &str, at: usize) -> &str {
    let start = line_start(text, at);
    &text[start..skip_blanks(text, start)]
}

pub(super) fn starts_line(text: &str, at: usize) -> bool {
    let start = skip_blanks_back(text, at);
    start == 0 || text[..start].ends_with('\n')
}

pub(super) fn ends_line(text: &str, at: usize) -> bool {
    let rest = &text[skip_blanks(text, at)..];
    rest.is_empty() || rest.starts_with('\n') || rest.starts_with("\r\n")
}

/// The start of the line after the last one that is not blank.
pub(super) fn content_end(text: &str) -> usize {
    match text.trim_ascii_end().len() {
        0 => 0,
        end => next_line(text, end),
    }
}

/// The line ending in use around `at`.
pub(super) fn newline(text: &str, at: usize) -> &'static str {
    match text[..at].rfind('\n').or_else(|| text.find('\n')) {
        Some(found) if text[..found].ends_with('\r') => "\r\n",
        _ => "\n",
    }
}

/// `new` with the line ending in use around `at`.
pub(super) fn with_newlines(text: &str, at: usize, new: &str) -> String {
    new.replace("\r\n", "\n").replace('\n', newline(text, at))
}

/// Puts lines, given without a last ending, at the start of a line. A missing final newline stays missing.
pub(super) fn insert_lines(text: &str, at: usize, lines: &str) -> Splice {
    let is_unterminated = at > 0 && !text[..at].ends_with('\n');
    let lines = if is_unterminated { format!("\n{lines}") } else { format!("{lines}\n") };
    Splice::insert(at, with_newlines(text, at, &lines))
}

/// As `insert_lines`, below a blank line.
pub(super) fn insert_paragraph(text: &str, at: usize, lines: &str) -> Splice {
    let gap = if at == 0 { "" } else { "\n" };
    insert_lines(text, at, &format!("{gap}{lines}"))
}

/// Removes the lines that `range` fills. A comment after it stays, on a line of its own.
pub(super) fn remove_lines(text: &str, range: Range<usize>) -> Splice {
    if !ends_line(text, range.end) {
        return Splice::delete(range.start..skip_blanks(text, range.end));
    }
    let (start, end) = (line_start(text, range.start), next_line(text, range.end));
    if text[..end].ends_with('\n') {
        Splice::delete(start..end)
    } else {
        Splice::delete(without_ending(&text[..start]).len()..end)
    }
}

/// As `remove_lines`, with the blank line that set them apart.
pub(super) fn remove_paragraph(text: &str, mut range: Range<usize>) -> Splice {
    if ends_line(text, range.end) {
        let below = next_line(text, range.end);
        match line_above(text, line_start(text, range.start)) {
            Some((above, line)) if is_blank(line) => range.start = above,
            None if ends_line(text, below) && !is_blank(&text[below..]) => range.end = below,
            _ => {}
        }
    }
    remove_lines(text, range)
}
