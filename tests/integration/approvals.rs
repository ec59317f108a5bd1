//! The inbox, with a passkey in software in place of a browser.

#![cfg(unix)]

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::passkey::{Claims, KEYS_FILE, Passkey, decision, start_hook};
use crate::support::served::{Served, eventually};

const HOME: &str = r#"
-- dotfiles/manifest.kdl --
clients "claude" "codex" "gemini" "copilot" "opencode"
use "builtin:guards/infra.kdl"
use "builtin:hud/approvals.kdl"
"#;
const CLAUDE: &[(&str, &str)] = &[("CLAUDECODE", "1")];

fn applied() -> Sandbox {
    let sandbox = Sandbox::with(HOME);
    let said = sandbox.ok("ctrl apply");
    assert!(!said.contains("PermissionRequest event"), "{said}");
    sandbox
}

fn call(event: &str, tool: &str, input: Value) -> Value {
    json!({"hook_event_name": event, "session_id": "one", "tool_name": tool, "tool_input": input})
}

fn shell(command: &str) -> Value {
    call("PreToolUse", "Bash", json!({"command": command}))
}

fn destroy(sandbox: &Sandbox, client: &str) -> Child {
    start_hook(
        sandbox,
        &format!("guards --client {client} --timeout 600"),
        CLAUDE,
        &shell("terraform destroy"),
    )
}

fn signed_part(request: &Value) -> Value {
    serde_json::from_str(request["text"].as_str().unwrap()).unwrap()
}

#[test]
fn only_a_fresh_signature_of_a_pinned_key_approves() {
    let sandbox = applied();
    let hud = Served::start(&sandbox);
    let keys = [Passkey::ecdsa("laptop"), Passkey::ed25519("stick"), Passkey::rsa("hello")];
    hud.pin(&sandbox, &keys.each_ref());
    hud.while_watched(|| {
        let mut spent = Value::Null;
        for key in &keys {
            let (hook, request) = (destroy(&sandbox, "claude"), hud.request());
            let signed = &signed_part(&request)["request"];
            assert_eq!(signed["arguments"], json!([["command", "terraform destroy"]]));
            assert_eq!((&signed["folder"], &signed["conversation"]), (&json!(sandbox.cwd), &json!("one")));
            spent = key.sign(&request, "", &hud.claims());
            assert_eq!((hud.answer(&request, &spent), decision(hook).as_str()), (200, "allow"));
            assert_eq!(hud.answer(&request, &spent), 404);
        }
        hud.records("Signed with the passkey `hello`");

        let with = |claims: Claims| move |request: &Value, key: &Passkey| key.sign(request, "", &claims);
        let changed = |from: &'static str, to: &'static str| {
            let claims = hud.claims();
            move |request: &Value, key: &Passkey| {
                let text = request["text"].as_str().unwrap();
                assert!(text.contains(from), "{text}");
                key.sign(&json!({"text": text.replacen(from, to, 1)}), "", &claims)
            }
        };
        let by = |other: Passkey| {
            let claims = hud.claims();
            move |request: &Value, _: &Passkey| other.sign(request, "", &claims)
        };
        type Forgery<'a> = &'a dyn Fn(&Value, &Passkey) -> Value;
        let forgeries: [(Forgery, &str); 13] = [
            (&|_, _| spent.clone(), "for another request"),
            (&by(Passkey::ecdsa("stranger")), "not pinned"),
            (&changed("terraform destroy", "terraform plan"), "for another request"),
            (&by(Passkey::ecdsa("laptop")), "signature is wrong"),
            (&changed(r#""folder":""#, r#""folder":"/x"#), "for another request"),
            (&with(Claims { origin: "http://localhost:1".into(), ..hud.claims() }), "at another address"),
            (&changed(r#""one""#, r#""two""#), "for another request"),
            (&with(Claims { site: "example.com", ..hud.claims() }), "for another site"),
            (&changed(r#""expires":"#, r#""expires":1"#), "for another request"),
            (&with(Claims { flags: 0b001, ..hud.claims() }), "did not verify its user"),
            (&with(Claims { kind: "webauthn.create", ..hud.claims() }), "malformed"),
            (&with(Claims { flags: 0b100, ..hud.claims() }), "did not verify its user"),
            (&|_, _| json!("returned"), "left to the client"),
        ];
        for (forge, why) in forgeries {
            let (hook, request) = (destroy(&sandbox, "claude"), hud.request());
            assert_eq!(hud.answer(&request, &forge(&request, &keys[0])), 200);
            assert_eq!(decision(hook), "ask", "{why}");
            hud.records(why);
        }

        let (hook, request) = (destroy(&sandbox, "codex"), hud.request());
        let late = Passkey::ecdsa("late");
        hud.pin(&sandbox, &[&late]);
        assert_eq!(hud.answer(&request, &json!({"approved": true})), 400);
        hud.answer(&request, &late.sign(&request, "", &hud.claims()));
        assert_eq!(decision(hook), "refused");
    });
    assert_eq!(sandbox.sh("grep -rl 'terraform destroy' .local/state/ctrl/hud").text, "");
}

#[test]
fn each_client_gets_its_own_answer_within_its_time_limit() {
    let sandbox = applied();
    assert!(sandbox.read(".codex/hooks.json").contains("approval --client"));
    assert!(!sandbox.read(".copilot/hooks/ctrl.json").contains("approval"));
    let (hud, key) = (Served::start(&sandbox), Passkey::ecdsa("laptop"));
    hud.pin(&sandbox, &[&key]);
    hud.while_watched(|| {
        let answered = |start: &dyn Fn() -> Child, most_seconds: i64| {
            [None, Some("denied"), Some("returned")].map(|word| {
                let (hook, request) = (start(), hud.request());
                let left = signed_part(&request)["expires"].as_i64().unwrap()
                    - jiff::Timestamp::now().as_millisecond();
                assert!(left <= most_seconds * 1000, "{left}");
                hud.answer(
                    &request,
                    &word.map_or_else(|| key.sign(&request, "", &hud.claims()), Value::from),
                );
                decision(hook)
            })
        };
        assert_eq!(answered(&|| destroy(&sandbox, "claude"), 120), ["allow", "refused", "ask"]);
        assert_eq!(answered(&|| destroy(&sandbox, "gemini"), 45), ["passed", "refused", "refused"]);
        assert_eq!(answered(&|| destroy(&sandbox, "copilot"), 23), ["passed", "deny", "ask"]);
        let hurried = || start_hook(&sandbox, "guards --timeout 40", CLAUDE, &shell("terraform destroy"));
        assert_eq!(answered(&hurried, 30), ["allow", "refused", "ask"]);
        let prompt = |client: &str, tool, command| {
            let event = call("PermissionRequest", tool, json!({"command": command}));
            start_hook(&sandbox, &format!("approval --client {client}"), CLAUDE, &event)
        };
        for client in ["claude", "codex"] {
            assert_eq!(answered(&|| prompt(client, "Bash", "make"), 120), ["allow", "deny", "passed"]);
        }

        // None of these is put in the inbox, so each ends with nobody to answer it.
        let unlisted = [
            (prompt("claude", "AskUserQuestion", ""), "passed"),
            (prompt("claude", "Bash", "terraform destroy"), "passed"),
            (prompt("copilot", "Bash", "make"), "passed"),
            (prompt("claude", "Bash", &"x".repeat(70_000)), "passed"),
            (destroy(&sandbox, "cursor"), "refused"),
            (start_hook(&sandbox, "guards --timeout 600", &[], &shell("terraform destroy")), "ask"),
            (start_hook(&sandbox, "guards --client claude", CLAUDE, &shell("terraform destroy")), "ask"),
            (start_hook(&sandbox, "infra-guard", CLAUDE, &shell("terraform destroy")), "ask"),
        ];
        for (mut hook, expected) in unlisted {
            eventually(|| hook.try_wait().unwrap());
            assert_eq!(decision(hook), expected);
        }

        let (mut killed, _) = (destroy(&sandbox, "claude"), hud.request());
        killed.kill().and_then(|()| killed.wait()).unwrap();
        assert_eq!(hud.get("inbox")["waiting"], json!([]));
        assert_eq!(sandbox.ok("ls .local/state/ctrl/hud/inbox"), "");

        let (hook, _) = (destroy(&sandbox, "codex"), hud.request());
        sandbox.ok("ctrl hud stop");
        assert_eq!(decision(hook), "refused");
    });
}

#[test]
fn nothing_waits_where_nobody_could_approve() {
    let sandbox = applied();
    let falls_back = |why: &str| {
        let mut hook = destroy(&sandbox, "claude");
        eventually(|| hook.try_wait().unwrap());
        assert_eq!(decision(hook), "ask");
        let asked = sandbox.sh("ctrl hud ask 'May I?'");
        assert!(asked.code == 1 && asked.text.contains(why), "{}", asked.text);
    };
    falls_back("no passkey is pinned");
    let (hud, key) = (Served::start(&sandbox), Passkey::ecdsa("laptop"));
    hud.pin(&sandbox, &[&key]);
    // No key is pinned for this address.
    hud.get("changes?inbox=1");
    falls_back("page is not open");
    hud.while_watched(|| {
        sandbox.write(KEYS_FILE, r#"{"version": 2}"#);
        falls_back("format version 2");
        hud.pin(&sandbox, &[&key]);
        sandbox.ok("sed -i.old /approvals/d dotfiles/manifest.kdl && ctrl apply");
        let mut hook = destroy(&sandbox, "claude");
        eventually(|| hook.try_wait().unwrap());
        assert_eq!(decision(hook), "ask");
    });
    sandbox.ok("ctrl hud stop");
    falls_back("page is not open");
}

#[test]
fn switching_approvals_on_or_off_leaves_the_guards_hook_as_codex_reviewed_it() {
    let sandbox = Sandbox::with(HOME);
    sandbox.ok("cp dotfiles/manifest.kdl on && grep -v approvals on > off");
    let hooks = ["off", "on", "off"].map(|manifest| {
        sandbox.ok(&format!("cp {manifest} dotfiles/manifest.kdl && ctrl apply && ctrl drift"));
        sandbox.ok("cat .codex/hooks.json").parse::<Value>().unwrap()["hooks"].take()
    });
    assert!(hooks[0]["PreToolUse"].to_string().contains("--timeout 600"), "{}", hooks[0]);
    assert!(hooks.iter().all(|later| later["PreToolUse"] == hooks[0]["PreToolUse"]), "{hooks:#?}");
    assert_eq!(hooks.map(|hooks| hooks["PermissionRequest"].is_array()), [false, true, false]);
}

#[test]
fn a_pipe_in_the_huds_folder_holds_no_guard() {
    let sandbox = applied();
    let hud = Served::start(&sandbox);
    hud.pin(&sandbox, &[&Passkey::ecdsa("laptop")]);
    drop(hud);
    for name in ["requests", "lock", "spool"] {
        sandbox.ok(&format!(
            "cd .local/state/ctrl/hud && rm -f requests lock spool && touch watched && mkfifo {name}"
        ));
        let mut hook =
            start_hook(&sandbox, "guards --client codex --timeout 1", &[], &shell("terraform destroy"));
        eventually(|| hook.try_wait().unwrap());
        assert_eq!(decision(hook), "refused", "{name}");
    }
}

#[test]
fn the_words_of_an_answer_are_signed_too() {
    let sandbox = applied();
    let (hud, key) = (Served::start(&sandbox), Passkey::ecdsa("laptop"));
    hud.pin(&sandbox, &[&key]);
    hud.while_watched(|| {
        let said = ["Postgres", "MySQL"].map(|sent| {
            let asker = sandbox
                .command("ctrl")
                .args(["hud", "ask", "Which?"])
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let request = hud.request();
            let mut answer = key.sign(&request, "Postgres", &hud.claims());
            answer["signed"]["words"] = sent.into();
            hud.answer(&request, &answer);
            let output = asker.wait_with_output().unwrap();
            (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
        });
        assert_eq!(said[0], (0, "Postgres\n".to_owned()));
        assert_eq!(
            said[1],
            (1, "There is no answer, and no approval: the signature is for another request.\n".into())
        );
    });
}

#[test]
fn an_agent_cannot_change_the_pinned_keys() {
    let sandbox = applied();
    sandbox.ok(&format!("ln -s {KEYS_FILE} link"));
    for line in ["ctrl hud pin", "ctrl hud pin --yes", "yes | ctrl hud unpin passkey"] {
        let ran = sandbox.sh(line);
        assert!(ran.code == 2 && ran.text.contains("only at a terminal"), "{line}: {}", ran.text);
    }
    let judged = |event: &Value| decision(start_hook(&sandbox, "guards", CLAUDE, event));
    for file in [KEYS_FILE, "link"] {
        assert_eq!(judged(&call("PreToolUse", "Write", json!({"file_path": file}))), "refused", "{file}");
    }
    let changes = [
        "echo {} > ~/.local/libexec/ctrl-passkeys.json",
        "cd ~/.local/libexec && tee -a ctrl-passkeys.json < keys",
        "cp keys link",
        "cp new/ctrl-passkeys.json ~/.local/libexec/",
        "sed -i s/a/b/ ~/.local/libexec/*.json",
        "mv ~/.local/libexec ~/old",
        r#"python3 -c 'import pathlib; (pathlib.Path.home() / ".local/libexec/ctrl-passkeys.json").write_text("")'"#,
        "ctrl hud pin",
        "ctrl --quiet hud unpin laptop",
        "script -qec 'ctrl hud pin' /dev/null",
    ];
    changes.into_iter().for_each(|line| assert_eq!(judged(&shell(line)), "refused", "{line}"));
    let others = [
        "cat ~/.local/libexec/ctrl-passkeys.json",
        "ctrl hud keys",
        "git commit -m 'Explain ctrl hud pin'",
        "make > log",
    ];
    others.into_iter().for_each(|line| assert_eq!(judged(&shell(line)), "passed", "{line}"));
}
