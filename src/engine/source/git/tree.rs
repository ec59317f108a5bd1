//! A commit's files in the cache. They come from git's blobs, so no checkout setting changes their hash.

use std::collections::BTreeMap;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::Address;
use super::repository::{Repository, read_objects};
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

const MOST_FILES: usize = 100_000;
const MOST_BYTES: u64 = 1 << 30;
const LONGEST_LINK: u64 = 4096;
const LINK_MODE: &str = "120000";
const EXECUTABLE_MODE: &str = "100755";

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

    /// Puts a commit's content in the cache.
    pub(super) fn extract(
        repository: &Repository,
        commit: &str,
        address: &Address,
        cache: &Utf8Path,
        name: &str,
    ) -> Result<Self> {
        let blobs = list(repository, commit, address, name)?;
        let scratch = tempfile::Builder::new().prefix(PARTIAL).tempdir_in(cache)?;
        let top = paths::utf8(scratch.path().join(name))?;
        fs_err::create_dir(&top)?;
        // With every folder made before any link, no write can go through a link.
        blobs.iter().try_for_each(|blob| fs_err::create_dir_all(paths::parent(&top.join(&blob.path))))?;
        read_objects(repository.command(), blobs.iter().map(|blob| &*blob.object), |index, content| {
            write(&top, &blobs[index], content).map_err(|error| {
                let message = format!("cannot unpack @{name}/{}: {error}", blobs[index].path);
                Diagnostic::error(codes::SOURCE_CONTENT, message)
            })
        })?;

        let fresh = Self::read(top, &Stamps::load(cache.join("unsaved"), Comparison::Bytes))?;
        let top = place(cache, name, fresh.hash);
        fs_err::create_dir_all(paths::parent(&top))?;
        if Self::cached(cache, name, fresh.hash)?.is_none_or(|cached| cached.files != fresh.files) {
            paths::if_present(fs_err::remove_dir_all(&top))?;
            fs_err::rename(&fresh.top, &top)?;
        }
        Ok(Self { top, ..fresh })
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

struct Blob {
    mode: String,
    object: String,
    path: String,
}

/// A commit's files and links. Submodules are left out.
fn list(repository: &Repository, commit: &str, address: &Address, name: &str) -> Result<Vec<Blob>> {
    let unusable = |what: String| Diagnostic::error(codes::SOURCE_CONTENT, format!("`{name}` {what}"));
    let folder = paths::normalize(address.path.as_deref().unwrap_or_default().as_ref());
    let folder = folder.iter().collect::<Vec<_>>().join("/");
    let listing = repository
        .git(&["ls-tree", "-r", "-l", "-z", &format!("{commit}:{folder}")])
        .map_err(|_| unusable(format!("has no folder {folder:?} in commit {commit:.12}")))?;
    let (mut blobs, mut bytes) = (Vec::new(), 0);
    for record in paths::decode(listing, format!("a file name in `{name}`"))?.split_terminator('\0') {
        let (facts, path) = record.split_once('\t').unwrap_or_default();
        let [mode, "blob", object, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        let leads_away = |part: &str| ["", ".", "..", ".git"].contains(&&*part.to_ascii_lowercase());
        if path.split(['/', '\\']).any(leads_away) || (platform::HAS_DRIVES && path.contains(':')) {
            return Err(unusable(format!("holds the path {path:?}, which leads out of it")));
        }
        bytes += size.parse::<u64>().unwrap_or_default();
        blobs.push(Blob { mode: mode.to_owned(), object: object.to_owned(), path: path.to_owned() });
    }
    if blobs.len() > MOST_FILES || bytes > MOST_BYTES {
        let message = format!("`{name}` has more than {MOST_FILES} files or {} GiB", MOST_BYTES >> 30);
        return Err(Diagnostic::error(codes::LIMIT, message).hint("take one folder of it with `path=`"));
    }
    Ok(blobs)
}

fn write(top: &Utf8Path, blob: &Blob, content: &mut dyn Read) -> std::io::Result<()> {
    let path = top.join(&blob.path);
    if blob.mode == LINK_MODE {
        let target = std::io::read_to_string(content.take(LONGEST_LINK))?;
        return platform::create_link(target.as_ref(), &path);
    }
    let mode = if blob.mode == EXECUTABLE_MODE { 0o755 } else { 0o644 };
    std::io::copy(content, &mut platform::create_file(&path, mode)?)?;
    // Under a strict umask, copies would otherwise count as private.
    platform::set_mode(&path, mode)
}
