//! The files that a command line has put secrets in so far. They are not on the disk yet, so git cannot list them.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::archives::secrets_below;
use super::{Secret, printers};
use crate::hooks::Verdict;
use crate::hooks::case::Case;
use crate::hooks::shell::{Command, Output, fits, listed};
use crate::hooks::writes::{self, WriteMode};

#[derive(Default)]
pub(super) struct Copies {
    pub files: BTreeMap<Utf8PathBuf, Secret>,
    /// Each copied folder with its copy. They are looked into only before a commit.
    pub folders: Vec<(Utf8PathBuf, Utf8PathBuf)>,
}

impl Copies {
    /// Drops the copies that the command removes, moves away or blanks.
    pub fn forget(&mut self, command: &Command) {
        if self.files.is_empty() && self.folders.is_empty() {
            return;
        }
        let gone: Vec<Utf8PathBuf> = match command.program.as_str() {
            "rm" | "unlink" => command.args("").texts().map(|name| command.path(name)).collect(),
            "mv" => writes::copied_by(command).into_iter().map(|(from, _)| from).collect(),
            _ if printers::blanks_values(command) => {
                let edited =
                    writes::written_by(command).into_iter().filter(|(_, how)| *how == WriteMode::Edit);
                edited.map(|(file, _)| file).collect()
            }
            _ => return,
        };
        self.files.retain(|file, _| !gone.iter().any(|pattern| covers(pattern, file)));
        self.folders.retain(|(_, copy)| !gone.iter().any(|pattern| covers(pattern, copy)));
    }

    /// The objection to a `git add` or `git commit` that would take one of the copies.
    pub fn committed(&self, case: &Case) -> Option<Verdict> {
        let command = case.command;
        if command.program != "git" || (self.files.is_empty() && self.folders.is_empty()) {
            return None;
        }
        let mut rows =
            ["add-secrets", "commit-secrets"].into_iter().filter_map(|name| case.rules.named(name));
        let row = rows.find(|row| command.forms().any(|form| form.fits(row)))?;
        let (root, args) = (case.checkout()?, command.args(row.clause("valued")));
        let mut wanted: Vec<Utf8PathBuf> = (args.texts().skip(1))
            .filter(|name| *name == ":/" || !name.starts_with(':'))
            .map(
                |name| if name == ":/" || name.contains("${") { root.to_owned() } else { command.path(name) },
            )
            .collect();
        if wanted.is_empty() && args.has("-A -a --all -u --update") {
            wanted.push(root.to_owned());
        }
        let is_left_out = |file: &Utf8Path| {
            let mut excluded = args.texts().filter_map(|name| {
                [":!", ":^", ":(exclude)"].iter().find_map(|magic| name.strip_prefix(magic))
            });
            excluded.any(|name| covers(&command.path(name), file))
        };
        let is_wanted = |file: &Utf8Path| {
            file.starts_with(root) && wanted.iter().any(|pattern| covers(pattern, file)) && !is_left_out(file)
        };
        let is_taken = |file: &Utf8PathBuf| {
            let is_ignored = || {
                is_newly_ignored(case, file)
                    || case.git.output(root, &["check-ignore", "-q", "--", file.as_str()]).is_some()
            };
            if command.starts_with("git commit") || args.has("-u --update") {
                case.git.tracks(file)
            } else {
                args.has("-f --force") || !is_ignored()
            }
        };
        let files = self
            .files
            .iter()
            .filter(|(file, secret)| is_wanted(file) && (*secret).clone().settled().is_some());
        let in_folders =
            self.folders.iter().filter(|(_, copy)| copy.starts_with(root)).flat_map(|(from, copy)| {
                secrets_below(from).filter_map(move |file| Some(copy.join(file.strip_prefix(from).ok()?)))
            });
        let mut all = files.map(|(file, _)| file.clone()).chain(in_folders.filter(|file| is_wanted(file)));
        Some(Verdict::by(row, &case.display_path(&all.find(is_taken)?)))
    }
}

/// Whether a path or pattern stands for `file` or a folder above it.
fn covers(pattern: &Utf8Path, file: &Utf8Path) -> bool {
    file.ancestors().any(|path| path == pattern || fits(pattern.as_str(), path.as_str()))
}

/// Whether the command line has added the file to a `.gitignore`.
fn is_newly_ignored(case: &Case, file: &Utf8Path) -> bool {
    case.earlier.iter().any(|command| {
        let Output::File(list) = &command.stdout else { return false };
        let Some(inside) = file.strip_prefix(crate::base::paths::parent(list)).ok() else { return false };
        let words = command.args.iter().filter(|_| listed("echo printf", &command.program));
        let texts = words.map(|word| word.text.as_str()).chain(command.input.as_deref());
        let mut patterns = texts.flat_map(|text| text.split("\\n")).flat_map(str::lines);
        list.ends_with(".gitignore")
            && patterns.any(|pattern| {
                let pattern = pattern.trim().trim_matches('/');
                fits(pattern, inside.as_str()) || inside.iter().any(|name| fits(pattern, name))
            })
    })
}
