//! Reads a shared file once, has its parts decided, and makes one write of the result.

use std::borrow::Cow;
use std::sync::Arc;

use camino::Utf8Path;

use super::change::{Change, Side};
use super::destination::Site;
use super::kind_change::Handover;
use super::outcome::Outcome;
use super::ownership::State;
use super::parts::{Editor, part};
use super::planner::{Planner, Policy, Release};
use super::text;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::{Digest, is_binary};
use crate::base::{limits, paths, platform};
use crate::engine::model::{Claim, Data, Entry, Held, Mode, Snapshot, Spot, Write};
use crate::syntax::document::{Document, Format};

impl Planner<'_> {
    pub(super) fn shared_file(
        &self,
        site: &Site,
        handover: Option<Handover>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let real: &Utf8Path = &site.real;
        let path = site
            .claims
            .first()
            .map_or_else(|| self.scope.unspell(&site.entries[0].path), |claim| claim.path.clone());
        let mut contents = site.entries.iter().filter(|entry| entry.spot.is_content()).peekable();
        if site.claims.is_empty() && contents.peek().is_some() && contents.all(|entry| self.retains(entry)) {
            outcome.entries.extend(site.entries.iter().copied().cloned());
            return Ok(());
        }
        let (spelled, entries) = (self.scope.spell(&path), &site.entries[..]);
        // What the user has made their own is edited as it stands.
        let handover =
            handover.filter(|handover| !handover.is_in_the_way || handover.current.file_mode().is_none());
        let (before, mut old) = match &handover {
            Some(handover) if !self.take_over(site, &spelled, handover, outcome) => return Ok(()),
            Some(handover) => (handover.current.clone(), self.original_text(handover, real)?),
            None if site.folder.exists => read(real, &spelled)?,
            None => (Snapshot::Absent, None),
        };
        if handover.is_none() {
            let whole: Vec<_> = entries.iter().copied().filter(|entry| entry.spot == Spot::Whole).collect();
            self.let_go(&whole, "it has become a shared file", outcome);
        }
        let resolved =
            old.as_deref().and_then(|text| self.without_conflicts(text, &path, &site.claims, entries));
        let was_conflicted = resolved.is_some();
        let (mut new, mut edited) = match resolved {
            Some(resolved) => {
                let (text, edited) = resolved?;
                old.clone_from(&text);
                (text, edited)
            }
            None => self.edit(old.as_deref(), &path, &site.claims, entries)?,
        };
        if let Some(first) = self.layout_before_dropping(&path, new.as_deref().unwrap_or_default())? {
            new = Some(first);
        } else if new != old {
            new = self
                .keep_layout(site, &path, [old.as_deref(), new.as_deref()], &before, &mut edited)?
                .or(new);
        } else if edited.entries.iter().any(|entry| entry.spot.is_content()) {
            edited
                .entries
                .extend(site.entries.iter().copied().filter(|entry| entry.spot == Spot::Layout).cloned());
        }
        let original_mode = handover.as_ref().and_then(|handover| handover.original.file_mode());
        let mode = original_mode.or(before.file_mode()).unwrap_or_else(|| {
            let private = site.claims.iter().any(|claim| self.has_private_source(Some(claim)));
            Mode::Like { executable: false, private }.bits(None, self.umask)
        });
        let bytes = new.as_deref().map(|new| Arc::<[u8]>::from(text::to_bytes(new)));
        let is_own_file = |entry: &Entry| entry.spot == Spot::Parent(Vec::new());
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
        if let (Some(handover), Some(entry)) =
            (&handover, edited.entries.iter_mut().find(|entry| is_own_file(entry)))
        {
            handover.pass_to(entry);
        }
        if after != before {
            // The ledger forgets a displaced value if the key is edited later, and history is pruned.
            let is_displacing =
                |change: &Change| change.backup || (change.state == State::Unmanaged && !change.conflict);
            let is_users =
                handover.as_ref().is_some_and(|handover| handover.is_in_the_way || handover.is_adopted);
            edited.writes.push(Write {
                backup: was_conflicted || is_users || edited.changes.iter().any(is_displacing),
                lock: self.locked.contains(&path).then(|| path.with_added_extension("lock")),
                originals: handover.map(|handover| handover.contents).unwrap_or_default(),
                ..Write::new(real.to_owned(), before, after, bytes.map(Data::Memory))
            });
        }
        outcome.absorb(edited);
        Ok(())
    }

    /// Whether the whole file, link or folder of another kind of node goes.
    fn take_over(&self, site: &Site, spelled: &str, handover: &Handover, outcome: &mut Outcome) -> bool {
        let after = Side::of_snapshot(&handover.original, |hash| Data::Disk(self.store.object(hash)));
        let after = if handover.original.file_mode().is_some() && handover.original != handover.current {
            after
        } else {
            Side::Nothing
        };
        let shown = (after, "a shared file takes its place");
        let goes = handover.current.is_absent()
            || site
                .claims
                .first()
                .is_some_and(|claim| self.gives_way((spelled, &site.real), handover, claim, shown, outcome));
        if !goes {
            outcome.entries.extend(handover.entries.iter().cloned());
        }
        goes
    }

    /// The text that keys and blocks go into when a whole file becomes a shared one.
    fn original_text(&self, handover: &Handover, real: &Utf8Path) -> Result<Option<String>> {
        match handover.original {
            Snapshot::File { hash, .. } if hash == handover.current.digest() => {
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
        entries: &[&Entry],
    ) -> Result<(Option<String>, Outcome)> {
        let formats = claims.iter().filter_map(|claim| part(claim).map(|part| part.format));
        if formats.chain(entries.iter().filter_map(|entry| entry.format)).any(|format| format != Format::Ini)
            && let Some(Cow::Owned(bytes)) = text.map(text::to_bytes)
        {
            // These formats are UTF-8 by definition.
            paths::decode(bytes, self.scope.spell(path))?;
        }
        let mut editor = Editor::new(self, text, path);
        let new = editor.edit(claims, entries).map_err(|error| {
            Diagnostic::error(
                "ctrl::document::unparsable",
                format!("{} cannot be edited: {error}", self.scope.spell(path)),
            )
            .hint("mend the file; ctrl never overwrites what it cannot read")
        })?;
        Ok((new, editor.outcome))
    }

    pub(super) fn stored_text(&self, hash: Digest) -> Result<Option<String>> {
        let bytes = paths::read_limited(&self.store.object(hash), limits::TEXT_BYTES)?;
        Ok(bytes.filter(|bytes| Digest::of(bytes) == hash).map(text::from_bytes))
    }

    /// Undoing an edit cannot always tell the first bytes: `{}` and `{\n}` look alike once a key is in.
    /// So the ledger notes what undoing will give, and the first bytes, which then replace exactly that.
    fn keep_layout(
        &self,
        site: &Site,
        path: &Utf8Path,
        [old, new]: [Option<&str>; 2],
        before: &Snapshot,
        edited: &mut Outcome,
    ) -> Result<Option<String>> {
        let layout = site.entries.iter().find(|entry| entry.spot == Spot::Layout);
        let first_bytes_of = |text: &str| {
            layout.filter(|layout| layout.hash == digest_of(text)).map(|layout| layout.displaced_whole())
        };
        let earlier = self.policy.undoing.and_then(|earlier| earlier(&site.real, before.digest()));
        if let Some(hash) = earlier.or(new.and_then(first_bytes_of).map(|first| first.digest())) {
            edited.entries.extend(layout.filter(|_| earlier.is_some()).copied().cloned());
            return self.stored_text(hash);
        }
        let (Some(old), Some(new)) = (old, new) else { return Ok(None) };

        let undone = |text, entries: &[&Entry]| {
            let planner =
                Planner { policy: Policy { release: Release::Restore, ..Policy::default() }, ..*self };
            planner.edit(Some(text), path, &[], entries).ok().and_then(|(text, _)| text)
        };
        let first = match undone(old, &site.entries) {
            Some(text) if text == old && before.digest() == digest_of(old) => Some((text, before.clone())),
            Some(text) => {
                // With no note, undoing was exact so far, and history may still have those bytes.
                let hash = digest_of(&text);
                let stored = self.store.object(hash).exists().then_some(Snapshot::File { hash, mode: 0o600 });
                first_bytes_of(&text).or(stored).map(|first| (text, first))
            }
            None => None,
        };
        let is_dropped = |old: &&Entry| old.adopted && edited.entries.iter().all(|new| new.spot != old.spot);
        if let Some((_, first)) = first.as_ref().filter(|_| site.entries.iter().any(is_dropped)) {
            let record = Entry::new(self.scope.spell(path), Spot::Layout, Digest::ABSENT);
            edited
                .dropped_layouts
                .push(Entry { displaced: Some(Box::new(Held::Whole(first.clone()))), ..record });
        }
        let entries: Vec<_> = edited.entries.iter().collect();
        let value = |text: &str| {
            Some(Document::parse(entries.iter().find_map(|entry| entry.format)?, text).ok()?.value().clone())
        };
        let has_blocks = site.claims.iter().any(|claim| matches!(claim.want.spot(), Spot::Block(_)));
        if let Some((text, first)) = first
            && let Some(undone) = undone(new, &entries)
            && digest_of(&undone) != first.digest()
            && (undone.trim() == text.trim()
                || (!has_blocks && value(&undone).is_some_and(|now| Some(now) == value(&text))))
        {
            let entry = Entry::new(self.scope.spell(path), Spot::Layout, digest_of(&undone));
            edited.entries.push(Entry { displaced: Some(Box::new(Held::Whole(first))), ..entry });
        }
        Ok(None)
    }
}

fn digest_of(text: &str) -> Digest {
    Digest::of(text::to_bytes(text))
}

/// The snapshot and the text, from one read.
pub(super) fn read(real: &Utf8Path, spelled: &str) -> Result<(Snapshot, Option<String>)> {
    let Some(metadata) = paths::inspect(real)? else { return Ok((Snapshot::Absent, None)) };
    if metadata.is_dir() {
        let problem = Diagnostic::error("ctrl::document::unparsable", format!("{spelled} is a folder"));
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
