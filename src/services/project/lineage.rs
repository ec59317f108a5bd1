//! What two clones of a repository have in common, and another repository has not.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::base::git;
use crate::base::machine::Machine;

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Lineage {
    /// As `owner/name`. A folder on this machine starts with a slash.
    origin: Option<String>,
    /// A shallow clone has none.
    first_commit: Option<String>,
}

fn origin(machine: &Machine, folder: &Utf8Path) -> Option<String> {
    let url = git::output(machine, git::root_of(folder)?, &["remote", "get-url", "origin"]).ok()?;
    let start = if url.contains(':') && !url.starts_with("file:") { "" } else { "/" };
    // A password may stand before the host.
    git::repository_name(url.rsplit('@').next()?).map(|name| start.to_owned() + &name.to_lowercase())
}

fn first_commit(machine: &Machine, folder: &Utf8Path) -> Option<String> {
    (!git::is_shallow(folder)).then(|| git::first_commit(machine, folder))?
}

impl Lineage {
    /// With what it lacks, and with today's origin. The first commit is slow to find in a long history.
    pub fn completed(self, machine: &Machine, folder: &Utf8Path) -> Self {
        Self {
            origin: origin(machine, folder).or(self.origin),
            first_commit: self.first_commit.or_else(|| first_commit(machine, folder)),
        }
    }

    /// Quick enough for a hook: it has the first commit only for want of an origin.
    pub fn in_short(machine: &Machine, folder: &Utf8Path) -> Self {
        let origin = origin(machine, folder);
        Self { first_commit: origin.is_none().then(|| first_commit(machine, folder)).flatten(), origin }
    }

    /// `None` if they have nothing to compare. Projects from one starter share their first commit, and a fork also its name.
    pub fn is_same(&self, other: &Self) -> Option<bool> {
        let same_start = self.first_commit.as_ref().zip(other.first_commit.as_ref()).map(|(a, b)| a == b);
        let origins = self.origin.as_ref().zip(other.origin.as_ref());
        // Clones of a clone have any origin.
        let origins =
            origins.filter(|(own, its)| own == its || !(own.starts_with('/') || its.starts_with('/')));
        let Some((own, its)) = origins else { return same_start };
        let is_fork = |same_start| same_start && own.rsplit('/').next() == its.rsplit('/').next();
        Some(same_start.map_or(own == its, is_fork))
    }

    /// Whether `folder` now holds another repository than the one that this was taken of.
    pub fn is_replaced_at(&self, machine: &Machine, folder: &Utf8Path) -> bool {
        let now = || Self {
            origin: origin(machine, folder),
            first_commit: self.first_commit.as_ref().and_then(|_| first_commit(machine, folder)),
        };
        *self != Self::default() && self.is_same(&now()) != Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_and_forks_are_the_same_and_projects_from_one_starter_are_not() {
        let of = |text: &str| {
            let [origin, first_commit] =
                [0, 1].map(|at| text.split(' ').nth(at).filter(|part| *part != "-").map(str::to_owned));
            Lineage { origin, first_commit }
        };
        for (other, same) in [
            ("acme/shop c1", Some(true)),
            ("acme/shop -", Some(true)),
            ("me/shop c1", Some(true)),
            ("- c1", Some(true)),
            ("/me/copy c1", Some(true)),
            ("/me/copy -", None),
            ("acme/blog c1", Some(false)),
            ("acme/shop c2", Some(false)),
            ("me/shop -", Some(false)),
            ("- -", None),
        ] {
            assert_eq!(of("acme/shop c1").is_same(&of(other)), same, "{other}");
        }
    }
}
