//! Warns of what is in a folder of sources under almost the name of a source, as `mcp.json` is.

use camino::Utf8Path;

use super::{Found, Reading, project};
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::clients::Kind;
use crate::clients::formats::native::{FOLDER, LAYOUT, SKILL_FOLDERS};
use crate::syntax::kdl::Node;

/// A name without what people get wrong: letter case, the dot in front, and the plural.
fn gist(name: &str) -> String {
    let name = name.trim_start_matches('.').to_lowercase();
    let (stem, ending) = name.split_once('.').unwrap_or((&name, ""));
    format!("{}.{ending}", stem.trim_end_matches('s'))
}

impl Reading<'_> {
    /// In the folders that a project's `fanout` reads without being told.
    pub(super) fn misnamed_in_project(&self, node: &Node, fanouts: &[&Node]) -> Found {
        let kinds = |name: &Utf8Path| match name == FOLDER {
            true => &[Kind::Rule, Kind::Skill, Kind::Command, Kind::Agent][..],
            false => &[Kind::Skill],
        };
        let folders = SKILL_FOLDERS.map(|skills| paths::parent(Utf8Path::new(skills)));
        let found = folders.into_iter().map(|name| (self.scope.root.join(name), kinds(name)));
        let found = found.filter(|(folder, _)| folder.is_dir());
        found
            .flat_map(|(folder, kinds)| self.or_problem(self.misnamed(node, &folder, kinds, fanouts)))
            .collect()
    }

    pub(super) fn misnamed(
        &self,
        node: &Node,
        from: &Utf8Path,
        kinds: &[Kind],
        fanouts: &[&Node],
    ) -> Result<Found> {
        let reader = self.sources.reader;
        // Another layout has names of its own, and other people's files are not the user's to rename.
        if node.prop("layout").is_some() || paths::is_builtin(from) || reader.remotes.top_of(from).is_some() {
            return Ok(Vec::new());
        }
        let is_named = |name: &str| {
            let written = fanouts.iter().flat_map(|node| {
                let of_children = node.children.iter().flat_map(|child| &child.args);
                node.prop("from").into_iter().chain(of_children)
            });
            written.into_iter().any(|entry| entry.text().split('/').any(|part| part == name))
        };
        let (names, mut found) = (reader.children(from)?, Vec::new());
        for (_, right) in
            LAYOUT.into_iter().filter(|(kind, _)| kinds.contains(kind) && project::is_left_open(node, *kind))
        {
            let is_listed = names.iter().any(|name| name == right);
            // Hidden folders, such as `.agents`, are clients' own.
            let is_near = |name: &&String| {
                *name != right && gist(name) == gist(right) && (right.contains('.') || !name.starts_with('.'))
            };
            for name in names.iter().filter(is_near).filter(|name| !is_named(name)) {
                // A disk that ignores letter case finds it under the right name too.
                if !is_listed
                    && name.eq_ignore_ascii_case(right)
                    && self.sources.kind(&from.join(right))?.is_some()
                {
                    continue;
                }
                let hint = if is_listed {
                    format!("move what it holds to {right}")
                } else {
                    format!("rename it to {right}")
                };
                let reason = format!("`fanout` reads only the spelling {right}");
                found.push(Err(self.ignored(&from.join(name), &reason).hint(hint)));
            }
        }
        Ok(found)
    }
}
