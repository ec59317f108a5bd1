//! Generations. Each is the journal of a transaction that committed: one line of JSON that sums it
//! up, and one that holds every change.

use std::io::{BufRead, BufReader};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::store::{Store, parse_versioned, unreadable};
use super::{About, Held, Snapshot, Spot};
use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::paths;

pub(crate) const VERSION: u64 = 1;
const EXTENSION: &str = ".jsonl";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub version: u64,
    pub number: u64,
    /// Seconds since 1970.
    pub time: i64,
    /// `apply`, `rollback to 3`, `uninstall`…
    pub command: String,
    /// It is a later part of the same command, which a `run` node came between.
    pub continues: bool,
    pub manifest: Utf8PathBuf,
    pub commit: Option<String>,
    pub created: usize,
    pub updated: usize,
    pub removed: usize,
    /// The stored contents that it needs.
    pub objects: Vec<Digest>,
    /// Of a project's committed ledger.
    pub ledger_before: Option<Digest>,
    pub ledger_after: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Body {
    /// Part of the name of every temporary file.
    pub token: String,
    pub about_before: About,
    /// In the order made. Undoing them in reverse undoes the transaction.
    pub swaps: Vec<Swap>,
    pub moves: Vec<Move>,
}

/// One path going from one thing to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Swap {
    /// Spelled, with links resolved.
    pub path: String,
    #[serde(default, skip_serializing_if = "Snapshot::is_absent")]
    pub before: Snapshot,
    #[serde(default, skip_serializing_if = "Snapshot::is_absent")]
    pub after: Snapshot,
}

/// One owned place changing, on disk or only in the ledger. Rollback plans from these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Move {
    pub path: String,
    pub spot: Spot,
    /// Its line in the ledger before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
}

impl Move {
    /// Its ledger line is filled in when the plan is committed.
    pub fn of(path: &str, spot: Spot, edit: Option<Edit>) -> Self {
        Self { path: path.to_owned(), spot, entry: None, edit }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Edit {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Box<Held>>,
    /// The hash of what was left there.
    pub after: Digest,
    /// A file's mode after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
    /// A document's format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
}

pub(crate) fn path(store: &Store, number: u64) -> Utf8PathBuf {
    store.history().join(format!("{number}{EXTENSION}"))
}

/// The generations on record, oldest first.
pub(crate) fn numbers(store: &Store) -> Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in paths::if_present(fs_err::read_dir(store.history()))?.into_iter().flatten() {
        let name = entry?.file_name();
        numbers.extend(name.to_str().and_then(|name| name.strip_suffix(EXTENSION)?.parse::<u64>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

fn open(path: &Utf8Path) -> Result<(Summary, impl BufRead + use<>)> {
    let mut reader = BufReader::new(fs_err::File::open(path)?);
    let mut first = Vec::new();
    reader.read_until(b'\n', &mut first)?;
    Ok((parse_versioned(path, &first, VERSION)?, reader))
}

pub(crate) fn summary(path: &Utf8Path) -> Result<Summary> {
    Ok(open(path)?.0)
}

/// Reads a generation or a journal.
pub(crate) fn read(path: &Utf8Path) -> Result<(Summary, Body)> {
    let (summary, rest) = open(path)?;
    Ok((summary, serde_json::from_reader(rest).map_err(|error| unreadable(path, &error))?))
}

pub(crate) fn write(summary: &Summary, body: &Body, mut out: impl std::io::Write) -> std::io::Result<()> {
    serde_json::to_writer(&mut out, summary)?;
    out.write_all(b"\n")?;
    serde_json::to_writer(&mut out, body)?;
    out.write_all(b"\n")?;
    out.flush()
}
