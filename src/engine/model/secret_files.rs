//! Where a dotfiles repository keeps its secrets, and how a client's file refers to one.

pub(crate) const FOLDER: &str = "secrets";
pub(crate) const SETTINGS_FILE: &str = ".env.agent";
pub(crate) const SECRETS_FILE: &str = ".env.secrets";

/// What stands for a secret in a client's file. No client expands it.
pub(crate) fn placeholder(name: &str) -> String {
    format!("{{{{{name}}}}}")
}
