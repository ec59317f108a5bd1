//! A chezmoi source. Its files stay where they are, and its templates get a copy in Jinja.

mod data;
mod entries;
mod go;
mod ignores;
mod nodes;
mod scripts;

use std::collections::{BTreeMap, HashSet};

use camino::Utf8Path;

use super::Start;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git, paths};
use crate::clients::embedded;
use crate::engine::manifest::variables::TEMPLATE_ENDING;
use crate::engine::workspace::edits::{PRIVATE, read_text};
use crate::engine::workspace::manifest_draft::{block, prop};
use crate::syntax::chezmoi::Name;
use entries::{Entry, joined};
use go::Library;
use ignores::Ignores;
use nodes::Nodes;

/// Where chezmoi keeps its source, below the home.
pub(crate) const USUAL_SOURCE: &str = ".local/share/chezmoi";
/// How the names of well-known dotfiles start.
const DOTFILES: &str = "agents bash config emacs git local profile ssh tmux vim zprofile zsh";
const PARTIALS: &str = ".chezmoitemplates";
const IGNORES: &str = ".chezmoiignore";

/// Whether `root` is the top of a chezmoi repository. A project may well have a `dot_product.py`.
pub(crate) fn is_source(root: &Utf8Path) -> bool {
    let entries = root.read_dir_utf8().into_iter().flatten().flatten();
    let (hidden, names): (Vec<_>, Vec<_>) =
        entries.map(|entry| entry.file_name().to_owned()).partition(|name| name.starts_with('.'));
    let dotfile = |name: &String| {
        [Name::of_file(name), Name::of_folder(name)]
            .into_iter()
            .map(|name| name.target)
            .find(|target| target.starts_with('.'))
    };
    let is_telling = |name: &String| {
        let is_usual = |target: &str| {
            target.ends_with("rc")
                || embedded::names().any(|client| target[1..] == *client)
                || DOTFILES.split_whitespace().any(|usual| target[1..].starts_with(usual))
        };
        dotfile(name)
            .is_some_and(|target| !name.starts_with("dot_") || name.ends_with(".tmpl") || is_usual(&target))
    };
    hidden.iter().any(|name| name.starts_with(".chezmoi"))
        || names.iter().any(is_telling)
        || (!names.is_empty()
            && (root.ends_with(USUAL_SOURCE) || names.iter().all(|name| dotfile(name).is_some())))
}

fn is_in_repository(path: &Utf8Path, root: &Utf8Path) -> bool {
    paths::resolve(path).is_ok_and(|real| paths::is_within(&real, root))
}

/// A path in which no name starts with a dot, so that none is hidden or means something to git.
fn visible(path: &str) -> String {
    let spelled =
        |name: &str| name.strip_prefix('.').map_or_else(|| name.to_owned(), |rest| format!("dot_{rest}"));
    path.trim_end_matches(".tmpl").split('/').map(spelled).collect::<Vec<_>>().join("/")
}

/// ` if="…"`, or nothing without tests.
fn condition(tests: &[String]) -> String {
    let text = tests.join(" and ");
    // Jinja takes either quote, and this one needs no escape in KDL.
    let text = if text.contains(['\'', '\\']) { text } else { text.replace('"', "'") };
    prop("if", Some(text.as_str()).filter(|text| !text.is_empty()))
}

struct Conversion<'a> {
    start: &'a mut Start,
    machine: &'a Machine,
    library: Library<'a>,
    git_ignored: HashSet<String>,
    /// What is not carried over, by the reason and what to do.
    left: BTreeMap<(String, String), Vec<String>>,
}

/// The manifest's nodes, if `root` is such a repository.
pub(super) fn convert(root: &Utf8Path, machine: &Machine, start: &mut Start) -> Result<Option<String>> {
    if !is_source(root) {
        return Ok(None);
    }
    start.converted.push("chezmoi");
    let named = crate::base::digest::plain_text(&read_text(&root.join(".chezmoiroot"))?.unwrap_or_default());
    let folder = paths::normalize(&root.join(named.trim()));
    let source = paths::below(&folder, root).ok_or_else(|| {
        Diagnostic::error(codes::INIT_UNPARSABLE, ".chezmoiroot leads out of the repository").hint("mend it")
    })?;
    let top = Entry::top(root, source)?;
    let mut names =
        ["templates".to_owned()].into_iter().chain((1..).map(|number| format!("templates-{number}")));
    let templates = names.find(|name| !root.join(name).exists()).unwrap_or_default();
    let sources: Vec<_> = top.all().iter().skip(1).map(|entry| entry.source.as_str()).collect();
    let git_ignored = git::ignored(machine, root, &sources).unwrap_or_default().into_iter().collect();
    let library = Library::new(root, source, &templates);
    let mut conversion = Conversion { start, machine, library, git_ignored, left: BTreeMap::new() };
    let text = conversion.manifest(&top)?;

    let Conversion { start, library, left, .. } = conversion;
    for (path, text) in library.partials {
        start.edits.put(root.join(path), text, None);
    }
    for ((why, hint), names) in left {
        start.lose(format!("{}: {why}", names.join(", ")), &hint);
    }
    start.edits.ensure_lines(
        &root.join(".gitignore"),
        &[&format!("/{}", data::LOCAL), &format!("/{}", data::DONE)],
    )?;
    if source.is_empty() {
        // Or chezmoi would put ctrl's files in the home.
        let own = [crate::base::scope::HOME_MANIFEST, "local.kdl", data::LOCAL, data::DONE, &templates];
        if start.edits.text(&root.join(IGNORES))?.trim_end().ends_with("-}}") {
            // That tag would take away the line break before what follows.
            start.edits.append(&root.join(IGNORES), "{{ \"\" }}", None)?;
        }
        start.edits.ensure_lines(&root.join(IGNORES), &own)?;
    }
    Ok(Some(text))
}

impl Conversion<'_> {
    fn manifest(&mut self, top: &Entry) -> Result<String> {
        let data = self.read_data(top)?;
        let (ignores, externals) = self.special_files(top)?;
        let mut nodes =
            Nodes { ignores: &ignores, externals: &externals, lines: Vec::new(), scripts: Vec::new() };
        self.top(top, &mut nodes)?;
        let scripts = self.scripts(nodes.scripts)?;
        let after = prop("after", scripts.last_before.as_deref());
        let files =
            nodes.lines.iter().map(|line| block(&(line.head.clone() + &after), &line.children)).collect();
        let sections = [self.declare(data, !scripts.nodes.is_empty())?, files, scripts.nodes];
        Ok(sections
            .iter()
            .filter(|lines| !lines.is_empty())
            .map(|lines| format!("\n{}\n", lines.join("\n")))
            .collect())
    }

    /// What is ignored, and the targets that are fetched.
    fn special_files(&mut self, top: &Entry) -> Result<(Ignores, Vec<String>)> {
        let (mut ignores, mut externals) = (Ignores::default(), Vec::new());
        for (folder, name) in
            top.all().into_iter().flat_map(|folder| folder.special.iter().map(move |name| (folder, name)))
        {
            let source = joined(&folder.source, name);
            let path = self.library.root.join(&source);
            if name.starts_with(IGNORES) {
                ignores.read(
                    &crate::base::digest::plain_text(&read_text(&path)?.unwrap_or_default()),
                    &folder.target,
                    &mut self.library,
                );
            } else if name.starts_with(".chezmoiremove") {
                self.leave(&source, "ctrl removes only what it wrote", "delete the target by hand");
            } else if name.starts_with(".chezmoiexternal") {
                self.leave(
                    &source,
                    "ctrl fetches no archives or files",
                    "declare a git repository as a `source`, with a `tree` from it",
                );
                for file in walkdir::WalkDir::new(path)
                    .into_iter()
                    .flatten()
                    .filter_map(|found| paths::utf8(found.into_path()).ok())
                {
                    let text = read_text(&file).ok().flatten().unwrap_or_default();
                    externals.extend(
                        text.lines()
                            .filter_map(external)
                            .map(|name| joined(&globset::escape(&folder.target), &name)),
                    );
                }
            }
        }
        Ok((ignores, externals))
    }

    fn leave(&mut self, what: &str, why: &str, hint: &str) {
        self.left.entry((why.to_owned(), hint.to_owned())).or_default().push(what.to_owned());
    }

    /// `text` in Jinja, unless it is left.
    fn converted(&mut self, entry: &Entry, text: &str) -> Option<String> {
        let converted = self.library.convert(text);
        converted
            .map_err(|what| {
                self.leave(
                    &entry.source,
                    &format!("it uses {what}"),
                    "write it in Jinja by hand, or keep it in chezmoi",
                )
            })
            .ok()
    }

    /// The path of the file that has the entry's text: its own, or its template's in Jinja. `None` if it is left.
    fn text_of(&mut self, entry: &Entry) -> Result<Option<String>> {
        if !entry.name.is_template {
            return Ok(Some(entry.source.clone()));
        }
        let path = self.library.root.join(&entry.source);
        let Ok(Some(text)) = read_text(&path) else {
            self.leave(&entry.source, "it is not UTF-8 text", "save it as that");
            return Ok(None);
        };
        let jinja = self.converted(entry, &text);
        let written =
            jinja.map(|jinja| self.write(&format!("{}{TEMPLATE_ENDING}", visible(&entry.target)), jinja));
        if let Some(written) = written.as_ref().filter(|_| paths::is_private(&path)) {
            let copy = self.library.root.join(written);
            let text = self.start.edits.text(&copy)?;
            self.start.edits.put(copy, text, Some(PRIVATE));
        }
        Ok(written)
    }

    /// Adds a file to the folder of templates, and gives its path.
    fn write(&mut self, name: &str, text: String) -> String {
        let mut path = format!("{}/{name}", self.library.folder);
        while self.start.edits.occupies(&self.library.root.join(&path)) {
            path += TEMPLATE_ENDING;
        }
        self.start.edits.put(self.library.root.join(&path), text, None);
        path
    }
}

/// The target that a line of `.chezmoiexternal` opens a table for, as a glob. The file may be a template.
fn external(line: &str) -> Option<String> {
    let line = line.trim_end();
    let key = line
        .strip_prefix('[')
        .and_then(|line| line.strip_suffix(']'))
        .or(line.strip_suffix(':').filter(|_| !line.starts_with([' ', '#'])));
    let key = key.or(line.strip_suffix(": {"))?.trim().trim_matches(['"', '\'']);
    Some(key.split_once("{{").map_or_else(|| globset::escape(key), |(start, _)| globset::escape(start) + "*"))
}
