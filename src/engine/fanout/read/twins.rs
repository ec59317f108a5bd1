//! Joins the versions that several layouts hold of one item. The first goes to the clients that have none, and each
//! other stays its own client's.

use std::collections::{HashMap, HashSet};

use super::{Found, SKILL};
use crate::clients::formats::native;
use crate::engine::fanout::duplicates::is_same;
use crate::engine::fanout::instructions::digest_of;
use crate::engine::fanout::item::{Body, Hook, Item, Kind, Twin};
use crate::engine::fanout::registry::SHARED_LAYOUT;
use crate::syntax::markdown::overlap::Said;

fn flat_name(item: &Item) -> String {
    format!("{}:{}", item.found.package, item.name.to_lowercase().replace('/', "-"))
}

/// What makes two items one: the name, and for a rule also its scope with its text.
fn identities(item: &Item) -> Vec<(Kind, String)> {
    let keys = match &item.body {
        Body::Instructions { text, folder, .. } => vec![format!("{folder}:{}", digest_of(&text.text))],
        Body::Text(text) if item.kind == Kind::Rule => {
            vec![flat_name(item), format!("{:?}{}", text.globs(), digest_of(text.body()))]
        }
        Body::Hook(hook) => {
            vec![format!(
                "{} {}{}",
                hook.event,
                Hook::plain(hook.command().unwrap_or(&item.name)),
                hook.particulars()
            )]
        }
        Body::Permission(rule) => vec![format!("{} {}", rule.decision, item.name.replace(":*)", " *)"))],
        Body::Setting(_) => Vec::new(),
        _ => vec![flat_name(item)],
    };
    let mut keys: Vec<_> = keys.into_iter().map(|key| (item.kind, key)).collect();
    match (item.kind, item.markdown()) {
        (_, Some(text)) if was_rule(item) => {
            keys.push((Kind::Rule, flat_name(item)));
            keys.push((Kind::Instructions, format!("{}:{}", item.found.package, digest_of(text.body()))));
        }
        // A copy goes under the name of its file.
        (Kind::Agent, _) => {
            let stem = item.source.file_name().and_then(|name| name.split('.').next()).unwrap_or_default();
            keys.push((Kind::Agent, format!("{}:{}", item.found.package, stem.to_lowercase())));
        }
        _ => {}
    }
    keys
}

/// Whether they are hooks that name different tools. Clients punctuate patterns differently, so only letters count.
fn are_for_other_tools(first: &Item, other: &Item) -> bool {
    let letters = |tool: &str| tool.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    let [own, its] = [first, other].map(|item| match &item.body {
        Body::Hook(Hook { matcher: Some(matcher), .. }) => {
            matcher.split('|').map(letters).filter(|tool| !tool.is_empty()).collect()
        }
        _ => HashSet::new(),
    });
    !own.is_empty() && !its.is_empty() && own.is_disjoint(&its)
}

/// Whether two versions say the same, however each is spelled.
fn agree(first: &Item, other: &Item) -> bool {
    match (&first.body, &other.body, first.markdown().zip(other.markdown())) {
        (Body::Skill { files: a, .. }, Body::Skill { files: b, .. }, _)
            if b.iter().any(|(name, content)| {
                a.iter().all(|file| (&file.0, file.1.digest) != (name, content.digest))
            }) =>
        {
            false
        }
        // Most are exact copies, and a project may have one of each item for every client.
        (.., Some((a, b))) if a.body().trim_matches('\n') == b.body().trim_matches('\n') => true,
        (.., Some((a, b))) => {
            let (a, b) = (Said::of(a.body()), Said::of(b.body()));
            a.covers(&b) && b.covers(&a)
        }
        (Body::Server(a), Body::Server(b), _) => a.covers(b),
        _ => true,
    }
}

/// Whether `other` is just what ctrl would write there, so that ctrl takes it over and keeps it in step.
fn is_plain_copy(first: &Item, other: &Item) -> bool {
    let is_link = other.found.paths.iter().any(|path| first.found.paths.contains(path));
    let is_sound = |text: &crate::syntax::markdown::text::Markdown| {
        text.head.strict && ["name", "description"].iter().all(|key| text.head.text(key).is_some())
    };
    !is_link
        && first.found.layout == native::CLIENT
        && other.found.layout == SHARED_LAYOUT
        && (first.kind == Kind::Instructions
            || (is_same(first, other) && first.markdown().is_some_and(is_sound)))
}

/// A rule that the model must ask for is read as a skill.
fn was_rule(item: &Item) -> bool {
    item.kind == Kind::Skill && !item.source.ends_with(SKILL)
}

pub(super) fn join(mut found: Found) -> Found {
    let mut layouts = found.iter().flatten().map(|item| &item.found.layout);
    if layouts.next().is_none_or(|first| layouts.all(|other| other == first)) {
        return found;
    }
    found.sort_by_key(|item| item.as_ref().is_ok_and(was_rule));
    let (mut kept, mut problems) = (Vec::<Item>::new(), Vec::new());
    let mut kept_with = HashMap::<_, Vec<usize>>::new();
    for item in found.into_iter().filter_map(|item| item.map_err(|problem| problems.push(problem)).ok()) {
        let keys = if item.found.layout.is_empty() { Vec::new() } else { identities(&item) };
        let mut earlier = keys.iter().filter_map(|key| kept_with.get(key)).flatten().copied();
        let is_twin = |&at: &usize| {
            kept[at].found.layout != item.found.layout && !are_for_other_tools(&kept[at], &item)
        };
        let Some(at) = earlier.find(is_twin) else {
            keys.into_iter().for_each(|key| kept_with.entry(key).or_default().push(kept.len()));
            kept.push(item);
            continue;
        };
        if is_plain_copy(&kept[at], &item) {
            kept[at].found.copies.push(item.source);
            continue;
        }
        let is_link = item.found.paths.iter().any(|path| kept[at].found.paths.contains(path));
        let twin = Twin { agrees: agree(&kept[at], &item), is_link, source: item.source };
        let found = &mut kept[at].found;
        found.twins.push(twin);
        found.paths.extend(item.found.paths);
        found.written_for.extend(item.found.written_for);
    }
    kept.into_iter().map(Ok).chain(problems.into_iter().map(Err)).collect()
}
