//! Prints a reply.

use std::process::ExitCode;

use serde_json::{Map, Value};

use super::context::Globals;
use super::reply::{EXIT_ERROR, Reply};
use super::terminal;
use crate::base::diagnostic::Diagnostic;
use crate::base::redact::Redactor;
use crate::engine::report;

const JSON_VERSION: u64 = 1;
/// Nobody reads more, and each quotes its file, which has to be masked first.
const MOST_SHOWN: usize = 100;

pub(super) fn finish(mut reply: Reply, globals: &Globals, redactor: impl FnOnce() -> Redactor) -> ExitCode {
    let redactor = if reply.diagnostics.is_empty() { Redactor::default() } else { redactor() };
    let written = if globals.json {
        let mut document = Map::new();
        document.insert("version".to_owned(), JSON_VERSION.into());
        document.insert("ok".to_owned(), (reply.exit == 0).into());
        document.append(&mut reply.fields);
        let diagnostics =
            reply.diagnostics.iter().map(|problem| report::diagnostic::json(problem, &redactor));
        document.insert("diagnostics".to_owned(), diagnostics.collect());
        terminal::print_bytes(format!("{:#}\n", Value::Object(document)).as_bytes())
    } else {
        let written = if reply.is_data { terminal::print_bytes(&reply.text) } else { Ok(()) };
        if !reply.is_data && !globals.quiet {
            terminal::print(&String::from_utf8_lossy(&reply.text));
        }
        diagnostics(&reply.diagnostics, globals, &redactor);
        written
    };
    if let Err(error) = written {
        terminal::eprint(&format!("ctrl: cannot write the output: {error}\n"));
        return ExitCode::from(EXIT_ERROR);
    }
    ExitCode::from(reply.exit)
}

pub(super) fn diagnostics(diagnostics: &[Diagnostic], globals: &Globals, redactor: &Redactor) {
    let mut wanted = diagnostics.iter().filter(|diagnostic| diagnostic.is_error() || !globals.quiet);
    let mut quoted = report::diagnostic::Quoted::new();
    for diagnostic in wanted.by_ref().take(if globals.verbose { usize::MAX } else { MOST_SHOWN }) {
        terminal::eprint(&report::diagnostic::text(diagnostic, globals.verbose, redactor, &mut quoted));
    }
    if let rest @ 1.. = wanted.count() {
        terminal::eprint(&format!("… and {rest} more (--verbose shows all)\n"));
    }
}
