//! Named blocks of lines in any text file, between `ctrl:begin NAME` and `ctrl:end NAME` comments.

use std::collections::HashSet;
use std::ops::Range;

use super::Error;
use super::text::{self, Splice};

/// How a file's markers are commented out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Comment {
    open: &'static str,
    close: &'static str,
}

const HASH: Comment = Comment { open: "#", close: "" };

/// Each style, with the file name endings that take it.
#[rustfmt::skip]
const STYLES: [(Comment, &[&str]); 8] = [
    (HASH, &[]),
    (Comment { open: "<!--", close: "-->" }, &["md", "mdc", "markdown", "html", "htm", "xml", "plist", "svg", "vue", "svelte"]),
    (Comment { open: "//", close: "" }, &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "json", "jsonc", "json5", "kdl", "rs", "go", "c", "h", "cc", "cpp", "hpp", "cs", "java", "kt", "kts", "gradle", "groovy", "scala", "swift", "dart", "zig", "php", "scss", "less"]),
    (Comment { open: "--", close: "" }, &["lua", "sql", "hs", "psqlrc", "sqliterc", "ghci"]),
    (Comment { open: "\"", close: "" }, &["vim", "vimrc", "_vimrc", "gvimrc", "ideavimrc", "exrc"]),
    (Comment { open: ";", close: "" }, &["ini", "el", "emacs", "lisp", "scm", "clj", "edn", "ahk"]),
    (Comment { open: "/*", close: "*/" }, &["css", "rasi"]),
    (Comment { open: "!", close: "" }, &["xresources", "xdefaults", "xmodmap"]),
];

impl Comment {
    pub(crate) fn for_file_name(name: &str) -> Self {
        let ending = text::ending(name);
        let found = STYLES.iter().find(|(_, endings)| endings.contains(&ending.as_str()));
        found.map_or(HASH, |&(comment, _)| comment)
    }

    fn marker(self, edge: &str, name: &str) -> String {
        format!("{} {edge} {name} {}", self.open, self.close).trim_end().to_owned()
    }
}

const BEGIN: &str = "ctrl:begin";
const END: &str = "ctrl:end";

/// The edge and the name, if the line is a marker in any comment style.
fn marker(line: &str) -> Option<(&str, &str)> {
    let comment = STYLES.iter().find_map(|(Comment { open, close }, _)| {
        line.trim().strip_prefix(open)?.trim_start_matches(open).strip_suffix(close)
    })?;
    let (edge, name) = comment.trim().split_once(text::BLANKS)?;
    let name = name.trim_start();
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    (is_name && matches!(edge, BEGIN | END)).then_some((edge, name))
}

/// The block from its first marker to its last. Every block in the file must be well formed.
fn find(text: &str, wanted: &str) -> Result<Option<Range<usize>>, Error> {
    let mut found = None;
    let mut seen = HashSet::new();
    let mut open: Option<(usize, &str)> = None;
    for (start, line) in text::lines(text, 0) {
        let Some((edge, name)) = marker(line) else {
            continue;
        };
        let fault = |message| Err(Error::at(text, start, message));
        match (edge, open.take()) {
            (BEGIN, Some(_)) => {
                return fault("a block begins inside another; add the missing `ctrl:end` line");
            }
            (BEGIN, None) if !seen.insert(name) => {
                return fault("a second block has this name; keep one");
            }
            (BEGIN, None) => open = Some((start, name)),
            (_, Some((begin, opened))) if opened == name => {
                if name == wanted {
                    found = Some(begin..start + line.len());
                }
            }
            _ => return fault("this `ctrl:end` has no `ctrl:begin` of the same name above it"),
        }
    }
    match open {
        Some((start, _)) => Err(Error::at(text, start, "this `ctrl:begin` has no `ctrl:end` below it")),
        None => Ok(found),
    }
}

/// If `at` starts or ends a line inside a block: the like positions just below the block, and just above it.
pub(super) fn ways_out(text: &str, at: usize) -> Vec<usize> {
    let names = text::lines(text, 0).filter_map(|(_, line)| marker(line)).filter(|(edge, _)| *edge == BEGIN);
    let mut blocks = names.filter_map(|(_, name)| find(text, name).ok().flatten());
    let Some(block) = blocks.find(|block| block.start < at && at < block.end) else { return Vec::new() };
    if text[..at].ends_with('\n') {
        let below = Some(text::next_line(text, block.end)).filter(|below| *below > block.end);
        below.into_iter().chain([block.start]).collect()
    } else if text[at..].starts_with(['\r', '\n']) {
        vec![block.end]
    } else {
        Vec::new()
    }
}

pub(super) fn has_any(text: &str) -> bool {
    text.contains(BEGIN)
}

fn between_markers(text: &str, block: Range<usize>) -> Range<usize> {
    text::next_line(text, block.start)..text::line_start(text, block.end)
}

fn terminated(lines: &str) -> String {
    lines.lines().flat_map(|line| [line, "\n"]).collect()
}

fn edited(bom: &str, text: &str, splice: Splice) -> String {
    [bom, &text[..splice.range.start], &splice.text, &text[splice.range.end..]].concat()
}

/// The block's lines, each ending in LF.
pub(crate) fn get(text: &str, name: &str) -> Result<Option<String>, Error> {
    let (_, text) = text::split_bom(text);
    Ok(find(text, name)?.map(|block| terminated(&text[between_markers(text, block)])))
}

/// Replaces the block's lines, or adds the block at the end, in the file's own line endings.
pub(crate) fn set(text: &str, comment: Comment, name: &str, body: &str) -> Result<String, Error> {
    let (bom, text) = text::split_bom(text);
    let body = terminated(text::split_bom(body).1);
    if let Some(index) = body.lines().position(|line| marker(line).is_some()) {
        return Err(Error::new(format!("line {} of the block's own text is a block marker", index + 1)));
    }
    let splice = match find(text, name)? {
        Some(block) => {
            let lines = between_markers(text, block);
            Splice::replace(lines.clone(), text::with_newlines(text, lines.start, &body))
        }
        // A line break after it would make it part of a CRLF, which removing the block takes away.
        None if text.ends_with('\r') => {
            return Err(Error::at(
                text,
                text.len() - 1,
                "the file ends in a CR with no LF; end it with a line break",
            ));
        }
        None => {
            let block = format!("{}\n{body}{}", comment.marker(BEGIN, name), comment.marker(END, name));
            text::insert_paragraph(text, text::content_end(text), &block)
        }
    };
    Ok(edited(bom, text, splice))
}

pub(crate) fn remove(whole: &str, name: &str) -> Result<String, Error> {
    let (bom, text) = text::split_bom(whole);
    Ok(match find(text, name)? {
        Some(block) => edited(bom, text, text::remove_paragraph(text, block)),
        None => whole.to_owned(),
    })
}
