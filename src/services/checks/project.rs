//! The nodes in which a project names commands for its checks, and the trust that those need.

use camino::{Utf8Path, Utf8PathBuf};
use globset::{GlobBuilder, GlobSet};

use crate::base::diagnostic::{Diagnostic, Failure, Result, SourceText};
use crate::base::digest::{self, Comparison, Digest};
use crate::base::machine::Machine;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::{codes, git, limits, paths};
use crate::engine::source::git::trust;
use crate::engine::state::{Grant, Store, Trust};
use crate::engine::workspace::edits::Edits;
use crate::syntax::kdl::{self, Node, NodeEntry, Spec};

/// The nearest folder with a `ctrl.kdl`, or else the top of the checkout.
pub(crate) fn root(start: &Utf8Path) -> Result<&Utf8Path> {
    let top = git::root_of(start).ok_or_else(|| {
        Diagnostic::error(codes::GIT, format!("{start} is not in a git repository"))
            .hint("run this in a project's checkout")
    })?;
    Ok(super::signs::upward(start, top).find(|folder| folder.join(PROJECT_MANIFEST).exists()).unwrap_or(top))
}

/// `base`, or else the main branch, and the commit at which HEAD left it.
pub(crate) fn fork<'a>(
    machine: &Machine,
    root: &Utf8Path,
    base: Option<&'a str>,
) -> Result<(&'a str, String)> {
    const USUAL: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];
    let names = base.map_or(USUAL.to_vec(), |base| vec![base]);
    let fork = |name| {
        Some((name, git::output(machine, root, &["merge-base", "--end-of-options", name, "HEAD"]).ok()?))
    };
    names.iter().copied().find_map(fork).ok_or_else(|| {
        Diagnostic::error(codes::QUALITY_BASE, format!("HEAD shares no commit with {}", names.join(", ")))
            .hint("pass --base REF or --all; in a shallow clone, fetch the history first")
    })
}

/// The text of a KDL file, if there is one.
pub(crate) fn read(path: &Utf8Path, name: &str) -> Result<Option<SourceText>> {
    let source = |bytes| Ok(SourceText::new(path, name, paths::decode(bytes, name)?));
    paths::read_limited(path, limits::MANIFEST_BYTES)?.map(source).transpose()
}

/// The children of the nodes in one of the user's own files of settings, given by its usual path in the home.
pub(crate) fn user_settings(machine: &Machine, file: &str, spec: Spec) -> Result<Vec<Node>, Failure> {
    let path = machine.in_home(file);
    let mut problems = Vec::new();
    let nodes = read(&path, &machine.abbreviate(&path))?.map(|file| kdl::parse(file, &[spec], &mut problems));
    Failure::check(problems)?;
    Ok(nodes.into_iter().flatten().flat_map(|node| node.children).collect())
}

pub(crate) fn bad_value(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::MANIFEST_VALUE, message)
}

/// The folder that a node's `in=` names.
pub(crate) fn folder(node: &Node, root: &Utf8Path) -> Result<Utf8PathBuf> {
    let folder = paths::resolve(&root.join(node.text("in").unwrap_or_default()))?;
    if !paths::is_within(&folder, root) {
        return Err(bad_value("`in=` leads out of the project").at(&node.origin));
    }
    Ok(folder)
}

pub(crate) fn number(node: &Node, name: &str) -> Option<f64> {
    node.prop(name)?.value.as_f64()
}

pub(crate) fn seconds(seconds: f64) -> std::time::Duration {
    std::time::Duration::try_from_secs_f64(seconds).unwrap_or(std::time::Duration::MAX)
}

/// Patterns for paths from the root.
#[derive(Default)]
pub(crate) struct Globs(GlobSet);

impl Globs {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let glob = |pattern: &str| {
            GlobBuilder::new(pattern.trim_start_matches("./").trim_matches('/'))
                .literal_separator(true)
                .build()
        };
        let globs: Result<Vec<_>, _> = patterns.into_iter().map(glob).collect();
        globs.and_then(GlobSet::new).map(Self).map_err(|error| bad_value(error.to_string()))
    }

    /// As [`Self::new`], and points at the entry that is wrong.
    pub fn check(entries: &[NodeEntry]) -> Result<()> {
        entries.iter().try_for_each(|entry| {
            Self::new([entry.text()]).map(drop).map_err(|error| error.at(&entry.origin))
        })
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }

    /// Whether one matches `path`, or a folder that holds it.
    pub fn covers(&self, path: &str) -> bool {
        Utf8Path::new(path).ancestors().any(|path| !path.as_str().is_empty() && self.0.is_match(path))
    }
}

/// Each word of a command, also inside a shell line, read as a path.
pub(crate) fn named<'a>(
    folder: &Utf8Path,
    words: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = Utf8PathBuf> {
    words
        .flat_map(move |word| trust::words(word).chain([word]))
        .map(|word| paths::normalize(&folder.join(word)))
}

/// Covers a node and each file of the project that its command names.
/// Its report and what git ignores are left out, since running the command may change those.
pub(crate) fn grant<'a>(
    machine: &Machine,
    root: &Utf8Path,
    what: String,
    node: &Node,
    words: impl Iterator<Item = &'a str>,
) -> Result<Grant> {
    let folder = folder(node, root)?;
    let report = node.text("report").map(|file| paths::normalize(&folder.join(file)));
    let files: Vec<_> =
        named(&folder, words).filter(|file| file.is_file() && Some(file) != report.as_ref()).collect();
    let names: Vec<_> = files.iter().filter_map(|file| paths::below(file, root)).collect();
    let ignored = git::ignored(machine, root, &names).unwrap_or_default();
    let mut parts = vec![digest::plain_text(node.written())];
    for name in names.into_iter().filter(|name| !ignored.iter().any(|ignored| ignored == name)) {
        let bytes = paths::read_limited(&root.join(name), limits::TEXT_BYTES)?.unwrap_or_default();
        parts.push(Comparison::Text.of_bytes(&bytes).to_string());
    }
    Ok(Grant { what, digest: Digest::of_parts(parts) })
}

/// Fails unless `ctrl trust` has been run in the project, and since these commands last changed.
pub(crate) fn require_trust(machine: &Machine, root: &Utf8Path, grants: &[Grant]) -> Result<()> {
    let message = match Trust::of_whole_project(&Store::of_project(machine, root))? {
        None => format!("{} is not trusted to run its commands", machine.abbreviate(root)),
        Some(trust) => match grants.iter().find(|grant| !trust.covers(grant)) {
            Some(grant) => format!("this is new or has changed since it was trusted: {}", grant.what),
            None => return Ok(()),
        },
    };
    Err(Diagnostic::error(codes::TRUST_NEEDED, message)
        .hint("run `ctrl trust`, or pass --allow-project-commands for one run"))
}

/// Writes a file of the project whole or not at all, and never through a link that leaves the project.
pub(crate) fn replace(machine: &Machine, root: &Utf8Path, name: &str, text: &str) -> Result<(), Failure> {
    let path = paths::resolve(&root.join(name))?;
    if !paths::is_within(&path, root) {
        return Err(
            Diagnostic::error(codes::PROJECT_OUTSIDE, format!("{name} leads out of the project")).into()
        );
    }
    let mut edits = Edits::default();
    edits.put(path, text, None);
    edits.write(machine.umask)
}
