//! Local attestation of CI's checks.

#[expect(clippy::disallowed_methods, reason = "a lane's temporary folder")]
mod checkout;
mod comment;
mod config;
mod draft;
mod environment;
mod git_settings;
#[expect(clippy::disallowed_methods, reason = "a lane's temporary folder")]
mod home;
mod lanes;
mod run;
#[expect(clippy::disallowed_methods, reason = "a lane's temporary folder")]
mod search_path;
mod toolchain;
mod trigger;
mod verify;

pub(crate) use config::Config;
pub(crate) use draft::Draft;
pub(crate) use lanes::{Ran, Status, Watcher};
pub(crate) use run::{Attempt, Request, attest};
pub(crate) use verify::{Verdict, verify};
