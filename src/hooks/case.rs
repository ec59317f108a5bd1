//! Judges commands by the `deny` and `ask` rows of a guard's table.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use camino::Utf8Path;

use super::shell::{Args, Command, Output};
use super::state::Git;
use super::{Event, Verdict, database, delete, git, infra, secret, writes};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, paths};
use crate::engine::guard_rules::{Effect, Row, Rules};

/// How far back in a script a guard looks for what a command depends on.
const MOST_EARLIER: usize = 64;
/// A client lets a call through when its hook times out, so a guard that needs longer than this refuses it.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// What a row's `when` clause names. It says what is at stake, or gives `None` if nothing is.
pub(super) type Condition = fn(&Case, &Args) -> Option<String>;

const CONDITIONS: [&[(&str, Condition)]; 5] =
    [git::CONDITIONS, delete::CONDITIONS, database::CONDITIONS, infra::CONDITIONS, secret::CONDITIONS];

pub(super) fn condition(name: &str) -> Option<Condition> {
    CONDITIONS.into_iter().flatten().find(|(known, _)| *known == name).map(|(_, condition)| *condition)
}

/// One command, and what a guard may consult about it.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub command: &'a Command,
    /// The commands before this one in the same tool call.
    pub earlier: &'a [Command],
    pub rules: &'a Rules,
    pub machine: &'a Machine,
    pub git: &'a Git<'a>,
    pub deadline: Instant,
}

impl<'a> Case<'a> {
    /// The earlier commands whose output reaches this one by pipes, substitutions or files, latest first.
    pub fn feeders(&self) -> Vec<&'a Command> {
        let (mut channels, mut files, mut feeders) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let mut reader = Some(self.command);
        for earlier in self.earlier.iter().rev() {
            if let Some(reader) = reader.take() {
                channels.extend(
                    reader.stdin.iter().chain(reader.args.iter().flat_map(|word| &word.channels)).copied(),
                );
                let written = writes::written_by(reader);
                let named = reader.args.iter().map(|word| reader.path(&word.text));
                files.extend(named.filter(|file| written.iter().all(|(target, _)| target != file)));
            }
            if matches!(earlier.stdout, Output::Channel(channel) if channels.contains(&channel))
                || writes::written_by(earlier).iter().any(|(file, _)| files.contains(file))
            {
                feeders.push(earlier);
                reader = Some(earlier);
            }
        }
        feeders
    }

    /// Once this is false the call will be refused, and work on it may stop.
    pub fn has_time(&self) -> bool {
        Instant::now() < self.deadline
    }

    /// What is at stake by the row's `when` clause; empty if it has none.
    pub fn meets(&self, row: &Row) -> Option<String> {
        match condition(row.clause("when")) {
            Some(condition) => condition(self, &self.command.args(row.clause("valued"))),
            None => Some(String::new()),
        }
    }

    /// The same for each of the command's [forms](Command::forms).
    pub fn forms(&self) -> impl Iterator<Item = Self> {
        self.command.forms().map(|command| Self { command, ..*self })
    }

    /// The checkout that the command runs in, if the guards can see it.
    pub fn checkout(&self) -> Option<&Utf8Path> {
        let is_visible = self.command.remote.is_none() && self.command.dir.is_dir();
        crate::base::git::root_of(&self.command.dir).filter(|_| is_visible)
    }

    /// A path as the agent would write it.
    pub fn display_path(&self, path: &Utf8Path) -> String {
        match paths::below(path, &self.command.dir) {
            Some(inside) if !inside.is_empty() => inside.to_owned(),
            _ => self.machine.abbreviate(path),
        }
    }

    fn by_rows(&self, guard: &str) -> Verdict {
        Verdict::strongest(self.forms().flat_map(|case| {
            let is_own = |row: &&Row| row.guard == guard && matches!(row.effect, Effect::Deny | Effect::Ask);
            let fitting = case
                .rules
                .about(&case.command.program)
                .filter(is_own)
                .filter(move |row| case.command.fits(row));
            fitting.filter_map(move |row| Some(Verdict::by(row, &case.meets(row)?)))
        }))
    }
}

/// The strongest of what the guard's rows and `more` say of each command of a tool call.
pub(super) fn judge(
    guard: &str,
    event: &Event,
    machine: &Machine,
    mut more: impl FnMut(&Case) -> Option<Verdict>,
) -> Result<Verdict> {
    let (commands, git) = (event.commands(machine)?, Git::new(machine));
    let deadline = Instant::now() + TIME_LIMIT;
    let cases = commands.iter().enumerate().map(|(at, command)| {
        let earlier = &commands[at.saturating_sub(MOST_EARLIER)..at];
        Case { command, earlier, rules: event.rules(), machine, git: &git, deadline }
    });
    let verdicts = cases
        .take_while(Case::has_time)
        .flat_map(|case| [case.by_rows(guard)].into_iter().chain(more(&case)));
    match Verdict::strongest(verdicts) {
        verdict if matches!(verdict, Verdict::Block(_)) || Instant::now() < deadline => Ok(verdict),
        _ => Err(Diagnostic::error(
            codes::LIMIT,
            format!("the command took more than {} s to judge", TIME_LIMIT.as_secs()),
        )
        .hint("split it up")),
    }
}
