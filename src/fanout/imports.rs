//! Follows `@path` imports as Claude Code does, for the clients that cannot.

use camino::{Utf8Path, Utf8PathBuf};

use super::audience::{Shaped, check_markers, with_its_line};
use super::frontmatter;
use super::markdown::mentions;
use super::registry::Registry;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::resource::{Sources, generate};
use crate::{machine, paths};

const MOST_HOPS: usize = 4;

/// A stretch of one file's text.
#[derive(Clone)]
pub(super) struct Chunk {
    pub file: Utf8PathBuf,
    /// Set if the client's text is not what the file says.
    pub variant: Option<Digest>,
    pub text: String,
}

#[derive(Clone, Default)]
pub(super) struct Expanded {
    /// The first is of the importing file itself.
    pub chunks: Vec<Chunk>,
    /// Imports that lead out of the project.
    pub unreachable: Vec<String>,
}

impl Expanded {
    pub fn has_imports(&self) -> bool {
        self.chunks.len() > 1
    }

    pub fn text(&self) -> String {
        join(&self.chunks)
    }

    pub fn files(&self) -> Vec<Utf8PathBuf> {
        files(&self.chunks)
    }
}

pub(super) fn files<'a>(chunks: impl IntoIterator<Item = &'a Chunk>) -> Vec<Utf8PathBuf> {
    let mut seen = std::collections::HashSet::new();
    chunks
        .into_iter()
        .filter(|chunk| seen.insert(chunk.file.as_str()))
        .map(|chunk| chunk.file.clone())
        .collect()
}

/// The text of `chunks`, with a blank line between them.
pub(super) fn join<'a>(chunks: impl IntoIterator<Item = &'a Chunk>) -> String {
    let mut text = String::new();
    chunks.into_iter().for_each(|chunk| generate::append(&mut text, chunk.text.trim_start_matches('\n')));
    text
}

pub(super) struct Importer<'a> {
    pub sources: &'a Sources<'a>,
    pub registry: &'a Registry,
    pub shape: &'a dyn Fn(&str) -> Shaped<'_>,
    /// Where the text is bound for, since its imports may be written from there.
    pub destination: Option<&'a Utf8Path>,
}

impl Importer<'_> {
    /// `body`, which is in `file`, with what it imports.
    pub fn expand(&self, file: &Utf8Path, body: &str) -> Result<Expanded> {
        let mut expanded = Expanded::default();
        self.add(file, body, 0, &mut expanded)?;
        Ok(expanded)
    }

    /// An import alone on its line is replaced by the text. One in a sentence follows the file.
    fn add(&self, file: &Utf8Path, body: &str, hops: usize, all: &mut Expanded) -> Result<()> {
        let Shaped { text, is_altered } = (self.shape)(body);
        let variant = is_altered.then(|| Digest::of(text.as_bytes()));
        let chunk = || Chunk { file: file.to_owned(), variant, text: String::new() };
        all.chunks.push(chunk());
        let push =
            |all: &mut Expanded, piece: &str| all.chunks.last_mut().map(|last| last.text.push_str(piece));
        let (mut at, mut later) = (0, Vec::new());
        for span in mentions(&text).into_iter().filter(|_| hops < MOST_HOPS) {
            let written = text[span.start + 1..span.end].replace("\\ ", " ");
            let Some(imported) = self.find(file, written.split('#').next().unwrap_or_default(), all)? else {
                if text.trim() == &text[span.clone()]
                    && self.sources.is_leftover(&paths::parent(file).join(&written))
                {
                    let message = format!(
                        "{} only imports {written}, which ctrl itself wrote",
                        self.sources.reader.spell(file)
                    );
                    return Err(Diagnostic::error("ctrl::fanout::invalid", message).hint(
                        "to make that file yours, delete its line from .ctrl/ledger; or import a copy of it",
                    ));
                }
                continue;
            };
            let line = with_its_line(&text, span.clone());
            push(all, &text[at..line.start]);
            at = line.end;
            if line == span && text.trim() != &text[span.clone()] {
                push(all, &written);
                later.push((imported, written));
            } else {
                self.import(&imported, &written, hops, all)?;
                all.chunks.push(chunk());
            }
        }
        push(all, &text[at..]);
        later.iter().try_for_each(|(imported, written)| self.import(imported, written, hops, all))
    }

    fn find(&self, file: &Utf8Path, written: &str, all: &mut Expanded) -> Result<Option<Utf8PathBuf>> {
        let reader = self.sources.reader;
        let relative =
            if machine::below_tilde(written).is_some() { written.to_owned() } else { format!("./{written}") };
        let spelled = if Utf8Path::new(written).is_absolute() { written } else { &relative };
        // Beside its destination lie the client's credentials, which a source must not import.
        let destination = self.destination.filter(|_| reader.remotes.top_of(file).is_none());
        for folder in std::iter::once(paths::parent(file)).chain(destination) {
            let Ok(path) =
                reader.locate_from(folder, spelled).and_then(|path| reader.real(&path).map(|_| path))
            else {
                all.unreachable.extend(reader.scope.is_project.then(|| written.to_owned()));
                break;
            };
            if self.sources.discovers(&path)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    fn import(&self, file: &Utf8Path, written: &str, hops: usize, all: &mut Expanded) -> Result<()> {
        if all.chunks.iter().any(|chunk| chunk.file == file) {
            return Ok(());
        }
        let text = self.sources.text(file)?.unwrap_or_default();
        if file.extension().is_some_and(|ending| !["md", "mdc", "mdx", "markdown", "txt"].contains(&ending)) {
            let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
            let fence = "`".repeat(longest.max(2) + 1);
            let text = format!("`{written}`:\n\n{fence}\n{}\n{fence}\n", text.trim_end());
            all.chunks.push(Chunk { file: file.to_owned(), variant: None, text });
            return Ok(());
        }
        check_markers(&text, &self.sources.reader.spell(file), self.registry)?;
        let body = frontmatter::parse(&text).map_or(0, |head| head.body);
        self.add(file, &text[body..], hops + 1, all)
    }
}
