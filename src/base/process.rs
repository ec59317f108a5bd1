//! Runs a program for a limited time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::base::machine::Machine;
use crate::base::platform;

const POLL: Duration = Duration::from_millis(10);
const EXCERPT_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Exited(i32),
    Signalled,
    TimedOut,
    Interrupted,
}

/// A program to run in `folder`.
pub(crate) fn command(machine: &Machine, program: &Utf8Path, folder: &Utf8Path) -> Command {
    let mut command = machine.command(program);
    // Under a git hook these would turn a test's scratch repositories into the real one.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"] {
        command.env_remove(name);
    }
    command.current_dir(folder).env("NO_COLOR", "1");
    command
}

/// Output goes to files, because a pipe stays open for as long as any daemon that the program starts.
pub(crate) fn run(
    mut command: Command,
    [stdout, stderr]: [&File; 2],
    limit: Duration,
    interrupted: &AtomicBool,
) -> io::Result<Ending> {
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    platform::process::detach(&mut command);
    let mut child = command.spawn()?;
    let started = Instant::now();
    let ending = loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().map_or(Ending::Signalled, Ending::Exited));
        } else if interrupted.load(Ordering::Relaxed) {
            break Ending::Interrupted;
        } else if started.elapsed() >= limit {
            break Ending::TimedOut;
        }
        std::thread::sleep(POLL);
    };
    platform::process::end(&mut child)?;
    Ok(ending)
}

/// Both ends of a log: compilers put what matters first, and test runners last.
pub(crate) fn excerpt(mut log: &File) -> io::Result<String> {
    let size = log.metadata()?.len();
    let mut read = |start, length| {
        let mut bytes = Vec::new();
        log.seek(SeekFrom::Start(start))?;
        log.take(length).read_to_end(&mut bytes)?;
        io::Result::Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
    };
    if size <= EXCERPT_BYTES {
        return read(0, size);
    }
    let half = EXCERPT_BYTES / 2;
    let (start, end) = (read(0, half)?, read(size - half, half)?);
    // Half a token would escape masking.
    let start = start.rsplit_once(char::is_whitespace).map_or("", |(whole, _)| whole);
    let end = end.split_once(char::is_whitespace).map_or("", |(_, whole)| whole);
    Ok(format!("{start}\n[cut short]\n{end}"))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn sh(script: &str, limit: Duration, interrupted: bool) -> (Ending, String) {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        let log = tempfile::tempfile().unwrap();
        (run(command, [&log; 2], limit, &interrupted.into()).unwrap(), excerpt(&log).unwrap())
    }

    #[test]
    fn a_long_log_keeps_both_ends_of_both_streams() {
        let script =
            "echo out; echo err >&2; i=0; while [ $i -lt 9999 ]; do echo $i; i=$((i+1)); done; exit 3";
        let (ending, log) = sh(script, Duration::MAX, false);
        assert_eq!(ending, Ending::Exited(3));
        assert!(log.starts_with("out\nerr\n") && log.contains("[cut short]") && log.ends_with("\n9998"));
        assert!(log.len() < 5000);
    }

    #[test]
    fn a_program_that_hangs_is_stopped() {
        assert_eq!(sh("sleep 600 & wait", Duration::from_millis(50), false).0, Ending::TimedOut);
        assert_eq!(sh("sleep 600 & wait", Duration::MAX, true).0, Ending::Interrupted);
    }
}
