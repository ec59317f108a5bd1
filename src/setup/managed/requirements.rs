//! Requirements in TOML, which limit what a user's configuration may say.

use serde_json::{Map, Value, json};

use super::{Binding, Draft, Servers, regex, without_repeats};
use crate::base::machine::Machine;
use crate::engine::fanout::Permission;
use crate::engine::fanout::permission_rule::{Anchor, PathPattern, Rule, Subject, prefix};
use crate::engine::policy::rules::ServerPattern;

/// What a `*` in a path stands for: no `..`, however it is spelled.
const BELOW: &str = r"(?:[^.%\\]|\.[^.%\\])*";

pub(super) fn fill(draft: &mut Draft, binding: &Binding, machine: &Machine) {
    let (mut commands, mut files) = (Vec::new(), Vec::new());
    for (written, origin) in &binding.denials {
        let is_guarded =
            draft.guard.add(machine, draft.client, draft.folder, written, binding.items).is_some();
        let permission = Permission::parse("deny", written);
        let rule = Rule::new(&permission, written, true);
        match &rule.subject {
            Subject::Command(glob) if let Some(words) = prefix(glob).and_then(shlex::split) => {
                let pattern = Vec::from_iter(words.iter().map(|word| json!({"token": word})));
                commands.push(json!({"pattern": pattern, "decision": "forbidden", "justification": format!("the rule {written}")}));
            }
            // The sandbox knows no project, and does not start with a glob that it would have to search the disk for.
            Subject::Path(path) if rule.tool == "Read" && is_fixed(path) => {
                files.push([if path.anchor == Anchor::Home { "~/" } else { "/" }, path.glob].concat().into());
            }
            _ if is_guarded => {}
            _ => draft.lacks(origin, &format!("`{written}`")),
        }
    }
    let hooks = std::mem::take(&mut draft.guard.entries);
    if !hooks.is_empty() {
        draft.set("features.hooks", true.into());
        draft.set("hooks.managed_dir", format!("{}/hooks", draft.folder).into());
    }
    let own =
        [("rules.prefix_rules".to_owned(), commands), ("permissions.filesystem.deny_read".to_owned(), files)];
    for (key, values) in hooks.into_iter().chain(own).filter(|(_, values)| !values.is_empty()) {
        draft.set(&key, without_repeats(values));
    }
    if let Some(servers) = &binding.servers {
        allow_servers(draft, servers);
    }
    binding.sources.iter().for_each(|(_, origin)| draft.lacks(origin, "`allow-source`"));
}

fn is_fixed(path: &PathPattern) -> bool {
    path.anchor != Anchor::Project
        && !path.is_exception
        && !path.at_any_depth
        && !path.glob.contains(['*', '?', '['])
}

fn exact(value: &str) -> Value {
    json!({"match": "exact", "value": value})
}

fn matching(expression: &str) -> Value {
    json!({"match": "regex", "expression": expression})
}

/// A server runs only if both its name and what it starts are listed.
fn allow_servers(draft: &mut Draft, servers: &Servers) {
    let mut table = Map::new();
    for (name, launch) in &servers.declared {
        let command = launch.commands.first().and_then(|words| words.split_first()).map(|(program, args)| {
            json!({"command": {"executable": program, "args": Vec::from_iter(args.iter().map(|word| exact(word)))}})
        });
        let identity = command.or_else(|| Some(json!({"url": launch.urls.first()?})));
        table.extend(identity.map(|identity| ((*name).to_owned(), json!({"identity": identity}))));
    }
    for line in &servers.allowed {
        match line.name.as_ref().zip(identity(&line.pattern)) {
            Some((name, identity)) => {
                table.entry(name).or_insert_with(|| json!({"identity": identity}));
            }
            None => draft.differs(
                servers.origin,
                &format!("it allows servers by name, so of {} it allows only the manifest's", line.text()),
                "declare each such server in the manifest, or give it an `allow-server` with `name=`",
            ),
        }
    }
    draft.set("mcp_servers", table.into());
}

fn identity(pattern: &ServerPattern) -> Option<Value> {
    match pattern {
        ServerPattern::Url(url) => {
            let expression = url.parts.as_ref().map_or(".*".to_owned(), |parts| {
                let query =
                    parts.query.as_ref().map(|query| regex(&format!("?{query}"), ".*")).unwrap_or_default();
                let path = if parts.path == "/*" { "(?:/.*)?".to_owned() } else { regex(&parts.path, BELOW) };
                regex(&parts.site(), "[A-Za-z0-9._-]*") + &path + &query
            });
            Some(json!({"url": matching(&expression)}))
        }
        ServerPattern::Command(command) => {
            let (program, args) =
                command.words.split_first().filter(|(program, _)| !program.contains('*'))?;
            let name = "[A-Za-z0-9_][A-Za-z0-9._-]*(?:@(?:latest|[0-9][0-9.]*))?";
            let argument =
                |word: &String| if word.contains('*') { matching(&regex(word, name)) } else { exact(word) };
            Some(
                json!({"command": {"executable": program, "args": Vec::from_iter(args.iter().map(argument))}}),
            )
        }
    }
}
