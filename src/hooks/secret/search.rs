//! What a search of a whole folder would read.

use camino::{Utf8Path, Utf8PathBuf};

use super::files::{Content, is_candidate};
use super::selection::Selection;
use crate::base::paths;
use crate::hooks::shell::{Args, fits};
use crate::hooks::state::{Git, walk};

/// How many files that may hold secrets are opened.
const MOST_FILES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Searched {
    Tracked,
    NotIgnored,
    Everything,
}

pub(super) struct Search<'a> {
    pub reach: Searched,
    pub reads_hidden: bool,
    /// Patterns for the files to read, which win over both of the above. With `!`, for those to leave.
    pub globs: Vec<String>,
    /// Languages, as `rg -t` takes them.
    pub types: Vec<&'a str>,
}

impl<'a> Search<'a> {
    /// Reads a search's arguments. `None` unless the program descends into folders.
    pub fn of(program: &str, args: &Args<'a>) -> Option<Self> {
        let unrestricted = args.count("-u --unrestricted") * if program == "ag" { 2 } else { 1 };
        let (reach, reads_hidden) = match program {
            "git" if args.has("--no-index --no-exclude-standard") => (Searched::Everything, true),
            "git" if args.has("--untracked") => (Searched::NotIgnored, true),
            "git" => (Searched::Tracked, true),
            "rg" | "ag" => {
                let reads_ignored = unrestricted > 0 || args.has("--no-ignore --no-ignore-vcs");
                (
                    if reads_ignored { Searched::Everything } else { Searched::NotIgnored },
                    unrestricted > 1 || args.has("--hidden -."),
                )
            }
            _ if program == "ack" || args.has("-r -R --recursive --dereference-recursive") => {
                (Searched::Everything, true)
            }
            _ => return None,
        };
        let left_out = args.values("--exclude --exclude-dir").map(|glob| format!("!{glob}"));
        let globs = args.values("-g --glob --iglob --include").map(str::to_owned).chain(left_out).collect();
        Some(Self { reach, reads_hidden, globs, types: args.values("-t --type").collect() })
    }

    /// Whether a glob asks for the file; `None` if the globs leave it out.
    fn is_asked_for(&self, inside: &Utf8Path) -> Option<bool> {
        let fits_file = |glob: &str| {
            let glob = glob.trim_start_matches("**/").trim_start_matches("./").trim_end_matches('/');
            let (start, rest) = glob.split_once('{').unwrap_or((glob, "}"));
            let (choices, end) = rest.split_once('}').unwrap_or_default();
            choices
                .split(',')
                .map(|choice| [start, choice, end].concat())
                .any(|glob| fits(&glob, inside.as_str()) || inside.iter().any(|name| fits(&glob, name)))
        };
        let (left_out, wanted): (Vec<_>, Vec<_>) = self.globs.iter().partition(|glob| glob.starts_with('!'));
        let is_asked_for = wanted.iter().any(|glob| fits_file(glob));
        let is_of_type =
            self.types.is_empty() || self.types.contains(&inside.extension().unwrap_or_default());
        let is_read = is_asked_for || (wanted.is_empty() && is_of_type);
        (is_read && !left_out.iter().any(|glob| fits_file(&glob[1..]))).then_some(is_asked_for)
    }

    /// A file below `top` of which the search would print a line with a secret.
    pub fn leak(&self, top: &Utf8Path, selection: &Selection, git: &Git) -> Option<Utf8PathBuf> {
        let candidates = walk(top).filter(|(path, is_folder)| !is_folder && is_candidate(path));
        let read = candidates.filter_map(|(path, _)| {
            let inside = Utf8Path::new(paths::below(&path, top)?);
            let is_asked_for = self.is_asked_for(inside)?;
            let is_hidden = inside.iter().any(|name| name.starts_with('.'));
            (is_asked_for || self.reads_hidden || !is_hidden).then(|| (path.clone(), is_asked_for))
        });
        let leaks = |(path, is_asked_for): &(Utf8PathBuf, bool)| {
            if matches!(selection, Selection::Matching(pattern) if !pattern.is_known() && !pattern.seeks_secret())
            {
                return false;
            }
            let Some(content) = Content::of(path) else { return false };
            let Some(line) = selection.secret_in(&content) else { return false };
            // What is committed is mostly made up for tests.
            if git.tracks(path) {
                return line.is_certain;
            }
            match self.reach {
                Searched::Tracked => false,
                Searched::NotIgnored => *is_asked_for || !git.ignores(path),
                Searched::Everything => true,
            }
        };
        read.take(MOST_FILES).find(leaks).map(|(path, _)| path)
    }
}
