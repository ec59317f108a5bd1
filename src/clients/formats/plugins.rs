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
    /// The folder of the home in which its own client would keep it. Its texts may name that.
    pub kept_in: Option<&'static str>,
    /// What no client gets through ctrl: files, and keys of the manifest.
    pub lost_files: &'static [&'static str],
    pub lost_keys: &'static [&'static str],
}

/// A folder that a plugin may write to, and that outlives its updates.
pub(crate) const PLUGIN_DATA: &str = "${CLAUDE_PLUGIN_DATA}";
pub(crate) const PROJECT_FOLDER: &str = "${CLAUDE_PROJECT_DIR}";
/// How the variable starts that holds an option of a plugin.
pub(crate) const OPTION_VARIABLE: &str = "CLAUDE_PLUGIN_OPTION_";
/// How the name starts of a tool of a plugin's server, in the native client.
pub(crate) const TOOL_PREFIX: &str = "mcp__plugin_";
pub(crate) const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
const NATIVE_VARIABLES: [&str; 2] = ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"];

pub(crate) static NATIVE: PluginFormat = PluginFormat {
    manifest: ".claude-plugin/plugin.json",
    places: &[
        (Kind::Skill, "skills"),
        (Kind::Command, "commands"),
        (Kind::Agent, "agents"),
        (Kind::Hook, NATIVE_HOOKS),
        (Kind::Server, ".mcp.json"),
    ],
    dialects: &[],
    placeholders: &[],
    variables: NATIVE_VARIABLES,
    kept_in: None,
    lost_files: &["settings.json"],
    lost_keys: &["channels", "settings"],
};

/// A native plugin needs no manifest. These files then tell it from a folder in the sources' layout.
pub(crate) const NATIVE_SIGNS: [&str; 2] = [NATIVE_HOOKS, ".lsp.json"];
const NATIVE_HOOKS: &str = "hooks/hooks.json";
/// Such a folder may be in that layout as well.
pub(crate) const UNDESCRIBED_RULES: &str = "rules";

/// A part of a native plugin that no other client has a place for.
pub(crate) struct Extra {
    pub what: &'static str,
    /// A folder, or a JSON file.
    pub place: &'static str,
    /// Where a manifest may name other places, as JSON pointers.
    pub keys: &'static [&'static str],
    /// Whether it is or starts a program.
    pub runs: bool,
}

/// The folder that the native client adds to its shell's PATH.
pub(crate) const PROGRAMS: &str = "bin";
pub(crate) static EXTRAS: [Extra; 6] = [
    Extra { what: "programs on PATH", place: PROGRAMS, keys: &[], runs: true },
    Extra { what: "LSP servers", place: ".lsp.json", keys: &["/lspServers"], runs: true },
    Extra {
        what: "monitors",
        place: "monitors/monitors.json",
        keys: &["/experimental/monitors", "/monitors"],
        runs: true,
    },
    Extra { what: "output styles", place: "output-styles", keys: &["/outputStyles"], runs: false },
    Extra { what: "themes", place: "themes", keys: &["/experimental/themes", "/themes"], runs: false },
    Extra { what: "workflows", place: "workflows", keys: &["/workflows"], runs: true },
];

/// With one of these beside its `package.json`, the native client installs a plugin's packages.
pub(crate) const PACKAGE_LOCKS: [&str; 4] =
    ["bun.lock", "bun.lockb", "npm-shrinkwrap.json", "package-lock.json"];
/// What stands between a plugin's name and its version in a tag.
pub(crate) const RELEASE_MARK: &str = "--v";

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
    kept_in: None,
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
    kept_in: Some(".gemini/extensions"),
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
    kept_in: None,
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
    /// The setting that holds what the user has chosen for each one's options.
    pub(crate) const OPTIONS: &str = "pluginConfigs";
    /// The settings that can hold back a part of one, as JSON pointers.
    pub(crate) const RESTRICTING: [&str; 3] = ["/permissions/deny", "/permissions/ask", "/hooks"];
}
