//! Checks on where secrets are kept.

use std::time::Duration;

use camino::Utf8Path;

use super::{Findings, Subject};
use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::{codes, platform, redact};
use crate::services::github::{App, Timeouts};
use crate::services::secrets::encrypted::{ENCRYPTED_FILE, Encrypted};
use crate::services::secrets::{self, FOLDER, SECRETS_FILE, SETTINGS_FILE};

/// Under the home: where other tools keep a login. A client names its own in its file.
const LOGIN_FILES: &[&str] = &[".config/gh/hosts.yml", ".git-credentials", ".netrc"];
/// These hold settings, and are private only if they also hold a token.
const MAYBE_LOGIN_FILES: &[&str] = &[".npmrc", ".pypirc"];

pub(super) fn files(subject: &Subject) -> Result<Findings> {
    let folder = subject.dotfiles.join(FOLDER);
    let unopened = unopened(subject)?;
    if !folder.exists() {
        return Ok(unopened.map(|finding| vec![finding]));
    }
    let secrets = subject.secrets()?;
    let mut findings: Vec<_> = secrets.problems().chain(unopened).collect();
    findings.extend(secrets::settings(subject.machine, &subject.dotfiles).1);
    findings.extend(secrets.misplaced().iter().map(|name| {
        Diagnostic::error(
            codes::DOCTOR_MISPLACED_SECRET,
            format!("{SETTINGS_FILE} shows {name} to every agent"),
        )
        .hint(format!("move it to {SECRETS_FILE}"))
    }));
    let legacy = folder.join(".env");
    if legacy.is_file() {
        let message = format!("{} is not read", subject.machine.abbreviate(&legacy));
        let hint = format!("move its credentials to {SECRETS_FILE} and the rest to {SETTINGS_FILE}");
        findings.push(Diagnostic::warning(codes::DOCTOR_LEGACY_ENV, message).hint(hint));
    }
    Ok(Some(findings))
}

fn unopened(subject: &Subject) -> Result<Option<Diagnostic>> {
    let encrypted = Encrypted::new(subject.machine, &subject.dotfiles, &[], None)?;
    let message = format!("this machine has not opened {ENCRYPTED_FILE}, and may lack the secrets in it");
    let finding =
        Diagnostic::warning(codes::DOCTOR_UNOPENED_SECRETS, message).hint("run `ctrl secrets decrypt`");
    Ok((encrypted.exists() && !encrypted.was_opened()).then_some(finding))
}

pub(super) fn exported(subject: &Subject) -> Result<Findings> {
    // An unattended run starts under `secrets run`, and its agent does not get that environment.
    let severity = if subject.is_unattended { Severity::Warning } else { Severity::Error };
    let finding = |name: &&str| {
        let message = format!("{name} is exported, so any agent started from this shell can read it");
        let hint =
            format!("stop exporting it: keep it in {FOLDER}/{SECRETS_FILE} and use `ctrl secrets run`");
        Diagnostic { severity, ..Diagnostic::error(codes::DOCTOR_EXPORTED_SECRET, message).hint(hint) }
    };
    Ok(Some(subject.secrets()?.exported().iter().map(finding).collect()))
}

pub(super) fn modes(subject: &Subject) -> Result<Findings> {
    let machine = subject.machine;
    let folder = subject.dotfiles.join(FOLDER);
    let keys = folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
    let mut private = vec![folder.join(SECRETS_FILE), machine.state_folder()];
    private.extend(keys.filter(|path| matches!(path.extension(), Some("pem" | "key"))));
    private.extend(
        subject
            .clients
            .iter()
            .flat_map(|client| client.logins.iter().flat_map(|file| subject.locate_for(client, file))),
    );
    private.extend(LOGIN_FILES.iter().map(|rest| machine.in_home(rest)));
    private.extend(
        MAYBE_LOGIN_FILES.iter().map(|rest| machine.in_home(rest)).filter(|path| holds_secret(subject, path)),
    );
    let loose = private.iter().filter_map(|path| secrets::loose_mode(machine, path));
    Ok(platform::HAS_MODES
        .then(|| loose.map(|finding| Diagnostic { severity: Severity::Error, ..finding }).collect()))
}

fn holds_secret(subject: &Subject, path: &Utf8Path) -> bool {
    subject.read(path).is_ok_and(|text| !redact::secret_lines(&text).is_empty())
}

pub(super) fn unattended(subject: &Subject) -> Result<Findings> {
    if !subject.is_unattended {
        return Ok(None);
    }
    let secrets = subject.secrets()?;
    let personal = secrets.personal_tokens().into_iter().map(|(name, place)| {
        Diagnostic::error(
            codes::DOCTOR_PERSONAL_TOKEN,
            format!("{name} in {place} is a personal GitHub token"),
        )
        .hint("remove it; an unattended agent works with a GitHub App's short-lived tokens only")
    });
    let mut findings: Vec<_> = personal.collect();
    // Nothing is sent: `ctrl verify-token` does that.
    let timeouts = Timeouts { timeout: Duration::ZERO, waiting: Duration::ZERO };
    match App::configured(&secrets, subject.machine.now, timeouts) {
        Ok(Some(_)) => {}
        Ok(None) => findings.push(Diagnostic { severity: Severity::Warning, ..App::not_configured() }),
        Err(problem) => findings.push(problem),
    }
    Ok(Some(findings))
}
