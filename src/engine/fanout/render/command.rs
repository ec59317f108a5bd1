//! Commands. Each client has its own placeholders, and text that one leaves alone another executes.

use std::borrow::Cow;

use super::{Job, Rendered, skill, toml_file};
use crate::clients::Format;
use crate::engine::fanout::item::Kind;
use crate::engine::fanout::target::ClientPath;
use crate::syntax::markdown::frontmatter::scalar;
use crate::syntax::markdown::structure;
use crate::syntax::markdown::text::{Markdown, with_head};

enum Token<'a> {
    Text(&'a str),
    Arguments,
    /// Counted from zero, as Claude Code does.
    Argument(usize),
    Shell(&'a str),
}

pub(super) fn render(job: &Job, text: &Markdown, place: &ClientPath) -> Result<Rendered, String> {
    let mut rendered = Rendered::named(&job.item.name);
    // A command that goes to a place for skills has no format of its own.
    let format = (place.kind != Kind::Skill).then_some(place.about.format);
    if format == Some(Format::Native) {
        rendered.files.push(("", text.strictly(&[])));
        return Ok(rendered);
    }
    let mut losses = Vec::new();
    let tokens = tokens(text);
    let description = text.description();
    let file = match format {
        Some(Format::Toml) => {
            toml_file([("description", description), ("prompt", &braces(&tokens, &mut losses))])
        }
        Some(Format::Markdown) => {
            with_head(&format!("description: {}", scalar(description)), &dollars(&tokens, &mut losses))
        }
        Some(Format::Plain) => in_words(&tokens, &mut losses),
        _ => {
            let manual = if text.is_manual() { "disable-model-invocation: true" } else { "" };
            let head = format!("description: {}\n{manual}", scalar(description));
            let as_skill = Markdown::parse(with_head(&head, &in_words(&tokens, &mut losses)));
            rendered = skill::render(job, &as_skill.map_err(|limit| limit.to_string())?)?;
            rendered.is_mended = !text.head.strict || rendered.is_cut;
            String::new()
        }
    };
    if format.is_some() {
        rendered.files.push(("", file));
    }
    losses.dedup();
    rendered.losses.extend(losses);
    let restriction = skill::RESTRICTIONS.iter().find(|key| text.head.get(key).is_some());
    rendered.gains = restriction.map(|key| format!("its `{key}` would not hold")).or(rendered.gains.take());
    rendered.drop_keys(text, |key| skill::BEHAVIOUR.contains(&key));
    Ok(rendered)
}

/// `$1` may be a price or shell code. It counts as an argument in prose, in a command that shows it takes some.
fn tokens(text: &Markdown) -> Vec<Token<'_>> {
    let body = text.body();
    let names: Vec<_> = text
        .head
        .list("arguments")
        .unwrap_or_default()
        .join(" ")
        .split_whitespace()
        .map(str::to_owned)
        .collect();
    let hinted = text.head.text("argument-hint").map_or(0, |hint| hint.matches(['[', '<']).count().max(1));
    let prose = std::cell::LazyCell::new(|| structure::prose(body));
    let (mut tokens, mut start, mut at) = (Vec::new(), 0, 0);
    while let Some(found) = memchr::memchr2(b'$', b'!', &body.as_bytes()[at..]).map(|found| at + found) {
        let (before, rest) = (&body[..found], &body[found + 1..]);
        let word = &rest[..rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len())];
        let index = || rest[word.len()..].strip_prefix('[')?.split_once(']').map(|(index, _)| index);
        let is_amount = || {
            rest[word.len()..].strip_prefix(['.', ',']).is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        let is_taken = |number: usize| {
            number <= hinted.max(names.len())
                && (hinted > 0 || prose.iter().any(|span| span.contains(&found)))
        };
        let token = if body[found..].starts_with('!') {
            let command =
                rest.strip_prefix('`').and_then(|rest| rest.split_once('`')).map(|(command, _)| command);
            let stands_alone = before.chars().next_back().is_none_or(char::is_whitespace);
            command
                .filter(|command| stands_alone && !command.is_empty())
                .map(|command| (Token::Shell(command), command.len() + 2))
        } else if before.ends_with('\\') {
            None
        } else if word == "ARGUMENTS" {
            let indexed = index().and_then(|index| {
                Some((Token::Argument(index.parse::<u8>().ok()?.into()), word.len() + index.len() + 2))
            });
            indexed.or(Some((Token::Arguments, word.len())))
        } else {
            let numbered =
                word.parse().ok().filter(|number| word.len() == 1 && !is_amount() && is_taken(*number));
            numbered
                .or(names.iter().position(|name| name == word))
                .map(|number| (Token::Argument(number), word.len()))
        };
        at = found + 1;
        if let Some((token, length)) = token {
            tokens.extend([Token::Text(&body[start..found]), token]);
            at += length;
            start = at;
        }
    }
    tokens.push(Token::Text(&body[start..]));
    tokens
}

fn ask_to_run(command: &str, losses: &mut Vec<String>) -> String {
    losses.push("its inline shell becomes a request to the model".to_owned());
    format!("(run `{command}` and use its output)")
}

/// For a client that fills in nothing: the model is told what the placeholders stand for.
fn in_words(tokens: &[Token], losses: &mut Vec<String>) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::Text(piece) => text += piece,
            Token::Arguments => text += "$ARGUMENTS",
            Token::Argument(index) => text += &format!("$ARGUMENTS[{index}]"),
            Token::Shell(command) => text += &ask_to_run(command, losses),
        }
    }
    if text.contains("$ARGUMENTS") {
        let indexed =
            if text.contains("$ARGUMENTS[") { ", and `$ARGUMENTS[0]` for its first word" } else { "" };
        text = format!(
            "{}\n\n`$ARGUMENTS` stands for the text that the user gave with this command{indexed}.\n",
            text.trim_end()
        );
    }
    text
}

/// `{{args}}` and `!{command}`.
fn braces(tokens: &[Token], losses: &mut Vec<String>) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::Text(piece) => {
                let strip_control =
                    replaced(piece, &[("!{", "! {"), ("@{", "@ {"), ("{{args}}", "{{ args }}")]);
                if strip_control != *piece {
                    losses.push(
                        "a space is put in `!{`, `@{` or `{{args}}`, which the client would act on"
                            .to_owned(),
                    );
                }
                text += &strip_control;
            }
            Token::Arguments => text += "{{args}}",
            Token::Argument(index) => text += &format!("(word {} of: {{{{args}}}})", index + 1),
            // The client finds the end by counting braces, and quotes the arguments as one word.
            Token::Shell(command) if command.contains(['{', '}', '$']) => {
                text += &ask_to_run(&command.replace("!{", "! {").replace("$ARGUMENTS", "{{args}}"), losses);
            }
            Token::Shell(command) => text += &format!("!{{{command}}}"),
        }
    }
    text
}

/// `$ARGUMENTS` and `$1`. Inline shell would run with no permission asked, so it is not written.
fn dollars(tokens: &[Token], losses: &mut Vec<String>) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::Text(piece) => {
                if piece.split('$').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
                    losses.push("the client takes every `$` before a digit for an argument".to_owned());
                }
                text += piece;
            }
            Token::Arguments => text += "$ARGUMENTS",
            Token::Argument(index) => text += &format!("${}", index + 1),
            Token::Shell(command) => text += &ask_to_run(command, losses),
        }
    }
    replaced(&text, &[("!`", "! `")]).into_owned()
}

/// Looking for a short pattern is many times faster than replacing it, and they are rare.
fn replaced<'t>(text: &'t str, pairs: &[(&str, &str)]) -> Cow<'t, str> {
    let replace = |text: Cow<'t, str>, (from, to): &(&str, &str)| match text.contains(from) {
        true => text.replace(from, to).into(),
        false => text,
    };
    pairs.iter().fold(text.into(), replace)
}
