//! Settings that a client would discard, often with no word and along with the deny rules beside them.

use camino::Utf8Path;

use super::reviews::unreviewed_hooks;
use super::{Findings, Subject};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::clients::formats::settings::Fault;
use crate::clients::upkeep::{SettingsFile, Syntax};
use crate::syntax::document::{Document, Format, Value};

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let mut findings: Findings = None;
    let files =
        subject.clients.iter().flat_map(|client| client.doctor.files.iter().map(move |file| (client, file)));
    for (client, settings) in files {
        for path in settings.paths.iter().flat_map(|written| subject.locate_for(client, written)) {
            let name = subject.machine.abbreviate(&path);
            let faults = faults_in(settings, subject, &path).into_iter().map(|fault| match fault {
                Fault::Invalid { what, fix } => {
                    let message = format!("{name}: {what}, so {}", settings.consequence);
                    Diagnostic::error(codes::DOCTOR_DISCARDED_SETTINGS, message).hint(fix)
                }
                Fault::Ignored { what, fix } => {
                    Diagnostic::warning(codes::DOCTOR_IGNORED_SETTING, format!("{name}: {what}")).hint(fix)
                }
            });
            findings.get_or_insert_default().extend(faults);
        }
    }
    let unreviewed = subject.clients.iter().filter_map(|client| unreviewed_hooks(client, subject));
    Ok(findings.map(|findings| findings.into_iter().chain(unreviewed).collect()))
}

fn faults_in(settings: &SettingsFile, subject: &Subject, path: &Utf8Path) -> Vec<Fault> {
    if settings.skips_links && path.is_symlink() {
        return vec![Fault::invalid(
            "it is a link",
            "make it a real file: declare it with `file`, not `link`",
        )];
    }
    let format =
        path.file_name().and_then(Format::from_file_name).filter(|_| settings.syntax != Syntax::Other);
    let Some(format) = format else { return Vec::new() };
    let text = match subject.read(path) {
        Ok(text) => text,
        Err(problem) => return vec![Fault::invalid(problem.message, "make it a readable UTF-8 file")],
    };
    let plain = text.trim_start_matches('\u{feff}').trim_end();
    let value = match settings.syntax {
        _ if plain.is_empty() => return Vec::new(),
        Syntax::StrictJson => serde_json::from_str(plain).map_err(|error| {
            Fault::invalid(
                format!("it is not strict JSON ({error})"),
                "remove comments and trailing commas, and repair the syntax",
            )
        }),
        _ => Document::parse(format, &text)
            .map(|document| document.value().clone())
            .map_err(|error| Fault::invalid(format!("it cannot be parsed ({error})"), "repair the syntax")),
    };
    match value {
        Ok(value @ Value::Object(_)) => settings.check.map(|check| check(&value)).unwrap_or_default(),
        Ok(_) => vec![Fault::invalid("it does not hold an object", "put the settings between { and }")],
        Err(fault) => vec![fault],
    }
}
