//! The shipped policy, the user's file and the project's `quality` node, each overriding the one before.

use std::time::Duration;

use camino::Utf8Path;
use serde::Serialize;

use super::rules::{Level, Limit, Profile, REQUIRED, RULES, Rule};
use crate::base::diagnostic::{Failure, Origin, Result, did_you_mean};
use crate::base::digest::plain_text;
use crate::base::machine::Machine;
use crate::base::skipped::{self, Skipped};
use crate::engine::state::Grant;
use crate::engine::workspace::CheckNodes;
use crate::services::checks::project::{self, Globs, bad_value};
use crate::services::checks::{self, Choices, Format, Job, Role, by_name};
use crate::syntax::kdl::{MANY, Node, NodeEntry, Spec, Type};

const USER_FILE: &str = ".config/ctrl/quality.kdl";
const SHIPPED: &str = "shipped";
const TIMEOUT_SECONDS: f64 = 900.0;
const EXCLUDED: [&str; 2] = ["**/*.min.js", ".ctrl"];

const PROFILE: Spec =
    Spec::new("profile", r#"profile "pr""#).args(1, 1).arg_type(Type::Choice(Profile::NAMES));
const TIMEOUT: Spec = Spec::new("timeout", "timeout 600").args(1, 1).arg_type(Type::Number);
const RULE: Spec = Spec::new("rule", r#"rule "size.file_loc" limit=400 level="error""#).args(1, 1).props(&[
    ("limit", Type::Number),
    ("level", Type::Choice(Level::NAMES)),
    ("profile", Type::Choice(Profile::NAMES)),
    ("required", Type::Flag),
]);
const TOOL: Spec =
    Spec::new("tool", r#"tool "audit" measures="security" format="sarif" { command "./audit" }"#)
        .args(1, 1)
        .props(&[
            ("measures", Type::Choice(Role::NAMES.split_at(Role::Format as usize).1)),
            ("in", Type::Text),
            ("extensions", Type::Text),
            ("format", Type::Choice(Format::NAMES)),
            ("report", Type::Text),
            ("timeout", Type::Number),
        ])
        .requires(&[&["measures"]])
        .children(&[Spec::new("command", r#"command "make" "audit""#).args(1, MANY)]);
const FOR_USERS: Spec = Spec::new("quality", "quality { … }").children(&[PROFILE, TIMEOUT, RULE]);
const FOR_PROJECTS: Spec = FOR_USERS.children(&[
    PROFILE,
    TIMEOUT,
    RULE,
    TOOL,
    Spec::new("base", r#"base "origin/develop""#).args(1, 1),
    Spec::new("exclude", r#"exclude "generated/**""#).args(1, MANY),
    Spec::new("enable", r#"enable "cargo llvm-cov""#).args(1, MANY),
    Spec::new("disable", r#"disable "make lint""#).args(1, MANY),
]);

#[derive(Serialize)]
pub(crate) struct Setting<T> {
    pub value: T,
    /// `shipped`, or a file and line.
    pub from: String,
}

impl<T> Setting<T> {
    fn shipped(value: T) -> Self {
        Self { value, from: SHIPPED.to_owned() }
    }

    fn set(&mut self, value: Option<T>, origin: &Origin) {
        if let Some(value) = value {
            *self = Self { value, from: origin.to_string() };
        }
    }

    pub fn is_shipped(&self) -> bool {
        self.from == SHIPPED
    }
}

#[derive(Serialize)]
pub(crate) struct Configured {
    #[serde(skip)]
    pub(super) rule: &'static Rule,
    pub id: &'static str,
    pub about: &'static str,
    pub profile: Setting<Profile>,
    pub level: Setting<Level>,
    pub limit: Option<Setting<f64>>,
    pub required: Setting<bool>,
}

impl Configured {
    fn shipped(rule: &'static Rule) -> Self {
        Self {
            rule,
            id: rule.id,
            about: rule.about,
            profile: Setting::shipped(rule.profile),
            level: Setting::shipped(rule.level),
            limit: match rule.limit {
                Limit::None => None,
                Limit::AtMost(limit) | Limit::AtLeast(limit) => Some(Setting::shipped(limit)),
            },
            required: Setting::shipped(REQUIRED.contains(&rule.id)),
        }
    }

    pub(super) fn limit(&self) -> Option<f64> {
        self.limit.as_ref().map(|limit| limit.value)
    }

    pub fn is_minimum(&self) -> bool {
        matches!(self.rule.limit, Limit::AtLeast(_))
    }

    pub(super) fn applies(&self, profile: Profile) -> bool {
        self.profile.value <= profile && self.level.value != Level::Off
    }
}

pub(crate) struct Policy {
    pub rules: Vec<Configured>,
    pub profile: Setting<Profile>,
    /// In seconds, for each tool.
    pub timeout: Setting<f64>,
    pub(super) base: Option<String>,
    pub(super) excluded: Globs,
    pub(super) choices: Choices,
    pub grants: Vec<Grant>,
}

impl Policy {
    pub fn load(machine: &Machine, root: &Utf8Path) -> Result<Self, Failure> {
        let own = project::user_settings(machine, USER_FILE, FOR_USERS)?;
        Self::of(own, &CheckNodes::load(machine, root)?, machine, root)
    }

    /// `nodes` are those that come before the project's.
    pub(super) fn of(
        mut nodes: Vec<Node>,
        declared: &CheckNodes,
        machine: &Machine,
        root: &Utf8Path,
    ) -> Result<Self, Failure> {
        nodes.extend(declared.children(FOR_PROJECTS)?);
        let mut policy = Self {
            rules: RULES.iter().map(Configured::shipped).collect(),
            profile: Setting::shipped(Profile::Fast),
            timeout: Setting::shipped(TIMEOUT_SECONDS),
            base: None,
            excluded: Globs::default(),
            choices: Choices::default(),
            grants: Vec::new(),
        };
        Failure::check(
            nodes
                .iter()
                .filter_map(|node| Some(policy.take(node, machine, root).err()?.at(&node.origin)))
                .collect(),
        )?;
        let excluded = nodes.iter().filter(|node| node.name == "exclude").flat_map(Node::texts);
        let others: Vec<_> = skipped::names(&[Skipped::Installed, Skipped::Vendored])
            .map(|name| format!("**/{name}"))
            .collect();
        policy.excluded = Globs::new(excluded.chain(EXCLUDED).chain(others.iter().map(String::as_str)))?;
        Ok(policy)
    }

    pub fn rule(&self, id: &str) -> Result<&Configured> {
        Ok(&self.rules[rule_index(id)?])
    }

    pub(super) fn time_for(&self, job: &Job) -> Duration {
        job.timeout.unwrap_or(project::seconds(self.timeout.value))
    }

    /// A placeholder for each limit.
    pub(super) fn values(&self) -> Vec<(String, String)> {
        self.rules
            .iter()
            .filter_map(|rule| Some((format!("{{{}}}", rule.id), rule.limit()?.to_string())))
            .collect()
    }

    fn take(&mut self, node: &Node, machine: &Machine, root: &Utf8Path) -> Result<()> {
        match node.name.as_str() {
            "profile" => self.profile.set(by_name(node.arg(0)), &node.origin),
            "timeout" => self.timeout.set(node.args[0].value.as_f64(), &node.origin),
            "base" => self.base = Some(node.arg(0).to_owned()),
            "exclude" => Globs::check(&node.args)?,
            "enable" => self.choices.enabled.extend(known_tools(&node.args)?),
            "disable" => self.choices.disabled.extend(known_tools(&node.args)?),
            "rule" => self.take_rule(node)?,
            _ => self.take_tool(node, machine, root)?,
        }
        Ok(())
    }

    fn take_rule(&mut self, node: &Node) -> Result<()> {
        let rule = &mut self.rules[rule_index(node.arg(0))?];
        let counts = rule.rule.measure.role().is_none_or(Role::is_per_function);
        match (project::number(node, "limit"), &mut rule.limit) {
            (None, _) => {}
            (Some(_), None) => return Err(bad_value(format!("{} has no limit", rule.id))),
            (Some(limit), _) if counts && limit.fract() != 0.0 => {
                return Err(bad_value("this limit is a whole number"));
            }
            (Some(limit), _) if !counts && limit > 100.0 => {
                return Err(bad_value("this limit is a percentage"));
            }
            (given, Some(limit)) => limit.set(given, &node.origin),
        }
        rule.level.set(node.text("level").and_then(by_name), &node.origin);
        rule.profile.set(node.text("profile").and_then(by_name), &node.origin);
        rule.required.set(node.prop("required").map(|_| node.flag("required")), &node.origin);
        Ok(())
    }

    fn take_tool(&mut self, node: &Node, machine: &Machine, root: &Utf8Path) -> Result<()> {
        let (Some(role), [command]) = (node.text("measures").and_then(by_name::<Role>), &node.children[..])
        else {
            return Err(bad_value("`tool` needs exactly one `command`")
                .hint(format!("for example: {}", TOOL.example)));
        };
        let words = command.texts().map(str::to_owned).collect();
        let mut job = Job::declared(node.arg(0), project::folder(node, root)?, vec![role], words);
        job.format = node.text("format").and_then(by_name).unwrap_or(job.format);
        job.report = node.text("report").map(str::to_owned);
        job.timeout = project::number(node, "timeout").map(project::seconds);
        if !job.format.serves(role) || (job.format == Format::ExitCode && job.report.is_some()) {
            let serves = |name: &&str| by_name::<Format>(name).is_some_and(|format| format.serves(role));
            let formats: Vec<_> = Format::NAMES.iter().copied().skip(1).filter(serves).collect();
            return Err(bad_value(format!("{} cannot be read from `{}`", role.name(), job.format.name()))
                .hint(format!("set `format=` to one of {}", formats.join(", "))));
        }
        let what = format!("quality tool {:?}: {}", job.name, job.command_line());
        self.grants.push(project::grant(machine, root, what, node, command.texts())?);
        let extensions = node.text("extensions").unwrap_or_default().replace(['.', ','], " ");
        self.choices.declared.push((job, extensions));
        Ok(())
    }
}

/// The settings in a manifest's `quality` nodes, as they are written, each with the file that holds it.
pub(super) fn written(declared: &CheckNodes) -> Vec<(String, String)> {
    let nodes = declared.children(FOR_PROJECTS).unwrap_or_default();
    nodes.iter().map(|node| (plain_text(node.written().trim()), node.origin.file.name.clone())).collect()
}

fn rule_index(id: &str) -> Result<usize> {
    RULES.iter().position(|rule| rule.id == id).ok_or_else(|| {
        let hint = did_you_mean(id, RULES.iter().map(|rule| rule.id));
        bad_value(format!("there is no rule `{id}`"))
            .hint(hint.unwrap_or_else(|| "`ctrl quality explain` lists them".to_owned()))
    })
}

fn known_tools(entries: &[NodeEntry]) -> Result<Vec<String>> {
    let known = |entry: &NodeEntry| {
        let name = entry.text();
        checks::tool_names().find(|known| *known == name).map(str::to_owned).ok_or_else(|| {
            let hint = did_you_mean(name, checks::tool_names())
                .unwrap_or_else(|| "declare it with a `tool` node".to_owned());
            bad_value(format!("ctrl knows no tool `{name}`")).hint(hint).at(&entry.origin)
        })
    };
    entries.iter().map(known).collect()
}
