//! Joins the clients' instruction files into the one that they will share.

use camino::{Utf8Path, Utf8PathBuf};

use super::clients::ClientPath;
use super::{Adoption, SHARED};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::digest::plain_text;
use crate::base::{codes, paths};
use crate::clients::Kind;
use crate::clients::formats::native::INSTRUCTIONS;
use crate::engine::fanout::only_for;
use crate::engine::workspace::edits::read_text;
use crate::engine::workspace::manifest_draft::line;
use crate::setup::library::import_path;
use crate::setup::sync::OVERLAY;
use crate::syntax::markdown::text::mentions;

impl Adoption<'_> {
    /// Adopts an instruction file. The first goes to every client; one that differs from it stays its own client's.
    pub(super) fn instructions(&mut self, place: &ClientPath, places: &[ClientPath]) -> Result<(), Failure> {
        let Some(file) = self.read(&place.path)?.and_then(|mut files| files.pop()) else { return Ok(()) };
        let saved = paths::decode(file.bytes, self.display_path(&place.path))?;
        let (text, to) = (plain_text(&saved), self.root().join(SHARED).join(INSTRUCTIONS));
        let in_repository = plain_text(&self.edits.text(&to)?);
        // Other machines have these instructions, so what this one adds to them stays on it.
        let is_local = self.has_followers && read_text(&to)?.is_some_and(|text| !text.trim().is_empty());
        let to = if is_local { self.at_home(OVERLAY) } else { to };
        let local = if is_local { plain_text(&self.edits.text(&to)?) } else { String::new() };
        let earlier = if local.is_empty() { in_repository } else { format!("{in_repository}\n{local}") };
        let real = paths::resolve(&place.path)?;
        let is_other = |path: &Utf8Path| {
            places.iter().any(|other| other.kind == Kind::Instructions && other.path == path)
        };
        // An import of another client's file would come back as fan-out's own output.
        let is_own =
            |line: &&str| !(line.trim().starts_with('@') && is_other(&self.imported(place, line.trim())));
        let own: String = text.split_inclusive('\n').filter(is_own).collect();
        let seen = only_for(&earlier, place.client.name());
        let is_there = format!("\n{seen}\n").contains(&format!("\n{}\n", own.trim_matches('\n')));
        if !own.trim().is_empty() && !is_there {
            let rest = own.strip_prefix(&seen).unwrap_or(&own).trim_matches('\n');
            if is_local {
                self.use_overlay(place);
            }
            if earlier.trim().is_empty() {
                self.edits.put(to.clone(), if own == text { saved } else { own.clone() }, None);
            } else if place.client.is_native() || self.is_imported(&real, places)? {
                self.edits.append(&to, &format!("\n{rest}"), None)?;
            } else {
                self.edits.append(
                    &to,
                    &format!("\n<!-- ctrl:only {} -->\n{rest}\n<!-- ctrl:end -->", place.client.name()),
                    None,
                )?;
            }
        }
        self.took(&place.path, &[], &to);
        for span in mentions(&own) {
            self.companion(&self.imported(place, &own[span]), place)?;
        }
        Ok(())
    }

    fn use_overlay(&mut self, place: &ClientPath) {
        let mut reads = self.declaration.units.iter().flat_map(|unit| &unit.lowered.reads.all);
        if !reads.any(|read| read.path == self.at_home(OVERLAY)) {
            self.fanout_children.push(line("overlay", [OVERLAY]));
        }
        let message =
            format!("what {} adds to the repository's instructions stays on this machine", place.written);
        let hint =
            format!("it is in {OVERLAY}; move it to {SHARED}/{INSTRUCTIONS} to give it to every machine");
        self.remarks.push(Diagnostic::note(codes::BOOTSTRAP_OVERLAY, message).hint(hint));
    }

    fn imported(&self, place: &ClientPath, mention: &str) -> Utf8PathBuf {
        paths::normalize(
            &paths::parent(&place.path).join(self.workspace.machine.expand(&import_path(mention))),
        )
    }

    /// Whether Claude Code's instructions import this file.
    fn is_imported(&self, real: &Utf8Path, places: &[ClientPath]) -> Result<bool> {
        let Some(native) =
            places.iter().find(|place| place.kind == Kind::Instructions && place.client.is_native())
        else {
            return Ok(false);
        };
        let text = read_text(&native.path)?.unwrap_or_default();
        Ok(mentions(&text).into_iter().any(|span| self.imported(native, &text[span]) == real))
    }
}
