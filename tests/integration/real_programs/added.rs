//! An added plugin in the real clients.
#![cfg(target_os = "linux")]

use std::path::Path;

use crate::support::real::{self, Session, in_each_program, succeed};

/// Those whose lists of skills have been measured.
const CLIENTS: [&str; 5] = ["claude", "codex", "gemini", "copilot", "opencode"];
const PLUGIN: &[(&str, &str)] = &[
    (".claude-plugin/plugin.json", r#"{"name": "kit"}"#),
    (
        ".claude-plugin/marketplace.json",
        r#"{"name": "shop", "owner": {"name": "x"}, "plugins": [{"name": "kit", "source": "./"}]}"#,
    ),
    (
        "hooks/hooks.json",
        r#"{"hooks": {"SessionStart": [{"matcher": "startup|clear", "hooks": [
            {"type": "command", "command": "sh \"${CLAUDE_PLUGIN_ROOT}/hooks/start.sh\""}]}]}}"#,
    ),
    (
        "hooks/start.sh",
        r#"printf '{"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "%s"}}' "$(cat "$CLAUDE_PLUGIN_ROOT/start.md")""#,
    ),
    ("start.md", "Begin with kit:welcome-guests."),
    ("skills/welcome-guests/SKILL.md", "---\nname: welcome-guests\ndescription: Greets.\n---\nGreet.\n"),
];

/// Runs shell in a home for which `https://example.com/kit.git` is the plugin.
fn with_plugin(home: &Path, folder: &Path, script: &str) {
    real::write(&home.join("hub/kit.git"), PLUGIN);
    real::write(folder, &[("README.md", "")]);
    let publish = "git config --global url.\"$HOME/hub/\".insteadOf https://example.com/
        (cd ~/hub/kit.git; git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm one)";
    let mut shell = real::command("sh", home, folder);
    succeed(shell.env("XDG_CACHE_HOME", home.join("cache")).args(["-ec", &format!("{publish}\n{script}")]));
}

#[track_caller]
fn assert_arrives_once(client: &str, home: &Path, folder: &Path) {
    let seen = Session::new(client, home, folder).run();
    seen.assert_finished();
    let opening = seen.opening();
    assert_eq!(opening.matches("Begin with welcome-guests.").count(), 1, "{client}");
    assert!(
        opening.matches("welcome-guests").count() > 1 && !opening.contains("kit:welcome-guests"),
        "{client}"
    );
}

fn skill_and_start_hook_arrive(program: &str) {
    let in_project = format!("git init -q; echo '{}' > ctrl.kdl", real::all_clients());
    for start in ["ctrl bootstrap", &in_project] {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let (home, project) = (top.path().join("my home"), top.path().join("project"));
        with_plugin(
            &home,
            &project,
            &format!("{start}; ctrl add https://example.com/kit.git; ctrl trust; ctrl apply"),
        );
        assert_arrives_once(program, &home, &project);
    }
}

in_each_program!(of_a_plugin, skill_and_start_hook_arrive);

#[test]
#[ignore = "needs the real clients"]
fn budget_foretells_how_many_descriptions_each_client_cuts() {
    const SKILLS: usize = 120;
    real::offline(|| {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let (home, project) = (top.path().join("home"), top.path().join("project"));
        for number in 0..SKILLS {
            let description =
                format!("{}END-OF-IT", "For a chore. ".repeat(if number % 2 == 0 { 3 } else { 38 }));
            let text = format!("---\nname: job-{number:03}\ndescription: {description}\n---\nDo it.\n");
            real::write(&project, &[(&format!(".claude/skills/job-{number:03}/SKILL.md"), &text)]);
        }
        real::write(&project, &[(".codex/config.toml", "[features]\nomit_skill_descriptions = false\n")]);
        with_plugin(
            &home,
            &project,
            &format!("git init -q; echo 'clients {}; fanout' > ctrl.kdl; ctrl apply", CLIENTS.join(" ")),
        );
        let budget = succeed(real::command("ctrl", &home, &project).args(["budget", "--json"]));
        let budget: serde_json::Value = budget.parse().expect("it prints JSON");
        for (at, client) in CLIENTS.into_iter().enumerate() {
            assert_eq!(budget["clients"][at]["name"], client);
            let foretold = budget["clients"][at]["listing"]["cut"].as_array().map_or(0, Vec::len);
            let cut =
                SKILLS - Session::new(client, &home, &project).run().opening().matches("END-OF-IT").count();
            assert!(foretold.abs_diff(cut) <= cut / 10, "{client} cut {cut}, and not {foretold}");
        }
    });
}

#[test]
#[ignore = "needs the real clients"]
fn an_adopted_plugin_loads_once_in_claude() {
    real::offline(|| {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let (home, project) = (top.path().join("home"), top.path().join("project"));
        let install =
            "claude plugin marketplace add https://example.com/kit.git; claude plugin install kit@shop";
        with_plugin(&home, &project, &format!("{install}; ctrl adopt"));
        assert_arrives_once("claude", &home, &project);
    });
}
