//! Changes to a repository's own files, which are all made or else all taken back.

use std::collections::BTreeMap;
use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};

use crate::diagnostic::{Failure, Result};
use crate::manifest::edit;
use crate::source::Mode;
use crate::{limits, paths, platform};

pub(crate) const PRIVATE: Mode = Mode::Exact(0o600);

#[derive(Default)]
pub(crate) struct Edits {
    files: BTreeMap<Utf8PathBuf, (Vec<u8>, Option<Mode>)>,
}

pub(crate) fn read_text(path: &Utf8Path) -> Result<Option<String>> {
    paths::read_limited(path, limits::TEXT_BYTES)?.map(|bytes| paths::decode(bytes, path)).transpose()
}

impl Edits {
    /// With no mode, a file keeps the one that it has.
    pub fn put(&mut self, path: Utf8PathBuf, bytes: impl Into<Vec<u8>>, mode: Option<Mode>) {
        self.files.insert(path, (bytes.into(), mode));
    }

    /// A file's bytes as they will be.
    pub fn bytes(&self, path: &Utf8Path) -> Result<Option<Vec<u8>>> {
        match self.files.get(path) {
            Some((bytes, _)) => Ok(Some(bytes.clone())),
            None => paths::read_limited(path, limits::TEXT_BYTES),
        }
    }

    /// A file's text as it will be; empty if there is none.
    pub fn text(&self, path: &Utf8Path) -> Result<String> {
        paths::decode(self.bytes(path)?.unwrap_or_default(), path)
    }

    pub fn append(&mut self, path: &Utf8Path, lines: &str, mode: Option<Mode>) -> Result<()> {
        self.put(path.to_owned(), edit::append(&self.text(path)?, lines), mode);
        Ok(())
    }

    /// Appends those of `lines` that the file lacks.
    pub fn ensure_lines(&mut self, path: &Utf8Path, lines: &[&str]) -> Result<()> {
        let text = self.text(path)?;
        let mut missing = lines.iter().filter(|line| text.lines().all(|old| old.trim() != **line));
        missing.try_for_each(|line| self.append(path, line, None))
    }

    /// Whether something will be at or below `path`.
    pub fn occupies(&self, path: &Utf8Path) -> bool {
        path.symlink_metadata().is_ok() || self.paths().any(|file| paths::is_within(file, path))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Utf8Path> {
        self.files.keys().map(AsRef::as_ref)
    }

    pub fn write(&self, umask: u32) -> Result<(), Failure> {
        self.write_if(umask, || Ok(()))
    }

    /// Writes every file, and puts all back as it was unless `check` then passes.
    pub fn write_if<T>(&self, umask: u32, check: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        let (mut earlier, mut folders) = (Vec::new(), Vec::new());
        let written = self.files.iter().try_for_each(|(path, (bytes, mode))| -> Result<()> {
            let path = paths::resolve(path)?;
            let bits = paths::inspect(&path)?.map(|found| platform::mode(&found));
            let old = paths::read_limited(&path, u64::MAX)?.zip(bits);
            folders.extend(
                path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Utf8Path::to_owned),
            );
            fs_err::create_dir_all(paths::parent(&path))?;
            let new_bits = mode.map(|mode| mode.bits(bits, umask)).or(bits);
            replace(&path, bytes, new_bits.unwrap_or(Mode::PLAIN.bits(None, umask)))?;
            earlier.push((path, old));
            Ok(())
        });
        written.map_err(Failure::from).and_then(|()| check()).map_err(|mut failure| {
            for (path, old) in earlier {
                let undone = match old {
                    Some((bytes, bits)) => replace(&path, &bytes, bits),
                    None => fs_err::remove_file(&path),
                };
                failure.diagnostics.extend(undone.err().map(Into::into));
            }
            folders.sort();
            folders.iter().rev().for_each(|folder| drop(fs_err::remove_dir(folder)));
            failure
        })
    }
}

fn replace(path: &Utf8Path, bytes: &[u8], bits: u32) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(paths::parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    platform::set_mode(path, bits)
}
