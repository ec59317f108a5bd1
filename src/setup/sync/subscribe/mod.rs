//! The manifest's lines for a source: what `ctrl add` writes, `ctrl update` moves and `ctrl remove` takes out.

mod add;
mod brought;
mod choice;
mod follow;
mod link;
mod removal;
mod remove;
mod update;

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

pub(crate) use add::{Subscription, Wish};
pub(crate) use brought::contents;
pub(crate) use link::of_typed;
pub(crate) use removal::{problems_left, remove};
pub(crate) use update::{Step, follow_moves, redirect, section_changes, steps};

use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::paths;
use crate::engine::source::git::{self, Address};
pub(crate) use crate::engine::source::plugin::github_url;
use crate::engine::workspace::manifest_draft::{Draft, line, prop};
use crate::engine::workspace::{Declaration, Workspace};
use crate::syntax::kdl::{Node, edit};

/// Repository names that say nothing without their owner's.
const GENERIC_NAMES: [&str; 4] = ["skills", "agent-skills", "agents", "dotfiles"];

/// A name for the source at a URL.
pub(crate) fn name_for(url: &str) -> String {
    let mut parts =
        url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).filter(|part| !part.is_empty());
    let name = match (parts.next().unwrap_or_default(), parts.next()) {
        (name, Some(owner)) if GENERIC_NAMES.contains(&name) && !git::is_local(url) => {
            format!("{owner}-{name}")
        }
        (name, _) => name.to_owned(),
    };
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c), "-")
        .trim_start_matches(['-', '_', '.'])
        .to_owned()
}

pub(crate) fn source_line(name: &str, address: &Address) -> String {
    let props = [("ref", &address.reference), ("version", &address.version), ("path", &address.path)];
    let props = props.map(|(name, value)| prop(name, value.as_deref()));
    [line("source", [name]), prop("git", &*address.git), props.concat()].concat()
}

pub(crate) fn source_node(draft: &Draft, name: &str) -> Option<Node> {
    draft.all().into_iter().find(|node| node.name == git::SPEC.name && node.arg(0) == name).cloned()
}

/// Whether a path is one in this source.
fn names_source(path: &str, source: &str) -> bool {
    path.strip_prefix('@').is_some_and(|rest| rest.split('/').next() == Some(source))
}

/// The manifest's files that are in the user's repository.
fn own_files<'d>(
    declaration: &'d Declaration,
    workspace: &Workspace,
) -> impl Iterator<Item = &'d Utf8PathBuf> {
    let root = workspace.scope.root.clone();
    let is_own = move |file: &&Utf8PathBuf| {
        paths::is_within(file, &root) && file.is_file() && git::display_path(file).is_none()
    };
    declaration.files.iter().filter(is_own)
}

/// Fails on any error. Of the warnings, it keeps those that a plan would not bury.
pub(crate) fn about_sources(problems: Vec<Diagnostic>) -> Result<Vec<Diagnostic>, Failure> {
    let mut warnings = Failure::check(problems)?;
    warnings.retain(|warning| {
        ["source", "plugin", "patch", "trust"].contains(&warning.code.split("::").nth(1).unwrap_or_default())
    });
    Ok(warnings)
}

/// Has a source fetch these paths too.
fn widen(draft: &mut Draft, name: &str, paths: &BTreeSet<String>) -> Result<(), Failure> {
    for path in paths {
        let Some(node) = source_node(draft, name) else { break };
        let is_fetched =
            Address::of(&node).only.iter().any(|own| camino::Utf8Path::new(path).starts_with(own));
        match node.children.last().filter(|_| !is_fetched) {
            // From the last, so that the places of the others hold.
            Some(_) if path.is_empty() => {
                node.children.iter().rev().try_for_each(|only| draft.remove(only))?
            }
            Some(only) => draft.extend(only, &edit::quote(path))?,
            None => {}
        }
    }
    Ok(())
}
