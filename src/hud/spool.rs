//! The file through which events reach the HUD: a line of JSON each.
//!
//! Producers append to `spool` under a shared lock. The HUD renames the file before it locks it,
//! so a producer that meets the lock opens the new file and never waits.

use std::fs::File;
use std::io::{self, Seek, Write};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::Event;

const VERSION: u32 = 1;
const CURRENT: &str = "spool";
/// Where a full spool goes while the HUD is down, in place of the one before.
const OLDER: &str = "spool.older";
const FULL: u64 = 16 << 20;
const ATTEMPTS: usize = 16;

#[derive(Deserialize, Serialize)]
struct Line<E> {
    version: u32,
    event: E,
}

pub(super) struct Writer {
    file: File,
    folder: Utf8PathBuf,
}

impl Writer {
    /// Fails if the folder is missing.
    pub fn open(folder: &Utf8Path) -> io::Result<Self> {
        for _ in 0..ATTEMPTS {
            if let Some(file) = open_unless_taken(&folder.join(CURRENT))? {
                return Ok(Self { file, folder: folder.to_owned() });
            }
        }
        Err(io::Error::other("the spool is locked"))
    }

    pub fn append(mut self, event: &Event) -> io::Result<()> {
        // One write keeps producers apart. The first newline ends a line that a full disk cut short.
        let line = format!("\n{}\n", serde_json::to_string(&Line { version: VERSION, event })?);
        self.file.write_all(line.as_bytes())?;
        // Only one producer's line crosses the mark.
        if self.file.stream_position()? % FULL < line.len() as u64 {
            drop(self.file);
            crate::paths::if_present(std::fs::rename(self.folder.join(CURRENT), self.folder.join(OLDER)))?;
        }
        Ok(())
    }
}

#[cfg(unix)]
fn open_unless_taken(path: &Utf8Path) -> io::Result<Option<File>> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    let file = File::options().append(true).create(true).mode(0o600).open(path)?;
    Ok((file.try_lock_shared().is_ok() && file.metadata()?.nlink() > 0).then_some(file))
}

/// A shared lock would forbid writing here. Instead, the file cannot be renamed while it is open.
#[cfg(windows)]
fn open_unless_taken(path: &Utf8Path) -> io::Result<Option<File>> {
    use std::os::windows::fs::OpenOptionsExt;

    const SHARE_READ_AND_WRITE: u32 = 3;
    File::options().append(true).create(true).share_mode(SHARE_READ_AND_WRITE).open(path).map(Some)
}
