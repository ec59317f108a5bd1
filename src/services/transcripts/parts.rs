//! The files of a client that begins a new one at each rewind or fork, and refers to the old for what they share.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::source::Source;
use crate::base::machine::Machine;
use crate::clients::formats::conversation::Base;

#[derive(Default)]
pub(super) struct Parts {
    by_id: BTreeMap<String, Source>,
    /// The ids of each conversation's own, the earliest first.
    of_conversation: BTreeMap<String, Vec<String>>,
}

impl Parts {
    pub fn of(sources: &[Source]) -> Self {
        let mut parts = Self::default();
        for source in sources {
            let Some(part) = (source.format.part)(&source.path) else { continue };
            parts.by_id.entry(part.id.to_owned()).or_insert_with(|| source.clone());
            let own = parts.of_conversation.entry(part.conversation.to_owned()).or_default();
            own.push(part.id.to_owned());
            // The first has the conversation's id, which older versions chose at random.
            own.sort_by_key(|id| (id != part.conversation, id.clone()));
            own.dedup();
        }
        parts
    }

    /// The ids of the files of the same conversation before its last, and whether `source` is that last.
    fn around(&self, source: &Source) -> Option<(&[String], bool)> {
        let part = (source.format.part)(&source.path)?;
        let (last, before) = self.of_conversation.get(part.conversation)?.split_last()?;
        Some((before, last == part.id))
    }

    pub fn is_latest(&self, source: &Source) -> bool {
        self.around(source).is_none_or(|(_, is_last)| is_last)
    }

    /// The files before `latest`, which goes on from `base`. With them comes whether none is missing.
    pub fn before(&self, latest: &Source, mut base: Option<Base>, machine: &Machine) -> (Vec<Earlier>, bool) {
        let own = self.around(latest).map_or(&[][..], |(before, _)| before);
        let (mut ends, mut end) = (Vec::<(String, u64)>::new(), u64::MAX);
        while let Some(next) = base.as_ref().filter(|next| ends.iter().all(|(id, _)| *id != next.part)) {
            let Some(source) = self.by_id.get(&next.part) else { break };
            end = end.min(next.end);
            ends.push((next.part.clone(), end));
            base = None;
            // Its reading will tell of a failure.
            let _ = source.read(machine, |_, record| {
                base = record.continues;
                ControlFlow::Break(())
            });
        }
        let is_whole = base.is_none();
        let of_others = ends.iter().rev().map(|(id, _)| id).filter(|id| !own.contains(id));
        let earlier = of_others.chain(own).filter_map(|id| {
            let end = ends.iter().find(|(shared, _)| shared == id).map(|(_, end)| *end);
            // With a link missing, it is unknown how much of the others is shared.
            let end = end.unwrap_or(if is_whole { 0 } else { u64::MAX });
            Some(Earlier { source: self.by_id.get(id)?.clone(), end, is_own: own.contains(id) })
        });
        (earlier.collect(), is_whole)
    }
}

pub(super) struct Earlier {
    pub source: Source,
    /// From this ordinal on, its records were taken back, or they are another conversation's.
    pub end: u64,
    pub is_own: bool,
}
