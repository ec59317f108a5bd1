//! What each client supports, from its data, for `ctrl clients` and the manual.

use super::client::Client;
use super::item::Kind;

/// How one kind of item reaches a client in one scope.
pub(crate) struct Support<'a> {
    pub kind: Kind,
    /// `yes`, `no`, or what it becomes.
    pub how: &'static str,
    /// Where ctrl may write it.
    pub paths: Vec<&'a str>,
}

pub(crate) fn of(client: &Client, in_project: bool) -> Vec<Support<'_>> {
    let own = |kind: Kind| client.paths(kind.node(), in_project).filter(|(node, _)| !node.flag("foreign"));
    let support = |kind| {
        let stand_in = match kind {
            Kind::Rule => Some(("inline", Kind::Instructions)),
            Kind::Command => Some(("as skills", Kind::Skill)),
            Kind::Permission if client.checked().is_some() => Some(("by hook", Kind::Hook)),
            _ => None,
        };
        let (how, carrier) = match (own(kind).next(), stand_in) {
            (Some((node, _)), _) if node.text("format") == Some("plugin") => ("by plugin", kind),
            (Some(_), _) => ("yes", kind),
            (None, Some((how, carrier))) if own(carrier).next().is_some() => (how, carrier),
            (None, _) => ("no", kind),
        };
        Support { kind, how, paths: own(carrier).map(|(_, path)| path).collect() }
    };
    Kind::all().filter(|kind| *kind != Kind::Setting).map(support).collect()
}
