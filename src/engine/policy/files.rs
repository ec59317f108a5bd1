//! The files that clients would find: as they are on disk, or as they will be after a plan.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::Result;
use crate::base::git::{Checkout, Folders};
use crate::base::skipped::{self, Skipped};
use crate::base::{limits, paths};
use crate::engine::model::{Snapshot, Write};
use crate::syntax::document::{Document, Format, Value};

const MOST_LINKS: usize = 16;

#[derive(Clone)]
pub(crate) struct File {
    /// As a client's description would spell it: from the project's top, or from `~`.
    pub spelled: String,
    /// With links not followed.
    pub path: Utf8PathBuf,
    /// Whether it lies in an ordinary folder that git ignores, such as a build's output.
    pub is_aside: bool,
    /// Whether it is not where it is spelled, but in a folder that settings name.
    pub is_elsewhere: bool,
}

#[derive(Default)]
pub(crate) struct Files<'a> {
    pub all: Vec<File>,
    /// The folders that could not be listed.
    pub closed: Vec<File>,
    writes: HashMap<&'a Utf8Path, &'a Write>,
    /// For each folder, the names in it that lead to a write.
    written_in: HashMap<&'a Utf8Path, BTreeSet<&'a str>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    File,
    Folder,
    Link,
}

/// What decides how far a search goes.
struct Search<'s> {
    /// Whether a name, in lower case, is the first of some client's path.
    is_start: &'s dyn Fn(&str) -> bool,
    /// The folders with a file that git tracks or would track, and those files.
    listed: Option<(HashSet<&'s str>, HashSet<&'s str>)>,
    /// The real folders that are being searched, so that a link back to one ends there.
    open: Vec<Utf8PathBuf>,
}

#[derive(Clone, Copy, Default)]
struct Within {
    client_folder: bool,
    /// A submodule or other checkout, of whose files git lists none.
    checkout: bool,
    ignored: bool,
}

impl<'a> Files<'a> {
    pub(super) fn after(writes: &'a [Write]) -> Self {
        let mut files = Self::default();
        for write in writes {
            files.writes.insert(&write.path, write);
            for path in write.path.ancestors().filter(|_| !write.after.is_absent()) {
                if let Some((folder, name)) = path.parent().zip(path.file_name()) {
                    files.written_in.entry(folder).or_default().insert(name);
                }
            }
        }
        files
    }

    /// Lists a project, with what git ignores. Of an ignored ordinary folder only the top is looked at.
    pub(super) fn add_project(
        &mut self,
        root: &Utf8Path,
        checkout: Option<&Checkout>,
        is_start: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        let listed = checkout.map(Checkout::files).transpose()?.map(|files| {
            let files: HashSet<_> = files.collect();
            let folders = files.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
            (folders.collect(), files)
        });
        self.search(root, root, "", Within::default(), &mut Search { is_start, listed, open: Vec::new() });
        Ok(())
    }

    /// Lists a file, or all that is in a folder.
    pub(super) fn add_place(&mut self, path: &Utf8Path, spelled: &str) {
        let real = self.real(path);
        if self.is_folder(&real) {
            let mut search = Search { is_start: &|_| false, listed: None, open: Vec::new() };
            let within = Within { client_folder: true, ..Within::default() };
            self.search(path, &real, &format!("{spelled}/"), within, &mut search);
        } else if self.exists(path) {
            self.all.push(File {
                spelled: spelled.to_owned(),
                path: path.to_owned(),
                is_aside: false,
                is_elsewhere: false,
            });
        }
    }

    fn search(
        &mut self,
        folder: &Utf8Path,
        real: &Utf8Path,
        start: &str,
        within: Within,
        search: &mut Search,
    ) {
        let file = |spelled, path| File { spelled, path, is_aside: within.ignored, is_elsewhere: false };
        if search.open.iter().any(|open| open == real) {
            return;
        }
        let Some(entries) = self.entries(real).filter(|_| search.open.len() < limits::FOLDER_DEPTH) else {
            self.closed.extend((!within.ignored).then(|| file(start.to_owned(), folder.to_owned())));
            return;
        };
        search.open.push(real.to_owned());
        for (name, entry) in entries {
            let (spelled, path) = (format!("{start}{name}"), folder.join(&name));
            let client_folder = within.client_folder || (search.is_start)(&name.to_lowercase());
            let inner = match entry {
                Entry::Folder => Some(real.join(&name)),
                Entry::Link if client_folder => Some(self.real(&path)).filter(|real| self.is_folder(real)),
                _ => None,
            };
            let Some(inner) = inner else {
                self.all.push(file(spelled, path));
                continue;
            };
            let (has_listed, is_listed) = match search.listed.as_ref().filter(|_| !within.checkout) {
                Some((folders, files)) => (Some(folders.contains(&*spelled)), files.contains(&*spelled)),
                None => (None, false),
            };
            let is_known = has_listed == Some(true) || is_listed || self.written_in.contains_key(&*inner);
            let is_installed = skipped::is_any(&name, &[Skipped::Installed]);
            // Another worktree is another state of the repository, and is checked when it is worked in.
            let is_worktree = || Folders::of(&inner).is_some_and(|folders| folders.main.is_some());
            if name == ".git"
                || (within.ignored && !client_folder)
                || (has_listed != Some(true) && ((is_installed && !is_known) || is_worktree()))
            {
                continue;
            }
            let ignored = within.ignored || (has_listed.is_some() && !is_known && !client_folder);
            let within = Within { client_folder, checkout: within.checkout || is_listed, ignored };
            self.search(&path, &inner, &format!("{spelled}/"), within, search);
        }
        search.open.pop();
    }

    /// `None` if the folder cannot be listed.
    fn entries(&self, real: &Utf8Path) -> Option<BTreeMap<String, Entry>> {
        let (mut entries, written) = (BTreeMap::new(), self.written_in.get(real));
        let on_disk = real.as_std_path().read_dir();
        for entry in if written.is_some() { on_disk.ok() } else { Some(on_disk.ok()?) }.into_iter().flatten()
        {
            let entry = entry.ok()?;
            let kind = match entry.file_type().ok()? {
                kind if kind.is_dir() => Entry::Folder,
                kind if kind.is_symlink() => Entry::Link,
                _ => Entry::File,
            };
            entries.insert(entry.file_name().to_string_lossy().into_owned(), kind);
        }
        entries.extend(written.into_iter().flatten().map(|name| ((*name).to_owned(), Entry::Folder)));
        entries.retain(|name, entry| {
            *entry = match self.writes.get(&*real.join(name)).map(|write| &write.after) {
                Some(Snapshot::Absent) => return false,
                Some(Snapshot::File { .. }) => Entry::File,
                Some(Snapshot::Link(_)) => Entry::Link,
                _ => *entry,
            };
            true
        });
        Some(entries)
    }

    /// With links followed, also those that are yet to be made.
    pub(super) fn real(&self, path: &Utf8Path) -> Utf8PathBuf {
        if self.writes.is_empty() {
            return paths::resolve(path).unwrap_or_else(|_| path.to_owned());
        }
        self.follow(path, &mut 0)
    }

    fn follow(&self, path: &Utf8Path, links: &mut usize) -> Utf8PathBuf {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return path.to_owned() };
        let path = self.follow(folder, links).join(name);
        let target = match self.writes.get(&*path).map(|write| &write.after) {
            Some(Snapshot::Link(target)) => Some(target.clone()),
            Some(_) => None,
            None => paths::read_link(&path).ok(),
        };
        match target.filter(|_| *links < MOST_LINKS) {
            Some(target) => {
                *links += 1;
                self.follow(&paths::normalize(&paths::parent(&path).join(target)), links)
            }
            None => path,
        }
    }

    pub(super) fn is_folder(&self, real: &Utf8Path) -> bool {
        match self.writes.get(real) {
            Some(write) => matches!(write.after, Snapshot::Folder { .. }),
            None => self.written_in.contains_key(real) || real.is_dir(),
        }
    }

    pub(super) fn exists(&self, path: &Utf8Path) -> bool {
        let real = self.real(path);
        self.writes.get(&*real).map_or_else(|| real.exists(), |write| !write.after.is_absent())
    }

    /// With plain line ends, and no byte order mark. `Err` says why it cannot be read.
    pub(super) fn text(&self, path: &Utf8Path) -> Result<String, &'static str> {
        let real = self.real(path);
        let bytes = match self.writes.get(&*real) {
            Some(write) if write.after.is_absent() => Ok(None),
            Some(Write { data: Some(data), .. }) => data.read(limits::TEXT_BYTES).map(Some),
            _ => paths::read_limited(&real, limits::TEXT_BYTES),
        };
        let bytes = bytes.map_err(|_| "it cannot be opened")?.ok_or("it leads to no file")?;
        let text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8")?;
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }
}

/// The value of a document that has this name. A parser's own message may quote the text, so it is left out.
pub(super) fn parse(name: &str, text: &str) -> Result<Value, &'static str> {
    match Format::from_file_name(&name.to_lowercase()) {
        Some(format) if !text.trim().is_empty() => Document::parse(format, text)
            .map(|document| document.value().clone())
            .map_err(|_| "it does not parse"),
        _ => Ok(Value::Null),
    }
}
