//! One file of one tool as it is on disk, and how a pin in it would fare.

use camino::{Utf8Path, Utf8PathBuf};

use super::spelling::Age;
use super::tools::{ConfigLocation, File, Key, Tool};
use super::version::{Version, Versions};
use crate::base::conditions::Conditions;
use crate::base::{limits, paths};
use crate::syntax::document::{Document, Format, Value};

const PYPI: &str = "https://pypi.org/simple";

pub(crate) struct PinTarget {
    pub(super) tool: &'static Tool,
    pub(super) file: &'static File,
    pub path: Utf8PathBuf,
    /// `Null` if the file is absent or cannot be read, which the planner reports.
    document: Value,
}

/// What some versions of a tool make of a pin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Breaks,
    SomeBreak,
    Ignored,
    SomeIgnore,
    Holds,
}

/// Parses a settings file. `Null` if it is absent, and `None` if it cannot be read.
pub(super) fn read(path: &Utf8Path, format: Format) -> Option<Value> {
    let Some(bytes) = paths::read_limited(path, limits::TEXT_BYTES).ok()? else { return Some(Value::Null) };
    Some(Document::parse(format, &String::from_utf8_lossy(&bytes)).ok()?.value().clone())
}

pub(super) fn lookup<'v>(value: &'v Value, key: &[impl AsRef<str>]) -> Option<&'v Value> {
    key.iter().try_fold(value, |value, name| value.get(name.as_ref()))
}

impl Tool {
    pub fn targets_at_home(&'static self, conditions: &Conditions) -> Vec<PinTarget> {
        let target = |file: &'static File| {
            let ConfigLocation::Home { usual, moved_by } = file.place else { return None };
            let moved = moved_by
                .iter()
                .find_map(|(variable, inside)| Some(paths::join(&conditions.folder_var(variable)?, inside)));
            Some(self.target(file, moved.unwrap_or_else(|| self.usual_file(usual, conditions))))
        };
        self.files.iter().filter_map(target).collect()
    }

    pub fn target_in_project(&'static self, root: &Utf8Path) -> Option<PinTarget> {
        let places = || {
            self.files.iter().filter_map(|file| match file.place {
                ConfigLocation::Project(name) => Some((file, root.join(name))),
                ConfigLocation::Home { .. } => None,
            })
        };
        let (file, path) = places().find(|(_, path)| path.exists()).or_else(|| places().next())?;
        Some(self.target(file, path))
    }

    pub(super) fn target(&'static self, file: &'static File, path: Utf8PathBuf) -> PinTarget {
        PinTarget { tool: self, file, document: read(&path, file.format).unwrap_or_default(), path }
    }

    fn usual_file(&self, [linux, macos, windows]: [&str; 3], conditions: &Conditions) -> Utf8PathBuf {
        match conditions.machine.os {
            // There pip prefers a folder in the Library if that exists, and ignores XDG_CONFIG_HOME.
            "macos" if self.name == "pip" => {
                let folder = conditions.machine.home.join("Library/Application Support/pip");
                if conditions.has_path(&folder) {
                    folder.join("pip.conf")
                } else {
                    conditions.machine.home.join(macos)
                }
            }
            "macos" => conditions.in_home(macos),
            "windows" => conditions.in_home(windows),
            _ => conditions.in_home(linux),
        }
    }
}

impl PinTarget {
    pub(super) fn key(&self, key: Key) -> Vec<String> {
        self.file.table.iter().chain(key).map(ToString::to_string).collect()
    }

    pub(super) fn get(&self, key: Key) -> Option<&Value> {
        lookup(&self.document, &self.key(key))
    }

    pub(super) fn age(&self, reader: Version) -> Option<Age> {
        self.tool.spelling.read(self.get(self.file.key)?, reader)
    }

    /// Whether the file holds an age. A fixed date is none, and old versions read that too.
    pub fn is_pinned(&self) -> bool {
        matches!(self.age(Versions::NEWEST.least), Some(Age::Seconds(_)))
    }

    /// Whether the tool finds settings here, even empty ones. A pyproject.toml needs a `[tool.uv]` for that.
    pub(super) fn is_present(&self) -> bool {
        self.get(&[]).is_some() && self.path.exists()
    }

    /// The tool's own keys, at their top level.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.get(&[])
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|table| table.keys().map(String::as_str))
    }

    /// Whether the tool would have no settings here, but for a pin and its exemptions.
    pub(super) fn has_only_a_pin(&self) -> bool {
        self.keys().all(|key| [self.file.key, self.file.exemptions_key].contains(&[key].as_slice()))
    }

    pub fn is_read_by(&self, versions: Versions) -> bool {
        versions.overlap(self.file.readers)
    }

    pub fn fit(&self, versions: Versions) -> Fit {
        let is_harmless = self.file.harmless_with.is_some_and(|key| self.document.get(key).is_some());
        let is_too_old = versions.below <= self.tool.since;
        match versions.overlap(self.file.breaks) && !is_harmless {
            true if is_too_old => Fit::Breaks,
            true => Fit::SomeBreak,
            false if is_too_old => Fit::Ignored,
            false if versions.least < self.tool.since => Fit::SomeIgnore,
            false => Fit::Holds,
        }
    }

    /// Whether any version fails on a pin here.
    pub fn is_fragile(&self) -> bool {
        self.file.breaks != Versions::NONE
    }

    /// The key that names an index other than PyPI. Its value may hold a password, and is never shown.
    pub fn custom_index(&self) -> Option<String> {
        let key = self.tool.index_keys.iter().find(|key| self.get(key).is_some_and(is_custom_index))?;
        Some(self.key(key).join("."))
    }
}

pub(super) fn is_custom_index(value: &Value) -> bool {
    match value {
        // uv lets a name go before each address: `corp=https://…`.
        Value::String(addresses) => addresses.split_whitespace().any(|address| {
            address.split_once('=').map_or(address, |(_, address)| address).trim_end_matches('/') != PYPI
        }),
        Value::Array(indexes) => indexes.iter().any(is_custom_index),
        // The pin does not reach an index that has a cutoff of its own.
        Value::Object(index) => {
            !index.contains_key("exclude-newer") && index.get("url").is_some_and(is_custom_index)
        }
        _ => false,
    }
}
