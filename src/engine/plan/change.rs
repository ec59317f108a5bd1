//! One place that is not clean.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::ownership::{Action, State};
use crate::base::diagnostic::Origin;
use crate::base::digest::Digest;
use crate::engine::model::{Data, Desired, DesiredValue, Slot, Snapshot, StoredValue};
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
    pub(crate) slot: Slot,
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
    pub(crate) fn new(path: String, slot: Slot, state: State, action: Action) -> Self {
        Self {
            path,
            state,
            action,
            conflict: false,
            slot,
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
        self.slot.key()
    }
}

/// Says of each skill's file that is removed from one folder and created in another that it only moves.
pub(super) fn explain_moves(changes: &mut [Change]) {
    fn in_skills(change: &Change) -> Option<&str> {
        change.path.split_once("/skills/").filter(|_| change.slot == Slot::Whole).map(|(_, rest)| rest)
    }
    let is_removed = |change: &Change| {
        change.state == State::Orphaned && change.action == Action::Remove && change.reason.is_none()
    };
    if !changes.iter().any(is_removed) {
        return;
    }
    let created = changes.iter().filter(|change| change.action == Action::Create).filter_map(in_skills);
    let created: HashSet<_> = created.map(str::to_owned).collect();
    for change in changes.iter_mut().filter(|change| is_removed(change)) {
        if in_skills(change).is_some_and(|file| created.contains(file)) {
            change.reason = Some("the skill moves to another folder");
        }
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
    /// The same kind of thing, with nothing of what it holds.
    pub(super) fn concealed(self) -> Self {
        const TEXT: &str = "(not shown: it holds a secret)";
        match self {
            Self::File { mode, .. } => Self::File { data: Data::Memory(TEXT.as_bytes().into()), mode },
            Self::Value(_) => Self::Value(Box::new(TEXT.into())),
            Self::Text(_) => Self::Text(TEXT.to_owned()),
            other => other,
        }
    }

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

    pub fn of_held(held: Option<&StoredValue>, store: &Store) -> Self {
        match held {
            None => Self::Nothing,
            Some(StoredValue::Whole(snapshot)) => {
                Self::of_snapshot(snapshot, |hash| Data::Disk(store.object(hash)))
            }
            Some(StoredValue::Key(excerpt)) => Self::Value(Box::new(excerpt.value.clone())),
            Some(StoredValue::Member(value)) => Self::Value(Box::new(value.clone())),
            Some(StoredValue::Block(text)) => Self::Text(text.clone()),
        }
    }
}

impl Desired {
    /// What a claim on part of a file puts there.
    pub(crate) fn held(&self) -> Option<StoredValue> {
        match self {
            Self::Block { text, .. } => Some(StoredValue::Block(text.clone())),
            Self::Part(part) => match &part.holds {
                DesiredValue::Value(value) | DesiredValue::Container(value) => {
                    Some(StoredValue::Key(value.clone().into()))
                }
                DesiredValue::Member(member) => Some(StoredValue::Member(member.clone())),
                DesiredValue::Nothing => None,
            },
            _ => None,
        }
    }
}
