//! Works out which skills a client will list without their whole descriptions, for want of room.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::catalogue::{ClientView, Loading};
use super::item::{Item, Kind};
use super::read::SKILL;
use crate::base::diagnostic::Diagnostic;
use crate::base::machine::below_tilde;
use crate::base::style::count;
use crate::base::{codes, limits, paths};
use crate::clients::ListingRoom;
use crate::clients::formats::plugins::NATIVE;
use crate::clients::formats::plugins::installed::{ENABLED, PLUGINS};
use crate::engine::model::{Desired, DesiredValue};
use crate::engine::resource::{Lowering, merge};
use crate::engine::source::plugin::{Folder, Part, each};
use crate::syntax::document::Document;
use crate::syntax::markdown::text::Markdown;

/// How a client's list of skills will turn out. It is an estimate, since clients reckon with the model in use.
#[derive(Serialize)]
pub(crate) struct Listing {
    #[serde(skip)]
    pub client: String,
    pub skills: usize,
    /// The characters that the list may take, and those that it would.
    #[serde(skip_serializing_if = "is_unlimited")]
    pub room: usize,
    pub needed: usize,
    pub shows_descriptions: bool,
    /// Listed with a part of their description, or none.
    pub cut: Vec<String>,
    /// Not listed at all.
    pub left_out: Vec<String>,
    /// The skills and commands of the plugins that the client has installed itself, each with its description's length.
    #[serde(skip)]
    pub of_plugins: Vec<(String, usize)>,
    /// Those plugins, as `NAME@MARKETPLACE`.
    #[serde(skip)]
    pub own_plugins: Vec<String>,
}

fn is_unlimited(room: &usize) -> bool {
    *room == usize::MAX
}

impl Listing {
    pub(super) fn of(view: &ClientView, items: &[Item], cx: &Lowering) -> Option<Self> {
        let limits = view.client.listing.as_ref()?;
        let listed =
            view.deliveries.iter().filter_map(|delivery| match (&delivery.loading, &items[delivery.item]) {
                (Loading::Listed(name), item) if item.kind != Kind::Agent => {
                    Some((name.clone(), item.markdown()?.description().chars().count()))
                }
                _ => None,
            });
        let mut entries: Vec<_> = listed.collect();
        entries.sort();
        let settings = Settings::of(limits, cx);
        let has_plugins = view.client.is_native() && !cx.scope.is_project;
        let (own_plugins, of_plugins) =
            if has_plugins { installed_plugins(&settings) } else { Default::default() };
        entries.extend(of_plugins.iter().cloned());

        let dotted = |key: &str| settings.get(&key.split('.').collect::<Vec<_>>());
        let scale = limits.scale.as_ref().and_then(|(key, usual)| Some(dotted(key)?.as_f64()? / usual));
        let shows_descriptions = !limits.is_bare
            && limits.bare_unless_false.as_ref().is_none_or(|key| dotted(key) == Some(false.into()));
        let own = if shows_descriptions { limits.own } else { 0 };
        let room = ((limits.characters as f64 * scale.unwrap_or(1.0)) as usize).saturating_sub(own);
        let (needed, cut, left_out) = fit(&entries, limits, room, shows_descriptions);
        let (client, skills) = (view.client.name().to_owned(), entries.len());
        Some(Self {
            client,
            skills,
            room,
            needed,
            shows_descriptions,
            cut,
            left_out,
            of_plugins,
            own_plugins,
        })
    }

    /// What will be cut, if anything.
    pub fn warning(&self) -> Option<Diagnostic> {
        let Self { client, skills, room, needed, cut, left_out, .. } = self;
        let parts = [(cut, "lose some or all of their description"), (left_out, "not be listed")];
        let parts = parts.into_iter().filter(|(names, _)| !names.is_empty());
        let fates: Vec<_> =
            parts.clone().map(|(names, fate)| format!("about {} will {fate}", names.len())).collect();
        let message = format!(
            "{client}: the list of {} needs {needed} characters and has room for {room}, so {}",
            count(*skills, "skill"),
            fates.join(", and ")
        );
        let details =
            parts.flat_map(|(names, fate)| names.iter().map(move |name| format!("`{name}` may {fate}")));
        let hint =
            "shorten descriptions, or `exclude` skills; `ctrl budget` names those that were never used";
        (!fates.is_empty())
            .then(|| Diagnostic::warning(codes::FANOUT_SIZE, message).hint(hint).details(details))
    }
}

/// The characters that `entries` need, the names of those that are cut, and of those that are left out.
fn fit(
    entries: &[(String, usize)],
    limits: &ListingRoom,
    room: usize,
    shows_descriptions: bool,
) -> (usize, Vec<String>, Vec<String>) {
    let name_size = |name: &str| limits.names * name.chars().count();
    let bare = |name: &str| limits.bare_entry.map_or(0, |entry| entry + name_size(name));
    let size = |(name, description): &(String, usize), longest: usize| match shows_descriptions {
        true => limits.entry + name_size(name) + (*description).min(longest).min(limits.longest),
        false => bare(name),
    };
    let total = |longest: usize| entries.iter().map(|entry| size(entry, longest)).sum::<usize>();
    let (needed, mut cut, mut left_out) = (total(usize::MAX), Vec::new(), Vec::new());
    if needed <= room {
        return (needed, cut, left_out);
    } else if limits.shortens {
        let mut lengths: Vec<_> = entries.iter().map(|(_, length)| *length).collect();
        lengths.sort_unstable();
        let whole = &lengths[..lengths.partition_point(|length| total(*length) <= room)];
        let mut used = 0;
        for (name, length) in entries {
            used += bare(name);
            if used > room {
                left_out.push(name.clone());
            } else if shows_descriptions && Some(length) > whole.last() {
                cut.push(name.clone());
            }
        }
    } else {
        let mut spare = room.saturating_sub(entries.iter().map(|(name, _)| bare(name)).sum());
        for entry in entries {
            match spare.checked_sub(size(entry, usize::MAX).saturating_sub(bare(&entry.0))) {
                Some(rest) => spare = rest,
                None => cut.push(entry.0.clone()),
            }
        }
    }
    (needed, cut, left_out)
}

/// A client's settings in this scope, as fan-out will leave them.
struct Settings<'a, 'l> {
    path: Option<Utf8PathBuf>,
    cx: &'a Lowering<'l>,
}

impl<'a, 'l> Settings<'a, 'l> {
    fn of(limits: &ListingRoom, cx: &'a Lowering<'l>) -> Self {
        let written = limits.settings.iter().find(|path| below_tilde(path).is_none() == cx.scope.is_project);
        Self { path: written.and_then(|path| cx.place(path).ok()), cx }
    }

    fn get(&self, key: &[&str]) -> Option<Value> {
        let path = self.path.as_ref()?;
        let claimed = self.cx.claims_so_far().iter().find_map(|claim| match &claim.desired {
            Desired::Part(part) if part.key == key && claim.path == *path => match &part.holds {
                DesiredValue::Value(value) => Some(value.clone()),
                _ => None,
            },
            _ => None,
        });
        claimed.or_else(|| {
            let bytes = self.cx.sources.reader.bytes(path, limits::TEXT_BYTES).ok()??;
            let text =
                str::from_utf8(&bytes).ok().filter(|text| key.iter().all(|name| text.contains(name)))?;
            let document = Document::parse(merge::format_of(path)?, text).ok()?;
            key.iter().try_fold(document.value(), |value, name| value.get(name)).cloned()
        })
    }
}

fn text_of(path: &Utf8Path) -> Option<String> {
    String::from_utf8(paths::read_limited(path, limits::TEXT_BYTES).ok()??).ok()
}

/// The plugins that the native client has installed and switched on, and their entries. What cannot be read is not counted.
fn installed_plugins(settings: &Settings) -> (Vec<String>, Vec<(String, usize)>) {
    let list = text_of(&settings.cx.conditions.in_home(PLUGINS)).and_then(|text| text.parse::<Value>().ok());
    let (mut ids, mut entries) = (Vec::new(), Vec::new());
    for (id, copies) in list.unwrap_or_default()["plugins"].as_object().into_iter().flatten() {
        let root = each(copies)
            .iter()
            .find(|copy| copy["scope"] == "user")
            .and_then(|copy| copy["installPath"].as_str());
        let Some(root) =
            root.map(Utf8Path::new).filter(|_| settings.get(&[ENABLED, id]) == Some(true.into()))
        else {
            continue;
        };
        ids.push(id.clone());
        let described =
            Folder { shown: String::new(), text: &|file| Ok(text_of(&root.join(file))) }.plugin_at("");
        let usual =
            || NATIVE.places.iter().map(|(kind, path)| (*kind, Part::Usual((*path).to_owned()))).collect();
        for (kind, part) in described.ok().flatten().map_or_else(usual, |plugin| plugin.parts) {
            let (Kind::Skill | Kind::Command, Part::Usual(place) | Part::Named(place)) = (kind, part) else {
                continue;
            };
            let files = WalkDir::new(root.join(place)).max_depth(2).sort_by_file_name().into_iter().flatten();
            for file in files.filter_map(|file| paths::utf8(file.into_path()).ok()) {
                let name = match kind {
                    Kind::Skill => paths::parent(&file).file_name().filter(|_| file.ends_with(SKILL)),
                    _ => file.file_stem().filter(|_| file.extension() == Some("md")),
                };
                let text =
                    name.and_then(|_| Markdown::parse(text_of(&file)?).ok()).filter(|text| !text.is_manual());
                let plugin = id.split('@').next().unwrap_or_default();
                entries
                    .extend(name.zip(text).map(|(name, text)| {
                        (format!("{plugin}:{name}"), text.description().chars().count())
                    }));
            }
        }
    }
    (ids, entries)
}
