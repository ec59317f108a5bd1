//! Says what sources that were added bring.

use std::collections::BTreeMap;

use crate::base::paths;
use crate::base::style::{count, strip_control};
use crate::engine::fanout::Item;
use crate::engine::workspace::Declaration;

/// What these sources bring, and which names that changes.
pub(crate) fn contents(declaration: &Declaration, sources: &[String]) -> String {
    let tops: Vec<_> = sources
        .iter()
        .filter_map(|name| declaration.sources.mount(name))
        .map(|mount| &mount.tree.top)
        .collect();
    let is_theirs = |item: &&Item| tops.iter().any(|top| paths::is_within(&item.source, top));
    let items = || declaration.catalogue.items.iter();
    let mut kinds = BTreeMap::<_, usize>::new();
    items().filter(is_theirs).for_each(|item| *kinds.entry(item.kind).or_default() += 1);
    let counts: Vec<_> =
        kinds.iter().map(|(kind, number)| count(*number, kind.noun().trim_end_matches('s'))).collect();
    let mut lines = Vec::from_iter((!counts.is_empty()).then(|| format!("It brings {}.", counts.join(", "))));
    let replacing = items().filter(is_theirs).filter(|item| item.found.replaces_shipped);
    lines.extend(replacing.map(|item| format!("Its {} takes the place of ctrl's own.", item.label())));
    let mut renamed = BTreeMap::<_, Vec<_>>::new();
    for item in items().filter(|item| item.found.has_prefix) {
        renamed.entry((item.kind.noun(), &item.found.first_name)).or_default().push(item);
    }
    for ((noun, first), items) in renamed.iter().filter(|(_, items)| items.iter().any(is_theirs)) {
        let names: Vec<_> = items.iter().map(|item| format!("`{}`", item.name)).collect();
        lines.push(format!(
            "The {noun} name `{}` is shared, so it is installed as {}.",
            first.as_deref().unwrap_or_default(),
            names.join(" and ")
        ));
    }
    lines.iter().map(|line| strip_control(line) + "\n").collect()
}
