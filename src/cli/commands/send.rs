//! `ctrl send`

use camino::Utf8PathBuf;
use serde_json::json;

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::machine::Machine;
use crate::base::redact::Redactor;
use crate::base::style::{strip_control, table};
use crate::cli::common::conversations::{local_time, project_redactor, text_or_stdin};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::mailbox::{self, Kind, Mailbox, Message, To};
use crate::services::project::{self, Project};
use crate::services::secrets::Nearby;
use crate::services::transcripts::Catalogue;

const THIS_PROJECT: [&str; 2] = ["all", "project"];

/// Leave a message for a conversation, or for all in a project
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// A project: `all` for this one, or a path such as `.`. Or a conversation: `latest`, an id or a title
    #[arg(required_unless_present = "list")]
    to: Option<String>,
    /// The message, or `-` to read it from stdin
    #[arg(required_unless_present = "list", allow_hyphen_values = true)]
    text: Option<String>,
    /// Say who it is from [default: the conversation that runs this]
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
    /// Show the messages of the last 30 days, and who got each
    #[arg(long, conflicts_with_all = ["to", "from"])]
    list: bool,
}

pub(super) fn run(args: Args, context: &Context) -> Outcome {
    let machine = &context.machine;
    let mailbox = Mailbox::open(machine)?;
    let (Some(to), Some(typed)) = (&args.to, &args.text) else { return list(&mailbox, machine) };
    let (redactor, caller) = (project_redactor(context), mailbox::caller(machine)?);
    let author = caller.as_ref().map(|(_, id)| id.as_str());
    let (to, folder) = address(to, author, &mailbox, machine, &redactor)?;
    let folder = folder.filter(|folder| *folder != machine.cwd);
    let redactor =
        redactor.and(folder.iter().flat_map(|folder| Nearby::of(machine, folder).secrets()).collect());
    let typed = &text_or_stdin(typed)?;
    let sender = args
        .from
        .map(|name| redactor.prose(&name))
        .or(caller.as_ref().map(|(client, id)| format!("{client} conversation {id}")));
    let text = redactor.prose(typed);
    let message =
        Message { kind: Kind::Agent, sender: sender.as_deref().unwrap_or("a shell"), author, text: &text };
    let id = mailbox.leave(&to, &message)?;

    let (receiver, is_heard) = match &to {
        To::Conversation(id) => (
            format!("conversation {id}"),
            mailbox.readers(None)?.iter().any(|reader| reader.conversation == *id),
        ),
        To::All(project) | To::First(project) => (
            format!("the conversations in {}", machine.abbreviate(&project.root)),
            !mailbox.readers(Some(project))?.is_empty(),
        ),
    };
    let unheard = (!is_heard).then(|| {
        Diagnostic::warning(
            codes::SEND_UNHEARD,
            "the message waits, but no hook there has asked for messages yet",
        )
        .hint("if the home's manifest lacks `use \"builtin:messages\"`, add it and run `ctrl apply`")
    });
    let masked = (text != *typed)
        .then(|| Diagnostic::warning(codes::TEXT_MASKED, "a secret in the message was masked"));
    let report = Reply::report(strip_control(&format!("Left message {id} for {receiver}.\n")));
    Ok(report.field("id", id).field("to", receiver).diagnostics(masked.into_iter().chain(unheard)))
}

/// With the folder that it leads to, if that may be another project's.
fn address(
    to: &str,
    own: Option<&str>,
    mailbox: &Mailbox,
    machine: &Machine,
    redactor: &Redactor,
) -> Result<(To, Option<Utf8PathBuf>), Failure> {
    // A bare name is a title, even where a folder has it too.
    let is_path = [".", "..", "~"].contains(&to) || to.contains(std::path::is_separator);
    let folder = machine.absolute(to);
    if is_path && folder.is_dir() {
        return Ok((To::All(Project::at(machine, &folder)?), Some(folder)));
    } else if THIS_PROJECT.contains(&to) {
        return Ok((To::All(Project::at(machine, &machine.cwd)?), None));
    }
    // Hooks also know the conversations of clients whose transcripts ctrl cannot read.
    if let Some(key) = mailbox.project_of(to)? {
        return Ok((To::Conversation(to.to_owned()), Some(project::root_for(machine, &key))));
    }
    let mut catalogue = Catalogue::new(machine, Some(Project::at(machine, &machine.cwd)?), None);
    let place = catalogue.find(to, own, redactor)?;
    let conversation = catalogue.get(place);
    Ok((To::Conversation(conversation.id.clone()), conversation.folder_today().map(Into::into)))
}

fn list(mailbox: &Mailbox, machine: &Machine) -> Outcome {
    let (mut rows, mut messages) = (Vec::new(), Vec::new());
    for sent in mailbox.sent()? {
        let (receipts, to) = (mailbox.receipts(sent.id)?, project::root_for(machine, &sent.to));
        let readers: Vec<_> =
            receipts.iter().map(|visit| format!("{} {}", visit.client, visit.conversation)).collect();
        let readers = if readers.is_empty() { "nobody yet".to_owned() } else { readers.join(", ") };
        rows.push(vec![sent.id.to_string(), local_time(sent.at), machine.abbreviate(&to), readers]);
        messages.push(json!({"id": sent.id, "at": sent.at, "to": to, "receipts": receipts}));
    }
    let text = if rows.is_empty() {
        "No messages.\n".to_owned()
    } else {
        table(["message", "sent", "to", "got by"], rows)
    };
    Ok(Reply::report(text).field("messages", messages))
}
