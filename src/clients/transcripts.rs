//! Where a client keeps its conversations, and how it starts a new one with a prompt.

use super::formats::conversation::{self, Format};
use super::properties::{arguments, child, names, word_list};
use crate::syntax::kdl::Type::{Choice, Flag, Text};
use crate::syntax::kdl::{MANY, Node, Spec};

pub(super) const SPEC: Spec =
    Spec::new("transcripts", r#"transcripts "~/.tool/chats/*.jsonl" format="gemini""#)
        .args(1, MANY)
        .props(&[("format", Choice(conversation::NAMES)), ("subagents", Text), ("session-variable", Text)])
        .requires(&[&["format"]])
        .children(&[Spec::new("tools", r#"tools Write="create""#).props(&[
            ("Bash", Text),
            ("Read", Text),
            ("Edit", Text),
            ("Write", Text),
        ])]);

pub(super) const START: Spec =
    Spec::new("start", r#"start "-i" "{prompt}""#).args(1, MANY).props(&[("no-terminal", Flag)]);

const PROMPT: &str = "{prompt}";
/// Where the user's own arguments go, if not first.
const ARGS: &str = "{args}";

pub(crate) struct Transcripts {
    pub format: &'static Format,
    /// Patterns that start with `~/`.
    pub files: Vec<String>,
    pub of_subagents: Vec<String>,
    /// The names that only transcripts have for the source format's tools.
    pub tools: Vec<(String, String)>,
}

impl Transcripts {
    pub(super) fn read(node: &Node) -> Option<Self> {
        Some(Self {
            format: Format::named(node.text("format")?)?,
            files: arguments(node),
            of_subagents: word_list(node, "subagents"),
            tools: names(child(&node.children, "tools")),
        })
    }
}

/// The arguments of each `start` node, and whether it is for a start with no terminal.
pub(crate) struct Starts(Vec<(bool, Vec<String>)>);

impl Starts {
    pub(super) fn read(client: &Node) -> Self {
        Self(client.children_named("start").map(|node| (node.flag("no-terminal"), arguments(node))).collect())
    }

    /// What to give the program, with the user's `own` arguments in their place, and whether the prompt is for its
    /// standard input. That is so where a node has no place for it, which is passed over unless `is_input_free`.
    pub fn arguments(
        &self,
        has_terminal: bool,
        is_input_free: bool,
        own: &[String],
        prompt: &str,
    ) -> Option<(Vec<String>, bool)> {
        let reads_input = |words: &[String]| !words.iter().any(|word| word == PROMPT);
        let mut nodes = self.0.iter().filter(|(no_terminal, _)| *no_terminal != has_terminal);
        let (_, words) = nodes.find(|(_, words)| is_input_free || !reads_input(words))?;
        let mut filled = if words.iter().any(|word| word == ARGS) { Vec::new() } else { own.to_vec() };
        for word in words {
            match word.as_str() {
                ARGS => filled.extend_from_slice(own),
                PROMPT => filled.push(prompt.to_owned()),
                _ => filled.push(word.clone()),
            }
        }
        Some((filled, reads_input(words)))
    }
}
