//! A disposable cache from a file's stamp to its hash. It saves reading, and never authorises a write.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::NamedTempFile;

use crate::digest::{Comparison, Digest};
use crate::paths;
use crate::platform::{self, Stamp};

const HEADER: &[u8] = b"ctrl-stamps 1\n";
const KEY_BYTES: usize = 40;
const RECORD_BYTES: usize = KEY_BYTES + 32;
const CHECKSUM_BYTES: usize = 32;
const SECOND: i64 = 1_000_000_000;

type Key = [u8; KEY_BYTES];

pub(crate) struct Stamps {
    path: Utf8PathBuf,
    comparison: Comparison,
    /// Records of a key and its digest, one after the other.
    records: Vec<u8>,
    /// From an inode to its record.
    index: HashMap<[u8; 16], usize, foldhash::fast::RandomState>,
    used: Vec<AtomicBool>,
    learned: Mutex<HashMap<Key, Digest, foldhash::fast::RandomState>>,
    /// The file system's time before any file was read. A file that is not older could change
    /// again within the same tick, unseen.
    fence: OnceLock<Option<i64>>,
}

fn key(stamp: Stamp) -> Key {
    let fields = [stamp.device, stamp.inode, stamp.size, stamp.modified as u64, stamp.changed as u64];
    let mut key = [0; KEY_BYTES];
    key.copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
    key
}

impl Stamps {
    /// A cache that is missing, damaged or of another version is an empty one.
    pub fn load(path: Utf8PathBuf, comparison: Comparison) -> Self {
        let records = read_records(&path).unwrap_or_default();
        let inodes = records.chunks_exact(RECORD_BYTES).filter_map(|record| record.first_chunk().copied());
        let count = records.len() / RECORD_BYTES;
        let mut index = HashMap::with_capacity_and_hasher(count, Default::default());
        index.extend(inodes.zip(0..));
        let used = std::iter::repeat_with(AtomicBool::default).take(count).collect();
        Self { path, comparison, records, index, used, learned: Mutex::default(), fence: OnceLock::new() }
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
        if let Some(&at) = self.index.get(key.first_chunk::<16>()?) {
            let record = &self.records[at * RECORD_BYTES..][..RECORD_BYTES];
            if record.starts_with(key) {
                self.used[at].store(true, Ordering::Relaxed);
                return record.last_chunk().copied().map(Digest);
            }
        }
        self.learned.lock().unwrap_or_else(PoisonError::into_inner).get(key).copied()
    }

    fn file_system_time(&self) -> io::Result<i64> {
        let folder = self.path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&self.path);
        Ok(platform::stamp(&paths::newborn(folder)?).changed)
    }

    /// Stores what was used and learned, if anything was learned. A failure costs only time.
    pub fn save(&self) {
        let learned = self.learned.lock().unwrap_or_else(PoisonError::into_inner);
        if !learned.is_empty() {
            let _ = self.write(learned.iter());
        }
    }

    fn write<'a>(&self, learned: impl Iterator<Item = (&'a Key, &'a Digest)>) -> io::Result<()> {
        let mut bytes = HEADER.to_vec();
        for (record, used) in self.records.chunks_exact(RECORD_BYTES).zip(&self.used) {
            if used.load(Ordering::Relaxed) {
                bytes.extend(record);
            }
        }
        for (key, digest) in learned {
            bytes.extend(key);
            bytes.extend(digest.0);
        }
        bytes.extend(Digest::of(&bytes).0);
        let folder = paths::parent(&self.path);
        fs_err::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&bytes)?;
        file.persist(&self.path)?;
        Ok(())
    }
}

fn read_records(path: &Utf8Path) -> Option<Vec<u8>> {
    let mut bytes = paths::read_limited(path, u64::MAX).ok()??;
    let (body, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
    if !body.starts_with(HEADER) || Digest::of(body).0 != *checksum {
        return None;
    }
    bytes.truncate(body.len());
    bytes.drain(..HEADER.len());
    Some(bytes)
}
