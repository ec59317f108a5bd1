//! The mistakes that each format of settings is known to punish. Faults name keys, never values.

use super::native::{SETTING_CHOICES, SETTING_SHAPES, Shape};
use crate::syntax::document::Value;

pub(crate) enum Fault {
    /// It costs the whole file.
    Invalid { what: String, fix: String },
    /// One setting has no effect.
    Ignored { what: String, fix: String },
}

impl Fault {
    pub fn invalid(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Invalid { what: what.into(), fix: fix.into() }
    }

    fn ignored(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Ignored { what: what.into(), fix: fix.into() }
    }
}

pub(crate) type Check = fn(&Value) -> Vec<Fault>;

/// By the name that `checks=` gives.
const CHECKS: [(&str, Check); 8] = [
    ("claude-settings", claude_settings),
    ("claude-servers", claude_servers),
    ("codex-config", codex_config),
    ("codex-hooks", codex_hooks),
    ("gemini-settings", gemini_settings),
    ("gemini-policy", gemini_policy),
    ("copilot-settings", copilot_settings),
    ("opencode-config", opencode_config),
];

pub(crate) const CHECK_NAMES: [&str; CHECKS.len()] = {
    let (mut names, mut at) = ([""; CHECKS.len()], 0);
    while at < names.len() {
        names[at] = CHECKS[at].0;
        at += 1;
    }
    names
};

const CODEX_SHAPES: &[Shape] = &[
    ("/model", "text", Value::is_string),
    ("/sandbox_mode", "text", Value::is_string),
    ("/project_doc_max_bytes", "a number", Value::is_number),
    ("/mcp_servers", "a table", Value::is_object),
];
const GEMINI_EVENTS: &[(&str, &str)] = &[
    ("PreToolUse", "BeforeTool"),
    ("PostToolUse", "AfterTool"),
    ("UserPromptSubmit", "BeforeAgent"),
    ("Stop", "AfterAgent"),
    ("PreCompact", "PreCompress"),
];
/// Below this, a timeout in milliseconds was surely meant as seconds.
const SHORTEST_GEMINI_TIMEOUT: u64 = 121;

pub(crate) fn check_named(name: &str) -> Option<Check> {
    CHECKS.into_iter().find(|(known, _)| *known == name).map(|(_, check)| check)
}

fn claude_settings(settings: &Value) -> Vec<Fault> {
    let mut faults = misshapen(settings, SETTING_SHAPES);
    faults.extend(misshapen(settings, SETTING_CHOICES));
    faults.extend(ungrouped_hooks(settings));
    for (index, rule) in members(&settings["permissions"]["deny"]).enumerate() {
        let (rule, number) = (rule.as_str().unwrap_or_default(), index + 1);
        if rule.starts_with("Write(") {
            faults.push(Fault::ignored(
                format!("deny rule {number} has no effect"),
                "write `Edit(…)` for `Write(…)`",
            ));
        }
        if ["Read(/home/", "Read(/Users/", "Read(/etc/"].iter().any(|start| rule.starts_with(start)) {
            let what = format!("the path in deny rule {number} is not taken as absolute");
            faults.push(Fault::ignored(what, "start it with two slashes"));
        }
    }
    if settings.get("mcpServers").is_some() {
        faults
            .push(Fault::ignored("`mcpServers` is not read here", "move it to .mcp.json or ~/.claude.json"));
    }
    if settings["disableAllHooks"] == true {
        faults.push(Fault::ignored("`disableAllHooks` switches off every guard", "remove it"));
    }
    faults
}

fn claude_servers(file: &Value) -> Vec<Fault> {
    let untyped =
        entries(&file["mcpServers"]).filter(|(_, server)| has(server, "url") && !has(server, "type"));
    let fault =
        |(name, _)| Fault::ignored(format!("Claude Code skips the server `{name}`"), r#"add "type": "http""#);
    untyped.map(fault).collect()
}

fn codex_config(config: &Value) -> Vec<Fault> {
    let mut faults = misshapen(config, CODEX_SHAPES);
    if has(config, "profile") {
        faults.push(Fault::invalid("`profile` is no longer a key", "remove it, and pass --profile"));
    }
    if config["approval_policy"] == "untrusted" {
        faults.push(Fault::invalid("`approval_policy` can no longer be `untrusted`", "use `on-request`"));
    }
    for (name, server) in entries(&config["mcp_servers"]) {
        if has(server, "url") && has(server, "env") {
            faults.push(Fault::invalid(
                format!("the server `{name}` has `env` beside `url`"),
                "use `env_http_headers`",
            ));
        }
    }
    faults
}

fn codex_hooks(file: &Value) -> Vec<Fault> {
    let strangers = entries(file).filter(|(key, _)| !["hooks", "description"].contains(&key.as_str()));
    let fault = |(key, _)| {
        Fault::invalid(format!("`{key}` is not allowed at the top"), "keep only `hooks` and `description`")
    };
    strangers.map(fault).collect()
}

fn gemini_settings(settings: &Value) -> Vec<Fault> {
    let foreign = GEMINI_EVENTS.iter().filter(|(claude, _)| has(&settings["hooks"], claude));
    let fault = |(claude, own): &(&str, &str)| {
        Fault::ignored(format!("Gemini CLI has no event `{claude}`"), format!("name it `{own}`"))
    };
    let mut faults: Vec<_> = foreign.map(fault).collect();
    if handlers(settings)
        .any(|hook| hook["timeout"].as_u64().is_some_and(|time| time < SHORTEST_GEMINI_TIMEOUT))
    {
        faults.push(Fault::ignored(
            "a hook times out at once, and the tool then runs",
            "give `timeout` in milliseconds",
        ));
    }
    faults
}

fn gemini_policy(policy: &Value) -> Vec<Fault> {
    let unranked = members(&policy["rule"]).enumerate().filter(|(_, rule)| !has(rule, "priority"));
    unranked
        .map(|(index, _)| {
            Fault::invalid(format!("rule {} has no `priority`", index + 1), "add `priority = 100`")
        })
        .collect()
}

fn copilot_settings(settings: &Value) -> Vec<Fault> {
    let fault = |_| {
        Fault::ignored("Copilot CLI ignores `permissions.deny`", "block with a hook, or pass --deny-tool")
    };
    settings.pointer("/permissions/deny").map(fault).into_iter().collect()
}

fn opencode_config(config: &Value) -> Vec<Fault> {
    let is_native = |server: &Value| match server["type"].as_str() {
        Some("local") => server["command"].is_array(),
        Some(kind) => kind == "remote",
        None => !has(server, "command") && !has(server, "url"),
    };
    let fix = r#"use "type": "local" with `command` as a list, or "type": "remote""#;
    let foreign = entries(&config["mcp"]).filter(|(_, server)| !is_native(server));
    foreign
        .map(|(name, _)| Fault::invalid(format!("the server `{name}` is not in OpenCode's form"), fix))
        .collect()
}

/// Each hook in `{"hooks": {EVENT: [{"hooks": [HOOK]}]}}`.
pub(crate) fn handlers(file: &Value) -> impl Iterator<Item = &Value> {
    entries(&file["hooks"]).flat_map(|(_, groups)| members(groups)).flat_map(|group| members(&group["hooks"]))
}

fn ungrouped_hooks(file: &Value) -> impl Iterator<Item = Fault> {
    let is_grouped =
        |groups: &Value| groups.is_array() && members(groups).all(|group| group["hooks"].is_array());
    entries(&file["hooks"]).filter(move |(_, groups)| !is_grouped(groups)).map(|(event, _)| {
        let fix = r#"write [{"hooks": [{"type": "command", "command": "…"}]}]"#;
        Fault::invalid(format!("an entry of `hooks.{event}` lacks its inner `hooks` list"), fix)
    })
}

fn misshapen(file: &Value, shapes: &[Shape]) -> Vec<Fault> {
    let wrong =
        shapes.iter().filter(|(pointer, _, fits)| file.pointer(pointer).is_some_and(|value| !fits(value)));
    let fault = |(pointer, must_be, _): &Shape| {
        Fault::invalid(
            format!("`{}` is invalid", pointer[1..].replace('/', ".")),
            format!("make it {must_be}"),
        )
    };
    wrong.map(fault).collect()
}

fn has(value: &Value, key: &str) -> bool {
    value.get(key).is_some()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
