//! Tells the records that the user took back from those that stand. Where that is in doubt, a record stands.
//!
//! The records are a tree. The turns on the way from its root to the latest turn stand, each with all that hangs on it:
//! parallel tool calls fork the tree too, and no turn starts there.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::clients::formats::conversation::{Link, Record, Step};

/// At five bytes each. Of a longer conversation, all stands.
const MOST_RECORDS: usize = 4_000_000;
/// So many of the latest names are always known. A record has at most two.
const MOST_NAMES: usize = 200_000;
/// The record before the first.
const ROOT: u32 = 0;

const STARTS_TURN: u8 = 1;
const IS_UNREAD: u8 = 2;
const SAYS_SOMETHING: u8 = 4;
const STANDS: u8 = 8;
const IS_LEFT_BEHIND: u8 = 16;
/// It is no turn of its own to a client that counts them.
const IS_REWIND: u8 = 32;
/// It hangs on what was the latest turn when it came.
const IS_CURRENT: u8 = 64;

/// The record at a place has the number after it.
pub(super) struct Tree {
    parents: Vec<u32>,
    marks: Vec<u8>,
    /// By their hashes: the latest, and those before.
    names: [HashMap<u64, u32>; 2],
    /// The latest start of a turn, and the latest record since that hangs on it.
    head: u32,
    tip: u32,
    earlier_tip: u32,
    is_too_long: bool,
}

impl Tree {
    pub fn new() -> Self {
        Self {
            parents: vec![ROOT],
            marks: vec![STANDS | IS_CURRENT],
            names: Default::default(),
            head: ROOT,
            tip: ROOT,
            earlier_tip: ROOT,
            is_too_long: false,
        }
    }

    /// Places that are passed over are those of records that could not be read. A record `is_left_behind` if the
    /// conversation went on in another file, from before it.
    pub fn add(&mut self, place: usize, record: &Record, is_left_behind: bool) {
        self.is_too_long |= place >= MOST_RECORDS;
        if self.is_too_long {
            return;
        }
        while self.marks.len() <= place {
            self.push(Link::default(), IS_UNREAD);
        }
        let marks = mark(record.says_something(), SAYS_SOMETHING);
        if is_left_behind {
            self.parents.push(ROOT);
            self.marks.push(marks | IS_LEFT_BEHIND);
        } else if record.is_aside {
            // A subagent's records have a tree of their own.
            self.push(Link::default(), marks);
        } else {
            self.know_by_prompt(record);
            self.push(record.link, marks);
        }
    }

    /// Gives the next record its prompt as a second name, or if it is a copy, gives its name to the original.
    fn know_by_prompt(&mut self, record: &Record) {
        let (Some(name), Some(prompt)) = (record.link.name, &record.prompt) else { return };
        let second_name = (prompt, "prompt");
        if !record.link.is_copy {
            self.name(hash(second_name), self.next());
        } else if let Some(original) = self.named(second_name) {
            self.name(hash(name), original);
        }
    }

    fn next(&self) -> u32 {
        u32::try_from(self.marks.len()).unwrap_or(u32::MAX)
    }

    fn push(&mut self, link: Link, marks: u8) {
        let number = self.next();
        // A repeat of a record shares the fate of the first.
        let original = link.name.and_then(|name| self.named(name));
        let parent = original.unwrap_or_else(|| self.parent(link.step));
        self.earlier_tip = self.tip;
        let starts_turn = original.is_none() && link.starts_turn;
        let hangs_on_head = parent >= self.head && self.marks[parent as usize] & IS_CURRENT != 0;
        let is_current = starts_turn || (hangs_on_head && original.is_none());
        self.parents.push(parent);
        self.marks.push(
            marks
                | mark(starts_turn, STARTS_TURN)
                | mark(is_current, IS_CURRENT)
                | mark(matches!(link.step, Step::Back(_)), IS_REWIND),
        );
        if starts_turn {
            self.head = number;
        }
        if is_current {
            self.tip = number;
        }
        if let Some(name) = link.name.filter(|_| original.is_none()) {
            self.name(hash(name), number);
        }
    }

    fn name(&mut self, hash: u64, number: u32) {
        if self.names[0].len() == MOST_NAMES {
            self.names.swap(0, 1);
            self.names[0].clear();
        }
        self.names[0].insert(hash, number);
    }

    fn named(&self, name: impl Hash) -> Option<u32> {
        let hash = hash(name);
        self.names.iter().find_map(|names| names.get(&hash)).copied()
    }

    fn parent(&mut self, step: Step) -> u32 {
        match step {
            Step::Next => self.tip,
            Step::Start => ROOT,
            Step::After(name) => self.named(name).unwrap_or(self.tip),
            Step::Before(name) => self.named(name).map_or(self.tip, |first| {
                self.marks[first as usize] |= STARTS_TURN;
                self.parents[first as usize]
            }),
            Step::Back(turns) => self.back(turns),
            Step::Revoke => self.earlier_tip,
        }
    }

    /// The record before the latest `turns`. One that could not be read may have started one of them.
    fn back(&self, mut turns: u64) -> u32 {
        let mut at = self.tip;
        while turns > 0 && at != ROOT {
            let marks = self.marks[at as usize];
            turns -= u64::from(marks & IS_UNREAD != 0 || marks & (STARTS_TURN | IS_REWIND) == STARTS_TURN);
            at = self.parents[at as usize];
        }
        at
    }

    pub fn finish(mut self) -> Branch {
        if self.is_too_long {
            return Branch(Vec::new());
        }
        let mut at = self.head;
        while at != ROOT {
            self.marks[at as usize] |= STANDS;
            at = self.parents[at as usize];
        }
        for (at, parent) in self.parents.into_iter().enumerate() {
            if self.marks[at] & (STARTS_TURN | IS_LEFT_BEHIND) == 0 {
                self.marks[at] |= self.marks[parent as usize] & STANDS;
            }
        }
        Branch(self.marks)
    }
}

fn mark(holds: bool, mark: u8) -> u8 {
    if holds { mark } else { 0 }
}

fn hash(name: impl Hash) -> u64 {
    FixedState::default().hash_one(name)
}

/// What became of the record at each place.
pub(super) struct Branch(Vec<u8>);

impl Branch {
    pub fn stands(&self, place: usize) -> bool {
        self.0.get(place + 1).is_none_or(|marks| marks & STANDS != 0)
    }

    pub fn says_something(&self, place: usize) -> bool {
        self.0.get(place + 1).is_some_and(|marks| marks & SAYS_SOMETHING != 0)
    }

    /// Whether anything that was said or done was taken back.
    pub fn is_rewound(&self) -> bool {
        self.0.iter().any(|marks| marks & (SAYS_SOMETHING | STANDS) == SAYS_SOMETHING)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a record, with a capital if it starts a turn. Then comes `>PARENT`, `<FIRST_GONE` or `-TURNS`. A `?`
    /// cannot be read.
    fn standing(records: &str) -> String {
        let mut tree = Tree::new();
        let words = || records.split(' ').enumerate().filter(|(_, word)| *word != "?");
        for (place, word) in words() {
            let (name, step) = word.split_at(1);
            let step = match step.split_at_checked(1) {
                None => Step::Next,
                Some((">", "")) => Step::Start,
                Some((">", name)) => Step::After(name),
                Some(("<", name)) => Step::Before(name),
                Some(("-", turns)) => Step::Back(turns.parse().unwrap()),
                Some(_) => Step::Revoke,
            };
            let link =
                Link { name: Some(name), step, starts_turn: name != name.to_lowercase(), is_copy: false };
            tree.add(place, &Record { link, ..Record::default() }, false);
        }
        let branch = tree.finish();
        words().filter(|(place, _)| branch.stands(*place)).map(|(_, word)| &word[..1]).collect()
    }

    #[test]
    fn turns_that_were_taken_back_fall() {
        for (records, wanted) in [
            ("A a B b C>a c", "AaCc"),
            ("A a B> b", "Bb"),
            ("A a B b C>a c D>b", "AaBbD"),
            ("A a b c X<b", "AaX"),
            ("A a B b C c X-1 D Y-2", "AaY"),
            ("A a X-9", "X"),
            ("a b c a d X<b", "aaX"),
            ("A a B b C>a d>b c", "AaCc"),
            ("A a B b X<B Y<A Z!", "AaXZ"),
        ] {
            assert_eq!(standing(records), wanted, "{records}");
        }
    }

    #[test]
    fn forks_within_a_turn_late_records_repeats_and_broken_chains_take_nothing_back() {
        for records in [
            "A a b c>a d>b B>c",
            "A a B b c>a d>c e>? C",
            "A a B b A> a C",
            "A a B>z b",
            "A a X<z",
            "A a ? b X-1",
            "A>A a>b b>a B",
        ] {
            let all: String = records.split(' ').filter(|word| *word != "?").map(|word| &word[..1]).collect();
            assert_eq!(standing(records), all, "{records}");
        }
    }

    #[test]
    fn all_stands_beyond_the_limits() {
        let turn = |name, step| Record { link: Link { name, ..Link::rewind(step) }, ..Record::default() };
        let names: Vec<_> = (0..=2 * MOST_NAMES).map(|name| name.to_string()).collect();
        for (name, stands) in [("0", true), (&names[MOST_NAMES], false)] {
            let mut tree = Tree::new();
            for (place, name) in names.iter().enumerate() {
                tree.add(place, &turn(Some(name), Step::Next), false);
            }
            tree.add(names.len(), &turn(None, Step::After(name)), false);
            assert_eq!(tree.finish().stands(names.len() - 1), stands);
        }
        let mut tree = Tree::new();
        for place in [0, 1, MOST_RECORDS] {
            tree.add(place, &turn(None, Step::Start), false);
        }
        assert!(tree.finish().stands(0));
    }
}
