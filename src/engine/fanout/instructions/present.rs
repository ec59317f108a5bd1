//! The instruction files that a folder has before ctrl writes any.

use camino::Utf8Path;

use super::folder::{Folder, digest_of};
use super::layout::{File, Piece, State};
use crate::base::diagnostic::Result;
use crate::base::digest::{Digest, plain_text};
use crate::base::limits;
use crate::engine::fanout::audience::Shaped;
use crate::engine::fanout::imports::Importer;
use crate::engine::fanout::item::Body;
use crate::engine::fanout::output::Output;
use crate::engine::resource::Lowering;

fn real_file(path: &Utf8Path, cx: &Lowering) -> Option<Digest> {
    cx.sources.reader.real(path).ok().map(|real| Digest::of(real.as_str()))
}

impl Folder<'_> {
    /// The slots that hold a source: an item's file or its twin, a file that one imports, or a link to either.
    pub(super) fn sources(&mut self, output: &mut Output) -> Result<Vec<Option<File>>> {
        let cx = &mut *output.cx;
        for item in self.fanout.items {
            if matches!(&item.body, Body::Instructions { folder, .. } if folder == self.name) {
                let number = self.files.number(&item.source, cx);
                self.files.numbers.extend(item.found.twins.iter().map(|twin| (twin.source.clone(), number)));
            }
        }
        let mut found = Vec::new();
        for path in &self.slots {
            let Some(source) = self.files.find(path, cx).map(|file| self.files.paths[file].clone()) else {
                found.push(None);
                continue;
            };
            let text = cx.sources.text(path)?.unwrap_or_default();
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
            let (digest, real) = (Some(digest_of(&text)), real_file(path, cx));
            found.push(Some(File { pieces, imported, digest, real, state: State::Source }));
        }
        Ok(found)
    }

    /// Files that are neither sources nor ctrl's. One with a source's text counts as a copy of it.
    pub(super) fn add_strangers(&mut self, found: &mut [Option<File>], output: &mut Output) -> Result<()> {
        if self.readers.iter().all(|reader| reader.wants.is_empty()) {
            return Ok(());
        }
        for (slot, path) in self.slots.iter().enumerate() {
            let is_document =
                self.places.iter().flatten().any(|place| place.path == *path && place.about.key.is_some());
            let cx = &mut *output.cx;
            if is_document || found[slot].is_some() || !cx.sources.discovers(path)? {
                continue;
            }
            // Read past `sources`, to which it would become a source that must not be claimed.
            let bytes = cx.sources.reader.bytes(path, limits::TEXT_BYTES)?.unwrap_or_default();
            let text = plain_text(&String::from_utf8_lossy(&bytes));
            let digest = Some(digest_of(&text));
            let original = found.iter().flatten().find(|file| file.digest == digest).cloned();
            let own = || File {
                pieces: vec![Piece { file: self.files.paths.len(), variant: None }],
                digest,
                ..File::default()
            };
            found[slot] = Some(File {
                state: State::Stranger,
                real: real_file(path, cx),
                ..original.unwrap_or_else(own)
            });
            self.files.paths.push(path.clone());
        }
        Ok(())
    }
}
