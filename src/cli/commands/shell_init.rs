//! `ctrl shell-init`

use camino::Utf8PathBuf;

use crate::base::machine::Machine;
use crate::base::paths;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::state::{Store, program};
use crate::services::context::FolderContext;
use crate::services::context::shell::Shell;
use crate::services::secrets;

/// Print the shell code that exports secrets/.env.agent and follows the working folder
///
/// `use "builtin:shell"` sets this up.
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The shell that will evaluate it
    shell: Shell,
}

pub(super) fn run(Args { shell }: Args, context: &Context) -> Outcome {
    let machine = &context.machine;
    let dotfiles = crate::cli::common::dotfiles::trusted_dotfiles(context)?;
    let (settings, problems) = secrets::settings(machine, &dotfiles);
    let mut script: String = settings.iter().map(|(name, value)| shell.export(name, Some(value))).collect();
    script += &super::context::exports(&FolderContext::at(machine, &dotfiles, &machine.cwd), shell);
    script += &shell.directory_hook(&lasting_path(machine));
    Ok(Reply::data(script.as_str()).field("script", script).diagnostics(problems))
}

/// A path to ctrl that outlives an upgrade, as an open terminal does: the link that apply keeps up.
fn lasting_path(machine: &Machine) -> Utf8PathBuf {
    let link = Store::of_home(machine).executable();
    match &machine.executable {
        Some(running) if paths::read_link(&link).ok() != program::lasting(machine) => running.clone(),
        _ => link,
    }
}
