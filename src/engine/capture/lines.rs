//! Maps an edit of a rendered text back to the sources whose lines are in it.

use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::base::digest::plain_text;

pub(super) struct SourceFile {
    /// As it is saved. Empty for an overlay that does not exist yet.
    pub text: String,
    pub is_editable: bool,
}

/// Why an edit has no clear way back. Lines count from 1, in the edited text.
#[derive(Debug, PartialEq)]
pub(super) enum Unclear {
    /// ctrl made that line: it is in no source as it stands.
    Generated(usize),
    Straddles(usize),
    /// The index of a source that is not the user's.
    Foreign(usize),
}

/// A source, and a line in it.
type At = (usize, usize);

/// For each line of a source, and for its end: what goes before it, and whether it goes itself.
type LineEdits<'a> = Vec<(Vec<&'a str>, bool)>;

/// Each source's new text; `None` for one that stays.
pub(super) fn map_back(
    sources: &[SourceFile],
    rendered: &str,
    edited: &str,
) -> Result<Vec<Option<String>>, Unclear> {
    let (rendered, edited) = (plain_text(rendered), plain_text(edited));
    let (rendered, edited): (Vec<_>, Vec<_>) = (rendered.lines().collect(), edited.lines().collect());
    let origins = origins(sources, &rendered);
    let mut edits: Vec<LineEdits> =
        sources.iter().map(|source| vec![(Vec::new(), false); source.text.lines().count() + 1]).collect();
    for op in capture_diff_slices(Algorithm::Patience, &rendered, &edited) {
        if matches!(op, DiffOp::Equal { .. }) {
            continue;
        }
        let (old, new, line) = (op.old_range(), &edited[op.new_range()], op.new_range().start + 1);
        if old.clone().any(|at| origins[at].is_none() && !rendered[at].trim().is_empty()) {
            return Err(Unclear::Generated(line));
        }
        let removed: Vec<At> = origins[old.clone()].iter().flatten().copied().collect();
        for &(source, at) in &removed {
            edits[source][at].1 = true;
        }
        if new.is_empty() {
            continue;
        }
        let (source, at) = match removed.first() {
            Some(first) if removed.iter().any(|other| other.0 != first.0) => {
                return Err(Unclear::Straddles(line));
            }
            Some(first) => *first,
            None => insertion_point(sources, &origins, old.start, old.end).ok_or(Unclear::Generated(line))?,
        };
        edits[source][at].0.extend(new);
    }
    let rewrite = |(index, (source, edits)): (usize, (&SourceFile, LineEdits))| match edits
        .iter()
        .any(|(added, goes)| *goes || !added.is_empty())
    {
        false => Ok(None),
        true if source.is_editable => Ok(Some(rewritten(&source.text, &edits))),
        true => Err(Unclear::Foreign(index)),
    };
    sources.iter().zip(edits).enumerate().map(rewrite).collect()
}

/// `base` with the edits of both versions. `None` if two different edits overlap or touch.
pub(super) fn merged(base: &str, versions: [&str; 2]) -> Option<String> {
    let base: Vec<_> = base.split_inclusive('\n').collect();
    let mut edits = Vec::new();
    for version in versions {
        let lines: Vec<_> = version.split_inclusive('\n').collect();
        let mut at = 0;
        for op in capture_diff_slices(Algorithm::Patience, &base, &lines) {
            let end = at + op.old_range().len();
            if !matches!(op, DiffOp::Equal { .. }) {
                edits.push((at, end, lines[op.new_range()].concat()));
            }
            at = end;
        }
    }
    edits.sort();
    edits.dedup();
    if edits.windows(2).any(|pair| pair[1].0 <= pair[0].1) {
        return None;
    }
    let (mut text, mut at) = (String::new(), 0);
    for (start, end, new) in edits {
        text += &base[at..start].concat();
        text += &new;
        at = end;
    }
    text += &base[at..].concat();
    Some(text)
}

/// Where each rendered line came from.
fn origins(sources: &[SourceFile], rendered: &[&str]) -> Vec<Option<At>> {
    let numbered = sources.iter().enumerate().flat_map(|(index, source)| {
        source
            .text
            .trim_start_matches('\u{feff}')
            .lines()
            .enumerate()
            .map(move |(at, line)| ((index, at), unquoted(line)))
    });
    let (places, lines): (Vec<At>, Vec<_>) = numbered.unzip();
    let mut origins = vec![None; rendered.len()];
    let rendered: Vec<_> = rendered.iter().map(|line| unquoted(line)).collect();
    for op in capture_diff_slices(Algorithm::Patience, &lines, &rendered) {
        if matches!(op, DiffOp::Equal { .. }) {
            op.new_range().zip(op.old_range()).for_each(|(line, from)| origins[line] = Some(places[from]));
        }
    }
    origins
}

/// Splits a frontmatter line for comparison without quotes, since rendering may change only those.
fn unquoted(line: &str) -> (&str, &str) {
    line.split_once(": ").map_or((line, ""), |(key, value)| (key, value.trim_matches(['"', '\''])))
}

/// Where new lines go that stand in the place of the rendered lines `start..end`, none of which is a source's.
fn insertion_point(sources: &[SourceFile], origins: &[Option<At>], start: usize, end: usize) -> Option<At> {
    let previous = start.checked_sub(1).and_then(|line| origins[line]).map(|(source, at)| (source, at + 1));
    let next = origins.get(end).copied().flatten();
    // At the very end, the last source takes them: that is the overlay, if there is one.
    let last = sources
        .last()
        .filter(|_| end == origins.len())
        .map(|last| (sources.len() - 1, last.text.lines().count()));
    let mut candidates = [previous, next, last].into_iter().flatten();
    candidates.clone().find(|(source, _)| sources[*source].is_editable).or(candidates.next())
}

/// Applies the edits to `text`, and keeps its BOM and line endings.
fn rewritten(text: &str, edits: &[(Vec<&str>, bool)]) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let body = text.trim_start_matches('\u{feff}');
    let mut out = String::new();
    for ((added, goes), line) in edits.iter().zip(body.split_inclusive('\n').chain([""])) {
        if !added.is_empty() && !out.is_empty() && !out.ends_with('\n') {
            out += newline;
        }
        out.extend(added.iter().flat_map(|added| [added, newline]));
        out += if *goes { "" } else { line };
    }
    [&text[..text.len() - body.len()], &out].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RENDERED: &str = "a\nb\n\nc\nd\n\nmade by ctrl\n";

    fn back(edited: &str) -> Result<Vec<Option<String>>, Unclear> {
        let sources = [("\u{feff}a\r\nb", true), ("c\nd\n", false), ("", true)];
        map_back(
            &sources.map(|(text, is_editable)| SourceFile { text: text.into(), is_editable }),
            RENDERED,
            edited,
        )
    }

    #[test]
    fn each_edit_goes_to_its_source_in_that_source_s_style() {
        let expected = [Some("\u{feff}A\r\nb\r\nnew\r\n".to_owned()), None, Some("last\n".to_owned())];
        assert_eq!(back("A\nb\nnew\n\nc\nd\n\nmade by ctrl\nlast\n").unwrap(), expected);
    }

    #[test]
    fn an_unclear_way_back_is_named() {
        assert_eq!(back("a\nb\n\nc\nd\n\nchanged\n"), Err(Unclear::Generated(7)));
        assert_eq!(back("a\nboth\nd\n\nmade by ctrl\n"), Err(Unclear::Straddles(2)));
        assert_eq!(back("a\nb\n\nc\nD\n\nmade by ctrl\n"), Err(Unclear::Foreign(1)));
    }
}
