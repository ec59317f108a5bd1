//! What a client sends to a hook. The clients' names never clash, so one reader takes them all.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::shell::{self, Command, listed};
use crate::diagnostic::{Diagnostic, Result};
use crate::machine::Machine;

pub(crate) const MAX_INPUT: usize = 32 * 1024 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    Shell,
    Read,
    Search,
    Edit,
}

/// In lower case.
const TOOLS: &[(Tool, &str)] = &[
    (Tool::Shell, "bash shell run_shell_command run_command exec_command powershell monitor"),
    (Tool::Read, "read view read_file read_many_files notebookread"),
    (Tool::Search, "grep rg grep_search search_file_content"),
    (Tool::Edit, "edit write multiedit notebookedit create replace write_file apply_patch patch"),
];

const PATH_KEYS: &str = "file_path filePath notebook_path absolute_path path paths dir_path";
const GLOB_KEYS: &str = "glob include include_pattern";
const PATCH_HEADERS: [&str; 4] =
    ["*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: "];

pub(crate) struct Event {
    input: Value,
    pub(super) cwd: Utf8PathBuf,
}

fn first<'a>(object: &'a Value, keys: &str) -> Option<&'a Value> {
    keys.split(' ').find_map(|key| object.get(key).filter(|value| !value.is_null()))
}

/// A string, or the strings of a list.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

fn unreadable(problem: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("ctrl::hook::input", format!("its input {problem}"))
}

impl Event {
    pub fn parse(bytes: &[u8], machine: &Machine) -> Result<Self> {
        if bytes.len() > MAX_INPUT {
            return Err(unreadable(format_args!("is larger than the limit of {} MiB", MAX_INPUT >> 20)));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut input: Value = serde_json::from_slice(bytes)
            .map_err(|error| unreadable(format_args!("is not JSON ({error})")))?;
        if !input.is_object() {
            return Err(unreadable("is not a JSON object"));
        }
        // Antigravity keeps the tool's name and arguments together.
        if let Some(mut call) = input.get_mut("toolCall").map(Value::take).filter(Value::is_object) {
            (input["toolName"], input["toolArgs"]) = (call["name"].take(), call["args"].take());
        }
        // Some versions of Copilot send the arguments as JSON inside a string.
        if let Some(args) = input["toolArgs"].as_str().and_then(|text| serde_json::from_str(text).ok()) {
            input["toolArgs"] = args;
        }
        let cwd = machine.absolute(input["cwd"].as_str().unwrap_or_default());
        Ok(Self { input, cwd })
    }

    /// The client's own name for the event.
    pub fn name(&self) -> Option<&str> {
        self.text("hook_event_name")
    }

    pub(super) fn text(&self, keys: &str) -> Option<&str> {
        first(&self.input, keys)?.as_str()
    }

    pub(super) fn at(&self, pointer: &str) -> Option<&Value> {
        self.input.pointer(pointer)
    }

    pub(super) fn session(&self) -> &str {
        self.text("session_id sessionId conversation_id transcript_path").unwrap_or(self.cwd.as_str())
    }

    pub(super) fn project(&self) -> &Utf8Path {
        crate::git::root_of(&self.cwd).unwrap_or(&self.cwd)
    }

    fn arguments(&self) -> &Value {
        // Cursor's shell and read events have theirs at the top.
        first(&self.input, "tool_input toolArgs").unwrap_or(&self.input)
    }

    pub(super) fn argument(&self, keys: &str) -> Option<&Value> {
        first(self.arguments(), keys)
    }

    pub(super) fn tool(&self) -> Option<Tool> {
        let Some(name) = self.text("tool_name toolName") else {
            let implied = [("command", Tool::Shell), ("file_path", Tool::Read)];
            return implied.into_iter().find_map(|(key, tool)| self.argument(key).map(|_| tool));
        };
        let name = name.to_lowercase();
        TOOLS.iter().find(|(_, names)| listed(names, &name)).map(|(tool, _)| *tool)
    }

    /// What a shell tool is about to run; nothing for other tools.
    pub(super) fn commands(&self, machine: &Machine) -> Result<Vec<Command>> {
        let script =
            match self.argument("command cmd CommandLine").filter(|_| self.tool() == Some(Tool::Shell)) {
                None => return Ok(Vec::new()),
                Some(Value::String(script)) => script.clone(),
                Some(argv @ Value::Array(_)) => {
                    shlex::try_join(strings(argv)).map_err(|_| unreadable("holds a NUL"))?
                }
                Some(_) => return Err(unreadable("has a command that is not text")),
            };
        let dir = self.argument("workdir dir_path Cwd").and_then(Value::as_str).unwrap_or_default();
        shell::commands(&script, &self.path(dir, machine), &machine.home).map_err(|limit| {
            Diagnostic::error("ctrl::limit", format!("the command was not read, since {limit}"))
                .hint("split it up, or write long text with the file tool")
        })
    }

    /// The files that a file tool names, patterns included.
    pub(super) fn files(&self, machine: &Machine) -> Vec<Utf8PathBuf> {
        let named =
            |keys: &'static str| keys.split(' ').filter_map(|key| self.argument(key)).flat_map(strings);
        let names: Vec<&str> = match self.tool() {
            None | Some(Tool::Shell) => Vec::new(),
            Some(Tool::Read | Tool::Search) => {
                named(PATH_KEYS).chain(named(GLOB_KEYS).filter(|glob| !glob.starts_with('!'))).collect()
            }
            Some(Tool::Edit) => {
                let patches = named("command input patch patchText").chain(self.arguments().as_str());
                named(PATH_KEYS).chain(patches.flat_map(patched_files)).collect()
            }
        };
        names.into_iter().map(|name| self.path(name, machine)).collect()
    }

    pub(super) fn path(&self, name: &str, machine: &Machine) -> Utf8PathBuf {
        shell::resolve(&self.cwd, machine.expand(name).as_str())
    }
}

fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    patch
        .lines()
        .filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header)))
        .map(str::trim)
}
