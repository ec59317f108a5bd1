//! What is plainly no secret: a flag, a path, a package, a plain URL, a short word, a number.

use super::names::is_secret_parameter;
use super::{shapes, words};

/// Past this, a row of words with nothing to explain it may be a passphrase.
const LONGEST_WORD: usize = 24;
/// Shaped like a weak password, and known not to be one.
const NUMBERED_WORDS: &[&str] = &[
    "python", "context", "sqlite", "float", "bfloat", "node", "java", "windows", "ubuntu", "llama", "oauth",
];
/// A folder's name can look generated. Few are as long as a token.
const LONGEST_FOLDER_NAME: usize = 15;

pub(super) fn is_path(text: &str) -> bool {
    let is_drive = text.get(1..3).is_some_and(|rest| [":\\", ":/"].contains(&rest));
    is_drive || ["/", "./", "../", "~/", ".\\", "\\\\"].iter().any(|start| text.starts_with(start))
}

/// A URL with no login in it, no generated word and no secret-like parameter.
fn is_plain_url(url: &str) -> bool {
    let (address, query) = url.split_once(['?', '#', ';']).unwrap_or((url, ""));
    let authority = address.split("://").nth(1).unwrap_or_default().split('/').next().unwrap_or_default();
    let login = authority.rsplit_once('@').map_or("", |(login, _)| login);
    let is_plain_parameter = |parameter: &str| match parameter.split_once('=') {
        Some((name, value)) if is_secret_parameter(name) => shapes::literal_part(value).is_none(),
        Some((_, value)) => is_plain_word(value),
        None => true,
    };
    login.split_once(':').is_none_or(|(_, password)| shapes::literal_part(password).is_none())
        && words::longest_generated(url) == 0
        && query.split(['&', ';', '#']).all(is_plain_parameter)
}

/// As in `hunter2` or `Summer2024`.
fn is_weak_password(word: &str) -> bool {
    let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
    word.len() >= 7
        && word.chars().all(|c| c.is_ascii_alphanumeric())
        && word.contains(|c: char| c.is_ascii_digit())
        && word.chars().filter(char::is_ascii_alphabetic).count() >= 4
        && !NUMBERED_WORDS.contains(&letters.to_lowercase().as_str())
}

/// As in an app password or a licence key: `abcd-efgh-ijkl-mnop`, with spaces too.
fn is_grouped_code(text: &str) -> bool {
    let groups: Vec<_> = text.split(['-', ' ']).collect();
    let is_group = |group: &&str| {
        (4..=6).contains(&group.len())
            && group.len() == groups[0].len()
            && group.chars().all(char::is_alphanumeric)
    };
    groups.iter().all(is_group)
        && (groups.len() > 3 || (groups.len() == 3 && words::longest_generated(&groups.concat()) > 0))
}

/// Four words or more in a row, none of which shows it to be a server's name.
pub(super) fn is_passphrase(text: &str) -> bool {
    let words: Vec<_> = text.split(['-', ' ']).collect();
    let is_word = |word: &&str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        letters.len() > 2 && letters.chars().all(char::is_alphabetic) && !["mcp", "server"].contains(word)
    };
    words.len() > 3 && words.iter().all(is_word)
}

/// One word of a command line or a setting.
fn is_plain_word(word: &str) -> bool {
    let word = word.trim_matches(['"', '\'']);
    if word.contains("://") {
        return is_plain_url(word);
    }
    if is_path(word) {
        return words::longest_generated(word) <= LONGEST_FOLDER_NAME;
    }
    if let Some((name, value)) = word.split_once('=').filter(|(_, value)| !value.is_empty()) {
        let is_secret = is_secret_parameter(name) && shapes::literal_part(value).is_some();
        let is_plain = |part: &str| part.split('=').all(is_plain_word);
        return !is_secret && is_plain_word(name) && is_plain(value);
    }
    let is_colour = word.strip_prefix('#').is_some_and(|hex| hex.chars().all(|c| c.is_ascii_hexdigit()));
    // What people put in a password, and not in a name.
    let has_marks = word.len() >= 6
        && word.contains(char::is_alphabetic)
        && (word[word.ceil_char_boundary(1)..].contains(['!', '#', '&']) && !word.contains('/')
            || word.contains("$$")
            || word.split_once('@').is_some_and(|(name, rest)| name.len() == 1 && !rest.contains('.')));
    is_colour
        || !(has_marks
            || is_weak_password(word)
            || is_grouped_code(word)
            || words::longest_generated(word) > 0)
}

/// Whether each word of `text` is plain.
pub(super) fn is_plain(text: &str) -> bool {
    match is_path(text) {
        true => is_plain_word(text),
        false => !is_grouped_code(text) && text.split([' ', '\t', '\n', ';']).all(is_plain_word),
    }
}

/// As [`is_plain`], where a secret is what one expects: in a variable or a header. There a long row of
/// words must show what it is, by the marks of a path, host, list or flag.
pub(super) fn is_plain_variable(name: &str, text: &str) -> bool {
    let is_short = text.len() <= LONGEST_WORD && text.split_whitespace().count() <= 2;
    let is_explained = text.starts_with('-')
        || text.contains(['/', '\\', ',', '.'])
        || name.to_ascii_uppercase().contains("MODEL");
    is_plain(text) && (is_short || is_explained)
}
