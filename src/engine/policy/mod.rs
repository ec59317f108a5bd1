//! Judges the files that clients really load against the `policy` nodes. Knows nothing of plans or printing.
//!
//! `files` lists what is there, and `places` says which clients read each file. Each rule has a file of its own.

pub(crate) mod address;
pub(crate) mod command;
mod coverage;
mod denials;
mod files;
mod keys;
pub(crate) mod launch;
mod layers;
mod packages;
mod placeholders;
mod places;
mod references;
mod required;
pub(crate) mod rules;
pub(crate) mod servers;
mod settings;
mod sources;
mod undeclared;
mod unmanaged;
mod variables;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::tz::TimeZone;

pub(crate) use files::Files;
pub(crate) use rules::{Policy, SPEC};

use crate::base::diagnostic::{Result, Severity};
use crate::base::git::Checkout;
use crate::base::machine::{Machine, below_tilde};
use crate::base::scope::Scope;
use crate::base::{codes, paths};
use crate::clients::{Client, embedded, homes_of};
use crate::engine::fanout::Catalogue;
use crate::engine::fanout::enforcement::Trace;
use crate::engine::model::{Claim, Desired, Violation, Write};
use crate::engine::source::git::Resolved;
use crate::syntax::markdown::text::matches_wildcard;
use places::{Places, Settings};
use rules::{ALLOW_SERVER, ALLOW_SOURCE, Exception, FORBID_SETTING, Ruled};

pub(crate) type Traces<'a> = Box<dyn Fn(&Arc<Client>, &str) -> Option<Vec<Trace>> + 'a>;

/// What one manifest declares.
pub(crate) struct Project<'a> {
    pub scope: &'a Scope,
    pub catalogue: &'a Catalogue,
    pub claims: Vec<&'a Claim>,
    pub sources: &'a Resolved,
    /// Whether a real path is, or lies in, one of its sources.
    pub reads: Box<dyn Fn(&Utf8Path) -> bool + 'a>,
    /// What a client's files must hold for it to keep to a `deny` rule.
    pub traces: Traces<'a>,
}

/// The files of a project or a home, and who reads each.
pub(crate) struct Scene<'a> {
    machine: Machine,
    scope: &'a Scope,
    checkout: Option<&'a Checkout<'a>>,
    places: Arc<Places>,
    pub files: Files<'a>,
}

/// What a judgement needs beside the files.
pub(crate) struct Case<'a> {
    /// The manifest at the top, and then those in folders below it.
    pub projects: &'a [Project<'a>],
    /// The destinations that are not as declared.
    pub unsettled: &'a [Utf8PathBuf],
    /// Those of them that a manifest in a folder below declares, and the top's own drift leaves out.
    pub edited_below: &'a [Utf8PathBuf],
    /// The programs that are ctrl itself.
    pub launchers: &'a [Utf8PathBuf],
    /// The repository's `OWNER/NAME`. It is asked for only if an exception names one.
    pub repository: &'a dyn Fn() -> Option<String>,
}

struct Judge<'a> {
    machine: &'a Machine,
    scope: &'a Scope,
    checkout: Option<&'a Checkout<'a>>,
    places: &'a Places,
    files: &'a Files<'a>,
    settings: &'a [Settings<'a>],
    layers: Vec<layers::Layer<'a>>,
    projects: &'a [Project<'a>],
    unsettled: &'a [Utf8PathBuf],
    edited_below: &'a [Utf8PathBuf],
    launchers: &'a [Utf8PathBuf],
}

impl<'a> Scene<'a> {
    /// As it will be once `writes` are made.
    pub fn new(
        machine: &Machine,
        scope: &'a Scope,
        checkout: Option<&'a Checkout<'a>>,
        defined: &[Arc<Client>],
        writes: &'a [Write],
    ) -> Result<Self> {
        let (places, mut files) = (Places::of(scope.is_project, defined), Files::after(writes));
        // A manifest cannot move the folder of a built-in client out of sight.
        let added =
            Vec::from_iter(defined.iter().filter(|client| embedded::rank(client.name()).is_none()).cloned());
        let machine = machine.with_homes(homes_of(&added));
        if scope.is_project {
            files.add_project(&scope.root, checkout, &|name| places.is_start(name))?;
            // What the repository holds and this checkout lacks would pass unseen.
            let absent = checkout.iter().flat_map(|checkout| {
                checkout.unsettled.empty_submodules.iter().chain(&checkout.unsettled.left_out)
            });
            for path in absent {
                let spelled = scope.display_path(path);
                let is_of_client = spelled.split('/').any(|name| places.is_start(&name.to_lowercase()));
                let file = files::File { spelled, path: path.clone(), is_aside: false, is_elsewhere: false };
                let is_submodule =
                    checkout.is_some_and(|checkout| checkout.unsettled.empty_submodules.contains(path));
                if (is_submodule && is_of_client) || !places.spots_of(&file).is_empty() {
                    files.closed.push(file);
                }
            }
        } else {
            places.list_home(&machine, &mut files);
            files.all.sort_by(|a, b| a.spelled.cmp(&b.spelled));
            files.all.dedup_by(|a, b| a.spelled == b.spelled);
        }
        let mut scene = Self { machine, scope, checkout, places, files };
        scene.add_named_folders();
        Ok(scene)
    }

    pub fn violations(&self, policies: &[&Policy], case: &Case) -> Vec<Violation> {
        let Self { machine, scope, checkout, places, files } = self;
        let Case { projects, unsettled, edited_below, launchers, repository } = *case;
        let settings = &self.settings();
        let judge = Judge {
            machine,
            scope,
            checkout: *checkout,
            places,
            files,
            settings,
            layers: layers::among(settings),
            projects,
            unsettled,
            edited_below,
            launchers,
        };
        let mut all = Vec::new();
        for policy in policies {
            let mut found = judge.unchecked(policy);
            found.extend(policy.servers.iter().flat_map(|rule| judge.servers(rule)));
            found.extend(policy.sources.iter().flat_map(|rule| judge.sources(rule)));
            found.extend(judge.required(&policy.required));
            found.extend(policy.forbidden.iter().flat_map(|rule| judge.forbidden(rule)));
            found.extend(policy.unmanaged.iter().flat_map(|rule| judge.unmanaged(rule, policy)));
            found.iter_mut().for_each(|violation| judge.excuse(violation, &policy.exceptions, repository));
            all.append(&mut found);
        }
        // One policy may come both from a pack and from the command line.
        all.sort_by(|a, b| {
            (&a.file, a.line, &a.problem, a.severity).cmp(&(&b.file, b.line, &b.problem, b.severity))
        });
        all.dedup_by(|a, b| (&a.file, a.line, &a.problem) == (&b.file, b.line, &b.problem));
        all
    }
}

impl Judge<'_> {
    /// Where a path of a client's description is.
    fn place(&self, project: &Project, written: &str) -> Utf8PathBuf {
        below_tilde(written)
            .map_or_else(|| project.scope.root.join(written), |rest| self.machine.in_home(rest))
    }

    /// The innermost project that holds a file.
    fn project_of(&self, path: &Utf8Path) -> usize {
        let holders = self
            .projects
            .iter()
            .enumerate()
            .filter(|(_, project)| paths::is_within(path, &project.scope.root));
        holders.max_by_key(|(_, project)| project.scope.root.as_str().len()).map_or(0, |(at, _)| at)
    }

    fn is_behind_claimed_link(&self, path: &Utf8Path) -> bool {
        let mut claims = self.projects[0].claims.iter();
        claims.any(|claim| matches!(claim.desired, Desired::Link(_)) && paths::is_within(path, &claim.path))
    }

    /// A violation at a file, with its texts yet to be given.
    fn violation<T>(
        &self,
        path: &Utf8Path,
        code: &'static str,
        name: &'static str,
        rule: &Ruled<T>,
    ) -> Violation {
        Violation {
            code,
            severity: rule.level,
            rule: name,
            policy: rule.origin.clone(),
            subject: String::new(),
            client: None,
            path: path.to_owned(),
            file: self.scope.display_path(path),
            line: 1,
            problem: String::new(),
            fix: String::new(),
            is_declared: false,
        }
    }

    /// As [`Self::violation`], at a key.
    fn violation_in<T>(
        &self,
        settings: &Settings,
        key: &[String],
        code: &'static str,
        name: &'static str,
        rule: &Ruled<T>,
    ) -> Violation {
        let (path, project) = (&settings.file.path, &self.projects[0]);
        let real = self.files.real(path);
        let is_claimed =
            project.claims.iter().filter(|claim| claim.path == *path || claim.path == real).any(|claim| {
                match &claim.desired {
                    Desired::Part(part) => part.key.iter().zip(key).all(|(own, its)| own == its),
                    desired => !matches!(desired, Desired::Absent),
                }
            });
        Violation {
            client: settings.clients().next().map(|client| client.name().to_owned()),
            line: keys::line_of(&settings.text, key),
            is_declared: is_claimed || (project.reads)(&real) || self.is_behind_claimed_link(path),
            ..self.violation(path, code, name, rule)
        }
    }

    /// A file that cannot be read may hold anything, so it fails the strictest rule that needs to look into it.
    fn unchecked(&self, policy: &Policy) -> Vec<Violation> {
        fn of<T>(name: &'static str, rule: &Ruled<T>) -> (&'static str, Ruled<()>) {
            (name, Ruled { what: (), origin: rule.origin.clone(), level: rule.level })
        }
        let rules = policy.servers.iter().map(|rule| of(ALLOW_SERVER, rule));
        let rules = rules.chain(policy.forbidden.iter().map(|rule| of(FORBID_SETTING, rule)));
        let rules = rules.chain(policy.sources.iter().map(|rule| of(ALLOW_SOURCE, rule)));
        let rules = rules.chain(policy.unmanaged.iter().map(|rule| of(rules::UNMANAGED, rule)));
        let Some((name, rule)) = rules.min_by_key(|(_, rule)| rule.level) else { return Vec::new() };
        let broken = self
            .settings
            .iter()
            .filter_map(|settings| Some((&*settings.file, *settings.value.as_ref().err()?)));
        let closed =
            self.files.closed.iter().map(|folder| (folder, "it is not checked out, or cannot be listed"));
        let violation = |(file, why): (&files::File, &str)| {
            let place = self.violation(&file.path, codes::POLICY_UNCHECKED, name, &rule);
            Violation {
                subject: format!("file:{}", place.file),
                problem: format!("this cannot be checked, since {why}"),
                fix: "repair it, or remove it".to_owned(),
                ..place
            }
        };
        broken.chain(closed).map(violation).collect()
    }

    /// Turns a violation into a note if an exception of its own policy covers it.
    fn excuse(
        &self,
        violation: &mut Violation,
        exceptions: &[Exception],
        repository: &dyn Fn() -> Option<String>,
    ) {
        let is_in_repository = |wanted: &String| {
            repository().is_some_and(|name| matches_wildcard(&wanted.to_lowercase(), &name.to_lowercase()))
        };
        let covers =
            |exception: &&Exception| {
                exception.subjects.iter().any(|subject| {
                    *subject == violation.subject || matches_wildcard(subject, &violation.subject)
                }) && exception.path.as_ref().is_none_or(|path| matches_wildcard(path, &violation.file))
                    && exception
                        .client
                        .as_ref()
                        .is_none_or(|name| violation.client.as_ref().is_some_and(|own| name == own))
                    && exception.repository.as_ref().is_none_or(is_in_repository)
            };
        let Some(Exception { reason, expires, .. }) =
            exceptions.iter().filter(covers).max_by_key(|exception| exception.expires)
        else {
            return;
        };
        if self.machine.now.to_zoned_datetime(TimeZone::UTC).date() <= *expires {
            violation.severity = Severity::Note;
            violation.problem += &format!(", but has an exception until {expires}: {reason}");
        } else {
            violation.problem += &format!(", and its exception expired on {expires}");
        }
    }
}
