//! Going back: to an earlier generation, or to before ctrl. Neither reads the manifest.

use super::{Applied, Bench, Session, Workspace};
use crate::diagnostic::{Diagnostic, Failure, Result};
use crate::digest::Comparison;
use crate::plan::undo::Undo;
use crate::plan::{Plan, Planner, Policy, Side, State};
use crate::state::{About, Ledger, Summary, history};

fn refused(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("ctrl::history::unavailable", message).hint("`ctrl history` lists the generations")
}

impl Workspace {
    /// The generation that a rollback goes back to: `to`, or the one before the last command.
    pub(crate) fn rollback_target(&self, to: Option<u64>) -> Result<u64> {
        let generations = self.generations()?;
        let (Some(first), Some(last)) = (generations.first(), generations.last()) else {
            return Err(refused("there is nothing to roll back"));
        };
        let last_command = generations.iter().rfind(|generation| !generation.continues).unwrap_or(first);
        match to.unwrap_or(last_command.number - 1) {
            target if target > last.number => Err(refused(format!("there is no generation {target}"))),
            target if target + 1 < first.number => {
                Err(refused(format!("the oldest that can be reached is generation {}", first.number - 1)))
            }
            target => Ok(target),
        }
    }

    pub(crate) fn plan_rollback(&self, target: u64) -> Result<Plan, Failure> {
        let Self { scope, store, .. } = self;
        let loaded = Ledger::load(store, scope)?;
        let (mut undo, mut about, mut expected) =
            (Undo::default(), loaded.ledger.about.clone(), loaded.committed_file);
        let mut warnings = Vec::new();
        for number in history::numbers(store)?.into_iter().rev().take_while(|number| *number > target) {
            let (summary, mut body) = history::read(&history::path(store, number))?;
            if summary.ledger_after != std::mem::replace(&mut expected, summary.ledger_before) {
                let message = format!("the project's ledger is not as generation {number} left it");
                let hint = "a branch switch, merge or pull has changed it; go back to that commit, or undo the change with git";
                return Err(Diagnostic::error("ctrl::history::diverged", message).hint(hint).into());
            }
            if summary.command == "capture" {
                let message = format!("generation {number} was a capture, and rollback leaves sources alone");
                warnings
                    .push(Diagnostic::warning("ctrl::history::capture", message).hint(format!(
                        "`ctrl history {number}` shows what to take back by hand or with git"
                    )));
            }
            about = About {
                runs: about.runs,
                surroundings: about.surroundings,
                ..std::mem::take(&mut body.about_before)
            };
            undo.add(body);
        }

        let undo = undo.finish(&loaded.ledger);
        // History holds exact bytes, so here they count in a project too.
        let bench = Bench::new(self, Comparison::Bytes)?;
        let (claims, stand_in) = (undo.claims(scope, store), undo.stand_in(&loaded.ledger));
        let policy = Policy {
            retains: &|entry| !undo.edits_place(entry),
            undoing: Some(&|path, now| undo.earlier_text(&scope.spell(path), now)),
            ..Policy::default()
        };
        let mut outcome =
            Planner { policy, ..bench.planner(&stand_in) }.plan(&claims.iter().collect::<Vec<_>>());
        outcome.diagnostics = Failure::check(outcome.diagnostics)?;
        outcome.diagnostics.append(&mut warnings);
        undo.restore(&loaded.ledger, &mut outcome.entries);
        outcome.changes.retain(|change| change.state != State::Unrecorded);
        for change in &mut outcome.changes {
            change.reason = match change.state {
                State::Kept | State::Released => Some("changed since, and left as it is"),
                State::Orphaned => Some("added since"),
                _ => change.reason,
            };
        }
        Ok(Plan::new(scope, loaded, about, outcome))
    }

    pub(crate) fn plan_uninstall(&self) -> Result<Plan, Failure> {
        let loaded = Ledger::load(&self.store, &self.scope)?;
        let mut outcome = Bench::new(self, self.scope.comparison())?.planner(&loaded.ledger).plan(&[]);
        outcome.diagnostics = Failure::check(outcome.diagnostics)?;
        for change in outcome.changes.iter_mut().filter(|change| change.reason.is_none()) {
            change.reason = match change.state {
                State::Orphaned if matches!(change.after, Side::Nothing) => Some("written by ctrl"),
                State::Orphaned => Some("the original is put back"),
                State::Released => Some("left as it is"),
                _ => None,
            };
        }
        outcome.diagnostics.extend(self.state_warnings(&loaded)?);
        Ok(Plan::new(&self.scope, loaded, About::default(), outcome))
    }
}

impl Session<'_> {
    /// Gives the generation that it went back to as well.
    pub fn rollback(mut self, to: Option<u64>) -> Result<(Applied, u64), Failure> {
        let (plan, target) = self.converge(|session| {
            let target = session.workspace.rollback_target(to)?;
            session.command = format!("rollback to {target}");
            Ok((session.workspace.plan_rollback(target)?, true, target))
        })?;
        Ok((self.finish(plan, false), target))
    }

    pub fn uninstall(self) -> Result<Applied, Failure> {
        let (workspace, disk) = (self.workspace, self.disk);
        let applied = self.carry_out(|| workspace.plan_uninstall())?;
        disk.discard(&Summary::path(&workspace.store))?;
        Ok(applied)
    }
}
