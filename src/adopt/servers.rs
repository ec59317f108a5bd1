//! MCP servers: kept in Claude Code's dialect, with references for secrets.

use super::clients::Place;
use super::dialect::{essence, translate};
use super::{Adoption, SHARED};
use crate::diagnostic::{Diagnostic, Failure, Result};
use crate::document::{Document, Format, Value};
use crate::fanout::Kind;
use crate::fleet::edits::PRIVATE;
use crate::resource::{Holds, Want};
use crate::secrets::{self, Secrets};

const TABLE: &str = "mcpServers";
/// Claude Code's file of servers is otherwise all runtime state.
const SERVERS_ONLY: &str = "~/.claude.json";
const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "Token "];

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
            let server = translate(entry, place.client)
                .and_then(|server| self.with_references(name, server, &mut found));
            let kept = Document::parse(Format::Json, &self.edits.text(&to)?).ok();
            let earlier = kept.as_ref().and_then(|kept| kept.value()[TABLE].get(name));
            let stored = match (server, earlier) {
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
