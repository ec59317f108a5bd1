//! Clears away what rulesync or ruler wrote, so that ctrl can write it from the same sources.

use std::collections::{BTreeMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::Start;
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::clients::formats::other_tools::{CONVERTERS, ruler, rulesync};
use crate::clients::{Kind, Storage, in_scope};
use crate::engine::fanout::{Body, Catalogue, ClientView, Item};
use crate::engine::workspace::edits::PRIVATE;
use crate::engine::workspace::manifest_draft::{line, prop};
use crate::engine::workspace::survey::Unstarted;
use crate::syntax::document::{Document, Format};
use crate::syntax::markdown::overlap::{Said, remainder};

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

/// An output's text without what the converter has put around the sources, of which `first` is the main one.
pub(super) fn without_converters_words(output: &str, first: &str) -> String {
    let has_preamble = rulesync::PREAMBLES.iter().any(|start| output.trim_start().starts_with(start));
    let opening = first.lines().find(|line| !line.trim().is_empty()).filter(|_| has_preamble);
    let start = opening.and_then(|opening| output.lines().position(|line| line == opening));
    let lines = output.split_inclusive('\n').skip(start.unwrap_or_default());
    lines.filter(|line| !ruler::COMMENTS.iter().any(|start| line.starts_with(start))).collect()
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
        // Discovery does not see what git ignores, so those outputs go by their names.
        let mut named = BTreeMap::new();
        for view in &catalogue.views {
            let given = view.deliveries.iter().map(|delivery| &catalogue.items[delivery.item]);
            let given: Vec<_> = given.filter(|item| is_converters(item)).collect();
            for kind in Kind::all().filter(|_| !given.is_empty()) {
                let items: Vec<_> = given.iter().copied().filter(|item| item.kind == kind).collect();
                for (place, written) in view.client.paths(kind, true).filter(|(place, _)| !place.is_foreign) {
                    let path_of = |item: &&Item| match (&item.body, written.split_once('*')) {
                        (Body::Instructions { folder, .. }, _) => {
                            place.instructions.is_usual.then(|| root.join(folder).join(written))
                        }
                        (_, ends) => ends.map(|(start, end)| {
                            root.join(&item.found.package)
                                .join([start, &item.name, end.trim_start_matches('*')].concat())
                        }),
                    };
                    named.extend(items.iter().filter_map(path_of).map(|path| (path, kind)));
                    if kind.storage() == Storage::Document {
                        self.remove_entries(root, written, &view.client, place, &items)?;
                    }
                }
            }
        }
        named.retain(|path, _| path.exists() && !is_linked(path) && project.is_git_ignored(path));
        for (path, kind) in &named {
            match kind {
                Kind::Instructions => self.remove_ignored_instructions(path, root, catalogue, project)?,
                _ => self.edits.remove(path.clone()),
            }
        }
        self.remove_rulesyncs_helpers(root, catalogue)?;
        Ok(!named.is_empty())
    }

    /// Lines that only such a file has may be private, so they do not go into the sources.
    fn remove_ignored_instructions(
        &mut self,
        path: &Utf8Path,
        root: &Utf8Path,
        catalogue: &Catalogue,
        project: &Unstarted,
    ) -> Result<()> {
        let saved = self.edits.text(path)?;
        let sources = catalogue.items.iter().filter(|item| is_converters(item)).filter_map(Item::markdown);
        let sources: Vec<_> = sources.map(|text| (text.body(), Said::of(text.body()))).collect();
        let (name, said) = (paths::below(path, root).unwrap_or_default(), Said::of(&saved));
        let Some((first, _)) = sources.iter().find(|(_, source)| source.overlaps(&said)) else {
            self.lose(
                format!("{name}, which git ignores, and which is in ctrl's way"),
                "move its text into the sources, or to a file of another name",
            );
            return Ok(());
        };
        self.edits.remove(path.to_owned());
        let known: Vec<_> = sources.iter().map(|(_, said)| said).collect();
        if !remainder(&without_converters_words(&saved, first), &known).is_empty() {
            let copy = Utf8PathBuf::from(format!("{path}.bak"));
            let is_beside = !copy.exists() && project.is_git_ignored(&copy);
            if is_beside {
                self.edits.put(copy, saved, Some(PRIVATE));
            }
            let place = if is_beside { format!("{name}.bak") } else { "the backup".to_owned() };
            self.lose(
                format!("lines that only {name} had, which git ignores"),
                &format!("if they still hold, copy them from {place} into the sources"),
            );
        }
        Ok(())
    }

    /// Removes the plugins and the copies of rules by which rulesync served some clients, and the settings that name them.
    fn remove_rulesyncs_helpers(&mut self, root: &Utf8Path, catalogue: &Catalogue) -> Result<()> {
        let items = || catalogue.items.iter().filter(|item| item.found.layout == rulesync::NAME);
        let rules = items().filter(|item| item.kind == Kind::Rule);
        let mut names: Vec<_> = rules
            .flat_map(|rule| rulesync::RULE_COPIES.map(|folder| format!("{folder}/{}.md", rule.name)))
            .collect();
        let has_hooks = items().any(|item| item.kind == Kind::Hook);
        names.extend(rulesync::PLUGINS.iter().filter(|_| has_hooks).map(ToString::to_string));
        names.retain(|name| root.join(name).exists() && !is_linked(&root.join(name)));
        names.iter().for_each(|name| self.edits.remove(root.join(name)));
        let places = catalogue.views.iter().flat_map(|view| view.client.paths(Kind::Instructions, true));
        for list in
            places.flat_map(|(place, _)| &place.companions).filter(|list| list.is_member && !names.is_empty())
        {
            let files = list.paths.iter().flat_map(|paths| in_scope(paths, true));
            for file in files
                .flat_map(|name| [root.join(name), root.join(format!("{name}c"))])
                .filter(|file| file.is_file())
            {
                let Ok(mut settings) = Document::parse(Format::Json, &self.edits.text(&file)?) else {
                    continue;
                };
                let members = settings.members(&list.key).unwrap_or_default().iter().enumerate().rev();
                let stale: Vec<_> = members
                    .filter(|(_, member)| names.iter().any(|name| *member == name))
                    .map(|(at, _)| at)
                    .collect();
                if !stale.is_empty()
                    && stale.into_iter().all(|at| settings.remove_member(&list.key, at).is_ok())
                {
                    self.edits.put(file, settings.text(), None);
                }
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
