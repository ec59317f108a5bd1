//! Whether each client in use has anything that keeps it from reading the secrets.

use super::{Findings, Subject};
use crate::diagnostic::{Diagnostic, Result};
use crate::document::Value;
use crate::secrets::{FOLDER, SECRETS_FILE};

const GUARD: &str = "secret-guard";

struct Client {
    title: &'static str,
    /// It is in use if this exists.
    folder: &'static str,
    /// Files, each with the JSON pointer of the part in which a deny rule or the guard must appear.
    places: &'static [(&'static str, &'static str)],
}

const CLIENTS: &[Client] = &[
    Client {
        title: "Claude Code",
        folder: "~/.claude",
        places: &[("~/.claude/settings.json", "/permissions/deny")],
    },
    Client {
        title: "Codex",
        folder: "~/.codex",
        places: &[
            ("~/.codex/hooks.json", "/hooks/PreToolUse"),
            ("~/.codex/config.toml", "/hooks/PreToolUse"),
        ],
    },
    Client {
        title: "Gemini CLI",
        folder: "~/.gemini",
        places: &[("~/.gemini/settings.json", "/hooks/BeforeTool")],
    },
    Client {
        title: "Copilot CLI",
        folder: "~/.copilot",
        places: &[("~/.copilot/hooks/*.json", "/hooks"), ("~/.copilot/settings.json", "/hooks")],
    },
    Client {
        title: "OpenCode",
        folder: "~/.config/opencode",
        places: &[
            ("~/.config/opencode/plugins/*.js", ""),
            ("~/.config/opencode/opencode.json", "/permission/read"),
        ],
    },
];

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let in_use: Vec<_> = CLIENTS.iter().filter(|client| !subject.locate(client.folder).is_empty()).collect();
    let open = in_use.iter().filter(|client| !client.is_kept_out(subject)).map(|client| {
        let message =
            format!("nothing in {} tells {} to keep out of {SECRETS_FILE}", client.folder, client.title);
        Diagnostic::warning("ctrl::doctor::no_deny_rule", message).hint(
            "add `use \"builtin:guards\"` to the home's manifest, list this client in `clients`, and apply",
        )
    });
    Ok((!in_use.is_empty()).then(|| open.collect()))
}

impl Client {
    fn is_kept_out(&self, subject: &Subject) -> bool {
        self.places.iter().any(|&(written, pointer)| {
            subject.locate(written).iter().any(|path| match pointer {
                "" => subject.read(path).is_ok_and(|script| script.contains(GUARD)),
                _ => subject.value(path).pointer(pointer).is_some_and(protects),
            })
        })
    }
}

fn protects(value: &Value) -> bool {
    let covers = |pattern: &str| {
        [SECRETS_FILE, ".env*", ".env.*", &format!("{FOLDER}/*")].iter().any(|part| pattern.contains(part))
    };
    match value {
        // A rule on one shell command, such as `Bash(cat secrets/*)`, leaves the Read tool open.
        Value::String(text) => text.contains(GUARD) || (text.starts_with("Read(") && covers(text)),
        Value::Array(members) => members.iter().any(protects),
        Value::Object(map) => {
            map.iter().any(|(key, value)| (value == "deny" && covers(key)) || protects(value))
        }
        _ => false,
    }
}
