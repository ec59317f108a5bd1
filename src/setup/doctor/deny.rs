//! Whether each client in use has anything that keeps it from reading the secrets.

use super::{Findings, Subject};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::clients::{Client, client_folder};
use crate::engine::guard_rules::Settings;
use crate::services::secrets::{FOLDER, SECRETS_FILE};
use crate::syntax::document::Value;

const GUARD: &str = "secret-guard";
/// The hook that runs every guard that is on.
const ALL_GUARDS: &str = " guards --client";

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let mut findings: Findings = None;
    for client in subject.clients.iter() {
        // A client is in use if the folder of its settings exists.
        let folder = client.doctor.denies.first().map(|(written, _)| client_folder(written));
        let Some(folder) = folder.filter(|folder| !subject.locate_for(client, folder).is_empty()) else {
            continue;
        };
        let findings = findings.get_or_insert_default();
        if !is_kept_out(client, subject) {
            let message =
                format!("nothing in {folder} tells {} to keep out of {SECRETS_FILE}", client.title());
            findings.push(Diagnostic::warning(codes::DOCTOR_NO_DENY_RULE, message).hint(
                "add `use \"builtin:guards\"` to the home's manifest, list this client in `clients`, and apply",
            ));
        }
    }
    Ok(findings)
}

fn is_kept_out(client: &Client, subject: &Subject) -> bool {
    let is_on = Settings::load(subject.machine).is_ok_and(|settings| settings.is_on(GUARD));
    let runs_guard = |text: &str| text.contains(GUARD) || (is_on && text.contains(ALL_GUARDS));
    client.doctor.denies.iter().any(|(written, pointer)| {
        subject.locate_for(client, written).iter().any(|path| match pointer {
            None => subject.read(path).is_ok_and(|script| runs_guard(&script) || covers(&script)),
            Some(pointer) => subject
                .value(path)
                .pointer(pointer)
                .is_some_and(|value| runs_guard(&value.to_string()) || protects(value)),
        })
    })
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
