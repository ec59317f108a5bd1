//! Tells which clients read a file, and reads the ones that hold settings.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use camino::Utf8Path;
use serde_json::Map;

use super::files::{self, File, Files};
use super::placeholders::Placeholders;
use crate::base::machine::{Machine, below_tilde};
use crate::clients::formats::other_tools::UNREAD;
use crate::clients::policy_facts::{OtherFiles, Reference};
use crate::clients::{Client, Format, Kind, Place, Storage, embedded, in_scope};
use crate::engine::fanout::SKILL;
use crate::syntax::document::{self, Value};
use crate::syntax::markdown::frontmatter;
use crate::syntax::markdown::text::matches_wildcard;

/// The files that a client reads in one way.
#[derive(Clone)]
pub(super) struct Spot {
    pub client: Arc<Client>,
    /// The kind of its place, and which of that kind it is. `None` for a file that only a policy looks at.
    place: Option<(Kind, usize)>,
    in_project: bool,
    pub is_personal: bool,
    /// Whether the client reads it only because another one does.
    pub is_foreign: bool,
    /// Whether it is mostly about other things than agents.
    pub is_mixed: bool,
    /// Whether it is a program that the client loads.
    pub is_code: bool,
    /// Its folders and name, each of which may hold a `*`. A name that starts with `**` may lie deeper.
    parts: Vec<String>,
    lowered: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Places {
    spots: Vec<Spot>,
    /// Each first name of a path, in lower case, with the spots that start so.
    starts: HashMap<String, Vec<usize>>,
    /// Those first names that hold a `*`.
    open_starts: Vec<(String, usize)>,
}

/// A file of settings, or an agent's frontmatter.
pub(super) struct Settings<'a> {
    pub file: Cow<'a, File>,
    /// How another file names it, if that is why it is read.
    pub reference: Option<&'a Reference>,
    /// The first is the client that it most belongs to.
    pub spots: Vec<&'a Spot>,
    pub text: String,
    /// `Err` says why it cannot be read.
    pub value: Result<Value, &'static str>,
}

impl Spot {
    pub fn kind(&self) -> Option<Kind> {
        self.place.map(|(kind, _)| kind)
    }

    pub fn place(&self) -> Option<&Place> {
        let (kind, at) = self.place?;
        Some(self.client.paths(kind, self.in_project).nth(at)?.0)
    }

    /// What comes before its path in `spelled`, if that ends in it letter for letter.
    pub fn folder_above<'s>(&self, spelled: &'s str) -> Option<&'s str> {
        spelled.strip_suffix(&self.parts.join("/"))
    }

    /// The folder in which a client must be started to find `file` in this spot.
    pub fn start_of<'f>(&self, file: &'f File) -> Option<&'f Utf8Path> {
        file.path.ancestors().nth(self.parts.len()).filter(|_| self.in_project)
    }

    /// Whether its path starts with this name.
    pub fn starts_with(&self, name: &str) -> bool {
        matches_wildcard(&self.lowered[0], &name.to_lowercase())
    }

    fn is_of_agents(&self) -> bool {
        self.kind().map_or_else(
            || self.lowered.last().is_some_and(|name| name.ends_with(".md")),
            |kind| kind == Kind::Agent,
        )
    }

    fn holds_settings(&self) -> bool {
        self.kind().map_or(!self.is_code, |kind| kind == Kind::Agent || kind.storage() == Storage::Document)
    }

    /// `names` are in lower case.
    fn fits(&self, names: &[&str]) -> bool {
        let Some((last, folders)) = self.lowered.split_last() else { return false };
        let is_deep = last.starts_with("**") && names.len() > self.parts.len();
        let plain = |name: &&str| {
            matches_wildcard(
                last,
                name.strip_suffix('c').filter(|name| name.ends_with(".json")).unwrap_or(name),
            )
        };
        (names.len() == self.parts.len() || is_deep)
            && folders.iter().zip(names).all(|(pattern, name)| matches_wildcard(pattern, name))
            && names.last().is_some_and(|name| plain(name) || last == name)
    }
}

/// A place's path as a pattern for all that the client reads there. Where ctrl writes `ctrl.json`, any name will do.
fn widened(kind: Option<Kind>, written: &str) -> String {
    match kind {
        Some(Kind::Skill) => format!("{written}/{SKILL}"),
        Some(Kind::Agent) if !written.contains("**") => written.replace("*.agent.", "*.").replace('*', "**"),
        _ => written.replace("/ctrl.", "/*.").replace("/ctrl/", "/*/").replace("/ctrl-home/", "/*/"),
    }
}

impl Places {
    /// Those of every built-in client, also where a manifest replaces it, and of those that are `defined`.
    pub fn of(in_project: bool, defined: &[Arc<Client>]) -> Arc<Self> {
        fn built_in(in_project: bool) -> Arc<Places> {
            let starts = UNREAD
                .split(' ')
                .filter_map(|path| path.split('/').next())
                .map(|start| (start.to_lowercase(), Vec::new()));
            let mut places = Places { spots: Vec::new(), starts: starts.collect(), open_starts: Vec::new() };
            embedded::all().for_each(|client| places.add(&client, in_project));
            Arc::new(places)
        }
        static PROJECT: LazyLock<Arc<Places>> = LazyLock::new(|| built_in(true));
        static HOME: LazyLock<Arc<Places>> = LazyLock::new(|| built_in(false));
        let mut places = Arc::clone(if in_project { &PROJECT } else { &HOME });
        defined.iter().for_each(|client| Arc::make_mut(&mut places).add(client, in_project));
        places
    }

    fn add(&mut self, client: &Arc<Client>, in_project: bool) {
        let spot = |place: Option<(Kind, usize)>, written| {
            let pattern = widened(place.map(|(kind, _)| kind), written);
            let [parts, lowered] = [pattern.clone(), pattern.to_lowercase()]
                .map(|text| text.split('/').map(str::to_owned).collect());
            let (is_personal, is_foreign, is_mixed, is_code) = Default::default();
            Spot {
                client: client.clone(),
                place,
                in_project,
                is_personal,
                is_foreign,
                is_mixed,
                is_code,
                parts,
                lowered,
            }
        };
        let places = Kind::all().flat_map(|kind| {
            client.paths(kind, in_project).enumerate().map(move |(at, (place, written))| Spot {
                is_personal: place.instructions.is_personal,
                is_foreign: place.is_foreign,
                ..spot(Some((kind, at)), written)
            })
        });
        let more = client.policy.files.iter().flat_map(|files| {
            let OtherFiles { is_personal, is_mixed, is_code, .. } = *files;
            in_scope(&files.paths, in_project).map(move |written| Spot {
                is_personal,
                is_mixed,
                is_code,
                ..spot(None, written)
            })
        });
        for spot in places.chain(more) {
            let (start, at) = (spot.lowered[0].clone(), self.spots.len());
            self.open_starts.extend(start.contains('*').then(|| (start.clone(), at)));
            for name in start.ends_with(".json").then(|| format!("{start}c")).into_iter().chain([start]) {
                self.starts.entry(name).or_default().push(at);
            }
            self.spots.push(spot);
        }
    }

    pub(super) fn is_start(&self, name: &str) -> bool {
        self.starts.contains_key(name) || self.starting_with(name).next().is_some()
    }

    /// Whether a client loads some of the files in this folder as programs. Its spots tell which.
    pub(super) fn is_of_programs(&self, spelled: &str) -> bool {
        let folder = |spot: &Spot| spot.parts[..spot.parts.len() - 1].join("/");
        self.spots.iter().any(|spot| spot.is_code && Utf8Path::new(spelled).ends_with(folder(spot)))
    }

    /// Whether its settings may name more folders. Most files are ruled out by their ending alone.
    pub(super) fn may_name_folders(&self, file: &File) -> bool {
        file.spelled.trim_end_matches('c').ends_with(".json")
            && self.spots_of(file).iter().any(|spot| !spot.client.policy.folders.is_empty())
    }

    fn starting_with(&self, name: &str) -> impl Iterator<Item = usize> {
        let open = self.open_starts.iter().filter(|(start, _)| matches_wildcard(start, name));
        self.starts.get(name).into_iter().flatten().chain(open.map(|(_, at)| at)).copied()
    }

    /// Lists every place under the home, wherever a variable has moved it.
    pub(super) fn list_home(&self, machine: &Machine, files: &mut Files) {
        let fixed = |spot: &Spot| {
            let parts = spot.parts.iter().map(String::as_str).take_while(|part| !part.contains('*'));
            let is_in_top = spot.parts.len() == 3 && spot.kind().is_none() && spot.parts[2].contains('*');
            (Vec::from_iter(parts).join("/"), is_in_top.then(|| spot.parts[2].clone()))
        };
        for (top, only) in BTreeSet::from_iter(self.spots.iter().map(fixed)) {
            let Some(rest) = below_tilde(&top).filter(|rest| !rest.is_empty()) else { continue };
            let path = machine.in_home(rest);
            // A client's whole folder holds its sessions too, which can be very many.
            if let Some(pattern) = only {
                let entries = path.read_dir_utf8().into_iter().flatten().flatten();
                for entry in entries.filter(|entry| matches_wildcard(&pattern, entry.file_name())) {
                    files.add_place(entry.path(), &format!("{top}/{}", entry.file_name()));
                }
                continue;
            }
            files.add_place(&path, &top);
            if top.ends_with(".json") {
                files.add_place(&path.with_extension("jsonc"), &format!("{top}c"));
            }
        }
    }

    /// The spots that a file is in, from any folder, since a client may be started in any. Some disks ignore case.
    pub(super) fn spots_of(&self, file: &File) -> Vec<&Spot> {
        let spelled = file.spelled.to_lowercase();
        let names: Vec<_> = spelled.split('/').collect();
        let from = |start: usize| {
            let tail = &names[start..];
            self.starting_with(tail[0]).map(|at| &self.spots[at]).filter(move |spot| spot.fits(tail))
        };
        let mut spots: Vec<_> = (0..names.len()).flat_map(from).collect();
        spots.sort_by_key(|spot| spot.is_foreign);
        spots
    }

    pub(super) fn settings<'a>(
        &'a self,
        files: &'a Files,
        among: impl Fn(&File) -> bool,
    ) -> Vec<Settings<'a>> {
        let read = |file: &'a File| {
            let is_document = document::Format::from_file_name(&file.spelled.to_lowercase()).is_some();
            let mut spots = self.spots_of(file);
            spots.retain(|spot| spot.holds_settings() && (is_document || spot.is_of_agents()));
            let first = spots.first()?;
            let has_head =
                first.is_of_agents() && first.place().is_none_or(|place| place.format != Format::Toml);
            let text = files.text(&file.path);
            let value = text.as_ref().map_err(|why| *why).and_then(|text| match has_head {
                true => head(text),
                false => files::parse(&file.spelled, text),
            });
            let value = value.and_then(|value| match !has_head && placeholders(&spots).hide_a_key(&value) {
                true => Err("a placeholder stands in the name of a setting"),
                false => Ok(value),
            });
            Some(Settings {
                file: Cow::Borrowed(file),
                reference: None,
                spots,
                text: text.unwrap_or_default(),
                value,
            })
        };
        files.all.iter().filter(|file| among(file)).filter_map(read).collect()
    }
}

fn placeholders<'a>(spots: &[&'a Spot]) -> Placeholders<'a> {
    Placeholders(
        spots.iter().map(|spot| &spot.client.policy).filter(|facts| !facts.placeholders.is_empty()).collect(),
    )
}

fn head(text: &str) -> Result<Value, &'static str> {
    // A client's parser takes forms, such as `{a: b}`, that have no line for each field.
    let inside = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    if let Some(Ok(whole)) = inside.map(|(inside, _)| files::parse("head.yaml", inside)) {
        return Ok(whole);
    }
    let fields = frontmatter::parse(text).map_err(|_| "its frontmatter is too long")?.fields;
    let value = |value| match value {
        frontmatter::Value::Text(text) => Value::from(text),
        frontmatter::Value::List(members) => members.into(),
        frontmatter::Value::Nested(value) => value,
    };
    Ok(Map::from_iter(fields.into_iter().map(|field| (field.key, value(field.value)))).into())
}

impl Settings<'_> {
    pub fn is_agent(&self) -> bool {
        self.spots.iter().all(|spot| spot.is_of_agents())
    }

    pub fn placeholders(&self) -> Placeholders<'_> {
        placeholders(&self.spots)
    }

    pub fn is_at_home(&self) -> bool {
        self.file.spelled.starts_with("~/")
    }

    pub fn clients(&self) -> impl Iterator<Item = &Arc<Client>> {
        self.spots.iter().map(|spot| &spot.client)
    }
}
