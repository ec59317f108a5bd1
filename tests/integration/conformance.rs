//! Takes each file of `clients/` through apply, drift, an edit, capture, adopt, a guard and uninstall.
//!
//! Each goes through it twice: as the built-in client, and as a copy that a manifest defines under another name and
//! in another folder. What is expected comes from the file itself, so a new client needs no line here.

use std::collections::BTreeMap;
use std::path::Path;

use kdl::{KdlDocument, KdlNode};
use serde_json::{Value, json};

use crate::support::Sandbox;

test_each_file::test_each_path! { in "./clients" => conforms }

/// Each kind with its source, which holds the kind's mark.
const SOURCES: [(&str, &str, &str); 7] = [
    ("instructions", "CLAUDE.md", "MARK_instructions\n"),
    ("rules", "rules/style.md", "MARK_rules\n"),
    ("skills", "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up.\n---\nMARK_skills\n"),
    ("commands", "commands/ship.md", "---\ndescription: Ships.\n---\nMARK_commands\n"),
    ("agents", "agents/helper.md", "---\nname: helper\ndescription: Helps.\n---\nMARK_agents\n"),
    ("mcp", ".mcp.json", r#"{"mcpServers": {"docs": {"command": "MARK_mcp"}}}"#),
    (
        "hooks permissions",
        "settings.json",
        r#"{"permissions": {"deny": ["Bash(MARK_permissions *)"]},
            "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "echo MARK_hooks"}]}]}}"#,
    ),
];

struct Trial {
    sandbox: Sandbox,
    client: KdlNode,
    name: String,
    /// `home` or `project`.
    scope: &'static str,
    /// The manifest's folder, from the home.
    root: &'static str,
}

fn conforms(file: &Path) {
    // These describe only where sources are. Nothing is written for them.
    if file.parent().is_some_and(|folder| folder.ends_with("layouts")) {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let sandbox = Sandbox::new();
        sandbox.write("app/ctrl.kdl", format!("clients \"codex\"\nfanout layout={name:?}\n"));
        return drop(sandbox.ok("cd app && ctrl plan"));
    }
    let (name, text) = (file.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(file).unwrap());
    let client = &KdlDocument::parse_v2(&text).unwrap().nodes()[0].clone();
    assert!(client.get("checked").is_some() || text.starts_with("// Sources: "), "it names no sources");
    let copy = text.replacen(&format!("client {name:?}"), r#"client "acme""#, 1).replace("~/", "~/.acme/");
    for (name, text, definition) in [(name, &text, ""), ("acme", &copy, copy.as_str())] {
        for scope in ["home", "project"] {
            eprintln!("{name} in a {scope}");
            Trial::new(name, text, definition, scope).run();
        }
    }
}

impl Trial {
    fn new(name: &str, text: &str, definition: &str, scope: &'static str) -> Self {
        let mut sandbox = Sandbox::new();
        let (root, manifest, guards) = match scope {
            "home" => ("dotfiles", "manifest.kdl", r#"use "builtin:guards/git.kdl""#),
            _ => ("app", "ctrl.kdl", ""),
        };
        let nodes = format!("{definition}\nclients {name:?}\n{guards}\nfanout from=\"agent\"\n");
        sandbox.write(&format!("{root}/{manifest}"), nodes);
        SOURCES.iter().for_each(|(_, file, text)| sandbox.write(&format!("{root}/agent/{file}"), text));
        sandbox.cwd = sandbox.home.join(root);
        sandbox.ok("git init -q");
        let client = KdlDocument::parse_v2(text).unwrap().nodes()[0].clone();
        Self { sandbox, client, name: name.to_owned(), scope, root }
    }

    fn run(&self) {
        self.apply();
        let skill = self.edit_and_capture();
        self.edit_hook();
        self.edit_server();
        let adopted = skill.filter(|_| self.scope == "home").map(|skill| self.adopt(&skill));
        if self.scope == "home" {
            self.guard();
        }
        self.sandbox.ok("ctrl uninstall --yes");
        assert_eq!(Vec::from_iter(self.outputs().into_keys()), Vec::from_iter(adopted), "left by uninstall");
    }

    /// The text of each file that is neither a source nor ctrl's state, by its path from the home.
    fn outputs(&self) -> BTreeMap<String, String> {
        let own = ["agent/", ".git/", ".ctrl/", "ctrl.kdl"].map(|name| format!("app/{name}"));
        let is_own =
            |path: &str| path.starts_with("dotfiles/") || own.iter().any(|own| path.starts_with(own));
        let files = self
            .sandbox
            .contents()
            .into_iter()
            .filter(|(path, what)| what.starts_with("file") && !is_own(path));
        files.map(|(path, _)| (path.clone(), self.sandbox.read(&path))).collect()
    }

    fn holding(&self, mark: &str) -> Vec<String> {
        self.outputs().into_iter().filter(|(_, text)| text.contains(mark)).map(|(path, _)| path).collect()
    }

    fn property(&self, child: &str, name: &str) -> Option<&str> {
        self.client.children()?.get(child)?.get(name)?.as_string()
    }

    /// Each kind arrives if, and only if, `ctrl clients` says that it does.
    fn apply(&self) {
        let before = self.sandbox.sh("ctrl drift").code;
        self.sandbox.ok("ctrl apply");
        assert!(before == 1 || self.outputs().is_empty(), "nothing was written yet");
        let listed: Value = self.sandbox.ok(&format!("ctrl clients {} --json", self.name)).parse().unwrap();
        for kind in SOURCES.iter().flat_map(|(kinds, ..)| kinds.split(' ')) {
            let support = listed["clients"][0]["kinds"][kind][self.scope]["support"].as_str().unwrap();
            let mut files = self.holding(&format!("MARK_{kind}"));
            // The generated guard stands behind a client's own rule.
            if files.len() > 1 {
                files.retain(|file| !file.ends_with("ctrl-deny.sh"));
            }
            assert_eq!(files.len(), usize::from(support != "no"), "{kind} ({support}) is in {files:?}");
        }
        self.sandbox.ok("ctrl drift");
        let before = self.outputs();
        self.sandbox.ok("ctrl apply");
        assert_eq!(self.outputs(), before, "a second apply");
    }

    /// Returns the path of the skill's copy, if the client takes skills.
    fn edit_and_capture(&self) -> Option<String> {
        let skill = self.holding("MARK_skills").pop()?;
        self.sandbox.write(&skill, self.sandbox.read(&skill) + "EDITED\n");
        assert_eq!(self.sandbox.sh("ctrl drift").code, 1, "the edit is drift");
        assert_ne!(self.sandbox.sh("ctrl apply").code, 0, "the edit is a conflict");
        self.sandbox.ok(&format!("ctrl capture --yes ~/{skill}"));
        assert!(
            self.sandbox.read(&format!("{}/agent/skills/tidy/SKILL.md", self.root)).ends_with("EDITED\n")
        );
        self.sandbox.ok("ctrl apply && ctrl drift");
        Some(skill)
    }

    fn edit_server(&self) {
        for file in self.holding("MARK_mcp") {
            let text = self.sandbox.read(&file);
            self.sandbox.write(&file, text.replace("MARK_mcp", "EDITED"));
            assert_eq!(self.sandbox.sh("ctrl drift").code, 1, "the edited server is drift");
            self.sandbox.ok("ctrl apply --force && ctrl drift");
            assert_eq!(self.sandbox.read(&file), text);
        }
    }

    /// A hook whose timeout was edited is the same hook.
    fn edit_hook(&self) {
        for file in self.holding("MARK_hooks").iter().filter(|file| file.ends_with(".json")) {
            let text = self.sandbox.read(file);
            let at = text[..text.find("MARK_hooks").unwrap()].rfind(r#""type""#).unwrap();
            let (before, after) = text.split_at(at);
            let edited = match after.contains(r#""timeout": 600"#) {
                true => after.replacen(r#""timeout": 600"#, r#""timeout": 50"#, 1),
                false => format!(r#""timeout": 50, {after}"#),
            };
            self.sandbox.write(file, [before, &edited].concat());
            assert_eq!(self.sandbox.sh("ctrl drift").code, 1, "the edited hook is drift");
            self.sandbox.ok("ctrl apply --force && ctrl drift");
            assert_eq!(self.sandbox.read(file).matches("MARK_hooks").count(), 1);
        }
    }

    /// Adopts a skill that the user made beside ctrl's, and returns its path.
    fn adopt(&self, beside: &str) -> String {
        let own = beside.replace("/tidy/", "/mine/");
        self.sandbox.write(&own, "---\nname: mine\ndescription: My own.\n---\nMARK_mine\n");
        self.sandbox.ok("ctrl adopt --yes && ctrl drift");
        assert_eq!(self.sandbox.read("dotfiles/agent/skills/mine/SKILL.md"), self.sandbox.read(&own));
        own
    }

    /// Runs the hook as it is installed, with the client's own name for its shell tool.
    fn guard(&self) {
        let installed = self.outputs().into_values().find_map(|text| {
            let strings =
                text.match_indices('"').map(|(at, _)| serde_json::Deserializer::from_str(&text[at..]));
            let mut strings = strings.filter_map(|rest| rest.into_iter::<String>().next()?.ok());
            strings
                .find(|command| command.ends_with(&format!("guards --client {:?} --timeout 600", self.name)))
        });
        assert_eq!(installed.is_some(), self.client.children().unwrap().get("hooks").is_some());
        let Some(hook) = installed else { return };
        let call = |command: &str| {
            let tool =
                self.property("tools", "Bash").and_then(|names| names.split(' ').next()).unwrap_or("Bash");
            let key = self.property("hook-protocol", "command-key").unwrap_or("command");
            self.sandbox.write(
                ".cache/event.json",
                json!({"tool_name": tool, "tool_input": {key: command}}).to_string(),
            );
            self.sandbox.sh(&format!("{{ {hook}; }} < ~/.cache/event.json"))
        };
        let (allowed, refused) = (call("git status"), call("git push --force origin main"));
        assert_eq!((allowed.code, allowed.text.as_str()), (0, ""));
        let reply = refused.text.parse::<Value>().unwrap_or_default();
        let is_refusal = match self.property("hook-protocol", "refusal").unwrap_or("status") {
            "status" => refused.code == 2,
            "permission" => refused.code == 0 && reply["permissionDecision"] == "deny",
            "decision" => refused.code == 0 && reply["decision"] == "deny",
            other => panic!("no check for the refusal {other:?}"),
        };
        assert!(is_refusal && refused.text.contains("git-guard"), "exit {}: {}", refused.code, refused.text);
    }
}
