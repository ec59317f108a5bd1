//! A dotfiles repository as the way from one machine to many: its edits, its remote, its reports.

mod grown_skills;
pub(crate) mod ignored;
pub(crate) mod merging;
pub(crate) mod outgoing;
pub(crate) mod reports;
pub(crate) mod repository;
pub(crate) mod standing;
pub(crate) mod subscribe;

/// The user's own text, which follows all other instructions and stays on its machine.
pub(crate) const OVERLAY: &str = "~/.config/ctrl/local-rules.md";
