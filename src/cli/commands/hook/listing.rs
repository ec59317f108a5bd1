//! `ctrl guards`: the tables as the hook reads them.

use std::fmt::Write;

use serde_json::json;

use crate::base::machine::Machine;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::guard_rules::{self, DEFAULT_GUARDS, OPTIONAL_GUARDS, SETTINGS_FILE, Settings};

pub(super) fn run(machine: &Machine) -> Outcome {
    // The hook falls back on the default guards, but without this file no client has been told to call it.
    let is_installed = machine.home.join(SETTINGS_FILE).exists();
    let settings = if is_installed { Settings::load(machine)? } else { Settings::default() };
    let on: Vec<_> =
        DEFAULT_GUARDS.into_iter().chain(OPTIONAL_GUARDS).filter(|guard| settings.is_on(guard)).collect();
    let mut text = format!("on: {}\n", if on.is_empty() { "none".to_owned() } else { on.join(", ") });
    let mut rows = Vec::new();
    for row in settings.rows.iter().cloned().chain(guard_rules::shipped()) {
        let is_on = !settings.is_off(&row.name) && (row.guard.is_empty() || settings.is_on(&row.guard));
        let effect = json!(row.effect);
        let about = match (&*row.command, &*row.clauses) {
            ("", _) => row.reason.replace("{}", "…"),
            (command, "") => command.to_owned(),
            (command, clauses) => format!("{command} ; {clauses}"),
        };
        let state = if is_on { "on" } else { "off" };
        let _ =
            writeln!(text, "{:<24} {state:<3} {:<16} {about}", row.name, effect.as_str().unwrap_or_default());
        rows.push(json!({"name": row.name, "guard": row.guard, "on": is_on, "effect": effect, "command": row.command, "clauses": row.clauses}));
    }
    Ok(Reply::data(text).field("on", on).field("rows", rows))
}
