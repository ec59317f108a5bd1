//! One manifest on one machine: the way in to loading, planning and applying.

mod adopted;
mod applying;
mod check_nodes;
mod commit;
mod config_folders;
mod declare;
mod earlier_outputs;
mod editing;
pub(crate) mod edits;
mod following;
mod gaps;
mod generations;
mod inactive;
mod locate;
pub(crate) mod manifest_draft;
mod other_scope;
mod planning;
mod policing;
pub(crate) mod preferences;
mod prompts;
mod recovery;
mod rollback;
mod runs;
mod sources;
mod staged;
pub(crate) mod survey;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod timers;
mod updates;

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

pub(crate) use adopted::AdoptedItem;
pub use applying::Applied;
pub(crate) use applying::Session;
pub(crate) use check_nodes::CheckNodes;
pub(crate) use config_folders::FolderCatalogue;
pub(crate) use declare::Declaration;
pub use locate::Selection;
pub(crate) use planning::Planned;
pub(crate) use policing::{Policing, read_policies};
pub(crate) use sources::with_locks;

use crate::base::diagnostic::Result;
use crate::base::digest::Comparison;
use crate::base::git::Checkout;
use crate::base::machine::Machine;
use crate::base::scope::{PROJECT_STATE, Scope};
use crate::clients::formats::native::{LOCKED_AT_HOME, LOCKED_IN_PROJECT};
use crate::engine::model::{LedgerEntry, Slot};
use crate::engine::plan::{Change, Inputs, Plan, Planner, Policy, WriteTimes};
use crate::engine::state::{Ledger, Stamps, Store};

/// A manifest, its scope, and the state that goes with them.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub(crate) machine: Machine,
    pub(crate) scope: Scope,
    pub(crate) store: Store,
}

/// The flags of `ctrl plan` and `ctrl apply`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Replaces the remembered profile.
    pub profile: Option<String>,
    /// Override the manifest's variables, and the remembered ones of the same name.
    pub vars: BTreeMap<String, String>,
    /// Forgets the remembered variables.
    pub reset_vars: bool,
    /// Overwrites conflicts, keeping a backup.
    pub force: bool,
    /// Applies the rest, and leaves conflicts as they are.
    pub skip_conflicts: bool,
    /// Also removes what is undeclared only because the conditions changed, or a source is empty or absent.
    pub prune: bool,
    /// Passes over every `run` node. Each stays due.
    pub skip_runs: bool,
    /// Lets the home follow this manifest instead of another.
    pub switch: bool,
    /// Applies nothing if there is a warning.
    pub strict: bool,
    /// Forbids adding to the lock of sources.
    pub locked: bool,
    /// Forbids fetching.
    pub offline: bool,
    /// Also names a project's agent files that ctrl neither reads nor manages.
    pub(crate) surveys: bool,
    /// Also finds the projects inside this one that have packs.
    pub(crate) finds_nested: bool,
    pub(crate) policing: Policing,
    /// Single conflicts to overwrite, by spelled path and slot.
    pub(crate) forced: Vec<(String, Slot)>,
    /// Single conflicts to leave as they are.
    pub(crate) kept: Vec<(String, Slot)>,
    /// Edits and deletions that stay, and are no conflict.
    pub(crate) spared: Vec<(String, Slot)>,
    /// What `adopt` has just copied into the repository, and the apply takes over.
    pub(crate) adopted: Vec<AdoptedItem>,
    /// The originals of those. Each goes if ctrl writes it to another place, so that no client has it twice.
    pub(crate) originals: Vec<LedgerEntry>,
}

impl Options {
    /// Whether the plan has a conflict that is not to be skipped.
    pub(crate) fn is_stopped_by(&self, plan: &Plan) -> bool {
        let stops = |change: &Change| {
            change.conflict && !self.kept.contains(&(change.path.clone(), change.slot.clone()))
        };
        !self.skip_conflicts && plan.changes.iter().any(stops)
    }
}

/// What every plan of one workspace is made with.
pub(crate) struct PlanContext<'a> {
    workspace: &'a Workspace,
    stamps: Stamps,
    checkout: Option<Checkout<'a>>,
    reserved: Vec<Utf8PathBuf>,
    locked: Vec<Utf8PathBuf>,
    no_inputs: Inputs,
    write_times: WriteTimes,
    /// The text of a manifest that is yet to be written.
    draft: Option<String>,
}

impl<'a> PlanContext<'a> {
    fn new(workspace: &'a Workspace, comparison: Comparison) -> Result<Self> {
        let Workspace { machine, scope, store } = workspace;
        let mut reserved = vec![store.top.clone(), scope.manifest.clone()];
        let (checkout, locked) = if scope.is_project {
            reserved.push(scope.root.join(PROJECT_STATE));
            (
                Checkout::open(machine, &scope.root)?,
                LOCKED_IN_PROJECT.iter().map(|file| scope.root.join(file)).collect(),
            )
        } else {
            (None, LOCKED_AT_HOME.iter().map(|file| machine.in_home(file)).collect())
        };
        let cache = if comparison == scope.comparison() {
            store.stamps.clone()
        } else {
            store.stamps.with_extension("bytes")
        };
        let stamps = Stamps::load(cache, comparison);
        Ok(Self {
            workspace,
            stamps,
            checkout,
            reserved,
            locked,
            no_inputs: Inputs::default(),
            write_times: WriteTimes::default(),
            draft: None,
        })
    }

    fn planner<'p>(&'p self, ledger: &'p Ledger) -> Planner<'p> {
        Planner {
            scope: &self.workspace.scope,
            store: &self.workspace.store,
            stamps: &self.stamps,
            checkout: self.checkout.as_ref(),
            umask: self.workspace.machine.umask,
            ledger,
            inputs: &self.no_inputs,
            write_times: &self.write_times,
            reserved: &self.reserved,
            locked: &self.locked,
            policy: Policy::default(),
        }
    }
}
