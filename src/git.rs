//! What ctrl asks of the user's own git.

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};

use crate::diagnostic::{Diagnostic, Result};
use crate::machine::Machine;
use crate::paths;

/// The top of the checkout that holds `folder`.
pub(crate) fn root_of(folder: &Utf8Path) -> Option<&Utf8Path> {
    folder.ancestors().find(|folder| is_checkout(folder))
}

/// `.git` is a folder in a clone, and a file in a worktree or submodule.
pub(crate) fn is_checkout(folder: &Utf8Path) -> bool {
    folder.join(".git").symlink_metadata().is_ok()
}

/// Git in `folder`, whatever repository a calling git hook is about.
pub(crate) fn command(machine: &Machine, folder: &Utf8Path) -> Command {
    let mut git = machine.command("git");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"] {
        git.env_remove(name);
    }
    // A repository's own config could name a program to run as its file monitor.
    git.current_dir(folder).args(["-c", "core.fsmonitor=false"]).stdin(Stdio::null());
    git
}

fn failed(what: &str, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("ctrl::git", format!("git {what} failed: {cause}"))
}

/// What a git command prints, without the final newline.
pub(crate) fn output(machine: &Machine, folder: &Utf8Path, args: &[&str]) -> Result<String> {
    let what = args.first().copied().unwrap_or_default();
    let output = command(machine, folder).args(args).output().map_err(|error| failed(what, error))?;
    if !output.status.success() {
        return Err(failed(what, String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}

/// The commit that is checked out in `folder`, if any.
pub(crate) fn head(machine: &Machine, folder: &Utf8Path) -> Option<String> {
    root_of(folder)?;
    output(machine, folder, &["rev-parse", "--verify", "--quiet", "HEAD"]).ok()
}

/// The first commit, which a repository keeps wherever it is moved or cloned.
pub(crate) fn first_commit(machine: &Machine, folder: &Utf8Path) -> Option<String> {
    root_of(folder)?;
    let roots = output(machine, folder, &["rev-list", "--max-parents=0", "HEAD"]).ok()?;
    roots.lines().last().map(str::to_owned)
}

/// Those of `paths`, relative to `folder`, that git ignores. They need not exist.
pub(crate) fn ignored(machine: &Machine, folder: &Utf8Path, paths: &[&str]) -> Result<Vec<String>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let run = || {
        let mut git = command(machine, folder);
        git.args(["check-ignore", "-z", "--stdin"]);
        let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // `./` keeps a name that starts with a colon from being read as pathspec magic.
        let input: String = paths.iter().flat_map(|path| ["./", path, "\0"]).collect();
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
            child.wait_with_output()
        })
    };
    let output = run().map_err(|error| failed("check-ignore", error))?;
    if !matches!(output.status.code(), Some(0 | 1)) {
        return Err(failed("check-ignore", String::from_utf8_lossy(&output.stderr).trim()));
    }
    let listed = String::from_utf8_lossy(&output.stdout);
    Ok(listed.split_terminator('\0').map(|path| path.trim_start_matches("./").to_owned()).collect())
}

#[derive(Clone, Copy, PartialEq)]
enum Listed {
    Untracked,
    Tracked {
        executable: bool,
    },
    /// A nested checkout, whose files are not listed.
    Checkout,
}

/// The files of a project that git tracks or would track.
pub(crate) struct Checkout<'a> {
    machine: &'a Machine,
    root: &'a Utf8Path,
    files: HashMap<String, Listed, foldhash::fast::RandomState>,
    tracks_modes: OnceLock<bool>,
}

impl<'a> Checkout<'a> {
    /// `None` if `root` is in no repository, or in a wholly ignored corner of one.
    pub fn open(machine: &'a Machine, root: &'a Utf8Path) -> Result<Option<Self>> {
        if root_of(root).is_none() {
            return Ok(None);
        }
        let args = ["ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"];
        let listing = output(machine, root, &args)?;
        let files: HashMap<_, _, _> = listing.split_terminator('\0').filter_map(parse_listed).collect();
        Ok((!files.is_empty()).then(|| Self { machine, root, files, tracks_modes: OnceLock::new() }))
    }

    fn listed(&self, path: &Utf8Path) -> Option<Listed> {
        self.files.get(paths::below(path, self.root)?).copied()
    }

    /// Whether git ignores a file that exists.
    pub fn hides(&self, file: &Utf8Path) -> bool {
        // Below a link or a nested checkout, git lists that and not the file.
        paths::is_within(file, self.root) && !file.ancestors().any(|path| self.listed(path).is_some())
    }

    /// Those of `files`, which need not exist, that git ignores.
    pub fn ignored_among<'p>(&self, files: impl Iterator<Item = &'p Utf8Path>) -> Result<Vec<Utf8PathBuf>> {
        let unlisted: Vec<_> =
            files.filter(|file| self.hides(file)).filter_map(|file| paths::below(file, self.root)).collect();
        Ok(ignored(self.machine, self.root, &unlisted)?.iter().map(|path| self.root.join(path)).collect())
    }

    /// Every listed file with this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = Utf8PathBuf> {
        let matches = move |path: &&String| path.rsplit('/').next() == Some(name);
        self.files.keys().filter(matches).map(|path| self.root.join(path))
    }

    /// The execute bit of a file: the index's on a disk that git does not trust with it.
    pub fn is_executable(&self, file: &Utf8Path, on_disk: bool) -> bool {
        let tracks_modes = || {
            let setting = output(self.machine, self.root, &["config", "--bool", "core.fileMode"]);
            !setting.is_ok_and(|value| value == "false")
        };
        match self.listed(file) {
            Some(Listed::Tracked { executable })
                if executable != on_disk && !self.tracks_modes.get_or_init(tracks_modes) =>
            {
                executable
            }
            _ => on_disk,
        }
    }
}

/// Reads `? PATH` or `H MODE HASH STAGE<tab>PATH`.
fn parse_listed(record: &str) -> Option<(String, Listed)> {
    let (path, listed) = match record.split_once(' ')? {
        ("?", path) => match path.strip_suffix('/') {
            Some(folder) => (folder, Listed::Checkout),
            None => (path, Listed::Untracked),
        },
        (_, staged) => match (staged.split_once('\t')?.1, staged.get(..6)?) {
            (path, "160000") => (path, Listed::Checkout),
            (path, mode) => (path, Listed::Tracked { executable: mode == "100755" }),
        },
    };
    Some((path.to_owned(), listed))
}
