//! `ctrl hud logs`, and the writing of the log.

use std::io::Write;
use std::time::Duration;

use crate::base::paths;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::cli::terminal;
use crate::services::hud::Files;

/// A longer log starts over.
const MOST_BYTES: u64 = 256 << 10;

#[expect(clippy::disallowed_methods, reason = "the HUD's own log")]
pub(super) fn append(files: &Files, line: &str) {
    let Ok(mut log) = std::fs::File::options().append(true).create(true).open(files.log()) else { return };
    if log.metadata().is_ok_and(|found| found.len() > MOST_BYTES) {
        let _ = log.set_len(0);
    }
    let _ = log.write_all(format!("{:.0} {line}\n", jiff::Timestamp::now()).as_bytes());
}

pub(super) fn run(follow: bool, context: &Context) -> Outcome {
    let path = Files::of(&context.machine).log();
    let mut shown = String::new();
    loop {
        let log = paths::if_present(fs_err::read_to_string(&path))?.unwrap_or_default();
        if !follow || context.globals.json {
            return Ok(Reply::data(log.as_str()).field("lines", log.lines().collect::<Vec<_>>()));
        }
        terminal::print_bytes(log.strip_prefix(&shown).unwrap_or(&log).as_bytes())?;
        shown = log;
        std::thread::sleep(Duration::from_millis(500));
    }
}
