//! How to start a client with no person at it, from its `probe` node.

use std::path::Path;
use std::process::Command;

use super::embedded;
use super::formats::model_api::{Call, PROTOCOLS, Protocol};
use super::properties::{arguments, child, number, text};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::syntax::document::Value;
use crate::syntax::kdl::Node;

/// A way of running a client. One that needs nothing for a mode leaves it out of its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It talks to the scripted model, with a dummy key.
    StandIn,
    /// It runs tools without asking.
    Approved,
    /// It trusts the folder, and the hooks that it finds.
    Trusted,
    /// It runs none of the user's hooks.
    NoHooks,
    /// It starts none of the user's servers.
    NoMcp,
}

const MODES: [(&str, Mode); 5] = [
    ("stand-in", Mode::StandIn),
    ("approved", Mode::Approved),
    ("trusted", Mode::Trusted),
    ("no-hooks", Mode::NoHooks),
    ("no-mcp", Mode::NoMcp),
];

/// What a mode adds to the command. `{url}` stands for the scripted model's address, and `{temp}` for the run's
/// temp folder.
#[derive(Clone)]
pub struct ModeSettings {
    /// They go before the prompt.
    pub args: Vec<String>,
    /// Each variable, with its value.
    pub env: Vec<(String, String)>,
    /// The name and text of each file to put in the temp folder.
    pub files: Vec<(String, String)>,
    /// Further arguments, each with the first major version that takes them.
    later_args: Vec<(usize, Vec<String>)>,
}

/// What is known only once a run starts.
pub(crate) struct Occasion<'a> {
    pub modes: &'a [Mode],
    pub url: &'a str,
    pub temp: &'a Path,
}

impl ModeSettings {
    fn read(node: &Node) -> Result<Self> {
        let pairs = |name| -> Vec<_> {
            node.children_named(name).map(|pair| (pair.arg(0).to_owned(), pair.arg(1).to_owned())).collect()
        };
        let is_name = |name: &str| Path::new(name).file_name().is_some_and(|last| last == name);
        if let Some(file) = node.children_named("file").find(|file| !is_name(file.arg(0))) {
            let problem = Diagnostic::error(codes::FANOUT_CLIENT, "`file` needs a name with no folder");
            return Err(problem.at(&file.origin));
        }
        let args = || node.children_named("args").map(|args| (number(args, "since"), arguments(args)));
        Ok(Self {
            args: args().filter(|(since, _)| since.is_none()).flat_map(|(_, words)| words).collect(),
            env: pairs("env"),
            files: pairs("file"),
            later_args: args().filter_map(|(since, words)| Some((since?, words))).collect(),
        })
    }
}

impl Occasion<'_> {
    fn fill(&self, text: &str) -> String {
        text.replace("{url}", self.url).replace("{temp}", &self.temp.to_string_lossy())
    }
}

/// How to run one client.
#[derive(Clone)]
pub struct Headless {
    /// The client's name.
    pub name: String,
    /// A name on the PATH, or a path from the manifest's folder.
    pub program: String,
    pub(crate) protocol: &'static Protocol,
    args: Vec<String>,
    prompt: Vec<String>,
    /// Each of the source format's tools that it has, with its own tool and that tool's input, and the first
    /// major version for which that holds.
    calls: Vec<(usize, Vec<String>)>,
    /// The major version that is to run. Zero where no row depends on it.
    pub(crate) major: usize,
    modes: Vec<(Mode, ModeSettings)>,
    /// The ways in which an entry in the list of skills may begin.
    skill_entries: Vec<String>,
    /// The words before and after that list.
    skill_list: [String; 2],
    pub(crate) copied: Vec<Copied>,
}

/// Files that the probe copies for the client, or keys in one of them.
#[derive(Clone)]
pub(crate) struct Copied {
    pub what: Part,
    /// Paths, or patterns of keys.
    pub names: Vec<String>,
    pub keys: Vec<Copied>,
}

/// docs/probe.md says what each means.
#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Part {
    Prose,
    Files,
    Hooks,
    Mcp,
    Settings,
    State,
    Omit,
    Keep,
    Follow,
}

impl Copied {
    fn all(node: &Node) -> Vec<Self> {
        let read = |node: &Node| {
            let what = serde_json::from_value(node.name.as_str().into()).ok()?;
            Some(Self { what, names: arguments(node), keys: Self::all(node) })
        };
        node.children.iter().filter_map(read).collect()
    }
}

impl Headless {
    /// That of a built-in client.
    pub fn named(name: &str) -> Option<Self> {
        embedded::client(name)?.probe.clone()
    }

    pub(super) fn read(name: &str, node: &Node) -> Result<Self> {
        let lacks = |what: &str| {
            Diagnostic::error(codes::FANOUT_CLIENT, format!("`probe` needs {what}")).at(&node.origin)
        };
        let needed = |name| child(&node.children, name).ok_or_else(|| lacks(&format!("a `{name}`")));
        let (command, prompt, protocol) = (needed("command")?, needed("prompt")?, needed("protocol")?.arg(0));
        let skills = needed("lists-skill")?;
        let mode = |node: &Node| {
            let (_, mode) = MODES.iter().find(|(known, _)| *known == node.arg(0))?;
            Some(ModeSettings::read(node).map(|settings| (*mode, settings)))
        };
        let call = |row: &Node| {
            let shell = (row.name == "shell").then(|| "Bash".to_owned());
            (number(row, "since").unwrap_or(0), shell.into_iter().chain(arguments(row)).collect())
        };
        let headless = Self {
            name: name.to_owned(),
            program: command.arg(0).to_owned(),
            protocol: PROTOCOLS
                .iter()
                .find(|known| known.name == protocol)
                .ok_or_else(|| lacks("a `protocol`"))?,
            args: command.texts().skip(1).map(str::to_owned).collect(),
            prompt: arguments(prompt),
            calls: node.children_named("shell").chain(node.children_named("call")).map(call).collect(),
            major: 0,
            modes: node.children_named("mode").filter_map(mode).collect::<Result<_>>()?,
            skill_entries: arguments(skills),
            skill_list: ["from", "to"].map(|bound| text(skills, bound).unwrap_or_default()),
            copied: node.children_named("copy").flat_map(Copied::all).collect(),
        };
        // Without it, the client would send the user's setup to a real model.
        headless.mode(Mode::StandIn).ok_or_else(|| lacks(r#"a `mode "stand-in"`"#))?;
        Ok(headless)
    }

    /// `None` if the client needs nothing for this mode.
    pub fn mode(&self, mode: Mode) -> Option<&ModeSettings> {
        self.modes.iter().find(|(known, _)| *known == mode).map(|(_, settings)| settings)
    }

    /// A model's request for a shell command, in the client's own terms.
    pub fn shell_call(&self, command: &str) -> Option<Call> {
        self.call("Bash", &[("command", command)])
    }

    /// A model's use of one of the source format's tools, if the client has it. Each value fills its `{name}` as JSON,
    /// but for the names of a server and its tool.
    pub fn call(&self, native: &str, values: &[(&str, &str)]) -> Option<Call> {
        let rows = self.calls.iter().filter(|(since, call)| call[0] == native && *since <= self.major);
        let [_, tool, input] = &rows.max_by_key(|(since, _)| *since)?.1[..] else { return None };
        let filled = |template: &str, spell: fn(&str) -> String| {
            let mut pieces = template.split('{');
            let first = pieces.next().unwrap_or_default().to_owned();
            pieces.fold(first, |text, piece| {
                let named = piece.split_once('}').and_then(|(name, rest)| {
                    Some((values.iter().find(|(known, _)| *known == name)?.1, rest))
                });
                text + &named.map_or_else(|| format!("{{{piece}"), |(value, rest)| spell(value) + rest)
            })
        };
        let spell: fn(&str) -> String =
            if native == "mcp" { str::to_owned } else { |value| Value::from(value).to_string() };
        Some(Call { tool: filled(tool, str::to_owned), input: filled(input, spell) })
    }

    /// How often the text of a request offers a skill. Its name alone proves nothing: Gemini lists folders.
    pub fn times_listed(&self, skill: &str, text: &str) -> usize {
        let [from, to] = &self.skill_list;
        let lists: String = text.split(from).skip(1).filter_map(|rest| rest.split(to).next()).collect();
        self.skill_entries.iter().map(|entry| lists.matches(&entry.replace("{name}", skill)).count()).sum()
    }

    pub(crate) fn depends_on_version(&self) -> bool {
        self.modes.iter().any(|(_, settings)| !settings.later_args.is_empty())
            || self.calls.iter().any(|(since, _)| *since > 0)
    }

    /// Completes the command, and returns the name and text of each file that it needs in the temp folder.
    pub(crate) fn prepare(
        &self,
        command: &mut Command,
        occasion: &Occasion,
        args: &[&str],
        prompt: &str,
    ) -> Vec<(&str, String)> {
        let mut files = Vec::new();
        command.args(&self.args).args(args);
        for (_, settings) in self.modes.iter().filter(|(mode, _)| occasion.modes.contains(mode)) {
            let later = settings.later_args.iter().filter(|(since, _)| *since <= self.major);
            let words = settings.args.iter().chain(later.flat_map(|(_, words)| words));
            command.args(words.map(|word| occasion.fill(word)));
            command.envs(settings.env.iter().map(|(name, value)| (name, occasion.fill(value))));
            files.extend(settings.files.iter().map(|(name, text)| (name.as_str(), occasion.fill(text))));
        }
        command.args(self.prompt.iter().map(|word| word.replace("{prompt}", prompt)));
        files
    }
}
