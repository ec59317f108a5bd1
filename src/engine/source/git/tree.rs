//! A commit's files in the cache. They come from git's blobs, so no checkout setting changes their hash.

use std::collections::BTreeMap;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::listing::{Blob, EXECUTABLE_MODE, LINK_MODE, LONGEST_LINK, Listing, too_large};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::{Comparison, Digest, is_binary};
use crate::base::{codes, limits, paths, platform, unicode};
use crate::engine::model::Snapshot;
use crate::engine::state::Stamps;

/// A tree's top is `sources/HASH.tree/NAME`, so that its path alone tells how to spell it.
pub(super) const SOURCES: &str = "sources";
pub(super) const EXTENSION: &str = "tree";
/// Starts the name of a folder that is being filled or emptied.
pub(super) const PARTIAL: &str = "partial-";

pub(super) const MOST_BYTES: u64 = 1 << 30;
/// How a file starts that stands for one in Git LFS, and how long it may be.
const POINTER: (&str, u64) = ("version https://git-lfs.github.com/spec/", 1024);

pub(crate) struct Tree {
    pub top: Utf8PathBuf,
    pub hash: Digest,
    /// Files and links by their path below the top. A file's mode is 755 or 644.
    pub files: BTreeMap<String, Snapshot>,
}

pub(super) fn top_of(path: &Utf8Path) -> Option<&Utf8Path> {
    let is_tree =
        |folder: &Utf8Path| folder.extension() == Some(EXTENSION) && paths::parent(folder).ends_with(SOURCES);
    // The outermost, since a source may hold folders of any name.
    path.ancestors().filter(|top| is_tree(paths::parent(top))).last()
}

/// `@name/path`, for a path in a source.
pub(crate) fn display_path(path: &Utf8Path) -> Option<String> {
    if !path.as_str().contains(".tree") {
        return None;
    }
    let top = top_of(path)?;
    Some(format!("@{}", paths::below(path, paths::parent(top))?))
}

fn place(cache: &Utf8Path, name: &str, hash: Digest) -> Utf8PathBuf {
    cache.join(format!("{}.{EXTENSION}", hash.short())).join(name)
}

impl Tree {
    /// The verified content with this hash, if the cache has it.
    pub(super) fn cached(cache: &Utf8Path, name: &str, hash: Digest) -> Result<Option<Self>> {
        let top = place(cache, name, hash);
        if paths::inspect(&top)?.is_none() {
            return Ok(None);
        }
        let stamps = Stamps::load(note(&top, "stamps"), Comparison::Bytes);
        let tree = Self::read(top, &stamps)?;
        if tree.hash != hash {
            let message = format!("the cached copy of `{name}` does not have the locked hash");
            return Err(Diagnostic::error(codes::SOURCE_TAMPERED, message)
                .hint(format!("something has changed it; delete {} to fetch it again", tree.top)));
        }
        stamps.save();
        Ok(Some(tree))
    }

    fn read(top: Utf8PathBuf, stamps: &Stamps) -> Result<Self> {
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(&top).follow_root_links(false) {
            let entry = entry.map_err(|error| Diagnostic::error(codes::IO, error.to_string()))?;
            let (kind, path) = (entry.file_type(), paths::utf8(entry.into_path())?);
            let found = if kind.is_dir() {
                continue;
            } else if kind.is_file() {
                let metadata = fs_err::metadata(&path)?;
                let mode = if platform::mode(&metadata) & 0o100 == 0 { 0o644 } else { 0o755 };
                Snapshot::File { hash: stamps.digest(&path, &metadata)?, mode }
            } else {
                Snapshot::take(&path)?
            };
            let name = paths::below(&path, &top).unwrap_or_default();
            files.insert(name.replace(std::path::MAIN_SEPARATOR, "/"), found);
        }
        // The lock stores this hash, so its recipe never changes. The commit vouches for execute
        // bits, which not every disk has.
        let part = |(name, found): (&String, &Snapshot)| match found {
            Snapshot::Link(target) => format!("link {name}\0{target}"),
            file => format!("file {name}\0{}", file.digest()),
        };
        Ok(Self { hash: Digest::of_parts(files.iter().map(part)), top, files })
    }

    /// Puts the files that `listing` has selected in the cache.
    pub(super) fn extract(listing: &mut Listing, blobs: &[Blob], cache: &Utf8Path) -> Result<Self> {
        let name = &*listing.name();
        let scratch = tempfile::Builder::new().prefix(PARTIAL).tempdir_in(cache)?;
        let top = paths::utf8(scratch.path().join(name))?;
        fs_err::create_dir(&top)?;
        // With every folder made before any link, no write can go through a link.
        blobs.iter().try_for_each(|blob| fs_err::create_dir_all(paths::parent(&top.join(&blob.path))))?;
        let mut room = MOST_BYTES;
        listing.read(blobs, |blob, content| {
            let size = write(&top, blob, &mut content.take(room + 1)).map_err(|error| {
                let message = format!("cannot unpack @{name}/{}: {error}", blob.path);
                Diagnostic::error(codes::SOURCE_CONTENT, message)
            })?;
            room = room.checked_sub(size).ok_or_else(|| too_large(name))?;
            Ok(())
        })?;
        for blob in blobs {
            let path = top.join(&blob.path);
            let Some((pointer, size)) = pointer_at(&path).filter(|_| listing.follows(&blob.path)) else {
                continue;
            };
            room = room.checked_sub(size).ok_or_else(|| too_large(name))?;
            let fetched = listing
                .repository_of(blob)
                .fetch_large_file(&pointer, fs_err::File::create(&path)?.into_file());
            if let Err(problem) = fetched {
                fs_err::write(&path, pointer)?;
                listing.failures.push((blob.path.clone(), problem));
            }
        }

        let fresh = Self::read(top, &Stamps::load(cache.join("unsaved"), Comparison::Bytes))?;
        let top = place(cache, name, fresh.hash);
        fs_err::create_dir_all(paths::parent(&top))?;
        if Self::cached(cache, name, fresh.hash)?.is_none_or(|cached| cached.files != fresh.files) {
            paths::if_present(fs_err::remove_dir_all(&top))?;
            fs_err::rename(&fresh.top, &top)?;
        }
        Ok(Self { top, ..fresh })
    }

    /// Whether it has content at or below `path`, and not just a pointer to some.
    pub(super) fn has_content_at(&self, path: &str) -> bool {
        let is_there = |name: &&String| paths::is_within(name.as_ref(), path.as_ref());
        self.files.keys().filter(is_there).any(|name| pointer_at(&self.top.join(name)).is_none())
    }

    /// Each text file that hides something, with the first place. It is worked out once for a tree.
    pub(super) fn hidden(&self) -> Vec<(String, String)> {
        let note = note(&self.top, "hidden-1");
        if let Some(found) = fs_err::read(&note).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return found;
        }
        let first = |name: &String| {
            let bytes = paths::read_limited(&self.top.join(name), limits::TEXT_BYTES).ok()??;
            let text = (!is_binary(&bytes)).then(|| String::from_utf8_lossy(&bytes))?;
            let hidden = *unicode::hidden(&text).first()?;
            Some((name.clone(), format!("{} ({hidden})", hidden.line)))
        };
        let files = self.files.iter().filter(|(_, found)| found.file_mode().is_some());
        let found: Vec<_> = files.filter_map(|(name, _)| first(name)).collect();
        let _ = fs_err::write(&note, serde_json::to_vec(&found).unwrap_or_default());
        found
    }
}

/// A cache file about a tree, beside it.
fn note(top: &Utf8Path, kind: &str) -> Utf8PathBuf {
    top.with_file_name(format!(".{}.{kind}", top.file_name().unwrap_or_default()))
}

/// The text of the LFS pointer at `path`, if it is one, and the size of the file that it stands for.
fn pointer_at(path: &Utf8Path) -> Option<(String, u64)> {
    path.symlink_metadata().ok().filter(|found| found.is_file() && found.len() < POINTER.1)?;
    let text = fs_err::read_to_string(path).ok().filter(|text| text.starts_with(POINTER.0))?;
    let size = text.lines().find_map(|line| line.strip_prefix("size ")?.parse().ok())?;
    Some((text, size))
}

/// Gives the number of bytes written.
fn write(top: &Utf8Path, blob: &Blob, content: &mut dyn Read) -> std::io::Result<u64> {
    let path = top.join(&blob.path);
    if blob.entry.mode == LINK_MODE {
        let target = std::io::read_to_string(content.take(LONGEST_LINK))?;
        return platform::create_link(target.as_ref(), &path).map(|()| 0);
    }
    let mode = if blob.entry.mode == EXECUTABLE_MODE { 0o755 } else { 0o644 };
    let size = std::io::copy(content, &mut platform::create_file(&path, mode)?)?;
    // Under a strict umask, copies would otherwise count as private.
    platform::set_mode(&path, mode).map(|()| size)
}
