//! The kinds of item that a client can load, and what holds for each.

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

/// How a client stores the items of a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// All are joined in one text.
    Joined,
    /// Each is a file or folder under its name.
    Named,
    /// Each is a part of a document of settings.
    Document,
}

/// When someone else's item waits for `ctrl trust`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NeedsTrust {
    /// Unless the item is of a form that is known to be harmless, such as a `deny` rule.
    Always,
    /// If its frontmatter starts programs.
    ForFrontmatter,
    /// It is only ever text for the model.
    Never,
}

struct Row {
    /// Its node in manifests and client files.
    node: &'static str,
    /// What one of them is called.
    noun: &'static str,
    storage: Storage,
    needs_trust: NeedsTrust,
}

/// A kind needs trust unless its row says otherwise.
const fn row(node: &'static str, noun: &'static str, storage: Storage) -> Row {
    Row { node, noun, storage, needs_trust: NeedsTrust::Always }
}

const fn markdown(node: &'static str, noun: &'static str) -> Row {
    Row { needs_trust: NeedsTrust::ForFrontmatter, ..row(node, noun, Storage::Named) }
}

impl Kind {
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    const fn row(self) -> Row {
        match self {
            Self::Instructions => {
                Row { needs_trust: NeedsTrust::Never, ..row("instructions", "instructions", Storage::Joined) }
            }
            Self::Rule => markdown("rules", "rule"),
            Self::Skill => markdown("skills", "skill"),
            Self::Command => markdown("commands", "command"),
            Self::Agent => markdown("agents", "agent"),
            Self::Server => row("mcp", "server", Storage::Document),
            Self::Hook => row("hooks", "hook", Storage::Document),
            Self::Permission => row("permissions", "permission", Storage::Document),
            Self::Setting => row("settings", "setting", Storage::Document),
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        use Kind::*;
        [Instructions, Rule, Skill, Command, Agent, Server, Hook, Permission, Setting].into_iter()
    }

    pub fn node(self) -> &'static str {
        self.row().node
    }

    pub fn noun(self) -> &'static str {
        self.row().noun
    }

    pub fn storage(self) -> Storage {
        self.row().storage
    }

    pub fn needs_trust(self) -> NeedsTrust {
        self.row().needs_trust
    }
}
