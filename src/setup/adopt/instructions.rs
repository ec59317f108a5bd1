//! Joins the clients' instruction files into the one that they will share.

use camino::{Utf8Path, Utf8PathBuf};

use super::clients::ClientPath;
use super::proof::Delivery;
use super::weave::weave;
use super::{Adoption, SHARED};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::digest::plain_text;
use crate::base::{codes, paths};
use crate::clients::formats::native::INSTRUCTIONS;
use crate::clients::{Client, Kind};
use crate::engine::fanout::only_for;
use crate::engine::source::git::trust::words;
use crate::engine::workspace::edits::read_text;
use crate::engine::workspace::manifest_draft::line;
use crate::setup::library::import_path;
use crate::setup::sync::OVERLAY;
use crate::syntax::markdown::overlap::{Said, remainder};
use crate::syntax::markdown::text::mentions;

impl Adoption<'_> {
    /// Adopts an instruction file. The first goes to every client; one that differs from it stays its own client's.
    pub(super) fn instructions(&mut self, place: &ClientPath, places: &[ClientPath]) -> Result<(), Failure> {
        let Some(file) = self.read(&place.path)?.and_then(|mut files| files.pop()) else { return Ok(()) };
        if !self.offer(Kind::Instructions.noun(), "", &place.path) {
            return Ok(());
        }
        let saved = paths::decode(file.bytes, self.display_path(&place.path))?;
        let saved = self.with_portable_imports(saved, place, places);
        let (text, to) = (plain_text(&saved), self.root().join(SHARED).join(INSTRUCTIONS));
        let in_repository = plain_text(&self.edits.text(&to)?);
        // Other machines have these instructions, so what this one adds to them stays on it.
        let is_local = read_text(&to)?.is_some_and(|text| !text.trim().is_empty()) && self.has_followers();
        let to = if is_local { self.at_home(OVERLAY) } else { to };
        let local = if is_local { plain_text(&self.edits.text(&to)?) } else { String::new() };
        let earlier = if local.is_empty() { in_repository } else { format!("{in_repository}\n{local}") };
        let real = paths::resolve(&place.path)?;
        let is_other = |path: &Utf8Path| {
            places.iter().any(|other| other.kind == Kind::Instructions && other.path == path)
        };
        // An import of another client's file would come back as fan-out's own output.
        let is_own = |line: &&str| {
            !(line.trim().starts_with('@') && is_other(&self.imported_by(&place.path, line.trim())))
        };
        let own: String = text.split_inclusive('\n').filter(is_own).collect();
        // A client that follows no imports has their text pasted in, and would now get it a second time.
        let imported = Said::of(&self.imported_text);
        let own = if imported.overlaps(&Said::of(&own)) { remainder(&own, &[&imported]) } else { own };
        let seen = only_for(&earlier, place.client.name());
        let is_there = format!("\n{seen}\n").contains(&format!("\n{}\n", own.trim_matches('\n')));
        if !own.trim().is_empty() && !is_there {
            let (said, is_for_all) =
                (Said::of(&own), place.client.is_native() || self.is_imported(&real, places)?);
            let known = Said::of(&seen);
            let rest = if known.overlaps(&said) { remainder(&own, &[&known]) } else { own.clone() };
            let rest = own.strip_prefix(&seen).unwrap_or(&rest).trim_matches('\n');
            let is_near = !is_local && !is_for_all && Said::of(&earlier).overlaps(&said);
            if is_local && !rest.is_empty() {
                self.use_overlay(place);
            }
            if earlier.trim().is_empty() {
                self.edits.put(to.clone(), if own == text { saved } else { own.clone() }, None);
            } else if let Some(woven) = is_near.then(|| weave(&earlier, &own, place.client.name())).flatten()
            {
                let newline = if self.edits.text(&to)?.contains("\r\n") { "\r\n" } else { "\n" };
                self.edits.put(to.clone(), woven.replace('\n', newline), None);
            } else if rest.is_empty() {
            } else if is_for_all {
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
        self.imports(&place.path, &own)
    }

    /// Takes the files that a text imports or points to, and those that they do.
    fn imports(&mut self, file: &Utf8Path, text: &str) -> Result<(), Failure> {
        for span in mentions(text) {
            let path = self.imported_by(file, &text[span]);
            if let Some(inner) = self.companion(&path, true)? {
                self.imported_text += &format!("\n{inner}");
                self.imports(&path, &inner)?;
            }
        }
        // The model reads a page of the client's folder that it is told to. Runtime state lies deeper.
        for path in words(text)
            .filter_map(|word| self.in_this_home(word.trim_end_matches(['.', ',', ':'])))
            .collect::<Vec<_>>()
        {
            let is_near_top =
                |top: Utf8PathBuf| paths::parent(&path) == top || paths::parent(paths::parent(&path)) == top;
            if path.extension() == Some("md") && self.client_folder_of(&path).is_some_and(is_near_top) {
                self.companion(&path, true)?;
            }
        }
        Ok(())
    }

    /// `text` with imports that lead to the same files from the shared instructions, on any machine.
    fn with_portable_imports(&self, mut text: String, place: &ClientPath, places: &[ClientPath]) -> String {
        let native = places.iter().find(|place| place.kind == Kind::Instructions && place.client.is_native());
        for span in mentions(&text).into_iter().rev() {
            let mention = &text[span.clone()];
            let (path, content) =
                (self.imported_by(&place.path, mention), |path: &Utf8Path| read_text(path).ok().flatten());
            let is_elsewhere = native
                .is_some_and(|native| content(&self.imported_by(&native.path, mention)) != content(&path));
            if (is_elsewhere && path.is_file()) || mention.starts_with(&format!("@{}/", self.machine.home)) {
                let anchor = mention.find('#').map_or("", |at| &mention[at..]);
                let spelled = format!("@{}{anchor}", self.display_path(&path).replace(' ', "\\ "));
                text.replace_range(span, &spelled);
            }
        }
        text
    }

    /// Keeps the shared instructions from a client whose settings have it read a copy of them.
    pub(super) fn keep_from_doubling(&mut self, client: &Client, text: &str) -> Result<()> {
        let shared = Said::of(&self.edits.text(&self.root().join(SHARED).join(INSTRUCTIONS))?);
        let had_own = client.paths(Kind::Instructions, false).any(|(place, written)| {
            !place.is_foreign && place.key.is_none() && self.at_home(written).exists()
        });
        if !had_own && shared.overlaps(&Said::of(text)) {
            self.select("exclude", &Delivery::new(client, Kind::Instructions, INSTRUCTIONS));
        }
        Ok(())
    }

    /// Claude Code also reads the instructions at the top of the home, in every project below it. If those are a copy
    /// of another client's, it would have them twice once it has the shared ones. So they move to its usual place.
    pub(super) fn instructions_above(&mut self, places: &[ClientPath]) -> Result<(), Failure> {
        let (path, written) = (self.machine.home.join(INSTRUCTIONS), format!("~/{INSTRUCTIONS}"));
        let mut files = places.iter().filter(|place| place.kind == Kind::Instructions);
        let Some(native) = files.clone().find(|place| place.client.is_native()) else { return Ok(()) };
        if !self.takes_all()
            || !self.wanted.is_empty()
            || self.is_follower
            || !path.is_file()
            || self.is_managed(&path)
        {
            return Ok(());
        }
        let said = |path: &Utf8Path| Said::of(&read_text(path).ok().flatten().unwrap_or_default());
        let own = said(&path);
        if native.path.exists() || !files.any(|place| said(&place.path).overlaps(&own)) {
            return self.dotfile(&written);
        }
        let Some(original) = self.read(&path)? else { return Ok(()) };
        self.instructions(&ClientPath { path: path.clone(), written: &written, ..*native }, places)?;
        self.retire(&path, &original);
        self.in_use.insert(native.client.name().to_owned());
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

    fn imported_by(&self, file: &Utf8Path, mention: &str) -> Utf8PathBuf {
        paths::normalize(&paths::parent(file).join(self.workspace.machine.expand(&import_path(mention))))
    }

    /// Whether Claude Code's instructions import this file.
    fn is_imported(&self, real: &Utf8Path, places: &[ClientPath]) -> Result<bool> {
        let Some(native) =
            places.iter().find(|place| place.kind == Kind::Instructions && place.client.is_native())
        else {
            return Ok(false);
        };
        let text = read_text(&native.path)?.unwrap_or_default();
        Ok(mentions(&text).into_iter().any(|span| self.imported_by(&native.path, &text[span]) == real))
    }
}
