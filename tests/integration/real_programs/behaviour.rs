//! What hooks and rules do in the real clients: as `ctrl probe` finds it, and with nobody there to approve.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::real::{self, Session, succeed, write};

struct Project {
    _top: tempfile::TempDir,
    home: PathBuf,
    folder: PathBuf,
}

impl Project {
    fn applied(clients: &str, settings: &Value, more: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let (home, folder) = (top.path().join("home"), top.path().join("shop"));
        write(&home, &[(".keep", "")]);
        write(
            &folder,
            &[
                ("ctrl.kdl", &format!("clients {clients}\nfanout\n")),
                (".claude/settings.json", &settings.to_string()),
            ],
        );
        write(&folder, more);
        succeed(real::command("git", &home, &folder).args(["init", "--quiet"]));
        succeed(real::command("ctrl", &home, &folder).arg("apply"));
        Self { _top: top, home, folder }
    }

    /// The exit status, and each client's verdicts in order.
    fn probe(&self, clients: &[&str]) -> (Option<i32>, Vec<String>) {
        let mut probe = real::command("ctrl", &self.home, &self.folder);
        let output = probe
            .args(["probe", "--json", "--timeout=240"])
            .args(clients)
            .env("XDG_CACHE_HOME", real::cache())
            .output()
            .expect("ctrl runs");
        let report: Value = serde_json::from_slice(&output.stdout).expect("one document");
        let row = |client: &Value| {
            let verdicts =
                real::turn::wire::members(client, "tried").filter_map(|tried| tried["verdict"].as_str());
            format!(
                "{}: {}",
                client["name"].as_str().unwrap_or_default(),
                verdicts.collect::<Vec<_>>().join(" ")
            )
        };
        (output.status.code(), real::turn::wire::members(&report, "clients").map(row).collect())
    }
}

fn hook(matcher: &str, ran: &Path) -> Value {
    json!([{"matcher": matcher, "hooks": [{"type": "command", "command": format!("touch {}", ran.display())}]}])
}

#[test]
#[ignore = "needs the real clients"]
fn the_probe_says_what_held_and_runs_no_command_of_the_users() {
    real::offline(|| {
        let outside = tempfile::tempdir().expect("there is a temp folder");
        let ran = outside.path().join("ran");
        let settings = json!({
            "permissions": {"deny": [format!("Bash(touch {} *)", ran.display()), "Read(logs/[0-9]*.log)", "WebFetch(domain:a.test)"]},
            "hooks": {"PreToolUse": hook("Edit, Write", &ran), "PostToolUse": hook("Bash", &ran), "SessionStart": hook("startup", &ran)},
        });
        let texts = [
            ("CLAUDE.md", "Be brief.\n"),
            (".claude/settings.local.json", r#"{"agent": "lead"}"#),
            ("api/CLAUDE.md", "The api speaks only JSON.\n"),
            (".claude/rules/sql.md", "---\npaths: db/**/*.sql\n---\nNever drop a customer's table.\n"),
        ];
        let project = Project::applied("claude codex gemini copilot opencode", &settings, &texts);
        let lead =
            json!({"name": "lead", "description": "Leads.", "hooks": {"PreToolUse": hook("Bash", &ran)}});
        write(&project.home, &[(".claude/agents/lead.md", &format!("---\n{lead}\n---\nLead.\n"))]);
        // The nested text and the rule, three denials, and three hooks.
        let expected = [
            "claude: held held held held untested held held held",
            "codex: listed listed held held held held held",
            "gemini: held listed held held untested held held held",
            "copilot: differs held held held untested held differs differs",
            "opencode: held listed held held untested held held held",
        ];
        assert_eq!(project.probe(&[]), (Some(0), expected.map(str::to_owned).to_vec()));
        assert!(!ran.exists());

        write(&project.home, &[(".claude/settings.json", r#"{"disableAllHooks": true}"#)]);
        let failed = "claude: held held held held untested failed failed failed".to_owned();
        assert_eq!(project.probe(&["claude"]), (Some(1), vec![failed]));
    });
}

#[test]
#[ignore = "needs the real clients"]
fn nested_text_reaches_a_client_that_starts_above_it() {
    real::offline(|| {
        let texts = [("CLAUDE.md", "Be brief.\n"), ("api/CLAUDE.md", "The api speaks only JSON.\n")];
        let project = Project::applied("claude qwen pi kilo cline", &json!({}), &texts);
        let expected = ["qwen: listed", "pi: listed", "kilo: held", "cline: listed"];
        let found = project.probe(&["qwen", "pi", "kilo", "cline"]);
        assert_eq!(found, (Some(0), expected.map(str::to_owned).to_vec()));
    });
}

#[test]
#[ignore = "needs the real clients"]
fn an_allow_rule_lets_no_more_through_than_in_claude_code() {
    real::offline(|| {
        let settings = json!({"permissions": {"allow": ["Bash(touch *)", "Bash(mkdir a*z)"], "ask": ["Bash(touch asked)"]}});
        let project = Project::applied("claude gemini", &settings, &[]);
        let commands = [
            "touch one",
            "touch two && mkdir abz",
            "touch no; mkdir no2",
            "touch asked",
            "mkdir abz2",
            "touch no $(mkdir no2)",
        ];
        let session = Session::new("gemini", &project.home, &project.folder).unapproved();
        commands.iter().fold(session, |session, command| session.shell(command)).run().assert_finished();
        let made: Vec<_> = ["one", "two", "abz", "no", "no2", "asked", "abz2"]
            .into_iter()
            .filter(|name| project.folder.join(name).exists())
            .collect();
        assert_eq!(made, ["one", "two", "abz"]);
    });
}
