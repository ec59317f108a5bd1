//! Commands that agents' clients call.

use super::context::Context;
use super::reply::Outcome;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

pub(super) fn run(command: Command, _context: &Context) -> Outcome {
    match command {}
}

/// Handles a call that must not pay for building the argument parser.
pub(super) fn fast_path(_args: &[std::ffi::OsString]) -> Option<std::process::ExitCode> {
    None
}
