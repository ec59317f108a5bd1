//! A scratch folder that stands for the whole file system.
//!
//! Each file keeps its path below the mirror's root, and each link stays a link, because clients care:
//! Codex skips a linked `SKILL.md`, and Claude reads the folders above a project.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use crate::base::diagnostic::Result;
use crate::base::{paths, platform};

pub(super) struct Mirror {
    root: Utf8PathBuf,
    _removed_on_drop: TempDir,
}

impl Mirror {
    pub fn new(temp: &Utf8Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("ctrl-probe-").tempdir_in(temp)?;
        let root = paths::resolve(&paths::utf8(folder.path().to_owned())?)?;
        platform::set_mode(&root, 0o700)?;
        Ok(Self { root, _removed_on_drop: folder })
    }

    /// Where the image of an absolute path is.
    pub fn image(&self, path: &Utf8Path) -> Utf8PathBuf {
        let mut image = self.root.clone();
        image.extend(
            paths::normalize(path).components().filter(|part| matches!(part, Utf8Component::Normal(_))),
        );
        image
    }

    /// Whether a path, with its links followed, is in the mirror.
    pub fn holds(&self, path: &Utf8Path) -> bool {
        let is_plain = path.components().all(|part| part != Utf8Component::ParentDir);
        is_plain && paths::resolve(path).is_ok_and(|real| paths::is_within(&real, &self.root))
    }

    /// Makes the image of a folder, whether or not the folder exists.
    pub fn folder(&self, path: &Utf8Path) -> Result<Utf8PathBuf> {
        fs_err::create_dir_all(self.image(&self.reach(path)?))?;
        Ok(self.image(path))
    }

    /// Mirrors the folders and links on the way to `path`, and returns where it really is.
    /// Every such link leads to an image, so nothing that a client writes through it gets out.
    pub fn reach(&self, path: &Utf8Path) -> Result<Utf8PathBuf> {
        let mut real = Utf8PathBuf::new();
        for part in paths::normalize(path).components() {
            real.push(part);
            if real.is_symlink() {
                let target = paths::resolve(&real)?;
                self.link(&real, &self.image(&target))?;
                real = target;
            }
        }
        fs_err::create_dir_all(self.image(paths::parent(&real)))?;
        Ok(real)
    }

    /// Makes the image of `path` a link, unless it is something already.
    pub fn link(&self, path: &Utf8Path, target: &Utf8Path) -> Result<()> {
        let image = self.image(path);
        if paths::inspect(&image)?.is_none() {
            fs_err::create_dir_all(paths::parent(&image))?;
            platform::create_link(target, &image)?;
        }
        Ok(())
    }

    /// Turns each absolute path in `text` that has an image into that image, so that imports and records
    /// of trust keep their meaning.
    pub fn redirect(&self, text: &str) -> String {
        let mut redirected = String::with_capacity(text.len());
        let mut copied = 0;
        for (at, _) in text.match_indices('/') {
            let ends: &[char] = match text[..at].chars().next_back() {
                Some('"' | '\'') => &['"', '\'', '*', '\n'],
                Some('@') => &[' ', '\t', '\r', '\n'],
                _ => continue,
            };
            let path = text[at..].split(ends).next().unwrap_or_default();
            if path.contains(char::is_alphanumeric) && self.image(path.into()).exists() {
                redirected.extend([&text[copied..at], self.root.as_str()]);
                copied = at;
            }
        }
        redirected + &text[copied..]
    }

    /// `text` as it would read had the client run on the real files.
    pub fn unmirror(&self, text: &str) -> String {
        text.replace(self.root.as_str(), "")
    }
}
