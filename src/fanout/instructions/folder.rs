//! The instruction files of one folder: what is there already, and what to write.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::layout::{Channel, File, Layout, Piece, Reader, State};
use super::{Form, Passage};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::{Digest, plain_text};
use crate::fanout::Fanout;
use crate::fanout::audience::Shaped;
use crate::fanout::catalogue::{Loaded, Loading};
use crate::fanout::client::{Place, number, words};
use crate::fanout::imports::{self, Chunk, Importer};
use crate::fanout::item::{Body, Kind};
use crate::fanout::markdown::{mentions, with_head};
use crate::fanout::output::Output;
use crate::fanout::shortfall::Shortfall;
use crate::resource::{Holds, Lowering, Occasion, generate};
use crate::{limits, paths};

/// Numbers the files whose text is in play. In a project, a link and its target are one file.
#[derive(Default)]
struct Files {
    numbers: HashMap<Utf8PathBuf, usize>,
    paths: Vec<Utf8PathBuf>,
}

impl Files {
    fn find(&self, path: &Utf8Path, cx: &Lowering) -> Option<usize> {
        let by_link = || cx.sources.reader.real(path).ok().filter(|_| cx.scope.is_project);
        self.numbers.get(path).or_else(|| self.numbers.get(&by_link()?)).copied()
    }

    fn number(&mut self, path: &Utf8Path, cx: &Lowering) -> usize {
        if let Some(&known) = self.numbers.get(path) {
            return known;
        }
        let real = cx
            .sources
            .reader
            .real(path)
            .ok()
            .filter(|_| cx.scope.is_project)
            .unwrap_or_else(|| path.to_owned());
        let number = *self.numbers.entry(real).or_insert(self.paths.len());
        if number == self.paths.len() {
            self.paths.push(path.to_owned());
        }
        self.numbers.insert(path.to_owned(), number);
        number
    }
}

/// A chunk that a client wants, with the number of its file.
struct Wanted<'a> {
    file: usize,
    chunk: &'a Chunk,
    passage: &'a Passage,
}

struct Folder<'a> {
    fanout: &'a Fanout<'a>,
    name: &'a str,
    files: Files,
    spots: Vec<Utf8PathBuf>,
    /// For each target: its places in this folder, which are its channels, and what it wants.
    places: Vec<Vec<&'a Place<'a>>>,
    wanted: Vec<Vec<Wanted<'a>>>,
    readers: Vec<Reader>,
}

/// Returns how many bytes each target reads here, in files that count against a total.
pub(super) fn lay_out<'a>(
    fanout: &'a Fanout<'a>,
    name: &'a str,
    passages: &'a [Vec<Passage>],
    output: &mut Output,
) -> Result<Vec<usize>> {
    let (files, spots, places, wanted, readers) = Default::default();
    let mut folder = Folder { fanout, name, files, spots, places, wanted, readers };
    for (target, passages) in passages.iter().enumerate() {
        folder.add_reader(target, passages, output.cx)?;
    }
    let mut found = folder.sources(output)?;
    let strangers = folder.files.paths.len();
    folder.add_strangers(&mut found, output)?;
    let files = loop {
        let layout = Layout { readers: &folder.readers, files: folder.files.paths.len(), strangers };
        let files = layout.solve(&found, |target, channel, pieces| {
            Digest::of(folder.text(target, channel, pieces, &[]).unwrap_or_default())
        });
        // A git-ignored path for overrides is where each person keeps their own.
        let is_personal = |file: &File| match file.state {
            State::Written(target, channel) if folder.places[target][channel].node.flag("personal") => {
                Some((target, channel))
            }
            _ => None,
        };
        let mut personal = files
            .iter()
            .zip(&folder.spots)
            .filter_map(|(file, path)| Some((is_personal(file.as_ref()?)?, path)));
        match personal.find(|(_, path)| output.is_git_ignored(path)) {
            Some(((target, channel), _)) => folder.readers[target].channels[channel].is_writable = false,
            None => break files,
        }
    };
    let sizes = (0..files.len())
        .map(|spot| folder.write(spot, &files, strangers, output))
        .collect::<Result<Vec<_>>>()?;
    let files: Vec<_> = files.iter().map(Option::as_ref).collect();
    Ok((0..passages.len()).map(|target| folder.account(target, &files, &sizes, strangers, output)).collect())
}

impl<'a> Folder<'a> {
    fn spot(&mut self, path: &Utf8Path, cx: &Lowering) -> usize {
        let path = match paths::below(path, &cx.scope.root).filter(|_| !self.name.is_empty()) {
            Some(rest) => cx.scope.root.join(self.name).join(rest),
            None => path.to_owned(),
        };
        self.spots.iter().position(|known| *known == path).unwrap_or_else(|| {
            self.spots.push(path);
            self.spots.len() - 1
        })
    }

    fn add_reader(&mut self, target: usize, passages: &'a [Passage], cx: &Lowering) -> Result<()> {
        let places = self.fanout.targets[target].places(Kind::Instructions);
        let places: Vec<_> =
            places.filter(|place| self.name.is_empty() || !place.node.flag("root-only")).collect();
        let mut channels = Vec::new();
        for place in &places {
            let hiding = crate::fanout::client::in_scope(words(place.node, "unless"), cx.scope.is_project);
            channels.push(Channel {
                spot: self.spot(&place.path, cx),
                hidden_by: hiding
                    .map(|written| Ok(self.spot(&cx.place(written)?, cx)))
                    .collect::<Result<_>>()?,
                is_writable: place.is_own(),
                is_usual: place.node.flag("usual"),
                follows_imports: place.node.prop("imports").is_some(),
                is_merged: place.node.flag("merged"),
            });
        }
        let mut reader = Reader { wants: Vec::new(), own: 0, channels };
        let mut wanted: Vec<Wanted> = Vec::new();
        // A file that two passages import belongs to the first.
        let mut owners = HashMap::new();
        for (at, passage) in passages.iter().enumerate() {
            for chunk in &passage.chunks {
                let file = self.files.number(&chunk.file, cx);
                if !owners.contains_key(&file) {
                    reader.wants.push(Piece { file, variant: chunk.variant });
                }
                if *owners.entry(file).or_insert(at) == at {
                    wanted.push(Wanted { file, chunk, passage });
                }
            }
            if !matches!(passage.form, Form::Rule | Form::Index) {
                reader.own = reader.wants.len();
            }
        }
        self.readers.push(reader);
        self.places.push(places);
        self.wanted.push(wanted);
        Ok(())
    }

    /// The spots that hold a source: an item's file, a file that one imports, or a link to either.
    fn sources(&mut self, output: &mut Output) -> Result<Vec<Option<File>>> {
        let cx = &*output.cx;
        for item in self
            .fanout
            .items
            .iter()
            .filter(|item| matches!(&item.body, Body::Instructions { folder, .. } if folder == self.name))
        {
            self.files.number(&item.source, cx);
        }
        let mut found = Vec::new();
        for path in &self.spots {
            let Some(source) = self.files.find(path, cx).map(|file| self.files.paths[file].clone()) else {
                found.push(None);
                continue;
            };
            let text = cx.sources.text(&source)?.unwrap_or_default();
            let importer = Importer {
                sources: &cx.sources,
                registry: self.fanout.registry,
                shape: &|text| Shaped { text: text.into(), is_altered: false },
                destination: None,
            };
            let files = importer.expand(&source, &text)?.files();
            let mut pieces: Vec<_> =
                files.iter().map(|file| Piece { file: self.files.number(file, cx), variant: None }).collect();
            let imported = pieces.split_off(1);
            found.push(Some(File { pieces, imported, digest: Some(digest_of(&text)), state: State::Source }));
        }
        Ok(found)
    }

    /// Files that are neither sources nor ctrl's. One with a source's text counts as a copy of it.
    fn add_strangers(&mut self, found: &mut [Option<File>], output: &mut Output) -> Result<()> {
        if self.readers.iter().all(|reader| reader.wants.is_empty()) {
            return Ok(());
        }
        for (spot, path) in self.spots.iter().enumerate() {
            let is_document = self
                .places
                .iter()
                .flatten()
                .any(|place| place.path == *path && place.node.prop("key").is_some());
            let cx = &mut *output.cx;
            if is_document || !cx.sources.discovers(path)? {
                continue;
            }
            // Read past `sources`, to which it would become a source that must not be claimed.
            let bytes = cx.sources.reader.bytes(path, limits::TEXT_BYTES)?.unwrap_or_default();
            let text = plain_text(&String::from_utf8_lossy(&bytes));
            if self.spots.iter().any(|other| other != path && other.file_name() == Some(&text)) {
                let message = format!(
                    "{} holds only the name {text}, as a link does in a checkout without links",
                    cx.scope.spell(path)
                );
                let hint = "replace the link with a real file in the repository; `ctrl apply --force` writes the generated ones";
                cx.report(Diagnostic::warning("ctrl::fanout::flattened_link", message).hint(hint));
            }
            if found[spot].is_none() {
                let digest = Some(digest_of(&text));
                let original = found.iter().flatten().find(|file| file.digest == digest).cloned();
                let own = || File {
                    pieces: vec![Piece { file: self.files.paths.len(), variant: None }],
                    digest,
                    ..File::default()
                };
                found[spot] = Some(File { state: State::Stranger, ..original.unwrap_or_else(own) });
                self.files.paths.push(path.clone());
            }
        }
        Ok(())
    }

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
    fn text(&self, target: usize, channel: usize, pieces: &[Piece], carried: &[Chunk]) -> Result<String> {
        let (overlay, main): (Vec<_>, Vec<_>) =
            self.chosen(target, pieces).partition(|wanted| wanted.passage.form == Form::Overlay);
        let mut chunks: Vec<std::borrow::Cow<Chunk>> =
            carried.iter().map(std::borrow::Cow::Borrowed).collect();
        for Wanted { chunk, passage, .. } in main {
            match &passage.form {
                Form::Reference(line) if std::ptr::eq(*chunk, &passage.chunks[0]) => {
                    chunks.push(std::borrow::Cow::Owned(Chunk { text: line.clone(), ..(*chunk).clone() }));
                }
                Form::Reference(_) => {}
                _ => chunks.push(std::borrow::Cow::Borrowed(chunk)),
            }
        }
        let overlay = imports::join(overlay.iter().map(|wanted| wanted.chunk));
        let mut text = generate::with_overlay(
            imports::join(chunks.iter().map(AsRef::as_ref)),
            &overlay,
            "AGENTS.md".into(),
        )?;
        let node = self.places[target][channel].node;
        if node.text("imports") == Some("greedy") {
            // The client would put an error in place of each `@word` that is no file.
            for span in mentions(&text).into_iter().rev() {
                let end = span.start
                    + text[span.clone()].trim_end_matches(['.', ',', ';', ':', '!', '?', ')']).len();
                text.insert(end, '`');
                text.insert(span.start, '`');
            }
        }
        Ok(with_head(node.text("header").unwrap_or_default(), &text))
    }

    /// Claims the file at `spot` if it is ctrl's to write, and returns its size in any case.
    fn write(
        &self,
        spot: usize,
        files: &[Option<File>],
        strangers: usize,
        output: &mut Output,
    ) -> Result<usize> {
        let (path, sources) = (&self.spots[spot], &output.cx.sources);
        let Some(file) = &files[spot] else { return Ok(0) };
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
                stands_apart: true,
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
            .any(|other| other.spot == spot && other.is_merged);
        let is_original =
            |other: &&File| other.state == State::Source && other.digest == Some(digest_of(&text));
        if is_compared && let Some(original) = files.iter().flatten().find(is_original) {
            text = sources.verbatim(&self.files.paths[original.pieces[0].file])?.unwrap_or(text);
        }

        let (item, place, size) = (first.passage.item, self.places[target][channel], text.len());
        if let Some(key) = place.node.text("key") {
            output.part(item, path.clone(), vec![key.to_owned()], Holds::Value(text.into()));
        } else {
            let from_files =
                chosen.filter(|wanted| wanted.passage.form != Form::Index).map(|wanted| wanted.chunk);
            let made_from = imports::files(carried.iter().chain(from_files));
            let hint = keeping_hint(path, output.cx);
            output
                .file(item, path.clone(), output.cx.content(text), made_from)
                .remark(Occasion::Conflict, hint);
        }
        output.companions(item, place.node, Some(path), "");
        Ok(size)
    }

    /// Records what a target reads, and warns where that is not what it should.
    fn account(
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
        let spot = |channel: usize| reader.channels[channel].spot;
        let path = |channel: usize| self.spots[spot(channel)].clone();
        let reader_of_sources = output.cx.sources.reader;
        let subject =
            |piece: &Piece| format!("the text of {}", reader_of_sources.spell(&self.files.paths[piece.file]));
        let mut first_by = vec![None; strangers];
        for &(piece, channel) in &heard {
            if let Some(first) = first_by[piece.file].replace(channel) {
                output.warn(target, subject(&piece), Shortfall::Double(path(first), path(channel)));
            } else if !reader.wants.contains(&piece) {
                let is_source =
                    files[spot(channel)].is_some_and(|file| !matches!(file.state, State::Written(..)));
                output.warn(target, subject(&piece), Shortfall::Leak { via: path(channel), is_source });
            }
        }
        for piece in &reader.wants {
            let chunks = self.wanted[target].iter().filter(|wanted| wanted.file == piece.file);
            let Some(Wanted { passage, chunk, .. }) = chunks.clone().next() else { continue };
            let text = imports::join(chunks.map(|wanted| wanted.chunk));
            let Some(via) = first_by[piece.file].map(path) else {
                let reason = format!("the client has no place here for {}", subject(piece));
                text.lines().take(1).for_each(|_| {
                    output.fall_short(target, passage.item, Shortfall::Unsupported(reason.clone()))
                });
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
                output.receptions[target].always_loaded.push(Loaded { item, source, via, text });
            }
        }
        let mut total = 0;
        for channel in used {
            let (node, size) = (self.places[target][channel].node, sizes[spot(channel)]);
            total += node.prop("max-total").map_or(0, |_| size);
            if let Some(limit) = number(node, "max-bytes").filter(|limit| size > *limit) {
                let subject = output.cx.scope.spell(&path(channel));
                output.warn(
                    target,
                    subject,
                    Shortfall::Oversize(format!("it has {size} bytes, and the client reads {limit}")),
                );
            }
        }
        total
    }
}

/// The digest of a file's text as ctrl would write it.
fn digest_of(text: &str) -> Digest {
    Digest::of(format!("{}\n", text.trim_matches('\n')))
}

fn keeping_hint(path: &Utf8Path, cx: &Lowering) -> Diagnostic {
    let name = cx.scope.spell(path);
    let hint = if cx.scope.is_project
        && paths::parent(path).join("CLAUDE.md").is_file()
        && !path.ends_with("CLAUDE.md")
    {
        let import = path.file_name().unwrap_or_default();
        format!(
            "to keep it as a source, add the line `@{import}` to CLAUDE.md; or move its text there and use --force"
        )
    } else {
        format!(
            "to keep its text, move the file and name it in `fanout`, as in: instructions \"CLAUDE.md\" \"mine.md\""
        )
    };
    Diagnostic::note("ctrl::fanout::hand_written", format!("{name} holds text that is not in the sources"))
        .hint(hint)
}
