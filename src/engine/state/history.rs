//! Generations. Each is the journal of a transaction that committed: one line of JSON that sums it
//! up, and one that holds every change.

use std::io::{BufRead, BufReader};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::About;
use super::store::{Store, parse_versioned, unreadable};
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::engine::model::{Slot, Snapshot, StoredValue};

pub(crate) const VERSION: u64 = 2;
const EXTENSION: &str = ".jsonl";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// The hash of a project's committed ledger before the generation.
    pub ledger_before: Option<Digest>,
    pub ledger_after: Option<Digest>,
}

impl Summary {
    const ROLLBACK: &str = "rollback to ";

    /// The `command` of a rollback.
    pub fn rollback_command(target: u64) -> String {
        format!("{}{target}", Self::ROLLBACK)
    }

    /// The generation that it went back to, if it is a rollback.
    pub fn rollback_target(&self) -> Option<u64> {
        self.command.strip_prefix(Self::ROLLBACK)?.parse().ok()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Body {
    /// Part of the name of every temporary file.
    pub token: String,
    pub about_before: About,
    /// In the order made. Undoing them in reverse undoes the transaction.
    pub swaps: Vec<Swap>,
    pub moves: Vec<Move>,
    /// The swaps of an earlier, committed transaction of the same generation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_swaps: Vec<Swap>,
}

/// One path going from one thing to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Swap {
    /// The path as the ledger spells it, with links resolved.
    pub path: String,
    #[serde(default, skip_serializing_if = "Snapshot::is_absent")]
    pub before: Snapshot,
    #[serde(default, skip_serializing_if = "Snapshot::is_absent")]
    pub after: Snapshot,
    /// It is an edit of the user's repository, and no output.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_source: bool,
    /// No move describes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_replayed: bool,
}

/// One owned place changing, on disk or only in the ledger. Rollback plans from these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Move {
    pub path: String,
    #[serde(rename = "spot")]
    pub slot: Slot,
    /// Its line in the ledger before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
}

impl Move {
    /// A move without its ledger line, which the plan fills in later.
    pub fn of(path: &str, slot: Slot, edit: Option<Edit>) -> Self {
        Self { path: path.to_owned(), slot, entry: None, edit }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Edit {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Box<StoredValue>>,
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

/// Reads a generation, with the swaps of all its transactions in one list.
pub(crate) fn generation(store: &Store, number: u64) -> Result<(Summary, Body)> {
    let (summary, mut body) = read(&path(store, number))?;
    body.swaps.splice(0..0, std::mem::take(&mut body.earlier_swaps));
    Ok((summary, body))
}

/// Reads a generation or a journal, as it is stored.
pub(crate) fn read(path: &Utf8Path) -> Result<(Summary, Body)> {
    let (summary, rest) = open(path)?;
    let mut body: Body = serde_json::from_reader(rest).map_err(|error| unreadable(path, &error))?;
    // Version 1 did not mark sources. A capture wrote nothing else, but for the ledgers.
    if summary.version == 1 && summary.command == "capture" {
        let is_ledger = |path: &str| Utf8Path::new(path).file_name() == Some("ledger");
        body.swaps.iter_mut().for_each(|swap| swap.is_source = !is_ledger(&swap.path));
    }
    Ok((summary, body))
}

pub(crate) fn write(summary: &Summary, body: &Body, mut out: impl std::io::Write) -> std::io::Result<()> {
    serde_json::to_writer(&mut out, summary)?;
    out.write_all(b"\n")?;
    serde_json::to_writer(&mut out, body)?;
    out.write_all(b"\n")?;
    out.flush()
}
