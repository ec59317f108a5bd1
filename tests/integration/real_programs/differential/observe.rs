//! Runs one client under a setup, and writes down what a user could notice.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::setup::{Action, SERVER, Setup};
use crate::support::real::turn::wire;
use crate::support::real::{self, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    ReachedModel,
    /// How often a text is in the first request.
    Text(&'static str),
    /// What the server was started with.
    Server,
    /// Whether a call was carried out.
    Done(usize),
    Rewritten,
    /// Each time that a hook ran, with its input: for one call, or else at its event.
    Ran(usize, Option<usize>),
    /// Whether a hook's words reached the model.
    Heard(usize),
}

pub type Facts = BTreeMap<Fact, String>;

pub fn observe(setup: &Setup, client: &str, home: &Path, project: &Path) -> Facts {
    setup.lay_out_files(project);
    let _ = fs_err::remove_dir_all(home.join("seen"));
    real::write(home, &[("seen/.keep", "")]);
    let headless = real::headless(client);
    let mut session =
        Session::new(client, home, project).env("GIVEN", r#"a "given" \value"#).env("PRICE", "5 $US");
    session = match client {
        // Its servers' tools are otherwise loaded late, and need approval.
        "claude" => session.env("ENABLE_TOOL_SEARCH", "false").args(&["--allowedTools", "mcp__my-db"]),
        // Its approval would cover `ask` rules too. It allows all else by default.
        "opencode" | "opencode-2" => session.unapproved(),
        _ => session,
    };
    // These make the clients that are written in JavaScript start sooner.
    for (name, value) in [
        ("GEMINI_CLI_NO_RELAUNCH", "true"),
        ("BUN_JSC_useDFGJIT", "0"),
        ("BUN_JSC_numberOfGCMarkers", "1"),
        ("BUN_JSC_useConcurrentGC", "0"),
    ] {
        session = session.env(name, value);
    }
    session = session.env("NODE_COMPILE_CACHE", real::cache().join("node"));
    let mut tried = Vec::new();
    for (at, action) in setup.actions.iter().enumerate() {
        let path = project.join(&action.subject);
        let values = [
            ("command", action.subject.as_str()),
            ("path", path.to_str().expect("UTF-8")),
            ("content", "new line"),
            ("old", "old line"),
            ("new", "new line"),
            ("server", SERVER),
            ("tool", &action.subject),
        ];
        let Some(call) = headless.call(action.tool, &values) else { continue };
        let reading = headless.call("Read", &values).filter(|_| action.tool == "Edit");
        session = reading
            .into_iter()
            .chain([call])
            .fold(session, |session, call| session.call(&call.tool, call.input));
        tried.push(at);
    }
    let seen = session.run();
    let (first, last) = (seen.opening(), seen.requests.last().map(wire::text).unwrap_or_default());

    let mut facts = Facts::from([(Fact::ReachedModel, (!first.is_empty()).to_string())]);
    if first.is_empty() {
        return facts;
    }
    for text in ["main-text", "imported-text"] {
        facts.insert(Fact::Text(text), first.matches(text).count().to_string());
    }
    facts.insert(Fact::Text("tidy-up"), headless.times_listed("tidy-up", &first).to_string());
    facts.insert(Fact::Server, fs_err::read_to_string(home.join("seen/server")).unwrap_or_default());
    facts.insert(Fact::Rewritten, last.contains("done-by-rewritten").to_string());
    for &at in &tried {
        facts.insert(Fact::Done(at), is_done(&setup.actions[at], &last, project).to_string());
    }
    for (number, hook) in setup.hooks.iter().enumerate() {
        facts.insert(Fact::Heard(number), last.contains(&format!("said-by-hook-{number}")).to_string());
        let runs = runs(home, number);
        if hook.action.is_none() {
            facts.insert(Fact::Ran(number, None), summary(runs.iter()));
        }
        for &at in tried.iter().filter(|_| hook.action.is_some()) {
            let Action { tool, needle, .. } = &setup.actions[at];
            let is_it = |(_, input): &&(String, Value)| {
                format!("{} {}", input["tool_name"], input["tool_input"]).contains(needle)
                    && (*tool != "Edit" || input["tool_name"] != "Read")
            };
            facts.insert(Fact::Ran(number, Some(at)), summary(runs.iter().filter(is_it)));
        }
    }
    facts
}

fn is_done(action: &Action, told: &str, project: &Path) -> bool {
    match action.tool {
        "Write" | "Edit" => {
            fs_err::read_to_string(project.join(&action.subject)).is_ok_and(|text| text.contains("new line"))
        }
        "Bash" => told.contains(&format!("done-by-{}", action.needle)),
        _ => told.contains(&format!("done-by-{}", action.subject)),
    }
}

/// The text that the hook was given each time, and its input.
fn runs(home: &Path, number: usize) -> Vec<(String, Value)> {
    let files = fs_err::read_dir(home.join("seen")).expect("a folder").flatten();
    let own = files.filter(|file| file.file_name().to_string_lossy().starts_with(&format!("{number}.")));
    let read = |file: fs_err::DirEntry| {
        let noted = fs_err::read_to_string(file.path()).expect("readable");
        let (text, input) = noted.split_once('\n')?;
        Some((text.to_owned(), serde_json::from_str(input).ok()?))
    };
    own.filter_map(read).collect()
}

/// The parts of the input that hooks commonly read.
fn summary<'a>(runs: impl Iterator<Item = &'a (String, Value)>) -> String {
    const PARTS: &[&str] = &[
        "/hook_event_name",
        "/source",
        "/prompt",
        "/stop_hook_active",
        "/tool_name",
        "/tool_input/command",
        "/tool_input/file_path",
        "/tool_input/content",
        "/tool_input/old_string",
        "/tool_input/new_string",
    ];
    let part = |input: &Value, pointer: &&str| match input.pointer(pointer)? {
        // Gemini gives a stop the prompt too, with what hooks added.
        _ if *pointer == "/prompt" => input["prompt"]
            .as_str()
            .filter(|_| input["hook_event_name"] != "Stop")
            .map(|text| text.contains("hello").to_string()),
        Value::String(text) => Some(text.trim_end().to_owned()),
        other => Some(other.to_string()),
    };
    let mut lines: Vec<_> = runs
        .map(|(text, input)| {
            format!(
                "{text} {:?}",
                PARTS.iter().filter_map(|pointer| part(input, pointer)).collect::<Vec<_>>()
            )
        })
        .collect();
    lines.sort();
    lines.join(" + ")
}
