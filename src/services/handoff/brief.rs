//! The text that carries a conversation on. Each piece of it is masked, and then cut to its share.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::outline::{Latest, Outline};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::redact::Redactor;
use crate::base::{git, paths, platform};
use crate::services::excerpt;
use crate::services::project::Lineage;
use crate::services::transcripts::{Catalogue, Conversation, Named};

pub(super) const VERSION: u64 = 1;

// The shares, in bytes. With the headings they stay below `MOST_BYTES`.
const REQUEST: usize = 3000;
const PROMPT: usize = 700;
const LAST_REPLY: usize = 3000;
const EARLIER_REPLY: usize = 700;
const LINE: usize = 200;
const LIST: usize = 1500;
const SHORT_LIST: usize = 700;
pub(super) const MOST_BYTES: usize = 16_000;

pub(super) const REQUEST_HEADING: &str = "The request";
pub(super) const PROMPTS_HEADING: &str = "What the user said later";
pub(super) const OPENING: &str = "This is a brief of an earlier conversation, so that you can continue its work. The quoted lines are \
    excerpts from it, with secrets masked. Check the files before you rely on them.";

/// As it is printed with `--json`, and pushed.
#[derive(Deserialize, Serialize)]
pub(crate) struct Brief {
    version: u64,
    pub client: String,
    pub id: String,
    pub title: String,
    pub opening: String,
    /// In seconds since 1970.
    pub updated: i64,
    /// The name of the project's folder.
    pub project: String,
    /// By these another machine knows its own clone. Only a push sets them.
    #[serde(flatten)]
    pub lineage: Lineage,
    pub customer: Option<String>,
    pub text: String,
}

impl Brief {
    /// Of the conversation at `place`, with warnings of what could not be read.
    pub fn of(
        machine: &Machine,
        catalogue: &Catalogue,
        place: usize,
        redactor: &Redactor,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let conversation = catalogue.get(place);
        let (mut outline, client) = (Outline::default(), conversation.client());
        let reading = conversation.read(machine, redactor, |record| outline.add(record, client, true))?;
        if reading.is_rewound() {
            outline = Outline::default();
            conversation
                .read_again(machine, &reading, |record, stands| outline.add(record, client, stands))?;
        }
        let is_all_taken_back =
            reading.is_rewound() && outline.request.is_none() && outline.replies.texts.is_empty();
        let (named, problems) = (reading.named, reading.problems);

        let root =
            conversation.owner.as_ref().map(|owner| &owner.project.root).or(conversation.folder.as_ref());
        let line = |text: &str| excerpt::line(text, redactor, LINE);
        let project = line(root.as_ref().and_then(|root| root.file_name()).unwrap_or_default());
        let (id, when) = (line(&named.id), conversation.updated().strftime("%F %R UTC"));
        let mut text = format!(
            "{OPENING}\n\nTitle: {}\nClient: {}\nConversation: {id}\nProject: {project}\nLast active: {when}\n",
            named.title,
            conversation.client().title(),
        );
        if is_all_taken_back {
            text += "\nThe user took back every turn.\n";
        }
        let sections = sections(&outline, machine, conversation, redactor);
        for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
            text += &format!("\n## {heading}\n\n{body}");
        }
        if !problems.is_empty() {
            text += "\nA part of the transcript could not be read, so this may not be its last state.\n";
        }
        let Named { client, title, opening, .. } = named;
        let updated = conversation.updated().as_second();
        Ok((
            Self {
                version: VERSION,
                client,
                id,
                title,
                opening,
                updated,
                project,
                lineage: Lineage::default(),
                customer: None,
                text,
            },
            problems,
        ))
    }

    pub fn named(&self) -> Named {
        Named {
            client: self.client.clone(),
            id: self.id.clone(),
            title: self.title.clone(),
            opening: self.opening.clone(),
        }
    }

    /// The text for a client's prompt, where `@NAME` would attach that file.
    pub fn as_prompt(&self) -> String {
        let mut prompt = String::with_capacity(self.text.len());
        for character in self.text.chars() {
            if character == '@'
                && !prompt.ends_with(|before: char| before.is_alphanumeric() || before == '\\')
            {
                prompt.push('\\');
            }
            prompt.push(character);
        }
        prompt
    }
}

fn sections(
    outline: &Outline,
    machine: &Machine,
    conversation: &Conversation,
    redactor: &Redactor,
) -> [(&'static str, String); 7] {
    let block = |text: &str, bytes| excerpt::block(text, redactor, bytes);
    let blocks = |latest: &Latest, earlier, last| {
        let share = |at| if at + 1 == latest.texts.len() { last } else { earlier };
        latest
            .texts
            .iter()
            .enumerate()
            .map(|(at, text)| block(text, share(at)))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let note = |holds: bool, text: &'static str| if holds { text } else { "" };
    let prompts = note(outline.prompts.has_dropped, "The earlier ones are left out.\n\n").to_owned()
        + &blocks(&outline.prompts, PROMPT, PROMPT);
    let replies = blocks(&outline.replies, EARLIER_REPLY, LAST_REPLY)
        + note(outline.is_unanswered, "\nThe user's last prompt has no reply yet.\n");
    let commands = outline
        .commands
        .texts
        .iter()
        .map(|command| format!("> {}\n", excerpt::line(command, redactor, LINE)));
    let files = |latest: &Latest, bytes| {
        let mut files: Vec<_> = latest
            .texts
            .iter()
            .rev()
            .map(|file| shown(file, machine, conversation.folder.as_deref()))
            .collect();
        let mut seen = std::collections::HashSet::new();
        files.retain(|file| seen.insert(file.clone()));
        block(&files.join("\n"), bytes) + note(latest.has_dropped, "\nThere were more before these.\n")
    };
    [
        (REQUEST_HEADING, block(outline.request.as_deref().unwrap_or_default(), REQUEST)),
        (PROMPTS_HEADING, prompts),
        ("The agent's last words", replies.trim_start().to_owned()),
        ("Its last commands", commands.collect()),
        ("Files touched, the latest first", files(&outline.files, LIST)),
        (
            "Files that may still hold work that the user took back",
            files(&outline.abandoned_files, SHORT_LIST),
        ),
        (
            "Git, when this brief was made",
            conversation
                .folder_today()
                .and_then(|folder| git_state(machine, folder))
                .map_or_else(String::new, |state| block(&state, LIST)),
        ),
    ]
}

/// From the top of the checkout, so that it holds in any clone.
fn shown(file: &str, machine: &Machine, folder: Option<&Utf8Path>) -> String {
    // An address with one slash less is none to the scanner.
    let Some(folder) = folder.filter(|_| !file.contains("://")) else { return file.to_owned() };
    let path = paths::normalize(&folder.join(file));
    let below = paths::below(&path, git::root_of(folder).unwrap_or(folder));
    below.map_or_else(|| machine.abbreviate(&path), |below| platform::with_slashes(below).into_owned())
}

fn git_state(machine: &Machine, folder: &Utf8Path) -> Option<String> {
    let top = git::root_of(folder).filter(|_| folder.is_dir())?;
    let ask = |args: &[&str]| {
        let plain = ["--no-optional-locks", "-c", "core.quotePath=false", "-c", "log.showSignature=false"];
        git::run(git::command(machine, top).args(plain).args(args), args[0]).ok()
    };
    let status = ask(&["status", "--porcelain", "--branch"])?;
    let (branch, changes) = status.split_once('\n').unwrap_or((&status, "Nothing is uncommitted."));
    let commits =
        ask(&["log", "-3", "--no-color", "--format=Commit %h %s"]).map(|log| log + "\n").unwrap_or_default();
    Some(format!("Branch {}\n{commits}{changes}", branch.trim_start_matches("## ")))
}
