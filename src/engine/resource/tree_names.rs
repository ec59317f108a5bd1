//! `tree names="chezmoi"`: a folder whose names carry their files' modes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use camino::Utf8Path;

use super::Lowering;
use super::tree::{glob_set, patterns};
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::engine::model::{Desired, Mode};
use crate::engine::source::Kind;
use crate::syntax::chezmoi::{self, Becomes, Name};
use crate::syntax::kdl::Node;

pub(super) fn lower(node: &Node, cx: &mut Lowering, source: &Utf8Path, path: &Utf8Path) -> Result<()> {
    cx.scope.require_home("`names=`")?;
    let patterns = patterns(node)?;
    let ignored = glob_set(&patterns)?;
    // All that the source has a name for, by its path in the destination, and whether it is a folder that is entered.
    let top = Name::of_folder(source.file_name().unwrap_or_default());
    let named = Mutex::new(BTreeMap::from([(String::new(), (top, true))]));
    let keep = |inside: &str, kind| {
        let Some((target, name)) = decode(inside, kind) else { return false };
        let is_kept =
            name.is_copy() && !name.has("remove_") && !name.has("external_") && !ignored.is_match(&target);
        if name.becomes != Becomes::Script {
            named
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(target, (name, is_kept && kind == Kind::Folder));
        }
        is_kept
    };
    let (files, mode) = (cx.sources.tree(source, &keep)?, super::file::mode(node, cx)?);
    for (inside, content) in files {
        let Some((target, name)) = decode(&inside, Kind::File) else { continue };
        if !name.has("empty_") && ["", "\n"].map(Digest::of).contains(&content.digest) {
            continue;
        }
        let own = match name.has_exact_mode() {
            true => Mode::Exact(name.bits(cx.conditions.machine.umask)),
            false => Mode::executable_if(name.has("executable_")),
        };
        let claim =
            cx.claim(node, paths::join(path, &target), Desired::File(content.with_mode(mode.unwrap_or(own))));
        claim.once = node.flag("once") || name.becomes == Becomes::Created;
    }

    let named = named.into_inner().unwrap_or_else(PoisonError::into_inner);
    for (folder, (name, _)) in named.iter().filter(|(_, (_, is_entered))| *is_entered) {
        let is_exact = name.has("exact_") || node.flag("exact");
        if !is_exact && !name.has("private_") {
            continue;
        }
        // Each folder inside decides for itself whether it is exact.
        let children = named
            .keys()
            .filter(|child| !child.is_empty() && paths::parent(child.as_ref()) == folder.as_str());
        let children = children.filter_map(|child| Utf8Path::new(child).file_name()).map(globset::escape);
        let here = Utf8Path::new(folder).iter().fold(patterns.clone(), |patterns, name| {
            patterns.iter().flat_map(|pattern| chezmoi::inside(pattern, name)).collect()
        });
        let welcome: Vec<_> = if is_exact { children.chain(here).collect() } else { vec!["**".to_owned()] };
        let claim = cx.claim(node, paths::join(path, folder), Desired::Exact(Arc::new(glob_set(&welcome)?)));
        claim.is_private_folder = name.has("private_");
    }
    Ok(())
}

/// The path in the destination, and the last name. A name that starts with a dot is no part of the tree.
fn decode(inside: &str, kind: Kind) -> Option<(String, Name)> {
    let mut parts = Utf8Path::new(inside).iter();
    let last = parts.next_back().filter(|last| !last.starts_with('.'))?;
    let name = if kind == Kind::Folder { Name::of_folder(last) } else { Name::of_file(last) };
    let folders: String = parts.map(|folder| Name::of_folder(folder).target + "/").collect();
    (!name.is_unusable()).then(|| (folders + &name.target, name))
}
