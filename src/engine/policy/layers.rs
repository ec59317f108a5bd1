//! What a client makes of a document once it has laid it over the others that it reads.

use serde_json::json;

use super::Judge;
use super::keys::find;
use super::places::Settings;
use crate::clients::Client;
use crate::syntax::document::Value;

/// A document that a client lays others over.
pub(super) struct Layer<'a> {
    client: &'a str,
    /// The folder that it is for, as files are spelled.
    folder: &'a str,
    settings: &'a Settings<'a>,
}

/// The settings in force, with one profile or with none.
pub(super) struct View {
    /// The profile's key. Empty for none.
    pub profile: Vec<String>,
    pub value: Value,
}

/// The layers among these documents. Each comes after those that it outranks.
pub(super) fn among<'a>(all: &'a [Settings<'a>]) -> Vec<Layer<'a>> {
    let mut layers = Vec::new();
    for settings in all {
        let spelled = settings.file.spelled.as_str();
        let spelled = spelled.strip_suffix('c').filter(|rest| rest.ends_with(".json")).unwrap_or(spelled);
        for client in settings.clients() {
            let places = client.policy.layers.iter().enumerate();
            let folders = places.filter_map(|(at, written)| Some((spelled.strip_suffix(written)?, at)));
            let found = folders.filter(|(folder, _)| folder.is_empty() || folder.ends_with('/')).min();
            layers.extend(found.map(|(folder, at)| (at, Layer { client: client.name(), folder, settings })));
        }
    }
    layers.sort_by_key(|(at, layer)| (layer.folder.len(), *at));
    layers.into_iter().map(|(_, layer)| layer).collect()
}

/// Puts `upper` over `lower`, with its keys last. If it `adds`, a word under a table stays as the rule for all else.
fn lay(lower: &mut Value, upper: &Value, adds: bool) {
    if adds && lower.is_string() && upper.is_object() {
        *lower = json!({"*": lower.take()});
    }
    match (lower, upper) {
        (Value::Object(lower), Value::Object(upper)) => {
            for (key, value) in upper {
                let mut laid = lower.shift_remove(key).unwrap_or_default();
                lay(&mut laid, value, adds);
                lower.insert(key.clone(), laid);
            }
        }
        (_, Value::Null) => {}
        (lower, _) => *lower = upper.clone(),
    }
}

impl Judge<'_> {
    /// Each way in which `client` may run with this document as its innermost.
    pub(super) fn views(&self, client: &Client, settings: &Settings, document: &Value) -> Vec<View> {
        let own = self.layers.iter().filter(|layer| layer.client == client.name());
        let below = own.take_while(|layer| layer.settings.file.path != settings.file.path);
        let below = below.filter(|layer| settings.file.spelled.starts_with(layer.folder));
        let mut value = Value::Null;
        below.flat_map(|layer| &layer.settings.value).for_each(|lower| lay(&mut value, lower, false));
        lay(&mut value, document, settings.is_agent());
        let profiles =
            client.policy.settings_tables.heeded(settings.is_at_home()).flat_map(|key| find(&value, key));
        let mut views = Vec::from_iter(profiles.map(|profile| {
            let mut value = value.clone();
            lay(&mut value, profile.value, true);
            View { profile: profile.key, value }
        }));
        views.push(View { profile: Vec::new(), value });
        views
    }
}
