//! The files and lines that a check is about.

use std::collections::BTreeMap;
use std::ops::Range;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::Result;
use crate::base::git;
use crate::base::machine::Machine;
use crate::services::checks::project;

const EVERY_LINE: Range<usize> = 0..usize::MAX;

/// Paths are absolute. Some of the files may be deleted.
pub(super) struct Change {
    /// What it is compared with; `None` if everything counts as changed.
    pub base: Option<String>,
    /// The commit at which the branch left it.
    pub fork: Option<String>,
    pub files: BTreeMap<Utf8PathBuf, Vec<Range<usize>>>,
    /// For each file, where lines were only removed: the line before them.
    cuts: BTreeMap<Utf8PathBuf, Vec<usize>>,
}

impl Change {
    pub fn everything(files: &[Utf8PathBuf]) -> Self {
        Self {
            base: None,
            fork: None,
            cuts: BTreeMap::new(),
            files: files.iter().map(|file| (file.clone(), vec![EVERY_LINE])).collect(),
        }
    }

    /// All that the working tree has changed since its branch left `base`.
    pub fn since(machine: &Machine, root: &Utf8Path, base: Option<&str>) -> Result<Self> {
        let git = |args: &[&str]| git::output(machine, root, args);
        let (name, commit) = project::fork(machine, root, base)?;
        let diff = |options: &str| {
            let always =
                ["-c", "core.quotePath=false", "diff", "--relative", "--no-ext-diff", "--no-textconv"];
            git(&always
                .into_iter()
                .chain(options.split(' '))
                .chain([commit.as_str(), "--"])
                .collect::<Vec<_>>())
        };
        // Other markers keep a line of a file from looking like a header.
        let patch = diff(
            "--unified=0 --inter-hunk-context=0 --find-renames --ignore-cr-at-eol --no-color --dst-prefix=b/ \
             --output-indicator-new=> --output-indicator-old=<",
        )?;
        let mut added = added_lines(&patch);
        let (mut files, mut cuts) = (BTreeMap::new(), BTreeMap::new());
        let counts = diff("--numstat --no-renames -z")?;
        for (count, name) in counts.split_terminator('\0').filter_map(|entry| entry.split_once('\t')) {
            let name = name.split_once('\t').map_or(name, |(_, name)| name);
            // A `-diff` attribute is enough to keep a file's lines out of the patch.
            let is_binary = count == "-";
            let is_quoted_in_patch = name.contains(|c: char| c.is_ascii_control() || matches!(c, '"' | '\\'));
            let lines = if is_quoted_in_patch || is_binary {
                vec![EVERY_LINE]
            } else {
                added.remove(name).unwrap_or_default()
            };
            let (removed, lines): (Vec<_>, Vec<_>) = lines.into_iter().partition(Range::is_empty);
            cuts.insert(root.join(name), removed.iter().map(|range| range.start).collect());
            files.insert(root.join(name), lines);
        }
        files.extend(Self::everything(&listed(machine, root, &[])?).files);
        Ok(Self { base: Some(name.to_owned()), fork: Some(commit), files, cuts })
    }

    /// Whether the change has one of `lines` or a line next to them, or removed some there.
    pub fn borders(&self, file: &Utf8Path, lines: Range<usize>) -> bool {
        let before = lines.start.saturating_sub(1);
        (before..=lines.end).any(|line| self.has_line(file, line))
            || self
                .cuts
                .get(file)
                .is_some_and(|cuts| cuts.iter().any(|cut| (before..lines.end).contains(cut)))
    }

    pub fn has_line(&self, file: &Utf8Path, line: usize) -> bool {
        self.files.get(file).is_some_and(|ranges| {
            ranges
                .get(ranges.partition_point(|range| range.end <= line))
                .is_some_and(|range| range.contains(&line))
        })
    }
}

/// The untracked files that git does not ignore, and any that `more` asks for.
pub(super) fn listed(machine: &Machine, root: &Utf8Path, more: &[&str]) -> Result<Vec<Utf8PathBuf>> {
    let listing =
        git::output(machine, root, &[&["ls-files", "-z", "--others", "--exclude-standard"], more].concat())?;
    let mut files: Vec<_> = listing.split_terminator('\0').map(|name| root.join(name)).collect();
    files.retain(|file| file.symlink_metadata().is_ok_and(|found| found.is_file()));
    files.sort();
    files.dedup();
    Ok(files)
}

fn added_lines(patch: &str) -> BTreeMap<&str, Vec<Range<usize>>> {
    let hunk = |line: &str| {
        let new = line.strip_prefix("@@ ")?.split(' ').nth(1)?.strip_prefix('+')?;
        let (start, count) = new.split_once(',').unwrap_or((new, "1"));
        let start: usize = start.parse().ok()?;
        Some(start..start + count.parse::<usize>().ok()?)
    };
    let mut added: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut file = "";
    for line in patch.split('\n') {
        match line.strip_prefix("+++ ") {
            Some(name) => file = name.strip_prefix("b/").unwrap_or_default().trim_end_matches('\t'),
            None => added.entry(file).or_default().extend(hunk(line)),
        }
    }
    added
}
