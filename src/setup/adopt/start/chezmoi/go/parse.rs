//! Reads Go's template syntax into a flat list of texts and actions.

use super::Converted;

const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];
const DEEPEST: usize = 32;

pub(in crate::setup) enum Piece<'t> {
    Text(&'t str),
    /// `trims` says whether it takes away the white space before it, and after it.
    Tag {
        trims: [bool; 2],
        action: Action<'t>,
    },
}

pub(in crate::setup) enum Action<'t> {
    Comment(&'t str),
    /// It is printed, unless it sets a variable.
    Value(Pipeline<'t>),
    If(Pipeline<'t>),
    ElseIf(Pipeline<'t>),
    With(Pipeline<'t>),
    Range(Pipeline<'t>),
    Else,
    End,
    /// One that has no equal. A block is closed by an `end`.
    Other {
        word: &'t str,
        is_block: bool,
    },
}

#[derive(Default)]
pub(in crate::setup) struct Pipeline<'t> {
    pub variables: Vec<&'t str>,
    /// `:=`, and not `=`.
    pub declares: bool,
    /// Each gets the value of the one before as its last argument.
    pub(super) commands: Vec<Vec<Operand<'t>>>,
}

pub(super) enum Operand<'t> {
    Text(String),
    /// A function, a number, `true`, `.a.b` or `$x.a`.
    Word(&'t str),
    /// With the fields that follow the bracket.
    Group(Pipeline<'t>, &'t str),
}

impl Pipeline<'_> {
    /// The name of the template that it includes with the same data, if that is all it does.
    pub fn included(&self) -> Option<&str> {
        match self.commands.as_slice() {
            [command] if self.variables.is_empty() => match command.as_slice() {
                [
                    Operand::Word("template" | "includeTemplate"),
                    Operand::Text(name),
                    Operand::Word("." | "$"),
                ] => Some(name),
                _ => None,
            },
            _ => None,
        }
    }
}

fn invalid<T>() -> Converted<T> {
    Err("syntax that ctrl cannot read".to_owned())
}

pub(in crate::setup) fn pieces(mut rest: &str) -> Converted<Vec<Piece<'_>>> {
    if rest.contains("chezmoi:template:") {
        return Err("a `chezmoi:template:` directive".to_owned());
    }
    let mut pieces = Vec::new();
    while let Some((text, tag)) = rest.split_once("{{") {
        pieces.push(Piece::Text(text));
        let trimmed = tag.strip_prefix('-').filter(|after| after.starts_with(SPACES));
        let mut reader = Reader(trimmed.unwrap_or(tag));
        let action = reader.action()?;
        let trims_after = reader.eat("-}}");
        if !trims_after && !reader.eat("}}") {
            return invalid();
        }
        pieces.push(Piece::Tag { trims: [trimmed.is_some(), trims_after], action });
        rest = reader.0;
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

/// What is left of the text.
#[derive(Clone, Copy)]
struct Reader<'t>(&'t str);

impl<'t> Reader<'t> {
    fn sees(&mut self, start: &str) -> bool {
        self.0 = self.0.trim_start_matches(SPACES);
        self.0.starts_with(start)
    }

    fn eat(&mut self, start: &str) -> bool {
        self.sees(start).then(|| self.0 = &self.0[start.len()..]).is_some()
    }

    fn word(&mut self) -> &'t str {
        let sign =
            usize::from(self.0.starts_with('-') && self.0[1..].starts_with(|c: char| c.is_ascii_digit()));
        let end = self.0[sign..].find(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
        let (word, rest) = self.0.split_at(end.map_or(self.0.len(), |end| end + sign));
        self.0 = rest;
        word
    }

    fn eat_word(&mut self, wanted: &str) -> bool {
        let mut ahead = *self;
        (ahead.sees(wanted) && ahead.word() == wanted).then(|| *self = ahead).is_some()
    }

    fn action(&mut self) -> Converted<Action<'t>> {
        if self.eat("/*") {
            let Some((comment, rest)) = self.0.split_once("*/") else { return invalid() };
            self.0 = rest;
            return Ok(Action::Comment(comment));
        }
        let start = *self;
        Ok(match self.word() {
            "if" => Action::If(self.pipeline(0)?),
            "with" => Action::With(self.pipeline(0)?),
            "range" => Action::Range(self.pipeline(0)?),
            "template" => {
                self.sees("");
                let mut command = vec![Operand::Word("template"), self.operand(0)?];
                if !self.sees("}}") && !self.sees("-}}") {
                    let mut given = self.pipeline(0)?;
                    let is_simple = matches!(given.commands.as_slice(), [only] if only.len() == 1);
                    command.extend(if is_simple {
                        given.commands.remove(0)
                    } else {
                        vec![Operand::Group(given, "")]
                    });
                }
                Action::Value(Pipeline { commands: vec![command], ..Pipeline::default() })
            }
            "end" => Action::End,
            "else" if self.eat_word("if") => Action::ElseIf(self.pipeline(0)?),
            "else" if self.eat_word("with") => return Err("`else with`".to_owned()),
            "else" => Action::Else,
            word @ ("define" | "block") => {
                self.pipeline(0).map(|_| Action::Other { word, is_block: true })?
            }
            word @ ("break" | "continue") => Action::Other { word, is_block: false },
            _ => {
                *self = start;
                Action::Value(self.pipeline(0)?)
            }
        })
    }

    fn pipeline(&mut self, depth: usize) -> Converted<Pipeline<'t>> {
        let (mut pipeline, mut ahead) = (Pipeline::default(), *self);
        while ahead.sees("$") {
            pipeline.variables.push(ahead.word());
            if !ahead.eat(",") {
                break;
            }
        }
        pipeline.declares = ahead.eat(":=");
        if pipeline.declares || ahead.eat("=") {
            *self = ahead;
        } else {
            pipeline.variables.clear();
        }
        loop {
            let mut command = Vec::new();
            while !["|", ")", "}}", "-}}"].iter().any(|end| self.sees(end)) {
                command.push(self.operand(depth)?);
            }
            if command.is_empty() {
                return invalid();
            }
            pipeline.commands.push(command);
            if !self.eat("|") {
                return Ok(pipeline);
            }
        }
    }

    fn operand(&mut self, depth: usize) -> Converted<Operand<'t>> {
        if depth < DEEPEST && self.eat("(") {
            let inner = self.pipeline(depth + 1)?;
            return if self.eat(")") { Ok(Operand::Group(inner, self.word())) } else { invalid() };
        }
        if self.eat("`") {
            let Some((text, rest)) = self.0.split_once('`') else { return invalid() };
            self.0 = rest;
            return Ok(Operand::Text(text.replace('\r', "")));
        }
        if self.sees("\"") {
            // The escapes that JSON lacks are rare, and are refused.
            let mut texts = serde_json::Deserializer::from_str(self.0).into_iter::<String>();
            let Some(Ok(text)) = texts.next() else { return invalid() };
            self.0 = &self.0[texts.byte_offset()..];
            return Ok(Operand::Text(text));
        }
        Some(self.word()).filter(|word| !word.is_empty()).map_or_else(invalid, |word| Ok(Operand::Word(word)))
    }
}
