//! The projects that have been seen, and the folders that each has had. So a project keeps what is its own when it is
//! renamed or loses a worktree, and another that takes its place gets none of that.

use camino::{Utf8Path, Utf8PathBuf};
use rusqlite::{OptionalExtension, params};

use super::{Lineage, born, identity};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::services::database::Database;

const VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE projects (key TEXT PRIMARY KEY, root TEXT UNIQUE, identity TEXT, lineage TEXT NOT NULL);
    CREATE INDEX by_identity ON projects (identity);
    CREATE TABLE places (
        folder TEXT NOT NULL, key TEXT NOT NULL, customer TEXT, born INTEGER NOT NULL, PRIMARY KEY (folder, key));";

pub(super) struct Register<'a> {
    machine: &'a Machine,
    database: Database,
}

/// A checkout, as it was when it was last seen.
pub(super) struct Place {
    pub folder: Utf8PathBuf,
    pub key: String,
    pub customer: Option<String>,
}

impl<'a> Register<'a> {
    pub fn open(machine: &'a Machine) -> Result<Self> {
        let path = machine.state_folder().join("projects.db");
        Ok(Self { machine, database: Database::open(&path, VERSION, SCHEMA)? })
    }

    fn texts<const N: usize>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
    ) -> Result<Option<[Option<String>; N]>> {
        let texts = |row: &rusqlite::Row| Ok(std::array::from_fn(|at| row.get(at).ok()));
        self.database.read(|database| database.query_row(sql, values, texts).optional())
    }

    /// That of the project at `root`, if it has been seen there or under an earlier name.
    pub fn key_at(&self, root: &Utf8Path) -> Result<Option<String>> {
        let own = identity(root);
        if let Some([Some(key), earlier]) =
            self.texts("SELECT key, root FROM projects WHERE identity = ?", [&own])?
        {
            if earlier.is_none_or(|earlier| earlier != root && identity(earlier.as_str().into()) != own) {
                self.settle(&key, root)?;
            }
            return Ok(Some(key));
        }
        let at_root =
            self.texts("SELECT key, identity, lineage FROM projects WHERE root = ?", [root.as_str()])?;
        let Some([Some(key), earlier, Some(lineage)]) = at_root else { return Ok(None) };
        if earlier != own {
            let lineage: Lineage = serde_json::from_str(&lineage).map_err(std::io::Error::from)?;
            if lineage.is_replaced_at(self.machine, root) {
                return Ok(None);
            }
            self.settle(&key, root)?;
        }
        Ok(Some(key))
    }

    /// A key that no project has had. It is the root where it can be, and two hooks that run at once get the same.
    pub fn new_key(&self, root: &Utf8Path) -> Result<String> {
        let own = identity(root);
        let taken = "SELECT key FROM projects WHERE key = ? AND identity IS NOT ?";
        Ok(match self.texts::<1>(taken, params![root.as_str(), own])? {
            Some(_) => format!("{root} {}", own.unwrap_or_default()),
            None => root.to_string(),
        })
    }

    /// Notes that the project with this key is now at `root`, and no other is.
    pub fn settle(&self, key: &str, root: &Utf8Path) -> Result<()> {
        let lineage = serde_json::json!(Lineage::in_short(self.machine, root)).to_string();
        self.database.write(|database| {
            database.execute("UPDATE projects SET root = NULL WHERE root = ?", [root.as_str()])?;
            let project = params![key, root.as_str(), identity(root), lineage];
            database.execute("INSERT OR REPLACE INTO projects VALUES (?, ?, ?, ?)", project).map(drop)
        })
    }

    /// `None` if another project has taken its place.
    pub fn root_of(&self, key: &str) -> Result<Option<Utf8PathBuf>> {
        Ok(self
            .texts("SELECT root FROM projects WHERE key = ?", [key])?
            .and_then(|[root]| root.map(Into::into)))
    }

    pub fn note(&self, Place { folder, key, customer }: &Place) -> Result<()> {
        let known = "SELECT key FROM places WHERE folder = ? AND key = ? AND customer IS ?";
        if self.texts::<1>(known, params![folder.as_str(), key, customer])?.is_some() {
            return Ok(());
        }
        let sql = "INSERT INTO places VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET customer = ?3";
        let place =
            params![folder.as_str(), key, customer, born(folder).map_or(0, |born| born.as_millisecond())];
        self.database.write(|database| database.execute(sql, place).map(drop))
    }

    /// The checkout that held `folder` at a time.
    pub fn place_around(&self, folder: &Utf8Path, when: jiff::Timestamp) -> Result<Option<Place>> {
        let sql = "SELECT key, customer FROM places WHERE folder = ? AND born <= ? ORDER BY born DESC";
        for folder in folder.ancestors().take_while(|folder| *folder != self.machine.home) {
            if let Some([Some(key), customer]) =
                self.texts(sql, params![folder.as_str(), when.as_millisecond()])?
            {
                return Ok(Some(Place { folder: folder.to_owned(), key, customer }));
            }
        }
        Ok(None)
    }
}
