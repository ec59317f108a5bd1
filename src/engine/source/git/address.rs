//! The `source` node: where a source comes from.

use std::collections::BTreeSet;
use std::fmt;

use camino::{Utf8Component, Utf8Path};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, paths};
use crate::syntax::kdl::{MANY, Node, Spec, Type};

pub(crate) const SPEC: Spec =
    Spec::new("source", r#"source "team" git="https://example.com/team/agents.git" ref="v2""#)
        .args(1, 1)
        .props(&[
            ("git", Type::Text),
            ("ref", Type::Text),
            ("version", Type::Text),
            ("path", Type::Text),
            ("min-age-days", Type::Number),
            ("accept-hidden", Type::Flag),
        ])
        .requires(&[&["git"]])
        .children(&[ONLY]);

pub(crate) const ONLY: Spec = Spec::new("only", r#"only "skills/tdd" "LICENSE""#).args(1, MANY);

const LONGEST_NAME: usize = 64;

/// A source's address as the manifest writes it, so that it is the same on every machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Address {
    pub git: String,
    /// A branch, tag or commit. Without one, the remote's default branch.
    pub reference: Option<String>,
    /// A range of versions, in place of a ref. The highest tag in it is taken.
    pub version: Option<String>,
    /// The folder of the repository that is the source.
    pub path: Option<String>,
    /// The files and folders of the source that are fetched, sorted. Without any, all are.
    pub only: Vec<String>,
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
        let only: BTreeSet<_> = node.children.iter().flat_map(Node::texts).map(str::to_owned).collect();
        Self {
            git: text("git").unwrap_or_default(),
            reference: text("ref"),
            version: text("version"),
            path: text("path"),
            only: only.into_iter().collect(),
        }
    }

    pub fn of_url(url: &str) -> Self {
        Self { git: url.to_owned(), ..Self::default() }
    }

    /// Whether the two follow the same commits, whichever of their files they take.
    pub fn follows_as(&self, other: &Self) -> bool {
        *self == Self { only: self.only.clone(), ..other.clone() }
    }

    /// Whether the two name one repository, with or without `.git` at the end.
    pub fn shares_repository(&self, other: &Self) -> bool {
        let [own, its] =
            [self, other].map(|address| address.git.trim_end_matches('/').trim_end_matches(".git"));
        own == its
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
        if let Some(range) = &self.version {
            if self.reference.is_some() {
                return refused("a version to follow beside a ref", range, "give `ref` or `version`");
            } else if super::versions::range(range).is_none() {
                return refused("a range of versions", range, "write one such as ^6, ~1.2 or >=2 <4");
            }
        }
        let leaves = |part: Utf8Component| !matches!(part, Utf8Component::Normal(_) | Utf8Component::CurDir);
        let is_unusable = |path: &&String| is_odd(path) || Utf8Path::new(path).components().any(leaves);
        match self.path.iter().chain(&self.only).find(is_unusable) {
            Some(path) => refused(
                "a folder of the repository",
                path,
                "write it from the repository's top, without `..`",
            ),
            None => Ok(()),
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
        self.reference.iter().chain(&self.version).try_for_each(|name| write!(f, " at {name}"))?;
        self.path.iter().try_for_each(|path| write!(f, ", folder {path}"))
    }
}
