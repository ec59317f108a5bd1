//! The notes of reviews.

use rusqlite::params;

use super::Store;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::services::hud::review::notes::{Draft, Note};
use crate::services::project::Project;

/// For each project. An open note is never dropped, so one more is refused.
const MOST_OPEN: i64 = 200;
const MOST_ANSWERED: i64 = 200;

impl Store {
    /// `send` is given the note's id, and gives its number in the mailbox. If that fails, nothing is kept.
    pub fn add_note(
        &self,
        project: &Project,
        at: i64,
        draft: &Draft,
        send: impl FnOnce(i64) -> Result<i64>,
    ) -> Result<i64> {
        let root = project.key.as_str();
        if self.find("SELECT count(*) FROM notes WHERE root = ? AND answer IS NULL", [root])?
            >= Some(MOST_OPEN)
        {
            let message = format!("the project has {MOST_OPEN} open notes, which is the limit; remove some");
            return Err(Diagnostic::error(codes::HUD_NOTE, message));
        }
        let transaction = self.database.unchecked_transaction()?;
        self.run(
            "INSERT INTO notes (root, customer, at, written) VALUES (?, ?, ?, ?)",
            params![root, project.customer, at, serde_json::json!(draft).to_string()],
        )?;
        let id = self.database.last_insert_rowid();
        self.run(
            "DELETE FROM notes WHERE id IN (
                 SELECT id FROM notes WHERE root = ? AND answer IS NOT NULL ORDER BY id DESC LIMIT -1 OFFSET ?)",
            params![root, MOST_ANSWERED],
        )?;
        self.run("UPDATE notes SET message = ? WHERE id = ?", [send(id)?, id])?;
        transaction.commit()?;
        Ok(id)
    }

    /// The latest first.
    pub fn notes(&self, project: &Project) -> Result<Vec<Note>> {
        let mut statement = self.database.prepare_cached(
            "SELECT json_object('id', id, 'at', at, 'written', json(written), 'customer', customer,
                 'message', message, 'receiver', receiver, 'answer', answer)
             FROM notes WHERE root = ? ORDER BY id DESC",
        )?;
        let rows = statement.query_map([&project.key], |row| row.get::<_, String>(0))?;
        rows.map(|row| Ok(serde_json::from_str(&row?).map_err(std::io::Error::from)?)).collect()
    }

    pub fn set_receiver(&self, id: i64, client: &str) -> Result<()> {
        self.run("UPDATE notes SET receiver = ? WHERE id = ?", params![client, id]).map(drop)
    }

    pub fn set_answer(&self, id: i64, answer: &str) -> Result<()> {
        self.run("UPDATE notes SET answer = ? WHERE id = ?", params![answer, id]).map(drop)
    }

    pub fn remove_note(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM notes WHERE id = ?", [id]).map(drop)
    }
}
