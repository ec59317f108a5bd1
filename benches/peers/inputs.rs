//! The benchmark's inputs. Equal arguments give equal bytes.

use std::fs;
use std::io::Result;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

const FILES_IN_A_FOLDER: usize = 50;
const WORDS: [&str; 8] = ["read", "the", "failing", "test", "before", "changing", "any", "code"];

pub fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, text)?;
    fs::set_permissions(path, PermissionsExt::from_mode(if text.starts_with("#!") { 0o755 } else { 0o644 }))
}

fn prose(seed: usize, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let line = |_| (0..10).map(|_| WORDS[random.usize(..WORDS.len())]).collect::<Vec<_>>().join(" ") + "\n";
    let text: String = (0..bytes / 30).map(line).collect();
    format!("{}.\n", &text[..bytes - 2])
}

/// `count` files of 4 KiB.
pub fn tree(top: &Path, count: usize) -> Result<()> {
    (0..count).try_for_each(|n| {
        write(&top.join(format!("d{:04}/f{n:06}.md", n / FILES_IN_A_FOLDER)), &prose(n, 4096))
    })
}

/// Where a tool looks for each kind of item.
pub struct Layout {
    pub config: (&'static str, &'static str),
    pub items: &'static str,
    pub agents: &'static str,
    pub servers: &'static str,
    /// The always-loaded rule, and its frontmatter.
    pub root_rule: (&'static str, &'static str),
}

pub const CTRL: Layout = Layout {
    config: (
        "ctrl.kdl",
        "clients \"claude\" \"codex\" \"gemini\" \"copilot\" \"opencode\" \"cursor\"\nfanout\n",
    ),
    items: ".claude",
    agents: "agents",
    servers: ".mcp.json",
    root_rule: ("CLAUDE.md", ""),
};

/// The names of the built-in clients, in quotes.
pub fn all_clients() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/clients"))? {
        let file = entry?.file_name();
        names.extend(file.to_string_lossy().strip_suffix(".kdl").map(|name| format!("{name:?}")));
    }
    Ok(names)
}

/// rulesync has no Gemini CLI target, so it serves one client fewer.
pub const RULESYNC: Layout = Layout {
    config: (
        "rulesync.jsonc",
        r#"{"targets": ["claudecode", "codexcli", "copilot", "opencode", "cursor"],
            "features": ["rules", "mcp", "commands", "subagents", "skills"]}"#,
    ),
    items: ".rulesync",
    agents: "subagents",
    servers: ".rulesync/mcp.json",
    root_rule: (".rulesync/rules/root.md", "---\nroot: true\n---\n"),
};

/// 100 skills of three files, 50 rules, 50 commands, 20 subagents and 10 MCP servers.
pub fn project(top: &Path, layout: &Layout) -> Result<()> {
    let items = top.join(layout.items);
    let item = |path: String, name: Option<String>, seed, bytes| {
        let name = name.map(|name| format!("name: {name}\n")).unwrap_or_default();
        write(
            &items.join(&path),
            &format!("---\n{name}description: Use for task {seed}\n---\n{}", prose(seed, bytes)),
        )
    };
    write(&top.join(layout.config.0), layout.config.1)?;
    write(&top.join(layout.root_rule.0), &[layout.root_rule.1, &prose(0, 1024)].concat())?;
    for n in 0..100 {
        item(format!("skills/skill-{n}/SKILL.md"), Some(format!("skill-{n}")), 1000 + n, 4096)?;
        write(&items.join(format!("skills/skill-{n}/references/notes.md")), &prose(2000 + n, 4096))?;
        write(&items.join(format!("skills/skill-{n}/scripts/run.sh")), &format!("#!/bin/sh\necho {n}\n"))?;
    }
    (1..50).try_for_each(|n| item(format!("rules/rule-{n}.md"), None, 3000 + n, 1024))?;
    (0..50).try_for_each(|n| item(format!("commands/command-{n}.md"), None, 4000 + n, 2048))?;
    (0..20).try_for_each(|n| {
        item(format!("{}/agent-{n}.md", layout.agents), Some(format!("agent-{n}")), 5000 + n, 2048)
    })?;
    let servers: serde_json::Map<_, _> = (0..10)
        .map(|n| (format!("server-{n}"), json!({"command": "true", "args": [format!("{n}")]})))
        .collect();
    write(&top.join(layout.servers), &json!({"mcpServers": servers}).to_string())
}

/// A home in which Claude Code has the items of [`project`] and a hook, and four more clients are in use.
pub fn home(top: &Path) -> Result<()> {
    let root_rule = (".claude/CLAUDE.md", "");
    project(
        top,
        &Layout {
            config: (".claude/hooks/log.sh", "#!/bin/sh\n"),
            servers: ".claude.json",
            root_rule,
            ..CTRL
        },
    )?;
    let hooks = json!({"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "~/.claude/hooks/log.sh"}]}]}});
    [".claude/settings.json", ".codex/hooks.json"]
        .iter()
        .try_for_each(|file| write(&top.join(file), &hooks.to_string()))?;
    let others = [".gemini/GEMINI.md", ".copilot/copilot-instructions.md", ".config/opencode/AGENTS.md"];
    others.iter().try_for_each(|file| write(&top.join(file), &prose(0, 1024)))
}
