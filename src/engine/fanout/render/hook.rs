//! Hooks: events, matchers and timeouts in the client's words, and an adapter where its protocol differs.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value, json};

use super::{Job, Rendered, Write, current_tool, mcp_tool, shell_word};
use crate::base::paths;
use crate::clients::formats::native::{ITS_SETTINGS, PROJECT_VARIABLE as PROJECT};
use crate::clients::{Client, Format, hook_protocol};
use crate::engine::fanout::item::Hook;
use crate::engine::fanout::target::ClientPath;
use crate::engine::model::DesiredValue;
use crate::syntax::markdown::text::matches_wildcard;

/// A command with this in it speaks each client's own protocol.
const CLIENT: &str = "${CTRL_CLIENT}";
const ADAPTER: (&str, &str) = ("ctrl-hook.sh", include_str!("../scripts/adapter.sh"));
const PLUGIN: &str = include_str!("../scripts/plugin.js");
/// Longer timeouts were most likely meant as milliseconds.
const PLAUSIBLE_SECONDS: f64 = 3600.0;

pub(super) fn render(job: &Job, hook: &Hook, place: &ClientPath) -> Result<Rendered, String> {
    let mut rendered = translate(job, hook, place)?;
    // Run from Claude's settings, a guard of files would not be told which file, and let everything pass.
    let named = hook.matcher.iter().flat_map(|matcher| choices(matcher));
    let file_tools: Vec<_> =
        named.filter(|tool| ["Read", "Edit", "Write"].contains(&current_tool(tool))).collect();
    if hook.event == "PreToolUse"
        && rendered.lost_in_place.is_some()
        && place.about.hooks.path_key.is_some()
        && !file_tools.is_empty()
    {
        rendered.beside =
            translate(job, &Hook { matcher: Some(file_tools.join("|")), ..hook.clone() }, place)?.shared;
        rendered.lost_in_place =
            Some(format!("it runs from {ITS_SETTINGS} with no `file_path`, and so a second time with one"));
    }
    Ok(rendered)
}

fn choices(matcher: &str) -> impl Iterator<Item = &str> {
    matcher.split('|').map(|choice| choice.trim_matches(['^', '$', '(', ')', ' ']).trim_start_matches("?:"))
}

/// A hook's command with the client's name in it. One that calls ctrl is also told a defined client's protocol.
fn for_client(command: &str, hook: &Hook, client: &Client) -> String {
    let named = command.replace(CLIENT, client.name());
    // With `args`, the command is the name of a program and no shell text.
    let calls_ctrl =
        command.contains(CLIENT) && command.contains("--client") && !hook.handler.contains_key("args");
    if client.is_defined
        && calls_ctrl
        && let Some(protocol) = client.hook_protocol.as_variable()
    {
        return format!("export {}={}; {named}", hook_protocol::VARIABLE, shell_word(&protocol));
    }
    named
}

fn translate(job: &Job, hook: &Hook, place: &ClientPath) -> Result<Rendered, String> {
    let mut rendered = Rendered::default();
    let command = hook.command().map(|command| for_client(command, hook, job.target.client));
    if place.about.format == Format::Native {
        let mut handler = hook.handler.clone();
        handler.extend(command.map(|command| ("command".to_owned(), command.into())));
        rendered.shared.push(Write::part(
            place,
            &["hooks", &hook.event],
            group(hook.matcher.as_deref(), handler),
        ));
        return Ok(rendered);
    }
    let event = job.target.client.event(&hook.event);
    let event = event.ok_or_else(|| format!("the client has no {} event", hook.event))?;
    let mut command = command.ok_or("only `command` hooks are translated")?;
    for word in
        hook.handler.get("args").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    {
        command += &format!(" {}", shell_word(word));
    }
    if hook.handler.contains_key("if") {
        return Err("the client would run it without its `if`".to_owned());
    }
    rendered.drop_fields(
        hook.handler
            .keys()
            .map(String::as_str)
            .filter(|key| !["type", "command", "args", "timeout"].contains(key)),
    );
    let seconds = hook.handler.get("timeout").and_then(Value::as_f64);
    if let Some(seconds) = seconds.filter(|seconds| *seconds > PLAUSIBLE_SECONDS) {
        rendered.oversize = Some(format!("its timeout is {seconds} seconds; were milliseconds meant?"));
    }
    let unit = if place.about.hooks.counts_milliseconds { 1000.0 } else { 1.0 };
    // Past a 32-bit count of milliseconds, a JavaScript timer fires at once.
    let timeout = seconds.map(|seconds| (seconds.min(2_000_000.0) * unit).ceil() as u64);
    let matchers = matchers(job, hook, place)?;

    if place.about.format == Format::Plugin {
        let tools: Map<_, _> =
            job.target.client.tools().map(|(native, own)| (own.to_owned(), native.into())).collect();
        let frame = fill(
            PLUGIN,
            &tools.iter().map(|(own, native)| format!("  {}: {native},\n", json!(own))).collect::<String>(),
        );
        let mut row = json!({"event": event, "matcher": matchers[0], "command": command, "timeout": timeout});
        row.as_object_mut().into_iter().for_each(|row| row.retain(|_, value| !value.is_null()));
        rendered.shared.push(Write::Row { path: place.path.clone(), frame, row: format!("  {row},\n") });
        return Ok(rendered);
    }
    // Some clients paste a path over the bare form, quotes and all.
    command = command
        .replace(&format!("${PROJECT}/"), &format!("${{{PROJECT}}}/"))
        .replace(&format!("${PROJECT}\""), &format!("${{{PROJECT}}}\""));
    let names_project = command.contains(PROJECT) && !place.about.hooks.sets_project_variable;
    if place.about.hooks.adapts(&hook.event)
        && !hook.command().is_some_and(|command| command.contains(CLIENT))
    {
        let path = script_path(place, ADAPTER.0);
        let reference = reference(job, place, &path);
        rendered.shared.push(Write::Row { path, frame: adapter(job, place), row: String::new() });
        command = format!("sh {reference} {} {}", hook.event, shell_word(&command));
        if hook.matcher.as_deref() != Some("Bash") {
            rendered.lost_in_place =
                Some(format!("it runs from {ITS_SETTINGS}, and so gets this client's own input and replies"));
        }
    }
    if names_project {
        command = format!("export {PROJECT}=\"{}\"; {command}", project_root(job, place));
    }

    let mut handler =
        Map::from_iter([("type".to_owned(), "command".into()), ("command".to_owned(), command.into())]);
    handler.extend(timeout.map(|timeout| ("timeout".to_owned(), timeout.into())));
    for matcher in matchers {
        let mut handler = handler.clone();
        let holds = if place.about.format == Format::Flat {
            handler.extend(matcher.map(|matcher| ("matcher".to_owned(), matcher.into())));
            DesiredValue::Member(handler.into())
        } else {
            group(matcher.as_deref(), handler)
        };
        rendered.shared.push(Write::part(
            place,
            &[place.about.key.as_deref().unwrap_or("hooks"), event],
            holds,
        ));
    }
    Ok(rendered)
}

/// One group for each handler, so that each can be taken back alone.
fn group(matcher: Option<&str>, handler: Map<String, Value>) -> DesiredValue {
    DesiredValue::Member(match matcher {
        Some(matcher) => json!({"matcher": matcher, "hooks": [handler]}),
        None => json!({"hooks": [handler]}),
    })
}

/// The matcher of each entry to write; `None` matches everything.
fn matchers(job: &Job, hook: &Hook, place: &ClientPath) -> Result<Vec<Option<String>>, String> {
    let Some(matcher) = hook.matcher.as_deref().filter(|matcher| !["", "*", ".*"].contains(matcher)) else {
        return Ok(vec![None]);
    };
    let choices = choices(matcher);
    if !hook.event.contains("Tool") {
        let apart = choices.map(|choice| Some(choice.to_owned()));
        return Ok(if place.about.hooks.splits_matchers {
            apart.collect()
        } else {
            vec![Some(matcher.to_owned())]
        });
    }
    let mut tools = Vec::new();
    for choice in choices {
        let pattern = current_tool(choice).replace(".*", "*");
        let built_in = job.target.client.tools().filter(|(native, _)| matches_wildcard(&pattern, native));
        for tool in built_in.map(|(_, own)| own.to_owned()).chain(mcp_tool(job.target, choice, ".*")) {
            if !tools.contains(&tool) {
                tools.push(tool);
            }
        }
    }
    if tools.is_empty() {
        return Err(format!("the client has no tool that `{matcher}` matches"));
    }
    Ok(vec![Some(tools.join("|"))])
}

/// A script's text with `settings` in place of its line for them.
fn fill(script: &str, settings: &str) -> String {
    script
        .split_inclusive('\n')
        .map(|line| if line.contains("ctrl:settings") { settings } else { line })
        .collect()
}

fn adapter(job: &Job, place: &ClientPath) -> String {
    let client = job.target.client;
    let renamed =
        |field: &str, own: &str, native: &str| format!("rename {field} {} {native}\n", shell_word(own));
    let tools = client.tools().filter(|(native, own)| native != own && *own != "apply_patch");
    let mut settings: String = tools.map(|(native, own)| renamed("tool_name", own, native)).collect();
    for (variable, value) in
        [("replies", &place.about.hooks.replies), ("path_key", &place.about.hooks.path_key)]
    {
        settings.extend(value.as_deref().map(|value| format!("{variable}={}\n", shell_word(value))));
    }
    fill(ADAPTER.1, &settings)
}

pub(super) fn script_path(place: &ClientPath, name: &str) -> Utf8PathBuf {
    let folder = paths::parent(&place.path);
    let is_for_hooks = place.about.format == Format::Plugin || folder.ends_with("hooks");
    if is_for_hooks { folder.join(name) } else { folder.join("hooks").join(name) }
}

/// A shell word for `path` that holds wherever the project or home is.
fn reference(job: &Job, place: &ClientPath, path: &Utf8Path) -> String {
    let top = if job.scope.is_project { project_root(job, place) } else { "${HOME}".to_owned() };
    match paths::below(path, job.scope.base()) {
        Some(rest) if rest.contains(['"', '$', '`', '\\']) => format!("\"{top}\"/{}", shell_word(rest)),
        Some(rest) => format!("\"{top}/{rest}\""),
        None => shell_word(path.as_str()),
    }
}

/// Shell text for the project's folder. A client may be started below it, and git may not know it.
fn project_root(job: &Job, place: &ClientPath) -> String {
    match &place.about.hooks.root {
        _ if !job.scope.is_project => "$(git rev-parse --show-toplevel 2>/dev/null || pwd)".to_owned(),
        Some(root) => root.to_owned(),
        None => format!("$(until [ -f {} ] || [ / -ef . ]; do cd ..; done; pwd)", shell_word(place.written)),
    }
}
