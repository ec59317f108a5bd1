//! The documents and folders that a client reads because another one names them.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use camino::Utf8PathBuf;

use super::Scene;
use super::files::{self, File};
use super::keys::{find, members};
use super::places::Settings;
use crate::base::machine::below_tilde;
use crate::base::paths;
use crate::clients::in_scope;
use crate::clients::policy_facts::Reference;

impl Scene<'_> {
    /// Lists what is in the folders that settings name, spelled as if it were in the client's usual one.
    pub(super) fn add_named_folders(&mut self) {
        let mut named = BTreeSet::new();
        for settings in self.places.settings(&self.files, |file| self.places.may_name_folders(file)) {
            let Ok(document) = &settings.value else { continue };
            for (keys, usual) in settings.clients().flat_map(|client| &client.policy.folders) {
                let found = keys.iter().flat_map(|key| find(document, key));
                let written = found.flat_map(|found| members(found.value)).filter_map(|value| value.as_str());
                let folders = written.flat_map(|written| self.folders_at(written, &settings.file));
                let usual = in_scope(usual, self.scope.is_project).next();
                named.extend(folders.filter_map(|folder| Some((folder, usual?.to_owned()))));
            }
        }
        let listed = self.files.all.len();
        named.iter().for_each(|(folder, usual)| self.files.add_place(folder, usual));
        self.files.all[listed..].iter_mut().for_each(|file| file.is_elsewhere = true);
    }

    /// Clients differ in where such a path starts, so each folder above the file is tried.
    fn folders_at(&self, written: &str, file: &File) -> Vec<Utf8PathBuf> {
        let top = if self.scope.is_project { &self.scope.root } else { &self.machine.home };
        let starts = paths::folders_above(&file.path).take_while(|above| above.starts_with(top));
        let all = starts.map(|start| paths::normalize(&start.join(self.machine.expand(written))));
        let is_inside =
            |folder: &Utf8PathBuf| folder != top && (!self.scope.is_project || folder.starts_with(top));
        all.filter(|folder| is_inside(folder) && self.files.is_folder(&self.files.real(folder))).collect()
    }

    /// The documents in the clients' places, and all that those name.
    pub(super) fn settings(&self) -> Vec<Settings<'_>> {
        let mut all = self.places.settings(&self.files, |_| true);
        let (mut seen, mut at) = (HashSet::new(), 0);
        while let Some(naming) = all.get(at) {
            let mut named = Vec::new();
            for reference in naming.spots.iter().copied().flat_map(|spot| &spot.client.policy.references) {
                for (path, format_of) in self.named_in(naming, reference) {
                    if !seen.insert((self.files.real(&path), &reference.keys)) {
                        continue;
                    }
                    let text = self.files.text(&path);
                    let value =
                        text.as_ref().map_err(|why| *why).and_then(|text| files::parse(&format_of, text));
                    let file = File {
                        spelled: self.scope.display_path(&path),
                        path,
                        is_aside: naming.file.is_aside,
                        is_elsewhere: false,
                    };
                    named.push(Settings {
                        file: Cow::Owned(file),
                        reference: Some(reference),
                        spots: naming.spots.clone(),
                        text: text.unwrap_or_default(),
                        value,
                    });
                }
            }
            all.append(&mut named);
            at += 1;
        }
        all
    }

    /// Each file that is there, with a name that tells its format. A client does not go by the file's own.
    fn named_in(&self, naming: &Settings, reference: &Reference) -> Vec<(Utf8PathBuf, String)> {
        let File { spelled, path: own, .. } = &*naming.file;
        let is_meant = reference.only_in.as_ref().is_none_or(|name| own.file_name() == Some(name));
        let Some(document) = naming.value.as_ref().ok().filter(|_| is_meant) else { return Vec::new() };
        let found = reference.keys.iter().flat_map(|key| find(document, key));
        // Beside an address, a path leads into that repository.
        let found = found.filter(|found| ["repo", "url"].iter().all(|key| found.table.get(key).is_none()));
        let resolve = |written: &str| {
            let path = below_tilde(written).map_or_else(
                || paths::normalize(&paths::parent(own).join(&reference.from).join(written)),
                |rest| self.machine.in_home(rest),
            );
            match self.files.is_folder(&self.files.real(&path)) {
                true => reference.then.as_ref().map(|then| (path.join(then), then.clone())),
                false => Some((path, spelled.clone())),
            }
        };
        let written = found.flat_map(|found| members(found.value)).filter_map(|value| value.as_str());
        written.filter_map(resolve).filter(|(path, _)| self.files.exists(path)).collect()
    }
}
