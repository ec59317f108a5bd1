//! What the records of each client's transcripts say, in one set of terms.

mod claude;
mod cline;
mod codex;
mod copilot;
mod gemini;
mod link;
mod opencode;
mod pi;
mod qwen;

use camino::Utf8Path;
use jiff::Timestamp;
use serde_json::Value;

use super::model_api::members;
use crate::base::paths;
pub(crate) use link::{Base, Link, Part, Step};

const MOST_SIDE_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Storage {
    /// A file for each conversation. A `.json` file has a head and a list of records, and any other a record in each line.
    Files,
    /// One SQLite file for all, with the tables of one or more of these versions.
    Database(&'static [Tables]),
}

/// The queries for one version's tables.
pub(crate) struct Tables {
    /// Gives each conversation's id, folder, title, last change in milliseconds, and whether it is a subagent's.
    pub conversations: &'static str,
    /// Gives the records of the conversation `?1` in order. One of more than `?2` bytes is NULL.
    pub records: &'static str,
    /// Gives one more record, if the user has undone the end of the conversation `?1`.
    pub undo: &'static str,
}

pub(crate) struct Format {
    name: &'static str,
    pub storage: Storage,
    /// `None` for a record that is not of this format.
    pub read: for<'a> fn(&'a Value, &mut Memo) -> Option<Record<'a>>,
    /// What other files say of the conversation in a file, given its id.
    pub beside: fn(&Utf8Path, &str) -> Beside,
    /// What a file's name says, where a conversation may have several.
    pub part: for<'a> fn(&'a Utf8Path) -> Option<Part<'a>>,
}

const fn files(name: &'static str, read: for<'a> fn(&'a Value, &mut Memo) -> Option<Record<'a>>) -> Format {
    Format { name, storage: Storage::Files, read, beside: |_, _| Beside::default(), part: |_| None }
}

static FORMATS: [Format; 8] = [
    files("claude", claude::read),
    Format { beside: cline::beside, ..files("cline", cline::read) },
    Format { beside: codex::beside, part: codex::part, ..files("codex", codex::read) },
    Format { beside: copilot::beside, ..files("copilot", copilot::read) },
    Format { beside: gemini::beside, ..files("gemini", gemini::read) },
    Format { storage: Storage::Database(&opencode::VERSIONS), ..files("opencode", opencode::read) },
    files("pi", pi::read),
    files("qwen", qwen::read),
];

pub(crate) const NAMES: &[&str] =
    &["claude", "cline", "codex", "copilot", "gemini", "opencode", "pi", "qwen"];

impl Format {
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name == name)
    }
}

/// One line or row. Most say little or nothing.
#[derive(Default)]
pub(crate) struct Record<'a> {
    pub at: Option<Timestamp>,
    /// The same in every repeat and copy of this record, as a resumed or forked conversation has them.
    pub key: Option<String>,
    pub link: Link<'a>,
    /// Its number in a count that runs through all the files of a conversation.
    pub ordinal: Option<u64>,

    pub id: Option<&'a str>,
    pub folder: Option<&'a str>,
    pub title: Option<Title>,
    /// The version of the client that wrote it.
    pub writer: Option<&'a str>,
    /// The version of the format, if that is later than any known here.
    pub later_version: Option<u64>,
    pub continues: Option<Base>,
    /// Whether a subagent, and not the user or the main agent, speaks here.
    pub is_aside: bool,

    pub prompt: Option<String>,
    pub reply: Option<String>,
    /// Each tool's name in the client or in the source format, and its input.
    pub calls: Vec<(&'a str, &'a Value)>,
    /// The same, where the record has the input as JSON within a text.
    pub decoded_calls: Vec<(&'a str, Value)>,
    /// What is known without a call.
    pub changed: Vec<&'a str>,
    pub skills: Vec<String>,
    pub tokens: Option<Tokens>,
}

impl Record<'_> {
    pub fn says_something(&self) -> bool {
        self.prompt.is_some()
            || self.reply.is_some()
            || !(self.calls.is_empty() && self.decoded_calls.is_empty() && self.changed.is_empty())
    }
}

pub(crate) struct Title {
    pub text: String,
    /// Whether it is known that the user chose it, and the client did not make it of the first prompt.
    pub is_chosen: bool,
    /// When it was given, if it is not in the transcript and that is known.
    pub at: Option<Timestamp>,
}

impl Title {
    fn of(text: &Value, is_chosen: bool) -> Option<Self> {
        Some(Self { text: text.as_str()?.to_owned(), is_chosen, at: None })
    }
}

/// The tokens of one request. None is counted in two of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub(crate) struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// With those of reasoning.
    pub output: u64,
}

impl Tokens {
    /// From the pointers to the four counts. One that names several, apart by spaces, is their sum.
    fn at(usage: &Value, pointers: [&str; 4]) -> Option<Self> {
        let sum = |pointers: &str| {
            pointers
                .split_whitespace()
                .filter_map(|pointer| usage.pointer(pointer)?.as_u64())
                .fold(0, u64::saturating_add)
        };
        let [input, cache_read, cache_write, output] = pointers.map(sum);
        Some(Self { input, cache_read, cache_write, output }).filter(|tokens| *tokens != Self::default())
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            output: self.output.saturating_add(other.output),
        }
    }

    /// For a format whose count of input has the cached tokens in it.
    fn less_cached(self) -> Self {
        Self { input: self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write), ..self }
    }
}

/// What a format remembers from one record of a conversation to the next.
#[derive(Default)]
pub(crate) struct Memo {
    turn: String,
    total: Value,
    has_own_counts: bool,
    /// The id of the latest message.
    leaf: String,
    is_after_rewind: bool,
    is_copying: bool,
}

#[derive(Default)]
pub(crate) struct Beside {
    pub folder: Option<String>,
    /// The SHA-256 of the folder's path, in hex, where only that is kept.
    pub folder_hash: Option<String>,
    pub title: Option<Title>,
}

/// A time as text, or in milliseconds.
fn time(value: &Value) -> Option<Timestamp> {
    value
        .as_i64()
        .map_or_else(|| value.as_str()?.parse().ok(), |millis| Timestamp::from_millisecond(millis).ok())
}

/// The texts of a message's content, which is a text or a list of parts. Thoughts and the client's own remarks are left out.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let is_spoken =
        |part: &&Value| part["thought"] != true && part["synthetic"] != true && part["type"] != "reasoning";
    let parts = content.as_array().into_iter().flatten().filter(is_spoken);
    content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str()))
}

fn joined<'a>(texts: impl Iterator<Item = &'a str>) -> Option<String> {
    Some(texts.map(str::trim).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"))
        .filter(|text| !text.is_empty())
}

/// What the user typed: the texts of `content`, less the client's additions. Each of those is in one of `tags`, before
/// the prompt, after it, or in a part of its own.
fn typed(content: &Value, tags: &[&str]) -> Option<String> {
    joined(texts(content).map(|mut text| {
        for tag in tags {
            let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
            while let Some(rest) = text.trim_start().strip_prefix(&open) {
                text = rest.split_once(&close).map_or("", |(_, after)| after);
            }
            while let Some((before, _)) =
                text.trim_end().strip_suffix(&close).and_then(|rest| rest.rsplit_once(&open))
            {
                text = before;
            }
        }
        text
    }))
}

/// The calls among the members of `holder[list]`, by the pointers to a tool's name and its input.
fn calls<'a>(holder: &'a Value, list: &str, name: &str, input: &str) -> Vec<(&'a str, &'a Value)> {
    members(holder, list)
        .filter_map(|call| Some((call.pointer(name)?.as_str()?, call.pointer(input)?)))
        .collect()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// The text of the nearest file of this name in the folders around `file`.
fn side_file(file: &Utf8Path, name: &str, levels: usize) -> Option<String> {
    let mut folders = paths::folders_above(file).take(levels);
    let bytes =
        folders.find_map(|folder| paths::read_limited(&folder.join(name), MOST_SIDE_FILE_BYTES).ok()?)?;
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_client_adds_around_a_prompt_is_left_out() {
        let content = serde_json::json!([{"text": "<a>x</a>\n\nFix <a> tags\n<a>y</a>"}, {"text": "<b>z"}]);
        assert_eq!(typed(&content, &["a", "b"]).as_deref(), Some("Fix <a> tags"));
    }

    #[test]
    fn every_name_is_a_format_that_refuses_a_strangers_record() {
        assert_eq!(NAMES.len(), FORMATS.len());
        for name in NAMES {
            let stranger = serde_json::json!({"schema": 9, "entry": {"speaker": "user"}});
            assert!((Format::named(name).unwrap().read)(&stranger, &mut Memo::default()).is_none(), "{name}");
        }
    }
}
