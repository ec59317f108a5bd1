//! Every write that ctrl makes, each as one step that an observer may refuse.

use std::fs::File;
use std::io::{self, Write};
use std::process::Stdio;

use camino::Utf8Path;

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::{Comparison, Digest};
use crate::base::platform::{self, Rename};
use crate::base::{codes, paths};

pub(super) const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;
const IN_USE: [io::ErrorKind; 2] = [io::ErrorKind::DirectoryNotEmpty, io::ErrorKind::ResourceBusy];

/// Watches a transaction: to show progress, to stop it, or in tests to fail each step in turn.
pub(crate) trait Observer: Sync {
    /// Called before each step. An error fails that step.
    fn before_step(&self) -> io::Result<()> {
        Ok(())
    }

    /// Whether the user has asked to stop. Undoing goes on regardless.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Called with the number of paths that are about to be prepared, and with `None` when the transaction ends.
    fn transaction(&self, _writes: Option<usize>) {}

    fn prepared_one(&self) {}

    /// Where a `run` node that is about to start prints.
    fn command_output(&self) -> Stdio {
        Stdio::null()
    }
}

pub(crate) struct Unobserved;

impl Observer for Unobserved {}

#[derive(Clone, Copy)]
pub(crate) struct Disk<'a> {
    pub observer: &'a dyn Observer,
    pub umask: u32,
}

impl Disk<'_> {
    fn try_step<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.observer.before_step().and_then(|()| work())
    }

    pub(super) fn step<T>(
        &self,
        verb: &str,
        path: &Utf8Path,
        work: impl FnOnce() -> io::Result<T>,
    ) -> Result<T> {
        self.try_step(work).map_err(|error| failed(verb, path, &error))
    }

    /// Creates a file that has `mode` from its first moment. `fill` writes the content.
    pub(super) fn create_file<T>(
        &self,
        path: &Utf8Path,
        mode: u32,
        fill: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> Result<T> {
        let mut file = self.step("create", path, || platform::create_file(path, mode))?;
        let filled = self.step("write", path, || fill(&mut file))?;
        self.settle_mode(path, mode)?;
        Ok(filled)
    }

    /// Streams `from` into a new file, and gives the hash of what was copied.
    pub(super) fn copy(&self, from: &Utf8Path, to: &Utf8Path, mode: u32) -> Result<Digest> {
        let source = fs_err::File::open(from)?;
        self.create_file(to, mode, |file| Comparison::Bytes.of_stream(source, |chunk| file.write_all(chunk)))
    }

    pub(super) fn create_folder(&self, path: &Utf8Path, mode: u32) -> Result<()> {
        self.step("create", path, || platform::create_folder(path, mode))?;
        self.settle_mode(path, mode)
    }

    /// Sets `mode` in full, since creating a file leaves some bits out.
    fn settle_mode(&self, path: &Utf8Path, mode: u32) -> Result<()> {
        if mode & (self.umask | !0o777) == 0 {
            return Ok(());
        }
        self.step("set the mode of", path, || platform::set_mode(path, mode))
    }

    pub(super) fn create_link(&self, target: &Utf8Path, path: &Utf8Path) -> Result<()> {
        self.step("create", path, || platform::create_link(target, path))
    }

    /// Renames as `how` says. False if another program came first, so that the paths are not as `how` needs.
    pub(super) fn rename(&self, from: &Utf8Path, to: &Utf8Path, how: Rename) -> Result<bool> {
        match self.try_step(|| platform::rename(from, to, how)) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists || paths::is_absent(&error) => {
                Ok(false)
            }
            Err(error) => Err(failed("replace", to, &error)),
        }
    }

    /// Renames one of ctrl's own files over whatever is there.
    pub(super) fn put(&self, from: &Utf8Path, to: &Utf8Path) -> Result<()> {
        self.step("write", to, || std::fs::rename(from, to))
    }

    /// Removes a file, a link or a whole folder of ctrl's own, if it is there.
    pub fn discard(&self, path: &Utf8Path) -> Result<()> {
        match paths::inspect(path)? {
            None => Ok(()),
            Some(found) if found.is_dir() => self.step("remove", path, || std::fs::remove_dir_all(path)),
            Some(_) => self.step("remove", path, || std::fs::remove_file(path)),
        }
    }

    /// Removes a folder unless something is in it, or mounted on it.
    pub(super) fn remove_empty(&self, path: &Utf8Path) -> Result<()> {
        match self.try_step(|| std::fs::remove_dir(path)) {
            Err(error) if !IN_USE.contains(&error.kind()) && !paths::is_absent(&error) => {
                Err(failed("remove", path, &error))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn flush(&self, path: &Utf8Path) -> Result<()> {
        self.step("flush", path, || paths::if_present(platform::flush(path)).map(drop))
    }

    /// Makes a folder of private state, and those between it and `top`. Above `top` they are ordinary.
    pub fn private_folder(&self, top: &Utf8Path, path: &Utf8Path) -> Result<()> {
        let (Some(parent), false) = (path.parent(), path.is_dir()) else { return Ok(()) };
        self.private_folder(top, parent)?;
        let mode = if paths::is_within(path, top) { PRIVATE_FOLDER } else { 0o777 & !self.umask };
        self.create_folder(path, mode).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
    }

    /// Replaces one file of private state, durably, outside any transaction. Equal bytes are left alone.
    pub fn write_private(&self, top: &Utf8Path, path: &Utf8Path, bytes: &[u8]) -> Result<()> {
        if paths::read_limited(path, u64::MAX)?.is_some_and(|old| old == bytes) {
            return Ok(());
        }
        self.private_folder(top, paths::parent(path))?;
        let temporary = &path.with_added_extension("new");
        self.discard(temporary)?;
        let written = self.create_file(temporary, PRIVATE_FILE, |file| {
            file.write_all(bytes).and_then(|()| file.sync_all())
        });
        written.and_then(|()| self.put(temporary, path)).inspect_err(|_| drop(self.discard(temporary)))
    }

    /// Points `link` at `lasting`. If that is not `running` itself, it is a copy of it, and the only one in `copies`.
    pub fn link_program(
        &self,
        top: &Utf8Path,
        link: &Utf8Path,
        [running, lasting, copies]: [&Utf8Path; 3],
    ) -> Result<()> {
        if !lasting.exists() {
            self.private_folder(top, copies)?;
            let temporary = &lasting.with_added_extension("new");
            self.discard(temporary)?;
            self.copy(running, temporary, 0o700)?;
            self.flush(temporary)?;
            self.put(temporary, lasting)?;
        }
        self.link_private(top, link, lasting)?;
        let earlier = copies.read_dir_utf8().into_iter().flatten().flatten();
        earlier
            .filter(|copy| Some(copy.file_name()) != lasting.file_name())
            .try_for_each(|copy| self.discard(copy.path()))
    }

    /// Points a link in private state at `target`.
    fn link_private(&self, top: &Utf8Path, path: &Utf8Path, target: &Utf8Path) -> Result<()> {
        if paths::read_link(path).is_ok_and(|old| old == target) {
            return Ok(());
        }
        self.private_folder(top, paths::parent(path))?;
        let temporary = &path.with_added_extension("new");
        self.discard(temporary)?;
        self.create_link(target, temporary)?;
        self.put(temporary, path).inspect_err(|_| drop(self.discard(temporary)))
    }
}

fn failed(verb: &str, path: &Utf8Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(codes::APPLY_WRITE, format!("cannot {verb} {path}: {error}"))
}
