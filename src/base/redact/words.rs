//! Tells words that people write from words that a program generated.

use std::ops::Range;

/// For each letter from a to z, the letters that often follow it in English and in the names of programs.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxyz",
    "aeijlorsuy",
    "acehikloprstuy",
    "abdegilorsuy",
    "abcdefgilmnpqrstvwxy",
    "aefilortu",
    "aeghilnorsu",
    "aeiortu",
    "abcdefgklmnoprstvxz",
    "aeosu",
    "aeisu",
    "adefilopstuy",
    "abceilmopsuy",
    "acdefgiklnopstuvy",
    "abcdefgijklmnoprstuvwx",
    "aehilmoprstuy",
    "lu",
    "acdefgiklmnorstuvy",
    "acehiklmopqstuy",
    "acehiloprstuy",
    "abcdegilmnprst",
    "aeio",
    "aehinors",
    "aceipt",
    "elmnopst",
    "aeio",
];
/// Anything shorter can be an abbreviation.
const SHORTEST_GENERATED: usize = 8;
/// Generated words from this length are as long as tokens.
pub(super) const TOKEN_LENGTH: usize = 16;
/// A date has eight digits, and a time in milliseconds thirteen.
const MOST_DIGITS: usize = 14;

/// The runs of letters and digits in `text`.
fn runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find(|c: char| c.is_ascii_alphanumeric())?;
        at = text[start..].find(|c: char| !c.is_ascii_alphanumeric()).map_or(text.len(), |end| start + end);
        Some(start..at)
    })
}

/// Whether a run of letters and digits is no word, no row of words, no version and no date.
fn is_generated(run: &str) -> bool {
    let bytes = run.as_bytes();
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    if bytes.len() < SHORTEST_GENERATED || digits == bytes.len() {
        return digits > MOST_DIGITS;
    }
    let count = |holds: fn(u8, u8) -> bool| bytes.windows(2).filter(|pair| holds(pair[0], pair[1])).count();
    let switches = count(|a, b| a.is_ascii_digit() != b.is_ascii_digit());
    let humps = count(|a, b| a.is_ascii_lowercase() && b.is_ascii_uppercase());
    let rare = count(|a, b| {
        let is_inside_word = a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase());
        is_inside_word
            && !FOLLOWERS[usize::from(a.to_ascii_lowercase() - b'a')].contains(b.to_ascii_lowercase() as char)
    });
    let is_hex = digits > 0 && bytes.iter().all(u8::is_ascii_hexdigit);
    let is_mostly_digits = digits > SHORTEST_GENERATED;
    is_hex || is_mostly_digits || switches > 3 || rare + switches + humps / 2 > 2 + bytes.len() / 12
}

/// Whether the run at `range` pins a version: a digest, a commit or a path in Nix's store.
fn is_pin(text: &str, range: &Range<usize>) -> bool {
    let (before, run) = (&text[..range.start], &text[range.clone()]);
    let is_commit = matches!(run.len(), 7..=12 | 40)
        && ["@", "#", "/commit/", "/blob/", "/tree/", "/archive/"].iter().any(|mark| before.ends_with(mark));
    let is_hex = run.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex && (is_commit || before.ends_with("sha256:"))) || before.ends_with("/nix/store/")
}

/// Where `text` has generated words. Those that only pin a version are left out.
pub(super) fn generated(text: &str) -> impl Iterator<Item = Range<usize>> {
    // In `%20notes` the digits belong to the escape.
    let unescaped = |run: Range<usize>| match text[..run.start].ends_with('%') {
        true => (run.start + 2).min(run.end)..run.end,
        false => run,
    };
    runs(text).map(unescaped).filter(|run| is_generated(&text[run.clone()]) && !is_pin(text, run))
}

/// The length of the longest generated word in `text`. A UUID counts as one word.
pub(super) fn longest_generated(text: &str) -> usize {
    let has_uuid = text.as_bytes().windows(36).any(|window| {
        let is_right = |(at, byte): (usize, &u8)| match at {
            8 | 13 | 18 | 23 => *byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        };
        window.iter().enumerate().all(is_right)
    });
    let words = generated(text).map(|run| run.len());
    // Marks such as `-` and `+` can cut a token into runs that are each too short to judge.
    let is_mixed = |run: &Range<usize>| {
        let run = &text[run.clone()];
        run.contains(|c: char| c.is_ascii_lowercase())
            && run[1..].contains(|c: char| c.is_ascii_uppercase())
            && run.contains(|c: char| c.is_ascii_digit())
    };
    let mixed: Vec<_> = runs(text).filter(is_mixed).map(|run| run.len()).collect();
    let cut = (mixed.len() > 1).then(|| mixed.iter().sum());
    words.chain(cut).chain(has_uuid.then_some(36)).max().unwrap_or_default()
}
