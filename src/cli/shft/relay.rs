//! `shft relay`, which shft itself runs inside bubblewrap.

use std::process::{Command, ExitCode};

use crate::cli::terminal;

/// What a shell exits with if it cannot start a program.
const NOT_STARTED: u8 = 127;

#[derive(clap::Parser)]
pub(super) struct Args {
    forwarded: Vec<String>,
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub(super) fn run(args: &Args) -> ExitCode {
    let Some((program, rest)) = args.command.split_first() else { return NOT_STARTED.into() };
    let mut command = Command::new(program);
    command.args(rest);
    let code = crate::shft::relay::run(&args.forwarded, command).unwrap_or_else(|error| {
        terminal::eprint(&format!("cannot start {program}: {error}\n"));
        NOT_STARTED
    });
    code.into()
}
