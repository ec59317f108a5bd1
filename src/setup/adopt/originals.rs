//! The originals that must go when ctrl writes the same thing elsewhere, since a client would have both.

use camino::Utf8Path;

use super::proof::Delivery;
use super::{Adoption, Original};
use crate::base::digest::Digest;
use crate::base::paths;
use crate::clients::{Client, Kind};
use crate::engine::model::{Desired, LedgerEntry, Slot, Snapshot};

impl Adoption<'_> {
    /// Whether the client is to get this item from fan-out, in the place of its original. The rehearsal checks that.
    pub(super) fn can_promise(&self, client: &Client, kind: Kind, name: &str) -> bool {
        !self.lessons.broken.contains(&Delivery::new(client, kind, name))
    }

    pub(super) fn promise(&mut self, client: &Client, kind: Kind, name: &str) {
        self.promises.push(Delivery::new(client, kind, name));
    }

    fn original_at(&self, path: &Utf8Path, slot: Slot, hash: Digest) -> LedgerEntry {
        LedgerEntry { found: true, adopted: true, ..LedgerEntry::new(self.display_path(path), slot, hash) }
    }

    pub(super) fn retire_part(&mut self, path: &Utf8Path, original: &Desired) {
        let Desired::Part(part) = original else { return };
        let entry = self.original_at(path, original.slot(), original.digest());
        self.originals.push(LedgerEntry { format: Some(part.format), ..entry });
    }

    /// Retires a file, a folder's files, or the link to either. Nothing is removed through a link.
    pub(super) fn retire(&mut self, top: &Utf8Path, files: &[Original]) {
        let home = &self.machine.home;
        let is_linked =
            |path: &Utf8Path| path.ancestors().take_while(|above| above != home).any(Utf8Path::is_symlink);
        if let Some(target) = paths::read_link(top).ok().filter(|_| !is_linked(paths::parent(top))) {
            return self.originals.push(self.original_at(top, Slot::Whole, Snapshot::link_digest(&target)));
        }
        for file in files {
            let path = paths::join(top, &file.name);
            if !is_linked(&path) {
                let entry = self.original_at(&path, Slot::Whole, Digest::of(&file.bytes));
                self.originals.push(LedgerEntry { mode: Some(file.mode.tracked()), ..entry });
            }
        }
    }
}
