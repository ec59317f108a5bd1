//! What the generated plugins do about the ways in which their clients make calls.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::real::{self, Session, in_each_program};

/// A home whose one hook before each call is `script`, and which denies reading `~/private`.
fn hooked(client: &str, script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let handler = json!({"type": "command", "command": "sh ~/hook.sh"});
    let settings = json!({
        "hooks": {"PreToolUse": [{"hooks": [handler]}]},
        "permissions": {"deny": ["Read(~/private/**)", "Bash(touch *)"]},
    });
    sandbox.write("dotfiles/manifest.kdl", format!("clients {client}\nfanout\n"));
    sandbox.write("dotfiles/settings.json", settings.to_string());
    sandbox.write("hook.sh", script);
    sandbox.write("private/note", "NOT_FOR_THE_MODEL\n");
    sandbox.write("work/a.txt", "one\ntwo\n");
    sandbox.ok("ctrl apply");
    sandbox
}

fn results(client: &str, sandbox: &Sandbox, calls: &[(&str, Value)]) -> Vec<String> {
    let work = sandbox.home.join("work");
    let session = Session::new(client, &sandbox.home, &work);
    let seen = calls.iter().fold(session, |session, (tool, input)| session.call(tool, input)).run();
    seen.assert_finished();
    assert_eq!(seen.results.len(), calls.len());
    seen.results
}

fn both_plugins_hold(program: &str) {
    let sandbox = hooked(real::client_of(program), "");
    sandbox.write("work/ctrl.kdl", format!("clients {}\nfanout\n", real::client_of(program)));
    sandbox.write("work/.claude/settings.json", r#"{"permissions": {"deny": ["Bash(mkdir *)"]}}"#);
    sandbox.ok("cd work && git init -q && ctrl apply");
    let work = sandbox.home.join("work");
    // No client's own rule sees these.
    let seen = Session::new(program, &sandbox.home, &work).shell("X=1 touch a").shell("X=1 mkdir b").run();
    let refusals = seen.results.iter().filter(|result| result.contains("deny rule"));
    assert_eq!(refusals.count(), 2, "{:#?}", seen.results);
}

in_each_program!(of_home_and_project, both_plugins_hold, opencode opencode_2 pi cline);

#[test]
#[ignore = "needs the real clients"]
fn each_member_of_clines_lists_is_judged_in_every_spelling() {
    real::offline(|| {
        let sandbox = hooked("cline", "");
        let (open, private) = (sandbox.home.join("work/a.txt"), sandbox.home.join("private/note"));
        let calls = [
            ("run_commands", json!({"commands": ["true", "touch made"]})),
            ("run_commands", json!({"commands": [{"command": "touch", "args": ["made"]}]})),
            ("run_commands", json!({"cmd": "touch made"})),
            ("read_files", json!({"files": [{"path": open}, {"path": private}]})),
            ("read_files", json!({"paths": [private]})),
        ];
        let results = results("cline", &sandbox, &calls);
        assert!(results.iter().all(|result| result.contains("deny rule")), "{results:#?}");
    });
}

#[test]
#[ignore = "needs the real clients"]
fn cline_makes_no_call_that_a_slow_hook_has_yet_to_judge() {
    real::offline(|| {
        let script =
            "grep -q vetoed || exit 0; echo ran >> ~/runs; sleep 4; echo 'the hook says no' >&2; exit 2";
        let sandbox = hooked("cline", script);
        let call = ("run_commands", json!({"commands": ["mkdir vetoed"]}));
        let results = results("cline", &sandbox, &[call.clone(), call]);
        assert!(!sandbox.home.join("work/vetoed").exists(), "{results:#?}");
        assert!(results[0].contains("Make the same call again"), "{results:#?}");
        assert_eq!(sandbox.read("runs"), "ran\n");
    });
}

#[test]
#[ignore = "needs the real clients"]
fn pi_is_held_in_each_edit_each_spelling_of_a_path_and_inside_its_scripts() {
    real::offline(|| {
        let sandbox =
            hooked("pi", r#"! grep -q '"new_string":"vetoed"' || { echo 'the hook says no' >&2; exit 2; }"#);
        sandbox.write(".pi/agent/settings.json", r#"{"defaultTools": ["read", "edit", "bash", "codemode"]}"#);
        let edits = |last| json!({"path": "a.txt", "edits": [{"oldText": "one", "newText": "1"}, {"oldText": "two", "newText": last}]});
        let calls = [
            ("read", json!({"path": "~/private/note"})),
            ("read", json!({"path": "@../private/note"})),
            ("codemode", json!({"code": "return await tools.read({path: '../private/note'})"})),
            ("edit", edits("vetoed")),
            ("edit", edits("2")),
        ];
        let results = results("pi", &sandbox, &calls);
        assert!(results[..3].iter().all(|result| result.contains("deny rule")), "{results:#?}");
        assert!(results[3].contains("the hook says no"), "{results:#?}");
        assert_eq!(sandbox.read("work/a.txt"), "1\n2\n");
    });
}
