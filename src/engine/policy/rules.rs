//! The `policy` node.

use jiff::civil::Date;

use super::address::AddressPattern;
use super::command::CommandPattern;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Origin, Result, Severity};
use crate::clients::Kind;
use crate::engine::fanout::Permission;
use crate::engine::fanout::permission_rule::{Rule, Subject};
use crate::syntax::document::Value;
use crate::syntax::kdl::Type::{self, Any, Choice, Text};
use crate::syntax::kdl::{MANY, Node, NodeEntry, Spec};

const LEVEL: Type = Choice(&["error", "warning"]);

pub(crate) const SPEC: Spec =
    Spec::new("policy", r#"policy { unmanaged "error" }"#).props(&[("level", LEVEL)]).children(&[
        Spec::new(ALLOW_SERVER, r#"allow-server url="https://mcp.example.com/*""#)
            .props(&[("url", Text), ("command", Text), ("name", Text), ("level", LEVEL)])
            .requires(&[&["url", "command"]]),
        Spec::new(ALLOW_SOURCE, r#"allow-source "https://git.example.com/acme/*""#)
            .args(1, MANY)
            .props(&[("level", LEVEL)]),
        Spec::new(REQUIRE, r#"require "permission:Read(.env)""#).args(1, MANY).props(&[("level", LEVEL)]),
        Spec::new(FORBID_SETTING, r#"forbid-setting "permissions" "defaultMode" "bypassPermissions""#)
            .args(2, MANY)
            .arg_type(Any)
            .props(&[("level", LEVEL)]),
        Spec::new(UNMANAGED, r#"unmanaged "error""#).args(1, 1).arg_type(LEVEL),
        Spec::new("exception", r#"exception "server:legacy" reason="Moves in March" expires="2027-03-31""#)
            .args(1, MANY)
            .props(&[
                ("reason", Text),
                ("expires", Text),
                ("repository", Text),
                ("client", Text),
                ("path", Text),
            ])
            .requires(&[&["reason"], &["expires"]]),
    ]);

pub(super) const ALLOW_SERVER: &str = "allow-server";
pub(super) const ALLOW_SOURCE: &str = "allow-source";
pub(super) const REQUIRE: &str = "require";
pub(super) const FORBID_SETTING: &str = "forbid-setting";
pub(super) const UNMANAGED: &str = "unmanaged";

/// One `policy` node. Each is judged alone, so that none can loosen another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub servers: Option<Ruled<Vec<AllowedServer>>>,
    pub sources: Option<Ruled<Vec<AddressPattern>>>,
    pub required: Vec<Ruled<Requirement>>,
    pub forbidden: Vec<Ruled<Setting>>,
    pub unmanaged: Option<Ruled<()>>,
    pub exceptions: Vec<Exception>,
}

/// What a rule is about, where it stands, and how much it matters.
#[derive(Clone, Debug)]
pub(crate) struct Ruled<T> {
    pub what: T,
    pub origin: Origin,
    pub level: Severity,
}

#[derive(Clone, Debug)]
pub(crate) struct AllowedServer {
    /// The only name that it may have.
    pub name: Option<String>,
    pub pattern: ServerPattern,
}

#[derive(Clone, Debug)]
pub(crate) enum ServerPattern {
    Url(AddressPattern),
    Command(CommandPattern),
}

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub kind: Kind,
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Setting {
    /// Dotted.
    pub key: String,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct Exception {
    /// Each may hold a `*`, as may the repository and the path.
    pub subjects: Vec<String>,
    pub repository: Option<String>,
    pub client: Option<String>,
    pub path: Option<String>,
    pub reason: String,
    /// The last day on which it holds, in UTC.
    pub expires: Date,
    pub origin: Origin,
}

fn invalid(entry: &NodeEntry, problem: &str, hint: &str) -> Diagnostic {
    Diagnostic::error(codes::POLICY_INVALID, problem).hint(hint).at(&entry.origin)
}

fn level(word: Option<&str>) -> Option<Severity> {
    word.map(|word| if word == "warning" { Severity::Warning } else { Severity::Error })
}

impl<T> Ruled<T> {
    fn new(what: T, node: &Node, usual: Severity) -> Self {
        Self { what, origin: node.origin.clone(), level: level(node.text("level")).unwrap_or(usual) }
    }
}

/// Adds to a list of what is allowed. The list has the strictest level of its lines.
fn allow<T>(list: &mut Option<Ruled<Vec<T>>>, line: Ruled<T>) {
    let list = list.get_or_insert(Ruled { what: Vec::new(), origin: line.origin, level: line.level });
    list.level = list.level.min(line.level);
    list.what.push(line.what);
}

impl Policy {
    pub fn read(node: &Node) -> Result<Self> {
        let (mut policy, usual) = (Self::default(), level(node.text("level")).unwrap_or(Severity::Error));
        for child in &node.children {
            match child.name.as_str() {
                ALLOW_SERVER => {
                    allow(&mut policy.servers, Ruled::new(AllowedServer::read(child)?, child, usual))
                }
                ALLOW_SOURCE => {
                    for entry in &child.args {
                        let pattern = AddressPattern::of_source(entry.text()).ok_or_else(|| {
                            invalid(entry, "that is no pattern for a source", "write a URL or a path")
                        })?;
                        allow(&mut policy.sources, Ruled::new(pattern, child, usual));
                    }
                }
                REQUIRE => {
                    for entry in &child.args {
                        policy.required.push(Ruled::new(Requirement::read(entry)?, child, usual));
                    }
                }
                FORBID_SETTING => policy.forbidden.push(Ruled::new(Setting::read(child)?, child, usual)),
                UNMANAGED => {
                    let own = level(Some(child.arg(0))).unwrap_or(usual).max(usual);
                    if policy.unmanaged.as_ref().is_none_or(|earlier| own < earlier.level) {
                        policy.unmanaged = Some(Ruled::new((), child, own));
                    }
                }
                _ => policy.exceptions.push(Exception::read(child)?),
            }
        }
        Ok(policy)
    }

    /// Whether it has no rule, so that everything passes it.
    pub fn is_empty(&self) -> bool {
        let Self { servers, sources, required, forbidden, unmanaged, exceptions: _ } = self;
        servers.is_none()
            && sources.is_none()
            && required.is_empty()
            && forbidden.is_empty()
            && unmanaged.is_none()
    }
}

impl AllowedServer {
    fn read(node: &Node) -> Result<Self> {
        let url = node.prop("url").map(|entry| {
            AddressPattern::of_url(entry.text()).map(ServerPattern::Url).ok_or_else(|| {
                invalid(entry, "that is no pattern for a URL", "write one such as https://mcp.example.com/*")
            })
        });
        let command = node.prop("command").map(|entry| {
            CommandPattern::new(entry.text()).map(ServerPattern::Command).ok_or_else(|| {
                invalid(
                    entry,
                    "that is no pattern for a command",
                    "write its words as in a shell, and close each quote",
                )
            })
        });
        let neither =
            || Diagnostic::error(codes::POLICY_INVALID, "it needs a `url` or a `command`").at(&node.origin);
        Ok(Self {
            name: node.text("name").map(str::to_owned),
            pattern: url.or(command).ok_or_else(neither)??,
        })
    }
}

impl Requirement {
    fn read(entry: &NodeEntry) -> Result<Self> {
        let (noun, name) = entry.text().split_once(':').unwrap_or_default();
        let kind = Kind::all().find(|kind| kind.noun() == noun).filter(|_| !name.trim().is_empty());
        let kind = kind.ok_or_else(|| {
            let nouns = Vec::from_iter(Kind::all().map(Kind::noun)).join(", ");
            invalid(entry, "`require` needs KIND:NAME", &format!("the kinds are {nouns}"))
        })?;
        let permission = Permission::parse("deny", name);
        let is_rule = !permission.tool.contains(['(', ')', ' '])
            && !matches!(Rule::new(&permission, name, true).subject, Subject::Unknown);
        if kind == Kind::Permission && !is_rule {
            return Err(invalid(entry, "that is no `deny` rule", "write one such as permission:Read(.env)"));
        }
        Ok(Self { kind, name: name.to_owned() })
    }

    pub fn selector(&self) -> String {
        format!("{}:{}", self.kind.noun(), self.name)
    }
}

impl Setting {
    fn read(node: &Node) -> Result<Self> {
        let (value, key) =
            node.args.split_last().map_or((Value::Null, &[][..]), |(last, key)| (last.value.clone(), key));
        match key.iter().find(|entry| entry.text().is_empty()) {
            Some(entry) => Err(invalid(entry, "a key must be text", "give the keys, and then the value")),
            None => Ok(Self { key: Vec::from_iter(key.iter().map(NodeEntry::text)).join("."), value }),
        }
    }

    /// As a client's file names a meaning: `key=value`.
    pub fn spelled(&self) -> String {
        format!("{}={}", self.key, super::keys::plain(&self.value))
    }
}

impl Exception {
    fn read(node: &Node) -> Result<Self> {
        let text = |name| node.text(name).map(str::to_owned);
        let refused = |problem: &str, hint: &str| {
            Diagnostic::error(codes::POLICY_INVALID, problem).hint(hint).at(&node.origin)
        };
        let is_known =
            |noun: &str| ["source", "file"].contains(&noun) || Kind::all().any(|kind| kind.noun() == noun);
        if !node.texts().all(|subject| subject.split_once(':').is_some_and(|(noun, _)| is_known(noun))) {
            let hint = "write server:NAME, source:NAME, setting:KEY, file:PATH, or what `require` names";
            return Err(refused("an exception names what it is for", hint));
        }
        Ok(Self {
            subjects: node.texts().map(str::to_owned).collect(),
            repository: text("repository"),
            client: text("client"),
            path: text("path"),
            reason: text("reason")
                .filter(|reason| !reason.trim().is_empty())
                .ok_or_else(|| refused("an exception needs a reason", "say why in `reason=`"))?,
            expires: text("expires")
                .and_then(|day| day.parse().ok())
                .ok_or_else(|| refused("`expires` is not a date", "write the last day as 2027-03-31"))?,
            origin: node.origin.clone(),
        })
    }
}
