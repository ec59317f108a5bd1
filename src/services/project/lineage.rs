//! What two clones of a repository have in common, and another repository has not.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::base::git;
use crate::base::machine::Machine;

/// Git walks this many commits in a small part of a second.
const NEAR_COMMITS: usize = 20_000;

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Lineage {
    /// As `host/owner/name`. A folder on this machine has no host.
    origin: Option<String>,
    /// A shallow clone has none.
    first_commit: Option<String>,
}

fn origin(machine: &Machine, folder: &Utf8Path) -> Option<String> {
    let url = git::output(machine, git::root_of(folder)?, &["remote", "get-url", "origin"]).ok()?;
    // A password may stand before the host.
    let without_login = url.rsplit('@').next()?;
    let (address, name) = (without_login.rsplit("://").next()?, git::repository_name(without_login)?);
    let host = address.split([':', '/']).next().filter(|_| url.contains(':')).unwrap_or_default();
    Some(format!("{host}/{name}").to_lowercase())
}

fn first_commit(machine: &Machine, folder: &Utf8Path) -> Option<String> {
    (!git::is_shallow(folder)).then(|| git::first_commit(machine, folder))?
}

impl Lineage {
    /// The first commit is slow to find in a long history.
    pub fn in_full(machine: &Machine, folder: &Utf8Path) -> Self {
        Self { origin: origin(machine, folder), first_commit: first_commit(machine, folder) }
    }

    /// With today's origin. It is quick enough for a hook, so the first commit is looked for only where that is near.
    pub(super) fn renewed(self, machine: &Machine, folder: &Utf8Path) -> Self {
        let most = format!("--max-count={NEAR_COMMITS}");
        let count = || {
            git::output(machine, git::root_of(folder)?, &["rev-list", "--count", &most, "HEAD"])
                .ok()?
                .parse()
                .ok()
        };
        let is_near = || count().is_some_and(|count: usize| count < NEAR_COMMITS);
        Self {
            origin: origin(machine, folder),
            first_commit: self.first_commit.or_else(|| is_near().then(|| first_commit(machine, folder))?),
        }
    }

    fn has_same_start(&self, other: &Self) -> Option<bool> {
        self.first_commit.as_ref().zip(other.first_commit.as_ref()).map(|(own, its)| own == its)
    }

    /// The host and the rest of each origin, unless one is a folder and they differ: clones of a clone have any origin.
    fn origins<'a>(&'a self, other: &'a Self) -> Option<[(&'a str, &'a str); 2]> {
        let both = [self.origin.as_ref()?.split_once('/')?, other.origin.as_ref()?.split_once('/')?];
        (both[0] == both[1] || both.iter().all(|(host, _)| !host.is_empty())).then_some(both)
    }

    /// `None` if they have nothing to compare. Projects from one starter share their first commit, and one host may go
    /// by several names.
    pub fn is_same(&self, other: &Self) -> Option<bool> {
        let same_start = self.has_same_start(other);
        let Some([own, its]) = self.origins(other) else { return same_start };
        Some(same_start.map_or(own == its, |same| same && own.1 == its.1))
    }

    /// Whether they differ only in their owner.
    pub fn may_be_fork_of(&self, other: &Self) -> bool {
        let has_same_name =
            |[own, its]: [(&str, &str); 2]| own.1.rsplit('/').next() == its.1.rsplit('/').next();
        self.has_same_start(other) == Some(true) && self.origins(other).is_some_and(has_same_name)
    }

    pub(super) fn is_same_as_at(&self, machine: &Machine, folder: &Utf8Path) -> Option<bool> {
        self.is_same(&Self::default().renewed(machine, folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_are_the_same_and_projects_from_one_starter_are_not() {
        let of = |text: &str| {
            let [origin, first_commit] =
                [0, 1].map(|at| text.split(' ').nth(at).filter(|part| *part != "-").map(str::to_owned));
            Lineage { origin, first_commit }
        };
        for (other, same, may_be_fork) in [
            ("hub/acme/shop -", Some(true), false),
            ("alias/acme/shop c1", Some(true), true),
            ("- c1", Some(true), false),
            ("/me/copy c1", Some(true), false),
            ("hub/me/shop c1", Some(false), true),
            ("hub/acme/blog c1", Some(false), false),
            ("hub/acme/shop c2", Some(false), false),
            ("elsewhere/acme/shop -", Some(false), false),
            ("/me/copy -", None, false),
            ("- -", None, false),
        ] {
            let (own, its) = (of("hub/acme/shop c1"), of(other));
            assert_eq!((own.is_same(&its), own.may_be_fork_of(&its)), (same, may_be_fork), "{other}");
        }
    }
}
