//! Health checks. Each only reads, and each finding comes with its fix.

mod clients;
mod command_line;
mod deny;
mod doubles;
mod drift;
mod lack;
mod pins;
mod programs;
mod reviews;
mod secrets;
pub(crate) mod starts;
mod tracked;
mod versions;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::machine::Machine;
use crate::base::{git, limits, paths};
use crate::clients::Client;
use crate::engine::fanout;
use crate::engine::workspace::{Selection, Workspace};
use crate::services::context::FolderContext;
use crate::services::secrets::Secrets;
use crate::syntax::document::{Document, Format, Value};

/// What is examined.
pub(crate) struct Subject<'a> {
    pub machine: &'a Machine,
    pub selection: Selection,
    pub clients: Clients,
    pub dotfiles: Utf8PathBuf,
    /// Only the repository counts: a runner's home and environment are nobody's setup.
    pub in_ci: bool,
    /// An agent is about to run with nobody watching.
    pub is_unattended: bool,
}

/// The clients whose files are examined.
pub(crate) struct Clients {
    /// The built-in ones, and those that the home's manifest defines.
    pub own: Vec<Arc<Client>>,
    /// Those that a project defines. It may be a stranger's, so they replace none, and name only files inside it.
    of_project: Vec<Arc<Client>>,
}

impl Clients {
    fn iter(&self) -> impl Iterator<Item = &Client> {
        self.own.iter().chain(&self.of_project).map(|client| &**client)
    }
}

/// What a check found. `None` if there is nothing here that it applies to.
pub(crate) type Findings = Option<Vec<Diagnostic>>;

pub(crate) struct Examined {
    /// Stable, for `--json`.
    pub name: &'static str,
    /// What holds if nothing is found.
    pub claim: &'static str,
    pub findings: Findings,
}

struct Check {
    name: &'static str,
    claim: &'static str,
    is_about_machine: bool,
    run: fn(&Subject) -> Result<Findings>,
}

const fn repository(name: &'static str, claim: &'static str, run: fn(&Subject) -> Result<Findings>) -> Check {
    Check { name, claim, is_about_machine: false, run }
}

const fn machine(name: &'static str, claim: &'static str, run: fn(&Subject) -> Result<Findings>) -> Check {
    Check { name, claim, is_about_machine: true, run }
}

/// Those that need no plan.
const CHECKS: &[Check] = &[
    machine("secret-files", "the files in secrets/ can be read", secrets::files),
    machine("exported-secrets", "this shell exports no secret", secrets::exported),
    machine("modes", "private files are closed to other users", secrets::modes),
    repository("tracked-secrets", "git tracks no secret file", tracked::check),
    machine("deny-rules", "each client is told to keep out of the secrets", deny::check),
    repository("client-settings", "the clients accept their settings", clients::check),
    machine("starts", "each hook and server can start", starts::check),
    machine("doubles", "nothing arrives from both the home and the project", doubles::check),
    machine("client-versions", "ctrl was run with each client's major version", versions::check),
    repository("npm", "npm honours its release-age pin", pins::npm),
    repository("pins", "the other package managers honour their pins", pins::others),
    machine("contexts", "contexts and customers can be read", contexts),
    repository("unattended", "no personal GitHub token is in reach", secrets::unattended),
];

/// The clients of the selected manifest, and outside CI those of the home's. A manifest that is broken or absent
/// adds none, and the check for drift says why.
pub(crate) fn clients(machine: &Machine, selection: &Selection, in_ci: bool) -> Clients {
    let open = |selection: &Selection| Workspace::open(machine.clone(), selection).ok();
    let selected = open(selection);
    let wants_home = !in_ci && selected.as_ref().is_some_and(|workspace| workspace.scope.is_project);
    let home = wants_home.then(|| open(&Selection { manifest: None, global: true })).flatten();
    let defined = |is_project: bool| -> Vec<_> {
        let workspaces =
            home.iter().chain(&selected).filter(|workspace| workspace.scope.is_project == is_project);
        workspaces.flat_map(Workspace::defined_clients).collect()
    };
    Clients { own: fanout::known(&defined(false)), of_project: defined(true) }
}

/// Runs every check. One that cannot finish reports that as its finding.
pub(crate) fn examine(subject: &Subject) -> impl Iterator<Item = Examined> {
    crate::engine::resource::pins::recheck_versions(subject.machine);
    let drift::Planned { drift, skipped } = drift::check(subject);
    let planned = [
        Examined { name: "drift", claim: "everything is as declared", findings: Some(drift) },
        Examined { name: "agent-files", claim: "no source is skipped", findings: skipped },
    ];
    let others = CHECKS.iter().map(|check| {
        let findings = if check.is_about_machine && subject.in_ci { Ok(None) } else { (check.run)(subject) };
        let findings = findings.unwrap_or_else(|problem| Some(vec![problem]));
        Examined { name: check.name, claim: check.claim, findings }
    });
    planned.into_iter().chain(others).map(|mut examined| {
        for finding in examined.findings.iter_mut().flatten() {
            finding.hint.get_or_insert_with(|| "repair that, so that the check can run".to_owned());
        }
        examined
    })
}

impl Examined {
    /// The severity of the worst finding. Notes do not count.
    pub fn severity(&self) -> Option<Severity> {
        self.findings
            .iter()
            .flatten()
            .map(|finding| finding.severity)
            .min()
            .filter(|worst| *worst != Severity::Note)
    }
}

impl Subject<'_> {
    fn secrets(&self) -> Result<Secrets<'_>> {
        Secrets::open(self.machine, &self.dotfiles)
    }

    /// The checkout that the user is in, or else the working folder.
    fn project(&self) -> &Utf8Path {
        git::root_of(&self.machine.cwd).unwrap_or(&self.machine.cwd)
    }

    /// The files that one of a client's paths names.
    fn locate_for(&self, client: &Client, written: &str) -> Vec<Utf8PathBuf> {
        let mut found = self.locate(written);
        if self.clients.of_project.iter().any(|other| std::ptr::eq(&**other, client)) {
            found.retain(|path| {
                paths::resolve(path).is_ok_and(|real| paths::is_within(&real, self.project()))
            });
        }
        found
    }

    /// The files that `~/x` or a project's `x` names. The last part may be `*.ending`.
    fn locate(&self, written: &str) -> Vec<Utf8PathBuf> {
        let path = match crate::base::machine::below_tilde(written) {
            Some(_) if self.in_ci => return Vec::new(),
            Some(rest) => self.machine.in_home(rest),
            None if self.project() == self.machine.home => return Vec::new(),
            None => self.project().join(written),
        };
        let Some(ending) = path.file_name().and_then(|name| name.strip_prefix('*')) else {
            return Vec::from_iter(path.exists().then_some(path));
        };
        let entries = paths::parent(&path).read_dir_utf8().into_iter().flatten().flatten();
        let mut found: Vec<_> = entries.map(|entry| entry.into_path()).collect();
        found.retain(|path| path.as_str().ends_with(ending));
        found.sort_unstable();
        found
    }

    fn read(&self, path: &Utf8Path) -> Result<String> {
        let bytes = paths::read_limited(path, limits::TEXT_BYTES)?;
        paths::decode(bytes.unwrap_or_default(), self.machine.abbreviate(path))
    }

    /// Parses a settings file. `Null` if it cannot be read, which the check of the clients' settings reports.
    fn value(&self, path: &Utf8Path) -> Value {
        let format = path.file_name().and_then(Format::from_file_name);
        let document = format.and_then(|format| Document::parse(format, &self.read(path).ok()?).ok());
        document.map(|document| document.value().clone()).unwrap_or_default()
    }
}

fn contexts(subject: &Subject) -> Result<Findings> {
    Ok(Some(FolderContext::at(subject.machine, &subject.dotfiles, &subject.machine.cwd).problems))
}
