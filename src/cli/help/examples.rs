//! Finds each command's examples in `examples.txt`.

use clap::Command;

const TABLE: &str = include_str!("examples.txt");
/// The most examples on a help page. More are no longer read at a glance.
const MOST_SHOWN: usize = 6;

pub(super) struct Example {
    pub line: &'static str,
    /// The names of the command that it runs, without the program's.
    pub path: Vec<String>,
}

/// The words with which a line of shell runs `program`, that name first.
pub(super) fn words(line: &str, program: &str) -> Option<Vec<String>> {
    let call = line.split(['|', '&', '<', '>', '(', ')']).filter_map(shlex::split);
    call.map(|words| words.into_iter().skip_while(|word| word.contains('=')).collect::<Vec<_>>())
        .find(|words| words.first().is_some_and(|first| first == program))
}

pub(super) fn lines() -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub(super) fn of_program(program: &Command) -> Vec<Example> {
    let example = |line| {
        let mut command = program;
        let words = words(line, program.get_name())?;
        let path = words.iter().skip(1).map_while(|word| {
            command = command.find_subcommand(word)?;
            Some(command.get_name().to_owned())
        });
        Some(Example { line, path: path.collect() })
    };
    lines().filter_map(example).collect()
}

/// A command's own examples, and then the first of each subcommand.
pub(super) fn shown(examples: &[Example], path: &[String]) -> Vec<&'static str> {
    let own = examples.iter().filter(|example| example.path == path);
    let mut seen = std::collections::BTreeSet::new();
    let inner = examples.iter().filter(|example| {
        example.path.strip_prefix(path).and_then(<[_]>::first).is_some_and(|name| seen.insert(name))
    });
    own.chain(inner).take(MOST_SHOWN).map(|example| example.line).collect()
}
