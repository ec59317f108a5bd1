//! Reads the `AGENTS.md` of a folder of sources, beside or in place of its `CLAUDE.md`.

use std::collections::HashSet;

use camino::Utf8Path;

use super::{Found, Reading};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths};
use crate::clients::formats::native::{INSTRUCTIONS, SHARED_INSTRUCTIONS};
use crate::engine::fanout::audience::Shaped;
use crate::engine::fanout::imports::Importer;
use crate::engine::fanout::item::{Item, Role};
use crate::syntax::kdl::Node;
use crate::syntax::markdown::overlap::Said;

impl Reading<'_> {
    /// The file as an item, unless the `CLAUDE.md` among `found` imports it or says all that it does.
    pub(super) fn agents_file(&self, node: &Node, folder: &Utf8Path, found: &Found) -> Result<Found> {
        let (path, main) = (folder.join(SHARED_INSTRUCTIONS), folder.join(INSTRUCTIONS));
        // At a project's top it is where clients read, and ctrl writes.
        if (self.scope.is_project && folder == self.scope.root) || !self.sources.discovers(&path)? {
            return Ok(Vec::new());
        }
        let Some(mut item) = self.instructions(&path, "", Role::Main)? else { return Ok(Vec::new()) };
        let main_text = found.iter().flatten().find(|item| item.source == main).and_then(Item::markdown);
        if let Some((main_text, own)) = main_text.zip(item.markdown()) {
            let shape: &dyn Fn(&str) -> Shaped<'_> = &|text| Shaped { text: text.into(), is_altered: false };
            let importer =
                Importer { sources: self.sources, registry: self.registry, shape, destination: None };
            // A broken import is reported when the instructions are laid out.
            let whole = importer.expand(&main, main_text.body()).unwrap_or_default();
            if whole.files().contains(&path) || Said::of(&whole.text()).covers(&Said::of(own.body())) {
                return Ok(Vec::new());
            }
        }
        if self.is_about_its_repository(node, folder) {
            let shown = self.display_path(&path);
            let message = format!("`fanout` skips {shown}, which may be about working on that repository");
            let hint = format!(
                "to give it to your clients, add `instructions {shown:?}` to `fanout`; \
                 any `instructions` line hides this note"
            );
            return Ok(vec![Err(Diagnostic::note(codes::FANOUT_UNREAD, message).hint(hint))]);
        }
        item.found.adds_to = Some(main);
        Ok(vec![Ok(item)])
    }

    /// Whether `folder` is the top of a repository whose author has not named it as a folder of sources.
    fn is_about_its_repository(&self, node: &Node, folder: &Utf8Path) -> bool {
        match self.sources.reader.remotes.top_of(folder) {
            Some(top) => *folder == *top && !paths::is_within(&node.origin.file.path, folder),
            None => node.prop("from").is_none() && folder == self.scope.root,
        }
    }
}

/// Drops each such item whose file the manifest also reads in another way, since that way says who gets it.
pub(super) fn give_way(items: &mut Vec<Item>) {
    if items.iter().any(|item| item.found.adds_to.is_some()) {
        let named = items.iter().filter(|item| item.found.adds_to.is_none());
        let named: HashSet<_> = named.map(|item| item.source.clone()).collect();
        items.retain(|item| item.found.adds_to.is_none() || !named.contains(&item.source));
    }
}
