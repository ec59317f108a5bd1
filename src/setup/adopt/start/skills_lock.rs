//! `skills-lock.json`, as the `skills` installer writes it.

use camino::Utf8Path;

use super::{Start, read_json};
use crate::base::diagnostic::Result;
use crate::clients::formats::native::SKILLS;
use crate::engine::source::git::{Address, check_name};
use crate::engine::source::plugin::github_url;
use crate::engine::workspace::manifest_draft::{block, line};
use crate::setup::sync::subscribe::{name_for, source_line};
use crate::syntax::document::Value;

const LOCK: &str = "skills-lock.json";
const INSTALLED: [&str; 2] = [".agents/skills", SKILLS];

/// The repository of an entry, and the skill's folder in it. Without a recorded folder, a glob finds it.
fn place(skill: &str, entry: &Value) -> Option<(Address, String)> {
    let url = entry["sourceUrl"].as_str().map(str::to_owned);
    let git = match entry["sourceType"].as_str()? {
        "github" => url.or_else(|| github_url(entry["source"].as_str()?))?,
        "git" | "gitlab" => url.or(entry["source"].as_str().map(str::to_owned))?,
        _ => return None,
    };
    let address = Address { git, reference: entry["ref"].as_str().map(str::to_owned), ..Address::default() };
    let folder = entry["skillPath"].as_str().map_or(format!("**/{skill}"), |file| {
        file.trim_end_matches("SKILL.md").trim_end_matches('/').to_owned()
    });
    address.check().is_ok().then_some((address, folder))
}

/// The manifest's nodes for the locked skills, if there are any. One with a copy that `is_committed` needs none.
pub(super) fn convert(
    root: &Utf8Path,
    start: &mut Start,
    is_committed: &dyn Fn(&str) -> bool,
) -> Result<String> {
    let Some(lock) = read_json(root, LOCK)? else { return Ok(String::new()) };
    let mut skills: Vec<_> = lock["skills"].as_object().into_iter().flatten().collect();
    skills.retain(|(skill, _)| !INSTALLED.iter().any(|folder| is_committed(&format!("{folder}/{skill}"))));
    start.converted.extend((!skills.is_empty()).then_some(LOCK));
    let mut sources: Vec<(String, Address, Vec<String>)> = Vec::new();
    let mut copies = Vec::new();
    for (skill, entry) in skills {
        let Some((address, folder)) = place(skill, entry).filter(|_| check_name(skill).is_ok()) else {
            start.lose(
                format!("the skill `{skill}`, which is not from git"),
                &format!("keep a copy in {SKILLS}, or name its folder in a `skills` line"),
            );
            continue;
        };
        copies.extend(
            INSTALLED
                .map(|folder| format!("{folder}/{skill}"))
                .into_iter()
                .filter(|copy| root.join(copy).symlink_metadata().is_ok()),
        );
        // A skill at the top of its repository is named after the source.
        let wanted = if folder.is_empty() { skill.clone() } else { name_for(&address.git) };
        match sources.iter_mut().find(|(_, known, _)| *known == address) {
            Some((.., folders)) => folders.push(folder),
            None => {
                let names =
                    std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}-{number}")));
                let mut free = names.filter(|name| sources.iter().all(|(taken, ..)| taken != name));
                let name = free.next().unwrap_or_default();
                sources.push((name, address, vec![folder]));
            }
        }
    }
    if !sources.is_empty() {
        start.lose(
            format!("the hashes of {LOCK}, which name no commit"),
            "the first `ctrl apply` locks what each repository holds then",
        );
    }
    if !copies.is_empty() {
        start.note(
            "ctrl installs these skills from now on",
            format!(
                "save any edits of yours to them, and before applying remove {LOCK} {}",
                copies.join(" ")
            ),
        );
    }
    let nodes = |(name, address, folders): &(String, Address, Vec<String>)| {
        let skills = line(
            "skills",
            folders.iter().map(|folder| format!("@{name}/{folder}").trim_end_matches('/').to_owned()),
        );
        let children = [skills, "instructions; rules; commands; agents; mcp; settings // off".to_owned()];
        format!(
            "\n{}\n{}\n",
            source_line(name, address),
            block(&format!("fanout from=\"@{name}\""), &children)
        )
    };
    Ok(sources.iter().map(nodes).collect())
}
