//! Settings files, which their programs write too: each key is adopted, and not the file.

use camino::Utf8Path;

use super::clients::ClientPath;
use super::{Adoption, SHARED};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::redact::{self, Role, Suspicion};
use crate::base::{codes, paths};
use crate::clients::{Client, Kind, client_folder};
use crate::engine::model::{Desired, DesiredValue, LedgerEntry, Slot};
use crate::engine::resource::merge;
use crate::engine::source::git::trust::words;
use crate::engine::workspace::edits::read_text;
use crate::services::secrets::file_scan;
use crate::syntax::document::{Document, Format, Value};

pub(super) fn unusable(name: impl std::fmt::Display, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::ADOPT_UNPARSABLE, format!("{name} cannot be read: {error}"))
        .hint("mend the file")
}

/// Every text in a value, with the key that it is under.
fn texts<'v>(key: &'v str, value: &'v Value) -> Vec<(&'v str, &'v str)> {
    match value {
        Value::String(text) => vec![(key, text)],
        Value::Array(members) => members.iter().flat_map(|member| texts("", member)).collect(),
        Value::Object(map) => map.iter().flat_map(|(key, inner)| texts(key, inner)).collect(),
        _ => Vec::new(),
    }
}

/// The outermost object around `key` that runs a command or reaches a URL, with its key. A client rejects half of one.
fn action_around<'k, 'd>(document: &'d Document, key: &'k [String]) -> Option<(&'k [String], &'d Value)> {
    let is_action = |object: &Value| {
        let has = |field: &str| object[field].is_string() || object[field].is_array();
        has("command") || (has("url") && (has("type") || has("source")))
    };
    let mut objects =
        (1..key.len()).filter_map(|length| Some((&key[..length], document.get(&key[..length])?)));
    objects.find(|(_, object)| is_action(object))
}

impl Adoption<'_> {
    pub(super) fn document(&self, path: &Utf8Path) -> Result<Option<(Format, Document)>> {
        let (Some(format), Some(text)) = (merge::format_of(path), read_text(path)?) else { return Ok(None) };
        Ok(Some((
            format,
            Document::parse(format, &text).map_err(|error| unusable(self.display_path(path), error))?,
        )))
    }

    /// Whether a value has one of the user's stored secrets in it.
    pub(super) fn has_known_secret(&self, value: &Value) -> bool {
        let has = |text: &str| {
            file_scan::in_file("".as_ref(), text.as_bytes(), &self.known_secrets, Suspicion::Sure)
        };
        texts("", value).iter().any(|(_, text)| has(text).is_some())
    }

    /// Why the value at `key` must stay out of the repository, if it must.
    fn reason_to_withhold(&self, key: &[String], value: &Value, role: Role) -> Option<&'static str> {
        let found = redact::private_values(key, value, role);
        match found.iter().map(|private| private.suspicion).max() {
            Some(Suspicion::Sure) => Some("it holds a secret, and stays yours"),
            _ if self.has_known_secret(value) => Some("it holds a secret, and stays yours"),
            Some(_) => Some("it may be a secret; if it is none, add it to the repository by hand"),
            None => None,
        }
    }

    /// Whether ctrl wrote this part of a document.
    pub(super) fn is_recorded(&self, path: &Utf8Path, desired: &Desired) -> bool {
        let slot = desired.slot();
        let holds = |entry: &LedgerEntry| {
            entry.slot == slot || matches!(&entry.slot, Slot::Key(key) if slot.key().starts_with(key))
        };
        self.ledger.at(&self.display_path(path)).iter().any(holds)
    }

    /// Puts one piece in a document of the repository. False if that has another value there.
    pub(super) fn store(
        &mut self,
        to: &Utf8Path,
        format: Format,
        key: &[String],
        holds: &DesiredValue,
    ) -> Result<bool> {
        let failed = |error| unusable(self.workspace.scope.display_source(to), error);
        let mut document = Document::parse(format, &self.edits.text(to)?).map_err(failed)?;
        match (holds, document.get(key)) {
            (DesiredValue::Member(member), _)
                if !document.members(key).unwrap_or_default().contains(member) =>
            {
                document.insert_member(key, None, member).map_err(failed)?;
            }
            (DesiredValue::Value(value) | DesiredValue::Container(value), None) => {
                document.set(key, value).map_err(failed)?
            }
            (DesiredValue::Value(value), Some(other)) => return Ok(value == other),
            _ => return Ok(true),
        }
        self.edits.put(to.to_owned(), document.text(), None);
        Ok(true)
    }

    /// A client's settings. Claude Code's are shared; another's stay its own.
    pub(super) fn settings(&mut self, place: &ClientPath, places: &[ClientPath]) -> Result<(), Failure> {
        let has_server = places.iter().any(|other| other.kind == Kind::Server && other.path == place.path);
        // Files named for ctrl are its output, and one with servers was taken along with those.
        if place.path.file_stem() == Some("ctrl") || has_server {
            return Ok(());
        }
        if place.client.is_native() {
            let apart = self.switched_off.clone();
            self.keys(&place.path, &self.root().join(SHARED).join("settings.json"), &apart, Role::Setting)?;
        } else {
            self.merge(place.written, &[], Role::Setting)?;
        }
        self.scripts(place)
    }

    /// Takes the files of the client's folder that its settings run.
    pub(super) fn scripts(&mut self, place: &ClientPath) -> Result<(), Failure> {
        let Some((_, document)) = self.document(&place.path)? else { return Ok(()) };
        let home = &self.workspace.machine.home;
        let commands = texts("", document.value())
            .into_iter()
            .filter(|(key, _)| ["command", "apiKeyHelper"].contains(key));
        for (_, command) in commands {
            for word in words(&command.replace("\"/", "/")) {
                let rest = ["~", "$HOME", "${HOME}", home.as_str()]
                    .iter()
                    .find_map(|start| word.strip_prefix(start)?.strip_prefix('/'));
                rest.map_or(Ok(()), |rest| self.companion(&paths::normalize(&home.join(rest)), place))?;
            }
            if command.contains(home.as_str()) && self.taken.iter().any(|taken| taken.from == place.path) {
                let message = format!("a command in {} names this home by its full path", place.written);
                let note = Diagnostic::note(codes::ADOPT_ABSOLUTE, message).details([command.to_owned()]);
                self.remarks.push(
                    note.hint("write $HOME in the repository's copy, so that it works on other machines"),
                );
            }
        }
        Ok(())
    }

    /// Adopts a document through a `merge`, without the keys in `apart`. Its values are judged in `role`.
    pub(super) fn merge(&mut self, written: &str, apart: &[Vec<String>], role: Role) -> Result<(), Failure> {
        let from = self.verbatim(written);
        if self.keys(&self.at_home(written), &self.root().join(&from), apart, role)? {
            self.declare("merge", written, &from, "")?;
        }
        Ok(())
    }

    /// The keys of a document in which a client notes what happened on this machine.
    ///
    /// A built-in client's count in any file, since its forks use them too. A defined client's count in its own folders.
    fn runtime_keys(&self, path: &Utf8Path) -> Vec<Vec<String>> {
        let has_file = |client: &Client| {
            let places = Kind::all().flat_map(|kind| client.paths(kind, false)).map(|(_, written)| written);
            let mut places = places.chain(client.adopt.extras.iter().map(String::as_str));
            places.any(|written| paths::is_within(path, &self.at_home(client_folder(written))))
        };
        let clients = self.clients.iter().filter(|client| !client.is_defined || has_file(client));
        let keys = clients.flat_map(|client| &client.adopt.runtime_keys);
        keys.map(|dotted| dotted.split('.').map(str::to_owned).collect()).collect()
    }

    /// Copies the keys that are the user's and hold no secret. Says whether there were any.
    fn keys(&mut self, path: &Utf8Path, to: &Utf8Path, apart: &[Vec<String>], role: Role) -> Result<bool> {
        let Some((format, document)) = self.document(path)? else { return Ok(false) };
        let runtime_keys = self.runtime_keys(path);
        let (mut has_any, mut withheld) = (false, Vec::<String>::new());
        for (key, holds) in merge::pieces(&[], document.value(), &[]) {
            let desired = Desired::part(format, key.clone(), holds.clone());
            let is_state = runtime_keys.iter().any(|state| key.starts_with(state));
            let (DesiredValue::Value(value) | DesiredValue::Member(value)) = &holds else { continue };
            if is_state
                || apart.iter().any(|other| key.starts_with(other))
                || self.is_recorded(path, &desired)
            {
                continue;
            }
            if let Some((outer, action)) = action_around(&document, &key)
                && let Some(reason) = self.reason_to_withhold(outer, action, role)
            {
                if withheld != outer {
                    self.leave(format!("`{}` of {}", outer.join("."), self.display_path(path)), reason);
                    withheld = outer.to_vec();
                }
                continue;
            }
            let name = format!("`{}` of {}", key.join("."), self.display_path(path));
            let rival = self
                .declaration
                .claims()
                .find(|claim| claim.path == path && claim.desired.slot() == desired.slot());
            // A rule can be a key, and have a secret in it.
            let keys = Value::from_iter(key.iter().map(String::as_str).filter(|name| name.contains(' ')));
            let in_key = || self.reason_to_withhold(&[], &keys, Role::Text);
            if let Some(reason) = self.reason_to_withhold(&key, value, role).or_else(in_key) {
                self.leave(name, reason);
            } else if let Some(rival) = rival {
                if rival.desired.digest() != desired.digest() {
                    self.leave(name, "the manifest declares another value");
                } else if rival.made_from.iter().any(|source| source == to) {
                    has_any = true;
                }
            } else if self.is_follower && self.wanted.is_empty() {
                self.leave(
                    name,
                    "it would change your other machines too; to share it, adopt that file by its path",
                );
            } else if self.store(to, format, &key, &holds)? {
                has_any = true;
                self.parts.insert((self.display_path(path), desired.slot()));
            } else {
                self.leave(name, "the repository has another value");
            }
        }
        if has_any {
            self.took(path, &[], to);
        }
        Ok(has_any)
    }
}
