//! Whose project a folder is.

use camino::{Utf8Path, Utf8PathBuf};

use super::{is_slug, names_in, or_warn, read_text, worktree};
use crate::base::diagnostic::Diagnostic;
use crate::base::machine::Machine;
use crate::base::{codes, paths};
use crate::engine::source::customer_notes::{FOLDERS, INSTRUCTION_FILES, PROJECT_LIST};

pub(crate) struct Customer {
    pub slug: String,
    pub project: Option<String>,
    folder: Utf8PathBuf,
}

impl Customer {
    /// The customer of `folder`, by the longest listed path that holds it. A worktree counts as its checkout, unless
    /// it is listed itself.
    pub(super) fn at(
        machine: &Machine,
        dotfiles: &Utf8Path,
        folder: &Utf8Path,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Self> {
        let folder = paths::resolve(folder).ok()?;
        let mut entries = Vec::new();
        for (slug, home) in all(dotfiles) {
            let paths = listed(machine, &home.join(PROJECT_LIST), problems).into_iter();
            entries.extend(
                paths.map(|(path, project)| {
                    (path, Self { slug: slug.clone(), project, folder: home.clone() })
                }),
            );
        }
        let longest = |folder: &Utf8Path| {
            let holding = entries.iter().map(|(path, _)| path).filter(|path| paths::is_within(folder, path));
            holding.max_by_key(|path| path.as_str().len())
        };
        let own = longest(&folder);
        let worktree = entries.first().and_then(|_| worktree::around(&folder));
        let inherited = worktree
            .filter(|worktree| own.is_none_or(|own| !paths::is_within(own, &worktree.top)))
            .and_then(|worktree| longest(&worktree.in_checkout));
        let path = inherited.or(own)?.clone();
        let mut owners =
            entries.into_iter().filter(|(listed, _)| *listed == path).map(|(_, customer)| customer);
        let first = owners.next()?;
        let Some(other) = owners.find(|other| other.slug != first.slug) else { return Some(first) };
        // The start hook passes this on, so it names neither of them.
        let message =
            format!("two customers list {}, so the notes of neither are loaded", machine.abbreviate(&path));
        let lists = [&first, &other].map(|customer| machine.abbreviate(&customer.folder.join(PROJECT_LIST)));
        let hint = format!("take it out of {} or {}", lists[0], lists[1]);
        problems.push(Diagnostic::warning(codes::CONTEXT_PROJECTS, message).hint(hint));
        None
    }

    /// The paths of the customer's instruction files, which need not exist.
    pub(super) fn instruction_files(&self) -> impl Iterator<Item = Utf8PathBuf> {
        let project = self.project.iter().map(|project| project_instructions(&self.folder, project));
        INSTRUCTION_FILES.iter().map(|name| self.folder.join(name)).chain(project)
    }
}

pub(super) fn project_instructions(customer: &Utf8Path, project: &str) -> Utf8PathBuf {
    customer.join("projects").join(project).join("project.instructions.md")
}

/// Each customer's slug and folder. `_template` is none.
pub(super) fn all(dotfiles: &Utf8Path) -> impl Iterator<Item = (String, Utf8PathBuf)> {
    FOLDERS.iter().map(|name| dotfiles.join(name)).flat_map(|parent| {
        let slugs = names_in(&parent).into_iter().filter(|slug| !slug.starts_with('_'));
        slugs.map(move |slug| (slug.clone(), parent.join(slug)))
    })
}

/// The resolved paths in a `.projects` file, each with its project if it names one.
fn listed(
    machine: &Machine,
    list: &Utf8Path,
    problems: &mut Vec<Diagnostic>,
) -> Vec<(Utf8PathBuf, Option<String>)> {
    let text = or_warn(read_text(machine, list), problems).flatten().unwrap_or_default();
    let mut entries = Vec::new();
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim_start().starts_with('#')) {
        let Some((path, project)) = parse_line(line) else { continue };
        let path = machine.expand(&path);
        if path.is_absolute() && project.is_none_or(|name| is_slug(&name.replace(['.', ' '], "-"))) {
            entries.extend(paths::resolve(&path).map(|path| (path, project.map(str::to_owned))));
        } else {
            let message = format!("{}, line {} is ignored", machine.abbreviate(list), index + 1);
            let hint = "write `PATH` or `PATH = project-slug`, with a path that starts at ~ or /";
            problems.push(Diagnostic::warning(codes::CONTEXT_PROJECTS, message).hint(hint));
        }
    }
    entries
}

/// `PATH` or `PATH = project`, where the path may be in quotes.
pub(super) fn parse_line(line: &str) -> Option<(String, Option<&str>)> {
    let line = line.trim();
    let quote = line.chars().next().filter(|first| matches!(first, '"' | '\''));
    let (path, project) = match quote.and_then(|quote| line[1..].split_once(quote)) {
        Some((path, rest)) => (path, without_comment(rest).trim_start().trim_start_matches('=')),
        None => {
            let line = without_comment(line);
            line.rsplit_once('=').map_or((line, ""), |(path, project)| (path.trim_end(), project))
        }
    };
    let below_home = ["$HOME/", "${HOME}/"].iter().find_map(|home| path.strip_prefix(home));
    let path = below_home.map_or_else(|| path.to_owned(), |rest| format!("~/{rest}"));
    (!line.is_empty()).then(|| (path, Some(project.trim()).filter(|project| !project.is_empty())))
}

fn without_comment(line: &str) -> &str {
    let start = line.match_indices('#').find(|(at, _)| line[..*at].ends_with([' ', '\t']));
    start.map_or(line, |(at, _)| line[..at].trim_end())
}
