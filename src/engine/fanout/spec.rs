//! The nodes that fan-out adds to the manifest language.

use crate::clients::spec::CLIENT;
use crate::engine::resource::generate::{OVERLAY, REFS};
use crate::syntax::kdl::Type::{self, Flag, Text};
use crate::syntax::kdl::{MANY, Spec};

pub(crate) const SPECS: &[Spec] = &[CLIENTS, FANOUT, CLIENT];

const CLIENTS: Spec =
    Spec::new("clients", r#"clients "claude" "codex""#).args(1, MANY).props(&[("installed-only", Flag)]);

const fn paths(name: &'static str, example: &'static str) -> Spec {
    Spec::new(name, example).args(0, MANY).props(&[("optional", Flag), ("override", Flag)])
}

const FOR: &[(&str, Type)] = &[("for", Text), ("except", Text)];

const FANOUT: Spec = Spec::new("fanout", r#"fanout from="agent""#)
    .props(&[("from", Text), ("layout", Text), ("committed", Flag)])
    .children(&[
        paths("instructions", r#"instructions "base.md" "topics/*.md""#),
        paths("rules", r#"rules "rules""#),
        paths("skills", r#"skills "skills" "vendor/*""#),
        paths("commands", r#"commands "commands""#),
        paths("agents", r#"agents "agents""#),
        paths("mcp", r#"mcp "servers.json""#),
        paths("settings", r#"settings "settings.json""#),
        REFS,
        OVERLAY,
        crate::engine::fanout::patch::SPEC,
        Spec::new("exclude", r#"exclude "deploy" for="codex gemini""#).args(1, MANY).props(FOR),
        Spec::new("substitute", r#"substitute "Claude" "Codex" for="codex""#).args(2, 2).props(FOR),
        Spec::new("models", r#"models for="codex" haiku="gpt-6-luna""#)
            .props(&[("for", Text), ("haiku", Text), ("sonnet", Text), ("opus", Text), ("fable", Text)])
            .requires(&[&["for"]]),
        Spec::new("accept-loss", r#"accept-loss "reviewer" for="codex""#).args(1, MANY).props(FOR),
    ])
    .resource();
