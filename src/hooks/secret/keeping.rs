//! Keeps files of secrets from being overwritten or committed.

use camino::Utf8Path;

use super::files::{Content, holds_secrets};
use super::selection::{Pattern, Syntax};
use crate::base::redact;
use crate::hooks::case::Case;
use crate::hooks::git::some_of;
use crate::hooks::shell::{Args, Command, is_pattern};
use crate::hooks::state::{Change, Git};
use crate::hooks::writes::{self, WriteMode};

/// Whether replacing the file would lose what is kept nowhere else.
pub(super) fn is_irreplaceable(file: &Utf8Path, git: &Git) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
        && (holds_secrets(file) || (redact::is_credential_file(file) && git.ignores(file)))
        && !git.tracks(file)
}

pub(super) fn overwritten(case: &Case) -> Option<String> {
    let loses = |(file, mode): &(camino::Utf8PathBuf, WriteMode)| match mode {
        _ if case.command.remote.is_some() || file.starts_with("/dev") => false,
        WriteMode::Replace => {
            is_irreplaceable(file, case.git) && !writes::is_provided_for(file, case.earlier)
        }
        WriteMode::Edit => {
            redact::is_credential_file(file) && wipes_secret(case.command, file) && !case.git.tracks(file)
        }
        WriteMode::Create | WriteMode::Append => false,
    };
    writes::written_by(case.command).into_iter().find(loses).map(|(file, _)| case.display_path(&file))
}

/// Whether a `sed -i` would delete a secret's line or replace its value.
fn wipes_secret(command: &Command, file: &Utf8Path) -> bool {
    let args = command.args("-e --expression -f");
    let Some(content) = Content::of(file) else { return false };
    let first = args.texts().find(|text| !text.is_empty()).filter(|_| !args.has("-e --expression"));
    let syntax =
        if args.has("-E -r") || command.program == "perl" { Syntax::Extended } else { Syntax::Basic };
    let wipes = |script: &str| {
        let mut letters = script.strip_prefix('s').unwrap_or(script).chars();
        let Some(delimiter) = letters.next().filter(char::is_ascii_punctuation) else {
            return script.ends_with('d');
        };
        let (pattern, rest) = letters.as_str().split_once(delimiter).unwrap_or_default();
        let takes_value =
            if script.starts_with('s') { pattern.contains(".*") && !rest.contains('&') } else { rest == "d" };
        let pattern = Pattern::new(&[pattern], syntax, false, (0, 0));
        takes_value && content.lines().any(|line| line.is_secret && pattern.matches(line.text))
    };
    args.values("-e --expression").chain(first).flat_map(|script| script.split(';')).map(str::trim).any(wipes)
}

/// The files of secrets that the command names outright.
fn named(case: &Case, args: &Args) -> Option<String> {
    let mut files = args
        .texts()
        .skip(1)
        .filter(|name| !is_pattern(name) && !name.starts_with(':'))
        .map(|name| case.command.path(name));
    files
        .find(|file| !file.is_dir() && holds_secrets(file) && (file.exists() || !case.git.tracks(file)))
        .map(|file| case.display_path(&file))
}

fn listed_by_git(
    case: &Case,
    extent: &[&str],
    pathspecs: &[&str],
    is_taken: impl Fn(Change) -> bool,
) -> Option<String> {
    case.checkout()?;
    let entries = case.git.status(&case.command.dir, extent, pathspecs)?;
    let taken = entries
        .iter()
        .filter(|entry| is_taken(entry.change) && entry.path.exists() && holds_secrets(&entry.path));
    some_of(case, &taken.map(|entry| &*entry.path).collect::<Vec<_>>())
}

pub(super) fn added(case: &Case, args: &Args) -> Option<String> {
    let pathspecs: Vec<&str> =
        args.texts().skip(1).map(|name| if name.contains("${") { "." } else { name }).collect();
    let extent: &[&str] = match () {
        () if args.has("-u --update") => &["-uno"],
        () if args.has("-f --force") => &["-uall", "--ignored=matching"],
        () => &["-uall"],
    };
    named(case, args).or_else(|| listed_by_git(case, extent, &pathspecs, |_| true))
}

pub(super) fn committed(case: &Case, args: &Args) -> Option<String> {
    let unstages = case.earlier.iter().any(|earlier| earlier.starts_with("git rm|reset|restore"));
    let is_taken = |change| args.has("-a --all") || matches!(change, Change::Edited { is_staged: true, .. });
    named(case, args).or_else(|| listed_by_git(case, &["-uno"], &[], |change| !unstages && is_taken(change)))
}
