//! What a command does first if the one before it was killed.

use super::{PlanContext, Session, Workspace};
use crate::base::diagnostic::Failure;
use crate::engine::apply;
use crate::engine::model::Snapshot;
use crate::engine::plan::Plan;
use crate::engine::state::{Ledger, history};

impl Session<'_> {
    /// Undoes a killed run. One that is still at work holds the lock.
    pub fn recover(&mut self) -> Result<(), Failure> {
        let Workspace { scope, store, .. } = self.workspace;
        if apply::is_interrupted(store) {
            self.lock()?;
            self.notes.extend(apply::recover(scope, store, self.disk)?);
        }
        if store.unfinished_journal().exists() {
            self.lock()?;
            self.record_unfinished()?;
        }
        Ok(())
    }

    /// Records as ctrl's the keys and blocks of a killed run that could not be taken back.
    fn record_unfinished(&self) -> Result<(), Failure> {
        let Workspace { scope, store, .. } = self.workspace;
        let journal = store.unfinished_journal();
        let (loaded, before) = (Ledger::load(store, scope)?, Snapshot::take(&journal)?);
        let moves = if before.is_absent() { Vec::new() } else { history::read(&journal)?.1.moves };
        let outcome = PlanContext::new(self.workspace, scope.comparison())?
            .planner(&loaded.ledger)
            .record_what_stands(&moves);
        if !outcome.moves.is_empty() {
            let about = loaded.ledger.about.clone();
            let mut plan = Plan::new(scope, loaded, about, outcome);
            plan.complete_moves();
            self.workspace.transaction(&mut plan, "recovery", false, self.disk)?.commit(|| Ok(()))?;
        }
        Ok(self.disk.discard(&journal)?)
    }
}
