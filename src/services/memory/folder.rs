//! The folder that holds the notes of one project, or the user's.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::Note;
use crate::base::diagnostic::Result;
use crate::base::digest::{Digest, plain_text};
use crate::base::machine::Machine;
use crate::base::paths;
use crate::engine::state::read_versioned;
use crate::services::database::make_private_folder;
use crate::services::project::DATA;

const ABOUT: &str = "about.json";
const VERSION: u64 = 1;
pub(super) const ENDING: &str = ".md";
const MOST_FILE_BYTES: u64 = 1 << 20;
const ID_DIGITS: usize = 8;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    Project,
    User,
}

impl Scope {
    pub fn name(self) -> &'static str {
        if self == Self::User { "user" } else { "project" }
    }
}

#[derive(Deserialize, Serialize)]
struct About {
    version: u64,
}

pub(super) struct Folder {
    /// It need not exist.
    pub path: Utf8PathBuf,
    pub scope: Scope,
}

impl Folder {
    pub fn of_user(machine: &Machine) -> Result<Self> {
        Self { path: top(machine).join("user"), scope: Scope::User }.checked()
    }

    /// It keeps its name when the project gets another.
    pub fn of_project(machine: &Machine, key: &str, customer: Option<&str>) -> Result<Self> {
        let parent = customer.map_or("projects".into(), |slug| Utf8Path::new("customers").join(slug));
        let name: String = Utf8Path::new(key).file_name().unwrap_or_default().chars().take(40).collect();
        let path = top(machine).join(parent).join(format!("{name}-{}", Digest::of(key).short()));
        Self { path, scope: Scope::Project }.checked()
    }

    /// Refuses the folder of a later version.
    fn checked(self) -> Result<Self> {
        read_versioned::<About>(&self.path.join(ABOUT), VERSION).map(|_| self)
    }

    /// The same text gets the same id, so it is kept once. Also says whether the note is new.
    pub fn add(&self, text: &str) -> Result<(Note, bool)> {
        make_private_folder(&self.path)?;
        paths::write_private(
            &self.path.join(ABOUT),
            serde_json::json!(About { version: VERSION }).to_string(),
        )?;
        let mut digest = Digest::of_parts([self.scope.name(), text]);
        loop {
            let id = &digest.to_string()[..ID_DIGITS];
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            writeln!(file, "{text}")?;
            file.as_file().sync_all()?;
            let note = self.note(id, text);
            match file.persist_noclobber(&note.path) {
                Ok(_) => return Ok((note, true)),
                Err(failure) if failure.error.kind() != std::io::ErrorKind::AlreadyExists => {
                    return Err(failure.error.into());
                }
                Err(_) if self.named(id)?.is_some_and(|there| there.text == text) => {
                    return Ok((note, false));
                }
                // That one has been edited.
                Err(_) => digest = Digest::of(digest.0),
            }
        }
    }

    fn note(&self, id: &str, text: &str) -> Note {
        Note {
            id: id.to_owned(),
            scope: self.scope,
            path: self.path.join([id, ENDING].concat()),
            text: text.to_owned(),
        }
    }

    /// As [`Self::named`], but one that cannot be read comes without its text.
    pub fn to_remove(&self, id: &str) -> Option<Note> {
        self.named(id).unwrap_or_else(|_| Some(self.note(id, "")))
    }

    pub fn named(&self, id: &str) -> Result<Option<Note>> {
        if id.is_empty() || id.contains(std::path::is_separator) || (cfg!(windows) && id.contains(':')) {
            return Ok(None);
        }
        let note = self.note(id, "");
        let bytes = paths::read_limited(&note.path, MOST_FILE_BYTES)?;
        let text = bytes.map(|bytes| paths::decode(bytes, &note.path)).transpose()?;
        Ok(text.map(|text| Note { text: plain_text(&text).trim().to_owned(), ..note }))
    }
}

fn top(machine: &Machine) -> Utf8PathBuf {
    machine.in_home(DATA).join("memory")
}

pub(super) fn remove(note: &Note) -> Result<()> {
    Ok(paths::if_present(fs_err::remove_file(&note.path)).map(drop)?)
}
