//! MCP servers: read in each client's dialect, and kept in Claude Code's with references for secrets.

use serde_json::{Map, json};

use super::clients::Place;
use super::{Adoption, SHARED};
use crate::diagnostic::{Diagnostic, Failure, Result};
use crate::document::{Format, Value};
use crate::fanout::Kind;
use crate::fleet::edits::PRIVATE;
use crate::resource::{Holds, Want};
use crate::secrets::{self, Secrets};

const TABLE: &str = "mcpServers";
/// Claude Code's file of servers is otherwise all runtime state.
const SERVERS_ONLY: &str = "~/.claude.json";
const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "Token "];

/// The server as Claude Code spells it; `None` if it has a field that would be lost.
fn translate(entry: &Value, place: &Place) -> Option<Value> {
    if place.client.is_native() {
        return Some(entry.clone());
    }
    let mut server = Map::new();
    let extend = |server: &mut Map<_, _>, table: &str, name: &str, value: Value| {
        server
            .entry(table)
            .or_insert(json!({}))
            .as_object_mut()
            .map(|map| drop(map.insert(name.to_owned(), value)))
    };
    let reference = |name: &Value| Some(format!("${{{}}}", name.as_str()?));
    for (field, value) in entry.as_object()? {
        match (field.as_str(), value) {
            ("command", Value::Array(words)) => {
                server.insert("command".into(), words.first()?.clone());
                server.extend((words.len() > 1).then(|| ("args".into(), words[1..].into())));
            }
            ("command" | "args", _) => drop(server.insert(field.clone(), value.clone())),
            ("url" | "httpUrl" | "serverUrl", _) => {
                server.insert("type".into(), if entry["type"] == "sse" { "sse" } else { "http" }.into());
                server.insert("url".into(), value.clone());
            }
            ("env" | "environment" | "headers" | "http_headers", Value::Object(map)) => {
                let table = if field.starts_with("env") { "env" } else { "headers" };
                map.iter().try_for_each(|(name, value)| extend(&mut server, table, name, value.clone()))?;
            }
            ("env_vars", Value::Array(names)) => {
                names.iter().try_for_each(|name| {
                    extend(&mut server, "env", name.as_str()?, reference(name)?.into())
                })?;
            }
            ("env_http_headers", Value::Object(map)) => {
                map.iter().try_for_each(|(header, name)| {
                    extend(&mut server, "headers", header, reference(name)?.into())
                })?;
            }
            ("bearer_token_env_var", _) => {
                extend(
                    &mut server,
                    "headers",
                    "Authorization",
                    format!("Bearer {}", reference(value)?).into(),
                )?;
            }
            ("type", _) | ("enabled", Value::Bool(true)) => {}
            ("tools", _) if *value == json!(["*"]) => {}
            _ => return None,
        }
    }
    let text = Value::Object(server).to_string().replace("${env:", "${").replace("{env:", "${");
    // Gemini's `$NAME` and OpenCode's `{file:…}` mean nothing to the others.
    let is_portable = !text.contains("{file:") && !text.replace("${", "").contains('$');
    text.parse()
        .ok()
        .filter(|server: &Value| is_portable && server.get("command").or(server.get("url")).is_some())
}

/// Without the fields that say nothing, so that one server from two clients compares equal.
fn essence(server: &Value) -> Value {
    let mut server = server.clone();
    if let Some(fields) = server.as_object_mut() {
        fields.retain(|_, value| ![json!("stdio"), json!([]), json!({})].contains(value));
    }
    server
}

fn variable_name(words: &[&str]) -> String {
    let name = words.join("_").to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let name = name.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("MCP_{name}") }
}

/// A variable, and the secret that it stands for.
type Secret = (String, String);

impl Adoption<'_> {
    pub(super) fn servers(&mut self, place: &Place) -> Result<(), Failure> {
        let Some((format, document)) = self.document(&place.path)? else { return Ok(()) };
        let table = place.node.text("key").unwrap_or(TABLE);
        let to = self.root().join(SHARED).join(".mcp.json");
        let mut shared = Vec::new();
        for (name, entry) in document.value()[table].as_object().into_iter().flatten() {
            let key = vec![table.to_owned(), name.clone()];
            let want = Want::part(format, key.clone(), Holds::Nothing);
            if self.is_recorded(&place.path, &want) {
                continue;
            }
            let mut found = Vec::new();
            let server =
                translate(entry, place).and_then(|server| self.with_references(name, server, &mut found));
            let earlier: Value = self.edits.text(&to)?.parse().unwrap_or_default();
            let stored = match (server, earlier[TABLE].get(name)) {
                (Some(server), Some(earlier)) => essence(&server) == essence(earlier),
                (Some(server), None) => {
                    self.store(&to, Format::Json, &[TABLE.to_owned(), name.clone()], &Holds::Value(server))?
                }
                (None, _) => false,
            };
            if stored {
                self.keep_secrets(name, found)?;
                self.share(Kind::Server, name);
                self.took(&place.path, &key, &to);
                self.parts.insert((self.spell(&place.path), want.spot()));
                shared.push(key);
            } else {
                self.keep_apart(Kind::Server, name, place.client);
                if place.written == SERVERS_ONLY {
                    self.leave(
                        format!("the server `{name}` of {SERVERS_ONLY}"),
                        "the repository has another of that name, or a secret in it cannot be set apart",
                    );
                }
            }
        }
        if place.written != SERVERS_ONLY {
            self.merge(place.written, &shared)?;
            self.scripts(place)?;
        }
        Ok(())
    }

    /// `server` with a reference in the place of each secret. `None` if one would remain.
    fn with_references(&self, name: &str, mut server: Value, found: &mut Vec<Secret>) -> Option<Value> {
        let mut replace = |key: &str, variable: &[&str], value: &mut Value| {
            let Some(text) = value.as_str().filter(|text| !text.contains("${") && self.is_secret(key, text))
            else {
                return;
            };
            let flag =
                text.split_inclusive('=').next().filter(|flag| flag.starts_with("--") && flag.ends_with('='));
            let start =
                flag.or(SCHEMES.into_iter().find(|scheme| text.starts_with(scheme))).unwrap_or_default();
            let secret = &text[start.len()..];
            let variable = self.free_variable(&variable_name(variable), secret, found);
            found.push((variable.clone(), secret.to_owned()));
            *value = format!("{start}${{{variable}}}").into();
        };
        for (field, value) in server.as_object_mut()? {
            match (field.as_str(), value) {
                ("env", Value::Object(map)) => {
                    map.iter_mut().for_each(|(key, value)| replace(key, &[key], value))
                }
                ("headers", Value::Object(map)) => {
                    map.iter_mut().for_each(|(key, value)| replace(key, &[name, key], value))
                }
                ("args", Value::Array(words)) => {
                    let mut flag = String::new();
                    for word in words {
                        let text = word.as_str().unwrap_or_default().to_owned();
                        let own = text
                            .strip_prefix("--")
                            .map(|flag| flag.split('=').next().unwrap_or(flag).to_owned());
                        let called = own
                            .as_deref()
                            .or(Some(&*flag).filter(|flag| !flag.is_empty()))
                            .unwrap_or("secret");
                        replace(if own.is_some() { "" } else { &flag }, &[name, called], word);
                        flag = own.filter(|_| !text.contains('=')).unwrap_or_default();
                    }
                }
                ("url", value) => replace("", &[name, "url"], value),
                _ => {}
            }
        }
        let remains = super::documents::texts("", &server)
            .iter()
            .any(|(key, text)| self.is_secret(if text.contains("${") { "" } else { key }, text));
        let is_storable = found.iter().all(|(_, secret)| !secret.contains(['\'', '\n', '\r']));
        (!remains && is_storable).then_some(server)
    }

    fn secrets_file(&self) -> camino::Utf8PathBuf {
        self.root().join(secrets::FOLDER).join(secrets::SECRETS_FILE)
    }

    /// `wanted`, or a numbered form of it if that holds another secret.
    fn free_variable(&self, wanted: &str, secret: &str, pending: &[Secret]) -> String {
        let text = self.edits.text(&self.secrets_file()).unwrap_or_default();
        let saved = Secrets::open(&self.workspace.machine, self.root());
        let is_free = |name: &String| {
            let is_set = text.lines().any(|line| line.starts_with(&format!("{name}=")))
                || saved.as_ref().is_ok_and(|saved| saved.names().any(|set| set == name));
            let is_pending = pending.iter().any(|(other, value)| other == name && value != secret);
            !is_pending && (!is_set || text.lines().any(|line| line == assignment(name, secret)))
        };
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        std::iter::once(wanted.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
    }

    fn keep_secrets(&mut self, server: &str, found: Vec<Secret>) -> Result<()> {
        let file = self.secrets_file();
        for (variable, secret) in found {
            let line = assignment(&variable, &secret);
            if self.edits.text(&file)?.lines().any(|old| old == line) {
                continue;
            }
            self.edits.ensure_lines(&file.with_file_name(".gitignore"), &["*"])?;
            self.edits.append(&file, &line, Some(PRIVATE))?;
            let message = format!(
                "the server `{server}` now takes a secret from ${variable}, whose value is in {}",
                self.spell(&file)
            );
            let hint = format!(
                "export it, or start the client as in `ctrl secrets run --only {variable} -- claude`"
            );
            self.remarks.push(Diagnostic::warning("ctrl::adopt::secret", message).hint(hint));
        }
        Ok(())
    }
}

fn assignment(variable: &str, secret: &str) -> String {
    format!("{variable}='{secret}'")
}
