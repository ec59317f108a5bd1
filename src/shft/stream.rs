//! Runs a program of the loop under the supervisor, and hands on its lines as they come.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use super::sandbox::Launch;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::log;
use crate::base::machine::Machine;
use crate::base::platform::process::ProcessGroup;
use crate::base::process::supervisor::{Ending, Group, POLL, Supervised};
use crate::base::redact::Redactor;

/// A daemon that left the group may hold a pipe open for ever.
const LAST_LINES_TIME: Duration = Duration::from_secs(2);
const MOST_LINE_BYTES: u64 = 8 << 20;

pub(super) struct Line {
    pub text: String,
    pub is_stdout: bool,
}

#[derive(Default)]
pub(super) struct Io {
    pub input: Option<String>,
    /// Takes stdout, which then gives no lines.
    pub output: Option<File>,
    /// A person works with it: it gets the terminal, and gives no lines.
    pub is_interactive: bool,
}

/// Is given each line, and `None` many times a second. It may end the program with a limit's name, or an error.
pub(super) type Watcher<'a> = &'a mut dyn FnMut(Option<Line>) -> Result<Option<&'static str>>;

pub(super) fn run(
    mut launch: Launch,
    machine: &Machine,
    io: Io,
    time: Duration,
    watch: Watcher,
) -> Result<Ending> {
    let stream = |piped: bool, otherwise: fn() -> Stdio| if piped { Stdio::piped() } else { otherwise() };
    let command = &mut launch.command;
    command.stdin(stream(io.input.is_some(), if io.is_interactive { Stdio::inherit } else { Stdio::null }));
    command.stdout(io.output.map_or_else(|| stream(!io.is_interactive, Stdio::inherit), Stdio::from));
    command.stderr(stream(!io.is_interactive, Stdio::inherit));
    let group = if io.is_interactive {
        Group::Foreground
    } else {
        Group::Tied(ProcessGroup::new(machine.command("sh"), &launch.cleanup_command)?)
    };
    let marker = launch.mark.as_ref().map(AsRef::as_ref);
    let mut running = Supervised::start(log::command(command), group, marker).map_err(|error| {
        Diagnostic::error(
            codes::SHFT_START,
            format!("cannot start {}: {error}", command.get_program().display()),
        )
    })?;
    let child = &mut running.child;
    if let Some((mut stdin, input)) = child.stdin.take().zip(io.input) {
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let (sender, lines) = mpsc::sync_channel(256);
    child.stdout.take().into_iter().for_each(|pipe| forward(pipe, true, sender.clone()));
    child.stderr.take().into_iter().for_each(|pipe| forward(pipe, false, sender.clone()));
    drop(sender);

    let ending = running.wait(time, || {
        let line = lines.recv_timeout(POLL);
        if matches!(line, Err(RecvTimeoutError::Disconnected)) {
            std::thread::sleep(POLL);
        }
        watch(line.ok()).map(|limit| limit.map(Ending::Limited))
    });
    if io.is_interactive && !matches!(ending, Ok(Ending::Exited(_) | Ending::Signalled)) {
        // It may have left the terminal raw.
        let _ = machine.command("stty").arg("sane").status();
    }
    let (ending, ended) = (ending?, Instant::now());
    while let Some(line) =
        LAST_LINES_TIME.checked_sub(ended.elapsed()).and_then(|left| lines.recv_timeout(left).ok())
    {
        watch(Some(line))?;
    }
    Ok(ending)
}

/// Runs a program of whose output only the end matters.
pub(super) fn quietly(
    launch: Launch,
    machine: &Machine,
    time: Duration,
    redactor: &Redactor,
) -> Result<(Ending, Tail)> {
    let mut tail = Tail::default();
    let ending = run(launch, machine, Io::default(), time, &mut |line| {
        line.into_iter().for_each(|line| tail.push(&redactor.text(&line.text)));
        Ok(None)
    })?;
    Ok((ending, tail))
}

fn forward(pipe: impl Read + Send + 'static, is_stdout: bool, lines: SyncSender<Line>) {
    std::thread::spawn(move || {
        let (mut pipe, mut bytes) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut bytes).is_ok_and(|read| read > 0) {
            let mut text = String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned();
            // A secret that is cut in two would escape masking.
            if bytes.len() as u64 == MOST_LINE_BYTES && !bytes.ends_with(b"\n") {
                text = "[a line of more than 8 MiB is left out]".to_owned();
                let _ = pipe.skip_until(b'\n');
            }
            bytes.clear();
            if lines.send(Line { text, is_stdout }).is_err() {
                break;
            }
        }
    });
}

/// The end of some output, small enough to quote.
#[derive(Default)]
pub(super) struct Tail(VecDeque<String>);

impl Tail {
    const LINES: usize = 40;
    const LINE_BYTES: usize = 300;

    pub fn push(&mut self, line: &str) {
        let line = crate::base::style::strip_control(&anstream::adapter::strip_str(line).to_string());
        self.0.push_back(line[..line.floor_char_boundary(Self::LINE_BYTES)].to_owned());
        if self.0.len() > Self::LINES {
            self.0.pop_front();
        }
    }

    pub fn text(&self) -> String {
        self.0.iter().map(String::as_str).collect::<Vec<_>>().join("\n").trim().to_owned()
    }
}
