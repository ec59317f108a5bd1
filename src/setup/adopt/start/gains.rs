//! What each client of a project gets without ctrl, and with it.

use std::collections::HashSet;

use anstyle::Style;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use crate::base::paths;
use crate::base::style::{FAINT, GOOD, STRONG, columns};
use crate::clients::{Client, Kind};
use crate::engine::fanout::{Body, Catalogue, ClientView, Item, Loaded};
use crate::engine::workspace::Declaration;

/// How much of one kind a client gets. This is also the shape of `--json`.
#[derive(Serialize)]
pub(crate) struct Gain {
    pub client: String,
    pub kind: &'static str,
    pub before: usize,
    pub after: usize,
}

pub(super) fn of(declaration: &Declaration, root: &Utf8Path) -> Vec<Gain> {
    let Catalogue { items, views, .. } = &declaration.catalogue;
    let shared: HashSet<_> =
        declaration.claims().filter(|claim| claim.desired.is_shared()).map(|claim| &claim.path).collect();
    let had = |client: &Client, item: &Item, via: &Utf8PathBuf| {
        // An index may point a client to a source that it would not find itself.
        let is_in_sight = || {
            let mut places =
                [Kind::Instructions, item.kind].into_iter().flat_map(|kind| client.paths(kind, true));
            places.any(|(_, written)| via.as_str().contains(written.split('*').next().unwrap_or_default()))
        };
        let is_there = *via == item.source
            || item.found.twins.iter().any(|twin| twin.source == *via)
            || (via.exists() && !shared.contains(via));
        item.is_written_for(client.name())
            || (is_there && (item.kind > Kind::Rule || is_in_sight()))
            || falls_back_on(client, item, root)
    };
    let says_something = |line: &&str| !line.trim().is_empty() && !line.starts_with("<!--");
    let mut gains = Vec::new();
    let mut add_row = |kind, measure: &dyn Fn(&ClientView, bool) -> usize| {
        let row = views.iter().map(|view| Gain {
            client: view.client.name().to_owned(),
            kind,
            before: measure(view, true),
            after: measure(view, false),
        });
        let row: Vec<_> = row.collect();
        if row.iter().any(|gain| gain.after > 0) {
            gains.extend(row);
        }
    };
    add_row("lines always loaded", &|view, is_before| {
        let was_loaded =
            |text: &&Loaded| text.item.is_some_and(|item| had(&view.client, &items[item], &text.via));
        view.always_loaded
            .iter()
            .filter(|text| !is_before || was_loaded(text))
            .map(|text| text.text.lines().filter(says_something).count())
            .sum()
    });
    for kind in Kind::all() {
        add_row(
            if kind == Kind::Instructions { "folders with instructions" } else { kind.node() },
            &|view, is_before| {
                let delivered = view.deliveries.iter().map(|delivery| (&items[delivery.item], &delivery.via));
                let counted = delivered
                    .filter(|(item, via)| item.kind == kind && (!is_before || had(&view.client, item, via)));
                let name = |(item, _): (&Item, _)| match &item.body {
                    Body::Instructions { folder, .. } => (folder.clone(), String::new()),
                    _ => (item.found.package.clone(), item.name.clone()),
                };
                counted.map(name).collect::<HashSet<_>>().len()
            },
        );
    }
    gains
}

/// `gains`, counted from what each client had when the `earlier` ones were.
pub(super) fn since(earlier: &[Gain], mut gains: Vec<Gain>) -> Vec<Gain> {
    for gain in &mut gains {
        let same = earlier.iter().find(|old| (&old.client, old.kind) == (&gain.client, gain.kind));
        gain.before = same.map_or(0, |old| old.before);
    }
    gains
}

/// Whether the client reads these instructions for as long as it has no file of its own.
fn falls_back_on(client: &Client, item: &Item, root: &Utf8Path) -> bool {
    let Body::Instructions { folder, .. } = &item.body else { return false };
    let top = root.join(folder);
    client.paths(Kind::Instructions, true).any(|(place, written)| {
        let about = &place.instructions;
        let reach = if about.is_hidden_from_above { root } else { &top };
        let folders = || top.ancestors().take_while(|above| paths::is_within(above, reach));
        let is_hidden = about.hidden_by.iter().any(|name| folders().any(|above| above.join(name).is_file()));
        !about.hidden_by.is_empty() && !is_hidden && item.source == top.join(written)
    })
}

/// A row for each kind and a column for each client.
pub(crate) fn table(gains: &[Gain]) -> String {
    titled_table("What each client gets, before → after `ctrl apply`", gains)
}

pub(crate) fn titled_table(title: &str, gains: &[Gain]) -> String {
    let rows: Vec<_> = gains.chunk_by(|a, b| a.kind == b.kind).collect();
    let Some(first) = rows.first() else { return String::new() };
    let cell = |gain: &Gain| match (gain.before, gain.after) {
        (0, 0) => (FAINT, "-".to_owned()),
        (before, after) if before == after => (Style::new(), before.to_string()),
        (before, after) => (GOOD, format!("{before} → {after}")),
    };
    let label = |text: &str| [(Style::new(), text.to_owned())].into_iter();
    let mut cells: Vec<Vec<_>> =
        vec![label("").chain(first.iter().map(|gain| (STRONG, gain.client.clone()))).collect()];
    cells.extend(rows.iter().map(|row| label(row[0].kind).chain(row.iter().map(cell)).collect()));
    format!("\n{title}:\n{}\n", columns("  ", &cells).concat())
}
