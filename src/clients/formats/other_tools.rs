//! The names that other tools' formats take from clients.

/// The setup that `ctrl init` converts from dotbabel.
pub(crate) mod dotbabel {
    /// Its key for a source, the child of `fanout` for that, and the place that both take for granted.
    pub(crate) const SOURCES: [(&str, &str, &str); 3] = [
        ("rule_floor_source", "instructions", "CLAUDE.md"),
        ("commands_dir", "commands", ".claude/commands"),
        ("skills_dir", "skills", ".claude/skills"),
    ];
    /// Its usual outputs, each with its key among the substitutions and the client that ctrl writes it for.
    pub(crate) const TARGETS: [(&str, &str, &str); 3] = [
        ("AGENTS.md", "agents", "codex"),
        ("GEMINI.md", "gemini", "gemini"),
        (".github/copilot-instructions.md", "copilot", "copilot"),
    ];
}

/// The repository that `ctrl init` converts from ctrl+shft.
pub(crate) mod ctrlshft {
    pub(crate) const INSTRUCTIONS: &str = "CLAUDE.base.md";
    /// The clients that it sets up.
    pub(crate) const CLIENTS: [&str; 3] = ["claude", "codex", "copilot"];
}

/// The sandbox `srt`.
pub(crate) mod srt {
    /// It puts placeholders of these names in the working folder.
    pub(crate) const PLACEHOLDERS: &str = ".bashrc .bash_profile .profile .zshrc .zprofile .gitconfig .gitmodules \
        .ripgreprc .mcp.json .vscode .idea .claude/commands .claude/agents";
    /// Names the temp folder that it gives the command.
    pub(crate) const TEMP_VARIABLE: &str = "CLAUDE_CODE_TMPDIR";
}
