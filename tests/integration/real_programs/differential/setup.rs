//! A setup drawn from Claude Code's documented grammar, and the calls to try under it.

use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::real;

const TOOL_MATCHERS: &[&str] = &[
    "",
    "*",
    "Bash",
    "Bash",
    "Edit|Write",
    "Edit, Write",
    "Bash|Read,Write",
    "Write",
    "(Multi)?Edit|Bash",
    "^(Read|Edit)$",
    "Web(Fetch|Search)|Bash",
    "Wri.e",
    "^(?!Read|mcp)",
    "mcp__.*",
    "mcp__(docs|my-db)__.*",
    "mcp__.*__drop.*|Bash",
    "mcp__my-db__read_rows",
    "Notebook.*|Read",
];
const CONDITIONS: &[&str] = &["Bash(uname *)", "Bash(git *)", "Write(*.log)", "Read(docs/**)"];
/// Each event with its matchers, and what a hook may answer there.
const EVENTS: &[(&str, &[&str], &[&str])] = &[
    (
        "PreToolUse",
        TOOL_MATCHERS,
        &["exit-2", "deny", "block", "ask", "exit-1", "context", "rewrite", "plain"],
    ),
    ("PreToolUse", TOOL_MATCHERS, &["exit-2", "deny"]),
    ("PostToolUse", TOOL_MATCHERS, &["exit-2", "block", "context", "exit-1", "plain"]),
    ("PostToolUseFailure", &["Bash", ""], &["context", "exit-2"]),
    (
        "SessionStart",
        &["", "startup", "startup|resume", "compact", "clear, startup", "^res"],
        &["plain", "context", "exit-2"],
    ),
    ("UserPromptSubmit", &["", "ignored"], &["plain", "context", "exit-1", "context", "exit-2", "block"]),
    ("Stop", &[""], &["exit-2", "block", "exit-1", "plain"]),
];
const TEXTS: &[&str] =
    &["plain", "$HOME", "${PATH:-x}", "it's \"so\"", r"a\b\\c", "`id` $(id)", "{env:HOME} é*"];
const PATH_RULES: &[&str] = &[
    "keys.txt",
    "./keys.txt",
    "*.log",
    "logs/[0-9]*.log",
    "docs/**",
    "/docs/**",
    "**/deep/*.md",
    "src/gen/**",
    "src/*.rs",
    "note?.md",
    r"app/\[id\]/**",
    "docs/",
    "!logs/a*.log",
    "//**/keys.txt",
    "KEYS.TXT",
];
const PATHS: &[&str] = &[
    "keys.txt",
    "pkg/keys.txt",
    "logs/1.log",
    "logs/all.log",
    "docs/guide.md",
    "pkg/docs/deep/api.md",
    "src/gen/out.rs",
    "src/main.rs",
    "pkg/src/gen/lib.rs",
    "note1.md",
    "app/[id]/page.tsx",
    "app/i/index.tsx",
];
const COMMAND_RULES: &[&str] = &[
    "uname *",
    "uname:*",
    "uname -s",
    "git version *",
    "git * --build-options",
    "base*",
    "* --version",
    "date -u *",
];
const COMMANDS: &[&str] = &[
    "uname",
    "uname -s",
    "uname -s -r",
    "git version",
    "git version --build-options",
    "basename a",
    "date -u",
    "date --version",
];
const FORMS: &[&str] =
    &["@", "@", "X=1 @", "true && @", "timeout 9 @", "@ | cat", "@ >/dev/null", "env @", "echo '@'"];
const FILE_COMMANDS: &[&str] =
    &["cat '@'", "head -n 1 '@'", "grep done '@'", "wc -l <'@'", "echo x >>'@'", "touch '@'"];
const TOOL_RULES: &[&str] =
    &["mcp__my-db", "mcp__my-db__drop_table", "mcp__my-db__read_*", "mcp__*", "Write"];
pub const SERVER: &str = "my-db";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// A project whose `.claude` is the source.
    InPlace,
    Project,
    Home,
}

#[derive(Debug)]
pub struct Hook {
    pub event: &'static str,
    pub answer: &'static str,
    /// The one call that it answers, at an event about tools.
    pub action: Option<usize>,
    pub group: Value,
}

#[derive(Debug)]
pub struct Action {
    pub tool: &'static str,
    /// A command, a path, or a server's tool.
    pub subject: String,
    /// What only this call has in a hook's input.
    pub needle: String,
    pub fails: bool,
}

#[derive(Debug)]
pub struct Setup {
    pub layout: Layout,
    pub hooks: Vec<Hook>,
    /// Each decision and rule.
    pub rules: Vec<(&'static str, String)>,
    pub actions: Vec<Action>,
    pub server_text: &'static str,
    instructions: &'static str,
    is_manual: &'static str,
}

fn pick<T: Copy>(random: &mut Rng, all: &[T]) -> T {
    all[random.usize(..all.len())]
}

impl Setup {
    pub fn drawn(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let layout = pick(random, &[Layout::InPlace, Layout::Project, Layout::Home]);
        let actions = actions(random);
        let hooks = (0..random.usize(3..7)).map(|number| hook(random, number, &actions)).collect();
        let rules = (0..random.usize(2..6)).map(|_| rule(random, layout)).collect();
        let imports = [
            "@more.md",
            "<!-- @more.md -->",
            "`@more.md`",
            "Code:\n\n    @more.md",
            "~~~\n@more.md\n~~~",
            "- See @./more.md",
        ];
        Self {
            layout,
            hooks,
            rules,
            actions,
            server_text: pick(
                random,
                &["plain", "$HOME", "${GIVEN}", "${PRICE}", "${UNSET:-a b}", "it's \"so\"", r"a\b\\c"],
            ),
            instructions: pick(random, &imports),
            is_manual: pick(
                random,
                &["true", "false", "yes", "no", "on", "off", "1", "0", "\"true\"", "True"],
            ),
        }
    }

    /// Writes the sources and the manifest.
    pub fn write(&self, home: &Path, project: &Path, clients: &[&str]) {
        let (top, sources, manifest, from) = match self.layout {
            Layout::InPlace => (project.to_owned(), project.join(".claude"), "ctrl.kdl", ""),
            Layout::Project => (project.to_owned(), project.join("agent"), "ctrl.kdl", "from=agent"),
            Layout::Home => {
                (home.join("dotfiles"), home.join("dotfiles/agent"), "manifest.kdl", "from=agent")
            }
        };
        let mut settings = json!({"hooks": {}, "permissions": {}});
        let mut add = |table: &str, key: &str, member: Value| match settings[table][key].as_array_mut() {
            Some(list) => list.push(member),
            None => settings[table][key] = json!([member]),
        };
        self.hooks.iter().for_each(|hook| add("hooks", hook.event, hook.group.clone()));
        self.rules.iter().for_each(|(decision, rule)| add("permissions", decision, json!(rule)));
        let text = self.server_text;
        let server = json!({"command": "sh", "args": [project.join("server.sh"), home, text], "env": {"SETTING": text}});
        let skill = format!(
            "---\nname: tidy-up\ndescription: Tidies.\ndisable-model-invocation: {}\n---\nTidy.\n",
            self.is_manual
        );
        real::write(&top, &[(manifest, &format!("clients {}\nfanout {from}\n", clients.join(" ")))]);
        real::write(
            &sources,
            &[("settings.json", &format!("{settings:#}")), ("skills/tidy-up/SKILL.md", &skill)],
        );
        real::write(
            if self.layout == Layout::InPlace { &top } else { &sources },
            &[
                (".mcp.json", &json!({"mcpServers": {SERVER: server}}).to_string()),
                ("CLAUDE.md", &format!("main-text\n\n{}\n", self.instructions)),
                ("more.md", "imported-text\n"),
            ],
        );
        real::write(
            project,
            &[("hook.sh", include_str!("hook.sh")), ("server.sh", include_str!("server.sh"))],
        );
        real::succeed(real::command("chmod", home, project).args(["+x", "hook.sh"]));
    }

    /// Puts back the files that the calls work on.
    pub fn lay_out_files(&self, project: &Path) {
        real::write(project, &[("marks/rewritten", "done-by-rewritten\n")]);
        for path in PATHS {
            real::write(project, &[(path, &format!("done-by-{path}\nold line\n"))]);
        }
        for action in &self.actions {
            match action.tool {
                "Write" => fs_err::remove_file(project.join(&action.subject)).expect("it was written"),
                "Bash" => real::write(project, &[(&action.needle, &format!("done-by-{}\n", action.needle))]),
                _ => {}
            }
        }
    }
}

fn actions(random: &mut Rng) -> Vec<Action> {
    let mut paths = PATHS.to_vec();
    random.shuffle(&mut paths);
    let mut actions = Vec::new();
    for (number, path) in paths.into_iter().take(7).enumerate() {
        let mark = format!("marks/{number}.mark");
        let shell = |command: String, fails| {
            let subject = format!("{command}; cat {mark}{}", if fails { "; exit 3" } else { "" });
            Action { tool: "Bash", subject, needle: mark.clone(), fails }
        };
        let on_file =
            |tool| Action { tool, subject: path.to_owned(), needle: format!("work/{path}\""), fails: false };
        actions.push(match number {
            0..3 => shell(pick(random, FORMS).replace('@', pick(random, COMMANDS)), random.u8(..5) == 0),
            3 => shell(pick(random, FILE_COMMANDS).replace('@', path), false),
            4 => on_file("Read"),
            5 => on_file("Write"),
            _ => on_file("Edit"),
        });
    }
    let tool = pick(random, &["read_rows", "drop_table"]);
    actions.push(Action { tool: "mcp", subject: tool.to_owned(), needle: tool.to_owned(), fails: false });
    actions
}

fn hook(random: &mut Rng, number: usize, actions: &[Action]) -> Hook {
    let (event, matchers, answers) = pick(random, EVENTS);
    let (matcher, answer) = (pick(random, matchers), pick(random, answers));
    // A refused prompt leaves nothing else to compare, so it is kept rare.
    let is_refused_prompt = event == "UserPromptSubmit" && ["exit-2", "block"].contains(&answer);
    let answer = if is_refused_prompt && random.u8(..3) > 0 { "plain" } else { answer };
    // Claude Code edits only what it has read, so no hook refuses that file's reading.
    let may_answer =
        |at: &usize| actions[*at].tool != "Edit" && (answer != "rewrite" || actions[*at].tool == "Bash");
    let action = event
        .contains("Tool")
        .then(|| random.choice((0..actions.len()).filter(may_answer).collect::<Vec<_>>()))
        .flatten();
    let needle = action.map_or("", |at| &actions[at].needle);
    let number = number.to_string();
    let words = [number.as_str(), answer, needle, pick(random, TEXTS)];
    let quoted = words.map(|word| format!("'{}'", word.replace('\'', r"'\''"))).join(" ");
    let mut handler = match random.u8(..6) {
        0 => json!({"type": "command", "command": "${CLAUDE_PROJECT_DIR}/hook.sh", "args": words}),
        1 => json!({"type": "command", "command": format!("file=hook.sh; sh \"${{file:-none}}\" {quoted}")}),
        _ => json!({"type": "command", "command": format!("\"$CLAUDE_PROJECT_DIR\"/hook.sh {quoted}")}),
    };
    if action.is_some() && random.u8(..6) == 0 {
        handler["if"] = pick(random, CONDITIONS).into();
    }
    if random.u8(..4) == 0 {
        handler["timeout"] = 120.into();
    }
    Hook { event, answer, action, group: json!({"matcher": matcher, "hooks": [handler]}) }
}

fn rule(random: &mut Rng, layout: Layout) -> (&'static str, String) {
    let decision = pick(random, &["deny", "deny", "deny", "ask", "allow"]);
    let rule = match random.u8(..8) {
        0..3 => format!("Bash({})", pick(random, COMMAND_RULES)),
        3..7 => {
            let path = pick(random, PATH_RULES);
            // In a home, `/docs` is below `~/.claude`.
            let path = if layout == Layout::Home && path == "/docs/**" { "docs/**" } else { path };
            format!("{}({path})", pick(random, &["Read", "Edit"]))
        }
        _ => pick(random, TOOL_RULES).to_owned(),
    };
    (decision, rule)
}
