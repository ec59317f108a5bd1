//! The machine as the user's shell sees it. A login service starts with a short PATH and few variables.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::Files;
use crate::base::machine::Machine;
use crate::base::{paths, platform};
use crate::engine::state::{Ledger, Store, read_versioned};

const VERSION: u64 = 1;

#[derive(Deserialize, Serialize)]
struct Shell {
    version: u64,
    path: String,
}

fn file(machine: &Machine) -> Utf8PathBuf {
    Files::of(machine).folder.join("shell.json")
}

fn remembered_path(machine: &Machine) -> Option<String> {
    read_versioned::<Shell>(&file(machine), VERSION).ok()?.map(|shell| shell.path)
}

/// Notes this process's PATH, if the HUD is set up. It never fails.
pub(crate) fn remember(machine: &Machine) {
    let Some(path) = machine.var("PATH").filter(|_| Files::of(machine).folder.is_dir()) else { return };
    if remembered_path(machine).as_deref() != Some(path) {
        let shell = Shell { version: VERSION, path: path.to_owned() };
        let _ = paths::write_private(&file(machine), serde_json::json!(shell).to_string());
    }
}

/// This machine with the remembered PATH, and with every command and variable that the last apply found.
pub(crate) fn restored(machine: &Machine) -> Machine {
    let mut machine = machine.clone();
    let lists = [remembered_path(&machine), machine.var("PATH").map(str::to_owned)];
    let folders = lists.iter().flatten().flat_map(std::env::split_paths);
    // A relative folder meant something only where that shell stood.
    if let Ok(path) = std::env::join_paths(folders.filter(|folder| folder.is_absolute())) {
        machine.env.insert(platform::variable_name("PATH".into()), path);
    }
    let conditions = Ledger::about(&Store::of_home(&machine)).unwrap_or_default().conditions;
    machine.assumed = conditions.into_iter().next().unwrap_or_default();
    // The disk looks the same from everywhere, and what was lacking then may have come since.
    machine.assumed.retain(|question, answer| {
        !question.starts_with("path=") && !["false", ""].contains(&answer.as_str())
    });
    machine
}
