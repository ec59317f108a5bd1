//! Commands, with each client's placeholders turned into those of the sources.

use super::{Parsed, fields, keys};
use crate::clients::{Format, Kind};
use crate::syntax::document::Value;
use crate::syntax::markdown::frontmatter::scalar;
use crate::syntax::markdown::text::{Markdown, with_head};

const KEPT: [&str; 2] = ["description", "argument-hint"];
/// Keys that only label a command in a menu.
const LABELS: [&str; 4] = ["name", "id", "category", "tags"];
/// How rendering tells a model what the placeholder means.
const EXPLANATION: &str = "\n\n`$ARGUMENTS` stands for the text that the user gave";

/// Text that its own client leaves alone must not become inline shell.
fn inert(text: &str) -> String {
    text.replace("!`", "! `")
}

pub(super) fn from_markdown(text: &Markdown, format: Format) -> Parsed<String> {
    let head: String =
        KEPT.iter().filter_map(|key| Some(format!("{key}: {}\n", scalar(text.head.text(key)?)))).collect();
    let body = match text.body().split_once(EXPLANATION) {
        _ if format == Format::Markdown => counted_from_zero(text.body()),
        _ if format == Format::Braces => without_braces(text.body()),
        Some((body, _)) => inert(body) + "\n",
        None => inert(text.body()),
    };
    let is_lost =
        |key: &&str| !KEPT.contains(key) && !LABELS.contains(key) && text.head.text(key) != Some("agent");
    Parsed::new(Kind::Command, with_head(&head, &body)).without(fields(text).filter(is_lost))
}

/// `$1` as `$ARGUMENTS[0]`.
fn counted_from_zero(body: &str) -> String {
    let mut pieces = body.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        match piece[..piece.len() - rest.len()].parse::<u8>().ok().and_then(|number| number.checked_sub(1)) {
            Some(index) => text += &format!("$ARGUMENTS[{index}]{rest}"),
            None => text.extend(["$", piece]),
        }
    }
    text
}

pub(super) fn from_toml(table: &Value) -> Result<Parsed<String>, String> {
    let body = without_braces(table["prompt"].as_str().ok_or("it has no `prompt`")?);
    let head = table["description"].as_str().map(|text| format!("description: {}", scalar(text)));
    Ok(Parsed::new(Kind::Command, with_head(&head.unwrap_or_default(), &body))
        .without(keys(table).filter(|key| !["prompt", "description"].contains(key))))
}

fn without_braces(mut rest: &str) -> String {
    let mut body = String::new();
    while let Some((before, sign, inside, after)) = next_braces(rest) {
        body += &inert(before);
        body += &match sign {
            "@" => format!("@{inside}"),
            _ if inside.contains(['`', '\n']) || inside.contains("{{args}}") => {
                format!("(run `` {} `` and use its output)", inert(inside))
            }
            _ if body.is_empty() || body.ends_with(char::is_whitespace) => format!("!`{inside}`"),
            _ => format!(" !`{inside}`"),
        };
        rest = after;
    }
    (body + &inert(rest)).replace("{{args}}", "$ARGUMENTS")
}

/// Splits `text` at its first `!{…}` or `@{…}`: what precedes it, its sign, what it holds, and what follows.
fn next_braces(text: &str) -> Option<(&str, &str, &str, &str)> {
    let open = text.match_indices('{').map(|(at, _)| at).find(|&at| text[..at].ends_with(['!', '@']))?;
    let mut depth = 0;
    let closes = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    };
    let close = open + text[open..].find(closes)?;
    Some((&text[..open - 1], &text[open - 1..open], text[open + 1..close].trim(), &text[close + 1..]))
}
