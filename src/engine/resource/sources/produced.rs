//! Which nodes have claims near a path, so that a long manifest is not searched once for each of its nodes.

use std::collections::BTreeMap;
use std::ops::Bound;

use camino::Utf8Path;

use crate::base::paths;
use crate::engine::model::{Claim, Desired};

/// A node with more claims is searched every time, which costs less than listing them all.
const MOST_LISTED: usize = 64;

/// Nodes are numbered in the order in which they are added.
#[derive(Default)]
pub(crate) struct ClaimIndex {
    nodes: usize,
    by_path: BTreeMap<String, Vec<usize>>,
    large: Vec<usize>,
}

impl ClaimIndex {
    pub fn add(&mut self, claims: &[Claim]) {
        let files = || claims.chunk_by(|a, b| a.path.as_str() == b.path.as_str());
        if files().nth(MOST_LISTED).is_some() {
            self.large.push(self.nodes);
        } else {
            files()
                .for_each(|file| self.by_path.entry(file[0].path.to_string()).or_default().push(self.nodes));
        }
        self.nodes += 1;
    }

    /// The nodes that may have a claim at or below `path`, in order.
    pub fn within(&self, path: &Utf8Path) -> Vec<usize> {
        let from = |start| self.by_path.range::<str, _>((Bound::Included(start), Bound::Unbounded));
        let folder = path.join("").into_string();
        let below =
            from(folder.as_str()).take_while(|(other, _)| other.starts_with(&folder)).map(|(_, nodes)| nodes);
        self.with_large(self.by_path.get(path.as_str()).into_iter().chain(below))
    }

    /// The nodes that may have a claim at `path` or on a folder above it, in order.
    pub fn above(&self, path: &Utf8Path) -> Vec<usize> {
        let places = std::iter::once(path).chain(paths::folders_above(path));
        self.with_large(places.filter_map(|place| self.by_path.get(place.as_str())))
    }

    fn with_large<'i>(&'i self, listed: impl Iterator<Item = &'i Vec<usize>>) -> Vec<usize> {
        let mut nodes: Vec<_> = listed.chain([&self.large]).flatten().copied().collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }
}

/// The claims of the nodes that have been lowered so far, each node's sorted by path.
#[derive(Default)]
pub(crate) struct Produced {
    pub claims: Vec<Vec<Claim>>,
    index: ClaimIndex,
    has_links: bool,
}

impl Produced {
    pub fn push(&mut self, claims: Vec<Claim>) {
        self.has_links |= claims.iter().any(|claim| matches!(claim.desired, Desired::Link(_)));
        self.index.add(&claims);
        self.claims.push(claims);
    }

    pub(super) fn within(&self, path: &Utf8Path) -> impl Iterator<Item = &Claim> {
        self.index.within(path).into_iter().flat_map(move |node| claims_within(&self.claims[node], path))
    }

    /// The nearest link at or above `path`, and its target.
    pub(super) fn link_above<'p>(&self, path: &'p Utf8Path) -> Option<(&'p Utf8Path, &Utf8Path)> {
        let nodes = self.has_links.then(|| self.index.above(path))?;
        std::iter::once(path).chain(paths::folders_above(path)).find_map(|place| {
            nodes.iter().map(|&node| &self.claims[node]).find_map(|claims| {
                let at = claims.binary_search_by(|claim| claim.path.as_str().cmp(place.as_str())).ok()?;
                let Desired::Link(target) = &claims[at].desired else { return None };
                Some((place, target.as_ref()))
            })
        })
    }
}

/// Those of `claims`, which are sorted by path, at or below `path`.
pub(crate) fn claims_within<'c>(claims: &'c [Claim], path: &Utf8Path) -> impl Iterator<Item = &'c Claim> {
    let start = claims.partition_point(|claim| claim.path.as_str() < path.as_str());
    let near = claims[start..].iter().take_while(|claim| claim.path.as_str().starts_with(path.as_str()));
    near.filter(|claim| paths::is_within(&claim.path, path))
}
