//! Sources as they will be once the plan is applied: what other nodes produce is read from their
//! claims, and ctrl's own leftovers are not there. Each read is noted, to become an edge of the graph.

use std::sync::{Mutex, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use globset::GlobMatcher;
use rayon::prelude::*;

use super::claim::{Claim, Want};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::plain_text;
use crate::manifest::Entry;
use crate::source::{self, Content, Filter, Kind, Reader};
use crate::{limits, paths};

/// What the planner knows and sources depend on.
pub(crate) trait Outputs: Sync {
    /// Whether ctrl itself put this whole file or link here.
    fn is_own(&self, path: &Utf8Path) -> bool;
    /// Whether ctrl has keys or blocks in this file.
    fn has_parts(&self, path: &Utf8Path) -> bool;
    /// Whether ctrl has anything at all below this folder.
    fn reaches_into(&self, folder: &Utf8Path) -> bool;
    /// A shared file's text with just these claims in it, or `None` if there will be no file.
    fn preview(&self, path: &Utf8Path, claims: &[&Claim]) -> Result<Option<String>>;
}

/// Something that a node looked at.
pub(crate) struct Read {
    pub path: Utf8PathBuf,
    pub extent: Extent,
    /// False if it was absent, or only asked about.
    pub is_source: bool,
}

pub(crate) enum Extent {
    File,
    Folder,
    /// What is below the path and matches.
    Glob(GlobMatcher),
    /// Each file below the path with this name.
    Named(&'static str),
}

impl Read {
    pub fn covers(&self, path: &Utf8Path) -> bool {
        paths::below(path, &self.path).is_some_and(|rest| match &self.extent {
            Extent::File => rest.is_empty(),
            Extent::Folder => true,
            Extent::Glob(glob) => glob.is_match(rest),
            Extent::Named(name) => path.file_name() == Some(name),
        })
    }
}

#[derive(Default)]
pub(crate) struct Reads {
    pub all: Vec<Read>,
    /// A git-ignored file among them.
    pub git_ignored: Option<Utf8PathBuf>,
}

pub(crate) struct Sources<'a> {
    /// Reads the disk as it is, and leaves no trace in the graph.
    pub reader: &'a Reader<'a>,
    outputs: &'a dyn Outputs,
    /// The claims of each earlier node, sorted by path.
    produced: Vec<&'a [Claim]>,
    reads: Mutex<Reads>,
}

/// Those of `claims`, which are sorted by path, at or below `path`.
pub(crate) fn claims_within<'c>(claims: &'c [Claim], path: &Utf8Path) -> impl Iterator<Item = &'c Claim> {
    let start = claims.partition_point(|claim| claim.path.as_str() < path.as_str());
    let near = claims[start..].iter().take_while(|claim| claim.path.as_str().starts_with(path.as_str()));
    near.filter(|claim| paths::is_within(&claim.path, path))
}

impl<'a> Sources<'a> {
    pub fn new(reader: &'a Reader<'a>, outputs: &'a dyn Outputs, produced: Vec<&'a [Claim]>) -> Self {
        Self { reader, outputs, produced, reads: Mutex::default() }
    }

    pub(super) fn into_reads(self) -> Reads {
        self.reads.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, path: &Utf8Path, extent: Extent, is_source: bool) {
        let read = Read { path: path.to_owned(), extent, is_source };
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).all.push(read);
    }

    /// Notes that output depends on this file, which matters if git ignores it.
    pub fn depends_on(&self, file: &Utf8Path) -> Result<()> {
        let Some(checkout) = self.reader.checkout else { return Ok(()) };
        if let Some(ignored) = checkout.ignored_among([file].into_iter())?.pop() {
            self.reads.lock().unwrap_or_else(PoisonError::into_inner).git_ignored = Some(ignored);
        }
        Ok(())
    }

    fn produced_within(&self, path: &Utf8Path) -> impl Iterator<Item = &'a Claim> {
        let claims = self.produced.iter().flat_map(move |claims| claims_within(claims, path));
        claims.filter(|claim| !matches!(claim.want, Want::Exact(_)))
    }

    /// The claims that decide what is at `path`. A file written once is the user's when it exists.
    fn produced_at(&self, path: &Utf8Path) -> Vec<&'a Claim> {
        let decides = |claim: &&Claim| !claim.once || claim.want.is_shared() || !path.exists();
        let mut claims: Vec<_> =
            self.produced_within(path).filter(|claim| claim.path == path).filter(decides).collect();
        claims.sort_by_key(|claim| !claim.by.overrides);
        claims
    }

    /// Follows the links that earlier nodes will make.
    fn through_links(&self, path: &Utf8Path) -> Utf8PathBuf {
        let linked = path.ancestors().find_map(|place| {
            self.produced.iter().find_map(|claims| {
                let at = claims.binary_search_by(|claim| claim.path.as_str().cmp(place.as_str())).ok()?;
                let Want::Link(target) = &claims[at].want else { return None };
                Some(paths::join(&paths::parent(place).join(target), paths::below(path, place)?))
            })
        });
        linked.map_or_else(|| path.to_owned(), |linked| paths::normalize(&linked))
    }

    /// The source that an argument or property names, which need not exist.
    pub fn locate(&self, entry: &Entry) -> Result<Utf8PathBuf> {
        self.reader.locate(entry)
    }

    /// As [`Self::locate`], for a source that must exist.
    pub fn require(&self, entry: &Entry) -> Result<(Utf8PathBuf, Kind)> {
        let path = self.locate(entry)?;
        match self.kind(&path).map_err(|problem| problem.at(&entry.origin))? {
            Some(kind) => Ok((path, kind)),
            None => Err(self.reader.missing(&path).at(&entry.origin)),
        }
    }

    /// As [`Self::require`], for a source of one kind.
    pub fn require_kind(&self, entry: &Entry, wanted: Kind) -> Result<Utf8PathBuf> {
        let (path, kind) = self.require(entry)?;
        if kind == wanted {
            return Ok(path);
        }
        let (is, hint) = match kind {
            Kind::File => ("a file", "a folder is needed here"),
            Kind::Folder => ("a folder", "a file is needed here; `tree` copies a folder"),
        };
        let message = format!("{} is {is}", self.reader.spell(&path));
        Err(Diagnostic::error("ctrl::source::kind", message).hint(hint).at(&entry.origin))
    }

    pub fn kind(&self, path: &Utf8Path) -> Result<Option<Kind>> {
        self.note(path, Extent::File, false);
        let path = &self.through_links(path);
        if let Some(claim) = self.produced_within(path).next() {
            return Ok(Some(if claim.path == *path { Kind::File } else { Kind::Folder }));
        }
        if self.outputs.is_own(path)
            || (self.outputs.has_parts(path) && self.outputs.preview(path, &[])?.is_none())
        {
            return Ok(None);
        }
        let kind = self.reader.kind(path)?;
        if kind.is_none() {
            // It may be a folder that a later node fills.
            self.note(path, Extent::Folder, false);
        }
        Ok(kind)
    }

    /// Whether a file here is hidden from sources, because ctrl wrote it and no earlier node declares it.
    pub fn is_leftover(&self, path: &Utf8Path) -> bool {
        self.outputs.is_own(path) && self.produced_at(path).is_empty()
    }

    /// Whether there is a file here that discovery should see: in a project, one that git does not ignore.
    pub fn discovers(&self, path: &Utf8Path) -> Result<bool> {
        let visible = || !self.reader.is_git_ignored(path) || !self.produced_at(path).is_empty();
        Ok(self.kind(path)? == Some(Kind::File) && visible())
    }

    /// A file to copy. It is hashed through the stamp cache, and read only if it must be written.
    pub fn content(&self, path: &Utf8Path) -> Result<Option<Content>> {
        let content = self.resolve(path, |path| self.reader.content(path))?;
        self.note_file(path, content.is_some())?;
        Ok(content)
    }

    /// A file's text exactly as it is saved.
    pub fn verbatim(&self, path: &Utf8Path) -> Result<Option<String>> {
        let mut from_disk = None;
        let planned = self.resolve(path, |path| {
            from_disk = self.reader.bytes(path, limits::TEXT_BYTES)?;
            Ok(None)
        })?;
        let bytes = match planned {
            Some(content) => Some(content.data.read(limits::TEXT_BYTES)?),
            None => from_disk,
        };
        self.note_file(path, bytes.is_some())?;
        bytes.map(|bytes| paths::decode(bytes, self.reader.spell(path))).transpose()
    }

    /// A file's text with LF line endings and no BOM.
    pub fn text(&self, path: &Utf8Path) -> Result<Option<String>> {
        Ok(self.verbatim(path)?.map(|text| plain_text(&text)))
    }

    fn note_file(&self, path: &Utf8Path, exists: bool) -> Result<()> {
        self.note(path, Extent::File, exists);
        if exists { self.depends_on(path) } else { Ok(()) }
    }

    /// The planned content of `path`, or else what `from_disk` makes of it.
    fn resolve(
        &self,
        path: &Utf8Path,
        from_disk: impl FnOnce(&Utf8Path) -> Result<Option<Content>>,
    ) -> Result<Option<Content>> {
        let path = &self.through_links(path);
        let claims = self.produced_at(path);
        match claims.first().map(|claim| &claim.want) {
            Some(Want::File(content)) => Ok(Some(content.clone())),
            None if self.outputs.is_own(path) => Ok(None),
            None if !self.outputs.has_parts(path) => from_disk(path),
            _ => Ok(self.outputs.preview(path, &claims)?.map(|text| Content::of(text, self.reader.scope))),
        }
    }

    /// The files under `folder`, as sorted paths below it; none if it is absent. Links are followed.
    /// In a project, nested checkouts and what git ignores are skipped.
    pub fn walk(&self, folder: &Utf8Path, keep: Filter) -> Result<Vec<String>> {
        self.note(folder, Extent::Folder, true);
        Ok(self.list(folder, keep, false)?.into_iter().map(|(name, _)| name).collect())
    }

    /// The names in `folder`, sorted, without what git ignores.
    pub fn children(&self, folder: &Utf8Path) -> Result<Vec<String>> {
        self.note(folder, Extent::Folder, true);
        let folder = &self.through_links(folder);
        let mut names = self.reader.children(folder)?;
        names.retain(|name| name != ".git" && !self.outputs.is_own(&folder.join(name)));
        let produced = self.produced_within(folder).filter_map(|claim| paths::below(&claim.path, folder));
        names.extend(produced.filter_map(|rest| Some(Utf8Path::new(rest).iter().next()?.to_owned())));
        names.sort_unstable();
        names.dedup();
        if let Some(checkout) = self.reader.checkout {
            let paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
            let ignored = checkout.ignored_among(paths.iter().map(AsRef::as_ref))?;
            names.retain(|name| !ignored.contains(&folder.join(name)));
        }
        Ok(names)
    }

    /// Notes that a file or folder is a source, although nothing is read from it.
    pub fn points_at(&self, path: &Utf8Path) -> Result<()> {
        self.note(path, Extent::Folder, true);
        // A folder of nothing but leftovers goes with them.
        if self.outputs.reaches_into(path) && self.list(path, &|_, _| true, true)?.is_empty() {
            return Err(self.reader.missing(path));
        }
        self.depends_on(path)
    }

    /// Orders this node after whatever writes at or below `path`.
    pub fn watch(&self, path: &Utf8Path) -> Result<()> {
        self.note(path, Extent::Folder, false);
        self.reader.real(path).map(drop)
    }

    /// As [`Self::walk`], with each file's content, hashed in parallel.
    pub fn files(&self, folder: &Utf8Path, keep: Filter) -> Result<Vec<(String, Content)>> {
        self.files_with(folder, keep, false)
    }

    /// As [`Self::files`], for a folder that the manifest names: if git ignores all of it, it is read anyway.
    pub fn tree(&self, folder: &Utf8Path, keep: Filter) -> Result<Vec<(String, Content)>> {
        let files = self.files(folder, keep)?;
        if !files.is_empty() || self.reader.checkout.is_none() {
            return Ok(files);
        }
        let files = self.files_with(folder, keep, true)?;
        if let Some((name, _)) = files.first() {
            self.depends_on(&folder.join(name))?;
        }
        Ok(files)
    }

    fn files_with(
        &self,
        folder: &Utf8Path,
        keep: Filter,
        with_ignored: bool,
    ) -> Result<Vec<(String, Content)>> {
        self.note(folder, Extent::Folder, true);
        let listed = self.list(folder, keep, with_ignored)?.into_par_iter().with_min_len(PARALLEL_BATCH);
        let read = |(name, real): (String, Option<Utf8PathBuf>)| {
            let content = match real {
                Some(real) => self.reader.content_at(real),
                None => self.resolve(&folder.join(&name), |path| self.reader.content(path)),
            };
            content.map(|content| Some((name, content?))).transpose()
        };
        // Collected before looking for errors, so that the first in order is the one reported.
        listed.filter_map(read).collect::<Vec<_>>().into_iter().collect()
    }

    /// Each file's name, and its real path if it can be read straight from the disk.
    fn list(
        &self,
        folder: &Utf8Path,
        keep: Filter,
        with_ignored: bool,
    ) -> Result<Vec<(String, Option<Utf8PathBuf>)>> {
        let folder = &self.through_links(folder);
        let mut listed = Vec::new();
        for claim in self.produced_within(folder) {
            let name = paths::below(&claim.path, folder).unwrap_or_default();
            let is_folder =
                matches!(claim.want, Want::Link(_)) && self.kind(&claim.path)? == Some(Kind::Folder);
            let mut parents = name.match_indices('/').map(|(end, _)| &name[..end]);
            if name.is_empty() || !parents.all(|parent| keep(parent, Kind::Folder)) {
                continue;
            }
            if is_folder && keep(name, Kind::Folder) {
                let keep_inner = |inner: &str, kind| keep(&format!("{name}/{inner}"), kind);
                let inner = self.reader.walk(&self.through_links(&claim.path), &keep_inner, with_ignored)?;
                listed.extend(inner.into_iter().map(|found| (format!("{name}/{}", found.name), None)));
            } else if !is_folder && keep(name, Kind::File) {
                listed.push((name.to_owned(), None));
            }
        }
        let real_folder = self.reader.real(folder)?;
        let (has_outputs, is_builtin) = (self.outputs.reaches_into(folder), source::is_builtin(folder));
        let is_foreign = |name: &str, kind| {
            keep(name, kind) && !(has_outputs && self.outputs.is_own(&paths::join(folder, name)))
        };
        for found in self.reader.walk(folder, &is_foreign, with_ignored)? {
            if let Some(linked) = &found.linked {
                self.note(linked, Extent::File, true);
            }
            let real = found.linked.unwrap_or_else(|| paths::join(&real_folder, &found.name));
            let is_plain = !(is_builtin || has_outputs && self.outputs.has_parts(&real));
            listed.push((found.name, is_plain.then_some(real)));
        }
        // The sort is stable, so what is produced wins over what is on disk.
        listed.sort_by(|a, b| a.0.cmp(&b.0));
        listed.dedup_by(|a, b| a.0 == b.0);
        Ok(listed)
    }

    /// The files that an argument names: one that must exist, or a glob's matches, sorted.
    pub fn expand(&self, entry: &Entry) -> Result<Vec<Utf8PathBuf>> {
        let is_glob = |text: &str| text.contains(['*', '?', '[', '{']);
        let written = entry.text();
        if !is_glob(written) || self.kind(&self.locate(entry)?)? == Some(Kind::File) {
            return Ok(vec![self.require_kind(entry, Kind::File)?]);
        }
        let (base, pattern) = written
            .match_indices('/')
            .rfind(|(at, _)| !is_glob(&written[..*at]))
            .map_or((".", written), |(at, _)| (&written[..=at], &written[at + 1..]));
        let base = self.reader.locate_from(paths::parent(&entry.origin.file.path), base)?;
        self.glob(&base, pattern).map_err(|problem| problem.at(&entry.origin))
    }

    /// The files below `base` that match `pattern`, sorted. As in a shell, `*` skips dot-files.
    pub fn glob(&self, base: &Utf8Path, pattern: &str) -> Result<Vec<Utf8PathBuf>> {
        let glob = source::glob(pattern)?.compile_matcher();
        let depth = if pattern.contains("**") { usize::MAX } else { pattern.matches('/').count() };
        let names_hidden = pattern.starts_with('.') || pattern.contains("/.");
        let keep = |name: &str, kind| {
            let is_hidden = Utf8Path::new(name).file_name().is_some_and(|name| name.starts_with('.'));
            let fits = match kind {
                Kind::Folder => name.matches('/').count() < depth,
                Kind::File => glob.is_match(name),
            };
            fits && (names_hidden || !is_hidden)
        };
        let found = self.list(base, &keep, false)?;
        self.note(base, Extent::Glob(glob), false);
        Ok(found.into_iter().map(|(name, _)| base.join(name)).collect())
    }

    /// Every file called `name` at or below `folder`, sorted. In a checkout git answers, with no walk.
    pub fn named(&self, folder: &Utf8Path, name: &'static str) -> Result<Vec<Utf8PathBuf>> {
        self.note(folder, Extent::Named(name), false);
        let Some(checkout) =
            self.reader.checkout.filter(|_| paths::is_within(folder, &self.reader.scope.root))
        else {
            let keep = |path: &str, kind| match (Utf8Path::new(path).file_name(), kind) {
                (found, Kind::Folder) => found != Some("node_modules"),
                (found, Kind::File) => found == Some(name),
            };
            return Ok(self
                .list(folder, &keep, false)?
                .into_iter()
                .map(|(path, _)| folder.join(path))
                .collect());
        };
        let produced = self.produced_within(folder).filter(|claim| claim.path.file_name() == Some(name));
        let mut found = Vec::new();
        for path in checkout.named(name)?.into_iter().chain(produced.map(|claim| claim.path.clone())) {
            if paths::is_within(&path, folder) && self.kind(&path)? == Some(Kind::File) {
                found.push(path);
            }
        }
        found.sort();
        found.dedup();
        Ok(found)
    }
}

/// Below this many files, handing work to another thread costs more than it saves.
const PARALLEL_BATCH: usize = 64;
