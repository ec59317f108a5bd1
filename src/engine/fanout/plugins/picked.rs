//! An item may be picked singly from a plugin or a source that is taken whole as well. It still arrives once.

use std::collections::HashMap;

use camino::Utf8Path;

use super::rename;
use crate::engine::fanout::item::{Item, Kind};
use crate::engine::source::git::Remotes;

/// What tells an item from all others, whatever it is called. Only a JSON file holds several.
fn key(item: &Item) -> (Kind, &Utf8Path, Option<&String>) {
    let name = item.found.first_name.as_ref().unwrap_or(&item.name);
    (item.kind, &item.source, item.markdown().is_none().then_some(name))
}

/// Drops the picked item. If it had a new name, the other takes that.
pub(in crate::engine::fanout) fn take_once(items: &mut Vec<Item>, remotes: &Remotes) {
    let is_new_name = |item: &Item| item.found.first_name.is_some();
    let is_theirs = |item: &Item| item.found.plugin.is_some() || remotes.top_of(&item.source).is_some();
    let mut wholes = HashMap::new();
    for (at, item) in items.iter().enumerate().filter(|(_, item)| is_theirs(item) && !is_new_name(item)) {
        if item.found.plugin.is_some() || !wholes.contains_key(&key(item)) {
            wholes.insert(key(item), at);
        }
    }
    let whole_of = |(at, item): (usize, &Item)| {
        let whole = *wholes.get(&key(item)).filter(|_| item.found.plugin.is_none())?;
        let is_same = match &items[whole].found.plugin {
            Some(plugin) => !plugin.is_prefixed,
            None => is_new_name(item) && items[whole].node != item.node,
        };
        is_same.then_some((at, whole))
    };
    let picked: Vec<_> = items.iter().enumerate().filter_map(whole_of).collect();
    for &(at, whole) in &picked {
        if is_new_name(&items[at]) {
            let name = items[at].name.clone();
            rename(&mut items[whole], name);
        }
    }
    picked.into_iter().rev().for_each(|(at, _)| drop(items.remove(at)));
}
