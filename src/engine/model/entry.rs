//! One place that ctrl owns.

use serde::{Deserialize, Serialize};

use super::content::Mode;
use super::snapshot::Snapshot;
use crate::base::digest::Digest;
use crate::syntax::document::{Excerpt, Format, Value, value_digest};

/// Which part of a path is meant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Slot {
    /// The file or link.
    Whole,
    /// A folder that ctrl made, to hold something else.
    Folder,
    /// A shared file that ctrl made (with an empty key), or a map or list that it made in one.
    Parent(Vec<String>),
    Key(Vec<String>),
    /// A list, and the identity of one member.
    Member(Vec<String>, Digest),
    Block(String),
    /// How a shared file was laid out before ctrl's edits, where undoing them would not tell.
    Layout,
}

impl Slot {
    /// Whether it is in a file that others write too.
    pub fn is_shared(&self) -> bool {
        !matches!(self, Self::Whole | Self::Folder)
    }

    /// Whether it is claimed for its own sake, and not ctrl's note about what surrounds a claim.
    pub fn is_content(&self) -> bool {
        !matches!(self, Self::Folder | Self::Parent(_) | Self::Layout)
    }

    /// The key path, or a block's name.
    pub fn key(&self) -> &[String] {
        match self {
            Self::Parent(key) | Self::Key(key) | Self::Member(key, _) => key,
            Self::Block(name) => std::slice::from_ref(name),
            Self::Whole | Self::Folder | Self::Layout => &[],
        }
    }
}

/// What was in a place. Only private state holds these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StoredValue {
    Whole(Snapshot),
    Key(Excerpt),
    Member(Value),
    Block(String),
}

impl StoredValue {
    /// The hash that a ledger would record for it.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Whole(snapshot) => snapshot.digest(),
            Self::Key(Excerpt { value, .. }) | Self::Member(value) => value_digest(value),
            Self::Block(text) => Digest::of(text),
        }
    }

    /// The stored contents that it refers to.
    pub fn objects(&self) -> Vec<Digest> {
        match self {
            Self::Whole(snapshot) => snapshot.files("".into()).into_iter().map(|(_, hash)| hash).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LedgerEntry {
    /// As [`Scope::display_path`](crate::base::scope::Scope::display_path) has it.
    pub path: String,
    pub slot: Slot,
    /// Of what ctrl last wrote or found there.
    pub hash: Digest,
    /// Further hashes from a merge of two branches' ledgers. Any counts.
    pub other_hashes: Vec<Digest>,
    /// A file's mode; `None` for anything else.
    pub mode: Option<Mode>,
    pub format: Option<Format>,
    /// What is there was there first, so release leaves it.
    pub found: bool,
    /// The user has handed it over. It goes when it is no longer declared, and only uninstall gives the original back.
    pub adopted: bool,
    pub once: bool,
    /// It was written through a linked folder, or into a folder that a linked source led to already.
    pub linked: bool,
    /// If the shared file is a link: a short hash of where it led.
    pub target: Option<Box<str>>,
    /// Git ignores it, so a project's committed ledger does not list it.
    pub private: bool,
    /// What release puts back.
    pub displaced: Option<Box<StoredValue>>,
    /// Which of the ledger's conditions it was declared under; 0 is the latest.
    pub conditions: usize,
}

impl LedgerEntry {
    pub fn new(path: String, slot: Slot, hash: Digest) -> Self {
        Self {
            path,
            slot,
            hash,
            other_hashes: Vec::new(),
            mode: None,
            format: None,
            found: false,
            adopted: false,
            once: false,
            linked: false,
            target: None,
            private: false,
            displaced: None,
            conditions: 0,
        }
    }

    pub fn place(&self) -> (&str, &Slot) {
        (&self.path, &self.slot)
    }

    /// Whether ctrl wrote it or was given it, and has not left it to the user since.
    pub fn is_own(&self) -> bool {
        (!self.found || self.adopted) && !self.once
    }

    pub fn to_line(&self) -> String {
        let mut line = String::new();
        super::line::write(self, &mut line);
        line
    }

    pub fn from_line(line: &str) -> Option<Self> {
        super::line::read(line)
    }

    /// The file, link or folder that it displaced.
    pub fn displaced_whole(&self) -> Snapshot {
        match self.displaced.as_deref() {
            Some(StoredValue::Whole(snapshot)) => snapshot.clone(),
            _ => Snapshot::Absent,
        }
    }

    pub fn objects(&self) -> Vec<Digest> {
        self.displaced.as_ref().map(|held| held.objects()).unwrap_or_default()
    }

    pub fn lists(&self, hash: Digest) -> bool {
        self.hash == hash || self.other_hashes.contains(&hash)
    }
}
