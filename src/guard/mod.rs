//! The hooks that agents' clients call. Each takes an [`Event`] and gives a [`Verdict`].
//!
//! Guards catch accidents. They read a command, not what it does, so they are no sandbox.

mod drift;
mod event;
mod git;
mod handoff;
mod managed;
mod migration;
pub(crate) mod observe;
mod protocol;
mod secret;
mod session;
mod shell;
pub(crate) mod statusline;
mod stop;
#[cfg(test)]
mod tests;
mod usage;

use crate::diagnostic::Result;
use crate::machine::Machine;

pub(crate) use event::{Event, MAX_INPUT};
pub(crate) use protocol::{Answer, Protocol};

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Pass,
    /// There was nothing to check. The action goes on, and the HUD counts no pass.
    Idle,
    /// Stops the action, with a reason for the model.
    Block(String),
    /// Adds to what the model knows.
    Inform(String),
    /// Tells the user.
    Warn(String),
}

pub(crate) struct Hook {
    pub name: &'static str,
    pub about: &'static str,
    /// Whether the action is stopped when the hook cannot judge it.
    fails_closed: bool,
    judge: fn(&Event, &Machine) -> Result<Verdict>,
}

pub(crate) const HOOKS: &[Hook] = &[
    Hook {
        name: "secret-guard",
        about: "Stop commands and reads that would print a secret, and downloads piped into a shell",
        fails_closed: true,
        judge: secret::judge,
    },
    Hook {
        name: "managed-guard",
        about: "Stop edits to generated files, and name the source to edit",
        fails_closed: false,
        judge: managed::judge,
    },
    Hook {
        name: "git-guard",
        about: "Stop force pushes and other git commands that destroy work",
        fails_closed: true,
        judge: git::judge,
    },
    Hook {
        name: "migration-guard",
        about: "Stop migrations outside a test database",
        fails_closed: true,
        judge: migration::judge,
    },
    Hook {
        name: "compaction-guard",
        about: "Ask for a handoff plan instead of auto-compaction, and point a new conversation at it",
        fails_closed: false,
        judge: handoff::judge,
    },
    Hook {
        name: "context-warning",
        about: "Warn once each when the context window is 40% and 70% full",
        fails_closed: false,
        judge: usage::judge,
    },
    Hook {
        name: "context",
        about: "Add the instructions for the project's stack and customer to a new conversation",
        fails_closed: false,
        judge: |event, machine| {
            let text = crate::context::start_text(machine, &event.cwd);
            Ok(if text.is_empty() { Verdict::Pass } else { Verdict::Inform(text) })
        },
    },
    Hook {
        name: "format-check",
        about: "Format the changed files with the project's own tools",
        fails_closed: false,
        judge: stop::format,
    },
    Hook {
        name: "typecheck",
        about: "Send the agent back to work if the changed code has type errors",
        fails_closed: false,
        judge: stop::typecheck,
    },
    Hook {
        name: observe::NAME,
        about: "Tell the HUD which instructions, files and skills the agent loads",
        fails_closed: false,
        judge: observe::judge,
    },
];

impl Hook {
    pub fn named(name: &str) -> Option<&'static Self> {
        HOOKS.iter().find(|hook| hook.name == name)
    }

    pub fn run(&self, event: &Result<Event>, machine: &Machine) -> Verdict {
        let name = self.name;
        match event.as_ref().map_err(Clone::clone).and_then(|event| (self.judge)(event, machine)) {
            Ok(Verdict::Block(reason)) => Verdict::Block(format!("ctrl {name}: {reason}")),
            Ok(Verdict::Warn(message)) => Verdict::Warn(format!("ctrl {name}: {message}")),
            Ok(verdict) => verdict,
            Err(error) => {
                let hint = error.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                let message = format!("ctrl {name} could not do its work: {}{hint}", error.message);
                if self.fails_closed { Verdict::Block(message) } else { Verdict::Warn(message) }
            }
        }
    }
}

impl From<Option<String>> for Verdict {
    fn from(objection: Option<String>) -> Self {
        objection.map_or(Self::Pass, Self::Block)
    }
}
