//! Adds up the tokens and the skills in all transcripts.
//!
//! Clients repeat records, and copy them into a fork. Each counts once, by its key. The keys are kept in a temporary
//! database, which goes to disk when it grows.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use camino::Utf8PathBuf;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rayon::prelude::*;
use rusqlite::{Connection, params};

use super::Actions;
use super::source::{self, Source};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::clients::formats::conversation::Tokens;
use crate::services::project;

const BATCH: usize = 2000;
const MOST_NAME_BYTES: usize = 200;
/// Far above any real request, and low enough for sums not to overflow.
const MOST_TOKENS: u64 = 1 << 36;
const SCHEMA: &str = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000;
    CREATE TABLE uses (key INTEGER PRIMARY KEY, client, folder, day, skill, input, cache_read, cache_write, output);";
/// A reply that is still streaming is recorded with its counts so far.
const INSERT: &str = "INSERT INTO uses VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE SET
    folder = min(folder, ?3), day = min(day, ?4), input = max(input, ?6), cache_read = max(cache_read, ?7),
    cache_write = max(cache_write, ?8), output = max(output, ?9)";
const SUMS: &str =
    "SELECT client, folder, day, skill, count(*), sum(input), sum(cache_read), sum(cache_write), sum(output)
    FROM uses WHERE day >= ? GROUP BY 1, 2, 3, 4";

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub(crate) struct Group {
    /// As `YYYY-MM-DD`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub day: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub client: String,
    /// Its root. Empty if the transcript names no folder.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub project: String,
}

#[derive(Clone, Copy, Default, serde::Serialize)]
pub(crate) struct Sum {
    pub requests: u64,
    #[serde(flatten)]
    pub tokens: Tokens,
}

impl Sum {
    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.tokens = self.tokens.plus(other.tokens);
    }
}

#[derive(Default)]
pub(crate) struct Usage {
    pub sums: BTreeMap<Group, Sum>,
    /// How often each skill was loaded.
    pub skills: BTreeMap<(String, Group), u64>,
    pub problems: Vec<Diagnostic>,
}

/// A request, or the loading of a skill.
struct Use {
    key: i64,
    at: Timestamp,
    skill: Option<String>,
    tokens: Tokens,
}

struct Counter<'a> {
    machine: &'a Machine,
    zone: &'a TimeZone,
    database: Mutex<Connection>,
}

impl Usage {
    /// Of one client or all, from the day `since` on. Days are those of `zone`.
    pub fn of(machine: &Machine, client: Option<&str>, since: &str, zone: &TimeZone) -> Result<Self> {
        let mut usage = Self::default();
        let mut sources = source::all(machine, &mut usage.problems);
        sources.retain(|source| {
            client.is_none_or(|name| source.client.name() == name) && *day(source.updated, zone) >= *since
        });
        let count = |usage: &mut Self| -> rusqlite::Result<()> {
            let database = Connection::open("")?;
            database.execute_batch(SCHEMA)?;
            let counter = Counter { machine, zone, database: Mutex::new(database) };
            let problems: Vec<_> =
                sources.par_iter().map(|source| counter.count(source)).collect::<Result<_, _>>()?;
            usage.problems.extend(problems.into_iter().flatten());
            usage.add_up(
                &counter.database.into_inner().unwrap_or_else(PoisonError::into_inner),
                machine,
                since,
            )
        };
        count(&mut usage).map_err(|error| {
            Diagnostic::error(codes::IO, format!("cannot count in a temporary file: {error}"))
        })?;
        Ok(usage)
    }

    fn add_up(&mut self, database: &Connection, machine: &Machine, since: &str) -> rusqlite::Result<()> {
        let mut roots = HashMap::new();
        let mut query = database.prepare(SUMS)?;
        let mut rows = query.query([since])?;
        while let Some(row) = rows.next()? {
            let root = |folder: &Utf8PathBuf| {
                if folder.is_absolute() { project::root_today(machine, folder).into() } else { String::new() }
            };
            let project = roots.entry(row.get::<_, String>(1)?.into()).or_insert_with_key(root).clone();
            let group = Group { client: row.get(0)?, project, day: row.get(2)? };
            let number = |column| row.get(column).map(i64::cast_unsigned);
            let tokens = Tokens {
                input: number(5)?,
                cache_read: number(6)?,
                cache_write: number(7)?,
                output: number(8)?,
            };
            match row.get(3)? {
                Some(skill) => *self.skills.entry((skill, group)).or_default() += number(4)?,
                None => self.sums.entry(group).or_default().add(&Sum { requests: number(4)?, tokens }),
            }
        }
        Ok(())
    }
}

fn day(at: Timestamp, zone: &TimeZone) -> String {
    at.to_zoned_datetime(zone.clone()).date().to_string()
}

impl Counter<'_> {
    fn count(&self, source: &Source) -> rusqlite::Result<Vec<Diagnostic>> {
        let mut folder = source.row.as_ref().map(|row| row.folder.clone());
        let (mut batch, mut stored, mut number) = (Vec::new(), Ok(()), 0_u64);
        let read = source.read(self.machine, |_, record| {
            folder = folder.take().or(record.folder.map(str::to_owned));
            number += 1;
            let mut note = |skill: Option<&str>, tokens| {
                let key = record.key.clone().unwrap_or_else(|| format!("{} {number}", source.path));
                let hash = blake3::hash(
                    [source.client.name(), &key, skill.unwrap_or_default()].join("\0").as_bytes(),
                );
                let key = i64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]));
                batch.push(Use {
                    key,
                    at: record.at.unwrap_or(source.updated),
                    skill: skill.map(str::to_owned),
                    tokens,
                });
            };
            let skills = Actions::of(&record, &source.client).skills;
            for skill in skills.into_iter().filter(|name| (1..=MOST_NAME_BYTES).contains(&name.len())) {
                note(Some(skill), Tokens::default());
            }
            record.tokens.into_iter().for_each(|tokens| note(None, tokens));
            if batch.len() >= BATCH {
                stored = self.store(source, folder.as_deref(), &mut batch);
            }
            if stored.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        stored?;
        if read.is_ok() {
            self.store(source, folder.as_deref(), &mut batch)?;
        }
        Ok(read.unwrap_or_else(|problem| vec![problem]))
    }

    fn store(&self, source: &Source, folder: Option<&str>, batch: &mut Vec<Use>) -> rusqlite::Result<()> {
        let folder =
            folder.map(str::to_owned).or_else(|| source.folder_beside(self.machine)).unwrap_or_default();
        let mut database = self.database.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = database.transaction()?;
        for Use { key, at, skill, tokens } in batch.drain(..) {
            let [input, cache_read, cache_write, output] =
                [tokens.input, tokens.cache_read, tokens.cache_write, tokens.output]
                    .map(|count| count.min(MOST_TOKENS).cast_signed());
            let row = params![
                key,
                source.client.name(),
                folder,
                day(at, self.zone),
                skill,
                input,
                cache_read,
                cache_write,
                output
            ];
            transaction.prepare_cached(INSERT)?.execute(row)?;
        }
        transaction.commit()
    }
}
