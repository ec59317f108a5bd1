//! The full-text index of one folder of notes. Each use first compares it with the files, so it can be deleted at any time.

use std::collections::HashMap;
use std::fs::Metadata;

use camino::Utf8PathBuf;
use rayon::prelude::*;
use rusqlite::{Connection, params};

use super::folder::{ENDING, Folder};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::Digest;
use crate::base::machine::Machine;
use crate::base::{codes, paths, platform};
use crate::services::database::Database;

const VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE notes (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL, stamp INTEGER NOT NULL, written INTEGER NOT NULL, problem TEXT);
    CREATE INDEX by_time ON notes (written DESC, id) WHERE problem IS NULL;
    CREATE INDEX unreadable ON notes (problem) WHERE problem IS NOT NULL;
    CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'unicode61 remove_diacritics 2');
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
    CREATE TABLE folder (stamp INTEGER NOT NULL);
    INSERT INTO folder VALUES (0);";
/// In nanoseconds. A file as young as this could change again without a change of its times.
const SETTLING: i128 = 2_000_000_000;

/// A query in the index's own language. The user's words are only ever quoted in it.
pub(super) struct Query(String);

impl Query {
    /// Each word may be the start of a longer one.
    pub fn all(text: &str) -> Self {
        Self(Self::phrases(text).map(|phrase| phrase + "*").collect::<Vec<_>>().join(" AND "))
    }

    /// A plural also finds its singular.
    pub fn any(text: &str) -> Self {
        let phrases = Self::phrases(text).map(|phrase| match phrase.strip_suffix("s\"") {
            Some(singular) => format!("{phrase}* OR {singular}\""),
            None => phrase + "*",
        });
        Self(phrases.collect::<Vec<_>>().join(" OR "))
    }

    fn phrases(text: &str) -> impl Iterator<Item = String> {
        let words = text.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
        words.map(|word| format!("\"{}\"", spaced(word).replace(['"', '\0'], " ")))
    }
}

/// Chinese, Japanese and Thai have no spaces between words, so each of their characters is made one.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}' => spaced.extend([' ', character, ' ']),
            _ => spaced.push(character),
        }
    }
    spaced
}

#[derive(Default)]
pub(super) struct Hits {
    /// Ranks and ids. The lowest rank is the best.
    pub best: Vec<(f64, String)>,
    pub total: usize,
}

struct File {
    id: String,
    stamp: i64,
    written: i64,
}

/// It has no database if there is no folder.
pub(super) struct Index(Option<Database>);

impl Index {
    fn path(machine: &Machine, folder: &Folder) -> Utf8PathBuf {
        machine
            .cache_folder()
            .join("memory")
            .join(format!("{}.{VERSION}.db", Digest::of(folder.path.as_str()).short()))
    }

    pub fn remove(machine: &Machine, folder: &Folder) -> Result<()> {
        Ok(paths::if_present(fs_err::remove_file(Self::path(machine, folder))).map(drop)?)
    }

    /// Puts a question to the folder's index, once that is up to date. Damage may show only in the answer.
    pub fn ask<T>(machine: &Machine, folder: &Folder, question: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let Some(files) = files(machine, folder)? else { return question(&Self(None)) };
        let fresh = |database: Database| {
            refresh(&database, folder, &files).and_then(|()| question(&Self(Some(database))))
        };
        let stored = || Database::open(&Self::path(machine, folder), VERSION, SCHEMA).and_then(fresh);
        let mended = |problem: Diagnostic| {
            if problem.code == codes::STATE_DAMAGED {
                Self::remove(machine, folder).and_then(|()| stored())
            } else {
                Err(problem)
            }
        };
        // A client's sandbox may let nothing be written.
        stored().or_else(mended).or_else(|_| Database::in_memory(SCHEMA).and_then(fresh))
    }

    fn hits(&self, best: &str, total: &str, query: &[&dyn rusqlite::ToSql], most: usize) -> Result<Hits> {
        let Some(database) = &self.0 else { return Ok(Hits::default()) };
        let limit = i64::try_from(most).unwrap_or(-1);
        database.read(|database| {
            let mut best = database.prepare(best)?;
            let best = best.query_map(&*[query, &[&limit]].concat(), |row| Ok((row.get(0)?, row.get(1)?)))?;
            let total: i64 = database.query_row(total, query, |row| row.get(0))?;
            Ok(Hits { best: best.collect::<Result<_, _>>()?, total: total as usize })
        })
    }

    pub fn latest(&self, most: usize) -> Result<Hits> {
        let best =
            "SELECT -1.0 * written, id FROM notes WHERE problem IS NULL ORDER BY written DESC, id LIMIT ?";
        self.hits(best, "SELECT count(*) FROM notes WHERE problem IS NULL", &[], most)
    }

    pub fn search(&self, query: &Query, most: usize) -> Result<Hits> {
        if query.0.is_empty() {
            return Ok(Hits::default());
        }
        let best = "SELECT score, id FROM (SELECT rowid, bm25(words) AS score FROM words WHERE words MATCH ? ORDER BY score LIMIT ?) AS best
            JOIN notes ON number = best.rowid ORDER BY score, id";
        self.hits(best, "SELECT count(*) FROM words WHERE words MATCH ?", &[&query.0], most)
    }

    /// A warning for each file that cannot be read.
    pub fn problems(&self) -> Result<Vec<Diagnostic>> {
        let Some(database) = &self.0 else { return Ok(Vec::new()) };
        let warning =
            |row: &rusqlite::Row| Ok(Diagnostic::warning(codes::MEMORY_UNREADABLE, row.get::<_, String>(0)?));
        database.read(|database| {
            database
                .prepare("SELECT problem FROM notes WHERE problem IS NOT NULL")?
                .query_map([], warning)?
                .collect()
        })
    }
}

/// `None` if there is no such folder.
fn files(machine: &Machine, folder: &Folder) -> Result<Option<Vec<File>>> {
    let Some(entries) = paths::if_present(std::fs::read_dir(&folder.path))? else { return Ok(None) };
    let now = machine.now.as_nanosecond();
    let file = |entry: std::fs::DirEntry| {
        let mut id = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        id.truncate(id.strip_suffix(ENDING)?.len());
        let found = entry.metadata().ok()?;
        let found = if found.is_symlink() { entry.path().metadata().ok()? } else { found };
        found.is_file().then(|| File {
            stamp: stamp(&id, &found, now),
            written: platform::stamp(&found).modified,
            id,
        })
    };
    Ok(Some(entries.collect::<Result<Vec<_>, _>>()?.into_par_iter().filter_map(file).collect()))
}

/// It differs whenever the file may have changed.
fn stamp(id: &str, found: &Metadata, now: i128) -> i64 {
    use std::hash::{Hash, Hasher};
    let stamp = platform::stamp(found);
    let unsettled = (now - i128::from(stamp.changed) < SETTLING).then_some(now);
    // Another build may hash otherwise, which only makes it read the notes again.
    let mut hasher = std::hash::DefaultHasher::new();
    (id, stamp.inode, stamp.size, stamp.modified, stamp.changed, unsettled).hash(&mut hasher);
    hasher.finish().cast_signed()
}

fn refresh(database: &Database, folder: &Folder, files: &[File]) -> Result<()> {
    let whole = files.iter().fold(0_i64, |sum, file| sum.wrapping_add(file.stamp));
    let is_fresh =
        |database: &Connection| database.prepare("SELECT 1 FROM folder WHERE stamp = ?")?.exists([whole]);
    if database.read(is_fresh)? {
        return Ok(());
    }
    database.write(|database| {
        if is_fresh(database)? {
            return Ok(());
        }
        database.pragma_update(None, "secure_delete", true)?;
        let mut known = database.prepare("SELECT stamp, number FROM notes")?;
        let mut stale = known
            .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<Result<HashMap<i64, i64>, _>>()?;
        let changed: Vec<_> = files.iter().filter(|file| stale.remove(&file.stamp).is_none()).collect();
        for number in stale.values() {
            database.prepare_cached("DELETE FROM notes WHERE number = ?")?.execute([number])?;
            database.prepare_cached("DELETE FROM words WHERE rowid = ?")?.execute([number])?;
        }
        for file in changed {
            let (text, problem) = match folder.named(&file.id) {
                Ok(note) => (note.map(|note| note.text).unwrap_or_default(), None),
                Err(problem) => (String::new(), Some(problem.message)),
            };
            let row = params![file.id, file.stamp, file.written, problem];
            let number =
                database.prepare_cached("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?)")?.insert(row)?;
            database
                .prepare_cached("INSERT INTO words (rowid, text) VALUES (?, ?)")?
                .execute(params![number, spaced(&text)])?;
        }
        database.execute("UPDATE folder SET stamp = ?", [whole]).map(drop)
    })
}
