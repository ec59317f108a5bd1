//! What a source holds, as a tree.

use camino::Utf8Path;

use crate::base::diagnostic::Result;
use crate::base::{limits, paths};
use crate::syntax::chezmoi::Name;

pub(super) const SCRIPTS: &str = ".chezmoiscripts";

#[derive(Default)]
pub(super) struct Entry {
    /// From the top of the repository.
    pub source: String,
    /// From the home.
    pub target: String,
    pub name: Name,
    /// `None` for a file.
    pub children: Option<Vec<Entry>>,
    /// The names in a folder that configure chezmoi, such as `.chezmoiignore`.
    pub special: Vec<String>,
}

pub(super) fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

impl Entry {
    pub fn top(root: &Utf8Path, source: &str) -> Result<Self> {
        Self { source: source.to_owned(), ..Self::default() }.with_children(root, 0)
    }

    fn with_children(mut self, root: &Utf8Path, depth: usize) -> Result<Self> {
        let (folder, mut children) = (root.join(&self.source), Vec::new());
        if depth > limits::FOLDER_DEPTH {
            return Err(paths::link_loop(folder));
        }
        for found in fs_err::read_dir(&folder)?.filter(|_| !self.name.has("external_")) {
            let path = paths::utf8(found?.path())?;
            let written = path.file_name().unwrap_or_default();
            if written.starts_with('.') && written != SCRIPTS {
                self.special.extend(written.starts_with(".chezmoi").then(|| written.to_owned()));
                continue;
            }
            let name = if path.is_dir() { Name::of_folder(written) } else { Name::of_file(written) };
            let (source, target) = (joined(&self.source, written), joined(&self.target, &name.target));
            let child = Self { source, target, name, ..Self::default() };
            children.push(if path.is_dir() { child.with_children(root, depth + 1)? } else { child });
        }
        children.sort_by(|a, b| a.target.cmp(&b.target));
        self.special.sort();
        Ok(Self { children: Some(children), ..self })
    }

    /// Itself and all that is in it.
    pub fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flatten().flat_map(Self::all)).collect()
    }
}
