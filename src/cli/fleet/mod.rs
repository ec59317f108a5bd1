//! Commands that take a setup from one machine to many.

mod add;
mod adopt;
mod bootstrap;
mod init;
mod remove;
mod status;
mod sync;
mod update;

use super::context::Context;
use super::core::apply;
use super::reply::{Outcome, Reply};
use crate::diagnostic::Failure;
use crate::fleet::Edits;
use crate::report::style::inert;
use crate::workspace::{Selection, Workspace};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Write a manifest for this project, or with --global for the home
    Init(init::Args),
    /// Clone or start a dotfiles repository, and apply it
    #[command(alias = "boot")]
    Bootstrap(bootstrap::Args),
    /// Bring this home's agent setup, or any dotfile, into the repository
    Adopt(adopt::Args),
    /// Add a git repository of skills, or a team's pack, as a locked source
    Add(add::Args),
    /// Take a source out of the manifest and the lock
    Remove(remove::Args),
    /// Move the lock of sources, and show what changed
    Update(update::Args),
    /// Pull the dotfiles repository and apply it, or push it
    Sync(sync::Args),
    /// Show how this machine stands, and which others are behind
    Status(status::Args),
    /// The same as `ctrl adopt --dry-run`
    #[command(hide = true)]
    Migrate,
    /// The same as `ctrl apply --global`
    #[command(hide = true)]
    SyncSettings {
        #[command(flatten)]
        apply: apply::Args,
        /// Changes nothing: every installed flavour of VS Code is written
        #[arg(long)]
        stable: bool,
    },
}

pub(super) fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Init(args) => init::run(&args, context),
        Command::Bootstrap(args) => bootstrap::run(&args, context),
        Command::Adopt(args) => adopt::run(&args, context),
        Command::Add(args) => add::run(&args, context),
        Command::Remove(args) => remove::run(&args, context),
        Command::Update(args) => update::run(&args, context),
        Command::Sync(args) => sync::run(&args, context),
        Command::Status(args) => status::run(&args, context),
        Command::Migrate => adopt::run(&adopt::Args { dry_run: true, ..Default::default() }, context),
        Command::SyncSettings { apply, .. } => apply::run(&apply, &context.on(&context.home_workspace()?)),
    }
}

impl Context {
    fn home_selection(&self) -> Selection {
        Selection { manifest: self.globals.manifest.clone(), global: true }
    }

    /// The home's manifest, wherever the command is run.
    fn home_workspace(&self) -> Result<Workspace, Failure> {
        let workspace = Workspace::open(self.machine.clone(), &self.home_selection())?;
        workspace.scope.require_home("this command")?;
        Ok(workspace)
    }

    /// The same, although its manifest is yet to be written.
    fn future_workspace(&self) -> Result<Workspace, Failure> {
        let workspace = Workspace::named(self.machine.clone(), &self.home_selection())?;
        workspace.scope.require_home("this command")?;
        Ok(workspace)
    }

    /// This context, as if `--manifest` named the workspace's.
    fn on(&self, workspace: &Workspace) -> Self {
        let mut globals = self.globals.clone();
        globals.manifest = Some(workspace.scope.manifest.clone().into());
        Self { globals, machine: self.machine.clone() }
    }

    /// Text from a manifest or a remote, fit for a terminal.
    fn shown(&self, text: &str) -> String {
        inert(&self.redactor().text(text))
    }

    fn written(&self, edits: &Edits) -> Vec<String> {
        edits.paths().map(|path| self.machine.abbreviate(path)).collect()
    }
}

/// One reply for two steps of a command.
fn followed_by(first: Reply, second: Outcome) -> Reply {
    let second = second.unwrap_or_else(Reply::from);
    Reply {
        exit: first.exit.max(second.exit),
        text: [first.text, second.text].concat(),
        is_data: false,
        fields: first.fields.into_iter().chain(second.fields).collect(),
        diagnostics: [first.diagnostics, second.diagnostics].concat(),
    }
}

/// Each line of each item, indented.
fn listed(items: &[impl AsRef<str>]) -> String {
    items.iter().flat_map(|item| item.as_ref().lines()).map(|line| format!("  {}\n", inert(line))).collect()
}
