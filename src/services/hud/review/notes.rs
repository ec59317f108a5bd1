//! Notes on lines: to the agent through the mailbox, and back by `ctrl hud answer`.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Place, problem};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::paths;
use crate::base::redact::Redactor;
use crate::services::hud::server::Hud;
use crate::services::hud::store::{self, Store};
use crate::services::hud::{self, Event, Files};
use crate::services::mailbox::{self, Mailbox, Message, To};
use crate::services::project::Project;
use crate::services::secrets;

/// With the line and the words around it, a note fits into what one hook may say.
const MOST_TEXT_BYTES: usize = 4000;
const MOST_QUOTE_CHARACTERS: usize = 300;
const MOST_CONVERSATIONS: usize = 10;

/// What the page sends.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Draft {
    /// Empty for the project's root.
    pub tree: String,
    pub kind: Kind,
    /// The spec, changed file or result.
    pub name: String,
    pub file: String,
    pub line: u32,
    pub is_removed: bool,
    /// The start of the line, as it was shown.
    pub quote: String,
    pub text: String,
    /// Without one, the first in the project gets it.
    pub conversation: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Note {
    pub id: i64,
    /// Milliseconds since 1970.
    pub at: i64,
    pub written: Draft,
    pub customer: Option<String>,
    /// Its number in the mailbox.
    pub message: Option<i64>,
    /// The client that got it.
    pub receiver: Option<String>,
    pub answer: Option<String>,
}

impl Draft {
    /// The place, the line and the note.
    pub fn described(&self) -> String {
        let Self { file, line, quote, text, .. } = self;
        let which = if self.is_removed { "the removed line" } else { "line" };
        let within = match (self.kind, self.name.split_once('/')) {
            (Kind::Result, Some((issue, _))) => {
                format!(", in shft's result for issue {issue} (`shft review {issue}`)")
            }
            _ if self.tree.is_empty() => String::new(),
            _ => format!(", in the worktree {}", self.tree),
        };
        format!("On {which} {line} of {file}{within}:\n    {quote}\n{text}")
    }
}

fn checked(text: &str, what: &str, redactor: &Redactor) -> Result<String> {
    match text.trim() {
        "" => Err(problem(format!("the {what} is empty"))),
        text if text.len() > MOST_TEXT_BYTES => {
            Err(problem(format!("the {what} has {} bytes, and the limit is {MOST_TEXT_BYTES}", text.len())))
        }
        text => Ok(redactor.conversation(text)),
    }
}

fn mailbox(hud: &Hud) -> Result<Mailbox> {
    Mailbox::open(&Machine { now: hud.now(), ..hud.machine.clone() })
}

impl Place<'_> {
    /// Keeps the note and sends it, or does neither.
    pub fn add_note(&self, mut draft: Draft) -> Result<i64> {
        let (hud, redactor) = (self.hud, self.redactor());
        let file = paths::normalize(&self.root.join(&draft.file));
        if draft.file.is_empty() || !paths::is_within(&file, &self.root) {
            return Err(problem("a note is on a file of the project"));
        }
        draft.text = checked(&draft.text, "note", &redactor)?;
        draft.quote = redactor.text(&draft.quote).chars().take(MOST_QUOTE_CHARACTERS).collect();
        // A line from one customer's folder goes to no conversation in another's.
        let customer = Project::at(&hud.machine, paths::parent(&file))?.customer;
        let project = Project { customer, ..Project::at(&hud.machine, &self.root)? };
        let mailbox = mailbox(hud)?;
        let to = match &draft.conversation {
            Some(chosen)
                if mailbox.readers(Some(&project))?.iter().any(|seen| seen.conversation == *chosen) =>
            {
                To::Conversation(chosen.clone())
            }
            Some(_) => return Err(problem("the project has no such conversation")),
            None => To::First(project.clone()),
        };
        let id = hud.store().add_note(&project, hud.now().as_millisecond(), &draft, |id| {
            let text = format!(
                "{}\n\nOnce you have dealt with it, run: ctrl hud answer {id} 'WHAT YOU DID'",
                draft.described()
            );
            mailbox.leave(
                &to,
                &Message { kind: mailbox::Kind::Review, sender: "the HUD's page", author: None, text: &text },
            )
        })?;
        hud.announce_change();
        Ok(id)
    }
}

/// For the page: a project's notes, the latest first, and the conversations that could get one.
pub(in crate::services::hud) fn listed(hud: &Hud, root: &Utf8Path) -> Result<Value> {
    let (project, mailbox) = (Project::at(&hud.machine, root)?, mailbox(hud)?);
    let mut notes = hud.store().notes(&project)?;
    for note in notes.iter_mut().filter(|note| note.receiver.is_none()) {
        // The mailbox forgets its receipts after a while.
        let receipts = note.message.map(|message| mailbox.receipts(message)).transpose()?;
        if let Some(receipt) = receipts.into_iter().flatten().next() {
            hud.store().set_receiver(note.id, &receipt.client)?;
            note.receiver = Some(receipt.client);
        }
    }
    let flat = |Note { id, at, written, receiver, answer, .. }: Note| {
        let mut note = json!(written);
        (note["id"], note["at"], note["receiver"], note["answer"]) =
            (id.into(), at.into(), receiver.into(), answer.into());
        note
    };
    let mut conversations = mailbox.readers(Some(&project))?;
    conversations.truncate(MOST_CONVERSATIONS);
    Ok(json!({"notes": notes.into_iter().map(flat).collect::<Vec<_>>(), "conversations": conversations}))
}

/// One that no agent has got yet is taken back. False if there is no such note.
pub(in crate::services::hud) fn remove(hud: &Hud, root: &Utf8Path, id: i64) -> Result<bool> {
    let notes = hud.store().notes(&Project::at(&hud.machine, root)?)?;
    let Some(note) = notes.into_iter().find(|note| note.id == id) else { return Ok(false) };
    note.message.map(|message| mailbox(hud)?.withdraw(message)).transpose()?;
    hud.store().remove_note(id)?;
    hud.announce_change();
    Ok(true)
}

/// The notes that a conversation in `folder` may read, oldest first.
fn readable(machine: &Machine, folder: &Utf8Path) -> Result<Option<(Store, Vec<Note>)>> {
    let database = Files::of(machine).database();
    if !database.exists() {
        return Ok(None);
    }
    let (store, project) = (Store::open(&database, store::MOST_BYTES)?, Project::at(machine, folder)?);
    let notes = store.notes(&project)?.into_iter().rev();
    let notes = notes.filter(|note| note.customer.is_none() || note.customer == project.customer).collect();
    Ok(Some((store, notes)))
}

/// Those of the project at `folder` that have no answer, oldest first.
pub(crate) fn open(machine: &Machine, folder: &Utf8Path) -> Result<Vec<Note>> {
    let notes = readable(machine, folder)?.into_iter().flat_map(|(_, notes)| notes);
    Ok(notes.filter(|note| note.answer.is_none()).collect())
}

/// The open notes on the results that shft has had for an issue.
pub(crate) fn on_results(machine: &Machine, root: &Utf8Path, issue: &str) -> Result<Vec<String>> {
    let is_on_it = |note: &Draft| note.kind == Kind::Result && note.name.split('/').next() == Some(issue);
    let notes = open(machine, root)?.into_iter().map(|note| note.written);
    Ok(notes.filter(is_on_it).map(|note| note.described()).collect())
}

/// Answers a note of the working folder's project. A second answer replaces the first.
pub(crate) fn answer(machine: &Machine, id: i64, text: &str) -> Result<()> {
    let text = checked(text, "answer", &secrets::Nearby::of(machine, &machine.cwd).redactor(machine))?;
    let found = readable(machine, &machine.cwd)?.filter(|(_, notes)| notes.iter().any(|note| note.id == id));
    let (store, _) = found.ok_or_else(|| {
        problem(format!("this project has no note {id}")).hint("`ctrl hud notes` lists the open ones")
    })?;
    store.set_answer(id, &text)?;
    hud::emit(machine, || {
        Event::new(hud::Kind::Info, format!("Answered note {id}")).within(&machine.cwd, machine)
    });
    Ok(())
}
