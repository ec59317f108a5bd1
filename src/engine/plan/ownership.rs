//! The one rule for files, links, keys, list members and blocks.

use crate::engine::model::OnEdit;

/// How a place stands, comparing the ledger, the disk and the manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// As declared.
    Clean,
    /// Declared, and absent.
    Missing,
    /// As ctrl left it, and now declared otherwise.
    Stale,
    /// Edited since ctrl wrote it.
    Modified,
    /// Declared, and someone else's is in the way.
    Unmanaged,
    /// As ctrl left it, and no longer declared.
    Orphaned,
    /// No longer declared, and not ctrl's to remove.
    Released,
    /// As declared, but a project's ledger does not say so.
    Unrecorded,
    /// Left as it is on purpose. It passes `drift`.
    Kept,
}

/// What `apply` does about a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Writes it where there is nothing.
    Create,
    /// Overwrites ctrl's own earlier version.
    Update,
    /// Overwrites someone else's version.
    Replace,
    /// Removes it, and puts back what it displaced.
    Remove,
    /// Drops it from the ledger.
    Forget,
    /// Runs a command.
    Run,
    /// Leaves it.
    None,
}

impl State {
    /// The word that output uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Missing => "missing",
            Self::Stale => "stale",
            Self::Modified => "modified",
            Self::Unmanaged => "unmanaged",
            Self::Orphaned => "orphaned",
            Self::Released => "released",
            Self::Unrecorded => "unrecorded",
            Self::Kept => "kept",
        }
    }
}

impl Action {
    /// The word that output uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Remove => "remove",
            Self::Forget => "forget",
            Self::Run => "run",
            Self::None => "none",
        }
    }

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Replace | Self::Remove)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facts {
    pub is_declared: bool,
    pub is_recorded: bool,
    pub is_present: bool,
    pub equals_declared: bool,
    pub equals_ledger: bool,
    /// The ledger says that it was there first.
    pub was_found: bool,
    /// It is the user's own, handed over by `adopt`, so it gets a backup before ctrl changes it.
    pub is_precious: bool,
    /// Git has left conflict markers in it, which are nobody's work.
    pub is_half_merged: bool,
    /// Written once: as declared, or for what is no longer declared, as recorded.
    pub is_once: bool,
    /// What is in the way is replaced without asking, and remembered.
    pub gives_way: bool,
    pub on_edit: OnEdit,
    pub is_forced: bool,
    /// A rollback, which keeps whatever others have done since.
    pub is_undoing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Verdict {
    pub state: State,
    /// For a conflict, what `--force` would do.
    pub action: Action,
    pub conflict: bool,
    /// The write overwrites someone's work.
    pub backup: bool,
}

impl Verdict {
    pub const fn plain(state: State, action: Action) -> Self {
        Self { state, action, conflict: false, backup: false }
    }

    pub fn writes(self) -> bool {
        self.action.writes() && !self.conflict
    }
}

fn state(facts: Facts) -> State {
    match facts {
        Facts { is_declared: false, equals_ledger: true, was_found: false, is_once: false, .. } => {
            State::Orphaned
        }
        Facts { is_declared: false, .. } => State::Released,
        Facts { is_once: true, .. } if facts.is_recorded || facts.is_present => State::Clean,
        Facts { equals_declared: true, .. } => State::Clean,
        Facts { is_present: false, .. } => State::Missing,
        Facts { is_recorded: false, .. } => State::Unmanaged,
        Facts { equals_ledger: true, .. } => State::Stale,
        Facts { .. } => State::Modified,
    }
}

pub(super) fn decide(facts: Facts) -> Verdict {
    let state = state(facts);
    let plain = |action| Verdict::plain(state, action);
    let kept = Verdict::plain(State::Kept, Action::None);
    match state {
        State::Missing if facts.is_undoing && facts.is_recorded && !facts.equals_ledger => kept,
        State::Missing => plain(Action::Create),
        State::Stale => Verdict { backup: facts.is_precious, ..plain(Action::Update) },
        State::Orphaned => Verdict { backup: facts.is_precious, ..plain(Action::Remove) },
        State::Released => plain(Action::Forget),
        State::Modified | State::Unmanaged if facts.is_undoing || facts.on_edit == OnEdit::Keep => kept,
        State::Unmanaged if facts.gives_way => plain(Action::Replace),
        State::Modified | State::Unmanaged => {
            let is_expendable = facts.on_edit == OnEdit::Overwrite || facts.is_half_merged;
            let overwrites = facts.is_forced || (state == State::Modified && is_expendable);
            Verdict { state, action: Action::Replace, conflict: !overwrites, backup: overwrites }
        }
        State::Clean | State::Unrecorded | State::Kept => plain(Action::None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ledger, disk and manifest each hold a letter, or `-` for nothing.
    fn facts(row: &str) -> Facts {
        let [ledger, disk, declared] = row.as_bytes().try_into().unwrap();
        Facts {
            is_declared: declared != b'-',
            is_recorded: ledger != b'-',
            is_present: disk != b'-',
            equals_declared: disk != b'-' && disk == declared,
            equals_ledger: disk != b'-' && disk == ledger,
            ..Facts::default()
        }
    }

    #[test]
    fn follows_the_table() {
        let conflict = |state| Verdict { conflict: true, ..Verdict::plain(state, Action::Replace) };
        let table = [
            ("-aa", Verdict::plain(State::Clean, Action::None)),
            ("baa", Verdict::plain(State::Clean, Action::None)),
            ("--a", Verdict::plain(State::Missing, Action::Create)),
            ("a-a", Verdict::plain(State::Missing, Action::Create)),
            ("bba", Verdict::plain(State::Stale, Action::Update)),
            ("aba", conflict(State::Modified)),
            ("-ba", conflict(State::Unmanaged)),
            ("aa-", Verdict::plain(State::Orphaned, Action::Remove)),
            ("ab-", Verdict::plain(State::Released, Action::Forget)),
            ("a--", Verdict::plain(State::Released, Action::Forget)),
        ];
        for (row, expected) in table {
            assert_eq!(decide(facts(row)), expected, "{row}");
        }
    }

    #[test]
    fn what_is_written_once_or_was_there_first_is_never_touched_again() {
        for row in ["a-a", "aba", "bba", "-ba", "aa-"] {
            assert!(!decide(Facts { is_once: true, ..facts(row) }).action.writes(), "{row}");
        }
        assert_eq!(decide(Facts { was_found: true, ..facts("aa-") }).action, Action::Forget);
    }
}
