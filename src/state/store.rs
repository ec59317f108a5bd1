//! Where private state lives, and how its versioned JSON files are read.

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
        Self { folder: top.join(name), top, stamps: machine.cache_folder().join("stamps").join(name) }
    }

    pub fn lock(&self) -> Utf8PathBuf {
        self.top.join("lock")
    }

    pub fn ledger(&self) -> Utf8PathBuf {
        self.folder.join("ledger")
    }

    pub fn journal(&self) -> Utf8PathBuf {
        self.folder.join("journal.json")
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
    pub fn backup(&self, generation: u64, spelled: &str) -> Utf8PathBuf {
        let inside = spelled.trim_start_matches("~/").trim_start_matches('/').replace(':', "");
        self.folder.join("backups").join(generation.to_string()).join(inside)
    }
}

pub(crate) fn newer_version(path: impl std::fmt::Display, found: u64, known: u64) -> Diagnostic {
    Diagnostic::error(
        "ctrl::state::newer_version",
        format!("{path} has format version {found}, and this ctrl reads versions up to {known}"),
    )
    .hint("a newer ctrl wrote it; upgrade this one")
}

/// Reads a JSON file of ctrl's own with a top-level `version`, and refuses a newer one by name.
pub(crate) fn read_versioned<T: DeserializeOwned>(path: &Utf8Path, known: u64) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let Some(bytes) = paths::read_limited(path, u64::MAX)? else { return Ok(None) };
    let damaged = |error: serde_json::Error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        Diagnostic::error("ctrl::state::damaged", format!("{path} is damaged at {place}"))
            .hint("restore it from a backup, or move it away; no file of yours is removed on its account")
    };
    match serde_json::from_slice::<Versioned>(&bytes).map_err(damaged)?.version {
        version if version > known => Err(newer_version(path, version, known)),
        _ => serde_json::from_slice(&bytes).map(Some).map_err(damaged),
    }
}
