//! Lists the files under a source folder.

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::{Kind, Reader, is_builtin};
use crate::diagnostic::{Diagnostic, Result};
use crate::{limits, paths};

/// Says whether to keep a file, or enter a folder, by its path below the top.
pub(crate) type Filter<'a> = &'a (dyn Fn(&str, Kind) -> bool + Sync);

pub(crate) struct Found {
    /// The path below the top.
    pub name: String,
    /// Where it really is, if a link below the top leads there.
    pub linked: Option<Utf8PathBuf>,
}

impl Reader<'_> {
    /// The files under `top`, in no order. Links are followed. `.git` is skipped, and in a project
    /// so are nested checkouts and what git ignores, unless `with_ignored`.
    pub fn walk(&self, top: &Utf8Path, keep: Filter, with_ignored: bool) -> Result<Vec<Found>> {
        let mut walk = Walk { reader: self, keep, with_ignored, found: Vec::new(), entered: Vec::new() };
        if is_builtin(top) {
            walk.builtin(top, "".into())?;
        } else if self.kind(top)? == Some(Kind::Folder) {
            walk.disk(self.real(top)?, "".into())?;
        }
        Ok(walk.found)
    }
}

struct Walk<'a> {
    reader: &'a Reader<'a>,
    keep: Filter<'a>,
    with_ignored: bool,
    found: Vec<Found>,
    /// The top, and the target of each link on the way here.
    entered: Vec<Utf8PathBuf>,
}

impl Walk<'_> {
    fn builtin(&mut self, folder: &Utf8Path, prefix: &Utf8Path) -> Result<()> {
        for child in self.reader.children(folder)? {
            let (path, name) = (folder.join(&child), prefix.join(&child));
            match self.reader.kind(&path)?.filter(|kind| (self.keep)(name.as_str(), *kind)) {
                Some(Kind::Folder) => self.builtin(&path, &name)?,
                Some(Kind::File) => self.found.push(Found { name: name.into(), linked: None }),
                None => {}
            }
        }
        Ok(())
    }

    fn disk(&mut self, real_top: Utf8PathBuf, prefix: &Utf8Path) -> Result<()> {
        let mut entries = WalkDir::new(&real_top).min_depth(1).into_iter();
        self.entered.push(real_top.clone());
        while let Some(entry) = entries.next() {
            let entry = entry.map_err(|error| Diagnostic::error("ctrl::io", error.to_string()))?;
            let (file_type, depth) = (entry.file_type(), entry.depth());
            let kind = if file_type.is_dir() { Kind::Folder } else { Kind::File };
            let lossy = entry.path().to_string_lossy();
            let lossy = Utf8Path::new(&lossy);
            let name = paths::join(prefix, paths::below(lossy, &real_top).unwrap_or_default());
            if !self.wants(lossy, &name, kind, file_type.is_symlink()) {
                if file_type.is_dir() {
                    entries.skip_current_dir();
                }
                continue;
            }
            let path = paths::utf8(entry.into_path())?;
            if depth > limits::FOLDER_DEPTH {
                let message = format!("{real_top} nests more than {} folders deep", limits::FOLDER_DEPTH);
                return Err(Diagnostic::error("ctrl::limit", message));
            } else if file_type.is_symlink() {
                self.link(&path, name)?;
            } else if kind == Kind::File {
                let linked = (self.entered.len() > 1).then_some(path);
                self.found.push(Found { name: name.into(), linked });
            }
        }
        self.entered.pop();
        Ok(())
    }

    fn wants(&self, path: &Utf8Path, name: &Utf8Path, kind: Kind, is_link: bool) -> bool {
        let foreign = || match kind {
            Kind::Folder => self.reader.scope.is_project && crate::git::is_checkout(path),
            Kind::File => !self.with_ignored && self.reader.is_git_ignored(path),
        };
        // A link is kept if it would be as a file or as a folder, until it is known which it is.
        let kept = (self.keep)(name.as_str(), kind) || (is_link && (self.keep)(name.as_str(), Kind::Folder));
        kept && name.as_str().rsplit(std::path::is_separator).next() != Some(".git") && !foreign()
    }

    fn link(&mut self, path: &Utf8Path, name: Utf8PathBuf) -> Result<()> {
        let real = self.reader.real(path)?;
        match self.reader.kind(&real)? {
            Some(kind) if !(self.keep)(name.as_str(), kind) => {}
            Some(Kind::File) => self.found.push(Found { name: name.into(), linked: Some(real) }),
            Some(Kind::Folder) => {
                let encloses = |inner: &Utf8Path| paths::is_within(inner, &real);
                if encloses(path) || self.entered.iter().any(|folder| encloses(folder)) {
                    return Err(paths::link_loop(self.reader.spell(path)));
                }
                self.disk(real, &name)?;
            }
            None if (self.keep)(name.as_str(), Kind::File) => {
                let message = format!("the link {} leads nowhere", self.reader.spell(path));
                return Err(Diagnostic::error("ctrl::source::missing", message).hint("mend or remove it"));
            }
            None => {}
        }
        Ok(())
    }
}
