//! Local attestation of CI's checks.

mod checkout;
mod comment;
mod config;
mod draft;
mod environment;
mod lanes;
mod run;
mod toolchain;
mod verify;

pub(crate) use config::Config;
pub(crate) use draft::Draft;
pub(crate) use lanes::{Ran, Status, Watcher};
pub(crate) use run::{Attempt, Request, attest};
pub(crate) use verify::{Verdict, verify};
