//! Where the sources really are, so that no destination is mistaken for one.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::graph::Unit;
use crate::base::paths;
use crate::base::skipped::{self, Skipped};
use crate::engine::resource::Extent;
use crate::engine::source::SourceReader;

/// Folders in which no link is the user's own doing.
const UNSEARCHED: &[Skipped] = &[Skipped::Git, Skipped::Installed];

#[derive(Default)]
pub(crate) struct Inputs {
    /// Each file or folder, and the units that read it as a file.
    read_by: HashMap<String, Vec<usize>, foldhash::fast::RandomState>,
    /// The single files among them, under the names by which they were read.
    named: HashSet<String, foldhash::fast::RandomState>,
    /// Where the links lead that were followed on the way to a source.
    followed: Vec<Utf8PathBuf>,
    /// Source folders that were not read, and so may hold more links.
    unread: Vec<Utf8PathBuf>,
    linked: OnceLock<Vec<Utf8PathBuf>>,
    linked_from_root: OnceLock<Vec<Utf8PathBuf>>,
}

fn walk(top: &Utf8Path) -> impl Iterator<Item = walkdir::DirEntry> + use<> {
    let is_searched = |entry: &walkdir::DirEntry| !skipped::is_any(entry.file_name(), UNSEARCHED);
    WalkDir::new(top).into_iter().filter_entry(is_searched).flatten()
}

/// Where the links below `top` lead. A link to a folder above `top` is skipped, or the whole home could be a source.
fn link_targets(top: &Utf8Path, is_own: &dyn Fn(&Utf8Path) -> bool) -> Vec<Utf8PathBuf> {
    let links = walk(top).filter(walkdir::DirEntry::path_is_symlink);
    let links = links.filter_map(|link| paths::utf8(link.into_path()).ok()).filter(|link| !is_own(link));
    links
        .filter_map(|link| paths::resolve(&link).ok().filter(|real| !paths::is_within(&link, real)))
        .collect()
}

/// Whether `path` is at or below one of the `sorted` paths.
pub(super) fn lies_in(sorted: &[Utf8PathBuf], path: &Utf8Path) -> bool {
    !sorted.is_empty()
        && path.ancestors().any(|above| sorted.binary_search_by(|top| top.as_path().cmp(above)).is_ok())
}

impl Inputs {
    pub fn of(units: &[Unit], reader: &SourceReader) -> Self {
        let mut inputs = Self::default();
        for (unit, of) in units.iter().enumerate() {
            let reads = &of.lowered.reads;
            for read in reads.all.iter().filter(|read| read.is_source && !paths::is_builtin(&read.path)) {
                let real =
                    reader.real(&read.path).map_or_else(|_| read.path.to_string(), Utf8PathBuf::into_string);
                let is_file = matches!(read.extent, Extent::File);
                inputs.read_by.entry(real).or_default().extend(is_file.then_some(unit));
                inputs.named.extend(is_file.then(|| read.path.to_string()));
            }
            inputs.followed.extend(reads.followed.iter().cloned());
            inputs.unread.extend(reads.unread.iter().cloned());
        }
        inputs.followed.sort();
        inputs.followed.dedup_by(|later, first| paths::is_within(later, first));
        inputs
    }

    /// Treats the target of every link in `folder` as a source. Used when the manifest does not load.
    pub fn suspect_links_in(&mut self, folder: &Utf8Path) {
        self.unread.push(folder.to_owned());
    }

    /// Whether a real path is a source, or lies in one.
    pub fn contains(&self, real: &Utf8Path) -> bool {
        real.ancestors().any(|path| self.read_by.contains_key(path.as_str()))
    }

    /// Whether a source is at or below a real path.
    pub(super) fn lies_within(&self, real: &Utf8Path) -> bool {
        self.read_by.keys().any(|source| paths::is_within(source.as_ref(), real))
    }

    pub(super) fn is_read_by(&self, real: &Utf8Path, unit: usize) -> bool {
        self.read_by.get(real.as_str()).is_some_and(|readers| readers.contains(&unit))
    }

    /// Whether a real path lies in a folder that was read through a link.
    pub(super) fn is_behind_link(&self, real: &Utf8Path) -> bool {
        lies_in(&self.followed, real)
    }

    pub(super) fn is_named(&self, path: &Utf8Path) -> bool {
        self.named.contains(path.as_str())
    }

    /// The real paths that sources lead to through links, but for links that are ctrl's own. Finding them all
    /// takes a walk, so it waits until something is to be overwritten.
    pub(super) fn linked(&self, is_own: &dyn Fn(&Utf8Path) -> bool) -> &[Utf8PathBuf] {
        self.linked.get_or_init(|| {
            let inside = self.unread.iter().flat_map(|top| link_targets(top, is_own));
            let mut linked: Vec<_> = inside.chain(self.followed.iter().cloned()).collect();
            linked.sort();
            linked.dedup_by(|later, first| paths::is_within(later, first));
            linked
        })
    }

    /// Where the links in the manifest's folder lead, whether or not a node reads them.
    pub(super) fn link_targets_in(
        &self,
        root: &Utf8Path,
        is_own: &dyn Fn(&Utf8Path) -> bool,
    ) -> &[Utf8PathBuf] {
        self.linked_from_root.get_or_init(|| link_targets(root, is_own))
    }

    /// Every file of every source.
    pub(super) fn files(&self) -> impl Iterator<Item = Utf8PathBuf> {
        self.read_by
            .keys()
            .flat_map(|top| walk(top.as_ref()))
            .filter_map(|entry| paths::utf8(entry.into_path()).ok())
    }
}
