//! Turns a job into a command line, runs it, and collects its report.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};

use super::test_log::{self, Summary};
use super::tools::{self, JUSTFILES, MAKEFILES};
use super::{Format, Job, Role, Tally, signs};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::process::{self, Ending};
use crate::base::{limits, log, paths, platform};

const FILES: &str = "{files}";
/// Where projects keep their own copies of tools, which beat those on PATH.
const LOCAL_FOLDERS: [&str; 4] = ["node_modules/.bin", ".venv/bin", ".venv/Scripts", "vendor/bin"];
/// Keeps toolchain managers from downloading, and Python from littering.
const ENVIRONMENT: [(&str, &str); 5] = [
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("CARGO_LLVM_COV_SETUP", "no"),
    ("GOTOOLCHAIN", "local"),
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
];
/// A shell's status for a command that it cannot find.
const NOT_FOUND: i32 = 127;
/// How make, cargo and rustup say so, in their first or last line.
const NOT_FOUND_PHRASES: [&str; 4] = [
    "] Error 127",
    "rustup could not choose a version",
    "error: no such command:",
    "is not installed for the toolchain",
];

const STATUS_HIDDEN: &str = "it hides the exit status of its tests, and prints no summary of them";

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    Finished(Finished),
    TimedOut,
    Interrupted,
    /// With what is missing, or what said so.
    NotInstalled(String),
    /// It succeeded without checking anything, for this reason.
    Hollow(&'static str),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Finished {
    pub succeeded: bool,
    /// An excerpt of what it printed, apart from its report.
    pub output: String,
    /// `None` if this run wrote none.
    pub report: Option<String>,
    /// For a job that runs the tests, if its output says.
    pub tests: Option<Tally>,
    /// It had no test to run, or skipped them all, and nothing else went wrong.
    pub is_testless: bool,
    /// It exited with 0, and has not succeeded since its output tells of failed tests.
    pub hides_failures: bool,
}

pub(crate) struct Runner<'a> {
    pub machine: &'a Machine,
    pub root: &'a Utf8Path,
    /// Placeholders with their braces, and what they stand for.
    pub values: &'a [(String, String)],
    pub interrupted: &'a AtomicBool,
}

impl Runner<'_> {
    pub fn run(&self, job: &Job, limit: Duration) -> Result<Outcome> {
        if let Some(missing) = self.missing(job) {
            return Ok(Outcome::NotInstalled(missing));
        }
        let (folder, started) = (tempfile::tempdir()?, Instant::now());
        let scratch = paths::utf8(folder.path().to_owned())?;
        let fill = |text: &str| self.fill(job, text).replace("{scratch}", scratch.as_str());
        let words = job.spell(&job.command, fill);
        let Some((program, args)) = words.split_first() else {
            return Ok(Outcome::NotInstalled(job.name.clone()));
        };
        let program = self.find(job, program).unwrap_or_else(|| program.into());
        let mut command = process::command(self.machine, &program, &job.folder);
        command.args(args).envs(ENVIRONMENT);
        self.prepare(job, &mut command);
        if let Some(tool) = job.tool {
            command.envs(tool.variable.map(|(name, value)| (name, fill(value))));
            tool.settings.map(|(name, text)| fs_err::write(scratch.join(name), fill(text))).transpose()?;
        }

        let printed = scratch.join("stdout");
        let report =
            job.report.as_deref().map_or_else(|| printed.clone(), |file| job.folder.join(fill(file)));
        let stamp = || report.metadata().ok().map(|found| platform::stamp(&found));
        let earlier = stamp();
        let log = tempfile::tempfile()?;
        let prints_report = job.report.is_none() && job.format != Format::ExitCode;
        let stdout = if prints_report { File::create(&printed)? } else { log.try_clone()? };
        let code = match process::run(command, [&stdout, &log], limit, self.interrupted) {
            Ok(Ending::Exited(code)) => Some(code),
            Ok(Ending::Signalled) => None,
            Ok(Ending::Limited(_)) => return Ok(Outcome::TimedOut),
            Ok(Ending::Interrupted) => return Ok(Outcome::Interrupted),
            Err(error) => return Ok(Outcome::NotInstalled(format!("{program}: {error}"))),
        };
        let summary =
            job.roles.contains(&Role::Tests).then(|| test_log::read(&log, code, &job.folder)).transpose()?;
        let output = process::excerpt(summary.as_ref().map_or(&log, |summary| &summary.rest))?;
        let (tests, is_testless, has_failures) = (summary.as_ref()).map_or((None, false, false), |summary| {
            (summary.tally, summary.is_testless, summary.has_failures)
        });
        if code == Some(NOT_FOUND) || (code != Some(0) && says_not_found(&output)) {
            return Ok(Outcome::NotInstalled(output));
        }
        if let Some((is_hollow, why)) = job.tool.and_then(|tool| tool.hollow).filter(|_| code == Some(0))
            && is_hollow(&whole(&log)?)
        {
            return Ok(Outcome::Hollow(why));
        }
        // A report that an earlier run left behind says nothing about this one, and a killed tool's may be cut short.
        let is_void = stamp() == earlier || code.is_none();
        let bytes = if is_void { None } else { paths::read_limited(&report, limits::TEXT_BYTES)? };
        let idle = job.tool.and_then(|tool| tool.when_idle).filter(|(phrase, _)| output.contains(phrase));
        let report = (bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
            .or(idle.map(|(_, report)| report.to_owned()));
        let (succeeded, hides_failures) = (code == Some(0) && !has_failures, code == Some(0) && has_failures);
        let run = Finished { succeeded, output, report, tests, is_testless, hides_failures };
        match summary {
            // A module below the job has a job of its own, which counts.
            Some(Summary { is_uncounted: true, .. }) if succeeded && self.is_in_go_module(job) => {
                self.counted(job, run, limit.saturating_sub(started.elapsed()))
            }
            Some(Summary { tally: None, .. }) if succeeded && job.hides_status() => {
                Ok(Outcome::Hollow(STATUS_HIDDEN))
            }
            _ => Ok(Outcome::Finished(run)),
        }
    }

    /// Whether a job that takes files succeeds for a single one, which has these bytes.
    pub fn accepts(&self, job: &Job, name: &str, bytes: &[u8], limit: Duration) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let folder = paths::utf8(scratch.path().to_owned())?;
        fs_err::write(folder.join(name), bytes)?;
        let mut trial = Job { files: vec![folder.join(name)], folder, ..job.clone() };
        if let Some(program) = trial.command.first_mut() {
            *program = self.find(job, program).map_or_else(|| program.clone(), Utf8PathBuf::into_string);
        }
        Ok(!matches!(self.run(&trial, limit)?, Outcome::Finished(Finished { succeeded: false, .. })))
    }

    /// Sets the variables that add to what the user has in them.
    fn prepare(&self, job: &Job, command: &mut Command) {
        if let Some(name) = job.tool.and_then(|tool| tool.import_path) {
            let others = self.machine.var(name).into_iter().flat_map(std::env::split_paths);
            let folders = std::env::join_paths([job.folder.clone().into()].into_iter().chain(others));
            command.envs(folders.ok().map(|folders| (name, folders)));
        }
        command.envs(self.counting_go_flags(job).map(|flags| ("GOFLAGS", flags)));
    }

    fn is_in_go_module(&self, job: &Job) -> bool {
        signs::upward(&job.folder, self.root).any(|folder| folder.join("go.mod").is_file())
    }

    /// What makes a `go test` inside a script name each test. It would displace a Makefile's own default.
    fn counting_go_flags(&self, job: &Job) -> Option<String> {
        let sets_them = |files| signs::Indicator::Text(files, "GOFLAGS").is_in(&job.folder);
        if !job.roles.contains(&Role::Tests)
            || job.tool.is_some_and(|tool| !tool.is_script())
            || !self.is_in_go_module(job)
            || [MAKEFILES, JUSTFILES].into_iter().any(sets_them)
        {
            return None;
        }
        let mut ask = process::command(self.machine, &self.find(job, "go")?, &job.folder);
        let said = log::command(ask.args(["env", "GOFLAGS"]).envs(ENVIRONMENT)).output().ok()?;
        let flags = String::from_utf8(said.stdout).ok().filter(|_| said.status.success())?;
        Some(format!("{} -test.v=true", flags.trim()))
    }

    /// Asks go itself how many tests run, where a script has kept it from saying.
    fn counted(&self, job: &Job, run: Finished, limit: Duration) -> Result<Outcome> {
        let Some(go) = tools::suite("go test").filter(|go| job.tool.is_none_or(|tool| tool.name != go.name))
        else {
            return Ok(Outcome::Finished(run));
        };
        Ok(match self.run(&Job { roles: vec![Role::Tests], ..Job::of(go, &job.folder) }, limit)? {
            Outcome::Finished(Finished { tests: tests @ Some(_), is_testless, .. }) => {
                Outcome::Finished(Finished { tests, is_testless, ..run })
            }
            stopped @ (Outcome::TimedOut | Outcome::Interrupted) => stopped,
            _ => Outcome::Hollow("go did not say whether a test ran; pass it -v"),
        })
    }

    /// A program that the job needs and that is not there. Runs nothing.
    pub fn missing(&self, job: &Job) -> Option<String> {
        let mut needed =
            job.command.first().map(String::as_str).into_iter().chain(job.tool.and_then(|tool| tool.needs));
        needed.find(|name| self.find(job, name).is_none()).map(str::to_owned)
    }

    fn fill(&self, job: &Job, text: &str) -> String {
        let text = self.values.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value));
        match text.as_str() {
            "{edition}" => signs::rust_edition(&job.folder, self.root),
            "{black-excludes}" => signs::black_excludes(&job.folder),
            _ => text,
        }
    }

    fn find_local(&self, job: &Job, name: &str) -> Option<Utf8PathBuf> {
        if name.contains('/') {
            return self.machine.find_command(job.folder.join(name).as_str());
        }
        signs::upward(&job.folder, self.root)
            .flat_map(|folder| LOCAL_FOLDERS.map(|bin| folder.join(bin).join(name)))
            .find_map(|path| self.machine.find_command(path.as_str()))
    }

    fn find(&self, job: &Job, name: &str) -> Option<Utf8PathBuf> {
        self.find_local(job, name).or_else(|| self.machine.find_command(name).filter(|_| !name.contains('/')))
    }
}

fn whole(mut log: &File) -> io::Result<String> {
    let mut bytes = Vec::new();
    log.rewind()?;
    log.take(limits::TEXT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

fn says_not_found(output: &str) -> bool {
    let ends = [output.lines().next(), output.lines().next_back()];
    ends.into_iter().flatten().any(|line| NOT_FOUND_PHRASES.iter().any(|phrase| line.contains(phrase)))
}

impl Job {
    /// With its placeholders.
    pub fn command_line(&self) -> String {
        let quoted = |word: &String| {
            if word.contains(|c: char| c.is_whitespace() || "'\"".contains(c)) {
                format!("{word:?}")
            } else {
                word.clone()
            }
        };
        self.command.iter().map(quoted).collect::<Vec<_>>().join(" ")
    }

    fn hides_status(&self) -> bool {
        let signs = self.tool.iter().flat_map(|tool| tool.signs);
        signs.filter_map(|sign| sign.commands(&self.folder)).any(|commands| commands.hide_status())
    }

    pub fn takes_files(&self) -> bool {
        self.command.iter().any(|word| word.ends_with(FILES))
    }

    /// Repeats a word that ends in `{files}` for each file, and fills in the others.
    fn spell(&self, words: &[String], fill: impl Fn(&str) -> String) -> Vec<String> {
        let spell = |word: &String| match word.strip_suffix(FILES) {
            // `./` keeps a file name from being read as an option.
            Some(prefix) => (self.files.iter().filter_map(|file| paths::below(file, &self.folder)))
                .map(|name| [if prefix.is_empty() { "./" } else { prefix }, name].concat())
                .collect(),
            None => vec![fill(word)],
        };
        words.iter().flat_map(spell).collect()
    }
}
