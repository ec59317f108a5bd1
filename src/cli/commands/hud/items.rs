//! Tables of items by client. Each cell is the file from which that client reads that item.

use std::collections::BTreeMap;

use camino::Utf8Path;
use serde_json::{Value, json};

use crate::base::machine::Machine;
use crate::base::scope::Scope;
use crate::clients::Kind;
use crate::engine::fanout::{self, Catalogue, Item};

/// What a manifest fans out.
pub(super) fn table(catalogue: &Catalogue, scope: &Scope) -> Value {
    let Catalogue { items, views, .. } = catalogue;
    let mut files = vec![vec![None; views.len()]; items.len()];
    for (column, view) in views.iter().enumerate() {
        for delivery in &view.deliveries {
            files[delivery.item][column] = Some(scope.display_path(&delivery.via));
        }
    }
    let mut rows: Vec<_> = items.iter().zip(files).collect();
    rows.sort_by_key(|(item, _)| (item.kind, &item.name));
    let row = |(item, via): (&Item, _)| json!({"kind": item.kind.noun(), "name": item.name, "via": via});
    json!({
        "clients": views.iter().map(|view| view.client.name()).collect::<Value>(),
        "items": rows.into_iter().map(row).collect::<Value>(),
    })
}

/// The skills that each client finds in a project, whoever put them there.
pub(super) fn skills_in(root: &Utf8Path, machine: &Machine) -> Value {
    let mut clients = fanout::known(&[]);
    clients.retain(|client| client.is_usual_on(machine));
    let mut rows = BTreeMap::new();
    for (column, client) in clients.iter().enumerate() {
        for folder in client.paths(Kind::Skill, true).filter_map(|(_, pattern)| pattern.strip_suffix("/*")) {
            for entry in root.join(folder).read_dir_utf8().into_iter().flatten().flatten() {
                let file = format!("{folder}/{}/SKILL.md", entry.file_name());
                if root.join(&file).is_file() {
                    let row = rows.entry(entry.file_name().to_owned()).or_insert(vec![None; clients.len()]);
                    row[column].get_or_insert(file);
                }
            }
        }
    }
    json!({
        "clients": clients.iter().map(|client| client.name()).collect::<Value>(),
        "items": rows.iter().map(|(name, via)| json!({"kind": "skill", "name": name, "via": via})).collect::<Value>(),
    })
}
