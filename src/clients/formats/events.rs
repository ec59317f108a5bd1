//! The events of the source format that other clients have too, and what a hook can do at each.

use serde::Deserialize;

pub(crate) const BEFORE_TOOL: &str = "PreToolUse";
pub(crate) const AFTER_FAILURE: &str = "PostToolUseFailure";

/// What a hook can ask of its client.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Effect {
    Deny,
    Ask,
    Allow,
    Input,
    Context,
    Stop,
    Message,
}

use Effect::*;

/// Each with its name, and how a message speaks of it.
const EFFECTS: [(Effect, &str, &str); 7] = [
    (Deny, "deny", "block"),
    (Ask, "ask", "ask (it blocks instead)"),
    (Allow, "allow", "approve"),
    (Input, "input", "change the call"),
    (Context, "context", "add context"),
    (Stop, "stop", "end the turn"),
    (Message, "message", "show a message"),
];

pub(crate) const EFFECT_NAMES: &[&str] = &["deny", "ask", "allow", "input", "context", "stop", "message"];

impl Effect {
    pub fn name(self) -> &'static str {
        EFFECTS[self as usize].1
    }

    pub fn in_words(self) -> &'static str {
        EFFECTS[self as usize].2
    }
}

pub(crate) struct Event {
    pub name: &'static str,
    /// The field of the input that a matcher is tried on. Without one, a matcher is passed over.
    pub subject: Option<&'static str>,
    /// What that field can hold, if the list is closed.
    pub values: &'static [&'static str],
    pub effects: &'static [Effect],
    /// Whether plain output is context too.
    pub takes_plain_text: bool,
    /// How long a hook may run if it does not say.
    pub seconds: u64,
}

const TOOL: &str = "tool_name";

const fn event(name: &'static str, effects: &'static [Effect]) -> Event {
    Event { name, subject: None, values: &[], effects, takes_plain_text: false, seconds: 600 }
}

const fn about(subject: &'static str, values: &'static [&'static str], event: Event) -> Event {
    Event { subject: Some(subject), values, ..event }
}

const fn with_plain_text(event: Event) -> Event {
    Event { takes_plain_text: true, ..event }
}

const STARTS: &[&str] = &["startup", "resume", "clear", "compact", "fork"];
const TRIGGERS: &[&str] = &["manual", "auto"];
const ENDS: &[&str] = &["clear", "resume", "logout", "prompt_input_exit", "other"];

pub(crate) const EVENTS: &[Event] = &[
    about("source", STARTS, with_plain_text(event("SessionStart", &[Context]))),
    Event { seconds: 30, ..with_plain_text(event("UserPromptSubmit", &[Deny, Context, Stop])) },
    about(TOOL, &[], event(BEFORE_TOOL, &[Deny, Ask, Allow, Input, Context, Stop])),
    about(TOOL, &[], event("PermissionRequest", &[Deny, Allow])),
    about(TOOL, &[], event("PostToolUse", &[Context, Stop])),
    about(TOOL, &[], event(AFTER_FAILURE, &[Context])),
    about("trigger", TRIGGERS, with_plain_text(event("PreCompact", &[Deny, Context]))),
    about("trigger", TRIGGERS, event("PostCompact", &[])),
    about("notification_type", &[], event("Notification", &[])),
    about("agent_type", &[], event("SubagentStart", &[Context])),
    about("agent_type", &[], event("SubagentStop", &[Deny])),
    event("Stop", &[Deny]),
    Event { seconds: 2, ..about("reason", ENDS, event("SessionEnd", &[])) },
];

impl Event {
    pub fn named(name: &str) -> Option<&'static Self> {
        EVENTS.iter().find(|event| event.name == name)
    }

    pub fn is_about_tools(&self) -> bool {
        self.subject == Some(TOOL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_effect_has_its_own_row() {
        for ((effect, name, _), listed) in EFFECTS.iter().zip(EFFECT_NAMES) {
            assert_eq!((effect.name(), *name), (*listed, *listed));
            assert_eq!(serde_json::from_value::<Effect>((*name).into()).ok(), Some(*effect));
        }
    }
}
