//! Cline's messages, which are one list in a file for each agent. A restore copies those that stand to a new conversation.

use camino::Utf8Path;
use serde_json::Value;

use super::{Beside, Memo, Record, Title, Tokens, calls, joined, side_file, texts, time};

const VERSION: u64 = 1;
const COUNTS: [&str; 4] = ["/inputTokens", "/cacheReadTokens", "/cacheWriteTokens", "/outputTokens"];

pub(super) fn read<'a>(message: &'a Value, _: &mut Memo) -> Option<Record<'a>> {
    let Some(role) = message["role"].as_str() else {
        return Some(Record {
            later_version: Some(message["version"].as_u64()?).filter(|version| *version > VERSION),
            id: message["sessionId"].as_str(),
            writer: message["origin"]["version"].as_str(),
            is_aside: message["agent"].as_str().is_some_and(|agent| agent != "lead"),
            ..Record::default()
        });
    };
    let key = message["id"].as_str().map(|id| format!("{id} {}", message["ts"]));
    let mut record = Record { at: time(&message["ts"]), key, ..Record::default() };
    if role == "user" {
        // What the user typed is in a tag, and what the client adds is not.
        let typed = texts(&message["content"])
            .filter_map(|text| Some(text.split_once("<user_input")?.1.split_once('>')?.1));
        record.prompt =
            joined(typed.map(|text| text.rsplit_once("</user_input>").map_or(text, |(typed, _)| typed)));
    } else {
        record.reply = joined(texts(&message["content"]));
        record.calls = calls(message, "content", "/name", "/input");
        record.tokens = Tokens::at(&message["metrics"], COUNTS).map(Tokens::less_cached);
    }
    Some(record)
}

pub(super) fn beside(file: &Utf8Path, _: &str) -> Beside {
    let session = file.parent().and_then(Utf8Path::file_name).unwrap_or_default();
    let about: Value =
        side_file(file, &format!("{session}.json"), 1).and_then(|text| text.parse().ok()).unwrap_or_default();
    let (folder, title) =
        (about["cwd"].as_str().map(str::to_owned), Title::of(&about["metadata"]["title"], false));
    Beside { folder, title, ..Beside::default() }
}
