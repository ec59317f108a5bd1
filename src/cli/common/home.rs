//! What the commands that work on the home's repository share.

use crate::base::diagnostic::Failure;
use crate::base::style::strip_control;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::{Selection, Workspace};

impl Context {
    pub(in crate::cli) fn home_selection(&self) -> Selection {
        Selection { manifest: self.globals.manifest.clone(), global: true }
    }

    /// The home's manifest, wherever the command is run.
    pub(in crate::cli) fn home_workspace(&self) -> Result<Workspace, Failure> {
        let workspace = Workspace::open(self.machine.clone(), &self.home_selection())?;
        workspace.scope.require_home("this command")?;
        Ok(workspace)
    }

    /// The same, although its manifest is yet to be written.
    pub(in crate::cli) fn future_workspace(&self) -> Result<Workspace, Failure> {
        let workspace = Workspace::named(self.machine.clone(), &self.home_selection())?;
        workspace.scope.require_home("this command")?;
        Ok(workspace)
    }

    /// This context, as if `--manifest` named the workspace's.
    pub(in crate::cli) fn on(&self, workspace: &Workspace) -> Self {
        let mut globals = self.globals.clone();
        globals.manifest = Some(workspace.scope.manifest.clone().into());
        Self { globals, machine: self.machine.clone() }
    }

    /// Text from a manifest or a remote, fit for a terminal.
    pub(in crate::cli) fn shown(&self, text: &str) -> String {
        strip_control(&self.redactor().text(text))
    }

    pub(in crate::cli) fn written(&self, edits: &Edits) -> Vec<String> {
        edits.paths().map(|path| self.machine.abbreviate(path)).collect()
    }
}

/// One reply for two steps of a command.
pub(in crate::cli) fn followed_by(first: Reply, second: Outcome) -> Reply {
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
pub(in crate::cli) fn listed(items: &[impl AsRef<str>]) -> String {
    items
        .iter()
        .flat_map(|item| item.as_ref().lines())
        .map(|line| format!("  {}\n", strip_control(line)))
        .collect()
}
