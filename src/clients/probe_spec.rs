//! The shape of a client's `probe` node.

use super::formats::model_api;
use super::spec::{ENV, list};
use crate::syntax::kdl::Spec;
use crate::syntax::kdl::Type::{self, Choice, Number, Text};

/// The first major version of the client for which a row holds.
const SINCE: &[(&str, Type)] = &[("since", Number)];

const COPIED_HOOKS: Spec = list("hooks", r#"hooks "hooks""#);
const COPIED_SERVERS: Spec = list("mcp", r#"mcp "mcpServers""#);
const COPIED_KEYS: &[Spec] = &[
    list("omit", r#"omit "apiKey""#),
    list("keep", r#"keep "trustedFolders""#),
    list("follow", r#"follow "instructions""#),
    COPIED_HOOKS,
    COPIED_SERVERS,
];

pub(super) const PROBE: Spec = Spec::new("probe", r#"probe { command "tool" "--json" }"#).children(&[
    list("command", r#"command "tool" "--json""#),
    list("prompt", r#"prompt "-p" "{prompt}""#),
    Spec::new("protocol", r#"protocol "openai-chat""#)
        .args(1, 1)
        .arg_type(Choice(&model_api::PROTOCOL_NAMES)),
    Spec::new("shell", r#"shell "bash" "{\"command\": {command}}""#).args(2, 2).props(SINCE),
    Spec::new("call", r#"call "Read" "view" "{\"path\": {path}}""#).args(3, 3).props(SINCE),
    list("lists-skill", r#"lists-skill "<name>{name}</name>" from="<skills>" to="</skills>""#)
        .props(&[("from", Text), ("to", Text)])
        .requires(&[&["from"], &["to"]]),
    Spec::new("mode", r#"mode "stand-in" { env "TOOL_URL" "{url}" }"#)
        .args(1, 1)
        .arg_type(Choice(&["stand-in", "approved", "trusted", "no-hooks", "no-mcp"]))
        .children(&[
            list("args", r#"args "--yes""#).props(SINCE),
            ENV.args(2, 2),
            Spec::new("file", r#"file "model.json" "{url}""#).args(2, 2),
        ]),
    Spec::new("copy", r#"copy { prose "AGENTS.md" }"#).children(&[
        list("prose", r#"prose "AGENTS.md""#),
        list("files", r#"files ".tool/skills""#),
        COPIED_HOOKS,
        COPIED_SERVERS,
        list("settings", r#"settings "~/.tool/settings.json" { omit "apiKey" }"#).children(COPIED_KEYS),
        list("state", r#"state "~/.tool/state.json" { keep "trustedFolders" }"#).children(COPIED_KEYS),
    ]),
]);
