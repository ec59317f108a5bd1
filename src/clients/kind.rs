//! The kinds of item that a client can load.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Instructions,
    Rule,
    Skill,
    Command,
    Agent,
    Server,
    Hook,
    Permission,
    /// Any other top-level key of `settings.json`.
    Setting,
}

/// Each kind in order: its node in manifests and client files, and what one of them is called.
const KINDS: [(Kind, &str, &str); 9] = [
    (Kind::Instructions, "instructions", "instructions"),
    (Kind::Rule, "rules", "rule"),
    (Kind::Skill, "skills", "skill"),
    (Kind::Command, "commands", "command"),
    (Kind::Agent, "agents", "agent"),
    (Kind::Server, "mcp", "server"),
    (Kind::Hook, "hooks", "hook"),
    (Kind::Permission, "permissions", "permission"),
    (Kind::Setting, "settings", "setting"),
];

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        KINDS.into_iter().map(|(kind, ..)| kind)
    }

    pub fn node(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn noun(self) -> &'static str {
        KINDS[self as usize].2
    }
}
