//! What a command needs of the machine, as far as that shows without running it.

use std::collections::BTreeMap;
use std::io::Read;

use brush_parser::word::{Parameter, ParameterExpr, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token};
use camino::{Utf8Path, Utf8PathBuf};

use crate::base::machine::Machine;
use crate::base::{paths, platform};
use crate::clients::embedded;
use crate::clients::formats::native::PROJECT_VARIABLE;
use crate::engine::fanout::references::{Piece, pieces};

/// After one of these, what follows may be meant for machines that have it, or run elsewhere.
const TURNS: &str = "if for while until case [ [[ test command type which hash cd pushd eval export function";
const BUILT_IN: &str =
    ": ! { } true false echo printf exit return read set unset shift trap wait umask local kill pwd";
/// These start the program that follows them.
const WRAPPERS: &str = "exec env nohup time nice sudo";
/// These take a script as their first argument.
const INTERPRETERS: &str = "sh bash zsh dash fish python node ruby perl php pwsh . source";
const SCRIPT_ENDINGS: &str = "sh bash zsh fish py js mjs cjs ts rb pl php ps1 jar";
/// The starts of the variables that a shell or ctrl sets. A client's start with its name.
const PROVIDED: &str = "CTRL_ PLUGIN_ BASH PWD OLDPWD PPID RANDOM UID \
    EUID IFS OSTYPE HOSTNAME SECONDS LINENO REPLY USER LOGNAME SHELL TERM TMPDIR TMUX";

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lack {
    Program(String),
    File(String),
    Permission(String),
    /// A script, and the program that its first line names.
    Interpreter(String, String),
    Variable(String),
}

impl Lack {
    /// What is needed, and what to do.
    pub fn explained(&self) -> (String, String) {
        match self {
            Self::Program(name) => (format!("`{name}`, which is not on PATH"), "install it".to_owned()),
            Self::File(path) => (
                format!("{path}, which does not exist"),
                format!("on a machine that has it, run `ctrl adopt {path}` and `ctrl sync push`; or install it here"),
            ),
            Self::Permission(path) => (format!("{path}, which is not executable"), "run `chmod +x` on it, or on its source".to_owned()),
            Self::Interpreter(path, name) => (
                format!("{path}, a script for {name:?}, which is not installed"),
                "install that, or mend the script's first line and its line ends".to_owned(),
            ),
            Self::Variable(name) => (
                format!("{name}, which nothing here sets"),
                "on a machine that has it, run `ctrl secrets encrypt` and `ctrl sync push`, then `ctrl sync` here; \
                 or add it to secrets/.env.secrets and run `ctrl apply`; for a hook, export it"
                    .to_owned(),
            ),
        }
    }
}

pub(super) struct Surroundings<'a> {
    pub machine: &'a Machine,
    /// The project in which it runs. A home's commands run in any folder.
    pub root: Option<&'a Utf8Path>,
    /// The variables that `.env.agent` and the client's settings add.
    pub given: BTreeMap<String, String>,
}

/// A word of a command. `None` where only running it would tell.
type Word = Option<String>;

impl Surroundings<'_> {
    /// Only the values that lead to files, since a path is shown in a finding and another value may be a secret.
    fn value(&self, name: &str) -> Word {
        let value = match name {
            "HOME" => Some(self.machine.home.as_str()),
            PROJECT_VARIABLE => self.root.map(Utf8Path::as_str),
            _ => self.given.get(name).map(String::as_str).or(self.machine.var(name)),
        };
        value
            .filter(|value| Utf8Path::new(value).is_absolute() && !crate::base::redact::is_secret_key(name))
            .map(str::to_owned)
    }

    fn has(&self, name: &str) -> bool {
        name == "HOME"
            || self.given.contains_key(name)
            || self.machine.env.contains_key(std::ffi::OsStr::new(name))
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.has(name)
            || name == PROJECT_VARIABLE
            || name.ends_with("PLUGIN_ROOT")
            || name.starts_with("CTRL_")
    }

    /// A word in which only `${NAME}` is expanded.
    pub fn with_references(&self, word: &str) -> Word {
        let piece = |piece| match piece {
            Piece::Text(text) => Some(text.to_owned()).filter(|text| !text.contains(['$', '{'])),
            Piece::Variable { name, default: Some(default) } if !self.is_set(name) => {
                Some(default.to_owned())
            }
            Piece::Variable { name, .. } => self.value(name),
        };
        pieces(word).into_iter().map(piece).collect()
    }

    /// What the commands of a line of shell lack, up to the first that tests for something.
    pub fn of_shell(&self, line: &str) -> Vec<Lack> {
        let (mut lacks, tokens) = (Vec::new(), brush_parser::tokenize_str(line).unwrap_or_default());
        let is_end = |token: &Token| matches!(token, Token::Operator(sign, _) if !sign.contains(['<', '>']));
        let (mut is_fallback, mut assigned) = (false, Vec::new());
        for command in tokens.split_inclusive(is_end) {
            let words =
                command.iter().take_while(|token| matches!(token, Token::Word(..))).map(Token::to_str);
            let mut words: Vec<_> = words.collect();
            while let Some((name, _)) = words.first().and_then(|word| word.split_once('=')) {
                assigned.push(name);
                words.remove(0);
            }
            let end = command.last().map(Token::to_str).unwrap_or_default();
            if assigned.contains(&"PATH")
                || end == "("
                || words.first().is_some_and(|first| is_among(TURNS, first))
            {
                break;
            }
            let mut unset = Vec::new();
            // The parser panics on `~` with a long number, so tildes are expanded here.
            let options = ParserOptions { tilde_expansion_at_word_start: false, ..ParserOptions::default() };
            let mut expand = |word: &&str| {
                let text = self.expanded(&brush_parser::word::parse(word, &options).ok()?, &mut unset)?;
                Some(if word.starts_with("~/") { self.machine.expand(&text).into() } else { text })
            };
            let words: Vec<_> = words.iter().map(&mut expand).collect();
            let is_provided = |name: &String| {
                assigned.contains(&name.as_str())
                    || PROVIDED.split_whitespace().any(|start| name.starts_with(start))
                    || embedded::names().any(|client| name.starts_with(&(client.to_uppercase() + "_")))
                    || name.ends_with("_PROJECT_DIR")
                    || name.contains(char::is_lowercase)
            };
            // `a || b` may be meant for a machine without `a`, unless all that `b` does is to hide the failure.
            let next = tokens
                .iter()
                .skip_while(|token| !command.last().is_some_and(|last| std::ptr::eq(*token, last)))
                .nth(1);
            let has_fallback = end == "||" && !next.is_some_and(|next| is_among(BUILT_IN, next.to_str()));
            if !is_fallback && !has_fallback {
                lacks.extend(unset.into_iter().filter(|name| !is_provided(name)).map(Lack::Variable));
                lacks.extend(self.of_words(&words));
            }
            is_fallback = end == "||";
            // A file that is read in may set anything.
            if words.first().is_some_and(|first| matches!(first.as_deref(), Some("." | "source" | "read"))) {
                break;
            }
        }
        lacks
    }

    fn expanded(&self, pieces: &[WordPieceWithSource], unset: &mut Vec<String>) -> Word {
        let piece = |piece: &WordPieceWithSource| match &piece.piece {
            WordPiece::Text(text) => Some(text.clone()).filter(|text| !text.contains(['*', '?'])),
            WordPiece::SingleQuotedText(text) => Some(text.clone()),
            WordPiece::EscapeSequence(text) => text.strip_prefix('\\').map(str::to_owned),
            WordPiece::DoubleQuotedSequence(inner) => self.expanded(inner, unset),
            WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                parameter: Parameter::Named(name),
                ..
            }) => {
                unset.extend((!self.is_set(name)).then(|| name.clone()));
                self.value(name)
            }
            _ => None,
        };
        pieces.iter().map(piece).collect::<Vec<_>>().into_iter().collect()
    }

    /// What a program and its arguments lack.
    pub fn of_words(&self, words: &[Word]) -> Vec<Lack> {
        let [Some(program), arguments @ ..] = words else { return Vec::new() };
        let name = Utf8Path::new(program).file_name().unwrap_or(program);
        let is_in_shell = is_among(BUILT_IN, program) || is_among("exec time . source", program);
        if let Some(lack) = self.program(program).filter(|_| !is_in_shell) {
            return vec![lack];
        }
        let is = |word: &Word, test: &dyn Fn(&str) -> bool| word.as_deref().is_some_and(test);
        if is_among(WRAPPERS, name) {
            let rest = &arguments[arguments
                .iter()
                .take_while(|word| is(word, &|word| word.contains('=') && !word.starts_with("PATH=")))
                .count()..];
            return if rest
                .first()
                .is_some_and(|word| is(word, &|word| !word.starts_with('-') && !word.contains('=')))
            {
                self.of_words(rest)
            } else {
                Vec::new()
            };
        }
        let is_interpreter = is_among(
            INTERPRETERS,
            name.trim_end_matches(|c: char| c.is_ascii_digit() || (c == '.' && name.len() > 1)),
        );
        if let [Some(flag), Some(line), ..] = arguments
            && is_among("sh bash dash", name)
            && flag == "-c"
        {
            return self.of_shell(line);
        }
        let is_script = |&(at, word): &(usize, &Word)| {
            let has_ending = |word: &str| {
                Utf8Path::new(word).extension().is_some_and(|ending| is_among(SCRIPT_ENDINGS, ending))
            };
            is(word, &|word| match word.starts_with('-') || word.contains(['=', ':', '@', '\n']) {
                true => false,
                false if is_interpreter && at == 0 => !is_in_shell || word.contains('/'),
                false => has_ending(word) && word.contains('/'),
            })
        };
        // Another program's paths may be those of a container or of another host.
        let runs_scripts = is_interpreter || is_among("uv uvx npx bun deno tsx java pipx", name);
        let script = arguments.iter().enumerate().find(is_script).filter(|_| runs_scripts);
        let is_elsewhere =
            arguments.iter().any(|word| is(word, &|word| ["--directory", "--cwd", "-C"].contains(&word)));
        let script = script
            .and_then(|(_, word)| word.as_deref())
            .filter(|word| !is_elsewhere || word.starts_with('/'));
        let missing = script.and_then(|word| self.place(word)).filter(|path| !path.exists());
        Vec::from_iter(missing.map(|path| Lack::File(self.machine.abbreviate(&path))))
    }

    /// `None` for a relative path of a home's command.
    fn place(&self, word: &str) -> Option<Utf8PathBuf> {
        let path = self.machine.expand(word);
        if path.is_absolute() { Some(path) } else { Some(paths::normalize(&self.root?.join(path))) }
    }

    fn is_on_path(&self, name: &str) -> bool {
        match self.given.get("PATH") {
            Some(path) => path.contains('$') || which::which_in(name, Some(path), &self.machine.cwd).is_ok(),
            None => self.machine.find_command(name).is_some(),
        }
    }

    fn program(&self, word: &str) -> Option<Lack> {
        if !word.contains('/') {
            return (!self.is_on_path(word)).then(|| Lack::Program(word.to_owned()));
        }
        let path = self.place(word)?;
        let shown = self.machine.abbreviate(&path);
        let Some(found) = path.metadata().ok().filter(|found| found.is_file()) else {
            return Some(Lack::File(shown));
        };
        if self.machine.os == "windows" {
            return None;
        }
        if platform::mode(&found) & 0o111 == 0 {
            return Some(Lack::Permission(shown));
        }
        let mut start = Vec::new();
        fs_err::File::open(&path).ok()?.take(256).read_to_end(&mut start).ok()?;
        let line = str::from_utf8(start.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?).ok()?;
        let mut words = line.split([' ', '\t']).filter(|word| !word.is_empty());
        let interpreter = words.next()?;
        let lacking = match words.find(|word| !word.starts_with('-') && !word.contains('=')) {
            _ if !Utf8Path::new(interpreter).exists() => interpreter,
            Some(name) if interpreter.ends_with("/env") && !self.is_on_path(name) => name,
            _ => return None,
        };
        Some(Lack::Interpreter(shown, lacking.to_owned()))
    }
}
