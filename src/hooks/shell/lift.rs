//! One linear pass that makes a script safe for brush-parser.
//!
//! That parser takes exponential time on some nesting, overflows the stack on more, and misreads a
//! here-document or a `case` inside `$(…)`, which is how agents write commit messages. So nesting is
//! limited here, and everything that nests inside a word is lifted out, leaving `${__partN}`.

use super::{MAX_DEPTH, listed};

pub(super) const PART: &str = "__part";

/// Each level of these doubles the parser's time.
const MAX_CASES: usize = 4;
const MAX_BRACKETS: usize = 8;

const BLOCKS: &[(&str, &str)] =
    &[("if", "fi"), ("case", "esac"), ("for", "done"), ("while", "done"), ("until", "done")];
const BEFORE_COMMAND: &str = "if then else elif while until do time { ! [[ coproc";

#[derive(Clone)]
pub(super) enum Part {
    /// `$(…)` or backticks.
    Script(String),
    /// `${…}`: the name with any leading `#` or `!`, and the rest as a quoted word.
    Parameter { name: String, rest: String },
    /// A here-document that expands, as a quoted word.
    Word(String),
    /// A here-document that does not.
    Text(String),
}

pub(super) enum Failure {
    TooDeep,
    Unbalanced,
}

type Lifted<T = String> = Result<T, Failure>;

pub(super) fn lift(script: &str, parts: &mut Vec<Part>) -> Lifted {
    Lifter { rest: script, parts, depth: 0 }.code(false)
}

struct HereDocument {
    part: usize,
    tag: String,
    strips_tabs: bool,
    expands: bool,
}

struct Lifter<'a> {
    rest: &'a str,
    parts: &'a mut Vec<Part>,
    depth: usize,
}

/// The blocks that are open at a place in a script.
#[derive(Default)]
struct Nesting {
    closers: Vec<&'static str>,
    /// Past a command's name, `if` and `done` are plain words.
    in_arguments: bool,
    keywords_in_a_row: usize,
}

impl Nesting {
    fn is_too_deep(&self, depth: usize) -> bool {
        let cases = self.closers.iter().filter(|closer| **closer == "esac").count();
        depth + self.closers.len().max(self.keywords_in_a_row) > MAX_DEPTH || cases > MAX_CASES
    }

    fn follow(&mut self, word: &str) {
        let at_command = !self.in_arguments;
        if word == "{" {
            self.closers.push("}");
        } else if at_command && self.closers.last() == Some(&word) {
            self.closers.pop();
        } else if at_command {
            self.closers.extend(BLOCKS.iter().find(|(opener, _)| *opener == word).map(|(_, closer)| closer));
        }
        self.in_arguments = word != "{" && !(at_command && listed(BEFORE_COMMAND, word));
        self.keywords_in_a_row = if listed("! coproc", word) { self.keywords_in_a_row + 1 } else { 0 };
    }
}

fn ends_word(c: char) -> bool {
    " \t\n;&|()<>".contains(c)
}

impl<'a> Lifter<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_until(&mut self, end: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn add(&mut self, part: Part) -> String {
        self.parts.push(part);
        format!("${{{PART}{}}}", self.parts.len() - 1)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Lifted<T>) -> Lifted<T> {
        self.depth += 1;
        let result = if self.depth > MAX_DEPTH { Err(Failure::TooDeep) } else { read(self) };
        self.depth -= 1;
        result
    }

    fn over<'b>(&'b mut self, text: &'b str) -> Lifter<'b> {
        Lifter { rest: text, parts: self.parts, depth: self.depth }
    }

    /// Commands, up to the end or to the `)` of a substitution.
    fn code(&mut self, in_substitution: bool) -> Lifted {
        let mut out = String::new();
        let mut nesting = Nesting::default();
        let mut documents = Vec::new();
        while let Some(c) = self.rest.chars().next() {
            if nesting.is_too_deep(self.depth) {
                return Err(Failure::TooDeep);
            }
            if c == '#' {
                self.take_until(|c| c == '\n');
            } else if self.eat("\\\n") {
                out.push(' ');
            } else if !ends_word(c) {
                let word = self.word()?;
                nesting.follow(&word);
                out += &word;
            } else if self.eat("<<<") {
                out += "<<<";
            } else if self.eat("<<") {
                documents.push(self.here_tag()?);
                out += &format!("<<< {}", self.add(Part::Text(String::new())));
            } else if self.arithmetic() {
                out += if out.trim_end().ends_with("for") { " _ in _ " } else { " : " };
            } else {
                self.next();
                match c {
                    '(' => {
                        // The parser would take `( (` for arithmetic.
                        if out.trim_end().ends_with('(') {
                            out.push('\n');
                        }
                        nesting.closers.push(")");
                    }
                    ')' => match nesting.closers.last() {
                        Some(&")") => _ = nesting.closers.pop(),
                        Some(&"esac") => {}
                        None if in_substitution => return Ok(out),
                        _ => return Err(Failure::Unbalanced),
                    },
                    '\n' => {
                        for document in std::mem::take(&mut documents) {
                            self.here_body(&document, in_substitution)?;
                        }
                    }
                    _ => {}
                }
                nesting.in_arguments &= " \t<>".contains(c);
                out.push(c);
            }
        }
        if in_substitution || nesting.closers.contains(&")") { Err(Failure::Unbalanced) } else { Ok(out) }
    }

    /// Skips `((…))`, which prints nothing and where `<<` is a shift.
    fn arithmetic(&mut self) -> bool {
        let Some(inside) = self.rest.strip_prefix("((") else { return false };
        let mut open = 0;
        for (at, c) in inside.char_indices() {
            match c {
                '(' if open == MAX_DEPTH => break,
                '(' => open += 1,
                ')' if open > 0 => open -= 1,
                ')' => return inside[at..].strip_prefix("))").map(|rest| self.rest = rest).is_some(),
                _ => {}
            }
        }
        false
    }

    fn word(&mut self) -> Lifted {
        let mut out = String::new();
        let mut brackets = 0_usize;
        while !self.rest.starts_with(ends_word) {
            let Some(c) = self.next() else { break };
            match c {
                '\\' if self.eat("\n") => {}
                '\\' => out.extend(['\\', self.next().unwrap_or('\\')]),
                '\'' => {
                    out += &format!("'{}'", self.take_until(|c| c == '\''));
                    self.next().ok_or(Failure::Unbalanced)?;
                }
                '"' => out += &format!("\"{}\"", self.text(Some('"'))?),
                '$' if self.eat("'") => out += &format!("$'{}'", self.escaped_until('\'')?),
                '$' if self.rest.starts_with('"') => {}
                '$' | '`' => out += &self.expansion(c)?,
                '[' if brackets == MAX_BRACKETS => return Err(Failure::TooDeep),
                _ => {
                    brackets = (brackets + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                    out.push(c);
                }
            }
        }
        Ok(out)
    }

    fn escaped_until(&mut self, end: char) -> Lifted {
        let mut out = String::new();
        loop {
            match self.next().ok_or(Failure::Unbalanced)? {
                c if c == end => return Ok(out),
                '\\' => out.extend(['\\', self.next().ok_or(Failure::Unbalanced)?]),
                c => out.push(c),
            }
        }
    }

    /// Text in which only expansions count, in a form that can stand between double quotes.
    fn text(&mut self, end: Option<char>) -> Lifted {
        let mut out = String::new();
        loop {
            match self.next() {
                next if next == end => return Ok(out),
                None => return Err(Failure::Unbalanced),
                Some('\\') if self.eat("\n") => {}
                Some('\\') => out.extend(['\\', self.next().unwrap_or('\\')]),
                Some('"') if end.is_some() => out += &self.nested(|lifter| lifter.text(Some('"')))?,
                Some('"') => out += "\\\"",
                Some(c @ ('$' | '`')) => out += &self.expansion(c)?,
                Some(c) => out.push(c),
            }
        }
    }

    fn expansion(&mut self, opener: char) -> Lifted {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_@".contains(c);
        let part = if opener == '`' {
            let script = self.escaped_until('`')?.replace("\\`", "`").replace("\\$", "$");
            Part::Script(self.over(&script).nested(|lifter| lifter.code(false))?)
        } else if self.arithmetic() {
            return Ok("0".to_owned());
        } else if self.eat("(") {
            Part::Script(self.nested(|lifter| lifter.code(true))?)
        } else if self.eat("{") {
            let name = [self.take_until(|c| !"#!".contains(c)), self.take_until(|c| !is_name(c))].concat();
            Part::Parameter { name, rest: format!("\"{}\"", self.nested(|lifter| lifter.text(Some('}')))?) }
        } else {
            return Ok(if self.rest.starts_with(is_name) { "$" } else { "\\$" }.to_owned());
        };
        Ok(self.add(part))
    }

    fn here_tag(&mut self) -> Lifted<HereDocument> {
        let strips_tabs = self.eat("-");
        self.take_until(|c| !" \t".contains(c));
        let written = self.word()?;
        let tag = written.replace(['\'', '"', '\\'], "");
        Ok(HereDocument { part: self.parts.len(), expands: tag == written, tag, strips_tabs })
    }

    fn here_body(&mut self, document: &HereDocument, in_substitution: bool) -> Lifted<()> {
        let mut body = String::new();
        while !self.rest.is_empty() {
            if document.strips_tabs {
                self.take_until(|c| c != '\t');
            }
            if let Some(after) = self.rest.strip_prefix(&document.tag)
                && (after.is_empty()
                    || after.starts_with('\n')
                    || (in_substitution && after.starts_with(')')))
            {
                self.rest = after;
                self.eat("\n");
                break;
            }
            body += self.take_until(|c| c == '\n');
            body.extend(self.next());
        }
        self.parts[document.part] =
            match document.expands.then(|| self.over(&body).nested(|lifter| lifter.text(None))) {
                Some(Ok(text)) => Part::Word(format!("\"{text}\"")),
                Some(Err(Failure::TooDeep)) => return Err(Failure::TooDeep),
                // The shell gives up on such a body, and the commands around it still run.
                Some(Err(Failure::Unbalanced)) | None => Part::Text(body),
            };
        Ok(())
    }
}
