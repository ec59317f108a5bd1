//! Spells the paths below this home so that they hold in any other.

use camino::Utf8Path;

use crate::engine::capture::values::{home_mentions, with_home_as, with_texts};
use crate::syntax::document::Value;

/// The keys whose text a shell runs.
const SHELL_KEYS: [&str; 2] = ["command", "apiKeyHelper"];

pub(super) fn names_home(value: &Value, home: &Utf8Path) -> bool {
    with_texts(value, &|text| with_home_as(text, home, "")) != *value
}

/// The quote that is open at the end of some shell text.
fn open_quote(text: &str) -> Option<char> {
    let (mut open, mut chars) = (None, text.chars());
    while let Some(c) = chars.next() {
        match (open, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '"' | '\'') => open = Some(c),
            (Some(quote), _) if quote == c => open = None,
            _ => {}
        }
    }
    open
}

/// Shell text with `$HOME`, quoted so that a home with a space in it works too.
pub(super) fn command(text: &str, home: &Utf8Path) -> String {
    let mut spelled = text.to_owned();
    for at in home_mentions(text, home).into_iter().rev() {
        let end = at + home.as_str().len();
        let rest = &spelled[end..];
        let plain =
            &rest[..rest.find(|c: char| !c.is_alphanumeric() && !"/-_.".contains(c)).unwrap_or(rest.len())];
        let (reference, length) = match open_quote(&text[..at]) {
            None => (format!("\"$HOME{plain}\""), plain.len()),
            Some('"') => ("$HOME".to_owned(), 0),
            Some(_) => ("'\"$HOME\"'".to_owned(), 0),
        };
        spelled.replace_range(at..end + length, &reference);
    }
    spelled
}

/// A value of the shared settings, as far as their format has a word for the home.
pub(super) fn setting(key: &[String], value: &Value, home: &Utf8Path) -> Value {
    let last = key.last().map_or("", String::as_str);
    match value {
        Value::String(text) if SHELL_KEYS.contains(&last) => command(text, home).into(),
        // In a rule, an absolute path starts with two slashes.
        Value::String(rule) if key[0] == "permissions" => rule.replace(&format!("(/{home}/"), "(~/").into(),
        Value::Array(members) => members.iter().map(|member| setting(key, member, home)).collect(),
        // With `args`, no shell reads the command.
        Value::Object(fields) if !fields.contains_key("args") => fields
            .iter()
            .map(|(name, inner)| (name.clone(), setting(std::slice::from_ref(name), inner, home)))
            .collect(),
        other => other.clone(),
    }
}

/// A server with `${HOME}` in the fields of a command.
pub(super) fn server(mut server: Value, home: &Utf8Path) -> Value {
    for field in ["command", "args", "env"] {
        if let Some(value) = server.get_mut(field) {
            *value = with_texts(value, &|text| with_home_as(text, home, "${HOME}"));
        }
    }
    server
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_keeps_its_meaning_in_any_quotes() {
        for (text, expected) in [
            ("/h/u/bin/a.sh --in /h/u", r#""$HOME/bin/a.sh" --in "$HOME""#),
            (r#"sh "/h/u/my hooks/a.sh""#, r#"sh "$HOME/my hooks/a.sh""#),
            ("sh -c 'exec /h/u/a.py'", r#"sh -c 'exec '"$HOME"'/a.py'"#),
            (r"echo \' /h/u/*.md /h/user/a", r#"echo \' "$HOME/"*.md /h/user/a"#),
        ] {
            assert_eq!(command(text, "/h/u".into()), expected);
        }
    }
}
