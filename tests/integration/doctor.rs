//! `ctrl doctor`: each fault is planted, found, and given a fix.

use std::process::Command;

use crate::support::Sandbox;
use crate::support::fake_github;
use crate::support::streams::{Finish, Scratch};

const SECRETS: &str = "dotfiles/secrets/.env.secrets";
const NONE: [&str; 0] = [];

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

/// A home with a manifest, and a project to stand in.
fn setup() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("dotfiles/manifest.kdl", "");
    sandbox.write("p/README", "");
    sandbox
}

fn doctor(sandbox: &Sandbox, flags: &[&str]) -> Command {
    let mut command = sandbox.ctrl(&[&["doctor", "--json"], flags].concat());
    command.current_dir(sandbox.path("p"));
    command
}

/// `SEVERITY CODE` of each finding. Every one must have a fix, and the exit status must agree.
#[track_caller]
fn findings(command: &mut Command) -> Vec<String> {
    let run = command.run();
    assert!(!run.stdout.contains(&token()) && !run.stdout.contains("canary"), "{}", run.stdout);
    let report = run.json();
    let listed = report["diagnostics"].as_array().expect("a list");
    assert!(listed.iter().all(|finding| finding["hint"].is_string()), "{report:#}");
    assert_eq!(
        run.code,
        i32::from(listed.iter().any(|finding| finding["severity"] == "error")),
        "{report:#}"
    );
    let word = |value: &serde_json::Value| {
        value.as_str().and_then(|text| text.rsplit(':').next()).expect("text").to_owned()
    };
    listed
        .iter()
        .map(|finding| format!("{} {}", word(&finding["severity"]), word(&finding["code"])))
        .collect()
}

fn write_private(sandbox: &Sandbox, path: &str, text: &str) {
    sandbox.write(path, text);
    sandbox.chmod(path, 0o600);
}

fn git(sandbox: &Sandbox, folder: &str, args: &[&str]) {
    assert_eq!(sandbox.command("git").args(args).current_dir(sandbox.path(folder)).run().code, 0);
}

#[test]
fn faults_in_the_secrets_folder() {
    let misplaced = format!("REGISTRY={}", token());
    let cases: [(_, _, _, &[_]); 8] = [
        (SECRETS, "A=canary", 0o600, &[]),
        (SECRETS, "A=canary", 0o640, &["error loose_mode"]),
        (SECRETS, "canary\nB=$(canary)\nC=cmd:touch ran", 0o600, &["error syntax", "error syntax"]),
        ("dotfiles/secrets/app.pem", "", 0o644, &["error loose_mode"]),
        ("dotfiles/secrets/.env.agent", "GCP_CREDENTIALS_FILE=~/key.json", 0o644, &[]),
        ("dotfiles/secrets/.env.agent", &misplaced, 0o644, &["error misplaced_secret"]),
        ("dotfiles/secrets/.env", "A=1", 0o600, &["warning legacy_env"]),
        (".npmrc", &format!("//registry.example/:_authToken={}", token()), 0o644, &["error loose_mode"]),
    ];
    for (path, text, mode, expected) in cases {
        let sandbox = setup();
        sandbox.write(path, text);
        sandbox.chmod(path, mode);
        assert_eq!(findings(&mut doctor(&sandbox, &[])), expected, "{path}: {text}");
        assert!(!sandbox.path("p/ran").exists());
    }
}

#[test]
fn an_exported_secret_fails_except_in_ci() {
    let sandbox = setup();
    assert_eq!(findings(doctor(&sandbox, &[]).env("OPENAI_API_KEY", "canary")), ["error exported_secret"]);
    assert_eq!(findings(doctor(&sandbox, &[]).env("OPENAI_API_KEY", "").env("SSH_AUTH_SOCK", "/x")), NONE);
    assert_eq!(findings(doctor(&sandbox, &["--ci"]).env("OPENAI_API_KEY", "canary")), NONE);
}

#[test]
fn secret_files_that_git_tracks_or_would_track() {
    let sandbox = setup();
    sandbox.write("p/.env", "PORT=3000\n");
    sandbox.write("p/.env.example", format!("TOKEN={}\n", token()));
    git(&sandbox, "p", &["init"]);
    git(&sandbox, "p", &["add", "."]);
    assert_eq!(findings(&mut doctor(&sandbox, &[])), NONE);

    sandbox.write("p/web/.env.local", "DB_PASSWORD=\"canary-horse\"\n");
    git(&sandbox, "p", &["add", "."]);
    assert_eq!(findings(&mut doctor(&sandbox, &["--ci"])), ["warning tracked_secret"]);
    sandbox.write("p/web/.env.local", format!("TOKEN={}\n", token()));
    git(&sandbox, "p", &["add", "."]);
    assert_eq!(findings(&mut doctor(&sandbox, &["--ci"])), ["error tracked_secret"]);
    git(&sandbox, "p", &["rm", "--cached", "web/.env.local"]);

    write_private(&sandbox, SECRETS, "A=canary");
    git(&sandbox, "dotfiles", &["init"]);
    assert_eq!(findings(&mut doctor(&sandbox, &[])), ["error unignored_secret"]);
    git(&sandbox, "dotfiles", &["add", "."]);
    sandbox.write("dotfiles/.gitignore", "secrets/\n");
    assert_eq!(findings(&mut doctor(&sandbox, &[])), ["error tracked_secret"]);
    git(&sandbox, "dotfiles", &["rm", "--cached", "secrets/.env.secrets"]);
    assert_eq!(findings(&mut doctor(&sandbox, &[])), NONE);
}

#[test]
fn a_token_in_any_tracked_file_but_a_sample() {
    let issued = ["ghp_", &"q7Zp2L".repeat(6)].concat();
    let cases: [(_, _, &[_]); 9] = [
        (
            ".mcp.json",
            r#"{"mcpServers": {"a": {"command": "a", "env": {"A": "§"}}}}"#,
            &["error tracked_secret"],
        ),
        (
            ".cursor/mcp.json",
            r#"{"mcpServers": {"a": {"args": ["--key", "h3Wy6Tr1Kn8Bv4Cx9Ml2"]}}}"#,
            &["error tracked_secret"],
        ),
        (
            ".codex/config.toml",
            "[mcp_servers.a]\nurl = 'https://a.dev/h3Wy6Tr1Kn8Bv4Cx9Ml2'",
            &["warning tracked_secret"],
        ),
        (".claude/skills/test/run.sh", "run §", &["error tracked_secret"]),
        ("web/AGENTS.md", "Use §.", &["error tracked_secret"]),
        ("scripts/deploy.sh", "run §", &["error tracked_secret"]),
        ("tests/login.py", "run('§')", &[]),
        ("src/login.py", "password = 'hunter2'", &[]),
        (".vscode/mcp.json", r#"{"servers": {"a": {"env": {"TOKEN": "${input:token}"}}}}"#, &[]),
    ];
    for (name, text, expected) in cases {
        let sandbox = setup();
        sandbox.write(&format!("p/{name}"), text.replace('§', &issued));
        git(&sandbox, "p", &["init"]);
        git(&sandbox, "p", &["add", "."]);
        assert_eq!(findings(&mut doctor(&sandbox, &["--ci"])), expected, "{name}");
    }
}

#[test]
fn a_deny_rule_must_cover_reading_the_secrets() {
    let cases: [(_, &[_]); 4] = [
        (r#"{"permissions": {"deny": ["Read(//**/.env.secrets)"]}}"#, &[]),
        (r#"{"permissions": {"deny": ["Bash(cat secrets/*)"]}}"#, &["warning no_deny_rule"]),
        (r#"{"permissions": {"allow": ["Read(.env.secrets)"]}}"#, &["warning no_deny_rule"]),
        ("{}", &["warning no_deny_rule"]),
    ];
    for (settings, expected) in cases {
        let sandbox = setup();
        sandbox.write(".claude/settings.json", settings);
        assert_eq!(findings(&mut doctor(&sandbox, &[])), expected, "{settings}");
        assert_eq!(doctor(&sandbox, &["--strict"]).run().code, expected.len() as i32);
    }
}

#[test]
fn a_hook_that_has_changed_or_moved_waits_for_codexs_review_again() {
    const BEFORE: &str = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}"#;
    const STOP: &str = r#"{"matcher": "x", "hooks": [{"type": "command", "command": "echo é", "timeout": 5, "statusMessage": "Hi"}]}"#;
    // As the real Codex gives them for these two.
    const HASHES: [(&str, &str); 2] = [
        ("pre_tool_use", "sha256:39057ebd30cc98418da09c661f1ff844e076ba83820ea7f8a14b085993f1a440"),
        ("stop", "sha256:b117d80a55f9657046ee5ef327a636917bdbe420f124b111b598fc52464e3351"),
    ];
    let sandbox = setup();
    let file = sandbox.home.join(".codex/hooks.json");
    let record =
        |(event, hash)| format!("[hooks.state.'{}:{event}:0:0']\ntrusted_hash = '{hash}'\n", file.display());
    sandbox.write(".codex/config.toml", HASHES.map(record).concat());
    let waits = |before: &str| {
        sandbox.write(
            ".codex/hooks.json",
            format!(r#"{{"hooks": {{"PreToolUse": [{before}], "Stop": [{STOP}]}}}}"#),
        );
        findings(&mut doctor(&sandbox, &[])).iter().any(|finding| finding == "warning unreviewed_hooks")
    };
    let hooks = [BEFORE, &BEFORE.replace("true", "false"), &format!(r#"{{"hooks": []}}, {BEFORE}"#)];
    assert_eq!(hooks.map(waits), [false, true, true]);
}

#[test]
fn the_guards_or_a_fanned_out_rule_keep_every_client_out() {
    let sandbox = setup();
    sandbox.ok("mkdir -p .claude .codex .gemini .copilot .config/opencode");
    assert_eq!(findings(&mut doctor(&sandbox, &[])), ["warning no_deny_rule"; 5]);
    sandbox.write("dotfiles/agent/settings.json", r#"{"permissions": {"deny": ["Read(.env.secrets)"]}}"#);
    for node in [r#"use "builtin:guards""#, r#"fanout from="agent""#] {
        sandbox
            .write("dotfiles/manifest.kdl", format!("clients claude codex gemini copilot opencode\n{node}"));
        sandbox.ok("ctrl apply");
        assert_eq!(findings(&mut doctor(&sandbox, &[])), ["warning unreviewed_hooks"], "{node}");
    }
}

#[test]
fn settings_that_a_client_would_discard() {
    const LOST: &[&str] = &["error discarded_settings"];
    const IGNORED: &[&str] = &["warning ignored_setting"];
    const CLAUDE: &str = "p/.claude/settings.json";
    const HOOKS: &str =
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "x", "timeout": 30}]}]}}"#;
    let cases: &[(&str, &str, &[&str])] = &[
        (CLAUDE, HOOKS, &[]),
        (CLAUDE, "\u{feff}{\"unknown\": 1,\r\n\"permissions\": {\"defaultMode\": \"plan\"}}", &[]),
        (CLAUDE, "{} // canary", LOST),
        (CLAUDE, r#"{"model": "canary",}"#, LOST),
        (CLAUDE, "[]", LOST),
        (CLAUDE, r#"{"permissions": {"deny": "canary"}}"#, LOST),
        (CLAUDE, r#"{"permissions": {"defaultMode": "canary"}}"#, LOST),
        (CLAUDE, r#"{"hooks": {"Stop": [{"type": "command", "command": "canary"}]}}"#, LOST),
        (CLAUDE, r#"{"permissions": {"deny": ["Write(canary)"]}}"#, IGNORED),
        (CLAUDE, r#"{"permissions": {"deny": ["Read(/etc/canary)", "Read(/src/x)"]}}"#, IGNORED),
        (CLAUDE, r#"{"mcpServers": {}}"#, IGNORED),
        ("p/.mcp.json", r#"{"mcpServers": {"a": {"url": "canary"}, "b": {"command": "x"}}}"#, IGNORED),
        (".codex/config.toml", "model = 'x' # fine", &[]),
        (".codex/config.toml", "model = canary", LOST),
        (".codex/config.toml", "profile = 'canary'", LOST),
        (".codex/config.toml", "[mcp_servers.a]\nurl = 'canary'\nenv = {}", LOST),
        (".codex/hooks.json", r#"{"version": 1, "hooks": {}}"#, LOST),
        (".codex/hooks.json", HOOKS, &["warning unreviewed_hooks"]),
        (".gemini/settings.json", "{} // fine", &[]),
        (".gemini/settings.json", r#"{"hooks": {"PreToolUse": []}}"#, IGNORED),
        (".gemini/settings.json", &HOOKS.replace("Stop", "AfterAgent"), IGNORED),
        (".gemini/policies/a.toml", "[[rule]]\ndecision = 'deny'", LOST),
        (".copilot/settings.json", r#"{"permissions": {"deny": []}}"#, IGNORED),
        ("p/.github/hooks/a.json", "// canary\n{}", LOST),
        (
            "p/opencode.json",
            r#"{"mcp": {"a": {"type": "local", "command": ["x"]}, "b": {"enabled": false},}}"#,
            &[],
        ),
        ("p/opencode.json", r#"{"mcp": {"a": {"command": "canary"}}}"#, LOST),
    ];
    for (path, text, expected) in cases {
        let sandbox = setup();
        sandbox.write(path, text);
        let mut found = findings(&mut doctor(&sandbox, &[]));
        found.retain(|finding| !["warning no_deny_rule", "warning cannot_start"].contains(&&**finding));
        assert_eq!(found, *expected, "{path}: {text}");
    }
}

#[test]
fn a_linked_rules_file_is_skipped_by_its_client() {
    let sandbox = setup();
    sandbox.write("p/.codex/rules/real.rules", "");
    std::os::unix::fs::symlink("real.rules", sandbox.path("p/.codex/rules/linked.rules")).unwrap();
    assert_eq!(findings(&mut doctor(&sandbox, &["--ci"])), ["error discarded_settings"]);
}

#[test]
fn a_pin_needs_an_npm_that_honours_it() {
    let cases: [(_, _, &[_]); 6] = [
        ("min-release-age=7", "10.9.2", &["error old_npm"]),
        ("min-release-age=7", "11.9.0", &["error old_npm"]),
        ("min-release-age=7", "11.10.0", &[]),
        ("min-release-age=7", "12.0.0", &[]),
        ("min-release-age=7", "broken", &["warning old_npm"]),
        ("; min-release-age=7", "10.9.2", &[]),
    ];
    for (npmrc, version, expected) in cases {
        let sandbox = setup();
        sandbox.write(".npmrc", npmrc);
        sandbox.write("bin/npm", format!("#!/bin/sh\necho {version}\n"));
        assert_eq!(findings(doctor(&sandbox, &[]).env("PATH", sandbox.path("bin"))), expected, "{version}");
    }
}

#[test]
fn a_pin_is_judged_by_the_version_that_will_read_it() {
    let (rc, yaml) = ((".config/pnpm/rc", "minimum-release-age=10080"), "minimumReleaseAge: 10080\n");
    let pip = (".config/pip/pip.conf", "[global]\nuploaded-prior-to = P7D");
    let cases: [(_, _, &[_], &[_]); 10] = [
        ("pnpm", "10.34.10", &[rc], &[]),
        ("pnpm", "11.0.0", &[rc], &["error void_pin"]),
        ("pnpm", "10.34.10", &[(".config/pnpm/config.yaml", yaml)], &["error void_pin"]),
        ("pnpm", "9.15.9", &[("p/pnpm-workspace.yaml", yaml)], &["error breaking_pin"]),
        (
            "pnpm",
            "9.15.9",
            &[("p/pnpm-workspace.yaml", &format!("{yaml}packages: [a]"))],
            &["error void_pin"],
        ),
        (
            "pnpm",
            "9.15.9",
            &[("p/pnpm-workspace.yaml", yaml), ("p/package.json", r#"{"packageManager": "pnpm@11.0.0"}"#)],
            &[],
        ),
        (
            "pnpm",
            "10.34.10",
            &[rc, ("p/package.json", r#"{"packageManager": "pnpm@9.0.0"}"#)],
            &["error void_pin"],
        ),
        ("pip", "pip 26.0.1", &[pip], &["error breaking_pin"]),
        ("pip", "pip 25.3", &[pip], &["error void_pin"]),
        ("uv", "uv 0.8.22", &[(".config/uv/uv.toml", "exclude-newer = \"2025-01-01\"")], &[]),
    ];
    for (tool, version, files, expected) in cases {
        let sandbox = setup();
        files.iter().for_each(|(path, text)| sandbox.write(path, text));
        sandbox.write(&format!("bin/{tool}"), format!("#!/bin/sh\necho {version}\n"));
        let found = findings(doctor(&sandbox, &[]).env("PATH", sandbox.path("bin")));
        assert_eq!(found, expected, "{tool} {version} with {files:?}");
    }
}

#[test]
fn afk_fails_on_any_personal_token() {
    let (sandbox, github) = (setup(), fake_github::GitHub::start());
    assert_eq!(findings(&mut doctor(&sandbox, &["--afk"])), ["warning no_app"]);
    let app: String = github.variables().map(|(name, value)| format!("{name}={value}\n")).concat();
    write_private(&sandbox, SECRETS, &app);
    assert_eq!(findings(&mut doctor(&sandbox, &["--afk"])), NONE);

    let remote = format!("https://me:{}@git.example", token());
    for (name, value) in [("GITHUB_TOKEN", "canary"), ("GH_TOKEN", "canary"), ("ANY_NAME", &remote)] {
        let found = findings(doctor(&sandbox, &["--afk"]).env(name, value));
        assert_eq!(found, ["warning exported_secret", "error personal_token"], "{name}");
    }
    for (line, expected) in
        [("GH_TOKEN=cmd:false", "error personal_token"), ("GITHUB_APP_ID=", "error settings")]
    {
        write_private(&sandbox, SECRETS, &format!("{app}{line}"));
        assert_eq!(findings(&mut doctor(&sandbox, &["--afk"])), [expected]);
        assert_eq!(findings(&mut doctor(&sandbox, &[])), NONE);
    }
    assert!(github.state().requests.is_empty());
}

#[test]
fn drift_in_the_project_and_in_the_home() {
    let sandbox = setup();
    sandbox.write("dotfiles/manifest.kdl", "file \"~/at-home\" text=\"x\"");
    sandbox.write("p/ctrl.kdl", "file \"in-project\" text=\"x\"");
    assert_eq!(findings(&mut doctor(&sandbox, &[])), ["error drift"; 2]);
    assert_eq!(findings(&mut doctor(&sandbox, &["--ci"])), ["error drift"]);
    assert_eq!(findings(&mut doctor(&sandbox, &["--ci", "--global"])), NONE);

    sandbox.ok("ctrl apply && cd p && ctrl apply");
    assert_eq!(findings(&mut doctor(&sandbox, &[])), NONE);
    sandbox.ok("ln -sf gone .local/state/ctrl/bin/ctrl");
    assert_eq!(findings(&mut doctor(&sandbox, &[])), ["warning lost_program"]);

    sandbox.write("dotfiles/manifest.kdl", "fiel \"~/at-home\"");
    assert_eq!(findings(&mut doctor(&sandbox, &["--ci", "--global"])), ["error unknown_node"]);
    assert_eq!(findings(&mut Sandbox::new().ctrl(&["check", "--json"])), ["warning not_found"]);
}
