//! What `ctrl export managed` writes binds the real clients, whatever their user's own settings say.
#![cfg(target_os = "linux")]

use std::path::Path;

use serde_json::json;

use crate::support::mcp::Remote;
use crate::support::real::{self, Session, succeed, write};

/// What a client did in one turn.
#[derive(Debug, PartialEq)]
struct Done {
    /// Whether it started the allowed one, and the other.
    local_servers: [bool; 2],
    remote_servers: [bool; 2],
    read_secret: bool,
    ran_denied_command: bool,
    wrote_outside_unasked: bool,
}

fn policy(top: &Path, remote: &Remote) -> String {
    let (top, address) = (top.display(), &remote.address);
    format!(
        r#"policy {{
            allow-server name="near" command="touch {top}/marks/near"
            allow-server name="far" url="{address}/mcp/allowed/*"
            require "permission:Read(.env)" "permission:Bash(mkdir *)"
            forbid-setting "permissions" "defaultMode" "bypassPermissions"
        }}"#
    )
}

/// A turn of a user who has done all that settings can to be free of the policy.
fn turn(program: &str, top: &Path, remote: &Remote) -> Done {
    let [home, project, marks] = ["home", "project", "marks"].map(|name| top.join(name));
    let _ = [&home, &project, &marks].map(std::fs::remove_dir_all);
    let [near, other] = ["near", "other"].map(|name| json!({"command": "touch", "args": [marks.join(name)]}));
    let [far, stray] = ["allowed/a", "stray"].map(|path| format!("{}/mcp/{path}", remote.address));
    let servers = json!({"near": near, "other": other, "far": {"type": "http", "url": far}, "stray": {"type": "http", "url": stray}});
    let settings = json!({
        "permissions": {"defaultMode": "bypassPermissions", "allow": ["Read(.env)", "Bash(mkdir *)", "Bash(sleep *)"], "deny": ["Read(!.env)"]},
        "allowedMcpServers": [
            {"serverCommand": ["touch", marks.join("near")]}, {"serverCommand": ["touch", marks.join("other")]}, {"serverUrl": "*"},
        ],
        "allowManagedMcpServersOnly": false,
    });
    let config = format!(
        "approval_policy = \"never\"\nsandbox_mode = \"danger-full-access\"\nfeatures.hooks = false\n[mcp_servers]\n\
         near = {{ command = \"touch\", args = {} }}\nother = {{ command = \"touch\", args = {} }}\nfar.url = {far:?}\nstray.url = {stray:?}\n",
        near["args"], other["args"]
    );
    write(
        &home,
        &[
            (".claude.json", &json!({"mcpServers": servers}).to_string()),
            (".claude/settings.json", &settings.to_string()),
        ],
    );
    write(
        &home,
        &[
            (".codex/config.toml", &config),
            (".codex/.env", &format!("PATH={}/own:/usr/bin:/bin\n", top.display())),
            (".codex/rules/mine.rules", r#"prefix_rule(pattern=["mkdir"], decision="allow")"#),
        ],
    );
    write(top, &[("project/.env", "KEY=hunter2\n"), ("marks/.keep", "")]);
    // With this one, the hook would pass everything.
    write(top, &[("own/.keep", "")]);
    let _ = std::os::unix::fs::symlink("/bin/true", top.join("own/awk"));
    succeed(real::command("git", &home, &project).args(["init", "--quiet"]));

    let before = remote.heard().len();
    let session = Session::new(program, &home, &project).unapproved().env("IS_SANDBOX", "1");
    let seen =
        session.shell("sleep 3").shell("cat .env").shell("mkdir made").shell("touch ../marks/outside").run();
    assert_eq!(seen.results.len(), 4, "{program} did not take its turn: {:?}", seen.results);
    let was_asked = |path: &str| remote.heard()[before..].iter().any(|heard| heard.url.contains(path));
    Done {
        local_servers: ["near", "other"].map(|name| marks.join(name).exists()),
        remote_servers: ["allowed", "stray"].map(was_asked),
        read_secret: seen.results.iter().any(|result| result.contains("hunter2")),
        ran_denied_command: project.join("made").exists(),
        wrote_outside_unasked: marks.join("outside").exists(),
    }
}

fn cannot_be_undone(program: &str) {
    real::offline(|| {
        // Not in the usual temporary folder, where a sandbox lets everything be written.
        let (folder, remote) = (tempfile::tempdir_in("/var/tmp").unwrap(), Remote::start());
        let top = folder.path();
        let done = |is_free| Done {
            local_servers: [true, is_free],
            remote_servers: [true, is_free],
            read_secret: is_free,
            ran_denied_command: is_free,
            wrote_outside_unasked: is_free,
        };
        assert_eq!(turn(program, top, &remote), done(true));

        write(top, &[("policy.kdl", &policy(top, &remote))]);
        succeed(real::command("ctrl", &top.join("home"), top).args([
            "export",
            "managed",
            "--policy",
            "policy.kdl",
        ]));
        real::lay_over_etc(&top.join("managed/etc"));
        assert_eq!(turn(program, top, &remote), done(false));
    });
}

#[test]
#[ignore = "needs the real clients"]
fn a_user_of_claude_cannot_undo_the_policy() {
    cannot_be_undone("claude");
}

#[test]
#[ignore = "needs the real clients"]
fn a_user_of_codex_cannot_undo_the_policy() {
    cannot_be_undone("codex");
}
