//! `ctrl context`

use crate::base::style::strip_control;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::context::FolderContext;
use crate::services::context::shell::Shell;

/// Show the stack and the customer that the working folder belongs to
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Print the text that a conversation started here is given
    #[arg(long, conflicts_with = "export")]
    instructions: bool,
    /// Print shell code that exports the variables
    #[arg(long, value_name = "SHELL")]
    export: Option<Shell>,
}

pub(super) fn run(args: Args, context: &Context) -> Outcome {
    let machine = &context.machine;
    let active =
        FolderContext::at(machine, &crate::cli::common::dotfiles::trusted_dotfiles(context)?, &machine.cwd);
    if let Some(shell) = args.export {
        let script = exports(&active, shell);
        return Ok(Reply::data(script.as_str()).field("script", script).diagnostics(active.problems));
    }
    let reply = if args.instructions {
        let text = active.text(machine);
        Reply::data(text.as_str()).field("text", text)
    } else {
        let lines = active.variables().map(|(name, value)| format!("{name}={}\n", value.unwrap_or_default()));
        Reply::data(strip_control(&lines.concat()))
    };
    let customer = active.customer.as_ref();
    Ok(reply
        .field("contexts", &active.stack.names)
        .field("root", &active.stack.root)
        .field("customer", customer.map(|customer| &customer.slug))
        .field("project", customer.and_then(|customer| customer.project.as_ref()))
        .field("instructions", active.instruction_files(machine))
        .diagnostics(active.problems))
}

pub(super) fn exports(active: &FolderContext, shell: Shell) -> String {
    active.variables().map(|(name, value)| shell.export(name, value.as_deref())).concat()
}
