//! The files of a source folder, as it will be once the plan is applied.

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::{Extent, Sources};
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::base::skipped::{self, Skipped};
use crate::engine::model::{Content, Desired};
use crate::engine::source::{self, Filter, Found, Kind, PARALLEL_BATCH, Walk};
use crate::syntax::kdl::NodeEntry;

impl Sources<'_> {
    /// The files under `folder`, as sorted paths below it; none if it is absent. Links are followed.
    /// In a project, nested checkouts and what git ignores are skipped.
    pub fn walk(&self, folder: &Utf8Path, keep: Filter) -> Result<Vec<String>> {
        self.walk_with(folder, Walk::of(keep))
    }

    pub fn walk_with(&self, folder: &Utf8Path, walk: Walk) -> Result<Vec<String>> {
        self.note(folder, Extent::Folder, true);
        Ok(self.list(folder, walk)?.into_iter().map(|found| found.name).collect())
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
        if self.produced_at(path).is_empty() {
            self.reads().unread.push(self.reader.real(&self.through_links(path))?);
        }
        // A folder of nothing but leftovers goes with them.
        if self.outputs.reaches_into(path)
            && self.list(path, Walk { with_ignored: true, ..Walk::of(&|_, _| true) })?.is_empty()
        {
            return Err(self.reader.missing(path));
        }
        self.depends_on(path)
    }

    /// As [`Self::walk`], with each file's content, hashed in parallel.
    pub fn files(&self, folder: &Utf8Path, keep: Filter) -> Result<Vec<(String, Content)>> {
        self.files_with(folder, Walk::of(keep))
    }

    /// As [`Self::files`], for a folder that the manifest names: if git ignores all of it, it is read anyway.
    pub fn tree(&self, folder: &Utf8Path, keep: Filter) -> Result<Vec<(String, Content)>> {
        let files = self.files(folder, keep)?;
        if !files.is_empty() || self.reader.checkout.is_none() {
            return Ok(files);
        }
        let files = self.files_with(folder, Walk { with_ignored: true, ..Walk::of(keep) })?;
        if let Some((name, _)) = files.first() {
            self.depends_on(&folder.join(name))?;
        }
        Ok(files)
    }

    pub fn files_with(&self, folder: &Utf8Path, walk: Walk) -> Result<Vec<(String, Content)>> {
        self.note(folder, Extent::Folder, true);
        let listed = self.list(folder, Walk { with_file_info: true, ..walk })?;
        let read = |Found { name, real, file_info, .. }| {
            let content = match (real, file_info) {
                (Some(real), Some(file_info)) => self.reader.content_of(real, file_info).map(Some),
                (Some(real), None) => self.reader.content(&real),
                (None, _) => self.resolve(&folder.join(&name), |path| self.reader.content(path)),
            };
            content.map(|content| Some((name, content?))).transpose().map(|read| read.map_err(Box::new))
        };
        // Collected before looking for errors, so that the first in order is the one reported.
        let read: Vec<_> = listed.into_par_iter().with_min_len(PARALLEL_BATCH).map(read).collect();
        read.into_iter().flatten().collect::<Result<_, _>>().map_err(|problem| *problem)
    }

    /// Sorted by name. A file has a real path only if it can be read straight from the disk.
    fn list(&self, folder: &Utf8Path, walk: Walk) -> Result<Vec<Found>> {
        let keep = walk.keep;
        let folder = &self.through_links(folder);
        let mut listed = Vec::new();
        for claim in self.produced_within(folder) {
            let name = paths::below(&claim.path, folder).unwrap_or_default();
            let is_folder =
                matches!(claim.desired, Desired::Link(_)) && self.kind(&claim.path)? == Some(Kind::Folder);
            let mut parents = name.match_indices('/').map(|(end, _)| &name[..end]);
            if name.is_empty() || !parents.all(|parent| keep(parent, Kind::Folder)) {
                continue;
            }
            if is_folder && keep(name, Kind::Folder) {
                let keep_inner = |inner: &str, kind| keep(&format!("{name}/{inner}"), kind);
                let inner = Walk { keep: &keep_inner, with_file_info: false, with_dangling: false, ..walk };
                let inner = self.reader.walk(&self.through_links(&claim.path), inner)?;
                listed.extend(inner.into_iter().map(|found| Found::named(format!("{name}/{}", found.name))));
            } else if !is_folder && keep(name, Kind::File) {
                listed.push(Found::named(name.to_owned()));
            }
        }
        let has_outputs = self.outputs.reaches_into(folder);
        let behind =
            self.reader.real(folder).ok().filter(|real| real != folder && self.outputs.reaches_into(real));
        let is_foreign = |name: &str, kind| {
            keep(name, kind)
                && !(has_outputs && self.outputs.is_own(&paths::join(folder, name)))
                && !behind
                    .as_ref()
                    .is_some_and(|real| self.outputs.is_own_behind_link(&paths::join(real, name)))
        };
        let mut on_disk = self.reader.walk(folder, Walk { keep: &is_foreign, ..walk })?;
        for link in on_disk.extract_if(.., |found| found.is_linked && found.real.is_none()) {
            let (mut reads, link) = (self.reads(), folder.join(link.name));
            reads.dangling.push(link.clone());
            reads.passed_over.push(link);
        }
        for Found { real, is_linked, .. } in &mut on_disk {
            if let Some(real) = real.as_ref().filter(|_| *is_linked) {
                self.note(real, Extent::File, true);
                self.reads().followed.push(real.clone());
                self.depends_on(real)?;
            }
            real.take_if(|real| has_outputs && self.outputs.has_parts(real));
        }
        // The sort is stable, so what is produced wins over what is on disk.
        on_disk.splice(0..0, listed);
        if !on_disk.is_sorted_by(|a, b| a.name < b.name) {
            on_disk.sort_by(|a, b| a.name.cmp(&b.name));
            on_disk.dedup_by(|a, b| a.name == b.name);
        }
        Ok(on_disk)
    }

    /// The files that an argument names: one that must exist, or a glob's matches, sorted.
    pub fn expand(&self, entry: &NodeEntry) -> Result<Vec<Utf8PathBuf>> {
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
        let found = self.list(base, Walk::of(&keep))?;
        self.note(base, Extent::Glob(glob), false);
        Ok(found.into_iter().map(|found| base.join(found.name)).collect())
    }

    /// Every folder called `name` below the project's top, sorted.
    pub fn folders_named(&self, name: &str) -> Result<Vec<Utf8PathBuf>> {
        let root = &self.reader.scope.root;
        let mut found = match self.reader.checkout {
            Some(checkout) => checkout.folders_named(name)?,
            None => {
                let is_searched = |entry: &walkdir::DirEntry| {
                    !skipped::is_any(entry.file_name(), &[Skipped::Installed, Skipped::Git])
                        && (entry.depth() == 0 || !entry.path().join(".git").exists())
                };
                let entries = walkdir::WalkDir::new(root).into_iter().filter_entry(is_searched).flatten();
                let named = entries.filter(|entry| entry.file_type().is_dir() && entry.file_name() == name);
                named.filter_map(|entry| paths::utf8(entry.into_path()).ok()).collect()
            }
        };
        found.sort();
        found.dedup();
        Ok(found)
    }

    /// Whether `folder` holds a file that git sees, and that is not ctrl's own or at or below what `is_claimed`.
    pub fn has_others_in(
        &self,
        folder: &Utf8Path,
        is_claimed: &(dyn Fn(&Utf8Path) -> bool + Sync),
    ) -> Result<bool> {
        let keep = |name: &str, _| !is_claimed(&paths::join(folder, name));
        Ok(!self.list(folder, Walk { with_submodules: true, ..Walk::of(&keep) })?.is_empty())
    }

    /// Every file called `name` at or below `folder`, sorted. In a checkout git answers, for all but the hidden folders at the top.
    pub fn named(&self, folder: &Utf8Path, name: &str) -> Result<Vec<Utf8PathBuf>> {
        self.note(folder, Extent::Named(name.to_owned()), false);
        let Some(checkout) =
            self.reader.checkout.filter(|_| paths::is_within(folder, &self.reader.scope.root))
        else {
            let keep = |path: &str, kind| match (Utf8Path::new(path).file_name(), kind) {
                (_, Kind::Folder) => !skipped::is_any(path, &[Skipped::Installed]),
                (found, Kind::File) => found == Some(name),
            };
            return Ok(self
                .list(folder, Walk::of(&keep))?
                .into_iter()
                .map(|found| folder.join(found.name))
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
