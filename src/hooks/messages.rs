//! `messages`: hands a conversation what waits for it in the mailbox.

use super::event::{Moment, Tool};
use super::{Event, Verdict};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::platform::caller::Process;
use crate::services::mailbox::{Calls, Mailbox, Reader};
use crate::services::project::Project;

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    note_call(event, machine)?;
    // A message would be lost if a subagent took it, or a hook that the model does not hear.
    if event.text("agent_id").is_some() || !event.can_inform() || event.moment() == Some(Moment::BeforeTool) {
        return Ok(Verdict::Idle);
    }
    let project = Project::at(machine, &event.cwd)?;
    let reader = Reader { conversation: event.session(), client: &event.protocol.client, project: &project };
    let text = Mailbox::open(machine)?.take(&reader)?;
    Ok(if text.is_empty() { Verdict::Idle } else { Verdict::Inform(text) })
}

/// So that a `ctrl send` among the conversation's commands can tell whose it is.
fn note_call(event: &Event, machine: &Machine) -> Result<()> {
    let (is_shell, conversation) = (event.tool() == Some(Tool::Shell), event.session());
    let end = |all| Calls::existing(machine)?.map_or(Ok(()), |calls| calls.end(conversation, all));
    match event.moment() {
        Some(Moment::BeforeTool) if is_shell && let Some(process) = Process::caller() => {
            Calls::open(machine)?.begin(&event.protocol.client, conversation, &process)
        }
        Some(Moment::AfterTool) if is_shell => end(false),
        _ if event.prompt().is_some() => end(true),
        _ => Ok(()),
    }
}
