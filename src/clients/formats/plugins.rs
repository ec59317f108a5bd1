//! The formats in which plugins are published.

use super::native::PLUGIN_ROOT;
use crate::clients::Kind;

pub(crate) struct PluginFormat {
    /// The file that makes a folder such a plugin.
    pub manifest: &'static str,
    /// Where it keeps each kind, unless the manifest says otherwise.
    pub places: &'static [(Kind, &'static str)],
    /// The kinds that are not in the sources' format, each with the client whose format it has.
    pub dialects: &'static [(Kind, &'static str)],
    /// Its placeholders, each with what the sources' format has for it.
    pub placeholders: &'static [(&'static str, &'static str)],
    /// The variables in which its programs expect their root and their data folder.
    pub variables: [&'static str; 2],
    /// What no client gets through ctrl: files, and keys of the manifest.
    pub lost_files: &'static [&'static str],
    pub lost_keys: &'static [&'static str],
}

/// A folder that a plugin may write to, and that outlives its updates.
pub(crate) const PLUGIN_DATA: &str = "${CLAUDE_PLUGIN_DATA}";
pub(crate) const PROJECT_FOLDER: &str = "${CLAUDE_PROJECT_DIR}";
/// How the variable starts that holds an option of a plugin.
pub(crate) const OPTION_VARIABLE: &str = "CLAUDE_PLUGIN_OPTION_";
pub(crate) const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
const NATIVE_VARIABLES: [&str; 2] = ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"];

pub(crate) static NATIVE: PluginFormat = PluginFormat {
    manifest: ".claude-plugin/plugin.json",
    places: &[
        (Kind::Skill, "skills"),
        (Kind::Command, "commands"),
        (Kind::Agent, "agents"),
        (Kind::Hook, "hooks/hooks.json"),
        (Kind::Server, ".mcp.json"),
    ],
    dialects: &[],
    placeholders: &[],
    variables: NATIVE_VARIABLES,
    lost_files: &[".lsp.json", "bin", "monitors", "output-styles", "settings.json", "themes", "workflows"],
    lost_keys: &["channels", "experimental", "lspServers", "outputStyles", "workflows"],
};

/// The keys of a native manifest, or of a marketplace's entry, that name other places.
pub(crate) const NATIVE_KEYS: [(Kind, &str); 5] = [
    (Kind::Skill, "skills"),
    (Kind::Command, "commands"),
    (Kind::Agent, "agents"),
    (Kind::Hook, "hooks"),
    (Kind::Server, "mcpServers"),
];

/// Agent Plugins 1.0.
pub(crate) static PORTABLE: PluginFormat = PluginFormat {
    manifest: "plugin.json",
    places: &[(Kind::Skill, "skills"), (Kind::Server, "mcp.json")],
    dialects: &[],
    placeholders: &[("${PLUGIN_ROOT}", PLUGIN_ROOT), ("${PLUGIN_DATA}", PLUGIN_DATA)],
    variables: ["PLUGIN_ROOT", "PLUGIN_DATA"],
    lost_files: &[],
    lost_keys: &["extensions"],
};
/// Where its schemas are. Its manifest names one.
pub(crate) const PORTABLE_SCHEMAS: &str = "https://agent-plugins.org/schemas/1.0.0/";

pub(crate) static EXTENSION: PluginFormat = PluginFormat {
    manifest: "gemini-extension.json",
    places: &[
        (Kind::Instructions, "GEMINI.md"),
        (Kind::Skill, "skills"),
        (Kind::Command, "commands"),
        (Kind::Agent, "agents"),
        (Kind::Hook, "hooks/hooks.json"),
    ],
    dialects: &[
        (Kind::Command, "gemini"),
        (Kind::Agent, "gemini"),
        (Kind::Hook, "gemini"),
        (Kind::Server, "gemini"),
    ],
    placeholders: &[
        ("${extensionPath}", PLUGIN_ROOT),
        ("${workspacePath}", PROJECT_FOLDER),
        ("${/}", "/"),
        ("${pathSeparator}", "/"),
    ],
    variables: NATIVE_VARIABLES,
    lost_files: &["policies"],
    lost_keys: &["excludeTools", "plan", "settings", "themes"],
};

/// A package of the Agent Package Manager.
pub(crate) static APM: PluginFormat = PluginFormat {
    manifest: "apm.yml",
    places: &[
        (Kind::Rule, ".apm/instructions"),
        (Kind::Skill, ".apm/skills"),
        (Kind::Skill, "skills"),
        (Kind::Command, ".apm/prompts"),
        (Kind::Agent, ".apm/agents"),
        (Kind::Hook, ".apm/hooks"),
        (Kind::Hook, "hooks"),
    ],
    dialects: &[
        (Kind::Rule, "copilot"),
        (Kind::Command, "vscode"),
        (Kind::Agent, "copilot"),
        (Kind::Hook, "copilot"),
    ],
    placeholders: &[("${PLUGIN_ROOT}", PLUGIN_ROOT)],
    variables: NATIVE_VARIABLES,
    lost_files: &[".apm/chatmodes", ".apm/context"],
    lost_keys: &[],
};

/// A folder with several manifests is read by the first, which can say the most.
pub(crate) static FORMATS: [&PluginFormat; 4] = [&NATIVE, &EXTENSION, &PORTABLE, &APM];

impl PluginFormat {
    pub fn is(&self, other: &Self) -> bool {
        self.manifest == other.manifest
    }
}

/// Where Claude Code records what it has installed, below the home.
pub(crate) mod installed {
    pub(crate) const PLUGINS: &str = ".claude/plugins/installed_plugins.json";
    pub(crate) const MARKETPLACES: &str = ".claude/plugins/known_marketplaces.json";
    /// The setting that switches each on or off.
    pub(crate) const ENABLED: &str = "enabledPlugins";
}
