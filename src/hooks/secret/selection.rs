//! Which lines of its input a program prints, where its arguments tell.

use std::cell::OnceCell;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use serde_json::Value;

use super::files::{Content, Line, assignment, has_generated_part};
use crate::base::redact::Redactor;
use crate::hooks::shell::{Args, Command, fits_any, listed};

const SECRET_WORDS: &str = "*key* *secret* *token* *pass* *credential* *auth* *database* *private* *dsn*";

#[derive(Default)]
pub(super) enum Selection {
    #[default]
    All,
    /// What stands before the `=` of each line.
    Names,
    Matching(Pattern),
    /// Every line, after one substitution of `sed`.
    Replaced(Pattern, String),
    /// From and to, counted from 1.
    Lines(usize, usize),
    Last(usize),
    /// A filter of `jq`.
    Json(String),
}

#[derive(Default)]
pub(super) struct Pattern {
    /// An extended regular expression; `None` if it is not known.
    source: Option<String>,
    ignores_case: bool,
    is_inverted: bool,
    prints_only_matches: bool,
    /// Lines before and after a match.
    context: (usize, usize),
    compiled: OnceCell<Option<Regex>>,
}

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    Fixed,
    Basic,
    Extended,
}

fn extended(pattern: &str, syntax: Syntax) -> String {
    let (mut result, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        match (syntax, letter) {
            (Syntax::Fixed, _) if "\\.*[]^$(){}|+?".contains(letter) => result.extend(['\\', letter]),
            (Syntax::Basic, _) if "(){}|+?".contains(letter) => result.extend(['\\', letter]),
            (Syntax::Basic, '\\') => match letters.next() {
                Some(operator) if "(){}|+?".contains(operator) => result.push(operator),
                other => result.extend(['\\'].into_iter().chain(other)),
            },
            _ => result.push(letter),
        }
    }
    result
}

impl Pattern {
    pub fn new(patterns: &[&str], syntax: Syntax, ignores_case: bool, context: (usize, usize)) -> Self {
        let all: Vec<_> = patterns
            .iter()
            .flat_map(|pattern| pattern.split('\n'))
            .map(|one| extended(one, syntax))
            .collect();
        Self { source: (!all.is_empty()).then(|| all.join("|")), ignores_case, context, ..Self::default() }
    }

    fn of_grep(program: &str, args: &Args, script: &str) -> Self {
        let syntax = match program {
            _ if program == "fgrep" || args.has("-F --fixed-strings") => Syntax::Fixed,
            "grep" | "zgrep" | "ggrep" | "git" if !args.has("-E -P --extended-regexp --perl-regexp") => {
                Syntax::Basic
            }
            _ => Syntax::Extended,
        };
        let mut patterns: Vec<&str> = args.values("-e --regexp").collect();
        patterns.extend((!args.has("-e --regexp -f --file")).then_some(script));
        let count = |options| args.value(options).map_or(0, |count| count.parse().unwrap_or(usize::MAX));
        let around = count("-C --context").max(if args.has("-1 -2 -3 -4 -5 -6 -7 -8 -9") { 99 } else { 0 });
        let context = (around.max(count("-B --before-context")), around.max(count("-A --after-context")));
        Self {
            is_inverted: args.has("-v --invert-match"),
            prints_only_matches: args.has("-o --only-matching"),
            ..Self::new(
                &patterns,
                syntax,
                program == "ag" || args.has("-i --ignore-case -S --smart-case"),
                context,
            )
        }
    }

    /// Compiles the pattern. `None` if it is not known, or is in a dialect that this library lacks.
    fn regex(&self) -> Option<&Regex> {
        let compile = || {
            let syntax = syntax::Config::new().unicode(false).utf8(false).case_insensitive(self.ignores_case);
            let source =
                self.source.as_ref().filter(|source| !source.contains("${") && !source.contains("$\\{"))?;
            Regex::builder().syntax(syntax).configure(Regex::config().utf8_empty(false)).build(source).ok()
        };
        self.compiled.get_or_init(compile).as_ref()
    }

    pub fn is_known(&self) -> bool {
        self.regex().is_some()
    }

    /// Whether it asks for something with a secret-like name.
    pub fn seeks_secret(&self) -> bool {
        !self.is_inverted
            && !self.prints_only_matches
            && self.source.as_ref().is_some_and(|source| fits_any(SECRET_WORDS, source))
    }

    pub fn matches(&self, line: &str) -> bool {
        self.regex().is_none_or(|regex| regex.is_match(line) != self.is_inverted)
    }

    /// Whether more than a few letters of the line's value outlast a substitution.
    fn leaves_value(&self, line: &str, replacement: &str) -> bool {
        let (Some(regex), Some((_, value))) = (self.regex(), assignment(line)) else { return true };
        let mut groups = regex.create_captures();
        regex.captures(line, &mut groups);
        let Some(found) = groups.get_match().filter(|_| line.len() <= 4096) else { return true };
        let line = line.as_bytes();
        let result = [
            &line[..found.start()],
            &groups.interpolate_bytes(line, replacement.as_bytes()),
            &line[found.end()..],
        ]
        .concat();
        value
            .as_bytes()
            .windows(value.len().clamp(1, 7))
            .any(|piece| memchr::memmem::find(&result, piece).is_some())
    }

    fn shows(&self, lines: &[Line], at: usize) -> bool {
        if let Some(regex) = self.regex().filter(|_| self.prints_only_matches) {
            let text = lines[at].text;
            let name_end = assignment(text).and_then(|_| text.find('=')).map_or(0, |equals| equals + 1);
            // A few letters of a value are no secret.
            return regex.find_iter(text).any(|found| found.end() > name_end.max(found.start()) + 3);
        }
        let (before, after) = self.context;
        let near =
            &lines[at.saturating_sub(after)..lines.len().min(at.saturating_add(before).saturating_add(1))];
        near.len() > 256 || near.iter().any(|line| self.matches(line.text))
    }
}

impl Selection {
    pub fn of(command: &Command, args: &Args, script: &str, greps: bool) -> Self {
        let by_address = |rest: &str, syntax| {
            let (address, action) = rest.split_once('/')?;
            let is_simple = !address.ends_with('\\')
                && !action.contains([',', ';', '|', '!'])
                && !action.contains("getline");
            is_simple
                .then(|| Self::Matching(Pattern::new(&[address], syntax, action.starts_with('I'), (0, 0))))
        };
        let selection = match command.program.as_str() {
            _ if greps => Some(Self::Matching(Pattern::of_grep(&command.program, args, script))),
            "head" => line_count(command).map(|count| Self::Lines(1, count)),
            "tail" => line_count(command).map(Self::Last),
            "jq" => Some(Self::Json(script.to_owned())),
            "awk" | "gawk" | "mawk" => {
                script.strip_prefix('/').and_then(|rest| by_address(rest, Syntax::Extended))
            }
            "sed" | "gsed" if args.has("-n") && args.values("-e --expression").count() < 2 => {
                let syntax = if args.has("-E -r") { Syntax::Extended } else { Syntax::Basic };
                let range =
                    script.strip_suffix('p').map(|range| range.split_once(',').unwrap_or((range, range)));
                let lines =
                    range.and_then(|(from, to)| Some(Self::Lines(from.parse().ok()?, to.parse().ok()?)));
                lines.or_else(|| by_address(script.trim_start_matches('s').strip_prefix('/')?, syntax))
            }
            "sed" | "gsed" if args.values("-e --expression").count() < 2 => {
                Self::of_substitution(script, args)
            }
            _ => None,
        };
        selection.unwrap_or_default()
    }

    fn of_substitution(script: &str, args: &Args) -> Option<Self> {
        let mut letters = script.strip_prefix('s')?.chars();
        let delimiter = letters.next()?;
        let [pattern, replacement, "" | "g"] = letters.as_str().split(delimiter).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let syntax = if args.has("-E -r") { Syntax::Extended } else { Syntax::Basic };
        let replacement = replacement.replace('$', "$$").replace('&', "${0}");
        let replacement = (1..=9)
            .fold(replacement, |text, group| text.replace(&format!("\\{group}"), &format!("${{{group}}}")));
        Some(Self::Replaced(Pattern::new(&[pattern], syntax, false, (0, 0)), replacement))
    }

    /// Whether it takes one part of a program's report, by a name that has nothing to do with secrets.
    pub fn picks_harmless_part(&self) -> bool {
        let names_part = |text: &str| {
            text.contains(char::is_alphabetic)
                && !fits_any(SECRET_WORDS, text)
                && !fits_any("*env* *config", text)
        };
        match self {
            Self::Json(filter) => names_part(filter),
            Self::Matching(pattern) => {
                !pattern.is_inverted
                    && pattern.context == (0, 0)
                    && pattern.source.as_deref().is_some_and(names_part)
            }
            _ => false,
        }
    }

    /// The first line with a secret that it would print.
    pub fn secret_in<'a>(&self, content: &'a Content) -> Option<Line<'a>> {
        if matches!(self, Self::Json(filter) if is_harmless_json(&content.text, filter)) {
            return None;
        }
        let lines: Vec<Line> = content.lines().collect();
        let is_shown = |at: usize| match self {
            Self::All | Self::Json(_) => true,
            // The later lines of a long value have no name.
            Self::Names => assignment(lines[at].text).is_none(),
            Self::Matching(pattern) => pattern.shows(&lines, at),
            Self::Replaced(pattern, replacement) => pattern.leaves_value(lines[at].text, replacement),
            Self::Lines(from, to) => (*from..=*to).contains(&(at + 1)),
            Self::Last(count) => at.saturating_add(*count) >= lines.len(),
        };
        let mut shown =
            (0..lines.len()).filter(|at| lines[*at].is_secret && is_shown(*at)).map(|at| lines[at]);
        let first = shown.next()?;
        Some(if first.is_certain { first } else { shown.find(|line| line.is_certain).unwrap_or(first) })
    }
}

/// The count of `head` or `tail`.
fn line_count(command: &Command) -> Option<usize> {
    let args = command.args("-n --lines");
    let short = || command.args.iter().find_map(|arg| arg.text.strip_prefix('-'));
    args.value("-n --lines").or_else(short).filter(|count| !count.starts_with('+'))?.parse().ok()
}

/// Whether a filter of `jq` gives only names, a count, or a part that holds no secret.
fn is_harmless_json(text: &str, filter: &str) -> bool {
    let last = filter.rsplit('|').next().unwrap_or_default().trim();
    if !filter.contains(',')
        && (listed("keys keys[] keys_unsorted length type empty", last) || last.starts_with("has("))
    {
        return true;
    }
    let key: Vec<String> = filter.trim().split('.').skip(1).map(str::to_owned).collect();
    let is_plain =
        |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let part = || {
        let document: Value = serde_json::from_str(text).ok()?;
        Some(key.iter().fold(&document, |value, name| &value[name]).clone())
    };
    filter.trim().starts_with('.')
        && key.iter().all(is_plain)
        && !key.iter().any(|name| fits_any(SECRET_WORDS, name))
        && part().is_some_and(|part| {
            Redactor::default().value(&key, &part) == part && !has_generated_part(&part.to_string())
        })
}
