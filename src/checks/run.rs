//! Runs a tool with a time limit, and keeps the start of what it prints.

use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};

use super::Job;
use super::tools::{FILES, RUST_EDITION, read_config};
use crate::diagnostic::Result;
use crate::machine::Machine;
use crate::paths;

/// Where projects keep their own copies of tools, which beat those on PATH.
const LOCAL_FOLDERS: [&str; 4] = ["node_modules/.bin", ".venv/bin", ".venv/Scripts", "vendor/bin"];
const MAX_OUTPUT: u64 = 4096;
const POLL: Duration = Duration::from_millis(10);

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    Passed,
    Failed { output: String },
    TimedOut,
    NotInstalled,
}

impl Job {
    pub fn run(&self, machine: &Machine, root: &Utf8Path, limit: Duration) -> Result<Outcome> {
        let mut words = self.tool.command.split(' ');
        let Some(program) = words.next().and_then(|name| self.find(name, machine, root)) else {
            return Ok(Outcome::NotInstalled);
        };
        let mut command = machine.command(program);
        command.current_dir(&self.folder).env("NO_COLOR", "1");
        for word in words {
            match word {
                // `./` keeps a file name from being read as an option.
                FILES => command.args(
                    self.files
                        .iter()
                        .filter_map(|file| paths::below(file, &self.folder))
                        .map(|name| format!("./{name}")),
                ),
                RUST_EDITION => {
                    command.arg(self.upward(root).find_map(rust_edition).as_deref().unwrap_or("2015"))
                }
                _ => command.arg(word),
            };
        }
        run_limited(command, limit)
    }

    fn upward<'a>(&'a self, root: &'a Utf8Path) -> impl Iterator<Item = &'a Utf8Path> {
        self.folder.ancestors().take_while(move |folder| paths::is_within(folder, root))
    }

    fn find(&self, name: &str, machine: &Machine, root: &Utf8Path) -> Option<Utf8PathBuf> {
        let mut local =
            self.upward(root).flat_map(|folder| LOCAL_FOLDERS.map(|bin| folder.join(bin).join(name)));
        local.find_map(|path| machine.find_command(path.as_str())).or_else(|| machine.find_command(name))
    }
}

fn rust_edition(folder: &Utf8Path) -> Option<String> {
    let manifest: toml_edit::DocumentMut = read_config(&folder.join("Cargo.toml"))?.parse().ok()?;
    let tables = [Some(manifest.as_item()), manifest.get("workspace")];
    tables.into_iter().find_map(|table| table?.get("package")?.get("edition")?.as_str().map(str::to_owned))
}

fn run_limited(mut command: Command, limit: Duration) -> Result<Outcome> {
    // A file, because a pipe stays open for as long as any daemon that the tool starts.
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn()?;
    let started = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if started.elapsed() < limit => std::thread::sleep(POLL),
            None => {
                kill_with_children(&mut child)?;
                return Ok(Outcome::TimedOut);
            }
        }
    };
    if status.success() {
        return Ok(Outcome::Passed);
    }
    let mut start = Vec::new();
    log.rewind()?;
    (&log).take(MAX_OUTPUT).read_to_end(&mut start)?;
    let cut = if log.metadata()?.len() > MAX_OUTPUT { "\n[cut short]" } else { "" };
    Ok(Outcome::Failed { output: format!("{}{cut}", String::from_utf8_lossy(&start).trim_end()) })
}

fn kill_with_children(child: &mut Child) -> std::io::Result<()> {
    #[cfg(unix)]
    rustix::process::kill_process_group(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::KILL,
    )?;
    child.kill()?;
    child.wait().map(drop)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn sh(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_failure_keeps_the_start_of_both_streams() {
        let script =
            "echo out; echo err >&2; i=0; while [ $i -lt 999 ]; do echo 0123456789; i=$((i+1)); done; exit 3";
        let Outcome::Failed { output } = run_limited(sh(script), Duration::from_secs(60)).unwrap() else {
            panic!("it passed")
        };
        assert!(output.starts_with("out\nerr\n") && output.ends_with("[cut short]") && output.len() < 5000);
    }

    #[test]
    fn a_tool_that_hangs_is_stopped() {
        assert_eq!(
            run_limited(sh("sleep 600 & wait"), Duration::from_millis(50)).unwrap(),
            Outcome::TimedOut
        );
    }
}
