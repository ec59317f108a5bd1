//! The nodes that fan-out adds to the manifest language.

use super::{patch, plugins};
use crate::clients::spec::CLIENT;
use crate::engine::resource::generate::{OVERLAY, REFS};
use crate::syntax::kdl::Type::{self, Flag, Text};
use crate::syntax::kdl::{MANY, Spec};

pub(crate) const SPECS: &[Spec] = &[CLIENTS, FANOUT, PLUGIN, CLIENT];

const CLIENTS: Spec = Spec::new("clients", r#"clients "claude" "codex""#).args(1, MANY).props(&[
    ("installed-only", Flag),
    ("home", Text),
    ("profile", Text),
]);

const fn paths(name: &'static str, example: &'static str) -> Spec {
    Spec::new(name, example).args(0, MANY).props(&[("optional", Flag), ("override", Flag)])
}

/// As [`paths`], for a kind whose items have names.
const fn named(name: &'static str, example: &'static str) -> Spec {
    paths(name, example).props(&[("optional", Flag), ("override", Flag), ("as", Text)])
}

const FOR: &[(&str, Type)] = &[("for", Text), ("except", Text)];

const EXCLUDE: Spec = Spec::new("exclude", r#"exclude "deploy" for="codex gemini""#).args(1, MANY).props(FOR);
const SUBSTITUTE: Spec =
    Spec::new("substitute", r#"substitute "Claude" "Codex" for="codex""#).args(2, 2).props(FOR);
const MODELS: Spec = Spec::new("models", r#"models for="codex" haiku="gpt-6-luna""#)
    .props(&[("for", Text), ("haiku", Text), ("sonnet", Text), ("opus", Text), ("fable", Text)])
    .requires(&[&["for"]]);
const ACCEPT_LOSS: Spec =
    Spec::new("accept-loss", r#"accept-loss "reviewer" for="codex""#).args(1, MANY).props(FOR);

const FANOUT: Spec = Spec::new("fanout", r#"fanout from="agent""#)
    .props(&[("from", Text), ("layout", Text), ("committed", Flag), ("template", Flag)])
    .children(&[
        paths("instructions", r#"instructions "base.md" "topics/*.md""#),
        named("rules", r#"rules "rules""#),
        named("skills", r#"skills "skills" "vendor/*""#),
        named("commands", r#"commands "commands""#),
        named("agents", r#"agents "agents""#),
        paths("mcp", r#"mcp "servers.json""#),
        paths("settings", r#"settings "settings.json""#),
        REFS,
        OVERLAY,
        patch::SPEC,
        EXCLUDE,
        SUBSTITUTE,
        MODELS,
        ACCEPT_LOSS,
    ])
    .resource();

const PLUGIN: Spec = Spec::new(plugins::NODE, r#"plugin "kit" from="@shop""#)
    .args(1, 1)
    .props(&[("from", Text), ("as", Text), ("accept-loss", Flag)])
    .requires(&[&["from"]])
    .children(&[patch::SPEC, EXCLUDE, SUBSTITUTE, MODELS, ACCEPT_LOSS])
    .resource();
