//! What must not be in a file: secrets, hidden characters, and text that a client would act on.

use std::cell::LazyCell;

use super::Check;
use crate::base::{codes, redact, unicode};
use crate::clients::{Client, Format, Kind, Place};
use crate::services::secrets::file_scan;

/// Text that a client acts on: in which kind, the text, what it becomes, and at which of a client's places.
type Trigger = (Kind, &'static str, &'static str, fn(&Place) -> bool);
const TRIGGERS: [Trigger; 3] = [
    (Kind::Command, "!{", "the start of a shell command", |place| {
        matches!(place.format, Format::Toml | Format::Braces)
    }),
    (Kind::Command, "@{", "a file to include", |place| matches!(place.format, Format::Toml | Format::Braces)),
    (Kind::Agent, "${", "a variable that must be set", |place| place.agents.is_templated),
];

pub(super) fn check(check: &mut Check) {
    let text = check.text;
    let starts = LazyCell::new(|| {
        [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect::<Vec<_>>()
    });
    let found = file_scan::in_content(&check.subject.file.path, text.as_bytes(), &[]);
    for (line, _) in found.into_iter().filter(|(_, suspicion)| *suspicion == redact::Suspicion::Sure) {
        check
            .error(codes::LINT_SECRET, check.line_at(starts[line - 1]), "this line holds a secret")
            .hint("name a variable instead, and replace the secret if it was ever committed");
    }
    for hidden in unicode::hidden(text) {
        let line = check.line_at(starts[hidden.line - 1]);
        let at = line.start + text[line.clone()].find(hidden.character).unwrap_or_default();
        check
            .error(
                codes::LINT_HIDDEN_UNICODE,
                at..at + hidden.character.len_utf8(),
                format!("this line hides {hidden}"),
            )
            .hint("a model reads what a person cannot see here; find out how it got in")
            .fix(line.clone(), without_hidden(&text[line]));
    }
    let Some(kind @ (Kind::Skill | Kind::Command | Kind::Agent)) = check.subject.kind else { return };
    let body = check.subject.head().body;
    if kind != Kind::Agent {
        inline_shell(check, body);
    }
    for (_, needle, meaning, applies) in TRIGGERS.into_iter().filter(|trigger| trigger.0 == kind) {
        let Some(clients) = check.clients_that(|client| has_place(client, kind, applies)) else { continue };
        for (at, _) in text[body..].match_indices(needle) {
            check
                .warn(
                    codes::LINT_EXECUTES,
                    body + at..body + at + needle.len(),
                    format!("`{needle}` is {meaning} to {clients}"),
                )
                .hint("ctrl alters it in that copy; reword it to keep the copies alike");
        }
    }
}

fn has_place(client: &Client, kind: Kind, holds: impl Fn(&Place) -> bool) -> bool {
    client.paths(kind, true).any(|(place, _)| holds(place))
}

fn without_hidden(line: &str) -> String {
    // The space keeps a byte order mark from passing for the start of a file.
    let mut line = format!(" {line}");
    while let Some(hidden) = unicode::hidden(&line).first() {
        line.retain(|c| c != hidden.character);
    }
    line.split_off(1)
}

/// An exclamation mark before a backtick runs what follows, when the text is loaded and in code blocks too.
fn inline_shell(check: &mut Check, body: usize) {
    let text = check.text;
    let is_declared =
        check.subject.head().list("allowed-tools").is_some_and(|tools| tools.concat().contains("Bash"));
    let is_eager =
        |client: &Client| has_place(client, Kind::Command, |place| place.format == Format::Markdown);
    for (at, _) in text[body..].match_indices("!`") {
        let at = body + at;
        let Some(length) = text[at + 2..].find('`').filter(|length| *length > 0) else { continue };
        let stands_alone = text[..at].chars().next_back().is_none_or(char::is_whitespace);
        if stands_alone && !is_declared {
            check
                .warn(codes::LINT_EXECUTES, at..at + length + 3, "this is run as a shell command when the text is loaded")
                .hint("if that is meant, name the command in `allowed-tools`; if not, put a space after the `!`");
        } else if !stands_alone
            && check.subject.kind == Some(Kind::Skill)
            && let Some(clients) = check.clients_that(is_eager)
        {
            let message =
                format!("what follows this `!`, up to the next backtick, is run as a command by {clients}");
            check
                .warn(codes::LINT_EXECUTES, at..at + 2, message)
                .hint("put a space or brackets after the `!`");
        }
    }
}
