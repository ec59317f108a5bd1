//! The nodes that fan-out adds to the manifest language.

use crate::engine::resource::generate::{OVERLAY, REFS};
use crate::syntax::kdl::Type::{self, Any, Choice, Flag, Number, Text};
use crate::syntax::kdl::{MANY, Spec};

pub(crate) const SPECS: &[Spec] = &[CLIENTS, FANOUT, CLIENT];

const CLIENTS: Spec =
    Spec::new("clients", r#"clients "claude" "codex""#).args(1, MANY).props(&[("installed-only", Flag)]);

const fn paths(name: &'static str, example: &'static str) -> Spec {
    Spec::new(name, example).args(0, MANY).props(&[("optional", Flag), ("override", Flag)])
}

const FOR: &[(&str, Type)] = &[("for", Text)];

const FANOUT: Spec = Spec::new("fanout", r#"fanout from="agent""#)
    .props(&[("from", Text)])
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
        Spec::new("accept-loss", r#"accept-loss "reviewer" for="codex""#).args(1, MANY).props(FOR),
    ])
    .resource();

const COMPANIONS: &[Spec] = &[
    Spec::new("if-listed", r#"if-listed "files" "AGENTS.md" in="tool.json""#)
        .args(2, MANY)
        .props(&[("in", Text)])
        .requires(&[&["in"]]),
    Spec::new("set", r#"set "version" 1"#).args(2, MANY).arg_type(Any).props(&[("in", Text)]),
    Spec::new("add", r#"add "instructions" "x.md" in="tool.json""#)
        .args(2, MANY)
        .arg_type(Any)
        .props(&[("in", Text)]),
];

/// A place that a client reads: its path in a project, under `~`, or both.
macro_rules! place {
    ($name:literal, $example:literal $(, $prop:literal: $type:expr)* $(,)?) => {
        Spec::new($name, $example).args(1, 2).children(COMPANIONS).props(&[
            ("foreign", Flag), ("shadowed", Flag), ("merged", Flag), ("unless-env", Text),
            ("notice", Text), ("project-notice", Text), $(($prop, $type)),*
        ])
    };
}

macro_rules! names {
    ($($name:literal)*) => { &[$(($name, Text)),*] };
}

pub(super) const CLIENT: Spec = Spec::new("client", r#"client "aider" { instructions "CONVENTIONS.md" }"#)
    .args(1, 1)
    .props(&[("rank", Number), ("title", Text), ("command", Text), ("checked", Text), ("native", Flag)])
    .children(&[
        place!("instructions", r#"instructions "AGENTS.md" "~/.tool/AGENTS.md" usual=#true"#,
            "usual": Flag, "personal": Flag, "root-only": Flag, "unless": Text, "key": Text, "header": Text,
            "imports": Choice(&["any", "relative", "greedy"]), "max-bytes": Number, "max-total": Number),
        place!("rules", r#"rules ".tool/rules/*.md" scoped="paths: {list}""#,
            "always": Text, "scoped": Text, "imports": Flag, "max-bytes": Number),
        place!("skills", r#"skills ".tool/skills/*""#),
        place!("commands", r#"commands ".tool/commands/*.md" format="plain""#,
            "format": Choice(&["claude", "markdown", "toml", "plain"])),
        place!("agents", r#"agents ".tool/agents/*.md" format="markdown""#,
            "format": Choice(&["claude", "markdown", "toml"]), "tools": Choice(&["list", "denials"]),
            "keys": Text, "fixed": Text, "read-only": Text, "misreads": Text, "templated": Flag, "plain-names": Flag),
        place!("mcp", r#"mcp ".tool/mcp.json" reference="${env:NAME}""#,
            "format": Choice(&["claude", "codex", "opencode"]), "key": Text, "reference": Text,
            "defaults": Choice(&["anywhere", "env"]), "url-key": Text, "http": Text, "sse": Text, "plain-names": Flag),
        place!("hooks", r#"hooks ".tool/hooks.json" format="groups""#,
            "format": Choice(&["claude", "groups", "flat", "plugin"]), "key": Text, "adapt": Text, "root": Text,
            "replies": Choice(&["status", "json"]), "path-key": Text, "project-dir": Flag,
            "milliseconds": Flag, "split-matchers": Flag),
        place!("permissions", r#"permissions ".tool/settings.json" format="lists" Bash="Shell""#,
            "format": Choice(&["claude", "lists", "patterns", "policy", "prefix-rules", "hook"]), "asks": Flag,
            "Bash": Text, "Read": Text, "Edit": Text, "WebFetch": Text),
        place!("settings", r#"settings ".tool/settings.json""#),
        Spec::new("needs", r#"needs ".tool/hooks.json" { set "version" 1 }"#).args(1, 2).children(COMPANIONS),
        Spec::new("skill-support", r#"skill-support manual="frontmatter""#).children(COMPANIONS).props(&[
            ("manual", Choice(&["frontmatter", "openai-yaml", "setting"])),
            ("keeps", Text),
            ("max-name", Number),
            ("max-description", Number),
            ("shown-description", Number),
        ]),
        Spec::new("events", r#"events "Stop" PreToolUse="BeforeTool""#).args(0, MANY).props(names!(
            "SessionStart" "UserPromptSubmit" "PreToolUse" "PostToolUse" "PreCompact" "PostCompact"
            "Notification" "SubagentStart" "SubagentStop" "Stop" "SessionEnd")),
        Spec::new("tools", r#"tools "Read" Bash="shell""#).args(0, MANY).props(names!(
            "Bash" "Read" "Edit" "Write" "Grep" "Glob" "WebFetch" "WebSearch" "Agent" "TodoWrite" "Skill" "mcp")),
    ]);
