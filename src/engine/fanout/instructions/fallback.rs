//! A client may read the files of sub-folders only as long as the project's top has no file of its own. Once ctrl
//! writes one, the client's index names those that are no sources, and so get no copy.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Indexes, Passage, add_to_index};
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::engine::fanout::Fanout;
use crate::engine::fanout::item::Kind;
use crate::engine::fanout::read::is_foreign_folder;
use crate::engine::resource::Lowering;

/// The `files` that a target no longer reads once one of `hidden_by` exists.
pub(super) struct AtRisk {
    target: usize,
    item: usize,
    files: Vec<Utf8PathBuf>,
    hidden_by: Vec<Utf8PathBuf>,
}

pub(super) fn at_risk(fanout: &Fanout, top: &[Vec<Passage>], cx: &Lowering) -> Result<Vec<AtRisk>> {
    let (root, mut found) = (&cx.scope.root, Vec::new());
    let texts = || fanout.items.iter().filter(|item| item.kind == Kind::Instructions);
    // Where the project's own files are the sources, so are those of its sub-folders.
    if !cx.scope.is_project || texts().any(|item| !item.found.layout.is_empty()) {
        return Ok(found);
    }
    for (target, passages) in top.iter().enumerate() {
        let Some(item) = passages.first().map(|passage| passage.item) else { continue };
        let places = fanout.targets[target].places(Kind::Instructions);
        for place in places.filter(|place| place.about.instructions.is_hidden_from_above) {
            let hiding = &place.about.instructions.hidden_by;
            let is_by_hand = |path: Utf8PathBuf| path.is_file() && !cx.sources.is_leftover(&path);
            let was_read = |file: &Utf8PathBuf| {
                let mut above = paths::folders_above(file).take_while(|folder| folder.starts_with(root));
                paths::parent(file) != root
                    && !paths::below(file, root)
                        .into_iter()
                        .flat_map(|inside| inside.split('/'))
                        .any(is_foreign_folder)
                    && !above.any(|folder| hiding.iter().any(|name| is_by_hand(folder.join(name))))
                    && texts().all(|item| item.source != *file)
            };
            let files: Vec<_> = cx.sources.named(root, place.written)?.into_iter().filter(was_read).collect();
            let hidden_by = hiding.iter().map(|name| root.join(name)).collect();
            found.extend((!files.is_empty()).then_some(AtRisk { target, item, files, hidden_by }));
        }
    }
    Ok(found)
}

impl AtRisk {
    /// `present` holds the files that the top will have.
    pub(super) fn keep(&self, present: &HashSet<Utf8PathBuf>, indexes: &mut Indexes, cx: &Lowering) {
        for file in self.files.iter().filter(|_| self.hidden_by.iter().any(|hiding| present.contains(hiding)))
        {
            let file = cx.scope.display_path(file);
            let folder = paths::parent(Utf8Path::new(&file));
            add_to_index(indexes, self.target, self.item, &[format!("{folder}/**")], &file);
        }
    }
}
