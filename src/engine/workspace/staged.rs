//! Plans a project as git's index has it, which is what a commit would hold.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Declaration, Options, Planned, Workspace};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::machine::Machine;
use crate::base::scope::{PROJECT_MANIFEST, PROJECT_STATE};
use crate::base::{git, paths};
use crate::engine::plan::Plan;
use crate::engine::state::Store;

/// Git sets it for the hooks of a commit. With `commit --all` it names an index other than the usual one.
const INDEX_VARIABLE: &str = "GIT_INDEX_FILE";

/// A plan, and the copy of the index that its changes may refer to.
pub(crate) struct Staged {
    pub plan: Plan,
    _copy: Option<tempfile::TempDir>,
}

impl Workspace {
    /// Whether git runs this for a commit to the project's repository.
    pub(crate) fn is_in_commit_hook(&self) -> bool {
        self.scope.is_project
            && self.machine.var(INDEX_VARIABLE).is_some()
            && git::root_of(&self.scope.root).is_some_and(|top| git::root_of(&self.machine.cwd) == Some(top))
    }

    pub(crate) fn plan_staged(&self, options: &Options) -> Result<Staged, Failure> {
        let root = &self.scope.root;
        let mut unstaged = self.in_index(&[
            "diff",
            "--name-only",
            "-z",
            "--relative",
            "--no-renames",
            "--ignore-submodules=dirty",
        ])?;
        unstaged += &self.in_index(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let mut unstaged = unstaged.split_terminator('\0').map(|path| root.join(path.trim_end_matches('/')));
        // A policy looks at files that the manifest does not.
        let is_policed = |declaration: &Declaration| {
            !(declaration.policies.is_empty() && options.policing.given.is_empty())
        };
        match self.plan_in_full(options) {
            Ok(Planned { plan, declaration, .. })
                if !unstaged
                    .any(|path| is_policed(&declaration) || self.matters(&path, &declaration, &plan)) =>
            {
                return Ok(Staged { plan, _copy: None });
            }
            // This commit is from before the project used ctrl.
            Ok(Planned { mut plan, .. }) if self.in_index(&["ls-files", PROJECT_MANIFEST])?.is_empty() => {
                plan.changes.clear();
                return Ok(Staged { plan, _copy: None });
            }
            _ => {}
        }
        let scratch = tempfile::tempdir().map_err(Diagnostic::from)?;
        let top = paths::resolve(&paths::utf8(scratch.path().to_owned())?)?;
        let copy = self.copy_index(&top.join("staged"))?;
        let in_copy = Self::at(self.machine.clone(), &copy.join(PROJECT_MANIFEST))?;
        let mut options = options.clone();
        options.policing.original = Some(root.clone());
        let mut plan = Self { store: Store::at(top.join("state"), "project"), ..in_copy }.plan(&options)?;
        // What git ignores is in no index.
        plan.changes.retain(|change| change.is_drift);
        plan.scope.manifest = self.scope.manifest.clone();
        Ok(Staged { plan, _copy: Some(scratch) })
    }

    /// Whether a plan could come out otherwise if this file did.
    fn matters(&self, path: &Utf8Path, declaration: &Declaration, plan: &Plan) -> bool {
        let mut reads = declaration.units.iter().flat_map(|unit| &unit.lowered.reads.all);
        paths::is_within(path, &self.scope.root.join(PROJECT_STATE))
            || path.ends_with(".gitignore")
            || declaration.files.iter().any(|file| file == path)
            || declaration.inputs.contains(path)
            || reads.any(|read| read.covers(path) || paths::is_within(&read.path, path))
            || declaration.claims().any(|claim| claim.path == path)
            || !plan.before.ledger.at(&self.scope.display_path(path)).is_empty()
    }

    fn git_on_index(&self) -> Command {
        let mut git = git::command(&self.machine, &self.scope.root);
        git.envs(
            self.machine.var(INDEX_VARIABLE).map(|index| (INDEX_VARIABLE, self.machine.absolute(index))),
        );
        git
    }

    fn in_index(&self, args: &[&str]) -> Result<String> {
        git::run(self.git_on_index().args(args), args[0])
    }

    /// Makes `top` a checkout with what the index holds of the project, and returns the project's folder in it.
    fn copy_index(&self, top: &Utf8Path) -> Result<Utf8PathBuf> {
        let Self { machine, scope, .. } = self;
        let format = format!("--object-format={}", self.in_index(&["rev-parse", "--show-object-format"])?);
        git::output(machine, &scope.root, &["init", "--quiet", "--template=", &format, top.as_str()])?;
        let listing = self.in_index(&["ls-files", "-z", "--stage", "--full-name"])?;
        let mut register = git::command(machine, top);
        register.args(["update-index", "-z", "--index-info"]);
        git::run_with(register, "update-index", &listing)?;
        check_out(self.git_on_index(), top)?;
        let outer = git::root_of(&scope.root).unwrap_or(&scope.root);
        let submodules =
            listing.split('\0').filter_map(|record| Some(record.strip_prefix("160000")?.split_once('\t')?.1));
        submodules
            .into_iter()
            .try_for_each(|path| copy_submodule(machine, &outer.join(path), &top.join(path)))?;
        Ok(top.join(paths::below(&scope.root, outer).unwrap_or_default()).components().collect())
    }
}

fn check_out(mut git: Command, top: &Utf8Path) -> Result<()> {
    git.args(["checkout-index", "--all", "--ignore-skip-worktree-bits", &format!("--prefix={top}/")]);
    git::run(&mut git, "checkout-index").map(drop)
}

fn copy_submodule(machine: &Machine, from: &Utf8Path, to: &Utf8Path) -> Result<()> {
    if git::is_checkout(from) { check_out(git::command(machine, from), to) } else { Ok(()) }
}
