//! The projects that have been seen, and the folders that each has had. So a project keeps what is its own when it is
//! moved or loses a worktree, and another that takes its place gets none of that.

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use rusqlite::params;

use super::{DATA, Lineage, born};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::Digest;
use crate::base::machine::Machine;
use crate::base::{codes, paths, platform};
use crate::services::database::Database;

const VERSION: u32 = 1;
/// Paths have `~` for the home, so the file serves on a new machine too.
const SCHEMA: &str = "
    CREATE TABLE projects (
        key TEXT PRIMARY KEY, root TEXT NOT NULL, is_there INTEGER NOT NULL, lineage TEXT NOT NULL, cloned INTEGER);
    CREATE TABLE roots (identity TEXT PRIMARY KEY, key TEXT NOT NULL, stamp TEXT NOT NULL);
    CREATE TABLE places (
        folder TEXT NOT NULL, key TEXT NOT NULL, customer TEXT, within TEXT NOT NULL, is_worktree INTEGER NOT NULL,
        born INTEGER NOT NULL, seen INTEGER NOT NULL);
    CREATE INDEX by_folder ON places (folder);";

const IF_DAMAGED: &str =
    "delete it; for a project that you have moved, then copy its notes out of its old folder in memory/";

pub(super) struct Register<'a> {
    machine: &'a Machine,
    database: Database,
}

/// A checkout, or a customer's folder in one.
#[derive(PartialEq)]
pub(super) struct Place {
    pub key: String,
    pub customer: Option<String>,
    /// Its path in the checkout.
    pub within: String,
    pub is_worktree: bool,
}

/// A place in a folder, with when that folder was made and when the place was first seen there.
pub(super) struct Stay {
    pub place: Place,
    pub born: Timestamp,
    pub seen: Timestamp,
}

struct Known {
    key: String,
    root: Utf8PathBuf,
    /// Whether no other project has been seen at that root since.
    is_there: bool,
    lineage: Lineage,
    cloned: Option<i64>,
}

/// What a folder keeps when it is renamed. Its number can be used again, but not with the same time of birth.
fn identity(folder: &Utf8Path) -> Option<String> {
    Some(format!("{} {}", platform::file_id(&folder.metadata().ok()?).1, born(folder)?.as_nanosecond()))
}

/// When git made the repository. A move or a backup keeps that, and a second clone has another.
fn cloned(root: &Utf8Path) -> Option<i64> {
    root.join(".git/description").metadata().ok().map(|found| platform::stamp(&found).modified)
}

/// It differs once the checkout has moved, or may have got an origin or its first commit.
fn stamp(root: &Utf8Path) -> String {
    let config = root.join(".git/config").metadata().ok().map(|found| platform::stamp(&found).modified);
    format!("{root} {config:?} {}", root.join(".git/logs").exists())
}

impl<'a> Register<'a> {
    pub fn open(machine: &'a Machine) -> Result<Self> {
        let path = machine.in_home(DATA).join("projects.db");
        let advise = |problem: Diagnostic| match problem.code == codes::STATE_DAMAGED {
            true => problem.hint(IF_DAMAGED),
            false => problem,
        };
        Ok(Self { machine, database: Database::open(&path, VERSION, SCHEMA).map_err(advise)? })
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        read: impl Fn(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.database.read(|database| database.prepare(sql)?.query_map(values, read)?.collect())
    }

    /// The latest first.
    fn known(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Known>> {
        self.rows(&format!("SELECT * FROM projects WHERE {condition} ORDER BY rowid DESC"), values, |row| {
            let (root, lineage): (String, String) = (row.get(1)?, row.get(3)?);
            let lineage = serde_json::from_str(&lineage).unwrap_or_default();
            Ok(Known {
                key: row.get(0)?,
                root: self.machine.expand(&root),
                is_there: row.get(2)?,
                lineage,
                cloned: row.get(4)?,
            })
        })
    }

    /// That of the project at `root`, if it has been seen. Where nothing may be written, the answer is the same.
    pub fn key_at(&self, root: &Utf8Path) -> Result<Option<String>> {
        let both = |row: &rusqlite::Row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?));
        let seen =
            self.rows("SELECT key, stamp FROM roots WHERE identity = ?", [identity(root)], both)?.pop();
        let key = match seen {
            Some((key, then)) if then == stamp(root) => return Ok(Some(key)),
            Some((key, _)) => Some(key),
            None => self.key_of_copy(root)?,
        };
        Ok(key.inspect(|key| _ = self.settle(key, root)))
    }

    /// For a folder that is new: that of the same repository in this place, or of this very clone, gone from another.
    fn key_of_copy(&self, root: &Utf8Path) -> Result<Option<String>> {
        let mut all = self.known("true", [])?;
        all.retain(|known| known.root.file_name() == root.file_name());
        let is_own = |known: &&Known| match known.lineage.is_same_as_at(self.machine, root) {
            // With nothing to compare, only the place speaks for it.
            None => known.is_there && known.lineage == Lineage::default(),
            Some(is_same) => is_same,
        };
        let has_left = |known: &&Known| {
            known.root != root
                && (!known.root.is_dir() || paths::resolve(&known.root).is_ok_and(|real| real == root))
        };
        let is_this_clone = |known: &&Known| known.cloned.is_some() && known.cloned == cloned(root);
        let here = all.iter().filter(|known| known.root == root);
        let own = match identity(root) {
            Some(_) => {
                let mut places = here.clone().chain(all.iter().filter(has_left));
                places.find(is_this_clone).or_else(|| here.into_iter().find(is_own))
            }
            // This disk does not tell an old folder from a new one, and to ask git would slow every hook.
            None => here.into_iter().find(|known| known.is_there),
        };
        Ok(own.map(|known| known.key.clone()))
    }

    /// A key that no project has had. It is the root where it can be, and two hooks that run at once get the same.
    pub fn new_key(&self, root: &Utf8Path) -> Result<String> {
        let (plain, own) = (self.machine.abbreviate(root), identity(root));
        let others = "key = ?1 AND NOT EXISTS (SELECT 1 FROM roots WHERE key = ?1 AND identity = ?2)";
        let is_taken = !self.known(others, params![plain, own])?.is_empty();
        Ok(if is_taken { format!("{plain}-{}", Digest::of(own.unwrap_or_default()).short()) } else { plain })
    }

    /// Notes that the project with this key is now at `root`, and no other is.
    pub fn settle(&self, key: &str, root: &Utf8Path) -> Result<()> {
        let earlier = self.known("key = ?", [key])?.pop().map(|known| known.lineage).unwrap_or_default();
        let lineage = serde_json::json!(earlier.renewed(self.machine, root)).to_string();
        let written = self.machine.abbreviate(root);
        self.database.write(|database| {
            database.execute("UPDATE projects SET is_there = false WHERE root = ?", [&written])?;
            database.execute(
                "INSERT OR REPLACE INTO projects VALUES (?, ?, true, ?, ?)",
                params![key, written, lineage, cloned(root)],
            )?;
            let Some(identity) = identity(root) else { return Ok(()) };
            database
                .execute("INSERT OR REPLACE INTO roots VALUES (?, ?, ?)", params![identity, key, stamp(root)])
                .map(drop)
        })
    }

    /// Where it was last seen.
    pub fn root_of(&self, key: &str) -> Result<Option<Utf8PathBuf>> {
        Ok(self.known("key = ?", [key])?.pop().map(|known| known.root))
    }

    pub fn note(&self, folder: &Utf8Path, place: &Place) -> Result<()> {
        if self.stays_in(folder)?.last().is_some_and(|latest| latest.place == *place) {
            return Ok(());
        }
        let Place { key, customer, within, is_worktree } = place;
        let [born, seen] =
            [born(folder).unwrap_or_default(), self.machine.now].map(Timestamp::as_millisecond);
        let stay = params![self.machine.abbreviate(folder), key, customer, within, is_worktree, born, seen];
        self.database.write(|database| {
            database.execute("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?, ?)", stay).map(drop)
        })
    }

    /// The earliest first.
    pub fn stays_in(&self, folder: &Utf8Path) -> Result<Vec<Stay>> {
        self.rows(
            "SELECT * FROM places WHERE folder = ? ORDER BY rowid",
            [self.machine.abbreviate(folder)],
            |row| {
                let time =
                    |at| row.get(at).map(|millis| Timestamp::from_millisecond(millis).unwrap_or_default());
                let place = Place {
                    key: row.get(1)?,
                    customer: row.get(2)?,
                    within: row.get(3)?,
                    is_worktree: row.get(4)?,
                };
                Ok(Stay { place, born: time(5)?, seen: time(6)? })
            },
        )
    }
}
