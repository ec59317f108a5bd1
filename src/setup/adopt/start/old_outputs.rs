//! Clears away what rulesync or ruler wrote, so that ctrl can write it from the same sources.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::Start;
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::clients::formats::native::PROJECT_VARIABLE;
use crate::clients::formats::other_tools::{CONVERTERS, rulesync};
use crate::clients::{Kind, Place};
use crate::engine::fanout::{Body, Catalogue, ClientView, Item, parse};
use crate::engine::resource::merge;
use crate::engine::workspace::manifest_draft::{line, prop};
use crate::engine::workspace::survey::Unstarted;
use crate::syntax::document::{Document, Value};

pub(super) fn is_linked(path: &Utf8Path) -> bool {
    !paths::resolve(path).is_ok_and(|real| real == path)
}

pub(super) fn is_converters(item: &Item) -> bool {
    CONVERTERS.contains(&item.found.layout.as_str())
}

/// The kinds of item that some client gets from a file that git ignores. A committed output of such a kind stays,
/// since it is all that a teammate without ctrl may have.
pub(super) fn kinds_ignored(catalogue: &Catalogue, ignored: &[Utf8PathBuf]) -> HashSet<Kind> {
    let ignored: HashSet<_> = ignored.iter().collect();
    let deliveries = catalogue.views.iter().flat_map(|view| &view.deliveries);
    deliveries
        .filter(|delivery| ignored.contains(&delivery.via))
        .map(|delivery| catalogue.items[delivery.item].kind)
        .collect()
}

/// Whether an old output can go without loss to teammates. A usual file of instructions is written anew in its place.
pub(super) fn may_go(file: &Utf8Path, kind: Kind, ignored: &HashSet<Kind>, catalogue: &Catalogue) -> bool {
    let mut places = catalogue.views.iter().flat_map(|view| view.client.paths(Kind::Instructions, true));
    !ignored.contains(&kind)
        || places.any(|(place, written)| place.instructions.is_usual && file.ends_with(written))
}

impl Start {
    /// Returns whether the project keeps such outputs out of git.
    pub(super) fn remove_old_outputs(
        &mut self,
        root: &Utf8Path,
        catalogue: &Catalogue,
        project: &Unstarted,
        kinds_ignored: &HashSet<Kind>,
    ) -> Result<bool> {
        self.remove_twins(catalogue, kinds_ignored);
        let mut ignored: Vec<Utf8PathBuf> = Vec::new();
        for view in &catalogue.views {
            let given = view.deliveries.iter().map(|delivery| &catalogue.items[delivery.item]);
            let given: Vec<_> = given.filter(|item| is_converters(item)).collect();
            for kind in Kind::all().filter(|_| !given.is_empty()) {
                let items: Vec<_> = given.iter().copied().filter(|item| item.kind == kind).collect();
                for (place, written) in view.client.paths(kind, true).filter(|(place, _)| !place.is_foreign) {
                    match written.split_once('*') {
                        Some((start, end)) => {
                            let names = items
                                .iter()
                                .map(|item| [start, &item.name, end.trim_start_matches('*')].concat());
                            ignored.extend(names.map(|name| root.join(name)));
                        }
                        None if kind == Kind::Instructions => ignored.extend(
                            (place.instructions.is_usual && !items.is_empty()).then(|| root.join(written)),
                        ),
                        None => self.remove_entries(&root.join(written), place, &items)?,
                    }
                }
            }
        }
        // Discovery does not see what git ignores, so these go by their names.
        ignored.retain(|path| path.exists() && !is_linked(path) && project.is_git_ignored(path));
        let has_hooks = catalogue.items.iter().any(|item| is_converters(item) && item.kind == Kind::Hook);
        let plugins = rulesync::PLUGINS.map(|name| root.join(name)).into_iter();
        let is_private = !ignored.is_empty();
        for path in
            ignored.into_iter().chain(plugins.filter(|path| has_hooks && path.exists() && !is_linked(path)))
        {
            self.edits.remove(path);
        }
        Ok(is_private)
    }

    /// Takes the servers or hooks among `items` out of a client's settings.
    fn remove_entries(&mut self, path: &Utf8Path, place: &Place, items: &[&Item]) -> Result<()> {
        let siblings = items.iter().flat_map(|item| &item.found.twins).map(|twin| twin.source.as_path());
        let siblings = siblings.filter(|file| {
            file.parent() == path.parent()
                && (file.file_stem() == path.file_stem() || place.kind == Kind::Hook)
        });
        for file in std::iter::once(path)
            .chain(siblings)
            .filter(|file| !items.is_empty() && file.is_file() && !is_linked(file))
        {
            let saved = self.edits.text(file)?;
            let Some(Ok(mut settings)) = merge::format_of(file).map(|format| Document::parse(format, &saved))
            else {
                continue;
            };
            let is_done = items.iter().all(|item| match &item.body {
                Body::Server(_) if item.found.twins.iter().all(|twin| twin.agrees || twin.source != file) => {
                    let key = [parse::server_table(place).to_owned(), item.name.clone()];
                    settings.get(&key).is_none() || settings.remove(&key).is_ok()
                }
                Body::Hook(hook) => {
                    remove_hook(&mut settings, place, hook.command().unwrap_or_default()).is_some()
                }
                _ => true,
            });
            if is_done && settings.text() != saved {
                self.edits.put(file.to_owned(), settings.text(), None);
            }
        }
        Ok(())
    }

    /// The children of `fanout` that keep for each client what a converter gave it without its limits.
    pub(super) fn losses_accepted_before(catalogue: &Catalogue) -> Vec<String> {
        let accepted = |view: &ClientView| {
            let items = view.would_gain.iter().map(|&item| &catalogue.items[item]);
            let had = items.filter(|item| is_converters(item) && item.is_written_for(view.client.name()));
            let names: Vec<_> = had.map(|item| format!("{}:{}", item.kind.noun(), item.name)).collect();
            (!names.is_empty()).then(|| line("accept-loss", names) + &prop("for", view.client.name()))
        };
        catalogue.views.iter().filter_map(accepted).collect()
    }

    /// Removes what a converter wrote from its sources as they are now.
    fn remove_twins(&mut self, catalogue: &Catalogue, kinds_ignored: &HashSet<Kind>) {
        for item in catalogue.items.iter().filter(|item| is_converters(item) && item.markdown().is_some()) {
            let is_for =
                |client: &String| item.found.only_for.as_ref().is_none_or(|only| only.contains(client));
            let twins = item.found.twins.iter().filter(|twin| {
                twin.agrees
                    && !twin.is_link
                    && !is_linked(&twin.source)
                    && may_go(&twin.source, item.kind, kinds_ignored, catalogue)
            });
            for twin in twins.filter(|_| {
                item.found.written_for.iter().all(|client| is_for(client) || *client == item.found.layout)
            }) {
                let is_folder = twin.source.ends_with(crate::engine::fanout::SKILL);
                self.edits
                    .remove(if is_folder { paths::parent(&twin.source) } else { &twin.source }.to_owned());
            }
        }
    }
}

/// Removes each entry that runs `command` and nothing else. `None` if the file cannot be edited so.
fn remove_hook(settings: &mut Document, place: &Place, command: &str) -> Option<()> {
    let plain = |command: &str| {
        let command = command.replace('"', "").replace(&format!("${PROJECT_VARIABLE}/"), "");
        command.trim_start_matches("./").to_owned()
    };
    let runs_it = |handler: &Value| {
        ["command", "bash"].iter().any(|key| handler[key].as_str().map(plain) == Some(plain(command)))
    };
    let table = place.key.clone().unwrap_or_else(|| "hooks".to_owned());
    for (event, entries) in settings.value()[&table].as_object().cloned().unwrap_or_default() {
        let key = [table.clone(), event];
        for (at, entry) in entries.as_array()?.iter().enumerate().rev() {
            if entry["hooks"].as_array().map_or(runs_it(entry), |handlers| handlers.iter().all(runs_it)) {
                settings.remove_member(&key, at).ok()?;
            }
        }
        if settings.members(&key).is_some_and(<[_]>::is_empty) {
            settings.remove(&key).ok()?;
        }
    }
    Some(())
}
