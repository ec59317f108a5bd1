//! What a project's own files say of its package managers. It is the same on every machine.

use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};

use super::KnownVersion;
use super::target::{self, lookup};
use super::tools::{TOOLS, Tool};
use super::version::Versions;
use crate::base::git;
use crate::syntax::document::{Format, Value};

/// How much of a file to read: enough for a file of versions, and for the heading of a lock file.
const START_BYTES: u64 = 16 * 1024;

const PYTHON_SIGNS: &[&str] =
    &["pyproject.toml", "uv.toml", "uv.lock", "requirements.txt", "setup.py", ".python-version"];

/// Finds the range that a file gives for a tool.
enum Finder {
    /// At this key, in which `*` is the tool.
    Key(Format, &'static [&'static str]),
    Value(Format, fn(&Value, &str) -> Option<String>),
    Text(fn(&str, &str) -> Option<String>),
}

/// The tool, or `*` for all; the file; and where in it. What is most exact comes first.
const DECLARATIONS: &[(&str, &str, Finder)] = &[
    ("yarn", ".yarnrc.yml", Finder::Value(Format::Yaml, yarn_path)),
    ("*", "package.json", Finder::Value(Format::Json, package_manager)),
    ("*", "package.json", Finder::Key(Format::Json, &["volta", "*"])),
    ("uv", "uv.toml", Finder::Key(Format::Toml, &["required-version"])),
    ("uv", "pyproject.toml", Finder::Key(Format::Toml, &["tool", "uv", "required-version"])),
    ("*", "mise.toml", Finder::Key(Format::Toml, &["tools", "*"])),
    ("*", ".mise.toml", Finder::Key(Format::Toml, &["tools", "*"])),
    ("*", ".tool-versions", Finder::Text(tool_versions)),
    ("bun", ".bun-version", Finder::Text(|text, _| Some(text.trim().to_owned()))),
    ("pnpm", "pnpm-lock.yaml", Finder::Text(pnpm_lock)),
    ("yarn", "yarn.lock", Finder::Text(yarn_lock)),
    ("*", "package.json", Finder::Key(Format::Json, &["engines", "*"])),
];

pub(crate) struct Project<'a> {
    pub root: &'a Utf8Path,
    /// Whether git ignores a file, which other clones then lack.
    pub is_private: &'a dyn Fn(&Utf8Path) -> bool,
}

impl Project<'_> {
    /// Its folder and those above it, as far as the top of the checkout.
    fn folders(&self) -> impl Iterator<Item = &Utf8Path> {
        let top = git::root_of(self.root).unwrap_or(self.root);
        self.root.ancestors().take_while(move |folder| folder.starts_with(top))
    }

    pub(super) fn file(&self, folder: &Utf8Path, name: &str) -> Option<Utf8PathBuf> {
        Some(folder.join(name)).filter(|path| path.is_file() && !(self.is_private)(path))
    }

    /// The versions of a tool that it allows.
    pub fn declares(&self, tool: &Tool) -> Option<KnownVersion> {
        let rows = || DECLARATIONS.iter().filter(|(whose, ..)| ["*", tool.name].contains(whose));
        let mut places = self.folders().flat_map(|folder| rows().map(move |row| (folder, row)));
        places.find_map(|(folder, (_, name, finder))| {
            let Some(range) = finder.find(&self.file(folder, name)?, tool.name) else {
                return Some(KnownVersion {
                    versions: None,
                    subject: format!("{} ({name} cannot be read)", tool.name),
                });
            };
            // What follows `+` is a checksum.
            let range = range?.split('+').next()?.trim().to_owned();
            let versions = Some(Versions::parse(&range)?);
            Some(KnownVersion {
                versions,
                subject: format!("{} {} ({name})", tool.name, range.escape_debug()),
            })
        })
    }

    /// The tool that it says it is installed with.
    pub fn manager(&self) -> Option<&'static Tool> {
        self.folders().find_map(|folder| {
            let package = target::read(&self.file(folder, "package.json")?, Format::Json)?;
            let (name, _) = managers(&package).next()?;
            TOOLS.iter().find(|tool| tool.name == name)
        })
    }

    pub(super) fn has_python(&self) -> bool {
        PYTHON_SIGNS.iter().any(|name| self.file(self.root, name).is_some())
    }
}

impl Finder {
    /// The range that the file gives for `tool`, if any. The outer `None` means that it cannot be read.
    fn find(&self, path: &Utf8Path, tool: &str) -> Option<Option<String>> {
        Some(match self {
            Self::Key(format, key) => {
                let key: Vec<_> = key.iter().map(|name| name.replace('*', tool)).collect();
                // mise also takes a table, or a list whose first member is the one in use.
                lookup(&target::read(path, *format)?, &key)
                    .and_then(|value| value.get(0).or(value.get("version")).unwrap_or(value).as_str())
                    .map(str::to_owned)
            }
            Self::Value(format, find) => find(&target::read(path, *format)?, tool),
            Self::Text(find) => {
                let mut start = Vec::new();
                fs_err::File::open(path).ok()?.take(START_BYTES).read_to_end(&mut start).ok()?;
                find(String::from_utf8_lossy(&start).trim_start_matches('\u{feff}'), tool)
            }
        })
    }
}

/// Names and ranges, from `packageManager` and then from `devEngines`.
fn managers(package: &Value) -> impl Iterator<Item = (&str, &str)> {
    let named = package["packageManager"].as_str().map(|text| text.split_once('@').unwrap_or((text, "")));
    let engines = &package["devEngines"]["packageManager"];
    let engines = engines.as_array().map_or(std::slice::from_ref(engines), Vec::as_slice).iter();
    let engines = engines
        .filter_map(|engine| Some((engine["name"].as_str()?, engine["version"].as_str().unwrap_or(""))));
    named.into_iter().chain(engines)
}

fn package_manager(package: &Value, tool: &str) -> Option<String> {
    managers(package).find(|(name, _)| *name == tool).map(|(_, range)| range.to_owned())
}

/// The version in Yarn's path, as in `.yarn/releases/yarn-4.9.4.cjs`.
fn yarn_path(settings: &Value, _: &str) -> Option<String> {
    let (_, name) = settings["yarnPath"].as_str()?.rsplit_once("yarn-")?;
    Some(name.rsplit_once('.')?.0.to_owned())
}

fn tool_versions(text: &str, tool: &str) -> Option<String> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next() == Some(tool)).then(|| words.next())?.map(str::to_owned))
}

fn number_after(text: &str, label: &str) -> Option<f64> {
    let value = text.lines().find_map(|line| line.trim().strip_prefix(label))?;
    value.trim_matches([' ', '\'', '"']).parse().ok()
}

/// The pnpm versions that a lock file implies. Format 9 came with pnpm 9, and tells nothing of later ones.
fn pnpm_lock(text: &str, _: &str) -> Option<String> {
    (number_after(text, "lockfileVersion:")? < 9.0).then(|| "<9".to_owned())
}

/// The Yarn versions that a lock file implies. Format 8 came with Yarn 4.
fn yarn_lock(text: &str, _: &str) -> Option<String> {
    match text.split_once("__metadata:") {
        Some((_, metadata)) => (number_after(metadata, "version:")? < 8.0).then(|| ">=2 <4".to_owned()),
        None => text.contains("# yarn lockfile v1").then(|| "1".to_owned()),
    }
}
