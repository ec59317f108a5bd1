//! A project's settings and its backlog, open for reading and for claims.

use std::cell::OnceCell;
use std::time::Duration;

use camino::Utf8Path;

use super::backlog::{Backlog, Folder, GitHub};
use super::claim::{self, Claim, Lease, Record};
use super::host_repo::Depot;
use super::issue::Issue;
use super::project::{PLAN_FILE, PROMPT_FILE, Site};
use super::prompt::Parts;
use super::queue::{Entry, Rules, Standing};
use super::settings::{Flags, Settings};
use super::{gate, worker};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::services::github::{App, Client, Patience};
use crate::services::secrets::Secrets;

/// All that an iteration's token may do.
pub(crate) const PERMISSIONS: [(&str, &str); 3] =
    [("contents", "write"), ("issues", "write"), ("pull_requests", "write")];
const PATIENCE: Patience = Patience { timeout: Duration::from_secs(30), waiting: Duration::from_secs(120) };
const COMMITS_SHOWN: &str = "--max-count=5";

pub(crate) struct Desk<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) settings: Settings,
    pub(super) secrets: Secrets<'a>,
    pub(super) backlog: Box<dyn Backlog + 'a>,
    pub(super) depot: Depot<'a>,
    /// Settled once, since the user may go on to check out another branch.
    base: OnceCell<String>,
}

impl<'a> Desk<'a> {
    /// A person's own token serves where there is no App, unless `needs_app`.
    pub fn open(site: &'a Site<'a>, flags: Flags, needs_app: bool) -> Result<Self, Failure> {
        Self::open_in(&site.state_folder("work")?, site, flags, needs_app)
    }

    pub(super) fn open_in(
        folder: &Utf8Path,
        site: &'a Site<'a>,
        flags: Flags,
        needs_app: bool,
    ) -> Result<Self, Failure> {
        let Site { machine, root, .. } = site;
        let settings = Settings::load(site, flags)?;
        let secrets = Secrets::open(machine, &site.dotfiles)?;
        let (chosen, repository) = (settings.backlog.as_deref(), settings.repository.clone());
        let app =
            if chosen == Some("folder") { None } else { App::configured(&secrets, machine.now, PATIENCE)? };
        let backlog: Box<dyn Backlog> = match app {
            Some(app) => {
                let client =
                    Client::of_app(app, &PERMISSIONS, machine, root, repository).map_err(|problem| {
                        problem
                            .hint("pass --repo OWNER/NAME, or --backlog folder for the files in .shft/issues")
                    });
                Box::new(GitHub::new(client?))
            }
            None if chosen != Some("github") => Box::new(Folder(site)),
            None if needs_app => return Err(App::not_configured().into()),
            None => Box::new(GitHub::new(Client::open(machine, root, repository)?)),
        };
        Ok(Self {
            site,
            settings,
            secrets,
            backlog,
            depot: Depot::create(machine, folder)?,
            base: OnceCell::new(),
        })
    }

    pub fn backlog_name(&self) -> String {
        self.backlog.name()
    }

    /// Proves that the backlog's repository can be reached.
    pub fn reach(&self) -> Result<()> {
        self.backlog.remote().map(drop)
    }

    /// Revokes the token that the calls so far have minted.
    pub fn rest(&self) -> Result<()> {
        self.backlog.rest()
    }

    pub(super) fn base(&self) -> Result<String> {
        let known = self.base.get().or(self.settings.base.as_ref()).cloned();
        let base = known.map_or_else(|| self.backlog.default_base(), Ok)?;
        Ok(self.base.get_or_init(|| base).clone())
    }

    /// The base branch's latest commit, now in the depot.
    pub(super) fn fetch_base(&self) -> Result<String> {
        self.depot.seed(&self.site.root);
        let (remote, base) = (self.backlog.remote()?, self.base()?);
        self.depot.fetch_branch(&remote, &base).map_err(|problem| {
            Diagnostic::error(
                "ctrl::shft::base",
                format!("cannot fetch the branch {base}: {}", problem.message),
            )
            .hint("pass --base with a branch that has a commit")
        })
    }

    pub fn queue(&self, is_watched: bool) -> Result<Vec<Entry>> {
        let claims = claim::read_all(&self.depot, &*self.backlog)?;
        let issues = self.backlog.open(&claims, &self.base()?)?;
        Rules { backlog: &*self.backlog, most_attempts: self.settings.attempts, is_watched }
            .queue(issues, claims)
    }

    pub fn closed(&self) -> Result<Vec<Issue>> {
        self.backlog.closed(&claim::read_all(&self.depot, &*self.backlog)?, &self.base()?)
    }

    /// The open issue that the user named.
    pub fn find<'q>(&self, queue: &'q [Entry], typed: &str) -> Result<&'q Entry> {
        let id = self.backlog.id(typed);
        queue.iter().find(|entry| entry.issue.id == id).ok_or_else(|| {
            Diagnostic::error(
                "ctrl::shft::no_issue",
                format!("#{id} is not open among {}", self.backlog.name()),
            )
            .hint("`shft issues` lists them")
        })
    }

    pub(super) fn lease<'l>(&'l self, id: &str, claim: Claim, worker: &str) -> Lease<'l> {
        let Self { depot, backlog, settings, .. } = self;
        Lease {
            depot,
            backlog: &**backlog,
            id: id.into(),
            worker: worker.into(),
            term: settings.lease,
            claim,
        }
    }

    /// Lets an issue be taken afresh, whatever came of it. Its branches stay.
    pub fn retry(&self, entry: &Entry) -> Result<()> {
        if entry.standing == Standing::Claimed {
            return Err(entry.not_ready().hint("stop that worker, or wait until its lease lapses"));
        }
        let old = &entry.claim.record;
        let note = if old.commit.is_some() { String::new() } else { old.note.clone() };
        let record = Record { branch: old.branch.clone(), note, ..Record::default() };
        self.lease(&entry.issue.id, entry.claim.clone(), &worker::new_id()?).write(record, None)
    }

    /// What an agent would be told now.
    pub fn preview(&self, entry: &Entry) -> Result<String> {
        if entry.standing == Standing::Untrusted {
            return Err(entry.not_ready());
        }
        self.prompt(entry, &self.fetch_base()?, false)
    }

    pub(super) fn prompt(&self, entry: &Entry, start: &str, is_watched: bool) -> Result<String> {
        let Record { branch, note, .. } = &entry.claim.record;
        let remote = self.backlog.remote()?;
        // A clone of the depot then has it too. Someone may have deleted it.
        let earlier = branch.as_ref().filter(|branch| self.depot.fetch_branch(&remote, branch).is_ok());
        let earlier = earlier.map(|branch| format!("Its work is on origin/{branch}.\n")).unwrap_or_default();
        let parts = Parts {
            issue: &entry.issue,
            remarks: &self.backlog.remarks(&entry.issue)?,
            previous_attempt: earlier + note,
            previous_commits: self.depot.git(&["log", COMMITS_SHOWN, "--format=%h %s", start])?,
            plan: self.site.read(PLAN_FILE)?,
            instructions: self.site.read(PROMPT_FILE)?,
            checks: &gate::spelled_checks(&self.settings, start),
            is_watched,
        };
        Ok(parts.render())
    }
}
