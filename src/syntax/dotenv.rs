//! Reads `NAME=value` files that were written for a shell to source, without a shell.

use std::collections::{BTreeMap, HashSet};

use crate::base::digest::plain_text;

/// An unquoted value that starts like this names a command.
const COMMAND_PREFIX: &str = "cmd:";
/// Outside quotes a backslash escapes only these, so `C:\Users` stays as it is.
const ESCAPABLE: &str = " \t\"'\\$`#;&|()<>!*?~";
/// Each may cost a scan to the end of the file, in search of a closing quote.
const MOST_FLAWS: usize = 100;

/// Why a line cannot be used. Being static, it cannot quote the line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Flaw {
    pub what: &'static str,
    pub fix: &'static str,
}

const NOT_AN_ASSIGNMENT: Flaw = Flaw {
    what: "this is not NAME=value",
    fix: "the file is read, never run; a value of several lines needs quotes around it",
};
const OPEN_QUOTE: Flaw = Flaw { what: "a quote is never closed", fix: "add the closing quote" };
const TRAILING_TEXT: Flaw = Flaw {
    what: "it is unclear where the value ends",
    fix: "put one assignment on a line, and the whole value in single quotes",
};
const SHELL_SYNTAX: Flaw = Flaw {
    what: "the value needs a shell to expand it",
    fix: "$NAME, ${NAME} and ${NAME:-text} are understood; single quotes keep a value as it is",
};
const SUBSTITUTION: Flaw = Flaw {
    what: "the value holds a command substitution, and the file is never run",
    fix: "in .env.secrets write NAME=cmd:PROGRAM ARGUMENTS; single quotes keep a value as it is",
};
const BAD_COMMAND: Flaw =
    Flaw { what: "`cmd:` is not followed by a command", fix: "name a program, and close every quote" };
const NUL: Flaw = Flaw { what: "the line holds a NUL byte", fix: "save the file as UTF-8" };

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Home,
    Variable { name: String, if_unset: String, if_empty: String },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Pieces(Vec<Piece>),
    Command(Vec<String>),
    /// An error only for whoever asks for this name.
    Unusable(Flaw),
}

impl Value {
    /// The same for every way of quoting one value.
    pub fn spelled(&self) -> String {
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => double_quoted(text),
            Piece::Home => "${HOME}".to_owned(),
            Piece::Variable { name, if_empty, .. } => format!("${{{name}:-{if_empty}}}"),
        };
        match self {
            Self::Pieces(pieces) => pieces.iter().map(spell).collect(),
            Self::Command(words) => format!("$({})", words.join("\0")),
            Self::Unusable(_) => "$()".to_owned(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Assignment {
    pub line: usize,
    /// More than one for a value with line breaks in it.
    pub lines: usize,
    pub name: String,
    pub value: Value,
}

impl Assignment {
    pub fn is_blank(&self) -> bool {
        self.value == Value::Pieces(Vec::new())
    }

    pub fn references(&self) -> impl Iterator<Item = &str> {
        let pieces = if let Value::Pieces(pieces) = &self.value { pieces.as_slice() } else { &[] };
        pieces.iter().filter_map(|piece| match piece {
            Piece::Variable { name, .. } => Some(name.as_str()),
            _ => None,
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Parsed {
    pub assignments: Vec<Assignment>,
    /// Lines that could not be read, by number.
    pub flaws: Vec<(usize, Flaw)>,
}

impl Parsed {
    /// The names whose values are this file's own, unlike `PATH=$PATH:more`.
    pub fn own_names(&self) -> impl Iterator<Item = &str> {
        let extends = |assignment: &Assignment| assignment.references().any(|name| name == assignment.name);
        self.assignments.iter().filter(move |found| !extends(found)).map(|found| found.name.as_str())
    }

    /// Those of [`Self::own_names`] whose last line is not blank, as a template's `NAME=` is.
    pub fn filled_names(&self) -> HashSet<String> {
        let mut last = BTreeMap::new();
        last.extend(self.assignments.iter().map(|found| (found.name.as_str(), found)));
        self.own_names().filter(|name| !last[name].is_blank()).map(str::to_owned).collect()
    }
}

/// Reads on after a bad line, so that the other values can still be masked in output.
pub(crate) fn parse(text: &str) -> Parsed {
    let text = plain_text(text).replace('\r', "\n");
    let (mut parsed, mut rest, mut line) = (Parsed::default(), text.as_str(), 1);
    while !rest.is_empty() && parsed.flaws.len() < MOST_FLAWS {
        let mut reader = LineParser { rest, pieces: Vec::new() };
        let statement = reader.statement();
        let read = &rest[..rest.len() - reader.rest.len()];
        let after =
            match if read.contains('\0') || reader.line().contains('\0') { Err(NUL) } else { statement } {
                Ok(assigned) => {
                    let lines = read.matches('\n').count() + 1;
                    let assignment = assigned.map(|(name, value)| Assignment { line, lines, name, value });
                    parsed.assignments.extend(assignment);
                    line += lines - 1;
                    reader.rest
                }
                Err(flaw) => {
                    parsed.flaws.push((line, flaw));
                    rest
                }
            };
        rest = after.split_once('\n').map_or("", |(_, next)| next);
        line += 1;
    }
    parsed
}

/// The line that gives `name` exactly this value.
pub(crate) fn assignment(name: &str, value: &str) -> String {
    match value.contains('\'') {
        true => format!("{name}=\"{}\"", double_quoted(value)),
        false => format!("{name}='{value}'"),
    }
}

/// `text` as it is written between double quotes.
pub(crate) fn double_quoted(text: &str) -> String {
    ['\\', '"', '$', '`'].iter().fold(text.to_owned(), |text, c| text.replace(*c, &format!("\\{c}")))
}

struct LineParser<'a> {
    rest: &'a str,
    pieces: Vec<Piece>,
}

impl<'a> LineParser<'a> {
    fn statement(&mut self) -> Result<Option<(String, Value)>, Flaw> {
        self.blanks();
        if self.at_end() {
            return Ok(None);
        }
        let is_export = self.eat("export ") || self.eat("export\t");
        self.blanks();
        let name = self.name().ok_or(NOT_AN_ASSIGNMENT)?.to_owned();
        self.blanks();
        if !self.eat("=") {
            return if is_export && self.at_end() { Ok(None) } else { Err(NOT_AN_ASSIGNMENT) };
        }
        let value = if !self.blanks().is_empty() && self.at_end() {
            Value::Pieces(Vec::new())
        } else if self.eat(COMMAND_PREFIX) {
            Value::Command(shlex::split(self.line()).filter(|words| !words.is_empty()).ok_or(BAD_COMMAND)?)
        } else {
            match self.value(&name) {
                Ok(()) => Value::Pieces(std::mem::take(&mut self.pieces)),
                Err(flaw @ (SUBSTITUTION | SHELL_SYNTAX)) => Value::Unusable(flaw),
                Err(flaw) => return Err(flaw),
            }
        };
        Ok(Some((name, value)))
    }

    fn value(&mut self, name: &str) -> Result<(), Flaw> {
        let is_quoted = self.rest.starts_with(['"', '\'']);
        let is_json = self.rest.starts_with(['{', '[']);
        self.tilde();
        loop {
            let gap = self.blanks();
            let is_last_semicolon = is_quoted && self.eat(";");
            self.blanks();
            if self.rest.is_empty() || self.rest.starts_with('\n') {
                return Ok(());
            }
            if !gap.is_empty() || is_last_semicolon {
                if self.at_end() {
                    return Ok(());
                }
                let mut ahead = LineParser { rest: self.rest, pieces: Vec::new() };
                if is_quoted || ahead.eat("export ") || (ahead.name().is_some() && ahead.eat("=")) {
                    return Err(TRAILING_TEXT);
                }
                self.push(gap);
            }
            match self.next().unwrap_or_default() {
                // In `it's` the quote is a letter: it must not swallow the next lines.
                quote @ ("'" | "\"") if is_quoted || (!is_json && self.line_holds(quote)) => {
                    self.quoted(quote, name)?;
                }
                "\\" if !is_json && self.rest.starts_with(|c| ESCAPABLE.contains(c)) => {
                    let escaped = self.next().unwrap_or_default();
                    self.push(escaped);
                }
                "$" if self.rest.starts_with('\'') => return Err(SHELL_SYNTAX),
                "$" => self.reference(name)?,
                "`" => return Err(SUBSTITUTION),
                ":" => {
                    self.push(":");
                    self.tilde();
                }
                other => self.push(other),
            }
        }
    }

    fn quoted(&mut self, quote: &str, name: &str) -> Result<(), Flaw> {
        let mut first_flaw = Ok(());
        loop {
            match self.next().ok_or(OPEN_QUOTE)? {
                end if end == quote => return first_flaw,
                other if quote == "'" => self.push(other),
                "\\" if self.eat("\n") => {}
                "\\" if self.rest.starts_with(['"', '\\', '$', '`']) => {
                    let escaped = self.next().unwrap_or_default();
                    self.push(escaped);
                }
                "$" => first_flaw = first_flaw.and(self.reference(name)),
                "`" => first_flaw = Err(SUBSTITUTION),
                other => self.push(other),
            }
        }
    }

    /// What follows a `$` in the value of `assigned`.
    fn reference(&mut self, assigned: &str) -> Result<(), Flaw> {
        if self.rest.starts_with('(') {
            return Err(SUBSTITUTION);
        }
        let is_braced = self.eat("{");
        let Some(name) = self.name() else {
            self.push("$");
            return if is_braced { Err(SHELL_SYNTAX) } else { Ok(()) };
        };
        let has_default = is_braced && self.eat(":-");
        let if_empty = self.take_while(|c| has_default && !"}$`\"'\n".contains(c)).to_owned();
        if is_braced && !self.eat("}") {
            return Err(SHELL_SYNTAX);
        }
        // A password such as `pa$word` keeps its end.
        let if_unset = if is_braced || name == assigned { if_empty.clone() } else { format!("${name}") };
        self.pieces.push(Piece::Variable { name: name.to_owned(), if_unset, if_empty });
        Ok(())
    }

    fn tilde(&mut self) {
        let is_home = |after: &str| after.chars().next().is_none_or(|c| "/: \t\n".contains(c));
        if let Some(after) = self.rest.strip_prefix('~').filter(|after| is_home(after)) {
            self.rest = after;
            self.pieces.push(Piece::Home);
        }
    }

    fn push(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    fn name(&mut self) -> Option<&'a str> {
        let starts_well = self.rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        starts_well.then(|| self.take_while(|c| c.is_ascii_alphanumeric() || c == '_'))
    }

    fn blanks(&mut self) -> &'a str {
        self.take_while(|c| c != '\n' && c.is_whitespace())
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn next(&mut self) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at(self.rest.chars().next()?.len_utf8());
        self.rest = rest;
        Some(taken)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn line(&self) -> &'a str {
        self.rest.split('\n').next().unwrap_or_default()
    }

    fn line_holds(&self, quote: &str) -> bool {
        self.rest.chars().find(|&c| c == '\n' || quote.starts_with(c)).is_some_and(|c| c != '\n')
    }

    /// At the end of the line, or at a comment.
    fn at_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with(['\n', '#'])
    }
}
