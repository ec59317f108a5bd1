//! Joins this machine's secrets with the repository's, name by name.

use std::collections::{BTreeMap, HashSet};

use crate::base::digest::{Digest, plain_text};
use crate::syntax::dotenv;

/// A digest of each name's value, by which a later merge tells which side changed it.
pub(super) type Fingerprints = BTreeMap<String, Digest>;

/// Which side a name gets its value from, if both changed it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Prefer {
    Neither,
    Local,
    Repository,
}

/// A stretch of a file: an assignment with its name, or any other line.
struct Part {
    name: Option<String>,
    text: String,
}

fn parts(text: &str) -> Vec<Part> {
    let text = plain_text(text).replace('\r', "\n");
    let mut assignments = dotenv::parse(&text).assignments.into_iter().peekable();
    let (mut lines, mut parts) = (text.lines().enumerate(), Vec::new());
    while let Some((index, line)) = lines.next() {
        let assignment = assignments.next_if(|assignment| assignment.line == index + 1);
        let more = lines.by_ref().take(assignment.as_ref().map_or(0, |assignment| assignment.lines - 1));
        let text =
            std::iter::once(line).chain(more.map(|(_, line)| line)).flat_map(|line| [line, "\n"]).collect();
        parts.push(Part { name: assignment.map(|assignment| assignment.name), text });
    }
    parts
}

/// The digest of each name's value. Quoting and comments do not count, and a blank value is left out.
pub(super) fn fingerprints(text: &str) -> Fingerprints {
    let mut prints = Fingerprints::new();
    for assignment in dotenv::parse(text).assignments.into_iter().filter(|found| !found.is_blank()) {
        let earlier = prints.get(&assignment.name).map(Digest::to_string).unwrap_or_default();
        prints.insert(assignment.name, Digest::of_parts([earlier, assignment.value.spelled()]));
    }
    prints
}

pub(super) struct Merged {
    pub text: String,
    /// The lines of this machine that gave way, although the repository never had them.
    pub displaced: String,
}

/// Merges the two sides. `base` is of the version that both descend from. The error names what both changed.
pub(super) fn merge(
    local: &str,
    theirs: &str,
    base: &Fingerprints,
    prefer: Prefer,
) -> Result<Merged, Vec<String>> {
    let (our_prints, their_prints) = (fingerprints(local), fingerprints(theirs));
    let (mut taken, mut contested) = (HashSet::new(), Vec::new());
    for name in our_prints.keys().chain(their_prints.keys().filter(|name| !our_prints.contains_key(*name))) {
        let [ours, theirs, base] = [&our_prints, &their_prints, base].map(|prints| prints.get(name));
        match (ours, theirs) {
            _ if ours == theirs || theirs == base => {}
            // A new value outlives a removal.
            (Some(_), None) if ours != base => {}
            (Some(_), Some(_)) if ours != base => contested.push(name.clone()),
            _ => drop(taken.insert(name.as_str())),
        }
    }
    match prefer {
        Prefer::Neither if !contested.is_empty() => return Err(contested),
        Prefer::Repository => taken.extend(contested.iter().map(String::as_str)),
        Prefer::Neither | Prefer::Local => {}
    }

    let (local, theirs) = (parts(local), parts(theirs));
    let is_taken = |part: &Part| part.name.as_deref().is_some_and(|name| taken.contains(name));
    let is_contested =
        |part: &&Part| is_taken(part) && part.name.as_ref().is_some_and(|name| contested.contains(name));
    let displaced = local.iter().filter(is_contested).map(|part| part.text.as_str()).collect();
    // Their lines take the place of ours, so that later lines can still refer to them.
    let (mut text, mut placed) = (String::new(), HashSet::new());
    for part in &local {
        if !is_taken(part) {
            text += &part.text;
        } else if placed.insert(&part.name) {
            text.extend(
                theirs.iter().filter(|their| their.name == part.name).map(|their| their.text.as_str()),
            );
        }
    }
    let own_lines: HashSet<_> = local.iter().map(|part| &part.text).collect();
    let is_new = |part: &&Part| match part.name {
        Some(_) => is_taken(part) && !placed.contains(&part.name),
        None => !own_lines.contains(&part.text) && !part.text.trim().is_empty(),
    };
    text.extend(theirs.iter().filter(is_new).map(|part| part.text.as_str()));
    Ok(Merged { text, displaced })
}
