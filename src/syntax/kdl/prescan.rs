//! One linear pass ahead of the KDL parser, which overflows its stack on deep or unbalanced input,
//! takes exponential time on nested `/-`, and stops at the first bare `true`.

use std::collections::HashMap;
use std::ops::Range;

use crate::base::diagnostic::Diagnostic;
use crate::base::{codes, limits};
use crate::syntax::document::Value;

#[derive(Default)]
pub(crate) struct Scanned {
    /// The text for the parser, with every byte offset as in the original.
    pub text: String,
    /// Where a bare `true`, `false` or `null` stands, and what it was meant to be.
    pub bare_words: Vec<(Range<usize>, Value)>,
    /// For each string whose opening quotes have moved, where they are now and where they were.
    pub moved: HashMap<usize, usize>,
}

impl Scanned {
    /// KDL refuses blanks after an opening `"""`, which nobody can see. They go before it.
    fn push_string(&mut self, written: &str) {
        let inside = written.trim_start_matches('#').strip_prefix("\"\"\"").unwrap_or_default();
        let lines = inside.trim_start_matches([' ', '\t']);
        if lines.len() == inside.len() || !lines.starts_with(is_newline) {
            return self.text.push_str(written);
        }
        let (opening, blanks) =
            (&written[..written.len() - inside.len()], &inside[..inside.len() - lines.len()]);
        self.moved.insert(self.text.len() + blanks.len(), self.text.len());
        self.text.extend([blanks, opening, lines]);
    }
}

pub(crate) type Refusal = Box<(Diagnostic, Range<usize>)>;

fn refuse(code: &'static str, message: impl Into<String>, hint: &str, at: usize) -> Refusal {
    Box::new((Diagnostic::error(code, message).hint(hint), at..at + 1))
}

fn syntax(message: &str, hint: &str, at: usize) -> Refusal {
    refuse(codes::MANIFEST_SYNTAX, message, hint, at)
}

fn too_deep(what: &str, limit: usize, at: usize) -> Refusal {
    refuse(
        codes::LIMIT,
        format!("{what} nest more than {limit} deep"),
        "flatten them, or move some to a module",
        at,
    )
}

pub(crate) fn scan(original: &str) -> Result<Scanned, Refusal> {
    let mut scanned = Scanned { text: String::with_capacity(original.len()), ..Scanned::default() };
    // For each open brace: where it is, and how many `/-` apply to it.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut slashdashes = 0;
    let mut node_has_begun = false;
    while let Some(first) = original[scanned.text.len()..].chars().next() {
        let at = scanned.text.len();
        let rest = &original[at..];
        if rest.starts_with("/*") {
            let length = block_comment(rest)
                .ok_or_else(|| syntax("this comment never ends", "close it with */", at))?;
            scanned.text.extend(std::iter::repeat_n(' ', length));
            continue;
        }
        let length = if rest.starts_with("//") {
            rest.find(is_newline).unwrap_or(rest.len())
        } else if rest.starts_with("/-") {
            // Only a run of them, or one on each of several nested blocks, is costly.
            slashdashes = if node_has_begun { slashdashes.min(1) + 1 } else { slashdashes + 1 };
            node_has_begun = false;
            if slashdashes > limits::COMMENTED_OUT_DEPTH {
                return Err(too_deep("`/-` comments", limits::COMMENTED_OUT_DEPTH, at));
            }
            2
        } else if rest.trim_start_matches('#').starts_with('"') {
            node_has_begun = true;
            let hint = "close it on the same line, or use \"\"\" for several lines";
            let length = string(rest).ok_or_else(|| syntax("this string never ends", hint, at))?;
            scanned.push_string(&rest[..length]);
            continue;
        } else if first == '\\' {
            // An escaped line break does not end the node.
            rest.len() - rest[1..].trim_start().len()
        } else if is_word(first) {
            node_has_begun = true;
            let word = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
            if matches!(word, "true" | "false" | "null") {
                scanned.bare_words.push((at..at + word.len(), word.parse().unwrap_or_default()));
                scanned.text.push_str(&word.to_uppercase());
                continue;
            }
            word.len()
        } else {
            if first == '{' {
                open.push((at, slashdashes.min(1)));
                if open.len() > limits::MANIFEST_DEPTH {
                    return Err(too_deep("blocks", limits::MANIFEST_DEPTH, at));
                }
                if open.iter().map(|(_, slashdashes)| slashdashes).sum::<usize>()
                    > limits::COMMENTED_OUT_DEPTH
                {
                    return Err(too_deep("`/-` comments", limits::COMMENTED_OUT_DEPTH, at));
                }
            } else if first == '}' && open.pop().is_none() {
                return Err(syntax("this } closes nothing", "remove it, or add the missing {", at));
            }
            if matches!(first, '{' | '}' | ';') || (node_has_begun && is_newline(first)) {
                (slashdashes, node_has_begun) = (0, false);
            }
            first.len_utf8()
        };
        scanned.text.push_str(&rest[..length]);
    }
    match open.pop() {
        Some((at, _)) => Err(syntax("this { is never closed", "add the missing }", at)),
        None => Ok(scanned),
    }
}

fn is_newline(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_word(c: char) -> bool {
    !c.is_whitespace() && !matches!(c, '\\' | '/' | '(' | ')' | '{' | '}' | ';' | '"' | '=')
}

/// The length of the nestable comment at the start of `text`.
fn block_comment(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (0, 0);
    loop {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" if depth == 1 => return Some(at + 2),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
}

/// The length of the string at the start of `text`: plain or raw, on one line or several.
fn string(text: &str) -> Option<usize> {
    let hashes = text.find('"')?;
    let quotes = if text[hashes..].starts_with("\"\"\"") { 3 } else { 1 };
    let end = ["\"".repeat(quotes), "#".repeat(hashes)].concat();
    let mut rest = &text[hashes + quotes..];
    while !rest.starts_with(&end) {
        let mut chars = rest.chars();
        rest = match chars.next()? {
            '\\' if hashes == 0 && chars.next()?.is_whitespace() => chars.as_str().trim_start(),
            c if quotes == 1 && is_newline(c) => return None,
            _ => chars.as_str(),
        };
    }
    Some(text.len() - rest.len() + end.len())
}
