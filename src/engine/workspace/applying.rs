//! Plans and commits until the disk is as declared, and runs the commands that are due.

use super::planning::Planned;
use super::runs::DueRun;
use super::{Declaration, Options, Workspace};
use crate::base::diagnostic::{Diagnostic, Failure, Result, Severity};
use crate::base::digest::Digest;
use crate::base::{codes, paths};
use crate::engine::apply::{self, Disk, Lock, Observer, Unobserved};
use crate::engine::plan::{Action, Change, Plan, Side, State};
use crate::engine::resource::Run;
use crate::engine::state::{Ledger, Stamps, Summary, program};

/// How often to plan again because another program wrote meanwhile.
const ATTEMPTS: usize = 8;

/// The result of an apply.
#[non_exhaustive]
pub struct Applied {
    /// The plan that was carried out, or that was stopped.
    pub plan: Plan,
    /// Nothing was written, because of a conflict or, with `strict`, a warning.
    pub is_stopped: bool,
    /// The generation that it made, if it changed anything.
    pub generation: Option<u64>,
}

/// One command's hold on a workspace. It takes the lock when it first needs to write.
pub(crate) struct Session<'a> {
    pub(super) workspace: &'a Workspace,
    pub disk: Disk<'a>,
    /// As history shows it.
    pub(super) command: String,
    lock: Option<Lock>,
    generation: Option<u64>,
    /// It takes over what `adopt` has just copied, in the same generation.
    completes_adopt: bool,
    pub(super) notes: Vec<Diagnostic>,
}

impl Workspace {
    /// Converges. If a `run` node fails, what was written before it stays, and the plan's diagnostics hold the error.
    /// What a command prints is discarded.
    pub fn apply(&self, options: &Options) -> Result<Applied, Failure> {
        self.session("apply", &Unobserved).apply(options)
    }

    pub(crate) fn session<'a>(&'a self, command: &str, observer: &'a dyn Observer) -> Session<'a> {
        let disk = Disk { observer, umask: self.machine.umask };
        Session {
            workspace: self,
            disk,
            command: command.to_owned(),
            lock: None,
            generation: None,
            completes_adopt: false,
            notes: Vec::new(),
        }
    }
}

impl Session<'_> {
    pub fn lock(&mut self) -> Result<()> {
        if self.lock.is_none() {
            let since = self.workspace.machine.now.strftime("%F %T UTC");
            let holder = format!("process {}, `ctrl {}`, since {since}", std::process::id(), self.command);
            self.lock = Some(Lock::take(&self.workspace.store, self.disk, &holder)?);
        }
        Ok(())
    }

    /// Commits the plan that `make` gives, if it says to go on. Plans again if another writer came between.
    pub(super) fn converge<T>(
        &mut self,
        mut make: impl FnMut(&mut Self) -> Result<(Plan, bool, T), Failure>,
    ) -> Result<(Plan, T), Failure> {
        let workspace = self.workspace;
        let mut attempts = 1..ATTEMPTS;
        loop {
            self.recover()?;
            let (mut plan, goes_on, extra) = make(self)?;
            if !goes_on
                || !(workspace.has_work(&plan)?
                    || plan.changes.iter().any(|change| change.action == Action::Run))
            {
                return Ok((plan, extra));
            }
            if self.lock.is_none() {
                self.lock()?;
                if self.has_state_changed(&plan)? {
                    continue;
                }
            }
            if !workspace.has_work(&plan)? {
                return Ok((plan, extra));
            }
            plan.complete_moves();
            let mut transaction =
                workspace.transaction(&mut plan, &self.command, self.generation.is_some(), self.disk)?;
            if self.completes_adopt {
                transaction.join_edits_of("adopt")?;
            }
            let number = transaction.is_generation.then_some(transaction.summary.number);
            match transaction.commit(|| Ok(())) {
                Ok(()) => {
                    self.generation = number.or(self.generation);
                    return Ok((plan, extra));
                }
                // The cache may be what misled the plan.
                Err(failure) if apply::is_race(&failure) && attempts.next().is_some() => {
                    self.disk.discard(&workspace.store.stamps)?
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Whether the plan, made before the lock was taken, is out of date.
    fn has_state_changed(&self, plan: &Plan) -> Result<bool> {
        let store = &self.workspace.store;
        let ledger = paths::read_limited(&store.ledger(), u64::MAX)?.map(Digest::of);
        // Taking the lock makes the state folder, and those above it.
        let makes_state_folder = plan.writes.iter().any(|write| paths::is_within(&store.top, &write.path));
        Ok(ledger != plan.before.private_file || makes_state_folder || apply::is_interrupted(store))
    }

    pub(super) fn finish(mut self, mut plan: Plan, is_stopped: bool) -> Applied {
        if !is_stopped && !self.workspace.scope.is_project {
            let settled = self.settle_timers(&mut plan.diagnostics);
            plan.diagnostics.extend(settled.err());
        }
        plan.diagnostics.splice(0..0, self.notes.drain(..));
        Applied { plan, is_stopped, generation: self.generation }
    }

    /// Commits a plan that has no conflicts and no commands.
    pub fn carry_out(mut self, make: impl Fn() -> Result<Plan, Failure>) -> Result<Applied, Failure> {
        let (plan, ()) = self.converge(|_| Ok((make()?, true, ())))?;
        Ok(self.finish(plan, false))
    }

    pub fn apply(mut self, options: &Options) -> Result<Applied, Failure> {
        if !self.workspace.scope.is_project {
            crate::engine::resource::pins::recheck_versions(&self.workspace.machine);
        }
        self.completes_adopt = !options.adopted.is_empty();
        let mut done: Vec<String> = Vec::new();
        let (mut shown, mut written): (Option<Plan>, Vec<Change>) = (None, Vec::new());
        loop {
            let (plan, stage) = self.converge(|session| session.next_stage(options, &done))?;
            // What git ignores is recorded elsewhere, so new rules for that need one more look.
            let changes_ignores = |change: &Change| {
                change.action.writes() && !change.conflict && change.path.ends_with(".gitignore")
            };
            // So does a file that ctrl lets go of, since it may be a source from now on.
            let may_be_source =
                |change: &Change| change.state == State::Released && !matches!(change.before, Side::Nothing);
            let looks_again = shown.is_none()
                && self.workspace.scope.is_project
                && plan.changes.iter().any(|change| changes_ignores(change) || may_be_source(change));
            if let Some(report) = shown.as_mut().filter(|_| done.is_empty()) {
                report.changes.extend(
                    plan.changes.iter().filter(|change| change.action.writes() && !change.conflict).cloned(),
                );
            }
            if !stage.ready.is_empty() {
                written.extend(plan.changes.iter().filter(|change| change.action != Action::Run).cloned());
            }
            let report = shown.get_or_insert(plan);
            if done.is_empty()
                && let Some(whole) = stage.whole
            {
                *report = whole;
            }
            let mut is_last = stage.is_stopped || (!looks_again && (stage.ready.is_empty() || stage.is_last));
            if !stage.is_stopped {
                for due in &stage.ready {
                    if let Err(problem) = self.run(due) {
                        report
                            .changes
                            .retain(|change| change.action == Action::Run && done.contains(&change.path));
                        report.changes.splice(0..0, written.drain(..));
                        report.diagnostics.push(problem);
                        is_last = true;
                        break;
                    }
                    done.push(Run::place(&due.run.id));
                }
            }
            if let Some(plan) = shown.take_if(|_| is_last) {
                if !stage.is_stopped {
                    self.write_hook_files(&stage.declaration, &stage.stamps)?;
                    self.record_environment()?;
                }
                return Ok(self.finish(plan, stage.is_stopped));
            }
        }
    }

    /// Plans all that does not wait for a command that is yet to run.
    fn next_stage(&self, options: &Options, done: &[String]) -> Result<(Plan, bool, Stage), Failure> {
        let Planned { plan, declaration, mut due, stamps, .. } = self.workspace.plan_in_full(options)?;
        if let Some(other) =
            plan.diagnostics.iter().find(|warning| warning.code == codes::PLAN_OTHER_MANIFEST)
        {
            return Err(Diagnostic { severity: Severity::Error, ..other.clone() }.into());
        }
        let is_stopped =
            options.is_stopped_by(&plan) || plan.is_refused() || (options.strict && plan.has_warning());
        due.retain(|due| !done.contains(&Run::place(&due.run.id)));
        let graph = &declaration.graph;
        let is_held = |unit: &usize| {
            !declaration.units[*unit].lowered.claims.is_empty()
                && due.iter().any(|due| graph.waits_for(*unit, due.unit))
        };
        let held: Vec<_> = (0..declaration.units.len()).filter(is_held).collect();
        if is_stopped || held.is_empty() {
            return Ok((
                plan,
                !is_stopped,
                Stage { ready: due, whole: None, is_stopped, is_last: true, declaration, stamps },
            ));
        }
        due.retain(|due| !held.iter().any(|unit| graph.waits_for(due.unit, *unit)));
        let mut first = self.workspace.plan_without(options, &held)?.plan;
        first.changes.extend(plan.changes.iter().filter(|change| change.action == Action::Run).cloned());
        Ok((
            first,
            true,
            Stage { ready: due, whole: Some(plan), is_stopped, is_last: false, declaration, stamps },
        ))
    }

    /// Runs a command, and records the result. One that fails is due again at the next apply.
    fn run(&self, due: &DueRun) -> Result<()> {
        let Workspace { scope, store, .. } = self.workspace;
        let result = self.workspace.execute(&due.run, self.disk.observer);
        let mut ledger = Ledger::load(store, scope)?.ledger;
        ledger.about.runs.insert(due.run.id.clone(), *result.as_ref().unwrap_or(&Digest::ABSENT));
        self.disk.write_private(
            &store.top,
            &store.ledger(),
            ledger.private_text(scope.is_project).as_bytes(),
        )?;
        result.map(drop)
    }

    /// Writes what hooks need, so that they never read a manifest.
    fn write_hook_files(&self, declaration: &Declaration, stamps: &Stamps) -> Result<()> {
        let Workspace { machine, scope, store } = self.workspace;
        let summary = Summary::text(declaration.claims(), declaration.input_files(), scope, machine, stamps);
        self.disk.write_private(&store.top, &Summary::path(store), summary.as_bytes())?;
        let lasting = (!scope.is_project).then(|| program::lasting(machine)).flatten();
        let Some((running, lasting)) = machine.executable.as_ref().zip(lasting) else { return Ok(()) };
        self.disk.link_program(
            &store.top,
            &store.executable(),
            [running, &lasting, &program::copies(machine)],
        )
    }
}

/// The part of an apply up to the next commands.
struct Stage {
    /// The commands to run once it is written.
    ready: Vec<DueRun>,
    /// The plan with nothing held back, if anything is.
    whole: Option<Plan>,
    is_stopped: bool,
    is_last: bool,
    declaration: Declaration,
    stamps: Stamps,
}
