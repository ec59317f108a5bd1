//! One use of a skill or a rule may show several times in a turn: named in the prompt, and then read in parts.

use rusqlite::params;
use serde::Deserialize;

use super::edits::{REACH, file_read};
use super::{Event, Kind, Store, subject};
use crate::base::diagnostic::Result;

impl Store {
    /// For an event that belongs to a use that is counted already, gives the one to store in its place.
    pub(super) fn as_repeat(&self, project: i64, event: &Event) -> Result<Option<Event>> {
        let used = subject(event).filter(|(kind, _)| matches!(kind, Kind::Skill | Kind::Instructions));
        let Some(used) = used.filter(|_| !event.session.is_empty() && !event.is_prompted()) else {
            return Ok(None);
        };
        // In shft's sandbox the conversation is a worker's, and each of its steps ends a turn.
        let earlier = self.documents(
            "SELECT body FROM events WHERE project = ?1 AND id > (SELECT max(id) FROM events) - ?2
                 AND kind IN ('session', 'loop', 'skill', 'instructions', 'read')
                 AND ?3 = iif(kind = 'loop', body ->> '$.data.worker', body ->> 'session')
                 AND (kind IN ('session', 'loop') OR (instr(body ->> 'name', ?4) AND ifnull(body ->> 'source', '') = ?5))
             ORDER BY id DESC LIMIT 200",
            params![project, REACH, event.session, used.1, event.source],
        )?;
        let mut turn = (earlier.iter().filter_map(|row| Event::deserialize(row).ok()))
            .take_while(|earlier| !matches!(earlier.kind, Kind::Session | Kind::Loop));
        Ok(match file_read(event) {
            Some(file) => turn
                .any(|earlier| subject(&earlier) == Some(used))
                .then(|| Event { kind: Kind::Read, ..event.clone() }.name(file).repeated()),
            // The client's skill tool does what the prompt has just asked for.
            None => turn
                .find(|earlier| earlier.kind == event.kind && earlier.name == event.name)
                .is_some_and(|earlier| earlier.is_prompted())
                .then(|| event.clone().repeated()),
        })
    }
}
