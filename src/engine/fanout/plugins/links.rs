//! Brings along the files that a fetched skill links to outside its own folder, since only that folder is installed.

use std::collections::HashSet;
use std::ops::Range;

use camino::{Utf8Path, Utf8PathBuf};
use percent_encoding::percent_decode_str;

use super::edit_texts;
use crate::base::diagnostic::Diagnostic;
use crate::base::{codes, paths, platform};
use crate::engine::fanout::item::{Body, Item, Kind};
use crate::engine::fanout::{SKILL, is_named};
use crate::engine::resource::Lowering;
use crate::syntax::kdl::Node;
use crate::syntax::markdown::structure::links;

/// The folder of a skill that holds them, each under its path in the source.
const SHARED: &str = "_shared";

/// Each link of a skill's text that leaves its folder: the path, and where that is written.
pub(crate) fn outward_links(text: &str) -> Vec<(String, Range<usize>)> {
    let outward = |(target, span): (String, Range<usize>)| {
        let written = target.split(['#', '?']).next().filter(|path| path.starts_with("../"))?;
        let start = span.start + text[span].find(written)?;
        Some((percent_decode_str(written).decode_utf8().ok()?.into_owned(), start..start + written.len()))
    };
    if text.contains("../") { links(text).into_iter().filter_map(outward).collect() } else { Vec::new() }
}

pub(super) fn bring_along(items: &mut [Item], fanouts: &[&Node], cx: &mut Lowering) {
    let skills = items.iter().filter(|item| item.kind == Kind::Skill);
    let folders: HashSet<Utf8PathBuf> = skills.map(|item| paths::parent(&item.source).to_owned()).collect();
    for item in items {
        let Some(top) = cx.sources.reader.remotes.top_of(&item.source).map(Utf8Path::to_owned) else {
            continue;
        };
        let Body::Skill { text, files, .. } = &mut item.body else { continue };
        let (folder, mut edited, mut broken) = (paths::parent(&item.source), text.text.clone(), Vec::new());
        let mut found = outward_links(&text.text);
        found.sort_by_key(|(_, span)| std::cmp::Reverse(span.start));
        for (written, span) in found {
            let target = paths::normalize(&folder.join(&written));
            // Installed skills stay side by side.
            let is_beside = |above: &Utf8Path| folders.contains(above) && above.parent() == folder.parent();
            if target.ancestors().any(is_beside) {
                continue;
            }
            // A client would take a second SKILL.md for a second skill.
            let inside = paths::below(&target, &top).filter(|_| !target.ends_with(SKILL));
            match inside.and_then(|inside| Some((inside, cx.sources.content(&target).ok()??))) {
                Some((inside, content)) => {
                    let name = format!("{SHARED}/{}", platform::with_slashes(inside));
                    edited.replace_range(span, &name.replace(' ', "%20"));
                    if files.iter().all(|(known, _)| *known != name) {
                        files.push((name, content));
                    }
                }
                None => broken.insert(0, written),
            }
        }
        edit_texts(item, &|_| edited.clone());
        broken.dedup();
        let node = fanouts[item.node];
        let mut accepted = node.children_named("accept-loss").flat_map(Node::texts);
        if !broken.is_empty() && !node.flag("accept-loss") && !accepted.any(|pattern| is_named(item, pattern))
        {
            let message = format!(
                "the {} links to {}, which is not installed with it",
                item.label(),
                broken.join(", ")
            );
            let hint = "add the skill that holds it, widen the source's `only` or `path`, or name this skill in `accept-loss`";
            cx.report(Diagnostic::warning(codes::SOURCE_LINK, message).hint(hint).at(&item.origin));
        }
    }
}
