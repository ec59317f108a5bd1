//! Keeps the work of workers that died on this machine, and frees their issues without waiting for a lease.

use super::bundle::Work;
use super::claim::{self, Claim, State};
use super::delivery::Delivery;
use super::dirs::Room;
use super::journal::Journal;
use super::report::Report;
use super::runner::Crew;
use super::worker::Worker;
use crate::base::diagnostic::Result;
use crate::base::platform;

pub(super) fn all(crew: &Crew, journal: &mut Journal) -> Result<()> {
    for dead in Worker::adopt_dead(journal.site)? {
        // Git must not run in a sandboxed agent's clone on the host.
        if dead.status.sandbox.is_some() && dead.status.current.is_some() && crew.is_watched() {
            continue;
        }
        free(crew, journal, &dead, work_of(crew, &dead)?)?;
        dead.retire()?;
    }
    Ok(())
}

fn work_of(crew: &Crew, dead: &Worker) -> Result<Work> {
    let Some(current) = &dead.status.current else { return Ok(Work::default()) };
    let room = Room::at(&dead.room(current));
    platform::process::end_all_naming(room.temp.as_ref());
    if !room.clone.exists() {
        return Ok(Work::default());
    }
    crew.desk.fetch_base()?;
    Work::take(crew, &room, &current.base, &current.records(crew.desk.site)?)
}

fn free(crew: &Crew, journal: &mut Journal, dead: &Worker, mut work: Work) -> Result<()> {
    let desk = crew.desk;
    let is_its = |(_, Claim { record, .. }): &(String, Claim)| {
        record.state == State::Held && record.worker == dead.status.id
    };
    let mut report = Report { reason: Some("its worker died".to_owned()), ..Report::default() };
    if let Some((id, claim)) = claim::read_all(&desk.depot, &*desk.backlog)?.into_iter().find(is_its) {
        // Work that passed is on its branch already.
        work.keepsake.take_if(|_| claim.record.commit.is_some());
        let mut lease = desk.lease(&id, claim, &journal.worker.status.id);
        report.issue = id;
        Delivery { crew, lease: &mut lease, report: &mut report }
            .release(&work)
            .or_else(claim::unless_lost)?;
        journal.say(&report.summary())?;
    }
    match work.kept.filter(|_| work.has_strays || report.branch.is_none()) {
        Some(kept) => {
            journal.say(&format!("a dead worker's work is in {}", desk.site.machine.abbreviate(&kept)))
        }
        None => Ok(()),
    }
}
