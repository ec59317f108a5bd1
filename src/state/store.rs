//! Where private state lives, and how its versioned JSON files are read.

use std::fmt::Display;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::machine::Machine;
use crate::paths;

/// The private state of the home, or of one project checkout.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    /// The folder of all private state.
    pub top: Utf8PathBuf,
    /// This scope's part of it.
    pub folder: Utf8PathBuf,
    pub stamps: Utf8PathBuf,
}

impl Store {
    pub fn of_home(machine: &Machine) -> Self {
        Self::named(machine, "home")
    }

    /// `root` has its links resolved.
    pub fn of_project(machine: &Machine, root: &Utf8Path) -> Self {
        Self::named(machine, &format!("projects/{}", Digest::of(root.as_str()).short()))
    }

    fn named(machine: &Machine, name: &str) -> Self {
        let top = machine.state_folder();
        let top = paths::resolve(&top).unwrap_or(top);
        Self { folder: top.join(name), top, stamps: machine.cache_folder().join("stamps").join(name) }
    }

    pub fn lock(&self) -> Utf8PathBuf {
        self.folder.join("lock")
    }

    pub fn ledger(&self) -> Utf8PathBuf {
        self.folder.join("ledger")
    }

    pub fn journal(&self) -> Utf8PathBuf {
        self.folder.join("journal.jsonl")
    }

    /// The journal's name while no destination has changed yet.
    pub fn staging_journal(&self) -> Utf8PathBuf {
        self.folder.join("journal.staging.jsonl")
    }

    /// A link to the `ctrl` that last applied the home, for hooks to call.
    pub fn executable(&self) -> Utf8PathBuf {
        self.top.join("bin/ctrl")
    }

    pub fn history(&self) -> Utf8PathBuf {
        self.folder.join("history")
    }

    /// Earlier contents, by hash. They go when nothing refers to them.
    pub fn objects(&self) -> Utf8PathBuf {
        self.folder.join("objects")
    }

    pub fn object(&self, hash: Digest) -> Utf8PathBuf {
        self.objects().join(hash.to_string())
    }

    /// Where the user's own version of a file is kept when a generation overwrites it. Never pruned.
    pub fn backup(&self, generation: impl Display, spelled: &str) -> Utf8PathBuf {
        let inside = spelled.trim_start_matches("~/").trim_start_matches('/').replace(':', "");
        paths::join(&self.folder.join(format!("backups/{generation}")), &inside)
    }
}

pub(crate) const NEWER_VERSION: &str = "ctrl::state::newer_version";

pub(super) fn newer_version(path: impl Display, found: u64, known: u64) -> Diagnostic {
    let message = format!("{path} has format version {found}, and this ctrl reads versions up to {known}");
    Diagnostic::error(NEWER_VERSION, message).hint("a newer ctrl wrote it; upgrade this one")
}

pub(super) fn unreadable(path: &Utf8Path, error: &serde_json::Error) -> Diagnostic {
    let place = format!("line {}, column {}", error.line(), error.column());
    Diagnostic::error("ctrl::state::damaged", format!("{path} is damaged at {place}"))
        .hint("restore it from a backup, or move it away; no file of yours is removed on its account")
}

/// Reads a JSON file of ctrl's own with a top-level `version`, and refuses a newer one by name.
pub(crate) fn read_versioned<T: DeserializeOwned>(path: &Utf8Path, known: u64) -> Result<Option<T>> {
    paths::read_limited(path, u64::MAX)?.map(|bytes| parse_versioned(path, &bytes, known)).transpose()
}

pub(crate) fn parse_versioned<T: DeserializeOwned>(path: &Utf8Path, bytes: &[u8], known: u64) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let damaged = |error| unreadable(path, &error);
    match serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.version {
        version if version > known => Err(newer_version(path, version, known)),
        _ => serde_json::from_slice(bytes).map_err(damaged),
    }
}
