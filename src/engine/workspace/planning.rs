//! Makes the plan for a manifest.

use super::adopted::{Adopted, with_originals};
use super::inactive::{InactiveClaims, place, places};
use super::runs::DueRun;
use super::{Declaration, Options, PlanContext, Workspace, earlier_outputs};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::clients::Client;
use crate::engine::apply;
use crate::engine::model::{Claim, LedgerEntry, Slot};
use crate::engine::plan::{Change, Plan, Planner, Policy, concealing};
use crate::engine::source::git::Request;
use crate::engine::state::{Ledger, Loaded, Stamps, history};

/// A plan, with what it was made from.
pub(crate) struct Planned {
    pub plan: Plan,
    pub declaration: Declaration,
    /// The folders below that have packs of their own, if the options ask for them.
    pub nested: Vec<camino::Utf8PathBuf>,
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

    /// The clients that the manifest defines, as far as it can be loaded without fetching.
    pub(crate) fn defined_clients(&self) -> Vec<std::sync::Arc<Client>> {
        let declared = self.declare_despite_errors(&Options { offline: true, ..Options::default() });
        declared.map(|(declaration, _)| declaration.catalogue.defined).unwrap_or_default()
    }

    /// As [`Self::declare`], with as much as could be loaded if there are errors.
    pub(crate) fn declare_despite_errors(&self, options: &Options) -> Result<(Declaration, Vec<Diagnostic>)> {
        self.declare_as(options, options.request())
    }

    /// Loads the manifest as the last apply did, asking this of its sources.
    pub(crate) fn declare_with(&self, request: Request) -> Result<(Declaration, Vec<Diagnostic>), Failure> {
        Ok(self.declare_as(&Options::default(), request)?)
    }

    fn declare_as(&self, options: &Options, request: Request) -> Result<(Declaration, Vec<Diagnostic>)> {
        let (mut loaded, context) = self.prepare()?;
        let mut problems = Vec::new();
        let about = self.remember(&mut loaded.ledger, options, &mut Vec::new())?;
        let declaration = context.declare(&loaded.ledger, &about, Default::default(), request, &mut problems);
        Ok((declaration, problems))
    }

    /// The text that a shared file will have, or `None` if there will be no file.
    pub(crate) fn preview(&self, path: &camino::Utf8Path, claims: &[&Claim]) -> Result<Option<String>> {
        let (loaded, context) = self.prepare()?;
        let policy = Policy { forces: &|_, _| true, ..Policy::default() };
        crate::engine::resource::Outputs::preview(
            &Planner { policy, ..context.planner(&loaded.ledger) },
            path,
            claims,
        )
    }

    pub(super) fn prepare(&self) -> Result<(Loaded, PlanContext<'_>)> {
        // Git, the stamp cache and the ledger each take a while on a large setup.
        let (context, loaded) = rayon::join(
            || PlanContext::new(self, self.scope.comparison()),
            || Ledger::load(&self.store, &self.scope),
        );
        Ok((loaded?, context?))
    }

    /// Plans everything but the `held` units, whose places stay as they are.
    pub(super) fn plan_without(&self, options: &Options, held: &[usize]) -> Result<Planned, Failure> {
        let (mut loaded, context) = self.prepare()?;
        context.require_ledger()?;
        let mut problems = self.state_warnings(&loaded)?;
        let mut about = self.remember(&mut loaded.ledger, options, &mut problems)?;
        let declaration =
            context.declare(&loaded.ledger, &about, Default::default(), options.request(), &mut problems);
        problems.extend(declaration.mentions.unknown(options.profile.as_deref(), options.vars.keys()));
        if let Some(followed) = &mut about.follows {
            followed.hash = declaration.digest;
        }
        let is_sound = !problems.iter().any(Diagnostic::is_error);
        let inactive = match is_sound && !self.scope.is_project {
            true => InactiveClaims::find(&context, &mut loaded.ledger, &mut about, &declaration, options),
            false => InactiveClaims::default(),
        };

        let (waiting, claims): (Vec<_>, Vec<_>) =
            declaration.claims().partition(|claim| held.contains(&claim.by.unit));
        let waiting = places(&self.scope, waiting.into_iter());
        let adopted = Adopted::of(&options.adopted);
        let with_originals = with_originals(&loaded.ledger, &options.originals, &declaration, &self.scope);
        let ledger = with_originals.as_ref().unwrap_or(&loaded.ledger);
        let plan = |forced: &[(String, Slot)], spared: &[(String, Slot)]| {
            let policy = Policy {
                forces: &|path, slot| {
                    options.force || forced.iter().any(|place| (place.0.as_str(), &place.1) == (path, slot))
                },
                // A manifest with errors is planned only to find more of them.
                retains: &|entry| {
                    !is_sound
                        || declaration.is_partial()
                        || inactive.holds(entry)
                        || (!waiting.is_empty() && waiting.contains(&place(entry)))
                },
                spared,
                adopts: &|claim| adopted.covers(claim),
                ..Policy::default()
            };
            Planner { policy, inputs: &declaration.inputs, ..context.planner(ledger) }.plan(&claims)
        };
        let mut outcome = plan(&options.forced, &options.spared);
        // Two kinds of conflict have only one good answer: a pick in a client stays, and an earlier output goes.
        let conflicts = || outcome.changes.iter().filter(|change| change.conflict);
        let place_of = |change: &Change| (change.path.clone(), change.slot.clone());
        let picks = self.preferences(&declaration, conflicts()).into_iter();
        let picks: Vec<_> =
            picks.filter(|change| self.is_first_choice(&declaration, ledger, change)).map(place_of).collect();
        let is_first = !self.scope.is_project && ledger.entries.is_empty() && options.adopted.is_empty();
        let earlier = conflicts().filter(|change| is_first && self.is_earlier_output(&declaration, change));
        let earlier: Vec<_> = earlier.map(place_of).collect();
        if !picks.is_empty() || !earlier.is_empty() {
            outcome =
                plan(&[&options.forced[..], &earlier].concat(), &[&options.spared[..], &picks].concat());
            let replaced = outcome.changes.iter_mut().filter(|change| earlier.contains(&place_of(change)));
            replaced.for_each(|change| change.reason = Some(earlier_outputs::REASON));
        }
        about.own_hooks.append(&mut outcome.own_hooks);
        concealing::remember(&mut about, &self.scope, &claims);
        problems.append(&mut outcome.diagnostics);
        // It explains why there is nothing to do.
        problems.extend(declaration.catalogue.no_client().filter(|_| is_sound && outcome.changes.is_empty()));
        if self.scope.is_project && is_sound {
            problems.extend(context.survey(&declaration, &loaded.ledger, options.surveys)?);
            about.told = problems.iter().filter_map(Plan::standing_limit).collect();
        }
        problems.extend(context.checkout.as_ref().and_then(|checkout| checkout.check().err()));
        let violations = context.violations(&declaration, &loaded.ledger, options, &outcome)?;
        super::policing::drop_errors_of_refused(&mut problems, &violations);
        outcome.diagnostics = Failure::check(problems)?;
        context.check_gaps((&declaration, &loaded.ledger), options, &mut outcome, &mut about)?;
        if !self.scope.is_project {
            about.trusted_at = declaration.trusted_revisions();
            let dropped = loaded.ledger.about.dropped().collect();
            about.dropped = context
                .planner(ledger)
                .keep_dropped(dropped, &mut outcome)
                .iter()
                .map(LedgerEntry::to_line)
                .collect();
        }
        inactive.settle(&declaration, &mut outcome, &mut about);
        self.plan_sources(&declaration, options, &mut outcome)?;
        let due = match options.skip_runs {
            true => Vec::new(),
            false => self.due_runs(&context, &declaration, &about, &mut outcome)?,
        };
        context.stamps.save();
        let tracked =
            context.checkout.iter().filter(|_| options.finds_nested).flat_map(|checkout| checkout.tracked());
        let nested = super::sources::with_locks(&self.scope.root, tracked);
        let plan = Plan {
            is_interrupted: apply::is_interrupted(&self.store),
            violations,
            ..Plan::new(&self.scope, loaded, about, outcome)
        };
        Ok(Planned { plan, nested, declaration, due, stamps: context.stamps })
    }

    pub(super) fn state_warnings(&self, loaded: &Loaded) -> Result<Vec<Diagnostic>> {
        let mut warnings = Vec::new();
        if apply::is_interrupted(&self.store) {
            let warning = Diagnostic::warning(
                codes::APPLY_INTERRUPTED,
                "an earlier ctrl command was interrupted, or is still running",
            );
            warnings.push(warning.hint("the next `ctrl apply` or `ctrl rollback` undoes it first"));
        } else if !self.scope.is_project
            && loaded.private_file.is_none()
            && !history::numbers(&self.store)?.is_empty()
        {
            let message = format!(
                "the ledger {} is gone, so ctrl no longer knows what it wrote",
                self.scope.display_path(&self.store.ledger())
            );
            warnings.push(Diagnostic::warning(codes::STATE_LOST, message).hint(
                "restore it from a backup, undo everything with `ctrl rollback --to 0`, or run `ctrl \
                 apply`: it records what matches the manifest, shows the rest as \
                 conflicts, and removes nothing",
            ));
        }
        Ok(warnings)
    }
}
