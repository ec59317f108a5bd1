//! Path arithmetic, and the one place where links are resolved.

use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, platform};

/// Stands before the path of a module that ships inside the binary. No disk has this root.
pub(crate) const BUILTIN_ROOT: &str = "builtin:";

pub(crate) fn is_builtin(path: &Utf8Path) -> bool {
    is_within(path, BUILTIN_ROOT.into())
}

/// Linux gives up after as many.
const MOST_LINK_HOPS: usize = 40;

/// Removes `.` and `..` without looking at the disk.
pub(crate) fn normalize(path: &Utf8Path) -> Utf8PathBuf {
    let mut normal = Utf8PathBuf::with_capacity(path.as_str().len());
    for component in path.components() {
        match component {
            Utf8Component::CurDir => {}
            Utf8Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            Utf8Component::ParentDir if normal.has_root() => {}
            other => normal.push(other),
        }
    }
    normal
}

/// What follows `folder` in `path`; empty if they are equal. Both are normal, so text will do.
///
/// `Path::strip_prefix` takes 40 to 190 ns where this takes 10. A `drift` asks seven times for each file,
/// so on 10,000 files that would add up to 13 ms to about 60.
pub(crate) fn below<'a>(path: &'a Utf8Path, folder: &Utf8Path) -> Option<&'a str> {
    let rest = path.as_str().strip_prefix(folder.as_str().trim_end_matches(std::path::is_separator))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix(std::path::is_separator) }
}

pub(crate) fn is_within(path: &Utf8Path, folder: &Utf8Path) -> bool {
    below(path, folder).is_some()
}

/// `folder/rest`, with no trailing slash when `rest` is empty.
pub(crate) fn join(folder: &Utf8Path, rest: &str) -> Utf8PathBuf {
    let mut path = Utf8PathBuf::with_capacity(folder.as_str().len() + rest.len() + 1);
    path.push(folder);
    if !rest.is_empty() {
        path.push(&*platform::with_native_separators(rest));
    }
    path
}

/// The folder of `path`. A root is its own folder.
pub(crate) fn parent(path: &Utf8Path) -> &Utf8Path {
    path.parent().unwrap_or(path)
}

/// The folders that hold `path`, innermost first.
pub(crate) fn folders_above(path: &Utf8Path) -> impl Iterator<Item = &Utf8Path> {
    path.ancestors().skip(1)
}

pub(crate) fn utf8(path: PathBuf) -> Result<Utf8PathBuf> {
    Utf8PathBuf::from_path_buf(path).map_err(|path| {
        Diagnostic::error(codes::PATH_NOT_UTF8, format!("the name of {} is not UTF-8", path.display()))
            .hint("rename it")
    })
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Turns "not there" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absent(&error) => Ok(None),
        result => result.map(Some),
    }
}

/// What is at `path` itself, without following a link there.
pub(crate) fn inspect(path: &Utf8Path) -> Result<Option<Metadata>> {
    Ok(if_present(fs_err::symlink_metadata(path))?)
}

/// Whether `path` leads to something that only its owner may read.
pub(crate) fn is_private(path: &Utf8Path) -> bool {
    path.metadata().is_ok_and(|found| platform::mode(&found) & 0o077 == 0)
}

pub(crate) fn read_link(path: &Utf8Path) -> Result<Utf8PathBuf> {
    utf8(fs_err::read_link(path)?)
}

/// Follows every link in an absolute path. Unlike `canonicalize`, the path need not exist.
pub(crate) fn resolve(path: &Utf8Path) -> Result<Utf8PathBuf> {
    follow(Utf8PathBuf::new(), path, &mut Vec::new())
}

/// As [`resolve`], for a name in a folder that is already resolved.
pub(crate) fn resolve_in(real_folder: &Utf8Path, name: &str) -> Result<Utf8PathBuf> {
    follow(real_folder.to_owned(), name.into(), &mut Vec::new())
}

/// Replaces one of ctrl's own files whole or not at all. A temporary file is private from the start.
#[expect(clippy::disallowed_methods, reason = "a way to write, itself on the list")]
pub(crate) fn write_private(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(parent(path))?;
    file.write_all(bytes.as_ref())?;
    file.persist(path)?;
    Ok(())
}

/// A file that has just been made in `folder`, to tell the time by its file system. It leaves nothing behind.
pub(crate) fn filesystem_now(folder: &Utf8Path) -> io::Result<Metadata> {
    tempfile::tempfile_in(folder)?.metadata()
}

/// Whether `path` leads to or through `place`, or something in it. `place` is resolved up to its last name.
pub(crate) fn leads_through(path: &Utf8Path, place: &Utf8Path) -> Result<bool> {
    let mut links = Vec::new();
    let end = follow(Utf8PathBuf::new(), path, &mut links)?;
    Ok(links.iter().chain([&end]).any(|step| is_within(step, place)))
}

/// Adds each link on the way to `hops`.
fn follow(mut real: Utf8PathBuf, path: &Utf8Path, hops: &mut Vec<Utf8PathBuf>) -> Result<Utf8PathBuf> {
    for component in path.components() {
        match component {
            Utf8Component::CurDir => {}
            Utf8Component::ParentDir => drop(real.pop()),
            Utf8Component::Normal(name) => {
                real.push(name);
                if inspect(&real)?.is_some_and(|found| found.is_symlink()) {
                    hops.push(real.clone());
                    if hops.len() > MOST_LINK_HOPS {
                        return Err(link_loop(&real));
                    }
                    let target = read_link(&real)?;
                    real.pop();
                    real = follow(real, &target, hops)?;
                }
            }
            start => real.push(start),
        }
    }
    Ok(real)
}

pub(crate) fn link_loop(path: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::PATH_LINK_LOOP, format!("the link {path} leads back to itself"))
        .hint("remove the link, or point it elsewhere")
}

pub(crate) fn special_file(path: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::PATH_SPECIAL, format!("{path} is a FIFO, socket or device"))
        .hint("ctrl works with files, folders and links only; move it away")
}

/// Reads a whole regular file of at most `limit` bytes, and never blocks on a FIFO.
pub(crate) fn read_limited(path: &Utf8Path, limit: u64) -> Result<Option<Vec<u8>>> {
    if_present(fs_err::metadata(path))?.map_or(Ok(None), |metadata| read_inspected(path, &metadata, limit))
}

/// As [`read_limited`], for a file of which `metadata` has just been taken.
pub(crate) fn read_inspected(path: &Utf8Path, metadata: &Metadata, limit: u64) -> Result<Option<Vec<u8>>> {
    if !metadata.is_file() && !metadata.is_dir() {
        return Err(special_file(path));
    }
    if metadata.len() > limit {
        let message = format!("{path} is larger than the limit of {} KiB", limit / 1024);
        return Err(Diagnostic::error(codes::LIMIT, message));
    }
    let Some(file) = if_present(fs_err::File::open(path))? else { return Ok(None) };
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    // Unlike a file, a `Take` does not ask for the size and position again.
    file.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// The bytes of the file `name` as text.
pub(crate) fn decode(bytes: Vec<u8>, name: impl std::fmt::Display) -> Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let line =
            memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()]).count() + 1;
        Diagnostic::error(codes::ENCODING, format!("{name} is not UTF-8 text, from line {line}"))
            .hint("save it as UTF-8")
    })
}
