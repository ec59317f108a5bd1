//! The formats, their file names and their limits.

use std::sync::Arc;

use super::syntax::Syntax;
use super::{Error, Value, ini, json, toml, yaml};

/// Below the parsers' own limits, and serde_json's, so that any value read here fits in a stored record.
pub(super) const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Format {
    Json,
    Toml,
    Yaml,
    Ini,
}

/// What follows the last dot of a file name, or the whole of a name that has no dot.
const ENDINGS: [(Format, &[&str]); 4] = [
    (
        Format::Json,
        &["json", "jsonc", "code-workspace", "code-snippets", "sublime-settings", "babelrc", "swcrc"],
    ),
    (Format::Toml, &["toml", "pipfile"]),
    (Format::Yaml, &["yaml", "yml", "condarc", "clang-format", "clang-tidy", "clangd", "yamllint"]),
    (
        Format::Ini,
        &[
            "ini",
            "cfg",
            "conf",
            "npmrc",
            "gitconfig",
            "gitmodules",
            "editorconfig",
            "pypirc",
            "pylintrc",
            "flake8",
        ],
    ),
];

impl Format {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Toml => "toml",
            Self::Yaml => "yaml",
            Self::Ini => "ini",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let mut formats = ENDINGS.into_iter().map(|(format, _)| format);
        formats.find(|format| format.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn from_file_name(name: &str) -> Option<Self> {
        let ending = super::text::ending(name);
        let found = ENDINGS.iter().find(|(_, endings)| endings.contains(&ending.as_str()));
        found.map(|&(format, _)| format)
    }

    /// The value as it will read back once written at `key`, or why the format cannot hold it there.
    pub(crate) fn as_stored(self, key: &[String], value: &Value) -> Result<Value, Error> {
        match self {
            Self::Json | Self::Yaml => Ok(value.clone()),
            Self::Toml => toml::as_stored(key, value),
            Self::Ini => ini::as_stored(key, value),
        }
    }

    /// As `as_stored`, for one member of the list at `key`.
    pub(crate) fn member_as_stored(self, key: &[String], member: &Value) -> Result<Value, Error> {
        Ok(match self.as_stored(key, &Value::Array(vec![member.clone()]))? {
            Value::Array(mut members) => members.swap_remove(0),
            single => single,
        })
    }

    pub(super) fn check_size(self, text: &str) -> Result<(), Error> {
        let mebibytes = if self == Self::Json { 64 } else { 8 };
        if text.len() > mebibytes << 20 {
            let name = self.name().to_uppercase();
            return Err(Error::new(format!("the file is over the limit of {mebibytes} MiB for {name}")));
        }
        Ok(())
    }

    pub(super) fn read(self, text: &str) -> Result<(Value, Arc<dyn Syntax>), Error> {
        self.check_size(text)?;
        match self {
            Self::Json => json::read(text),
            Self::Toml => toml::read(text),
            Self::Yaml => yaml::read(text),
            Self::Ini => ini::read(text),
        }
    }
}
