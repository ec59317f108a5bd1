//! A disposable cache from a file's stamp to its hash. It saves reading, and never authorises a write.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::digest::{Comparison, Digest};
use crate::base::paths;
use crate::base::platform::{self, Stamp};

const HEADER: &[u8] = b"ctrl-stamps 1\n";
const KEY_BYTES: usize = 40;
const RECORD_BYTES: usize = KEY_BYTES + 32;
const CHECKSUM_BYTES: usize = 32;
const SECOND: i64 = 1_000_000_000;

type Key = [u8; KEY_BYTES];
/// A key and its digest.
type Record = [u8; RECORD_BYTES];

pub(crate) struct Stamps {
    path: Utf8PathBuf,
    comparison: Comparison,
    /// The whole file, in which the records are sorted. So those of one folder lie close together.
    stored: Vec<u8>,
    used: Vec<AtomicBool>,
    learned: Mutex<HashMap<Key, Digest, foldhash::fast::RandomState>>,
    /// The file system's time before any file was read. A file that is not older could change
    /// again within the same tick, unseen.
    fence: OnceLock<Option<i64>>,
}

fn key(stamp: Stamp) -> Key {
    let fields = [stamp.device, stamp.inode, stamp.size, stamp.modified as u64, stamp.changed as u64];
    let mut key = [0; KEY_BYTES];
    key.copy_from_slice(fields.map(u64::to_be_bytes).as_flattened());
    key
}

impl Stamps {
    /// Loads the cache. One that is missing, damaged or of another version counts as empty.
    pub fn load(path: Utf8PathBuf, comparison: Comparison) -> Self {
        let stored = read_sound(&path).unwrap_or_default();
        let used = records(&stored).iter().map(|_| AtomicBool::default()).collect();
        Self { path, comparison, stored, used, learned: Mutex::default(), fence: OnceLock::new() }
    }

    pub fn comparison(&self) -> Comparison {
        self.comparison
    }

    /// The hash of the regular file at `path`, of which `metadata` has just been taken.
    pub fn digest(&self, path: &Utf8Path, metadata: &Metadata) -> io::Result<Digest> {
        self.digest_stamped(path, platform::stamp(metadata))
    }

    pub fn digest_stamped(&self, path: &Utf8Path, stamp: Stamp) -> io::Result<Digest> {
        let key = key(stamp);
        if let Some(digest) = self.cached(&key) {
            return Ok(digest);
        }
        let fence = *self.fence.get_or_init(|| self.file_system_time().ok());
        let digest = self.comparison.of_stream(fs_err::File::open(path)?, |_| Ok(()))?;
        // Whole seconds betray a coarse file system, whose tick may be two seconds.
        let tick = if stamp.changed % SECOND == 0 { 2 * SECOND } else { 0 };
        if fence.is_some_and(|fence| stamp.changed.max(stamp.modified) < fence - tick) {
            self.learned.lock().unwrap_or_else(PoisonError::into_inner).insert(key, digest);
        }
        Ok(digest)
    }

    fn cached(&self, key: &Key) -> Option<Digest> {
        let (records, file) = (records(&self.stored), device_and_inode(key));
        let at = records.partition_point(|record| device_and_inode(record) < file);
        if let Some(record) = records.get(at).filter(|record| record.starts_with(key)) {
            self.used[at].store(true, Ordering::Relaxed);
            return record.last_chunk().copied().map(Digest);
        }
        self.learned.lock().unwrap_or_else(PoisonError::into_inner).get(key).copied()
    }

    fn file_system_time(&self) -> io::Result<i64> {
        let folder = self.path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&self.path);
        Ok(platform::stamp(&paths::filesystem_now(folder)?).changed)
    }

    /// Stores what was used and learned, if anything was learned. A failure costs only time.
    pub fn save(&self) {
        let learned = self.learned.lock().unwrap_or_else(PoisonError::into_inner);
        if !learned.is_empty() {
            let _ = self.write(learned.iter());
        }
    }

    fn write<'a>(&self, learned: impl Iterator<Item = (&'a Key, &'a Digest)>) -> io::Result<()> {
        let old = records(&self.stored).iter().zip(&self.used);
        let used = old.filter(|(_, used)| used.load(Ordering::Relaxed));
        let mut kept: Vec<_> = used.map(|(record, _)| record.split_at(KEY_BYTES)).collect();
        kept.extend(learned.map(|(key, digest)| (&key[..], &digest.0[..])));
        kept.sort_unstable();
        let mut bytes = HEADER.to_vec();
        for (key, digest) in kept {
            bytes.extend(key);
            bytes.extend(digest);
        }
        bytes.extend(Digest::of(&bytes).0);
        fs_err::create_dir_all(paths::parent(&self.path))?;
        paths::write_private(&self.path, bytes)
    }
}

fn read_sound(path: &Utf8Path) -> Option<Vec<u8>> {
    let bytes = paths::read_limited(path, u64::MAX).ok()??;
    let (body, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
    (body.starts_with(HEADER) && Digest::of(body).0 == *checksum).then_some(bytes)
}

/// The records in a stored cache. The checksum at its end is too short to be taken for one.
fn records(stored: &[u8]) -> &[Record] {
    stored.get(HEADER.len()..).unwrap_or_default().as_chunks().0
}

/// The start of a key or record, as a number that sorts as its bytes do.
fn device_and_inode(bytes: &[u8]) -> u128 {
    bytes.first_chunk().copied().map_or(0, u128::from_be_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_run_knows_each_old_stamp_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let [cache, file] =
            ["cache", "file"].map(|name| Utf8Path::from_path(folder.path()).unwrap().join(name));
        let old = |inode| Stamp { device: inode % 3, inode, size: 1, modified: 1, changed: 1 };
        let inodes = || (0..600).map(|number| number * 77);
        let fresh = Stamp { changed: i64::MAX, ..old(1) };
        // Each run learns half, so the second must merge its own with those stored.
        for count in [300, 600] {
            let stamps = Stamps::load(cache.clone(), Comparison::Bytes);
            for stamp in inodes().take(count).map(old).chain([fresh]) {
                fs_err::write(&file, stamp.inode.to_string()).unwrap();
                stamps.digest_stamped(&file, stamp).unwrap();
            }
            stamps.save();
        }

        fs_err::write(&file, "read").unwrap();
        let stamps = Stamps::load(cache, Comparison::Bytes);
        let digest = |stamp| stamps.digest_stamped(&file, stamp).unwrap();
        assert!(inodes().all(|inode| digest(old(inode)) == Digest::of(inode.to_string())));
        for other in [fresh, old(78), Stamp { changed: 2, ..old(77) }, Stamp { size: 2, ..old(77) }] {
            assert_eq!(digest(other), Digest::of("read"));
        }
    }
}
