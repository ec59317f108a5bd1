//! The file in which a manifest's `guards` nodes reach the hook, which has no time to read a manifest.

use serde::Deserialize;

use super::{CUSTOM_GUARD, DEFAULT_GUARDS, Row};
use crate::base::client_files::Class;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, limits, paths};

/// Below the home, beside the script that the hooks call. Clients drop variables, and none moves this folder.
pub(crate) const SETTINGS_FILE: &str = ".local/libexec/ctrl-guards.json";
pub(crate) const VERSION: u64 = 1;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    version: u64,
    on: Vec<String>,
    /// Guards and rows.
    off: Vec<String>,
    pub rows: Vec<Row>,
    /// Those of the clients that the manifest defines.
    pub private_files: Vec<(Class, String)>,
}

impl Settings {
    /// What holds where the file is missing or unreadable, so that losing it switches nothing off.
    pub fn usual() -> Self {
        Self { version: VERSION, on: DEFAULT_GUARDS.map(str::to_owned).into(), ..Self::default() }
    }

    pub fn load(machine: &Machine) -> Result<Self> {
        let path = paths::join(&machine.home, SETTINGS_FILE);
        let Some(bytes) = paths::read_limited(&path, limits::MANIFEST_BYTES)? else {
            return Ok(Self::usual());
        };
        let damaged = |cause: String| {
            Diagnostic::error(codes::STATE_DAMAGED, format!("~/{SETTINGS_FILE} cannot be used: {cause}"))
                .hint("delete it and run `ctrl apply`")
        };
        let settings: Self = serde_json::from_str(&paths::decode(bytes, &path)?)
            .map_err(|error| damaged(error.to_string()))?;
        match settings.version {
            VERSION => Ok(settings),
            other => Err(damaged(format!("it has version {other}, and this ctrl reads {VERSION}"))),
        }
    }

    pub fn is_on(&self, guard: &str) -> bool {
        (guard == CUSTOM_GUARD || self.on.iter().any(|name| name == guard)) && !self.is_off(guard)
    }

    pub fn is_off(&self, name: &str) -> bool {
        self.off.iter().any(|off| off == name)
    }
}
