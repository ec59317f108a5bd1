//! `ctrl secrets run`

use std::ffi::OsString;

use super::handover;
use crate::cli::context::Context;
use crate::cli::output;
use crate::cli::reply::Outcome;
use crate::redact::Redactor;
use crate::secrets::{self, Secrets};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// Run a command with the variables of secrets/.env.secrets
    Run {
        /// Give it these secrets and no others
        #[arg(long, value_name = "A,B", value_delimiter = ',')]
        only: Vec<String>,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
        words: Vec<OsString>,
    },
}

pub(super) fn run(Command::Run { only, words }: Command, context: &Context) -> Outcome {
    let machine = &context.machine;
    let secrets = Secrets::open(machine, &super::dotfiles(context)?)?;
    let only: Vec<_> = only.iter().map(|name| name.trim().to_owned()).collect();
    let selected = secrets.select(&only)?;
    let warning = secrets::loose_mode(machine, &secrets.path);
    output::diagnostics(warning.as_slice(), &context.globals, &Redactor::default());

    let mut command = machine.command(&words[0]);
    command.args(&words[1..]).envs(&secrets.missing_settings);
    // An outer `secrets run` may have exported those that --only leaves out.
    for name in secrets.names() {
        command.env_remove(name);
    }
    command.envs(selected);
    Ok(handover::to(command))
}
