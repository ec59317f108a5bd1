//! `ctrl probe` with the real clients.
#![cfg(target_os = "linux")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::real;
use crate::support::real::{in_each_program, succeed, write};

const ALL: [&str; 5] = ["claude", "codex", "gemini", "copilot", "opencode"];
const SKILL: &str = "---\nname: tidy\ndescription: Tidies up\n---\nTidy up.\n";
const INSTRUCTIONS: &str = "# Shop\n\nPrices are whole cents. See @docs/design.md for carts.\n";

/// A home with one checkout in it, as on a real machine.
struct Machine {
    _top: tempfile::TempDir,
    home: PathBuf,
    checkout: PathBuf,
    /// The folder that comes first on PATH.
    programs: PathBuf,
}

impl Machine {
    /// Applies a manifest, for these clients, beside instructions, an import, a rule, a skill and `more`.
    fn applied(manifest: &str, clients: &[&str], more: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let (home, checkout) = (top.path().join("home"), top.path().join("home/work/shop"));
        let (items, fanout) =
            if manifest == "ctrl.kdl" { (".claude", "fanout") } else { (".", "fanout from=\".\"") };
        let text = format!("clients {}\n{fanout}\n", clients.join(" "));
        write(
            &checkout,
            &[(manifest, &text), ("CLAUDE.md", INSTRUCTIONS), ("docs/design.md", "Carts expire.\n")],
        );
        write(
            &checkout.join(items),
            &[("rules/tone.md", "Errors name a way out.\n"), ("skills/tidy/SKILL.md", SKILL)],
        );
        write(&checkout, more);
        let machine = Self { _top: top, home, checkout, programs: real::folder_of(ALL[0]) };
        succeed(machine.command("git").args(["init", "--quiet"]));
        succeed(machine.command("ctrl").arg("apply"));
        machine
    }

    fn command(&self, program: &str) -> Command {
        let mut command = real::command(program, &self.home, &self.checkout);
        let search = std::iter::once(self.programs.clone())
            .chain(std::env::split_paths(&real::path()).collect::<Vec<_>>());
        command
            .env("PATH", std::env::join_paths(search).expect("a PATH"))
            .env("XDG_CACHE_HOME", real::cache());
        command
    }

    /// The exit status and the document. The probe must leave every file as it was.
    fn probe(&self, args: &[&str]) -> (Option<i32>, Value) {
        let before = self.files();
        let output = self.command("ctrl").args(["probe", "--json", "--timeout=240"]).args(args).output();
        let output = output.expect("ctrl runs");
        assert_eq!(self.files(), before);
        (output.status.code(), serde_json::from_slice(&output.stdout).expect("stdout is one document"))
    }

    fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let entries = walkdir::WalkDir::new(&self.home).into_iter().flatten();
        entries.map(|entry| (entry.path().to_owned(), std::fs::read(entry.path()).ok())).collect()
    }
}

/// A line for each client, such as `codex: CLAUDE.md=once tidy=missing`. A `*` marks the need for trust.
fn table(report: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let cell = |item: &Value| {
        let mark = if item["needs_trust"] == true { "*" } else { "" };
        format!(" {}={}{mark}", text(&item["name"]), text(&item["arrival"]))
    };
    let line = |client: &Value| {
        format!("{}:{}", text(&client["name"]), list(&client["items"]).iter().map(cell).collect::<String>())
    };
    list(&report["clients"]).iter().map(line).collect()
}

#[test]
#[ignore = "needs the real clients"]
fn a_converged_project_has_no_gap_and_trust_is_marked() {
    real::offline(|| {
        let (exit, report) = Machine::applied("ctrl.kdl", &ALL, &[]).probe(&[]);
        let expected = [
            "claude: CLAUDE.md=once docs/design.md=once tone=once tidy=once",
            "codex: CLAUDE.md=once docs/design.md=once tone=once tidy=once",
            "gemini: CLAUDE.md=once* docs/design.md=once* tone=once* tidy=once*",
            "copilot: CLAUDE.md=once docs/design.md=once tone=once tidy=once",
            "opencode: CLAUDE.md=once docs/design.md=once tone=once tidy=once",
        ];
        assert_eq!(table(&report), expected, "{report:#}");
        assert_eq!(exit, Some(0));
        for client in report["clients"].as_array().unwrap() {
            let [whole, declared] =
                ["context_bytes", "declared_bytes"].map(|key| client[key].as_u64().unwrap());
            assert!(declared > 50 && whole > declared + 5000, "{client:#}");
        }
    });
}

#[test]
#[ignore = "needs the real clients"]
fn a_converged_home_has_no_gap_whatever_login_it_holds() {
    real::offline(|| {
        let machine = Machine::applied("manifest.kdl", &ALL, &[]);
        // Left in the copy, each of these would lead its client away from the stand-in.
        let logins = [
            (".claude/settings.json", r#"{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}"#),
            (".codex/config.toml", "forced_login_method = \"chatgpt\"\n"),
            (".gemini/settings.json", r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#),
            (".config/opencode/opencode.jsonc", r#"{"enabled_providers": ["anthropic"]}"#),
        ];
        write(&machine.home, &logins);
        let (exit, report) = machine.probe(&[]);
        let expected =
            ALL.map(|client| format!("{client}: CLAUDE.md=once docs/design.md=once tone=once tidy=once"));
        assert_eq!(table(&report), expected, "{report:#}");
        assert_eq!(exit, Some(0));
    });
}

#[test]
#[ignore = "needs the real clients"]
fn stale_linked_and_doubled_items_are_gaps() {
    real::offline(|| {
        let machine = Machine::applied("ctrl.kdl", &["claude", "codex"], &[]);
        write(&machine.checkout, &[("docs/design.md", "Carts expire.\nOrders never do.\n")]);
        write(&machine.home, &[(".claude/CLAUDE.md", "Errors name a way out.\n")]);
        // Codex skips a linked SKILL.md without a word.
        let skill = machine.checkout.join(".agents/skills/tidy/SKILL.md");
        fs_err::remove_file(&skill).unwrap();
        std::os::unix::fs::symlink(machine.checkout.join(".claude/skills/tidy/SKILL.md"), skill).unwrap();

        let (exit, report) = machine.probe(&[]);
        let expected = [
            "claude: CLAUDE.md=once docs/design.md=once tone=twice tidy=once",
            "codex: CLAUDE.md=stale docs/design.md=missing tone=stale tidy=missing",
        ];
        assert_eq!(table(&report), expected, "{report:#}");
        assert_eq!(exit, Some(1));
        assert!(report["clients"][1]["items"][1]["detail"].as_str().unwrap().ends_with("Orders never do."));
    });
}

#[test]
#[ignore = "needs the real clients"]
fn a_client_that_refuses_its_configuration_is_a_gap() {
    real::offline(|| {
        let machine = Machine::applied("ctrl.kdl", &["codex"], &[]);
        write(&machine.home, &[(".codex/config.toml", "project_doc_max_bytes = \"many\"\n")]);
        let (exit, report) = machine.probe(&[]);
        assert_eq!((exit, &report["clients"][0]["reached_model"]), (Some(1), &json!(false)), "{report:#}");
        assert!(report["diagnostics"].to_string().contains("project_doc_max_bytes"), "{report:#}");
    });
}

#[test]
#[ignore = "needs the real clients"]
fn the_trust_that_the_user_gave_counts() {
    real::offline(|| {
        let machine = Machine::applied("ctrl.kdl", &["gemini"], &[]);
        let trusted = json!({machine.home.join("work").to_str().unwrap(): "TRUST_FOLDER"});
        write(&machine.home, &[(".gemini/trustedFolders.json", &trusted.to_string())]);
        let (_, report) = machine.probe(&[]);
        assert_eq!(
            table(&report),
            ["gemini: CLAUDE.md=once docs/design.md=once tone=once tidy=once"],
            "{report:#}"
        );
    });
}

#[test]
#[ignore = "needs the real clients"]
fn hooks_and_servers_start_only_on_request() {
    real::offline(|| {
        let marks = tempfile::tempdir().unwrap();
        let [hook, server] = ["hook", "server"].map(|name| marks.path().join(name));
        let handler = json!({"type": "command", "command": "sh \"$HOME/bin/greet.sh\""});
        let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [handler]}]}}).to_string();
        let args = json!(["-c", format!("printenv HOME >> '{}'", server.display())]);
        let servers = json!({"mcpServers": {"shop": {"command": "sh", "args": args}}}).to_string();
        let machine =
            Machine::applied("manifest.kdl", &ALL, &[("settings.json", &settings), (".mcp.json", &servers)]);
        // The pause lets a client that starts its servers late get to them.
        write(&machine.home, &[("bin/greet.sh", &format!("echo ran >> '{}'; sleep 2\n", hook.display()))]);

        let (exit, report) = machine.probe(&[]);
        assert_eq!((exit, hook.exists(), server.exists()), (Some(0), false, false), "{report:#}");
        let (exit, report) = machine.probe(&["claude", "--hooks"]);
        assert_eq!((exit, hook.exists(), server.exists()), (Some(0), true, false), "{report:#}");
        fs_err::remove_file(&hook).unwrap();
        let (exit, report) = machine.probe(&["--hooks", "--mcp"]);
        assert_eq!(exit, Some(0), "{report:#}");
        assert_eq!(fs_err::read_to_string(&hook).unwrap(), "ran\n".repeat(ALL.len()));
        // A client may start a server again after it has left.
        let log = fs_err::read_to_string(&server).unwrap();
        let homes: BTreeSet<_> = log.lines().collect();
        assert_eq!(homes.len(), ALL.len(), "each client has a scratch home of its own: {log}");
    });
}

/// One client by itself, since some of these are slow to start.
fn has_no_gap(program: &str) {
    let handler = json!({"type": "command", "command": "true"});
    let settings = json!({
        "permissions": {"deny": ["Bash(git push *)", "Read(.env)"]},
        "hooks": {"PreToolUse": [{"matcher": "Bash|Edit", "hooks": [handler]}]},
    });
    let more = [(".claude/settings.json", &settings.to_string()[..])];
    let machine = Machine::applied("ctrl.kdl", &[real::client_of(program)], &more);
    let (exit, report) = Machine { programs: real::folder_of(program), ..machine }.probe(&[]);
    let found = report["clients"][0].to_string();
    let counts = [r#""once""#, r#""held""#].map(|verdict| found.matches(verdict).count());
    assert_eq!((exit, counts), (Some(0), [4, 3]), "{report:#}");
}

in_each_program!(has_no_gap, has_no_gap, opencode_2 qwen pi kilo cline);
