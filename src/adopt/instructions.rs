//! Joins the clients' instruction files into the one that they will share.

use camino::{Utf8Path, Utf8PathBuf};

use super::clients::Place;
use super::{Adoption, SHARED};
use crate::diagnostic::{Failure, Result};
use crate::digest::plain_text;
use crate::fanout::markdown::mentions;
use crate::fanout::{Kind, only_for};
use crate::fleet::edits::read_text;
use crate::library::import_path;
use crate::paths;

impl Adoption<'_> {
    /// The first text goes to every client. One that differs from it stays its own client's.
    pub(super) fn instructions(&mut self, place: &Place, places: &[Place]) -> Result<(), Failure> {
        let Some(file) = self.read(&place.path)?.and_then(|mut files| files.pop()) else { return Ok(()) };
        let saved = paths::decode(file.bytes, self.spell(&place.path))?;
        let (text, to) = (plain_text(&saved), self.root().join(SHARED).join("CLAUDE.md"));
        let earlier = plain_text(&self.edits.text(&to)?);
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

    fn imported(&self, place: &Place, mention: &str) -> Utf8PathBuf {
        paths::normalize(
            &paths::parent(&place.path).join(self.workspace.machine.expand(&import_path(mention))),
        )
    }

    /// Whether Claude Code's instructions import this file.
    fn is_imported(&self, real: &Utf8Path, places: &[Place]) -> Result<bool> {
        let Some(native) =
            places.iter().find(|place| place.kind == Kind::Instructions && place.client.is_native())
        else {
            return Ok(false);
        };
        let text = read_text(&native.path)?.unwrap_or_default();
        Ok(mentions(&text).into_iter().any(|span| self.imported(native, &text[span]) == real))
    }
}
