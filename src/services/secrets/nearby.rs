//! The secrets of a project itself.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::digest::plain_text;
use crate::base::redact::{Redactor, is_credential_file, is_secret_key, scan};
use crate::base::skipped::{self, Skipped};
use crate::base::{git, paths};
use crate::syntax::dotenv;

const MOST_FILE_BYTES: u64 = 1 << 20;
/// A conversation may have been held in the home, or in a folder of data.
const MOST_ENTRIES: usize = 20_000;
/// As in `src/apps/api/config/.env`.
const LEVELS: usize = 6;
/// Folders in which every file is an env file, whatever its name.
const ENV_FOLDERS: [&str; 2] = [".envs", ".env.d"];

/// The texts of a project's credential files.
#[derive(Default)]
pub(crate) struct Nearby {
    texts: Vec<String>,
}

impl Nearby {
    /// Those in a folder and in its checkout. Git ignores most, so those of a worktree are in the main checkout.
    pub fn of(folder: &Utf8Path) -> Self {
        let top = git::root_of(folder);
        let main = top.and_then(git::Folders::of).and_then(|folders| folders.main);
        let mut folders = Vec::from_iter([Some(folder), top].into_iter().flatten());
        folders.extend(main.as_deref().filter(|main| main.ends_with(".git")).map(paths::parent));
        folders.dedup();
        let read = |file: Utf8PathBuf| paths::read_limited(&file, MOST_FILE_BYTES).ok()?;
        let texts = folders.into_iter().flat_map(credential_files).filter_map(read).map(|mut bytes| {
            // No UTF-8 text has these, and without them the ASCII in UTF-16 is plain.
            bytes.retain(|byte| ![0, 0xfe, 0xff].contains(byte));
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Self::default().and(texts)
    }

    /// With more, such as one that is only in a commit.
    pub fn and(mut self, texts: impl Iterator<Item = String>) -> Self {
        self.texts.extend(texts.map(|text| plain_text(&text)));
        self
    }

    /// The secret values of their variables, which an agent may have repeated.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        let texts = self.texts.iter().map(String::as_str);
        // A line that is commented out often has the password of another environment.
        let comments =
            texts.clone().flat_map(str::lines).filter_map(|line| line.trim_start().strip_prefix('#'));
        let texts = texts.chain(comments.map(|line| line.trim_start_matches(['#', ' '])));
        for found in texts.flat_map(|text| dotenv::parse(text).assignments) {
            let value = found.value.spelled();
            // Such as the password in a database's address.
            let parts =
                scan::secrets(&value).into_iter().filter(|part| part.confidence >= scan::Confidence::Likely);
            secrets.extend(parts.map(|part| value[part.range].to_owned()));
            if is_secret_key(&found.name) {
                secrets.push(value);
            }
        }
        secrets
    }

    /// Those less any that is a word, such as `postgres`, for a text that must stay readable.
    pub fn unusual_secrets(&self) -> Vec<String> {
        self.secrets().into_iter().filter(|value| !value.chars().all(char::is_lowercase)).collect()
    }

    /// For the versions of one file. If one has half the lines of a credential file, it is that file renamed or copied,
    /// so every value on those lines is masked, whatever it looks like.
    pub fn redactor_for(&self, versions: [&str; 2], usual: &Redactor) -> Redactor {
        let own: HashSet<_> = versions.into_iter().flat_map(lines_with_values).collect();
        let mut values = Vec::new();
        for text in &self.texts {
            let (shared, other): (Vec<_>, Vec<_>) =
                lines_with_values(text).partition(|line| own.contains(line));
            if shared.len() >= other.len() {
                values.extend(shared.into_iter().map(|line| value_in(line).to_owned()));
            }
        }
        usual.and(values)
    }
}

fn lines_with_values(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#') && value_in(line).contains(char::is_alphanumeric))
}

/// What follows `NAME=`, or else the whole line.
fn value_in(line: &str) -> &str {
    let is_name = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || " _.-".contains(letter));
    let parts = line.split_once('=').filter(|(name, _)| is_name(name));
    parts.map_or(line, |(_, value)| value.trim())
}

/// The nearest first.
fn credential_files(top: &Utf8Path) -> Vec<Utf8PathBuf> {
    let (mut files, mut folders, mut left) = (Vec::new(), vec![top.to_owned()], MOST_ENTRIES);
    for _ in 0..=LEVELS {
        let entries =
            std::mem::take(&mut folders).into_iter().filter_map(|folder| folder.read_dir_utf8().ok());
        for entry in entries.flatten().flatten().take(left) {
            left -= 1;
            let below = entry.path().strip_prefix(top).unwrap_or(entry.path());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if !skipped::is_any(
                    below,
                    &[Skipped::Git, Skipped::Installed, Skipped::Vendored, Skipped::Built],
                ) {
                    folders.push(entry.into_path());
                }
            } else if below.ends_with(".envrc")
                || is_credential_file(below)
                || below.iter().any(|name| ENV_FOLDERS.contains(&name))
            {
                files.push(entry.into_path());
            }
        }
    }
    files
}
