//! Updates one repository's packs in a scratch checkout, and commits the result to a branch.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::branch::{Base, Commit, LocalClone, REMOTE};
use super::members::{self, Member};
use super::publish::{Proposal, Published, publish};
use super::scratch::Scratch;
use super::status::Pack;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::machine::Machine;
use crate::base::redact::Redactor;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::style::strip_control;
use crate::base::{codes, git, paths};
use crate::engine::source::git::{Lock, is_local};
use crate::engine::workspace::{Options, Workspace};
use crate::services::github::Client;

/// What is asked of every repository.
pub(crate) struct Update<'a> {
    pub machine: &'a Machine,
    pub options: Options,
    /// Only this source.
    pub source: Option<&'a str>,
    /// The `ref` and the `version` that it is to have, if either is given.
    pub follows: [Option<&'a str>; 2],
    pub branch: &'a str,
    /// Allows the hooks and servers that the update brings.
    pub trusts: bool,
    pub opens_pull: bool,
    pub is_dry: bool,
    pub redactor: Redactor,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Done {
    #[default]
    UpToDate,
    WouldUpdate,
    Updated,
    /// An earlier run made the same commit.
    Unchanged,
    Declined,
}

#[derive(Default)]
pub(crate) struct Updated {
    pub done: Done,
    /// Whether it has a source of those that are to move.
    pub has_source: bool,
    /// Each pack that moves, as it was and as it is.
    pub moved: Vec<(Option<Pack>, Pack)>,
    /// Each pack that stays although it has a later tag, with that tag.
    pub newer: BTreeMap<String, String>,
    /// What the packs may newly run.
    pub trusted: Vec<String>,
    /// The one source that was to move, if not all were.
    pub(super) only: Option<String>,
    /// Whether a policy found anything while it was applied.
    pub(super) is_in_doubt: bool,
    pub commit: Option<String>,
    pub pull: Option<String>,
}

pub(crate) struct Row {
    /// Which of the folders it is, or lies in.
    pub at: usize,
    /// Its path in that one.
    pub below: String,
    pub result: Result<Updated, Failure>,
}

impl Updated {
    /// `team v1 → v2`
    pub fn summary(&self) -> String {
        let step = |(from, to): &(Option<Pack>, Pack)| match from {
            Some(from) if from.version != to.version => {
                format!("{} {} → {}", to.name, from.version, to.version)
            }
            Some(from) => format!("{} {:.12} → {:.12}", to.name, from.commit, to.commit),
            None => format!("{} {}", to.name, to.version),
        };
        Vec::from_iter(self.moved.iter().map(step)).join(", ")
    }
}

pub(super) fn stopped(message: impl Into<String>, hint: &str) -> Failure {
    Diagnostic::error(codes::REPOS_STOPPED, message).hint(hint).into()
}

impl Update<'_> {
    /// A row for each folder, and after it one for each project inside that takes its packs. Those of one checkout
    /// share its branch, so they get one commit.
    pub fn run(&self, folders: &[Utf8PathBuf]) -> Result<Vec<Row>> {
        let mut checkouts = BTreeMap::<Utf8PathBuf, Vec<(usize, Workspace)>>::new();
        let mut results = Vec::new();
        for (at, folder) in folders.iter().enumerate() {
            let found = super::project(self.machine, folder).and_then(|project| {
                let top = git::root_of(&project.scope.root).map(Utf8Path::to_owned);
                Ok((top.ok_or_else(|| Diagnostic::error(codes::GIT, "it is not a git repository"))?, project))
            });
            match found {
                Ok((top, project)) => checkouts.entry(top).or_default().push((at, project)),
                Err(problem) => results.push(Row { at, below: String::new(), result: Err(problem.into()) }),
            }
        }
        // Worktrees and clones of one repository would race for its refs, so they take turns.
        let mut repositories = BTreeMap::<String, Vec<_>>::new();
        for (top, projects) in checkouts {
            let origin = || git::output(self.machine, &top, &["remote", "get-url", REMOTE]).ok();
            let shared =
                git::Folders::of(&top).map(|folders| folders.main.unwrap_or(folders.own).into_string());
            let origin = self.opens_pull.then(origin).flatten().and_then(|url| git::repository_name(&url));
            repositories.entry(origin.or(shared).unwrap_or_default()).or_default().push((top, projects));
        }
        let of_checkout = |(top, projects): &(Utf8PathBuf, Vec<(usize, Workspace)>)| {
            self.checkout(top, projects).unwrap_or_else(|failure| {
                let failed = || Err(Failure { diagnostics: failure.diagnostics.clone() });
                projects
                    .iter()
                    .map(|(at, _)| Row { at: *at, below: String::new(), result: failed() })
                    .collect()
            })
        };
        let updated = super::each(&Vec::from_iter(repositories.into_values()), |checkouts| {
            Vec::from_iter(checkouts.iter().flat_map(of_checkout))
        })?;
        results.extend(updated.into_iter().flatten());
        results.sort_by_key(|row| row.at);
        Ok(results)
    }

    /// A folder with no manifest fails alone. Any other failure is that of all.
    fn checkout(&self, top: &Utf8Path, named: &[(usize, Workspace)]) -> Result<Vec<Row>, Failure> {
        let clone = LocalClone { machine: self.machine, top };
        // Before anything is pushed that could get no pull request.
        let github = self.opens_pull.then(|| Client::of_origin(self.machine, top)).transpose()?;
        let (base, pushed) = match self.opens_pull {
            true => clone.remote_base(self.branch)?,
            false => (clone.local_base(self.branch)?, None),
        };
        if base.name == self.branch {
            return Err(Diagnostic::error(codes::REPOS_BRANCH, "--branch names the default branch").into());
        }
        let members = members::at_commit(&clone, &base.commit, named)?;
        let locks =
            Vec::from_iter(members.iter().map(|member| clone.inside(&Lock::path(&member.project.scope))));
        let mut addresses =
            members.iter().flat_map(|member| member.lock.sources.values()).map(|locked| &locked.git);
        let scratch =
            Scratch::new(&clone, &base.commit, addresses.any(|git| is_local(git) && git.starts_with('.')))?;
        let mut machine = self.machine.clone();
        machine.env.insert("XDG_STATE_HOME".into(), scratch.state.as_str().into());
        let (mut results, mut in_doubt) = (Vec::new(), Vec::new());
        for Member { project: original, lock: before, .. } in &members {
            let manifest = scratch.top.join(clone.inside(&original.scope.root)).join(PROJECT_MANIFEST);
            if !manifest.exists() {
                results.push(Err(super::no_manifest().into()));
                continue;
            }
            let copy = Workspace::at(machine.clone(), &manifest)?;
            // What is asked of the project around this one is meant for the same pack here, whatever it is called.
            let mut earlier = members.iter().zip(&results);
            let around =
                earlier.find(|(outer, _)| paths::is_within(&original.scope.root, &outer.project.scope.root));
            let around = around.and_then(|(outer, result): (_, &Result<Updated, Failure>)| {
                Some(outer.name_in(before, result.as_ref().ok()?.only.as_deref()?).to_owned())
            });
            let updated = self.converge(original, &copy, before, around.as_deref().or(self.source))?;
            in_doubt.extend(
                (updated.is_in_doubt || (members.len() > 1 && !updated.moved.is_empty()))
                    .then_some((original, copy)),
            );
            results.push(Ok(updated));
        }
        // Only now, since a policy also judges the folders below.
        in_doubt.iter().try_for_each(|(original, copy)| self.judge(original, copy))?;

        let rows = |results: Vec<_>| {
            let row =
                |(member, result): (&Member, _)| Row { at: member.at, below: member.below.clone(), result };
            members.iter().zip(results).map(row).collect()
        };
        let mut moved =
            Vec::from_iter(results.iter_mut().flatten().filter(|updated| !updated.moved.is_empty()));
        if moved.is_empty() || self.is_dry {
            moved.into_iter().for_each(|updated| updated.done = Done::WouldUpdate);
            return Ok(rows(results));
        }
        let (title, text) = wording(&moved);
        let message = format!("{title}\n\n{text}");
        let (commit, is_new) =
            self.commit(&clone, &scratch.tree()?, &base, pushed.as_ref(), &message, &locks)?;
        let (mut done, mut pull) = (if is_new { Done::Updated } else { Done::Unchanged }, None);
        if let Some(github) = &github {
            let proposal = Proposal {
                branch: self.branch,
                commit: &commit,
                base: &base,
                pushed: pushed.as_ref(),
                title: &title,
                text: &text,
            };
            (done, pull) = match publish(&clone, github, &proposal)? {
                Published::Opened(address) => (Done::Updated, Some(address)),
                Published::WasOpen(address) => (done, Some(address)),
                Published::Declined(address) => (Done::Declined, Some(address)),
            };
        }
        for updated in &mut moved {
            (updated.done, updated.commit, updated.pull) = (done, Some(commit.clone()), pull.clone());
        }
        Ok(rows(results))
    }

    /// Points the branch at a commit of `tree`, and says whether that had to be made.
    fn commit(
        &self,
        clone: &LocalClone,
        tree: &str,
        base: &Base,
        pushed: Option<&Commit>,
        message: &str,
        locks: &[String],
    ) -> Result<(String, bool)> {
        let own = clone.commit(&format!("refs/heads/{}", self.branch));
        let tips = || {
            [(pushed, format!("origin/{}", self.branch)), (own.as_ref(), self.branch.to_owned())]
                .into_iter()
                .filter_map(|(tip, name)| Some((tip?, name)))
        };
        for (tip, name) in tips().filter(|(tip, _)| !tip.is(tree, base)) {
            clone.check_replaceable(self.branch, &name, tip, base)?;
            clone.check_covered(&name, tip, base, locks)?;
        }
        let same = tips().find(|(tip, _)| tip.is(tree, base)).map(|(tip, _)| tip.id.clone());
        let is_new = same.is_none();
        let commit = same.map_or_else(|| clone.make_commit(tree, base, message), Ok)?;
        if own.is_none_or(|own| own.id != commit) {
            clone.set_branch(self.branch, &commit)?;
        }
        Ok((commit, is_new))
    }
}

/// The subject and the body, of the commit and of the pull request.
fn wording(moved: &[&mut Updated]) -> (String, String) {
    let mut text = "`ctrl repos update` moved the lock, and wrote the agents' files anew.\n".to_owned();
    let trusted = BTreeSet::from_iter(moved.iter().flat_map(|updated| &updated.trusted));
    if !trusted.is_empty() {
        text += "\nMerging this trusts the following, for everyone who uses the repository:\n\n";
        text.extend(trusted.iter().map(|what| format!("    {}\n", strip_control(what).replace('\n', " "))));
    }
    let steps = BTreeSet::from_iter(moved.iter().map(|updated| strip_control(&updated.summary())));
    (format!("Update {}", Vec::from_iter(steps).join(", ")), text)
}
