//! What a project's own entry points run: Make targets, just recipes and the scripts of `package.json`.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::signs::read_config;
use super::tools::Tool;
use crate::base::paths;
use crate::syntax::document::{Document, Format};

/// Commands that check nothing.
const IDLE: [&str; 5] = ["", "echo", "printf", "true", ":"];
/// Words with which a command leaves its folder, and so is about another component.
const ELSEWHERE: [&str; 6] = ["cd", "-C", "--prefix", "--dir", "--cwd", "--manifest-path"];
/// What a command may end with that succeeds whatever came before, and how it is joined to that.
const MASKS: [(&str, &str); 3] = [("||", "true : echo"), (";", "true : echo"), ("|", "tee cat tail head")];
/// Commands around the tests, whose failure is often ignored.
const CHORES: &str = "echo printf rm rmdir mkdir cp mv ln find kill pkill docker podman git cat ls if for while [ command which";
/// Runners that print a summary. Those of the table are known by their calls.
const RUNNERS: [&str; 8] =
    ["node --test", "tsx --test", "jest", "vitest", "mocha", "ava", "bun test", "deno test"];

/// The commands of an entry point, with those of what it depends on or calls.
pub(super) struct Commands {
    lines: Vec<String>,
    has_pipefail: bool,
}

impl Commands {
    /// `None` if the text of a Makefile or justfile has no such target.
    pub fn of_target(text: &str, name: &str) -> Option<Self> {
        let text = text.replace("\\\n", " ");
        let lines: Vec<_> = text.lines().filter_map(|line| line.split('#').next()).collect();
        let rules = |name: &str| {
            let is_its =
                |at: &usize| rule(lines[*at]).is_some_and(|(left, _)| words(left).any(|word| word == name));
            (0..lines.len()).filter(is_its).collect::<Vec<_>>()
        };
        let (mut commands, mut seen, mut wanted) = (Vec::new(), BTreeSet::new(), vec![name.to_owned()]);
        rules(name).first()?;
        while let Some(name) = wanted.pop() {
            let found = if seen.insert(name.clone()) { rules(&name) } else { continue };
            // What is not made here may be made by an included file or a pattern.
            commands.extend(found.is_empty().then(|| format!("make {name}")));
            for at in found {
                let after = rule(lines[at]).map_or("", |(_, right)| right);
                let (needs, inline) = after.split_once(';').unwrap_or((after, ""));
                wanted.extend(words(&expanded(needs, &lines)).map(str::to_owned));
                let is_recipe = |line: &&&str| {
                    line.trim().is_empty()
                        || line.starts_with(['\t', ' '])
                        || line.starts_with("if")
                        || matches!(**line, "else" | "endif")
                };
                for line in lines[at + 1..].iter().take_while(is_recipe).chain([&inline]) {
                    let line = expanded(line.trim().trim_start_matches(['@', '-', '+']), &lines);
                    if words(&line).any(|word| matches!(word, "MAKE" | "make" | "just")) && !leaves(&line) {
                        wanted.extend(words(&line).filter(|word| !rules(word).is_empty()).map(str::to_owned));
                    }
                    commands.push(line);
                }
            }
        }
        Some(Self { lines: commands, has_pipefail: text.contains("pipefail") })
    }

    /// `None` if the text of a `package.json` has no such script.
    pub fn of_script(text: &str, name: &str) -> Option<Self> {
        let package = Document::parse(Format::Json, text).ok()?;
        let package = package.value();
        let script = |name: &str| package["scripts"][name].as_str().map(str::to_owned);
        let own = script(name)?;
        let others =
            [format!("pre{name}"), format!("post{name}")].into_iter().chain(words(&own).map(str::to_owned));
        let lines = others.filter_map(|other| script(&other)).chain([own.clone()]).collect();
        Some(Self { lines, has_pipefail: own.contains("pipefail") })
    }

    /// Whether it is a placeholder, such as `echo "no tests yet"` or the script that `npm init` writes.
    pub fn are_idle(&self) -> bool {
        let is_idle = |command: &str| {
            command.trim() == "exit 0"
                || IDLE.contains(&command.split_whitespace().next().unwrap_or_default())
        };
        let does_nothing =
            |line: &String| !line.contains(['`', '$', '>']) && line.split(['&', '|', ';', '\n']).all(is_idle);
        self.lines.iter().all(|line| line.contains("no test specified") || does_nothing(line))
    }

    /// Whether one ends in something like `|| true` or `| tee log`.
    pub fn hide_status(&self) -> bool {
        let starts_with = |command: &str, names: &str| {
            command.split_whitespace().next().is_some_and(|first| names.split(' ').any(|name| name == first))
        };
        let is_masked = |line: &String, (joint, masks): (&str, &str)| {
            line.rsplit_once(joint).is_some_and(|(before, last)| {
                let last = last.trim();
                let succeeds = last == "exit 0" || (starts_with(last, masks) && !last.contains("exit"));
                let masked =
                    before.rsplit(['&', ';']).find(|part| !part.trim().starts_with(char::is_numeric));
                succeeds
                    && !(joint == "|" && self.has_pipefail && !before.ends_with('|'))
                    && !(joint == ";" && before.contains("set -e"))
                    && !masked.is_some_and(|command| starts_with(command, CHORES))
            })
        };
        self.lines.iter().any(|line| MASKS.into_iter().any(|mask| is_masked(line, mask)))
    }

    /// Whether they call a runner that is known to count its tests.
    pub fn call_a_runner(&self, folder: &Utf8Path) -> bool {
        let known = super::tools::TOOLS.iter().filter(|tool| !tool.is_script()).flat_map(|tool| tool.calls);
        !self.calls(folder, &known.copied().chain(RUNNERS).collect::<Vec<_>>()).is_empty()
    }

    /// Whether they run all of a tool's suite, which has the files `tests`.
    pub fn run_all_of(&self, folder: &Utf8Path, tool: &Tool, tests: &[&Utf8PathBuf]) -> bool {
        let mut calls = self.calls(folder, &[tool.calls, &[tool.name]].concat());
        calls.retain(|call| !words(call).any(|word| tool.narrowing.split(' ').any(|known| known == word)));
        let mut named = Vec::new();
        for call in &calls {
            let holds_tests = |path: &Utf8PathBuf| tests.iter().any(|test| paths::is_within(test, path));
            let paths = call.split_whitespace().flat_map(|word| spelled_paths(folder, word));
            let paths: Vec<_> = paths.filter(holds_tests).collect();
            if paths.is_empty() {
                return true;
            }
            named.extend(paths);
        }
        !calls.is_empty() && tests.iter().all(|test| named.iter().any(|path| paths::is_within(test, path)))
    }

    /// The commands, also in a shell script that one names, that have all the words of one of `calls`.
    fn calls(&self, folder: &Utf8Path, calls: &[&str]) -> Vec<String> {
        let here = || self.lines.iter().filter(|line| !leaves(line));
        let named = here()
            .flat_map(|line| line.split_whitespace())
            .filter_map(|word| read_config(&folder.join(word)));
        let scripts: Vec<_> =
            named.filter(|text| text.lines().next().is_some_and(|line| line.ends_with("sh"))).collect();
        let in_scripts =
            scripts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().starts_with('#'));
        let commands =
            here().map(String::as_str).chain(in_scripts).flat_map(|line| line.split(['&', '|', ';']));
        let commands =
            commands.filter(|command| !words(command).any(|word| matches!(word, "echo" | "install")));
        let is_call = |command: &&str| {
            let has = |wanted| words(command).any(|word| word.rsplit('/').next() == Some(wanted));
            calls.iter().any(|call| call.split(' ').all(has))
        };
        commands.filter(is_call).map(str::to_owned).collect()
    }
}

/// What a runner's argument may name: `./cmd/...`, `tests/test_a.py::one` or `tests.test_a`.
fn spelled_paths(folder: &Utf8Path, word: &str) -> Vec<Utf8PathBuf> {
    let word = word.trim_matches(['"', '\'']).trim_end_matches("...");
    let word = word.split("::").next().unwrap_or(word);
    let mut names = vec![word.to_owned()];
    if !word.contains('/') && !word.starts_with('.') {
        names.extend([word.replace('.', "/"), word.replace('.', "/") + ".py"]);
    }
    names.iter().filter(|name| !name.is_empty()).map(|name| paths::normalize(&folder.join(name))).collect()
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "\"'`;&|<>(){}=$@".contains(c)).filter(|word| !word.is_empty())
}

fn leaves(line: &str) -> bool {
    words(line).any(|word| ELSEWHERE.contains(&word))
}

/// The targets of a rule, and what follows them.
fn rule(line: &str) -> Option<(&str, &str)> {
    let (left, right) = line.split_once(':')?;
    let right = right.trim_start_matches(':');
    (!left.starts_with('\t') && !left.contains('=') && !right.starts_with('=')).then_some((left, right))
}

/// With the values of the variables that it uses, and of those that they use.
fn expanded(line: &str, lines: &[&str]) -> String {
    let fill = |line: String, (name, value): (&str, &str)| {
        let name = name.trim_end_matches([':', '?', '+', ' ']).trim_start_matches("export ");
        line.replacen(&format!("$({name})"), value.trim(), 1).replacen(
            &format!("${{{name}}}"),
            value.trim(),
            1,
        )
    };
    let variables = lines.iter().rev().filter(|_| line.contains('$')).filter_map(|line| line.split_once('='));
    variables.fold(line.to_owned(), fill)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_status_is_told_from_an_ignored_chore() {
        for (recipe, expected) in [
            ("./unit || true", true),
            ("./unit 2>&1 | tee log", true),
            ("./unit; exit 0", true),
            ("rm -f log && ./unit || echo failed", true),
            ("set -o pipefail; ./unit | tee log", false),
            ("rm log || true\n\t./unit", false),
            ("./unit || { echo failed; exit 1; }", false),
            ("./unit && echo done", false),
        ] {
            let commands = Commands::of_target(&format!("test:\n\t{recipe}"), "test").unwrap();
            assert_eq!(commands.hide_status(), expected, "{recipe}");
        }
    }
}
