//! Which contexts a folder is in.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::table::{self, Definition};
use super::{names_in, or_warn, read_text};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git, paths};

const DEPENDENCY_KEYS: [&str; 4] =
    ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

pub(crate) struct Detection {
    /// The top of the checkout, or else the nearest folder with a signal.
    pub root: Utf8PathBuf,
    pub names: Vec<String>,
    /// The contexts whose instructions apply.
    pub(super) topics: Vec<String>,
    pub problems: Vec<Diagnostic>,
}

/// Detects the contexts of every folder from `folder` up to the root, so a monorepo's package adds to the root's.
pub(crate) fn detect(machine: &Machine, folder: &Utf8Path) -> Detection {
    let mut problems = Vec::new();
    let table = table::load(machine, &mut problems);
    let folder = paths::resolve(folder).unwrap_or_else(|_| folder.to_owned());
    // A stray package.json or .git in the home would make one project of everything.
    let upward =
        || folder.ancestors().take_while(|&above| above == folder || !paths::is_within(&machine.home, above));
    let checkout = upward().find(|above| git::is_checkout(above));

    let mut found = BTreeSet::new();
    let mut root = folder.as_path();
    for above in upward() {
        let packages = or_warn(packages_in(machine, above), &mut problems).unwrap_or_default();
        found.extend(
            table.iter().filter(|context| context.shows_in(above, &packages)).map(|context| &context.name),
        );
        if checkout.map_or(!found.is_empty(), |checkout| checkout == above) {
            root = above;
            break;
        }
    }

    let applies = |context: &&Definition| {
        (context.always || found.contains(&context.name))
            && !context.unless.iter().any(|name| found.contains(name))
    };
    let (mut names, mut topics) = (Vec::new(), Vec::new());
    for context in table.iter().filter(applies) {
        names.push(context.name.clone());
        for topic in std::iter::once(&context.name).chain(&context.instructions) {
            if !topics.contains(topic) {
                topics.push(topic.clone());
            }
        }
    }
    Detection { root: root.to_owned(), names, topics, problems }
}

impl Definition {
    fn shows_in(&self, folder: &Utf8Path, packages: &BTreeSet<String>) -> bool {
        self.packages.iter().any(|name| packages.contains(name))
            || self.files.iter().any(|pattern| has_match(&folder.join(pattern), pattern))
    }
}

fn has_match(path: &Utf8Path, pattern: &str) -> bool {
    if !pattern.contains(['*', '?', '[', '{']) {
        return path.is_file();
    }
    let glob = globset::Glob::new(path.file_name().unwrap_or_default()).map(|glob| glob.compile_matcher());
    glob.is_ok_and(|glob| names_in(paths::parent(path)).iter().any(|name| glob.is_match(name)))
}

fn packages_in(machine: &Machine, folder: &Utf8Path) -> Result<BTreeSet<String>> {
    let path = folder.join("package.json");
    let Some(text) = read_text(machine, &path)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(BTreeSet::new());
    };
    let package: Value = serde_json::from_str(&text).map_err(|error| {
        Diagnostic::error(
            codes::CONTEXT_PACKAGE,
            format!("{} is not JSON: {error}", machine.abbreviate(&path)),
        )
        .hint("until it is, its dependencies select no context")
    })?;
    let sections = DEPENDENCY_KEYS.iter().filter_map(|key| package[key].as_object());
    Ok(sections.flat_map(|section| section.keys().cloned()).collect())
}
