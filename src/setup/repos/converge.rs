//! Moves one manifest's packs, and writes its files anew, in a scratch checkout.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

use super::status::packs;
use super::trusting::Trusting;
use super::update::{Update, Updated, stopped};
use crate::base::diagnostic::{Failure, Result};
use crate::base::paths;
use crate::base::style::some_of;
use crate::engine::model::Violation;
use crate::engine::source::git::{Lock, Remotes, Request};
use crate::engine::state::{Grant, Trust};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::manifest_draft::Draft;
use crate::engine::workspace::{Declaration, Options, Workspace};
use crate::setup::sync::subscribe::source_node;

fn refuse(violations: &[Violation]) -> Result<(), Failure> {
    let errors = violations.iter().filter(|violation| violation.is_error());
    Failure::check(errors.map(Violation::diagnostic).collect()).map(drop)
}

impl Update<'_> {
    /// Does in `copy` what `ctrl update` and `ctrl apply` would.
    pub(super) fn converge(
        &self,
        original: &Workspace,
        copy: &Workspace,
        before: &Lock,
        source: Option<&str>,
    ) -> Result<Updated, Failure> {
        let mut trust = Trusting {
            allows_all: self.trusts,
            copy,
            earlier: Trust::load(&original.store)?,
            granted: Vec::new(),
        };
        let (current, _) = trust.declare()?;
        let mut edits = Edits::default();
        let Some((names, drafts)) = self.redirect(source, copy, &current, &mut edits)? else {
            return Ok(Updated::default());
        };
        let (latest, problems) =
            copy.declare_with(Request { refresh: Some(names.clone()), drafts, ..Request::default() })?;
        Failure::check(problems)?;
        let mut updated = Updated { has_source: true, only: names.first().cloned(), ..Updated::default() };
        let old = packs(before);
        for pack in
            latest.sources.changed_lock().map(packs).into_iter().flatten().filter(|pack| !old.contains(pack))
        {
            updated.moved.push((old.iter().find(|old| old.name == pack.name).cloned(), pack));
        }
        let Some(lock) = latest.sources.changed_lock().filter(|_| !updated.moved.is_empty()) else {
            let remotes = Remotes::new(&copy.machine, &copy.scope);
            for mount in
                latest.sources.mounts.iter().filter(|mount| names.is_empty() || names.contains(&mount.name))
            {
                updated.newer.extend(
                    remotes.newer_tags(mount)?.into_iter().next().map(|tag| (mount.name.clone(), tag)),
                );
            }
            return Ok(updated);
        };
        edits.put(Lock::path(&copy.scope), lock.text(), None);
        edits.write(copy.machine.umask)?;
        let (_, waiting) = trust.declare()?;
        let waiting: Vec<_> = waiting.into_iter().filter(|grant| !current.grants().contains(grant)).collect();
        if !waiting.is_empty() {
            let whats = Vec::from_iter(waiting.into_iter().map(|grant| grant.what));
            return Err(stopped(
                format!("the update needs your trust: {}", some_of(&whats).0),
                "read that, and pass --trust to allow it",
            ));
        }
        let is_new = |grant: &&Grant| !current.grants().contains(grant);
        updated.trusted =
            trust.granted.iter().filter(is_new).map(|grant| self.redactor.text(&grant.what)).collect();

        let applied = copy.apply(&self.options_for(original))?;
        updated.is_in_doubt = !applied.plan.violations.is_empty();
        if applied.plan.is_refused() {
            refuse(&applied.plan.violations)?;
        } else if applied.is_stopped {
            let conflicts = applied
                .plan
                .changes
                .iter()
                .filter(|change| change.conflict)
                .map(|change| change.path.clone());
            let message =
                format!("the update would overwrite an edit of {}", some_of(&Vec::from_iter(conflicts)).0);
            return Err(stopped(message, "resolve that in the repository first; `ctrl plan` there shows it"));
        }
        Ok(updated)
    }

    fn options_for(&self, original: &Workspace) -> Options {
        let mut options = self.options.clone();
        options.policing.original = Some(original.scope.root.clone());
        options
    }

    /// An apply only warns of a violation that the manifest has no part in, while `drift` on the branch would fail.
    pub(super) fn judge(&self, original: &Workspace, copy: &Workspace) -> Result<(), Failure> {
        let mut options = self.options_for(original);
        options.policing.judges_disk = true;
        refuse(&copy.plan(&options)?.violations)
    }

    /// Writes what the source is to follow into its node. Gives the sources to move, and the file's new text.
    /// `None` if the repository does not use the source.
    #[expect(clippy::type_complexity, reason = "the two fields of a request")]
    fn redirect(
        &self,
        source: Option<&str>,
        copy: &Workspace,
        current: &Declaration,
        edits: &mut Edits,
    ) -> Result<Option<(Vec<String>, BTreeMap<Utf8PathBuf, String>)>, Failure> {
        let named =
            || current.sources.addresses().filter(|(name, ..)| source.is_none_or(|source| source == *name));
        if named().next().is_none() {
            return Ok(None);
        } else if self.follows == [None, None] {
            return Ok(Some((Vec::from_iter(source.map(str::to_owned)), BTreeMap::new())));
        }
        let own: Vec<_> =
            named().filter(|(.., origin)| paths::is_within(&origin.file.path, &copy.scope.root)).collect();
        let [(name, _, origin)] = own[..] else {
            return Err(stopped(
                "it is not clear which source is to follow that",
                "name one of the manifest's own with --source",
            ));
        };
        let mut draft = Draft::new(origin.file.path.clone(), origin.file.text.clone())?;
        for (prop, value) in ["ref", "version"].into_iter().zip(self.follows) {
            source_node(&draft, name).iter().try_for_each(|node| draft.set_prop(node, prop, value))?;
        }
        edits.put(origin.file.path.clone(), draft.text.clone(), None);
        Ok(Some((vec![name.to_owned()], [(origin.file.path.clone(), draft.text)].into())))
    }
}
