//! The folder that holds the notes of one project, or the user's.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::Note;
use super::index::Index;
use crate::base::diagnostic::Result;
use crate::base::digest::{Digest, plain_text};
use crate::base::machine::Machine;
use crate::base::paths;
use crate::engine::state::read_versioned;
use crate::services::database::make_private_folder;
use crate::services::project::{Lineage, identity};

const TOP: &str = ".local/share/ctrl/memory";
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

#[derive(Clone, Deserialize, Serialize)]
struct About {
    version: u64,
    /// The project's root, with `~` for the home.
    root: Option<String>,
    /// What that folder keeps when it is renamed.
    identity: Option<String>,
    #[serde(flatten)]
    lineage: Lineage,
}

impl About {
    fn of(folder: &Utf8Path) -> Option<Self> {
        read_versioned(&folder.join(ABOUT), VERSION).ok()?
    }
}

pub(super) struct Folder {
    /// It need not exist.
    pub path: Utf8PathBuf,
    pub scope: Scope,
    about: About,
}

impl Folder {
    pub fn of_user(machine: &Machine) -> Result<Self> {
        let about = About { version: VERSION, root: None, identity: None, lineage: Lineage::default() };
        Self { path: machine.in_home(TOP).join("user"), scope: Scope::User, about }.checked()
    }

    pub fn of_project(machine: &Machine, root: &Utf8Path, customer: Option<&str>) -> Result<Self> {
        let top = machine.in_home(TOP);
        let parent = customer.map_or(top.join("projects"), |slug| top.join("customers").join(slug));
        let shown = machine.abbreviate(root);
        let name: String = root.file_name().unwrap_or_default().chars().take(40).collect();
        let path = parent.join(format!("{name}-{}", Digest::of(&shown).short()));
        let about = About {
            version: VERSION,
            root: Some(shown),
            identity: identity(root),
            lineage: Lineage::default(),
        };
        let mut folder = Self { path, scope: Scope::Project, about };
        if folder.is_of_another(machine, root) {
            folder.path = format!(
                "{}-{}",
                folder.path,
                Digest::of(folder.about.identity.as_deref().unwrap_or_default()).short()
            )
            .into();
        }
        if let Some(earlier) = folder.before_renaming(machine) {
            // Where nothing may be written, as in a client's sandbox, they are read where they are.
            match fs_err::rename(&earlier, &folder.path) {
                Ok(()) => Index::remove(machine, &earlier).and_then(|()| folder.describe(machine))?,
                Err(_) if earlier.is_dir() => folder.path = earlier,
                Err(_) => {}
            }
        }
        folder.checked()
    }

    /// Refuses the folder of a later version.
    fn checked(self) -> Result<Self> {
        read_versioned::<About>(&self.path.join(ABOUT), VERSION).map(|_| self)
    }

    /// Whether the notes are those of a project that was at `root` before this one.
    fn is_of_another(&self, machine: &Machine, root: &Utf8Path) -> bool {
        About::of(&self.path).is_some_and(|stored| {
            stored.identity != self.about.identity && stored.lineage.is_replaced_at(machine, root)
        })
    }

    /// The folder of this project's notes, if the project has been moved since.
    fn before_renaming(&self, machine: &Machine) -> Option<Utf8PathBuf> {
        self.about.identity.as_ref().filter(|_| !self.path.exists())?;
        let is_own = |folder: &Utf8PathBuf| {
            About::of(folder).is_some_and(|about| {
                about.identity == self.about.identity
                    && (about.root == self.about.root
                        || about.root.is_some_and(|root| identity(&machine.expand(&root)) != about.identity))
            })
        };
        paths::parent(&self.path).read_dir_utf8().ok()?.flatten().map(|entry| entry.into_path()).find(is_own)
    }

    fn describe(&self, machine: &Machine) -> Result<()> {
        let known = About::of(&self.path).map(|stored| stored.lineage).unwrap_or_default();
        let lineage = self.about.root.as_ref().map(|root| known.completed(machine, &machine.expand(root)));
        let bytes = serde_json::to_vec(&About { lineage: lineage.unwrap_or_default(), ..self.about.clone() })
            .map_err(std::io::Error::from)?;
        Ok(paths::write_private(&self.path.join(ABOUT), bytes)?)
    }

    /// The same text gets the same id, so it is kept once. Also says whether the note is new.
    pub fn add(&self, machine: &Machine, text: &str) -> Result<(Note, bool)> {
        make_private_folder(&self.path)?;
        self.describe(machine)?;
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

pub(super) fn remove(note: &Note) -> Result<()> {
    Ok(paths::if_present(fs_err::remove_file(&note.path)).map(drop)?)
}
