//! Decides between items of one name.

use std::collections::BTreeMap;

use super::audience::Audience;
use super::item::{Body, Item, Kind};
use super::plugins::is_shipped;
use crate::base::diagnostic::Diagnostic;
use crate::base::{codes, paths};
use crate::clients::formats::native;
use crate::engine::model::Content;
use crate::engine::resource::Lowering;
use crate::syntax::kdl::Node;

pub(super) fn overrides(item: &Item, fanouts: &[&Node]) -> bool {
    let node = fanouts[item.node];
    node.flag("override")
        || node.children.iter().any(|child| child.origin.span == item.origin.span && child.flag("override"))
}

/// Equal ones agree, `override=#true` decides, a shipped one gives way, and the rest is an error.
/// Returns the indices of the items that stay.
pub(super) fn settle(
    items: &[Item],
    fanouts: &[&Node],
    audience: &Audience,
    clients: &[&str],
    cx: &mut Lowering,
) -> Vec<usize> {
    let overrides = |item| overrides(item, fanouts);
    // Of equal items the one that a client reads in place stays, since ctrl must not write over it.
    let in_place = [native::FOLDER, native::SERVERS].map(|name| cx.scope.base().join(name));
    let is_in_place = |item: &Item| {
        !item.found.layout.is_empty() || in_place.iter().any(|place| paths::is_within(&item.source, place))
    };
    let mut by_name: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (at, item) in items.iter().enumerate() {
        by_name.entry(identity(item)).or_default().push(at);
    }
    let mut live = Vec::new();
    for mut duplicates in by_name.into_values() {
        duplicates
            .sort_by_key(|&at| (!overrides(&items[at]), is_shipped(&items[at]), !is_in_place(&items[at])));
        let first = live.len();
        for at in duplicates {
            let item = &items[at];
            let gets_both =
                |other: &Item, client| !audience.excludes(item, client) && !audience.excludes(other, client);
            let mut winners = live[first..].iter().map(|&winner| &items[winner]);
            match winners.find(|winner| clients.iter().any(|client| gets_both(winner, client))) {
                None => live.push(at),
                Some(winner) if overrides(winner) != overrides(item) || is_same(winner, item) => {}
                Some(winner) if is_shipped(item) && !is_shipped(winner) => {}
                Some(winner) => cx.report(clash(winner, item)),
            }
        }
    }
    live.sort_unstable();
    live
}

/// Names differ by more than case, since some disks fold it.
fn identity(item: &Item) -> (Kind, String) {
    let name = match &item.body {
        Body::Hook(hook) => format!("{} {:?}{}", item.name, hook.matcher, hook.particulars()),
        Body::Permission(rule) => format!("{} {}", item.name, rule.decision),
        // Their keys are claimed one by one, and clash there.
        Body::Setting(_) => format!("{} {}", item.name, item.source),
        Body::Instructions { .. } => item.name.clone(),
        _ => item.name.to_lowercase(),
    };
    (item.kind, format!("{}:{name}", item.found.package))
}

pub(super) fn is_same(a: &Item, b: &Item) -> bool {
    let text = |item: &Item| item.markdown().map(|markdown| markdown.text.clone());
    let digests = |files: &[(String, Content)]| -> Vec<_> {
        files.iter().map(|(name, content)| (name.clone(), content.digest)).collect()
    };
    (a.name == b.name && text(a) == text(b))
        && match (&a.body, &b.body) {
            (Body::Skill { files: a, .. }, Body::Skill { files: b, .. }) => digests(a) == digests(b),
            (Body::Server(a), Body::Server(b)) => a == b,
            (Body::Hook(a), Body::Hook(b)) => a == b,
            _ => true,
        }
}

fn clash(first: &Item, second: &Item) -> Diagnostic {
    let place = |item: &Item| {
        let from_manifest = paths::below(&item.source, paths::parent(&item.origin.file.path));
        let plain = || from_manifest.unwrap_or(item.source.as_str()).to_owned();
        crate::engine::source::git::display_path(&item.source).unwrap_or_else(plain)
    };
    Diagnostic::error(
        codes::FANOUT_CLASH,
        format!("{} comes from both {} and {}", second.label(), place(first), place(second)),
    )
    .hint("rename one with as=, `exclude` one, or give override=#true to the node that should win")
    .label(&first.origin, "one")
    .label(&second.origin, "the other")
}
