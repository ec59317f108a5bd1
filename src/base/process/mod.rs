//! Starts and supervises other programs.

pub(crate) mod supervisor;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use camino::Utf8Path;

pub(crate) use supervisor::Ending;

use crate::base::machine::Machine;
use crate::base::{git, log};

const EXCERPT_BYTES: u64 = 4096;

/// A program to run in `folder`.
pub(crate) fn command(machine: &Machine, program: &Utf8Path, folder: &Utf8Path) -> Command {
    let mut command = machine.command(program);
    // Under a git hook, a test's scratch repositories would otherwise be the real one.
    git::variables::forget_repository(&mut command);
    command.current_dir(folder).env("NO_COLOR", "1");
    command
}

/// Runs one of a project's tools for a limited time, with its stdout and stderr in files.
pub(crate) fn run(
    mut command: Command,
    output: [&File; 2],
    time: Duration,
    interrupted: &AtomicBool,
) -> io::Result<Ending> {
    log::command(&mut command);
    supervisor::run_into_files(command, output, None, time, interrupted)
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
    fn a_daemon_outlives_a_tool_but_not_a_marked_run() {
        for is_marked in [false, true] {
            let (folder, log) = (tempfile::tempdir().unwrap(), tempfile::tempfile().unwrap());
            let (mut reader, writer) = io::pipe().unwrap();
            let writer = File::from(std::os::fd::OwnedFd::from(writer));
            let mut command = Command::new("sh");
            command.args(["-c", "(until [ -e go ]; do sleep 0.01; done; echo alive) &"]).current_dir(&folder);
            let marker = is_marked.then(|| folder.path());
            supervisor::run_into_files(command, [&writer, &log], marker, Duration::MAX, &false.into())
                .unwrap();
            drop(writer);
            File::create(folder.path().join("go")).unwrap();
            assert_eq!(io::read_to_string(&mut reader).unwrap(), if is_marked { "" } else { "alive\n" });
        }
    }

    #[test]
    fn a_program_that_hangs_is_stopped() {
        assert_eq!(sh("sleep 600 & wait", Duration::from_millis(50), false).0, Ending::Limited("time"));
        assert_eq!(sh("sleep 600 & wait", Duration::MAX, true).0, Ending::Interrupted);
    }
}
