//! Compiles policies to the settings that an administrator places on a machine, and that outrank a user's own.

mod hooks;
mod requirements;
mod settings;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Origin, Result, Severity};
use crate::base::machine::Machine;
use crate::clients::policy_facts::{Managed, ManagedFormat};
use crate::clients::{Client, Kind, embedded};
use crate::engine::fanout::{Body, Item};
use crate::engine::policy::Policy;
use crate::engine::policy::address::AddressPattern;
use crate::engine::policy::launch::Launch;
use crate::engine::policy::rules::{AllowedServer, Ruled, ServerPattern};
use crate::engine::policy::servers::refusal;
use crate::syntax::document::{Document, Format};

/// One client's file.
pub(crate) struct Compiled {
    pub client: String,
    /// On Linux, macOS and Windows.
    pub places: [Option<String>; 3],
    /// From the top of the export: its place on Linux.
    pub name: String,
    pub text: String,
}

/// What every policy allows or demands at the level `error`.
struct Binding<'a> {
    servers: Option<Servers<'a>>,
    sources: Option<(Vec<&'a AddressPattern>, &'a Origin)>,
    denials: Vec<(&'a str, &'a Origin)>,
    items: &'a [Item],
}

struct Servers<'a> {
    /// The lines that no other policy narrows.
    allowed: Vec<&'a AllowedServer>,
    /// The manifest's servers that all allow, for a client that must be told each one.
    declared: Vec<(&'a str, Launch)>,
    origin: &'a Origin,
}

/// A client's file in the making.
struct Draft<'a> {
    client: &'a Arc<Client>,
    /// The folder of its file.
    folder: &'a str,
    guard: hooks::Guard,
    document: Value,
    gaps: &'a mut Vec<Diagnostic>,
}

impl Draft<'_> {
    fn set(&mut self, dotted: &str, value: Value) {
        *dotted.split('.').fold(&mut self.document, |table, name| &mut table[name]) = value;
    }

    /// Says where the file does not do just what a rule says.
    fn differs(&mut self, origin: &Origin, how: &str, hint: &str) {
        let message = format!("{}: {how}", self.client.title());
        self.gaps.push(Diagnostic::warning(codes::POLICY_NOT_EXPORTED, message).hint(hint).at(origin));
    }

    fn lacks(&mut self, origin: &Origin, rule: &str) {
        self.differs(
            origin,
            &format!("its managed settings cannot hold {rule}"),
            "`ctrl drift` still checks it",
        );
    }
}

fn binds<T>(rule: &&Ruled<T>) -> bool {
    rule.level == Severity::Error
}

impl<'a> Binding<'a> {
    fn of(policies: &[&'a Policy], items: &'a [Item]) -> Self {
        let lists: Vec<_> = policies.iter().flat_map(|policy| &policy.servers).filter(binds).collect();
        let is_allowed = |name: &str, launch: &Launch| {
            lists.iter().all(|list| refusal(&list.what, name, launch).is_none())
        };
        let is_common = |line: &&AllowedServer| {
            let mut launch = Launch::default();
            match &line.pattern {
                ServerPattern::Url(url) => launch.urls.push(url.text()),
                ServerPattern::Command(command) => launch.commands.push(command.words.clone()),
            }
            is_allowed(line.name.as_deref().unwrap_or_default(), &launch)
        };
        let declared = items.iter().filter_map(|item| {
            let Body::Server(server) = &item.body else { return None };
            let words =
                server.command.iter().map(|program| [std::slice::from_ref(program), &server.args].concat());
            let launch = Launch {
                urls: Vec::from_iter(server.url.clone()),
                commands: words.collect(),
                ..Launch::default()
            };
            is_allowed(&item.name, &launch).then_some((item.name.as_str(), launch))
        });
        let servers = lists.first().map(|first| Servers {
            allowed: lists.iter().flat_map(|list| &list.what).filter(is_common).collect(),
            declared: declared.collect(),
            origin: &first.origin,
        });

        let lists: Vec<_> = policies.iter().flat_map(|policy| &policy.sources).filter(binds).collect();
        let is_common = |own: &&AddressPattern| {
            lists
                .iter()
                .all(|list| list.what.iter().any(|other| other.admits_source(&own.text(), "/".into())))
        };
        let common = lists.iter().flat_map(|list| &list.what).filter(is_common);
        let required = policies.iter().flat_map(|policy| &policy.required).filter(binds);
        let denials = required.filter(|rule| rule.what.kind == Kind::Permission);
        Self {
            items,
            servers,
            sources: lists.first().map(|first| (common.collect(), &first.origin)),
            denials: denials.map(|rule| (rule.what.name.as_str(), &rule.origin)).collect(),
        }
    }
}

/// The files, and a warning for each rule that a client's file does not hold as it is written.
pub(crate) fn compile(
    machine: &Machine,
    policies: &[&Policy],
    items: &[Item],
) -> Result<(Vec<Compiled>, Vec<Diagnostic>)> {
    let (binding, mut files, mut gaps) = (Binding::of(policies, items), Vec::new(), left_out(policies));
    for client in embedded::all() {
        let Some(managed) = &client.policy.managed else { continue };
        let (folder, _) = managed.linux.rsplit_once('/').unwrap_or_default();
        let mut draft = Draft {
            client: &client,
            folder,
            guard: Default::default(),
            document: json!({}),
            gaps: &mut gaps,
        };
        lock_settings(&mut draft, managed, policies);
        match managed.format {
            ManagedFormat::Settings => settings::fill(&mut draft, &binding),
            ManagedFormat::Requirements => requirements::fill(&mut draft, &binding, machine),
            ManagedFormat::Locks => {
                binding.servers.iter().for_each(|servers| draft.lacks(servers.origin, "`allow-server`"));
                binding.denials.iter().for_each(|(rule, origin)| draft.lacks(origin, &format!("`{rule}`")));
            }
        }
        // An empty one is written too, so that it takes the place of one from a stricter policy.
        files.push(Compiled {
            client: client.name().to_owned(),
            places: [Some(managed.linux.clone()), managed.macos.clone(), managed.windows.clone()],
            name: managed.linux.trim_start_matches('/').to_owned(),
            text: text(&managed.linux, &draft.document)?,
        });
        files.extend(draft.guard.scripts().map(|(path, text)| Compiled {
            client: client.name().to_owned(),
            name: path.trim_start_matches('/').to_owned(),
            places: [Some(path.clone()), Some(path), None],
            text,
        }));
    }
    Ok((files, gaps))
}

fn lock_settings(draft: &mut Draft, managed: &Managed, policies: &[&Policy]) {
    for rule in policies.iter().flat_map(|policy| &policy.forbidden).filter(binds) {
        let setting = rule.what.spelled();
        let locks: Vec<_> = managed.locks.iter().filter(|lock| lock.forbids.contains(&setting)).collect();
        locks.iter().for_each(|lock| draft.set(&lock.key, lock.value.clone()));
        if locks.is_empty() {
            draft.lacks(&rule.origin, &format!("a ban on {setting}"));
        }
    }
}

/// What no client's file gets.
fn left_out(policies: &[&Policy]) -> Vec<Diagnostic> {
    let mut remarks = Vec::new();
    let mut remark = |origin: &Origin, what: &str| {
        remarks.push(
            Diagnostic::warning(codes::POLICY_NOT_EXPORTED, format!("not exported: {what}")).at(origin),
        );
    };
    for policy in policies {
        let mut levels = Vec::from_iter(policy.servers.iter().map(|rule| (rule.level, &rule.origin)));
        levels.extend(policy.sources.iter().map(|rule| (rule.level, &rule.origin)));
        levels.extend(policy.required.iter().map(|rule| (rule.level, &rule.origin)));
        levels.extend(policy.forbidden.iter().map(|rule| (rule.level, &rule.origin)));
        for (_, origin) in levels.into_iter().filter(|(level, _)| *level != Severity::Error) {
            remark(origin, "a rule at the level `warning`, since a client can only block");
        }
        for rule in policy.required.iter().filter(binds).filter(|rule| rule.what.kind != Kind::Permission) {
            remark(&rule.origin, &format!("`{}`, which only `ctrl drift` can require", rule.what.selector()));
        }
        for exception in &policy.exceptions {
            remark(&exception.origin, "an exception, since a client knows neither repositories nor dates");
        }
    }
    remarks
}

fn text(name: &str, document: &Value) -> Result<String> {
    if Format::from_file_name(name) != Some(Format::Toml) {
        return Ok(format!("{document:#}\n"));
    }
    let written = Document::parse(Format::Toml, "").and_then(|mut file| {
        let mut entries = document.as_object().into_iter().flatten();
        entries.try_for_each(|(key, value)| file.set(std::slice::from_ref(key), value))?;
        Ok(file.text().to_owned())
    });
    let text = written.map_err(|error| {
        Diagnostic::error(codes::DOCUMENT_VALUE, format!("{name} cannot be written: {error}"))
    })?;
    Ok(format!("# Written by `ctrl export managed`. Change the policy, and export it again.\n{text}"))
}

/// `text` as a regular expression, with `any` for each `*`.
fn regex(text: &str, any: &str) -> String {
    let piece = |c: char| match c {
        '*' => any.to_owned(),
        _ if r"\.^$|?+()[]{}".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(piece).collect()
}

fn without_repeats(mut values: Vec<Value>) -> Value {
    let mut seen = std::collections::HashSet::new();
    values.retain(|value| seen.insert(value.to_string()));
    values.into()
}
