//! What ctrl reads from the source files itself.

use camino::Utf8Path;

use super::change::Change;
use super::policy::Configured;
use super::row::Finding;
use super::rules::Measure;
use crate::base::diagnostic::Result;
use crate::base::digest::{self, Digest};
use crate::base::{limits, paths};
use crate::services::checks::Language;

/// A path from the root; `.` for the root itself.
pub(super) fn name(path: &Utf8Path, root: &Utf8Path) -> String {
    match paths::below(path, root) {
        Some("") => ".".to_owned(),
        name => name.unwrap_or(path.as_str()).to_owned(),
    }
}

pub(super) fn read(file: &Utf8Path) -> Result<String> {
    let bytes = paths::read_limited(file, limits::TEXT_BYTES)?.unwrap_or_default();
    Ok(digest::plain_text(&String::from_utf8_lossy(&bytes)))
}

pub(super) fn fingerprint(rule: &str, file: &str, code: &str, line: &str) -> String {
    Digest::of_parts([rule, file, code].into_iter().chain(line.split_whitespace())).short()
}

/// What breaks a rule that needs no tool.
pub(super) fn findings(
    rule: &Configured,
    file: &Utf8Path,
    root: &Utf8Path,
    change: &Change,
) -> Result<Vec<Finding>> {
    let (text, name) = (read(file)?, name(file, root));
    let finding = |line, about: &str, message| Finding {
        file: Some(name.clone()),
        line,
        message,
        fingerprint: Some(fingerprint(rule.id, &name, "", about)),
        ..Finding::default()
    };
    if rule.rule.measure == Measure::FileSize {
        let size = text.lines().filter(|line| !line.trim().is_empty()).count() as u64;
        let too_long = (Some(size as f64) > rule.limit()).then(|| finding(None, "", format!("{size} lines")));
        return Ok(too_long.map(|finding| Finding { value: Some(size), ..finding }).into_iter().collect());
    }
    let markers = Language::of(file).map_or(&[][..], |language| language.suppressions);
    let suppresses = |line: &str| {
        let line = line.split_whitespace().collect::<String>().to_lowercase();
        markers.iter().any(|marker| {
            marker.strip_prefix('^').map_or_else(|| line.contains(marker), |start| line.starts_with(start))
        })
    };
    let new =
        (1..).zip(text.lines()).filter(|(number, line)| change.has_line(file, *number) && suppresses(line));
    Ok(new.map(|(number, line)| finding(Some(number), line, line.trim().to_owned())).collect())
}
