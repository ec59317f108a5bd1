//! Local attestation of CI's checks.

mod comment;
mod config;
mod draft;
mod lanes;
mod run;
mod toolchain;
mod verify;

pub(crate) use config::Config;
pub(crate) use draft::Draft;
pub(crate) use lanes::{Ran, Status, Watcher};
pub(crate) use run::{Attempt, Request, attest};
pub(crate) use verify::{Verdict, verify};
