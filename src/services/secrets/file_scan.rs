//! Whether a file may go into git. `adopt`, `sync push`, `export`, `lint` and `doctor` all ask here.

use std::collections::BTreeMap;
use std::fmt;

use camino::Utf8Path;

use crate::base::digest::{is_binary, plain_text};
use crate::base::paths;
use crate::base::redact::credential_files::{is_about_logins, is_credential_file, is_runtime_state};
use crate::base::redact::names::{is_secret_collection, is_secret_parameter};
use crate::base::redact::private::{Role, Suspicion, private_values};
use crate::base::redact::scan::{self, Confidence};
use crate::base::redact::{announced, shapes};
use crate::syntax::document::{Document, Format};

/// The shortest stored value to search for. A shorter one, such as an app's number, turns up by chance.
const SHORTEST_KNOWN_VALUE: usize = 12;
/// The extensions of prose. It is full of examples, so there only a sure find counts.
const PROSE: [&str; 4] = ["md", "mdc", "mdx", "rst"];
/// The keys at the top of a document under which clients keep their servers.
const SERVER_KEYS: [&str; 6] =
    ["mcpServers", "mcp_servers", "mcp-servers", "mcp", "servers", "context_servers"];
/// Many kinds of document have these. Outside a file of settings, a merely private value in them passes.
const SETTINGS_KEYS: [&str; 2] = ["env", "hooks"];

/// A variable with one of these words in its name holds no secret, however its value looks.
const PUBLIC_THINGS: [&str; 9] =
    ["ID", "HASH", "SHA256", "CHECKSUM", "INTEGRITY", "PUBLIC", "PUBKEY", "ALPHABET", "CHARS"];

/// Why a file must stay out of git.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Finding {
    CredentialFile,
    Secret { line: usize, suspicion: Suspicion },
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CredentialFile => f.write_str("is a file of credentials"),
            Self::Secret { line, suspicion: Suspicion::Private } => {
                write!(f, "may hold a secret on line {line}")
            }
            Self::Secret { line, .. } => write!(f, "holds a secret on line {line}"),
        }
    }
}

/// Judges a file by its name, then by its content. `known` are the user's own secrets.
pub(crate) fn in_file(path: &Utf8Path, bytes: &[u8], known: &[String], least: Suspicion) -> Option<Finding> {
    if is_credential_file(path) || is_runtime_state(path) {
        return Some(Finding::CredentialFile);
    }
    let found = in_content(path, bytes, known).into_iter().find(|(_, suspicion)| *suspicion >= least);
    found.map(|(line, suspicion)| Finding::Secret { line, suspicion })
}

/// The lines, from 1 and in order, that are under suspicion. `path` only tells the file's format.
pub(crate) fn in_content(path: &Utf8Path, bytes: &[u8], known: &[String]) -> Vec<(usize, Suspicion)> {
    let Some(text) = text_of(bytes) else { return Vec::new() };
    let has_examples = is_test(path) || path.extension().is_some_and(|extension| PROSE.contains(&extension));
    let mut lines: Vec<_> = (scan::secrets(&text).into_iter())
        .filter_map(|found| match found.confidence {
            Confidence::Certain => Some((found.line, Suspicion::Sure)),
            Confidence::Likely if !has_examples => Some((found.line, Suspicion::Likely)),
            Confidence::Likely if !is_test(path) && is_unlike_a_hash(&text[found.range.clone()]) => {
                Some((found.line, Suspicion::Private))
            }
            Confidence::Likely | Confidence::Possible => None,
        })
        .collect();
    lines.extend(unnamed(path, &text));
    let tokens = (1..).zip(text.lines()).filter(|(_, line)| !has_examples && assigns_token(line));
    lines.extend(tokens.map(|(line, _)| (line, Suspicion::Likely)));
    let line_of = |value: &str| text.find(value).map(|at| text[..at].matches('\n').count() + 1);
    let known = crate::base::redact::with_tokens(known).filter(|value| value.len() >= SHORTEST_KNOWN_VALUE);
    lines.extend(known.filter_map(line_of).map(|line| (line, Suspicion::Sure)));

    for (suspicion, written) in in_setup(path, &text) {
        lines.push((line_of(&written).unwrap_or(1), suspicion));
    }
    lines.sort_by_key(|(line, suspicion)| (*line, std::cmp::Reverse(*suspicion)));
    lines.dedup_by_key(|(line, _)| *line);
    lines
}

/// Whether `word` is one token, in both letter cases. A commit, a checksum and a UUID have only one.
fn is_unlike_a_hash(word: &str) -> bool {
    announced::tokens(word).next() == Some(0..word.trim_end_matches('=').len())
        && word.contains(char::is_uppercase)
        && word.contains(char::is_lowercase)
}

/// The name and the value, if a line of a script sets a variable in capitals.
pub(crate) fn assigned(line: &str) -> Option<(&str, &str)> {
    let (left, value) = line.split_once('=')?;
    let name = left.trim().trim_start_matches("export ").trim_start_matches("const ");
    let is_name = !name.is_empty() && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
    is_name
        .then(|| (name, value.split_whitespace().next().unwrap_or_default().trim_matches(['"', '\'', ';'])))
}

/// Whether a line gives a variable a generated word. Services have names for those that give no hint.
fn assigns_token(line: &str) -> bool {
    assigned(line).is_some_and(|(name, value)| {
        is_unlike_a_hash(value) && !name.split('_').any(|word| PUBLIC_THINGS.contains(&word))
    })
}

/// The lines with a secret that only the file itself announces: by its name, or by holding nothing else.
fn unnamed(path: &Utf8Path, text: &str) -> Vec<(usize, Suspicion)> {
    let name = path.file_name().unwrap_or_default();
    let stem = name.strip_suffix(".txt").unwrap_or(name);
    let is_named = is_secret_parameter(stem) || is_secret_collection(stem);
    let (is_one_word, has_logins) = (text.split_whitespace().nth(1).is_none(), is_about_logins(path));
    if is_test(path) || !(is_named || is_one_word || has_logins) {
        return Vec::new();
    }
    let judge = |line: &str| {
        if is_named && shapes::is_random(line) {
            Some(Suspicion::Sure)
        } else if is_one_word && (is_unlike_a_hash(line) || (is_named && shapes::is_password_like(line))) {
            Some(Suspicion::Likely)
        } else {
            ((is_named || has_logins) && announced::tokens(line).next().is_some())
                .then_some(Suspicion::Private)
        }
    };
    (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, judge(line.trim())?))).collect()
}

/// A value of each degree of suspicion among the servers, variables and hooks that a document sets up.
/// In Markdown, that is the frontmatter.
fn in_setup(path: &Utf8Path, text: &str) -> BTreeMap<Suspicion, String> {
    let name = path.file_name().unwrap_or_default();
    let frontmatter = || Some((Format::Yaml, text.strip_prefix("---\n")?.split_once("\n---")?.0));
    let keys = || SERVER_KEYS.iter().chain(&SETTINGS_KEYS);
    let source = Format::from_file_name(name).map(|format| (format, text)).or_else(frontmatter);
    let source = source.filter(|(_, text)| keys().any(|key| text.contains(key)));
    let document = source.and_then(|(format, text)| Document::parse(format, text).ok());
    let mut found = BTreeMap::new();
    for (key, value) in keys().filter_map(|key| Some((*key, document.as_ref()?.value().get(key)?))) {
        // An API's description has a list of `servers`.
        let has_servers = SERVER_KEYS.contains(&key) && (key != "servers" || value.is_object());
        let least =
            if has_servers || name.contains("settings") { Suspicion::Private } else { Suspicion::Likely };
        for private in private_values(&[key.to_owned()], value, Role::Text) {
            let written = value.pointer(&private.pointer).and_then(|found| found.as_str());
            if private.suspicion >= least {
                found.entry(private.suspicion).or_insert_with(|| written.unwrap_or_default().to_owned());
            }
        }
    }
    found
}

fn is_test(path: &Utf8Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.starts_with("test_")
        || [".test.", "_test.", ".spec."].iter().any(|mark| name.contains(mark))
        || path
            .parent()
            .and_then(Utf8Path::file_name)
            .is_some_and(|folder| ["tests", "fixtures"].contains(&folder))
}

/// A file's text, or `None` if it is binary. UTF-16 counts as text, since PowerShell saves that.
fn text_of(bytes: &[u8]) -> Option<String> {
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return (!is_binary(bytes)).then(|| plain_text(&String::from_utf8_lossy(bytes))),
    };
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    Some(plain_text(&String::from_utf16_lossy(&units)))
}

/// The first line with one of `known` in it or, with `by_shape`, a token that a service issued. It is
/// quick and seldom wrong, for files of any kind, where code makes other finds meaningless.
pub(crate) fn issued_token_line(bytes: &[u8], known: &[String], by_shape: bool) -> Option<usize> {
    let text = text_of(bytes).filter(|_| by_shape || !known.is_empty())?;
    let known = crate::base::redact::with_tokens(known).filter_map(|value| text.find(value));
    let at = known
        .chain(by_shape.then(|| crate::base::redact::shapes::first_issued_token(&text)).flatten())
        .min()?;
    Some(text[..at].matches('\n').count() + 1)
}

/// Why ctrl must not copy a file into a repository, if it must not. `known` are the user's secrets.
pub(crate) fn secret_in(path: &Utf8Path, bytes: &[u8], known: &[String]) -> Option<String> {
    // A link's name says nothing of what it leads to.
    let real = Some(path).filter(|path| path.is_absolute()).and_then(|path| paths::resolve(path).ok());
    let linked = real.and_then(|real| in_file(&real, b"", &[], Suspicion::Sure));
    linked.or_else(|| in_file(path, bytes, known, Suspicion::Private)).map(|found| found.to_string())
}

/// As [`secret_in`], without guessing, for a command that has no way to allow a file.
pub(crate) fn sure_secret_in(path: &Utf8Path, bytes: &[u8], known: &[String]) -> Option<String> {
    in_file(path, bytes, known, Suspicion::Sure).map(|found| found.to_string())
}

#[cfg(test)]
mod tests;
