//! Settings that a client would discard, often with no word and along with the deny rules beside them.

use camino::Utf8Path;

use super::shapes::{self, Fault};
use super::{Findings, Subject};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::syntax::document::{Document, Format, Value};

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// No comments, and no trailing commas.
    StrictJson,
    /// What the file's name says, with all that ctrl itself accepts.
    Lenient,
    /// A language that is not checked here.
    Opaque,
}

struct Settings {
    /// Under `~`, or in the project.
    files: &'static [&'static str],
    syntax: Syntax,
    /// What the client does with a file that it finds invalid.
    consequence: &'static str,
    follows_links: bool,
    faults: fn(&Value) -> Vec<Fault>,
}

const fn settings(
    files: &'static [&'static str],
    syntax: Syntax,
    consequence: &'static str,
    faults: fn(&Value) -> Vec<Fault>,
) -> Settings {
    Settings { files, syntax, consequence, follows_links: true, faults }
}

const SETTINGS: &[Settings] = &[
    settings(
        &["~/.claude/settings.json", ".claude/settings.json", ".claude/settings.local.json"],
        Syntax::StrictJson,
        "Claude Code discards the whole file, deny rules included",
        shapes::claude_settings,
    ),
    settings(&["~/.claude.json"], Syntax::StrictJson, "Claude Code does not start", shapes::claude_servers),
    settings(
        &[".mcp.json"],
        Syntax::StrictJson,
        "Claude Code loads none of its servers",
        shapes::claude_servers,
    ),
    settings(
        &["~/.codex/config.toml", ".codex/config.toml"],
        Syntax::Lenient,
        "Codex does not start",
        shapes::codex_config,
    ),
    settings(
        &["~/.codex/hooks.json", ".codex/hooks.json"],
        Syntax::StrictJson,
        "Codex runs none of its hooks",
        shapes::codex_hooks,
    ),
    Settings {
        follows_links: false,
        ..settings(
            &["~/.codex/rules/*.rules", ".codex/rules/*.rules"],
            Syntax::Opaque,
            "Codex skips its rules",
            shapes::none,
        )
    },
    settings(
        &["~/.gemini/settings.json", ".gemini/settings.json"],
        Syntax::Lenient,
        "Gemini CLI does not start",
        shapes::gemini_settings,
    ),
    Settings {
        follows_links: false,
        ..settings(
            &["~/.gemini/policies/*.toml"],
            Syntax::Lenient,
            "Gemini CLI skips all its rules",
            shapes::gemini_policy,
        )
    },
    settings(
        &["~/.copilot/settings.json", ".github/copilot/settings.json"],
        Syntax::Lenient,
        "Copilot CLI ignores the file",
        shapes::copilot_settings,
    ),
    settings(
        &["~/.copilot/hooks/*.json", ".github/hooks/*.json"],
        Syntax::StrictJson,
        "Copilot CLI runs none of its hooks",
        shapes::none,
    ),
    settings(
        &[
            "~/.config/opencode/opencode.json",
            "~/.config/opencode/opencode.jsonc",
            "opencode.json",
            "opencode.jsonc",
        ],
        Syntax::Lenient,
        "OpenCode does not start",
        shapes::opencode_config,
    ),
];

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let mut findings: Findings = None;
    for settings in SETTINGS {
        for path in settings.files.iter().flat_map(|written| subject.locate(written)) {
            let name = subject.machine.abbreviate(&path);
            let faults = settings.faults_in(subject, &path).into_iter().map(|fault| match fault {
                Fault::Invalid { what, fix } => {
                    let message = format!("{name}: {what}, so {}", settings.consequence);
                    Diagnostic::error(codes::DOCTOR_DISCARDED_SETTINGS, message).hint(fix)
                }
                Fault::Ignored { what, fix } => {
                    Diagnostic::warning(codes::DOCTOR_IGNORED_SETTING, format!("{name}: {what}")).hint(fix)
                }
            });
            findings.get_or_insert_default().extend(faults);
        }
    }
    Ok(findings.map(|findings| findings.into_iter().chain(unreviewed_codex_hooks(subject)).collect()))
}

impl Settings {
    fn faults_in(&self, subject: &Subject, path: &Utf8Path) -> Vec<Fault> {
        if !self.follows_links && path.is_symlink() {
            return vec![Fault::invalid(
                "it is a link",
                "make it a real file: declare it with `file`, not `link`",
            )];
        }
        let format =
            path.file_name().and_then(Format::from_file_name).filter(|_| self.syntax != Syntax::Opaque);
        let Some(format) = format else { return Vec::new() };
        let text = match subject.read(path) {
            Ok(text) => text,
            Err(problem) => return vec![Fault::invalid(problem.message, "make it a readable UTF-8 file")],
        };
        let plain = text.trim_start_matches('\u{feff}').trim_end();
        let value = match self.syntax {
            _ if plain.is_empty() => return Vec::new(),
            Syntax::StrictJson => serde_json::from_str(plain).map_err(|error| {
                Fault::invalid(
                    format!("it is not strict JSON ({error})"),
                    "remove comments and trailing commas, and repair the syntax",
                )
            }),
            _ => Document::parse(format, &text).map(|document| document.value().clone()).map_err(|error| {
                Fault::invalid(format!("it cannot be parsed ({error})"), "repair the syntax")
            }),
        };
        match value {
            Ok(value @ Value::Object(_)) => (self.faults)(&value),
            Ok(_) => vec![Fault::invalid("it does not hold an object", "put the settings between { and }")],
            Err(fault) => vec![fault],
        }
    }
}

/// Codex records each reviewed hook under its file, event and position.
fn unreviewed_codex_hooks(subject: &Subject) -> Option<Diagnostic> {
    let path = subject.locate("~/.codex/hooks.json").pop()?;
    let config = subject.value(&path.with_file_name("config.toml"));
    let records = config.pointer("/hooks/state").and_then(Value::as_object);
    let own = records.into_iter().flatten().filter(|(key, _)| key.starts_with(path.as_str()));
    let declared = shapes::handlers(&subject.value(&path)).count();
    let waiting = declared.checked_sub(own.count()).filter(|&waiting| waiting > 0)?;
    let message = format!(
        "{}: Codex skips {waiting} of its hooks until you review them",
        subject.machine.abbreviate(&path)
    );
    Some(
        Diagnostic::warning(codes::DOCTOR_UNREVIEWED_HOOKS, message)
            .hint("start `codex`, which asks about them"),
    )
}
