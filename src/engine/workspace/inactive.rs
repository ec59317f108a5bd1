//! What is undeclared only because the surroundings changed, and so is kept.

use std::collections::{BTreeMap, HashSet};

use super::{Bench, Declaration, Options};
use crate::base::conditions::Answers;
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::scope::Scope;
use crate::engine::model::{Claim, Entry, Spot};
use crate::engine::plan::{Action, Change, Outcome, State};
use crate::engine::resource::Run;
use crate::engine::source::git::Request;
use crate::engine::state::{About, Ledger};

type Place = (String, Spot);

pub(super) fn place(entry: &Entry) -> Place {
    (entry.path.clone(), entry.spot.clone())
}

pub(super) fn places<'c>(scope: &Scope, claims: impl Iterator<Item = &'c Claim>) -> HashSet<Place> {
    claims.map(|claim| (scope.spell(&claim.path), claim.want.spot())).collect()
}

fn place_of_run(id: &str) -> Place {
    (Run::place(id), Spot::Whole)
}

/// For each earlier surroundings that differ from today's, the places that the manifest would still declare
/// there; `None` if that cannot be told.
#[derive(Default)]
pub(super) struct Dormant(BTreeMap<usize, Option<HashSet<Place>>>);

impl Dormant {
    /// Also puts today's surroundings first in `about`.
    pub fn find(
        bench: &Bench,
        ledger: &mut Ledger,
        about: &mut About,
        now: &Declaration,
        options: &Options,
    ) -> Self {
        if about.surroundings.first() != Some(&now.answers) {
            about.surroundings.insert(0, now.answers.clone());
            ledger.entries.iter_mut().for_each(|entry| entry.surroundings += 1);
        }
        let earlier = about.surroundings.iter().enumerate();
        let earlier =
            earlier.filter(|(_, then)| !options.prune && changed(&now.answers, then).next().is_some());
        let declared_then = |(index, then): (usize, &Answers)| {
            let mut problems = Vec::new();
            let offline = Request { offline: true, ..Request::default() };
            let declaration = bench.declare(ledger, about, then.clone(), offline, &mut problems);
            let mut places = places(&bench.workspace.scope, declaration.claims());
            places.extend(declaration.runs().map(|(_, run)| place_of_run(&run.id)));
            (index, Failure::check(problems).ok().map(|_| places))
        };
        Self(earlier.map(declared_then).collect())
    }

    fn declares(&self, surroundings: usize, place: impl FnOnce() -> Place) -> bool {
        self.0
            .get(&surroundings)
            .is_some_and(|places| places.as_ref().is_none_or(|places| places.contains(&place())))
    }

    pub fn holds(&self, entry: &Entry) -> bool {
        self.declares(entry.surroundings, || place(entry))
    }

    /// Lists what is kept, and forgets the commands and surroundings that nothing needs.
    pub fn settle(&self, now: &Declaration, outcome: &mut Outcome, about: &mut About) {
        let mut in_use = vec![0];
        let mut renumber = |old: usize| {
            in_use.iter().position(|index| *index == old).unwrap_or_else(|| {
                in_use.push(old);
                in_use.len() - 1
            })
        };
        let mut questions = std::collections::BTreeSet::new();
        for entry in outcome.entries.iter_mut().filter(|entry| entry.surroundings != 0) {
            if !entry.spot.is_content() || !self.holds(entry) {
                entry.surroundings = 0;
                continue;
            }
            let kept = Change::new(entry.path.clone(), entry.spot.clone(), State::Kept, Action::None);
            outcome.changes.push(Change { reason: Some("declared in other surroundings"), ..kept });
            questions.extend(changed(&now.answers, &about.surroundings[entry.surroundings]));
            entry.surroundings = renumber(entry.surroundings);
        }
        // A command that comes back with its surroundings must not count as new.
        about.runs.retain(|id, _| {
            let mut earlier =
                self.0.keys().copied().filter(|&index| self.declares(index, || place_of_run(id)));
            now.is_partial()
                || now.runs().any(|(_, run)| run.id == *id)
                || earlier.next().map(&mut renumber).is_some()
        });
        if !questions.is_empty() {
            outcome.changes.sort_by(|a, b| a.path.cmp(&b.path));
            let message = format!(
                "some things are undeclared only because the surroundings changed ({}), and are kept",
                Vec::from_iter(questions).join(", ")
            );
            outcome.diagnostics.push(
                Diagnostic::note("ctrl::plan::kept", message).hint("`ctrl apply --prune` removes them"),
            );
        }
        about.surroundings =
            in_use.iter().filter_map(|index| about.surroundings.get(*index).cloned()).collect();
    }
}

/// The questions whose answers differ.
fn changed<'a>(today: &'a Answers, then: &Answers) -> impl Iterator<Item = &'a str> {
    let differing =
        today.iter().filter(|(question, answer)| then.get(*question).is_some_and(|was| was != *answer));
    differing.map(|(question, _)| question.as_str())
}
