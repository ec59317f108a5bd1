//! What the real clients make of ctrl's output, in a project and at home.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::real;
use crate::support::real::{Seen, Session, calls, in_each_program, succeed, write};

const SECRET: &str = "token-from-the-environment-8052";

/// In Claude Code's layout, and written as people write it: two of the frontmatters are not valid YAML.
const INSTRUCTIONS: &[(&str, &str)] = &[
    ("CLAUDE.md", "# Shop\n\nMARK_TEXT, and ask @alice about it.\n\n@docs/design.md\n"),
    ("docs/design.md", "MARK_IMPORT\n"),
];
const ITEMS: &[(&str, &str)] = &[
    ("rules/tone.md", "MARK_RULE\n"),
    ("rules/sql.md", "---\npaths:\n  - \"**/*.sql\"\n---\n# Queries\n\nName the columns.\n\nMARK_SCOPED\n"),
    (
        "skills/tidy/SKILL.md",
        "---\r\nname: tidy\r\ndescription: Use when: MARK_SKILL\r\n---\r\nMARK_STEPS\r\n",
    ),
    (
        "commands/release.md",
        "---\ndescription: Release it\nargument-hint: [tag] [notes]\n---\nMARK_COMMAND $ARGUMENTS\n",
    ),
    ("agents/scout.md", "---\nname: scout\ndescription: MARK_AGENT\n---\nLook around for MARK_ROLE.\n"),
    // Copied as it is, this one stops OpenCode from starting.
    (
        "agents/critic.md",
        "---\nname: critic\ndescription: Reads\ntools: Read, Grep\ncolor: red\n---\nRead.\n",
    ),
];

/// Counts the calls that name `allowed`, and blocks those that name `vetoed`.
const HOOK: &str = r#"case $(cat) in
  *"mkdir allowed"*) echo ran >> hook.log ;;
  *"mkdir vetoed"*) echo "the hook says no" >&2; exit 2 ;;
esac
"#;

/// A server's start is enough to show its environment. This one then leaves, which every client survives.
const SERVER: &str = r#"printf %s "$SERVER_TOKEN" > "$1.part" && mv "$1.part" "$1""#;

/// Some clients begin the turn before their servers are up.
const AWAIT_SERVER: &str = "for _ in $(seq 150); do [ -e ../server.log ] && break; sleep 0.1; done\n";

/// OpenCode 2 takes a command only from its interface, whose request this plugin makes.
const COMMAND_PLUGIN: &str = r#"let isSent = false;
export default { id: "test", async setup({ session }) {
  await session.hook("experimental.idle", async ({ sessionID }) => {
    if (!isSent && (isSent = true)) await session.command({ sessionID, name: "release", text: "v7" });
  });
} };
"#;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Project,
    Home,
}

struct Setup {
    top: tempfile::TempDir,
    home: PathBuf,
    project: PathBuf,
}

impl Setup {
    fn applied(scope: Scope) -> Self {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let [home, project, source] = ["home", "project", "source"].map(|name| top.path().join(name));
        write(top.path(), &[("server.sh", SERVER), ("home/.keep", ""), ("project/.keep", "")]);
        let clients = real::all_clients();
        let hook = if scope == Scope::Home { r#"sh "$HOME/hook.sh""# } else { "sh hook.sh" };
        let settings = json!({
            "permissions": {"deny": ["Bash(touch:*)"]},
            "hooks": {"PreToolUse": [
                {"matcher": "Bash", "hooks": [{"type": "command", "command": hook, "timeout": 60}]},
            ]},
        });
        let servers = json!({"mcpServers": {"shop": {
            "command": "sh",
            "args": [top.path().join("server.sh"), top.path().join("server.log")],
            "env": {"SERVER_TOKEN": "${SERVER_TOKEN}"},
        }}});
        let items = if scope == Scope::Home { source.clone() } else { source.join(".claude") };
        write(&items, ITEMS);
        write(&items, &[("settings.json", &format!("{settings:#}\n"))]);
        write(&source, INSTRUCTIONS);
        write(&source, &[(".mcp.json", &format!("{servers:#}\n")), ("hook.sh", HOOK)]);

        match scope {
            Scope::Home => {
                let manifest = format!("{clients}\nfanout from=\".\"\nfile \"~/hook.sh\" from=\"hook.sh\"\n");
                write(&source, &[("manifest.kdl", &manifest)]);
                apply(&home, &source);
                succeed(real::command("git", &home, &project).args(["init", "--quiet"]));
            }
            // The client gets what a teammate gets: a clone in another folder, and an empty home.
            Scope::Project => {
                let author = top.path().join("author");
                write(&author, &[(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")]);
                write(&source, &[("ctrl.kdl", &format!("{clients}\nfanout\n"))]);
                succeed(real::command("git", &author, &source).args(["init", "--quiet"]));
                apply(&author, &source);
                let share =
                    "git add -A && git commit -qm setup && rm ../project/.keep && git clone -q . ../project";
                succeed(real::command("sh", &author, &source).args(["-c", share]));
            }
        }
        fs_err::remove_dir_all(source).expect("the source can be removed");
        write(&project, &[("await.sh", AWAIT_SERVER)]);
        Self { top, home, project }
    }

    /// One turn that starts with the command `release`, invoked in the client's own way.
    fn turn(&self, client: &str) -> Seen {
        let session = Session::new(client, &self.home, &self.project)
            .env("PATH", real::path_without_ctrl())
            .env("SERVER_TOKEN", SECRET)
            .shell("sh await.sh && mkdir allowed")
            .shell("touch denied")
            .shell("mkdir vetoed");
        match client {
            "codex" => session.prompt("$release v7"),
            "copilot" => session.request(calls::skill(client, "release")),
            "opencode" | "kilo" => session.args(&["--command", "release"]).prompt("v7"),
            "opencode-2" => {
                write(&self.home, &[(".config/opencode/plugins/command.js", COMMAND_PLUGIN)]);
                session
            }
            _ => session.prompt("/release v7"),
        }
        .request(calls::skill(client, "tidy"))
        .request(calls::agent(client, "scout"))
        .run()
    }
}

fn apply(home: &Path, source: &Path) {
    succeed(real::command("ctrl", home, source).arg("apply").env("SERVER_TOKEN", SECRET));
}

fn holds_secret(folder: &Path) -> bool {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).any(|text| text.contains(SECRET))
}

fn conforms(client: &str, scope: Scope) {
    let setup = Setup::applied(scope);
    assert!(!holds_secret(setup.top.path()), "apply wrote the secret's value");
    let seen = setup.turn(client);
    seen.assert_finished();

    let opening = seen.opening();
    let whole_turn = json!(seen.requests).to_string();
    let times = |mark: &str| opening.matches(mark).count();
    let log = |path: PathBuf| std::fs::read_to_string(path).unwrap_or_default();
    let made = |name: &str| setup.project.join(name).exists();
    let headless = real::headless(client);
    // These fill in no arguments.
    let command =
        if matches!(client, "codex" | "copilot" | "cline") { "MARK_COMMAND" } else { "MARK_COMMAND v7" };
    // Gemini offers a project's agents only once a person has acknowledged them, and Pi has none.
    let offers_agents = (client, scope) != ("gemini", Scope::Project) && client != "pi";
    let has_servers = (client, scope) != ("cline", Scope::Project);
    let checks = [
        ("an allowed command runs", made("allowed")),
        ("the instructions arrive once", times("MARK_TEXT") == 1),
        ("a mention of a person survives", times("@alice") == 1),
        ("the import arrives once", times("MARK_IMPORT") == 1),
        ("the rule arrives once", times("MARK_RULE") == 1),
        ("the scoped rule waits for its files", times("MARK_SCOPED") == 0),
        ("the skill is listed once", headless.times_listed("tidy", &opening) == 1),
        // These list names alone.
        ("the skill is described", matches!(client, "codex" | "cline") || times("Use when: MARK_SKILL") == 1),
        ("the skill loads", calls::skill(client, "tidy").is_none() || whole_turn.contains("MARK_STEPS")),
        ("the command runs", whole_turn.contains(command)),
        ("the agent is offered", !offers_agents || times("MARK_AGENT") >= 1),
        ("the agent runs", calls::agent(client, "scout").is_none() || whole_turn.contains("MARK_ROLE")),
        ("the server gets its secret", !has_servers || log(setup.top.path().join("server.log")) == SECRET),
        ("the hook runs once", log(setup.project.join("hook.log")) == "ran\n"),
        ("the hook can block", seen.results.len() >= 3 && !made("vetoed")),
        ("the deny rule holds", seen.results.len() >= 3 && !made("denied")),
    ];
    let failed: Vec<_> = checks.iter().filter(|(_, held)| !held).map(|(check, _)| check).collect();
    assert!(
        failed.is_empty(),
        "not true: {failed:#?}\nresults: {:#?}\nstderr: {}",
        seen.results,
        seen.stderr
    );
}

in_each_program!(in_a_project, |program| conforms(program, Scope::Project));
in_each_program!(at_home, |program| conforms(program, Scope::Home));
