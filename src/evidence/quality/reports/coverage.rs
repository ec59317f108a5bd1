//! The formats that say which lines and branches were run.

use serde_json::Value;

use super::{Covered, items, number};

/// More than any real block spans.
const MOST_BLOCK_LINES: usize = 100_000;

type Files = Vec<(String, Covered)>;

pub(super) fn lcov(text: &str) -> Option<Files> {
    if !text.trim_end().ends_with("end_of_record") {
        return None;
    }
    let is_hit = |count: &str| Some(count != "-" && count.trim().parse::<f64>().ok()? > 0.0);
    let mut files = Files::new();
    for line in text.lines() {
        match line.trim().split_once(':') {
            Some(("SF", name)) => files.push((name.to_owned(), Covered::default())),
            Some(("DA", record)) => {
                let mut fields = record.split(',');
                let (line, count) = (fields.next()?, fields.next()?);
                *files.last_mut()?.1.lines.entry(line.parse().ok()?).or_default() |= is_hit(count)?;
            }
            Some(("BRDA", record)) => {
                let (line, rest) = record.split_once(',')?;
                let (name, count) = rest.rsplit_once(',')?;
                *files.last_mut()?.1.branches.entry((line.parse().ok()?, name.to_owned())).or_default() |=
                    is_hit(count)?;
            }
            _ => {}
        }
    }
    Some(files)
}

/// After the mode, `FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS COUNT` for each block.
pub(super) fn go(text: &str) -> Option<Files> {
    let mut files = Files::new();
    for block in text.strip_prefix("mode: ")?.lines().skip(1).filter(|line| !line.is_empty()) {
        let (name, record) = block.rsplit_once(':')?;
        let numbers: Vec<usize> =
            record.split(['.', ',', ' ']).map(|field| field.parse().ok()).collect::<Option<_>>()?;
        let [start, _, end, _, _, count] = numbers[..] else { return None };
        if files.last().is_none_or(|(last, _)| last != name) {
            files.push((name.to_owned(), Covered::default()));
        }
        for line in (start..=end).take(MOST_BLOCK_LINES) {
            *files.last_mut()?.1.lines.entry(line).or_default() |= count > 0;
        }
    }
    Some(files)
}

pub(super) fn istanbul(report: &Value) -> Option<Files> {
    let read = |(name, file): (&String, &Value)| {
        let mut covered = Covered::default();
        for (id, count) in file["s"].as_object()? {
            *covered.lines.entry(number(&file["statementMap"][id]["start"]["line"])).or_default() |=
                number(count) > 0;
        }
        for (id, counts) in file["b"].as_object()? {
            let line = number(&file["branchMap"][id]["loc"]["start"]["line"]);
            let arms = items(counts).enumerate();
            covered
                .branches
                .extend(arms.map(|(arm, count)| ((line, format!("{id},{arm}")), number(count) > 0)));
        }
        Some((name.clone(), covered))
    };
    report.as_object()?.iter().map(read).collect()
}

pub(super) fn coverage_py(report: &Value) -> Option<Files> {
    let read = |(name, file): (&String, &Value)| {
        let mut covered = Covered::default();
        for (kind, is_hit) in [("executed", true), ("missing", false)] {
            covered
                .lines
                .extend(file[format!("{kind}_lines")].as_array()?.iter().map(|line| (number(line), is_hit)));
            let jumps = items(&file[format!("{kind}_branches")]);
            covered.branches.extend(jumps.map(|jump| ((number(&jump[0]), jump[1].to_string()), is_hit)));
        }
        Some((name.clone(), covered))
    };
    report["files"].as_object()?.iter().map(read).collect()
}
