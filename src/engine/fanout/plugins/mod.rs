//! Makes other people's items stand on their own, so that no later step need know where they came from.
//!
//! `root` gives a plugin's files a place, `names` keeps items of one name apart, and `links` brings along the files
//! that a skill links to.

mod links;
mod names;
mod root;

use std::sync::Arc;

use camino::Utf8PathBuf;
use serde_json::Value;

pub(crate) use links::outward_links;
pub(super) use names::{is_shipped, rename};
pub(super) use root::{FOLDER, may_need_root};

use super::item::{Body, Item};
use crate::base::scope::Scope;
use crate::base::{limits, paths};
use crate::engine::model::{Content, Desired};
use crate::engine::resource::Lowering;
use crate::syntax::kdl::Node;
use crate::syntax::markdown::text::Markdown;

pub(crate) const NODE: &str = "plugin";

/// A plugin that a node has read.
pub(crate) struct Installed {
    /// Its name here, which no other has.
    pub label: String,
    /// The names by which texts refer to it.
    pub(super) names: [String; 2],
    /// Whether its items take the label as a prefix even where their names are free.
    pub(super) is_prefixed: bool,
    pub(super) root: Utf8PathBuf,
    /// Its root's files, if any item may need them.
    pub(super) files: Vec<(String, Content)>,
    /// The variables in which its programs expect their root and their data folder.
    pub(super) variables: [&'static str; 2],
}

/// The name of a `plugin` node's plugin here. Of two with one name, the second takes that of its folder too.
pub(super) fn label(node: &Node, fanouts: &[&Node]) -> String {
    let chosen = |node: &Node| node.text("as").unwrap_or(node.arg(0)).to_owned();
    let first = fanouts.iter().find(|other| other.name == NODE && chosen(other) == chosen(node));
    match node.text("from").filter(|from| first.is_some_and(|first| first.text("from") != Some(from))) {
        Some(from) => format!("{}-{}", from.rsplit(['/', '@']).next().unwrap_or_default(), chosen(node)),
        None => chosen(node),
    }
}

/// Changes the texts of an item: its Markdown, or each text that defines a hook or server.
pub(super) fn edit_texts(item: &mut Item, edit: &dyn Fn(&str) -> String) {
    fn edit_value(value: &mut Value, edit: &dyn Fn(&str) -> String) {
        match value {
            Value::String(text) => *text = edit(text),
            Value::Array(all) => all.iter_mut().for_each(|value| edit_value(value, edit)),
            Value::Object(all) => all.values_mut().for_each(|value| edit_value(value, edit)),
            _ => {}
        }
    }
    match &mut item.body {
        Body::Instructions { text, .. } | Body::Text(text) | Body::Skill { text, .. } => {
            let edited = Some(edit(&text.text)).filter(|edited| *edited != text.text);
            // A few more characters cannot take frontmatter from below its limits to far above them.
            if let Some(edited) = edited.and_then(|edited| Markdown::parse(edited).ok()) {
                *text = edited;
            }
        }
        Body::Hook(hook) => {
            hook.matcher.iter_mut().for_each(|text| *text = edit(text));
            hook.handler.values_mut().for_each(|value| edit_value(value, edit));
        }
        Body::Server(server) => {
            let words = server.command.iter_mut().chain(&mut server.args).chain(&mut server.url);
            words
                .chain(server.env.values_mut())
                .chain(server.headers.values_mut())
                .for_each(|text| *text = edit(text));
            server.others.values_mut().for_each(|value| edit_value(value, edit));
        }
        Body::Permission(_) | Body::Setting(_) => {}
    }
}

/// Changes the Markdown files among `files`.
fn edit_files(files: &mut [(String, Content)], scope: &Scope, edit: &dyn Fn(&str) -> String) {
    for (_, content) in files.iter_mut().filter(|(name, _)| name.ends_with(".md")) {
        let text = content.data.read(limits::TEXT_BYTES).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        if let Some(edited) = text.and_then(|text| Some(edit(&text)).filter(|edited| *edited != text)) {
            *content = Content::of(edited, scope).with_mode(content.mode);
        }
    }
}

/// Resolves roots, names and links in `items`, and claims the files that the plugins among them run.
pub(super) fn settle(items: &mut [Item], fanouts: &[&Node], clients: &[&str], cx: &mut Lowering) {
    if !cx.sources.reader.remotes.is_in_use() && items.iter().all(|item| item.found.plugin.is_none()) {
        return;
    }
    let mut plugins: Vec<(Arc<Installed>, usize)> = Vec::new();
    for item in items.iter() {
        let is_new = |plugin: &Arc<Installed>| plugins.iter().all(|(known, _)| !Arc::ptr_eq(known, plugin));
        let new = item.found.plugin.clone().filter(|plugin| may_need_root(item) && is_new(plugin));
        plugins.extend(new.map(|plugin| (plugin, item.node)));
    }
    let mut roots = Vec::new();
    for (plugin, node) in plugins {
        let place = root::Root::of(&plugin, cx);
        let own = items.iter_mut().filter(|item| item.node == node);
        if own.filter_map(|item| place.resolve(item).then_some(())).count() > 0 {
            roots.push((place.path.clone(), plugin.clone(), fanouts[node]));
        }
    }
    links::bring_along(items, fanouts, cx);
    let references = names::settle(items, fanouts, clients, cx);
    for (path, plugin, node) in roots.into_iter().filter(|_| !clients.is_empty()) {
        let mut files = plugin.files.clone();
        // A hook may print these, but finds them by the paths that they have here.
        edit_files(&mut files, cx.scope, &|text| references.qualified(text));
        for (name, content) in files {
            let adopts = cx.scope.is_project;
            cx.claim(node, paths::join(&path, &name), Desired::File(content)).adopts = adopts;
        }
    }
}
