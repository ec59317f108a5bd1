//! Qwen Code's chats. The main one logs every request, those of subagents and of its own upkeep too.

use serde_json::Value;

use super::{Link, Memo, Record, Step, Title, Tokens, calls, joined, texts, time, typed};

const ADDITIONS: [&str; 2] = ["system-reminder", "qwen:user-prompt-submit-context"];

pub(super) fn read<'a>(line: &'a Value, _: &mut Memo) -> Option<Record<'a>> {
    let mut record = Record {
        at: time(&line["timestamp"]),
        key: Some(line["uuid"].as_str()?.to_owned()),
        link: Link { name: line["uuid"].as_str(), ..Link::default() },
        id: line["sessionId"].as_str(),
        folder: line["cwd"].as_str(),
        writer: line["version"].as_str(),
        is_aside: line["isSidechain"] == true,
        ..Record::default()
    };
    let (message, payload) = (&line["message"], &line["systemPayload"]);
    match line["type"].as_str()? {
        "user" if line["subtype"] == "notification" => {}
        "user" if line["provenance"].as_str().is_none_or(|from| from == "real_user") => {
            record.link.starts_turn = true;
            record.prompt = typed(message.get("parts")?, &ADDITIONS);
        }
        "assistant" => {
            record.reply = joined(texts(&message["parts"]));
            record.calls = calls(message, "parts", "/functionCall/name", "/functionCall/args");
        }
        "system" if payload["uiEvent"]["event.name"] == "qwen-code.api_response" => {
            let counts = ["/input_token_count", "/cached_content_token_count", "", "/output_token_count"];
            record.tokens = Tokens::at(&payload["uiEvent"], counts).map(Tokens::less_cached);
        }
        "system" if line["subtype"] == "rewind" => {
            record.link =
                Link { name: record.link.name, ..Link::rewind(Step::to_parent(line, "parentUuid")) };
        }
        "system" => record.title = Title::of(&payload["customTitle"], payload["titleSource"] != "auto"),
        _ => {}
    }
    Some(record)
}
