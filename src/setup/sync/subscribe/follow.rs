//! Adds the sources that a marketplace or a plugin points to.

use super::choice::{Elsewhere, Pick};
use super::{Subscription, Wish};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::engine::source::git::{self, Address, Remotes};
use crate::engine::source::plugin::Dependency;
use crate::engine::workspace::Workspace;

impl Subscription<'_> {
    /// `wish` is what led here, in each of these.
    pub(super) fn add_package(&mut self, address: Address, wish: &Wish, pick: Pick) -> Result<(), Failure> {
        let wish = Wish { address, min_age_days: wish.min_age_days, ..Wish::default() };
        // Packages may need each other.
        if self.pins.contains_key(&self.source_name(&wish)?) { Ok(()) } else { self.add(&wish, pick) }
    }

    /// The tag of the highest release that will do.
    fn release(&self, needed: &Dependency, address: &Address) -> Result<Option<String>, Failure> {
        let Workspace { machine, scope, .. } = self.workspace;
        let (refs, _) =
            Remotes::new(machine, scope).refs(&needed.name, &address.url(machine, &scope.root))?;
        Ok(needed.best_of(refs))
    }

    /// Takes a plugin of the marketplace `source` at a release of its own.
    pub(super) fn add_release(
        &mut self,
        needed: &Dependency,
        source: &str,
        wish: &Wish,
    ) -> Result<(), Failure> {
        if self.plugins().contains(&needed.name) {
            return Ok(());
        }
        let (address, name) = match self.release(needed, &wish.address)? {
            Some(tag) => (
                Address { reference: Some(tag), version: None, ..wish.address.clone() },
                format!("{source}-{}", super::name_for(&needed.name)),
            ),
            // Loading the manifest then says which version was found.
            None => (wish.address.clone(), source.to_owned()),
        };
        let (plugins, min_age_days) = (vec![needed.name.clone()], wish.min_age_days);
        self.add(&Wish { address, name: Some(name), plugins, min_age_days, ..Wish::default() }, &|_| {
            Ok(Vec::new())
        })
    }

    /// Takes a plugin that the marketplace `source` lists and another repository holds.
    pub(super) fn add_elsewhere(
        &mut self,
        plugin: Elsewhere,
        source: &str,
        wish: &Wish,
    ) -> Result<(), Failure> {
        let Elsewhere { name, mut address, mut skills, is_whole, needed_as } = plugin;
        if self.followed.contains(&address) {
            let message =
                format!("marketplaces send the plugin `{name}` round in a circle, through {address}");
            return Err(Diagnostic::error(codes::PLUGIN_MISSING, message).into());
        }
        // A stranger's list must not make ctrl read a repository of this machine.
        if git::is_local(&address.git) && !git::is_local(&wish.address.git) {
            let message =
                format!("`{source}` takes the plugin `{name}` from the local repository {}", address.git);
            return Err(Diagnostic::error(codes::SOURCE_NESTED, message)
                .hint("if you mean that, add it yourself")
                .into());
        }
        address.check()?;
        self.followed.push(address.clone());
        if let Some(needed) = needed_as.as_ref().filter(|needed| needed.range.is_some()) {
            address.reference = self.release(needed, &address)?.or(address.reference);
        }
        let rename = wish.rename.clone().filter(|_| needed_as.is_none());
        let wish = Wish { address, rename, min_age_days: wish.min_age_days, ..Wish::default() };
        let pick: Pick = &|_| Ok(vec![name.clone()]);
        if is_whole {
            self.add(&wish, pick)?;
            // Those in the usual folder have come with it.
            skills.retain(|folder| !folder.is_empty() && folder.split('/').next() != Some("skills"));
        }
        // An entry may name one skill's folder, or a folder of skills.
        for folder in skills {
            self.add(&Wish { folder: Some(folder), ..wish.clone() }, pick)?;
        }
        self.followed.pop();
        Ok(())
    }
}
