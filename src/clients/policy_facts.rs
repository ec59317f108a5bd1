//! What a policy needs to know of a client: where else it finds settings and servers, what its settings mean, and
//! where an administrator can bind it.

use serde::Deserialize;

use super::properties::{arguments, arguments_of, choice, text, word_list};
use super::spec::list;
use crate::syntax::document::Value;
use crate::syntax::kdl::Type::{Any, Choice, Flag, Text};
use crate::syntax::kdl::{MANY, Node, Spec};

pub(super) const SPEC: Spec = Spec::new("policy", r#"policy { file ".tool/local.json" }"#).children(&[
    list("file", r#"file ".tool/local.json" personal=#true"#).props(&[
        ("personal", Flag),
        ("mixed", Flag),
        ("code", Flag),
        ("loads", Text),
    ]),
    list("runs", r#"runs "statusLine.command""#).props(&[("home", Flag)]),
    list("installs", r#"installs "plugins" names=#true"#).props(&[("names", Flag), ("in", Text)]),
    list("variable-files", r#"variable-files ".tool/.env""#),
    list("placeholders", r#"placeholders "{env:""#).props(&[("harmless-in", Text)]),
    list("folders", r#"folders "skillFolders" as=".tool/skills ~/.tool/skills""#)
        .props(&[("as", Text)])
        .requires(&[&["as"]]),
    list("layers", r#"layers ".tool/config.toml""#),
    Spec::new("inherits", r#"inherits "skill" "server""#).args(1, MANY).arg_type(Choice(&[
        "skill",
        "command",
        "agent",
        "rule",
        "server",
        "hook",
        "permission",
        "setting",
    ])),
    list("servers", r#"servers "profiles.+.mcpServers""#).props(&[("home", Flag)]),
    list("server-command", r#"server-command "mcp.command""#),
    list("variables", r#"variables "env""#),
    list("settings-under", r#"settings-under "workspace.settings""#).props(&[("home", Flag)]),
    list("marketplaces", r#"marketplaces "shops" enabled="plugins""#).props(&[("enabled", Text)]),
    Spec::new("own-marketplace", r#"own-marketplace "official" "https://git.example.com/official""#)
        .args(2, 2),
    list("follow", r#"follow "agents.+.file""#).props(&[
        ("in", Text),
        ("from", Text),
        ("then", Text),
        ("servers", Flag),
    ]),
    Spec::new("setting", r#"setting "mode" "yolo" means="permissions.defaultMode=bypassPermissions""#)
        .args(2, MANY)
        .arg_type(Any)
        .props(&[("means", Text), ("if", Text), ("unless", Text), ("unless-later", Text)])
        .requires(&[&["means"]]),
    Spec::new("managed", r#"managed "/etc/tool/settings.json" format="settings""#)
        .args(1, 1)
        .props(&[
            ("macos", Text),
            ("windows", Text),
            ("format", Choice(&["settings", "requirements", "locks"])),
        ])
        .children(&[Spec::new(
            "lock",
            r#"lock "noYolo" #true forbids="permissions.defaultMode=bypassPermissions""#,
        )
        .args(2, MANY)
        .arg_type(Any)
        .props(&[("forbids", Text), ("list", Flag)])
        .requires(&[&["forbids"]])]),
]);

/// Keys are dotted, and a `+` in one stands for any key or member.
pub(crate) struct PolicyFacts {
    pub files: Vec<OtherFiles>,
    /// More keys under which its documents, and the frontmatter of its agents, hold servers.
    pub server_tables: Keys,
    /// Keys whose value is a command line that it starts as a server.
    pub server_commands: Vec<String>,
    /// Keys of the variables that it gives to every server.
    pub variable_tables: Vec<String>,
    /// Files of such variables, which it looks for from where it starts upwards. They replace none that is set.
    pub variable_files: Vec<String>,
    /// Keys whose value it runs or loads as code, beside hooks and servers.
    pub run_keys: Keys,
    pub installs: Vec<Installs>,
    /// How each text starts, up to a `}`, that it replaces anywhere in its documents.
    pub placeholders: Vec<String>,
    /// The tables whose keys are the user's own names, where one of those hides no setting.
    pub free_tables: Vec<String>,
    /// Keys that name more folders, each with the usual places that it reads such a folder as.
    pub folders: Vec<(Vec<String>, Vec<String>)>,
    /// The documents that it lays over each other, in this order and from the outermost folder inwards.
    pub layers: Vec<String>,
    /// The kinds that it also takes from the folders above the one that it starts in.
    pub inherited: Vec<String>,
    /// Keys under which some of its documents hold what others have at the top.
    pub settings_tables: Keys,
    /// The keys of the places that plugins come from, and that of the plugins in use.
    pub marketplaces: Option<(Vec<String>, String)>,
    /// The name and the address of each marketplace that it has without being told.
    pub own_marketplaces: Vec<(String, String)>,
    pub references: Vec<Reference>,
    pub meanings: Vec<Meaning>,
    pub managed: Option<Managed>,
}

/// Keys, of which a client may ignore some in a project's files.
pub(crate) struct Keys {
    anywhere: Vec<String>,
    at_home: Vec<String>,
}

impl Keys {
    pub fn heeded(&self, is_at_home: bool) -> impl Iterator<Item = &String> + Clone {
        self.anywhere.iter().chain(self.at_home.iter().filter(move |_| is_at_home))
    }
}

/// Documents that a client reads beside its places.
pub(crate) struct OtherFiles {
    pub paths: Vec<String>,
    /// Whether they are meant to be one person's own.
    pub is_personal: bool,
    /// Whether they are mostly about other things, and so no sign of an agent.
    pub is_mixed: bool,
    /// Whether they are programs or prompts, and hold no settings.
    pub is_code: bool,
}

/// Keys that list what a client fetches and loads.
pub(crate) struct Installs {
    pub keys: Vec<String>,
    /// The only name of a file in which they mean that.
    pub only_in: Option<String>,
    /// Whether a bare word is a package and `a/b` a repository, as for npm. Otherwise they are paths.
    pub takes_names: bool,
}

/// Keys whose value is the path of one more document that the client reads.
pub(crate) struct Reference {
    pub keys: Vec<String>,
    /// The only name of a file in which they mean that.
    pub only_in: Option<String>,
    /// Where the path starts, seen from the folder of the file that gives it.
    pub from: String,
    /// The document's place in a folder, if the path may name one.
    pub then: Option<String>,
    /// Whether the document holds nothing but servers.
    pub is_of_servers: bool,
}

/// A setting that does what one of the sources' format does.
pub(crate) struct Meaning {
    pub key: String,
    pub values: Vec<Value>,
    /// As `key=value`.
    pub means: String,
    /// What the table that holds it must have too, and must not have, each as `key=value` or `key`.
    pub only_if: Vec<String>,
    pub unless: Vec<String>,
    /// As `unless`, where a later key outranks an earlier one: what must not follow it, or a table that it is in.
    pub unless_later: Vec<String>,
}

/// The file that outranks every setting of a user.
pub(crate) struct Managed {
    pub linux: String,
    pub macos: Option<String>,
    pub windows: Option<String>,
    pub format: ManagedFormat,
    pub locks: Vec<Lock>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ManagedFormat {
    /// The sources' format of settings, with its lists of what is allowed.
    Settings,
    /// Limits on a configuration in TOML.
    Requirements,
    /// Nothing but its `lock` nodes.
    #[default]
    Locks,
}

/// A managed key that keeps users from a setting.
pub(crate) struct Lock {
    pub key: String,
    pub value: Value,
    /// As `key=value`.
    pub forbids: Vec<String>,
}

impl PolicyFacts {
    pub(super) fn read(client: &Node) -> Self {
        let sections = || client.children_named(SPEC.name);
        let all = |name| sections().flat_map(move |section| section.children_named(name));
        let keys = |name| sections().flat_map(|section| arguments_of(section, name)).collect();
        let files = |node: &Node| OtherFiles {
            paths: paths(node),
            is_personal: node.flag("personal"),
            is_mixed: node.flag("mixed"),
            is_code: node.flag("code"),
        };
        let installs = |node: &Node| Installs {
            keys: arguments(node),
            only_in: text(node, "in"),
            takes_names: node.flag("names"),
        };
        let meaning = |node: &Node| Meaning {
            key: node.arg(0).to_owned(),
            values: values(node),
            means: text(node, "means").unwrap_or_default(),
            only_if: word_list(node, "if"),
            unless: word_list(node, "unless"),
            unless_later: word_list(node, "unless-later"),
        };
        let reference = |node: &Node| Reference {
            keys: arguments(node),
            only_in: text(node, "in"),
            from: text(node, "from").unwrap_or_default(),
            then: text(node, "then"),
            is_of_servers: node.flag("servers"),
        };
        let scoped = |name| {
            let [anywhere, at_home] = [false, true]
                .map(|home| all(name).filter(|node| node.flag("home") == home).flat_map(arguments).collect());
            Keys { anywhere, at_home }
        };
        Self {
            files: all("file").map(files).collect(),
            server_tables: scoped("servers"),
            server_commands: keys("server-command"),
            variable_tables: keys("variables"),
            variable_files: keys("variable-files"),
            run_keys: scoped("runs"),
            installs: all("installs").map(installs).collect(),
            placeholders: keys("placeholders"),
            free_tables: all("placeholders").flat_map(|node| word_list(node, "harmless-in")).collect(),
            folders: all("folders").map(|node| (arguments(node), word_list(node, "as"))).collect(),
            layers: keys("layers"),
            inherited: keys("inherits"),
            settings_tables: scoped("settings-under"),
            references: all("follow").map(reference).collect(),
            marketplaces: all("marketplaces")
                .next()
                .map(|node| (arguments(node), text(node, "enabled").unwrap_or_default())),
            own_marketplaces: all("own-marketplace")
                .map(|node| (node.arg(0).to_owned(), node.arg(1).to_owned()))
                .collect(),
            meanings: all("setting").map(meaning).collect(),
            managed: all("managed").next().map(Managed::read),
        }
    }
}

impl Managed {
    fn read(node: &Node) -> Self {
        let lock = |node: &Node| Lock {
            key: node.arg(0).to_owned(),
            value: if node.flag("list") { values(node).into() } else { values(node).swap_remove(0) },
            forbids: word_list(node, "forbids"),
        };
        Self {
            linux: node.arg(0).to_owned(),
            macos: text(node, "macos"),
            windows: text(node, "windows"),
            format: choice(node, "format").unwrap_or_default(),
            locks: node.children.iter().map(lock).collect(),
        }
    }
}

/// With `loads=`, the arguments are folders.
fn paths(node: &Node) -> Vec<String> {
    let (given, loaded) = (arguments(node), word_list(node, "loads"));
    if loaded.is_empty() {
        return given;
    }
    given.iter().flat_map(|folder| loaded.iter().map(move |file| format!("{folder}/{file}"))).collect()
}

/// The arguments after the key.
fn values(node: &Node) -> Vec<Value> {
    node.args.iter().skip(1).map(|entry| entry.value.clone()).collect()
}
