//! Whether each client in use has anything that keeps it from reading the secrets.

use super::{Findings, Subject};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::engine::guard_rules::Settings;
use crate::services::secrets::{FOLDER, SECRETS_FILE};
use crate::syntax::document::Value;

const GUARD: &str = "secret-guard";
/// The hook that runs every guard that is on.
const ALL_GUARDS: &str = " guards --client";

/// Stands in place of a JSON pointer for a generated script, which is searched as text.
const SCRIPT: &str = "";

struct Client {
    title: &'static str,
    /// It is in use if this exists.
    folder: &'static str,
    /// Files in there, each with the JSON pointer of the part where a deny rule or the guard would be.
    places: &'static [(&'static str, &'static str)],
}

const CLIENTS: &[Client] = &[
    Client { title: "Claude Code", folder: "~/.claude", places: &[("settings.json", "/permissions/deny")] },
    Client {
        title: "Codex",
        folder: "~/.codex",
        places: &[("hooks.json", "/hooks"), ("config.toml", "/hooks"), ("hooks/ctrl-deny.sh", SCRIPT)],
    },
    Client {
        title: "Gemini CLI",
        folder: "~/.gemini",
        places: &[("settings.json", "/hooks/BeforeTool"), ("hooks/ctrl-deny.sh", SCRIPT)],
    },
    Client {
        title: "Copilot CLI",
        folder: "~/.copilot",
        places: &[("hooks/*.json", "/hooks"), ("settings.json", "/hooks"), ("hooks/ctrl-deny.sh", SCRIPT)],
    },
    Client {
        title: "OpenCode",
        folder: "~/.config/opencode",
        places: &[
            ("opencode.json", "/permission/read"),
            ("opencode.jsonc", "/permission/read"),
            ("plugins/ctrl.js", SCRIPT),
            ("plugins/ctrl-deny.sh", SCRIPT),
        ],
    },
];

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let in_use: Vec<_> = CLIENTS.iter().filter(|client| !subject.locate(client.folder).is_empty()).collect();
    let open = in_use.iter().filter(|client| !client.is_kept_out(subject)).map(|client| {
        let message =
            format!("nothing in {} tells {} to keep out of {SECRETS_FILE}", client.folder, client.title);
        Diagnostic::warning(codes::DOCTOR_NO_DENY_RULE, message).hint(
            "add `use \"builtin:guards\"` to the home's manifest, list this client in `clients`, and apply",
        )
    });
    Ok((!in_use.is_empty()).then(|| open.collect()))
}

impl Client {
    fn is_kept_out(&self, subject: &Subject) -> bool {
        let is_on = Settings::load(subject.machine).is_ok_and(|settings| settings.is_on(GUARD));
        let runs_guard = |text: &str| text.contains(GUARD) || (is_on && text.contains(ALL_GUARDS));
        self.places.iter().any(|&(inside, pointer)| {
            subject.locate(&format!("{}/{inside}", self.folder)).iter().any(|path| match pointer {
                SCRIPT => subject.read(path).is_ok_and(|script| runs_guard(&script) || covers(&script)),
                _ => subject
                    .value(path)
                    .pointer(pointer)
                    .is_some_and(|value| runs_guard(&value.to_string()) || protects(value)),
            })
        })
    }
}

fn covers(pattern: &str) -> bool {
    [SECRETS_FILE, ".env*", ".env.*", &format!("{FOLDER}/*")].iter().any(|part| pattern.contains(part))
}

fn protects(value: &Value) -> bool {
    match value {
        // A rule on one shell command, such as `Bash(cat secrets/*)`, leaves the Read tool open.
        Value::String(text) => text.starts_with("Read(") && covers(text),
        Value::Array(members) => members.iter().any(protects),
        Value::Object(map) => {
            map.iter().any(|(key, value)| (value == "deny" && covers(key)) || protects(value))
        }
        _ => false,
    }
}
