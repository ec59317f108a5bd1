//! Generated words that a nearby word calls a secret, in prose or in code of any language:
//! `The API key is …`, `auth=('me', '…')`.

use std::ops::Range;

use super::names::{is_description, is_secret_key, is_secret_parameter};
use super::scan::Confidence;
use super::{shapes, words};

/// How far before the value its name may stand.
const MOST_BYTES_APART: usize = 80;
const MOST_WORDS_APART: usize = 4;
/// Between a name and a generated word, these say that the word is something else.
const OTHER_THINGS: &str = "\
    address build checksum commit contract digest etag example fingerprint hash integrity md mint nonce \
    public request rev revision sha trace uuid version";

/// Each such word in `text`, in order.
pub(super) fn values(text: &str) -> impl Iterator<Item = (Range<usize>, Confidence)> {
    tokens(text).filter_map(|token| Some((token.clone(), announcement(text, &token)?)))
}

/// The generated words that are as long as a token, and no part of a path, URL or file name.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_inside = |c: char| c.is_ascii_alphanumeric() || "+/_-".contains(c);
    let mut at = 0;
    let runs = std::iter::from_fn(move || {
        let start = at + text[at..].find(|c: char| c.is_ascii_alphanumeric())?;
        at = text[start..].find(|c| !is_inside(c)).map_or(text.len(), |length| start + length);
        Some(start..at)
    });
    runs.filter(|run| run.len() >= words::TOKEN_LENGTH).filter(|run| {
        let (before, word, after) = (&text[..run.start], &text[run.clone()], &text[run.end..]);
        let has_extension = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        let is_place = before.ends_with(['/', '\\', '.', '@', '#'])
            || has_extension
            || (word.contains('/') && !word.contains(char::is_uppercase));
        // An account or a contract on a blockchain.
        let is_address = word.starts_with("0x") && word.len() == 42;
        let is_mixed = word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic);
        !is_place
            && !is_address
            && is_mixed
            && !after.starts_with('(')
            && !shapes::is_placeholder(word)
            && words::longest_generated(word) >= words::TOKEN_LENGTH
            && (shapes::is_random(word) || word.len() >= 24 && word.chars().all(char::is_alphanumeric))
    })
}

fn announcement(text: &str, token: &Range<usize>) -> Option<Confidence> {
    let before = &text[text.ceil_char_boundary(token.start.saturating_sub(MOST_BYTES_APART))..token.start];
    let line = before.rsplit('\n').next().unwrap_or_default();
    // A value in JSON has a name of its own.
    if line.trim_end_matches(['"', ' ']).ends_with("\":") {
        return None;
    }
    let before = if line.contains(char::is_alphanumeric) { line } else { before };
    let names = before.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names: Vec<_> = names.filter(|name| !name.is_empty()).take(MOST_WORDS_APART + 1).collect();
    // Documents are full of made-up UUIDs.
    let is_uuid = token.len() == 36 && text[token.clone()].matches('-').count() == 4;
    let sure = if is_uuid { Confidence::Likely } else { Confidence::Certain };
    for (index, name) in names.iter().enumerate().take(MOST_WORDS_APART) {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        if is_description(name) || OTHER_THINGS.split(' ').any(|other| other.eq_ignore_ascii_case(stem)) {
            return None;
        }
        // With the word before it, as in `API key` and `public key`.
        let phrase = format!("{} {name}", names.get(index + 1).unwrap_or(&"")).to_lowercase();
        let is_weak = ["key", "login"].iter().any(|weak| weak.eq_ignore_ascii_case(name));
        if is_secret_key(&phrase) || (is_secret_key(name) && !name.chars().all(char::is_lowercase)) {
            return Some(sure);
        } else if is_weak {
            return (is_secret_parameter(&phrase) || phrase.ends_with("login")).then_some(Confidence::Likely);
        }
    }
    None
}
