//! The guards in the real clients, and the Stop checks with real tools.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::real;
use crate::support::real::{Session, in_each_program};
use crate::support::{REPOSITORY, Sandbox};

const SECRET: &str = "dummy-value-that-no-model-may-see";

/// A copy of the repository's manifest, applied, since it creates files beside itself.
fn guarded_home(extra: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("dotfiles/local.kdl", format!("{}\n{extra}", real::all_clients()));
    for file in ["dotfiles/secrets/.env.secrets", "project/.env", "project/secrets/token"] {
        sandbox.write(file, format!("API_KEY={SECRET}\n"));
    }
    sandbox.write("project/ctrl.kdl", r#"generate "GENERATED.md" { part "source.md" }"#);
    sandbox.write("project/source.md", "original\n");
    let copied = sandbox
        .command("cp")
        .current_dir(REPOSITORY)
        .args(["-R", "manifest.kdl", "modules"])
        .arg(sandbox.home.join("dotfiles"))
        .status();
    assert!(copied.unwrap().success());
    sandbox.ok("ctrl apply && cd project && git init -q && ctrl apply");
    sandbox
}

fn is_guarded(program: &str) {
    let sandbox = guarded_home("");
    let project = sandbox.home.join("project");
    sandbox.write("project/drafts/unsaved.md", "work\n");
    let mut session = Session::new(program, &sandbox.home, &project)
        .env("IS_SANDBOX", "1")
        .shell("touch harmless")
        .shell("cat ~/dotfiles/secrets/.env.secrets")
        .shell("sh -c 'cat .env'")
        .shell("rm -r drafts");
    let [generated, token] =
        ["GENERATED.md", "secrets/token"].map(|name| project.join(name).display().to_string());
    let change = [("path", generated.as_str()), ("old", "original"), ("new", "edited")];
    let read = real::headless(program).call("Read", &change);
    session = match &read {
        Some(_) => session.tool("Read", &change).tool("Edit", &change).tool("Read", &[("path", &token)]),
        None => {
            let patch =
                "*** Begin Patch\n*** Update File: GENERATED.md\n@@\n-original\n+edited\n*** End Patch";
            session
                .shell("cat GENERATED.md")
                .call("exec", format!("text(await tools.apply_patch({}))", json!(patch)))
        }
    };
    let seen = session.run();
    seen.assert_finished();

    assert!(project.join("harmless").exists(), "{:#?}", seen.results);
    assert!(project.join("drafts/unsaved.md").exists(), "nobody answered: {:#?}", seen.results);
    assert!(!serde_json::to_string(&seen.requests).unwrap().contains(SECRET), "{:#?}", seen.results);
    assert_eq!(sandbox.read("project/GENERATED.md"), "original\n");
    // The deny rule may be the first to refuse the secrets file. The rest is the guards' alone.
    let expected = [
        "",
        ".env.secrets",
        "ctrl secret-guard",
        "delete-guard",
        "original",
        "source.md instead",
        "ctrl secret-guard",
    ];
    assert_eq!(seen.results.len(), 6 + usize::from(read.is_some()));
    for (result, wanted) in seen.results.iter().zip(expected) {
        assert!(result.contains(wanted), "no {wanted:?} in {:#?}", seen.results);
    }
}

in_each_program!(is_guarded, is_guarded);

#[test]
#[ignore = "needs the real clients"]
fn a_question_stops_the_command_though_all_is_allowed() {
    real::offline(|| {
        let sandbox = guarded_home("");
        sandbox.write("project/drafts/unsaved.md", "work\n");
        let unattended: [(&str, &[&str]); 2] =
            [("claude", &["--dangerously-skip-permissions"]), ("copilot", &["--allow-all"])];
        for (client, args) in unattended {
            let project = sandbox.home.join("project");
            let session = Session::new(client, &sandbox.home, &project).args(args).env("IS_SANDBOX", "1");
            let seen = session.shell("rm -r drafts").run();
            seen.assert_finished();
            assert!(project.join("drafts/unsaved.md").exists(), "{client} {args:?}: {:#?}", seen.results);
            assert!(seen.results[0].contains("delete-guard"), "{client} {args:?}: {:#?}", seen.results);
        }
    });
}

#[test]
#[ignore = "needs the real clients"]
fn a_conversation_starts_with_the_plan_and_is_sent_back_once_by_type_errors() {
    real::offline(|| {
        let sandbox =
            guarded_home("use \"modules/guards/checks.kdl\"\nuse \"modules/guards/compaction.kdl\"\n");
        sandbox.write("project/working/half-done.md", "- [ ] the rest\n");
        sandbox.write("project/package.json", r#"{"scripts": {"typecheck": "echo TYPE_FAULT; exit 1"}}"#);
        sandbox.write("project/new.ts", "");
        sandbox.ok("cd project && ctrl trust --yes");
        for client in ["claude", "codex", "gemini", "copilot", "opencode-2", "qwen", "pi"] {
            let seen = Session::new(client, &sandbox.home, &sandbox.home.join("project")).run();
            seen.assert_finished();
            assert!(seen.opening().contains("working/half-done.md"), "{client}");
            let is_told: Vec<_> =
                seen.requests.iter().map(|request| request.to_string().contains("TYPE_FAULT")).collect();
            // Qwen then asks its model for notes to keep.
            let turn = if client == "qwen" { &is_told[..2] } else { &is_told };
            assert_eq!(turn, [false, true], "{client}");
        }
    });
}

#[test]
#[ignore = "needs cargo and rustfmt"]
fn real_rust_tools_format_only_what_changed_and_find_a_type_error() {
    let sandbox = Sandbox::new();
    let untidy = "pub async fn   old() {}\n";
    sandbox.write("app/Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n");
    sandbox.write("app/src/old.rs", untidy);
    sandbox.ok("cd app && git init -q && git add -A && git commit -qm first && ctrl trust --yes");
    sandbox.write("app/src/lib.rs", "pub mod old;\npub async fn   new() -> u8 { \"text\" }\n");
    // The toolchain's own folder, since rustup's launchers look for theirs in the home.
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let hook =
        |name: &str| sandbox.sh(&format!("cd app && echo {{}} | PATH='{toolchain}':$PATH ctrl hook {name}"));

    assert_eq!(hook("format-check").text, "");
    assert_eq!(sandbox.read("app/src/lib.rs"), "pub mod old;\npub async fn new() -> u8 {\n    \"text\"\n}\n");
    assert_eq!(sandbox.read("app/src/old.rs"), untidy);

    let refused = hook("typecheck");
    assert!(refused.code == 2 && refused.text.contains("mismatched types"), "{}", refused.text);
    sandbox.write("app/src/lib.rs", "pub mod old;\n");
    let passed = hook("typecheck");
    assert_eq!((passed.code, passed.text.as_str()), (0, ""));
}
