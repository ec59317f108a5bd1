//! Where each kind of package keeps things.

use serde_json::{Map, Value, json};

use super::{About, Contents, File, Files, Format, PACKAGE_ROOT, Text};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::clients::Kind;
use crate::clients::formats::native::PLUGIN_FOLDER;
use crate::clients::formats::plugins::{PORTABLE, PORTABLE_SCHEMAS};
use crate::engine::fanout::references::{Piece, pieces};
use crate::engine::fanout::{Hook, SKILL};
use crate::syntax::document::{self, Document};
use crate::syntax::markdown::frontmatter::{flow_list, quoted, scalar};
use crate::syntax::markdown::text::with_head;

const INSTRUCTIONS: &str = "instructions.md";
/// Claude Code shows the model only the start of a longer output.
const LONGEST_HOOK_OUTPUT: usize = 10_000;

type Listed = Vec<(String, File)>;

pub(super) fn lay_out(format: Format, about: &About, contents: &mut Contents) -> Result<Files> {
    let listed = match format {
        Format::Plugin => plugin(about, contents),
        Format::AgentPlugin => agent_plugin(about, contents),
        Format::Apm => apm(about, contents)?,
    };
    let mut files = std::mem::take(&mut contents.scripts);
    for (path, file) in listed {
        if files.insert(path.clone(), file).is_some() {
            let message = format!("two items would both be the package's {path}");
            return Err(Diagnostic::error(codes::EXPORT_CLASH, message).hint("rename one"));
        }
    }
    Ok(files)
}

/// A plugin that is its own marketplace.
fn plugin(about: &About, contents: &mut Contents) -> Listed {
    let About { name, version, description, author } = about;
    let manifest =
        json!({"name": name, "version": version, "description": description, "author": {"name": author}});
    let marketplace = json!({
        "name": name,
        "owner": {"name": author},
        "metadata": {"description": description},
        "plugins": [{"name": name, "source": "./", "description": description}],
    });
    let mut files = vec![
        json_file(&format!("{PLUGIN_FOLDER}/plugin.json"), &manifest),
        json_file(&format!("{PLUGIN_FOLDER}/marketplace.json"), &marketplace),
    ];

    for text in &contents.texts {
        let Text { kind, name, markdown, .. } = text;
        match kind {
            Kind::Skill => files.extend(skill("skills", text)),
            // A plugin has no rules. A skill with paths comes closest.
            Kind::Rule => {
                let name = format!("rule-{}", flat(name));
                let globs = markdown.globs();
                let description = format!("Rules to read before working on {}", globs.join(", "));
                let head = format!(
                    "name: {}\ndescription: {}\npaths: {}\nuser-invocable: false",
                    scalar(&name),
                    scalar(&description),
                    flow_list(&globs)
                );
                files.push((format!("skills/{name}/{SKILL}"), with_head(&head, markdown.body()).into()));
            }
            _ => files.push((format!("{}/{name}.md", kind.node()), described(text).into())),
        }
    }
    // Nor has it instructions, so a hook prints them.
    if !contents.instructions.is_empty() {
        let command = format!("cat \"{PACKAGE_ROOT}/{INSTRUCTIONS}\"");
        let handler = Map::from_iter([("type".into(), "command".into()), ("command".into(), command.into())]);
        contents.hooks.push(Hook { event: "SessionStart".to_owned(), matcher: None, handler });
        files.push((INSTRUCTIONS.to_owned(), contents.instructions.clone().into()));
    }
    if contents.instructions.chars().count() > LONGEST_HOOK_OUTPUT {
        let message = format!(
            "a plugin can load only {LONGEST_HOOK_OUTPUT} characters of instructions, and these are longer"
        );
        contents
            .remarks
            .push(Diagnostic::warning(codes::EXPORT_LOSS, message).hint("move some of them into skills"));
    }
    files.extend(hooks("hooks/hooks.json", &contents.hooks));
    if !contents.servers.is_empty() {
        files.push(json_file(".mcp.json", &json!({"mcpServers": contents.servers})));
    }
    files
}

/// Agent Plugins 1.0, which has skills and servers and nothing else.
fn agent_plugin(about: &About, contents: &mut Contents) -> Listed {
    let About { name, version, description, author } = about;
    let manifest = json!({
        "$schema": format!("{PORTABLE_SCHEMAS}plugin.schema.json"),
        "name": name,
        "version": version,
        "description": description,
        "author": {"name": author},
    });
    let (mut files, mut lost) = (vec![json_file(PORTABLE.manifest, &manifest)], Vec::new());
    for text in &contents.texts {
        let is_free =
            |name: &str| contents.texts.iter().all(|other| other.kind != Kind::Skill || other.name != name);
        match text.kind {
            Kind::Skill => files.extend(skill("skills", text)),
            // A skill can be called by its name too.
            Kind::Command if is_free(&flat(&text.name)) => {
                let (name, markdown) = (flat(&text.name), text.markdown.clone());
                files.extend(skill(
                    "skills",
                    &Text { kind: Kind::Skill, name, markdown, extras: Files::new() },
                ));
            }
            kind => lost.push(format!(
                "{} `{}` is left out: the format has no place for it",
                kind.noun(),
                text.name
            )),
        }
    }
    let others = [("instructions", contents.instructions.is_empty()), ("hooks", contents.hooks.is_empty())];
    let others = others.into_iter().filter(|(_, is_empty)| !is_empty);
    lost.extend(others.map(|(what, _)| format!("the {what} are left out: the format has no place for them")));
    let mut servers = Map::new();
    for (name, server) in &contents.servers {
        match portable_server(server) {
            Ok(server) => drop(servers.insert(name.clone(), server)),
            Err(reason) => lost.push(format!("server `{name}` is left out: {reason}")),
        }
    }
    let servers = Value::from(servers);
    contents.scripts.retain(|path, _| servers.to_string().contains(path.as_str()));
    if servers != json!({}) {
        let schema = format!("{PORTABLE_SCHEMAS}mcp.schema.json");
        files.push(json_file("mcp.json", &json!({"$schema": schema, "mcpServers": servers})));
    }
    contents.remarks.extend(lost.into_iter().map(|loss| Diagnostic::warning(codes::EXPORT_LOSS, loss)));
    if files.len() == 1 {
        let problem =
            Diagnostic::error(codes::EXPORT_EMPTY, "the manifest has no skill or server for such a plugin");
        contents.remarks.push(problem.hint("`ctrl export plugin` holds more"));
    }
    files
}

/// `Err` says why the format cannot hold the server.
fn portable_server(server: &Value) -> Result<Value, String> {
    let text = server.to_string();
    let is_foreign =
        |piece: &Piece| matches!(piece, Piece::Variable { .. }) && piece.written() != PACKAGE_ROOT;
    if let Some(variable) = pieces(&text).into_iter().find(is_foreign) {
        return Err(format!("the format has no way to refer to {}", variable.written()));
    }
    let (transport, keys): (_, &[_]) = match server["type"].as_str() {
        _ if server["url"].is_null() => ("stdio", &["command", "args", "env"]),
        Some("ws") => return Err("the format has no `ws` transport".to_owned()),
        Some("sse") => ("sse", &["url", "headers"]),
        _ => ("streamable-http", &["url", "headers"]),
    };
    let mut own: Value = text.replace(PACKAGE_ROOT, PORTABLE.placeholders[0].0).parse().unwrap_or_default();
    match server["command"].as_str().map(|command| (command, command.strip_prefix(PACKAGE_ROOT))) {
        Some((_, Some(inside))) => own["command"] = format!(".{inside}").into(),
        Some((command, None)) if command.contains('/') => {
            return Err("the format cannot name its program by a path".to_owned());
        }
        _ => {}
    }
    let fields = keys.iter().filter_map(|key| Some((*key, own.get(key)?.clone())));
    Ok([("type", json!(transport))].into_iter().chain(fields).collect())
}

fn apm(about: &About, contents: &Contents) -> Result<Listed> {
    let instructions = |name: &str, description: &str, globs: &str, body: &str| {
        let head = format!("description: {}\napplyTo: {}", scalar(description), quoted(globs));
        (format!(".apm/instructions/{name}.instructions.md"), with_head(&head, body).into())
    };
    let mut files = vec![("apm.yml".to_owned(), apm_manifest(about, &contents.servers)?.into())];
    if !contents.instructions.is_empty() {
        files.push(instructions(&about.name, &about.description, "**", &contents.instructions));
    }
    for text in &contents.texts {
        let (name, markdown) = (flat(&text.name), &text.markdown);
        match text.kind {
            Kind::Skill => files.extend(skill(".apm/skills", text)),
            Kind::Command => files.push((format!(".apm/prompts/{name}.prompt.md"), described(text).into())),
            Kind::Agent => files.push((format!(".apm/agents/{name}.agent.md"), described(text).into())),
            _ => files.push(instructions(
                &name,
                markdown.description(),
                &markdown.globs().join(","),
                markdown.body(),
            )),
        }
    }
    files.extend(hooks(".apm/hooks/hooks.json", &contents.hooks));
    Ok(files)
}

fn apm_manifest(about: &About, servers: &Map<String, Value>) -> Result<String> {
    let dependency = |(name, server): (&String, &Value)| -> Value {
        let own = server.as_object().into_iter().flatten();
        let own = own.map(|(key, value)| (if key == "type" { "transport" } else { key }, value.clone()));
        [("name", json!(name)), ("registry", json!(false))].into_iter().chain(own).collect()
    };
    let About { name, version, description, author } = about;
    let mut fields = vec![
        ("name", json!(name)),
        ("version", json!(version)),
        ("description", json!(description)),
        ("author", json!(author)),
    ];
    if !servers.is_empty() {
        fields.push(("dependencies", json!({"mcp": servers.iter().map(dependency).collect::<Value>()})));
    }
    let written = Document::parse(document::Format::Yaml, "").and_then(|mut manifest| {
        fields.iter().try_for_each(|(key, value)| manifest.set(&[(*key).to_owned()], value))?;
        Ok(manifest.text().to_owned())
    });
    written.map_err(|error| {
        Diagnostic::error(codes::DOCUMENT_VALUE, format!("apm.yml cannot be written: {error}"))
    })
}

fn flat(name: &str) -> String {
    name.replace('/', "-")
}

/// Its text, with the fields that a package requires and a source may leave out.
fn described(Text { kind, name, markdown, .. }: &Text) -> String {
    let description = Some(markdown.description()).filter(|text| !text.is_empty()).unwrap_or(name);
    let wanted = [("name", name.as_str()), ("description", description)].into_iter();
    let lacking = wanted
        .filter(|(key, _)| markdown.head.text(key).is_none() && (*kind, *key) != (Kind::Command, "name"));
    markdown.strictly(&lacking.map(|(key, text)| (key, scalar(text).into_owned())).collect::<Vec<_>>())
}

fn skill(folder: &str, text: &Text) -> Listed {
    let files = text.extras.clone().into_iter().chain([(SKILL.to_owned(), described(text).into())]);
    files.map(|(inside, file)| (format!("{folder}/{}/{inside}", text.name), file)).collect()
}

fn hooks(path: &str, hooks: &[Hook]) -> Option<(String, File)> {
    let mut events: std::collections::BTreeMap<&str, Vec<Value>> = Default::default();
    for Hook { event, matcher, handler } in hooks {
        let matcher = matcher.iter().map(|matcher| ("matcher", json!(matcher)));
        events.entry(event).or_default().push(matcher.chain([("hooks", json!([handler]))]).collect());
    }
    (!events.is_empty()).then(|| json_file(path, &json!({"hooks": events})))
}

fn json_file(path: &str, value: &Value) -> (String, File) {
    (path.to_owned(), format!("{value:#}\n").into())
}
