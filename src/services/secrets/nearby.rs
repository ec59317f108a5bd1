//! The secrets of a project itself, which its agent may have repeated.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use percent_encoding::percent_decode_str;

use crate::base::digest::plain_text;
use crate::base::machine::Machine;
use crate::base::redact::names::is_secret_parameter;
use crate::base::redact::{Redactor, is_credential_file, is_secret_key, may_hold_credentials, scan};
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::skipped::{self, Skipped};
use crate::base::{git, paths};
use crate::syntax::dotenv;

const MOST_FILE_BYTES: u64 = 1 << 20;
/// A conversation may have been held in the home, or beside a folder of data.
const MOST_ENTRIES: usize = 50_000;
const MOST_IN_A_FOLDER: usize = 1000;
/// As in `src/apps/api/config/.env`.
const LEVELS: usize = 6;
/// Folders in which every file with no ending is an env file.
const ENV_FOLDERS: [&str; 2] = [".envs", ".env.d"];
/// What people write where no real password is needed. To mask these would only garble a text.
const STAND_INS: &str = "\
    password passwd secret postgres postgresql mariadb mongodb rabbitmq minioadmin example sample changeme change-me \
    change_me default development testing required optional placeholder homestead laravel symfony django wordpress \
    docker localhost supersecret mysecret your-api-key your_api_key 123456 1234567 12345678";

/// The texts of a project's credential files.
#[derive(Default)]
pub(crate) struct Nearby {
    texts: Vec<String>,
}

impl Nearby {
    /// Those in a folder, in each project around it, and in the folders on the way up. Git ignores most, so those of a
    /// worktree are in the main checkout.
    pub fn of(machine: &Machine, folder: &Utf8Path) -> Self {
        let main = git::root_of(folder).and_then(git::Folders::of).and_then(|folders| folders.main);
        let main = main.as_deref().filter(|main| main.ends_with(".git")).map(paths::parent);
        let above = folder.ancestors().skip(1).take_while(|above| !paths::is_within(&machine.home, above));
        let levels = |top: &Utf8Path| {
            if git::is_checkout(top) || top.join(PROJECT_MANIFEST).exists() { LEVELS } else { 0 }
        };
        let tops = [folder]
            .into_iter()
            .chain(main)
            .map(|top| (top, LEVELS))
            .chain(above.map(|top| (top, levels(top))));
        let mut searched = HashSet::new();
        let files = tops.flat_map(|(top, levels)| credential_files(top, levels, &mut searched));
        let texts =
            files.filter_map(|file| paths::read_limited(&file, MOST_FILE_BYTES).ok()?).map(|mut bytes| {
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

    /// Each secret value as a shell reads it, and as it is written: every framework has its own rules for these files.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for text in &self.texts {
            let parsed =
                dotenv::parse(text).assignments.into_iter().map(|found| (found.name, found.value.spelled()));
            // A line that is commented out often has the password of another environment.
            let is_prose = |line: &&str| line.trim_start().starts_with('#') && !line.contains('=');
            let lines = text.lines().filter(|line| !is_prose(line));
            let written = lines.filter_map(|line| assignment(line.trim_start_matches(['#', ' ', '\t'])));
            for (name, value) in
                parsed.chain(written.map(|(name, value)| (name.to_owned(), value.to_owned())))
            {
                // Such as the password in a database's address.
                let found = scan::secrets(&value)
                    .into_iter()
                    .filter(|part| part.confidence >= scan::Confidence::Likely);
                let settings =
                    value.split(';').filter_map(assignment).filter(|(name, _)| is_secret_parameter(name));
                for part in found.map(|part| &value[part.range]).chain(settings.map(|(_, part)| part)) {
                    secrets
                        .extend([part.to_owned(), percent_decode_str(part).decode_utf8_lossy().into_owned()]);
                }
                secrets.extend(is_secret_key(&name).then_some(value));
            }
        }
        secrets.retain(|value| !STAND_INS.split(' ').any(|word| word.eq_ignore_ascii_case(value)));
        secrets.sort_unstable();
        secrets.dedup();
        secrets
    }

    /// One that knows the user's secrets, and these.
    pub fn redactor(&self, machine: &Machine) -> Redactor {
        Redactor::new(super::known_values(machine)).and(self.secrets())
    }

    /// For the versions of one file. Where that is a credential file renamed or copied, every value that they share is
    /// masked, whatever it looks like.
    pub fn redactor_for(&self, versions: [&str; 2], usual: &Redactor) -> Redactor {
        let mut values = Vec::new();
        for own in versions.map(|text| HashSet::<_>::from_iter(lines_with_values(text))) {
            for text in &self.texts {
                let (shared, other): (Vec<_>, Vec<_>) =
                    lines_with_values(text).partition(|line| own.contains(line));
                // Any file may have a line or two of it.
                if shared.len() >= other.len() && (shared.len() > 2 || shared.len() * 2 > own.len()) {
                    values.extend(shared.into_iter().map(|line| value_in(line).to_owned()));
                }
            }
        }
        usual.and(values)
    }
}

/// The name and the value in `NAME=value` or `NAME: value`, less quotes and a comment.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start().trim_start_matches("export ");
    let (name, rest) = line.split_at(line.find(['=', ':'])?);
    let is_name = name.trim().chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter));
    let value = rest.strip_prefix('=').or(rest.strip_prefix(": ")).filter(|_| is_name)?.trim();
    let quoted =
        ['"', '\''].into_iter().find_map(|quote| Some(value.strip_prefix(quote)?.rsplit_once(quote)?.0));
    Some((name.trim(), quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end())))
}

/// The whole line, if it is no assignment.
fn value_in(line: &str) -> &str {
    assignment(line).map_or(line, |(_, value)| value)
}

fn lines_with_values(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#') && value_in(line).contains(char::is_alphanumeric))
}

fn is_wanted(below: &Utf8Path) -> bool {
    let is_of_variables = below.file_name().is_some_and(|name| name.starts_with('.') && name.contains("env"));
    is_credential_file(below)
        || (is_of_variables && may_hold_credentials(below))
        || (below.extension().is_none() && below.iter().any(|name| ENV_FOLDERS.contains(&name)))
}

/// The nearest first. A folder that has been `searched` is passed over.
fn credential_files(top: &Utf8Path, levels: usize, searched: &mut HashSet<Utf8PathBuf>) -> Vec<Utf8PathBuf> {
    const NOT_OWN: &[Skipped] = &[Skipped::Git, Skipped::Installed, Skipped::Vendored, Skipped::Built];
    let (mut files, mut folders, mut left) = (Vec::new(), vec![top.to_owned()], MOST_ENTRIES);
    for _ in 0..=levels {
        for folder in
            std::mem::take(&mut folders).into_iter().filter(|folder| searched.insert(folder.clone()))
        {
            let mut entries = folder.read_dir_utf8().into_iter().flatten().flatten();
            for entry in entries.by_ref().take(left.min(MOST_IN_A_FOLDER)) {
                left -= 1;
                let below = entry.path().strip_prefix(top).unwrap_or(entry.path());
                match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    true if !skipped::is_any(below, NOT_OWN) && !below.ends_with("site-packages") => {
                        folders.push(entry.into_path())
                    }
                    false if is_wanted(below) => files.push(entry.into_path()),
                    _ => {}
                }
            }
            // Past the limits, the usual names are still tried.
            files.extend(
                entries.next().iter().flat_map(|_| [".env", ".env.local"].map(|name| folder.join(name))),
            );
        }
    }
    files
}
