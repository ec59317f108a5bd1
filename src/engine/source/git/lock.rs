//! `sources.lock`. It is TOML with a table for each source, in name order, so that changes to two
//! sources are never on neighbouring lines and git merges them.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use serde::Deserialize;
use toml_edit::{Key, Value};

use super::Address;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::Digest;
use crate::base::scope::{PROJECT_STATE, Scope};
use crate::base::{codes, limits, paths};
use crate::engine::state::Revision;
use crate::syntax::document::{Document, Format};

/// Version 2 adds `version`, `tag`, `only` and `left-out` to a source. A lock without those stays at 1.
const VERSION: u64 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) struct Lock {
    #[serde(default, rename = "source")]
    pub sources: BTreeMap<String, Locked>,
    /// For each patched skill and heading, the hash of the text that the patch takes away.
    #[serde(default, rename = "patch")]
    pub patches: BTreeMap<String, BTreeMap<String, Digest>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct Locked {
    pub git: String,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub version: Option<String>,
    /// The tag that `version` led to.
    pub tag: Option<String>,
    pub path: Option<String>,
    #[serde(default)]
    pub only: Vec<String>,
    /// The submodules and LFS files that could not be fetched, and that the hash does not cover.
    #[serde(default, rename = "left-out")]
    pub left_out: Vec<String>,
    pub commit: String,
    pub hash: Digest,
    /// In a project, the hooks and servers that someone has trusted. Output must not depend on who applies.
    #[serde(default)]
    pub trusted: BTreeSet<Digest>,
    /// The revision that `trusted` is about, while an update waits for trust.
    #[serde(rename = "trusted-at")]
    pub trusted_at: Option<Revision>,
}

/// Where an address has led.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pin {
    pub commit: String,
    pub tag: Option<String>,
}

pub(super) fn is_commit(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Locked {
    pub fn new(address: Address, Pin { commit, tag }: Pin, hash: Digest) -> Self {
        let Address { git, reference, version, path, only } = address;
        let (left_out, trusted, trusted_at) = Default::default();
        Self { git, reference, version, tag, path, only, left_out, commit, hash, trusted, trusted_at }
    }

    pub fn pin(&self) -> Pin {
        Pin { commit: self.commit.clone(), tag: self.tag.clone() }
    }

    /// The tag or ref that it was locked at.
    pub fn label(&self) -> Option<&str> {
        self.tag.as_deref().or(self.reference.as_deref())
    }

    pub fn revision(&self) -> Revision {
        Revision { commit: self.commit.clone(), hash: self.hash }
    }

    pub fn address(&self) -> Address {
        let Self { git, reference, version, path, only, .. } = self.clone();
        Address { git, reference, version, path, only }
    }
}

impl Lock {
    pub const NAME: &str = "sources.lock";

    pub fn path(scope: &Scope) -> Utf8PathBuf {
        scope.root.join(if scope.is_project { PROJECT_STATE } else { "state" }).join(Self::NAME)
    }

    /// Loads the lock. An absent one is empty. An unreadable one is an error, and never a reason to resolve again.
    pub fn load(scope: &Scope) -> Result<Self> {
        let path = Self::path(scope);
        scope.confine(&paths::resolve(&path)?, &path)?;
        Self::of_bytes(paths::read_limited(&path, limits::TEXT_BYTES)?, scope)
    }

    /// As [`Self::load`], for the file's bytes if it exists.
    pub fn of_bytes(bytes: Option<Vec<u8>>, scope: &Scope) -> Result<Self> {
        let name = scope.display_source(&Self::path(scope));
        let Some(bytes) = bytes else { return Ok(Self::default()) };
        Self::parse(&paths::decode(bytes, &name)?, &name)
    }

    fn parse(text: &str, name: &str) -> Result<Self> {
        let unreadable = |cause: String| {
            Diagnostic::error(codes::LOCK_UNREADABLE, format!("{name} cannot be read: {cause}"))
                .hint("fix it, or restore it from git; ctrl fetches nothing until then")
        };
        if let Some(at) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
            return Err(unreadable(format!("line {} starts a merge conflict", at + 1))
                .hint("keep one table for each source, and remove the markers"));
        }
        let document = Document::parse(Format::Toml, text).map_err(|error| unreadable(error.to_string()))?;
        match document.value()["version"].as_u64() {
            None => return Err(unreadable("it has no `version`".to_owned())),
            Some(found) if found > VERSION => {
                let message =
                    format!("{name} has format version {found}, and this ctrl reads up to {VERSION}");
                return Err(Diagnostic::error(codes::STATE_NEWER_VERSION, message).hint("upgrade ctrl"));
            }
            Some(_) => {}
        }
        let lock = Self::deserialize(document.value()).map_err(|error| unreadable(error.to_string()))?;
        let is_sound = |locked: &Locked| {
            is_commit(&locked.commit) && locked.trusted_at.iter().all(|earlier| is_commit(&earlier.commit))
        };
        match lock.sources.iter().find(|(_, locked)| !is_sound(locked)) {
            Some((source, _)) => Err(unreadable(format!("the commit of `{source}` is not a full hash"))),
            None => Ok(lock),
        }
    }

    pub fn text(&self) -> String {
        let line = |key: &str, value: &str| format!("{} = {}\n", Key::new(key), Value::from(value));
        let list = |key: &str, values: &[String]| {
            let values: String =
                values.iter().map(|value| format!("    {},\n", Value::from(value))).collect();
            (!values.is_empty()).then(|| format!("{key} = [\n{values}]\n"))
        };
        let is_plain = |locked: &Locked| {
            locked.version.is_none() && locked.only.is_empty() && locked.left_out.is_empty()
        };
        let version = if self.sources.values().all(is_plain) { 1 } else { VERSION };
        let mut text =
            format!("# Written by ctrl. Commit it; `ctrl update` moves it.\nversion = {version}\n");
        for (name, locked) in &self.sources {
            text += &format!("\n[source.{}]\n{}", Key::new(name), line("git", &locked.git));
            text.extend(locked.reference.iter().map(|name| line("ref", name)));
            text.extend(locked.version.iter().map(|range| line("version", range)));
            text.extend(locked.tag.iter().map(|tag| line("tag", tag)));
            text.extend(locked.path.iter().map(|path| line("path", path)));
            text.extend(list("only", &locked.only).into_iter().chain(list("left-out", &locked.left_out)));
            text.extend([line("commit", &locked.commit), line("hash", &locked.hash.to_string())]);
            if let Some(Revision { commit, hash }) = &locked.trusted_at {
                text += &format!("trusted-at = {{ commit = \"{commit}\", hash = \"{hash}\" }}\n");
            }
            text.extend(list("trusted", &locked.trusted.iter().map(Digest::to_string).collect::<Vec<_>>()));
        }
        for (skill, sections) in self.patches.iter().filter(|(_, sections)| !sections.is_empty()) {
            text += &format!("\n[patch.{}]\n", Key::new(skill));
            text.extend(sections.iter().map(|(heading, hash)| line(heading, &hash.to_string())));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("../../../../tests/cases/fleet/version-1.lock");

    #[test]
    fn version_1_is_read_however_it_was_saved_and_written_back_the_same() {
        for saved in [VERSION_1.to_owned(), format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n").trim_end())]
        {
            let lock = Lock::parse(&saved, "lock").unwrap();
            assert_eq!(lock.sources["team"].reference.as_deref(), Some("v2"));
            assert_eq!(lock.text(), VERSION_1);
        }
    }
}
