//! Compares texts that began as copies of each other, a line or a code block at a time.

use std::collections::{HashMap, HashSet, VecDeque};

use super::structure::fenced_lines;

/// A text counts as a copy if at least one part in this many of the shorter one is shared.
const COPY_SHARE: usize = 4;

/// A line, or a whole code block.
struct Unit<'t> {
    text: &'t str,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Content,
    /// A heading of this level, or the head of a table. It says what the lines below it are about.
    Heading(usize),
    /// A blank line, a comment or a ruler, which says nothing by itself.
    Filler,
}

const TABLE: Role = Role::Heading(usize::MAX);

fn units(text: &str) -> Vec<Unit<'_>> {
    let (mut units, mut start, mut was_fenced) = (Vec::<Unit>::new(), 0, false);
    for (line, is_fenced) in fenced_lines(text) {
        let (words, end) = (line.trim(), start + line.len());
        let level = words.len() - words.trim_start_matches('#').len();
        let has_no_word = !words.contains(char::is_alphanumeric);
        let role = match words {
            _ if is_fenced => Role::Content,
            _ if level > 0 && words[level..].starts_with(' ') => Role::Heading(level),
            _ if has_no_word && words.contains('|') => TABLE,
            _ if has_no_word || (words.starts_with("<!--") && words.ends_with("-->")) => Role::Filler,
            _ => Role::Content,
        };
        match units.last_mut().filter(|_| (is_fenced && was_fenced) || role == TABLE) {
            Some(last) => *last = Unit { text: &text[start - last.text.len()..end], role },
            None => units.push(Unit { text: line, role }),
        }
        (start, was_fenced) = (end, is_fenced);
    }
    units
}

/// What texts say, without their headings and layout.
#[derive(Default)]
pub(crate) struct Said {
    units: HashSet<String>,
    bytes: usize,
}

impl Said {
    pub fn of(text: &str) -> Self {
        let mut said = Self::default();
        for unit in units(text).iter().filter(|unit| unit.role == Role::Content) {
            if said.units.insert(unit.text.trim().to_owned()) {
                said.bytes += unit.text.trim().len();
            }
        }
        said
    }

    /// Whether so much is shared that one must have begun as a copy of the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (shorter, longer) = if self.bytes < other.bytes { (self, other) } else { (other, self) };
        let shared: usize =
            shorter.units.iter().filter(|unit| longer.units.contains(*unit)).map(String::len).sum();
        shared > 0 && shared * COPY_SHARE >= shorter.bytes
    }

    /// Whether this says all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        other.units.is_subset(&self.units)
    }
}

/// What `text` says beyond the `known` texts, under the headings that it had. Empty if that is nothing.
pub(crate) fn remainder(text: &str, known: &[&Said]) -> String {
    let (mut kept, mut headings, mut has_content) = (String::new(), Vec::<Unit>::new(), false);
    for unit in units(text) {
        match unit.role {
            Role::Heading(level) => {
                headings.retain(|open| matches!(open.role, Role::Heading(above) if above < level));
                headings.push(unit);
            }
            Role::Filler if unit.text.trim().is_empty() => {
                headings.retain(|open| open.role != TABLE);
                kept += if kept.is_empty() || kept.ends_with("\n\n") { "" } else { "\n" };
            }
            // Comments may be markers, which come in pairs.
            Role::Filler if unit.text.contains("<!--") => kept += unit.text,
            Role::Filler => {}
            Role::Content if known.iter().any(|said| said.units.contains(unit.text.trim())) => {}
            Role::Content => {
                for heading in headings.drain(..) {
                    kept.extend([heading.text, if heading.role == TABLE { "" } else { "\n" }]);
                }
                kept += unit.text;
                has_content = true;
            }
        }
    }
    if has_content { format!("{}\n", kept.trim_end()) } else { String::new() }
}

fn is_title(unit: &Unit) -> bool {
    unit.role == Role::Heading(1)
}

fn starts_section(unit: &Unit) -> bool {
    matches!(unit.role, Role::Heading(_)) && unit.role != TABLE
}

/// `base`, with what only `other` says put in at the place, and under the heading, where `other` has it.
pub(crate) fn merged(base: &str, other: &str) -> String {
    let [base, other] = [base, other].map(|text| format!("{}\n", text.trim_end()));
    let (base, other) = (units(&base), units(&other));
    let mut places: HashMap<_, VecDeque<_>> = HashMap::new();
    for (at, unit) in base.iter().enumerate().filter(|(_, unit)| unit.role != Role::Filler) {
        places.entry(unit.text.trim()).or_default().push_back(at);
    }
    let end_of_section =
        |from: usize| from + base[from..].iter().take_while(|unit| !starts_section(unit)).count();
    // What goes before each unit of `base`, and after the last.
    let mut added = vec![String::new(); base.len() + 1];
    // Each copy has a title of its own, such as its file's name.
    let mut next = usize::from(base.first().is_some_and(is_title));
    let title = usize::from(next == 1 && other.first().is_some_and(is_title));
    // The section of `base` that the lines of `other` are in, if it has that section.
    let mut section = Some(0..end_of_section(next));
    let (mut headings, mut is_after_blank) = (Vec::<&Unit>::new(), false);
    for unit in &other[title..] {
        let unused = places.get_mut(unit.text.trim());
        let in_section = |places: &VecDeque<usize>| {
            places.iter().position(|place| section.as_ref().is_some_and(|range| range.contains(place)))
        };
        match (unused.and_then(|places| places.remove(in_section(places).unwrap_or_default())), unit.role) {
            (Some(place), _) if starts_section(unit) => {
                (next, section) = (place + 1, Some(place..end_of_section(place + 1)));
                headings.clear();
            }
            (Some(place), _) if section.as_ref().is_some_and(|range| range.contains(&place)) => {
                next = place + 1
            }
            (Some(_), Role::Content) => {}
            (None, Role::Heading(level)) if starts_section(unit) => {
                if let Some(range) = section.take() {
                    next = (range.start..range.end)
                        .rfind(|&at| !base[at].text.trim().is_empty())
                        .map_or(next, |last| last + 1);
                }
                headings.retain(|open| matches!(open.role, Role::Heading(above) if above < level));
                headings.push(unit);
            }
            _ if unit.text.trim().is_empty() || (unit.role == Role::Filler && !headings.is_empty()) => {}
            _ => {
                let gap = if is_after_blank || !headings.is_empty() { "\n" } else { "" };
                added[next].extend(
                    headings.drain(..).flat_map(|heading| ["\n", heading.text]).chain([gap, unit.text]),
                );
            }
        }
        is_after_blank = unit.text.trim().is_empty();
    }
    if !added[0].is_empty() {
        added[0] = format!("{}\n", added[0].trim_start_matches('\n'));
    }
    let texts = base.iter().map(|unit| unit.text).chain([""]);
    added.iter().zip(texts).flat_map(|(added, text)| [added.as_str(), text]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "# CLAUDE.md\n\n## Build\n\n- Use pnpm.\n- Only here.\n\n```sh\npnpm i\n```\n";
    const SECOND: &str =
        "# AGENTS.md\n\n## Build\n\n- Use pnpm.\n- Only there.\n\n```sh\npnpm i\n```\n\n## New\n\nMore.";

    #[test]
    fn a_remainder_keeps_the_headings_of_its_lines() {
        let rest = remainder(SECOND, &[&Said::of(FIRST)]);
        assert_eq!(rest, "# AGENTS.md\n\n## Build\n\n- Only there.\n\n## New\n\nMore.\n");
        assert_eq!(remainder("# Other title\n- Use pnpm.\n", &[&Said::of(FIRST)]), "");
        let table = "| a | b |\n|---|---|\n| 1 | 2 |\n";
        assert_eq!(
            remainder(&format!("{table}| 3 | 4 |\n"), &[&Said::of(table)]),
            "| a | b |\n|---|---|\n| 3 | 4 |\n"
        );
    }

    #[test]
    fn a_merge_has_each_line_once_and_in_its_place() {
        let expected = "# CLAUDE.md\n\n## Build\n\n- Use pnpm.\n- Only there.\n- Only here.\n\n```sh\npnpm i\n```\n\n\
                        ## New\n\nMore.\n";
        assert_eq!(merged(FIRST, SECOND), expected);
        assert_eq!(merged(FIRST, FIRST), FIRST);
    }

    #[test]
    fn a_merge_keeps_each_line_under_its_heading() {
        let merge = merged("Top.\n\n## Web\n\n- Lint.\n", "Top.\n\n## Server\n\n- Lint.\n- Use sqlx.\n");
        assert_eq!(merge, "Top.\n\n## Server\n\n- Use sqlx.\n\n## Web\n\n- Lint.\n");
        assert_eq!(
            merged("## Old name\n\n- Lint.\n", "## New name\n\n- Lint.\n"),
            "## Old name\n\n- Lint.\n"
        );
    }

    #[test]
    fn a_merge_of_any_two_texts_says_what_both_say() {
        let lines =
            ["# A", "## B", "", "", "one", "- two", "three", "```\ncode\n```", "```\nother\n```", "four"];
        let mut random = fastrand::Rng::with_seed(20);
        for _ in 0..300 {
            let mut text =
                || (0..random.usize(1..9)).map(|_| lines[random.usize(..lines.len())]).collect::<Vec<_>>();
            let (base, other) = (text().join("\n\n"), text().join("\n\n"));
            let all = Said::of(&merged(&base, &other));
            assert!(all.covers(&Said::of(&base)) && all.covers(&Said::of(&other)), "{base:?} {other:?}");
        }
    }

    #[test]
    fn one_common_line_does_not_make_a_copy() {
        let long = |word: &str| {
            (0..9).fold("Be brief.\n".to_owned(), |text, at| format!("{text}{word} rule {at}.\n"))
        };
        assert!(!Said::of(&long("One")).overlaps(&Said::of(&long("Another"))));
        assert!(Said::of(FIRST).overlaps(&Said::of(SECOND)));
    }
}
