//! The shell calls that are under way. They tell which conversation runs a command, where its client does not.

use camino::Utf8PathBuf;
use rusqlite::params;

use super::{DAY, folder};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::platform::caller::Process;
use crate::services::database::Database;

const VERSION: u32 = 1;
const SCHEMA: &str = "CREATE TABLE calls (client TEXT NOT NULL, conversation TEXT NOT NULL, process TEXT NOT NULL, at INTEGER NOT NULL)";

pub(crate) struct Calls {
    database: Database,
    now: i64,
}

fn path(machine: &Machine) -> Utf8PathBuf {
    folder(machine).join("calls.db")
}

impl Calls {
    pub fn open(machine: &Machine) -> Result<Self> {
        Ok(Self { database: Database::open(&path(machine), VERSION, SCHEMA)?, now: machine.now.as_second() })
    }

    /// `None` if no call was ever noted.
    pub fn existing(machine: &Machine) -> Result<Option<Self>> {
        path(machine).exists().then(|| Self::open(machine)).transpose()
    }

    /// Notes that the client in `process` is about to run a command.
    pub fn begin(&self, client: &str, conversation: &str, process: &Process) -> Result<()> {
        self.database.write(|database| {
            database.execute("DELETE FROM calls WHERE at <= ?", [self.now - DAY])?;
            let call = params![client, conversation, process.key(), self.now];
            database.execute("INSERT INTO calls VALUES (?, ?, ?, ?)", call).map(drop)
        })
    }

    /// Ends one of a conversation's calls, or `all`. No hook tells of the end of a call that was refused.
    pub fn end(&self, conversation: &str, all: bool) -> Result<()> {
        let sql = "DELETE FROM calls WHERE rowid IN (SELECT rowid FROM calls WHERE conversation = ? ORDER BY rowid LIMIT ?)";
        let most = if all { -1 } else { 1 };
        self.database.read(|database| database.execute(sql, params![conversation, most]).map(drop))
    }

    /// Each client and conversation that has a call under way in one of these processes.
    pub fn within(&self, processes: impl Iterator<Item = Process>) -> Result<Vec<(String, String)>> {
        self.database.read(|database| {
            let mut query =
                database.prepare("SELECT DISTINCT client, conversation FROM calls WHERE process = ?")?;
            let mut found = Vec::new();
            for process in processes {
                let rows = query.query_map([process.key()], |row| Ok((row.get(0)?, row.get(1)?)))?;
                found.extend(rows.collect::<rusqlite::Result<Vec<_>>>()?);
            }
            Ok(found)
        })
    }
}
