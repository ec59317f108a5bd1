//! Copilot CLI's events. Those of subagents are among them.

use camino::Utf8Path;
use serde_json::Value;

use super::{Beside, Link, Memo, Record, Step, Title, Tokens, joined, side_file, texts, time};

const VERSION: u64 = 1;
const COUNTS: [&str; 4] = ["/inputTokens", "/cacheReadTokens", "/cacheWriteTokens", "/outputTokens"];

pub(super) fn read<'a>(line: &'a Value, memo: &mut Memo) -> Option<Record<'a>> {
    let data = line.get("data")?;
    let mut record = Record {
        at: time(&line["timestamp"]),
        key: line["id"].as_str().map(str::to_owned),
        is_aside: line["agentId"].is_string(),
        ..Record::default()
    };
    match line["type"].as_str()? {
        "session.start" => {
            record.id = data["sessionId"].as_str();
            record.id.unwrap_or_default().clone_into(&mut memo.turn);
            record.folder = data["context"]["cwd"].as_str();
            record.writer = data["copilotVersion"].as_str();
            record.later_version = data["version"].as_u64().filter(|version| *version > VERSION);
        }
        // Only what the client or an agent sends has a source.
        "user.message" if data["source"].is_null() || data["source"] == "user" => {
            record.prompt = joined(texts(&data["content"]));
        }
        // The client has deleted the turns.
        "session.info" if data["infoType"] == "rewind" => record.link = Link::rewind(Step::Back(0)),
        "assistant.message" => record.reply = joined(texts(&data["content"])),
        "tool.execution_start" if data["toolName"] != "skill" => {
            record.calls.push((data["toolName"].as_str()?, &data["arguments"]));
        }
        "skill.invoked" => record.skills.extend(data["name"].as_str().map(str::to_owned)),
        "session.usage_record" => {
            memo.has_own_counts = true;
            record.tokens = Tokens::at(&data["usage"], COUNTS).map(Tokens::less_cached);
        }
        // Older versions keep only sums. Those of a resumed conversation may hold the earlier ones, so they share a key.
        "session.shutdown" if !memo.has_own_counts => {
            let models = data["modelMetrics"].as_object().into_iter().flatten();
            let sums = models.filter_map(|(_, model)| Tokens::at(&model["usage"], COUNTS));
            record.tokens = sums.map(Tokens::less_cached).reduce(Tokens::plus);
            record.key = Some(memo.turn.clone()).filter(|id| !id.is_empty());
        }
        _ => {}
    }
    Some(record)
}

pub(super) fn beside(file: &Utf8Path, _: &str) -> Beside {
    #[derive(serde::Deserialize)]
    struct Workspace {
        name: Option<String>,
        user_named: Option<bool>,
    }
    let workspace =
        side_file(file, "workspace.yaml", 1).and_then(|text| serde_saphyr::from_str::<Workspace>(&text).ok());
    let title = workspace.and_then(|about| {
        Some(Title { text: about.name?, is_chosen: about.user_named == Some(true), at: None })
    });
    Beside { title, ..Beside::default() }
}
