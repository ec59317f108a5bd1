//! Changes to a repository's own files, which are all made or else all taken back.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};

use crate::diagnostic::{Diagnostic, Failure, Result};
use crate::digest::Digest;
use crate::manifest::edit;
use crate::source::Mode;
use crate::{limits, paths, platform};

pub(crate) const PRIVATE: Mode = Mode::Exact(0o600);

#[derive(Default)]
pub(crate) struct Edits {
    files: BTreeMap<Utf8PathBuf, (Vec<u8>, Option<Mode>)>,
    /// What each file held when it was first read. A fetch or a question leaves time to save another version.
    seen: RefCell<BTreeMap<Utf8PathBuf, Option<Digest>>>,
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
        if let Some((bytes, _)) = self.files.get(path) {
            return Ok(Some(bytes.clone()));
        }
        let bytes = paths::read_limited(path, limits::TEXT_BYTES)?;
        self.seen.borrow_mut().entry(path.to_owned()).or_insert_with(|| bytes.as_ref().map(Digest::of));
        Ok(bytes)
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
        let written = self.files.iter().try_for_each(|(named, (bytes, mode))| -> Result<()> {
            let path = paths::resolve(named)?;
            let bits = paths::inspect(&path)?.map(|found| platform::mode(&found));
            let old = paths::read_limited(&path, u64::MAX)?;
            if self.seen.borrow().get(named).is_some_and(|seen| *seen != old.as_ref().map(Digest::of)) {
                return Err(changed_meanwhile(named).hint("nothing was written; run the command again"));
            }
            folders.extend(
                path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Utf8Path::to_owned),
            );
            fs_err::create_dir_all(paths::parent(&path))?;
            let new_bits = mode.map(|mode| mode.bits(bits, umask)).or(bits);
            replace(&path, bytes, new_bits.unwrap_or(Mode::PLAIN.bits(None, umask)))?;
            earlier.push((path, bytes, old.zip(bits)));
            Ok(())
        });
        written.map_err(Failure::from).and_then(|()| check()).map_err(|mut failure| {
            let undone = earlier.into_iter().map(|(path, written, old)| undo(&path, written, old));
            failure.diagnostics.extend(undone.filter_map(Result::err));
            folders.sort();
            folders.iter().rev().for_each(|folder| drop(fs_err::remove_dir(folder)));
            failure
        })
    }
}

fn changed_meanwhile(path: &Utf8Path) -> Diagnostic {
    Diagnostic::error("ctrl::apply::race", format!("{path} was changed while ctrl was at work"))
}

fn undo(path: &Utf8Path, written: &[u8], old: Option<(Vec<u8>, u32)>) -> Result<()> {
    if paths::read_limited(path, u64::MAX)?.as_deref() != Some(written) {
        return Err(changed_meanwhile(path).hint("it is left as it is, and may still hold ctrl's edit"));
    }
    match old {
        Some((bytes, bits)) => Ok(replace(path, &bytes, bits)?),
        None => Ok(fs_err::remove_file(path)?),
    }
}

fn replace(path: &Utf8Path, bytes: &[u8], bits: u32) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(paths::parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    platform::set_mode(path, bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_saved_meanwhile_is_never_written_over() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = ["a", "b"].map(|name| paths::utf8(folder.path().join(name)).unwrap());
        let mut edits = Edits::default();
        [&first, &second].into_iter().for_each(|path| edits.append(path, "ctrl's", None).unwrap());

        fs_err::write(&second, "saved before the write").unwrap();
        assert!(edits.write(0o022).is_err());
        assert!(!first.exists());
        assert_eq!(read_text(&second).unwrap().unwrap(), "saved before the write");

        fs_err::remove_file(&second).unwrap();
        let failing_check = || -> Result<(), Failure> {
            fs_err::write(&second, "saved during the check")?;
            Err(Diagnostic::error("ctrl::io", "failed").into())
        };
        assert!(edits.write_if(0o022, failing_check).is_err());
        assert!(!first.exists());
        assert_eq!(read_text(&second).unwrap().unwrap(), "saved during the check");
    }
}
