//! The record of what ctrl owns. At home it is private. A project commits it, without anything private.

use std::collections::{BTreeMap, HashMap};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::store::{Store, newer_version};
use super::{Entry, Spot, line};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::{Comparison, Digest};
use crate::paths;
use crate::scope::{PROJECT_STATE, Scope};
use crate::surroundings::Answers;

const VERSION: u64 = 1;
const HEADING: &str = "# ctrl ledger ";
/// Ends a private ledger, so that one cut short is not taken for whole.
const END: &str = "# end";
const CONFLICT_MARKERS: &[&str] = &["<<<<<<<", "|||||||", "=======", ">>>>>>>"];
const MOST_BYTES: u64 = 1 << 30;
/// For fewer, a hook would spend more on starting threads than they save.
const PARALLEL_LINES: usize = 2000;

/// What private state remembers beside the entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    /// The manifest that a home follows.
    pub follows: Option<Followed>,
    pub profile: String,
    pub vars: BTreeMap<String, String>,
    /// What entries were declared under, latest first.
    pub surroundings: Vec<Answers>,
    /// For each `run`, a hash of its command and of what it watches, when it last succeeded.
    pub runs: BTreeMap<String, Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Followed {
    pub manifest: Utf8PathBuf,
    /// With `first_commit`, it tells a moved checkout from another manifest.
    pub hash: Option<Digest>,
    pub first_commit: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub about: About,
    /// Sorted by place, each place once.
    pub entries: Vec<Entry>,
}

/// A ledger, and hashes of the files that it came from; `None` for one that is absent.
#[derive(Default)]
pub(crate) struct Loaded {
    pub ledger: Ledger,
    pub private_file: Option<Digest>,
    pub committed_file: Option<Digest>,
}

impl Ledger {
    pub fn committed_path(root: &Utf8Path) -> Utf8PathBuf {
        root.join(PROJECT_STATE).join("ledger")
    }

    /// Reads no more than the top of the private ledger.
    pub fn about(store: &Store) -> Result<About> {
        use std::io::BufRead;
        let path = store.ledger();
        if !path.is_file() {
            return Ok(About::default());
        }
        let top = std::io::BufReader::new(fs_err::File::open(&path)?).lines().take(2).map_while(Result::ok);
        let top: Vec<_> = top.collect();
        read_about(&path, &mut top.iter().map(String::as_str))
    }

    pub fn load(store: &Store, scope: &Scope) -> Result<Loaded> {
        let mut loaded = Loaded::default();
        if let Some(bytes) = paths::read_limited(&store.ledger(), MOST_BYTES)? {
            loaded.private_file = Some(Digest::of(&bytes));
            loaded.ledger = read_private(&store.ledger(), &bytes)?;
        }
        if scope.is_project {
            let path = Self::committed_path(&scope.root);
            scope.confine(&paths::resolve(&path)?, &path)?;
            let bytes = paths::read_limited(&path, MOST_BYTES)?;
            loaded.committed_file = bytes.as_ref().map(|bytes| Comparison::Text.of_bytes(bytes));
            let committed = bytes.map(|bytes| read_committed(&scope.spell(&path), &bytes)).transpose()?;
            loaded.ledger.entries = combine(committed.unwrap_or_default(), loaded.ledger.entries);
        }
        loaded.ledger.sort();
        Ok(loaded)
    }

    /// Sorts the entries, and folds those for one place into the first.
    pub fn sort(&mut self) {
        if self.entries.is_sorted_by(|a, b| a.place() < b.place()) {
            return;
        }
        self.entries.sort_by(|a, b| a.place().cmp(&b.place()));
        self.entries.dedup_by(|later, first| {
            let is_same = later.place() == first.place();
            if is_same && !first.lists(later.hash) {
                first.other_hashes.push(later.hash);
            }
            is_same
        });
    }

    /// The entries for one spelled path.
    pub fn at(&self, path: &str) -> &[Entry] {
        let rest = &self.entries[self.entries.partition_point(|entry| entry.path.as_str() < path)..];
        &rest[..rest.iter().take_while(|entry| entry.path == path).count()]
    }

    pub fn get(&self, path: &str, spot: &Spot) -> Option<&Entry> {
        self.entries
            .binary_search_by(|entry| entry.place().cmp(&(path, spot)))
            .ok()
            .map(|at| &self.entries[at])
    }

    pub fn private_text(&self, is_project: bool) -> String {
        let mut text =
            format!("{HEADING}{VERSION}\n{}\n", serde_json::to_string(&self.about).unwrap_or_default());
        for entry in &self.entries {
            if !is_project || !is_committed(entry) || entry.displaced.is_some() {
                line::write(entry, &mut text);
                text.push('\n');
            }
        }
        text + END + "\n"
    }

    /// `None` if there is nothing to commit.
    pub fn committed_text(&self) -> Option<String> {
        let mut lines = Vec::new();
        for entry in self.entries.iter().filter(|entry| is_committed(entry)) {
            for &hash in [entry.hash].iter().chain(&entry.other_hashes) {
                lines
                    .push(Entry { hash, displaced: None, surroundings: 0, ..entry.clone() }.to_line() + "\n");
            }
        }
        lines.sort_unstable();
        (!lines.is_empty()).then(|| format!("{HEADING}{VERSION}\n{}", lines.concat()))
    }
}

fn is_committed(entry: &Entry) -> bool {
    !entry.private && !matches!(entry.spot, Spot::Folder | Spot::Layout)
}

/// The committed ledger decides what is owned; the private one adds what git never sees.
fn combine(mut committed: Vec<Entry>, private: Vec<Entry>) -> Vec<Entry> {
    let (additions, own): (Vec<_>, Vec<_>) = private.into_iter().partition(is_committed);
    let additions: HashMap<_, _> = additions.iter().map(|entry| (entry.place(), entry)).collect();
    for entry in &mut committed {
        entry.displaced = additions.get(&entry.place()).and_then(|addition| addition.displaced.clone());
    }
    committed.extend(own);
    committed
}

/// Whether `line` is a heading, of a version that can be read.
fn is_heading(name: impl std::fmt::Display, line: &str) -> Result<bool> {
    match line.strip_prefix(HEADING).and_then(|version| version.trim().parse().ok()) {
        Some(version) if version > VERSION => Err(newer_version(name, version, VERSION)),
        version => Ok(version.is_some()),
    }
}

fn damaged_private(path: &Utf8Path, line: usize) -> Diagnostic {
    Diagnostic::error("ctrl::state::damaged", format!("the ledger {path} is damaged at line {line}")).hint(
        "restore it from a backup, or move it away and run `ctrl apply`: ctrl then records what is as declared, \
         shows the rest as conflicts, and removes nothing",
    )
}

fn read_about<'a>(path: &Utf8Path, lines: &mut impl Iterator<Item = &'a str>) -> Result<About> {
    if !is_heading(path, lines.next().unwrap_or_default())? {
        return Err(damaged_private(path, 1));
    }
    serde_json::from_str(lines.next().unwrap_or_default()).map_err(|_| damaged_private(path, 2))
}

fn read_private(path: &Utf8Path, bytes: &[u8]) -> Result<Ledger> {
    let mut lines = std::str::from_utf8(bytes).map_err(|_| damaged_private(path, 1))?.lines();
    let about = read_about(path, &mut lines)?;
    let mut lines: Vec<_> = lines.collect();
    let end = lines.iter().position(|line| *line == END);
    lines.truncate(end.unwrap_or(usize::MAX));
    let read: Vec<_> = match lines.len() < PARALLEL_LINES {
        true => lines.iter().copied().map(line::read).collect(),
        false => lines.par_iter().copied().map(line::read).collect(),
    };
    let entries: Vec<_> = read.into_iter().map_while(|entry| entry).collect();
    if end != Some(entries.len()) {
        return Err(damaged_private(path, entries.len() + 3));
    }
    Ok(Ledger { about, entries })
}

fn read_committed(name: &str, bytes: &[u8]) -> Result<Vec<Entry>> {
    let damaged = |line: usize, problem: &str| {
        Diagnostic::error("ctrl::state::damaged", format!("{name}, line {line}: {problem}")).hint(format!(
            "restore it with `git checkout -- {name}`, or delete it and run `ctrl apply`, which removes nothing then"
        ))
    };
    let text = String::from_utf8_lossy(bytes);
    let mut entries = Vec::new();
    for (number, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let is_marker = CONFLICT_MARKERS.iter().any(|marker| text.starts_with(marker));
        if is_heading(name, text)? || is_marker || text.trim().is_empty() {
            continue;
        }
        let entry =
            line::read(text.trim_end()).filter(|entry| is_committed(entry) && entry.displaced.is_none());
        let entry = entry.ok_or_else(|| damaged(number, "this is not a ledger entry"))?;
        // The ledger may come from a stranger.
        let stays_inside = |part| matches!(part, Utf8Component::Normal(_) | Utf8Component::CurDir);
        let is_home = crate::machine::below_tilde(&entry.path).is_some();
        if is_home || entry.path.is_empty() || !Utf8Path::new(&entry.path).components().all(stays_inside) {
            return Err(damaged(number, "this path is outside the project"));
        }
        entries.push(entry);
    }
    Ok(entries)
}
