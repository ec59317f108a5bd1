//! How to start each client with no person at it, read from `clients/headless/`.

use std::process::Command;

use include_dir::{Dir, include_dir};
use kdl::{KdlDocument, KdlNode};

use super::wire::{Call, PROTOCOLS, Protocol};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/clients/headless");

/// A way of running a client. One that needs nothing for a mode leaves it out of its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It talks to the scripted model, with a dummy key.
    StandIn,
    /// It runs tools without asking.
    Approved,
    /// It trusts the folder, and the hooks that it finds.
    Trusted,
    NoHooks,
    NoMcp,
}

const MODES: [(&str, Mode); 5] = [
    ("stand-in", Mode::StandIn),
    ("approved", Mode::Approved),
    ("trusted", Mode::Trusted),
    ("no-hooks", Mode::NoHooks),
    ("no-mcp", Mode::NoMcp),
];

pub struct Headless {
    pub name: &'static str,
    pub program: String,
    /// The children of `copy`: the configuration that the client reads.
    pub copy: Vec<KdlNode>,
    pub(super) protocol: &'static Protocol,
    args: Vec<String>,
    prompt: Vec<String>,
    modes: Vec<(Mode, KdlNode)>,
    /// The shell tool's name, and its input with a place for the command.
    shell: [String; 2],
    skill_entries: Vec<String>,
}

impl Headless {
    /// The clients that can be run.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FILES
            .files()
            .filter_map(|file| file.path().file_stem()?.to_str())
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = Self::names().find(|known| *known == name)?;
        let document =
            KdlDocument::parse_v2(FILES.get_file(format!("{name}.kdl"))?.contents_utf8()?).ok()?;
        let words = |node: &str| document.get(node).map(arguments);
        let mode = |node: &KdlNode| {
            let name = arguments(node).pop()?;
            Some((
                MODES.iter().find(|(known, _)| *known == name)?.1,
                node.clone(),
            ))
        };
        let modes = document
            .nodes()
            .iter()
            .filter(|node| node.name().value() == "mode");
        let (command, protocol) = (words("command")?, words("protocol")?.pop()?);
        let (program, args) = command.split_first()?;
        Some(Self {
            name,
            program: program.clone(),
            copy: document.get("copy")?.iter_children().cloned().collect(),
            protocol: PROTOCOLS.iter().find(|known| known.name == protocol)?,
            args: args.to_vec(),
            prompt: words("prompt")?,
            modes: modes.map(mode).collect::<Option<_>>()?,
            shell: words("shell")?.try_into().ok()?,
            skill_entries: words("lists-skill")?,
        })
    }

    pub fn has(&self, mode: Mode) -> bool {
        self.modes.iter().any(|(known, _)| *known == mode)
    }

    /// The call that makes this client run a shell command.
    pub fn shell(&self, command: &str) -> Call {
        let [tool, input] = &self.shell;
        let quoted = serde_json::Value::from(command).to_string();
        Call {
            tool: tool.clone(),
            input: input.replace("{command}", &quoted),
        }
    }

    /// How often the text of a request offers a skill. Its name alone proves nothing: Gemini lists folders.
    pub fn times_listed(&self, skill: &str, text: &str) -> usize {
        self.skill_entries
            .iter()
            .map(|entry| text.matches(&entry.replace("{name}", skill)).count())
            .sum()
    }

    pub(super) fn prepare(&self, command: &mut Command, modes: &[Mode], url: &str, prompt: &str) {
        command.args(&self.args);
        let chosen = self.modes.iter().filter(|(mode, _)| modes.contains(mode));
        for setting in chosen.flat_map(|(_, node)| node.iter_children()) {
            let words: Vec<_> = arguments(setting)
                .iter()
                .map(|word| word.replace("{url}", url))
                .collect();
            match (setting.name().value(), words.as_slice()) {
                ("env", [name, value]) => command.env(name, value),
                _ => command.args(words),
            };
        }
        command.args(
            self.prompt
                .iter()
                .map(|word| word.replace("{prompt}", prompt)),
        );
    }
}

pub fn arguments(node: &KdlNode) -> Vec<String> {
    node.entries()
        .iter()
        .filter_map(|entry| entry.value().as_string())
        .map(str::to_owned)
        .collect()
}
