//! One path going from what a plan saw to what it wants.

use camino::{Utf8Path, Utf8PathBuf};

use super::content::Data;
use super::snapshot::Snapshot;
use crate::base::digest::Digest;

#[derive(Clone)]
pub(crate) struct Write {
    /// With links resolved.
    pub path: Utf8PathBuf,
    pub before: Snapshot,
    pub after: Snapshot,
    /// The bytes of `after`, unless they are stored already.
    pub data: Option<Data>,
    /// `before` holds the user's own work, so it gets a backup that is never pruned.
    pub backup: bool,
    /// It edits the user's repository. A rollback undoes that from this write alone.
    pub is_source: bool,
    /// A rollback makes it with no move to describe it, so undoing that rollback goes by this write too.
    pub is_replayed: bool,
    /// The file's hard links are to get the new content too.
    pub in_place: bool,
    /// The folder that other writers of this file make while they write.
    pub lock: Option<Utf8PathBuf>,
    /// Files of `before` without ctrl's own keys and blocks, to be stored so that release can put them back.
    pub originals: Vec<(Digest, Data)>,
}

impl Write {
    pub fn new(path: Utf8PathBuf, before: Snapshot, after: Snapshot, data: Option<Data>) -> Self {
        let (backup, is_source, is_replayed, in_place, lock, originals) = Default::default();
        Self { path, before, after, data, backup, is_source, is_replayed, in_place, lock, originals }
    }

    /// The writes that give a file of the user's repository these bytes, and make the folders that it needs.
    pub fn of_source(path: &Utf8Path, before: Snapshot, bytes: Vec<u8>, mode: u32, umask: u32) -> Vec<Self> {
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
        let make = |folder: &Utf8Path| {
            Self::new(folder.to_owned(), Snapshot::Absent, Snapshot::empty_folder(0o777 & !umask), None)
        };
        let after = Snapshot::File { hash: Digest::of(&bytes), mode };
        let in_place = path.metadata().is_ok_and(|found| crate::base::platform::has_hard_links(&found));
        let file =
            Self { in_place, ..Self::new(path.to_owned(), before, after, Some(Data::Memory(bytes.into()))) };
        missing.map(make).chain([file]).map(|write| Self { is_source: true, ..write }).collect()
    }

    /// The new mode, if a file takes the place of a file.
    pub fn replacing_mode(&self) -> Option<u32> {
        self.before.file_mode().and(self.after.file_mode())
    }

    /// Removals, children first; then the rest, each folder directly before all that is in it.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        let key = |byte: u8| if std::path::is_separator(byte.into()) { 0 } else { byte };
        let by_path = || self.path.as_str().bytes().map(key).cmp(other.path.as_str().bytes().map(key));
        match (self.after.is_absent(), other.after.is_absent()) {
            (true, true) => by_path().reverse(),
            (false, false) => by_path(),
            (this_goes, other_goes) => other_goes.cmp(&this_goes),
        }
    }

    /// Puts writes in [`Self::order`], with one for each path.
    pub fn arrange(writes: &mut Vec<Self>) {
        writes.sort_by(Self::order);
        writes.dedup_by(|a, b| a.path.as_str() == b.path.as_str());
    }
}
