//! Edits of the user's repository, as generations.

use super::{Session, Workspace};
use crate::base::codes;
use crate::base::diagnostic::{Failure, Result};
use crate::engine::model::{Slot, Write};
use crate::engine::plan::{Action, Change, Plan, State};
use crate::engine::state::Ledger;

impl Session<'_> {
    /// Takes the lock and recovers, for a command that is about to read the repository in order to edit it.
    pub fn begin_editing(&mut self) -> Result<(), Failure> {
        self.lock()?;
        self.recover()
    }

    /// Writes the user's repository as one generation, which is undone unless `check` then passes.
    pub fn edit_sources<T>(
        &mut self,
        writes: impl FnOnce() -> Result<Vec<Write>>,
        check: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.begin_editing()?;
        let Workspace { scope, store, .. } = self.workspace;
        let mut plan = Plan::of_writes(scope, Ledger::load(store, scope)?, writes()?);
        if plan.writes.is_empty() {
            return check();
        }
        let change = |write: &Write| {
            let action = match (write.before.is_absent(), write.after.is_absent()) {
                (true, _) => Action::Create,
                (_, true) => Action::Remove,
                _ => Action::Update,
            };
            Change::new(scope.display_path(&write.path), Slot::Whole, State::Stale, action)
        };
        plan.changes = plan.writes.iter().filter(|write| !write.after.is_folder()).map(change).collect();
        self.workspace.transaction(&mut plan, &self.command, false, self.disk)?.commit(|| {
            // The check sees this very run at work.
            check().map_err(|mut failure| {
                failure.diagnostics.retain(|problem| problem.code != codes::APPLY_INTERRUPTED);
                failure
            })
        })
    }
}
