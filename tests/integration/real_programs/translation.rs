//! Servers, texts and subagents do in each real client what they do in Claude Code.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::mcp;
use crate::support::real::{self, Session, succeed, write};

struct Project {
    top: tempfile::TempDir,
    home: PathBuf,
    root: PathBuf,
}

impl Project {
    /// With these files, applied for all five clients.
    fn applied(fanout: &str, files: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let (home, root) = (top.path().join("home"), top.path().join("project"));
        let manifest =
            format!("clients \"claude\" \"codex\" \"gemini\" \"copilot\" \"opencode\"\n{fanout}\n");
        write(top.path(), &[("home/.keep", ""), ("project/ctrl.kdl", &manifest), ("project/sub/.keep", "")]);
        write(&root, files);
        succeed(real::command("git", &home, &root).args(["init", "--quiet"]));
        succeed(real::command("ctrl", &home, &root).arg("apply"));
        Self { top, home, root }
    }

    fn session(&self, client: &str) -> Session<'_> {
        Session::new(client, &self.home, &self.root)
    }
}

/// It notes what it was started with, and leaves.
const SERVER: &str =
    r#"printf '%s\n' "$@" "$LITERAL" "$SAME" "$RENAMED" > "$LOG.part" && mv "$LOG.part" "$LOG""#;

#[test]
#[ignore = "needs the real clients"]
fn a_server_gets_its_values_unchanged() {
    real::offline(|| {
        let (literal, value) = (r#"$HOME $$1 \$x a\b "q" 'r' {env:HOME}"#, r#"{"dir": "C:\new"}"#);
        let logs = tempfile::tempdir().expect("there is a temp folder");
        let log = logs.path().join("log");
        let servers = json!({"mcpServers": {"notes": {
            "command": "sh",
            "args": ["${CLAUDE_PROJECT_DIR:-.}/server.sh", literal, "${SAME}", "${UNSET:-usual}"],
            "env": {"LITERAL": literal, "SAME": "${SAME}", "RENAMED": "${SAME}", "LOG": log},
            "timeout": 90_000,
        }}});
        let files = [("agent/.mcp.json", &*servers.to_string()), ("server.sh", SERVER)];
        let wait = format!("for _ in $(seq 100); do [ -e {} ] && break; sleep 0.1; done", log.display());
        for (client, folder) in
            [("claude", ""), ("codex", "sub"), ("gemini", ""), ("copilot", ""), ("opencode", "sub")]
        {
            // Where both are served, Copilot reads Claude Code's file.
            let others = if client == "copilot" { r#"exclude "notes" for="claude""# } else { "" };
            let project = Project::applied(&format!("fanout from=\"agent\" {{ {others} }}"), &files);
            let folder = project.root.join(folder);
            let seen = Session::new(client, &project.home, &folder).env("SAME", value).shell(&wait).run();
            seen.assert_finished();
            let got = fs_err::read_to_string(&log).unwrap_or_else(|error| panic!("{client}: {error}"));
            assert_eq!(
                Vec::from_iter(got.lines()),
                [literal, value, "usual", literal, value, value],
                "{client}"
            );
            fs_err::remove_file(&log).expect("the log can be removed");
        }
    });
}

#[test]
#[ignore = "needs the real clients"]
fn copilot_gets_nested_text_once_and_every_name() {
    real::offline(|| {
        let files = [
            ("CLAUDE.md", "Be brief.\n"),
            ("api/CLAUDE.md", "NESTED_MARK\n"),
            ("api/a.py", "x = 1\n"),
            (".claude/skills/検査/SKILL.md", "---\nname: 検査\ndescription: SKILL_MARK\n---\nCheck.\n"),
            (
                ".claude/skills/ship/SKILL.md",
                "---\nname: ship\ndescription: HIDDEN_MARK\ndisable-model-invocation: yes\n---\n",
            ),
            (".claude/agents/explore.md", "---\nname: explore\ndescription: AGENT_MARK\n---\nLook.\n"),
        ];
        // OpenCode needs api/AGENTS.md, which Copilot would read too. The plan warns of that.
        let project = Project::applied(r#"fanout { exclude "instructions:*" for="opencode" }"#, &files);
        let seen =
            project.session("copilot").call("view", json!({"path": project.root.join("api/a.py")})).run();
        seen.assert_finished();
        let sent = json!(seen.requests.last()).to_string();
        let marks =
            ["NESTED_MARK", "SKILL_MARK", "HIDDEN_MARK", "AGENT_MARK", r#""explore""#, r#""explore-custom""#];
        assert_eq!(marks.map(|mark| sent.matches(mark).count()), [1, 1, 0, 1, 1, 1]);
    });
}

#[test]
#[ignore = "needs the real clients"]
fn gemini_runs_an_agent_on_the_model_for_its_tier() {
    real::offline(|| {
        let project = Project::applied("", &[]);
        let agent = "---\nname: 設計\ndescription: Plans.\nmodel: haiku\n---\nAGENT_MARK\n";
        write(
            &project.home,
            &[("dotfiles/manifest.kdl", "clients \"gemini\"\nfanout\n"), ("dotfiles/agents/a.md", agent)],
        );
        succeed(real::command("ctrl", &project.home, project.top.path()).args(["apply", "--global"]));
        let mut written =
            fs_err::read_dir(project.home.join(".gemini/agents")).expect("it was written").flatten();
        let name =
            written.next().expect("there is an agent").file_name().to_string_lossy().replace(".md", "");
        let seen =
            project.session("gemini").call("invoke_agent", json!({"agent_name": name, "prompt": "go"})).run();
        seen.assert_finished();
        assert!(json!(seen.requests).to_string().contains("AGENT_MARK"), "{:?}", seen.results);
        assert!(seen.stdout.contains("flash-lite"), "{}", seen.stdout);
    });
}

/// A model that has Codex start the agent `reader`, and has both run `script`. It sends on what `reader` was told.
fn delegating_model(script: &'static str) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("loopback is up");
    let (url, (told, results)) =
        (format!("http://{}", listener.local_addr().expect("it is bound")), mpsc::channel());
    let call = |name: &str, input: Value| json!({"type": "function_call", "namespace": "collaboration", "name": name, "arguments": input.to_string()});
    let run = move |who: &str| json!({"type": "custom_tool_call", "name": "exec", "input": script.replace("WHO", who)});
    let start = json!({"agent_type": "reader", "task_name": "look", "message": "go", "fork_turns": "none"});
    let parent =
        [run("parent"), call("spawn_agent", start), call("wait_agent", json!({"timeout_ms": 120_000}))];
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let Some(mcp::Heard { message, .. }) = mcp::read(&connection) else { continue };
            let results = real::tool_results(&message);
            let step = if message.to_string().contains("AGENT_MARK") {
                results.first().map(|result| told.send(result.clone())).is_none().then(|| run("child"))
            } else {
                parent.get(results.len()).cloned()
            };
            let mut item = step.unwrap_or(json!({"type": "message", "role": "assistant", "content": []}));
            item["call_id"] = format!("call_{}", results.len()).into();
            let done = json!({"type": "response.output_item.done", "item": item});
            let end = json!({"type": "response.completed", "response": {"id": "one"}});
            let _ = write!(
                connection,
                "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\ndata: {done}\n\ndata: {end}\n\n"
            );
        }
    });
    (url, results)
}

#[test]
#[ignore = "needs the real clients"]
fn a_codex_agent_that_may_only_read_changes_nothing() {
    const SCRIPT: &str = r#"for (const step of [
        () => tools.exec_command({cmd: "grep -n 'MARK' notes.txt | head -1"}),
        () => tools.exec_command({cmd: "touch WHO-shell"}),
        () => tools.apply_patch("*** Begin Patch\n*** Add File: WHO-patch\n+x\n*** End Patch"),
    ]) { try { text(await step()) } catch (error) { text(String(error)) } }"#;
    real::offline(|| {
        let agent = "---\nname: reader\ndescription: Reads.\ntools: Read, Grep\n---\nAGENT_MARK\n";
        let project =
            Project::applied("fanout", &[(".claude/agents/reader.md", agent), ("notes.txt", "NOTES_MARK\n")]);
        let (url, told) = delegating_model(SCRIPT);
        let provider = format!(r#"model_providers.own={{name="own",base_url="{url}/v1"}}"#);
        let mut codex = real::command("codex", &project.home, &project.root);
        codex.args(["exec", "--trust", "--dangerously-bypass-hook-trust", "-s", "danger-full-access"]);
        let printed = succeed(codex.args(["-c", "model_provider=own", "-c", &provider, "hello"]));
        let told = told.try_recv().unwrap_or_else(|_| panic!("no agent ran: {printed}"));
        assert!(told.contains("NOTES_MARK") && told.contains("may only read"), "{told}");
        let made = ["parent-shell", "parent-patch", "child-shell", "child-patch"];
        assert_eq!(made.map(|name| project.root.join(name).exists()), [true, true, false, false], "{told}");
    });
}
