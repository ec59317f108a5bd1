//! How to start an agent, as data: the shipped description of a client, and then the user's.

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, SourceText, did_you_mean};
use crate::setup::probe::Headless;
use crate::syntax::kdl::{self, MANY, Node, Spec, Type};

pub(super) const PROMPT: &str = "{prompt}";

pub(super) const ENV: Spec = Spec::new("env", r#"env "NAME" "value""#).args(1, 2);
pub(super) const DOMAIN: Spec = Spec::new("domain", r#"domain "*.example.com""#).args(1, MANY);
pub(super) const CREDENTIAL: Spec = Spec::new("credential", r#"credential "MODEL_API_KEY""#).args(1, MANY);
pub(super) const SPEC: Spec = Spec::new("agent", r#"agent "codex""#).args(1, 1).children(&[
    Spec::new("unattended", r#"unattended "my-agent" "--yes""#).args(1, MANY),
    Spec::new("watched", r#"watched "my-agent" "{prompt}""#).args(1, MANY),
    Spec::new("args", r#"args "--effort" "high""#).args(1, MANY),
    Spec::new("flags", r#"flags model="--model""#).props(&[
        ("model", Type::Text),
        ("max-turns", Type::Text),
        ("max-cost", Type::Text),
    ]),
    Spec::new("endpoint", r#"endpoint "MODEL_BASE_URL""#).args(1, MANY),
    Spec::new("event", r#"event "result" text="/result""#).args(1, 1).props(&[
        ("if", Type::Text),
        ("turn", Type::Flag),
        ("turns", Type::Text),
        ("cost", Type::Text),
        ("text", Type::Text),
    ]),
    CREDENTIAL,
    DOMAIN,
    ENV,
]);

pub(super) struct Agent {
    pub name: String,
    /// Of those that hold one value, the last counts.
    nodes: Vec<Node>,
    /// In place of the commands in `nodes`.
    command: Vec<String>,
}

impl Agent {
    /// `declared` are the children of the user's `agent` nodes of this name.
    pub fn named(name: &str, declared: Vec<Node>) -> Result<Self, Failure> {
        let file = |text: &str| SourceText { path: name.into(), name: name.into(), text: text.into() };
        let mut problems = Vec::new();
        let shipped = Headless::text(name).map(|text| kdl::parse_only(file(text), &[SPEC], &mut problems));
        Failure::check(problems)?;
        let nodes = shipped.into_iter().flatten().flat_map(|node| node.children).chain(declared).collect();
        let agent = Self { name: name.to_owned(), nodes, command: Vec::new() };
        if agent.last("unattended").or(agent.last("watched")).is_none() {
            let known = Headless::names().collect::<Vec<_>>().join(", ");
            let hint = did_you_mean(name, Headless::names())
                .unwrap_or_else(|| format!("choose one of {known}, or give a command after `--`"));
            return Err(Diagnostic::error(codes::SHFT_AGENT, format!("there is no agent `{name}`"))
                .hint(hint)
                .into());
        }
        Ok(agent)
    }

    pub fn of_command(command: Vec<String>) -> Self {
        Self { name: command.first().cloned().unwrap_or_default(), nodes: Vec::new(), command }
    }

    /// Adds the user's settings that hold for every agent.
    pub fn with(mut self, nodes: impl IntoIterator<Item = Node>) -> Self {
        self.nodes.extend(nodes);
        self
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter(move |node| node.name == name)
    }

    pub fn last<'a>(&'a self, name: &'a str) -> Option<&'a Node> {
        self.all(name).last()
    }

    /// The flag with which the agent itself takes a setting.
    pub fn flag(&self, setting: &str) -> Option<&str> {
        self.all("flags").filter_map(|node| node.text(setting)).last()
    }

    /// Whether the agent keeps a limit itself, or its events let the host keep it.
    pub fn can_limit(&self, setting: &str, event_property: &str) -> bool {
        self.flag(setting).is_some() || self.all("event").any(|event| event.prop(event_property).is_some())
    }

    pub fn program(&self, is_watched: bool) -> String {
        self.command(is_watched, &[]).into_iter().next().unwrap_or_default()
    }

    /// [`PROMPT`] is left in it.
    pub fn command(&self, is_watched: bool, settings: &[(&str, Option<String>)]) -> Vec<String> {
        let [own, other] = if is_watched { ["watched", "unattended"] } else { ["unattended", "watched"] };
        let mut words = self.command.clone();
        words
            .extend(self.last(own).or(self.last(other)).into_iter().flat_map(Node::texts).map(str::to_owned));
        words.extend(self.all("args").flat_map(Node::texts).map(str::to_owned));
        for (setting, value) in settings {
            if let Some((flag, value)) = self.flag(setting).zip(value.clone()) {
                words.extend([flag.to_owned(), value]);
            }
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_agent_has_both_commands_a_credential_and_a_limit_on_turns() {
        for name in Headless::names() {
            let agent = Agent::named(name, Vec::new()).unwrap();
            assert!(agent.command(true, &[]).contains(&PROMPT.to_owned()), "{name}");
            assert_ne!(agent.command(false, &[]), agent.command(true, &[]), "{name}");
            assert!(agent.last("credential").is_some() && agent.can_limit("max-turns", "turn"), "{name}");
        }
    }
}
