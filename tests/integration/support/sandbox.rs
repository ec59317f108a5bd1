//! A scratch home in which to run `ctrl` with a cleared environment.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const CTRL: &str = env!("CARGO_BIN_EXE_ctrl");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// Git's identity and dates are fixed, so that commits hash the same in every run.
const ENVIRONMENT: &[(&str, &str)] = &[
    ("USER", "tester"),
    ("TZ", "UTC"),
    ("LC_ALL", "C"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_CONFIG_COUNT", "1"),
    ("GIT_CONFIG_KEY_0", "init.defaultBranch"),
    ("GIT_CONFIG_VALUE_0", "main"),
    ("GIT_AUTHOR_NAME", "test"),
    ("GIT_AUTHOR_EMAIL", "test@example.com"),
    ("GIT_AUTHOR_DATE", "2026-01-01T00:00:00Z"),
    ("GIT_COMMITTER_NAME", "test"),
    ("GIT_COMMITTER_EMAIL", "test@example.com"),
    ("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z"),
];

pub struct Sandbox {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
    pub cwd: PathBuf,
}

pub struct Ran {
    pub code: i32,
    /// Stdout and stderr, interleaved.
    pub text: String,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        fs::create_dir(&home).unwrap();
        Self { _folder: folder, cwd: home.clone(), home }
    }

    /// With the files of a txtar archive in its home.
    pub fn with(archive: &str) -> Self {
        let sandbox = Self::new();
        for (name, content) in parse(archive).1 {
            sandbox.write(name, content);
        }
        sandbox
    }

    /// Writes a file under the home. One that starts with `#!` is executable.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (path, content) = (self.home.join(name), content.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let is_new = !path.exists();
        fs::write(&path, content).unwrap();
        if is_new {
            let mode = if content.starts_with(b"#!") { 0o755 } else { 0o644 };
            fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// A program with this home, `ctrl` on its PATH, and nothing of the real environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let git = which::which("git").unwrap();
        // Pins go by the installed npm and pip, so the system's own must not be the ones found.
        let stand_ins = Path::new(REPOSITORY).join("tests/integration/support/bin");
        let folders = [
            Path::new(CTRL).parent().unwrap(),
            &stand_ins,
            git.parent().unwrap(),
            "/usr/bin".as_ref(),
            "/bin".as_ref(),
        ];
        let mut command = Command::new(program);
        command.env_clear().envs(ENVIRONMENT.iter().copied()).env("HOME", &self.home);
        command
            .env("PATH", std::env::join_paths(folders).unwrap())
            .current_dir(&self.cwd)
            .stdin(Stdio::null());
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        let output =
            self.command("sh").arg("-c").arg(format!("umask 022; exec 2>&1; {line}")).output().unwrap();
        Ran {
            code: output.status.code().unwrap_or(-1),
            text: String::from_utf8_lossy(&output.stdout).into_owned(),
        }
    }

    /// Runs a shell line that must succeed, and gives what it printed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let ran = self.sh(line);
        assert_eq!(ran.code, 0, "{line}\n{}", ran.text);
        ran.text
    }

    /// Everything under the home but ctrl's state and cache, with modes and bytes.
    pub fn contents(&self) -> BTreeMap<String, String> {
        let mut contents = contents(&self.home);
        contents.retain(|path, _| {
            !path.starts_with(".cache") && !path.starts_with(".local/state") && path != ".local"
        });
        contents
    }
}

/// Everything under `top`: for each path its kind, mode and bytes.
pub fn contents(top: &Path) -> BTreeMap<String, String> {
    let describe = |entry: walkdir::DirEntry| {
        let metadata = entry.path().symlink_metadata().unwrap();
        let mode = metadata.permissions().mode() & 0o7777;
        let what = if metadata.is_symlink() {
            format!("link to {}", fs::read_link(entry.path()).unwrap().display())
        } else if metadata.is_file() {
            format!("file {mode:o}: {}", fs::read(entry.path()).unwrap().escape_ascii())
        } else {
            format!("folder {mode:o}")
        };
        (entry.path().strip_prefix(top).unwrap().to_string_lossy().into_owned(), what)
    };
    walkdir::WalkDir::new(top).min_depth(1).into_iter().map(|entry| describe(entry.unwrap())).collect()
}

/// A txtar archive: the lines before the first `-- name --`, and the files.
pub fn parse(archive: &str) -> (Vec<&str>, Vec<(&str, String)>) {
    let (mut head, mut files) = (Vec::new(), Vec::<(&str, String)>::new());
    for line in archive.lines() {
        match (line.strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --")), files.last_mut()) {
            (Some(name), _) => files.push((name, String::new())),
            (None, Some((_, content))) => *content += &format!("{line}\n"),
            (None, None) => head.push(line),
        }
    }
    (head, files)
}

/// Puts an archive's files in a new home, and runs each line of its head there with `sh`.
/// `cd FOLDER` lasts; `#` starts a remark.
pub fn transcript(archive: &str) -> String {
    let mut sandbox = Sandbox::with(archive);
    let mut out = String::new();
    for line in parse(archive).0 {
        if line.is_empty() || line.starts_with('#') {
            out += &format!("{line}\n");
            continue;
        }
        out += &format!("$ {line}\n");
        if let Some(folder) = line.strip_prefix("cd ").filter(|folder| !folder.contains(' ')) {
            sandbox.cwd = folder
                .strip_prefix('~')
                .map_or(sandbox.cwd.join(folder), |rest| sandbox.home.join(format!(".{rest}")));
            continue;
        }
        let ran = sandbox.sh(line);
        out += &ran.text;
        if !out.ends_with('\n') {
            out += "[no newline]\n";
        }
        if ran.code != 0 {
            out += &format!("[exit {}]\n", ran.code);
        }
    }
    out.replace(sandbox.home.to_str().unwrap(), "$HOME")
}
