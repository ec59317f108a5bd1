//! The difference between two sides of a change, as lines.

use similar::{ChangeTag, TextDiff};

use crate::base::digest::{is_binary, plain_text};
use crate::base::limits;
use crate::base::redact::Redactor;
use crate::base::style::{ACCENT, BAD, FAINT, GOOD, count, paint};
use crate::engine::plan::Side;

const CONTEXT_LINES: usize = 3;

/// The text to compare for one side, or `None` if it has none.
fn text(side: &Side) -> Option<String> {
    match side {
        Side::File { data, .. } => {
            let bytes = data.read(limits::DIFF_BYTES).ok().filter(|bytes| !is_binary(bytes))?;
            String::from_utf8(bytes).ok().filter(|text| text.len() as u64 <= limits::DIFF_BYTES)
        }
        Side::Text(text) => Some(text.clone()),
        _ => Some(String::new()),
    }
}

fn mode(side: &Side) -> Option<u32> {
    match side {
        Side::File { mode, .. } => Some(*mode),
        _ => None,
    }
}

/// A unified diff, masked and styled. A private file's has no context.
pub(super) fn lines(before: &Side, after: &Side, is_private: bool, redactor: &Redactor) -> Vec<String> {
    let mut lines = Vec::new();
    if let (Some(old), Some(new)) = (mode(before), mode(after))
        && old != new
    {
        lines.push(paint(FAINT, format_args!("mode {old:o} → {new:o}")));
    }
    let (Some(old), Some(new)) = (text(before), text(after)) else {
        lines.push(paint(FAINT, "(no diff: binary, too large or no longer stored)"));
        return lines;
    };
    let differs = old != new;
    let (old, new) = (plain_text(&old), plain_text(&new));
    if differs && old == new {
        lines.push(paint(FAINT, "(only line endings or a BOM differ)"));
    }
    let is_private = is_private || [before, after].into_iter().filter_map(mode).any(|mode| mode & 0o077 == 0);
    // Whole texts are masked, since a secret may span lines; the diff is of the real ones.
    let masked = [redactor.text(&old), redactor.text(&new)];
    let [old_lines, new_lines] = [0, 1].map(|side| masked[side].split_inclusive('\n').collect::<Vec<_>>());
    let (old, new): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_slices(&old, &new);
    for hunk in diff.unified_diff().context_radius(if is_private { 0 } else { CONTEXT_LINES }).iter_hunks() {
        if !old.is_empty() && !new.is_empty() {
            lines.push(paint(ACCENT, hunk.header()));
        }
        for change in hunk.iter_changes() {
            let (style, sign, line) = match change.tag() {
                ChangeTag::Insert => (GOOD, '+', change.new_index().and_then(|at| new_lines.get(at))),
                ChangeTag::Delete => (BAD, '-', change.old_index().and_then(|at| old_lines.get(at))),
                ChangeTag::Equal => (FAINT, ' ', change.old_index().and_then(|at| old_lines.get(at))),
            };
            let line = line.copied().unwrap_or_default();
            lines.push(paint(style, format_args!("{sign}{}", line.trim_end_matches('\n'))));
            if !line.ends_with('\n') && !old.is_empty() && !new.is_empty() && change.tag() != ChangeTag::Equal
            {
                lines.push(paint(FAINT, "\\ No newline at end of file"));
            }
        }
    }
    lines
}

/// Cuts `lines` to about `most`, and says how many are left out.
pub(super) fn abridge(mut lines: Vec<String>, most: usize) -> Vec<String> {
    if lines.len() > most.saturating_add(1) {
        let rest = lines.split_off(most).len();
        lines.push(paint(FAINT, format_args!("… {} (--verbose shows all)", count(rest, "more line"))));
    }
    lines
}
