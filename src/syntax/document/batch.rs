//! Many edits of one document, for the cost of a few.
//!
//! Edits that do not lean on each other are worked out against the same text, spliced in at once and read back once.
//! That is a round. Neighbours do lean on each other at the ends of a run, where commas and blank lines are decided, so
//! the first and the last of each run get rounds of their own.

use std::collections::{BTreeMap, HashMap};

use super::syntax::{Insertion, New, split_key};
use super::text::{self, Splice};
use super::value::Change;
use super::{Document, Error, Excerpt, Value, block};

/// Up to this many are made one by one.
const FEW: usize = 8;
/// The same, where a value is put back. Only one by one can it return to the very bytes that it was taken from.
const FEW_TO_RESTORE: usize = 256;

/// What is to happen at one key.
pub(crate) enum Edit {
    Put(Excerpt),
    Remove,
    /// `changed` counts in the list as it is, and `None` there removes.
    Members {
        changed: BTreeMap<usize, Option<Value>>,
        added: Vec<Value>,
    },
}

/// No key of a batch may lie under another.
pub(crate) type Batch = [(Vec<String>, Edit)];

/// One part of a round: about a key, or about one member of the list there.
struct Step<'a> {
    key: Vec<String>,
    member: Option<usize>,
    action: Action<'a>,
}

enum Action<'a> {
    Replace(New<'a>),
    Remove,
    Insert(New<'a>, Insertion<'a>),
}

/// A key that is not there yet, though its parent is.
struct NewKey<'a> {
    key: Vec<String>,
    value: Value,
    /// What it was before, if it is being put back.
    excerpt: Option<&'a Excerpt>,
}

impl NewKey<'_> {
    fn name(&self) -> &str {
        self.key.last().map_or("", String::as_str)
    }

    fn place(&self) -> Insertion<'_> {
        self.excerpt.map_or(Insertion::Last, Excerpt::place)
    }
}

impl Document {
    /// After an error, some of the edits may have been made.
    pub(crate) fn edit_all(&mut self, batch: &Batch) -> Result<(), Error> {
        let size = |(_, edit): &(_, Edit)| match edit {
            Edit::Members { changed, added } => changed.len() + added.len(),
            _ => 1,
        };
        let restores =
            batch.iter().any(|(_, edit)| matches!(edit, Edit::Put(excerpt) if excerpt.spelling().is_some()));
        if batch.iter().map(size).sum::<usize>() > if restores { FEW_TO_RESTORE } else { FEW } {
            if let Some(edited) = self.clone().edited_in_rounds(batch) {
                *self = edited;
                return Ok(());
            }
            // Halving finds the few edits that are in the way, and leaves the others their rounds.
            if batch.len() > 1 {
                let (first, second) = batch.split_at(batch.len() / 2);
                return self.edit_all(first).and_then(|()| self.edit_all(second));
            }
        }
        batch.iter().try_for_each(|(key, edit)| self.edit_alone(key, edit))
    }

    pub(super) fn edit_alone(&mut self, key: &[String], edit: &Edit) -> Result<(), Error> {
        match edit {
            Edit::Put(excerpt) => self.restore(key, excerpt),
            Edit::Remove => self.remove(key),
            Edit::Members { changed, added } => {
                for (&index, member) in changed.iter().rev() {
                    match member {
                        Some(member) => self.replace_member(key, index, member)?,
                        None => self.remove_member(key, index)?,
                    }
                }
                added.iter().try_for_each(|member| self.insert_member(key, None, member))
            }
        }
    }

    pub(super) fn edited_in_rounds(mut self, batch: &Batch) -> Option<Self> {
        let batch: Vec<_> =
            batch.iter().map(|(key, edit)| (self.as_written(key).into_owned(), edit)).collect();
        self.replace_all(&batch)?;
        self.remove_all(&batch)?;
        self.append_all(&batch)?;
        Some(self)
    }

    fn replace_all(&mut self, batch: &[(Vec<String>, &Edit)]) -> Option<()> {
        let mut values = Vec::new();
        for (key, edit) in batch {
            match (edit, self.get(key)) {
                (Edit::Put(excerpt), Some(old)) => {
                    let value = self.format.as_stored(key, &excerpt.value).ok()?;
                    let spelling = excerpt.spelling();
                    values.extend(
                        (spelling.is_some() || value != *old).then_some((key, None, value, spelling)),
                    );
                }
                (Edit::Members { changed, .. }, _) => {
                    for (&index, member) in changed.iter().filter_map(|(at, new)| Some((at, new.as_ref()?))) {
                        let value = self.format.member_as_stored(key, member).ok()?;
                        let is_new = value != *self.members(key)?.get(index)?;
                        values.extend(is_new.then_some((key, Some(index), value, None)));
                    }
                }
                _ => {}
            }
        }
        let steps = values.iter().map(|(key, member, value, spelling)| Step {
            key: (*key).clone(),
            member: *member,
            action: Action::Replace(New { value, spelling: *spelling }),
        });
        self.round(steps.collect())
    }

    fn remove_all(&mut self, batch: &[(Vec<String>, &Edit)]) -> Option<()> {
        let step = |key: &[String], member| Step { key: key.to_vec(), member, action: Action::Remove };
        let mut runs: Vec<Vec<Step>> = Vec::new();
        let mut by_parent: BTreeMap<&[String], HashMap<&str, &[String]>> = BTreeMap::new();
        for (key, edit) in batch.iter().filter(|(key, _)| self.get(key).is_some()) {
            match edit {
                Edit::Remove => {
                    let (parent, name) = split_key(key).ok()?;
                    by_parent.entry(parent).or_default().insert(name, key);
                }
                Edit::Members { changed, .. } => {
                    let gone = changed.iter().filter(|(_, member)| member.is_none());
                    let mut run: Vec<_> = gone.map(|(&index, _)| step(key, Some(index))).collect();
                    // The last goes after those in the middle, which moves it up.
                    let middle = run.len().saturating_sub(2);
                    run.last_mut()
                        .and_then(|last| last.member.as_mut())
                        .into_iter()
                        .for_each(|at| *at -= middle);
                    runs.push(run);
                }
                Edit::Put(_) => {}
            }
        }
        for (parent, keys) in by_parent {
            let in_order = self.get(parent)?.as_object()?.keys().filter_map(|name| keys.get(name.as_str()));
            runs.push(in_order.map(|key| step(key, None)).collect());
        }
        into_rounds(runs).into_iter().rev().try_for_each(|steps| self.round(steps))
    }

    fn append_all(&mut self, batch: &[(Vec<String>, &Edit)]) -> Option<()> {
        let (mut lists, mut keys, mut known) = (Vec::new(), Vec::<NewKey>::new(), HashMap::new());
        for (key, edit) in batch {
            let (value, excerpt) = match (edit, self.get(key)) {
                (Edit::Put(excerpt), None) => (excerpt.value.clone(), Some(excerpt)),
                (Edit::Members { added, .. }, None) if !added.is_empty() => (added.clone().into(), None),
                (Edit::Members { added, .. }, Some(_)) => {
                    let stored = added.iter().map(|member| self.format.member_as_stored(key, member).ok());
                    lists.push((key, self.members(key)?.len(), stored.collect::<Option<Vec<_>>>()?));
                    continue;
                }
                _ => continue,
            };
            // Keys whose parent is missing are written with it, as one value.
            let depth = (1..=key.len()).find(|&depth| self.get(&key[..depth]).is_none())?;
            let (outermost, below) = key.split_at(depth);
            self.get(&key[..depth - 1]).filter(|parent| parent.is_object() || self.is_bare(parent))?;
            let at = *known.entry(outermost).or_insert(keys.len());
            if at == keys.len() {
                let excerpt = excerpt.filter(|_| below.is_empty());
                keys.push(NewKey { key: outermost.to_vec(), value: Value::Null, excerpt });
            }
            let slot = below.iter().try_fold(&mut keys[at].value, |map, name| {
                (map.is_null() || map.is_object()).then(|| &mut map[name])
            })?;
            *slot = self.format.as_stored(key, &value).ok()?;
        }
        let members = lists.iter().map(|(key, length, added)| {
            let steps = added.iter().enumerate().map(|(at, value)| Step {
                key: (*key).clone(),
                member: Some(length + at.min(1)),
                action: Action::Insert(New::plain(value), Insertion::Last),
            });
            steps.collect()
        });
        // A format with headers has a parent's keys in one place, and its sections in another.
        let (sections, plain): (Vec<_>, Vec<_>) =
            keys.iter().partition(|new| self.syntax.is_section(&new.value));
        let rounds = [members.collect(), runs_of(&plain)?, runs_of(&sections)?].map(into_rounds);
        for [first, last, middle] in rounds {
            for ends in [first, last] {
                match block::has_any(self.body()) {
                    // Only an edit that is made alone looks for a way out of a marked block.
                    true => ends.iter().try_for_each(|step| self.step_alone(step))?,
                    false => self.round(ends)?,
                }
            }
            self.round(middle)?;
        }
        Some(())
    }

    fn step_alone(&mut self, step: &Step) -> Option<()> {
        let Action::Insert(new, place) = step.action else { return None };
        match step.member {
            Some(index) => self.insert_member(&step.key, Some(index), new.value).ok(),
            None => self.put(&step.key, new, place).ok(),
        }
    }

    fn round(&mut self, mut steps: Vec<Step>) -> Option<()> {
        if steps.is_empty() {
            return Some(());
        }
        // Where two maps end at one offset, the inner one's new lines come first.
        steps.sort_by_key(|step| std::cmp::Reverse(step.key.len() + usize::from(step.member.is_some())));
        let mut splices = Vec::new();
        for (number, step) in steps.iter().enumerate() {
            splices.extend(self.splices(step)?.into_iter().map(|splice| (number, splice)));
        }
        // Two steps that want the same comma or line would leave text that reads well and is not as it should be.
        splices.sort_by_key(|(_, splice)| splice.range.start);
        let clash =
            |pair: &[(usize, Splice)]| pair[0].0 != pair[1].0 && pair[1].1.range.start < pair[0].1.range.end;
        if splices.windows(2).any(clash) {
            return None;
        }
        let body = text::spliced(self.body(), splices.into_iter().map(|(_, splice)| splice).collect())?;
        let changes = self.changes(&steps)?;
        self.commit_body(&body, &changes).ok()
    }

    fn splices(&self, Step { key, member, action }: &Step) -> Option<Vec<Splice>> {
        let (syntax, text) = (&self.syntax, self.body());
        let splices = match (action, *member) {
            (Action::Replace(new), None) => return syntax.replace(text, key, *new).ok()?,
            (Action::Replace(new), Some(index)) => syntax.replace_member(text, key, index, new.value),
            (Action::Remove, None) => syntax.remove(text, key),
            (Action::Remove, Some(index)) => syntax.remove_member(text, key, index),
            (Action::Insert(new, place), None) => syntax.insert(text, key, *new, *place),
            (Action::Insert(new, _), Some(index)) => syntax.insert_member(text, key, index, new.value),
        };
        splices.ok()
    }

    /// What the document must differ by after these steps.
    fn changes<'s>(&self, steps: &'s [Step]) -> Option<Vec<(&'s [String], Change<'s>)>> {
        let mut changes = Vec::new();
        // For each position of a list: what is inserted there, and the member that follows it.
        let mut lists: HashMap<&[String], Vec<_>> = HashMap::new();
        for Step { key, member, action } in steps {
            let Some(index) = member else {
                changes.push(match action {
                    Action::Replace(new) | Action::Insert(new, _) => (&key[..], Change::Set(new.value)),
                    Action::Remove => (&key[..], Change::Remove),
                });
                continue;
            };
            let members = self.members(key)?.iter().map(Some).chain([None]);
            let cells =
                lists.entry(key).or_insert_with(|| members.map(|member| (Vec::new(), member)).collect());
            let (inserted, member) = cells.get_mut(*index)?;
            match action {
                Action::Insert(new, _) => inserted.push(new.value),
                Action::Replace(new) => *member = Some(new.value),
                Action::Remove => *member = None,
            }
        }
        changes.extend(lists.into_iter().map(|(key, cells)| {
            let members = cells.into_iter().flat_map(|(inserted, member)| inserted.into_iter().chain(member));
            (key, Change::Members(members.cloned().collect()))
        }));
        Some(changes)
    }
}

/// The first step of each run, the last of each, and all between.
fn into_rounds(runs: Vec<Vec<Step>>) -> [Vec<Step>; 3] {
    let [mut first, mut last, mut middle] = [Vec::new(), Vec::new(), Vec::new()];
    for mut run in runs.into_iter().map(Vec::into_iter) {
        first.extend(run.next());
        last.extend(run.next_back());
        middle.extend(run);
    }
    [first, last, middle]
}

/// New keys, in runs that will stand side by side. One that is put back follows the key that it followed before.
fn runs_of<'a>(keys: &[&'a NewKey]) -> Option<Vec<Vec<Step<'a>>>> {
    let parent = |new: &'a NewKey| &new.key[..new.key.len() - 1];
    let mut followers: HashMap<_, Vec<&NewKey>> =
        keys.iter().map(|new| ((parent(new), new.name()), Vec::new())).collect();
    let mut heads: BTreeMap<_, Vec<&NewKey>> = BTreeMap::new();
    for &new in keys {
        match new.place() {
            Insertion::After(name) if followers.contains_key(&(parent(new), name)) => {
                followers.get_mut(&(parent(new), name))?.push(new)
            }
            place => heads.entry((parent(new), place)).or_default().push(new),
        }
    }
    let mut runs = Vec::new();
    for ((_, place), mut pending) in heads {
        let (mut run, after) = (Vec::new(), Insertion::After(pending.first()?.name()));
        pending.reverse();
        while let Some(new) = pending.pop() {
            let written = New { value: &new.value, spelling: new.excerpt.and_then(Excerpt::spelling) };
            let action = Action::Insert(written, if run.is_empty() { place } else { after });
            run.push(Step { key: new.key.clone(), member: None, action });
            pending.extend(followers.remove(&(parent(new), new.name()))?.into_iter().rev());
        }
        runs.push(run);
    }
    followers.is_empty().then_some(runs)
}
