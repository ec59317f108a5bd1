//! What the user has allowed a project, or a home's sources, to execute.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::store::{Store, read_versioned};
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;

const VERSION: u64 = 1;

/// One thing that needs trust. Its hash covers all that decides what it does, so a change ends the trust.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grant {
    /// What the user is asked to allow.
    pub what: String,
    pub digest: Digest,
}

impl Grant {
    /// Whether it lets a `run` node start.
    pub fn is_for_command(&self) -> bool {
        self.what.starts_with("run \"")
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Trust {
    version: u64,
    grants: BTreeSet<Digest>,
    /// Only single sources were trusted, and not the project's own tools and scripts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sources_only: bool,
}

impl Trust {
    pub fn path(store: &Store) -> Utf8PathBuf {
        store.folder.join("trust.json")
    }

    /// What is trusted here, or in another worktree of the repository. `None` if `ctrl trust` has been run in none.
    pub fn load(store: &Store) -> Result<Option<Self>> {
        let mut trust: Option<Self> = read_versioned(&Self::path(store), VERSION)?;
        for other in store.worktrees() {
            if let Some(other) = read_versioned::<Self>(&Self::path(&other), VERSION)? {
                let trust = trust.get_or_insert_with(|| Self { sources_only: true, ..Self::of(&[]) });
                trust.grants.extend(other.grants);
                trust.sources_only &= other.sources_only;
            }
        }
        Ok(trust)
    }

    /// As [`Self::load`], but `None` unless the project's own tools and scripts are trusted.
    pub fn of_whole_project(store: &Store) -> Result<Option<Self>> {
        Ok(Self::load(store)?.filter(|trust| !trust.sources_only))
    }

    pub fn of(grants: &[Grant]) -> Self {
        Self {
            version: VERSION,
            grants: grants.iter().map(|grant| grant.digest).collect(),
            sources_only: false,
        }
    }

    /// As [`Self::with`], for a source's `grants`. The project itself is no more trusted than it was.
    pub fn with_source(store: &Store, grants: &[Grant]) -> Result<Self> {
        Ok(Self { sources_only: Self::of_whole_project(store)?.is_none(), ..Self::with(store, grants)? })
    }

    /// What `store` itself trusts apart from `grants`. `None` if it holds none of them.
    pub fn without(store: &Store, grants: &[Grant]) -> Result<Option<Self>> {
        let trust: Option<Self> = read_versioned(&Self::path(store), VERSION)?;
        let trust = trust.filter(|trust| grants.iter().any(|grant| trust.covers(grant)));
        Ok(trust.map(|trust| Self { grants: &trust.grants - &Self::of(grants).grants, ..trust }))
    }

    /// What is trusted in `store`, and `grants` too.
    pub fn with(store: &Store, grants: &[Grant]) -> Result<Self> {
        let mut trust = Self::of(grants);
        trust.grants.extend(Self::load(store)?.into_iter().flat_map(|earlier| earlier.grants));
        Ok(trust)
    }

    /// Whether something was trusted that is none of these.
    pub fn exceeds(&self, grants: &[Grant]) -> bool {
        !self.grants.is_subset(&Self::of(grants).grants)
    }

    pub fn covers(&self, grant: &Grant) -> bool {
        self.grants.contains(&grant.digest)
    }
}
