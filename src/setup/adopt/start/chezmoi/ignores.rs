//! `.chezmoiignore`: each pattern with the condition under which it is in the file.

use globset::GlobMatcher;

use super::go::{Action, Converted, Converter, Library, Piece, pieces};
use crate::engine::source;

const DEEPEST: usize = 16;

/// Tests that must all hold. `Err` says why one is unknown.
pub(super) type Tests = Converted<Vec<String>>;

struct Rule {
    /// From the home.
    pattern: String,
    globs: Vec<GlobMatcher>,
    /// Whether it starts with `!`, and so wins over all others.
    is_exception: bool,
    when: Tests,
}

#[derive(Default)]
pub(super) struct Ignores(Vec<Rule>);

/// An `if` that is open: the tests that have failed on the way to this branch, and its own.
struct Branch {
    failed: Tests,
    own: Option<Converted<String>>,
}

/// The opposite of a test.
fn not(test: &str) -> String {
    let bare =
        test.strip_prefix('(').and_then(|test| test.strip_suffix(')')).filter(|bare| !bare.contains('('));
    let bare = bare.unwrap_or(test);
    match bare.split(' ').collect::<Vec<_>>()[..] {
        ["not", name] => name.to_owned(),
        [left, "==", right] => format!("{left} != {right}"),
        [left, "!=", right] => format!("{left} == {right}"),
        [_] => format!("not {test}"),
        _ => format!("not ({bare})"),
    }
}

impl Ignores {
    /// Adds the patterns of a file in the folder whose target is `folder`.
    pub fn read(&mut self, text: &str, folder: &str, library: &mut Library) {
        if let Err(what) = self.add(text, folder, library, &Ok(Vec::new()), 0) {
            self.line("**", folder, Err(what));
        }
    }

    fn add(
        &mut self,
        text: &str,
        folder: &str,
        library: &mut Library,
        outer: &Tests,
        depth: usize,
    ) -> Converted<()> {
        let pieces = pieces(text)?;
        let mut converter = Converter::new(library);
        let (mut open, mut partials) = (Vec::<Branch>::new(), Vec::new());
        // The line so far, in which `**` stands for anything that is printed, and what is known of when it holds.
        let (mut line, mut line_tests) = (String::new(), outer.clone());
        for piece in &pieces {
            let mut when = outer.clone();
            for Branch { failed, own } in &open {
                when = when.and_then(|tests| {
                    Ok([tests, failed.clone()?, Vec::from_iter(own.clone().transpose()?)].concat())
                });
            }
            let action = match piece {
                Piece::Tag { action, .. } => action,
                Piece::Text(text) => {
                    for part in text.split_inclusive('\n') {
                        if line.trim().is_empty() {
                            line_tests = when.clone();
                        } else if !part.trim().is_empty() && line_tests.is_ok() && line_tests != when {
                            return Err("a condition inside a pattern".to_owned());
                        }
                        line += part;
                        if part.ends_with('\n') {
                            self.line(&std::mem::take(&mut line), folder, line_tests.clone());
                        }
                    }
                    continue;
                }
            };
            let unknown = |what: &str| Branch { failed: Err(what.to_owned()), own: None };
            match action {
                Action::If(test) => {
                    open.push(Branch { failed: Ok(Vec::new()), own: Some(converter.condition(test)) })
                }
                Action::With(_) | Action::Range(_) => open.push(unknown("a `range` or `with`")),
                Action::Other { word, is_block: true } => open.push(unknown(&format!("`{word}`"))),
                Action::Else | Action::ElseIf(_) => {
                    let Branch { failed, own } = open.pop().ok_or("an `else` that closes nothing")?;
                    let failed = failed.and_then(|tests| {
                        Ok([tests, Vec::from_iter(own.transpose()?.as_deref().map(not))].concat())
                    });
                    let own = if let Action::ElseIf(test) = action {
                        Some(converter.condition(test))
                    } else {
                        None
                    };
                    open.push(Branch { failed, own });
                    self.line(&std::mem::take(&mut line), folder, line_tests.clone());
                }
                Action::End => drop(open.pop()),
                Action::Value(value) if !value.variables.is_empty() => {
                    converter.substitute(value, open.is_empty())
                }
                Action::Value(value) => match value.included().filter(|_| depth < DEEPEST) {
                    Some(name) => partials.push((name, when)),
                    None => {
                        line += if line.trim().is_empty() { "**/*" } else { "*" };
                        line_tests = Err("a pattern that is made of a value".to_owned());
                    }
                },
                Action::Comment(_) | Action::Other { .. } => {}
            }
        }
        self.line(&line, folder, line_tests);
        for (name, when) in partials {
            self.add(&library.partial_text(name)?, folder, library, &when, depth + 1)?;
        }
        Ok(())
    }

    fn line(&mut self, line: &str, folder: &str, when: Tests) {
        let comment =
            line.match_indices('#').find(|(at, _)| *at == 0 || line[..*at].ends_with(char::is_whitespace));
        let line = line[..comment.map_or(line.len(), |(at, _)| at)].trim();
        if line.is_empty() {
            return;
        }
        let (folder, written) = (globset::escape(folder), line.strip_prefix('!').unwrap_or(line));
        let names = folder.split('/').chain(written.split('/')).filter(|name| !["", "."].contains(name));
        let pattern = names.collect::<Vec<_>>().join("/");
        // `a/**` matches `a` too.
        let globs = [&pattern, pattern.trim_end_matches("/**")].map(|pattern| source::glob(pattern).ok());
        let globs = globs.into_iter().flatten().map(|glob| glob.compile_matcher()).collect();
        self.0.push(Rule { pattern, globs, is_exception: line.starts_with('!'), when });
    }

    /// The tests under which a target is not ignored. `None` if it always is.
    pub fn tests(&self, target: &str) -> Option<Tests> {
        let any = |is_exception: bool| {
            let rules = self.0.iter().filter(|rule| {
                rule.is_exception == is_exception && rule.globs.iter().any(|glob| glob.is_match(target))
            });
            let all: Vec<_> = rules.map(|rule| rule.when.clone().map(|tests| all_of(&tests))).collect();
            if all.contains(&Ok(None)) {
                Ok(None)
            } else {
                all.into_iter()
                    .map(|test| Ok(test?.unwrap_or_default()))
                    .collect::<Converted<Vec<_>>>()
                    .map(Some)
            }
        };
        // Each is the tests of which one must hold, or `None` if it always does.
        Some(match (any(false), any(true)) {
            (Ok(Some(ignored)), _) if ignored.is_empty() => Ok(Vec::new()),
            (_, Ok(None)) => Ok(Vec::new()),
            (Err(what), _) | (_, Err(what)) => Err(what),
            (Ok(None), Ok(Some(kept))) if kept.is_empty() => return None,
            (Ok(None), Ok(Some(kept))) => Ok(vec![format!("({})", kept.join(" or "))]),
            (Ok(Some(ignored)), Ok(Some(kept))) => {
                let unless = |test: &String| match kept.is_empty() {
                    true => not(test),
                    false => format!("({} or {})", not(test), kept.join(" or ")),
                };
                Ok(ignored.iter().map(unless).collect())
            }
        })
    }

    /// Every pattern that may ignore something.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(|rule| !rule.is_exception && !rule.globs.is_empty())
            .map(|rule| rule.pattern.as_str())
    }
}

/// One test for all of these, or `None` if there are none.
fn all_of(tests: &[String]) -> Option<String> {
    match tests {
        [] => None,
        [only] => Some(only.clone()),
        _ => Some(format!("({})", tests.join(" and "))),
    }
}
