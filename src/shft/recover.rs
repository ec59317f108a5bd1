//! Keeps the work of workers that died on this machine, and frees their issues without waiting for a lease.

use super::bundle::Work;
use super::claim::{self, Claim, State};
use super::delivery::Delivery;
use super::dirs::SandboxDirs;
use super::journal::Journal;
use super::patience::patiently;
use super::report::Report;
use super::runner::Runner;
use super::worker::Worker;
use crate::base::diagnostic::Result;
use crate::base::platform;

pub(super) fn all(runner: &Runner, journal: &mut Journal) -> Result<()> {
    for dead in Worker::adopt_dead(journal.project)? {
        // Git must not run in a sandboxed agent's clone on the host.
        if dead.status.sandbox.is_some() && dead.status.current.is_some() && runner.is_watched() {
            continue;
        }
        let work = patiently(runner, journal, || work_of(runner, &dead))?;
        free(runner, journal, &dead, work)?;
        dead.retire()?;
    }
    Ok(())
}

fn work_of(runner: &Runner, dead: &Worker) -> Result<Work> {
    let Some(current) = &dead.status.current else { return Ok(Work::default()) };
    let dirs = SandboxDirs::at(&dead.dirs(current));
    platform::process::end_all_naming(dirs.temp.as_ref());
    if !dirs.clone.exists() {
        return Ok(Work::default());
    }
    runner.project_backlog.fetch_base()?;
    Work::take(runner, &dirs, &current.base, &current.records(runner.project_backlog.project)?)
}

fn free(runner: &Runner, journal: &mut Journal, dead: &Worker, mut work: Work) -> Result<()> {
    let project_backlog = runner.project_backlog;
    let is_its = |(_, Claim { record, .. }): &(String, Claim)| {
        record.state == State::Held && record.worker == dead.status.id
    };
    let mut report = Report { reason: Some("its worker died".to_owned()), ..Report::default() };
    let read = || claim::read_all(&project_backlog.host_repo, &*project_backlog.backlog);
    if let Some((id, claim)) = patiently(runner, journal, read)?.into_iter().find(is_its) {
        // Work that passed is on its branch already.
        work.pushable_commit.take_if(|_| claim.record.commit.is_some());
        let mut lease = project_backlog.lease(&id, claim, &journal.worker.status.id);
        report.issue = id;
        Delivery { runner, journal, lease: &mut lease, report: &mut report }
            .release(&work)
            .or_else(claim::unless_lost)?;
        journal.say(&report.summary())?;
    }
    match work.kept.filter(|_| work.has_strays || report.branch.is_none()) {
        Some(kept) => journal.say(&format!(
            "a dead worker's work is in {}",
            project_backlog.project.machine.abbreviate(&kept)
        )),
        None => Ok(()),
    }
}
