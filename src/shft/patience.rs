//! Waiting out trouble that passes: a dropped connection, a server's error, a rate limit.

use std::time::{Duration, Instant};

use super::journal::Journal;
use super::runner::Runner;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};

/// Before each further try. Together they outlast GitHub's hourly limit.
const WAITS_IN_SECONDS: [u64; 7] = [2, 8, 30, 120, 600, 1200, 1800];
/// While someone is likely to be there: in `shft run`, and before a loop's first issue.
const TRIES_WITH_COMPANY: usize = 2;
const POLL: Duration = Duration::from_millis(100);

pub(super) fn is_passing(problem: &Diagnostic) -> bool {
    [codes::GITHUB_UNREACHABLE, codes::GITHUB_RATE_LIMIT].contains(&problem.code)
}

/// Does `step` again for as long as its trouble may pass. It must be safe to repeat.
pub(super) fn patiently<T>(
    runner: &Runner,
    journal: &mut Journal,
    mut step: impl FnMut() -> Result<T>,
) -> Result<T> {
    let mut waits = 0;
    loop {
        match step() {
            Err(problem) if is_passing(&problem) && wait(runner, journal, waits, &problem.message)? => {
                waits += 1
            }
            outcome => return outcome,
        }
    }
}

/// Makes the wait that follows `waits` earlier ones. `false` if there are no more, or the loop is to stop.
pub(super) fn wait(runner: &Runner, journal: &mut Journal, waits: usize, cause: &str) -> Result<bool> {
    let asked = runner.project_backlog.backlog.asked_wait();
    let has_company = runner.is_watched() || (journal.worker.status.iteration == 0 && asked.is_zero());
    let Some(seconds) = WAITS_IN_SECONDS.get(waits).filter(|_| !has_company || waits < TRIES_WITH_COMPANY)
    else {
        return Ok(false);
    };
    let (time, started) = (Duration::from_secs(*seconds).max(asked), Instant::now());
    journal.say(&format!(
        "{}; trying again in {} s",
        cause.lines().next().unwrap_or_default(),
        time.as_secs()
    ))?;
    while started.elapsed() < time {
        let is_idle = journal.worker.status.current.is_none();
        if journal.must_stop_now() || (is_idle && journal.worker.is_stopping()) {
            return Ok(false);
        }
        std::thread::sleep(POLL);
    }
    Ok(true)
}
