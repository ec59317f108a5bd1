//! Follows a script's structure: lists, pipes, blocks and redirections. Every branch counts as taken.

use std::collections::BTreeMap;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound};
use brush_parser::ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect};
use brush_parser::{Parser, ParserOptions};
use camino::{Utf8Path, Utf8PathBuf};

use super::lift::{Failure, Part, lift};
use super::{
    Channel, Command, Limit, MAX_BYTES, MAX_DEPTH, Output, PIPE_PATH, Remote, Word, listed, resolve,
};
use crate::engine::guard_rules::Rules;

/// Variables, loops and functions can multiply a short script. Work is counted in bytes, roughly.
const MAX_WORK: usize = 8 * MAX_BYTES;

pub(super) type Walked<T = ()> = Result<T, Limit>;

#[derive(Clone, Default)]
pub(super) struct Streams {
    pub stdin: Option<Channel>,
    pub stdout: Output,
    pub appends: bool,
}

impl Streams {
    pub fn writing(&self, channel: Channel) -> Self {
        Self { stdin: self.stdin, stdout: Output::Channel(channel), appends: false }
    }
}

pub(super) struct Walker<'r> {
    pub rules: &'r Rules,
    pub commands: Vec<Command>,
    pub parts: Vec<Part>,
    /// For each channel, its text where the script itself tells.
    pub channels: Vec<Option<String>>,
    pub variables: BTreeMap<String, Word>,
    pub functions: BTreeMap<String, ast::FunctionBody>,
    pub exported: Vec<(String, String)>,
    pub dir: Utf8PathBuf,
    pub is_traced: bool,
    pub remote: Option<Remote>,
    pub handed: Vec<String>,
    depth: usize,
    work: usize,
}

/// The readers of `>(…)`, which are walked after the command that feeds them.
type Readers<'a> = Vec<(Channel, &'a ast::CompoundList)>;

pub(super) fn parser_options() -> ParserOptions {
    // The parser panics on `~` with a long number, so tildes are expanded here.
    ParserOptions { tilde_expansion_at_word_start: false, ..ParserOptions::default() }
}

impl<'r> Walker<'r> {
    pub fn run(script: &str, dir: &Utf8Path, home: &Utf8Path, rules: &'r Rules) -> Walked<Vec<Command>> {
        let (commands, parts, channels, variables, functions, exported) = Default::default();
        let mut walker = Self {
            rules,
            commands,
            parts,
            channels,
            variables,
            functions,
            exported,
            dir: dir.to_owned(),
            is_traced: false,
            remote: None,
            handed: Vec::new(),
            depth: 0,
            work: 0,
        };
        walker.variables.insert("HOME".to_owned(), Word::literal(home.as_str()));
        walker.script(script, &Streams::default())?;
        Ok(walker.commands)
    }

    pub fn spend(&mut self, bytes: usize) -> Walked {
        self.work += bytes + 16;
        if self.work > MAX_WORK { Err(Limit::Size) } else { Ok(()) }
    }

    pub fn channel(&mut self) -> Channel {
        self.channels.push(None);
        self.channels.len() - 1
    }

    pub fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> Walked<T>) -> Walked<T> {
        // A substitution passes here twice: as a part, and as a subshell.
        self.depth += 1;
        let result = if self.depth > 2 * MAX_DEPTH { Err(Limit::Depth) } else { walk(self) };
        self.depth -= 1;
        result
    }

    pub fn subshell(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        let (outer, exported) =
            ((self.dir.clone(), self.is_traced, self.remote.clone()), self.exported.len());
        let handed = self.handed.len();
        self.nested(walk)?;
        self.handed.truncate(handed);
        (self.dir, self.is_traced, self.remote) = outer;
        self.exported.truncate(exported);
        Ok(())
    }

    pub fn script(&mut self, script: &str, streams: &Streams) -> Walked {
        match lift(script, &mut self.parts) {
            Ok(lifted) => self.lifted(&lifted, streams),
            Err(Failure::Unbalanced) => self.roughly(script, streams),
            Err(Failure::TooDeep) => Err(Limit::Depth),
        }
    }

    pub fn lifted(&mut self, script: &str, streams: &Streams) -> Walked {
        self.spend(script.len())?;
        // The parser also panics on a file descriptor that overflows.
        match std::panic::catch_unwind(|| {
            Parser::new(script.as_bytes(), &parser_options()).parse_program().ok()
        }) {
            Ok(Some(program)) => {
                program.complete_commands.iter().try_for_each(|list| self.list(list, streams))
            }
            _ => self.roughly(script, streams),
        }
    }

    /// Reads a script that is not bash. It may be zsh or fish, and bash too runs the lines before a mistake.
    fn roughly(&mut self, script: &str, streams: &Streams) -> Walked {
        for pipeline in script.replace("||", ";").split([';', '&', '\n', '(', ')', '`']) {
            let stages: Vec<&str> = pipeline.split('|').collect();
            self.pipeline(&stages, streams, |walker, stage, streams| {
                let written =
                    stage.split_whitespace().skip_while(|word| listed("if then else do while { !", word));
                let words =
                    written.map(|word| walker.rough_word(word, streams)).collect::<Walked<Vec<_>>>()?;
                walker.call(&words, streams)
            })?;
        }
        Ok(())
    }

    fn list(&mut self, list: &ast::CompoundList, streams: &Streams) -> Walked {
        let mut pipelines = list.0.iter().flat_map(|item| item.0.iter());
        pipelines.try_for_each(|(_, pipeline)| self.pipeline(&pipeline.seq, streams, Self::command))
    }

    fn pipeline<T>(
        &mut self,
        stages: &[T],
        streams: &Streams,
        walk: impl Fn(&mut Self, &T, &Streams) -> Walked,
    ) -> Walked {
        let Some((last, feeders)) = stages.split_last() else { return Ok(()) };
        let mut streams = streams.clone();
        for stage in feeders {
            let pipe = self.channel();
            walk(self, stage, &streams.writing(pipe))?;
            streams.stdin = Some(pipe);
        }
        walk(self, last, &streams)
    }

    fn command(&mut self, command: &ast::Command, streams: &Streams) -> Walked {
        match command {
            ast::Command::Simple(simple) => self.simple(simple, streams),
            ast::Command::Compound(body, redirects) => self.block(body, redirects.as_ref(), streams),
            ast::Command::Function(function) => {
                self.functions.insert(function.fname.value.clone(), function.body.clone());
                Ok(())
            }
            ast::Command::ExtendedTest(test, _) => {
                let mut words = vec![Word::literal("test")];
                words.extend(self.word(&test.expr.to_string(), streams)?.split().into_iter().take(8));
                self.call(&words, streams)
            }
        }
    }

    pub fn block(
        &mut self,
        body: &Compound,
        redirects: Option<&ast::RedirectList>,
        outer: &Streams,
    ) -> Walked {
        let (mut streams, mut readers) = (outer.clone(), Readers::new());
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut streams, &mut readers)?;
        }
        self.compound(body, &streams)?;
        self.read_on(readers, outer)
    }

    fn compound(&mut self, body: &Compound, streams: &Streams) -> Walked {
        let lists: Vec<&ast::CompoundList> = match body {
            Compound::Arithmetic(_) | Compound::ArithmeticForClause(_) => Vec::new(),
            Compound::Subshell(subshell) => {
                return self.subshell(|walker| walker.list(&subshell.list, streams));
            }
            Compound::Coprocess(coprocess) => return self.command(&coprocess.body, streams),
            Compound::ForClause(clause) => return self.for_loop(clause, streams),
            Compound::BraceGroup(group) => vec![&group.list],
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => vec![&clause.0, &clause.1.list],
            Compound::CaseClause(clause) => {
                self.word(&clause.value.value, streams)?;
                clause.cases.iter().filter_map(|case| case.cmd.as_ref()).collect()
            }
            Compound::IfClause(clause) => {
                let elses = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(elses).collect()
            }
        };
        lists.into_iter().try_for_each(|list| self.list(list, streams))
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand, streams: &Streams) -> Walked {
        let mut values = Vec::new();
        for value in clause.values.iter().flatten() {
            values.extend(self.fields(&value.value, streams)?);
        }
        if values.is_empty() {
            values.push(Word::default());
        }
        for value in values {
            self.variables.insert(clause.variable_name.clone(), value);
            self.list(&clause.body.list, streams)?;
            // Long loops are ordinary, so they are cut short instead of refused.
            if self.work > MAX_BYTES {
                break;
            }
        }
        Ok(())
    }

    fn simple(&mut self, command: &ast::SimpleCommand, outer: &Streams) -> Walked {
        let (mut streams, mut readers) = (outer.clone(), Readers::new());
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
        if let Some(name) = &command.word_or_name {
            words = self.fields(&name.value, outer)?;
        }
        for (item, is_prefix) in prefix.map(|item| (item, true)).chain(suffix.map(|item| (item, false))) {
            match item {
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut streams, &mut readers)?,
                Item::AssignmentWord(_, word) if is_prefix => {
                    assignments.push(self.word(&word.value, outer)?)
                }
                Item::AssignmentWord(_, word) => words.push(self.word(&word.value, outer)?),
                Item::Word(word) => words.extend(self.fields(&word.value, outer)?),
                Item::ProcessSubstitution(kind, subshell) => {
                    let channel = self.process_substitution(kind, subshell, outer, &mut readers)?;
                    words.push(Word { channels: vec![channel], ..Word::literal(PIPE_PATH) });
                }
            }
        }
        if self.is_traced && !assignments.is_empty() {
            // The trace shows assignments as it shows arguments.
            self.call(&[&[Word::literal(":")], &assignments[..]].concat(), outer)?;
        }
        if !words.is_empty() {
            let exported = self.exported.len();
            self.exported.extend(
                assignments.iter().filter_map(Word::assignment).map(|(name, value)| (name, value.text)),
            );
            let own = exported..self.exported.len();
            self.call(&words, &streams)?;
            self.exported.drain(own);
        } else if assignments.is_empty() {
            // `$(< file)` reads a file, and `> file` empties one.
            self.call(&[Word::literal("cat")], &streams)?;
        } else {
            assignments.iter().for_each(|assignment| self.assign(assignment, false));
        }
        self.read_on(readers, outer)
    }

    fn process_substitution<'a>(
        &mut self,
        kind: &ast::ProcessSubstitutionKind,
        subshell: &'a ast::SubshellCommand,
        streams: &Streams,
        readers: &mut Readers<'a>,
    ) -> Walked<Channel> {
        let channel = self.channel();
        match kind {
            ast::ProcessSubstitutionKind::Read => {
                self.subshell(|walker| walker.list(&subshell.list, &streams.writing(channel)))?
            }
            ast::ProcessSubstitutionKind::Write => readers.push((channel, &subshell.list)),
        }
        Ok(channel)
    }

    fn read_on(&mut self, readers: Readers, outer: &Streams) -> Walked {
        readers.into_iter().try_for_each(|(channel, list)| {
            self.subshell(|walker| walker.list(list, &Streams { stdin: Some(channel), ..outer.clone() }))
        })
    }

    fn redirect<'a>(
        &mut self,
        redirect: &'a IoRedirect,
        streams: &mut Streams,
        readers: &mut Readers<'a>,
    ) -> Walked {
        let (fd, reads, target) = match redirect {
            IoRedirect::HereString(_, word) => return self.feed("echo", &word.value, streams),
            IoRedirect::HereDocument(_, document) => return self.feed("echo", &document.doc.value, streams),
            IoRedirect::OutputAndError(word, appends) => {
                streams.appends = *appends;
                return self.write_to(&word.value, streams);
            }
            IoRedirect::File(fd, kind, target) => {
                streams.appends |= matches!(kind, Kind::Append) && fd.is_none_or(|fd| fd == 1);
                (fd, matches!(kind, Kind::Read | Kind::ReadAndWrite | Kind::DuplicateInput), target)
            }
        };
        if fd.is_some_and(|fd| fd != i32::from(!reads)) {
            return Ok(());
        }
        match target {
            Target::Filename(word) if reads => self.feed("cat", &word.value, streams)?,
            Target::Filename(word) => self.write_to(&word.value, streams)?,
            Target::Duplicate(word) if !reads && word.value == "2" => streams.stdout = Output::Shown,
            Target::Duplicate(_) | Target::Fd(_) => {}
            Target::ProcessSubstitution(kind, subshell) => {
                let channel = self.process_substitution(kind, subshell, streams, readers)?;
                if reads {
                    streams.stdin = Some(channel);
                } else {
                    streams.stdout = Output::Channel(channel);
                }
            }
        }
        Ok(())
    }

    fn feed(&mut self, program: &str, written: &str, streams: &mut Streams) -> Walked {
        let words = [Word::literal(program), self.word(written, streams)?];
        let channel = self.channel();
        self.call(&words, &streams.writing(channel))?;
        streams.stdin = Some(channel);
        Ok(())
    }

    fn write_to(&mut self, written: &str, streams: &mut Streams) -> Walked {
        match self.word(written, streams)?.text.as_str() {
            "/dev/stdout" | "/dev/fd/1" => {}
            "/dev/stderr" | "/dev/fd/2" | "/dev/tty" => streams.stdout = Output::Shown,
            name => streams.stdout = Output::File(resolve(&self.dir, name)),
        }
        Ok(())
    }
}
