//! Notes that outlast a conversation. Each is a Markdown file, and the files are the truth.

#[expect(clippy::disallowed_methods, reason = "the notes, in a folder of ctrl's own")]
mod folder;
#[expect(clippy::disallowed_methods, reason = "a cache")]
mod index;
mod recall;

use camino::Utf8PathBuf;

pub(crate) use folder::Scope;
pub(crate) use recall::start_text;

use self::folder::Folder;
use self::index::{Index, Query};
use super::context;
use super::project::Project;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::plain_text;
use crate::base::machine::Machine;

/// So that any one note fits at a conversation's start.
const MOST_BYTES: usize = 2000;

#[derive(serde::Serialize)]
pub(crate) struct Note {
    /// The file's name, without `.md`.
    pub id: String,
    pub scope: Scope,
    pub path: Utf8PathBuf,
    pub text: String,
}

/// The notes that count in one project. No other folder is ever opened.
pub(crate) struct Memory<'a> {
    machine: &'a Machine,
    /// A new note goes to the first.
    folders: Vec<Folder>,
    /// Of files that are passed over.
    pub problems: Vec<Diagnostic>,
}

impl<'a> Memory<'a> {
    /// The project's notes and the user's, or with no project only the user's.
    pub fn open(machine: &'a Machine, project: Option<&Project>) -> Result<Self> {
        let mut folders = Vec::new();
        if let Some(project) = project {
            folders.push(Folder::of_project(machine, &project.key, project.customer.as_deref())?);
            // Those from before the project was listed for a customer count too. In a checkout with the folders of
            // several, they may be about another.
            if project.customer.is_some() && project.customer == context::customer_of(machine, &project.root)
            {
                folders.push(Folder::of_project(machine, &project.key, None)?);
            }
        }
        folders.push(Folder::of_user(machine)?);
        Ok(Self { machine, folders, problems: Vec::new() })
    }

    /// Also says whether the note is new.
    pub fn add(&self, text: &str) -> Result<(Note, bool)> {
        let text = plain_text(text);
        let text = text.trim();
        if text.is_empty() {
            return Err(Diagnostic::error(codes::USAGE, "the note is empty"));
        } else if text.len() > MOST_BYTES {
            let message = format!("the note has {} bytes, and the limit is {MOST_BYTES}", text.len());
            return Err(Diagnostic::error(codes::LIMIT, message)
                .hint("keep one fact in each note, or name a file that has the rest"));
        }
        self.folders[0].add(text)
    }

    /// Deletes all of them, or none if one is unknown.
    pub fn forget(&self, ids: &[String]) -> Result<Vec<Note>> {
        let find = |id: &String| {
            self.folders.iter().find_map(|folder| folder.to_remove(id)).ok_or_else(|| {
                Diagnostic::error(codes::MEMORY_UNKNOWN, format!("there is no note {id:?} here"))
                    .hint("`ctrl memory list` shows the ids")
            })
        };
        let notes = ids.iter().map(find).collect::<Result<Vec<_>>>()?;
        notes.iter().try_for_each(folder::remove)?;
        // An index holds the words of a note until it is brought up to date.
        self.folders.iter().try_for_each(|folder| Index::ask(self.machine, folder, |_| Ok(())))?;
        Ok(notes)
    }

    /// The latest `most`, and how many there are.
    pub fn list(&mut self, most: usize) -> Result<(Vec<Note>, usize)> {
        self.best(most, |index| index.latest(most))
    }

    /// The best `most` of those that have every word of `text`, and how many have.
    pub fn search(&mut self, text: &str, most: usize) -> Result<(Vec<Note>, usize)> {
        self.best(most, |index| index.search(&Query::all(text), most))
    }

    fn best(
        &mut self,
        most: usize,
        ask: impl Fn(&Index) -> Result<index::Hits>,
    ) -> Result<(Vec<Note>, usize)> {
        let (mut ranked, mut total) = (Vec::new(), 0);
        for folder in &self.folders {
            let (hits, problems) =
                Index::ask(self.machine, folder, |index| Ok((ask(index)?, index.problems()?)))?;
            self.problems.extend(problems);
            total += hits.total;
            ranked.extend(hits.best.into_iter().map(|(rank, id)| (rank, id, folder)));
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let notes = ranked.iter().take(most).filter_map(|(_, id, folder)| folder.named(id).transpose());
        Ok((notes.collect::<Result<_>>()?, total))
    }

    /// Makes the indexes anew, and returns how many notes they hold.
    pub fn reindex(&mut self) -> Result<usize> {
        self.folders.iter().try_for_each(|folder| Index::remove(self.machine, folder))?;
        Ok(self.list(0)?.1)
    }
}
