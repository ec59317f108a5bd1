//! A lane's `PATH`: the user's, without what is installed from their own checkout.
//!
//! With that, a leg would test the user's files and not the lane's.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::process::{self, Ending};
use crate::base::{git, paths, platform};

const PROBE: &str = include_str!("installed.py");
const TIME_LIMIT: Duration = Duration::from_secs(120);
const PYTHONS: [&str; 3] = ["python3", "python", "python.exe"];
const VENV_PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
const STAND_IN: &str = "#!/bin/sh
echo \"ctrl attest: this machine's ${0##*/} uses your own checkout; install it in a leg\" >&2
exit 127
";

pub(super) struct SearchPath {
    pub folders: Vec<Utf8PathBuf>,
    /// The user's checkout, and the other worktrees of its repository.
    checkouts: Vec<Utf8PathBuf>,
}

impl SearchPath {
    /// Without the folders in the user's checkout `root`, and without an active virtual environment.
    pub fn of(machine: &Machine, root: &Utf8Path) -> Self {
        let listed = git::output(machine, root, &["worktree", "list", "--porcelain"]).unwrap_or_default();
        let worktrees = listed.lines().filter_map(|line| line.strip_prefix("worktree ")).map(Utf8Path::new);
        let checkouts: Vec<_> = (worktrees.chain([root]).filter_map(|folder| paths::resolve(folder).ok()))
            .filter(|folder| !paths::is_within(&machine.home, folder))
            .collect();
        let active = machine.folder_var("VIRTUAL_ENV").and_then(|folder| paths::resolve(&folder).ok());
        let own: Vec<_> = checkouts.iter().cloned().chain(active).collect();
        let folders = std::env::split_paths(machine.var("PATH").unwrap_or_default())
            .filter_map(|folder| paths::utf8(folder).ok())
            .filter(|folder| folder.is_absolute() && !leads_into(folder, &own));
        Self { folders: folders.collect(), checkouts }
    }

    /// The folders, with stand-ins that fail before each program that uses the user's checkout. A Python that has
    /// the project installed gives way to a new environment of the same version. Both are made in `scratch`.
    pub fn covered(
        &self,
        scratch: &Utf8Path,
        command: impl Fn(&str) -> Command,
        interrupted: &AtomicBool,
    ) -> Result<Vec<Utf8PathBuf>> {
        let python = |program: &Utf8Path, args: &[&str]| {
            let [printed, noise] = [tempfile::tempfile().ok()?, tempfile::tempfile().ok()?];
            let mut python = command(program.as_str());
            python.arg("-I").args(args);
            let ending = process::run(python, [&printed, &noise], TIME_LIMIT, interrupted);
            matches!(ending, Ok(Ending::Exited(0))).then(|| process::excerpt(&printed).ok())?
        };
        let probe: Vec<_> =
            ["-c", PROBE].into_iter().chain(self.checkouts.iter().map(|top| top.as_str())).collect();
        let scripts_if_own = |program: &Utf8Path| python(program, &probe).filter(|folder| !folder.is_empty());

        let (mut covered, mut seen) = (Vec::new(), HashSet::new());
        for (index, folder) in self.folders.iter().enumerate() {
            if seen.insert(folder.canonicalize_utf8().ok()) {
                let is_own = |link: &Utf8PathBuf| {
                    leads_into(link, &self.checkouts)
                        || python_of_tool(link).is_some_and(|python| scripts_if_own(&python).is_some())
                };
                let mut hidden = names(files_in(folder).filter(|file| file.is_symlink()).filter(is_own));
                if let Some(program) = python_in(folder)
                    && let Some(scripts) = scripts_if_own(&program)
                {
                    hidden.extend(names(files_in(scripts.trim().into()).filter(|file| is_python(file))));
                    hidden.extend(PYTHONS.map(str::to_owned));
                    let fresh = scratch.join(format!("python-{index}"));
                    // Some systems have no pip to put in. If it fails even so, the stand-ins answer.
                    let _ = python(&program, &["-m", "venv", fresh.as_str()])
                        .or_else(|| python(&program, &["-m", "venv", "--without-pip", fresh.as_str()]));
                    covered.push(fresh.join(VENV_PROGRAMS));
                }
                if !hidden.is_empty() {
                    covered.push(stand_ins(scratch.join(format!("hidden-{index}")), &hidden)?);
                }
            }
            covered.push(folder.clone());
        }
        Ok(covered)
    }
}

fn leads_into(path: &Utf8Path, folders: &[Utf8PathBuf]) -> bool {
    paths::resolve(path).is_ok_and(|path| folders.iter().any(|folder| paths::is_within(&path, folder)))
}

fn files_in(folder: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
    folder.read_dir_utf8().into_iter().flatten().flatten().map(camino::Utf8DirEntry::into_path)
}

fn names(files: impl Iterator<Item = Utf8PathBuf>) -> BTreeSet<String> {
    files.filter_map(|file| file.file_name().map(str::to_owned)).collect()
}

fn python_in(folder: &Utf8Path) -> Option<Utf8PathBuf> {
    PYTHONS.iter().map(|name| folder.join(name)).find(|program| program.is_file())
}

/// The Python of a program that has an environment to itself, as pipx and `uv tool` make them.
fn python_of_tool(link: &Utf8Path) -> Option<Utf8PathBuf> {
    let program = link.canonicalize_utf8().ok()?;
    let folder = program.parent()?;
    folder.parent()?.join("pyvenv.cfg").is_file().then(|| python_in(folder))?
}

/// Whether it is a Python, or a script that names one at its start.
fn is_python(program: &Utf8Path) -> bool {
    let mut start = Vec::new();
    if program.is_file() {
        let _ = std::fs::File::open(program).and_then(|file| file.take(512).read_to_end(&mut start));
    }
    program.file_name().is_some_and(|name| name.starts_with("python"))
        || (start.starts_with(b"#!") && String::from_utf8_lossy(&start).contains("/python"))
}

fn stand_ins(folder: Utf8PathBuf, names: &BTreeSet<String>) -> Result<Utf8PathBuf> {
    fs_err::create_dir_all(&folder)?;
    for program in names.iter().map(|name| folder.join(name)) {
        fs_err::write(&program, STAND_IN)?;
        platform::set_mode(&program, 0o755)?;
    }
    Ok(folder)
}
