//! A skill that one machine has deleted, and another has added a file to, is still wanted.
//!
//! Git sees no conflict there. It would leave the new file in a folder that is no skill, and so in no client.

use camino::{Utf8Path, Utf8PathBuf};

use super::repository::{Repository, Upstream};
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::engine::fanout::SKILL;

impl Repository<'_> {
    /// The folders of the skills that `side` has deleted since it parted from `other`. Unrelated histories give none.
    fn deleted_skills(&self, side: &str, other: &str) -> Vec<Utf8PathBuf> {
        let deleted = self.differing(&["--find-renames", "--diff-filter=D", &format!("{other}...{side}")]);
        let skills = deleted.into_iter().flatten().filter(|file| file.file_name() == Some(SKILL));
        skills.map(|file| paths::parent(&file).to_owned()).collect()
    }

    /// Whether a skill is deleted on one side and changed on the other, with this machine's part not yet committed.
    pub fn may_split_skill(&self, upstream: &Upstream) -> bool {
        let theirs = self.incoming_files(upstream);
        let Some(tip) = upstream.tip.as_deref().filter(|_| !theirs.is_empty()) else { return false };
        let ours: Vec<_> = self.changed().into_iter().flatten().map(|name| self.root.join(name)).collect();
        let touch = |files: &[Utf8PathBuf], folder: &Utf8Path| {
            files.iter().any(|file| paths::is_within(file, folder))
        };
        let mut deleted_here = ours.iter().filter(|file| file.file_name() == Some(SKILL) && !file.exists());
        deleted_here.any(|file| touch(&theirs, paths::parent(file)))
            || (!ours.is_empty()
                && self.deleted_skills(tip, "HEAD").iter().any(|folder| touch(&ours, folder)))
    }

    /// In a merge with `tip`, brings each such skill back whole.
    pub(super) fn keep_grown_skills(&self, tip: &str) -> Result<()> {
        for (deleter, keeper) in [("HEAD", tip), (tip, "HEAD")] {
            for folder in self.deleted_skills(deleter, keeper) {
                let added =
                    self.differing(&["--no-renames", "--diff-filter=A", &format!("{deleter}...{keeper}")])?;
                if folder != self.root && added.iter().any(|file| paths::is_within(file, &folder)) {
                    self.git(&["--literal-pathspecs", "checkout", "--quiet", keeper, "--", folder.as_str()])?;
                }
            }
        }
        Ok(())
    }
}
