//! What a whole file should hold.

use std::sync::Arc;

use camino::Utf8PathBuf;

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::Digest;
use crate::base::scope::Scope;
use crate::base::{codes, paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Only the execute bit is tracked. A private source makes a new copy private.
    Like {
        executable: bool,
        private: bool,
    },
    Exact(u32),
}

impl Mode {
    pub const PLAIN: Self = Self::executable_if(false);

    pub const fn executable_if(executable: bool) -> Self {
        Self::Like { executable, private: false }
    }

    /// The part of it that the ledger records.
    pub fn tracked(self) -> Self {
        match self {
            Self::Like { executable, .. } => Self::executable_if(executable),
            exact => exact,
        }
    }

    /// Whether a file with these permission bits is as declared.
    pub fn admits(self, bits: u32) -> bool {
        match self {
            Self::Like { executable, .. } => executable == (bits & 0o100 != 0),
            Self::Exact(exact) => exact == bits,
        }
    }

    /// The bits to write. A file that exists is never opened to anyone new.
    pub fn bits(self, existing: Option<u32>, umask: u32) -> u32 {
        match (self, existing) {
            (Self::Exact(bits), _) => bits,
            (Self::Like { private, .. }, Some(bits)) if self.admits(bits) && !private => bits,
            (Self::Like { executable, private }, _) => {
                let plain = existing.unwrap_or(!umask) & if private { 0o600 } else { 0o666 };
                if executable { plain | (plain & 0o444) >> 2 } else { plain }
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Memory(Arc<[u8]>),
    /// A file to stream from, with links resolved.
    Disk(Utf8PathBuf),
}

impl Data {
    pub fn read(&self, limit: u64) -> Result<Vec<u8>> {
        match self {
            Self::Memory(bytes) => Ok(bytes.to_vec()),
            Self::Disk(path) => paths::read_limited(path, limit)?
                .ok_or_else(|| Diagnostic::error(codes::IO, format!("{path} has vanished"))),
        }
    }
}

/// Cheap to clone, so that one rendering can go to many destinations.
#[derive(Clone, Debug)]
pub(crate) struct Content {
    /// Under the scope's comparison.
    pub digest: Digest,
    pub mode: Mode,
    pub data: Data,
}

impl Content {
    pub fn of(bytes: impl AsRef<[u8]>, scope: &Scope) -> Self {
        let bytes = bytes.as_ref();
        Self {
            digest: scope.comparison().of_bytes(bytes),
            mode: Mode::PLAIN,
            data: Data::Memory(bytes.into()),
        }
    }

    pub fn with_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }
}
