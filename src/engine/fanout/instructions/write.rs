//! Claims a folder's instruction files once they are laid out, and records what each client reads.

use std::borrow::Cow;

use camino::Utf8Path;

use super::folder::{Folder, Wanted, digest_of};
use super::layout::{File, LayoutClient, Piece, State};
use super::{Form, Indexes, Passage, add_to_index};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::Digest;
use crate::base::{codes, limits, paths};
use crate::clients::Imports;
use crate::clients::formats::native::INSTRUCTIONS;
use crate::engine::fanout::catalogue::{Loaded, Loading};
use crate::engine::fanout::imports::{self, Chunk};
use crate::engine::fanout::item::{Item, Kind};
use crate::engine::fanout::losses::Loss;
use crate::engine::fanout::marks;
use crate::engine::fanout::output::Output;
use crate::engine::model::{DesiredValue, NoticeTrigger};
use crate::engine::resource::{Lowering, generate};
use crate::syntax::markdown::structure::with_backtick_fences;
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

    /// The file that brings `pieces` through a channel. It imports the sources that it can.
    pub fn compose(&self, target: usize, channel: usize, pieces: &[Piece], cx: &Lowering) -> File {
        let imports = self.places[target][channel].about.imports;
        let can_import = |passage: &Passage| {
            let mut own = self.chosen(target, pieces).filter(|wanted| std::ptr::eq(wanted.passage, passage));
            // The client would put an error in place of each `@word` that is no file.
            let is_safe = |wanted: &Wanted| {
                let text = &wanted.chunk.text;
                imports == Some(Imports::Any)
                    || (mentions(text).is_empty() && with_backtick_fences(text) == *text)
            };
            own.clone().all(|wanted| self.readers[target].importable.contains(&wanted.file))
                && matches!(imports, Some(Imports::Any | Imports::Greedy))
                && own.clone().count() == passage.chunks.len()
                && own.all(is_safe)
        };
        let firsts =
            self.chosen(target, pieces).filter(|wanted| wanted.is_first() && can_import(wanted.passage));
        let items: Vec<_> = firsts.map(|wanted| wanted.passage.item).collect();
        let is_imported = |piece: &Piece| {
            self.wanted[target]
                .iter()
                .any(|wanted| wanted.file == piece.file && items.contains(&wanted.passage.item))
        };
        let (imported, pieces) = pieces.iter().partition(|piece| !items.is_empty() && is_imported(piece));
        let file = File { pieces, imported, state: State::Written(target, channel), ..File::default() };
        let slot = self.readers[target].channels[channel].slot;
        // Only a client that drops copies compares texts, and only those of the files that it reads.
        let compares = |reader: &LayoutClient| {
            reader.channels.iter().any(|other| other.is_merged)
                && reader.channels.iter().any(|other| other.slot == slot)
        };
        let text = || self.text(target, channel, &file, cx).unwrap_or_default();
        File { digest: self.readers.iter().any(compares).then(|| Digest::of(text())), ..file }
    }

    /// What a channel holds, with the overlay last.
    fn text(&self, target: usize, channel: usize, file: &File, cx: &Lowering) -> Result<String> {
        let about = self.places[target][channel].about;
        let path = &self.slots[self.readers[target].channels[channel].slot];
        let all = [&file.pieces[..], &file.imported].concat();
        let (overlay, main): (Vec<_>, Vec<_>) =
            self.chosen(target, &all).partition(|wanted| wanted.passage.form == Form::Overlay);
        // A model works in the folder that the text holds for, wherever a client keeps the file.
        let folder =
            if cx.scope.is_project { cx.scope.root.join(self.name) } else { paths::parent(path).to_owned() };
        let (mut chunks, mut lines) = (Vec::<Cow<Chunk>>::new(), Vec::new());
        for wanted @ Wanted { chunk, passage, .. } in main {
            let line = match (&passage.form, &passage.import) {
                (Form::Reference(line), _) => line.clone(),
                (_, Some(source)) if file.imported.iter().any(|piece| piece.file == wanted.file) => {
                    lines.push_mut(generate::reference(cx, source, path)?).clone()
                }
                _ => {
                    chunks.push(chunk.moved(&folder, &cx.sources));
                    continue;
                }
            };
            chunks.extend(wanted.is_first().then(|| Cow::Owned(Chunk { text: line, ..(*chunk).clone() })));
        }
        let overlay = imports::join(overlay.iter().map(|wanted| wanted.chunk));
        let mut text = generate::with_overlay(
            imports::join(chunks.iter().map(AsRef::as_ref)),
            &overlay,
            "AGENTS.md".into(),
        )?;
        if about.imports == Some(Imports::Greedy) {
            text = with_backtick_fences(&text).into_owned();
            let is_import = |word: &str| lines.iter().any(|line| line.trim_end() == word);
            // Most texts have no `@` but those of the import lines, and need not be parsed.
            let has_others = text.lines().any(|line| line.contains('@') && !is_import(line));
            let mut strays = if has_others { mentions(&text) } else { Vec::new() };
            strays.retain(|span| !is_import(&text[span.clone()]));
            for span in strays.into_iter().rev() {
                let end = span.start
                    + text[span.clone()].trim_end_matches(['.', ',', ';', ':', '!', '?', ')']).len();
                text.insert(end, '`');
                text.insert(span.start, '`');
            }
        }
        Ok(with_head(&about.instructions.header, &text))
    }

    /// Claims the file at `slot` if it is ctrl's to write, and returns its size in any case.
    pub fn write(&self, slot: usize, output: &mut Output) -> Result<usize> {
        let (path, sources, files) = (&self.slots[slot], &output.cx.sources, &self.laid_out);
        let Some(file) = &files[slot] else { return Ok(0) };
        let State::Written(target, channel) = file.state else {
            return Ok(sources.reader.bytes(path, limits::TEXT_BYTES)?.map_or(0, |bytes| bytes.len()));
        };
        let mut text = self.text(target, channel, file, output.cx)?;
        let chosen = self.chosen(target, &[&file.pieces[..], &file.imported].concat());
        let Some(first) = chosen.clone().next().filter(|_| !text.is_empty()) else { return Ok(0) };
        // A client drops a copy only if the bytes are the same, line endings included.
        let channels = self.readers.iter().flat_map(|reader| &reader.channels);
        let compared: Vec<_> = channels.filter(|other| other.is_merged).map(|other| other.slot).collect();
        let digest = Some(digest_of(&text));
        let equals = || {
            let others = files
                .iter()
                .enumerate()
                .filter(|(at, _)| *at != slot && (compared.contains(at) || compared.contains(&slot)));
            others
                .filter_map(|(_, other)| other.as_ref())
                .filter(|other| other.digest == digest && file.imported.is_empty())
        };
        let is_in_text =
            |wanted: &&Wanted| wanted.is_first() || file.pieces.iter().any(|piece| piece.file == wanted.file);
        let from_files = chosen
            .filter(|wanted| wanted.passage.form != Form::Index)
            .filter(is_in_text)
            .map(|wanted| wanted.chunk);
        let made_from = imports::files(from_files);
        if let Some(original) = equals().find(|other| other.state == State::Source) {
            text = sources.verbatim(&self.files.paths[original.pieces[0].file])?.unwrap_or(text);
        } else if output.cx.scope.is_project
            && equals().next().is_none()
            && self.places[target][channel].about.key.is_none()
        {
            let of_index = made_from.is_empty().then(|| &self.fanout.items[first.passage.item].source);
            let names: Vec<_> =
                made_from.iter().chain(of_index).map(|file| sources.reader.display_path(file)).collect();
            text = marks::with_banner(&text, path, true, &names);
        }

        let (item, place, size) = (first.passage.item, self.places[target][channel], text.len());
        if let Some(key) = &place.about.key {
            output.part(item, path.clone(), vec![key.to_owned()], DesiredValue::Value(text.into()));
        } else {
            let hint = keeping_hint(path, output.cx);
            output
                .file(item, path.clone(), output.cx.content(text), made_from)
                .remark(NoticeTrigger::Unmanaged, hint);
        }
        output.companions(item, &place.about.companions, Some(path), "");
        Ok(size)
    }

    /// Whether markers or `substitute` make a passage differ from its files.
    fn is_shaped(&self, passage: &Passage, target: usize) -> bool {
        let item = &self.fanout.items[passage.item];
        let is_remainder = |chunk: &Chunk| {
            chunk.file == item.source
                && self.fanout.remainders.contains_key(&(passage.item, target))
                && !self.fanout.audience.may_reshape(item)
        };
        passage.chunks.iter().any(|chunk| chunk.variant.is_some() && !is_remainder(chunk))
    }

    /// Names a file of this folder in a target's index.
    fn point_at(&self, file: &Utf8Path, target: usize, item: usize, indexes: &mut Indexes, cx: &Lowering) {
        add_to_index(indexes, target, item, &[format!("{}/**", self.name)], &cx.scope.display_path(file));
    }

    /// Makes up for a client that, started above this folder, never reads the channel's file.
    fn reach_from_above(
        &self,
        target: usize,
        channel: usize,
        heard: &[(Piece, usize)],
        indexes: &mut Indexes,
        output: &mut Output,
    ) {
        let (place, slot) = (self.places[target][channel], self.readers[target].channels[channel].slot);
        let is_brought = |wanted: &&Wanted| {
            !wanted.chunk.text.is_empty()
                && heard.iter().any(|(piece, by)| *by == channel && piece.file == wanted.file)
        };
        let is_missed = place.about.instructions.stops_at_start && !self.name.is_empty();
        let Some(wanted) = self.wanted[target].iter().find(is_brought).filter(|_| is_missed) else { return };
        let is_own_file = |item: &Item| {
            let mut own = self.places[target].iter().filter(|place| place.is_own);
            own.any(|place| item.source.ends_with(place.written))
        };
        let mut texts = self.fanout.items.iter().filter(|item| item.kind == Kind::Instructions);
        if !indexes.contains_key(&target)
            && texts.all(|item| is_own_file(item) && !item.found.layout.is_empty())
        {
            // All was written for this client, and works there as it did before ctrl.
            let limit = format!("it reads the instructions of {}/ only when it is started there", self.name);
            output.fall_short(target, wanted.passage.item, Loss::Limit(limit));
            output.views[target].lossy.push(wanted.passage.item);
        } else {
            self.point_at(&self.slots[slot], target, wanted.passage.item, indexes, output.cx);
        }
    }

    /// Records what a target reads, and warns where that is not what it should.
    pub fn account(
        &self,
        target: usize,
        sizes: &[usize],
        indexes: &mut Indexes,
        output: &mut Output,
    ) -> usize {
        let (reader, strangers) = (&self.readers[target], self.strangers);
        let files = &self.laid_out.iter().map(Option::as_ref).collect::<Vec<_>>();
        let mut heard = reader.hears(files);
        let mut used: Vec<_> = heard.iter().map(|(_, channel)| *channel).collect();
        used.dedup();
        heard.retain(|(piece, _)| piece.file < strangers);
        let slot = |channel: usize| reader.channels[channel].slot;
        let path = |channel: usize| self.slots[slot(channel)].clone();
        let reader_of_sources = output.cx.sources.reader;
        let subject = |piece: &Piece| match &self.files.paths[piece.file] {
            index if *index == super::INDEXED => "the list of rules for some paths".to_owned(),
            file => format!("the text of {}", reader_of_sources.display_path(file)),
        };
        self.warn_of_hidden_private_files(target, output);
        let carried = self.carried_files();
        // Another client's index only points to texts, which is no harm unless one is kept from this client.
        let is_kept_from = |item: &Item| {
            [Kind::Instructions, Kind::Rule].contains(&item.kind)
                && self.fanout.audience.excludes(item, self.fanout.targets[target].name())
        };
        let is_harmless = |file: usize| {
            self.files.paths[file] == super::INDEXED && !self.fanout.items.iter().any(is_kept_from)
        };
        let mut first_by = vec![None; strangers];
        for &(piece, channel) in &heard {
            if let Some(first) = first_by[piece.file].replace(channel) {
                output.warn(target, subject(&piece), Loss::Double(path(first), path(channel)));
                let doubled = self.wanted[target].iter().filter(|wanted| wanted.file == piece.file);
                output.views[target].lossy.extend(doubled.map(|wanted| wanted.passage.item));
            } else if !reader.wants.contains(&piece)
                && !carried.contains(&piece.file)
                && !is_harmless(piece.file)
            {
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
                let is_own_text = chunk.file == self.fanout.items[passage.item].source;
                // The client has no file of its own here that ctrl may write, so its index points the way.
                if !self.name.is_empty() && !self.is_shaped(passage, target) {
                    if !text.is_empty() {
                        self.point_at(&chunk.file, target, passage.item, indexes, output.cx);
                    }
                    if is_own_text {
                        output.deliver(target, passage.item, chunk.file.clone(), Loading::OnDemand);
                    }
                    continue;
                }
                let loss = if !is_own_text {
                    Loss::Dropped(format!("{} does not arrive", subject(piece)))
                } else {
                    Loss::Unsupported(format!(
                        "ctrl knows of no file where the client reads it in a {}",
                        output.cx.scope.name()
                    ))
                };
                if !text.is_empty() {
                    output.fall_short(target, passage.item, loss);
                }
                continue;
            };
            let item = Some(passage.item).filter(|_| !matches!(passage.form, Form::Index | Form::Carried));
            let own = (chunk.file == self.fanout.items[passage.item].source).then_some(passage.item);
            let imported = self.imported_items[target].iter().filter(|(_, file)| *file == piece.file);
            for item in own.into_iter().chain(imported.map(|(item, _)| *item)) {
                let loading = if self.name.is_empty() { Loading::Always } else { Loading::OnDemand };
                output.deliver(target, item, via.clone(), loading);
            }
            if self.name.is_empty() && !text.is_empty() {
                let source = if passage.form == Form::Index { via.clone() } else { chunk.file.clone() };
                output.views[target].always_loaded.push(Loaded { item, source, via, text });
            }
        }
        // What a client needs to find another's file is written as soon as it gets a text from there.
        for &(piece, channel) in &heard {
            let wanted = self.wanted[target].iter().find(|wanted| wanted.file == piece.file);
            let place = self.places[target][channel];
            if let Some(wanted) = wanted.filter(|_| !place.is_own) {
                output.companions(wanted.passage.item, &place.about.companions, None, "");
            }
        }
        let mut total = 0;
        for channel in used {
            self.reach_from_above(target, channel, &heard, indexes, output);
            let (about, size) = (self.places[target][channel].about, sizes[slot(channel)]);
            total += about.instructions.max_total.map_or(0, |_| size);
            if let Some(limit) = about.max_bytes.filter(|limit| size > *limit) {
                let subject = output.cx.scope.display_path(&path(channel));
                output.warn(
                    target,
                    subject,
                    Loss::Oversize(format!("it has {size} bytes, and the client reads at most {limit}")),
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
