//! Colours and columns. The CLI strips the colours where they are not wanted.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const CHANGED: Style = AnsiColor::Yellow.on_default();
pub(crate) const ACCENT: Style = AnsiColor::Cyan.on_default();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

/// `text` in a style. Control characters in it are spelled out, so a file cannot drive the terminal.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", strip_control(&text.to_string()))
}

/// With one space for each run of spaces and line breaks.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn strip_control(text: &str) -> String {
    let mut strip_control = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            strip_control.extend(c.escape_default());
        } else {
            strip_control.push(c);
        }
    }
    strip_control
}

pub(crate) type Cell = (Style, String);

/// A line for each row, with the cells in columns. A column with nothing in it takes no room.
pub(crate) fn columns(indent: &str, rows: &[impl AsRef<[Cell]>]) -> Vec<String> {
    let length = |text: &str| strip_control(text).chars().count();
    let mut widths = Vec::new();
    for row in rows.iter().map(AsRef::as_ref) {
        widths.resize(widths.len().max(row.len()), 0);
        widths.iter_mut().zip(row).for_each(|(width, (_, text))| *width = length(text).max(*width));
    }
    let line = |row: &[Cell]| {
        let cell = |((style, text), width): (&Cell, &usize)| {
            let painted = if text.is_empty() { String::new() } else { paint(*style, text) };
            painted + &" ".repeat(width - length(text) + 2)
        };
        let cells: String = row.iter().zip(&widths).filter(|(_, width)| **width > 0).map(cell).collect();
        [indent, &cells].concat().trim_end().to_owned() + "\n"
    };
    rows.iter().map(AsRef::as_ref).map(line).collect()
}

/// Plain rows in columns, under a heading.
pub(crate) fn table<'a>(
    heading: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let heading: Vec<_> = heading.into_iter().map(|text| (STRONG, text.to_owned())).collect();
    let rows = rows.into_iter().map(|row| row.into_iter().map(|text| (Style::new(), text)).collect());
    columns("", &std::iter::once(heading).chain(rows).collect::<Vec<_>>()).concat()
}

/// `1 file`, `2 files`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `names` for a message, and all of them as details if those are not all.
pub(crate) fn some_of(names: &[String]) -> (String, Vec<String>) {
    const NAMED: usize = 8;
    match names.split_at_checked(NAMED).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => (
            format!("{} and {} (--verbose lists all)", first.join(", "), count(rest.len(), "other")),
            names.to_vec(),
        ),
        None => (names.join(", "), Vec::new()),
    }
}
