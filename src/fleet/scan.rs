//! Looks for secrets in what is about to be committed or pushed.

use std::io::Read;

use camino::Utf8Path;

use super::repository::Repository;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::is_binary;
use crate::remote::read_objects;
use crate::{limits, paths, redact, secrets};

/// Files that exist to hold credentials.
const CREDENTIAL_FILES: &[&str] = &[
    secrets::SECRETS_FILE,
    ".claude.json",
    ".credentials.json",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    "auth.json",
    "credentials",
    "oauth_creds.json",
];
/// A shorter value, such as an app's number, turns up by chance.
const SHORTEST_VALUE: usize = 12;

/// Also finds a password that does not look random, if a secret-like name is set to it.
fn is_likely_secret(line: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "+/_-".contains(c);
    let is_assigned = |(before, after): (&str, &str)| {
        let name =
            before.trim_end_matches([' ', '"', '\'']).rsplit(|c| !is_word(c)).next().unwrap_or_default();
        let value = after.trim_matches([' ', '"', '\'', ',', ';']);
        let is_literal =
            value.len() >= SHORTEST_VALUE && value.chars().all(|c| is_word(c) || "=.".contains(c));
        is_literal && value.contains(|c: char| c.is_ascii_digit()) && redact::is_literal_secret(name, value)
    };
    redact::is_literal_secret("", line)
        || ['=', ':'].iter().filter_map(|sign| line.split_once(*sign)).any(is_assigned)
}

/// Why a file must stay out of a repository, if it must. `known` are the user's secrets.
pub(crate) fn secret_in(path: &Utf8Path, bytes: &[u8], known: &[String]) -> Option<String> {
    let is_likely = match path.file_name().unwrap_or_default() {
        // Prose is full of examples, so there only a sure find counts.
        name if name.ends_with(".md") => |_: &str| false,
        name if secrets::is_env_file(name) => secrets::sets_secret,
        _ => is_likely_secret,
    };
    find(path, bytes, known, is_likely)
}

/// As [`secret_in`], without guessing, for a command that has no way to allow a file.
pub(crate) fn sure_secret_in(path: &Utf8Path, bytes: &[u8], known: &[String]) -> Option<String> {
    find(path, bytes, known, |line| {
        path.file_name().is_some_and(secrets::is_env_file) && secrets::sets_secret(line)
    })
}

fn find(path: &Utf8Path, bytes: &[u8], known: &[String], is_likely: impl Fn(&str) -> bool) -> Option<String> {
    if path.file_name().is_some_and(|name| CREDENTIAL_FILES.contains(&name)) {
        return Some("is a file of credentials".to_owned());
    }
    let text = (!is_binary(bytes)).then(|| String::from_utf8_lossy(bytes))?;
    let known =
        known.iter().filter(|value| value.len() >= SHORTEST_VALUE).filter_map(|value| text.find(value));
    let known = known.map(|at| text[..at].matches('\n').count() + 1);
    let likely = text.lines().position(is_likely).map(|at| at + 1);
    let lines = known.chain(redact::secret_lines(&text)).chain(likely);
    lines.min().map(|line| format!("holds a secret on line {line}"))
}

/// An error for each secret in the `changed` files and in commits that no remote has.
pub(crate) fn outgoing(
    repository: &Repository,
    changed: &[String],
    allowed: &[String],
    known: &[String],
) -> Result<Vec<Diagnostic>> {
    let mut found = Vec::new();
    let mut check = |name: &str, content: &mut dyn Read, place: &str, remedy: &str| -> Result<()> {
        let mut bytes = Vec::new();
        content.take(limits::TEXT_BYTES).read_to_end(&mut bytes)?;
        let reason =
            secret_in(name.as_ref(), &bytes, known).filter(|_| allowed.iter().all(|path| path != name));
        found.extend(reason.map(|reason| {
            let hint = format!("{remedy}; if it is no secret, pass --allow {name}");
            Diagnostic::error("ctrl::sync::secret", format!("{name}{place} {reason}")).hint(hint)
        }));
        Ok(())
    };
    for name in changed {
        let path = repository.root.join(name);
        if paths::inspect(&path)?.is_some_and(|found| found.is_file()) {
            check(name, &mut fs_err::File::open(&path)?, "", "move it to secrets/.env.secrets")?;
        }
    }
    let args = [
        "rev-list",
        "--ignore-missing",
        "--objects",
        "--filter=object:type=blob",
        "HEAD",
        "--not",
        "--remotes",
    ];
    let listing = repository.git(&args)?;
    let blobs: Vec<_> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
    read_objects(repository.command(), blobs.iter().map(|(object, _)| *object), |index, content| {
        check(blobs[index].1, content, ", in a commit not yet pushed,", "take it out of that commit")
    })?;
    Ok(found)
}
