//! The manifest's lines for a source: what `ctrl add` writes and `ctrl remove` takes out.

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, Result, did_you_mean};
use crate::clients::Kind;
use crate::clients::formats::native::{INSTRUCTIONS, LAYOUT};
use crate::engine::source::git::{Address, Tree};
use crate::engine::workspace::manifest_draft::{Draft, block, line, prop};
use crate::syntax::kdl::{Node, edit};

const SKILL: &str = "SKILL.md";
/// Repository names that say nothing without their owner's.
const GENERIC_NAMES: [&str; 4] = ["skills", "agent-skills", "agents", "dotfiles"];

/// `owner/repo` means GitHub, as it does for other tools that install skills.
pub(crate) fn github_url(short: &str) -> Option<String> {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let (owner, repository) = short.trim_end_matches(".git").split_once('/')?;
    (is_name(owner) && is_name(repository)).then(|| format!("https://github.com/{owner}/{repository}.git"))
}

/// A name for the source at a URL.
pub(crate) fn name_for(url: &str) -> String {
    let mut parts =
        url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).filter(|part| !part.is_empty());
    let name = match (parts.next().unwrap_or_default(), parts.next()) {
        (name, Some(owner))
            if GENERIC_NAMES.contains(&name) && !crate::engine::source::git::is_local(url) =>
        {
            format!("{owner}-{name}")
        }
        (name, _) => name.to_owned(),
    };
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c), "-")
        .trim_start_matches(['-', '_', '.'])
        .to_owned()
}

pub(crate) fn source_line(name: &str, address: &Address) -> String {
    let (reference, path) = (address.reference.as_deref(), address.path.as_deref());
    [line("source", [name]), prop("git", &*address.git), prop("ref", reference), prop("path", path)].concat()
}

/// A `fanout` that reads just these skills of a source.
fn only_skills(name: &str, folders: &[String], has: impl Fn(&str) -> bool) -> String {
    let folders = folders.iter().map(|folder| format!("@{name}/{folder}").trim_end_matches('/').to_owned());
    let others = LAYOUT.iter().filter(|(kind, place)| *kind != Kind::Skill && has(place));
    let children: Vec<_> =
        [line("skills", folders)].into_iter().chain(others.map(|(kind, _)| kind.node().to_owned())).collect();
    block(&format!("fanout from=\"@{name}\""), &children)
}

/// The node that uses a source, going by what is in it. `wanted` names skills to take alone.
pub(crate) fn usage(name: &str, tree: &Tree, wanted: &[String]) -> Result<String> {
    let has = |place: &str| tree.top.join(place).symlink_metadata().is_ok();
    let files = tree.files.keys().filter_map(|file| file.strip_suffix(SKILL));
    let mut skills: Vec<_> =
        files.filter_map(|folder| folder.strip_suffix('/').or(folder.is_empty().then_some(""))).collect();
    // Repositories often keep copies in the clients' hidden folders.
    skills.sort_by_key(|folder| (folder.starts_with('.'), *folder));
    let skill_name = |folder: &&'_ str| {
        folder.rsplit('/').next().filter(|last| !last.is_empty()).unwrap_or(name).to_owned()
    };
    let names: Vec<_> = skills.iter().map(skill_name).collect();
    let folder_of = |wanted: &String| match names.iter().position(|name| name == wanted) {
        Some(at) => Ok(skills[at].to_owned()),
        None => Err(Diagnostic::error(codes::SOURCE_MISSING, format!("`{name}` has no skill `{wanted}`"))
            .hint(
                did_you_mean(wanted, names.iter().map(String::as_str))
                    .unwrap_or_else(|| format!("it has: {}", names.join(", "))),
            )),
    };
    let has_layout = LAYOUT[1..].iter().any(|(_, place)| has(place));
    if wanted.is_empty() && has("module.kdl") {
        Ok(line("use", [format!("@{name}")]))
    } else if wanted.is_empty() && has_layout && !has(SKILL) && (has("skills") || skills.is_empty()) {
        // A repository's own instructions are about working on that repository.
        let off = has(INSTRUCTIONS)
            .then(|| format!("instructions // off; remove this line to take its {INSTRUCTIONS}"));
        Ok(block(&format!("fanout from=\"@{name}\""), off.as_slice()))
    } else if skills.is_empty() {
        Err(Diagnostic::error(
            codes::SOURCE_CONTENT,
            format!("`{name}` has no module.kdl, and no skills, rules, commands or agents"),
        )
        .hint("choose a folder with --path, or write `source` and the nodes that read it by hand"))
    } else {
        let chosen = if wanted.is_empty() { &names } else { wanted };
        let mut folders = chosen.iter().map(folder_of).collect::<Result<Vec<_>>>()?;
        folders.sort();
        folders.dedup();
        Ok(only_skills(name, &folders, has))
    }
}

/// Takes out a source and all that names it. Gives what was taken.
pub(crate) fn remove(draft: &mut Draft, name: &str) -> Result<Vec<String>, Failure> {
    let names = |text: &str| text.strip_prefix('@').is_some_and(|rest| rest.split('/').next() == Some(name));
    let reads = |node: &Node| {
        let is_path = ["use", "part", "refs", "overlay", "watch"].contains(&&*node.name)
            || LAYOUT.iter().any(|(kind, _)| kind.node() == node.name);
        if is_path { node.args.iter().filter(|arg| names(arg.text())).cloned().collect() } else { Vec::new() }
    };
    let is_about = |node: &&Node| {
        (node.name == "source" && node.arg(0) == name)
            || node.text("from").is_some_and(names)
            || !reads(node).is_empty()
    };
    let mut taken = Vec::new();
    while let Some(node) = draft.all().into_iter().find(is_about).cloned() {
        match reads(&node).first().filter(|_| node.args.iter().any(|arg| !names(arg.text()))) {
            Some(arg) => {
                let (before, after) =
                    (&draft.text[..arg.origin.span.start], &draft.text[arg.origin.span.end..]);
                taken.push(line(&node.name, [arg.text()]));
                draft.set([before.trim_end_matches([' ', '\t']), after].concat())?;
            }
            None => {
                taken.push(node.written().trim_end().to_owned());
                draft.set(edit::remove(&draft.text, &node))?;
            }
        }
    }
    Ok(taken)
}
