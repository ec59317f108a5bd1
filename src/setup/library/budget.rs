//! What each client's context holds before the first word of a conversation.

use std::collections::HashSet;

use crate::base::scope::Scope;
use crate::clients::Kind;
use crate::engine::fanout::{Catalogue, ClientView, Loading};
use crate::engine::source;

/// Bytes in a token of English prose. It is an estimate, since tokenisers differ by model.
const BYTES_PER_TOKEN: usize = 4;

pub(crate) struct Cost {
    pub kind: Kind,
    pub name: String,
    pub bytes: usize,
    /// Whether only its name and description are loaded.
    pub is_listing: bool,
}

pub(crate) fn tokens<'a>(costs: impl IntoIterator<Item = &'a Cost>) -> usize {
    costs.into_iter().map(|cost| cost.bytes).sum::<usize>().div_ceil(BYTES_PER_TOKEN)
}

/// The skills among `costs` that are not in `used`, costliest first.
pub(crate) fn unused<'c>(costs: impl Iterator<Item = &'c Cost>, used: &HashSet<String>) -> Vec<String> {
    let mut skills: Vec<_> =
        costs.filter(|cost| cost.kind == Kind::Skill && !used.contains(&cost.name)).collect();
    skills.sort_by_key(|cost| (std::cmp::Reverse(cost.bytes), &cost.name));
    let mut seen = HashSet::new();
    skills.into_iter().map(|cost| cost.name.clone()).filter(|name| seen.insert(name.clone())).collect()
}

/// What each item costs one client, largest first.
pub(crate) fn costs(catalogue: &Catalogue, view: &ClientView, scope: &Scope) -> Vec<Cost> {
    let texts = view.always_loaded.iter().map(|loaded| {
        let (kind, name) = match loaded.item {
            Some(item) => (catalogue.items[item].kind, source::display_path(scope, &loaded.source)),
            None => (Kind::Rule, "the index of scoped rules".to_owned()),
        };
        Cost { kind, name, bytes: loaded.text.len(), is_listing: false }
    });
    let listings = view.deliveries.iter().filter_map(|delivery| {
        let Loading::Listed(name) = &delivery.loading else { return None };
        let item = &catalogue.items[delivery.item];
        let bytes = name.len() + item.markdown()?.description().len();
        Some(Cost { kind: item.kind, name: name.clone(), bytes, is_listing: true })
    });
    let of_plugins =
        catalogue.listing(view.client.name()).into_iter().flat_map(|listing| &listing.of_plugins);
    let of_plugins = of_plugins.map(|(name, length)| Cost {
        kind: Kind::Skill,
        name: name.clone(),
        bytes: name.len() + length,
        is_listing: true,
    });
    let mut costs: Vec<_> = texts.chain(listings).chain(of_plugins).collect();
    costs.sort_by_key(|cost| std::cmp::Reverse(cost.bytes));
    costs
}
