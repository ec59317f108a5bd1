//! The comment, in the format of dotbabel's `local-attest`: a marker, a payload, and a table for people.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::lanes::{Mode, Ran, Status};

const PAYLOAD_START: &str = "<!-- local-attest-payload ";
const END: &str = " -->";
pub(super) const SCHEMA_VERSION: u64 = 1;
pub(super) const PASS: &str = "pass";

#[derive(Serialize, Deserialize)]
pub(super) struct Payload {
    pub schema_version: u64,
    #[serde(default)]
    pub tool: BTreeMap<String, String>,
    pub head_sha: String,
    #[serde(default)]
    pub generated_at: String,
    pub verdict: String,
    pub legs: Vec<Attested>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge_base: Option<String>,
    /// What the head was merged with. Without it the head alone was checked, which holds `merge_base`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_sha: Option<String>,
    #[serde(default)]
    pub config_hash: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub toolchain: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Attested {
    pub name: String,
    pub mode: Mode,
    pub status: Status,
}

/// Workflows compare the whole first line with this.
fn marker(sha: &str) -> String {
    format!("<!-- local-attest verified-sha={sha}{END}")
}

pub(super) fn is_for(body: &str, sha: &str) -> bool {
    body.lines().next() == Some(&marker(sha))
}

pub(super) fn payload(body: &str) -> Option<Payload> {
    let encoded = body.lines().nth(1)?.strip_prefix(PAYLOAD_START)?.strip_suffix(END)?;
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
}

pub(super) fn render(payload: &Payload, legs: &[Ran]) -> String {
    let encoded = URL_SAFE_NO_PAD.encode(serde_json::json!(payload).to_string());
    let row = |leg: &Ran| {
        format!("| {} | {} | {} | {} s |\n", code(&leg.name), leg.mode.name(), leg.status.name(), leg.seconds)
    };
    let versions: Vec<_> =
        payload.toolchain.iter().map(|(name, version)| format!("{name} {version}")).collect();
    let versions =
        if versions.is_empty() { String::new() } else { format!(", with {}", versions.join(", ")) };
    let merged = payload.base_sha.as_ref().map(|base| format!(" merged with {base}")).unwrap_or_default();
    format!(
        "{}\n{PAYLOAD_START}{encoded}{END}\n## Local Attestation\n\n`ctrl attest` ran these checks on {}{merged}{versions}.\n\n\
         | Leg | Mode | Result | Time |\n|---|---|---|---|\n{}",
        marker(&payload.head_sha),
        payload.head_sha,
        legs.iter().map(row).collect::<String>()
    )
}

/// A name as code in a table cell, where it cannot start a line, mention anyone or be markup.
fn code(name: &str) -> String {
    let name = name.replace(|c: char| c.is_control() || matches!(c, '`' | '\\'), " ").replace('|', "\\|");
    // A workflow may look for a marker anywhere in the comment.
    format!("`{}`", name.replace("<!--", "<! --"))
}
