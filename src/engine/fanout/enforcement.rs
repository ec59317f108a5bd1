//! What a client's files must hold for it to keep to a `deny` rule, whatever a manifest says of that client.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::item::{Body, Item, Kind, Permission, Provenance};
use super::render::{self, Job, Write};
use super::target::Target;
use crate::clients::{Client, Place};
use crate::engine::model::DesiredValue;
use crate::engine::resource::Lowering;
use crate::syntax::document::Value;

/// One thing that must be in a file.
pub(crate) enum Trace {
    Part {
        path: Utf8PathBuf,
        key: Vec<String>,
        holds: DesiredValue,
    },
    /// A generated file is `head`, rows with `row` among them, and `tail`.
    Row {
        path: Utf8PathBuf,
        head: String,
        tail: String,
        row: String,
    },
}

/// All that ctrl would write for `client` to deny `rule`. `None` if the client has no way to.
///
/// `items` are those of the manifest, since the names of its servers are part of a generated hook.
pub(crate) fn traces(client: &Arc<Client>, rule: &str, items: &[Item], cx: &Lowering) -> Option<Vec<Trace>> {
    let target = Target::new(client, cx).ok()?;
    let item = &Item {
        kind: Kind::Permission,
        name: rule.to_owned(),
        source: Utf8PathBuf::new(),
        origin: client.origin.clone(),
        node: 0,
        body: Body::Permission(Permission::parse("deny", rule)),
        found: Provenance::default(),
    };
    let (text, rule, launcher, model, is_accepted) = Default::default();
    let own = &Default::default();
    let job =
        Job { item, items, text, rule, own, target: &target, scope: cx.scope, launcher, model, is_accepted };
    let rendered = render::item(&job, target.own_place(Kind::Permission)).ok()?;
    let trace = |write| match write {
        Write::Part { path, key, holds } => Trace::Part { path, key, holds },
        Write::Row { path, frame, row } => {
            let marked = render::filled(frame, "\0");
            let (head, tail) = marked.split_once('\0').unwrap_or((&marked, ""));
            Trace::Row { path, head: head.to_owned(), tail: tail.to_owned(), row }
        }
    };
    Some(Vec::from_iter(rendered.shared.into_iter().map(trace))).filter(|traces| !traces.is_empty())
}

/// The `deny` rules of a file in a client's own format, as the sources would spell them.
pub(crate) fn own_denials(client: &Client, place: &Place, text: &str, file: &Value) -> Vec<String> {
    let rules = super::parse::permissions(client, place, text, file).into_iter().flatten();
    rules.filter(|rule| rule.value.0 == "deny").map(|rule| rule.value.1).collect()
}
