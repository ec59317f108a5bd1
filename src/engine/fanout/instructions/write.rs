//! Claims a folder's instruction files once they are laid out, and records what each client reads.

use std::borrow::Cow;

use camino::Utf8Path;

use super::Form;
use super::folder::{Folder, Wanted, digest_of};
use super::layout::{File, Piece, State};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, limits, paths};
use crate::clients::Imports;
use crate::clients::formats::native::INSTRUCTIONS;
use crate::engine::fanout::catalogue::{Loaded, Loading};
use crate::engine::fanout::imports::{self, Chunk};
use crate::engine::fanout::losses::Loss;
use crate::engine::fanout::output::Output;
use crate::engine::model::{DesiredValue, NoticeTrigger};
use crate::engine::resource::{Lowering, generate};
use crate::syntax::markdown::text::{mentions, with_head};

impl<'a> Folder<'a> {
    fn chosen<'s>(
        &'s self,
        target: usize,
        pieces: &[Piece],
    ) -> impl Iterator<Item = &'s Wanted<'a>> + Clone + use<'s, 'a> {
        let mut is_in = vec![false; self.files.paths.len()];
        pieces.iter().for_each(|piece| is_in[piece.file] = true);
        self.wanted[target].iter().filter(move |wanted| is_in[wanted.file])
    }

    /// What a channel holds: the text that it hides, then `pieces`, with the overlay last.
    pub fn text(&self, target: usize, channel: usize, pieces: &[Piece], carried: &[Chunk]) -> Result<String> {
        let (overlay, main): (Vec<_>, Vec<_>) =
            self.chosen(target, pieces).partition(|wanted| wanted.passage.form == Form::Overlay);
        let mut chunks: Vec<Cow<Chunk>> = carried.iter().map(Cow::Borrowed).collect();
        for Wanted { chunk, passage, .. } in main {
            match &passage.form {
                Form::Reference(line) if std::ptr::eq(*chunk, &passage.chunks[0]) => {
                    chunks.push(Cow::Owned(Chunk { text: line.clone(), ..(*chunk).clone() }));
                }
                Form::Reference(_) => {}
                _ => chunks.push(Cow::Borrowed(chunk)),
            }
        }
        let overlay = imports::join(overlay.iter().map(|wanted| wanted.chunk));
        let mut text = generate::with_overlay(
            imports::join(chunks.iter().map(AsRef::as_ref)),
            &overlay,
            "AGENTS.md".into(),
        )?;
        let about = self.places[target][channel].about;
        if about.imports == Some(Imports::Greedy) {
            // The client would put an error in place of each `@word` that is no file.
            for span in mentions(&text).into_iter().rev() {
                let end = span.start
                    + text[span.clone()].trim_end_matches(['.', ',', ';', ':', '!', '?', ')']).len();
                text.insert(end, '`');
                text.insert(span.start, '`');
            }
        }
        Ok(with_head(&about.instructions.header, &text))
    }

    /// Claims the file at `slot` if it is ctrl's to write, and returns its size in any case.
    pub fn write(
        &self,
        slot: usize,
        files: &[Option<File>],
        strangers: usize,
        output: &mut Output,
    ) -> Result<usize> {
        let (path, sources) = (&self.slots[slot], &output.cx.sources);
        let Some(file) = &files[slot] else { return Ok(0) };
        let State::Written(target, channel) = file.state else {
            return Ok(sources.reader.bytes(path, limits::TEXT_BYTES)?.map_or(0, |bytes| bytes.len()));
        };
        let mut carried = Vec::new();
        for hidden in file
            .pieces
            .iter()
            .filter(|piece| piece.file >= strangers)
            .map(|piece| &self.files.paths[piece.file])
        {
            carried.push(Chunk {
                file: hidden.clone(),
                variant: None,
                text: sources.text(hidden)?.unwrap_or_default(),
            });
        }
        let mut text = self.text(target, channel, &file.pieces, &carried)?;
        let chosen = self.chosen(target, &file.pieces);
        let Some(first) = chosen.clone().next().filter(|_| !text.is_empty()) else { return Ok(0) };
        // A client drops a copy only if the bytes are the same, line endings included.
        let is_compared = self
            .readers
            .iter()
            .flat_map(|reader| &reader.channels)
            .any(|other| other.slot == slot && other.is_merged);
        let is_original =
            |other: &&File| other.state == State::Source && other.digest == Some(digest_of(&text));
        if is_compared && let Some(original) = files.iter().flatten().find(is_original) {
            text = sources.verbatim(&self.files.paths[original.pieces[0].file])?.unwrap_or(text);
        }

        let (item, place, size) = (first.passage.item, self.places[target][channel], text.len());
        if let Some(key) = &place.about.key {
            output.part(item, path.clone(), vec![key.to_owned()], DesiredValue::Value(text.into()));
        } else {
            let from_files =
                chosen.filter(|wanted| wanted.passage.form != Form::Index).map(|wanted| wanted.chunk);
            let made_from = imports::files(carried.iter().chain(from_files));
            let hint = keeping_hint(path, output.cx);
            output
                .file(item, path.clone(), output.cx.content(text), made_from)
                .remark(NoticeTrigger::Unmanaged, hint);
        }
        output.companions(item, &place.about.companions, Some(path), "");
        Ok(size)
    }

    /// Records what a target reads, and warns where that is not what it should.
    pub fn account(
        &self,
        target: usize,
        files: &[Option<&File>],
        sizes: &[usize],
        strangers: usize,
        output: &mut Output,
    ) -> usize {
        let reader = &self.readers[target];
        let mut heard = reader.hears(files);
        let mut used: Vec<_> = heard.iter().map(|(_, channel)| *channel).collect();
        used.dedup();
        heard.retain(|(piece, _)| piece.file < strangers);
        let slot = |channel: usize| reader.channels[channel].slot;
        let path = |channel: usize| self.slots[slot(channel)].clone();
        let reader_of_sources = output.cx.sources.reader;
        let subject = |piece: &Piece| {
            format!("the text of {}", reader_of_sources.display_path(&self.files.paths[piece.file]))
        };
        let mut first_by = vec![None; strangers];
        for &(piece, channel) in &heard {
            if let Some(first) = first_by[piece.file].replace(channel) {
                output.warn(target, subject(&piece), Loss::Double(path(first), path(channel)));
            } else if !reader.wants.contains(&piece) {
                let is_source =
                    files[slot(channel)].is_some_and(|file| !matches!(file.state, State::Written(..)));
                output.warn(target, subject(&piece), Loss::Leak { via: path(channel), is_source });
            }
        }
        for piece in &reader.wants {
            let chunks = self.wanted[target].iter().filter(|wanted| wanted.file == piece.file);
            let Some(Wanted { passage, chunk, .. }) = chunks.clone().next() else { continue };
            let text = imports::join(chunks.map(|wanted| wanted.chunk));
            let Some(via) = first_by[piece.file].map(path) else {
                let loss = if chunk.file != self.fanout.items[passage.item].source {
                    Loss::Dropped(format!("{} does not arrive", subject(piece)))
                } else {
                    Loss::Unsupported(format!(
                        "ctrl knows no place for it in {} scope",
                        output.cx.scope.name()
                    ))
                };
                if !text.is_empty() {
                    output.fall_short(target, passage.item, loss);
                }
                continue;
            };
            let item = Some(passage.item).filter(|_| passage.form != Form::Index);
            if chunk.file == self.fanout.items[passage.item].source {
                output.deliver(
                    target,
                    passage.item,
                    via.clone(),
                    if self.name.is_empty() { Loading::Always } else { Loading::OnDemand },
                );
            }
            if self.name.is_empty() && !text.is_empty() {
                let source = if item.is_some() { chunk.file.clone() } else { via.clone() };
                output.views[target].always_loaded.push(Loaded { item, source, via, text });
            }
        }
        let mut total = 0;
        for channel in used {
            let (about, size) = (self.places[target][channel].about, sizes[slot(channel)]);
            total += about.instructions.max_total.map_or(0, |_| size);
            if let Some(limit) = about.max_bytes.filter(|limit| size > *limit) {
                let subject = output.cx.scope.display_path(&path(channel));
                output.warn(
                    target,
                    subject,
                    Loss::Oversize(format!("it has {size} bytes, and the client reads {limit}")),
                );
            }
        }
        total
    }
}

fn keeping_hint(path: &Utf8Path, cx: &Lowering) -> Diagnostic {
    let name = cx.scope.display_path(path);
    let hint = if cx.scope.is_project
        && paths::parent(path).join(INSTRUCTIONS).is_file()
        && !path.ends_with(INSTRUCTIONS)
    {
        let import = path.file_name().unwrap_or_default();
        format!(
            "to keep it as a source, add the line `@{import}` to {INSTRUCTIONS}; or move its text there and use --force"
        )
    } else {
        format!(
            r#"to keep its text, move it into a source, or name it in `fanout`: instructions "{INSTRUCTIONS}" "mine.md""#
        )
    };
    Diagnostic::note(codes::FANOUT_HAND_WRITTEN, format!("{name} holds text that is not in the sources"))
        .hint(hint)
}
