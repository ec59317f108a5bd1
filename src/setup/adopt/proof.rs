//! Tries an adoption out on a stand-in for the repository, before anything is written.
//!
//! The dry run and the real run both start here, and so they agree.

use std::collections::BTreeSet;

use super::census::Census;
use super::stand_in::StandIn;
use super::{Adoption, Request};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::{codes, paths};
use crate::clients::{Client, Kind};
use crate::engine::fanout;
use crate::engine::plan::Change;
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::{Options, Planned};

/// One item for one client.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Delivery {
    pub client: String,
    pub kind: Kind,
    pub name: String,
}

impl Delivery {
    pub fn new(client: &Client, kind: Kind, name: &str) -> Self {
        Self { client: client.name().to_owned(), kind, name: name.to_owned() }
    }
}

/// What an earlier try has shown.
#[derive(Clone, Default)]
pub(crate) struct Lessons {
    /// Fan-out cannot deliver these, so the originals stay.
    pub(super) broken: BTreeSet<Delivery>,
    /// The client has these already, with the very loss for which fan-out would leave them out.
    pub(super) accepted: BTreeSet<Delivery>,
    /// These would reach another client a second time, through a linked folder.
    pub(super) doubled: BTreeSet<Delivery>,
}

impl Lessons {
    /// Says whether any was new.
    fn learn(&mut self, new: Self) -> bool {
        let count = |lessons: &Self| lessons.broken.len() + lessons.accepted.len() + lessons.doubled.len();
        let before = count(self);
        self.broken.extend(new.broken);
        self.accepted.extend(new.accepted);
        self.doubled.extend(new.doubled);
        count(self) > before
    }
}

/// What an adoption will come to.
pub(crate) struct Proof {
    pub before: Census,
    pub after: Census,
    /// The conflicts that are no part of it, and stay.
    pub conflicts: Vec<Change>,
    pub warnings: Vec<Diagnostic>,
}

impl Adoption<'_> {
    /// The options of the apply that takes the originals over.
    pub fn options(&self, options: &Options) -> Options {
        Options {
            adopted: self.taken.clone(),
            originals: self.originals.clone(),
            skip_conflicts: true,
            ..options.clone()
        }
    }

    /// Has `options` overwrite each original that is in the way of what was made of it.
    pub fn force_originals(&self, planned: &Planned, options: &mut Options) {
        let conflicts = planned.plan.changes.iter().filter(|change| change.conflict && self.covers(change));
        options.forced.extend(conflicts.map(|change| (change.path.clone(), change.slot.clone())));
        super::news::spare_edited_hooks(self.workspace, planned, options);
        super::news::settle_preferences(self.workspace, planned, options);
    }

    /// `None` if this repository does not load from another folder.
    fn rehearse(&self, options: &Options) -> Result<Option<(Proof, Lessons)>, Failure> {
        let (real, about) = (self.workspace, &self.ledger.about);
        let stand_in = StandIn::of(real, &self.edits)?;
        let mut options = Options { switch: true, ..self.options(options) };
        options.profile.get_or_insert_with(|| about.profile.clone());
        let remembered = about.vars.clone().into_iter().filter(|_| !options.reset_vars);
        options.vars = remembered.chain(options.vars.clone()).collect();
        let first = match stand_in.workspace.plan_in_full(&options) {
            Ok(planned) => planned,
            Err(_)
                if real.scope.manifest.exists()
                    && StandIn::of(real, &Edits::default())?.workspace.plan(&options).is_err()
                    && real.plan(&options).is_ok() =>
            {
                return Ok(None);
            }
            Err(failure) => {
                let problems =
                    failure.diagnostics.into_iter().map(|problem| stand_in.respelled(problem, real));
                return Err(Failure { diagnostics: problems.collect() });
            }
        };
        self.force_originals(&first, &mut options);
        let Planned { plan, declaration, .. } = stand_in.workspace.plan_in_full(&options)?;
        let (items, views) = (&declaration.catalogue.items, &declaration.catalogue.views);
        let clients: Vec<_> = views.iter().map(|view| view.client.clone()).collect();
        let before = Census::take(&real.machine, &clients, &[]);

        let mut lessons = Lessons::default();
        let mut delivered = BTreeSet::new();
        let native = clients
            .iter()
            .filter(|client| client.is_native())
            .flat_map(|client| client.paths(Kind::Skill, false));
        let native_skills: Vec<_> = native
            .filter_map(|(_, written)| paths::resolve(&self.at_home(written.trim_end_matches("/*"))).ok())
            .collect();
        for view in views {
            let delivery = |at: usize| Delivery::new(&view.client, items[at].kind, &items[at].name);
            delivered.extend(view.deliveries.iter().map(|got| delivery(got.item)));
            // A client with no commands gets each as a skill, which must not land among those of the one that has the command.
            let is_doubled = |got: &fanout::Delivery| {
                let item = &items[got.item];
                item.kind == Kind::Command
                    && self.newly_shared.contains(&(item.kind, item.name.clone()))
                    && paths::resolve(&got.via)
                        .is_ok_and(|real| native_skills.iter().any(|folder| paths::is_within(&real, folder)))
            };
            if view.deliveries.iter().any(is_doubled) {
                lessons.doubled.insert(Delivery::new(&view.client, Kind::Command, "*"));
            }
            let is_had = |had: &Delivery| {
                self.newly_shared.contains(&(had.kind, had.name.clone()))
                    && before.has(&had.client, had.kind, &had.name)
            };
            lessons.accepted.extend(view.would_gain.iter().map(|at| delivery(*at)).filter(is_had));
        }
        let is_broken =
            |promise: &&Delivery| !delivered.contains(promise) && !lessons.accepted.contains(promise);
        lessons.broken = self.promises.iter().filter(is_broken).cloned().collect();

        let is_in_repository = |change: &Change| {
            let path = real.scope.stored_path(&change.path);
            [real, &stand_in.workspace].iter().any(|workspace| paths::is_within(&path, &workspace.scope.root))
        };
        let is_limit = |problem: &Diagnostic| {
            problem.code.starts_with("ctrl::fanout::") && problem.code != codes::FANOUT_REVIEW
        };
        let proof = Proof {
            after: Census::take(&real.machine, &clients, &plan.writes),
            before,
            conflicts: plan
                .changes
                .into_iter()
                .filter(|change| change.conflict && !is_in_repository(change))
                .collect(),
            warnings: plan
                .diagnostics
                .into_iter()
                .filter(is_limit)
                .map(|problem| stand_in.respelled(problem, real))
                .collect(),
        };
        Ok(Some((proof, lessons)))
    }
}

/// Works out an adoption in which no client loses anything, and hands it to `then`. `start` gives the edits to begin with.
pub(crate) fn proven<T>(
    request: &Request,
    options: &Options,
    start: &dyn Fn() -> Result<Edits, Failure>,
    then: impl FnOnce(&Adoption, Option<Proof>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut next = Lessons::default();
    loop {
        let lessons = next.clone();
        let adoption = Adoption::prepare(request, &lessons, start()?)?;
        let rehearsed =
            if adoption.taken.is_empty() { None } else { adoption.rehearse(options).map_err(undone)? };
        let (proof, new) = rehearsed.unzip();
        if !next.learn(new.unwrap_or_default()) {
            return then(&adoption, proof);
        }
    }
}

pub(crate) fn undone(mut failure: Failure) -> Failure {
    let note = Diagnostic::note(codes::ADOPT_UNDONE, "nothing was adopted");
    failure.diagnostics.push(note.hint("mend the original, or adopt the other paths one by one"));
    failure
}
