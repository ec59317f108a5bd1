//! What each client supports, from its data, for `ctrl clients` and the manual.

use super::{Client, Format, Kind};

const NO: &str = "no";

/// How one kind of item reaches a client.
pub(crate) struct Support<'a> {
    pub kind: Kind,
    pub project: InScope<'a>,
    pub home: InScope<'a>,
}

pub(crate) struct InScope<'a> {
    /// `yes`, `no`, or what the item becomes.
    pub how: &'static str,
    /// Where ctrl may write it.
    pub paths: Vec<&'a str>,
}

impl Support<'_> {
    pub fn summary(&self) -> String {
        match (self.project.how, self.home.how) {
            (project, home) if project == home => project.to_owned(),
            (NO, _) => "home only".to_owned(),
            (_, NO) => "project only".to_owned(),
            (project, home) => format!("{project}; home: {home}"),
        }
    }
}

pub(crate) fn kinds() -> impl Iterator<Item = Kind> {
    Kind::all().filter(|kind| *kind != Kind::Setting)
}

pub(crate) fn of(client: &Client) -> Vec<Support<'_>> {
    kinds()
        .map(|kind| Support {
            kind,
            project: in_scope(client, kind, true),
            home: in_scope(client, kind, false),
        })
        .collect()
}

fn in_scope(client: &Client, kind: Kind, in_project: bool) -> InScope<'_> {
    let own = |kind: Kind| client.paths(kind, in_project).filter(|(place, _)| !place.is_foreign);
    let stand_in = match kind {
        Kind::Rule => Some(("inline", Kind::Instructions)),
        Kind::Command => Some(("as skills", Kind::Skill)),

        _ => None,
    };
    let (how, carrier) = match (own(kind).next(), stand_in) {
        (Some((place, _)), _) if place.format == Format::Plugin => ("by plugin", kind),
        (Some((place, _)), _) if place.format == Format::Hook => ("by hook", kind),
        (Some(_), _) => ("yes", kind),
        (None, Some((how, carrier))) if own(carrier).next().is_some() => (how, carrier),
        (None, _) => (NO, kind),
    };
    InScope { how, paths: own(carrier).map(|(_, path)| path).collect() }
}
