//! Chooses where to write one item, so that each client that should have it reads it once.
//!
//! Clients read each other's folders. Only the few places that several of them read can interact,
//! so every way of filling those is tried, and each client then makes up what it lacks in a place of its own.

/// No built-in choice of clients comes near this.
const MOST_COMBINATIONS: usize = 4096;

const MISSING: usize = 1000;
const WRONG: usize = 100;
const SECOND_BEST: usize = 10;
/// A place that several clients read is the one that people expect.
const SHARED_FILE: usize = 2;
const PRIVATE_FILE: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Needs {
    /// Clients with equal variants can share a copy. `source` says what the source is to it.
    Wants {
        variant: usize,
        source: SourceUse,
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
    /// A command that arrives as a skill, at a client that has commands.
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
    cost: usize,
}

/// Each way to pick one of `count` options for every count, the first options first.
pub(super) fn combinations(counts: Vec<usize>) -> impl Iterator<Item = Vec<usize>> {
    let total = counts.iter().fold(1_usize, |total, count| total.saturating_mul(*count));
    (0..total.min(MOST_COMBINATIONS)).map(move |mut rest| {
        let digit = |count: &usize| {
            let digit = rest % count;
            rest /= count;
            digit
        };
        counts.iter().map(digit).collect()
    })
}

/// Fills `slots`, which so far hold only the source.
pub(super) fn solve(readers: &[PlacedClient], slots: &mut Vec<Option<Filled>>) -> Vec<Received> {
    let reading = |slot| {
        let cares = readers.iter().enumerate().filter(|(_, reader)| reader.needs != Needs::Indifferent);
        cares.filter_map(move |(at, reader)| Some((at, reader.reads.iter().find(|read| read.slot == slot)?)))
    };
    let is_shared: Vec<_> = (0..slots.len()).map(|slot| reading(slot).nth(1).is_some()).collect();
    let writers = |slot| {
        let mut writers: Vec<usize> = Vec::new();
        for (at, _) in reading(slot).filter(|&(at, read)| read.is_own && variant(&readers[at]).is_some()) {
            if writers.iter().all(|&other| variant(&readers[other]) != variant(&readers[at])) {
                writers.push(at);
            }
        }
        (slot, writers)
    };
    let open: Vec<_> =
        (0..slots.len()).filter(|&slot| is_shared[slot] && slots[slot].is_none()).map(writers).collect();

    let fill = |picks: Vec<usize>| {
        let mut filled = slots.clone();
        for ((slot, writers), pick) in open.iter().zip(&picks) {
            filled[*slot] = pick.checked_sub(1).map(|pick| Filled::By(writers[pick]));
        }
        let files = picks.iter().filter(|pick| **pick > 0).count() * SHARED_FILE;
        let cost: usize = (0..readers.len()).map(|at| top_up(readers, at, &is_shared, &mut filled)).sum();
        (files + cost, filled)
    };
    let counts = open.iter().map(|(_, writers)| writers.len() + 1).collect();
    if let Some((_, best)) = combinations(counts).map(fill).min_by_key(|(cost, _)| *cost) {
        *slots = best;
    }
    readers.iter().map(|reader| look(readers, reader, slots)).collect()
}

fn variant(reader: &PlacedClient) -> Option<usize> {
    match reader.needs {
        Needs::Wants { variant, .. } => Some(variant),
        _ => None,
    }
}

/// Writes to the reader's first private place if that helps it, and returns what it costs then.
fn top_up(readers: &[PlacedClient], at: usize, is_shared: &[bool], slots: &mut [Option<Filled>]) -> usize {
    let reader = &readers[at];
    let without = look(readers, reader, slots).cost;
    let is_free = |read: &&Read| read.is_own && !is_shared[read.slot] && slots[read.slot].is_none();
    let Some(private) =
        reader.reads.iter().find(is_free).filter(|_| without > 0 && variant(reader).is_some())
    else {
        return without;
    };
    slots[private.slot] = Some(Filled::By(at));
    let with = look(readers, reader, slots).cost + PRIVATE_FILE;
    if without <= with {
        slots[private.slot] = None;
    }
    without.min(with)
}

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
            seen.via = Some(at);
        } else if !read.is_merged || seen.wrong.is_some() {
            seen.again = Some(at);
            seen.cost += WRONG;
        }
    }
    if seen.via.is_none() && variant(reader).is_some() {
        seen.cost += MISSING;
    }
    seen
}
