//! Finds the secrets that git tracks, or is about to.

use camino::Utf8Path;
use rayon::prelude::*;

use super::{Findings, Subject};
use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::redact::{self, Suspicion};
use crate::base::{codes, git, paths};
use crate::clients::{Kind, client_folder};
use crate::services::secrets::{self, SECRETS_FILE, file_scan};

/// The largest file to scan, unless it is part of an agent's setup. Larger ones are data.
const MOST_BYTES: u64 = 1 << 20;
/// Below a folder or in a file named so, made-up tokens are usual.
const SAMPLE_WORDS: [&str; 14] = [
    "doc",
    "docs",
    "example",
    "examples",
    "fixture",
    "fixtures",
    "mock",
    "mocks",
    "sample",
    "snapshots",
    "spec",
    "test",
    "testdata",
    "tests",
];

/// What a tracked file is, which decides how much a find in it means.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// A client reads it, or people keep credentials in such files.
    Setup,
    Sample,
    Other,
}

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let dotfiles = git::root_of(&subject.dotfiles).filter(|_| !subject.in_ci && subject.dotfiles.exists());
    let mut checkouts: Vec<_> = git::root_of(&subject.machine.cwd).into_iter().chain(dotfiles).collect();
    checkouts.dedup();
    let findings =
        checkouts.iter().map(|checkout| check_in(subject, checkout)).collect::<Result<Vec<_>>>()?;
    Ok((!checkouts.is_empty()).then(|| findings.concat()))
}

/// Whether a file is secret whatever it holds. Other files of credentials, such as `.env`, are often
/// committed with harmless values.
fn is_secret_by_name(path: &Utf8Path) -> bool {
    path.ends_with(SECRETS_FILE)
        || path.ends_with("secrets/.env")
        || path.as_str().ends_with(".private-key.pem")
}

/// The first part of each path that a client reads in a project, such as `.claude` and `AGENTS.md`.
fn client_places(subject: &Subject) -> Vec<String> {
    let paths =
        subject.clients.iter().flat_map(|client| Kind::all().flat_map(|kind| client.paths(kind, true)));
    paths.map(|(_, written)| client_folder(written).to_owned()).collect()
}

fn class_of(path: &Utf8Path, places: &[String]) -> Class {
    let mut words = path.as_str().split(|c: char| !c.is_ascii_alphanumeric());
    let is_clients = |part: &str| places.iter().any(|place| place == part);
    if path.iter().next().is_some_and(is_clients) {
        Class::Setup
    } else if words.any(|word| SAMPLE_WORDS.contains(&word.to_ascii_lowercase().as_str())) {
        Class::Sample
    } else if path.iter().any(is_clients)
        || path.extension() == Some("kdl")
        || redact::is_credential_file(path)
        || redact::may_hold_credentials(path)
    {
        Class::Setup
    } else {
        Class::Other
    }
}

fn check_in(subject: &Subject, checkout: &Utf8Path) -> Result<Vec<Diagnostic>> {
    let list = |flags: &[&str]| -> Result<Vec<String>> {
        let listing = git::output(subject.machine, checkout, &[&["ls-files", "-z"], flags].concat())?;
        let mut names: Vec<_> = listing.split_terminator('\0').map(str::to_owned).collect();
        names.dedup();
        Ok(names)
    };
    let spell = |path: &str| subject.machine.abbreviate(&checkout.join(path));
    let known =
        if subject.in_ci { Vec::new() } else { secrets::values_in(subject.machine, &subject.dotfiles) };
    // A user's name or a host may be kept among the secrets, and be in many a project with reason.
    let known: Vec<_> = known.into_iter().filter(|value| redact::is_token_like(value)).collect();
    let (places, is_dotfiles) =
        (client_places(subject), checkout.join(crate::base::scope::HOME_MANIFEST).exists());
    let finding = |name: &String| {
        let class = match class_of(name.as_ref(), &places) {
            Class::Other if is_dotfiles => Class::Setup,
            class => class,
        };
        let (severity, why) = judge(checkout, name.as_ref(), class, &known)?;
        let quoted = shlex::try_quote(name).unwrap_or_default();
        let remedy = match redact::is_credential_file(name.as_ref()) {
            true => format!("run `git rm --cached -- {quoted}` there and ignore it"),
            false => "put a reference such as ${NAME} in its place".to_owned(),
        };
        let finding =
            Diagnostic::error(codes::DOCTOR_TRACKED_SECRET, format!("git tracks {}{why}", spell(name)));
        Some(Diagnostic {
            severity,
            ..finding.hint(format!("{remedy}; if it was pushed, replace its secrets"))
        })
    };
    let mut findings: Vec<_> = list(&[])?.par_iter().filter_map(finding).collect();
    let untracked = list(&["--others", "--exclude-standard"])?;
    findings.extend(untracked.iter().filter(|name| is_secret_by_name(name.as_ref())).map(|name| {
        Diagnostic::error(codes::DOCTOR_UNIGNORED_SECRET, format!("git does not ignore {}", spell(name)))
            .hint("add it to .gitignore before `git add` finds it")
    }));
    Ok(findings)
}

/// Judges one tracked file. A password only warns, since it is often that of a local test database.
fn judge(checkout: &Utf8Path, name: &Utf8Path, class: Class, known: &[String]) -> Option<(Severity, String)> {
    if is_secret_by_name(name) {
        return Some((Severity::Error, String::new()));
    }
    // Git keeps a link, and not what it leads to.
    let path = Some(checkout.join(name)).filter(|path| !path.is_symlink())?;
    let limit = if class == Class::Setup { crate::base::limits::TEXT_BYTES } else { MOST_BYTES };
    let bytes = paths::read_limited(&path, limit).ok()??;
    let sure = |line| (Severity::Error, format!(", which holds a token or key on line {line}"));
    if class != Class::Setup {
        return file_scan::issued_token_line(&bytes, known, class == Class::Other).map(sure);
    }
    let found = file_scan::in_content(name, &bytes, known);
    let first = |least| found.iter().find(|(_, suspicion)| *suspicion >= least).map(|(line, _)| *line);
    let likely = |line| (Severity::Warning, format!(", which seems to hold a secret on line {line}"));
    first(Suspicion::Sure).map(sure).or_else(|| first(Suspicion::Likely).map(likely))
}
