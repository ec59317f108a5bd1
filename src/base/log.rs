//! The topics of the log that `CTRL_LOG` turns on. Each is a `tracing` target.
//!
//! `info` tells what ctrl did to the world, and `debug` why it decided as it did.

use std::process::Command;

use crate::base::redact::MASK;

pub(crate) const APPLY: &str = "apply";
pub(crate) const FANOUT: &str = "fanout";
pub(crate) const GIT: &str = "git";
pub(crate) const GITHUB: &str = "github";
pub(crate) const MANIFEST: &str = "manifest";
pub(crate) const PLAN: &str = "plan";
pub(crate) const PROCESS: &str = "process";
pub(crate) const TOPICS: [&str; 7] = [APPLY, FANOUT, GIT, GITHUB, MANIFEST, PLAN, PROCESS];

/// Logs a command that is about to start. Its variables are left out, since they may hold secrets.
pub(crate) fn command(command: &mut Command) -> &mut Command {
    if std::path::Path::new(command.get_program()).file_stem().is_some_and(|name| name == "git") {
        tracing::info!(target: GIT, "{}", described(command));
    } else {
        tracing::info!(target: PROCESS, "{}", described(command));
    }
    command
}

fn described(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| without_login(&word.to_string_lossy())).collect();
    let folder = command.get_current_dir().unwrap_or(".".as_ref()).display();
    format!("in {folder}: {}", shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default())
}

/// Masks the login of a web address. It may be a token of any shape, with no password after it.
fn without_login(word: &str) -> String {
    let login = word.split_once("://").filter(|(scheme, _)| scheme.starts_with("http"));
    match login.and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@')) {
        Some((login, _)) if !login.contains(':') => {
            word.replacen(&format!("{login}@"), &format!("{MASK}@"), 1)
        }
        _ => word.to_owned(),
    }
}
