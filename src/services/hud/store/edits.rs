//! An agent reads a file before it edits it, and often after. Those reads are no use of a skill or a rule.

use rusqlite::params;
use serde::Deserialize;

use super::{Event, Kind, Store, skills, subject};
use crate::base::diagnostic::Result;

/// How many events back a read and an edit are matched.
pub(super) const REACH: i64 = 2000;

/// The file whose reading an event takes for a use.
pub(super) fn file_read(event: &Event) -> Option<&str> {
    let file = match event.kind {
        Kind::Read => Some(event.name.as_str()),
        Kind::Skill => event.message.strip_prefix("Read "),
        _ => None,
    };
    file.filter(|_| subject(event).is_some())
}

fn is_edit(event: &Event) -> bool {
    event.kind == Kind::Info && event.is_editing()
}

fn as_part_of_edit(event: &Event, file: &str) -> Event {
    Event { kind: Kind::Read, ..event.clone() }.name(file).editing()
}

impl Store {
    /// For an edit, takes back the uses that its conversation's reads stood for.
    /// For a read that follows an edit, gives the event to store in its place.
    pub(super) fn reconcile_with_edits(&self, project: i64, event: &Event) -> Result<Option<Event>> {
        let file = if is_edit(event) { Some(event.name.as_str()) } else { file_read(event) };
        let Some((file, used)) = file.and_then(|file| Some((file, skills::loaded_by(file)?))) else {
            return Ok(None);
        };
        if event.session.is_empty() {
            return Ok(None);
        }
        let earlier = self.documents(
            "SELECT json_set(body, '$.id', id) FROM events
             WHERE project = ?1 AND id > (SELECT max(id) FROM events) - ?2 AND instr(?3, kind)
                 AND body ->> 'session' = ?4 AND instr(body ->> 'name', ?5)",
            params![
                project,
                REACH,
                if is_edit(event) { "read skill" } else { "info" },
                event.session,
                used.1
            ],
        )?;
        let mut earlier =
            earlier.iter().filter_map(|row| Some((row["id"].as_i64()?, Event::deserialize(row).ok()?)));
        if !is_edit(event) {
            let is_edited =
                earlier.any(|(_, edit)| is_edit(&edit) && skills::loaded_by(&edit.name) == Some(used));
            return Ok(is_edited.then(|| as_part_of_edit(event, file)));
        }
        for (id, read) in earlier.filter(|(_, read)| subject(read) == Some(used)) {
            let Some(file) = file_read(&read) else { continue };
            let body = serde_json::json!(as_part_of_edit(&read, file)).to_string();
            self.run("UPDATE events SET kind = 'read', body = ? WHERE id = ?", params![body, id])?;
            let its = "project = ? AND kind = ? AND name = ?";
            self.run(
                &format!("UPDATE uses SET count = count - 1 WHERE {its}"),
                params![project, used.0.name(), used.1],
            )?;
            self.run(
                &format!("DELETE FROM uses WHERE count = 0 AND {its}"),
                params![project, used.0.name(), used.1],
            )?;
        }
        Ok(None)
    }
}
