//! Remembers the text that a patch takes away, to notice when upstream changes it.

use camino::Utf8PathBuf;

use super::Remotes;
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;

/// A section that is no longer as it was when it was patched.
pub(crate) struct ChangedSection {
    pub skill: String,
    pub heading: String,
    /// `None` if this machine has never seen it.
    pub before: Option<String>,
    pub after: String,
}

impl Remotes<'_> {
    fn section(&self, hash: Digest) -> Utf8PathBuf {
        self.cache().join("sections").join(hash.short())
    }

    /// Locks a section's text if it is new. False if the lock has another.
    pub fn pin(&self, skill: &str, heading: &str, text: &str) -> Result<bool> {
        let hash = Digest::of(text);
        let pinned = self.with_lock(|lock| {
            let pin = lock.patches.entry(skill.to_owned()).or_default().entry(heading.to_owned());
            let pin = pin.or_insert(hash);
            std::mem::replace(pin, if self.request.accepts_patches { hash } else { *pin })
        })?;
        let copy = self.section(hash);
        if !copy.exists() {
            // The copy only serves a later diff.
            let _ = fs_err::create_dir_all(crate::base::paths::parent(&copy)).and(fs_err::write(&copy, text));
        }
        let moved = &mut self.resolved().moved;
        if pinned != hash && !moved.iter().any(|moved| moved.skill == skill && moved.heading == heading) {
            let before =
                fs_err::read_to_string(self.section(pinned)).ok().filter(|old| Digest::of(old) == pinned);
            let (skill, heading, after) = (skill.to_owned(), heading.to_owned(), text.to_owned());
            moved.push(ChangedSection { skill, heading, before, after });
        }
        Ok(pinned == hash || self.request.accepts_patches)
    }
}
