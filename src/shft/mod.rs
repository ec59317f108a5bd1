//! The loop that has an agent work through a backlog: pick, claim, work, check, deliver.

mod agent;
mod attempt;
mod backlog;
mod claim;
mod crew;
mod delivery;
mod depot;
mod desk;
mod environment;
mod gate;
mod handover;
mod home;
mod issue;
mod journal;
pub(crate) mod log;
mod meter;
mod prompt;
mod queue;
mod report;
mod room;
mod sandbox;
mod settings;
mod shift;
mod site;
mod supervise;
pub(crate) mod worker;

pub(crate) use crew::{Crew, Manner};
pub(crate) use desk::{Desk, PERMISSIONS};
pub(crate) use journal::Listener;
pub(crate) use queue::{Entry, Standing};
pub(crate) use report::Verdict;
pub(crate) use sandbox::Kind as SandboxKind;
pub(crate) use settings::{BACKLOGS, Flags, grants};
pub(crate) use shift::{Orders, Shift};
pub(crate) use site::{PLAN_FILE, Site};
