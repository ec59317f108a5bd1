//! The `source` node: where a source comes from.

use std::fmt;

use camino::{Utf8Component, Utf8Path};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, paths};
use crate::syntax::kdl::{Node, Spec, Type};

pub(crate) const SPEC: Spec =
    Spec::new("source", r#"source "team" git="https://example.com/team/agents.git" ref="v2""#)
        .args(1, 1)
        .props(&[
            ("git", Type::Text),
            ("ref", Type::Text),
            ("path", Type::Text),
            ("min-age-days", Type::Number),
            ("accept-hidden", Type::Flag),
        ])
        .requires(&[&["git"]]);

const LONGEST_NAME: usize = 64;

/// A source's address as the manifest writes it, so that it is the same on every machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub git: String,
    /// A branch, tag or commit. Without one, the remote's default branch.
    pub reference: Option<String>,
    /// The folder of the repository that is the source.
    pub path: Option<String>,
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_plain && name != "root" && name.len() <= LONGEST_NAME {
        return Ok(());
    }
    Err(Diagnostic::error(codes::SOURCE_NAME, format!("{name:?} cannot be the name of a source"))
        .hint(format!("use up to {LONGEST_NAME} letters, digits, `-`, `_` and `.`; `root` is taken")))
}

/// Whether `url` is a local path. As in git, a colon before the first slash makes a URL, unless it follows a
/// drive letter.
fn is_path(url: &str) -> bool {
    url.find(':').is_none_or(|colon| url[..colon].contains('/') || Utf8Path::new(url).is_absolute())
}

pub(crate) fn is_local(url: &str) -> bool {
    is_path(url) || url.to_ascii_lowercase().starts_with("file:")
}

impl Address {
    pub fn of(node: &Node) -> Self {
        let text = |name| node.text(name).map(str::to_owned);
        Self { git: text("git").unwrap_or_default(), reference: text("ref"), path: text("path") }
    }

    pub fn of_url(url: &str) -> Self {
        Self { git: url.to_owned(), reference: None, path: None }
    }

    /// Refuses what git would take for an option, a pattern or a command.
    pub fn check(&self) -> Result<()> {
        let refused = |what: &str, text: &str, hint: &str| {
            Err(Diagnostic::error(codes::SOURCE_ADDRESS, format!("{text:?} is not {what}")).hint(hint))
        };
        let is_odd = |text: &str| text.is_empty() || text.starts_with('-') || text.contains(char::is_control);
        let host = self.git.split_once("://").map_or(&*self.git, |(_, rest)| rest);
        if is_odd(&self.git) || is_odd(host) || ["ext::", "fd::"].iter().any(|way| self.git.starts_with(way))
        {
            return refused("a git URL", &self.git, "give a URL or a path, as for `git clone`");
        }
        if let Some(name) = &self.reference
            && (is_odd(name)
                || name.contains("..")
                || name.contains([' ', ':', '*', '?', '[', '\\', '^', '~']))
        {
            return refused("a ref", name, "name a branch, a tag or a commit");
        }
        let leaves = |part| !matches!(part, Utf8Component::Normal(_) | Utf8Component::CurDir);
        match &self.path {
            Some(path) if is_odd(path) || Utf8Path::new(path).components().any(leaves) => refused(
                "a folder of the repository",
                path,
                "write it from the repository's top, without `..`",
            ),
            _ => Ok(()),
        }
    }

    /// The URL for git. A path is relative to `folder`.
    pub fn url(&self, machine: &Machine, folder: &Utf8Path) -> String {
        match is_path(&self.git) {
            true => paths::normalize(&folder.join(machine.expand(&self.git))).into(),
            false => self.git.clone(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.git)?;
        self.reference.iter().try_for_each(|name| write!(f, " at {name}"))?;
        self.path.iter().try_for_each(|path| write!(f, ", folder {path}"))
    }
}
