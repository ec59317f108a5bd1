//! Commands for secrets, contexts, the shell and health checks.

mod context;
mod doctor;
mod handover;
pub(super) mod new_client;
mod secrets;
mod shell;
mod shell_init;
mod verify_token;

use camino::Utf8PathBuf;

use super::context::Context;
use super::reply::Outcome;
use crate::diagnostic::{Diagnostic, Result};
use crate::scope::HOME_MANIFEST;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Give secrets to one command, and to nothing else
    #[command(subcommand, after_help = secrets::EXAMPLES)]
    Secrets(secrets::Command),
    Shell(shell::Args),
    VerifyToken(verify_token::Args),
    #[command(visible_alias = "ctx")]
    Context(context::Args),
    ShellInit(shell_init::Args),
    #[command(alias = "client")]
    NewClient(new_client::Args),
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
        Command::NewClient(args) => new_client::run(args, context),
        Command::Doctor(args) => doctor::run(args, context),
    }
}

/// The folder with `secrets/` and `customers/`, for what the shell runs unasked.
fn trusted_dotfiles(context: &Context) -> Result<Utf8PathBuf> {
    Ok(named_dotfiles(context)?.unwrap_or_else(|| crate::secrets::dotfiles(&context.machine)))
}

/// The same for a command that the user typed: until the home follows a manifest, the one here counts.
fn dotfiles(context: &Context) -> Result<Utf8PathBuf> {
    let machine = &context.machine;
    let here = || machine.cwd.join(HOME_MANIFEST).is_file().then(|| machine.cwd.clone());
    let chosen = named_dotfiles(context)?.or_else(|| crate::secrets::chosen_dotfiles(machine));
    Ok(chosen.or_else(here).unwrap_or_else(|| crate::secrets::dotfiles(machine)))
}

fn named_dotfiles(context: &Context) -> Result<Option<Utf8PathBuf>> {
    let Some(given) = context.globals.manifest.clone() else { return Ok(None) };
    let manifest = context.machine.absolute(crate::paths::utf8(given)?.as_str());
    if !manifest.is_file() {
        return Err(Diagnostic::error(
            "ctrl::manifest::missing",
            format!("there is no manifest at {manifest}"),
        ));
    }
    Ok(crate::secrets::folder_of(&manifest))
}
