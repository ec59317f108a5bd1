//! The machine as the user's shell sees it. A login service starts with a short PATH and few variables.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::Files;
use crate::base::conditions::{Answers, Conditions};
use crate::base::machine::Machine;
use crate::base::{paths, platform};
use crate::engine::state::{Ledger, Store, read_versioned};
use crate::engine::workspace::Workspace;

const VERSION: u64 = 1;
/// Among the answers of a restored machine, so that it is never taken for the user's shell. No manifest asks it.
const RESTORED: &str = "restored=";

/// It holds the value of no variable but `PATH` and those that move a folder.
#[derive(Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
struct Shell {
    version: u64,
    path: String,
    /// The names of the variables that are set, for conditions that a manifest gains later.
    variables: BTreeSet<String>,
    answers: Answers,
}

fn file(machine: &Machine) -> Utf8PathBuf {
    Files::of(machine).folder.join("shell.json")
}

fn remembered(machine: &Machine) -> Shell {
    read_versioned(&file(machine), VERSION).ok().flatten().unwrap_or_default()
}

fn at_last_apply(store: &Store) -> Answers {
    Ledger::about(store).unwrap_or_default().conditions.into_iter().next().unwrap_or_default()
}

/// Notes this process's PATH, and how it answers the home's conditions: those `asked` now, and those of the last apply.
/// It does nothing unless the HUD is set up, and never fails.
pub(crate) fn remember(workspace: &Workspace, asked: &Answers) {
    let Workspace { machine, scope, store } = workspace;
    if scope.is_project || machine.assumed.contains_key(RESTORED) || !Files::of(machine).folder.is_dir() {
        return;
    }
    let conditions = Conditions::assuming(machine, Answers::new());
    for question in at_last_apply(store).keys().chain(asked.keys()) {
        match question.split_once('=') {
            Some(("env", test)) => _ = conditions.has_env(test),
            Some(("command", name)) => _ = conditions.has_command(name),
            // The disk looks the same from everywhere.
            Some(_) => {}
            None => _ = conditions.folder_var(question),
        }
    }
    let names = machine.env.keys().filter_map(|name| name.to_str());
    let shell = Shell {
        version: VERSION,
        path: machine.var("PATH").unwrap_or_default().to_owned(),
        variables: names.filter(|name| machine.var(name).is_some()).map(str::to_owned).collect(),
        answers: conditions.answers(),
    };
    if shell != remembered(machine) {
        let _ = paths::write_private(&file(machine), serde_json::json!(shell).to_string());
    }
}

/// This machine with the remembered PATH and answers. Where there are none, those of the last apply stand in.
pub(crate) fn restored(machine: &Machine) -> Machine {
    let (shell, mut machine) = (remembered(machine), machine.clone());
    let lists = [shell.path.as_str(), machine.var("PATH").unwrap_or_default()];
    let folders = lists.into_iter().flat_map(std::env::split_paths);
    // A relative folder meant something only where that shell stood.
    if let Ok(path) = std::env::join_paths(folders.filter(|folder| folder.is_absolute())) {
        machine.env.insert(platform::variable_name("PATH".into()), path);
    }
    let mut assumed = at_last_apply(&Store::of_home(&machine));
    assumed.retain(|question, answer| {
        !question.starts_with("path=") && !["false", ""].contains(&answer.as_str())
    });
    assumed.extend(shell.variables.iter().map(|name| (format!("env={name}"), true.to_string())));
    assumed.extend(shell.answers);
    // A command that was lacking then may have come since.
    assumed.retain(|question, answer| !question.starts_with("command=") || answer == "true");
    assumed.insert(RESTORED.to_owned(), String::new());
    machine.assumed = assumed;
    machine
}
