//! The files of a plugin's root: which they are, and which items lead to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::mentions::{mentions, root_paths, usual_root};
use super::root::names_folder;
use super::{Installed, edit_texts, links, text_of};
use crate::base::diagnostic::Result;
use crate::base::skipped::{self, Skipped};
use crate::base::{paths, platform};
use crate::clients::formats::native::PLUGIN_ROOT;
use crate::clients::formats::plugins::{NATIVE, PROGRAMS};
use crate::engine::fanout::item::{Body, Item, Kind};
use crate::engine::model::Content;
use crate::engine::resource::{Lowering, Sources};
use crate::engine::source;
use crate::syntax::kdl::Node;

/// What would act on the repository that a plugin's files are copied into.
const NOT_COPIED: [&str; 3] = [".github", ".gitignore", ".gitattributes"];

type Files = Vec<(String, Content)>;

/// All that a root holds, and apart from that the links in it that lead out of the source.
pub(in crate::engine::fanout) fn files_of(
    root: &Utf8Path,
    sources: &Sources,
) -> Result<(Files, Vec<String>)> {
    let (reader, outside) = (sources.reader, std::sync::Mutex::new(BTreeSet::new()));
    let keep = |name: &str, _| {
        let path = root.join(name);
        let is_sound = || {
            let kind = reader.kind(&path);
            if let (Err(_), Ok(mut outside)) = (&kind, outside.lock()) {
                outside.insert(name.to_owned());
            }
            matches!(kind, Ok(Some(_)))
                && reader.real(&path).is_ok_and(|real| !paths::is_within(&path, &real))
        };
        !skipped::is_any(name, &[Skipped::Litter])
            && !NOT_COPIED.contains(&path.file_name().unwrap_or_default())
            && (!path.is_symlink() || is_sound())
    };
    // One at a time, so that what is not copied does not count as read.
    let mut files = Vec::new();
    for top in reader.children(root)?.into_iter().filter(|top| top != ".git" && keep(top, source::Kind::File))
    {
        let path = root.join(&top);
        if sources.kind(&path)? == Some(source::Kind::Folder) {
            let inside = sources.files(&path, &|name, kind| keep(&format!("{top}/{name}"), kind))?;
            files.extend(inside.into_iter().map(|(name, content)| (format!("{top}/{name}"), content)));
        } else if sources.discovers(&path)? {
            files.extend(sources.content(&path)?.map(|content| (top, content)));
        }
    }
    Ok((files, outside.into_inner().unwrap_or_default().into_iter().collect()))
}

/// Has a text name its plugin's root where it counts on being in it, or on having `programs` on its PATH.
pub(in crate::engine::fanout) fn point_to_root(
    item: &mut Item,
    root: &Utf8Path,
    programs: &[&str],
    sources: &Sources,
) {
    let Some(mut text) = item.markdown().map(|text| text.text.clone()) else { return };
    if matches!(item.kind, Kind::Command | Kind::Agent) {
        for mention in mentions(&text, true).into_iter().rev().filter(|mention| !mention.follows_folder) {
            let target = paths::normalize(&paths::parent(&item.source).join(&mention.path));
            let is_file = matches!(sources.kind(&target), Ok(Some(source::Kind::File)));
            if let Some(inside) = paths::below(&target, root).filter(|_| is_file) {
                text.replace_range(
                    mention.span,
                    &format!("{PLUGIN_ROOT}/{}", platform::with_slashes(inside)),
                );
            }
        }
    }
    let beside = match &item.body {
        Body::Skill { files, .. } if !programs.is_empty() => {
            files.iter().filter_map(|(_, file)| text_of(file)).collect()
        }
        _ => Vec::new(),
    };
    let is_named = |program: &&&str| {
        let is_it = |word: &str| word.trim_end_matches('.') == **program;
        let parts = |c: char| !c.is_alphanumeric() && !"-_./".contains(c);
        beside.iter().chain([&text]).any(|text| text.split(parts).any(is_it))
    };
    let named: Vec<_> = programs.iter().filter(is_named).map(|program| format!("`{program}`")).collect();
    if !named.is_empty() {
        let (named, folder) = (named.join(" or "), format!("{PLUGIN_ROOT}/{PROGRAMS}"));
        text =
            format!("{}\n\nIf the shell does not find {named}, add `{folder}` to PATH.\n", text.trim_end());
    }
    edit_texts(item, &|_| text.clone());
}

/// The roots that items name which were taken without their plugins, each with the indices of those items.
pub(super) fn roots_of_single_items(
    items: &[Item],
    fanouts: &[&Node],
    cx: &mut Lowering,
) -> Vec<(Arc<Installed>, Vec<usize>)> {
    let mut roots = BTreeMap::<(String, Utf8PathBuf), Vec<usize>>::new();
    for (at, item) in items.iter().enumerate().filter(|(_, item)| item.found.plugin.is_none()) {
        let Some(mount) = cx.sources.reader.remotes.mount_of(&item.source) else { continue };
        if !names_folder(item) {
            continue;
        }
        let file = platform::with_slashes(paths::below(&item.source, &mount.tree.top).unwrap_or_default());
        let folder = usual_root(&file);
        let root = paths::join(&mount.tree.top, folder);
        let named = item.markdown().map(|text| root_paths(&text.text)).unwrap_or_default();
        let absent: Vec<_> = named.iter().filter(|path| !root.join(path).exists()).collect();
        if !absent.is_empty() {
            let absent = absent.iter().map(|path| format!("{PLUGIN_ROOT}/{path}"));
            links::warn_of_absent(item, Vec::from_iter(absent), fanouts[item.node], cx);
        }
        // No plugin's name starts like this.
        let label = format!("_{}", source::plugin::join(&mount.name, folder).replace('/', "-"));
        roots.entry((label, root)).or_default().push(at);
    }
    let mut found = Vec::new();
    for ((label, root), own) in roots {
        let first = &items[own[0]];
        let Some((files, _)) = cx.attempt(&first.origin, files_of(&root, &cx.sources)) else { continue };
        let (names, extras, variables) = (Default::default(), Vec::new(), NATIVE.variables);
        let plugin =
            Installed { label, names, is_prefixed: false, root, files, variables, extras, node: first.node };
        found.push((Arc::new(plugin), own));
    }
    found
}
