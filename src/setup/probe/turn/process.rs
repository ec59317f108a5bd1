//! Runs a program for a limited time, and leaves none of its processes behind.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::super::platform::process;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled,
    TimedOut,
    Interrupted,
}

pub(super) struct Output {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

/// `temp` is a folder of this run alone, which a variable of `command` names.
pub(super) fn run(
    mut command: Command,
    temp: &Path,
    timeout: Duration,
    interrupted: &AtomicBool,
) -> io::Result<Output> {
    // Files, since a pipe stays open for as long as any grandchild lives.
    let (stdout, stderr) = (temp.join("stdout"), temp.join("stderr"));
    command.stdin(Stdio::null());
    command.stdout(fs_err::File::create(&stdout)?.into_file());
    command.stderr(fs_err::File::create(&stderr)?.into_file());
    process::detach(&mut command);

    let mut child = command.spawn()?;
    let ending = wait(&mut child, timeout, interrupted);
    process::end(&mut child)?;
    // Clients start hooks and servers in sessions of their own.
    process::end_all_naming(temp);
    let read = |path| fs_err::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Output { ending: ending?, stdout: read(stdout)?, stderr: read(stderr)? })
}

fn wait(child: &mut Child, timeout: Duration, interrupted: &AtomicBool) -> io::Result<Ending> {
    let started = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().map_or(Ending::Signalled, Ending::Exited));
        } else if interrupted.load(Ordering::Relaxed) {
            return Ok(Ending::Interrupted);
        } else if started.elapsed() > timeout {
            return Ok(Ending::TimedOut);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}
