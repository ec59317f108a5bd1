//! The loop itself: what dead workers left, and then one issue after another.

use serde::Serialize;

use super::claim::{self, Lease, Record, State};
use super::iteration::Iteration;
use super::journal::{Journal, Listener};
use super::project::Site;
use super::project_backlog::Desk;
use super::queue::{Entry, Standing};
use super::recover;
use super::report::{Report, Verdict};
use super::runner::{Crew, Manner};
use super::settings::Flags;
use super::worker::Worker;
use crate::base::diagnostic::{Diagnostic, Failure, Result};

/// More most likely have one cause, such as a spent key, and would use up every issue's attempts.
const MOST_FAILURES_IN_A_ROW: usize = 3;

pub(crate) struct Orders {
    pub manner: Manner,
    pub iterations: u32,
    /// Work on this issue alone.
    pub issue: Option<String>,
}

/// Why a loop ended.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum End {
    Iterations,
    Empty,
    Promise,
    Asked,
    Failures,
    #[default]
    Error,
}

impl End {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Iterations => "its iterations are used up",
            Self::Empty => "no issue is ready",
            Self::Promise => "the agent says that there are no more tasks",
            Self::Asked => "it was asked to",
            Self::Failures => "three attempts in a row have failed",
            Self::Error => "it could not go on",
        }
    }
}

/// What a loop has done.
#[derive(Default)]
pub(crate) struct Shift {
    pub reports: Vec<Report>,
    pub end: End,
    pub remarks: Vec<Diagnostic>,
    /// What ended it, if it could not go on.
    pub errors: Vec<Diagnostic>,
}

impl Shift {
    /// An error is one from before the loop began.
    pub fn work(site: &Site, flags: Flags, orders: &Orders, listener: &Listener) -> Result<Self, Failure> {
        let mut worker = Worker::start(site, orders.iterations)?;
        let shift = Self::work_as(&mut worker, site, flags, orders, listener);
        // Otherwise its room may hold work, which the next loop takes over.
        if worker.status.current.is_none() {
            worker.retire()?;
        }
        shift
    }

    fn work_as(
        worker: &mut Worker,
        site: &Site,
        flags: Flags,
        orders: &Orders,
        listener: &Listener,
    ) -> Result<Self, Failure> {
        let desk = Desk::open_in(worker.folder(), site, flags, orders.manner == Manner::Unattended)?;
        let crew = Crew::assemble(&desk, orders.manner)?;
        worker.status.sandbox = crew.sandbox_name().map(str::to_owned);
        let journal = Journal { site, worker, listener, redactor: &crew.redactor, waiting: Vec::new() };
        let mut running = Running { crew: &crew, journal, orders, reports: Vec::new() };
        let mut shift = Self { remarks: crew.remarks.clone(), ..Self::default() };
        (listener.remarks)(&shift.remarks);
        let mut state = "stopped";
        match running.run() {
            Ok(end) => shift.end = end,
            Err(failure) => {
                let masked = |problem: Diagnostic| Diagnostic {
                    message: crew.redactor.text(&problem.message),
                    ..problem
                };
                shift.errors.extend(failure.diagnostics.into_iter().map(masked));
                state = "failed";
            }
        }
        let error = shift.errors.iter().find(|problem| problem.is_error());
        let cause = error.and_then(|problem| problem.message.lines().next()).unwrap_or(shift.end.reason());
        let farewell = running.journal.announce(state, &format!("stopped: {cause}"));
        shift.errors.extend([farewell, desk.rest()].into_iter().filter_map(Result::err));
        Ok(Self { reports: running.reports, ..shift })
    }
}

struct Running<'a> {
    crew: &'a Crew<'a>,
    journal: Journal<'a>,
    orders: &'a Orders,
    reports: Vec<Report>,
}

impl<'a> Running<'a> {
    fn run(&mut self) -> Result<End, Failure> {
        let (crew, desk) = (self.crew, self.crew.desk);
        let place = crew.sandbox_name().map_or("on the host".to_owned(), |name| format!("in {name}"));
        self.journal.say(&format!(
            "working through {} with {} {place}",
            desk.backlog_name(),
            crew.agent_name()
        ))?;
        recover::all(crew, &mut self.journal)?;
        loop {
            if let Some(end) = self.reason_to_stop()? {
                return Ok(end);
            }
            let Some((entry, lease)) = self.claim_next()? else { return Ok(End::Empty) };
            let journal = &mut self.journal;
            let (report, outcome) =
                Iteration { crew, journal, entry: &entry, lease, report: Report::default() }.run();
            self.reports.push(report);
            outcome?;
            desk.rest()?;
        }
    }

    fn reason_to_stop(&self) -> Result<Option<End>> {
        if self.journal.is_signalled() {
            return Err(Diagnostic::error("ctrl::interrupted", "interrupted"));
        }
        let failures =
            self.reports.iter().rev().take_while(|report| report.result == Verdict::Failed).count();
        let reasons = [
            (self.journal.worker.is_stopping(), End::Asked),
            (self.reports.last().is_some_and(|report| report.asks_to_stop), End::Promise),
            (self.journal.worker.status.iteration >= self.orders.iterations, End::Iterations),
            (failures >= MOST_FAILURES_IN_A_ROW, End::Failures),
        ];
        Ok(reasons.into_iter().find(|(holds, _)| *holds).map(|(_, end)| end))
    }

    fn claim_next(&mut self) -> Result<Option<(Entry, Lease<'a>)>> {
        let desk = self.crew.desk;
        let mut queue = desk.queue(self.crew.is_watched())?;
        if let Some(typed) = &self.orders.issue {
            let named = desk.find(&queue, typed).and_then(|entry| match entry.standing {
                Standing::Ready => Ok(entry.clone()),
                _ => Err(entry.not_ready()),
            });
            queue = if self.reports.is_empty() { vec![named?] } else { named.into_iter().collect() };
        }
        queue.retain(|entry| entry.standing == Standing::Ready);
        self.journal.waiting = queue;
        while !self.journal.waiting.is_empty() {
            let entry = self.journal.waiting.remove(0);
            let old = entry.claim.record.clone();
            let attempts = old.attempts.saturating_add(old.commit.is_none().into());
            let mut lease = desk.lease(&entry.issue.id, entry.claim.clone(), &self.journal.worker.status.id);
            match lease
                .write(Record { state: State::Held, place: entry.issue.place.clone(), attempts, ..old }, None)
            {
                Ok(()) => return Ok(Some((entry, lease))),
                Err(problem) => claim::unless_lost(problem)?,
            }
        }
        Ok(None)
    }
}
