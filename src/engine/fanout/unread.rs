//! Tells which of a project's files are some agent's, and names those that ctrl neither reads nor manages.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::read::{SKILL, is_foreign_folder};
use super::registry::{SHARED_LAYOUT, known};
use crate::base::codes;
use crate::base::diagnostic::Diagnostic;
use crate::base::skipped::is_of_a_tool;
use crate::base::style::some_of;
use crate::clients::formats::other_tools::{UNREAD, UNREAD_SOURCES};
use crate::clients::{Client, Kind, Storage, embedded};

/// A file of this name is one of several that the client reads from its folder.
pub(super) const OWN_STEM: &str = "ctrl";

/// The name of the item in `file`, which is below a place whose files have this `ending`. Where clients have an ending of
/// their own for rules or agents, they also read plain Markdown.
pub(super) fn item_name<'f>(file: &'f str, ending: &str) -> Option<&'f str> {
    let plain = || file.strip_suffix(".md").filter(|_| [".mdc", ".agent.md"].contains(&ending));
    let name =
        file.strip_suffix(ending).or_else(plain).filter(|name| !name.eq_ignore_ascii_case("readme"))?;
    Some(name.strip_suffix("/RULE").unwrap_or(name))
}

/// A file, or a skill's folder, that an agent reads.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AgentFile {
    /// From the project's top.
    pub path: String,
    /// The layout that reads it, if one does.
    pub layout: Option<String>,
    /// The key that it must have to count, if it is an editor's settings, which are mostly about other things.
    pub key: Option<String>,
}

/// A place of a layout, as its description spells it.
struct Pattern<'a> {
    layout: Option<&'a str>,
    kind: Option<Kind>,
    written: &'a str,
    nests: bool,
    key: Option<&'a str>,
}

impl Pattern<'_> {
    /// The length of the start of `path` that is an item here.
    fn item_in(&self, path: &str) -> Option<usize> {
        let own_name = format!("/{OWN_STEM}.");
        let split = self.written.split_once('*').map(|(start, end)| (start, end.trim_start_matches('*')));
        let siblings = || {
            self.written
                .find(&own_name)
                .map(|at| (&self.written[..=at], &self.written[at + own_name.len() - 1..]))
        };
        let Some((start, end)) = split.or_else(siblings) else {
            let rest = path.strip_prefix(self.written)?;
            return match self.kind {
                _ if rest.is_empty() || (rest == "c" && path.ends_with(".jsonc")) => Some(path.len()),
                Some(Kind::Instructions) => {
                    (rest.starts_with('/') && rest.ends_with(".md")).then_some(path.len())
                }
                None => rest.starts_with('/').then_some(self.written.len()),
                Some(_) => None,
            };
        };
        let name = item_name(path.strip_prefix(start)?, end)?;
        match name.split_once('/').filter(|_| self.kind == Some(Kind::Skill)) {
            Some((folder, rest)) => rest.ends_with(SKILL).then_some(start.len() + folder.len()),
            // A link to a skill has no ending, unlike a README.
            None => (!end.is_empty() || !name.contains('.')).then_some(path.len()),
        }
    }
}

fn first_name(path: &str) -> &str {
    path.split('/').next().unwrap_or_default()
}

/// The agents' files among `files`, which are spelled from the project's top. Sorted.
pub(crate) fn agent_files<'f>(
    files: impl Iterator<Item = &'f str>,
    defined: &[Arc<Client>],
) -> Vec<AgentFile> {
    agent_files_anywhere(files.filter(|path| !path.split('/').any(is_foreign_folder)), defined)
}

/// As [`agent_files`], with those among fixtures and other people's code.
pub(crate) fn agent_files_anywhere<'f>(
    files: impl Iterator<Item = &'f str>,
    defined: &[Arc<Client>],
) -> Vec<AgentFile> {
    let mut layouts: Vec<_> =
        embedded::layout_names().filter_map(embedded::layout).chain(known(defined)).collect();
    layouts.sort_by_key(|layout| layout.name() != SHARED_LAYOUT);
    let mut patterns = Vec::new();
    for is_foreign in [false, true] {
        for (layout, kind) in layouts.iter().flat_map(|layout| Kind::all().map(move |kind| (layout, kind))) {
            for (place, written) in
                layout.paths(kind, true).filter(|(place, _)| place.is_foreign == is_foreign)
            {
                let about = &place.instructions;
                let nests = kind.storage() != Storage::Document && !about.is_root_only;
                let key = place
                    .key
                    .as_deref()
                    .filter(|_| kind == Kind::Server && written.ends_with("/settings.json"));
                let pattern = Pattern { layout: Some(layout.name()), kind: Some(kind), written, nests, key };
                // A file that is read only once settings list it may be there for people alone.
                let is_sign = !about.is_personal && place.conditions.is_empty();
                patterns.extend(
                    (is_sign && (kind != Kind::Instructions || place.key.is_none())).then_some(pattern),
                );
            }
        }
    }
    patterns.extend(UNREAD.split(' ').chain(UNREAD_SOURCES).map(|written| Pattern {
        layout: None,
        kind: None,
        written,
        nests: false,
        key: None,
    }));
    // So that a path is tried only against the few places that start as it does.
    let mut starts: HashMap<_, Vec<_>> = HashMap::new();
    patterns.iter().for_each(|pattern| starts.entry(first_name(pattern.written)).or_default().push(pattern));
    let starting = |name: &str| starts.get(name).or_else(|| starts.get(name.strip_suffix('c')?));
    let is_start = |name: &str| {
        (name.starts_with('.') || name.ends_with(".md") || name.contains(".json")) && starting(name).is_some()
    };

    let mut found = BTreeSet::new();
    for path in files.filter(|path| path.split('/').any(is_start)) {
        let mut tops = std::iter::once(0).chain(path.match_indices('/').map(|(at, _)| at + 1));
        found.extend(tops.find_map(|top| {
            let (pattern, length) = starting(first_name(&path[top..]))?
                .iter()
                .find_map(|pattern| Some((pattern, pattern.item_in(&path[top..])?)))?;
            let is_read = top == 0 || (pattern.nests && !is_of_a_tool(path[..top].trim_end_matches('/')));
            let layout = pattern.layout.filter(|_| is_read).map(str::to_owned);
            Some(AgentFile {
                path: path[..top + length].to_owned(),
                layout,
                key: pattern.key.map(str::to_owned),
            })
        }));
    }
    found.into_iter().collect()
}

/// A warning for each layout that would read some of these files, and a note on the rest.
pub(crate) fn report(unread: &[AgentFile], layouts_read: &[&str]) -> Vec<Diagnostic> {
    let mut by_layout: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in unread {
        let layout = file.layout.as_deref().filter(|layout| !layouts_read.contains(layout));
        by_layout.entry(std::cmp::Reverse(layout)).or_default().push(file.path.clone());
    }
    let diagnostic = |(std::cmp::Reverse(layout), paths): (_, Vec<String>)| {
        let (listed, details) = some_of(&paths);
        let message = format!("ctrl neither reads nor manages {listed}");
        let remark = match layout {
            Some(layout) => Diagnostic::warning(codes::FANOUT_UNREAD, message)
                .hint(format!("to give that to every client, add `{layout}` to `fanout layout=\"…\"`")),
            None => Diagnostic::note(codes::FANOUT_UNREAD, message)
                .hint("only the clients that look there get it; to share it, move it into a source"),
        };
        remark.details(details)
    };
    by_layout.into_iter().map(diagnostic).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_is_traced_to_its_layout() {
        let rows = [
            ("api/AGENTS.md", "api/AGENTS.md agents"),
            (".github/workflows/AGENTS.md", ".github/workflows/AGENTS.md agents"),
            (".specify/AGENTS.md", ".specify/AGENTS.md -"),
            (".agents/skills/a/SKILL.md", ".agents/skills/a agents"),
            (".agents/skills/README.md", ""),
            ("web/.cursor/rules/deep/a.mdc", "web/.cursor/rules/deep/a.mdc cursor"),
            ("web/.claude/settings.json", "web/.claude/settings.json -"),
            (".github/hooks/mine.json", ".github/hooks/mine.json copilot"),
            (".github/workflows/ci.yml", ""),
            (".cursor/rules/a/RULE.md", ".cursor/rules/a/RULE.md cursor"),
            (".agent/skills/a/SKILL.md", ".agent/skills/a antigravity"),
            (".cursorrules", ".cursorrules cursor"),
            ("opencode.jsonc", "opencode.jsonc opencode"),
            (".ruler/prompts/a.md", ".ruler/prompts/a.md ruler"),
            (".kiro/steering/a.md", ".kiro/steering/a.md kiro"),
            (".windsurf/workflows/a.md", ".windsurf/workflows -"),
            (".vscode/settings.json", ""),
            ("CONVENTIONS.md", ""),
            ("tests/fixtures/CLAUDE.md", ""),
            ("README.md", ""),
        ];
        for (path, expected) in rows {
            let found = agent_files([path].into_iter(), &[]).pop();
            let found = found.map(|file| format!("{} {}", file.path, file.layout.as_deref().unwrap_or("-")));
            assert_eq!(found.unwrap_or_default(), expected, "{path}");
        }
    }
}
