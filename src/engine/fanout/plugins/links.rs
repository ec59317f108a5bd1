//! Brings along the files that a fetched skill names outside its own folder, since only that folder is installed.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::mentions::{Mention, Tree, is_searched, mentions};
use super::{edit_texts, text_of};
use crate::base::diagnostic::Diagnostic;
use crate::base::{codes, paths, platform};
use crate::clients::formats::native::PLUGIN_FOLDER;
use crate::engine::fanout::item::{Body, Item, Kind};
use crate::engine::fanout::{SKILL, is_named};
use crate::engine::model::Content;
use crate::engine::resource::Lowering;
use crate::engine::source::git::Mount;
use crate::engine::source::plugin::join;
use crate::syntax::kdl::Node;

/// The folder of a skill that holds them, each under its path in the source.
const SHARED: &str = "_shared";

/// A text of a skill that has paths with `../`.
struct Reaching {
    /// Its path in the skill.
    name: String,
    text: String,
    mentions: Vec<Mention>,
}

fn reaching(item: &Item) -> Vec<Reaching> {
    let Body::Skill { text, files, .. } = &item.body else { return Vec::new() };
    let others = files.iter().filter(|(name, _)| is_searched(name));
    let others = others.filter_map(|(name, content)| Some((name.clone(), text_of(content)?)));
    let found = |(name, text): (String, String)| {
        let mentions = mentions(&text, name.ends_with(".md"));
        (!mentions.is_empty()).then_some(Reaching { name, text, mentions })
    };
    [(SKILL.to_owned(), text.text.clone())].into_iter().chain(others).filter_map(found).collect()
}

pub(super) fn bring_along(items: &mut [Item], fanouts: &[&Node], cx: &mut Lowering) {
    let skills = items.iter().filter(|item| item.kind == Kind::Skill);
    let folders: HashSet<Utf8PathBuf> = skills.map(|item| paths::parent(&item.source).to_owned()).collect();
    let remotes = &cx.sources.reader.remotes;
    let mounted = items.iter_mut().filter(|item| item.kind == Kind::Skill);
    let mounted: Vec<_> = mounted.filter_map(|item| Some((remotes.mount_of(&item.source)?, item))).collect();
    let texts: Vec<_> = mounted.par_iter().map(|(_, item)| reaching(item)).collect();
    for ((mount, item), texts) in mounted.into_iter().zip(texts) {
        let broken = if texts.is_empty() { Vec::new() } else { gather(item, texts, &mount, &folders, cx) };
        if !broken.is_empty() {
            warn_of_absent(item, broken, fanouts[item.node], cx);
        }
        leave_out_manifest(item, fanouts[item.node], cx);
    }
}

/// Copies what `texts` name into their skill, and has them name the copies. Gives the links that lead nowhere.
fn gather(
    item: &mut Item,
    texts: Vec<Reaching>,
    mount: &Mount,
    skills: &HashSet<Utf8PathBuf>,
    cx: &Lowering,
) -> Vec<String> {
    let (top, folder) = (&mount.tree.top, paths::parent(&item.source).to_owned());
    let skill = platform::with_slashes(paths::below(&folder, top).unwrap_or_default());
    let content = |file: &str| cx.sources.content(&paths::join(top, file)).ok().flatten();
    let text = |file: &str| text_of(&content(file)?);
    let tree = Tree { files: mount.tree.files.keys().map(String::as_str).collect(), text: &text };
    // Installed skills are side by side, wherever they were.
    let is_beside = |above: &Utf8Path| skills.contains(above) && above.parent() == folder.parent();
    let installed = |target: &str| {
        let (other, file) = target.strip_suffix(SKILL).map_or((target, ""), |other| (other, SKILL));
        let name =
            Utf8Path::new(other).file_name().filter(|_| Utf8Path::new(other) != Utf8Path::new(&skill))?;
        let is_it = |known: &Utf8PathBuf| known.file_name() == Some(name) && known.starts_with(top);
        skills.iter().any(is_it).then(|| join(&format!("../{name}"), file))
    };
    let (mut needed, mut broken) = (Vec::new(), Vec::new());
    for Reaching { name, mut text, mentions } in texts {
        let (file, mut is_edited) = (join(&skill, &name), false);
        for mention in mentions.iter().rev() {
            let target = Tree::target(&file, mention);
            if target.as_ref().is_some_and(|target| top.join(target).ancestors().any(is_beside)) {
                continue;
            }
            let up = "../".repeat(name.matches('/').count());
            if let Some(other) = target.as_deref().filter(|_| name.ends_with(".md")).and_then(installed) {
                text.replace_range(mention.span.clone(), &format!("{up}{other}").replace(' ', "%20"));
                is_edited = true;
                continue;
            }
            let mut meant = tree.meant(&file, mention, &skill);
            meant.retain(|file| content(file).is_some());
            match target.filter(|_| !meant.is_empty()) {
                Some(target) => {
                    // A module's path must not look like the name of a package.
                    let here = if up.is_empty() && !name.ends_with(".md") { "./" } else { "" };
                    let copy = format!("{here}{up}{SHARED}/{target}").replace(' ', "%20");
                    text.replace_range(mention.span.clone(), &copy);
                    needed.extend(meant);
                    is_edited = true;
                }
                None if mention.is_link && name == SKILL => broken.insert(0, mention.path.clone()),
                None => {}
            }
        }
        if name == SKILL {
            edit_texts(item, &|_| text.clone());
        } else if let Body::Skill { files, .. } = &mut item.body
            && let Some((_, own)) = files.iter_mut().find(|(own, _)| *own == name && is_edited)
        {
            *own = Content::of(text, cx.scope).with_mode(own.mode);
        }
    }
    if let Body::Skill { files, .. } = &mut item.body {
        for file in tree.with_loaded(needed, &skill) {
            let name = format!("{SHARED}/{file}");
            let is_new = files.iter().all(|(known, _)| *known != name);
            files.extend(content(file).filter(|_| is_new).map(|content| (name, content)));
        }
    }
    broken
}

fn accepts_loss(item: &Item, node: &Node) -> bool {
    let mut accepted = node.children_named("accept-loss").flat_map(Node::texts);
    node.flag("accept-loss") || accepted.any(|pattern| is_named(item, pattern))
}

pub(super) fn warn_of_absent(item: &Item, mut absent: Vec<String>, node: &Node, cx: &mut Lowering) {
    absent.dedup();
    if !accepts_loss(item, node) {
        let message =
            format!("the {} links to {}, which is not installed with it", item.label(), absent.join(", "));
        let hint = "add the skill that holds it, widen the source's `only` or `path`, or name this skill in `accept-loss`";
        cx.report(Diagnostic::warning(codes::SOURCE_LINK, message).hint(hint).at(&item.origin));
    }
}

/// With a plugin's manifest in a skill's folder, the native client would run the hooks and servers there, untrusted.
fn leave_out_manifest(item: &mut Item, node: &Node, cx: &mut Lowering) {
    let Body::Skill { files, .. } = &mut item.body else { return };
    let is_manifest =
        |name: &str| name.split('/').next().is_some_and(|top| top.eq_ignore_ascii_case(PLUGIN_FOLDER));
    let is_plugin = files.extract_if(.., |(name, _)| is_manifest(name)).count() > 0;
    let is_read = item.found.plugin.as_ref().is_some_and(|plugin| plugin.root == paths::parent(&item.source));
    if is_plugin && !is_read && !accepts_loss(item, node) {
        let message = format!("the {} is a plugin too, and only the skill is installed", item.label());
        let hint = "give its folder a `plugin` node, or name this skill in `accept-loss`";
        cx.report(Diagnostic::warning(codes::PLUGIN_LOSS, message).hint(hint).at(&item.origin));
    }
}
