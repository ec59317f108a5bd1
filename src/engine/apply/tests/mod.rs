//! Transactions under failure, and plans under random use, in a scratch home.

mod faults;
mod sequences;

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::machine::Machine;
use crate::engine::model::Snapshot;
use crate::engine::workspace::Workspace;

type Listing = BTreeMap<Utf8PathBuf, Snapshot>;

struct Home {
    _folder: tempfile::TempDir,
    path: Utf8PathBuf,
    workspace: Workspace,
}

impl Home {
    fn new(manifest_name: &str) -> Self {
        // Flushing is most of a transaction's time, and costs nothing in memory.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let machine = Machine::new(folder.path(), folder.path(), [], std::time::UNIX_EPOCH).unwrap();
        let path = machine.home.clone();
        let workspace = Workspace::at(machine, &path.join("src").join(manifest_name)).unwrap();
        Self { _folder: folder, path, workspace }
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path.join(name)).ok()
    }

    /// Every path but ctrl's state and cache. A folder is listed without its children.
    fn listing(&self) -> Listing {
        fn flatten(path: &Utf8Path, snapshot: Snapshot, into: &mut Listing) {
            let Snapshot::Folder { mode, children } = snapshot else {
                return drop(into.insert(path.into(), snapshot));
            };
            into.insert(path.into(), Snapshot::empty_folder(mode));
            children.into_iter().for_each(|(name, child)| flatten(&path.join(name), child, into));
        }
        let mut listing = BTreeMap::new();
        flatten("".into(), Snapshot::take(&self.path).unwrap(), &mut listing);
        listing.retain(|path, _| !path.starts_with(".local") && !path.starts_with(".cache"));
        listing
    }
}
