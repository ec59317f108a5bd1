//! The documents that a client reads because another one names them.

use std::borrow::Cow;
use std::collections::HashSet;

use camino::Utf8PathBuf;

use super::Scene;
use super::files::{self, File};
use super::keys::{find, members};
use super::places::Settings;
use crate::base::machine::below_tilde;
use crate::base::paths;
use crate::clients::policy_facts::Reference;

impl Scene<'_> {
    /// The documents in the clients' places, and all that those name.
    pub(super) fn settings(&self) -> Vec<Settings<'_>> {
        let mut all = self.places.settings(&self.files);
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
