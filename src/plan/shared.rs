//! Reads a shared file once, has its parts decided, and makes one write of the result.

use camino::Utf8Path;

use super::change::Side;
use super::outcome::{Outcome, Place, Seen};
use super::ownership::{Facts, State, decide};
use super::parts::Editor;
use super::planner::{Planner, Policy};
use super::site::Site;
use super::whole::{Found, Look, edit};
use crate::apply::Write;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::document::Document;
use crate::resource::Claim;
use crate::source::{Data, Mode};
use crate::state::{Entry, Held, Snapshot, Spot};
use crate::{limits, paths, platform};

impl Planner<'_> {
    pub(super) fn shared_file(&self, site: &Site, outcome: &mut Outcome) -> Result<()> {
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
        let (before, old) = match self.release_whole(site, outcome)? {
            Some(released) => released,
            None if site.folder.exists => read(real, &self.scope.spell(&path))?,
            None => (Snapshot::Absent, None),
        };
        let (mut new, mut edited) = self.edit(old.as_deref(), &path, &site.claims, &site.entries)?;
        if new != old {
            new = self
                .keep_layout(site, &path, [old.as_deref(), new.as_deref()], &before, &mut edited)?
                .or(new);
        } else if edited.entries.iter().any(|entry| entry.spot.is_content()) {
            edited
                .entries
                .extend(site.entries.iter().copied().filter(|entry| entry.spot == Spot::Layout).cloned());
        }
        let mode = before.file_mode().unwrap_or_else(|| {
            let private = site.claims.iter().any(|claim| self.has_private_source(Some(claim)));
            Mode::Like { executable: false, private }.bits(None, self.umask)
        });
        let after =
            new.as_ref().map_or(Snapshot::Absent, |text| Snapshot::File { hash: Digest::of(text), mode });
        if after != before {
            let write = Write::new(
                real.to_owned(),
                before,
                after,
                new.map(|text| Data::Memory(text.into_bytes().into())),
            );
            // The ledger forgets a displaced value if the key is edited later, and history is pruned.
            let backup = edited
                .changes
                .iter()
                .any(|change| change.backup || (change.state == State::Unmanaged && !change.conflict));
            let lock = self.locked.contains(&path).then(|| path.with_added_extension("lock"));
            edited.writes.push(Write { backup, lock, ..write });
        }
        outcome.absorb(edited);
        Ok(())
    }

    pub(super) fn edit(
        &self,
        text: Option<&str>,
        path: &Utf8Path,
        claims: &[&Claim],
        entries: &[&Entry],
    ) -> Result<(Option<String>, Outcome)> {
        let mut editor = Editor::new(self, text, path.file_name().unwrap_or_default());
        let new = editor.edit(claims, entries).map_err(|error| {
            Diagnostic::error(
                "ctrl::document::unparsable",
                format!("{} cannot be edited: {error}", self.scope.spell(path)),
            )
            .hint("mend the file; ctrl never overwrites what it cannot read")
        })?;
        Ok((new, editor.outcome))
    }

    /// Lets go of a whole file or link that has become a shared one. If it goes, gives it and the text to start from.
    fn release_whole(
        &self,
        site: &Site,
        outcome: &mut Outcome,
    ) -> Result<Option<(Snapshot, Option<String>)>> {
        let Some(entry) = site.entries.iter().find(|entry| entry.spot == Spot::Whole) else {
            return Ok(None);
        };
        let place = Place::new(self, None, Some(entry));
        let found =
            if site.folder.exists { self.find(&site.real, Look::Read)? } else { Found::of(Snapshot::Absent) };
        let verdict =
            decide(Facts { equals_ledger: self.equals_entry(&found, &site.real, entry), ..place.facts() });
        let original = Some(entry.displaced_whole()).filter(|original| original.file_mode().is_some());
        let edit = Some(edit(&found.snapshot, &original.clone().unwrap_or_default()));
        outcome.settle(place, verdict, || Seen {
            before: Side::on_disk(&found.snapshot, &site.real),
            after: Side::Nothing,
            edit,
        });
        if verdict.state != State::Orphaned {
            return Ok(None);
        }
        let text = original.map(|original| self.stored_text(original.digest())).transpose()?.flatten();
        Ok(Some((found.snapshot, text)))
    }

    fn stored_text(&self, hash: Digest) -> Result<Option<String>> {
        let bytes = paths::read_limited(&self.store.object(hash), limits::TEXT_BYTES)?;
        Ok(bytes.filter(|bytes| Digest::of(bytes) == hash).and_then(|bytes| String::from_utf8(bytes).ok()))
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
            layout.filter(|layout| layout.hash == Digest::of(text)).map(|layout| layout.displaced_whole())
        };
        let earlier = self.policy.undoing.and_then(|earlier| earlier(&site.real, before.digest()));
        if let Some(hash) = earlier.or(new.and_then(first_bytes_of).map(|first| first.digest())) {
            edited.entries.extend(layout.filter(|_| earlier.is_some()).copied().cloned());
            return self.stored_text(hash);
        }
        let (Some(old), Some(new)) = (old, new) else { return Ok(None) };

        let undone = |text, entries: &[&Entry]| {
            let planner = Planner { policy: Policy::default(), ..*self };
            planner.edit(Some(text), path, &[], entries).ok().and_then(|(text, _)| text)
        };
        let first = match undone(old, &site.entries) {
            Some(text) if text == old && before.digest() == Digest::of(old) => Some((text, before.clone())),
            Some(text) => {
                // With no note, undoing was exact so far, and history may still have those bytes.
                let hash = Digest::of(&text);
                let stored = self.store.object(hash).exists().then_some(Snapshot::File { hash, mode: 0o600 });
                first_bytes_of(&text).or(stored).map(|first| (text, first))
            }
            None => None,
        };
        let entries: Vec<_> = edited.entries.iter().collect();
        let value = |text: &str| {
            Some(Document::parse(entries.iter().find_map(|entry| entry.format)?, text).ok()?.value().clone())
        };
        let has_blocks = site.claims.iter().any(|claim| matches!(claim.want.spot(), Spot::Block(_)));
        if let Some((text, first)) = first
            && let Some(undone) = undone(new, &entries)
            && Digest::of(&undone) != first.digest()
            && (undone.trim() == text.trim()
                || (!has_blocks && value(&undone).is_some_and(|now| Some(now) == value(&text))))
        {
            let entry = Entry::new(self.scope.spell(path), Spot::Layout, Digest::of(undone));
            edited.entries.push(Entry { displaced: Some(Box::new(Held::Whole(first))), ..entry });
        }
        Ok(None)
    }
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
    Ok((snapshot, Some(paths::decode(bytes, spelled)?)))
}
