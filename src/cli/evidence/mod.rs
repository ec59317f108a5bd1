//! Commands that make an agent show its work.

use super::context::Context;
use super::reply::Outcome;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

pub(super) fn run(command: Command, _context: &Context) -> Outcome {
    match command {}
}
