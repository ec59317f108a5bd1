//! Chooses the instruction files of one folder, so that each client reads each text once.
//!
//! Files that several clients read are tried with every content that one of them would like.
//! What a client then lacks goes through a channel that it alone reads.

use crate::base::digest::Digest;
use crate::engine::fanout::search::{self, Cost, MISSING, WRONG};

/// People expect the usual files, so one is worth several private ones, and more for each client that reads it.
const USUAL_ABSENT: Cost = 20;
const PRIVATE_FILE: Cost = 1;
/// More than a usual file and all the private ones that it could spare.
const SPARE_FILE: Cost = 1 << 11;
/// A text that was written for one client does no harm to another, but is kept from it where a file can do that.
const SPILLED: Cost = 1 << 12;
/// A file for a client that has all its text, or one that switches off a fallback in use, is written only to prevent a fault.
const NEEDLESS: Cost = 1 << 16;

/// The text of one source file, as some client should get it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Piece {
    pub file: usize,
    pub variant: Option<Digest>,
}

#[derive(Clone, Default)]
pub(super) struct File {
    pub pieces: Vec<Piece>,
    /// What a client that follows imports gets as well.
    pub imported: Vec<Piece>,
    /// Equal for files with the same text.
    pub digest: Option<Digest>,
    /// Equal for a file that was found and a link to it.
    pub real: Option<Digest>,
    pub state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum State {
    Source,
    /// Somebody's own file. Claiming it is a conflict.
    #[default]
    Stranger,
    /// For this reader, through this channel of it.
    Written(usize, usize),
}

/// One file that a client reads.
pub(super) struct Channel {
    pub slot: usize,
    pub hidden_by: Vec<usize>,
    pub is_writable: bool,
    pub is_usual: bool,
    pub follows_imports: bool,
    /// A copy of an earlier file is dropped, unless it has imports.
    pub is_merged: bool,
    /// A link to an earlier file, or the target of an earlier link, is dropped.
    pub skips_links: bool,
    /// It is made to hide other files.
    pub is_personal: bool,
    pub takes_only_imports: bool,
    /// It is a fallback that brings a source here or above, and that a file here would switch off for all of them.
    pub is_relied_on: bool,
}

pub(super) struct LayoutClient {
    /// In order. Those up to `own` come from instructions, and the rest from rules.
    pub wants: Vec<Piece>,
    pub own: usize,
    /// The files among them that an import line can stand for.
    pub importable: Vec<usize>,
    pub channels: Vec<Channel>,
}

pub(super) struct Layout<'a> {
    pub readers: &'a [LayoutClient],
    /// How many source files there are, and from which index on they are strangers.
    pub files: usize,
    pub strangers: usize,
    /// The files that are in play only so that an output does not hide them.
    pub carried: &'a [usize],
}

type Files<'f> = Vec<Option<&'f File>>;

impl LayoutClient {
    /// Each piece that the client reads, with the channel that brings it.
    pub fn hears(&self, files: &[Option<&File>]) -> Vec<(Piece, usize)> {
        let (mut heard, mut earlier) = (Vec::new(), Vec::new());
        for (at, channel) in self.channels.iter().enumerate() {
            let is_hidden = channel.hidden_by.iter().any(|&slot| files[slot].is_some());
            let Some(file) = files[channel.slot].filter(|_| !is_hidden) else { continue };
            let imported = if channel.follows_imports { file.imported.as_slice() } else { &[] };
            // Two sources with one text are a file and a link to it.
            let is_copy = |earlier: &&File| {
                let are_linked = (earlier.state, file.state) == (State::Source, State::Source);
                earlier.digest == file.digest && (file.imported.is_empty() || are_linked)
            };
            let is_link = |earlier: &&File| file.real.is_some() && earlier.real == file.real;
            let is_dropped = (channel.is_merged && file.digest.is_some() && earlier.iter().any(is_copy))
                || (channel.skips_links && earlier.iter().any(is_link));
            if !is_dropped {
                heard.extend(file.pieces.iter().chain(imported).map(|piece| (*piece, at)));
                earlier.push(file);
            }
        }
        heard
    }
}

impl Layout<'_> {
    /// `found` is what is there and not ctrl's. `compose` gives the file that brings a channel some pieces.
    pub fn solve(
        &self,
        found: &[Option<File>],
        compose: impl Fn(usize, usize, &[Piece]) -> File,
    ) -> Vec<Option<File>> {
        let base: Files = found.iter().map(Option::as_ref).collect();
        let mut readers_of = vec![Vec::new(); found.len()];
        for (at, reader) in self.readers.iter().enumerate() {
            reader.channels.iter().for_each(|channel| readers_of[channel.slot].push(at));
        }
        readers_of.iter_mut().for_each(Vec::dedup);
        let is_shared: Vec<_> = readers_of.iter().map(|readers| readers.len() > 1).collect();
        let is_served: Vec<_> = self.readers.iter().map(|reader| self.is_served(reader, &base)).collect();
        let mut open: Vec<(usize, Vec<File>)> = Vec::new();
        // A file that no client prefers is spare. It is written only to prevent a fault.
        let mut is_spare = vec![false; found.len()];
        for slot in (0..found.len()).filter(|&slot| is_shared[slot]) {
            let candidates = |takes: &dyn Fn(&LayoutClient, &Channel) -> bool| {
                self.candidates(slot, &readers_of[slot], &base, takes, &compose)
            };
            // A client prefers a file that is not usual if it has no other way to get its text.
            let is_way = |other: &Channel| other.is_writable && (other.is_usual || !is_shared[other.slot]);
            let mut files =
                candidates(&|reader, channel| channel.is_usual || !reader.channels.iter().any(is_way));
            if files.is_empty() {
                (files, is_spare[slot]) = (candidates(&|_, channel| !channel.takes_only_imports), true);
            }
            open.push((slot, files));
        }
        open.retain(|(_, candidates)| !candidates.is_empty());

        // The last option leaves a file as it was found.
        let options: Vec<_> = open.iter().map(|(_, candidates)| candidates.len() + 1).collect();
        let picked = |choice: usize, pick: usize| open[choice].1.get(pick).or(base[open[choice].0]);
        // One term for what each reader gets, then one for each shared file.
        let choices_of = |reader: &LayoutClient| {
            let slots =
                reader.channels.iter().flat_map(|channel| channel.hidden_by.iter().chain([&channel.slot]));
            slots.filter_map(|slot| open.binary_search_by_key(slot, |(slot, _)| *slot).ok()).collect()
        };
        let terms: Vec<Vec<_>> =
            self.readers.iter().map(choices_of).chain((0..open.len()).map(|choice| vec![choice])).collect();
        let mut files = base.clone();
        let picks = search::cheapest(&options, &terms, |term, picks| {
            if let Some(choice) = term.checked_sub(self.readers.len()) {
                let is_needless =
                    |file: &File| matches!(file.state, State::Written(reader, _) if is_served[reader]);
                return match open[choice].1.get(picks[choice]) {
                    Some(file) if is_needless(file) => NEEDLESS,
                    Some(_) if is_spare[open[choice].0] => SPARE_FILE,
                    None if !is_spare[open[choice].0] && !open[choice].1.iter().all(is_needless) => {
                        USUAL_ABSENT + (readers_of[open[choice].0].len() * open.len() - choice) as Cost
                    }
                    _ => 0,
                };
            }
            terms[term].iter().for_each(|&choice| files[open[choice].0] = picked(choice, picks[choice]));
            self.top_up(term, &files, &is_shared, is_served[term]).0
        });

        picks.into_iter().enumerate().for_each(|(choice, pick)| files[open[choice].0] = picked(choice, pick));
        let private: Vec<_> = (0..self.readers.len())
            .map(|reader| self.top_up(reader, &files, &is_shared, is_served[reader]))
            .collect();
        let mut files: Vec<_> = files.into_iter().map(Option::<&File>::cloned).collect();
        for (slot, file) in private.into_iter().filter_map(|(_, private)| private) {
            let State::Written(reader, channel) = file.state else { continue };
            files[slot] = Some(compose(reader, channel, &file.pieces));
        }
        files
    }

    /// What a shared file could hold: all that an owner lacks, that without rules, or its first text alone.
    fn candidates(
        &self,
        slot: usize,
        readers: &[usize],
        base: &Files,
        takes: &dyn Fn(&LayoutClient, &Channel) -> bool,
        compose: &impl Fn(usize, usize, &[Piece]) -> File,
    ) -> Vec<File> {
        let mut candidates: Vec<File> = Vec::new();
        for &at in readers {
            let reader = &self.readers[at];
            let is_wanted = |channel: &Channel| channel.slot == slot && takes(reader, channel);
            let Some(channel) = reader.channels.iter().position(is_wanted) else { continue };
            let Some(all) = self.lacking(at, channel, base) else { continue };
            let own = all.iter().take_while(|piece| reader.wants[..reader.own].contains(piece)).count();
            for pieces in [&all[..], &all[..own], &all[..own.min(1)]] {
                let is_new = |new: &File| {
                    candidates
                        .iter()
                        .all(|file| (&file.pieces, &file.imported) != (&new.pieces, &new.imported))
                };
                let file = (!pieces.is_empty()).then(|| compose(at, channel, pieces)).filter(is_new);
                candidates.extend(file);
            }
        }
        candidates
    }

    /// Whether the reader gets all its text, and no other, from the files that people wrote.
    fn is_served(&self, reader: &LayoutClient, found: &Files) -> bool {
        let is_by_hand = |(_, channel): &(Piece, usize)| {
            found[reader.channels[*channel].slot].is_some_and(|file| file.state == State::Source)
        };
        self.faults(reader, found) == 0 && reader.hears(found).iter().all(is_by_hand)
    }

    /// What a channel must hold to complete the reader's text, if it can be written and is needed.
    fn lacking(&self, reader: usize, channel: usize, files: &Files) -> Option<Vec<Piece>> {
        let (reader, empty) = (&self.readers[reader], File::default());
        let Channel { slot, is_writable, is_personal, ref hidden_by, .. } = reader.channels[channel];
        let is_source = files[slot].is_some_and(|file| file.state == State::Source);
        let hides_by_hand = |other: &Channel| {
            other.hidden_by.contains(&slot)
                && files[other.slot].is_some_and(|file| !matches!(file.state, State::Written(..)))
        };
        if !is_writable
            || is_source
            || hidden_by.iter().any(|&slot| files[slot].is_some())
            || (is_personal && reader.channels.iter().any(hides_by_hand))
        {
            return None;
        }
        let mut with = files.clone();
        with[slot] = Some(&empty);
        let mut is_heard = vec![false; self.files];
        reader.hears(&with).iter().for_each(|(piece, _)| is_heard[piece.file] = true);
        Some(Vec::from_iter(reader.wants.iter().copied().filter(|piece| !is_heard[piece.file])))
            .filter(|all| !all.is_empty())
    }

    /// The best private file for a reader, if any helps, and what the reader costs then.
    fn top_up(
        &self,
        at: usize,
        files: &Files,
        is_shared: &[bool],
        is_served: bool,
    ) -> (Cost, Option<(usize, File)>) {
        let reader = &self.readers[at];
        let mut best = (self.faults(reader, files), None);
        for (number, channel) in
            reader.channels.iter().enumerate().filter(|(_, channel)| !is_shared[channel.slot])
        {
            let Some(pieces) = self.lacking(at, number, files) else { continue };
            if channel.takes_only_imports
                && pieces.iter().any(|piece| !reader.importable.contains(&piece.file))
            {
                continue;
            }
            let file = File { pieces, state: State::Written(at, number), ..File::default() };
            let mut with = files.clone();
            with[channel.slot] = Some(&file);
            let cost = self.faults(reader, &with) + if channel.is_usual { 0 } else { PRIVATE_FILE };
            if cost < best.0 || (cost == best.0 && channel.is_usual && !is_served) {
                best = (cost, Some((channel.slot, file)));
            }
        }
        best
    }

    fn faults(&self, reader: &LayoutClient, files: &Files) -> Cost {
        let mut pending = vec![None; self.files];
        reader.wants.iter().for_each(|piece| pending[piece.file] = Some(*piece));
        let mut heard = reader.hears(files);
        heard.retain(|(piece, _)| piece.file < self.strangers);
        let is_spilled = |(piece, _): &mut (Piece, usize)| {
            pending[piece.file].is_none() && self.carried.contains(&piece.file)
        };
        let spilled = heard.extract_if(.., is_spilled).count();
        let wrong = heard.iter().filter(|(piece, _)| pending[piece.file].take() != Some(*piece)).count();
        let is_written =
            |slot: &usize| files[*slot].is_some_and(|file| matches!(file.state, State::Written(..)));
        let is_switched_off = |channel: &Channel| {
            let mut hiding = channel.hidden_by.iter().filter(|slot| files[**slot].is_some()).peekable();
            channel.is_relied_on && hiding.peek().is_some() && hiding.all(is_written)
        };
        Cost::from(reader.channels.iter().any(is_switched_off)) * NEEDLESS
            + spilled as Cost * SPILLED
            + wrong as Cost * WRONG
            + pending.iter().flatten().count() as Cost * MISSING
    }
}
