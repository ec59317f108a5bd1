//! Brings together the copies of one text that a project has kept by hand, or that a converter wrote.

use std::collections::{BTreeSet, HashSet};

use camino::Utf8Path;

use super::Start;
use super::old_outputs::{is_converters, is_linked, may_go, without_converters_words};
use crate::base::diagnostic::Result;
use crate::base::scope::Scope;
use crate::base::style::some_of;
use crate::base::{paths, platform};
use crate::clients::Kind;
use crate::clients::formats::native;
use crate::clients::formats::other_tools::CONVERTERS;
use crate::engine::fanout::{Catalogue, Item, SHARED_LAYOUT, standing_text};
use crate::engine::workspace::manifest_draft::{line, prop};
use crate::engine::workspace::survey::twins_note;
use crate::syntax::markdown::frontmatter;
use crate::syntax::markdown::overlap::{Said, merged, remainder};

/// The name of the source for lines that only a converter's output had.
const LEFTOVERS: &str = "from-outputs.md";

/// A text that is always loaded in some folder.
struct Standing<'i> {
    item: &'i Item,
    folder: &'i str,
    text: &'i str,
    said: Said,
}

impl Standing<'_> {
    fn is_near(&self, other: &Self) -> bool {
        let imports = |from: &Self, to: &Self| {
            to.item.source.file_name().is_some_and(|name| from.text.contains(&format!("@{name}")))
        };
        self.folder == other.folder
            && self.item.found.layout != other.item.found.layout
            && self.said.overlaps(&other.said)
            && !imports(self, other)
            && !imports(other, self)
    }

    /// Its file and the exact copies of that, but for links.
    fn files(&self) -> impl Iterator<Item = &Utf8Path> {
        let twins = self.item.found.twins.iter().filter(|twin| twin.agrees).map(|twin| &twin.source);
        let all = [&self.item.source].into_iter().chain(&self.item.found.copies).chain(twins);
        all.map(|path| path.as_path()).filter(|path| !is_linked(path))
    }
}

impl Start {
    /// Returns the manifest's nodes for the copies that stay.
    pub(super) fn reconcile(
        &mut self,
        scope: &Scope,
        catalogue: &Catalogue,
        layouts: &BTreeSet<String>,
        kinds_ignored: &HashSet<Kind>,
    ) -> Result<String> {
        let standing = |item| {
            standing_text(item).map(|(folder, text)| Standing { item, folder, text, said: Said::of(text) })
        };
        let (sources, mut others): (Vec<_>, Vec<_>) =
            catalogue.items.iter().filter_map(standing).partition(|text| is_converters(text.item));
        self.converted.extend(CONVERTERS.into_iter().filter(|name| layouts.contains(*name)));
        let mut leftovers = String::new();
        for output in std::mem::take(&mut others) {
            let mut near: Vec<_> = sources.iter().filter(|source| source.is_near(&output)).collect();
            near.sort_by_key(|source| source.item.kind);
            if near.is_empty()
                || !may_go(&output.item.source, output.item.kind, kinds_ignored, catalogue)
                || is_linked(&output.item.source)
                || near.iter().any(|source| source.item.found.only_for.is_some())
            {
                others.push(output);
                continue;
            }
            self.fold_into_sources(scope, &output, &near, &sources, &mut leftovers)?;
        }
        if self.edits.removed().next().is_some() {
            let tool = self.converted.join(" and ");
            self.note(
                format!("ctrl writes from now on what {tool} wrote, from the same sources"),
                format!("in your scripts and CI, run `ctrl apply` and `ctrl drift` in the place of {tool}"),
            );
        }

        others.retain(|text| text.item.kind == Kind::Instructions);
        let mut nodes = String::new();
        while !others.is_empty() {
            let first = others.remove(0);
            // A client that reads both a file and an import of it would get each added line twice.
            let mut texts = catalogue.items.iter().filter_map(standing_text);
            let import = format!("@{}", first.item.source.file_name().unwrap_or_default());
            if texts.any(|(folder, text)| folder == first.folder && text.contains(&import)) {
                continue;
            }
            let copies: Vec<_> = others
                .extract_if(.., |other| first.is_near(other) && !is_linked(&other.item.source))
                .collect();
            nodes += &self.merge_copies(scope, catalogue, &first, &copies)?;
        }
        let copies = catalogue
            .items
            .iter()
            .filter(|item| item.kind == Kind::Skill)
            .flat_map(|item| &item.found.copies);
        let copies: Vec<_> = copies.map(|file| scope.display_path(paths::parent(file))).collect();
        if !copies.is_empty() {
            let message =
                format!("ctrl keeps these copies of skills in step from now on: {}", some_of(&copies).0);
            self.note(message, format!("edit each in {}", native::SKILLS));
        }
        self.remarks.extend(twins_note(catalogue.items.iter(), scope));
        Ok(nodes)
    }

    /// Removes a converter's output that has been edited since, and keeps its own lines among the sources.
    fn fold_into_sources(
        &mut self,
        scope: &Scope,
        output: &Standing,
        near: &[&Standing],
        sources: &[Standing],
        leftovers: &mut String,
    ) -> Result<()> {
        let text = without_converters_words(output.text, near[0].text);
        let earlier = Said::of(leftovers);
        let known: Vec<_> = sources.iter().map(|source| &source.said).chain([&earlier]).collect();
        let own = remainder(&text, &known);
        output.files().for_each(|file| self.edits.remove(file.to_owned()));
        if own.is_empty() {
            return Ok(());
        }
        *leftovers += &own;
        let (keeper, addition) = match near {
            [only] if only.item.kind == Kind::Instructions && only.item.found.is_translated => {
                let elsewhere =
                    sources.iter().filter(|source| !std::ptr::eq(*source, *only)).map(|source| &source.said);
                (only.item.source.clone(), remainder(&text, &elsewhere.collect::<Vec<_>>()))
            }
            _ => (near[0].item.source.with_file_name(LEFTOVERS), own),
        };
        self.merge_into(&keeper, &addition)?;
        let [from, to] = [&output.item.source, &keeper].map(|path| scope.display_path(path));
        self.note(
            format!("the lines that only {from} had are in {to} now"),
            "delete those that are out of date",
        );
        Ok(())
    }

    /// Puts the lines that `file` lacks of `other` into it, and returns its bytes.
    fn merge_into(&mut self, file: &Utf8Path, other: &str) -> Result<String> {
        let saved = self.edits.text(file)?;
        let text = crate::base::digest::plain_text(&saved);
        let (head, body) = text.split_at(frontmatter::parse(&text).map_or(0, |head| head.body));
        let mut whole = if body.trim().is_empty() {
            [head, other].concat()
        } else {
            head.to_owned() + &merged(body, other)
        };
        if whole == text {
            return Ok(saved);
        } else if saved.contains("\r\n") {
            whole = whole.replace('\n', "\r\n");
        }
        self.edits.put(file.to_owned(), whole.as_str(), None);
        Ok(whole)
    }

    /// Makes `first` say all that its near `copies` do, and leaves it the one file to edit.
    fn merge_copies(
        &mut self,
        scope: &Scope,
        catalogue: &Catalogue,
        first: &Standing,
        copies: &[Standing],
    ) -> Result<String> {
        let keeper = paths::resolve(&first.item.source)?;
        let mut whole = None;
        for copy in copies {
            whole = Some(self.merge_into(&keeper, copy.text)?);
        }
        let name = |path: &Utf8Path| platform::with_slashes(&scope.display_path(path)).to_string();
        let mut in_folder =
            catalogue.items.iter().filter_map(standing_text).filter(|(folder, _)| *folder == first.folder);
        let has_imports = in_folder.any(|(_, text)| text.lines().any(|line| line.starts_with('@')));
        let shared = crate::clients::embedded::layout(SHARED_LAYOUT);
        let (mut nodes, mut merged_names) = (String::new(), Vec::new());
        for file in [first].into_iter().chain(copies).flat_map(Standing::files).filter(|file| *file != keeper)
        {
            let top = scope.root.join(first.folder);
            let clients = catalogue.views.iter().map(|view| &view.client);
            let mut places = clients.flat_map(|client| client.paths(Kind::Instructions, true));
            let own = places.find(|(place, written)| !place.is_foreign && top.join(written) == file);
            let is_shared = shared.as_ref().is_some_and(|layout| {
                layout.paths(Kind::Instructions, true).any(|(_, written)| top.join(written) == file)
            });
            let is_kept_by_fanout = is_shared && first.item.found.layout == native::CLIENT;
            // Programs that ctrl does not write for may read only a client's own file. Beside imports, a copy would arrive twice.
            let needs_node = !is_kept_by_fanout
                && own.is_some_and(|(place, _)| !place.instructions.is_usual)
                && !keeper.starts_with(paths::parent(file))
                && !has_imports;
            if needs_node {
                nodes += &format!("{}{}\n", line("file", [name(file)]), prop("from", name(&keeper).as_str()));
            }
            match &whole {
                _ if !needs_node && !is_kept_by_fanout => self.edits.remove(file.to_owned()),
                Some(whole) if self.edits.text(file)? != *whole => {
                    self.edits.put(file.to_owned(), whole.as_str(), None)
                }
                _ => {}
            }
            merged_names.push(name(file));
        }
        if !merged_names.is_empty() {
            let has = if whole.is_some() { "now has every line of" } else { "is the same as" };
            self.note(
                format!("{} {has} {}", name(&keeper), merged_names.join(", ")),
                format!("edit only {} from now on, and `ctrl apply` passes it on", name(&keeper)),
            );
        }
        Ok(nodes)
    }
}
