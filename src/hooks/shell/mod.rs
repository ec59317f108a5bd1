//! Reads a shell command line, without running it, into the programs that it would start and
//! the way their output flows.

mod find;
mod lift;
mod options;
mod pattern;
mod rows;
mod walk;
mod words;
mod wrappers;

use camino::{Utf8Path, Utf8PathBuf};

use crate::engine::guard_rules::Rules;

pub(super) use options::{Args, listed};
pub(super) use pattern::{fits, fits_any, is_pattern};
pub(super) use wrappers::SHELLS;

const MAX_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 32;

/// What the shell passes in place of `<(…)`.
const PIPE_PATH: &str = "/dev/fd/63";

/// A pipe or a substitution: something that one command writes and another reads.
pub(super) type Channel = usize;

#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    /// The word without its quotes. What cannot be known beforehand stays as `${NAME}`.
    pub text: String,
    /// Variables whose values end up in the word.
    pub variables: Vec<String>,
    /// Substitutions whose output ends up in the word, or behind it for `<(…)`.
    pub channels: Vec<Channel>,
}

impl Word {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn is_pipe(&self) -> bool {
        self.text == PIPE_PATH
    }
}

#[derive(Clone, Debug, Default)]
pub(super) enum Output {
    /// The agent sees it.
    #[default]
    Shown,
    Channel(Channel),
    File(Utf8PathBuf),
}

/// One program, with wrappers such as `sudo` and `npx` taken off.
#[derive(Clone, Debug)]
pub(super) struct Command {
    /// The file name alone, in lower case.
    pub program: String,
    /// Substitutions that supply the program itself, as in `eval "$(…)"`.
    pub program_from: Vec<Channel>,
    pub args: Vec<Word>,
    /// The wrappers' own words.
    pub wrappers: Vec<String>,
    /// What the command line adds to the environment, and git's `-c` settings. Later entries win.
    pub env: Vec<(String, String)>,
    pub dir: Utf8PathBuf,
    /// `< file` and here-documents appear as a `cat` or an `echo` that feeds this.
    pub stdin: Option<Channel>,
    /// The text on `stdin`, where the script itself tells.
    pub input: Option<String>,
    pub stdout: Output,
    /// Whether `stdout` is added to a file, as with `>>`.
    pub appends: bool,
    /// Whether `set -x` is in force.
    pub is_traced: bool,
    pub remote: Option<Remote>,
    /// The secrets that a wrapper such as `ctrl secrets run --only` gives it by name.
    pub handed: Vec<String>,
    /// The tool that it starts, if it is a launcher such as `pnpm` or `php`.
    pub launched: Option<Box<Command>>,
}

/// Another machine or a container, whose files the guards cannot see.
#[derive(Clone, Debug)]
pub(super) struct Remote {
    /// The words of the wrapper that leads there.
    pub way: String,
    /// Whether it is a platform for deployed applications.
    pub is_hosted: bool,
}

impl Command {
    pub fn args(&self, valued: &str) -> Args<'_> {
        Args::parse(&self.args, valued)
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        resolve(&self.dir, name)
    }
}

/// A command line that is refused unread.
#[derive(Debug, PartialEq)]
pub(super) enum Limit {
    Size,
    Depth,
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Size => write!(f, "it is or expands to more than {} KiB", MAX_BYTES / 1024),
            Self::Depth => write!(f, "it nests too deeply (the limit is {MAX_DEPTH} levels)"),
        }
    }
}

/// The commands of `script`, each after those that feed it.
pub(super) fn commands(
    script: &str,
    dir: &Utf8Path,
    home: &Utf8Path,
    rules: &Rules,
) -> Result<Vec<Command>, Limit> {
    if script.len() > MAX_BYTES {
        return Err(Limit::Size);
    }
    walk::Walker::run(&script.trim_start_matches('\u{feff}').replace("\r\n", "\n"), dir, home, rules)
}

/// Joins by text alone, since the files may not exist yet.
pub(super) fn resolve(dir: &Utf8Path, name: &str) -> Utf8PathBuf {
    crate::base::paths::normalize(&dir.join(name))
}
