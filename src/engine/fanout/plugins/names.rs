//! Keeps other people's items of one name apart with a prefix, and has their references to each other follow.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::edit_all;
use crate::base::paths;
use crate::clients::formats::plugins::TOOL_PREFIX;
use crate::engine::fanout::audience::Audience;
use crate::engine::fanout::duplicates::{is_same, overrides};
use crate::engine::fanout::item::{Body, Item, Kind};
use crate::engine::resource::Lowering;
use crate::syntax::kdl::Node;
use crate::syntax::markdown::frontmatter::scalar;
use crate::syntax::markdown::text::Markdown;

/// What stands just before a bare name that means an item.
const INTRODUCTIONS: [&str; 3] = ["subagent_type", "agent", "skill"];

fn has_name(item: &Item) -> bool {
    matches!(item.kind, Kind::Rule | Kind::Skill | Kind::Command | Kind::Agent | Kind::Server)
}

/// Whether it came with ctrl, and so gives way to any other of its name.
pub(in crate::engine::fanout) fn is_shipped(item: &Item) -> bool {
    has_name(item) && paths::is_builtin(&item.source)
}

/// Gives an item another name, in its frontmatter too.
pub(in crate::engine::fanout) fn rename(item: &mut Item, name: String) {
    if let Body::Text(text) | Body::Skill { text, .. } = &mut item.body
        && text.head.text("name").is_some_and(|own| own != name)
        && let Ok(renamed) = Markdown::parse(text.strictly(&[("name", scalar(&name).into_owned())]))
    {
        *text = renamed;
    }
    item.found.first_name = Some(std::mem::replace(&mut item.name, name));
}

/// What texts call the items, and what those are called here.
#[derive(Default)]
pub(super) struct References {
    /// `plugin:item`, with each `/` of a name as `:`.
    qualified: HashMap<String, String>,
    /// What a text must hold to have any of these, or of `tools`.
    starts: HashSet<String>,
    /// How the names start of a plugin's server's tools.
    tools: Vec<(String, String)>,
    /// For each owner, its items that have taken a prefix.
    renamed: HashMap<String, Vec<(Kind, String, String)>>,
}

/// Renames what must be, and rewrites the references to it.
pub(super) fn settle(items: &mut [Item], fanouts: &[&Node], clients: &[&str], cx: &Lowering) -> References {
    let owner = |item: &Item| match &item.found.plugin {
        Some(plugin) => Some(plugin.label.clone()),
        None => cx.sources.reader.remotes.mount_of(&item.source).map(|mount| mount.name.clone()),
    };
    let owners: Vec<_> = items.iter().map(owner).collect();
    let is_prefixed = |item: &Item| item.found.plugin.as_ref().is_some_and(|plugin| plugin.is_prefixed);
    let mut by_name: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (at, item) in items.iter().enumerate().filter(|(_, item)| has_name(item) && !is_prefixed(item)) {
        // Clients call a command as they call a skill.
        let kind = if item.kind == Kind::Command { Kind::Skill } else { item.kind };
        by_name.entry((kind, item.name.to_lowercase())).or_default().push(at);
    }
    let (mut clashing, mut shared, mut replacing) = (HashSet::new(), HashSet::new(), Vec::new());
    let mut namesakes = HashSet::new();
    let audience = Audience::new(fanouts, items, cx);
    for group in by_name.values() {
        for (&at, &rival) in group.iter().flat_map(|at| group.iter().map(move |rival| (at, rival))) {
            let (item, other) = (&items[at], &items[rival]);
            let gets_both =
                |client: &&str| !audience.excludes(item, client) && !audience.excludes(other, client);
            if owners[at].is_none() || at == rival || !clients.iter().any(gets_both) {
                continue;
            } else if owners[at] == owners[rival] {
                let is_apart =
                    (item.kind, item.node) == (other.kind, other.node) && group_of(item) != group_of(other);
                namesakes.extend((is_apart && !is_same(item, other)).then_some(at));
            } else if is_shipped(other) {
                replacing.extend((item.kind == other.kind).then_some(at));
            } else if item.kind == other.kind && is_same(item, other) {
                shared.insert(at);
            } else if overrides(item, fanouts) == overrides(other, fanouts)
                && (item.kind == other.kind || item.found.plugin.is_some())
            {
                clashing.insert(at);
            }
        }
    }
    replacing
        .into_iter()
        .filter(|at| !clashing.contains(at))
        .for_each(|at| items[at].found.replaces_shipped = true);

    let mut references = References::default();
    for (at, item) in items.iter_mut().enumerate().filter(|(_, item)| has_name(item)) {
        let (Some(owner), old) = (&owners[at], item.name.clone()) else { continue };
        let first = item.found.first_name.clone().unwrap_or(old.clone());
        if namesakes.contains(&at) {
            rename(item, format!("{}-{old}", as_prefix(group_of(item))));
            item.found.has_prefix = true;
        } else if clashing.contains(&at) || is_prefixed(item) {
            rename(item, format!("{}-{old}", as_prefix(owner)));
            item.found.has_prefix = clashing.contains(&at);
            references.renamed.entry(owner.clone()).or_default().push((
                item.kind,
                old.clone(),
                item.name.clone(),
            ));
        }
        for plugin in item.found.plugin.iter().flat_map(|plugin| &plugin.names) {
            references.starts.extend([format!("{plugin}:"), TOOL_PREFIX.to_owned()]);
            if item.kind == Kind::Server {
                references
                    .tools
                    .push((format!("{TOOL_PREFIX}{plugin}_{old}__"), format!("mcp__{}__", item.name)));
            } else {
                let [old, new] = [&first, &item.name].map(|name| name.replace('/', ":"));
                references.qualified.entry(format!("{plugin}:{old}")).or_insert(new);
            }
        }
    }
    for (at, item) in items.iter_mut().enumerate().filter(|(_, item)| item.kind != Kind::Server) {
        let Some(owner) = &owners[at] else { continue };
        // One item that stands for two must say the same for both.
        let is_own = item.markdown().is_some() && (clashing.contains(&at) || !shared.contains(&at));
        let renamed = references.renamed.get(owner).filter(|_| is_own).map_or(&[][..], Vec::as_slice);
        if item.found.plugin.is_none() && renamed.is_empty() {
            continue;
        }
        let edit = |text: &str| {
            references.qualified(&renamed.iter().fold(text.to_owned(), |text, name| bare(&text, name)))
        };
        edit_all(item, cx.scope, &edit);
    }
    references
}

/// The name of the folder that sets an item apart from one of its name in the same source.
fn group_of(item: &Item) -> &str {
    let mut above = item.source.iter().rev().skip(1 + usize::from(item.kind == Kind::Skill));
    above.find(|name| *name != item.kind.node()).unwrap_or_default()
}

fn as_prefix(name: &str) -> String {
    name.trim_start_matches('.').to_lowercase().replace(['.', '_', ' '], "-")
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "-_".contains(c)
}

impl References {
    /// `text` with each `plugin:item`, and each tool of a plugin's server, under the name that it has here.
    pub fn qualified(&self, text: &str) -> String {
        if !self.starts.iter().any(|start| text.contains(start)) {
            return text.to_owned();
        }
        let is_in_reference = |c: char| is_in_name(c) || c == ':';
        let piece = |piece: &str| {
            let word = piece.trim_end_matches(|c| !is_in_name(c));
            let found = word.contains(':').then(|| self.qualified.get(&word.replace("::", ":"))).flatten();
            found.map(|name| format!("{name}{}", &piece[word.len()..]))
        };
        let mut edited = String::with_capacity(text.len());
        for written in text.split_inclusive(|c| !is_in_reference(c)) {
            edited += piece(written).as_deref().unwrap_or(written);
        }
        self.tools.iter().fold(edited, |text, (old, new)| text.replace(old, new))
    }
}

/// `text` with a renamed item's new name wherever its old one plainly means it. The same word in prose stays.
fn bare(text: &str, (kind, old, new): &(Kind, String, String)) -> String {
    if *kind == Kind::Server {
        return text.replace(&format!("mcp__{old}__"), &format!("mcp__{new}__"));
    }
    let (mut edited, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(old.as_str()) {
        let (before, after) = (&text[..at], &text[at + old.len()..]);
        if before.ends_with(is_in_name) || before.ends_with(':') || after.starts_with(is_in_name) {
            continue;
        }
        let quotes = ['`', '"', '\'', '*'];
        let key = before.trim_end_matches(quotes).trim_end_matches(' ');
        let key = key.strip_suffix([':', '=']).unwrap_or_default().trim_end_matches(['"', ' ']);
        let noun = after.trim_start_matches(quotes).strip_prefix(' ').unwrap_or_default();
        let is_marked = before.ends_with(quotes) || old.contains('-');
        let is_called = before.strip_suffix('/').is_some_and(|rest| {
            *kind != Kind::Agent
                && !after.starts_with('/')
                && (rest.is_empty() || rest.ends_with([' ', '\n', '`']))
        });
        let means_item = is_called
            || INTRODUCTIONS.iter().any(|word| key.ends_with(word))
            || (is_marked
                && (noun.starts_with(kind.noun()) || (*kind == Kind::Agent && noun.starts_with("subagent"))))
            || (before.ends_with('`') && after.starts_with('`') && old.contains('-'))
            || (*kind == Kind::Skill && before.ends_with("../") && after.starts_with('/'));
        if means_item {
            edited.extend([&text[done..at], new]);
            done = at + old.len();
        }
    }
    edited + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_changes_only_where_it_means_the_item() {
        for (kind, text, expected) in [
            (
                Kind::Agent,
                r#"subagent_type: "check", agent: check"#,
                r#"subagent_type: "kit-check", agent: kit-check"#,
            ),
            (Kind::Agent, "Ask the `check` agent to check it.", "Ask the `kit-check` agent to check it."),
            (Kind::Skill, "Run /check, see ../check/a.md", "Run /kit-check, see ../kit-check/a.md"),
            (
                Kind::Skill,
                "`check` src/check /check/x recheck a:check",
                "`check` src/check /check/x recheck a:check",
            ),
        ] {
            assert_eq!(bare(text, &(kind, "check".into(), "kit-check".into())), expected);
        }
    }
}
