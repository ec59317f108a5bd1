//! What a hook remembers between its calls in one conversation.

use camino::Utf8PathBuf;
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::Event;
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::paths;

const VERSION: u32 = 1;
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(super) struct Notes {
    version: u32,
    /// The highest fill that was warned of, in percent.
    pub warned: u64,
    /// The context window in tokens, which clients send with some events only.
    pub window: Option<u64>,
    /// Refusals to stop since the checks last passed.
    pub refusals: u32,
}

pub(super) struct Session {
    file: Utf8PathBuf,
    saved: Notes,
    pub notes: Notes,
}

impl Session {
    /// A file for each hook, since a client runs them side by side.
    pub fn open(hook: &str, event: &Event, machine: &Machine) -> Self {
        let id = blake3::hash(event.session().as_bytes()).to_hex();
        let file = machine.cache_folder().join(format!("sessions/{}.{hook}.json", &id[..32]));
        let stored = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice::<Notes>(&bytes).ok());
        let notes = stored
            .filter(|notes| notes.version == VERSION)
            .unwrap_or(Notes { version: VERSION, ..Notes::default() });
        Self { file, saved: notes, notes }
    }

    #[expect(clippy::disallowed_methods, reason = "a session's notes")]
    pub fn save(self, machine: &Machine) -> Result<()> {
        if self.notes == self.saved {
            return Ok(());
        }
        let folder = paths::parent(&self.file);
        fs_err::create_dir_all(folder)?;
        for entry in fs_err::read_dir(folder)?.flatten() {
            if entry.metadata().is_ok_and(|found| machine.is_older(&found, KEPT_FOR)) {
                paths::if_present(fs_err::remove_file(entry.path()))?;
            }
        }
        Ok(fs_err::write(&self.file, serde_json::to_vec(&self.notes).map_err(std::io::Error::from)?)?)
    }
}
