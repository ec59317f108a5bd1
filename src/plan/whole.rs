//! Decides a whole file or link.

use camino::Utf8Path;

use super::change::Side;
use super::outcome::{Outcome, Place, Seen, Vacating};
use super::ownership::{Action, Facts, State, Verdict, decide};
use super::planner::Planner;
use super::site::Site;
use crate::apply::Write;
use crate::diagnostic::Result;
use crate::digest::{Comparison, Digest};
use crate::resource::{Claim, Want};
use crate::source::{Data, Mode};
use crate::state::history::Edit;
use crate::state::{Entry, Held, Snapshot, Spot};
use crate::{paths, platform};

/// What is at a path.
pub(super) struct Found {
    /// Under the scope's comparison.
    pub digest: Digest,
    /// Exact only if it was read.
    pub snapshot: Snapshot,
}

impl Found {
    pub fn of(snapshot: Snapshot) -> Self {
        Self { digest: snapshot.digest(), snapshot }
    }
}

/// How closely to look.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Look {
    /// Trusts the stamp cache, which is enough to leave a file alone.
    Glance,
    /// Reads every byte, as a write demands.
    Read,
}

impl Planner<'_> {
    pub(super) fn find(&self, real: &Utf8Path, look: Look) -> Result<Found> {
        let Some(metadata) = paths::inspect(real)? else { return Ok(Found::of(Snapshot::Absent)) };
        let mode = platform::mode(&metadata);
        if metadata.is_dir() && look == Look::Glance {
            return Ok(Found::of(Snapshot::empty_folder(mode)));
        }
        if !metadata.is_file() {
            return Snapshot::take(real).map(Found::of);
        }
        let (digest, hash) = match look {
            Look::Glance => self.stamps.digest(real, &metadata).map(|digest| (digest, digest))?,
            Look::Read => self.hash_both_ways(real)?,
        };
        Ok(Found { digest, snapshot: Snapshot::File { hash, mode } })
    }

    /// Under the scope's comparison, and byte for byte, from one read.
    fn hash_both_ways(&self, file: &Utf8Path) -> Result<(Digest, Digest)> {
        let (comparison, mut bytes) = (self.stamps.comparison(), blake3::Hasher::new());
        let digest = comparison.of_stream(fs_err::File::open(file)?, |chunk| {
            if comparison != Comparison::Bytes {
                bytes.update(chunk);
            }
            Ok(())
        })?;
        Ok((digest, if comparison == Comparison::Bytes { digest } else { bytes.finalize().into() }))
    }

    /// Whether what is found is a file with this mode, or with `None`, no file.
    fn has_mode(&self, found: &Found, real: &Utf8Path, mode: Option<Mode>) -> bool {
        match (found.snapshot.file_mode(), mode, self.checkout) {
            (Some(bits), Some(Mode::Like { executable, .. }), Some(checkout)) => {
                executable == checkout.is_executable(real, bits & 0o100 != 0)
            }
            (Some(bits), Some(mode), _) => mode.admits(bits),
            (bits, mode, _) => bits.is_none() && mode.is_none(),
        }
    }

    pub(super) fn equals_entry(&self, found: &Found, real: &Utf8Path, entry: &Entry) -> bool {
        entry.lists(found.digest) && self.has_mode(found, real, entry.mode)
    }

    fn equals_claim(&self, found: &Found, real: &Utf8Path, claim: &Claim) -> bool {
        match (&claim.want, &found.snapshot) {
            (Want::File(content), _) => {
                found.digest == content.digest && self.has_mode(found, real, Some(content.mode))
            }
            // The same link may be spelled another way, as GNU Stow does.
            (Want::Link(wanted), Snapshot::Link(target)) if wanted != target => {
                let leads_to = |target| paths::resolve(&paths::parent(real).join(target)).ok();
                let is_portable = !self.scope.is_project || target.is_relative();
                is_portable && leads_to(target).is_some_and(|place| Some(place) == leads_to(wanted))
            }
            (want, _) => found.digest == want.digest() && self.has_mode(found, real, None),
        }
    }

    pub(super) fn whole_file(&self, site: &Site, outcome: &mut Outcome) -> Result<()> {
        let real: &Utf8Path = &site.real;
        let claim = site.claims.first().copied();
        let entry = site.entries.iter().copied().find(|entry| entry.spot == Spot::Whole);
        if claim.is_none() && entry.is_none_or(|entry| self.retains(entry)) {
            outcome.entries.extend(entry.cloned());
            return Ok(());
        }
        let mut place = Place::new(self, claim, entry);
        // What ctrl itself is about to take away is not in the way.
        let mut stripped = None;
        let vacating = self.vacate(site, outcome, &mut stripped)?;
        let judge = |found: &Found| {
            decide(Facts {
                is_present: !found.snapshot.is_absent(),
                equals_declared: claim.is_some_and(|claim| self.equals_claim(found, real, claim)),
                equals_ledger: entry.is_some_and(|entry| self.equals_entry(found, real, entry)),
                ..place.facts()
            })
        };
        let look = |look| match site.folder.exists && vacating.is_none() {
            true => self.find(real, look),
            false => Ok(Found::of(Snapshot::Absent)),
        };
        let mut found = look(if self.policy.undoing.is_some() { Look::Read } else { Look::Glance })?;
        let mut verdict = judge(&found);
        if verdict.writes() && !found.snapshot.is_absent() {
            found = look(Look::Read)?;
            verdict = judge(&found);
            leave_out_removed(&mut found.snapshot, real, &outcome.writes);
        }
        if verdict.state == State::Clean {
            let is_respelled = matches!(found.snapshot, Snapshot::Link(_))
                && claim.is_some_and(|claim| claim.want.digest() != found.digest);
            place.recorded_as = is_respelled.then_some(found.digest);
            outcome.settle(place, verdict, Seen::default);
            return Ok(());
        }

        let (after, data) = self.wanted(claim, entry, &found)?;
        if verdict.writes() && found.snapshot.is_absent() && after.is_absent() {
            verdict = Verdict::plain(State::Released, Action::Forget);
        }
        let change = outcome.settle(place, verdict, || Seen {
            before: Side::on_disk(&found.snapshot, real),
            after: Side::of_snapshot(&after, |hash| {
                data.clone().unwrap_or_else(|| Data::Disk(self.store.object(hash)))
            }),
            edit: Some(edit(&found.snapshot, &after)),
        });
        if let (Some(change), Some(Want::Absent)) = (change, claim.map(|claim| &claim.want)) {
            change.reason = Some("a stranger in an exact tree");
        }
        if verdict.writes() {
            let (before, inherited) = vacating.unwrap_or((found.snapshot, None));
            let original = stripped.as_ref().map(|write| Box::new(Held::Whole(write.after.clone())));
            if let (Some(entry), Some(displaced)) = (outcome.entries.last_mut(), inherited.or(original)) {
                entry.displaced = Some(displaced);
            }
            let original = stripped.and_then(|write| Some(Box::new((write.after, write.data?))));
            let write = Write::new(real.to_owned(), before, after, data);
            outcome.writes.push(Write { backup: verdict.backup, original, ..write });
        }
        Ok(())
    }

    /// What is to be at the path: the claim, or else what it displaced.
    fn wanted(
        &self,
        claim: Option<&Claim>,
        entry: Option<&Entry>,
        found: &Found,
    ) -> Result<(Snapshot, Option<Data>)> {
        Ok(match claim.map(|claim| &claim.want) {
            Some(Want::File(content)) => {
                let hash = match &content.data {
                    _ if self.stamps.comparison() == Comparison::Bytes => content.digest,
                    Data::Memory(bytes) => Digest::of(bytes),
                    Data::Disk(source) => match self.hash_both_ways(source)? {
                        (digest, hash) if digest == content.digest => hash,
                        // It has changed since it was lowered. Apply will notice, and plan again.
                        _ => content.digest,
                    },
                };
                let mode = match content.mode {
                    Mode::Like { executable, private: false } => {
                        Mode::Like { executable, private: self.has_private_source(claim) }
                    }
                    mode => mode,
                };
                let mode = mode.bits(found.snapshot.file_mode(), self.umask);
                (Snapshot::File { hash, mode }, Some(content.data.clone()))
            }
            Some(Want::Link(target)) => (Snapshot::Link(target.clone()), None),
            Some(Want::Saved(snapshot)) => ((**snapshot).clone(), None),
            Some(_) => (Snapshot::Absent, None),
            None => (entry.map(Entry::displaced_whole).unwrap_or_default(), None),
        })
    }

    /// Whether it is made from a file that only its owner may read. A project's output does not depend on modes.
    pub(super) fn has_private_source(&self, claim: Option<&Claim>) -> bool {
        !self.scope.is_project
            && claim.is_some_and(|claim| claim.made_from.iter().any(|source| paths::is_private(source)))
    }

    /// The folder or shared file of ctrl's own that is going from this path, if any. If some of a shared
    /// file is the user's, `stripped` gets the write that would leave just that.
    fn vacate(
        &self,
        site: &Site,
        outcome: &mut Outcome,
        stripped: &mut Option<Write>,
    ) -> Result<Option<Vacating>> {
        let Some(claim) = site.claims.first() else { return Ok(None) };
        if !site.entries.iter().any(|entry| entry.spot.is_shared()) {
            return Ok(outcome.vacated.remove(site.real.as_str()));
        }
        let mut released = Outcome::default();
        let entries = site.entries.iter().copied().filter(|entry| entry.spot.is_shared()).collect();
        let bare = Site { real: site.real.clone(), folder: site.folder.clone(), claims: Vec::new(), entries };
        self.shared_file(&bare, &mut released)?;
        *stripped = released.writes.pop();
        if let Some(removal) = stripped.take_if(|write| write.after.is_absent()) {
            outcome.absorb(released);
            return Ok(Some((removal.before, None)));
        }
        // The user's keys are in the way. Until that is settled ctrl's stay on record; then they go with the file.
        let found = self.find(&site.real, Look::Glance)?;
        let is_settled = found.snapshot.is_absent()
            || self.equals_claim(&found, &site.real, claim)
            || (self.policy.forces)(&self.scope.spell(&claim.path), &Spot::Whole);
        if !is_settled {
            outcome.entries.extend(bare.entries.into_iter().cloned());
        }
        Ok(None)
    }
}

pub(super) fn edit(before: &Snapshot, after: &Snapshot) -> Edit {
    Edit {
        before: (!before.is_absent()).then(|| Box::new(Held::Whole(before.clone()))),
        after: after.digest(),
        mode: after.file_mode(),
        format: None,
    }
}

/// A folder as it will be once the removals in it are done.
fn leave_out_removed(snapshot: &mut Snapshot, path: &Utf8Path, writes: &[Write]) {
    let Snapshot::Folder { children, .. } = snapshot else { return };
    children.retain(|name, child| {
        let path = path.join(name);
        leave_out_removed(child, &path, writes);
        !writes.iter().any(|write| write.path.as_str() == path.as_str() && write.after.is_absent())
    });
}
