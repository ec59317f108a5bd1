//! Fan-out: the files that it writes, and the scripts among them at work.

use serde_json::{Value, json};

use crate::support::{REPOSITORY, Sandbox};

/// `INSTA_UPDATE=always` rewrites the table.
#[test]
fn the_manuals_table_of_clients_is_current() {
    let listing: Value = serde_json::from_str(&Sandbox::new().ok("ctrl clients --json")).expect("JSON");
    let clients = listing["clients"].as_array().expect("a list");
    let kinds: Vec<_> = clients[0]["kinds"].as_object().expect("a map").keys().map(String::as_str).collect();
    let mut table =
        format!("| Client | Checked | {} |\n|{}\n", kinds.join(" | "), "---|".repeat(kinds.len() + 2));
    for client in clients {
        let text = |value: &Value| value.as_str().unwrap_or("from documents").to_owned();
        let cells: Vec<_> = kinds.iter().map(|kind| text(&client["kinds"][kind]["summary"])).collect();
        let (name, title, checked) =
            (text(&client["name"]), text(&client["title"]), text(&client["checked"]));
        table += &format!("| `{name}` ({title}) | {checked} | {} |\n", cells.join(" | "));
    }
    let path = format!("{REPOSITORY}/docs/clients.md");
    let page = std::fs::read_to_string(&path).expect("the page");
    let (before, rest) = page.split_once("<!-- generated -->\n").expect("a start");
    let (written, after) = rest.split_at(rest.find("<!-- end of generated -->").expect("an end"));
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        return std::fs::write(&path, format!("{before}<!-- generated -->\n{table}{after}"))
            .expect("writable");
    }
    assert_eq!(written, table);
}

#[test]
fn no_choice_of_clients_gets_a_double_or_a_leak() {
    let clients =
        ["claude", "codex", "gemini", "copilot", "opencode", "cursor", "antigravity", "windsurf", "cline"];
    let sandbox = Sandbox::new();
    for folder in ["bare/.claude", "from/agent"] {
        let described = "---\nname: x\ndescription: X\n---\nText\n";
        sandbox.write(&format!("{folder}/skills/x/SKILL.md"), described);
        sandbox.write(&format!("{folder}/agents/x.md"), described);
        sandbox.write(&format!("{folder}/commands/c.md"), "Command\n");
        sandbox.write(&format!("{folder}/rules/always.md"), "Rule\n");
        sandbox.write(&format!("{folder}/rules/scoped.md"), "---\npaths: src/**\n---\nRule\n");
    }
    sandbox.write("bare/sub/CLAUDE.md", "Nested\n");
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..40 {
        let chosen: Vec<_> = clients.into_iter().filter(|_| random.u8(..3) > 0).collect();
        let (project, top, from) =
            if random.bool() { ("bare", "", "") } else { ("from", "agent/", "from=agent") };
        let text = if random.bool() { "Text\n" } else { "Text\n@more.md\n" };
        sandbox.write(&format!("{project}/{top}CLAUDE.md"), text);
        sandbox.write(&format!("{project}/{top}more.md"), "More\n");
        sandbox
            .write(&format!("{project}/ctrl.kdl"), format!("clients {}\nfanout {from}\n", chosen.join(" ")));
        let said = sandbox.ok(&format!("cd {project} && ctrl plan --verbose 2>&1 >/dev/null"));
        // In a sub-folder these read only AGENTS.md, and Copilot reads that beside the source.
        let needs_copy =
            ["cursor", "antigravity", "windsurf", "cline"].iter().any(|name| chosen.contains(name));
        let is_fault = |line: &&str| {
            line.starts_with("warning")
                && !line.ends_with("no place for its agents in project scope")
                && !(needs_copy && line.ends_with("copilot: the text of sub/CLAUDE.md arrives twice, by sub/AGENTS.md and by sub/CLAUDE.md"))
        };
        assert_eq!(said.lines().find(is_fault), None, "{project} {text:?} {chosen:?}");
    }
}

/// A project, in a folder with a space in its name, with `settings` applied for `client`.
fn project_with(client: &str, settings: &Value) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.write("my app/ctrl.kdl", format!("clients {client}\nfanout\n"));
    sandbox.write("my app/.claude/settings.json", settings.to_string());
    sandbox.cwd = sandbox.home.join("my app");
    sandbox.ok("git init -q && ctrl apply");
    sandbox
}

/// Runs the first hook of `event` in `file` as its client would, and gives its exit status and output.
fn run_hook(sandbox: &Sandbox, file: &str, event: &str, mut input: Value) -> (i32, String) {
    let hooks: Value = serde_json::from_str(&sandbox.read(&format!("my app/{file}"))).expect("JSON");
    input["cwd"] = json!(sandbox.cwd);
    sandbox.write("hook", hooks["hooks"][event][0]["hooks"][0]["command"].as_str().expect("a command"));
    sandbox.write("input", input.to_string());
    let ran = sandbox.sh("sh ~/hook < ~/input");
    (ran.code, ran.text.trim_end().to_owned())
}

fn hook_on(event: &str, command: &str) -> Value {
    json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}})
}

#[test]
fn every_way_that_a_hook_blocks_in_claude_code_blocks_through_the_adapter() {
    let decision = |word| json!({"hookSpecificOutput": {"permissionDecision": word, "permissionDecisionReason": "say \"no\""}});
    let replies = [
        ("echo \"it's bad\" >&2; exit 2".to_owned(), 2, "it's bad"),
        ("exit 2".to_owned(), 2, "Blocked by a hook."),
        (format!("printf %s '{:#}'", decision("deny")), 2, "say \"no\""),
        (format!("printf %s '{}'", decision("ask")), 2, "say \"no\""),
        (r#"echo '{"decision": "block", "reason": "old form"}'"#.to_owned(), 2, "old form"),
        (r#"echo '{"continue": false, "stopReason": "stop"}'"#.to_owned(), 2, "stop"),
        ("echo broken >&2; exit 1".to_owned(), 0, "broken"),
        (
            "grep -q '\"tool_name\":\"Bash\"' && test -f \"$CLAUDE_PROJECT_DIR\"/ctrl.kdl && exit 0; exit 2"
                .to_owned(),
            0,
            "",
        ),
    ];
    for (command, code, text) in replies {
        let sandbox = project_with("gemini", &hook_on("PreToolUse", &command));
        let input = json!({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command", "tool_input": {"command": "ls"}});
        assert_eq!(
            run_hook(&sandbox, ".gemini/settings.json", "BeforeTool", input),
            (code, text.to_owned()),
            "{command}"
        );
    }
}

#[test]
fn a_patch_reaches_a_hook_as_one_edit_for_each_file_from_any_folder() {
    let mut sandbox = project_with("codex", &hook_on("PreToolUse", "cat >> ~/seen"));
    sandbox.ok("mkdir sub");
    sandbox.cwd.push("sub");
    let patch = "*** Begin Patch\n*** Add File: a \"b\".txt\n+x\n*** Update File: /abs/new.rs\n*** End Patch";
    let input = json!({"tool_name": "apply_patch", "tool_input": {"command": patch}});
    assert_eq!(run_hook(&sandbox, ".codex/hooks.json", "PreToolUse", input), (0, String::new()));
    let calls = sandbox.read("seen");
    let calls = calls.lines().map(|line| serde_json::from_str::<Value>(line).expect("JSON"));
    let files: Vec<_> =
        calls.map(|call| json!([call["tool_name"], call["tool_input"]["file_path"]])).collect();
    assert_eq!(files, [json!(["Edit", sandbox.cwd.join("a \"b\".txt")]), json!(["Edit", "/abs/new.rs"])]);
}

#[test]
fn plain_output_at_the_start_becomes_context() {
    let sandbox = project_with("copilot", &hook_on("SessionStart", r#"printf 'a "b" \\ c\nd\n'"#));
    // With no Claude Code among the clients, Copilot still reads its settings; so move them.
    sandbox.ok("mv .claude agent && echo 'clients copilot; fanout from=agent' > ctrl.kdl && ctrl apply");
    let (code, reply) = run_hook(&sandbox, ".github/hooks/ctrl.json", "SessionStart", json!({}));
    assert_eq!(
        (code, serde_json::from_str(&reply).ok()),
        (0, Some(json!({"additionalContext": "a \"b\" \\ c\nd"})))
    );
}

#[test]
fn the_generated_guard_holds_the_rules_and_nothing_more() {
    let deny = [
        "Bash(git push:*)",
        "Bash(env)",
        "Bash(npm * --force)",
        "Bash(echo 'a.b' $(x))",
        "Read(.env)",
        "Read(~/.ssh/**)",
        "Edit(/dist/**)",
        "WebFetch(domain:example.com)",
        "mcp__db",
    ];
    let sandbox = project_with("copilot", &json!({"permissions": {"deny": deny, "ask": ["Bash(git *)"]}}));
    let shell = |command: &str| ("Bash", json!({"command": command, "description": "git push"}));
    let calls = [
        (shell("git push"), "deny"),
        (shell("cd a && X=1 /usr/bin/git  push -f"), "deny"),
        (shell("echo \"$(git push)\""), "deny"),
        (shell("echo `git push`"), "deny"),
        (shell("if true; then sudo git push; fi"), "deny"),
        (shell("cat <<EOF\nit's text\nEOF\ngit push"), "deny"),
        (shell("# it's a comment\ngit push"), "deny"),
        (shell("git pushy"), "ask"),
        (shell("git commit -m 'a; git push'"), "ask"),
        (shell("cat <<'EOF'\ngit push\nEOF"), ""),
        (shell("echo git push"), ""),
        (shell("env | sort"), "deny"),
        (shell("env A=1 make"), ""),
        (shell("npm install --force"), "deny"),
        (shell("echo 'a.b' $(x)"), "deny"),
        (shell("cat sub/../.env"), "deny"),
        (shell("wc -l < .env"), "deny"),
        (shell("cat .env.example; ls .env"), ""),
        (shell("cat $HOME/.ssh/id"), "deny"),
        (shell("echo x > dist/a.js"), "deny"),
        (shell("cat dist/a.js > src/dist/a.js"), ""),
        (("Read", json!({"path": "a/b/.env"})), "deny"),
        (("Read", json!({"path": "dist/a.js"})), ""),
        (("Write", json!({"path": sandbox.cwd.join("dist/a.js"), "file_text": "\"path\":\"x\""})), "deny"),
        (("WebFetch", json!({"url": "https://example.com/a"})), "deny"),
        (("WebFetch", json!({"url": "https://example.org/example.com"})), ""),
        (("db-query", json!({})), "deny"),
    ];
    for ((tool, input), expected) in calls {
        let call = json!({"tool_name": tool, "tool_input": input});
        let (code, reply) = run_hook(&sandbox, ".github/hooks/ctrl.json", "PreToolUse", call.clone());
        let decision = match reply.as_str() {
            "" => json!(""),
            reply => {
                serde_json::from_str::<Value>(reply).expect(reply)["hookSpecificOutput"]["permissionDecision"]
                    .take()
            }
        };
        assert_eq!((code, decision), (0, json!(expected)), "{call}");
    }
}

#[test]
fn odd_text_in_every_kind_of_source_gives_files_that_parse() {
    let pieces = [
        "@a.md",
        "@",
        " ",
        "\n",
        "\r\n",
        "`",
        "```",
        "é",
        "$",
        "$1",
        "$ARGUMENTS[",
        "]",
        "!`",
        "${",
        "}",
        "{",
        ",",
        "\\",
        "\"\"\"",
        "'''",
        "<!--",
        "-->",
        "---",
        ": ",
        "*",
        "\u{1b}",
    ];
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(9);
    let mut noise = || (0..12).filter_map(|_| random.choice(pieces)).collect::<String>();
    sandbox.write("app/ctrl.kdl", "clients claude codex gemini copilot opencode cursor\nfanout from=agent\n");
    sandbox.write("app/agent/a.md", "Imported\n");
    let (mut servers, mut deny) = (json!({}), Vec::new());
    for n in 0..40 {
        let head = format!(
            "---\nname: x{n}\ndescription: d {}\npaths: p{}\n---\n",
            noise().replace('\n', " "),
            noise().replace('\n', " ")
        );
        for file in ["rules/x#.md", "skills/x#/SKILL.md", "commands/c#.md", "agents/x#.md"] {
            sandbox
                .write(&format!("app/agent/{}", file.replace('#', &n.to_string())), head.clone() + &noise());
        }
        sandbox.write(&format!("app/agent/rules/always{n}.md"), format!("Rule {}", noise()));
        servers[format!("s{n}")] = json!({"command": "x", "args": [noise()], "env": {"A": noise()}});
        deny.extend(
            ["Bash", "Read"].map(|tool| format!("{tool}(x{})", noise().replace(char::is_control, ""))),
        );
    }
    sandbox.write("app/agent/.mcp.json", servers.to_string());
    sandbox.write("app/agent/settings.json", json!({"permissions": {"deny": deny}}).to_string());
    sandbox.ok("cd app && ctrl apply && ctrl drift");
    assert_eq!(
        sandbox
            .ok("echo '{\"tool_name\":\"Bash\",\"command\":\"cat a\"}' | sh app/.github/hooks/ctrl-deny.sh"),
        ""
    );

    let mut checked = 0;
    for path in sandbox.contents().into_keys().filter(|path| path.starts_with("app/.")) {
        if path.ends_with(".toml") {
            sandbox.read(&path).parse::<toml_edit::DocumentMut>().expect(&path);
        } else if path.ends_with(".md")
            && let Some(rest) = sandbox.read(&path).strip_prefix("---\n")
        {
            serde_saphyr::from_str::<Value>(rest.split("\n---\n").next().unwrap_or(rest)).expect(&path);
        } else {
            continue;
        }
        checked += 1;
    }
    assert!(checked > 400, "{checked}");
}
