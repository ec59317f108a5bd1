//! What a project's own entry points run: Make targets, just recipes and the scripts of `package.json`.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::signs::{read_config, read_value};
use crate::syntax::document::Format;

/// Commands that check nothing.
const IDLE: [&str; 5] = ["", "echo", "printf", "true", ":"];
/// Words with which a command leaves its folder, and so is about another component.
const ELSEWHERE: [&str; 6] = ["cd", "-C", "--prefix", "--dir", "--cwd", "--manifest-path"];

/// The commands of an entry point, with those of what it depends on or calls.
pub(super) struct Commands(Vec<String>);

impl Commands {
    /// `None` if `files`, which are Makefiles or justfiles, have no such target.
    pub fn of_target(folder: &Utf8Path, files: &str, name: &str) -> Option<Self> {
        let text = files.split(' ').find_map(|file| read_config(&folder.join(file)))?.replace("\\\n", " ");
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
        Some(Self(commands))
    }

    /// `None` if `package.json` has no such script.
    pub fn of_script(folder: &Utf8Path, name: &str) -> Option<Self> {
        let package = read_value(&folder.join("package.json"), Format::Json)?;
        let script = |name: &str| package["scripts"][name].as_str().map(str::to_owned);
        let own = script(name)?;
        let others =
            [format!("pre{name}"), format!("post{name}")].into_iter().chain(words(&own).map(str::to_owned));
        Some(Self(others.filter_map(|other| script(&other)).chain([own.clone()]).collect()))
    }

    /// Whether it is a placeholder, such as `echo "no tests yet"` or the script that `npm init` writes.
    pub fn are_idle(&self) -> bool {
        let is_idle = |command: &str| {
            command.trim() == "exit 0"
                || IDLE.contains(&command.split_whitespace().next().unwrap_or_default())
        };
        let does_nothing =
            |line: &String| !line.contains(['`', '$', '>']) && line.split(['&', '|', ';', '\n']).all(is_idle);
        self.0.iter().all(|line| line.contains("no test specified") || does_nothing(line))
    }

    /// Whether a command, or a line of a shell script that one names, has all the words of one of `calls`.
    pub fn include(&self, folder: &Utf8Path, calls: &[&str]) -> bool {
        let here = || self.0.iter().filter(|line| !leaves(line));
        let named = here()
            .flat_map(|line| line.split_whitespace())
            .filter_map(|word| read_config(&folder.join(word)));
        let scripts: Vec<_> =
            named.filter(|text| text.lines().next().is_some_and(|line| line.ends_with("sh"))).collect();
        let in_scripts =
            scripts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().starts_with('#'));
        let commands =
            here().map(String::as_str).chain(in_scripts).flat_map(|line| line.split(['&', '|', ';']));
        let mut commands =
            commands.filter(|command| !words(command).any(|word| matches!(word, "echo" | "install")));
        commands.any(|command| {
            let has = |wanted| words(command).any(|word| word.rsplit('/').next() == Some(wanted));
            calls.iter().any(|call| call.split(' ').all(has))
        })
    }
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
