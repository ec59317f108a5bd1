//! Pi's sessions. Each is a tree, in which the user can go on from any entry.

use serde_json::Value;

use super::{Link, Memo, Record, Step, Title, Tokens, between, calls, joined, texts, time};

const VERSION: u64 = 3;
const COUNTS: [&str; 4] = ["/input", "/cacheRead", "/cacheWrite", "/output"];
const SKILL_START: &str = "<skill name=\"";

pub(super) fn read<'a>(line: &'a Value, _: &mut Memo) -> Option<Record<'a>> {
    let (id, message) = (line["id"].as_str()?, &line["message"]);
    // An id is short, and unique only in its file.
    let key = Some(format!("{id} {}", line["timestamp"]));
    let link =
        Link { name: Some(id), step: Step::to_parent(line, "parentId"), starts_turn: true, is_copy: false };
    let mut record = Record { at: time(&line["timestamp"]), key, link, ..Record::default() };
    match line["type"].as_str()? {
        "session" => {
            (record.id, record.folder) = (Some(id), line["cwd"].as_str());
            record.later_version = line["version"].as_u64().filter(|version| *version > VERSION);
        }
        "session_info" => record.title = Title::of(&line["name"], true),
        "message" if message["role"] == "user" => {
            let prompt = joined(texts(&message["content"])).unwrap_or_default();
            let skill = between(&prompt, SKILL_START, "\"").filter(|_| prompt.starts_with(SKILL_START));
            record.skills.extend(skill.map(str::to_owned));
            let typed = skill
                .zip(prompt.rsplit_once("</skill>"))
                .map(|(name, (_, rest))| format!("/skill:{name} {}", rest.trim()));
            record.prompt = typed.or(Some(prompt)).filter(|prompt| !prompt.is_empty());
        }
        "message" if message["role"] == "assistant" => {
            record.reply = joined(texts(&message["content"]));
            record.calls = calls(message, "content", "/name", "/arguments");
            record.tokens = Tokens::at(&message["usage"], COUNTS);
        }
        // A summary is a request too.
        _ => record.tokens = Tokens::at(&line["usage"], COUNTS),
    }
    Some(record)
}
