//! Joins a client's near-copy of the shared instructions with those, so that it gets each line once.

use std::collections::{BTreeSet, HashSet};

use similar::{Algorithm, DiffOp, TextDiff, capture_diff_slices};

use crate::engine::fanout::only_for;
use crate::syntax::markdown::overlap::Said;
use crate::syntax::markdown::structure::fenced_lines;

/// Two lines that are this alike are one line in two wordings, and a client must not get both.
const REWORDING: f32 = 0.6;
const END: &str = "<!-- ctrl:end -->";

/// Who gets a line: the named clients, or with `is_except` all others.
#[derive(Clone, PartialEq)]
struct Audience {
    is_except: bool,
    clients: BTreeSet<String>,
}

/// A line, or a whole block of code.
struct Unit {
    text: String,
    audience: Audience,
}

impl Audience {
    const ALL: Self = Self { is_except: true, clients: BTreeSet::new() };

    fn of_marker(line: &str) -> Option<Self> {
        let mut words = line
            .trim()
            .strip_prefix("<!--")?
            .strip_suffix("-->")?
            .split([' ', ','])
            .filter(|word| !word.is_empty());
        let (verb, clients) = (words.next()?, words.map(str::to_owned).collect::<BTreeSet<_>>());
        match (verb, clients.is_empty()) {
            ("ctrl:end", true) | ("ctrl:except", false) => Some(Self { is_except: true, clients }),
            ("ctrl:only", false) => Some(Self { is_except: false, clients }),
            _ => None,
        }
    }

    fn has(&self, client: &str) -> bool {
        self.clients.contains(client) != self.is_except
    }

    fn set(&mut self, client: &str, gets_it: bool) {
        if gets_it == self.is_except {
            self.clients.remove(client);
        } else {
            self.clients.insert(client.to_owned());
        }
    }
}

fn units(text: &str) -> Vec<Unit> {
    let (mut units, mut audience, mut was_fenced) = (Vec::<Unit>::new(), Audience::ALL, false);
    for (line, is_fenced) in fenced_lines(text) {
        match (Audience::of_marker(line).filter(|_| !is_fenced), units.last_mut()) {
            (Some(next), _) => audience = next,
            (_, Some(block)) if is_fenced && was_fenced => block.text += line,
            _ => units.push(Unit { text: line.to_owned(), audience: audience.clone() }),
        }
        was_fenced = is_fenced;
    }
    units
}

fn text_of(units: &[Unit]) -> String {
    let mut text = String::new();
    for run in units.chunk_by(|a, b| a.audience == b.audience) {
        let lines: String = run.iter().map(|unit| unit.text.as_str()).collect();
        let Audience { is_except, clients } = &run[0].audience;
        let names = Vec::from_iter(clients.iter().map(String::as_str)).join(" ");
        match (is_except, names.is_empty()) {
            (true, true) => text += &lines,
            (false, true) => {}
            _ => {
                text += &format!(
                    "<!-- ctrl:{} {names} -->\n{lines}{END}\n",
                    if *is_except { "except" } else { "only" }
                )
            }
        }
    }
    text
}

/// `shared`, with the lines that only `own` has put in their places for `client` alone.
/// `None` if markers cannot stand there, as inside a block of HTML.
pub(super) fn weave(shared: &str, own: &str, client: &str) -> Option<String> {
    let [shared, own] = [shared, own].map(|text| format!("{}\n", text.trim_end()));
    let (mut old, new) = (units(&shared), units(&own));
    let keys = |units: &[Unit]| units.iter().map(|unit| unit.text.trim().to_owned()).collect::<Vec<_>>();
    let (old_keys, new_keys) = (keys(&old), keys(&new));
    let ops = capture_diff_slices(Algorithm::Patience, &old_keys, &new_keys);
    let unmatched = ops.iter().filter(|op| !matches!(op, DiffOp::Equal { .. })).flat_map(DiffOp::old_range);
    // A line that has only moved is not added a second time.
    let moved: HashSet<_> =
        unmatched.filter(|at| old[*at].audience.has(client)).map(|at| &old_keys[at]).collect();
    let is_moved = |key: &String| key.contains(char::is_alphanumeric) && moved.contains(key);
    let mut added = Vec::new();
    for op in ops {
        let fresh: Vec<_> = op.new_range().filter(|at| !is_moved(&new_keys[*at])).collect();
        if matches!(op, DiffOp::Equal { .. }) {
            old[op.old_range()].iter_mut().for_each(|unit| unit.audience.set(client, true));
        } else if fresh.iter().any(|at| !new_keys[*at].is_empty()) {
            for at in op.old_range().filter(|at| !new_keys.contains(&old_keys[*at])) {
                let is_reworded =
                    |new: &usize| TextDiff::from_chars(&old_keys[at], &new_keys[*new]).ratio() >= REWORDING;
                if fresh.iter().any(is_reworded) {
                    old[at].audience.set(client, false);
                }
            }
            added.extend(fresh.into_iter().map(|at| (op.old_range().end, at)));
        }
    }
    for (before, at) in added.into_iter().rev() {
        let audience = Audience { is_except: false, clients: [client.to_owned()].into() };
        old.insert(before, Unit { text: new[at].text.clone(), audience });
    }
    let woven = text_of(&old);
    let is_sound = only_for(&woven, "") == only_for(&shared, "")
        && Said::of(&only_for(&woven, client)).covers(&Said::of(&own));
    is_sound.then_some(woven)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHARED: &str =
        "# Rules\n\n- Be brief.\n- Indent with tabs.\n- Run the tests.\n\n```sh\nmake\n```\n";

    #[test]
    fn each_client_keeps_its_wording_and_gets_no_line_twice() {
        let own = "# Rules\n\n- Run the tests.\n- Be brief.\n- Indent with spaces.\n\n```sh\nmake\n```\n\n## Mine\n\nPatch.\n";
        let woven = weave(SHARED, own, "a").unwrap();
        assert_eq!(only_for(&woven, "b"), SHARED);
        let lines =
            |text: &str| text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect::<Vec<_>>();
        let [mut got, mut had] = [lines(&only_for(&woven, "a")), lines(own)];
        got.sort();
        had.sort();
        assert_eq!(got, had);
    }

    #[test]
    fn two_clients_share_a_line_that_both_added() {
        let own = format!("{SHARED}- Patch.\n");
        let woven = weave(&weave(SHARED, &own, "a").unwrap(), &own, "b").unwrap();
        assert_eq!(woven, format!("{SHARED}<!-- ctrl:only a b -->\n- Patch.\n{END}\n"));
    }
}
