//! Messages that wait for a conversation's next hook.

mod calls;
mod message;
#[cfg(test)]
mod tests;

use camino::Utf8PathBuf;
use rusqlite::{Connection, OptionalExtension, named_params, params};

pub(crate) use calls::Calls;
pub(crate) use message::{Kind, Message};

use super::database::Database;
use super::project::Project;
use super::quote::HOOK_BYTES;
use super::transcripts::session_variables;
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::platform::caller::Process;

const VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, sent INTEGER NOT NULL, text TEXT NOT NULL, author TEXT,
        conversation TEXT, root TEXT, customer TEXT, for_all INTEGER NOT NULL);
    CREATE TABLE receipts (
        message INTEGER NOT NULL, conversation TEXT NOT NULL, client TEXT NOT NULL, at INTEGER NOT NULL,
        PRIMARY KEY (message, conversation));
    CREATE TABLE readers (
        conversation TEXT PRIMARY KEY, client TEXT NOT NULL, root TEXT NOT NULL,
        first INTEGER NOT NULL, last INTEGER NOT NULL);";

/// In seconds, as are all times here.
const DAY: i64 = 24 * 3600;
const KEPT_FOR: i64 = 30 * DAY;
/// A reader's last visit is noted no more often, so that most hooks write nothing.
const VISIT_STEP: i64 = 600;

/// A project's message is news to a conversation that began before it or within a day of it. A later one gets it only
/// if no other has.
const WAITING: &str = "
    SELECT id, text FROM messages WHERE sent > :now - :kept AND author IS NOT :reader
        AND NOT EXISTS (SELECT 1 FROM receipts WHERE message = id AND conversation = :reader)
        AND (conversation = :reader OR root = :root AND (customer IS NULL OR customer = :customer) AND (
            NOT EXISTS (SELECT 1 FROM receipts WHERE message = id)
            OR for_all AND (SELECT first FROM readers WHERE conversation = :reader) < sent + :day))
    ORDER BY id";

pub(crate) enum To {
    /// By the id that its client gives to hooks.
    Conversation(String),
    /// Each conversation in the project.
    All(Project),
    /// Whichever conversation in the project calls a hook first.
    First(Project),
}

/// A conversation whose hook asks for messages.
pub(crate) struct Reader<'a> {
    pub conversation: &'a str,
    pub client: &'a str,
    pub project: &'a Project,
}

/// A conversation that has got a message, or has asked for some.
#[derive(Debug, serde::Serialize)]
pub(crate) struct Visit {
    pub conversation: String,
    pub client: String,
    /// In seconds since 1970.
    pub at: i64,
}

/// A message that was left in the last 30 days.
#[derive(serde::Serialize)]
pub(crate) struct Sent {
    pub id: i64,
    pub at: i64,
    /// A conversation's id, or a project's key.
    pub to: String,
}

pub(crate) struct Mailbox {
    database: Database,
    now: i64,
}

fn folder(machine: &Machine) -> Utf8PathBuf {
    machine.state_folder().join("messages")
}

/// The client and the conversation whose agent runs this command. That is unknown where one agent has started another,
/// or one program runs commands for two at once. A wrong guess would keep a message from that conversation.
pub(crate) fn caller(machine: &Machine) -> Result<Option<(String, String)>> {
    let noted = Calls::existing(machine)?.map(|calls| calls.within(Process::ancestors())).transpose()?;
    let told = session_variables()
        .filter_map(|(client, variable)| Some((client.to_owned(), machine.var(variable)?.to_owned())));
    let mut all = Vec::from_iter(noted.into_iter().flatten().chain(told));
    all.dedup_by(|a, b| a.1 == b.1);
    Ok(all.pop().filter(|_| all.is_empty()))
}

impl Mailbox {
    /// Its clock is the machine's, so a program that runs for long opens it with a fresh `now`.
    pub fn open(machine: &Machine) -> Result<Self> {
        let path = folder(machine).join("messages.db");
        Ok(Self { database: Database::open(&path, VERSION, SCHEMA)?, now: machine.now.as_second() })
    }

    /// Returns the message's number, which no other will have. A text that no hook could carry is refused.
    pub fn leave(&self, to: &To, message: &Message) -> Result<i64> {
        let text = message.marked()?;
        let (conversation, project) = match to {
            To::Conversation(id) => (Some(id), None),
            To::All(project) | To::First(project) => (None, Some(project)),
        };
        self.database.write(|database| {
            self.drop_old(database)?;
            database.execute(
                "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    self.now,
                    text,
                    message.author.filter(|_| project.is_some()),
                    conversation,
                    project.map(|project| project.key.as_str()),
                    project.and_then(|project| project.customer.as_ref()),
                    matches!(to, To::All(_)),
                ],
            )?;
            Ok(database.last_insert_rowid())
        })
    }

    /// The oldest waiting messages that fit into one hook's output, marked. No other call returns them to this reader.
    pub fn take(&self, reader: &Reader) -> Result<String> {
        let is_idle = self.database.read(|database| {
            let recent = "SELECT 1 FROM readers WHERE conversation = ? AND last > ?";
            let is_known =
                database.prepare(recent)?.exists(params![reader.conversation, self.now - VISIT_STEP])?;
            Ok(is_known && self.waiting(database, reader)?.is_empty())
        })?;
        if is_idle {
            return Ok(String::new());
        }
        self.database.write(|database| {
            database.execute(
                "INSERT INTO readers VALUES (?1, ?2, ?3, ?4, ?4) ON CONFLICT DO UPDATE SET root = ?3, last = ?4",
                params![reader.conversation, reader.client, reader.project.key.as_str(), self.now],
            )?;
            self.drop_old(database)?;
            let mut texts = Vec::new();
            for (id, text) in self.waiting(database, reader)? {
                let receipt = params![id, reader.conversation, reader.client, self.now];
                database.execute("INSERT INTO receipts VALUES (?, ?, ?, ?)", receipt)?;
                texts.push(text);
            }
            Ok(texts.join("\n"))
        })
    }

    /// Takes a message back from those who have not got it yet.
    pub fn withdraw(&self, id: i64) -> Result<()> {
        self.database.write(|database| {
            database.execute("DELETE FROM receipts WHERE message = ?", [id])?;
            database.execute("DELETE FROM messages WHERE id = ?", [id]).map(drop)
        })
    }

    /// Who has got the message with this number. Empty while it waits.
    pub fn receipts(&self, id: i64) -> Result<Vec<Visit>> {
        self.visits("SELECT conversation, client, at FROM receipts WHERE message = ? ORDER BY rowid", [id])
    }

    /// The conversations whose hooks have asked for messages, the latest first.
    pub fn readers(&self, project: Option<&Project>) -> Result<Vec<Visit>> {
        self.visits(
            "SELECT conversation, client, last FROM readers WHERE root = coalesce(?, root) ORDER BY last DESC",
            [project.map(|project| project.key.as_str())],
        )
    }

    /// The key of the project from which a conversation last asked for messages.
    pub fn project_of(&self, conversation: &str) -> Result<Option<String>> {
        let sql = "SELECT root FROM readers WHERE conversation = ?";
        self.database.read(|database| database.query_row(sql, [conversation], |row| row.get(0)).optional())
    }

    /// The oldest first.
    pub fn sent(&self) -> Result<Vec<Sent>> {
        self.database.read(|database| {
            let sql =
                "SELECT id, sent, coalesce(conversation, root) FROM messages WHERE sent > ? ORDER BY id";
            let sent = |row: &rusqlite::Row| Ok(Sent { id: row.get(0)?, at: row.get(1)?, to: row.get(2)? });
            database.prepare(sql)?.query_map([self.now - KEPT_FOR], sent)?.collect()
        })
    }

    fn visits(&self, sql: &str, values: impl rusqlite::Params) -> Result<Vec<Visit>> {
        let visit = |row: &rusqlite::Row| {
            Ok(Visit { conversation: row.get(0)?, client: row.get(1)?, at: row.get(2)? })
        };
        self.database.read(|database| database.prepare(sql)?.query_map(values, visit)?.collect())
    }

    fn waiting(&self, database: &Connection, reader: &Reader) -> rusqlite::Result<Vec<(i64, String)>> {
        let mut statement = database.prepare(WAITING)?;
        let mut rows = statement.query(named_params! {
            ":reader": reader.conversation, ":root": reader.project.key.as_str(),
            ":customer": reader.project.customer, ":now": self.now, ":kept": KEPT_FOR, ":day": DAY,
        })?;
        let (mut waiting, mut bytes) = (Vec::new(), 0);
        while let Some(row) = rows.next()? {
            let text: String = row.get(1)?;
            bytes += text.len() + 1;
            if bytes > HOOK_BYTES {
                break;
            }
            waiting.push((row.get(0)?, text));
        }
        Ok(waiting)
    }

    fn drop_old(&self, database: &Connection) -> rusqlite::Result<()> {
        let oldest = [self.now - KEPT_FOR];
        database.execute(
            "DELETE FROM receipts WHERE message IN (SELECT id FROM messages WHERE sent <= ?)",
            oldest,
        )?;
        database.execute("DELETE FROM messages WHERE sent <= ?", oldest)?;
        database.execute("DELETE FROM readers WHERE last <= ?", oldest).map(drop)
    }
}
