//! The default guards together, against real files and checkouts.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::{check_with, objects};
use crate::base::machine::Machine;
use crate::engine::guard_rules::shipped;
use crate::hooks::{Event, Hook, Verdict, case};

struct Scene {
    machine: Machine,
    _folder: tempfile::TempDir,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home");
        std::fs::create_dir(&home).unwrap();
        let env = [("HOME".into(), home.clone().into()), ("PATH".into(), std::env::var_os("PATH").unwrap())];
        let mut machine = Machine::new(&home, &home, env, SystemTime::UNIX_EPOCH).unwrap();
        let built = machine.command("sh").args(["-c", include_str!("../cases/scene.sh")]).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        machine.cwd = machine.home.join("app");
        Self { machine, _folder: folder }
    }

    fn call(&self, tool: &str, input: Value) -> Verdict {
        let event = json!({"tool_name": tool, "tool_input": input}).to_string();
        Hook::named("guards").unwrap().run(&Event::parse(event.as_bytes(), &self.machine), &self.machine).1
    }

    fn shell(&self, command: &str) -> Verdict {
        self.call("Bash", json!({"command": command}))
    }
}

#[test]
fn accidents_are_stopped_and_everyday_work_passes() {
    let scene = Scene::new();
    check_with(include_str!("../cases/defaults.txt"), |command| scene.shell(command));
}

#[test]
fn what_a_person_could_want_is_asked_and_a_refusal_wins() {
    let scene = Scene::new();
    for command in
        ["git reset --hard", "rm -rf src", "terraform destroy", "cp .env.example .env", "dropdb shop"]
    {
        assert!(matches!(scene.shell(command), Verdict::Ask(_)), "{command}");
        let verdict = scene.shell(&format!("{command}; rm -rf ~"));
        assert!(
            matches!(&verdict, Verdict::Block(reason) if reason.contains("[delete-home]")),
            "{verdict:?}"
        );
    }
}

#[test]
fn advice_passes_the_guards_and_hands_over_no_other_secret() {
    let scene = Scene::new();
    let refused = [
        "cat .env",
        "cat ~/dotfiles/secrets/.env.secrets",
        "env",
        "echo $API_KEY",
        "git clean -fd",
        "git reset --hard",
    ];
    for command in refused {
        let (Verdict::Block(reason) | Verdict::Ask(reason)) = scene.shell(command) else {
            panic!("{command}")
        };
        let advice: Vec<_> = reason.split('`').skip(1).step_by(2).collect();
        assert!(!advice.is_empty(), "{reason}");
        for advice in advice {
            assert_eq!(scene.shell(&advice.replace("FILE", ".env")), Verdict::Pass, "{advice}");
            let hands_over = advice.contains("secrets run");
            assert!(
                !hands_over || (advice.contains("--only") && command.contains(".env.secrets")),
                "{advice}"
            );
        }
    }
}

#[test]
fn file_tools_are_judged_by_what_they_would_show_or_replace() {
    let scene = Scene::new();
    let patch =
        |header: &str| json!({"input": format!("*** Begin Patch\n*** {header} File: .env\n*** End Patch")});
    let cases = [
        (true, "Read", json!({"file_path": ".env"})),
        (true, "Read", json!({"file_path": ".env", "offset": 1, "limit": 1})),
        (false, "Read", json!({"file_path": ".env", "limit": 1})),
        (false, "Read", json!({"file_path": ".env.test"})),
        (true, "Grep", json!({"pattern": "API", "path": ".env"})),
        (true, "Grep", json!({"pattern": "API", "glob": ".env*"})),
        (true, "Grep", json!({"pattern": "API", "path": "../careless"})),
        (false, "Grep", json!({"pattern": "API"})),
        (false, "Grep", json!({"pattern": "^PORT", "path": ".env"})),
        (true, "Write", json!({"file_path": ".env", "content": ""})),
        (false, "Write", json!({"file_path": ".env.staging", "content": ""})),
        (false, "Edit", json!({"file_path": ".env", "old_string": "PORT=3000", "new_string": "PORT=1"})),
        (true, "apply_patch", patch("Delete")),
        (true, "apply_patch", patch("Add")),
        (false, "apply_patch", patch("Update")),
        // VS Code's tools.
        (true, "run_in_terminal", json!({"command": "git push --force"})),
        (false, "run_in_terminal", json!({"command": "git status"})),
        (true, "create_and_run_task", json!({"task": {"command": "rm", "args": ["-rf", ".git"]}})),
        (true, "read_file", json!({"filePath": ".env", "startLine": 1, "endLine": 40})),
        (false, "read_file", json!({"filePath": ".env", "startLine": 3, "endLine": 3})),
        (true, "grep_search", json!({"query": "api_key", "isRegexp": false, "includeIgnoredFiles": true})),
        (false, "grep_search", json!({"query": "api_key", "isRegexp": false})),
        (true, "create_file", json!({"filePath": ".env", "content": ""})),
    ];
    for (must_stop, tool, input) in cases {
        assert_eq!(objects(&scene.call(tool, input.clone())), Some(must_stop), "{tool} {input}");
    }
}

#[test]
fn where_git_cannot_answer_the_user_is_asked() {
    let scene = Scene::new();
    let harmless = ["rm -r docs", "git restore docs", "git clean -fd dist", "git branch -D topic"];
    assert!(harmless.iter().all(|command| scene.shell(command) == Verdict::Pass));
    std::fs::write(scene.machine.cwd.join(".git/config"), "[broken").unwrap();
    assert!(harmless.iter().all(|command| matches!(scene.shell(command), Verdict::Ask(_))));
}

#[test]
fn every_condition_in_the_tables_exists() {
    for row in shipped() {
        assert!(row.clauses("when").all(|name| case::condition(name).is_some()), "{row:?}");
    }
}
