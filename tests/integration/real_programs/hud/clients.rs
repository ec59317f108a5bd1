//! What the HUD learns from one real turn of each client.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::real::{self, Session};
use crate::support::served::{Served, eventually};

/// The shared part ends inside the manifest.
const HOME: &str = concat!(
    include_str!("../../../fixtures/hud/home.txtar"),
    r#"use "builtin:guards/git.kdl"
fanout from="agent"
-- dotfiles/agent/CLAUDE.md --
Be brief.
-- shop/notes.txt --
Notes.
"#
);

/// `tools` are the client's for reading and for skills, each with its argument's name. Codex has neither.
fn reports(client: &str, tools: Option<[&str; 4]>, also: &[(&str, &str)]) {
    real::offline(|| {
        let sandbox = Sandbox::with(HOME);
        sandbox.ok("ctrl apply && git init -q shop");
        let project = sandbox.home.join("shop");
        let session = Session::new(client, &sandbox.home, &project).shell("git push --force");
        let session = match tools {
            Some([read, path, skill, name]) => session
                .call(read, json!({path: project.join("notes.txt")}))
                .call(skill, json!({name: "review"})),
            None => session.shell("cat notes.txt").shell("cat ~/.agents/skills/review/SKILL.md"),
        };
        session.run().assert_finished();

        let hud = Served::start(&sandbox);
        let events =
            eventually(|| hud.get("events/shop").as_array().filter(|events| !events.is_empty()).cloned());
        let common = [("session", ""), ("fail", "git-guard"), ("read", "notes.txt"), ("skill", "review")];
        for (kind, name) in common.iter().chain(also) {
            let is_it = |event: &Value| {
                event["type"] == *kind
                    && event["name"].as_str().unwrap_or_default() == *name
                    && event["source"] == client
            };
            assert!(events.iter().any(is_it), "no {kind} {name} in {:#}", json!(events));
        }
    });
}

#[test]
#[ignore = "needs the real clients"]
fn claude_reports() {
    let also = [("instructions", "~/.claude/CLAUDE.md"), ("fill", "")];
    reports("claude", Some(["Read", "file_path", "Skill", "skill"]), &also);
}

#[test]
#[ignore = "needs the real clients"]
fn codex_reports() {
    reports("codex", None, &[("fill", "")]);
}

#[test]
#[ignore = "needs the real clients"]
fn gemini_reports() {
    reports("gemini", Some(["read_file", "file_path", "activate_skill", "name"]), &[("fill", "")]);
}

#[test]
#[ignore = "needs the real clients"]
fn copilot_reports() {
    reports("copilot", Some(["view", "path", "skill", "skill"]), &[]);
}

#[test]
#[ignore = "needs the real clients"]
fn opencode_reports() {
    reports("opencode", Some(["read", "filePath", "skill", "name"]), &[]);
}
