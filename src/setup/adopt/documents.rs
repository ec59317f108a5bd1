//! Settings files, which their programs write too: each key is adopted, and not the file.

use camino::Utf8Path;

use super::clients::ClientPath;
use super::finding::PLUGIN;
use super::{Adoption, SHARED, hooks, portable};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::redact::{self, Role, Suspicion};
use crate::base::{codes, paths};
use crate::clients::formats::plugins::installed::ENABLED;
use crate::clients::{Client, Kind, client_folder};
use crate::engine::capture::subject;
use crate::engine::capture::values::{as_template, with_texts};
use crate::engine::fanout::parse;
use crate::engine::model::{Claim, Desired, DesiredValue, LedgerEntry, Slot, identity};
use crate::engine::resource::merge;
use crate::engine::workspace::edits::read_text;
use crate::services::secrets::file_scan;
use crate::syntax::document::{Document, Format, Value};

/// A document of the home that is being adopted.
struct Source<'s> {
    written: &'s str,
    path: &'s Utf8Path,
    place: Option<&'s ClientPath<'s>>,
    format: Format,
    document: &'s Document,
    role: Role,
}

/// Whether `key` is one of these dotted keys, or inside one.
pub(super) fn is_among(key: &[String], dotted: &[String]) -> bool {
    dotted.iter().any(|dotted| {
        dotted.split('.').count() <= key.len() && dotted.split('.').zip(key).all(|(a, b)| a == b)
    })
}

/// Whether a client rewrites this key when the user picks something in it. For one that names none, `usual` does.
pub(super) fn is_preference(client: &Client, usual: Option<&Client>, key: &[String]) -> bool {
    match &client.adopt.preferences[..] {
        [] => key.len() == 1 && usual.is_some_and(|usual| is_among(key, &usual.adopt.preferences)),
        own => is_among(key, own),
    }
}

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
        let (slot, entries) = (desired.slot(), self.ledger.at(&self.display_path(path)));
        let holds = |entry: &LedgerEntry| {
            entry.slot == slot || matches!(&entry.slot, Slot::Key(key) if slot.key().starts_with(key))
        };
        // The ledger knows a group of hooks by its first.
        let is_in_group = |claim: &Claim| match (&claim.desired, &slot) {
            (Desired::Part(part), Slot::Member(key, hook))
                if let DesiredValue::Member(group) = &part.holds =>
            {
                part.key == *key
                    && claim.path == path
                    && identity::all(key, group).contains(hook)
                    && entries.iter().any(|entry| entry.slot == claim.desired.slot())
            }
            _ => false,
        };
        entries.iter().any(holds)
            || (matches!(slot, Slot::Member(..)) && self.declaration.claims().any(is_in_group))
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
        let apart = if place.client.is_native() { self.switched_off.clone() } else { Vec::new() };
        self.merge(place.written, Some(place), &apart, Role::Setting)
    }

    /// The keys of a document in which a client notes what happened on this machine.
    ///
    /// A built-in client's count in any file, since its forks use them too. A defined client's count in its own folders.
    fn runtime_keys(&self, path: &Utf8Path) -> Vec<String> {
        let has_file = |client: &Client| {
            let places = Kind::all().flat_map(|kind| client.paths(kind, false)).map(|(_, written)| written);
            let mut places = places.chain(client.adopt.extras.iter().map(String::as_str));
            places.any(|written| paths::is_within(path, &self.at_home(client_folder(written))))
        };
        let clients = self.clients.iter().filter(|client| !client.is_defined || has_file(client));
        clients.flat_map(|client| client.adopt.runtime_keys.clone()).collect()
    }

    /// Adopts the keys of a document that are the user's and hold no secret, but for those in `apart`.
    /// Its values are judged in `role`.
    pub(super) fn merge(
        &mut self,
        written: &str,
        place: Option<&ClientPath>,
        apart: &[Vec<String>],
        role: Role,
    ) -> Result<(), Failure> {
        let path = &self.at_home(written);
        let Some((format, document)) = self.document(path)? else { return Ok(()) };
        let source = Source { written, path, place, format, document: &document, role };
        let usual = self.clients.iter().find(|client| client.is_native()).cloned();
        let (mut runtime_keys, spelled) = (None, self.display_path(path));
        for (key, holds) in merge::pieces(&[], document.value(), &[]) {
            let (DesiredValue::Value(value) | DesiredValue::Member(value)) = &holds else { continue };
            let is_member = matches!(holds, DesiredValue::Member(_));
            let part = |value: &Value| {
                Desired::part(
                    format,
                    key.clone(),
                    if is_member { DesiredValue::Member(value.clone()) } else { holds.clone() },
                )
            };
            if apart.iter().any(|other| key.starts_with(other)) {
                continue;
            }
            let singles = if is_member { identity::singles(&key, value) } else { vec![value.clone()] };
            let count = singles.len();
            let (old, mut new): (Vec<_>, Vec<_>) =
                singles.into_iter().partition(|single| self.is_recorded(path, &part(single)));
            old.iter().try_for_each(|single| self.follow(&source, &key, single, false))?;
            new.retain(|single| !self.merged_hooks.contains(&(spelled.clone(), part(single).slot())));
            if new.is_empty() || is_among(&key, runtime_keys.get_or_insert_with(|| self.runtime_keys(path))) {
                continue;
            }
            if let Some(place) = place.filter(|place| is_preference(place.client, usual.as_deref(), &key)) {
                self.in_use.extend(self.takes_all().then(|| place.client.name().to_owned()));
                continue;
            }
            new.retain(|single| self.wants(&source, &key, single, &part(single)));
            // A client may run the hooks of one group in order, so its own group stays whole.
            if new.len() == count && !source.is_shared() {
                new = vec![value.clone()];
            }
            for value in &new {
                self.take(&source, &key, value, &part(value))?;
            }
        }
        Ok(())
    }

    /// Whether to take a new piece. If it cannot be taken, a remark says why.
    fn wants(&mut self, source: &Source, key: &[String], value: &Value, part: &Desired) -> bool {
        let Source { path, role, .. } = *source;
        let action = action_around(source.document, key);
        // A rule can be a key, and have a secret in it.
        let keys = Value::from_iter(key.iter().map(String::as_str).filter(|name| name.contains(' ')));
        let withheld =
            action.and_then(|(outer, action)| Some((outer, self.reason_to_withhold(outer, action, role)?)));
        let withheld = withheld.or_else(|| {
            Some((
                key,
                self.reason_to_withhold(key, value, role)
                    .or_else(|| self.reason_to_withhold(&[], &keys, Role::Text))?,
            ))
        });
        let rival = subject::claim_on(self.declaration, path, &part.slot());
        let (key_left, reason) = match (withheld, rival) {
            (Some(withheld), _) => withheld,
            (_, Some(rival)) if rival.desired.digest() != part.digest() => {
                (key, "the manifest declares another value")
            }
            (_, Some(rival)) => {
                let own = [
                    self.root().join(SHARED).join("settings.json"),
                    self.root().join(self.verbatim(source.written)),
                ];
                if let Some(to) = own.iter().find(|to| self.takes_all() && rival.made_from.contains(to)) {
                    self.took_keys(path, to);
                }
                return false;
            }
            _ if value.to_string().contains(parse::ADAPTER) => {
                (key, "it is a hook that ctrl wrote, with an edit; make that edit in its source")
            }
            _ if self.is_follower && self.wanted.is_empty() => {
                (key, "it would change your other machines too; to share it, adopt that file by its path")
            }
            _ => {
                let member = matches!(part.slot(), Slot::Member(..)).then_some(value);
                let (noun, name) = match (action, key) {
                    (_, [table, id])
                        if table == ENABLED
                            && self
                                .findings
                                .iter()
                                .any(|found| found.noun == PLUGIN && found.name == *id) =>
                    {
                        (PLUGIN, id.clone())
                    }
                    (_, [table, name, ..]) if source.is_server_table(table) => {
                        (Kind::Server.noun(), name.clone())
                    }
                    (Some((outer, _)), _) => subject::name_of_part(outer, None),
                    _ => subject::name_of_part(key, member),
                };
                return self.offer(noun, &name, path);
            }
        };
        self.leave(format!("`{}` of {}", key_left.join("."), self.display_path(path)), reason);
        false
    }

    fn took_keys(&mut self, from: &Utf8Path, to: &Utf8Path) {
        if !self.taken.iter().any(|taken| taken.from == from && taken.to == to && taken.key.is_empty()) {
            self.took(from, &[], to);
        }
    }

    /// Stores one piece: in the shared settings if it is Claude Code's and can be spelled for any home, and else for its client alone.
    fn take(
        &mut self,
        source: &Source,
        key: &[String],
        value: &Value,
        original: &Desired,
    ) -> Result<(), Failure> {
        let (home, from) = (&self.workspace.machine.home, self.verbatim(source.written));
        let holding = |value: Value| match original.slot() {
            Slot::Member(..) => DesiredValue::Member(value),
            _ => DesiredValue::Value(value),
        };
        let shared = source
            .is_shared()
            .then(|| portable::setting(key, value, home))
            .filter(|value| !portable::names_home(value, home));
        let to =
            self.root().join(if shared.is_some() { format!("{SHARED}/settings.json") } else { from.clone() });
        let stored = match &shared {
            Some(value) => value.clone(),
            None if self.is_template(source.written, &from, portable::names_home(value, home))? => {
                with_texts(value, &|text| as_template(text, home))
            }
            None => value.clone(),
        };
        if !self.store(&to, source.format, key, &holding(stored))? {
            self.leave(
                format!("`{}` of {}", key.join("."), self.display_path(source.path)),
                "the repository has another value",
            );
            return Ok(());
        }
        match shared {
            Some(shared) => {
                self.new_hooks.extend(hooks::hook_of(key, &shared));
                if shared != *value {
                    self.retire_part(source.path, original);
                }
            }
            None => self.declare("merge", source.written, &from, "")?,
        }
        self.parts.insert((self.display_path(source.path), original.slot()));
        self.took_keys(source.path, &to);
        self.follow(source, key, value, true)
    }

    /// Whether the `merge` of a client's own file is a template. It becomes one if that `is_needed`.
    fn is_template(&mut self, written: &str, from: &str, is_needed: bool) -> Result<bool, Failure> {
        let is_it = |node: &&crate::syntax::kdl::Node| {
            (&*node.name, node.arg(0), node.text("from")) == ("merge", written, Some(from))
        };
        let is_one = self.draft.all().into_iter().find(is_it).is_some_and(|node| node.flag("template"));
        if is_one || !is_needed {
            return Ok(is_one);
        }
        self.declare("merge", written, from, "")?;
        if let Some(node) = self.draft.all().into_iter().find(is_it).cloned() {
            self.draft.extend(&node, "template=#true")?;
        }
        let to = self.root().join(from);
        self.edits.put(to.clone(), as_template(&self.edits.text(&to)?, &self.workspace.machine.home), None);
        Ok(true)
    }

    /// Takes the files that a client's setting runs or names.
    fn follow(
        &mut self,
        source: &Source,
        key: &[String],
        value: &Value,
        is_new: bool,
    ) -> Result<(), Failure> {
        let Some(place) = source.place else { return Ok(()) };
        if is_among(key, &place.client.adopt.followed_keys) {
            self.named_files(place, value, is_new)?;
        }
        self.scripts(key, value, is_new)
    }
}

impl Source<'_> {
    /// Whether it is in the sources' own format, and so goes to every client that can take it.
    fn is_shared(&self) -> bool {
        self.place.is_some_and(|place| place.client.is_native())
    }

    fn is_server_table(&self, name: &str) -> bool {
        self.place.is_some_and(|place| place.kind == Kind::Server && parse::server_table(place.about) == name)
    }
}
