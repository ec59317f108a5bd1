//! The loop itself: what dead workers left, and then one issue after another.

use camino::Utf8PathBuf;
use serde::Serialize;

use super::attempt::Attempt;
use super::claim::{self, Lease, Record, State};
use super::crew::{Crew, Manner};
use super::delivery::Delivery;
use super::desk::Desk;
use super::handover::Work;
use super::journal::{Journal, Listener};
use super::queue::{Entry, Standing};
use super::report::{Report, Verdict};
use super::room::{self, Room};
use super::settings::Flags;
use super::site::Site;
use super::worker::{Current, Stop, Worker};
use crate::diagnostic::{Diagnostic, Failure, Result};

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
        for dead in Worker::adopt_dead(desk.site)? {
            self.salvage(dead)?;
        }
        loop {
            if let Some(end) = self.reason_to_stop()? {
                return Ok(end);
            }
            let Some((entry, lease)) = self.claim_next()? else { return Ok(End::Empty) };
            self.iterate(&entry, lease)?;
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
            (
                [Stop::Now, Stop::AfterIteration].iter().any(|stop| self.journal.worker.is_asked(*stop)),
                End::Asked,
            ),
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
            match lease.write(Record { state: State::Held, attempts, ..old }, None) {
                Ok(()) => return Ok(Some((entry, lease))),
                Err(problem) if claim::is_lost(&problem) => {}
                Err(problem) => return Err(problem),
            }
        }
        Ok(None)
    }

    fn iterate(&mut self, entry: &Entry, mut lease: Lease<'a>) -> Result<(), Failure> {
        let (crew, issue) = (self.crew, &entry.issue);
        let mut report =
            Report { issue: issue.id.clone(), title: crew.redactor.text(&issue.title), ..Report::default() };
        self.journal.worker.status.iteration += 1;
        let outcome = if lease.claim.record.commit.is_some() {
            Delivery { crew, lease: &mut lease, report: &mut report }.propose(issue, &[]).map_err(Into::into)
        } else {
            self.attempt(entry, &mut lease, &mut report)
        };
        let problem = outcome.as_ref().err().and_then(|failure| failure.diagnostics.first());
        let is_lost = problem.is_some_and(claim::is_lost);
        if is_lost {
            (report.result, report.reason) = (Verdict::Lost, problem.map(|problem| problem.message.clone()));
        }
        let summary = report.summary();
        self.reports.push(report);
        self.journal.say(&summary)?;
        if is_lost { Ok(()) } else { outcome }
    }

    fn records(&self, current: &Current) -> Result<Utf8PathBuf> {
        self.journal.site.state_folder(&format!("iterations/{}", current.name))
    }

    fn attempt(&mut self, entry: &Entry, lease: &mut Lease<'a>, report: &mut Report) -> Result<(), Failure> {
        let (crew, status) = (self.crew, &self.journal.worker.status);
        let time = self.journal.site.now().strftime("%Y%m%d-%H%M%S");
        let name = format!("{time}-{}-{}", status.id, status.iteration);
        let mut current =
            Current { name, issue: report.issue.clone(), title: report.title.clone(), base: String::new() };
        let mut work = Work::default();
        let mut make = || {
            current.base = crew.desk.fetch_base()?;
            let records = self.records(&current)?;
            report.records = Some(records.to_string());
            self.journal.worker.status.current = Some(current.clone());
            self.journal.say(&format!(
                "#{} {} (attempt {})",
                current.issue, current.title, lease.claim.record.attempts
            ))?;
            let journal = &mut self.journal;
            Attempt {
                crew,
                journal,
                lease,
                report,
                current: &current,
                records,
                work: &mut work,
                transcribed: 0,
            }
            .make(entry)
        };
        let made: Result<(), Failure> = make();
        let problem = made.as_ref().err().and_then(|failure| failure.diagnostics.first());
        if let Some(problem) = problem {
            let cause = crew.redactor.text(problem.message.lines().next().unwrap_or_default());
            (report.result, report.reason) = (Verdict::Interrupted, Some(cause));
        }
        if !problem.is_some_and(claim::is_lost) {
            let settled = Delivery { crew, lease, report }.settle(&entry.issue, &work, &current.base);
            if let Err(unsettled) = settled.or_else(|problem| self.clear_if_lost(problem, &current)) {
                let earlier = made.err().into_iter().flat_map(|failure| failure.diagnostics);
                return Err(Failure { diagnostics: [unsettled].into_iter().chain(earlier).collect() });
            }
        }
        if let Some(kept) = work.kept.filter(|_| report.branch.is_none()) {
            self.journal
                .say(&format!("its work is kept in {}", self.journal.site.machine.abbreviate(&kept)))?;
        }
        self.clear(&current)?;
        // The loop ends by itself on that.
        if self.journal.must_stop_now() { Ok(()) } else { made }
    }

    fn clear_if_lost(&mut self, problem: Diagnostic, current: &Current) -> Result<()> {
        if claim::is_lost(&problem) {
            self.clear(current)?;
        }
        Err(problem)
    }

    fn clear(&mut self, current: &Current) -> Result<()> {
        self.journal.worker.status.current = None;
        self.journal.worker.save()?;
        room::remove(&self.journal.worker.folder().join(&current.name))
    }

    /// Keeps the work of a worker that died on this machine, and frees its issue without waiting for its lease.
    fn salvage(&mut self, dead: Worker) -> Result<()> {
        let (crew, desk) = (self.crew, self.crew.desk);
        let mut work = Work::default();
        if let Some(current) = &dead.status.current {
            if dead.status.sandbox.is_some() && crew.is_watched() {
                // Git must not run in that clone outside a sandbox.
                return Ok(());
            }
            let room = Room::at(&dead.room(current));
            if room.clone.join(".git").exists() {
                desk.fetch_base()?;
                work = Work::take(crew, &room, &current.base, &self.records(current)?)?;
            }
        }
        let claims = claim::read_all(&desk.depot, &*desk.backlog)?;
        let is_its = |record: &Record| record.state == State::Held && record.worker == dead.status.id;
        if let Some((id, claim)) = claims.into_iter().find(|(_, claim)| is_its(&claim.record)) {
            // Work that passed is on its branch already.
            work.keepsake.take_if(|_| claim.record.commit.is_some());
            let mut lease = desk.lease(&id, claim, &self.journal.worker.status.id);
            let mut report =
                Report { issue: id, reason: Some("its worker died".to_owned()), ..Report::default() };
            let released = Delivery { crew, lease: &mut lease, report: &mut report }.release(&work);
            released.or_else(|problem| if claim::is_lost(&problem) { Ok(()) } else { Err(problem) })?;
            self.journal.say(&report.summary())?;
        } else if let Some(kept) = &work.kept {
            self.journal
                .say(&format!("a dead worker's work is kept in {}", desk.site.machine.abbreviate(kept)))?;
        }
        dead.retire()
    }
}
