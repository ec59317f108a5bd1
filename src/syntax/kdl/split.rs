//! Splits a file into its top-level nodes in one linear pass, and refuses what would crash or hang the
//! `kdl` crate: deep or unbalanced blocks, and nested `/-`.
//!
//! The crate's parser for whole documents recurses once for each byte that it skips after an error, so a
//! typo in a large file overflows any stack. Its parser for one node does not, and gets a node at a time.

use std::ops::Range;

use crate::base::diagnostic::Diagnostic;
use crate::base::{codes, limits};

pub(super) struct Split {
    /// The file with spaces in place of `/* */` comments, on which the parser also recurses.
    pub text: String,
    pub nodes: Vec<NodeText>,
}

/// Where one top-level node stands.
pub(super) struct NodeText {
    /// Without a leading `/-`.
    pub span: Range<usize>,
    pub is_commented_out: bool,
    /// Each `true`, `false` or `null` in it. KDL 1 allowed them, and the parser's error does not say so.
    pub bare_words: Vec<Range<usize>>,
}

pub(super) type Refusal = Box<(Diagnostic, Range<usize>)>;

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

pub(super) fn split(original: &str) -> Result<Split, Refusal> {
    let mut text = String::with_capacity(original.len());
    let (mut nodes, mut current) = (Vec::new(), None::<NodeText>);
    // For each open brace: where it is, and whether a `/-` may apply to it.
    let mut open: Vec<(usize, bool)> = Vec::new();
    // The `/-` in the innermost node so far, and whether the last one still waits for what it comments out.
    let (mut slashdashes, mut follows_slashdash) = (0, false);
    let mut line_is_continued = false;
    while let Some(first) = original[text.len()..].chars().next() {
        let at = text.len();
        let rest = &original[at..];
        if rest.starts_with("/*") {
            let length = block_comment(rest)
                .ok_or_else(|| syntax("this comment never ends", "close it with */", at))?;
            text.extend(std::iter::repeat_n(' ', length));
            continue;
        }
        let token = &rest[..token_length(rest, first, at)?];
        text.push_str(token);
        let is_blank = first.is_whitespace() || token.starts_with("//") || (at == 0 && first == '\u{feff}');
        let ends_node = match is_newline(first) {
            true => !std::mem::take(&mut line_is_continued) && !follows_slashdash,
            false => first == ';',
        };
        if line_is_continued && !is_blank {
            let hint = r"put text in double quotes, with \\ for a backslash";
            return Err(syntax(r"a \ outside quotes must end its line", hint, at));
        }
        match token {
            "\\" => line_is_continued = true,
            "/-" => {
                // Only a run of them, or one on each of several nested blocks, is costly.
                slashdashes = if follows_slashdash { slashdashes + 1 } else { slashdashes.min(1) + 1 };
                if slashdashes > limits::COMMENTED_OUT_DEPTH {
                    return Err(too_deep("`/-` comments", limits::COMMENTED_OUT_DEPTH, at));
                }
            }
            "{" => {
                open.push((at, slashdashes > 0));
                if open.len() > limits::MANIFEST_DEPTH {
                    return Err(too_deep("blocks", limits::MANIFEST_DEPTH, at));
                }
                if open.iter().filter(|(_, has_slashdash)| *has_slashdash).count()
                    > limits::COMMENTED_OUT_DEPTH
                {
                    return Err(too_deep("`/-` comments", limits::COMMENTED_OUT_DEPTH, at));
                }
            }
            "}" if open.pop().is_none() => {
                return Err(syntax("this } closes nothing", "remove it, or add the missing {", at));
            }
            _ => {}
        }
        if !is_blank && token != "\\" {
            if current.is_some() || token != "/-" || follows_slashdash {
                let is_commented_out = follows_slashdash;
                let node = current.get_or_insert(NodeText {
                    span: at..at,
                    is_commented_out,
                    bare_words: Vec::new(),
                });
                node.span.end = text.len();
                if matches!(token, "true" | "false" | "null") {
                    node.bare_words.push(at..text.len());
                }
            }
            follows_slashdash = token == "/-";
        }
        if ends_node || matches!(token, "{" | "}") {
            slashdashes = 0;
        }
        if ends_node && open.is_empty() {
            nodes.extend(current.take());
        }
    }
    if let Some((at, _)) = open.pop() {
        return Err(syntax("this { is never closed", "add the missing }", at));
    }
    if follows_slashdash {
        let at = text.rfind("/-").unwrap_or_default();
        return Err(syntax("this /- has nothing to comment out", "remove it", at));
    }
    nodes.extend(current);
    Ok(Split { text, nodes })
}

/// The length of the comment, string, word or mark that `rest` starts with. `first` is its first character.
fn token_length(rest: &str, first: char, at: usize) -> Result<usize, Refusal> {
    if rest.starts_with("//") {
        return Ok(rest.find(is_newline).unwrap_or(rest.len()));
    }
    if let Some(quoted) = rest.trim_start_matches('#').strip_prefix('"') {
        if quoted.strip_prefix("\"\"").is_some_and(|inside| !inside.starts_with(is_newline)) {
            let hint = "remove the spaces after it, and start the text on the next line";
            return Err(syntax(r#"an opening """ must end its line"#, hint, at));
        }
        let hint = r#"close it on the same line, or use """ for several lines"#;
        return string(rest).ok_or_else(|| syntax("this string never ends", hint, at));
    }
    Ok(if rest.starts_with("/-") || rest.starts_with("\r\n") {
        2
    } else if is_word(first) {
        rest.find(|c| !is_word(c)).unwrap_or(rest.len())
    } else {
        first.len_utf8()
    })
}

fn is_newline(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_word(c: char) -> bool {
    !c.is_whitespace() && !matches!(c, '\\' | '/' | '(' | ')' | '{' | '}' | ';' | '"' | '=' | '\u{feff}')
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
