//! One attempt at a claimed issue: the agent's work, and then the checks.

use std::io::Write;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;

use super::agent::PROMPT;
use super::bundle::Work;
use super::claim::Lease;
use super::dirs::SandboxDirs;
use super::gate;
use super::journal::Journal;
use super::meter::Meter;
use super::queue::QueuedIssue;
use super::report::{Report, Verdict};
use super::runner::{RunMode, Runner};
use super::settings::Settings;
use super::stream::{self, Io, Tail};
use super::worker::Current;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::process::Ending;
use crate::base::redact::Redactor;
use crate::base::style::strip_control;
use crate::engine::resource::command_line;

const MOST_TRANSCRIPT_BYTES: usize = 256 << 20;

pub(super) struct Attempt<'a, 'j> {
    pub runner: &'a Runner<'a>,
    pub journal: &'a mut Journal<'j>,
    pub lease: &'a mut Lease<'j>,
    pub report: &'a mut Report,
    pub current: &'a Current,
    /// The folder for what is kept of it.
    pub records: Utf8PathBuf,
    pub work: &'a mut Work,
    pub transcribed: usize,
}

/// Is given each line of stdout, and may name a limit that the program has passed.
type LineHandler<'a> = &'a mut dyn FnMut(&str) -> Option<&'static str>;

fn passed_limit(meter: &Meter, settings: &Settings) -> Option<&'static str> {
    let turns = meter.turns.filter(|turns| *turns > settings.max_turns).map(|_| "turns");
    turns.or(meter.cost.filter(|cost| *cost > settings.max_cost).map(|_| "cost"))
}

/// A line of JSON is masked string by string, so that it stays JSON and no escape hides a secret.
fn masked(line: &str, redactor: &Redactor) -> String {
    match serde_json::from_str(line) {
        Ok(event @ serde_json::Value::Object(_)) => redactor.value(&[], &event).to_string(),
        _ => redactor.text(line),
    }
}

impl Attempt<'_, '_> {
    /// An error is no fault of the agent's. Whatever work there is by then is in `self.work`.
    pub fn make(&mut self, entry: &QueuedIssue) -> Result<(), Failure> {
        let (runner, Current { issue, base, .. }) = (self.runner, self.current);
        let prompt = runner.project_backlog.prompt(entry, base, runner.is_watched())?;
        fs_err::write(self.records.join("prompt.md"), runner.redactor.text(&prompt))?;
        let branch = format!("shft/{issue}");
        let dirs = runner.prepare_dirs(&self.journal.worker.dirs(self.current), &branch, base, base)?;
        if let Some(reason) = self.first_failure(&dirs, &runner.project_backlog.settings.setup)? {
            let message =
                format!("the setup failed before the agent started: {reason}\n{}", self.report.quote);
            return Err(Diagnostic::error(codes::SHFT_SETUP, message.trim_end()).into());
        }
        self.work.is_in_room = true;
        let ending = self.run_agent(&dirs, prompt);
        *self.work = Work::take(runner, &dirs, base, &self.records)?;
        let ending = ending?;
        if ending != Ending::Exited(0) {
            self.report.caveats.push(format!("The agent {ending}, so its work may be unfinished."));
        }
        if self.work.has_leftovers || self.work.has_strays {
            self.report
                .caveats
                .push("Some of its work was not committed to this branch, and is left out.".to_owned());
        }
        let reason = match self.work.flaw.clone() {
            Some(flaw) => Some(format!("the agent {ending}, and {flaw}")),
            None => self.check(&branch)?,
        };
        self.report.result = match &reason {
            None => Verdict::Passed,
            Some(_) if self.report.asks_to_stop && self.work.tip == *base => Verdict::Declined,
            Some(_) => Verdict::Failed,
        };
        self.report.reason = reason;
        Ok(())
    }

    fn run_agent(&mut self, dirs: &SandboxDirs, prompt: String) -> Result<Ending> {
        let (runner, settings) = (self.runner, &self.runner.project_backlog.settings);
        let agent = &settings.agent;
        self.journal.say(&format!("{} is at work", agent.name))?;
        let limits =
            [("max-turns", settings.max_turns.to_string()), ("max-cost", settings.max_cost.to_string())];
        let mut flags = vec![("model", settings.model.clone())];
        flags.extend(limits.map(|(name, value)| (name, (!runner.is_watched()).then_some(value))));
        let words = agent.command(runner.is_watched(), &flags);
        let takes_argument = words.iter().any(|word| word.contains(PROMPT));
        let words: Vec<_> = words.iter().map(|word| word.replace(PROMPT, &prompt)).collect();
        let is_interactive = matches!(runner.mode, RunMode::Watched { has_terminal: true, .. });
        let io = Io { input: (!takes_argument).then_some(prompt), is_interactive, ..Io::default() };
        let mut meter = Meter::default();
        let ran = self.run(dirs, &words, Some(io), &mut |line| {
            meter.read(agent, line);
            passed_limit(&meter, settings)
        });
        (self.report.turns, self.report.cost) = (meter.turns, meter.cost);
        let (ending, tail) = ran?;
        self.report.asks_to_stop = meter.asks_to_stop();
        let (has_events, last_words) = (agent.last("event").is_some(), meter.last_words.trim());
        self.report.quote = if has_events && !last_words.is_empty() {
            strip_control(&runner.redactor.text(last_words))
        } else if has_events && ending == Ending::Exited(0) {
            String::new()
        } else {
            tail.text()
        };
        Ok(passed_limit(&meter, settings).map_or(ending, Ending::Limited))
    }

    /// In a clone and a home that the agent never touched. Gives the reason if the commits are not accepted.
    fn check(&mut self, branch: &str) -> Result<Option<String>, Failure> {
        let (settings, base) = (&self.runner.project_backlog.settings, &self.current.base);
        let folder = self.journal.worker.dirs(self.current).with_file_name("checks");
        let dirs = self.runner.prepare_dirs(&folder, branch, &self.work.tip, base)?;
        if let Some(words) = gate::preparation(self.runner.project_backlog, base)?
            && let (ending, _) = self.run(&dirs, &words, None, &mut |_| None)?
            && ending != Ending::Exited(0)
        {
            return Ok(Some(format!("putting back the quality policy {ending}")));
        }
        Ok(self
            .first_failure(&dirs, &[settings.setup.clone(), gate::checks(settings, Some(base))].concat())?)
    }

    fn first_failure(&mut self, dirs: &SandboxDirs, commands: &[Vec<String>]) -> Result<Option<String>> {
        for words in commands {
            let command = command_line(words);
            self.journal.say(&format!("running `{command}`"))?;
            let (ending, tail) = self.run(dirs, words, None, &mut |_| None)?;
            if ending != Ending::Exited(0) {
                self.report.quote = tail.text();
                return Ok(Some(self.runner.redactor.text(&format!("`{command}` {ending}"))));
            }
        }
        Ok(None)
    }

    /// Keeps the transcript and the lease meanwhile. `agent` is how the agent is connected, if this is it.
    fn run(
        &mut self,
        dirs: &SandboxDirs,
        words: &[String],
        agent: Option<Io>,
        read: LineHandler,
    ) -> Result<(Ending, Tail)> {
        let Self { runner, journal, lease, transcribed, .. } = self;
        let name = if agent.is_some() { "agent.log" } else { "commands.log" };
        let mut transcript =
            fs_err::OpenOptions::new().create(true).append(true).open(self.records.join(name))?;
        let launch = runner.launch(dirs, words, agent.is_some())?;
        let io = agent.unwrap_or_default();
        let time = if io.is_interactive { Duration::MAX } else { runner.project_backlog.settings.timeout };
        let (mut tail, mut renewed) = (Tail::default(), Instant::now());
        lease.keep()?;
        let ending = stream::run(launch, runner.project_backlog.project.machine, io, time, &mut |line| {
            if journal.must_stop_now() {
                return Err(Diagnostic::error(codes::INTERRUPTED, "interrupted"));
            }
            if renewed.elapsed() > lease.term / 10 {
                lease.keep()?;
                renewed = Instant::now();
            }
            let Some(line) = line else { return Ok(None) };
            let masked = masked(&line.text, &runner.redactor);
            transcript.write_all(format!("{masked}\n").as_bytes())?;
            *transcribed += masked.len() + 1;
            tail.push(&masked);
            (journal.listener.line)(&masked);
            let limit = line.is_stdout.then(|| read(&line.text)).flatten();
            Ok(limit.or((*transcribed > MOST_TRANSCRIPT_BYTES).then_some("output")))
        })?;
        Ok((ending, tail))
    }
}
