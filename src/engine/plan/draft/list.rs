//! One list of a shared file while its members are found and changed.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::base::digest::Digest;
use crate::engine::model::identity;
use crate::syntax::document::{Edit, Value, value_digest};

#[derive(Clone)]
pub(crate) enum Position {
    /// In the place of these hooks of the group at this index.
    Among(usize, Range<usize>),
    /// In the place of the member at this index.
    Over(usize),
    /// For a member: where the first one was taken out, so that a changed one keeps its position. Or else last.
    New,
}

/// A member, or some hooks of a group as a group of just those.
#[derive(Clone)]
struct Candidate {
    hash: Digest,
    index: usize,
    share: Option<(Range<usize>, Value)>,
}

/// A member that is taken out leaves a gap, so that the indexes of the others hold.
pub(super) struct List {
    key: Vec<String>,
    members: Vec<Option<Value>>,
    /// How many members the text has.
    written: usize,
    changed: BTreeSet<usize>,
    gaps: BTreeSet<usize>,
    by_identity: HashMap<Digest, Vec<Candidate>>,
}

impl List {
    pub fn new(key: &[String], members: &[Value]) -> Self {
        let (changed, gaps, by_identity) = Default::default();
        let written = members.len();
        let mut list = Self { key: key.to_vec(), members: Vec::new(), written, changed, gaps, by_identity };
        members.iter().for_each(|member| list.put(Position::New, Some(member)));
        list.changed.clear();
        list
    }

    /// The best by `rank` of the members with this identity. A rank of `None` rules one out.
    pub fn find(&self, identity: &Digest, rank: impl Fn(Digest) -> Option<u8>) -> Option<(Value, Position)> {
        // Some hooks of a group count only if they are exactly what is looked for.
        let ranked = self.by_identity.get(identity)?.iter().filter_map(|member| {
            Some((rank(member.hash).filter(|rank| *rank > 0 || member.share.is_none())?, member))
        });
        let (_, best) = ranked.max_by_key(|(rank, member)| (*rank, member.share.is_none(), member.index))?;
        Some(match best.share.clone() {
            Some((share, group)) => (group, Position::Among(best.index, share)),
            None => (self.members[best.index].clone()?, Position::Over(best.index)),
        })
    }

    pub fn put(&mut self, at: Position, member: Option<&Value>) {
        let (index, new) = match at {
            Position::Among(index, share) => {
                (index, self.members[index].as_ref().map(|group| identity::with_share(group, share, member)))
            }
            Position::Over(index) => (index, member.cloned()),
            Position::New if member.is_none() => return,
            Position::New => (self.gaps.pop_first().unwrap_or(self.members.len()), member.cloned()),
        };
        self.members.resize(self.members.len().max(index + 1), None);
        for (identity, _) in self.candidates(index) {
            self.by_identity.entry(identity).or_default().retain(|other| other.index != index);
        }
        self.gaps.extend(new.is_none().then_some(index));
        self.changed.insert(index);
        self.members[index] = new;
        for (identity, candidate) in self.candidates(index) {
            self.by_identity.entry(identity).or_default().push(candidate);
        }
    }

    /// The member at `index` and its shares, under each identity that they answer to.
    fn candidates(&self, index: usize) -> Vec<(Digest, Candidate)> {
        let Some(whole) = &self.members[index] else { return Vec::new() };
        let mut candidates = Vec::new();
        for share in identity::shares(&self.key, whole).into_iter().map(Some).chain([None]) {
            let member = share.as_ref().map_or(whole, |(_, group)| group);
            let (identities, hash) = (identity::all(&self.key, member), value_digest(member));
            let candidate = Candidate { hash, index, share };
            candidates.extend(identities.into_iter().map(|identity| (identity, candidate.clone())));
        }
        candidates
    }

    pub fn is_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Whether a new member would stand before one that is there now.
    pub fn has_inner_gap(&self) -> bool {
        self.gaps.first().is_some_and(|first| first + self.gaps.len() < self.members.len())
    }

    pub fn into_edit(mut self) -> Edit {
        let added = self.members.split_off(self.written).into_iter().flatten().collect();
        let changed = self.changed.range(..self.written).map(|&index| (index, self.members[index].take()));
        Edit::Members { changed: changed.collect(), added }
    }
}
