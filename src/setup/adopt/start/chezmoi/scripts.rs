//! `run_` files, as `run` nodes in chezmoi's order.

use super::entries::{Entry, SCRIPTS};
use super::{Conversion, condition};
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::engine::workspace::edits::read_text;
use crate::engine::workspace::manifest_draft::{block, line, prop};

/// The variables that chezmoi gives a script, each with a template of its own for the value.
const VARIABLES: [(&str, &str); 9] = [
    ("CHEZMOI", "1"),
    ("CHEZMOI_ARCH", "{{ .chezmoi.arch }}"),
    ("CHEZMOI_DEST_DIR", "{{ .chezmoi.destDir }}"),
    ("CHEZMOI_HOME_DIR", "{{ .chezmoi.homeDir }}"),
    ("CHEZMOI_HOSTNAME", "{{ .chezmoi.hostname }}"),
    ("CHEZMOI_OS", "{{ .chezmoi.os }}"),
    ("CHEZMOI_SOURCE_DIR", "{{ .chezmoi.sourceDir }}"),
    ("CHEZMOI_USERNAME", "{{ .chezmoi.username }}"),
    ("CHEZMOI_WORKING_TREE", "{{ .chezmoi.workingTree }}"),
];
const HINT: &str = "write a `run` node for it";

#[derive(Default)]
pub(super) struct Scripts {
    pub nodes: Vec<String>,
    /// The id of the last one that runs before the files are written.
    pub last_before: Option<String>,
}

impl Conversion<'_> {
    /// Each of `found` comes with the tests under which it is not ignored.
    pub(super) fn scripts(&mut self, mut found: Vec<(&Entry, Vec<String>)>) -> Result<Scripts> {
        let stage = |entry: &Entry| (!entry.name.has("before_"), entry.name.has("after_"));
        found.sort_by_key(|(entry, _)| (stage(entry), &entry.target));
        let (mut scripts, mut ids) = (Scripts::default(), Vec::<String>::new());
        for (entry, tests) in found {
            let Some(children) = self.script(entry)? else { continue };
            let id = entry.target.strip_prefix(&format!("{SCRIPTS}/")).unwrap_or(&entry.target);
            let id = if ids.iter().any(|taken| taken == id) { &entry.source } else { id };
            let folder =
                Some(paths::parent(entry.target.as_ref())).filter(|_| !entry.target.contains(SCRIPTS));
            let folder = format!("~/{}", folder.map_or("", |folder| folder.as_str()));
            let is_always_due = !entry.name.has("once_") && !entry.name.has("onchange_");
            let head = line("run", [id])
                + &prop("in", folder.trim_end_matches(['/', '.']))
                + if is_always_due { " always=#true" } else { "" }
                + &prop("after", ids.last().map(String::as_str))
                + &condition(&tests);
            scripts.nodes.push(block(&head, &children));
            scripts.last_before = entry.name.has("before_").then(|| id.to_owned()).or(scripts.last_before);
            ids.push(id.to_owned());
        }
        Ok(scripts)
    }

    /// The children of its node, unless it is left.
    fn script(&mut self, entry: &Entry) -> Result<Option<Vec<String>>> {
        let text = read_text(&self.library.root.join(&entry.source)).ok().flatten();
        let Some(text) = text.filter(|_| {
            ![".ps1", ".bat", ".cmd", ".exe"].iter().any(|ending| entry.target.ends_with(ending))
        }) else {
            self.leave(&entry.source, "it is a program, or a script for Windows", HINT);
            return Ok(None);
        };
        let Some(path) = self.text_of(entry)? else { return Ok(None) };
        let partials = self.library.partials.iter().filter(|(partial, _)| {
            self.start.edits.text(&self.library.root.join(&path)).is_ok_and(|own| own.contains(*partial))
        });
        let text = partials.fold(text, |text, (_, partial)| text + partial);
        let mut names: Vec<_> = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| *word == "CHEZMOI" || word.starts_with("CHEZMOI_"))
            .collect();
        names.sort_unstable();
        names.dedup();
        let mut children =
            vec![line("script", [&path]) + if entry.name.is_template { " template=#true" } else { "" }];
        for name in names {
            match VARIABLES
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, value)| self.library.convert(value))
            {
                Some(Ok(value)) => children.push(line("env", [name, &value]) + " template=#true"),
                _ if text.contains(&format!("{name}=")) => {}
                _ => {
                    self.start.edits.split_off(&[self.library.root.join(&path)]);
                    self.leave(&entry.source, &format!("it reads ${name}"), HINT);
                    return Ok(None);
                }
            }
        }
        let starts_chezmoi = |line: &str| {
            !line.trim_start().starts_with('#')
                && (line.trim_start().starts_with("chezmoi ") || line.contains("$(chezmoi "))
        };
        if text.lines().any(starts_chezmoi) {
            self.start.note(
                format!("{} calls chezmoi", entry.source),
                "keep chezmoi installed, or edit the script",
            );
        }
        Ok(Some(children))
    }
}
