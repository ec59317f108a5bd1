//! Tables of edits with the exact bytes that they give, and properties over random documents.

mod batches;
mod blocks;
mod ini;
mod json;
mod limits;
mod properties;
mod samples;
mod toml;
mod values;
mod yaml;

use super::{Document, Error, Excerpt, Format, Value};

/// An edit. Keys are parted by `>`, and values are JSON.
#[derive(Clone, Copy, Debug)]
enum Step<'a> {
    Set(&'a str, &'a str),
    Remove(&'a str),
    Append(&'a str, &'a str),
    Insert(&'a str, usize, &'a str),
    Replace(&'a str, usize, &'a str),
    Drop(&'a str, usize),
}

fn key(path: &str) -> Vec<String> {
    path.split_terminator('>').map(String::from).collect()
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn parse(format: Format, text: &str) -> Document {
    Document::parse(format, text).unwrap_or_else(|error| panic!("{error} in {text:?}"))
}

impl Step<'_> {
    fn apply(self, document: &mut Document) -> Result<(), Error> {
        match self {
            Step::Set(path, value) => document.set(&key(path), &json(value)),
            Step::Remove(path) => document.remove(&key(path)),
            Step::Append(path, value) => document.insert_member(&key(path), None, &json(value)),
            Step::Insert(path, index, value) => document.insert_member(&key(path), Some(index), &json(value)),
            Step::Replace(path, index, value) => document.replace_member(&key(path), index, &json(value)),
            Step::Drop(path, index) => document.remove_member(&key(path), index),
        }
    }
}

/// What a planner would remember in order to take an edit back.
#[derive(Debug)]
enum Undo {
    Restore(Vec<String>, Excerpt),
    /// With how many names of the key existed before.
    Remove(Vec<String>, usize),
    Drop(Vec<String>, usize),
}

impl Undo {
    fn of_key(document: &Document, key: Vec<String>) -> Self {
        let existing = (0..key.len()).rfind(|&length| document.get(&key[..length]).is_some()).unwrap();
        match document.excerpt(&key) {
            Some(excerpt) => {
                let stored = serde_json::to_string(&excerpt).unwrap();
                Self::Restore(key, serde_json::from_str(&stored).unwrap())
            }
            None => Self::Remove(key, existing),
        }
    }

    fn of(document: &Document, step: Step) -> Option<Self> {
        let member = |path, index: Option<usize>| match document.members(&key(path)) {
            Some(members) => Self::Drop(key(path), index.unwrap_or(members.len())),
            None => Self::of_key(document, key(path)),
        };
        match step {
            Step::Set(path, _) | Step::Remove(path) => Some(Self::of_key(document, key(path))),
            Step::Append(path, _) => Some(member(path, None)),
            Step::Insert(path, index, _) => Some(member(path, Some(index))),
            Step::Replace(..) | Step::Drop(..) => None,
        }
    }

    fn apply(&self, document: &mut Document) -> Result<(), Error> {
        match self {
            Self::Restore(key, excerpt) => document.restore(key, excerpt),
            Self::Drop(key, index) => document.remove_member(key, *index),
            Self::Remove(key, existing) => {
                document.remove(key)?;
                for length in (existing + 1..key.len()).rev() {
                    if document.is_vacant(&key[..length]) {
                        document.remove(&key[..length])?;
                    }
                }
                Ok(())
            }
        }
    }
}

/// Text before, an edit, and text after.
type Case<'a> = (&'a str, Step<'a>, &'a str);

/// Checks each edit as written, then with CRLF and a BOM.
fn check_edits(format: Format, cases: &[Case]) {
    for &(before, step, after) in cases {
        let newline = if before.contains('\n') && !before.contains('\r') { "\r\n" } else { "\n" };
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', newline));
        for (before, after) in [(before.to_owned(), after.to_owned()), (windows(before), windows(after))] {
            let mut document = parse(format, &before);
            step.apply(&mut document).unwrap_or_else(|error| panic!("{error}: {step:?} on {before:?}"));
            assert_eq!(document.text(), after, "{step:?} on {before:?}");
        }
    }
}

/// As `check_edits`, and taking each edit back gives the first bytes.
fn check_round_trips(format: Format, cases: &[Case]) {
    check_edits(format, cases);
    for &(before, step, after) in cases {
        if let Some(undo) = Undo::of(&parse(format, before), step) {
            let mut document = parse(format, after);
            undo.apply(&mut document).unwrap();
            assert_eq!(document.text(), before, "after taking back {step:?}");
        }
    }
}

/// Text, an edit, and part of the message with which it is refused.
fn check_refusals(format: Format, cases: &[Case]) {
    for &(before, step, message) in cases {
        let mut document = parse(format, before);
        let error = step.apply(&mut document).expect_err(before).to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!((document.text(), document.value()), (before, parse(format, before).value()));
    }
}

/// Text and how its error starts. The word `canary` stands for a secret.
fn check_unreadable(format: Format, cases: &[(&str, &str)]) {
    for &(text, message) in cases {
        let error = Document::parse(format, text).err().expect(text).to_string();
        assert!(error.starts_with(message) && !error.contains("canary"), "{text:?}: {error}");
    }
}

/// Text, a key, and whether that key is vacant.
fn check_vacancy(format: Format, cases: &[(&str, &str, bool)]) {
    for &(text, path, expected) in cases {
        assert_eq!(parse(format, text).is_vacant(&key(path)), expected, "{path} in {text:?}");
    }
}
