//! Turns on the log when `CTRL_LOG` asks for it. It goes to stderr, with secrets masked.

use std::io::{self, Write};
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::context::Context;
use crate::base::diagnostic::Diagnostic;
use crate::base::redact::Redactor;
use crate::base::style::strip_control;
use crate::base::{codes, log};

const VARIABLE: &str = "CTRL_LOG";

/// Stderr, for whole lines of the log.
struct Masked(Redactor);

impl Write for Masked {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(strip_control(&self.0.text(&String::from_utf8_lossy(line))).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives a warning for a value that would log nothing. A hook must still judge, so that is no error.
pub(super) fn start(context: &Context) -> Option<Diagnostic> {
    let value = context.machine.var(VARIABLE).filter(|value| *value != "off")?;
    let logs = |filter: &Targets| log::TOPICS.iter().any(|topic| filter.would_enable(topic, &Level::INFO));
    let Some(filter) = value.to_lowercase().replace(' ', "").parse().ok().filter(logs) else {
        let hint = format!("use info or debug, or a list of these topics: {}", log::TOPICS.join(","));
        return Some(
            Diagnostic::warning(codes::USAGE, format!("{VARIABLE}={value} logs nothing")).hint(hint),
        );
    };
    let lines =
        tracing_subscriber::fmt::layer().without_time().with_writer(Mutex::new(Masked(context.redactor())));
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(filter).with(lines));
    None
}
