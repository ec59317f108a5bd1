//! A hook's handler as shell text, and that text as the client must find it.

use camino::Utf8Path;
use serde_json::Value;

use super::{Entry, adapter};
use crate::base::paths;
use crate::clients::formats::native::PROJECT_VARIABLE as PROJECT;
use crate::clients::{Client, hook_protocol};
use crate::engine::fanout::item::{CLIENT, Hook, Permission};
use crate::engine::fanout::references::is_variable;
use crate::engine::fanout::render::{Job, Rendered, Write, is_bare_word, permission, shell_word};
use crate::engine::fanout::target::ClientPath;

/// Claude Code heeds `once` only in a skill.
const TRANSLATED: [&str; 12] = [
    crate::engine::fanout::own_fields::KEY,
    "type",
    "command",
    "args",
    "timeout",
    "shell",
    "if",
    "async",
    "once",
    "url",
    "headers",
    "allowedEnvVars",
];

/// A hook's command with the client's name in it. One that calls ctrl is also told a defined client's protocol.
pub(super) fn for_client(command: &str, hook: &Hook, client: &Client) -> String {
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

/// The shell text that does what the handler does.
pub(in crate::engine::fanout) fn text(hook: &Hook, client: &Client) -> Result<String, String> {
    let text = |key| hook.handler.get(key).and_then(Value::as_str);
    if let (Some("http"), Some(url)) = (text("type"), text("url")) {
        return Ok(posting(url, hook));
    }
    let command = hook.command().ok_or("only `command` and `http` hooks are translated")?;
    let command = for_client(command, hook, client);
    let Some(args) = hook.handler.get("args").and_then(Value::as_array) else {
        let is_powershell = text("shell") == Some("powershell");
        return Ok(if is_powershell {
            format!("pwsh -NoProfile -Command {}", shell_word(&command))
        } else {
            command
        });
    };
    let placeholder = format!("${{{PROJECT}}}");
    let word = |word: &str| {
        let pieces = word
            .split(&placeholder)
            .map(|piece| if piece.is_empty() { String::new() } else { shell_word(piece) });
        Some(pieces.collect::<Vec<_>>().join(&format!("\"{placeholder}\""))).filter(|word| !word.is_empty())
    };
    let words = [command.as_str()].into_iter().chain(args.iter().filter_map(Value::as_str));
    Ok(words.map(|text| word(text).unwrap_or_else(|| shell_word(""))).collect::<Vec<_>>().join(" "))
}

/// The headers go through a file, since anyone can list a process's arguments. No failure blocks.
fn posting(url: &str, hook: &Hook) -> String {
    let allowed = hook.handler.get("allowedEnvVars").and_then(Value::as_array);
    let filled = |text: &str| {
        let mut pieces = text.split('$');
        let mut line = shell_word(pieces.next().unwrap_or_default());
        for piece in pieces {
            let bare = || {
                piece.split_at(
                    piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()),
                )
            };
            let (name, rest) =
                piece.strip_prefix('{').and_then(|rest| rest.split_once('}')).unwrap_or_else(bare);
            line += &match is_variable(name) {
                true if allowed.is_some_and(|allowed| allowed.contains(&name.into())) => {
                    format!("\"${name}\"{}", shell_word(rest))
                }
                true => shell_word(rest),
                false => shell_word(&format!("${piece}")),
            };
        }
        line
    };
    let headers = hook.handler.get("headers").and_then(Value::as_object).into_iter().flatten();
    let headers: String = headers
        .filter_map(|(name, value)| {
            Some(format!(" {}{}", shell_word(&format!("{name}: ")), filled(value.as_str()?)))
        })
        .collect();
    format!(
        "exec 3<&0; printf '%s\\n' 'Content-Type: application/json'{headers} | curl -gfsS -H @- --data-binary @/dev/fd/3 --url {} || exit 1",
        shell_word(url)
    )
}

/// Sets the adapter's options, and returns what the hook's `if` needs written.
pub(super) fn options(
    job: &Job,
    hook: &Hook,
    entry: &mut Entry,
    rendered: &mut Rendered,
) -> Result<Vec<Write>, String> {
    let is_on = |key| hook.handler.get(key) == Some(&Value::Bool(true));
    let is_lost = |key: &&str| !TRANSLATED.contains(key) || (*key == "async" && !entry.is_adapted);
    rendered.drop_fields(hook.handler.keys().map(String::as_str).filter(is_lost));
    if entry.is_adapted && (is_on("async") || is_on("asyncRewake")) {
        entry.options.push("-b".to_owned());
        rendered.limits.push("what an `async` hook prints does not reach the model".to_owned());
    }
    let Some(written) = hook.handler.get("if").and_then(Value::as_str) else { return Ok(Vec::new()) };
    if !entry.event.is_about_tools() {
        return Err(format!("with an `if`, a {} hook never runs", entry.event.name));
    }
    let row =
        permission::condition(job, &Permission::parse("if", written), written).filter(|_| entry.is_adapted);
    entry.options.extend(["-i".to_owned(), written.replace(char::is_control, " ")]);
    Ok(vec![row.ok_or("the client would run it without its `if`")?])
}

/// What the client's file holds. `args` are the adapter's.
pub(super) fn line(job: &Job, place: &ClientPath, entry: &Entry, args: &[String]) -> String {
    let about = &place.about.hooks;
    let word = |text: &str| match text {
        _ if is_bare_word(text) => text.to_owned(),
        _ if about.expands => unexpandable(text),
        _ => shell_word(text),
    };
    if entry.is_adapted {
        let script = reference(job, place, &adapter::script_path(place, adapter::NAME));
        return format!("sh {script} {}", args.iter().map(|text| word(text)).collect::<Vec<_>>().join(" "));
    }
    let mut command = entry.command.to_owned();
    if about.expands && command.replace("\"$HOME/", "").contains('$') {
        command = format!("eval {}", unexpandable(&command));
    }
    if command.contains(PROJECT) && !about.sets_project_variable {
        command = format!("export {PROJECT}=\"{}\"; {command}", project_root(job, place, place.written));
    }
    command
}

/// A shell word in which no `$` stands before a name or a brace.
fn unexpandable(text: &str) -> String {
    let word = shell_word(text);
    let mut pieces = word.split('$');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |word, piece| {
        let is_live = piece.starts_with(|c: char| c.is_ascii_alphanumeric() || "_{".contains(c));
        word + if is_live { "$''" } else { "$" } + piece
    })
}

/// A shell word for `path` that holds wherever the project or home is.
fn reference(job: &Job, place: &ClientPath, path: &Utf8Path) -> String {
    let below = paths::below(path, job.scope.base());
    let top = if job.scope.is_project {
        project_root(job, place, below.unwrap_or(place.written))
    } else {
        "${HOME}".to_owned()
    };
    match below {
        Some(rest) if !job.scope.is_project && place.about.hooks.expands => {
            format!("~/{}", unexpandable(rest))
        }
        Some(rest) if rest.contains(['"', '$', '`', '\\']) => format!("\"{top}\"/{}", unexpandable(rest)),
        Some(rest) => format!("\"{top}/{rest}\""),
        None => unexpandable(path.as_str()),
    }
}

/// Shell text for the project's folder, which has the file `marker`. A client may be started below it, and git may not know it.
fn project_root(job: &Job, place: &ClientPath, marker: &str) -> String {
    match &place.about.hooks.root {
        _ if !job.scope.is_project => "$(git rev-parse --show-toplevel 2>/dev/null || pwd)".to_owned(),
        Some(root) => root.to_owned(),
        None => format!("$(until [ -f {} ] || [ / -ef . ]; do cd ..; done; pwd)", shell_word(marker)),
    }
}
