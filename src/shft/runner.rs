//! What it takes to run an agent and its code, proven before any issue is claimed.

use camino::{Utf8Path, Utf8PathBuf};

use super::dirs::Room;
use super::environment::{self, Environment};
use super::home::Filler;
use super::project_backlog::Desk;
use super::sandbox::{Launch, Sandbox};
use super::{gate, settings};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::redact::{self, Redactor};
use crate::base::{git, process};
use crate::evidence::quality;
use crate::services::checks::project;
use crate::services::github::Client;
use crate::services::secrets;

/// A shorter value may well be in a commit by chance.
const SHORTEST_SECRET: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    /// In a sandbox.
    Unattended,
    /// On the host, as the user.
    Watched { has_terminal: bool, has_consent: bool },
}

pub(crate) struct Crew<'a> {
    pub(super) desk: &'a Desk<'a>,
    pub(super) manner: Manner,
    pub(super) redactor: Redactor,
    /// What is not as it could be, and stops nothing.
    pub remarks: Vec<Diagnostic>,
    ctrl: Utf8PathBuf,
    environment: Environment,
    sandbox: Option<Sandbox<'a>>,
    known_secrets: Vec<String>,
}

impl<'a> Crew<'a> {
    /// Fails with all that stands in the way.
    pub fn assemble(desk: &'a Desk<'a>, manner: Manner) -> Result<Self, Failure> {
        let Desk { site, settings, secrets, .. } = desk;
        let mut crew = Self {
            desk,
            manner,
            redactor: Redactor::default(),
            remarks: Vec::new(),
            ctrl: site.ctrl()?,
            environment: Environment::default(),
            sandbox: None,
            known_secrets: secrets::values_in(site.machine, &site.dotfiles),
        };
        let mut findings = vec![gate::require_checks(site, settings)];
        if let Manner::Watched { has_consent, .. } = manner {
            findings.push(crew.prepare_host(has_consent));
            let variables =
                site.machine.env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
            let secret = variables.filter(|(name, value)| redact::is_literal_secret(name, value));
            crew.known_secrets.extend(secret.map(|(_, value)| value.to_owned()));
        } else {
            findings.push(environment::refuse_personal_token(site.machine).map_err(Into::into));
            crew.environment = Environment::of(&settings.agent, site.machine, secrets);
            findings.push(crew.environment.add_credential(&settings.agent, secrets).map_err(Into::into));
            findings.push(crew.prepare_sandbox().map_err(Into::into));
        }
        Failure::check(
            findings.into_iter().filter_map(Result::err).flat_map(|found| found.diagnostics).collect(),
        )?;
        crew.known_secrets.extend(crew.environment.secret_values());
        crew.redactor = Redactor::new(crew.known_secrets.clone());
        Ok(crew)
    }

    fn prepare_host(&self, has_consent: bool) -> Result<(), Failure> {
        let Desk { site, settings, .. } = self.desk;
        let program = settings.agent.program(true);
        if !program.contains('/') && site.machine.find_command(&program).is_none() {
            return Err(Diagnostic::error("ctrl::shft::agent", format!("{program} is not on the PATH"))
                .hint("install it, or choose another with --agent")
                .into());
        }
        if !has_consent {
            let grants =
                [settings::grants(site.machine, &site.root)?, quality::grants(site.machine, &site.root)?];
            project::require_trust(site.machine, &site.root, &grants.concat())?;
        }
        Ok(())
    }

    fn prepare_sandbox(&mut self) -> Result<()> {
        let Desk { site, settings, .. } = self.desk;
        let agent = &settings.agent;
        let program = agent.program(false);
        // A relative one is a file of the project.
        let is_installed = |name: &&str| !name.contains('/') || name.starts_with('/');
        let needed = ["git", &program].into_iter().chain(settings.checks.is_empty().then_some("ctrl"));
        let needed: Vec<_> = needed.filter(is_installed).collect();
        let (sandbox, passed_over) = Sandbox::choose(site, settings, &self.environment, &self.ctrl, &needed)?;
        (self.sandbox, self.remarks) = (Some(sandbox), passed_over);
        let limits = [("max-turns", "turn", "turns"), ("max-cost", "cost", "cost")];
        let unknown = limits.into_iter().filter(|(setting, property, _)| !agent.can_limit(setting, property));
        let unknown = unknown.map(|(.., noun)| noun).collect::<Vec<_>>().join(" or ");
        let message = format!("{} does not report its {unknown}, so there is no limit on that", agent.name);
        self.remarks
            .extend((!unknown.is_empty()).then(|| Diagnostic::note("ctrl::shft::unmetered", message)));
        Ok(())
    }

    pub fn agent_name(&self) -> &str {
        &self.desk.settings.agent.name
    }

    pub fn sandbox_name(&self) -> Option<&'static str> {
        self.sandbox.as_ref().map(|sandbox| sandbox.kind.name())
    }

    pub fn checks(&self) -> Vec<String> {
        gate::spelled_checks(&self.desk.settings, "BASE")
    }

    pub(super) fn is_watched(&self) -> bool {
        self.manner != Manner::Unattended
    }

    /// Those that the agent could have read, and so could have committed.
    pub(super) fn exposed_secrets(&self) -> Vec<String> {
        let mut values = if self.is_watched() { self.known_secrets.clone() } else { Vec::new() };
        values.extend(self.environment.secret_values());
        values.retain(|value| value.len() >= SHORTEST_SECRET);
        values
    }

    /// Makes a room with a fresh clone, on `branch` at `commit`.
    pub(super) fn furnish(&self, folder: &Utf8Path, branch: &str, commit: &str) -> Result<Room, Failure> {
        let Desk { site, depot, .. } = self.desk;
        let room = Room::create(folder)?;
        let own = |(name, otherwise): (&str, &str)| {
            let value = git::output(site.machine, &site.root, &["config", name]);
            format!("{name}={}", value.as_deref().unwrap_or(otherwise))
        };
        let mut settings = [("user.name", "shft"), ("user.email", "shft@localhost")].map(own).to_vec();
        // A signing key stays outside.
        settings.extend(self.sandbox.as_ref().map(|_| "commit.gpgsign=false".to_owned()));
        depot.clone_to(&room.clone, branch, commit, &settings)?;
        if let Some(sandbox) = &self.sandbox {
            let litter: String =
                sandbox.kind.litter().split_whitespace().map(|name| format!("/{name}\n")).collect();
            fs_err::create_dir_all(room.clone.join(".git/info"))?;
            fs_err::write(room.clone.join(".git/info/exclude"), litter)?;
            Filler { site, home: &room.home, known_secrets: &self.known_secrets }.fill()?;
        }
        Ok(room)
    }

    /// Only the agent gets a credential.
    pub(super) fn launch(&self, room: &Room, words: &[String], is_agent: bool) -> Result<Launch> {
        if let Some(sandbox) = &self.sandbox {
            let mut variables = self.environment.variables.clone();
            variables.extend(self.environment.credential.clone().filter(|_| is_agent));
            return sandbox.launch(room, &variables, words);
        }
        let program = match words.first().map_or("", String::as_str) {
            "ctrl" => self.ctrl.clone(),
            name if name.contains('/') => room.clone.join(name),
            name => name.into(),
        };
        let mut command = process::command(self.desk.site.machine, &program, &room.clone);
        command.args(words.iter().skip(1)).env("PWD", &room.clone);
        if !is_agent {
            Client::TOKEN_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        } else if self.desk.site.machine.var("NO_COLOR").is_none() {
            command.env_remove("NO_COLOR");
        }
        command.env("SHFT_TMPDIR", &room.temp);
        Ok(Launch { mark: Some(room.temp.clone()), ..command.into() })
    }
}
