//! Each item with where it comes from and who gets it, and a search among them.

use crate::base::scope::Scope;
use crate::base::style::one_line;
use crate::clients::Client;
use crate::engine::fanout::{Body, Catalogue, Delivery, Item};
use crate::engine::source;

pub(crate) struct IndexEntry<'a> {
    pub item: &'a Item,
    /// Its file, as messages spell it.
    pub source: String,
    pub deliveries: Vec<(&'a Client, &'a Delivery)>,
    /// Its index in the catalogue.
    at: usize,
}

/// Lists every item, by kind and then by name.
pub(crate) fn entries<'a>(catalogue: &'a Catalogue, scope: &Scope) -> Vec<IndexEntry<'a>> {
    let entry = |(at, item): (usize, &'a Item)| IndexEntry {
        at,
        item,
        source: source::display_path(scope, &item.source),
        deliveries: Vec::new(),
    };
    let mut entries: Vec<_> = catalogue.items.iter().enumerate().map(entry).collect();
    for view in &catalogue.views {
        for delivery in &view.deliveries {
            entries[delivery.item].deliveries.push((&view.client, delivery));
        }
    }
    entries.sort_by_key(|entry| (entry.item.kind, &entry.item.name));
    entries
}

impl IndexEntry<'_> {
    pub fn clients(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.deliveries.iter().map(|(client, _)| client.name()).collect();
        names.dedup();
        names
    }

    /// Each of the manifest's clients that does not get it, with the reason.
    pub fn left_out<'c>(&self, catalogue: &'c Catalogue) -> Vec<(&'c str, &'c str)> {
        let usual = match self.item.body {
            Body::Instructions { .. } => {
                "it gets this text from another file, or none of it is for this client"
            }
            _ => "it has no place for this item",
        };
        let lacking = catalogue.views.iter().filter(|view| !self.clients().contains(&view.client.name()));
        let explained = lacking.map(|view| {
            let known = view.left_out.iter().rfind(|(item, _)| *item == self.at);
            (view.client.name(), known.map_or(usual, |(_, reason)| reason.as_str()))
        });
        explained.collect()
    }

    /// Its description on one line. It is not masked, and may hold a secret.
    pub fn description(&self) -> String {
        let text = match &self.item.body {
            Body::Server(server) => server.command.as_deref().or(server.url.as_deref()),
            Body::Hook(hook) => hook.matcher.as_deref(),
            Body::Permission(rule) => Some(rule.decision),
            _ => self.item.markdown().map(|text| text.description()),
        };
        one_line(text.unwrap_or_default())
    }

    /// How well it matches, if it holds every word: best in its name, then its description, then its text.
    fn score(&self, words: &[String]) -> Option<usize> {
        let text = self.item.markdown().map_or("", |text| text.body());
        let places = [(100, &*self.item.name), (10, &self.description()), (1, text)]
            .map(|(weight, place)| (weight, place.to_lowercase()));
        let weight =
            |word: &String| places.iter().find(|(_, place)| place.contains(word)).map(|(weight, _)| *weight);
        words.iter().map(weight).sum()
    }
}

/// The entries that hold every word of `query`, best first.
pub(crate) fn search<'a>(entries: Vec<IndexEntry<'a>>, query: &str) -> Vec<IndexEntry<'a>> {
    let words: Vec<_> = query.split_whitespace().map(str::to_lowercase).collect();
    let mut scored: Vec<_> =
        entries.into_iter().filter_map(|entry| Some((entry.score(&words)?, entry))).collect();
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    scored.into_iter().map(|(_, entry)| entry).collect()
}
