//! The scripts that fan-out generates, called as their clients call them.

use serde_json::{Value, json};

use crate::support::Sandbox;

thread_local! {
    /// The program that the scripts get as `awk`.
    static AWK: std::cell::Cell<&str> = const { std::cell::Cell::new("awk") };
}

#[test]
#[ignore = "needs gawk, mawk, original-awk and busybox"]
fn the_scripts_work_with_the_awk_of_every_system() {
    for awk in ["gawk", "mawk", "original-awk", "busybox"] {
        println!("{awk}");
        AWK.set(awk);
        every_way_that_a_hook_blocks_in_claude_code_blocks_through_the_adapter();
        a_patch_reaches_a_hook_as_one_edit_for_each_file_from_any_folder();
        the_generated_guard_holds_the_rules_and_nothing_more();
        odd_text_reaches_a_hook_and_comes_back_unchanged();
        a_hook_changes_a_call_under_the_clients_own_keys();
        a_stop_is_refused_at_most_eight_times_in_a_row();
        a_hook_runs_only_where_its_matcher_and_its_condition_hold();
    }
}

/// A project, in a folder with a space in its name, with `settings` applied for `client`.
fn project_with(client: &str, settings: &Value) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.write("my app/ctrl.kdl", format!("clients {client}\nfanout from=agent\n"));
    sandbox.write("my app/agent/settings.json", settings.to_string());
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
    let awk = AWK.get();
    let ran = sandbox.sh(&format!(
        "mkdir -p ~/awk && ln -sf \"$(command -v {awk})\" ~/awk/awk && PATH=~/awk:$PATH sh ~/hook < ~/input"
    ));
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
        (
            r#"echo '{"continue": false, "stopReason": "stop"}'"#.to_owned(),
            0,
            r#"{"continue":false,"stopReason":"stop"}"#,
        ),
        (
            r#"echo '{"decision": "block", "reason": "though it failed"}'; exit 1"#.to_owned(),
            2,
            "though it failed",
        ),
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
    assert_eq!(files, [json!(["Write", sandbox.cwd.join("a \"b\".txt")]), json!(["Edit", "/abs/new.rs"])]);
}

#[test]
fn plain_output_at_the_start_becomes_context() {
    let sandbox = project_with("copilot", &hook_on("SessionStart", r#"printf 'a "b" \\ c\nd\n'"#));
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
        "Read(logs/[0-9]*.log)",
        "Read(app/\\[id\\]/**)",
        "Read(*.pem)",
        "Read(!public.pem)",
        "Edit(app/**)",
        "Read(caf?)",
        "Agent(Explore)",
        "Read(conf/prod.yml)",
        "Read(файл)",
        "Bash(psql -c \"DROP *)",
        "WebFetch(domain:*.test.*)",
    ];
    let sandbox = project_with("copilot", &json!({"permissions": {"deny": deny, "ask": ["Bash(git *)"]}}));
    sandbox.ok("echo x > .env && ln -s .env linked");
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
        (shell("cat .env.example; grep .env notes; echo .env"), ""),
        (shell("cat $HOME/.ssh/id"), "deny"),
        (shell("echo x > dist/a.js"), "deny"),
        (shell("cat dist/a.js > src/dist/a.js; cp .env.example .env"), ""),
        (("Read", json!({"path": "a/b/.env"})), "deny"),
        (("Read", json!({"path": "dist/a.js"})), ""),
        (("Write", json!({"path": sandbox.cwd.join("dist/a.js"), "file_text": "\"path\":\"x\""})), "deny"),
        (("WebFetch", json!({"url": "https://example.com/a"})), "deny"),
        (("WebFetch", json!({"url": "https://example.org/example.com"})), ""),
        (("db-query", json!({})), "deny"),
        (shell("cat logs/1.log"), "deny"),
        (shell("cat logs/all.log"), ""),
        (shell("cd logs && head -n 1 2.log"), "deny"),
        (shell("cat 'app/[id]/page.tsx'"), "deny"),
        (shell("cat app/i/page.tsx"), ""),
        (shell("cat a/KEY.PEM"), "deny"),
        (shell("cat a/public.pem"), ""),
        (shell("cat linked"), "deny"),
        (shell("cat ../other/.env"), ""),
        (shell("cat café"), "deny"),
        (shell("cat ФАЙЛ"), "deny"),
        (shell("rg -n key -g '!*.pem' . ; find . -name '*.pem'; grep -A 3 .env a; grep -e .env a"), ""),
        (shell("grep --file=.env a"), "deny"),
        (shell("grep -A 3 key .env"), "deny"),
        (shell("npm test; echo --force"), ""),
        (shell("sudo -u root git push"), "deny"),
        (shell("timeout -s KILL 5 git push"), "deny"),
        (shell("true || psql -c \"DROP TABLE a\""), "deny"),
        (shell("(cd logs && ls); cat conf/prod.yml"), "deny"),
        (shell("cd logs; cd -; cat conf/prod.yml"), "deny"),
        (shell(r"echo $'it\'s'; git push"), "deny"),
        (shell("touch notes 2>&1"), ""),
        (("Write", json!({"path": ".env", "file_text": ""})), "deny"),
        (("Agent", json!({"agent_type": "Explore"})), "deny"),
        (("Agent", json!({"agent_type": "Plan"})), ""),
        (("WebFetch", json!({"url": "https://user@A.b.test.org.:8/"})), "deny"),
        (("WebFetch", json!({"url": "https://a.test.evil.org/"})), ""),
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
fn odd_text_reaches_a_hook_and_comes_back_unchanged() {
    let pieces = [
        "\\", "\"", "\\\"", "\\u0041", "\n", "\t", "é", "𝄞", "&", "{", "}", ":", ",", "%s", "$x", "'", "a",
        " b",
    ];
    let reply = r#"cat > ~/seen; cat ~/reply"#;
    let sandbox = project_with("gemini", &hook_on("PostToolUse", reply));
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..30 {
        let text: String = (0..10).filter_map(|_| random.choice(pieces)).collect();
        let given =
            json!({"file_path": format!("/{text}"), "content": text, &text: [1.5e3, null, {"a": [true]}]});
        let said = json!({"hookSpecificOutput": {"additionalContext": text}}).to_string();
        // Python writes all that is not ASCII as escapes.
        sandbox.write(
            "reply",
            if round % 2 == 0 {
                said
            } else {
                said.replace('é', r"\u00e9").replace('𝄞', r"\ud834\udd1e")
            },
        );
        let input = json!({"tool_name": "write_file", "tool_input": given});
        let (_, reply) = run_hook(&sandbox, ".gemini/settings.json", "AfterTool", input);
        let [seen, reply] =
            [sandbox.read("seen"), reply].map(|text| serde_json::from_str::<Value>(&text).expect(&text));
        assert_eq!(
            (&seen["tool_input"], &reply["hookSpecificOutput"]["additionalContext"]),
            (&given, &json!(text))
        );
    }
}

#[test]
fn a_hook_changes_a_call_under_the_clients_own_keys() {
    let changed =
        json!({"hookSpecificOutput": {"updatedInput": {"file_path": "/b", "content": "new", "path": "/a"}}});
    let sandbox = project_with("copilot", &hook_on("PreToolUse", &format!("echo '{changed}'")));
    let input = json!({"tool_name": "Write", "tool_input": {"path": "/a", "file_text": "old", "other": 1}});
    let (_, reply) = run_hook(&sandbox, ".github/hooks/ctrl.json", "PreToolUse", input);
    let reply: Value = serde_json::from_str(&reply).expect("JSON");
    assert_eq!(
        reply["hookSpecificOutput"]["updatedInput"],
        json!({"path": "/b", "file_text": "new", "other": 1})
    );
}

#[test]
fn a_stop_is_refused_at_most_eight_times_in_a_row() {
    let sandbox = project_with("codex", &hook_on("Stop", "exit 2"));
    let stop = |is_again: bool| {
        run_hook(
            &sandbox,
            ".codex/hooks.json",
            "Stop",
            json!({"session_id": "s", "stop_hook_active": is_again}),
        )
        .0
    };
    let statuses: Vec<_> = (0..10).map(|round| stop(round % 9 > 0)).collect();
    assert_eq!(statuses, [2, 2, 2, 2, 2, 2, 2, 2, 0, 2]);
}

#[test]
fn a_hook_runs_only_where_its_matcher_and_its_condition_hold() {
    let handler = json!({"type": "command", "command": "exit 2", "if": "Bash(git push *)"});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [handler]}],
        "PostToolUse": [{"matcher": "mcp__my-db__drop.*", "hooks": [{"type": "command", "command": "echo seen >&2"}]}]}});
    let sandbox = project_with("copilot", &settings);
    let said = |event, tool, command| {
        run_hook(
            &sandbox,
            ".github/hooks/ctrl.json",
            event,
            json!({"tool_name": tool, "tool_input": {"command": command}}),
        )
        .1
    };
    assert!(said("PreToolUse", "Bash", "make && A=1 git push").contains("deny"));
    assert_eq!(said("PreToolUse", "Bash", "git pull"), "");
    assert_eq!(said("PostToolUse", "my-db-drop_all", ""), "seen");
    assert_eq!(said("PostToolUse", "my-db-read", ""), "");
}

#[test]
fn an_http_hook_posts_its_input_with_only_the_allowed_variables() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a port");
    let url = format!("http://{}/it's", listener.local_addr().expect("an address"));
    let server = std::thread::spawn(move || {
        use std::io::{Read, Write};
        let (mut stream, _) = listener.accept().expect("a caller");
        let (mut request, mut piece) = (String::new(), [0; 4096]);
        while !request.ends_with("}\n") {
            let size = stream.read(&mut piece).ok().filter(|size| *size > 0).expect("more");
            request += &String::from_utf8_lossy(&piece[..size]);
        }
        stream
            .write_all(b"HTTP/1.0 200 OK\r\n\r\n{\"decision\": \"block\", \"reason\": \"no\"}")
            .expect("sent");
        request
    });
    let handler = json!({"type": "http", "url": url, "headers": {"X-Key": "$HOME|${PATH}|$"}, "allowedEnvVars": ["HOME"]});
    let sandbox = project_with("gemini", &json!({"hooks": {"PreToolUse": [{"hooks": [handler]}]}}));
    let input = json!({"tool_name": "run_shell_command", "tool_input": {"command": "ls"}});
    assert_eq!(run_hook(&sandbox, ".gemini/settings.json", "BeforeTool", input), (2, "no".to_owned()));
    let request = server.join().expect("it ends");
    assert!(
        request.contains(&format!("X-Key: {}||$\r\n", sandbox.home.display()))
            && request.contains(r#""tool_name":"Bash""#),
        "{request}"
    );
}

#[test]
fn where_only_the_last_hook_is_heard_it_repeats_the_others() {
    let sandbox = project_with("copilot", &hook_on("UserPromptSubmit", "true"));
    let run = |(moment, word): (u8, &str)| {
        let input = json!({"session_id": "s", "timestamp": moment});
        sandbox.ok(&format!("echo '{input}' | sh .github/hooks/ctrl-hook.sh UserPromptSubmit 'echo {word}'"))
    };
    let said = [(1, "first"), (1, "second"), (2, "third")].map(run).concat();
    let expected =
        ["first", "first\nsecond", "third"].map(|text| format!("{}\n", json!({"additionalContext": text})));
    assert_eq!(said, expected.concat());
}

#[test]
fn the_guard_leaves_a_question_to_the_client_wherever_that_would_ask() {
    let settings = json!({"permissions": {"ask": ["Bash(git commit *)"]}});
    let [gemini, codex] = ["gemini", "codex"].map(|client| project_with(client, &settings));
    // The command, and whether the guard blocks it in each of the two.
    for (command, expected) in [
        ("make && git commit -m 'a b'", [false, false]),
        ("git commit -m \"$(cat message)\" 2>&1", [false, true]),
        ("if true; then git commit; fi", [false, true]),
        ("X=1 git commit", [true, true]),
        ("git 'commit'", [true, true]),
    ] {
        let call = |tool| json!({"tool_name": tool, "tool_input": {"command": command}});
        let blocked = [
            run_hook(&gemini, ".gemini/settings.json", "BeforeTool", call("run_shell_command")).0 == 2,
            run_hook(&codex, ".codex/hooks.json", "PreToolUse", call("Bash")).0 == 2,
        ];
        assert_eq!(blocked, expected, "{command}");
    }
}

#[test]
fn a_hook_runs_in_the_calls_folder_with_the_variables_of_the_settings() {
    let mut settings =
        hook_on("PreToolUse", r#"echo "${PWD##*/} $MODE ${API_TOKEN-none} ${CLAUDE_PROJECT_DIR##*/}" >&2"#);
    settings["env"] = json!({"MODE": "it's $on", "API_TOKEN": "q8Zr4Lw0Xv7Tn2Kd9Bs5"});
    let mut sandbox = project_with("codex", &settings);
    sandbox.ok("mkdir -p pkg/.codex && echo '{}' > pkg/.codex/hooks.json");
    sandbox.cwd.push("pkg");
    let said = run_hook(&sandbox, ".codex/hooks.json", "PreToolUse", json!({"tool_name": "Bash"}));
    assert_eq!(said, (0, "pkg it's $on none my app".to_owned()));
}
