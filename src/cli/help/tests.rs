use clap::{Command, CommandFactory};

use super::{examples, groups, reference};

const MARKER: &str = "<!-- The rest is generated: INSTA_UPDATE=always cargo test --lib cli::help -->\n";

fn programs() -> [Command; 2] {
    [crate::cli::Cli::command(), crate::cli::shft::Cli::command()]
}

/// Hidden commands too.
fn paths(command: &Command) -> Vec<Vec<&str>> {
    let inner = command.get_subcommands().flat_map(paths);
    [vec![]].into_iter().chain(inner).map(|path| [vec![command.get_name()], path].concat()).collect()
}

#[test]
fn every_help_ends_in_examples_of_its_own_command() {
    for program in programs() {
        let mut dressed = super::dress(program.clone());
        for path in paths(&program) {
            let asked = dressed.try_get_matches_from_mut(path.iter().chain(&["--help"]));
            let help = asked.unwrap_err().to_string();
            let shown = help.split_once("\nExamples:\n").map_or("", |(_, shown)| shown);
            let name = path.join(" ");
            assert!(shown.contains(&name), "add an example of `{name}` to examples.txt:\n{help}");
        }
    }
}

#[test]
fn every_example_parses() {
    let mut programs = programs();
    for line in examples::lines() {
        let parsed = programs.iter_mut().find_map(|program| {
            Some(program.try_get_matches_from_mut(examples::words(line, program.get_name())?))
        });
        assert!(
            matches!(parsed, Some(Ok(_))),
            "{line}: {:?}",
            parsed.map(|parsed| parsed.unwrap_err().to_string())
        );
    }
}

#[test]
fn every_command_is_in_a_group_and_the_daily_dozen_come_first() {
    let program = crate::cli::Cli::command();
    assert!(
        groups::of(&program).iter().all(|(heading, _)| *heading != "Other"),
        "add the command to groups.rs"
    );
    let help = super::dress(program).term_width(0).render_help().to_string();
    let listed = help
        .lines()
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let daily = "init plan apply drift status list new add update sync doctor rollback";
    assert_eq!(listed.take(12).collect::<Vec<_>>().join(" "), daily);
    assert_eq!(help.matches("Show what apply would do").count(), 1, "{help}");
}

#[test]
fn the_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (written, found) = page.split_once(MARKER).unwrap();
    let current = programs().map(reference::of).concat();
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        return std::fs::write(path, [written, MARKER, &current].concat()).unwrap();
    }
    assert!(found == current, "docs/commands.md is stale. {MARKER}");
}

#[test]
fn commands_and_flags_have_one_spelling_but_for_check() {
    fn aliases(command: &Command) -> Vec<&str> {
        let of_flags = command.get_arguments().flat_map(|flag| flag.get_all_aliases().unwrap_or_default());
        command.get_all_aliases().chain(of_flags).chain(command.get_subcommands().flat_map(aliases)).collect()
    }
    let [ctrl, shft] = programs();
    assert_eq!([aliases(&ctrl), aliases(&shft)], [vec!["check"], vec![]]);
}
