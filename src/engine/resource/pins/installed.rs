//! Asks the installed package managers for their versions, and remembers the answers so that `drift` starts none.

use std::io::Read;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::KnownVersion;
use super::tools::Tool;
use super::version::{Version, Versions};
use crate::base::digest::Digest;
use crate::base::machine::Machine;
use crate::base::process::{self, Ending};
use crate::base::{paths, platform};

const FORMAT: u32 = 1;
const MOST_RECORD_BYTES: u64 = 16 * 1024;
const PATIENCE: Duration = Duration::from_secs(5);

/// Where installers put the tools. The PATH of a cron job or a first login lacks these.
const USUAL_FOLDERS: &[&str] = &[".local/bin", ".cargo/bin", ".bun/bin", ".local/share/pnpm"];

/// Keeps a version manager from downloading or recording anything for the question.
const QUIET: &[(&str, &str)] = &[
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("COREPACK_ENABLE_AUTO_PIN", "0"),
    ("MISE_OFFLINE", "1"),
    ("MISE_AUTO_INSTALL", "0"),
    ("PROTO_AUTO_INSTALL", "false"),
];

/// Under the home, what a version manager changes when a shim is to run another version. `*` is the tool.
const CHOICES: &[&str] = &[
    ".tool-versions",
    ".config/mise/config.toml",
    ".mise.toml",
    "mise.toml",
    ".local/share/mise/installs/*",
    ".cache/node/corepack/lastKnownGood.json",
    "package.json",
    ".volta/tools/user/platform.json",
    ".proto/.prototools",
    ".pyenv/version",
    ".python-version",
    ".nodenv/version",
    ".node-version",
];

/// The last answer of one command, in a file of its name. The files are disposable.
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    program: Utf8PathBuf,
    stamp: String,
    /// The tool's version, if it told one.
    answer: Option<String>,
    /// The same stamp means the same answer.
    is_certain: bool,
    is_due: bool,
}

impl Record {
    fn load(path: &Utf8Path) -> Option<Self> {
        let bytes = paths::read_limited(path, MOST_RECORD_BYTES).ok()??;
        serde_json::from_slice(&bytes).ok().filter(|record: &Self| record.version == FORMAT)
    }

    /// Stores the answer. A failure is ignored, since it only means asking again.
    #[expect(clippy::disallowed_methods, reason = "a cache")]
    fn save(&self, path: &Utf8Path) {
        let _ = fs_err::create_dir_all(paths::parent(path))
            .and_then(|()| paths::write_private(path, serde_json::to_vec(self)?));
    }
}

fn folder(machine: &Machine) -> Utf8PathBuf {
    machine.cache_folder().join("versions")
}

/// Makes the next plan ask shims, and tools that gave no answer, again. Their stamps do not show every change.
pub(crate) fn recheck_versions(machine: &Machine) {
    for entry in folder(machine).read_dir_utf8().into_iter().flatten().flatten() {
        if let Some(record) = Record::load(entry.path()).filter(|record| !record.is_certain && !record.is_due)
        {
            Record { is_due: true, ..record }.save(entry.path());
        }
    }
}

impl Tool {
    /// The version of each of the tool's commands that is installed.
    pub fn installed(&self, machine: &Machine) -> Vec<KnownVersion> {
        self.programs.iter().filter_map(|command| self.remembered(machine, command)).collect()
    }

    /// The versions of the copies that an earlier one on PATH hides. These are not cached.
    pub fn shadowed(&self, machine: &Machine) -> Vec<KnownVersion> {
        let mut seen = std::collections::HashSet::new();
        let copies = self.programs.iter().flat_map(|command| on_path(machine, command).enumerate());
        copies
            .filter(|(rank, program)| seen.insert(program.canonicalize_utf8().ok()) && *rank > 0)
            .map(|(_, program)| self.known_version(machine, &program, self.ask(machine, &program)))
            .collect()
    }

    fn remembered(&self, machine: &Machine, command: &str) -> Option<KnownVersion> {
        let path = folder(machine).join(command);
        let last = Record::load(&path);
        let reachable = on_path(machine, command).next();
        let program = reachable
            .clone()
            .or_else(|| last.as_ref().map(|last| last.program.clone()).filter(|program| program.is_file()))
            .or_else(|| {
                find(command, USUAL_FOLDERS.iter().map(|usual| machine.in_home(usual).into())).next()
            })?;
        let is_shim = is_shim(&program, command);
        let stamp = self.stamp(machine, &program, is_shim);
        // Off the PATH a shim may not find what it needs, so its last answer is the better one.
        let stands = |last: &Record| !last.is_due || (reachable.is_none() && last.answer.is_some());
        let version = match last.filter(|last| last.program == program && last.stamp == stamp && stands(last))
        {
            Some(last) => last.answer.and_then(|answer| Version::printed(self.name, &answer)),
            None => {
                let told = self.ask(machine, &program);
                let (answer, is_certain) = (told.map(|told| told.to_string()), told.is_some() && !is_shim);
                Record {
                    version: FORMAT,
                    program: program.clone(),
                    stamp,
                    answer,
                    is_certain,
                    is_due: false,
                }
                .save(&path);
                told
            }
        };
        Some(self.known_version(machine, &program, version))
    }

    fn known_version(&self, machine: &Machine, program: &Utf8Path, version: Option<Version>) -> KnownVersion {
        let (name, program) = (self.name, machine.abbreviate(program));
        let subject = match version {
            Some(version) => format!("{name} {version} ({program})"),
            None => format!("{name} ({program})"),
        };
        KnownVersion { versions: version.map(Versions::only), subject }
    }

    fn stamp(&self, machine: &Machine, program: &Utf8Path, is_shim: bool) -> String {
        // The time is there for Windows, whose stamps hold only a size.
        let of =
            |path: &Utf8Path| path.metadata().ok().map(|file| (platform::stamp(&file), file.modified().ok()));
        let mut facts = format!("{:?}", of(program));
        if is_shim {
            let files = CHOICES.iter().map(|file| of(&machine.in_home(&file.replace('*', self.name))));
            // Such as ASDF_UV_VERSION and PYENV_VERSION.
            let chooses = |name: &str| {
                name.ends_with("_VERSION")
                    && ["ASDF_", "MISE_", "PROTO_", "PYENV_", "NODENV_"]
                        .iter()
                        .any(|start| name.starts_with(start))
            };
            let variables = machine.env.iter().filter(|(name, _)| name.to_str().is_some_and(chooses));
            facts += &format!("{:?}{:?}", Vec::from_iter(files), Vec::from_iter(variables));
        }
        Digest::of(facts).to_string()
    }

    fn ask(&self, machine: &Machine, program: &Utf8Path) -> Option<Version> {
        // Not in a project, whose files could choose what a version manager runs.
        let mut command = process::command(machine, program, &machine.home);
        command.arg("--version").envs(QUIET.iter().copied());
        let (stdout, stderr) = (tempfile::tempfile().ok()?, tempfile::tempfile().ok()?);
        let ending = process::run(command, [&stdout, &stderr], PATIENCE, &false.into()).ok()?;
        Version::printed(self.name, &process::excerpt(&stdout).ok()?).filter(|_| ending == Ending::Exited(0))
    }
}

/// Finds `command` in the absolute folders on PATH. A relative one would let any project supply the program.
fn on_path(machine: &Machine, command: &str) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    let folders = std::env::split_paths(machine.var("PATH").unwrap_or_default());
    find(command, Vec::from_iter(folders.filter(|folder| folder.is_absolute())).into_iter())
}

fn find<Folders: Iterator<Item = std::path::PathBuf>>(
    command: &str,
    folders: Folders,
) -> impl Iterator<Item = Utf8PathBuf> + use<Folders> {
    let command = command.to_owned();
    folders.filter_map(move |folder| which::which_in(&command, Some(&folder), &folder).ok()?.try_into().ok())
}

/// Whether a program only passes the call on, so that the tool can change while it stays the same.
fn is_shim(program: &Utf8Path, command: &str) -> bool {
    let real = program.canonicalize_utf8().unwrap_or_else(|_| program.to_owned());
    let mut start = [0; 128];
    let length = fs_err::File::open(&real).and_then(|mut file| file.read(&mut start)).unwrap_or(0);
    let interpreter = start[..length].strip_prefix(b"#!").map(String::from_utf8_lossy).unwrap_or_default();
    interpreter.lines().next().is_some_and(|line| line.split_whitespace().any(|word| word.ends_with("sh")))
        || real.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cmd"))
        || !real.file_name().is_some_and(|name| name.starts_with(command))
        || real.iter().any(|folder| ["shims", "corepack"].contains(&folder))
}
