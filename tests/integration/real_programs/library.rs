//! The shipped library in the real clients.
#![cfg(target_os = "linux")]

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::real;
use crate::support::real::{Session, succeed};

struct Machine {
    _top: tempfile::TempDir,
    home: PathBuf,
    project: PathBuf,
}

impl Machine {
    /// A home with a copy of the repository's manifest and modules as its dotfiles.
    fn new() -> Self {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let (home, project) = (top.path().join("home"), top.path().join("project"));
        real::write(&project, &[("README.md", "")]);
        std::fs::create_dir_all(home.join("dotfiles")).expect("the temp folder is writable");
        let machine = Self { _top: top, home, project };
        let shipped =
            ["manifest.kdl", "modules"].map(|name| format!("{}/{name}", env!("CARGO_MANIFEST_DIR")));
        succeed(machine.command("cp").arg("-R").args(shipped).arg(machine.home.join("dotfiles")));
        machine
    }

    fn command(&self, program: &str) -> Command {
        let mut command = real::command(program, &self.home, &self.project);
        command.env("XDG_CACHE_HOME", real::cache());
        command
    }

    fn ctrl(&self, args: &[&str]) -> Value {
        serde_json::from_str(&succeed(self.command("ctrl").arg("--json").args(args))).expect("it prints JSON")
    }

    fn skills(&self) -> Vec<String> {
        let listed = self.ctrl(&["list", "--kind", "skill"]);
        let skills: Vec<_> =
            members(&listed["items"]).filter_map(|item| Some(item["name"].as_str()?.to_owned())).collect();
        assert!(skills.contains(&"tdd".to_owned()), "{listed}");
        skills
    }
}

fn members(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().expect("it is a list").iter()
}

#[test]
#[ignore = "needs the real clients"]
fn every_skill_arrives_once_in_every_client() {
    real::offline(|| {
        let machine = Machine::new();
        machine.ctrl(&["apply"]);
        let (probed, skills) = (machine.ctrl(&["probe", "--timeout=240"]), machine.skills());
        assert_eq!(members(&probed["clients"]).count(), 5);
        for client in members(&probed["clients"]) {
            for skill in &skills {
                let item =
                    members(&client["items"]).find(|item| item["kind"] == "skill" && item["name"] == **skill);
                assert!(item.is_some_and(|item| item["arrival"] == "once"), "{skill} in {client}");
            }
        }
    });
}

/// Claude Code has commands and skills of its own under these names.
#[test]
#[ignore = "needs the real clients"]
fn claude_runs_our_commands_and_not_its_namesakes() {
    real::offline(|| {
        let machine = Machine::new();
        machine.ctrl(&["apply"]);
        let expected = [
            ("/plan carts", "To plan: carts"),
            ("/review carts", "To review: carts"),
            ("/code-review", "Settle what is under review"),
            ("/security-review", "Never probe a live system"),
        ];
        for (prompt, text) in expected {
            let seen = Session::new("claude", &machine.home, &machine.project).prompt(prompt).run();
            seen.assert_finished();
            assert!(seen.opening().contains(text), "{prompt}");
        }
    });
}

#[test]
#[ignore = "needs the real clients"]
fn claude_validates_installs_and_loads_the_exported_plugin() {
    real::offline(|| {
        let machine = Machine::new();
        let folder = machine.home.join("kit");
        let plugin = folder.to_str().expect("the path is UTF-8");
        machine.ctrl(&["export", "plugin", plugin]);
        let claude = |args: &[&str]| succeed(machine.command("claude").arg("plugin").args(args));
        for manifest in ["plugin.json", "marketplace.json"] {
            let verdict = claude(&["validate", &format!("{plugin}/.claude-plugin/{manifest}")]);
            assert!(verdict.trim_end().ends_with("Validation passed"), "{verdict}");
        }
        claude(&["marketplace", "add", plugin]);
        claude(&["install", "kit@kit"]);

        let seen = Session::new("claude", &machine.home, &machine.project).run();
        seen.assert_finished();
        let opening = seen.opening();
        assert!(opening.contains("Every changed line should trace back"));
        for name in machine.skills().iter().map(String::as_str).chain(["researcher"]) {
            assert!(opening.contains(&format!("kit:{name}")), "{name}");
        }
    });
}
