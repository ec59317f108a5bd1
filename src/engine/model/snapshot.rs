//! Exactly what is, was or will be at a path.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::base::diagnostic::Result;
use crate::base::digest::{Comparison, Digest};
use crate::base::{paths, platform};

/// Stored in journals, history and ledgers. A file's bytes are kept apart, under their hash.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Snapshot {
    #[default]
    Absent,
    File {
        hash: Digest,
        mode: u32,
    },
    Link(Utf8PathBuf),
    Folder {
        mode: u32,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        children: BTreeMap<String, Snapshot>,
    },
}

impl Snapshot {
    /// Reads every byte: no cache takes part.
    pub fn take(path: &Utf8Path) -> Result<Self> {
        let Some(metadata) = paths::inspect(path)? else { return Ok(Self::Absent) };
        let mode = platform::mode(&metadata);
        if metadata.is_symlink() {
            Ok(Self::Link(paths::read_link(path)?))
        } else if metadata.is_file() {
            Ok(Self::File { hash: Comparison::Bytes.of_stream(fs_err::File::open(path)?, |_| Ok(()))?, mode })
        } else if metadata.is_dir() {
            let mut children = BTreeMap::new();
            for entry in fs_err::read_dir(path)? {
                let child = paths::utf8(entry?.path())?;
                children.insert(child.file_name().unwrap_or_default().to_owned(), Self::take(&child)?);
            }
            Ok(Self::Folder { mode, children })
        } else {
            Err(paths::special_file(path))
        }
    }

    pub fn empty_folder(mode: u32) -> Self {
        Self::Folder { mode, children: BTreeMap::new() }
    }

    pub fn is_absent(&self) -> bool {
        *self == Self::Absent
    }

    pub fn file_mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } => Some(*mode),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn link_digest(target: &Utf8Path) -> Digest {
        Digest::of_parts(["link", target.as_str()])
    }

    /// One hash of the content, whatever its kind. Modes do not count.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Absent => Digest::ABSENT,
            Self::File { hash, .. } => *hash,
            Self::Link(target) => Self::link_digest(target),
            Self::Folder { children, .. } => {
                let listing =
                    children.iter().flat_map(|(name, child)| [name.clone(), child.digest().to_string()]);
                Digest::of_parts(["folder".to_owned()].into_iter().chain(listing))
            }
        }
    }

    pub fn is_empty_folder(&self) -> bool {
        matches!(self, Self::Folder { children, .. } if children.is_empty())
    }

    /// Whether it is a file or link, or holds one at any depth.
    pub fn has_content(&self) -> bool {
        match self {
            Self::Absent => false,
            Self::Folder { children, .. } => children.values().any(Self::has_content),
            Self::File { .. } | Self::Link(_) => true,
        }
    }

    /// What is at a path below it. `None` if there is no folder to hold that.
    pub fn get(&self, below: &Utf8Path) -> Option<&Self> {
        below.iter().try_fold(self, |folder, name| match folder {
            Self::Folder { children, .. } => Some(children.get(name).unwrap_or(&Self::Absent)),
            _ => None,
        })
    }

    /// Replaces what is at a path below it, if there is a folder to hold that.
    pub fn put(&mut self, below: &Utf8Path, new: Self) {
        let mut names = below.iter();
        match (names.next(), self) {
            (None, old) => *old = new,
            (Some(name), Self::Folder { children, .. }) => {
                let mut child = children.remove(name).unwrap_or_default();
                child.put(names.as_path(), new);
                children.extend((!child.is_absent()).then(|| (name.to_owned(), child)));
            }
            _ => {}
        }
    }

    /// Each file in it, if it stands at `path`.
    pub fn files(&self, path: &Utf8Path) -> Vec<(Utf8PathBuf, Digest)> {
        match self {
            Self::File { hash, .. } => vec![(path.to_owned(), *hash)],
            Self::Folder { children, .. } => {
                children.iter().flat_map(|(name, child)| child.files(&path.join(name))).collect()
            }
            Self::Absent | Self::Link(_) => Vec::new(),
        }
    }
}
