//! Reads git's index, and tells where the files on disk are not what the repository holds.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::{output, root_of};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;

pub(super) fn list(machine: &Machine, root: &Utf8Path) -> Result<String> {
    output(machine, root, &["ls-files", "-z", "-t", "--stage"])
}

/// One file in the text of [`list`].
pub(super) struct Record<'a> {
    pub path: &'a str,
    /// `TAG MODE OBJECT STAGE`
    about: &'a str,
}

impl Record<'_> {
    pub fn has_mode(&self, mode: &str) -> bool {
        self.about.get(2..8) == Some(mode)
    }
}

pub(super) fn records(list: &str) -> impl Iterator<Item = Record<'_>> {
    let fields = list.split_terminator('\0').filter_map(|record| record.split_once('\t'));
    fields.map(|(about, path)| Record { path, about })
}

#[derive(Clone, Default)]
pub(crate) struct Unsettled {
    /// Submodules that are not checked out.
    pub empty_submodules: BTreeSet<Utf8PathBuf>,
    /// The checked-out submodules that have submodules of their own.
    nesting: Vec<Utf8PathBuf>,
    /// Files that a sparse checkout leaves out.
    pub left_out: BTreeSet<Utf8PathBuf>,
    /// Files with a merge conflict that is not marked as resolved.
    pub unmerged: BTreeSet<Utf8PathBuf>,
}

impl Unsettled {
    /// Reads the index of the checkout that holds `folder`. Nothing is unsettled where git cannot tell.
    pub fn around(machine: &Machine, folder: &Utf8Path) -> Self {
        let mut unsettled = Self::default();
        if let Some(top) = root_of(folder) {
            records(&list(machine, top).unwrap_or_default()).for_each(|record| unsettled.note(top, &record));
        }
        unsettled
    }

    /// Adds the submodules of submodules, at any depth.
    pub fn look_into_submodules(&mut self, machine: &Machine) {
        while let Some(top) = self.nesting.pop() {
            records(&list(machine, &top).unwrap_or_default()).for_each(|record| self.note(&top, &record));
        }
    }

    pub(super) fn note(&mut self, root: &Utf8Path, record: &Record) {
        let path = || root.join(record.path);
        if record.about.starts_with('S') && path().symlink_metadata().is_err() {
            self.left_out.insert(path());
        } else if record.has_mode("160000")
            && !path().read_dir().is_ok_and(|mut inside| inside.next().is_some())
        {
            self.empty_submodules.insert(path());
        } else if record.has_mode("160000") && path().join(".gitmodules").exists() {
            self.nesting.push(path());
        } else if !record.about.ends_with('0') {
            self.unmerged.insert(path());
        }
    }
}
