//! Expands words as far as the script itself allows, and tracks where the rest comes from.

use brush_parser::word::{self, Parameter, ParameterExpr, WordPiece, WordPieceWithSource};

use super::lift::{PART, Part};
use super::walk::{Streams, Walked, Walker, parser_options};
use super::{Channel, Word};

/// Stands for a channel's unknown text, so that it is found again when `eval` or `sh -c` reads the word.
const OUTPUT: &str = "__output";

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Word {
    pub(super) fn with_text(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), variables: self.variables.clone(), channels: self.channels.clone() }
    }

    /// The two sides of `NAME=value`.
    pub(super) fn assignment(&self) -> Option<(String, Self)> {
        let (name, value) = self.text.split_once('=')?;
        let name = name.trim_end_matches('+');
        is_name(name).then(|| (name.to_owned(), self.with_text(value)))
    }

    pub(super) fn split(&self) -> Vec<Self> {
        self.text.split_whitespace().map(|field| self.with_text(field)).collect()
    }

    pub(super) fn append(&mut self, other: Self) {
        self.text += &other.text;
        self.variables.extend(other.variables);
        self.channels.extend(other.channels);
    }

    fn size(&self) -> usize {
        self.text.len() + 32 * (self.variables.len() + self.channels.len())
    }
}

impl Walker<'_> {
    pub(super) fn assign(&mut self, assignment: &Word, export: bool) {
        let Some((name, mut value)) = assignment.assignment() else { return };
        if export || self.exported.iter().any(|(exported, _)| *exported == name) {
            self.exported.push((name.clone(), value.text.clone()));
        }
        // `TOKEN=$(…)` says what it holds. A lower-case `key` is nearly always a loop's own.
        if !value.channels.is_empty() && !name.contains(char::is_lowercase) {
            value.variables.push(name.clone());
        }
        self.variables.insert(name, value);
    }

    /// A word that stands for what is written to `channel`.
    pub(super) fn output(&self, channel: Channel) -> Word {
        let known = self.channels.get(channel).cloned().flatten();
        let text = known.map_or_else(|| format!("${{{OUTPUT}{channel}}}"), |text| text.trim_end().to_owned());
        Word { text, variables: Vec::new(), channels: vec![channel] }
    }

    /// The arguments that one written word becomes.
    pub(super) fn fields(&mut self, written: &str, streams: &Streams) -> Walked<Vec<Word>> {
        let word = self.word(written, streams)?;
        let is_quoted = written.contains(['"', '\'', '\\']);
        if (written.starts_with('$') && !is_quoted) || written == "\"$@\"" {
            self.spend(word.text.split_whitespace().count() * word.with_text("").size())?;
            return Ok(word.split());
        }
        if !is_quoted
            && !written.contains('$')
            && let Some((before, rest)) = word.text.split_once('{')
            && let Some((choices, after)) = rest.split_once('}')
            && choices.contains(',')
        {
            self.spend(choices.split(',').count() * (before.len() + after.len()))?;
            return Ok(choices
                .split(',')
                .map(|choice| Word::literal([before, choice, after].concat()))
                .collect());
        }
        Ok(vec![word])
    }

    pub(super) fn word(&mut self, written: &str, streams: &Streams) -> Walked<Word> {
        self.spend(written.len())?;
        let (mut word, written) = match written.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => (self.variable("HOME", streams)?, rest),
            _ => (Word::default(), written),
        };
        match written.contains(['$', '"', '\'', '\\']).then(|| word::parse(written, &parser_options())) {
            Some(Ok(pieces)) => self.pieces(&pieces, &mut word, streams)?,
            _ => word.text += written,
        }
        Ok(word)
    }

    /// A word that was not lifted, and so cannot go to the parser.
    pub(super) fn rough_word(&mut self, written: &str, streams: &Streams) -> Walked<Word> {
        let bare = written.replace(['"', '\'', '\\', '{', '}'], "");
        match bare.split_once('$') {
            Some((before, name)) if is_name(name) => {
                let mut word = Word::literal(before);
                word.append(self.variable(name, streams)?);
                Ok(word)
            }
            _ => Ok(Word::literal(bare)),
        }
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource], word: &mut Word, streams: &Streams) -> Walked {
        for piece in pieces {
            match &piece.piece {
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => word.text += text,
                WordPiece::AnsiCQuotedText(text) => {
                    word.text += &text.replace("\\n", "\n").replace("\\'", "'")
                }
                WordPiece::EscapeSequence(escape) => word.text.extend(escape.chars().skip(1)),
                WordPiece::DoubleQuotedSequence(inner) => self.pieces(inner, word, streams)?,
                WordPiece::ParameterExpansion(ParameterExpr::Parameter { parameter, .. }) => {
                    word.append(match parameter {
                        Parameter::Named(name) => self.variable(name, streams)?,
                        other => self.variable(other.to_string().trim_start_matches('$'), streams)?,
                    });
                }
                // Every other expansion was lifted.
                _ => {}
            }
        }
        Ok(())
    }

    fn variable(&mut self, name: &str, streams: &Streams) -> Walked<Word> {
        let numbered = |prefix: &str| name.strip_prefix(prefix)?.parse::<usize>().ok();
        let word = if let Some(part) = numbered(PART).and_then(|index| self.parts.get(index).cloned()) {
            self.nested(|walker| walker.part(part, streams))?
        } else if let Some(channel) = numbered(OUTPUT) {
            self.output(channel)
        } else if let Some(value) = self.variables.get(name) {
            value.clone()
        } else if name == "PWD" {
            Word::literal(self.dir.as_str())
        } else {
            Word { text: format!("${{{name}}}"), variables: vec![name.to_owned()], channels: Vec::new() }
        };
        self.spend(word.size())?;
        Ok(word)
    }

    fn part(&mut self, part: Part, streams: &Streams) -> Walked<Word> {
        match part {
            Part::Text(text) => Ok(Word::literal(text)),
            Part::Word(written) => self.word(&written, streams),
            Part::Script(script) => {
                let channel = self.channel();
                self.subshell(|walker| walker.lifted(&script, &streams.writing(channel)))?;
                Ok(self.output(channel))
            }
            Part::Parameter { name, rest } => self.parameter(&name, &rest, streams),
        }
    }

    fn parameter(&mut self, name: &str, rest: &str, streams: &Streams) -> Walked<Word> {
        let rest = self.word(rest, streams)?;
        let operator = rest.text.trim_start_matches(':');
        if name.starts_with('#') {
            return Ok(Word::literal("0"));
        }
        if let Some(alternative) = operator.strip_prefix('+') {
            return Ok(rest.with_text(alternative));
        }
        let mut value = match name.strip_prefix('!') {
            Some(pointer) => match self.variables.get(pointer).map(|target| target.text.clone()) {
                Some(target) if is_name(&target) => self.variable(&target, streams)?,
                _ => Word::default(),
            },
            None => self.variable(name, streams)?,
        };
        if value.text == format!("${{{name}}}") {
            if let Some(default) = operator.strip_prefix(['-', '=']) {
                value.text = default.to_owned();
            } else if operator.starts_with('?') {
                // Still unknown, but never empty.
                value.text = format!("${{__set_{name}}}");
            }
        }
        value.append(rest.with_text(""));
        Ok(value)
    }
}
