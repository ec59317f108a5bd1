//! How each client wants a verdict. The wrong form is not an error there: it lets the action through.

use serde_json::{Value, json};

use super::Verdict;
use crate::machine::Machine;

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
    /// The top-level key for added context, where Claude's nested one is ignored.
    context_key: Option<&'static str>,
}

const CLAUDE: Protocol = Protocol { client: "claude", refusal: Refusal::Status, context_key: None };
const COPILOT: Protocol =
    Protocol { client: "copilot", refusal: Refusal::Permission, context_key: Some("additionalContext") };

const PROTOCOLS: &[Protocol] = &[
    CLAUDE,
    Protocol { client: "codex", ..CLAUDE },
    Protocol { client: "gemini", ..CLAUDE },
    COPILOT,
    Protocol { client: "opencode", ..CLAUDE },
    Protocol { client: "cursor", context_key: Some("additional_context"), ..CLAUDE },
    Protocol { client: "antigravity", refusal: Refusal::Decision, ..CLAUDE },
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
