//! Help, completions and man pages, all made from a program's one definition, and only when asked for.

mod examples;
mod groups;
mod man;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use clap_complete::Shell;

use super::reply::{Outcome, Reply};
use examples::Example;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print the code that makes a shell complete these commands
    Completions {
        /// The shell that will evaluate it
        shell: Shell,
    },
    /// Write a man page for each command
    ManPages {
        /// The folder for the pages, which is created if need be
        #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        folder: PathBuf,
    },
}

pub(super) fn run(command: Command, mut program: clap::Command) -> Outcome {
    match command {
        Command::Completions { shell } => {
            let (name, mut script) = (program.get_name().to_owned(), Vec::new());
            clap_complete::generate(shell, &mut program, name, &mut script);
            let text = String::from_utf8_lossy(&script).into_owned();
            Ok(Reply::data(script).field("script", text))
        }
        Command::ManPages { folder } => {
            let files = man::write(program, &folder)?;
            let text = format!("Wrote {} man pages to {}.\n", files.len(), folder.display());
            Ok(Reply::report(text).field("files", files))
        }
    }
}

/// The program with examples on every command, and its commands in groups.
pub(super) fn dress(program: clap::Command) -> clap::Command {
    let examples = examples::of_program(&program);
    grouped(with_examples(program, &examples, &[]))
}

fn heading(command: &clap::Command, text: &str) -> String {
    let style = command.get_styles().get_header();
    format!("{style}{text}:{style:#}\n")
}

fn with_examples(command: clap::Command, examples: &[Example], path: &[String]) -> clap::Command {
    let lines: String = examples::shown(examples, path).iter().map(|line| format!("  {line}\n")).collect();
    let text = heading(&command, "Examples") + &lines;
    command.after_help(text).mut_subcommands(|inner| {
        let path = [path, &[inner.get_name().to_owned()]].concat();
        with_examples(inner, examples, &path)
    })
}

/// clap has one list of subcommands, so each group is rendered as if it were a program.
fn grouped(mut program: clap::Command) -> clap::Command {
    let groups = groups::of(&program);
    if groups.len() < 2 {
        return program;
    }
    let mut lists = String::new();
    for (title, commands) in groups {
        let ordered = commands.into_iter().enumerate().map(|(at, command)| command.clone().display_order(at));
        let group = clap::Command::new("").disable_help_subcommand(true).subcommands(ordered);
        let list = group.help_template("{subcommands}").render_help();
        lists += &format!("{}{}\n", heading(&program, title), list.ansi());
    }
    let usage = program.clone().render_usage();
    program = program.mut_subcommands(|command| command.hide(true));
    program.help_template(format!("{{about}}\n\n{}\n\n{lists}{{all-args}}{{after-help}}", usage.ansi()))
}

/// Each visible command of a built program with its path, a command before its subcommands.
fn walk(command: &clap::Command, path: Vec<String>) -> Vec<(Vec<String>, &clap::Command)> {
    let visible = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    let inner = visible.flat_map(|inner| walk(inner, [&path[..], &[inner.get_name().to_owned()]].concat()));
    [(path.clone(), command)].into_iter().chain(inner).collect()
}

/// The command tree with global flags and full names passed down, and without clap's own `help` command.
fn built(program: clap::Command) -> clap::Command {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    program
}
