//! Holds a workspace to its policies: its own, its packs', and those that the command line names.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8PathBuf;

use super::{Declaration, Options, PlanContext, Workspace};
use crate::base::conditions::Conditions;
use crate::base::diagnostic::{Diagnostic, Failure, Result, Severity, SourceText};
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::{codes, git, paths};
use crate::clients::Client;
use crate::engine::fanout::Item;
use crate::engine::fanout::enforcement::{self, Trace};
use crate::engine::manifest::{Facts, Manifest};
use crate::engine::model::{Violation, Write};
use crate::engine::plan::{Outcome, Plan};
use crate::engine::policy::{self, Case, Policy, Project, Scene};
use crate::engine::resource::{Lowering, Sources};
use crate::engine::source::SourceReader;
use crate::engine::state::Ledger;
use crate::syntax::kdl::Node;

/// What a command asks of policies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policing {
    /// Those that hold beside the manifest's.
    pub given: Vec<Policy>,
    /// Judges the files as they are, and not only as they will be.
    pub judges_disk: bool,
    /// The checkout whose `origin` names the repository, if the workspace is a copy of it.
    pub original: Option<Utf8PathBuf>,
}

/// The policies of a file that stands alone. It may be a pack's own `module.kdl`.
pub(crate) fn read_policies(file: SourceText) -> Result<Vec<Policy>, Failure> {
    let name = file.name.clone();
    let nodes = Manifest::outline(file, &Declaration::specs())?;
    fn hides_policy(node: &Node) -> bool {
        node.name == "use"
            || node.children.iter().any(|child| child.name == policy::SPEC.name || hides_policy(child))
    }
    if let Some(node) = nodes.iter().filter(|node| node.name != "client").find(|node| hides_policy(node)) {
        let problem =
            Diagnostic::error(codes::POLICY_INVALID, format!("--policy does not follow `{}`", node.name));
        return Err(problem
            .hint("name a file that has its `policy` nodes at the top")
            .at(&node.origin)
            .into());
    }
    let policies: Vec<_> = nodes
        .iter()
        .filter(|node| node.name == policy::SPEC.name)
        .map(Policy::read)
        .collect::<Result<_>>()?;
    if policies.iter().all(Policy::is_empty) {
        let lacking = if policies.is_empty() { "`policy` node" } else { "rule in its `policy`" };
        return Err(Diagnostic::error(codes::POLICY_UNREADABLE, format!("{name} has no {lacking}")).into());
    }
    Ok(policies)
}

impl Workspace {
    /// A plan that changes nothing and has only violations, for a manifest that is gone or does not load.
    pub(crate) fn plan_of_violations(&self, options: &Options) -> Result<Plan, Failure> {
        let (loaded, context) = match self.prepare() {
            Ok(prepared) => prepared,
            Err(_) => (Default::default(), PlanContext::new(self, self.scope.comparison())?),
        };
        // The plan that failed has fetched all that could be.
        let offline = Options { offline: true, ..options.clone() };
        let declaration = context.declare_quietly(&loaded.ledger, &offline);
        let violations = context.violations(&declaration, &loaded.ledger, options, &Outcome::default())?;
        let mut plan = Plan::of_writes(&self.scope, loaded, Vec::new());
        plan.violations = violations;
        Ok(plan)
    }

    /// What ctrl would write in this home for `client` to deny `rule`.
    pub(crate) fn traces(&self, client: &Arc<Client>, rule: &str, items: &[Item]) -> Option<Vec<Trace>> {
        PlanContext::new(self, self.scope.comparison()).ok()?.traces(&Ledger::default(), client, rule, items)
    }

    /// The last two names in the address of `origin`, which no commit can change.
    fn repository(&self, options: &Options) -> Option<String> {
        let folder = options.policing.original.as_ref().unwrap_or(&self.scope.root);
        let url = git::output(&self.machine, folder, &["config", "--get", "remote.origin.url"]).ok()?;
        git::repository_name(&url)
    }
}

impl PlanContext<'_> {
    /// As much of the manifest as loads.
    fn declare_quietly(&self, ledger: &Ledger, options: &Options) -> Declaration {
        self.declare(ledger, &ledger.about, Default::default(), options.request(), &mut Vec::new())
    }

    /// Judges the files as they will be after `outcome`. What the manifest has no part in does not stop an apply.
    pub(super) fn violations(
        &self,
        declaration: &Declaration,
        ledger: &Ledger,
        options: &Options,
        outcome: &Outcome,
    ) -> Result<Vec<Violation>> {
        let policies: Vec<_> = options.policing.given.iter().chain(&declaration.policies).collect();
        if policies.is_empty() {
            return Ok(Vec::new());
        }
        let unsettled = |is_written: bool| {
            let changes = outcome
                .changes
                .iter()
                .filter(|change| !is_written || change.conflict || !change.action.writes());
            let changes = changes.filter(|change| change.state != crate::engine::plan::State::Unrecorded);
            Vec::from_iter(changes.map(|change| self.workspace.scope.stored_path(&change.path)))
        };
        let judge = |writes, unsettled: Vec<_>| {
            self.judge(&policies, (declaration, ledger), options, writes, &unsettled)
        };
        let mut planned = judge(&outcome.writes, unsettled(true))?;
        if !options.policing.judges_disk {
            let others = planned.iter_mut().filter(|violation| !violation.is_declared);
            others.for_each(|violation| violation.severity = violation.severity.max(Severity::Warning));
        } else if !outcome.writes.is_empty() {
            let mut present = judge(&[], unsettled(false))?;
            planned.retain(|new| new.is_declared && !present.iter().any(|old| old.is_same(new)));
            present.append(&mut planned);
            return Ok(present);
        }
        Ok(planned)
    }

    fn judge(
        &self,
        policies: &[&Policy],
        (declaration, ledger): (&Declaration, &Ledger),
        options: &Options,
        writes: &[Write],
        unsettled: &[Utf8PathBuf],
    ) -> Result<Vec<Violation>> {
        let Workspace { machine, scope, store } = self.workspace;
        let scene =
            Scene::new(machine, scope, self.checkout.as_ref(), &declaration.catalogue.defined, writes)?;
        let manifests = scene.files.all.iter().filter(|file| {
            scope.is_project && !file.is_aside && file.spelled.ends_with(&format!("/{PROJECT_MANIFEST}"))
        });
        // One that does not load declares nothing, so its files are judged as unmanaged.
        let inner: Vec<_> =
            manifests.filter_map(|file| Workspace::at(machine.clone(), &file.path).ok()).collect();
        let plainly = Options { offline: options.offline, ..Options::default() };
        let (mut prepared, mut edited_below) = (Vec::new(), Vec::new());
        for workspace in &inner {
            let (Ok(mut plan), Ok(ready)) = (workspace.plan(&plainly), workspace.prepare()) else { continue };
            plan.drop_commands();
            let edited = plan.changes.iter().filter(|change| change.is_drift);
            edited_below.extend(edited.map(|change| workspace.scope.stored_path(&change.path)));
            prepared.push(ready);
        }
        edited_below.dedup();
        let (unsettled, edited_below) = (&[unsettled, &edited_below].concat(), &edited_below);
        let declared: Vec<_> = prepared
            .iter()
            .map(|(loaded, context)| context.declare_quietly(&loaded.ledger, options))
            .collect();
        let mut projects = vec![self.project(declaration, ledger)];
        projects.extend(
            prepared
                .iter()
                .zip(&declared)
                .map(|((loaded, context), own)| context.project(own, &loaded.ledger)),
        );

        let launchers = [store.executable()].into_iter().chain(machine.executable.clone());
        let launchers: Vec<_> = launchers.filter(|_| !scope.is_project).collect();
        let name = OnceCell::new();
        let repository = &|| name.get_or_init(|| self.workspace.repository(options)).clone();
        Ok(scene.violations(
            policies,
            &Case { projects: &projects, unsettled, edited_below, launchers: &launchers, repository },
        ))
    }

    fn traces(
        &self,
        ledger: &Ledger,
        client: &Arc<Client>,
        rule: &str,
        items: &[Item],
    ) -> Option<Vec<Trace>> {
        let Workspace { machine, scope, .. } = self.workspace;
        let conditions = &Conditions::assuming(machine, Default::default());
        let reader = SourceReader::new(scope, conditions, &self.stamps, self.checkout.as_ref());
        let facts = Facts { scope, conditions, profile: "", overrides: &BTreeMap::new() };
        let (manifest, planner, produced) = (Manifest::default(), self.planner(ledger), Default::default());
        let cx = Lowering::new(&facts, &manifest, Sources::new(&reader, &planner, &produced), 0);
        enforcement::traces(client, rule, items, &cx)
    }

    fn project<'p>(&'p self, declaration: &'p Declaration, ledger: &'p Ledger) -> Project<'p> {
        let traces =
            move |client: &_, rule: &str| self.traces(ledger, client, rule, &declaration.catalogue.items);
        Project {
            scope: &self.workspace.scope,
            catalogue: &declaration.catalogue,
            claims: declaration.claims().collect(),
            sources: &declaration.sources,
            reads: Box::new(|real| declaration.inputs.contains(real)),
            traces: Box::new(traces),
        }
    }
}

/// Drops the errors about a source that a policy refuses, since reaching it would not help.
pub(super) fn drop_errors_of_refused(problems: &mut Vec<Diagnostic>, violations: &[Violation]) {
    let refused = || {
        violations.iter().filter(|violation| violation.code == codes::POLICY_SOURCE && violation.is_error())
    };
    problems.retain(|problem| {
        let Some((origin, _)) = problem.labels.first() else { return true };
        !refused()
            .any(|source| paths::is_within(&origin.file.path, &source.path) && origin.line() == source.line)
    });
}
