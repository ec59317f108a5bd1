//! What a client gets both from the home and from the project. A project's files serve everyone who works on it, so
//! ctrl cannot leave out what one person's home has too.

use super::{Findings, Subject};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::engine::fanout::{Body, Catalogue, ClientView, Item, Kind, Loaded, Loading};
use crate::engine::workspace::{Options, Selection, Workspace};

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    // The check for drift says why a manifest does not load.
    let declared = |selection: &Selection, is_project: bool| {
        let workspace = Workspace::open(subject.machine.clone(), selection).ok();
        let workspace = workspace.filter(|workspace| workspace.scope.is_project == is_project)?;
        Some(workspace.declare(&Options { offline: true, ..Options::default() }).ok()?.0.catalogue)
    };
    let Some(project) = declared(&subject.selection, true) else { return Ok(None) };
    let Some(home) = declared(&Selection { manifest: None, global: true }, false) else { return Ok(None) };
    let warning = |view: &ClientView| {
        let at_home = home.views.iter().find(|other| other.client.name() == view.client.name())?;
        let mut doubled = doubled(subject, (&project, view), (&home, at_home));
        doubled.sort_unstable();
        doubled.dedup();
        let labels: Vec<_> = doubled.iter().map(|&item| project.items[item].label()).collect();
        labels.first()?;
        let (client, labels) = (view.client.name(), labels.join(", "));
        let message = format!("{client} gets these from both the home and the project: {labels}");
        let hint = "remove each from one of the two, or `exclude` it in that `fanout`";
        Some(Diagnostic::warning(codes::FANOUT_DOUBLE, message).hint(hint))
    };
    Ok(Some(project.views.iter().filter_map(warning).collect()))
}

type Received<'a> = (&'a Catalogue, &'a ClientView);

/// The project's items that the client has twice. Of most kinds, one of a name replaces the other.
fn doubled(subject: &Subject, (project, view): Received, (home, at_home): Received) -> Vec<usize> {
    let client = &view.client;
    let drops_copies = client.paths(Kind::Instructions, true).any(|(place, _)| place.is_merged);
    let is_repeated = |loaded: &&Loaded| {
        let is_dropped = |other: &Loaded| {
            let [own, others] = [loaded, other].map(|loaded| subject.read(&loaded.via).ok());
            drops_copies && own.is_some() && own == others
        };
        let mut equal = at_home.always_loaded.iter().filter(|other| other.text.trim() == loaded.text.trim());
        !loaded.text.trim().is_empty() && equal.any(|other| !is_dropped(other))
    };
    let is_twice = |item: &Item, other: &Item| match (&item.body, &other.body) {
        // Claude Code runs equal hooks once.
        (Body::Hook(own), Body::Hook(others)) => own == others && !client.is_native(),
        (Body::Skill { .. }, Body::Skill { .. }) => client.skills.lists_all && item.name == other.name,
        (Body::Text(own), Body::Text(others)) if (item.kind, other.kind) == (Kind::Rule, Kind::Rule) => {
            own.globs() == others.globs() && own.body().trim() == others.body().trim()
        }
        _ => false,
    };
    let others = view.deliveries.iter().filter(|delivery| {
        let item = &project.items[delivery.item];
        delivery.loading != Loading::Always
            && at_home.deliveries.iter().any(|other| is_twice(item, &home.items[other.item]))
    });
    let texts = view.always_loaded.iter().filter(is_repeated).filter_map(|loaded| loaded.item);
    texts.chain(others.map(|delivery| delivery.item)).collect()
}
