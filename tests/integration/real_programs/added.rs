//! An added plugin in the real clients.
#![cfg(target_os = "linux")]

use std::path::Path;

use crate::support::real::{self, Session, in_each_program, succeed};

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
    ("bin/kit-tool", "#!/bin/sh\nwc -w < \"$(dirname \"$0\")/../start.md\" | sed 's/^ */words: /'\n"),
    ("output-styles/terse.md", "---\nname: Terse\nforce-for-plugin: true\n---\nAnswer in one word.\n"),
    (".lsp.json", r#"{"x": {"command": "cat", "extensionToLanguage": {".x": "x"}}}"#),
    ("start.md", "Begin with kit:welcome-guests."),
    ("skills/welcome-guests/SKILL.md", "---\nname: welcome-guests\ndescription: Greets.\n---\nGreet.\n"),
];

/// Runs shell in a home for which `https://example.com/kit.git` is the plugin.
fn with_plugin(home: &Path, folder: &Path, script: &str) {
    real::write(&home.join("hub/kit.git"), PLUGIN);
    real::write(folder, &[("README.md", "")]);
    let publish = "git config --global url.\"$HOME/hub/\".insteadOf https://example.com/
        (cd ~/hub/kit.git; chmod +x bin/*; git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm one)";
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
fn claude_gets_the_programs_styles_and_language_servers_of_a_plugin() {
    real::offline(|| {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let (home, project) = (top.path().join("my home"), top.path().join("project"));
        with_plugin(&home, &project, "ctrl add https://example.com/kit.git; ctrl trust; ctrl apply");
        let seen = Session::new("claude", &home, &project).shell("kit-tool").run();
        seen.assert_finished();
        assert!(seen.opening().contains("Answer in one word."));
        assert!(seen.results[0].contains("words: 3"), "{:?}", seen.results);
        let details =
            succeed(real::command("claude", &home, &project).args(["plugin", "details", "kit@skills-dir"]));
        assert!(details.contains("LSP servers (1)"), "{details}");
    });
}

/// A client with no `listing` in its file must cut nothing of a far longer list.
fn budget_foretells_how_many_descriptions_are_cut(program: &str) {
    let client = real::client_of(program);
    let (skills, long) = if ["claude", "codex", "copilot"].contains(&client) { (120, 38) } else { (400, 70) };
    let top = tempfile::tempdir().expect("there is a temp folder");
    let (home, project) = (top.path().join("home"), top.path().join("project"));
    for number in 0..skills {
        let description =
            format!("{}END-OF-IT", "For a chore. ".repeat(if number % 2 == 0 { 3 } else { long }));
        let text = format!("---\nname: job-{number:03}\ndescription: {description}\n---\nDo it.\n");
        real::write(&project, &[(&format!(".claude/skills/job-{number:03}/SKILL.md"), &text)]);
    }
    real::write(&project, &[(".codex/config.toml", "[features]\nomit_skill_descriptions = false\n")]);
    with_plugin(
        &home,
        &project,
        &format!("git init -q; echo 'clients {client}; fanout' > ctrl.kdl; ctrl apply"),
    );
    let budget = succeed(real::command("ctrl", &home, &project).args(["budget", "--json"]));
    let budget: serde_json::Value = budget.parse().expect("it prints JSON");
    let listing = &budget["clients"][0]["listing"];
    let is_bare = listing["shows_descriptions"] == false;
    let foretold = if is_bare { skills } else { listing["cut"].as_array().map_or(0, Vec::len) };
    let opening = Session::new(program, &home, &project).run().opening();
    assert!(
        (0..skills).all(|number| opening.contains(&format!("job-{number:03}"))),
        "{program} left one out"
    );
    let cut = skills - opening.matches("END-OF-IT").count();
    assert!(foretold.abs_diff(cut) <= cut / 10, "{program} cut {cut}, and not {foretold}");
}

in_each_program!(of_a_long_list, budget_foretells_how_many_descriptions_are_cut);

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
