//! Tells the claims that stand for what `adopt` has just taken from those that only happen to agree with the home.

use std::collections::{HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::paths;
use crate::engine::model::Claim;

/// Something of the home's that the repository now holds.
#[derive(Clone, Debug)]
pub(crate) struct AdoptedItem {
    pub from: Utf8PathBuf,
    /// For one value of a document.
    pub key: Vec<String>,
    pub to: Utf8PathBuf,
}

/// For each place that something was taken from, under its name and its real path: where that went.
pub(super) struct Adopted<'a>(HashMap<Utf8PathBuf, HashSet<&'a Utf8Path>>);

impl<'a> Adopted<'a> {
    pub fn of(taken: &'a [AdoptedItem]) -> Self {
        let mut places: HashMap<_, HashSet<_>> = HashMap::new();
        for AdoptedItem { from, to, .. } in taken {
            for place in [from.clone()].into_iter().chain(paths::resolve(from).ok()) {
                places.entry(place).or_default().insert(to.as_path());
            }
        }
        Self(places)
    }

    pub fn covers(&self, claim: &Claim) -> bool {
        if claim.desired.is_shared() {
            let is_copy =
                |source: &Utf8PathBuf| self.0.get(&claim.path).is_some_and(|to| to.contains(&**source));
            return claim.made_from.iter().any(is_copy);
        }
        !self.0.is_empty() && claim.path.ancestors().any(|place| self.0.contains_key(place))
    }
}
