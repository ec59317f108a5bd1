//! The files that have been added to an exact folder or a skill of a `tree names="chezmoi"`.
//!
//! Its other folders are shared with programs, whose files chezmoi never took either.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::Adoption;
use super::clients::children;
use crate::base::diagnostic::{Failure, Result};
use crate::base::{paths, platform};
use crate::engine::capture::is_editable;
use crate::engine::fanout::SKILL;
use crate::engine::model::{Data, Desired};
use crate::engine::resource::{tree, tree_names};
use crate::syntax::chezmoi::Name;

impl Adoption<'_> {
    pub(super) fn named_trees(&mut self) -> Result<(), Failure> {
        for unit in self.declaration.units.iter().filter(|unit| unit.head().name == "tree") {
            let node = unit.head();
            let (top, from) = (self.at_home(node.arg(0)), node.text("from").unwrap_or_default());
            let source = paths::normalize(&paths::parent(&node.origin.file.path).join(from));
            if node.prop("names").is_none()
                || node.flag("once")
                || !source.is_dir()
                || !is_editable(self.workspace, &source)
            {
                continue;
            }
            let (ignored, mut found) = (tree::glob_set(&tree::patterns(node)?)?, BTreeSet::new());
            for claim in &unit.lowered.claims {
                let (folder, welcome) = match &claim.desired {
                    Desired::Exact(welcome) => (&*claim.path, Some(welcome)),
                    _ if claim.path.file_name() == Some(SKILL) => (paths::parent(&claim.path), None),
                    _ => continue,
                };
                let is_new = |path: &Utf8Path| {
                    paths::below(path, &top).is_some_and(|inside| !ignored.is_match(inside))
                        && welcome.is_none_or(|welcome| {
                            !welcome.is_match(paths::below(path, folder).unwrap_or_default())
                        })
                };
                if folder.is_dir() {
                    found.extend(self.strangers(folder, &is_new)?.into_iter().filter(|path| is_new(path)));
                }
            }
            for path in found.iter().filter(|path| !path.is_symlink() && path.is_file()) {
                if let Some(to) = source_for(path, &top, &source)? {
                    self.addition(path, &to)?;
                }
            }
        }
        Ok(())
    }
}

/// Where a new file goes. `None` if the source has a name for it already, such as a template that is not converted.
fn source_for(file: &Utf8Path, top: &Utf8Path, source: &Utf8Path) -> Result<Option<Utf8PathBuf>> {
    let (mut from, mut to) = (top.to_owned(), source.to_owned());
    for target in Utf8Path::new(paths::below(file, top).unwrap_or_default()) {
        from.push(target);
        let (is_file, found) = (from == file, fs_err::metadata(&from)?);
        let name_of = |path: &Utf8Path| {
            let read = if path.is_dir() { Name::of_folder } else { Name::of_file };
            read(path.file_name().unwrap_or_default())
        };
        match children(&to)?.into_iter().find(|child| name_of(child).target == target) {
            Some(known)
                if is_file
                    || !known.is_dir()
                    || ["external_", "remove_"].iter().any(|prefix| name_of(&known).has(prefix)) =>
            {
                return Ok(None);
            }
            Some(known) => to = known,
            None => {
                let bits = platform::mode(&found);
                let prefixes = [
                    ("private_", bits & 0o077 == 0),
                    ("empty_", is_file && tree_names::is_blank(&Data::Disk(from.clone()))),
                    ("executable_", is_file && bits & 0o100 != 0),
                ];
                let prefixes: String =
                    prefixes.into_iter().filter_map(|(prefix, has)| has.then_some(prefix)).collect();
                to.push(Name::spelled(target, &prefixes, is_file));
            }
        }
    }
    Ok(Some(to))
}
