//! Hooks, with events, matchers and timeouts in the words of the sources.

use serde_json::{Map, Value, json};

use super::{Parsed, keys, native_server_tool, native_tools};
use crate::clients::formats::events::{EVENTS, Event};
use crate::clients::formats::other_tools::rulesync;
use crate::clients::{Client, Format, Kind, Place};

/// The keys under which clients keep a hook's command, and its timeout.
const COMMANDS: [&str; 2] = ["command", "bash"];
const TIMEOUTS: [&str; 2] = ["timeout", "timeoutSec"];
const LABELS: [&str; 5] = ["type", "matcher", "name", "description", "comment"];
/// The generated adapter, which takes an event and a command that speaks the sources' protocol.
pub(crate) const ADAPTER: &str = "ctrl-hook.sh";
/// The generated guards, which stand for permissions and for the limits of agents, are found through this variable.
const GUARD: &str = "{CTRL_HOOKS}/ctrl-";
/// How the generated hook ends that only adds keys to a call.
const COMPLETION: &str = " -k PreToolUse ''";

/// Whether a handler is ctrl's own, and stands for no hook of the user's.
pub(in crate::engine::fanout) fn is_generated(handler: &Value) -> bool {
    handler["command"].as_str().is_some_and(|text| text.contains(GUARD) || text.ends_with(COMPLETION))
}

/// Each hook of a settings file as its event and a group of one, or else why it cannot be read.
pub(crate) fn hooks(
    client: &Client,
    place: &Place,
    file: &Value,
) -> Vec<Result<Parsed<(&'static str, Value)>, String>> {
    let mut found = Vec::new();
    let key = place.key.as_deref().unwrap_or("hooks");
    let events = if key.is_empty() { file } else { &file[key] }.as_object();
    for (event, entries) in events.into_iter().flatten() {
        for entry in entries.as_array().into_iter().flatten() {
            let handlers = entry["hooks"].as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
            let read = |handler| hook(client, place, event, entry["matcher"].as_str(), handler);
            found.extend(handlers.iter().filter(|handler| !is_generated(handler)).map(read));
        }
    }
    found
}

fn hook(
    client: &Client,
    place: &Place,
    own_event: &str,
    matcher: Option<&str>,
    handler: &Value,
) -> Result<Parsed<(&'static str, Value)>, String> {
    let is_it = |event: &&str| client.event(event).is_some_and(|own| own.eq_ignore_ascii_case(own_event));
    let names = || EVENTS.iter().map(|event| event.name);
    let event = names().find(is_it).or(names().find(|event| *event == own_event));
    let event = event.ok_or_else(|| format!("other clients have no `{own_event}` event"))?;
    let command = COMMANDS.iter().find_map(|key| handler[key].as_str());
    let command = command.ok_or_else(|| format!("a `{own_event}` hook has no command"))?;
    let adapted = shlex::split(command).filter(|words| words.iter().any(|word| word.ends_with(ADAPTER)));
    let adapted = adapted.and_then(|mut words| words.pop());

    let mut native = Map::from_iter([("type".to_owned(), json!("command"))]);
    native.insert("command".to_owned(), adapted.as_deref().unwrap_or(command).into());
    let unit = if place.hooks.counts_milliseconds { 1000.0 } else { 1.0 };
    let timeout = TIMEOUTS.iter().find_map(|key| handler[key].as_f64()).filter(|timeout| *timeout > 0.0);
    native.extend(timeout.map(|timeout| ("timeout".to_owned(), ((timeout / unit).ceil() as u64).into())));
    let mut group = json!({"hooks": [native]});
    if let Some(matcher) = matcher.filter(|matcher| !["", "*", ".*"].contains(matcher)) {
        group["matcher"] =
            if event.contains("Tool") { tools(client, matcher) } else { matcher.to_owned() }.into();
    }

    // At the other events a hook seldom reads its input, or answers.
    let talks = Event::named(event).is_some_and(|event| event.is_about_tools() || event.takes_plain_text);
    let has_own_protocol = (place.hooks.adapts(event) && talks)
        || (place.format == Format::Flat && client.name() != rulesync::NAME);
    let doubt = (adapted.is_none() && has_own_protocol)
        .then(|| format!("it was written for the input and replies of {}", client.title()));
    let is_read = |key: &&str| COMMANDS.iter().chain(&TIMEOUTS).chain(&LABELS).any(|known| known == key);
    Ok(Parsed {
        doubt,
        ..Parsed::new(Kind::Hook, (event, group)).without(keys(handler).filter(|key| !is_read(key)))
    })
}

fn tools(client: &Client, matcher: &str) -> String {
    let mut tools: Vec<String> = Vec::new();
    let list = matcher.strip_prefix("^(").and_then(|list| list.strip_suffix(")$")).unwrap_or(matcher);
    for own in list.trim_start_matches("?:").split('|') {
        let mut found: Vec<_> =
            native_tools(client, own.trim_matches(['^', '$'])).into_iter().map(str::to_owned).collect();
        if found.is_empty() {
            found.push(native_server_tool(client, own, "").unwrap_or_else(|| own.to_owned()));
        }
        found.retain(|tool| !tools.contains(tool));
        tools.extend(found);
    }
    tools.join("|")
}
