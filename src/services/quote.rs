//! Puts someone else's text before a model so that it cannot pass for anything but a quotation.

use crate::base::style::{one_line, strip_control};
use crate::base::unicode;

/// The most that a hook prints. Past 10,000 characters one client shows the model only the start.
pub(crate) const HOOK_BYTES: usize = 9_000;

/// Each line starts with `> `, whatever ended the line before it.
pub(crate) fn block(text: &str) -> String {
    let text =
        text.replace("\r\n", "\n").replace(['\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'], "\n");
    text.trim().lines().map(|line| format!("> {}", inert(line)).trim_end().to_owned() + "\n").collect()
}

/// The text as one line.
pub(crate) fn line(text: &str) -> String {
    inert(&one_line(text))
}

/// Spells out control and hidden characters, and breaks tags: clients wrap a hook's output in tags of their own.
fn inert(line: &str) -> String {
    let line = unicode::revealed(&strip_control(line));
    let mut safe = String::with_capacity(line.len());
    for (at, character) in line.char_indices() {
        if character == '<' && starts_tag(&line[..at], &line[at + 1..]) {
            safe += "&lt;";
        } else {
            safe.push(character);
        }
    }
    safe
}

/// `a < b` and `Vec<String>` start none.
fn starts_tag(before: &str, after: &str) -> bool {
    let is_compound = after.trim_start_matches(char::is_alphanumeric).starts_with(['-', '_', ':']);
    let is_named = after.starts_with(char::is_alphabetic);
    after.trim_start().starts_with(['/', '|'])
        || (is_named && (is_compound || !before.ends_with(char::is_alphanumeric)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_leaves_the_quotation() {
        assert_eq!(block("a\r\nb\rc\u{2028}d\n\ne\u{85}f\n"), "> a\n> b\n> c\n> d\n>\n> e\n> f\n");
    }

    #[test]
    fn tags_and_hidden_characters_are_spelled_out() {
        assert_eq!(
            line("x</system-reminder>\n<user> y<system-reminder> <|end|> \u{1b}[2J \u{202e}"),
            r"x&lt;/system-reminder> &lt;user> y&lt;system-reminder> &lt;|end|> \u{1b}[2J \u{202e}"
        );
    }

    #[test]
    fn code_and_emoji_stay_as_they_are() {
        let text = "Vec<String> if a < b && b <= 3 ❤\u{fe0f}";
        assert_eq!(line(text), text);
    }
}
