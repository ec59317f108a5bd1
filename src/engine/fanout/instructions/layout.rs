//! Chooses the instruction files of one folder, so that each client reads each text once.
//!
//! Files that several clients read are tried with every content that one of them would like.
//! What a client then lacks goes through a channel that it alone reads.

use crate::base::digest::Digest;
use crate::engine::fanout::search::{self, Cost, MISSING, WRONG};

/// People expect the usual files, so one is worth several private ones.
const USUAL_ABSENT: Cost = 20;
const PRIVATE_FILE: Cost = 1;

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
}

pub(super) struct LayoutClient {
    /// In order. Those up to `own` come from instructions, and the rest from rules.
    pub wants: Vec<Piece>,
    pub own: usize,
    pub channels: Vec<Channel>,
}

pub(super) struct Layout<'a> {
    pub readers: &'a [LayoutClient],
    /// How many source files there are, and from which index on they are strangers.
    pub files: usize,
    pub strangers: usize,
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
            if !(channel.is_merged && file.digest.is_some() && earlier.iter().any(is_copy)) {
                heard.extend(file.pieces.iter().chain(imported).map(|piece| (*piece, at)));
                earlier.push(file);
            }
        }
        heard
    }
}

impl Layout<'_> {
    /// `found` is what is there and not ctrl's. `digest` hashes what a channel would hold.
    pub fn solve(
        &self,
        found: &[Option<File>],
        digest: impl Fn(usize, usize, &[Piece]) -> Digest,
    ) -> Vec<Option<File>> {
        let base: Files = found.iter().map(Option::as_ref).collect();
        let mut readers_of = vec![Vec::new(); found.len()];
        for (at, reader) in self.readers.iter().enumerate() {
            reader.channels.iter().for_each(|channel| readers_of[channel.slot].push(at));
        }
        readers_of.iter_mut().for_each(Vec::dedup);
        let is_shared: Vec<_> = readers_of.iter().map(|readers| readers.len() > 1).collect();
        let mut open: Vec<(usize, Vec<File>)> = Vec::new();
        for slot in (0..found.len()).filter(|&slot| is_shared[slot]) {
            open.push((slot, self.candidates(slot, &readers_of[slot], &base, &is_shared, &digest)));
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
                let is_absent = picks[choice] + 1 == options[choice];
                return if is_absent { USUAL_ABSENT + (open.len() - choice) as Cost } else { 0 };
            }
            terms[term].iter().for_each(|&choice| files[open[choice].0] = picked(choice, picks[choice]));
            self.top_up(term, &files, &is_shared).0
        });

        picks.into_iter().enumerate().for_each(|(choice, pick)| files[open[choice].0] = picked(choice, pick));
        let private: Vec<_> =
            (0..self.readers.len()).map(|reader| self.top_up(reader, &files, &is_shared)).collect();
        let mut files: Vec<_> = files.into_iter().map(Option::<&File>::cloned).collect();
        for (slot, file) in private.into_iter().filter_map(|(_, private)| private) {
            files[slot] = Some(file);
        }
        files
    }

    /// What a shared file could hold: all that an owner lacks, that without rules, or its first text alone.
    fn candidates(
        &self,
        slot: usize,
        readers: &[usize],
        base: &Files,
        is_shared: &[bool],
        digest: &impl Fn(usize, usize, &[Piece]) -> Digest,
    ) -> Vec<File> {
        let mut candidates: Vec<File> = Vec::new();
        for &at in readers {
            let reader = &self.readers[at];
            // A file that is not usual is written too, for a client that has no other way to get its text.
            let has_other_way = reader
                .channels
                .iter()
                .any(|channel| channel.is_writable && (channel.is_usual || !is_shared[channel.slot]));
            let is_wanted = |channel: &Channel| channel.slot == slot && (channel.is_usual || !has_other_way);
            let Some(channel) = reader.channels.iter().position(is_wanted) else { continue };
            let Some(all) = self.lacking(at, channel, base) else { continue };
            let own = all.iter().take_while(|piece| reader.wants[..reader.own].contains(piece)).count();
            for pieces in [&all[..], &all[..own], &all[..own.min(1)]] {
                if !pieces.is_empty() && candidates.iter().all(|file| file.pieces != pieces) {
                    let digest = Some(digest(at, channel, pieces));
                    candidates.push(File {
                        pieces: pieces.to_vec(),
                        imported: Vec::new(),
                        digest,
                        state: State::Written(at, channel),
                    });
                }
            }
        }
        candidates
    }

    /// What a channel must hold to complete the reader's text, if it can be written and is needed.
    fn lacking(&self, reader: usize, channel: usize, files: &Files) -> Option<Vec<Piece>> {
        let (reader, empty) = (&self.readers[reader], File::default());
        let Channel { slot, is_writable, is_usual, ref hidden_by, .. } = reader.channels[channel];
        let is_source = files[slot].is_some_and(|file| file.state == State::Source);
        if !is_writable || is_source || hidden_by.iter().any(|&slot| files[slot].is_some()) {
            return None;
        }
        let mut with = files.clone();
        with[slot] = Some(&empty);
        let mut is_heard = vec![false; self.files];
        reader.hears(&with).iter().for_each(|(piece, _)| is_heard[piece.file] = true);
        // A file that hides somebody's own must carry its text.
        let is_carried = |&(piece, from): &(Piece, usize)| {
            !is_usual && piece.file >= self.strangers && reader.channels[from].slot != slot
        };
        let carried = reader.hears(files).into_iter().filter(is_carried).map(|(piece, _)| piece);
        let lacking: Vec<_> =
            carried.chain(reader.wants.iter().copied()).filter(|piece| !is_heard[piece.file]).collect();
        lacking.iter().any(|piece| piece.file < self.strangers).then_some(lacking)
    }

    /// The best private file for a reader, if any helps, and what the reader costs then.
    fn top_up(&self, at: usize, files: &Files, is_shared: &[bool]) -> (Cost, Option<(usize, File)>) {
        let reader = &self.readers[at];
        let mut best = (self.faults(reader, files), None);
        for (number, channel) in
            reader.channels.iter().enumerate().filter(|(_, channel)| !is_shared[channel.slot])
        {
            let Some(pieces) = self.lacking(at, number, files) else { continue };
            let file = File { pieces, state: State::Written(at, number), ..File::default() };
            let mut with = files.clone();
            with[channel.slot] = Some(&file);
            let cost = self.faults(reader, &with) + if channel.is_usual { 0 } else { PRIVATE_FILE };
            if cost < best.0 || (cost == best.0 && channel.is_usual) {
                best = (cost, Some((channel.slot, file)));
            }
        }
        best
    }

    fn faults(&self, reader: &LayoutClient, files: &Files) -> Cost {
        let mut pending = vec![None; self.files];
        reader.wants.iter().for_each(|piece| pending[piece.file] = Some(*piece));
        let heard = reader.hears(files).into_iter().filter(|(piece, _)| piece.file < self.strangers);
        let wrong = heard.filter(|(piece, _)| pending[piece.file].take() != Some(*piece)).count();
        wrong as Cost * WRONG + pending.iter().flatten().count() as Cost * MISSING
    }
}
