//! What the commands that carry work between conversations share.

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::redact::Redactor;
use crate::cli::context::Context;
use crate::clients::{Client, embedded};
use crate::services::secrets::Nearby;

/// Far above the limits of a note and a message, which then refuse it.
const MOST_INPUT_BYTES: u64 = 1 << 16;

/// The argument, or what stdin has if that is `-`.
pub(in crate::cli) fn text_or_stdin(argument: &str) -> Result<String> {
    if argument != "-" {
        return Ok(argument.to_owned());
    }
    Ok(std::io::read_to_string(std::io::Read::take(std::io::stdin(), MOST_INPUT_BYTES))?)
}

/// For a text that is stored. It also knows the project's own secrets.
pub(in crate::cli) fn project_redactor(context: &Context) -> Redactor {
    context.redactor().and(Nearby::of(&context.machine, &context.machine.cwd).secrets())
}

/// A built-in client that `has` what the command needs. `lack` completes "ctrl does not know how to".
pub(in crate::cli) fn client(
    name: &str,
    has: fn(&Client) -> bool,
    lack: &str,
) -> Result<std::sync::Arc<Client>> {
    embedded::client(name).filter(|client| has(client)).ok_or_else(|| {
        let names: Vec<_> =
            embedded::all().filter(|client| has(client)).map(|client| client.name().to_owned()).collect();
        Diagnostic::error(codes::USAGE, format!("ctrl does not know how to {lack} `{name}`"))
            .hint(format!("choose one of {}", names.join(", ")))
    })
}

/// The value of a `--client` flag, if that client's transcripts can be read.
pub(in crate::cli) fn readable(name: Option<&str>) -> Result<Option<&str>> {
    let check = |name| client(name, |client| client.transcripts.is_some(), "read the conversations of");
    name.map(check).transpose().map(|_| name)
}

/// A time in seconds since 1970, as the user's clock showed it.
pub(in crate::cli) fn local_time(seconds: i64) -> String {
    let time = jiff::Timestamp::from_second(seconds).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string()
}
