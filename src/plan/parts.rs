//! Decides the keys, members and blocks of one shared file, and makes its new text.

use std::collections::{BTreeMap, HashMap, HashSet};

use camino::Utf8Path;

use super::change::{Change, Side};
use super::draft::{Draft, Holding, Position};
use super::outcome::{Outcome, Place, Seen};
use super::ownership::{Action, Facts, State, Verdict, decide};
use super::planner::{Planner, Release};
use crate::digest::Digest;
use crate::document::{Error, Format, Value};
use crate::resource::{Claim, Holds, Occasion, Part, Want};
use crate::state::history::{Edit, Move};
use crate::state::{Entry, Held, Spot};

type Result<T> = std::result::Result<T, Error>;

pub(super) struct Editor<'a> {
    planner: &'a Planner<'a>,
    path: &'a Utf8Path,
    draft: Draft,
    exists: bool,
    /// The file itself, and the maps and lists in it, as far as ctrl made them.
    parents: BTreeMap<Vec<String>, Entry>,
    /// Where members were taken out, so that a changed one keeps its position.
    gaps: HashMap<Vec<String>, Vec<usize>>,
    pub outcome: Outcome,
}

pub(super) fn part(claim: &Claim) -> Option<&Part> {
    match &claim.want {
        Want::Part(part) => Some(part),
        _ => None,
    }
}

fn is_command(value: &Value) -> bool {
    value["type"] == "command" && value.get("command").is_some()
}

/// `original`, changed as `written` was changed to make `now`.
fn carry_edits(original: &Value, written: &Value, now: &Value) -> Value {
    let (Value::Object(original), Value::Object(written), Value::Object(now)) = (original, written, now)
    else {
        return now.clone();
    };
    let mut result = original.clone();
    result.retain(|name, _| now.contains_key(name) || !written.contains_key(name));
    for (name, value) in now.iter().filter(|(name, value)| written.get(*name) != Some(value)) {
        let [old, written] = [original, written].map(|map| map.get(name).unwrap_or(&Value::Null));
        result.insert(name.clone(), carry_edits(old, written, value));
    }
    result.into()
}

fn edit(before: Option<Held>, after: Option<&Held>, format: Option<Format>) -> Edit {
    let (after, format) =
        (after.map_or(Digest::ABSENT, Held::digest), format.map(|format| format.name().to_owned()));
    Edit { before: before.map(Box::new), after, mode: None, format }
}

impl<'a> Editor<'a> {
    pub fn new(planner: &'a Planner<'a>, text: Option<&str>, path: &'a Utf8Path) -> Self {
        let draft = Draft::new(text.unwrap_or_default(), path.file_name().unwrap_or_default());
        Self {
            planner,
            path,
            draft,
            exists: text.is_some(),
            parents: BTreeMap::new(),
            gaps: HashMap::new(),
            outcome: Outcome::default(),
        }
    }

    /// Gives the new text, or `None` if there is to be no file.
    pub fn edit(&mut self, claims: &[&'a Claim], entries: &[&'a Entry]) -> Result<Option<String>> {
        let mut recorded: BTreeMap<&Spot, &Entry> = BTreeMap::new();
        for &entry in entries {
            match &entry.spot {
                Spot::Parent(key) => drop(self.parents.insert(key.clone(), entry.clone())),
                spot if spot.is_shared() && spot.is_content() => drop(recorded.insert(spot, entry)),
                _ => {}
            }
        }
        let claimed: Vec<_> =
            claims.iter().map(|claim| (*claim, recorded.remove(&claim.want.spot()))).collect();
        let commands = self.commands(recorded.values().copied())?;
        // What comes back into a list takes the position of what has just left it.
        let mut orphans = Vec::from_iter(recorded.into_values());
        orphans.sort_by_key(|entry| entry.hash == Digest::ABSENT && entry.adopted);
        // Orphans go first, since one may stand where a claim now needs a map.
        for entry in orphans {
            if self.planner.retains(entry) {
                self.outcome.entries.push(entry.clone());
            } else {
                self.release(entry, commands.contains_key(&entry.spot.key()[0]))?;
            }
        }
        commands.into_values().try_for_each(|command| self.finish_removing(command, claims))?;
        // Or a map that held only orphans may stand where a claim now needs a value.
        self.prune_parents(claims)?;
        let wanted: HashSet<_> = claims.iter().map(|claim| claim.want.digest()).collect();
        for (claim, entry) in claimed {
            match part(claim) {
                Some(part @ Part { holds: Holds::Container(_), .. }) => self.ensure_container(claim, part)?,
                _ => self.claim(claim, entry, &wanted)?,
            }
            self.remark_on_keys(claim)?;
        }
        claims.iter().try_for_each(|claim| self.check_block(claim))?;
        self.outcome.entries.extend(std::mem::take(&mut self.parents).into_values());
        Ok(self.exists.then(|| self.draft.text().to_owned()))
    }

    /// `is_in_command` tells that it is a key of one of the [`Self::commands`].
    fn release(&mut self, entry: &'a Entry, is_in_command: bool) -> Result<()> {
        let place = Place::new(self.planner, None, Some(entry));
        let holding = self.draft.read(&entry.spot, entry.format, |hash| Some(entry.lists(hash).into()))?;
        let hash = holding.as_ref().map_or(Digest::ABSENT, |holding| holding.hash);
        let original = self.planner.original(entry);
        let can_restore = match entry.format.filter(|_| holding.is_none()) {
            Some(format) => {
                self.exists && original.is_some() && self.draft.obstruction(&entry.spot, format)?.is_none()
            }
            None => true,
        };
        let is_own =
            entry.lists(hash) || (holding.is_some() && self.planner.is_merge_result(entry, self.path));
        // Keys go in order, so a `command` that is still there by now is the user's, and needs its `type`.
        let is_needed = match (entry.spot.key(), entry.format) {
            (key @ [_, name], Some(format)) if is_in_command && name == "type" && original.is_none() => {
                self.draft.document(format)?.get(&key[..1]).is_some_and(is_command)
            }
            _ => false,
        };
        let merged =
            holding.as_ref().filter(|_| !is_own).and_then(|now| self.with_later_edits(entry, &now.held));
        let is_own = (is_own || merged.is_some()) && !is_needed;
        let verdict = decide(Facts { equals_ledger: is_own && can_restore, ..place.facts() });
        if entry.adopted && verdict.writes() && self.planner.policy.release != Release::Restore {
            // The maps around an adopted key go with it, once they are empty.
            let key = entry.spot.key();
            for length in 1..key.len() + usize::from(matches!(entry.spot, Spot::Member(..))) {
                self.note_parent(&entry.path, &key[..length], entry.format);
            }
        }
        if let (Some(Position::Over(index)), true, None) =
            (holding.as_ref().and_then(|holding| holding.at.clone()), verdict.writes(), original)
        {
            let gaps = self.gaps.entry(entry.spot.key().to_vec()).or_default();
            gaps.iter_mut().filter(|gap| **gap > index).for_each(|gap| *gap -= 1);
            gaps.push(index);
        }
        self.carry_out(place, verdict, entry.format, holding, merged.as_ref().or(original))
    }

    /// The original of an adopted map, with the fields that were edited since ctrl wrote its own version.
    fn with_later_edits(&self, entry: &Entry, now: &Held) -> Option<Held> {
        let (Held::Key(original), Held::Key(now)) =
            (self.planner.original(entry).filter(|_| entry.adopted)?, now)
        else {
            return None;
        };
        let is_written = |claim: &&&Claim| {
            claim.path == self.path && claim.want.spot() == entry.spot && entry.lists(claim.want.digest())
        };
        let Held::Key(written) = self.planner.policy.declared.iter().find(is_written)?.want.held()? else {
            return None;
        };
        let is_all_maps = [&original.value, &written.value, &now.value].iter().all(|value| value.is_object());
        is_all_maps.then(|| Held::Key(carry_edits(&original.value, &written.value, &now.value).into()))
    }

    /// Of the orphans, one for each map at the top that is a command, such as Claude Code's `statusLine`.
    fn commands(
        &mut self,
        orphans: impl Iterator<Item = &'a Entry>,
    ) -> Result<BTreeMap<&'a String, &'a Entry>> {
        let mut commands = BTreeMap::new();
        for entry in orphans.filter(|_| self.planner.policy.undoing.is_none()) {
            if let (Spot::Key(key), Some(format)) = (&entry.spot, entry.format)
                && let [name, _] = &key[..]
                && self.draft.document(format)?.get(&key[..1]).is_some_and(is_command)
            {
                commands.insert(name, entry);
            }
        }
        Ok(commands)
    }

    /// Removes what others have added to a command that ctrl has just taken apart. A client that finds half of
    /// one discards its whole settings file.
    fn finish_removing(&mut self, orphan: &Entry, claims: &[&Claim]) -> Result<()> {
        let (top, Some(format)) = (&orphan.spot.key()[..1], orphan.format) else { return Ok(()) };
        let rest = self.draft.document(format)?.get(top).filter(|rest| !is_command(rest)).cloned();
        if !self.parents.contains_key(top)
            || claims.iter().any(|claim| claim.want.spot().key().starts_with(top))
        {
            return Ok(());
        }
        for name in rest.iter().filter_map(Value::as_object).flat_map(|rest| rest.keys()) {
            let spot = Spot::Key([top, std::slice::from_ref(name)].concat());
            let held = self.draft.document(format)?.excerpt(spot.key()).map(Held::Key);
            self.draft.put(&spot, Some(format), None, Position::New(None))?;
            self.outcome.changes.retain(|change| change.spot != spot);
            self.outcome.changes.push(Change {
                backup: true,
                reason: Some("the rest of its command is gone"),
                before: Side::of_held(held.as_ref(), self.planner.store),
                ..Change::new(orphan.path.clone(), spot.clone(), State::Orphaned, Action::Remove)
            });
            self.outcome.moves.push(Move::of(&orphan.path, spot, Some(edit(held, None, Some(format)))));
        }
        Ok(())
    }

    /// `wanted` holds the hash of every claim on this file.
    fn claim(&mut self, claim: &'a Claim, entry: Option<&'a Entry>, wanted: &HashSet<Digest>) -> Result<()> {
        let mut place = Place::new(self.planner, Some(claim), entry);
        let (format, declared, held) =
            (part(claim).map(|part| part.format), claim.want.digest(), claim.want.held());
        let is_recorded = |hash| entry.is_some_and(|entry| entry.lists(hash));
        if let Some(format) = format.filter(|_| held.is_some())
            && let Some(key) = self.draft.obstruction(&place.spot, format)?
            && !self.clear(&place, claim, format, key)?
        {
            self.outcome.entries.extend(entry.cloned());
            return Ok(());
        }
        let holding = self.draft.read(&place.spot, format, |hash| match hash {
            _ if hash == declared => Some(2),
            _ if is_recorded(hash) => Some(1),
            // It is exactly what another claim wants, so it is that one's.
            _ => (!wanted.contains(&hash)).then_some(0),
        })?;
        let hash = holding.as_ref().map_or(Digest::ABSENT, |holding| holding.hash);
        let value = holding.as_ref().and_then(|holding| match &holding.held {
            Held::Key(excerpt) => Some(&excerpt.value),
            _ => None,
        });
        // ctrl's own earlier value follows the manifest, even to a laxer one.
        let is_own = is_recorded(hash) && entry.is_some_and(Entry::is_own);
        let accepts = part(claim).and_then(|part| part.accepts.as_ref());
        let is_accepted =
            !is_own && hash != declared && accepts.zip(value).is_some_and(|(accepts, value)| accepts(value));
        let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
        let is_unexplained = holding.is_some() && hash != declared && !is_recorded(hash);
        let is_merged =
            is_unexplained && entry.is_some_and(|entry| self.planner.is_merge_result(entry, self.path));
        let is_project = self.planner.scope.is_project;
        let verdict = decide(Facts {
            is_present: holding.is_some(),
            equals_declared: hash == declared || is_accepted,
            equals_ledger: is_recorded(hash) || is_merged,
            gives_way: held.is_none() || (!is_project && value.is_some_and(is_scalar)),
            ..place.facts()
        });
        if is_accepted {
            place.recorded_as =
                Some(entry.filter(|entry| !entry.found || is_project).map_or(hash, |entry| entry.hash));
        }
        if verdict.writes() && held.is_some() {
            self.note_new_parents(&place.path, &place.spot, format)?;
        }
        self.carry_out(place, verdict, format, holding, held.as_ref())
    }

    fn carry_out(
        &mut self,
        place: Place,
        verdict: Verdict,
        format: Option<Format>,
        holding: Option<Holding>,
        next: Option<&Held>,
    ) -> Result<()> {
        let store = self.planner.store;
        let mut done = None;
        if verdict.writes() {
            let key = place.spot.key();
            let before =
                holding.as_ref().map(|holding| self.draft.keepsake(holding, key, format)).transpose()?;
            let position = holding.as_ref().and_then(|holding| holding.at.clone());
            let position = position.unwrap_or_else(|| Position::New(self.take_gap(key)));
            self.draft.put(&place.spot, format, next, position)?;
            done = Some(edit(before, next, format));
        }
        self.outcome.settle(place, verdict, || Seen {
            before: Side::of_held(holding.as_ref().map(|holding| &holding.held), store),
            after: Side::of_held(next, store),
            edit: done,
        });
        Ok(())
    }

    fn take_gap(&mut self, list: &[String]) -> Option<usize> {
        let gaps = self.gaps.get_mut(list)?;
        gaps.sort_unstable();
        let gap = (!gaps.is_empty()).then(|| gaps.remove(0))?;
        gaps.iter_mut().for_each(|later| *later += 1);
        Some(gap)
    }

    /// Deals with a value that stands where a map or list is needed. True if it is out of the way.
    fn clear(&mut self, place: &Place, claim: &Claim, format: Format, key: Vec<String>) -> Result<bool> {
        let spot = Spot::Key(key.clone());
        let is_forced = (self.planner.policy.forces)(&place.path, &spot);
        if claim.once
            || self.outcome.changes.iter().any(|change| change.spot == spot && change.reason.is_some())
        {
            return Ok(false);
        }
        let original = self.draft.document(format)?.excerpt(&key).map(Held::Key);
        let is_undoing = self.planner.policy.undoing.is_some();
        let (state, action) =
            if is_undoing { (State::Kept, Action::None) } else { (State::Unmanaged, Action::Replace) };
        let is_list = matches!(place.spot, Spot::Member(..)) && place.spot.key() == key;
        self.outcome.changes.push(Change {
            conflict: !is_forced && !is_undoing,
            backup: is_forced,
            origin: claim.by.origin.clone(),
            reason: Some(if is_list { "a list is needed here" } else { "a map is needed here" }),
            before: Side::of_held(original.as_ref(), self.planner.store),
            after: Side::Value(Box::new(if is_list { serde_json::json!([]) } else { serde_json::json!({}) })),
            ..Change::new(place.path.clone(), spot.clone(), state, action)
        });
        if is_forced {
            self.draft.put(&spot, Some(format), None, Position::New(None))?;
            self.outcome.moves.push(Move::of(
                &place.path,
                spot,
                Some(edit(original.clone(), None, Some(format))),
            ));
            self.note_parent(&place.path, &key, Some(format)).displaced = original.map(Box::new);
        }
        Ok(is_forced)
    }

    fn note_parent(&mut self, path: &str, key: &[String], format: Option<Format>) -> &mut Entry {
        let new =
            || Entry { format, ..Entry::new(path.to_owned(), Spot::Parent(key.to_vec()), Digest::ABSENT) };
        self.parents.entry(key.to_vec()).or_insert_with(new)
    }

    fn note_new_parents(&mut self, path: &str, spot: &Spot, format: Option<Format>) -> Result<()> {
        if !std::mem::replace(&mut self.exists, true) {
            self.note_parent(path, &[], format);
        }
        let Some(format) = format else { return Ok(()) };
        let key = spot.key();
        for length in 1..key.len() + usize::from(!matches!(spot, Spot::Key(_))) {
            if self.draft.document(format)?.get(&key[..length]).is_none() {
                self.note_parent(path, &key[..length], Some(format));
            }
        }
        Ok(())
    }

    fn ensure_container(&mut self, claim: &Claim, part: &Part) -> Result<()> {
        let (path, spot, held) =
            (self.planner.scope.spell(&claim.path), claim.want.spot(), claim.want.held());
        let is_there = self.draft.document(part.format)?.get(&part.key).is_some();
        if is_there || self.draft.obstruction(&spot, part.format)?.is_some() {
            return Ok(());
        }
        self.note_new_parents(&path, &spot, Some(part.format))?;
        self.draft.put(&spot, Some(part.format), held.as_ref(), Position::New(None))?;
        let (origin, after) = (claim.by.origin.clone(), Side::of_held(held.as_ref(), self.planner.store));
        self.outcome.changes.push(Change {
            origin,
            after,
            ..Change::new(path, spot, State::Missing, Action::Create)
        });
        Ok(())
    }

    /// An error if the edit of a key has reached into a block.
    fn check_block(&mut self, claim: &Claim) -> Result<()> {
        let spot @ Spot::Block(_) = claim.want.spot() else { return Ok(()) };
        let is_left = self
            .outcome
            .changes
            .iter()
            .any(|change| change.spot == spot && (change.conflict || !change.action.writes()));
        if is_left
            || self.draft.read(&spot, None, |_| None)?.is_some_and(|block| block.hash == claim.want.digest())
        {
            return Ok(());
        }
        let message = format!(
            "a merged key falls inside the block `{}`; put it in the block's text",
            spot.key().concat()
        );
        Err(Error { message, position: None })
    }

    fn remark_on_keys(&mut self, claim: &Claim) -> Result<()> {
        for remark in &claim.remarks {
            if let (Occasion::KeyPresent(key), Some(part)) = (&remark.when, part(claim))
                && self.draft.document(part.format)?.get(key).is_some()
            {
                self.outcome.diagnostics.push(remark.diagnostic.clone());
            }
        }
        Ok(())
    }

    /// Innermost first, removes what ctrl made and nothing needs or fills, down to the file itself.
    fn prune_parents(&mut self, claims: &[&Claim]) -> Result<()> {
        let retained = self.outcome.entries.iter().map(|entry| entry.spot.clone());
        let in_use: Vec<_> = retained.chain(claims.iter().map(|claim| claim.want.spot())).collect();
        for (key, parent) in std::mem::take(&mut self.parents).into_iter().rev() {
            if in_use.iter().any(|spot| spot.key().starts_with(&key) && *spot != Spot::Key(key.clone())) {
                self.parents.insert(key, parent);
                continue;
            }
            let is_vacant = match parent.format {
                Some(format) => {
                    let document = self.draft.document(format)?;
                    document.is_vacant(&key) || (parent.displaced.is_some() && document.get(&key).is_none())
                }
                None => self.draft.text().trim().is_empty(),
            };
            if !is_vacant || !self.exists {
                continue;
            }
            // What the file itself displaced is for the caller to put back.
            let original = self.planner.original(&parent).filter(|_| !key.is_empty());
            if key.is_empty() {
                self.exists = false;
            } else {
                self.draft.put(&parent.spot, parent.format, original, Position::New(None))?;
            }
            if original.is_some() {
                let edit = Some(edit(None, original, parent.format));
                self.outcome.moves.push(Move::of(&parent.path, Spot::Key(key), edit));
            }
            if original.is_some() || !self.outcome.changes.iter().any(|change| change.action.writes()) {
                let change =
                    Change::new(parent.path.clone(), parent.spot.clone(), State::Orphaned, Action::Remove);
                self.outcome
                    .changes
                    .push(Change { after: Side::of_held(original, self.planner.store), ..change });
            }
        }
        Ok(())
    }
}
