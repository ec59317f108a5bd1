//! How each client wants a verdict. The wrong form is not an error there: it lets the action through.

use serde_json::{Value, json};

use super::Verdict;
use crate::base::machine::Machine;

#[derive(Clone, Copy, PartialEq)]
enum Refusal {
    /// Exit 2, with the reason on stderr.
    Status,
    /// Claude's JSON and Copilot's, since Copilot drops the reason after exit 2.
    Permission,
    /// A `decision`. Any other JSON counts as a refusal too.
    Decision,
}

#[derive(Clone, Copy)]
pub(crate) struct Protocol {
    pub client: &'static str,
    refusal: Refusal,
    /// Whether a hook can have the client ask the user. The others let such a call through.
    can_ask: bool,
    /// The top-level key for added context, where Claude's nested one is ignored.
    context_key: Option<&'static str>,
}

const CLAUDE: Protocol =
    Protocol { client: "claude", refusal: Refusal::Status, can_ask: true, context_key: None };
const CANNOT_ASK: Protocol = Protocol { can_ask: false, ..CLAUDE };
const COPILOT: Protocol = Protocol {
    client: "copilot",
    refusal: Refusal::Permission,
    can_ask: true,
    context_key: Some("additionalContext"),
};

const PROTOCOLS: &[Protocol] = &[
    CLAUDE,
    Protocol { client: "codex", ..CANNOT_ASK },
    Protocol { client: "gemini", ..CANNOT_ASK },
    COPILOT,
    Protocol { client: "opencode", ..CANNOT_ASK },
    Protocol { client: "cursor", context_key: Some("additional_context"), ..CANNOT_ASK },
    Protocol { client: "antigravity", refusal: Refusal::Decision, ..CANNOT_ASK },
];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Answer {
    pub exit: u8,
    pub stdout: Option<Value>,
    pub stderr: Option<String>,
}

impl Protocol {
    /// An empty name is Claude's: that is what `${CTRL_CLIENT}` gives in a file that was not fanned out.
    pub fn named(client: &str) -> Option<Self> {
        PROTOCOLS.iter().copied().find(|protocol| protocol.client == client || client.is_empty())
    }

    /// Copilot also runs the hooks in a project's `.claude/settings.json`.
    pub fn spoken_on(self, machine: &Machine) -> Self {
        let is_copilot = machine.var("COPILOT_PROJECT_DIR").is_some() && machine.var("CLAUDECODE").is_none();
        if self.client == CLAUDE.client && is_copilot { COPILOT } else { self }
    }

    pub fn answer(self, verdict: Verdict, event: Option<&str>) -> Answer {
        let printing = |json| Answer { stdout: Some(json), ..Answer::default() };
        match verdict {
            Verdict::Pass | Verdict::Idle => Answer::default(),
            Verdict::Ask(reason) if !self.can_ask => self.answer(
                Verdict::Block(format!("{reason} If it must be done, ask the user to do it.")),
                event,
            ),
            Verdict::Ask(reason) => {
                let question = json!({"permissionDecision": "ask", "permissionDecisionReason": reason});
                let mut reply =
                    if self.refusal == Refusal::Permission { question.clone() } else { json!({}) };
                reply["hookSpecificOutput"] = question;
                reply["hookSpecificOutput"]["hookEventName"] = event.unwrap_or("PreToolUse").into();
                printing(reply)
            }
            Verdict::Block(reason) if self.refusal == Refusal::Status => {
                Answer { exit: 2, stdout: None, stderr: Some(reason) }
            }
            Verdict::Block(reason) if self.refusal == Refusal::Decision => {
                printing(json!({"decision": "deny", "reason": reason}))
            }
            // Copilot has two dialects and names the event in only one, so this serves both, and a stop too.
            Verdict::Block(reason) => printing(json!({
                "decision": "block",
                "reason": reason,
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
                "hookSpecificOutput": {
                    "hookEventName": event.unwrap_or("PreToolUse"),
                    "permissionDecision": "deny",
                    "permissionDecisionReason": reason,
                },
            })),
            Verdict::Inform(text) => printing(match self.context_key {
                Some(key) => json!({ key: text }),
                None => json!({
                    "hookSpecificOutput": {"hookEventName": event.unwrap_or("SessionStart"), "additionalContext": text},
                }),
            }),
            // Exit 1 would be the usual warning, but Copilot takes it for a refusal.
            Verdict::Warn(message) => Answer {
                exit: 0,
                stdout: (self.refusal != Refusal::Decision).then(|| json!({"systemMessage": message})),
                stderr: Some(message),
            },
        }
    }
}
