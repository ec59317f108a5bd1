//! Claude Code's transcripts. A reply takes a record for each of its blocks, and each repeats the reply's tokens.

use camino::Utf8Path;
use serde_json::Value;

use super::{Link, Memo, Record, Step, Title, Tokens, between, calls, joined, members, texts, time, typed};

/// The tags of what the client itself puts in the user's place.
const ADDITIONS: [&str; 10] = [
    "system-reminder",
    "task-notification",
    "ide_opened_file",
    "ide_selection",
    "local-command-caveat",
    "local-command-stdout",
    "local-command-stderr",
    "bash-input",
    "bash-stdout",
    "bash-stderr",
];
/// How a command of the client's own starts, and the note of an interruption.
const NOT_PROMPTS: [&str; 2] = ["<command-name>", "[Request interrupted"];
/// What else the user types starts with one of these.
const COMMANDS: [&str; 2] = ["<command-name>", "<bash-input>"];
const SKILL_START: &str = "Base directory for this skill: ";

pub(super) fn read<'a>(line: &'a Value, memo: &mut Memo) -> Option<Record<'a>> {
    let (kind, message) = (line["type"].as_str()?, &line["message"]);
    let mut record = Record {
        at: time(&line["timestamp"]),
        key: line["uuid"].as_str().map(str::to_owned),
        id: line["sessionId"].as_str(),
        folder: line["cwd"].as_str(),
        writer: line["version"].as_str(),
        is_aside: line["isSidechain"] == true,
        ..Record::default()
    };
    if let Some(id) = line["uuid"].as_str().filter(|_| ["user", "assistant"].contains(&kind)) {
        id.clone_into(&mut memo.leaf);
    }
    match kind {
        "user" if line["isMeta"] == true => {
            // A skill that the model loads is counted by its call.
            let said = texts(&message["content"]).filter(|_| line["sourceToolUseID"].is_null());
            let folders = said.filter_map(|text| text.strip_prefix(SKILL_START)?.lines().next());
            record
                .skills
                .extend(folders.filter_map(|folder| Utf8Path::new(folder).file_name().map(str::to_owned)));
        }
        "user" if line["isCompactSummary"] == true || line["promptSource"] == "system" => {}
        "user" => {
            let is_prompt = |text: &String| !NOT_PROMPTS.iter().any(|start| text.starts_with(start));
            record.prompt = typed(message.get("content")?, &ADDITIONS).filter(is_prompt).map(as_typed);
        }
        "assistant" => {
            record.reply =
                joined(texts(message.get("content")?)).filter(|_| message["model"] != "<synthetic>");
            record.calls = calls(message, "content", "/name", "/input");
            let counts = [
                "/input_tokens",
                "/cache_read_input_tokens",
                "/cache_creation_input_tokens",
                "/output_tokens",
            ];
            record.tokens = Tokens::at(&message["usage"], counts);
            if let Some(id) = message["id"].as_str() {
                let request = line["requestId"].as_str().or(line["requestRef"].as_str()).unwrap_or_default();
                record.key = Some(format!("{id} {request}"));
            }
        }
        "custom-title" => record.title = Title::of(&line["customTitle"], true),
        "ai-title" => record.title = Title::of(&line["aiTitle"], false),
        // A file may start with the summaries of other conversations.
        "summary" => {
            let is_own = line["leafUuid"].as_str().is_none_or(|leaf| leaf == memo.leaf);
            record.title = Title::of(&line["summary"], false).filter(|_| is_own);
        }
        "attachment" if is_typed_meanwhile(&line["attachment"]) => {
            record.prompt = typed(&line["attachment"]["prompt"], &ADDITIONS);
        }
        "file-history-snapshot" => {}
        _ if record.id.is_some() => {}
        _ => return None,
    }
    record.link = link(line, kind, record.prompt.is_some());
    Some(record)
}

/// A rewind at the terminal leaves no record: the next prompt has an earlier parent.
fn link<'a>(line: &'a Value, kind: &str, has_prompt: bool) -> Link<'a> {
    let (name, parent) = (line["uuid"].as_str(), Step::to_parent(line, "parentUuid"));
    let is_result = || members(&line["message"], "content").any(|part| part["type"] == "tool_result");
    let (step, starts_turn) = match kind {
        "last-prompt" if line["explicit"] == true && line["rewound"] == true => {
            (Step::to_parent(line, "leafUuid"), true)
        }
        "user" if line["isCompactSummary"] != true && !is_result() => {
            let is_command = |text: &str| COMMANDS.iter().any(|start| text.starts_with(start));
            (parent, has_prompt || texts(&line["message"]["content"]).any(is_command))
        }
        // A summary of some of the turns points to before them, and they still count. Only `/compact` can be the first
        // thing after a rewind.
        "system" if line["subtype"] == "compact_boundary" => {
            let about = &line["compactMetadata"];
            let is_of_all = about["trigger"] == "manual" && about["messagesSummarized"].is_null();
            let last = line["logicalParentUuid"].as_str().filter(|_| is_of_all);
            last.map_or((Step::Next, false), |last| (Step::After(last), true))
        }
        "system" if line["subtype"] == "local_command" => (parent, false),
        "user" | "assistant" | "attachment" | "system" if parent != Step::Start => (parent, false),
        "user" | "assistant" | "attachment" | "system" => (Step::Next, false),
        // A prompt that is sent again may name a stale `progress` record, so those get no name.
        _ => return Link::default(),
    };
    Link { name, step, starts_turn, is_copy: false }
}

/// What the user types while the agent works is in no record of the user's.
fn is_typed_meanwhile(attachment: &Value) -> bool {
    attachment["type"] == "queued_command"
        && attachment["isMeta"] != true
        && attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt")
        && attachment["origin"]["kind"].as_str().is_none_or(|kind| kind == "human")
}

/// A command is stored in tags.
fn as_typed(prompt: String) -> String {
    let name = between(&prompt, "<command-name>", "</command-name>")
        .filter(|_| prompt.starts_with("<command-message>"));
    let Some(name) = name else { return prompt };
    format!("{name} {}", between(&prompt, "<command-args>", "</command-args>").unwrap_or_default())
}
