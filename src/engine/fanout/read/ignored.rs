//! Names the skills, rules, commands and agents that a project's `fanout` skips because git ignores them.

use camino::Utf8PathBuf;

use super::{SKILL, project};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::style::some_of;
use crate::clients::Storage;
use crate::clients::formats::native::{FOLDER, LAYOUT, SKILL_FOLDERS};
use crate::engine::fanout::item::{Item, Kind};
use crate::engine::resource::Lowering;
use crate::syntax::kdl::Node;

pub(super) fn note(fanouts: &[&Node], items: &[Item], cx: &Lowering) -> Result<Option<Diagnostic>> {
    let (reader, root) = (cx.sources.reader, &cx.scope.root);
    let Some(checkout) = reader.checkout.filter(|_| cx.scope.is_project) else { return Ok(None) };
    let is_searched = |kind: Kind| {
        kind.storage() == Storage::Named
            && fanouts.iter().any(|node| node.prop("from").is_none() && project::is_left_open(node, kind))
    };
    let mut unread = Vec::new();
    for (kind, name) in LAYOUT.into_iter().filter(|(kind, _)| is_searched(*kind)) {
        let folders = match kind {
            Kind::Skill => SKILL_FOLDERS.map(|folder| root.join(folder)).to_vec(),
            _ => vec![root.join(FOLDER).join(name)],
        };
        // Git cannot be asked about a path behind a link.
        let is_plain =
            |folder: &Utf8PathBuf| folder.is_dir() && reader.real(folder).is_ok_and(|real| real == *folder);
        for folder in folders.into_iter().filter(is_plain) {
            for path in reader.children(&folder)?.into_iter().map(|name| folder.join(name)) {
                let file = if kind == Kind::Skill { path.join(SKILL) } else { path.clone() };
                if reader.is_git_ignored(&file)
                    && file.extension() == Some("md")
                    && file.is_file()
                    && !cx.sources.is_leftover(&file)
                    && items.iter().all(|item| item.source != file)
                {
                    unread.push(path);
                }
            }
        }
    }
    let ignored = checkout.ignored_among(unread.iter().map(AsRef::as_ref))?;
    let names: Vec<_> = ignored.iter().map(|path| cx.scope.display_path(path)).collect();
    let (listed, details) = some_of(&names);
    let message = format!("`fanout` skips what git ignores, so other clients do not get {listed}");
    let hint = "to give that to every client, take it out of .gitignore, or move it to your home's setup";
    Ok((!names.is_empty())
        .then(|| Diagnostic::note(codes::PROJECT_IGNORED_SOURCE, message).hint(hint).details(details)))
}
