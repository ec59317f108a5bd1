//! Keeps what a file has beside its bytes: owner, ACL, extended attributes, hard links, and being a mount.
//!
//! A new file is given the old one's attributes and renamed over it. Where that would lose something, the old
//! file is edited in place.

use std::fs::File;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::stage::Stager;
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::base::platform::{self, Attributes, Rename};
use crate::base::scope::Scope;
use crate::engine::model::Snapshot;
use crate::engine::state::read_versioned;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    version: u64,
    attributes: Attributes,
}

/// How a file was replaced.
#[derive(PartialEq)]
pub(super) enum Replaced {
    /// The old file is under the temporary name now.
    Exchanged,
    InPlace,
    /// Someone else has removed it.
    Vanished,
}

impl Stager<'_> {
    /// Gives the file at `path` the bytes of `temporary`, and `mode`. With `in_place` its other names get them too.
    pub fn replace_file(
        &self,
        temporary: &Utf8Path,
        path: &Utf8Path,
        mode: u32,
        in_place: bool,
    ) -> Result<Replaced> {
        let is_carried = !in_place && platform::copy_attributes(path, temporary).is_ok();
        // A file that this user may not write to can still be replaced.
        if is_carried || File::options().write(true).open(path).is_err() {
            self.disk.step("set the mode of", path, || platform::set_mode(temporary, mode))?;
            let exchange = || match platform::rename(temporary, path, Rename::Exchange) {
                Ok(()) => Ok(Some(Replaced::Exchanged)),
                Err(error) if paths::is_absent(&error) => Ok(Some(Replaced::Vanished)),
                // A mount cannot be renamed.
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => Ok(None),
                Err(error) => Err(error),
            };
            if let Some(replaced) = self.disk.step("replace", path, exchange)? {
                return Ok(replaced);
            }
        }
        self.overwrite(temporary, path)?;
        if platform::mode(&fs_err::metadata(path)?) != mode {
            self.disk.step("set the mode of", path, || platform::set_mode(path, mode))?;
        }
        Ok(Replaced::InPlace)
    }

    /// Copies `from` over the start of `path`, and only then cuts off the rest, so that [`is_torn`] can tell.
    pub fn overwrite(&self, from: &Utf8Path, path: &Utf8Path) -> Result<()> {
        let mut file = self.disk.step("open", path, || File::options().write(true).open(path))?;
        let length = self.disk.step("write", path, || io::copy(&mut File::open(from)?, &mut file))?;
        self.disk.step("write", path, || file.set_len(length).and_then(|()| file.sync_all()))
    }

    /// Stores the attributes of the files in `before`, which is about to leave `path`, where they have any.
    pub fn save_attributes(&self, scope: &Scope, path: &Utf8Path, before: &Snapshot) -> Result<()> {
        for (file, _) in before.files(path) {
            let Ok(attributes) = platform::attributes(&file) else { continue };
            // The system labels every file anew.
            let has_own = attributes.extended.keys().any(|name| !name.starts_with("security."));
            if has_own || attributes.owner != platform::usual_owner() {
                let saved = serde_json::to_vec(&Saved { version: VERSION, attributes }).unwrap_or_default();
                self.disk.write_private(
                    &self.store.top,
                    &self.store.attributes(&scope.display_path(&file)),
                    &saved,
                )?;
            }
        }
        Ok(())
    }

    /// Gives the files of `snapshot`, built at `temporary`, the attributes that they had at `path`.
    pub fn restore_attributes(
        &self,
        scope: &Scope,
        [temporary, path]: [&Utf8Path; 2],
        snapshot: &Snapshot,
    ) -> Result<()> {
        let files = |top| snapshot.files(top).into_iter().map(|(file, _): (Utf8PathBuf, _)| file);
        for (built, file) in files(temporary).zip(files(path)) {
            if let Some(saved) =
                read_versioned::<Saved>(&self.store.attributes(&scope.display_path(&file)), VERSION)?
            {
                let mode = platform::mode(&fs_err::metadata(&built)?);
                // Its bytes come back even if this user may not give it away.
                let _ = platform::set_attributes(&built, &saved.attributes);
                platform::set_mode(&built, mode)?;
            }
        }
        Ok(())
    }
}

/// Whether `found` is the start of `new` and the rest of `old`, as an edit in place leaves it when it is cut short.
pub(super) fn is_torn(found: &[u8], old: &[u8], new: &[u8]) -> bool {
    let written = found.iter().zip(new).take_while(|(a, b)| a == b).count();
    found != old
        && found != new
        && found.len() >= old.len()
        && found[written..] == old[written.min(old.len())..]
}
