//! The command reference in docs/commands.md, as Markdown.

use std::collections::BTreeMap;

use clap::{Arg, Command};

use super::{built, examples, groups, walk};

/// A flag that this many commands share is described once.
const SHARED_BY: usize = 5;

pub(super) fn of(program: Command) -> String {
    let program = built(program);
    let examples = examples::of_program(&program);
    let mut uses = BTreeMap::<String, usize>::new();
    for (_, command) in walk(&program, Vec::new()) {
        own_arguments(&program, command).for_each(|argument| *uses.entry(row(argument)).or_default() += 1);
    }
    uses.retain(|_, count| *count >= SHARED_BY);

    let name = program.get_name();
    let global = program.get_arguments().filter(|argument| argument.is_global_set()).map(row);
    let mut text = format!("\n## {name}: flags\n\nEvery command takes these.\n{}", table(global));
    if !uses.is_empty() {
        text += &format!("\nMany take these.\n{}", table(uses.keys().cloned()));
    }
    for (heading, commands) in groups::of(&program) {
        text += &format!("\n## {name}: {}\n", heading.to_lowercase());
        for (path, command) in commands.iter().flat_map(|top| walk(top, vec![top.get_name().to_owned()])) {
            let (shared, own): (Vec<_>, Vec<_>) =
                own_arguments(&program, command).partition(|argument| uses.contains_key(&row(argument)));
            text += &format!("\n### `{name} {}`\n\n{}\n", path.join(" "), introduction(command, &shared));
            text += &table(own.into_iter().map(row));
            let lines = examples.iter().filter(|example| example.path == path);
            let lines: String = lines.map(|example| format!("{}\n", example.line)).collect();
            if !lines.is_empty() {
                text += &format!("\n```sh\n{lines}```\n");
            }
        }
    }
    text
}

fn own_arguments<'a>(program: &'a Command, command: &'a Command) -> impl Iterator<Item = &'a Arg> {
    let is_inherited = |argument: &Arg| {
        let is_from_above = !command.has_subcommands() || program.get_arguments().any(|top| top == argument);
        argument.get_id() == "help" || argument.is_global_set() && is_from_above
    };
    command.get_arguments().filter(move |argument| !argument.is_hide_set() && !is_inherited(argument))
}

fn introduction(command: &Command, shared: &[&Arg]) -> String {
    let about = command.get_long_about().or(command.get_about()).map(ToString::to_string).unwrap_or_default();
    let flags = shared.iter().filter_map(|argument| Some(format!("--{}", argument.get_long()?)));
    let (aliases, flags) = (list(command.get_visible_aliases()), list(flags));
    let sentences = about.split("\n\n").map(|paragraph| format!("{}.", paragraph.trim_end_matches('.')));
    let mut text = sentences.collect::<Vec<_>>().join(" ");
    if !aliases.is_empty() {
        text += &format!(" Also called {aliases}.");
    }
    if !flags.is_empty() {
        text += &format!("\nIt takes {flags}.");
    }
    text
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let values = list(values.iter().filter(|value| !value.is_hide_set()).map(|value| value.get_name()));
        let default = list(argument.get_default_values().iter().map(|value| value.display()));
        for (label, values) in [("one of", values), ("default", default)] {
            if !values.is_empty() {
                meaning += &format!(" [{label}: {values}]");
            }
        }
    }
    let separator = if argument.is_last_set() { "-- " } else { "" };
    format!("| {short}`{separator}{argument}` | {} |\n", meaning.replace('|', "\\|"))
}

fn list(items: impl Iterator<Item = impl std::fmt::Display>) -> String {
    items.map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ")
}

fn table(rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}
