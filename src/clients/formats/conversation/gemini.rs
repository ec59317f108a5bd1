//! Gemini CLI's chats. A message is written again, under its id, each time that it changes.

use camino::Utf8Path;
use serde_json::Value;

use super::{Beside, Link, Memo, Record, Step, Title, Tokens, calls, joined, side_file, texts, time, typed};

const ADDITIONS: [&str; 3] = ["session_context", "hook_context", "state_snapshot"];
/// What the client makes the model say after a compression. Copies of the latest messages follow, up to the next patch.
const AFTER_SUMMARY: &str = "Got it. Thanks for the additional context!";

pub(super) fn read<'a>(line: &'a Value, memo: &mut Memo) -> Option<Record<'a>> {
    memo.is_copying &= line["id"].is_string();
    let mut record = Record {
        at: time(&line["timestamp"]),
        key: line["id"].as_str().map(str::to_owned),
        link: Link { name: line["id"].as_str(), is_copy: memo.is_copying, ..Link::default() },
        ..Record::default()
    };
    let is_after_rewind = std::mem::replace(&mut memo.is_after_rewind, line["$rewindTo"].is_string());
    match line["type"].as_str() {
        Some("user") => record.prompt = typed(line.get("content")?, &ADDITIONS),
        Some("gemini") if line["content"][0]["text"] == AFTER_SUMMARY => memo.is_copying = true,
        Some("gemini") => {
            record.reply = joined(texts(line.get("content")?));
            record.calls = calls(line, "toolCalls", "/name", "/args");
            let counts = ["/input /tool", "/cached", "", "/output /thoughts"];
            record.tokens = Tokens::at(&line["tokens"], counts).map(Tokens::less_cached);
        }
        Some(_) if record.key.is_some() => {}
        _ if line["projectHash"].is_string() => {
            (record.id, record.is_aside) = (line["sessionId"].as_str(), line["kind"] == "subagent");
            record.title = Title::of(&line["summary"], false);
        }
        _ if memo.is_after_rewind => record.link = Link::rewind(Step::Before(line["$rewindTo"].as_str()?)),
        // The client also rewinds a turn that fails or is interrupted, and only then sets the time next. The user still
        // wants that work.
        _ if is_after_rewind
            && line["$set"].as_object().is_some_and(|set| set.keys().eq(["lastUpdated"])) =>
        {
            record.link = Link::rewind(Step::Revoke);
        }
        _ if line.as_object()?.keys().any(|key| key.starts_with('$')) => {
            record.title = Title::of(&line["$set"]["summary"], false)
        }
        _ => return None,
    }
    Some(record)
}

pub(super) fn beside(file: &Utf8Path, _: &str) -> Beside {
    let folder = side_file(file, ".project_root", 3).map(|root| root.trim().to_owned());
    // Older versions name the folder of a project's chats by its hash.
    let chats = file.ancestors().find(|folder| folder.file_name() == Some("chats"));
    let folder_hash = chats.and_then(|chats| chats.parent()?.file_name()).map(str::to_owned);
    Beside { folder, folder_hash, title: None }
}
