//! `ctrl hud start`, `stop` and `status`

use std::io::{Read, Seek};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, platform};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::hud::{Files, Running};

const PATIENCE: Duration = Duration::from_secs(20);

pub(super) fn running(context: &Context) -> Result<Option<Running>> {
    Files::of(&context.machine).running()
}

/// False if patience ran out first.
fn wait_until(mut holds: impl FnMut() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if holds()? {
            return Ok(true);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(false)
}

fn describe(running: &Running, words: &str) -> Reply {
    let (address, pid) = (running.address(), running.pid);
    Reply::report(format!("The HUD {words} at {address} (process {pid}). `ctrl hud open` shows it.\n"))
        .field("running", true)
        .field("address", address)
        .field("port", running.port)
        .field("pid", pid)
}

pub(super) fn status(context: &Context) -> Outcome {
    Ok(match running(context)? {
        Some(running) => describe(&running, "is running"),
        None => Reply::report("The HUD is not running. `ctrl hud` starts it.\n")
            .field("running", false)
            .failing_if(true),
    })
}

pub(super) fn start(port: u16, context: &Context) -> Outcome {
    Ok(match running(context)? {
        Some(running) => describe(&running, "is running already"),
        None => describe(&spawn(port, context)?, "is running"),
    })
}

pub(super) fn spawn(port: u16, context: &Context) -> Result<Running> {
    let machine = &context.machine;
    let files = Files::set_up(machine)?;
    // A pipe would break once this process has gone.
    let mut complaints = tempfile::tempfile_in(&files.folder)?;
    let mut command = machine.command(std::env::current_exe()?);
    command.args(["hud", "--fg"]).env("HUD_PORT", port.to_string()).current_dir(&machine.home);
    if let Some(manifest) = super::survey::home_context(context).globals.manifest {
        command.arg("--manifest").arg(manifest);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(complaints.try_clone()?);
    let mut child = platform::daemonize(&mut command).spawn()?;
    wait_until(|| Ok(files.running()?.is_some() || child.try_wait()?.is_some()))?;
    if let Some(running) = files.running()? {
        return Ok(running);
    }
    let _ = child.kill();
    let mut said = String::new();
    complaints.rewind()?;
    complaints.read_to_string(&mut said)?;
    Err(Diagnostic::error(codes::HUD_START, "the HUD did not start").details(said.lines().map(str::to_owned)))
}

pub(super) fn stop(context: &Context) -> Outcome {
    let files = Files::of(&context.machine);
    let running = files.running()?;
    let text = if files.is_claimed() { "The HUD has stopped.\n" } else { "The HUD was not running.\n" };
    // One that is only just starting puts its notice up later.
    if !wait_until(|| files.dismiss().map(|()| !files.is_claimed()))? {
        let process = running.map_or("its process".to_owned(), |running| format!("process {}", running.pid));
        let problem = Diagnostic::error(codes::HUD_STOP, "the HUD was asked to stop, and has not");
        return Err(problem.hint(format!("end {process}; no event is lost")).into());
    }
    Ok(Reply::report(text).field("running", false))
}
