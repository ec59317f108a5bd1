//! Takes the servers and hooks that a converter wrote out of a client's settings, and leaves the user's own.

use std::collections::BTreeSet;

use camino::Utf8Path;
use serde_json::json;

use super::Start;
use super::old_outputs::is_linked;
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::clients::{Client, Format, Kind, Place};
use crate::engine::fanout::{Body, Hook, Item, Server, parse};
use crate::engine::resource::merge;
use crate::syntax::document::{Document, Value};

impl Start {
    /// `written` is the file in which `place` keeps entries such as `items`.
    pub(super) fn remove_entries(
        &mut self,
        root: &Utf8Path,
        written: &str,
        client: &Client,
        place: &Place,
        items: &[&Item],
    ) -> Result<()> {
        let path = root.join(written);
        let siblings = items.iter().flat_map(|item| &item.found.twins).map(|twin| twin.source.as_path());
        let siblings = siblings.filter(|file| {
            file.parent() == path.parent()
                && (file.file_stem() == path.file_stem() || place.kind == Kind::Hook)
        });
        let files: BTreeSet<_> = siblings.chain([path.as_path()]).collect();
        for file in files.into_iter().filter(|file| !items.is_empty() && file.is_file() && !is_linked(file)) {
            let saved = self.edits.text(file)?;
            let Some(Ok(mut settings)) = merge::format_of(file).map(|format| Document::parse(format, &saved))
            else {
                continue;
            };
            let is_done = items.iter().all(|item| match &item.body {
                // The survey names a twin that differs.
                Body::Server(server)
                    if item.found.twins.iter().all(|twin| twin.agrees || twin.source != file) =>
                {
                    let key = [parse::server_table(place).to_owned(), item.name.clone()];
                    match settings.get(&key).map(|entry| is_copy_of(server, place, entry)) {
                        Some(true) => return settings.remove(&key).is_ok(),
                        Some(false) => self.lose(
                            format!(
                                "server `{}` in {}, which differs from its source",
                                item.name,
                                paths::below(file, root).unwrap_or_default()
                            ),
                            "put what it needs into the source, or give it another name",
                        ),
                        None => {}
                    }
                    true
                }
                Body::Hook(hook) => remove_hook(&mut settings, client, place, hook).is_some(),
                _ => true,
            });
            if is_done && settings.text() != saved {
                self.edits.put(file.to_owned(), settings.text(), None);
            }
        }
        Ok(())
    }
}

/// Whether a client's entry says nothing that the source lacks. Each client has its own names for further keys.
fn is_copy_of(source: &Server, place: &Place, entry: &Value) -> bool {
    parse::server(place, entry).is_ok_and(|parsed| {
        (parsed.losses.is_empty() || !source.others.is_empty())
            && serde_json::from_value(parsed.value).is_ok_and(|copy| source.covers(&copy))
    })
}

/// Removes each entry that is `hook` and nothing else. `None` if the file cannot be edited so.
fn remove_hook(settings: &mut Document, client: &Client, place: &Place, hook: &Hook) -> Option<()> {
    let table = place.key.as_deref().unwrap_or("hooks");
    let is_it = |own_event: &str, entry: &Value| {
        let says_it = |(event, group): (&str, Value)| {
            // A converter may copy a matcher untranslated, or leave it out where a client has no groups.
            let matchers = [&group["matcher"], &entry["matcher"]].map(Value::as_str);
            let has_matcher = matchers.contains(&hook.matcher.as_deref())
                || (place.format == Format::Flat && entry["matcher"].is_null());
            let command = group["hooks"][0]["command"].as_str();
            event == hook.event && has_matcher && command.map(Hook::plain) == hook.command().map(Hook::plain)
        };
        let handlers = parse::hooks(client, place, &json!({table: {own_event: [entry]}}));
        !handlers.is_empty() && handlers.into_iter().all(|parsed| parsed.is_ok_and(|it| says_it(it.value)))
    };
    for (event, entries) in settings.value()[table].as_object().cloned().unwrap_or_default() {
        let key = [table.to_owned(), event.clone()];
        for (at, entry) in entries.as_array()?.iter().enumerate().rev() {
            if is_it(&event, entry) {
                settings.remove_member(&key, at).ok()?;
            }
        }
        if settings.members(&key).is_some_and(<[_]>::is_empty) {
            settings.remove(&key).ok()?;
        }
    }
    Some(())
}
