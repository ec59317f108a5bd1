//! One place that is not clean.

use camino::{Utf8Path, Utf8PathBuf};

use super::ownership::{Action, State};
use crate::base::diagnostic::Origin;
use crate::base::digest::Digest;
use crate::engine::model::{Data, Held, Holds, Snapshot, Spot, Want};
use crate::engine::state::Store;
use crate::syntax::document::Value;

/// One file, link, key, list member, block or command that is not clean.
#[derive(Clone)]
#[non_exhaustive]
pub struct Change {
    /// `~/…` or absolute at home, relative in a project, and `run:ID` for a command.
    pub path: String,
    /// How it stands.
    pub state: State,
    /// What `apply` does, or for a conflict, what `--force` would do.
    pub action: Action,
    /// Whether it stops `apply`.
    pub conflict: bool,
    pub(crate) spot: Spot,
    pub(crate) origin: Option<Origin>,
    /// What is overwritten gets a backup.
    pub(crate) backup: bool,
    /// Whether `drift` fails on it.
    pub(crate) is_drift: bool,
    /// Why, where the state does not say enough.
    pub(crate) reason: Option<&'static str>,
    pub(crate) before: Side,
    pub(crate) after: Side,
}

impl Change {
    pub(crate) fn new(path: String, spot: Spot, state: State, action: Action) -> Self {
        Self {
            path,
            state,
            action,
            conflict: false,
            spot,
            origin: None,
            backup: false,
            is_drift: state != State::Kept,
            reason: None,
            before: Side::Nothing,
            after: Side::Nothing,
        }
    }

    /// The key path in a shared document, or a block's name; empty for a whole file.
    pub fn key(&self) -> &[String] {
        self.spot.key()
    }
}

/// One side of a change, to show. A file is read only if its diff is wanted.
#[derive(Clone, Default)]
pub(crate) enum Side {
    #[default]
    Nothing,
    File {
        data: Data,
        mode: u32,
    },
    Link(Utf8PathBuf),
    Folder,
    Value(Box<Value>),
    Text(String),
}

impl Side {
    /// `data` tells where the bytes are, if it is a file.
    pub fn of_snapshot(snapshot: &Snapshot, data: impl FnOnce(Digest) -> Data) -> Self {
        match snapshot {
            Snapshot::Absent => Self::Nothing,
            Snapshot::File { hash, mode } => Self::File { data: data(*hash), mode: *mode },
            Snapshot::Link(target) => Self::Link(target.clone()),
            Snapshot::Folder { .. } => Self::Folder,
        }
    }

    pub fn on_disk(snapshot: &Snapshot, real: &Utf8Path) -> Self {
        Self::of_snapshot(snapshot, |_| Data::Disk(real.to_owned()))
    }

    pub fn of_held(held: Option<&Held>, store: &Store) -> Self {
        match held {
            None => Self::Nothing,
            Some(Held::Whole(snapshot)) => Self::of_snapshot(snapshot, |hash| Data::Disk(store.object(hash))),
            Some(Held::Key(excerpt)) => Self::Value(Box::new(excerpt.value.clone())),
            Some(Held::Member(value)) => Self::Value(Box::new(value.clone())),
            Some(Held::Block(text)) => Self::Text(text.clone()),
        }
    }
}

impl Want {
    /// What a claim on part of a file puts there.
    pub(crate) fn held(&self) -> Option<Held> {
        match self {
            Self::Block { text, .. } => Some(Held::Block(text.clone())),
            Self::Part(part) => match &part.holds {
                Holds::Value(value) | Holds::Container(value) => Some(Held::Key(value.clone().into())),
                Holds::Member(member) => Some(Held::Member(member.clone())),
                Holds::Nothing => None,
            },
            _ => None,
        }
    }
}
