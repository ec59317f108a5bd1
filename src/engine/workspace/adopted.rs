//! Tells the claims that stand for what `adopt` has just taken from those that only happen to agree with the home.

use std::collections::{HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::Declaration;
use crate::base::paths;
use crate::base::scope::Scope;
use crate::engine::model::{Claim, LedgerEntry, Slot};
use crate::engine::state::Ledger;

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

/// `ledger` with those `originals` that nothing claims. The plan then removes them as it does any adopted item
/// that is no longer declared: with a backup, and so that uninstall gives them back.
pub(super) fn with_originals(
    ledger: &Ledger,
    originals: &[LedgerEntry],
    declaration: &Declaration,
    scope: &Scope,
) -> Option<Ledger> {
    originals.first()?;
    let unlinked = |path: &Utf8Path| paths::resolve(path).unwrap_or_else(|_| path.to_owned());
    // A whole file's claim replaces a link, and a key's is written through it.
    let real = |path: &Utf8Path, slot: &Slot| match path.file_name().filter(|_| *slot == Slot::Whole) {
        Some(name) => unlinked(paths::parent(path)).join(name),
        None => unlinked(path),
    };
    let place = |claim: &Claim| (real(&claim.path, &claim.desired.slot()), claim.desired.slot());
    let claimed: HashSet<_> = declaration.claims().map(place).collect();
    let is_unclaimed = |original: &&LedgerEntry| {
        let path = scope.stored_path(&original.path);
        let folder = path.is_dir().then(|| unlinked(&path));
        ledger.get(&original.path, &original.slot).is_none()
            && !claimed.contains(&(real(&path, &original.slot), original.slot.clone()))
            && folder.is_none_or(|folder| claimed.iter().all(|(path, _)| !paths::is_within(path, &folder)))
    };
    let mut wider = ledger.clone();
    wider.entries.extend(originals.iter().filter(is_unclaimed).cloned());
    wider.sort();
    wider.entries.dedup_by(|a, b| a.place() == b.place());
    Some(wider)
}
