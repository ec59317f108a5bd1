//! Keeps a client from getting the same lines twice, where several layouts hold near copies of one text.

use std::collections::{BTreeMap, HashMap};

use camino::Utf8Path;

use super::audience::Audience;
use super::item::{Body, Item, Kind};
use super::target::Target;
use crate::base::paths;
use crate::clients::in_scope;
use crate::engine::resource::Lowering;
use crate::syntax::markdown::overlap::{Said, remainder};

/// By item and target: what the client still lacks of that text, where it gets the rest from another.
pub(super) type Remainders = HashMap<(usize, usize), String>;

/// The folder in which an item that was found in a layout is always loaded, and its text.
pub(crate) fn standing_text(item: &Item) -> Option<(&str, &str)> {
    match &item.body {
        _ if item.found.layout.is_empty() => None,
        Body::Instructions { text, folder, .. } => Some((folder, text.body())),
        Body::Text(text) if item.kind == Kind::Rule => match &text.globs()[..] {
            [] => Some(("", text.body())),
            // A package's own rule is named after that package.
            [glob] => {
                let folder = glob.strip_suffix("/**").filter(|folder| item.name.starts_with(folder))?;
                Some((&item.name[..folder.len()], text.body()))
            }
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn remainders(
    items: &[Item],
    live: &[usize],
    targets: &[Target],
    audience: &Audience,
    cx: &Lowering,
) -> Remainders {
    let mut folders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &at in live {
        if let Some((folder, text)) = standing_text(&items[at]) {
            folders.entry(folder).or_default().push((at, text));
        }
    }
    let mut remainders = beside_each_other(items, live, targets, audience);
    for (folder, mut texts) in folders {
        if texts.iter().all(|(at, _)| items[*at].found.layout == items[texts[0].0].found.layout) {
            continue;
        }
        texts.sort_by_key(|(at, _)| items[*at].kind);
        let said: Vec<_> = texts.iter().map(|(_, text)| Said::of(text)).collect();
        let is_near = |a: usize, b: usize| {
            items[texts[a].0].found.layout != items[texts[b].0].found.layout && said[a].overlaps(&said[b])
        };
        let near: Vec<Vec<_>> =
            (0..texts.len()).map(|a| (0..texts.len()).filter(|&b| is_near(a, b)).collect()).collect();
        for (number, target) in
            targets.iter().enumerate().filter(|_| near.iter().any(|near| !near.is_empty()))
        {
            let is_read = |text: usize| reads_in_place(&items[texts[text].0], folder, target, cx);
            let is_given = |text: usize| !audience.excludes(&items[texts[text].0], target.name());
            for (text, near) in
                near.iter().enumerate().filter(|(text, near)| !near.is_empty() && !is_read(*text))
            {
                let gets_first = |&&other: &&usize| is_read(other) || (other < text && is_given(other));
                let shaped = |&other: &usize| {
                    Said::of(&audience.shape(texts[other].1, &items[texts[other].0], target.name()).text)
                };
                let known: Vec<_> = near.iter().filter(gets_first).map(shaped).collect();
                if !known.is_empty() {
                    let (item, text) = texts[text];
                    remainders.insert((item, number), remainder(text, &known.iter().collect::<Vec<_>>()));
                }
            }
        }
    }
    remainders
}

/// What the `AGENTS.md` of a folder of sources says beyond the `CLAUDE.md` there, where the two share lines.
fn beside_each_other(items: &[Item], live: &[usize], targets: &[Target], audience: &Audience) -> Remainders {
    let mut remainders = Remainders::new();
    for &at in live {
        let Some(path) = &items[at].found.adds_to else { continue };
        for (number, target) in targets.iter().enumerate() {
            let Some(own) = items[at].markdown_for(target.name()) else { continue };
            let is_main = |other: &&Item| other.source == *path && !audience.excludes(other, target.name());
            let main = live.iter().map(|&other| &items[other]).find(is_main);
            let Some((main, text)) = main.zip(main.and_then(Item::markdown)) else { continue };
            let known = Said::of(&audience.shape(text.body(), main, target.name()).text);
            let rest = remainder(own.body(), &[&known]);
            if rest != remainder(own.body(), &[]) {
                remainders.insert((at, number), rest);
            }
        }
    }
    remainders
}

fn reads_in_place(item: &Item, folder: &str, target: &Target, cx: &Lowering) -> bool {
    let root = &cx.scope.root;
    let here = |path: &Utf8Path| {
        paths::below(path, root).map_or_else(|| path.to_owned(), |rest| root.join(folder).join(rest))
    };
    item.is_written_for(target.name())
        || target.places(item.kind).any(|place| {
            let mut hiding = in_scope(&place.about.instructions.hidden_by, cx.scope.is_project);
            let is_there = |written| {
                cx.place(written).and_then(|path| cx.sources.discovers(&here(&path))).unwrap_or_default()
            };
            match item.kind {
                Kind::Instructions => item.found.paths.contains(&here(&place.path)) && !hiding.any(is_there),
                _ => item.found.paths.iter().any(|path| place.finds(path)),
            }
        })
}
