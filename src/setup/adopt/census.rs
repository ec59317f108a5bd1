//! Counts what each client finds in the home, by reading its files as it does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::clients::{ClientPath, places_of};
use super::start::gains::Gain;
use crate::base::machine::Machine;
use crate::base::{limits, paths};
use crate::clients::{Client, Format, Kind, homes_of};
use crate::engine::fanout::{SKILL, parse};
use crate::engine::model::{Snapshot, Write};
use crate::engine::resource::merge;
use crate::engine::workspace::edits::read_text;
use crate::setup::library::import_path;
use crate::syntax::document::{Document, Value};
use crate::syntax::markdown::frontmatter;
use crate::syntax::markdown::text::mentions;

const KINDS: [Kind; 7] =
    [Kind::Instructions, Kind::Rule, Kind::Skill, Kind::Command, Kind::Agent, Kind::Server, Kind::Hook];
/// As deep as a client follows imports.
const IMPORT_DEPTH: usize = 4;

/// The names of what each client has of each kind. For instructions they are the lines.
pub(crate) struct Census(Vec<(Arc<Client>, Kind, BTreeSet<String>)>);

/// The disk, as it will be after some writes.
struct Files<'w> {
    machine: Machine,
    writes: BTreeMap<&'w Utf8Path, &'w Write>,
}

impl Files<'_> {
    fn write_at(&self, path: &Utf8Path) -> Option<&Write> {
        let real = || Some(paths::resolve(paths::parent(path)).ok()?.join(path.file_name()?));
        self.writes
            .get(path)
            .or_else(|| self.writes.get(&*real()?))
            .or_else(|| self.writes.get(&*paths::resolve(path).ok()?))
            .copied()
    }

    fn text(&self, path: &Utf8Path) -> Option<String> {
        match self.write_at(path) {
            Some(Write { after: Snapshot::Absent, .. }) => None,
            Some(Write { after: Snapshot::Link(target), .. }) => {
                read_text(&paths::parent(path).join(target)).ok()?
            }
            Some(Write { data: Some(data), .. }) => {
                String::from_utf8(data.read(limits::TEXT_BYTES).ok()?).ok()
            }
            _ => read_text(path).ok()?,
        }
    }

    /// The paths below a folder, some of which may be about to go.
    fn below(&self, folder: &Utf8Path, depth: usize) -> BTreeSet<String> {
        let on_disk = walkdir::WalkDir::new(folder)
            .follow_links(true)
            .min_depth(1)
            .max_depth(depth)
            .into_iter()
            .flatten();
        let mut found: Vec<Utf8PathBuf> =
            on_disk.filter_map(|entry| entry.into_path().try_into().ok()).collect();
        found.extend(self.writes.keys().map(|path| path.to_path_buf()));
        let real = paths::resolve(folder).unwrap_or_else(|_| folder.to_owned());
        let rest = found.iter().filter_map(|path| paths::below(path, folder).or(paths::below(path, &real)));
        rest.filter(|rest| !rest.is_empty() && !rest.starts_with('.'))
            .map(|rest| rest.replace('\\', "/"))
            .collect()
    }

    fn value(&self, path: &Utf8Path) -> Value {
        let parsed =
            || Some(Document::parse(merge::format_of(path)?, &self.text(path)?).ok()?.value().clone());
        parsed().unwrap_or_default()
    }

    fn lines(&self, path: &Utf8Path, depth: usize) -> Vec<String> {
        let text = crate::base::digest::plain_text(&self.text(path).unwrap_or_default());
        let text = &text[frontmatter::parse(&text).map_or(0, |head| head.body)..];
        let says_something =
            |line: &&str| !line.is_empty() && !line.starts_with("<!--") && !line.starts_with('@');
        let mut lines: Vec<_> =
            text.lines().map(str::trim).filter(says_something).map(str::to_owned).collect();
        for span in mentions(text).into_iter().filter(|_| depth > 0) {
            let imported = paths::parent(path).join(self.machine.expand(&import_path(&text[span])));
            lines.extend(self.lines(&paths::normalize(&imported), depth - 1));
        }
        lines
    }

    fn names(&self, place: &ClientPath) -> Vec<String> {
        let (path, about) = (&place.path, place.about);
        let is_there =
            |written: &String| self.text(&self.machine.in_home(written.trim_start_matches("~/"))).is_some();
        match place.kind {
            Kind::Instructions if about.instructions.hidden_by.iter().any(is_there) => Vec::new(),
            Kind::Instructions => self.lines(path, if about.imports.is_some() { IMPORT_DEPTH } else { 0 }),
            Kind::Server => self.value(path)[parse::server_table(about)]
                .as_object()
                .into_iter()
                .flat_map(|table| table.keys().cloned())
                .collect(),
            Kind::Hook if about.format == Format::Plugin => {
                let text = self.text(path).unwrap_or_default();
                let rows = text
                    .lines()
                    .filter_map(|line| serde_json::from_str::<Value>(line.trim().strip_suffix(',')?).ok());
                rows.filter(|row| row["event"].is_string() && !row.to_string().contains("{CTRL_HOOKS}"))
                    .map(|row| row.to_string())
                    .collect()
            }
            Kind::Hook => {
                // A client reads every file in the folder that ctrl has one in.
                let folder = paths::parent(path);
                let files = match path.file_stem() {
                    Some("ctrl") => self.below(folder, 1).iter().map(|name| folder.join(name)).collect(),
                    _ => vec![path.clone()],
                };
                let mut values: Vec<_> = files.iter().map(|file| self.value(file)).collect();
                // And every table in a file where ctrl has one of its own.
                if let Some(own @ "ctrl") = about.key.as_deref() {
                    let tables = values.iter().filter_map(Value::as_object).flat_map(|file| file.values());
                    values = tables.map(|table| serde_json::json!({own: table})).collect();
                }
                let hooks = values.iter().flat_map(|file| parse::hooks(place.client, about, file));
                hooks.enumerate().map(|(number, _)| format!("{path} {number}")).collect()
            }
            kind => {
                let ending = if kind == Kind::Skill { format!("/{SKILL}") } else { place.ending.to_owned() };
                let files = self.below(path, if kind == Kind::Skill { 2 } else { IMPORT_DEPTH });
                let names = files.iter().filter_map(|file| {
                    file.strip_suffix(&ending).filter(|_| self.text(&path.join(file)).is_some())
                });
                names.filter(|name| kind != Kind::Skill || !name.contains('/')).map(str::to_owned).collect()
            }
        }
    }
}

impl Census {
    /// What `clients` will have once the `writes` are made.
    pub fn take(machine: &Machine, clients: &[Arc<Client>], writes: &[Write]) -> Self {
        let writes = writes.iter().map(|write| (&*write.path, write)).collect();
        let files = Files { machine: machine.with_homes(homes_of(clients)), writes };
        let mut rows = Vec::new();
        for kind in KINDS {
            for client in clients {
                let places = places_of(client, &files.machine);
                let mut names: BTreeSet<_> = places
                    .iter()
                    .filter(|place| place.kind == kind)
                    .flat_map(|place| files.names(place))
                    .collect();
                if kind == Kind::Instructions && client.is_native() {
                    names.extend(files.lines(
                        &machine.home.join(crate::clients::formats::native::INSTRUCTIONS),
                        IMPORT_DEPTH,
                    ));
                }
                rows.push((client.clone(), kind, names));
            }
        }
        Self(rows)
    }

    pub fn clients(&self) -> Vec<Arc<Client>> {
        self.0.iter().filter(|(_, kind, _)| *kind == KINDS[0]).map(|(client, ..)| client.clone()).collect()
    }

    pub(super) fn has(&self, client: &str, kind: Kind, name: &str) -> bool {
        self.0.iter().any(|row| row.0.name() == client && row.1 == kind && row.2.contains(name))
    }

    /// The rows of the table, from this census to a `later` one of the same clients.
    pub fn gains(&self, later: &Self) -> Vec<Gain> {
        let gain = |((client, kind, before), (.., after)): (
            &(Arc<Client>, Kind, BTreeSet<_>),
            &(_, _, BTreeSet<_>),
        )| Gain {
            client: client.name().to_owned(),
            kind: match kind {
                Kind::Instructions => "lines of instructions",
                Kind::Server => "servers",
                other => other.node(),
            },
            before: before.len(),
            after: after.len(),
        };
        let mut gains: Vec<_> = self.0.iter().zip(&later.0).map(gain).collect();
        let counted: Vec<_> =
            gains.iter().filter(|gain| gain.before + gain.after > 0).map(|gain| gain.kind).collect();
        gains.retain(|gain| counted.contains(&gain.kind));
        gains
    }
}
