//! `fanout template=#true`: the node is read once for each client, and the readings are joined.

use std::collections::HashMap;

use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::{Found, Reading};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::engine::fanout::duplicates::is_same;
use crate::engine::fanout::item::{Body, Item, Server};
use crate::engine::fanout::own_fields::KEY;
use crate::engine::resource::Lowering;
use crate::syntax::kdl::Node;

impl Reading<'_> {
    /// A file's text as this reading's client gets it. `None` if a template leaves nothing of it.
    pub(super) fn rendered(&self, path: &Utf8Path, saved: String) -> Result<Option<String>> {
        let Some(templates) = self.templates else { return Ok(Some(saved)) };
        Ok(Some(templates.render(saved, path)?).filter(|text| !text.trim().is_empty()))
    }

    /// Each different item that the node has for some client, limited to the clients that have it so.
    pub(super) fn for_each_client(
        &self,
        node: &Node,
        fanouts: &[&Node],
        clients: &[&str],
        cx: &Lowering,
    ) -> Result<Found> {
        let (mut items, mut problems) = (Vec::<Item>::new(), Vec::<Diagnostic>::new());
        let mut by_name: HashMap<_, Vec<usize>> = HashMap::new();
        for &client in clients {
            let reading = Reading { templates: Some(cx.templates().for_client(client)), ..*self };
            for found in reading.node(node, fanouts, cx)? {
                let mut item = match found {
                    Ok(item) => item,
                    Err(new) => {
                        problems.extend(problems.iter().all(|old| old.message != new.message).then_some(new));
                        continue;
                    }
                };
                if item.found.only_for.take().is_some_and(|named| !named.iter().any(|name| name == client)) {
                    continue;
                }
                let alike = by_name.entry((item.kind, item.name.clone(), item.source.clone())).or_default();
                let at = alike.iter().copied().find(|&at| is_equal(&items[at], &item)).unwrap_or_else(|| {
                    items.push(item);
                    *alike.push_mut(items.len() - 1)
                });
                items[at].found.only_for.get_or_insert_default().push(client.to_owned());
            }
        }
        for item in &mut items {
            let is_rendered = |text: &str| {
                Ok::<_, Diagnostic>(self.sources.text(&item.source)?.is_some_and(|saved| saved != text))
            };
            item.found.is_rendered = !item.found.is_translated
                && item.markdown().map_or(Ok(false), |text| is_rendered(&text.text))?;
            item.found
                .only_for
                .take_if(|named| clients.iter().all(|client| named.iter().any(|name| name == client)));
        }
        Ok(items.into_iter().map(Ok).chain(problems.into_iter().map(Err)).collect())
    }
}

fn is_equal(a: &Item, b: &Item) -> bool {
    match (&a.body, &b.body) {
        (Body::Setting(a), Body::Setting(b)) => a == b,
        (Body::Permission(a), Body::Permission(b)) => a == b,
        _ => is_same(a, b),
    }
}

/// Makes one item of the renderings of a text or server, so that they are placed with each other in view.
pub(in crate::engine::fanout) fn join(items: &mut Vec<Item>, fanouts: &[&Node]) {
    if !fanouts.iter().any(|node| node.flag("template")) {
        return;
    }
    let (mut joined, mut firsts) = (Vec::<Item>::new(), HashMap::new());
    for item in items.drain(..) {
        let Some(clients) = item.found.only_for.as_ref().filter(|_| fanouts[item.node].flag("template"))
        else {
            joined.push(item);
            continue;
        };
        let at = *firsts
            .entry((item.node, item.kind, item.name.clone(), item.source.clone()))
            .or_insert(joined.len());
        let Some(first) = joined.get_mut(at) else {
            joined.push(item);
            continue;
        };
        match (&mut first.body, &item.body, item.markdown()) {
            (_, _, Some(text)) => {
                first.found.is_rendered = true;
                first.found.renderings.extend(clients.iter().map(|client| (client.clone(), text.clone())));
            }
            (Body::Server(common), Body::Server(own), _) if has_same_options(common, own) => {
                add_fields(common, own, clients)
            }
            _ => {
                joined.push(item);
                continue;
            }
        }
        first.found.only_for.get_or_insert_default().extend(clients.iter().cloned());
    }
    *items = joined;
}

/// Gives each client the fields that make `common` into `own`, under those that it has already.
fn add_fields(common: &mut Server, own: &Server, clients: &[String]) {
    let difference = difference(&json!(common), &json!(own));
    if let Value::Object(all) = common.others.entry(KEY).or_insert_with(|| json!({})) {
        for client in clients {
            crate::engine::manifest::variables::fill(
                all.entry(client).or_insert_with(|| json!({})),
                &difference,
            );
        }
    }
}

fn difference(old: &Value, new: &Value) -> Value {
    let (Value::Object(before), Value::Object(after)) = (old, new) else { return new.clone() };
    let changed = before.keys().chain(after.keys()).filter(|key| *key != KEY && old[key] != new[key]);
    changed.map(|key| (key.clone(), difference(&old[key], &new[key]))).collect::<Map<_, _>>().into()
}

/// Whether they differ only in fields that are translated. `common` may have gained fields for other clients.
fn has_same_options(common: &Server, own: &Server) -> bool {
    let options = |server: &Server| {
        server
            .others
            .iter()
            .filter(|(key, _)| *key != KEY)
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect::<Map<_, _>>()
    };
    let mut tables = own.others.get(KEY).and_then(Value::as_object).into_iter().flatten();
    options(common) == options(own)
        && tables.all(|(client, fields)| common.others.get(KEY).is_some_and(|all| all[client] == *fields))
}
