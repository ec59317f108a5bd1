//! Codex's rollouts. Events tell what was said and done; the model's own items repeat that, with the client's additions.

use camino::Utf8Path;
use serde_json::Value;

use super::{
    Base, Beside, Link, Memo, Part, Record, Step, Title, Tokens, between, joined, members, side_file, texts,
    time,
};

const COUNTS: [&str; 4] =
    ["/input_tokens", "/cached_input_tokens", "/cache_write_input_tokens", "/output_tokens"];
const SHELLS: [&str; 3] = ["shell", "shell_command", "exec_command"];
/// An editor puts its open tabs and selected text before this.
const REQUEST_MARK: &str = "\n## My request for Codex:";

pub(super) fn read<'a>(line: &'a Value, memo: &mut Memo) -> Option<Record<'a>> {
    let payload = line.get("payload")?;
    let mut record =
        Record { at: time(&line["timestamp"]), ordinal: line["ordinal"].as_u64(), ..Record::default() };
    if let Some(turn) = payload["turn_id"].as_str() {
        turn.clone_into(&mut memo.turn);
    }
    match (line["type"].as_str()?, payload["type"].as_str().unwrap_or_default()) {
        ("session_meta", _) => {
            record.id = Some(payload["id"].as_str()?);
            record.folder = payload["cwd"].as_str();
            record.writer = payload["cli_version"].as_str();
            record.is_aside = payload["source"].get("subagent").is_some();
            let base = &payload["history_base"];
            let end = base["end_ordinal_exclusive"].as_u64().unwrap_or(u64::MAX);
            record.continues = base["thread_id"].as_str().map(|part| Base { part: part.to_owned(), end });
            // Where turns have no ids, a fork's copy of this record ties what follows to the original.
            record.id?.clone_into(&mut memo.turn);
        }
        ("token_usage_record", _) => {
            memo.has_own_counts = true;
            record.key = Some(
                format!("{} {}", memo.turn, payload["thread_token_usage"])
                    + &payload["response_id"].to_string(),
            );
            record.tokens = Tokens::at(&payload["usage"], COUNTS).map(Tokens::less_cached);
        }
        // It has a running total, and comes again unchanged when only the rate limits are new.
        ("event_msg", "token_count") if !memo.has_own_counts => {
            let total = &payload["info"]["total_token_usage"];
            if !total.is_null() && *total != memo.total {
                memo.total = total.clone();
                record.key = Some(format!("{} {total}", memo.turn));
                record.tokens =
                    Tokens::at(&payload["info"]["last_token_usage"], COUNTS).map(Tokens::less_cached);
            }
        }
        ("event_msg", "item_completed") => read_item(&payload["item"], &mut record),
        ("event_msg", "user_message") => read_prompt(&payload["message"], &mut record),
        // Older versions rewind within the file.
        ("event_msg", "thread_rolled_back") => {
            record.link = Link::rewind(Step::Back(payload["num_turns"].as_u64()?))
        }
        ("event_msg", "agent_message") => record.reply = joined(texts(&payload["message"])),
        ("event_msg", "patch_apply_end") => record.changed = changed(payload),
        ("response_item", "custom_tool_call") if payload["name"] == "apply_patch" => {
            record.calls.push(("Edit", payload))
        }
        // Older versions keep no event of a command.
        ("response_item", "function_call") if SHELLS.iter().any(|shell| payload["name"] == *shell) => {
            let input = payload["arguments"].as_str().and_then(|input| input.parse().ok());
            record.decoded_calls.extend(input.map(|input| ("Bash", input)));
        }
        ("response_item", "message")
            if payload["role"] == "user" && line["metadata"]["inherited_user_message"] != true =>
        {
            let loaded = texts(&payload["content"]).filter(|text| text.starts_with("<skill>"));
            record
                .skills
                .extend(loaded.filter_map(|text| between(text, "<name>", "</name>").map(str::to_owned)));
            record.key = Some(memo.turn.clone());
        }
        _ => {}
    }
    Some(record)
}

fn read_prompt(content: &Value, record: &mut Record) {
    record.link.starts_turn = true;
    record.prompt = joined(texts(content).map(|text| {
        let parts = text.split_once(REQUEST_MARK).filter(|_| text.trim_start().starts_with(['#', '<']));
        parts.map_or(text, |(_, request)| request)
    }));
}

fn read_item<'a>(item: &'a Value, record: &mut Record<'a>) {
    record.key = item["id"].as_str().map(str::to_owned);
    match item["type"].as_str().unwrap_or_default() {
        "UserMessage" => read_prompt(&item["content"], record),
        "AgentMessage" => record.reply = joined(texts(&item["content"])),
        "FileChange" => record.changed = changed(item),
        "CommandExecution" => {
            let reads = members(item, "parsed_cmd").filter(|part| part["type"] == "read");
            record.calls = reads.map(|read| ("Read", read)).chain([("Bash", item)]).collect();
        }
        _ => {}
    }
}

fn changed(patch: &Value) -> Vec<&str> {
    patch["changes"].as_object().into_iter().flatten().map(|(path, _)| path.as_str()).collect()
}

/// The first file is `rollout-TIME-ID`, and that of each rewind `rollout-TIME-ID_PART`. Both ids start with their time.
pub(super) fn part(file: &Utf8Path) -> Option<Part<'_>> {
    let ids = file.file_name()?.strip_suffix(".jsonl")?.get("rollout-2000-01-01T00-00-00-".len()..)?;
    let (conversation, id) = ids.split_once('_').unwrap_or((ids, ids));
    Some(Part { conversation, id })
}

/// The names that the user or the client gave are in one list, in which the last counts.
pub(super) fn beside(file: &Utf8Path, id: &str) -> Beside {
    let index = side_file(file, "session_index.jsonl", 5).unwrap_or_default();
    let entries =
        index.lines().rev().filter(|line| line.contains(id)).filter_map(|line| line.parse::<Value>().ok());
    let title = entries.filter(|entry| entry["id"] == id).find_map(|entry| {
        Some(Title { at: time(&entry["updated_at"]), ..Title::of(&entry["thread_name"], false)? })
    });
    Beside { title, ..Beside::default() }
}
