//! How to start each client with no person at it, read from `clients/headless/`.

use std::process::Command;

use include_dir::{Dir, include_dir};
use kdl::{KdlDocument, KdlNode};

use super::wire::{PROTOCOLS, Protocol};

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
    document: KdlDocument,
    pub(super) protocol: &'static Protocol,
    args: Vec<String>,
    prompt: Vec<String>,
    modes: Vec<(Mode, KdlNode)>,
    /// The ways in which an entry in the list of skills may begin.
    skill_entries: Vec<String>,
    /// The words before and after that list.
    skill_list: [String; 2],
}

impl Headless {
    /// The clients that can be run.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FILES.files().filter_map(|file| file.path().file_stem()?.to_str())
    }

    /// The text of a client's file.
    pub fn text(name: &str) -> Option<&'static str> {
        FILES.get_file(format!("{name}.kdl"))?.contents_utf8()
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = Self::names().find(|known| *known == name)?;
        let document = KdlDocument::parse_v2(Self::text(name)?).ok()?;
        let words = |node: &str| document.get(node).map(arguments);
        let skill_bound = |key| Some(document.get("lists-skill")?.get(key)?.as_string()?.to_owned());
        let mode = |node: &KdlNode| {
            let name = arguments(node).pop()?;
            Some((MODES.iter().find(|(known, _)| *known == name)?.1, node.clone()))
        };
        let modes = document.nodes().iter().filter(|node| node.name().value() == "mode");
        let (command, protocol) = (words("command")?, words("protocol")?.pop()?);
        let (program, args) = command.split_first()?;
        Some(Self {
            name,
            program: program.clone(),
            protocol: PROTOCOLS.iter().find(|known| known.name == protocol)?,
            args: args.to_vec(),
            prompt: words("prompt")?,
            modes: modes.map(mode).collect::<Option<_>>()?,
            skill_entries: words("lists-skill")?,
            skill_list: [skill_bound("from")?, skill_bound("to")?],
            document,
        })
    }

    pub fn has(&self, mode: Mode) -> bool {
        self.modes.iter().any(|(known, _)| *known == mode)
    }

    /// A top-level node of the client's file.
    pub fn node(&self, name: &str) -> Option<&KdlNode> {
        self.document.get(name)
    }

    /// How often the text of a request offers a skill. Its name alone proves nothing: Gemini lists folders.
    pub fn times_listed(&self, skill: &str, text: &str) -> usize {
        let [from, to] = &self.skill_list;
        let lists: String = text.split(from).skip(1).filter_map(|rest| rest.split(to).next()).collect();
        self.skill_entries.iter().map(|entry| lists.matches(&entry.replace("{name}", skill)).count()).sum()
    }

    pub(super) fn prepare(
        &self,
        command: &mut Command,
        modes: &[Mode],
        url: &str,
        args: &[&str],
        prompt: &str,
    ) {
        command.args(&self.args).args(args);
        let chosen = self.modes.iter().filter(|(mode, _)| modes.contains(mode));
        for setting in chosen.flat_map(|(_, node)| node.iter_children()) {
            let words: Vec<_> = arguments(setting).iter().map(|word| word.replace("{url}", url)).collect();
            match (setting.name().value(), words.as_slice()) {
                ("env", [name, value]) => command.env(name, value),
                _ => command.args(words),
            };
        }
        command.args(self.prompt.iter().map(|word| word.replace("{prompt}", prompt)));
    }
}

pub fn arguments(node: &KdlNode) -> Vec<String> {
    let unnamed = node.entries().iter().filter(|entry| entry.name().is_none());
    unnamed.filter_map(|entry| entry.value().as_string()).map(str::to_owned).collect()
}
