//! What the hooks tell the HUD: guards' verdicts, and for the `hud` hook what the agent did.
//!
//! Prompts, commands and the contents of files are never passed on.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::event::Tool;
use super::session::Session;
use super::shell::listed;
use super::usage::{self, Usage};
use super::{Event, Hook, Verdict};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::{git, paths};
use crate::services::context;
use crate::services::hud::{self, Kind, skills};

pub(super) const NAME: &str = "hud";
/// In lower case.
const SKILL_TOOLS: &str = "skill activate_skill";
/// Codex has no tool for reading, and runs these.
const READERS: &str = "cat sed head tail nl bat less";
const MOST_FILES: usize = 20;

/// Whoever installed the hook wants the HUD.
pub(super) fn judge(_: &Event, machine: &Machine) -> Result<Verdict> {
    hud::Files::set_up(machine).map(|_| Verdict::Pass)
}

pub(crate) fn report(hook: &Hook, verdict: &Verdict, event: &Event, client: &str, machine: &Machine) {
    let send = |told: hud::Event| {
        let told = if told.project.is_empty() { told.within(&event.cwd) } else { told };
        hud::Event { session: event.session().to_owned(), ..told.source(client) }
    };
    if hook.name == NAME {
        for told in activity(event, machine).into_iter().chain(fill(event, machine)) {
            hud::emit(machine, || send(told));
        }
        return;
    }
    // The other hooks pass without having judged anything.
    let has_judged = hook.name.ends_with("check") || (hook.name.contains("guard") && event.tool().is_some());
    let (kind, reason) = match verdict {
        Verdict::Block(reason) => (Kind::Fail, reason.as_str()),
        Verdict::Warn(reason) | Verdict::Ask(reason) => (Kind::Warn, reason.as_str()),
        Verdict::Pass if has_judged => (Kind::Pass, ""),
        _ => return,
    };
    hud::emit(machine, || {
        let reason = reason.strip_prefix(&format!("ctrl {}: ", hook.name)).unwrap_or(reason);
        send(hud::Event::new(kind, reason).name(hook.name))
    });
}

fn activity(event: &Event, machine: &Machine) -> Vec<hud::Event> {
    let skill = |name: &str| hud::Event::new(Kind::Skill, "").name(name);
    match event.name().unwrap_or_default().to_lowercase().as_str() {
        "sessionstart" => {
            let how = event.text("source").map(|source| format!(" ({source})")).unwrap_or_default();
            let contexts = context::detect(machine, &event.cwd).names.join(",");
            vec![hud::Event {
                contexts,
                ..hud::Event::new(Kind::Session, format!("Conversation started{how}"))
            }]
        }
        "stop" => vec![hud::Event::new(Kind::Session, "Turn ended")],
        "instructionsloaded" => {
            let loaded = |file| {
                let why = event.text("load_reason").unwrap_or_default().replace('_', " ");
                hud::Event::new(Kind::Instructions, why).name(display_path(
                    &event.path(file, machine),
                    event.project(),
                    machine,
                ))
            };
            event.text("file_path").map(loaded).into_iter().collect()
        }
        "userpromptsubmit" | "beforeagent" | "beforesubmitprompt" => {
            // `/name` and Codex's `$name` load a skill without a tool call.
            let called = event
                .text("prompt")
                .and_then(|text| text.split_whitespace().next()?.strip_prefix(['/', '$']));
            let is_skill = |name: &&str| skills::installed(machine, Some(event.project())).contains(*name);
            called.filter(is_skill).map(skill).into_iter().collect()
        }
        _ if event
            .text("tool_name toolName")
            .is_some_and(|tool| listed(SKILL_TOOLS, &tool.to_lowercase())) =>
        {
            event.argument("skill name").and_then(Value::as_str).map(skill).into_iter().collect()
        }
        _ => {
            let read = |file: &Utf8PathBuf| {
                if let Some(name) = skills::defined_by(file.as_str()) {
                    return skill(name);
                }
                let root = git::root_of(paths::parent(file)).unwrap_or(event.project());
                let name = display_path(file, root, machine);
                hud::Event::new(Kind::Read, format!("Read {name}")).name(name).within(root)
            };
            files_read(event, machine).iter().take(MOST_FILES).map(read).collect()
        }
    }
}

fn files_read(event: &Event, machine: &Machine) -> Vec<Utf8PathBuf> {
    if event.tool() == Some(Tool::Read) {
        return event.files(machine);
    }
    let commands = event.commands(machine).unwrap_or_default();
    let readers = commands.iter().filter(|command| listed(READERS, &command.program));
    let named = readers.flat_map(|command| command.args.iter().map(|word| command.path(&word.text)));
    named.filter(|path| path.is_file()).collect()
}

fn display_path(file: &Utf8Path, root: &Utf8Path, machine: &Machine) -> String {
    paths::below(file, root).map_or_else(|| machine.abbreviate(file), str::to_owned)
}

fn fill(event: &Event, machine: &Machine) -> Option<hud::Event> {
    // A subagent has a window of its own.
    if event.text("agent_id").is_some() {
        return None;
    }
    let mut session = Session::open(NAME, event, machine);
    let window = usage::window(event).or(session.notes.window);
    session.notes.window = window;
    let _ = session.save(machine);
    let percent = Usage::of(event, machine).ok()??.percent(window);
    Some(hud::Event::new(Kind::Fill, format!("Context {percent}% full")).data(json!({"percent": percent})))
}
