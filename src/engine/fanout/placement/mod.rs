//! Chooses where to write one item, so that each client that should have it reads it once.
//!
//! Clients read each other's folders. Only the places that several of them read can interact, so the best
//! way to fill those is searched for, and each client then makes up what it lacks in a place of its own.

#[cfg(test)]
mod tests;

use super::search::{self, Cost, MISSING, WRONG};

const DONE_WITHOUT: Cost = 1 << 10;
const OTHER_WORDING: Cost = 100;
const SECOND_BEST: Cost = 10;
/// A place that several clients read is the one that people expect.
const SHARED_FILE: Cost = 2;
const PRIVATE_FILE: Cost = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Needs {
    /// Clients with equal variants can share a copy. `source` says what the source is to it.
    Wants {
        variant: usize,
        source: SourceUse,
        /// Whether its placeholders are put in words. A copy that differs only in that is second best.
        is_worded: bool,
    },
    Refuses,
    Indifferent,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SourceUse {
    Serves,
    /// It holds text that is not meant for this client.
    Differs,
    /// The client skips it as malformed.
    Skipped,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Good,
    /// A command that arrives as a skill, at a client that has commands, or any item in a place that serves it only partly.
    SecondBest,
    /// The client loads it but does not keep to it.
    Misread,
}

/// One place that a client reads.
pub(super) struct Read {
    pub slot: usize,
    pub is_own: bool,
    pub fit: Fit,
    /// An earlier place with an item of the same name wins.
    pub is_shadowed: bool,
    /// Items of the same name count once, but which one wins is unknown.
    pub is_merged: bool,
}

pub(super) struct PlacedClient {
    pub needs: Needs,
    pub reads: Vec<Read>,
    /// Whether to leave it without the item is better than a fault for another client.
    pub can_do_without: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Filled {
    Source,
    /// With the rendering for the reader at this index.
    By(usize),
}

/// What a client ends up with.
#[derive(Default)]
pub(super) struct Received {
    /// Indices into its reads.
    pub via: Option<usize>,
    pub again: Option<usize>,
    pub wrong: Option<usize>,
    cost: Cost,
}

/// Fills `slots`, which so far hold only the source, and says what each reader then gets.
pub(super) fn solve(readers: &[PlacedClient], slots: &mut [Option<Filled>]) -> Vec<Received> {
    // For each slot: the first reader of it, whether it has another, and one owner for each variant.
    let mut first_reader = vec![None; slots.len()];
    let mut is_shared = vec![false; slots.len()];
    let mut writers: Vec<Vec<usize>> = vec![Vec::new(); slots.len()];
    for (at, reader) in readers.iter().enumerate().filter(|(_, reader)| reader.needs != Needs::Indifferent) {
        for read in &reader.reads {
            is_shared[read.slot] |= *first_reader[read.slot].get_or_insert(at) != at;
            let is_new = writers[read.slot].iter().all(|&other| {
                (variant(&readers[other]), is_worded(&readers[other])) != (variant(reader), is_worded(reader))
            });
            if read.is_own && variant(reader).is_some() && is_new {
                writers[read.slot].push(at);
            }
        }
    }
    let is_open = |&slot: &usize| is_shared[slot] && slots[slot].is_none() && !writers[slot].is_empty();
    let open: Vec<_> = (0..slots.len()).filter(is_open).collect();
    // The first option leaves a slot empty.
    let options: Vec<_> = open.iter().map(|&slot| writers[slot].len() + 1).collect();
    let fill = |slots: &mut [Option<Filled>], choice: usize, pick: usize| {
        slots[open[choice]] = pick.checked_sub(1).map(|pick| Filled::By(writers[open[choice]][pick]));
    };

    // One term for what each reader gets, then one for each shared file.
    let choices_of = |reader: &PlacedClient| {
        reader.reads.iter().filter_map(|read| open.binary_search(&read.slot).ok()).collect()
    };
    let terms: Vec<Vec<_>> =
        readers.iter().map(choices_of).chain((0..open.len()).map(|choice| vec![choice])).collect();
    let picks = search::cheapest(&options, &terms, |term, picks| {
        if let Some(choice) = term.checked_sub(readers.len()) {
            return if picks[choice] > 0 { SHARED_FILE } else { 0 };
        }
        terms[term].iter().for_each(|&choice| fill(slots, choice, picks[choice]));
        top_up(readers, term, &is_shared, slots).0
    });

    picks.into_iter().enumerate().for_each(|(choice, pick)| fill(slots, choice, pick));
    for at in 0..readers.len() {
        if let (_, Some(private)) = top_up(readers, at, &is_shared, slots) {
            slots[private] = Some(Filled::By(at));
        }
    }
    readers.iter().map(|reader| look(readers, reader, slots)).collect()
}

fn variant(reader: &PlacedClient) -> Option<usize> {
    match reader.needs {
        Needs::Wants { variant, .. } => Some(variant),
        _ => None,
    }
}

fn is_worded(reader: &PlacedClient) -> bool {
    matches!(reader.needs, Needs::Wants { is_worded: true, .. })
}

/// What a reader costs at best, and its first private place if a copy there helps. `slots` end up unchanged.
fn top_up(
    readers: &[PlacedClient],
    at: usize,
    is_shared: &[bool],
    slots: &mut [Option<Filled>],
) -> (Cost, Option<usize>) {
    let reader = &readers[at];
    let without = look(readers, reader, slots).cost;
    let is_free = |read: &&Read| read.is_own && !is_shared[read.slot] && slots[read.slot].is_none();
    let Some(private) =
        reader.reads.iter().find(is_free).filter(|_| without > 0 && variant(reader).is_some())
    else {
        return (without, None);
    };
    slots[private.slot] = Some(Filled::By(at));
    let with = look(readers, reader, slots).cost + PRIVATE_FILE;
    slots[private.slot] = None;
    (without.min(with), (with < without).then_some(private.slot))
}

/// What `reader` gets from `slots` as they are.
fn look(readers: &[PlacedClient], reader: &PlacedClient, slots: &[Option<Filled>]) -> Received {
    let mut seen = Received::default();
    for (at, read) in reader.reads.iter().enumerate() {
        let is_right = match (reader.needs, slots[read.slot]) {
            (_, None) | (Needs::Indifferent, _) => continue,
            (Needs::Wants { source: SourceUse::Skipped, .. }, Some(Filled::Source)) => continue,
            _ if read.is_shadowed && seen.via.is_some() => continue,
            (Needs::Refuses, _) => false,
            (Needs::Wants { source, .. }, Some(Filled::Source)) => source == SourceUse::Serves,
            (Needs::Wants { .. }, Some(Filled::By(writer))) => variant(&readers[writer]) == variant(reader),
        };
        if !is_right || read.fit == Fit::Misread {
            seen.wrong = Some(at);
            seen.cost += WRONG;
        }
        if read.fit == Fit::SecondBest {
            seen.cost += SECOND_BEST;
        }
        if seen.via.is_none() {
            let has_words =
                matches!(slots[read.slot], Some(Filled::By(writer)) if is_worded(&readers[writer]));
            seen.cost += Cost::from(has_words != is_worded(reader)) * OTHER_WORDING;
            seen.via = Some(at);
        } else if !read.is_merged || seen.wrong.is_some() {
            seen.again = Some(at);
            seen.cost += WRONG;
        }
    }
    if seen.via.is_none() && variant(reader).is_some() {
        seen.cost += if reader.can_do_without { DONE_WITHOUT } else { MISSING };
    }
    seen
}
