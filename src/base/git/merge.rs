//! The markers that git leaves in a file that it could not merge.

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Common,
    Ours,
    Base,
    Theirs,
}

/// The section that starts with this line, if it is the marker that may come next.
fn after(section: Section, line: &str) -> Option<Section> {
    let is_marker = |sign: char| {
        let rest = line.trim_start_matches('\u{feff}');
        let label = rest.trim_start_matches(sign);
        rest.len() - label.len() >= 7 && (label.trim().is_empty() || label.starts_with(' '))
    };
    match section {
        Section::Common if is_marker('<') => Some(Section::Ours),
        Section::Ours if is_marker('|') => Some(Section::Base),
        Section::Ours | Section::Base if line.trim_end() == "=======" => Some(Section::Theirs),
        Section::Theirs if is_marker('>') => Some(Section::Common),
        _ => None,
    }
}

fn may_conflict(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), b"<<<<<<<").is_some()
}

/// The text as each of the two branches has it, if it holds a conflict.
pub(crate) fn conflict_sides(text: &str) -> Option<[String; 2]> {
    if !may_conflict(text) {
        return None;
    }
    let ([mut ours, mut theirs], mut section, mut has_conflict) =
        (<[String; 2]>::default(), Section::Common, false);
    for line in text.split_inclusive('\n') {
        if let Some(next) = after(section, line) {
            has_conflict |= next == Section::Common;
            section = next;
            continue;
        }
        if matches!(section, Section::Common | Section::Ours) {
            ours += line;
        }
        if matches!(section, Section::Common | Section::Theirs) {
            theirs += line;
        }
    }
    (has_conflict && section == Section::Common).then_some([ours, theirs])
}

/// The line on which the first conflict starts. One in a fenced block of code is an example, and does not count.
pub(crate) fn conflict_line(text: &str) -> Option<usize> {
    if !may_conflict(text) {
        return None;
    }
    let (mut section, mut start, mut is_fenced) = (Section::Common, 0, false);
    for (number, line) in (1..).zip(text.lines()) {
        if section == Section::Common
            && ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence))
        {
            is_fenced = !is_fenced;
        }
        match after(section, line).filter(|_| !is_fenced) {
            Some(Section::Common) => return Some(start),
            Some(Section::Ours) => (section, start) = (Section::Ours, number),
            next => section = next.unwrap_or(section),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFLICT: &str = "a\n<<<<<<< HEAD\nb\n||||||| base\nc\n=======\nd\n>>>>>>> side\ne";

    #[test]
    fn both_sides_are_read_with_any_line_ending() {
        for newline in ["\n", "\r\n"] {
            let text = CONFLICT.replace('\n', newline);
            assert_eq!(
                conflict_sides(&text),
                Some(["a\nb\ne", "a\nd\ne"].map(|side| side.replace('\n', newline)))
            );
            assert_eq!(conflict_line(&text), Some(2));
        }
    }

    #[test]
    fn examples_and_underlined_headings_are_no_conflicts() {
        assert_eq!(conflict_line(&format!("```\n{CONFLICT}\n```\n")), None);
        assert_eq!(conflict_line(&format!("```\ncode\n```\n{CONFLICT}")), Some(5));
        assert_eq!(conflict_line("<<<<<<< starts one\nHeading\n=======\n"), None);
        assert_eq!(conflict_sides("<<<<<<< starts one\nHeading\n=======\n"), None);
    }
}
