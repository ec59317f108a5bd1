//! Updates of git sources that wait for trust. Until someone decides, a source whose trusted hooks or servers
//! have changed is used as it was when they were trusted, so that no guard goes missing.

use std::collections::BTreeMap;

use super::{Bench, Declaration, UNTRUSTED};
use crate::diagnostic::Diagnostic;
use crate::remote::Request;
use crate::state::{About, Ledger, Revision};
use crate::surroundings::Answers;

impl Declaration {
    /// For each source that needs more trust, the other revision that was last trusted.
    fn last_trusted(&self, about: &About) -> BTreeMap<String, Revision> {
        let denied = self.sources.mounts.iter().filter(|mount| self.sources.denied.contains(&mount.name));
        let earlier = denied.filter_map(|mount| {
            let revision = mount.locked.trusted_at.as_ref().or(about.trusted_at.get(&mount.name))?;
            (revision.hash != mount.locked.hash).then(|| (mount.name.clone(), revision.clone()))
        });
        earlier.collect()
    }

    /// What a home remembers for that.
    pub(super) fn trusted_revisions(&self) -> BTreeMap<String, Revision> {
        let trusted =
            self.sources.mounts.iter().filter(|mount| self.sources.allowed.contains_key(&mount.name));
        let in_use = trusted.map(|mount| (mount.name.clone(), mount.locked.revision()));
        in_use.chain(self.waiting.clone()).collect()
    }
}

impl Bench<'_> {
    /// Goes as far as it can, so that `problems` ends up with all of them. `about` gives profile and variables.
    pub(super) fn declare(
        &self,
        ledger: &Ledger,
        about: &About,
        assumed: Answers,
        request: Request,
        problems: &mut Vec<Diagnostic>,
    ) -> Declaration {
        let declare = |held| {
            let (mut found, request) = (Vec::new(), Request { held, ..request.clone() });
            (self.declare_as_asked(ledger, about, assumed.clone(), request, &mut found), found)
        };
        let (mut latest, mut found) = declare(BTreeMap::new());
        let mut waiting = latest.last_trusted(about);
        // `add` and `update` are about the latest.
        if waiting.is_empty() || request.refresh.is_some() {
            problems.append(&mut found);
            return latest;
        }
        let (earlier, found_earlier) = declare(waiting.clone());
        let is_usable = !found_earlier.iter().any(Diagnostic::is_error);
        waiting.retain(|name, _| is_usable && earlier.sources.allowed.contains_key(name));
        let mut held = waiting.clone();
        held.retain(|name, _| {
            !latest.sources.allowed.get(name).is_some_and(|now| earlier.sources.allowed[name].is_subset(now))
        });
        if !held.is_empty() {
            let (grants, (declaration, mut others)) = (latest.grants(), declare(held.clone()));
            others.retain(|problem| problem.code != UNTRUSTED);
            found.retain(|problem| problem.code == UNTRUSTED);
            found.append(&mut others);
            latest = Declaration { latest_grants: Some(grants), ..declaration };
        }
        problems.append(&mut found);
        Declaration { waiting, held: held.into_keys().collect(), ..latest }
    }
}
