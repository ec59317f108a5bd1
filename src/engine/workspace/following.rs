//! Which manifest a home follows, and the profile and variables that it remembers.

use camino::Utf8Path;

use super::{Options, Workspace};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::Digest;
use crate::base::{codes, git, limits, paths};
use crate::engine::state::{About, Followed, Ledger};

impl Workspace {
    /// What is remembered once these options are applied. Warns if the home follows another manifest.
    pub(super) fn remember(
        &self,
        ledger: &mut Ledger,
        options: &Options,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<About> {
        let mut about = ledger.about.clone();
        if self.scope.is_project {
            if options.profile.is_some() || !options.vars.is_empty() {
                self.scope.require_home(if options.vars.is_empty() { "--profile" } else { "--var" })?;
            }
            return Ok(about);
        }
        let manifest = &self.scope.manifest;
        match about.follows.take() {
            Some(followed) if followed.manifest == *manifest => about.follows = Some(followed),
            Some(followed) if self.is_moved(&followed)? => {
                self.rebase(ledger, paths::parent(&followed.manifest));
                about.follows = Some(Followed { manifest: manifest.clone(), ..followed });
            }
            Some(followed) => {
                about = About::default();
                if !options.switch {
                    let message =
                        format!("this home follows {}", self.scope.display_path(&followed.manifest));
                    let hint = "`ctrl apply --switch` follows this one instead, and removes what only the other declares";
                    warnings.push(Diagnostic::warning(codes::PLAN_OTHER_MANIFEST, message).hint(hint));
                }
            }
            None => {}
        }
        about.follows.get_or_insert_with(|| Followed {
            manifest: manifest.clone(),
            hash: None,
            first_commit: None,
        });
        if options.reset_vars {
            about.vars.clear();
        }
        about.vars.extend(options.vars.clone());
        about.profile = options.profile.clone().unwrap_or(about.profile);
        Ok(about)
    }

    fn is_moved(&self, followed: &Followed) -> Result<bool> {
        if followed.manifest.exists() {
            // The old place may now be a link to the new one.
            return Ok(paths::resolve(&followed.manifest)? == self.scope.manifest);
        }
        let bytes = paths::read_limited(&self.scope.manifest, limits::MANIFEST_BYTES)?;
        let has_same_history = || followed.first_commit == git::first_commit(&self.machine, &self.scope.root);
        Ok(bytes.map(Digest::of) == followed.hash || (followed.first_commit.is_some() && has_same_history()))
    }

    /// Updates the ledger's destinations under `@root/` after the checkout has moved from `old_root`.
    fn rebase(&self, ledger: &mut Ledger, old_root: &Utf8Path) {
        if old_root.exists() {
            return;
        }
        for entry in &mut ledger.entries {
            if let Some(rest) = paths::below(&self.scope.stored_path(&entry.path), old_root) {
                entry.path = self.scope.display_path(&paths::join(&self.scope.root, rest));
            }
        }
        ledger.sort();
    }
}
