//! Makes the plan for a manifest.

use std::collections::{HashMap, HashSet};

use super::runs::DueRun;
use super::{Bench, Declaration, Options, Workspace};
use crate::apply;
use crate::diagnostic::{Diagnostic, Failure, Result};
use crate::plan::{Action, Change, Outcome, Plan, Planner, Policy, State};
use crate::remote::Request;
use crate::resource::Claim;
use crate::state::{About, Entry, Ledger, Loaded, Spot, Stamps, history};

type Places = HashSet<(String, Spot)>;

/// A plan, with what it was made from.
pub(crate) struct Planned {
    pub plan: Plan,
    pub declaration: Declaration,
    pub(super) due: Vec<DueRun>,
    pub(super) stamps: Stamps,
}

impl Workspace {
    /// What `apply` would do. It changes nothing but the stamp cache.
    pub fn plan(&self, options: &Options) -> Result<Plan, Failure> {
        Ok(self.plan_in_full(options)?.plan)
    }

    pub(crate) fn plan_in_full(&self, options: &Options) -> Result<Planned, Failure> {
        self.plan_without(options, &[])
    }

    /// Loads the manifest without looking at any destination. Gives its warnings too.
    pub(crate) fn declare(&self, options: &Options) -> Result<(Declaration, Vec<Diagnostic>), Failure> {
        let (declaration, problems) = self.declare_despite_errors(options)?;
        Ok((declaration, Failure::check(problems)?))
    }

    /// As [`Self::declare`], with as much as could be loaded if there are errors.
    pub(crate) fn declare_despite_errors(&self, options: &Options) -> Result<(Declaration, Vec<Diagnostic>)> {
        let (mut loaded, bench) = self.prepare()?;
        let mut problems = Vec::new();
        let about = self.remember(&mut loaded.ledger, options, &mut Vec::new())?;
        let declaration =
            bench.declare(&loaded.ledger, &about, Default::default(), options.request(), &mut problems);
        Ok((declaration, problems))
    }

    /// The text that a shared file will have, or `None` if there will be no file.
    pub(crate) fn preview(&self, path: &camino::Utf8Path, claims: &[&Claim]) -> Result<Option<String>> {
        let (loaded, bench) = self.prepare()?;
        let policy = Policy { forces: &|_, _| true, ..Policy::default() };
        crate::resource::Outputs::preview(&Planner { policy, ..bench.planner(&loaded.ledger) }, path, claims)
    }

    fn prepare(&self) -> Result<(Loaded, Bench<'_>)> {
        // Git, the stamp cache and the ledger each take a while on a large setup.
        let (bench, loaded) = rayon::join(
            || Bench::new(self, self.scope.comparison()),
            || Ledger::load(&self.store, &self.scope),
        );
        Ok((loaded?, bench?))
    }

    /// Leaves the places of the `held` units as they are.
    pub(super) fn plan_without(&self, options: &Options, held: &[usize]) -> Result<Planned, Failure> {
        let (mut loaded, bench) = self.prepare()?;
        let mut problems = self.state_warnings(&loaded)?;
        let mut about = self.remember(&mut loaded.ledger, options, &mut problems)?;
        let declaration =
            bench.declare(&loaded.ledger, &about, Default::default(), options.request(), &mut problems);
        if let Some(followed) = &mut about.follows {
            followed.hash = declaration.digest;
        }
        let is_sound = !problems.iter().any(Diagnostic::is_error);
        let dormant = match is_sound && !self.scope.is_project {
            true => self.dormant(&bench, &mut loaded.ledger, &mut about, &declaration, options),
            false => HashMap::new(),
        };
        let is_dormant = |entry: &Entry| {
            let places = dormant.get(&entry.surroundings);
            places.is_some_and(|places| places.as_ref().is_none_or(|places| places.contains(&place(entry))))
        };

        let (waiting, claims): (Vec<_>, Vec<_>) =
            declaration.claims().partition(|claim| held.contains(&claim.by.unit));
        let waiting = self.places(waiting.into_iter());
        let policy = Policy {
            forces: &|path, spot| {
                options.force
                    || options.forced.iter().any(|place| (place.0.as_str(), &place.1) == (path, spot))
            },
            // A manifest with errors is planned only to find more of them.
            retains: &|entry| {
                !is_sound
                    || declaration.is_partial()
                    || is_dormant(entry)
                    || (!waiting.is_empty() && waiting.contains(&place(entry)))
            },
            adopts: options.adopt,
            undoing: None,
        };
        let mut outcome =
            Planner { policy, inputs: &declaration.inputs, ..bench.planner(&loaded.ledger) }.plan(&claims);
        problems.append(&mut outcome.diagnostics);
        problems.extend(bench.checkout.as_ref().and_then(|checkout| checkout.check().err()));
        outcome.diagnostics = Failure::check(problems)?;
        report_dormant(&mut outcome, &mut about, is_dormant);
        self.plan_sources(&declaration, options, &mut outcome)?;
        let due = self.due_runs(&bench, &declaration, &mut about, &mut outcome)?;
        bench.stamps.save();
        let plan = Plan {
            is_interrupted: apply::is_interrupted(&self.store),
            ..Plan::new(&self.scope, loaded, about, outcome)
        };
        Ok(Planned { plan, declaration, due, stamps: bench.stamps })
    }

    pub(super) fn state_warnings(&self, loaded: &Loaded) -> Result<Vec<Diagnostic>> {
        let mut warnings = Vec::new();
        if apply::is_interrupted(&self.store) {
            let warning =
                Diagnostic::warning("ctrl::apply::interrupted", "a run was interrupted, or is still at work");
            warnings.push(warning.hint("the next `ctrl apply` or `ctrl rollback` undoes it first"));
        } else if !self.scope.is_project
            && loaded.private_file.is_none()
            && !history::numbers(&self.store)?.is_empty()
        {
            let message = format!(
                "the ledger {} is gone, so ctrl no longer knows what it wrote",
                self.scope.spell(&self.store.ledger())
            );
            warnings.push(Diagnostic::warning("ctrl::state::lost", message).hint(
                "restore it from a backup, undo everything with `ctrl rollback --to 0`, or run `ctrl apply`: it records what is as declared, shows the rest as \
                 conflicts, and removes nothing",
            ));
        }
        Ok(warnings)
    }

    fn places<'c>(&self, claims: impl Iterator<Item = &'c Claim>) -> Places {
        claims.map(|claim| (self.scope.spell(&claim.path), claim.want.spot())).collect()
    }

    /// Puts today's surroundings first in `about`. For each earlier one that differs, gives the places
    /// that the manifest would still declare there; `None` if that cannot be told.
    fn dormant(
        &self,
        bench: &Bench,
        ledger: &mut Ledger,
        about: &mut About,
        now: &Declaration,
        options: &Options,
    ) -> HashMap<usize, Option<Places>> {
        if about.surroundings.first() != Some(&now.answers) {
            about.surroundings.insert(0, now.answers.clone());
            ledger.entries.iter_mut().for_each(|entry| entry.surroundings += 1);
        }
        let differs = |then: &crate::surroundings::Answers| {
            then.iter()
                .any(|(question, answer)| now.answers.get(question).is_some_and(|today| today != answer))
        };
        let earlier =
            about.surroundings.iter().enumerate().filter(|(_, then)| !options.prune && differs(then));
        let declared_then = |(index, then): (usize, &crate::surroundings::Answers)| {
            let mut problems = Vec::new();
            let offline = Request { offline: true, ..Request::default() };
            let declaration = bench.declare(ledger, about, then.clone(), offline, &mut problems);
            (index, Failure::check(problems).ok().map(|_| self.places(declaration.claims())))
        };
        earlier.map(declared_then).collect()
    }
}

fn place(entry: &Entry) -> (String, Spot) {
    (entry.path.clone(), entry.spot.clone())
}

/// Lists what is kept for other surroundings, and forgets the surroundings that nothing is kept for.
fn report_dormant(outcome: &mut Outcome, about: &mut About, is_dormant: impl Fn(&Entry) -> bool) {
    let mut in_use = vec![0];
    for entry in outcome.entries.iter_mut().filter(|entry| entry.surroundings != 0) {
        if !entry.spot.is_content() || !is_dormant(entry) {
            entry.surroundings = 0;
            continue;
        }
        let kept = Change::new(entry.path.clone(), entry.spot.clone(), State::Kept, Action::None);
        outcome.changes.push(Change { reason: Some("declared in other surroundings"), ..kept });
        if !in_use.contains(&entry.surroundings) {
            in_use.push(entry.surroundings);
        }
        entry.surroundings = in_use.iter().position(|index| *index == entry.surroundings).unwrap_or_default();
    }
    about.surroundings = in_use.iter().filter_map(|index| about.surroundings.get(*index).cloned()).collect();
    if let [today, earlier @ ..] = &about.surroundings[..]
        && !earlier.is_empty()
    {
        outcome.changes.sort_by(|a, b| a.path.cmp(&b.path));
        let changed = today.iter().filter(|(question, answer)| {
            earlier.iter().any(|then| then.get(*question).is_some_and(|was| was != *answer))
        });
        let changed: Vec<_> = changed.map(|(question, _)| question.as_str()).collect();
        let message = format!(
            "some things are undeclared only because the surroundings changed ({}), and are kept",
            changed.join(", ")
        );
        outcome
            .diagnostics
            .push(Diagnostic::note("ctrl::plan::kept", message).hint("`ctrl apply --prune` removes them"));
    }
}
