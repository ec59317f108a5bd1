//! OpenCode's database. Version 1 has a row for each part of a message, and version 2 keeps them in the message's.
//!
//! An undo is noted with the conversation. Its rows are deleted at the next prompt.

use serde_json::Value;

use super::{Link, Memo, Record, Step, Tables, Tokens, calls, joined, texts, time};

/// The latest first: an upgrade may leave a conversation in both.
pub(super) const VERSIONS: [Tables; 2] = [
    Tables {
        conversations: "SELECT id, directory, title,
            max(time_updated, coalesce((SELECT max(time_updated) FROM session_message WHERE session_id = s.id), 0)),
            parent_id IS NOT NULL FROM session_v2 s",
        records: r#"SELECT iif(octet_length(data) > ?2, NULL, '{"name":"' || seq || '","role":' || json_quote(type) || ',"message":' || data || '}')
            FROM session_message WHERE session_id = ?1 ORDER BY seq"#,
        undo: "SELECT json_object('undone', CAST(seq AS TEXT)) FROM session_v2 s JOIN session_message m
            ON m.id = s.revert ->> 'messageID' WHERE s.id = ?1 AND s.revert ->> 'partID' IS NULL",
    },
    Tables {
        conversations: "SELECT id, directory, title, time_updated, parent_id IS NOT NULL FROM session",
        // The user's messages hold diffs, which would be repeated for each part.
        records: r#"SELECT '{"name":' || json_quote(coalesce(p.id, m.id)) || ',"message":'
                || iif(octet_length(m.data) <= ?2 AND json_valid(m.data), json_remove(m.data, '$.summary'), NULL)
                || ',"parts":[' || iif(octet_length(p.data) > ?2, NULL, coalesce(p.data, '')) || ']}'
            FROM message m LEFT JOIN part p ON p.message_id = m.id WHERE m.session_id = ?1 ORDER BY m.time_created, m.id, p.id"#,
        undo: "SELECT json_object('undone', coalesce(revert ->> 'partID',
                (SELECT min(id) FROM part WHERE message_id = revert ->> 'messageID'), revert ->> 'messageID'))
            FROM session WHERE id = ?1 AND revert ->> 'messageID' IS NOT NULL",
    },
];

pub(super) fn read<'a>(row: &'a Value, _: &mut Memo) -> Option<Record<'a>> {
    if let Some(first) = row["undone"].as_str() {
        return Some(Record { link: Link::rewind(Step::Before(first)), ..Record::default() });
    }
    let message = row.get("message")?;
    let role = row["role"].as_str().or(message["role"].as_str())?;
    let (holder, list) = if row["parts"].is_array() { (row, "parts") } else { (message, "content") };
    let counts = ["/input", "/cache/read", "/cache/write", "/output /reasoning"];
    let mut record = Record {
        at: time(&message["time"]["created"]),
        // A fork gives its copies new ids, and keeps their times.
        key: Some(format!("{} {}", message["time"], message["tokens"])),
        link: Link { name: row["name"].as_str(), ..Link::default() },
        tokens: Tokens::at(&message["tokens"], counts),
        ..Record::default()
    };
    let said = joined(texts(&message["text"]).chain(texts(&holder[list])));
    if role == "user" {
        record.prompt = said;
    } else if role == "assistant" {
        record.reply = said;
        record.calls = ["/tool", "/name"]
            .into_iter()
            .flat_map(|name| calls(holder, list, name, "/state/input"))
            .collect();
    }
    Some(record)
}
