//! Secrets that are where an agent would find them. Only names leave this module.

use super::Secrets;
use crate::base::redact::{is_literal_secret, is_secret_key};

/// The keys to whole password stores, whose names do not say so.
const SESSION_PREFIXES: &[&str] = &["OP_SESSION_", "BW_SESSION"];
/// Named like secrets, and set by common tools.
const HARMLESS_PREFIXES: &[&str] = &["GIT_CONFIG_KEY_", "GPG_KEY", "STARSHIP_SESSION_KEY"];
/// The shortest value to search for. A shorter one turns up elsewhere by chance.
const SHORTEST_TELLING_VALUE: usize = 8;

/// Variables whose value git, `gh` or npm would use as a person's token.
const PERSONAL_NAMES: &[&str] = &[
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_PACKAGE_REGISTRY_TOKEN",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "GITHUB_PAT",
    "GH_PAT",
];
/// Classic, fine-grained, OAuth, user-to-server and refresh tokens.
const PERSONAL_PREFIXES: &[&str] = &["ghp_", "github_pat_", "gho_", "ghu_", "ghr_"];
const SHORTEST_TOKEN_BODY: usize = 8;

impl Secrets<'_> {
    /// The variables of the environment that hold a secret. What `.env.agent` sets is meant to be seen.
    pub fn exported(&self) -> Vec<&str> {
        let literals = self.literals();
        let is_ours = |name: &str, value: &str| {
            let is_copy = |(own, secret): &(String, String)| {
                let is_telling = is_secret_key(own) && secret.len() >= SHORTEST_TELLING_VALUE;
                (own == name && secret == value) || (is_telling && value.contains(secret.as_str()))
            };
            literals.iter().any(is_copy) || self.file.command_names().any(|own| own == name)
        };
        let exported = self.environment().filter(|&(name, value)| {
            is_ours(name, value) || (self.setting(name) != Some(value) && looks_secret(name, value))
        });
        exported.map(|(name, _)| name).collect()
    }

    /// The names in `.env.agent` that seem to belong in `.env.secrets`.
    pub fn misplaced(&self) -> Vec<&str> {
        let misplaced = self.settings.iter().filter(|(name, value)| is_literal_secret(name, value));
        misplaced.map(|(name, _)| name.as_str()).collect()
    }

    /// The variables that hold a person's GitHub token, each with where it is set.
    pub fn personal_tokens(&self) -> Vec<(String, &str)> {
        let literals = self.literals();
        let stored = literals.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let stored = stored.chain(self.file.command_names().map(|name| (name, "")));
        let settings = self.missing_settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let everywhere = (self.environment().map(|variable| (variable, "the environment")))
            .chain(
                settings
                    .filter(|(_, value)| !value.is_empty())
                    .map(|variable| (variable, super::SETTINGS_FILE)),
            )
            .chain(stored.map(|variable| (variable, super::SECRETS_FILE)));
        let personal = everywhere
            .filter(|((name, value), _)| PERSONAL_NAMES.contains(name) || has_personal_token(value));
        personal.map(|((name, _), place)| (name.to_owned(), place)).collect()
    }

    fn environment(&self) -> impl Iterator<Item = (&str, &str)> {
        self.machine.env.keys().filter_map(|name| Some((name.to_str()?, self.machine.var(name.to_str()?)?)))
    }
}

/// Whether a line of an env file holds a secret. There a short or plain password counts too.
pub(crate) fn sets_secret(line: &str) -> bool {
    let assignment = line.split_once('=').filter(|_| !line.trim_start().starts_with('#'));
    assignment.is_some_and(|(name, value)| {
        is_literal_secret(name.trim_start_matches("export "), value.trim_matches(['"', '\'', ' ']))
    })
}

/// Whether a variable seems to hold a secret. It is stricter than masking, which may pass over a placeholder.
fn looks_secret(name: &str, value: &str) -> bool {
    let is_switch = ["0", "1", "true", "false", "yes", "no"].contains(&value.to_lowercase().as_str());
    let is_path =
        value.starts_with("~/") || (value.starts_with('/') && camino::Utf8Path::new(value).exists());
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let has_secret_name =
        (is_secret_key(name) || starts_with(SESSION_PREFIXES)) && !starts_with(HARMLESS_PREFIXES);
    (has_secret_name && !is_switch && !is_path) || is_literal_secret("", value)
}

fn has_personal_token(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| {
        let mut bodies = PERSONAL_PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix));
        bodies.any(|body| body.len() >= SHORTEST_TOKEN_BODY)
    })
}
