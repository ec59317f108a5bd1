//! Finds a checkout's pull request, which may be in another repository than its branch.

use camino::Utf8Path;
use serde_json::Value;

use super::Pull;
use super::api::unexpected_answer;
use super::client::{Client, escaped};
use super::repository::{self, Repository};
use crate::base::diagnostic::Result;
use crate::base::git;
use crate::base::machine::Machine;

impl Client {
    /// Asks `find` about this repository, then those of the other remotes, then the one that this was forked from.
    /// The client stays with the first for which it has an answer.
    pub fn search_upstream<T>(
        &mut self,
        machine: &Machine,
        folder: &Utf8Path,
        find: impl Fn(&Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        if let Some(found) = find(self)? {
            return Ok(Some(found));
        }
        let own = self.repository.clone();
        let about = self.find("", "to show the repository")?.unwrap_or_default();
        let parent = about["parent"]["full_name"].as_str().and_then(|name| name.parse().ok());
        let mut tried = vec![own.clone()];
        for other in self.remotes(machine, folder).into_iter().map(|(_, other)| other).chain(parent) {
            if !tried.contains(&other) {
                self.repository = other.clone();
                tried.push(other);
                if let Some(found) = find(self)? {
                    return Ok(Some(found));
                }
            }
        }
        self.repository = own;
        Ok(None)
    }

    /// The owners of the repositories to which `branch` may have been pushed, the likeliest first.
    pub fn owners_of(&self, machine: &Machine, folder: &Utf8Path, branch: &str) -> Vec<String> {
        let git = |args: &[&str]| git::output(machine, folder, args).ok();
        let setting = |key: &str| git(&["config", "--get", &format!("branch.{branch}.{key}")]);
        // A branch often tracks the one that it started from, which says nothing about where it is pushed.
        let tracked = setting("remote").filter(|_| setting("merge") == Some(format!("refs/heads/{branch}")));
        let has_it = |name: &String| {
            git(&["show-ref", "--verify", &format!("refs/remotes/{name}/{branch}")]).is_some()
        };
        let holders = self.remotes(machine, folder).into_iter().map(|(name, _)| name).filter(has_it);
        let names = [setting("pushRemote"), git(&["config", "--get", "remote.pushDefault"]), tracked];
        let names = names.into_iter().flatten().chain(["origin".to_owned()]).chain(holders);
        let found = names.filter_map(|name| Repository::of_remote(machine, folder, &name, &self.host()));
        let mut owners = Vec::new();
        for Repository { owner, .. } in found.chain([self.repository.clone()]) {
            if !owners.contains(&owner) {
                owners.push(owner);
            }
        }
        owners
    }

    /// The open one from the first of `owners` that has one from its `branch`.
    pub fn pull_from(&self, owners: &[String], branch: &str) -> Result<Option<Pull>> {
        for owner in owners {
            let path = format!("/pulls?state=open&head={owner}:{}", escaped(branch));
            let listed = self.find(&path, "to list the pull requests")?;
            if let Some(pull) = listed.and_then(|list| list.get(0).cloned()) {
                return as_pull(pull).map(Some);
            }
        }
        Ok(None)
    }

    pub fn pull_numbered(&self, number: u64) -> Result<Option<Pull>> {
        self.find(&format!("/pulls/{number}"), &format!("to show pull request {number}"))?
            .map(as_pull)
            .transpose()
    }

    /// The commit that the base branch is at. The pull request itself may still name an earlier one.
    pub fn base_tip(&self, pull: &Pull) -> Result<String> {
        let branch: Vec<_> = pull.base.branch.split('/').map(escaped).collect();
        match self.find(&format!("/git/ref/heads/{}", branch.join("/")), "to show the base branch")? {
            Some(tip) => tip["object"]["sha"].as_str().map(str::to_owned).ok_or_else(unexpected_answer),
            None => Ok(pull.base.sha.clone()),
        }
    }

    /// The remote from which git can fetch this repository, or else an address like that of `origin`.
    pub fn fetched_from(&self, machine: &Machine, folder: &Utf8Path) -> String {
        let remotes = self.remotes(machine, folder);
        let named = remotes
            .iter()
            .find(|(_, repository)| *repository == self.repository)
            .map(|(name, _)| name.clone());
        let beside = |(name, other): &(String, Repository)| {
            let url = repository::address(machine, folder, name)?;
            Some(format!("{}{}", url.rsplit_once(&other.to_string())?.0, self.repository))
        };
        named.or_else(|| remotes.iter().find_map(beside)).unwrap_or_else(|| "origin".to_owned())
    }

    fn remotes(&self, machine: &Machine, folder: &Utf8Path) -> Vec<(String, Repository)> {
        let names = git::output(machine, folder, &["remote"]).unwrap_or_default();
        let read =
            |name: &str| Some((name.to_owned(), Repository::of_remote(machine, folder, name, &self.host())?));
        names.lines().filter_map(read).collect()
    }
}

fn as_pull(answer: Value) -> Result<Pull> {
    serde_json::from_value(answer).map_err(|_| unexpected_answer())
}
