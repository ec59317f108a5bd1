//! One environment file, and the values that it stands for.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::process::Stdio;

use camino::Utf8Path;

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, paths};
use crate::syntax::dotenv::{self, Assignment, Flaw, Parsed, Piece, Value};

/// The size limit for a file, and for all its values once expanded. Systems refuse environments not much larger.
const MOST_BYTES: usize = 1 << 20;

pub(crate) type Variables = BTreeMap<String, String>;

/// Whether a `cmd:` value may run its command.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Commands {
    Run,
    Refuse,
}

const NO_COMMANDS: Flaw =
    Flaw { what: "only .env.secrets may name a command", fix: "move the line there, or quote the value" };
const TOO_LONG: Flaw =
    Flaw { what: "the values exceed the limit of 1 MiB", fix: "pass the path of a file instead" };

#[derive(Default)]
pub(super) struct EnvFile {
    /// The path as messages show it.
    pub name: String,
    pub exists: bool,
    parsed: Parsed,
}

impl EnvFile {
    pub fn read(machine: &Machine, path: &Utf8Path) -> Result<Self> {
        let name = machine.abbreviate(path);
        let bytes = paths::read_limited(path, MOST_BYTES as u64)?;
        let exists = bytes.is_some();
        Ok(Self { exists, ..Self::parse(&name, &paths::decode(bytes.unwrap_or_default(), &name)?) })
    }

    pub fn parse(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), exists: true, parsed: dotenv::parse(text) }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parsed.assignments.iter().map(|assignment| assignment.name.as_str())
    }

    pub fn own_names(&self) -> impl Iterator<Item = &str> {
        self.parsed.own_names()
    }

    pub fn filled_names(&self) -> HashSet<String> {
        self.parsed.filled_names()
    }

    /// The names that a command gives.
    pub fn command_names(&self) -> impl Iterator<Item = &str> {
        let commands =
            self.parsed.assignments.iter().filter(|found| matches!(found.value, Value::Command(_)));
        commands.map(|found| found.name.as_str())
    }

    pub fn syntax_errors(&self) -> impl Iterator<Item = Diagnostic> {
        self.parsed.flaws.iter().map(|&(line, flaw)| self.error(line, flaw))
    }

    /// The values that would fail when asked for, as far as that shows without running anything.
    pub fn value_errors(&self, commands: Commands) -> impl Iterator<Item = Diagnostic> {
        self.parsed.assignments.iter().filter_map(move |assignment| match assignment.value {
            Value::Unusable(flaw) => Some(self.error(assignment.line, flaw)),
            Value::Command(_) if commands == Commands::Refuse => {
                Some(self.error(assignment.line, NO_COMMANDS))
            }
            _ => None,
        })
    }

    /// Each assignment that needs no command, in order, those that a later one replaces included.
    pub fn literals(&self, machine: &Machine, base: &Variables) -> Vec<(String, String)> {
        let mut scope = Scope::new(machine, base);
        let mut literals = Vec::new();
        for assignment in &self.parsed.assignments {
            if let Value::Pieces(pieces) = &assignment.value
                && let Some(value) = scope.expand(pieces)
            {
                scope.known.insert(assignment.name.clone(), value.clone());
                literals.push((assignment.name.clone(), value));
            }
        }
        literals
    }

    /// The values of `wanted`. A command runs only if one of them depends on it.
    pub fn resolve(&self, machine: &Machine, base: &Variables, wanted: &HashSet<&str>) -> Result<Variables> {
        let mut scope = Scope::new(machine, base);
        let mut values = Variables::new();
        for assignment in self.needed_for(wanted) {
            let Assignment { line, name, value, .. } = assignment;
            let value = match value {
                Value::Pieces(pieces) => scope.expand(pieces).ok_or_else(|| self.error(*line, TOO_LONG))?,
                Value::Command(words) => scope.output_of(words).map_err(|cause| {
                    Diagnostic::error(codes::SECRETS_COMMAND, format!("{}, line {line}: {cause}", self.name))
                        .hint("run the command by hand to see why")
                })?,
                Value::Unusable(flaw) => return Err(self.error(*line, *flaw)),
            };
            scope.known.insert(name.clone(), value.clone());
            if wanted.contains(name.as_str()) {
                values.insert(name.clone(), value);
            }
        }
        Ok(values)
    }

    /// The last assignment of each name, and the earlier ones that these refer to, in order.
    fn needed_for<'a>(&'a self, wanted: &HashSet<&'a str>) -> impl Iterator<Item = &'a Assignment> {
        let mut open = wanted.clone();
        let mut needed = Vec::new();
        for assignment in self.parsed.assignments.iter().rev() {
            if open.remove(assignment.name.as_str()) {
                open.extend(assignment.references());
                needed.push(assignment);
            }
        }
        needed.into_iter().rev()
    }

    fn error(&self, line: usize, flaw: Flaw) -> Diagnostic {
        Diagnostic::error(codes::SECRETS_SYNTAX, format!("{}, line {line}: {}", self.name, flaw.what))
            .hint(flaw.fix)
    }
}

/// What a reference can see: earlier lines, then `base`, then the environment.
struct Scope<'a> {
    machine: &'a Machine,
    base: &'a Variables,
    known: Variables,
    /// Lines like `A=$A$A` double in size.
    bytes_left: usize,
}

impl<'a> Scope<'a> {
    fn new(machine: &'a Machine, base: &'a Variables) -> Self {
        Self { machine, base, known: Variables::new(), bytes_left: MOST_BYTES }
    }

    /// Expands the references in a value. `None` if that exceeds the size limit.
    fn expand(&mut self, pieces: &[Piece]) -> Option<String> {
        let mut value = String::new();
        for piece in pieces {
            let text = match piece {
                Piece::Text(text) => text,
                Piece::Home => self.machine.home.as_str(),
                Piece::Variable { name, if_unset, if_empty } => {
                    let declared = self.known.get(name).or(self.base.get(name)).map(String::as_str);
                    match declared.or_else(|| self.machine.env.get(OsStr::new(name))?.to_str()) {
                        None => if_unset,
                        Some("") => if_empty,
                        Some(value) => value,
                    }
                }
            };
            self.bytes_left = self.bytes_left.checked_sub(text.len())?;
            value.push_str(text);
        }
        Some(value)
    }

    /// Runs a `cmd:` value. The error names neither the program nor its output, since either may be a secret.
    fn output_of(&self, words: &[String]) -> Result<String, String> {
        let mut words = words.iter().map(|word| self.machine.expand(word));
        let mut command = self.machine.command(words.next().unwrap_or_default());
        // A password prompt needs the terminal, and piped input belongs to the final command.
        let terminal = File::open("/dev/tty").map_or_else(|_| Stdio::null(), Stdio::from);
        command.args(words).envs(self.base).stdin(terminal).stderr(Stdio::inherit());
        let output = command.output().map_err(|error| format!("its command cannot start: {error}"))?;
        if !output.status.success() {
            return Err(format!("its command failed ({})", output.status));
        }
        match str::from_utf8(&output.stdout).map(|text| text.trim_end_matches(['\n', '\r'])) {
            Ok("") => Err("its command printed nothing".to_owned()),
            Ok(text) if !text.contains('\0') => Ok(text.to_owned()),
            _ => Err("its command printed something other than text".to_owned()),
        }
    }
}
