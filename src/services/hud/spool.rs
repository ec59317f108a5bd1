//! The file through which events reach the HUD: a line of JSON each.
//!
//! Producers append to `spool` under a shared lock. The HUD renames the file before it locks it,
//! so a producer that meets the lock opens the new file and never waits.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::Event;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths, platform};

const VERSION: u32 = 1;
pub(super) const CURRENT: &str = "spool";
/// Where a full spool goes while the HUD is down, in place of the one before.
const OLDER: &str = "spool.older";
/// The spool that the HUD is reading.
const TAKEN: &str = "spool.taken";
pub(super) const FULL: u64 = 16 << 20;
const ATTEMPTS: usize = 16;
const BATCH_BYTES: u64 = 256 << 10;

#[derive(Deserialize, Serialize)]
struct Line<E> {
    version: u32,
    event: E,
}

/// The event of a line, if that is whole and of this version.
pub(super) fn event_in(line: &[u8]) -> Option<Event> {
    serde_json::from_slice::<Line<Event>>(line)
        .ok()
        .filter(|line| line.version == VERSION)
        .map(|line| line.event)
}

/// The events that the HUD has yet to take in, and some that it has.
pub(super) fn waiting(folder: &Utf8Path) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for name in [TAKEN, OLDER, CURRENT] {
        let bytes = paths::if_present(fs_err::read(folder.join(name)))?.unwrap_or_default();
        events.extend(bytes.split(|byte| *byte == b'\n').filter_map(event_in));
    }
    Ok(events)
}

pub(super) struct SpoolWriter {
    file: File,
    folder: Utf8PathBuf,
}

impl SpoolWriter {
    /// Fails if the folder is missing.
    pub fn open(folder: &Utf8Path) -> io::Result<Self> {
        for _ in 0..ATTEMPTS {
            if let Some(file) = platform::open_to_append(&folder.join(CURRENT))? {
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
            paths::if_present(std::fs::rename(self.folder.join(CURRENT), self.folder.join(OLDER)))?;
        }
        Ok(())
    }
}

/// The events of a spool that no producer can add to any more.
pub(super) struct SpoolReader {
    lines: BufReader<File>,
    path: Utf8PathBuf,
    /// How far it has been read.
    pub offset: u64,
    pub damaged_lines: usize,
}

impl SpoolReader {
    /// Takes the oldest spool, unless the last one is unfinished. `rewind` is called before a new one is taken.
    pub fn take(folder: &Utf8Path, rewind: impl FnOnce() -> Result<()>) -> Result<Option<Self>> {
        let path = folder.join(TAKEN);
        if !path.exists() {
            let mut waiting = [OLDER, CURRENT].into_iter().map(|name| folder.join(name));
            let Some(oldest) = waiting.find(|path| path.exists()) else { return Ok(None) };
            rewind()?;
            match fs_err::rename(oldest, &path) {
                // A producer has it open.
                Err(_) if !platform::RENAMES_OPEN_FILES => return Ok(None),
                renamed => renamed?,
            }
        }
        let file = fs_err::File::open(&path)?.into_file();
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { lines: BufReader::new(file), path, offset: 0, damaged_lines: 0 })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn skip_to(&mut self, offset: u64) -> Result<()> {
        self.offset = self.lines.seek(SeekFrom::Start(offset))?;
        Ok(())
    }

    /// The next few events; none at the end.
    pub fn batch(&mut self) -> Result<Vec<Event>> {
        let (start, mut events, mut line) = (self.offset, Vec::new(), Vec::new());
        while events.is_empty() || self.offset - start < BATCH_BYTES {
            line.clear();
            if self.lines.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            self.offset += line.len() as u64;
            if !line.trim_ascii().is_empty() {
                events.extend(self.parse(&line)?);
            }
        }
        Ok(events)
    }

    fn parse(&mut self, line: &[u8]) -> Result<Option<Event>> {
        if let Some(event) = event_in(line) {
            return Ok(Some(event));
        }
        if serde_json::from_slice(line).is_ok_and(|line: Line<Option<IgnoredAny>>| line.version > VERSION) {
            let message = format!("{} holds events from a newer ctrl", self.path);
            return Err(Diagnostic::error(codes::HUD_VERSION, message)
                .hint("run `ctrl hud restart` with that ctrl, or delete the file"));
        }
        self.damaged_lines += 1;
        Ok(None)
    }

    /// The file goes while it is still locked, so a late producer finds it either locked or unlinked.
    pub fn finish(self) -> Result<()> {
        Ok(fs_err::remove_file(&self.path)?)
    }
}
