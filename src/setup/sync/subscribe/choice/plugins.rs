//! Takes a plugin, with the plugins and packages that it needs.

use serde_json::Value;

use super::{Chooser, Elsewhere, Taken};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::clients::Kind;
use crate::clients::formats::plugins::{EXTRAS, MARKETPLACE, NATIVE, NATIVE_KEYS};
use crate::engine::fanout::SKILL;
use crate::engine::source::git::{Address, check_name};
use crate::engine::source::plugin::{Dependency, Folder, Listed, Part, Place, Plugin, each, inside, join};

impl Chooser<'_, '_> {
    pub(super) fn take_plugins(&mut self, names: &[String], top: &Folder, listed: &[Listed]) -> Result<()> {
        let manifest = |listed: &Listed| match &listed.place {
            Place::Folder(root) if names.contains(&listed.name) => Some(join(root, NATIVE.manifest)),
            _ => None,
        };
        self.preview.fetch(&listed.iter().filter_map(manifest).collect::<Vec<_>>())?;
        names.iter().try_for_each(|name| self.take_plugin(name, None, top, listed))
    }

    /// `needed_as` is what another plugin asks of it, if that is why it is taken.
    pub(super) fn take_plugin(
        &mut self,
        name: &str,
        needed_as: Option<Dependency>,
        top: &Folder,
        listed: &[Listed],
    ) -> Result<()> {
        let is_it = |taken: &Taken| matches!(taken, Taken::Plugin { name: own, .. } if own == name);
        if self.choice.taken.iter().any(is_it) || self.choice.elsewhere.iter().any(|other| other.name == name)
        {
            return Ok(());
        }
        let entry = listed.iter().find(|listed| listed.name == name);
        if let Some(Listed { place: Place::Repository(address), entry, .. }) = entry
            && top.plugin_at("")?.is_none_or(|own| own.name != name)
        {
            return self.take_elsewhere(name, address, entry, needed_as, top, listed);
        }
        let plugin = top.plugin(name)?;
        if let Some(needed) = needed_as.filter(|needed| !needed.admits(plugin.version())) {
            self.choice.releases.push(needed);
            return Ok(());
        }
        self.choice.taken.push(Taken::Plugin { name: name.to_owned(), folder: String::new() });
        self.choice.paths.extend(entry.map(|_| MARKETPLACE.to_owned()));
        // A marketplace may cut several plugins from the skills of one folder.
        let is_skills = |(kind, part): &(Kind, Part)| match part {
            Part::Named(_) => *kind == Kind::Skill,
            Part::Usual(path) => !self.preview.has(&join(&plugin.root, path)),
            Part::Inline(_) => false,
        };
        let named = |(_, part): &(Kind, Part)| {
            if let Part::Named(path) = part { Some(join(&plugin.root, path)) } else { None }
        };
        let mut folders: Vec<_> = plugin.parts.iter().filter_map(named).collect();
        let is_cut = plugin.described_in == MARKETPLACE && plugin.parts.iter().all(is_skills);
        if !is_cut || folders.is_empty() || self.has_extras(&plugin) {
            folders = vec![plugin.root.clone()];
        }
        self.choice.paths.extend(folders);
        self.take_needed(plugin.dependencies(), top, listed)
    }

    /// Takes those that this marketplace can give. A plan names the others.
    fn take_needed(&mut self, all: Vec<Dependency>, top: &Folder, listed: &[Listed]) -> Result<()> {
        for needed in all.into_iter().filter(|needed| !self.declared.contains(&needed.name)) {
            let is_it = |other: &Listed| other.name == needed.name && !matches!(other.place, Place::Other(_));
            let is_here = needed.marketplace.is_none() || needed.marketplace == top.marketplace_name()?;
            if is_here && listed.iter().any(is_it) {
                self.take_plugin(&needed.name.clone(), Some(needed), top, listed)?;
            }
        }
        Ok(())
    }

    fn take_elsewhere(
        &mut self,
        name: &str,
        address: &Address,
        entry: &Value,
        needed_as: Option<Dependency>,
        top: &Folder,
        listed: &[Listed],
    ) -> Result<()> {
        let has_items = NATIVE_KEYS.iter().any(|(kind, key)| *kind != Kind::Skill && !entry[key].is_null());
        if has_items || names_extras(entry) {
            let message =
                format!("@{} describes `{name}` itself, and keeps its files in {address}", self.name);
            return Err(
                Diagnostic::error(codes::PLUGIN_MISSING, message).hint("add that repository, with --skill")
            );
        }
        let skills: Vec<_> =
            each(&entry["skills"]).iter().filter_map(|path| inside(path.as_str()?)).collect();
        let is_whole = skills.is_empty() || entry["strict"] != false;
        let (name, address) = (name.to_owned(), address.clone());
        self.choice.elsewhere.push(Elsewhere { name, address, skills, is_whole, needed_as });
        self.take_needed(Dependency::all_in(entry), top, listed)
    }

    fn has_extras(&self, plugin: &Plugin) -> bool {
        let is_there = |place: &str| plugin.owns_root() && self.preview.has(&join(&plugin.root, place));
        plugin.format.is(&NATIVE)
            && (names_extras(&plugin.manifest) || EXTRAS.iter().any(|extra| is_there(extra.place)))
    }

    /// The plugin whose manifest is in `folder`, unless that describes nothing.
    pub(super) fn plugin_at(&self, top: &Folder, folder: &str) -> Result<Option<Plugin>> {
        let is_there = |(_, part): &(Kind, Part)| match part {
            Part::Usual(path) => self.preview.has(&join(folder, path)),
            Part::Named(_) | Part::Inline(_) => true,
        };
        let holds = |plugin: &Plugin| {
            plugin.parts.iter().any(is_there)
                || self.preview.has(&join(folder, SKILL))
                || self.has_extras(plugin)
                || plugin.needs_others()
        };
        Ok(top.plugin_at(folder)?.filter(holds))
    }

    pub(super) fn take_own_plugin(&mut self, plugin: &Plugin, top: &Folder) -> Result<()> {
        let is_it = |taken: &Taken| matches!(taken, Taken::Plugin { folder, .. } if *folder == plugin.root);
        if self.choice.taken.iter().any(is_it) {
            return Ok(());
        }
        let names = [&*plugin.name, plugin.root.rsplit('/').next().unwrap_or_default()];
        let name = names.into_iter().find(|name| check_name(name).is_ok()).unwrap_or(self.name);
        self.choice.taken.push(Taken::Plugin { name: name.to_owned(), folder: plugin.root.clone() });
        self.choice.paths.insert(plugin.root.clone());
        for (_, place) in plugin.packages(&plugin.root) {
            match place {
                Place::Repository(address) => self.choice.needed.push(address),
                Place::Folder(folder) => match self.plugin_at(top, &folder)? {
                    Some(package) => self.take_own_plugin(&package, top)?,
                    None if self.preview.has(&join(&folder, SKILL)) => {
                        self.choice.paths.insert(folder.clone());
                        self.choice.taken.push(Taken::Skill { folder, name: None });
                    }
                    None => {}
                },
                Place::Other(_) => {}
            }
        }
        Ok(())
    }
}

fn names_extras(manifest: &Value) -> bool {
    EXTRAS.iter().flat_map(|extra| extra.keys).any(|key| manifest.pointer(key).is_some())
}
