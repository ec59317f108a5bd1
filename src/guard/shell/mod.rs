//! Reads a shell command line, without running it, into the programs that it would start and
//! the way their output flows.

mod lift;
mod options;
mod walk;
mod words;
mod wrappers;

use camino::{Utf8Path, Utf8PathBuf};

pub(super) use options::{Args, listed};
pub(super) use wrappers::SHELLS;

const MAX_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 32;

/// What the shell passes in place of `<(…)`.
const PIPE_PATH: &str = "/dev/fd/63";

/// A pipe or a substitution: something that one command writes and another reads.
pub(super) type Channel = usize;

#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    /// Without quotes. What cannot be known beforehand stays as `${NAME}`.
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
#[derive(Debug)]
pub(super) struct Command {
    /// The file name alone, in lower case.
    pub program: String,
    /// Substitutions that supply the program itself, as in `eval "$(…)"`.
    pub program_from: Vec<Channel>,
    pub args: Vec<Word>,
    /// The wrappers' own words.
    pub wrappers: Vec<String>,
    /// What the command line adds to the environment. Later entries win.
    pub env: Vec<(String, String)>,
    pub dir: Utf8PathBuf,
    /// `< file` and here-documents appear as a `cat` or an `echo` that feeds this.
    pub stdin: Option<Channel>,
    pub stdout: Output,
}

impl Command {
    pub fn args(&self, valued: &str) -> Args<'_> {
        Args::parse(&self.args, valued)
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        resolve(&self.dir, name)
    }

    /// Whether the program and its first operands are the words of `phrase`. A word may list
    /// alternatives with `|`, and options between the words are skipped.
    pub fn starts_with(&self, phrase: &str) -> bool {
        let is = |choices: &str, word: &str| choices.split('|').any(|choice| choice == word);
        let mut wanted = phrase.split(' ');
        if !wanted.next().is_some_and(|program| is(program, &self.program)) {
            return false;
        }
        let mut args = self.args.iter().map(|arg| arg.text.as_str());
        wanted.all(|choices| {
            let mut after_option = false;
            for arg in args.by_ref() {
                if is(choices, arg) {
                    return true;
                }
                if !arg.starts_with('-') && !after_option {
                    break;
                }
                after_option = arg.starts_with('-') && !arg.contains('=');
            }
            false
        })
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
pub(super) fn commands(script: &str, dir: &Utf8Path, home: &Utf8Path) -> Result<Vec<Command>, Limit> {
    if script.len() > MAX_BYTES {
        return Err(Limit::Size);
    }
    walk::Walker::run(&script.trim_start_matches('\u{feff}').replace("\r\n", "\n"), dir, home)
}

/// Joins by text alone, since the files may not exist yet.
pub(super) fn resolve(dir: &Utf8Path, name: &str) -> Utf8PathBuf {
    crate::paths::normalize(&dir.join(name))
}
