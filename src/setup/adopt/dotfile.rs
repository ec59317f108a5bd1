//! Any file or folder, as it is.

use camino::Utf8Path;

use super::Adoption;
use super::clients::Searched;
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::machine::Movable;
use crate::base::redact::Role;
use crate::base::{codes, paths};
use crate::engine::model::Mode;
use crate::engine::resource::merge;
use crate::services::secrets::file_scan;

impl Adoption<'_> {
    /// Adopts a path from the command line, unless it was part of the agent setup.
    pub(super) fn named_path(&mut self, path: &Utf8Path, searched: &Searched) -> Result<(), Failure> {
        let refused = |reason: &str, hint: &str| {
            Err(Diagnostic::error(codes::ADOPT_PATH, format!("{} {reason}", self.display_path(path)))
                .hint(hint)
                .into())
        };
        let own = [self.root(), &self.workspace.store.top, &self.workspace.machine.cache_folder()]
            .map(Utf8Path::to_owned);
        if !path.exists() && self.wanted.iter().any(|other| other.exists()) {
            // Another tool's list may name a file that it does not write on this machine.
            let message = format!("{} does not exist, and is left out", self.display_path(path));
            self.remarks.push(Diagnostic::warning(codes::ADOPT_PATH, message).hint("check its spelling"));
            return Ok(());
        } else if !path.exists() {
            return refused("does not exist", "name a file or folder of this home");
        }
        if own.iter().any(|own| paths::is_within(own, path) || paths::is_within(path, own)) {
            return refused(
                "overlaps ctrl's own folders",
                "name single files and folders; with no path, ctrl adopts the agent setup",
            );
        }
        let is_setup = searched.folders.iter().any(|folder| folder == path)
            || searched.places.iter().any(|place| paths::is_within(path, place));
        if !is_setup
            && searched.folders.iter().any(|folder| paths::is_within(folder, path) && folder.exists())
        {
            return refused(
                "holds a client's runtime state",
                "name the files and folders in it that are yours",
            );
        }
        let is_taken = self
            .taken
            .iter()
            .any(|taken| paths::is_within(&taken.from, path) || paths::is_within(path, &taken.from));
        let has_own_keys = !self.ledger.at(&self.display_path(path)).is_empty();
        if self.is_managed(path) || (is_setup && has_own_keys && !is_taken) {
            let note = Diagnostic::note(
                codes::ADOPT_MANAGED,
                format!("{} is ctrl's already", self.display_path(path)),
            );
            self.remarks.push(note.hint("`ctrl capture` takes an edit back to its source"));
        } else if !(is_setup || is_taken && self.is_in_tree(path)) {
            self.dotfile(&self.unmoved(path))?;
        } else if !is_taken {
            let note = Diagnostic::note(
                codes::ADOPT_NOTHING,
                format!("nothing was taken from {}", self.display_path(path)),
            );
            self.remarks.push(note.hint("a skill, or a folder of hooks, is adopted whole"));
        }
        Ok(())
    }

    /// How a manifest spells `path`: from its usual place, if a variable has moved that.
    pub(super) fn unmoved(&self, path: &Utf8Path) -> String {
        let machine = &self.machine;
        let usual = machine.movable().find_map(|Movable { usual, .. }| {
            Some(paths::join(
                &Utf8Path::new("~").join(&**usual),
                paths::below(path, &machine.in_home(usual))?,
            ))
        });
        usual.map_or_else(|| self.display_path(path), Into::into)
    }

    pub(super) fn dotfile(&mut self, written: &str) -> Result<(), Failure> {
        self.take_file(written, false)
    }

    /// Takes a file or folder. If it `is_needed` by something that has been chosen, it is no choice of its own.
    pub(super) fn take_file(&mut self, written: &str, is_needed: bool) -> Result<(), Failure> {
        let (path, from) = (self.at_home(written), self.verbatim(written));
        let is_taken = self.taken.iter().any(|taken| paths::is_within(&path, &taken.from));
        if is_taken || self.is_managed(&path) || (self.is_in_tree(&path) && !is_needed) {
            return Ok(());
        }
        let real = paths::resolve(&path)?;
        if let Some(inside) =
            paths::below(&real, self.root()).filter(|_| path.is_symlink() && !self.is_managed(&path))
        {
            if !is_needed && !self.offer("link", "", &path) {
                return Ok(());
            }
            self.took(&path, &[], &real);
            return self.declare("link", written, inside, "");
        }
        // Others write to it too, or some of it must stay behind.
        let is_shared =
            self.declaration.claims().any(|claim| claim.path == path && claim.desired.is_shared());
        let bytes = if path.is_file() { self.edits.bytes(&path)?.unwrap_or_default() } else { Vec::new() };
        let has_secret = !file_scan::in_content(&path, &bytes, &self.known_secrets).is_empty();
        let is_credentials = file_scan::secret_in(&path, b"", &[]).is_some();
        if (is_shared || has_secret) && !is_credentials && merge::format_of(&path).is_some() {
            return self.merge(written, None, &[], Role::Text);
        } else if is_shared {
            self.leave(written, "the manifest has a block in it; move your lines to a `block` of their own");
            return Ok(());
        }
        let Some(files) = self.read(&path)? else { return Ok(()) };
        let is_private =
            |file: &super::Original| matches!(file.mode, Mode::Like { private: true, executable: false });
        let mode = if files.iter().all(is_private) { r#" mode="600""# } else { "" };
        let to = self.root().join(&from);
        if self.fits(&path, &to, &files)?
            && (is_needed || self.offer(if path.is_dir() { "folder" } else { "file" }, "", &path))
            && self.copy(&path, &to, files)?
        {
            if !self.is_in_tree(&path) {
                self.declare(if path.is_dir() { "tree" } else { "file" }, written, &from, mode)?;
            }
            if path.is_symlink() {
                let message =
                    format!("{written} is a link to {}, and becomes a copy", self.display_path(&real));
                let hint =
                    "the two no longer change together; if they should, undo this and declare a `link`";
                self.remarks.push(Diagnostic::warning(codes::ADOPT_LINK, message).hint(hint));
            }
        }
        Ok(())
    }
}
