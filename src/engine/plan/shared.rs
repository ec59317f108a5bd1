//! Reads a shared file once, has its parts decided, and makes one write of the result.

use std::borrow::Cow;
use std::sync::Arc;

use camino::Utf8Path;

use super::change::{Change, Side};
use super::destination::Destination;
use super::kind_change::KindChange;
use super::outcome::Outcome;
use super::ownership::State;
use super::parts::{Editor, part};
use super::planner::{Planner, Policy, Release};
use super::text;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::{Digest, is_binary};
use crate::base::{codes, limits, paths, platform};
use crate::engine::model::{
    Claim, Data, LedgerEntry, Mode, NoticeTrigger, Slot, Snapshot, StoredValue, Write,
};
use crate::syntax::document::{Document, Format, Outline, Wanted};

impl Planner<'_> {
    pub(super) fn shared_file(
        &self,
        destination: &Destination,
        kind_change: Option<KindChange>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let real: &Utf8Path = &destination.real;
        let path = destination
            .claims
            .first()
            .map_or_else(|| self.scope.stored_path(&destination.entries[0].path), |claim| claim.path.clone());
        let mut contents = destination.entries.iter().filter(|entry| entry.slot.is_content()).peekable();
        if destination.claims.is_empty()
            && contents.peek().is_some()
            && contents.all(|entry| self.retains(entry))
        {
            outcome.entries.extend(destination.entries.iter().copied().cloned());
            return Ok(());
        }
        let (spelled, entries) = (self.scope.display_path(&path), &destination.entries[..]);
        // What the user has made their own is edited as it stands.
        let kind_change = kind_change
            .filter(|kind_change| !kind_change.is_in_the_way || kind_change.current.file_mode().is_none());
        let (before, mut old) = match &kind_change {
            Some(kind_change) if !self.take_over(destination, &spelled, kind_change, outcome) => {
                return Ok(());
            }
            Some(kind_change) => (kind_change.current.clone(), self.original_text(kind_change, real)?),
            None if destination.folder.exists => read(real, &spelled)?,
            None => (Snapshot::Absent, None),
        };
        if kind_change.is_none() {
            let whole: Vec<_> = entries.iter().copied().filter(|entry| entry.slot == Slot::Whole).collect();
            self.let_go(&whole, "it has become a shared file", outcome);
        }
        let resolved =
            old.as_deref().and_then(|text| self.without_conflicts(text, &path, &destination.claims, entries));
        let was_conflicted = resolved.is_some();
        let (mut new, mut edited) = match resolved {
            Some(resolved) => {
                let (text, edited) = resolved?;
                old.clone_from(&text);
                (text, edited)
            }
            None => self.edit(old.as_deref(), &path, &destination.claims, entries)?,
        };
        if let Some(first) = self.layout_before_dropping(&path, new.as_deref().unwrap_or_default())? {
            new = Some(first);
        } else if new != old {
            new = self
                .keep_layout(destination, &path, [old.as_deref(), new.as_deref()], &before, &mut edited)?
                .or(new);
        } else if edited.entries.iter().any(|entry| entry.slot.is_content()) {
            edited.entries.extend(
                destination.entries.iter().copied().filter(|entry| entry.slot == Slot::Layout).cloned(),
            );
        }
        let original_mode = kind_change.as_ref().and_then(|kind_change| kind_change.original.file_mode());
        let mode = original_mode.or(before.file_mode()).unwrap_or_else(|| {
            let private = destination.claims.iter().any(|claim| self.has_private_source(Some(claim)));
            Mode::Like { executable: false, private }.bits(None, self.umask)
        });
        let is_closed = new != old && destination.claims.iter().any(|claim| claim.holds_secret);
        let mode = if is_closed { mode & !0o077 } else { mode };
        drop(old);
        let bytes = new.map(|new| Arc::<[u8]>::from(text::to_bytes(&new)));
        let is_own_file = |entry: &LedgerEntry| entry.slot == Slot::Parent(Vec::new());
        let after = match &bytes {
            Some(bytes) => Snapshot::File { hash: Digest::of(bytes), mode },
            // A file that ctrl made may stand in the place of a link or folder.
            None => entries
                .iter()
                .find(|entry| is_own_file(entry))
                .map(|entry| self.original_whole(entry))
                .unwrap_or_default(),
        };
        if bytes.is_none() && !after.is_absent() {
            self.put_back(real, Side::Nothing, &after, &mut edited);
        }
        if let (Some(kind_change), Some(entry)) =
            (&kind_change, edited.entries.iter_mut().find(|entry| is_own_file(entry)))
        {
            kind_change.pass_to(entry);
        }
        if after != before {
            // The ledger forgets a displaced value if the key is edited later, and history is pruned.
            let is_displacing =
                |change: &Change| change.backup || (change.state == State::Unmanaged && !change.conflict);
            let is_users = kind_change
                .as_ref()
                .is_some_and(|kind_change| kind_change.is_in_the_way || kind_change.is_adopted);
            edited.writes.push(Write {
                backup: was_conflicted || is_users || edited.changes.iter().any(is_displacing),
                lock: self.locked.contains(&path).then(|| path.with_added_extension("lock")),
                originals: kind_change.map(|kind_change| kind_change.contents).unwrap_or_default(),
                ..Write::new(real.to_owned(), before, after, bytes.map(Data::Memory))
            });
        }
        outcome.absorb(edited);
        Ok(())
    }

    /// Whether the whole file, link or folder of another kind of node goes.
    fn take_over(
        &self,
        destination: &Destination,
        spelled: &str,
        kind_change: &KindChange,
        outcome: &mut Outcome,
    ) -> bool {
        let after = Side::of_snapshot(&kind_change.original, |hash| Data::Disk(self.store.object(hash)));
        let after =
            if kind_change.original.file_mode().is_some() && kind_change.original != kind_change.current {
                after
            } else {
                Side::Nothing
            };
        let shown = (after, "a shared file takes its place");
        let goes = kind_change.current.is_absent()
            || destination.claims.first().is_some_and(|claim| {
                self.gives_way((spelled, &destination.real), kind_change, claim, shown, outcome)
            });
        if !goes {
            outcome.entries.extend(kind_change.entries.iter().cloned());
        }
        goes
    }

    /// The text that keys and blocks go into when a whole file becomes a shared one.
    fn original_text(&self, kind_change: &KindChange, real: &Utf8Path) -> Result<Option<String>> {
        match kind_change.original {
            Snapshot::File { hash, .. } if hash == kind_change.current.digest() => {
                Ok(read(real, real.as_str())?.1)
            }
            Snapshot::File { hash, .. } => self.stored_text(hash),
            _ => Ok(None),
        }
    }

    pub(super) fn edit(
        &self,
        text: Option<&str>,
        path: &Utf8Path,
        claims: &[&Claim],
        entries: &[&LedgerEntry],
    ) -> Result<(Option<String>, Outcome)> {
        let formats = claims.iter().filter_map(|claim| part(claim).map(|part| part.format));
        if formats.chain(entries.iter().filter_map(|entry| entry.format)).any(|format| format != Format::Ini)
            && let Some(Cow::Owned(bytes)) = text.map(text::to_bytes)
        {
            // These formats are UTF-8 by definition.
            paths::decode(bytes, self.scope.display_path(path))?;
        }
        // Whatever goes wrong in an outline is tried again in the whole text, where a line number is right.
        let in_outline = || {
            let outline = outline(text?, claims, entries)?;
            let mut editor = Editor::new(self, Some(&outline.text), path);
            Some((Some(outline.unfold(&editor.edit(claims, entries).ok()??)?), editor.outcome))
        };
        if let Some(edited) = in_outline() {
            return Ok(edited);
        }
        let mut editor = Editor::new(self, text, path);
        let new = editor.edit(claims, entries).map_err(|error| {
            Diagnostic::error(
                codes::DOCUMENT_UNPARSABLE,
                format!("{} cannot be edited: {error}", self.scope.display_path(path)),
            )
            .hint("fix the file; ctrl never overwrites what it cannot read")
        })?;
        Ok((new, editor.outcome))
    }

    pub(super) fn stored_text(&self, hash: Digest) -> Result<Option<String>> {
        let bytes = paths::read_limited(&self.store.object(hash), limits::TEXT_BYTES)?;
        Ok(bytes.filter(|bytes| Digest::of(bytes) == hash).map(text::from_bytes))
    }

    /// Keeps the file's original formatting, which undoing an edit cannot always recover: `{}` and `{\n}` look alike
    /// once a key is in. The ledger records the text that undoing will give, and the original bytes to use instead.
    fn keep_layout(
        &self,
        destination: &Destination,
        path: &Utf8Path,
        [old, new]: [Option<&str>; 2],
        before: &Snapshot,
        edited: &mut Outcome,
    ) -> Result<Option<String>> {
        let layout = destination.entries.iter().find(|entry| entry.slot == Slot::Layout);
        let first_bytes_of = |text: &str| {
            layout.filter(|layout| layout.hash == digest_of(text)).map(|layout| layout.displaced_whole())
        };
        let earlier = self.policy.undoing.and_then(|earlier| earlier(&destination.real, before.digest()));
        if let Some(hash) = earlier.or(new.and_then(first_bytes_of).map(|first| first.digest())) {
            if earlier.is_some() {
                edited.entries.extend(layout.copied().cloned());
            }
            return self.stored_text(hash);
        }
        let (Some(old), Some(new)) = (old, new) else { return Ok(None) };

        let undone = |text, entries: &[&LedgerEntry]| {
            let planner =
                Planner { policy: Policy { release: Release::Restore, ..Policy::default() }, ..*self };
            planner.edit(Some(text), path, &[], entries).ok().and_then(|(text, _)| text)
        };
        let first = match undone(old, &destination.entries) {
            Some(text) if text == old && before.digest() == digest_of(old) => {
                Some((Cow::Borrowed(old), before.clone()))
            }
            Some(text) => {
                // With no note, undoing was exact so far, and history may still have those bytes.
                let hash = digest_of(&text);
                let stored = self.store.object(hash).exists().then_some(Snapshot::File { hash, mode: 0o600 });
                first_bytes_of(&text).or(stored).map(|first| (text.into(), first))
            }
            None => None,
        };
        let is_dropped =
            |old: &&LedgerEntry| old.adopted && edited.entries.iter().all(|new| new.slot != old.slot);
        if let Some((_, first)) = first.as_ref().filter(|_| destination.entries.iter().any(is_dropped)) {
            let record = LedgerEntry::new(self.scope.display_path(path), Slot::Layout, Digest::ABSENT);
            edited
                .dropped_layouts
                .push(LedgerEntry { displaced: Some(Box::new(StoredValue::Whole(first.clone()))), ..record });
        }
        let entries: Vec<_> = edited.entries.iter().collect();
        let value = |text: &str| {
            Some(Document::parse(entries.iter().find_map(|entry| entry.format)?, text).ok()?.value().clone())
        };
        let has_blocks =
            destination.claims.iter().any(|claim| matches!(claim.desired.slot(), Slot::Block(_)));
        if let Some((text, first)) = first
            && let Some(undone) = undone(new, &entries)
            && digest_of(&undone) != first.digest()
            && (undone.trim() == text.trim()
                || (!has_blocks && value(&undone).is_some_and(|now| Some(now) == value(&text))))
        {
            let entry = LedgerEntry::new(self.scope.display_path(path), Slot::Layout, digest_of(&undone));
            edited
                .entries
                .push(LedgerEntry { displaced: Some(Box::new(StoredValue::Whole(first))), ..entry });
        }
        Ok(None)
    }
}

/// A large JSON file, cut down to the keys that are claimed or recorded.
fn outline<'t>(text: &'t str, claims: &[&Claim], entries: &[&LedgerEntry]) -> Option<Outline<'t>> {
    let claimed = claims.iter().map(|claim| {
        let part = part(claim).filter(|part| part.format == Format::Json)?;
        Some(Wanted { key: &part.key, is_whole: true })
    });
    let remarks = claims.iter().flat_map(|claim| &claim.remarks).filter_map(|remark| match &remark.when {
        NoticeTrigger::KeyPresent(key) => Some(Some(Wanted { key, is_whole: false })),
        _ => None,
    });
    let recorded = entries.iter().filter(|entry| !entry.slot.key().is_empty()).map(|entry| {
        let is_whole = !matches!(entry.slot, Slot::Parent(_));
        (entry.format == Some(Format::Json)).then_some(Wanted { key: entry.slot.key(), is_whole })
    });
    Outline::of(text, claimed.chain(remarks).chain(recorded).collect::<Option<_>>()?)
}

fn digest_of(text: &str) -> Digest {
    Digest::of(text::to_bytes(text))
}

/// The snapshot and the text, from one read.
pub(super) fn read(real: &Utf8Path, spelled: &str) -> Result<(Snapshot, Option<String>)> {
    let Some(metadata) = paths::inspect(real)? else { return Ok((Snapshot::Absent, None)) };
    if metadata.is_dir() {
        let problem = Diagnostic::error(codes::DOCUMENT_UNPARSABLE, format!("{spelled} is a folder"));
        return Err(problem.hint("a file is needed here; move the folder away"));
    }
    let Some(bytes) = paths::read_inspected(real, &metadata, limits::TEXT_BYTES)? else {
        return Ok((Snapshot::Absent, None));
    };
    let snapshot = Snapshot::File { hash: Digest::of(&bytes), mode: platform::mode(&metadata) };
    // Such as UTF-16, to which ctrl's lines would be noise.
    let text = if is_binary(&bytes) { paths::decode(bytes, spelled)? } else { text::from_bytes(bytes) };
    Ok((snapshot, Some(text)))
}
