//! The little of a conversation that a brief needs, gathered record by record. Nothing here is masked yet.

use std::collections::VecDeque;

use super::earlier::prompts_in;
use crate::clients::Client;
use crate::clients::formats::conversation::Record;
use crate::services::excerpt;
use crate::services::transcripts::Actions;

const MOST_PROMPTS: usize = 4;
const MOST_REPLIES: usize = 2;
const MOST_COMMANDS: usize = 5;
const MOST_FILES: usize = 40;

/// The latest different texts, the oldest first.
#[derive(Default)]
pub(super) struct Latest {
    pub texts: VecDeque<String>,
    pub has_dropped: bool,
}

impl Latest {
    fn push(&mut self, text: &str, most: usize) {
        let text = excerpt::window(text);
        self.texts.retain(|earlier| earlier != text);
        self.texts.push_back(text.to_owned());
        if self.texts.len() > most {
            self.texts.pop_front();
            self.has_dropped = true;
        }
    }
}

#[derive(Default)]
pub(super) struct Outline {
    pub request: Option<String>,
    /// The user's prompts after the first.
    pub prompts: Latest,
    pub replies: Latest,
    /// Whether the user spoke last.
    pub is_unanswered: bool,
    pub commands: Latest,
    pub files: Latest,
    /// Those of turns that were taken back. A rewind need not restore them.
    pub abandoned_files: Latest,
}

impl Outline {
    pub fn add(&mut self, record: &Record, client: &Client, stands: bool) {
        let actions = Actions::of(record, client);
        let files = if stands { &mut self.files } else { &mut self.abandoned_files };
        actions.changed.iter().for_each(|file| files.push(file, MOST_FILES));
        if record.is_aside || !stands {
            return;
        }
        actions.commands.iter().for_each(|command| self.commands.push(command, MOST_COMMANDS));
        for prompt in &record.prompt.as_deref().map(prompts_in).unwrap_or_default() {
            self.is_unanswered = true;
            match self.request {
                None => self.request = Some(excerpt::window(prompt).to_owned()),
                Some(_) => self.prompts.push(prompt, MOST_PROMPTS),
            }
        }
        if let Some(reply) = &record.reply {
            self.is_unanswered = false;
            self.replies.push(reply, MOST_REPLIES);
        }
    }
}
