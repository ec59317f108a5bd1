//! Which files hold secrets, and on which lines.

use camino::Utf8Path;

use super::names::is_secret_variable;
use crate::base::redact;
use crate::hooks::shell::{fits, fits_any};
use crate::hooks::state::read_text;
use crate::services::secrets;

/// What a pattern is tried against.
const USUAL_NAMES: [&str; 4] = [".env", ".env.local", ".env.secrets", ".env.production"];
/// Of the files that only their content gives away, those that nearly always hold a secret.
const LIKELY_NAMES: &str =
    "*.tfstate *.tfstate.* *kubeconfig secrets.* *credentials* *service?account* client_secret*";

/// Judges a file that cannot be read by its name alone, whose last part may be a pattern.
pub(super) fn is_named_secret(path: &Utf8Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    // A shell's `*` does not match a leading dot.
    redact::is_credential_file(path)
        || (name.starts_with('.') && USUAL_NAMES.iter().any(|usual| fits(name, usual)))
        || ([".ssh/*", ".aws/*"].iter().any(|all| path.ends_with(all)))
        || (fits_any(LIKELY_NAMES, name) && redact::may_hold_credentials(path))
}

pub(super) fn is_candidate(path: &Utf8Path) -> bool {
    redact::is_credential_file(path) || redact::may_hold_credentials(path)
}

pub(in crate::hooks) fn holds_secrets(path: &Utf8Path) -> bool {
    if !is_candidate(path) {
        return is_named_secret(path);
    }
    Content::of(path)
        .map_or_else(|| is_named_secret(path), |content| content.lines().any(|line| line.is_secret))
}

pub(super) struct Content {
    pub text: String,
    /// Whether the file exists to hold credentials. There a line is secret unless it is plainly harmless.
    is_strict: bool,
    /// Whether it is ctrl's own store, in which every value is a secret.
    is_store: bool,
    /// The lines, from 1, in which the scanner is sure of a secret.
    certain: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub text: &'a str,
    pub is_secret: bool,
    pub is_certain: bool,
}

impl Content {
    pub fn of(path: &Utf8Path) -> Option<Self> {
        let text = read_text(path)?;
        let is_store = path.file_name() == Some(secrets::SECRETS_FILE);
        Some(Self {
            is_store,
            certain: redact::secret_lines(&text),
            is_strict: redact::is_credential_file(path),
            text,
        })
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.text.lines().enumerate().map(|(at, text)| {
            let is_certain = self.certain.binary_search(&(at + 1)).is_ok();
            let is_suspect = if self.is_strict {
                !is_harmless(text)
                    || (self.is_store && assignment(text).is_some_and(|(_, value)| !value.is_empty()))
            } else {
                assignment(text).is_some() && secrets::sets_secret(text)
            };
            Line { text, is_secret: is_certain || is_suspect, is_certain }
        })
    }
}

/// The two sides of `NAME=value`, also where it is exported or commented out.
pub(super) fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) =
        line.trim_start_matches(['#', ' ', '\t']).trim_start_matches("export ").split_once('=')?;
    let name = name.trim_end();
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    (is_name && !has_generated_part(name)).then(|| (name, value.trim().trim_matches(['"', '\''])))
}

/// Whether a long run of letters and digits is in it, as in a token.
pub(super) fn has_generated_part(text: &str) -> bool {
    let is_mixed = |run: &str| {
        run.contains(|c: char| c.is_ascii_digit())
            || (run.contains(char::is_lowercase) && run.contains(char::is_uppercase))
    };
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= 16 && is_mixed(run))
}

fn is_harmless(line: &str) -> bool {
    let Some((name, value)) = assignment(line) else {
        return !has_generated_part(line)
            && (line.trim().is_empty() || line.trim_start().starts_with(['#', '[']));
    };
    let is_plain_address = value.contains("://") && !value.contains(['@', '?']);
    let has_secret_name = is_secret_variable(name) || fits_any("*_salt *_seed *mnemonic* *_pin", name);
    value.is_empty()
        || !((has_secret_name && !is_plain_address)
            || has_generated_part(value)
            || redact::is_literal_secret(name, value))
}
