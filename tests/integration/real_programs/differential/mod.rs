//! Seeded setups in every real client, with Claude Code as the oracle. A difference must be one that the plan reports.
//!
//! `CTRL_TEST_SETUPS=0..300` chooses the seeds, `CTRL_TEST_CLIENTS` the clients, and `CTRL_TEST_LOG` a file for progress.

mod observe;
mod reported;
mod setup;

use std::io::Write as _;

use observe::{Fact, Facts, observe};
use serde_json::Value;
use setup::Setup;

use crate::support::real;

const ORACLE: &str = "claude";
const OTHERS: &str = "codex gemini copilot opencode";
const SAMPLE: &str = "0..3";

#[derive(Default, Debug)]
struct Tally {
    same: usize,
    reported: usize,
    silent: Vec<String>,
}

#[test]
#[ignore = "needs the real clients"]
fn no_client_differs_from_claude_code_in_silence() {
    real::offline(|| {
        let chosen = |name, usual: &str| std::env::var(name).unwrap_or_else(|_| usual.to_owned());
        let (seeds, others) = (chosen("CTRL_TEST_SETUPS", SAMPLE), chosen("CTRL_TEST_CLIENTS", OTHERS));
        let number = |text: &str| text.parse::<u64>().expect("a seed");
        let seeds = seeds.split(',').flat_map(|part| {
            part.split_once("..")
                .map_or_else(|| number(part)..number(part) + 1, |(first, end)| number(first)..number(end))
        });
        let mut silent = Vec::new();
        for seed in seeds {
            let tally = compare(seed, &others.split(' ').collect::<Vec<_>>());
            assert!(tally.same > 0 || !tally.silent.is_empty(), "nothing was compared for seed {seed}");
            if let Some(log) = std::env::var_os("CTRL_TEST_LOG") {
                let mut log =
                    fs_err::OpenOptions::new().append(true).create(true).open(log).expect("writable");
                let lines: String = tally.silent.iter().map(|line| format!("  {line}\n")).collect();
                let text = format!(
                    "seed {seed} same {} reported {} silent {}\n{lines}",
                    tally.same,
                    tally.reported,
                    tally.silent.len()
                );
                log.write_all(text.as_bytes()).expect("writable");
            }
            silent.extend(tally.silent);
        }
        assert!(silent.is_empty(), "{}", silent.join("\n"));
    });
}

fn compare(seed: u64, others: &[&str]) -> Tally {
    let (setup, scratch) = (Setup::drawn(seed), tempfile::tempdir().expect("a folder"));
    let (home, project) = (scratch.path().join("home"), scratch.path().join("work"));
    // Otherwise OpenCode copies the project at each step, and ends its turn at a question that nobody answers.
    real::write(
        &home,
        &[(
            ".config/opencode/opencode.json",
            r#"{"snapshot": false, "experimental": {"continue_loop_on_deny": true}}"#,
        )],
    );
    let clients: Vec<_> = [ORACLE].iter().chain(others).map(|program| real::client_of(program)).collect();
    setup.write(&home, &project, &clients);
    real::succeed(real::command("git", &home, &project).args(["init", "--quiet"]));
    let applied = real::succeed(real::command("ctrl", &home, &project).args(["apply", "--json"]));
    let applied: Value = serde_json::from_str(&applied).expect("JSON");

    let expected = observe(&setup, ORACLE, &home, &project);
    let mut tally = Tally::default();
    for client in others {
        let (facts, mut said) =
            (observe(&setup, client, &home, &project), remarks(&applied, real::client_of(client)));
        said.retain(|line| *client != "opencode-2" || !line.contains(reported::ONLY_IN_SECOND_VERSION));
        for (fact, found) in facts.iter().filter(|(fact, _)| is_comparable(&setup, &expected, &facts, **fact))
        {
            if *found == expected[fact] {
                tally.same += 1;
            } else if reported::is_reported(&setup, &said, *fact, found) {
                tally.reported += 1;
            } else {
                let about = describe(&setup, *fact);
                tally.silent.push(format!(
                    "{seed} {client} {:?} {fact:?}: `{found}`, not `{}`; {about}",
                    setup.layout, expected[fact]
                ));
            }
        }
    }
    tally
}

/// Of a call that was refused, only that is compared, and the reason of the one hook that refused it. Clients
/// differ in whether rules or hooks come first, and in whether they go on to the next hook.
fn is_comparable(setup: &Setup, expected: &Facts, found: &Facts, fact: Fact) -> bool {
    let is_done = |at: usize| expected.get(&Fact::Done(at)).is_some_and(|done| done == "true");
    let answers = |at: usize| {
        setup.hooks.iter().filter(move |hook| hook.event == "PreToolUse" && hook.action == Some(at)).count()
    };
    let is_tried = |at: usize| found.contains_key(&Fact::Done(at));
    expected.contains_key(&fact)
        && match fact {
            // Claude Code edits only what it has read.
            Fact::Done(at) if setup.actions[at].tool == "Edit" && !is_done(at) => {
                !setup.rules.iter().any(|(decision, rule)| *decision == "ask" && rule.starts_with("Read"))
            }
            Fact::Ran(_, Some(at)) => is_done(at),
            Fact::Heard(number) => setup.hooks[number].action.is_none_or(|at| {
                let is_refusal = ["exit-2", "deny", "block"].contains(&setup.hooks[number].answer)
                    && setup.hooks[number].event == "PreToolUse";
                is_tried(at)
                    && (is_done(at)
                        || (is_refusal
                            && answers(at) == 1
                            && setup.rules.iter().all(|(_, rule)| !may_cover(rule, setup.actions[at].tool))))
            }),
            _ => true,
        }
}

fn may_cover(rule: &str, tool: &str) -> bool {
    match tool {
        "Bash" => rule.contains('('),
        "mcp" => rule.starts_with("mcp"),
        _ => !rule.starts_with("Bash") && !rule.starts_with("mcp"),
    }
}

/// Each thing that the plan says about a client.
fn remarks(applied: &Value, client: &str) -> Vec<String> {
    let all = applied["diagnostics"].as_array().into_iter().flatten();
    let own = all.filter(|remark| {
        remark["message"].as_str().is_some_and(|text| text.starts_with(&format!("{client}:")))
    });
    let lines = |remark: &Value| match remark["details"].as_array().filter(|details| !details.is_empty()) {
        Some(details) => details.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        None => vec![remark["message"].as_str().unwrap_or_default().to_owned()],
    };
    own.flat_map(lines).collect()
}

fn describe(setup: &Setup, fact: Fact) -> String {
    let hook = |number: usize| format!("{} {}", setup.hooks[number].event, setup.hooks[number].group);
    let action = |at: usize| {
        let hooks: Vec<_> = (0..setup.hooks.len())
            .filter(|number| setup.hooks[*number].action == Some(at))
            .map(hook)
            .collect();
        format!(
            "{} {} under {:?} and {hooks:?}",
            setup.actions[at].tool, setup.actions[at].subject, setup.rules
        )
    };
    match fact {
        Fact::Done(at) => action(at),
        Fact::Ran(number, at) => format!("{} {}", hook(number), at.map(action).unwrap_or_default()),
        Fact::Heard(number) => hook(number),
        _ => format!("{:?}", setup.hooks.iter().map(|hook| (hook.event, hook.answer)).collect::<Vec<_>>()),
    }
}
