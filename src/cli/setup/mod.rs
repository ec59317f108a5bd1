//! Commands for secrets, contexts, the shell and health checks.

mod context;
mod doctor;
mod handover;
pub(super) mod new_customer;
pub(super) mod secrets;
mod shell;
mod shell_init;
mod verify_token;

use camino::Utf8PathBuf;

use super::context::Context;
use super::reply::Outcome;
use crate::diagnostic::Failure;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Give secrets to one command, or take them to another machine
    #[command(subcommand)]
    Secrets(secrets::Command),
    Shell(shell::Args),
    VerifyToken(verify_token::Args),
    #[command(visible_alias = "ctx")]
    Context(context::Args),
    ShellInit(shell_init::Args),
    // ctrl+shft's name for `ctrl new customer`. Here a client is an agent's program.
    #[command(hide = true, alias = "client")]
    NewClient(new_customer::Args),
    #[command(visible_alias = "check")]
    Doctor(doctor::Args),
}

pub(super) fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Secrets(command) => secrets::run(command, context),
        Command::Shell(args) => shell::run(args, context),
        Command::VerifyToken(args) => verify_token::run(args, context),
        Command::Context(args) => context::run(args, context),
        Command::ShellInit(args) => shell_init::run(args, context),
        Command::NewClient(args) => new_customer::run(args, context),
        Command::Doctor(args) => doctor::run(args, context),
    }
}

/// The folder with `secrets/` and `customers/`, for what the shell runs unasked.
fn trusted_dotfiles(context: &Context) -> Result<Utf8PathBuf, Failure> {
    Ok(named_dotfiles(context)?.unwrap_or_else(|| crate::secrets::dotfiles(&context.machine)))
}

/// The same for a command that the user typed.
fn dotfiles(context: &Context) -> Result<Utf8PathBuf, Failure> {
    Ok(named_dotfiles(context)?.unwrap_or_else(|| crate::secrets::typed_dotfiles(&context.machine)))
}

/// The one that `--manifest` names. A project's manifest names none.
pub(super) fn named_dotfiles(context: &Context) -> Result<Option<Utf8PathBuf>, Failure> {
    if context.globals.manifest.is_none() {
        return Ok(None);
    }
    let scope = context.workspace()?.scope;
    Ok((!scope.is_project).then_some(scope.root))
}
