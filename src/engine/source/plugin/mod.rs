//! What the manifests of a plugin, and of a marketplace of plugins, say.

mod needs;

pub(crate) use needs::Dependency;

use camino::{Utf8Component, Utf8Path};
use serde_json::{Value, json};

use super::git::Address;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::base::style::some_of;
use crate::clients::Kind;
use crate::clients::formats::plugins::{
    EXTENSION, FORMATS, MARKETPLACE, NATIVE, NATIVE_KEYS, NATIVE_SIGNS, PORTABLE, PORTABLE_SCHEMAS,
    PluginFormat, UNDESCRIBED_RULES,
};
use crate::syntax::document::{Document, Format};

/// A folder that may hold plugins, on disk or in a repository.
pub(crate) struct Folder<'a> {
    /// As messages spell it.
    pub shown: String,
    /// The text of a file, by its path from the folder.
    pub text: &'a dyn Fn(&str) -> Result<Option<String>>,
}

/// One entry of a marketplace.
#[derive(Clone)]
pub(crate) struct Listed {
    pub name: String,
    pub description: String,
    pub place: Place,
    pub entry: Value,
}

#[derive(Clone)]
pub(crate) enum Place {
    Folder(String),
    Repository(Address),
    /// One that git cannot fetch, such as `npm`.
    Other(String),
}

pub(crate) struct Plugin {
    pub name: String,
    pub format: &'static PluginFormat,
    /// Its root, from the folder that it was found in.
    pub root: String,
    /// The file that describes it, from that folder too.
    pub described_in: String,
    /// Its manifest, with what the marketplace adds.
    pub manifest: Value,
    pub parts: Vec<(Kind, Part)>,
}

/// Where some of a plugin's items are. Paths are from its root.
#[derive(PartialEq)]
pub(crate) enum Part {
    /// It may be absent.
    Usual(String),
    Named(String),
    Inline(Value),
}

/// `folder/path`, with either left out if it is empty.
pub(crate) fn join(folder: &str, path: &str) -> String {
    [folder, path].iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join("/")
}

/// A relative path without `.` and `..`. `None` if it leaves the folder that it starts in.
pub(crate) fn inside(path: &str) -> Option<String> {
    let path = crate::base::paths::normalize(Utf8Path::new(path));
    let names =
        path.components().map(|part| if let Utf8Component::Normal(name) = part { Some(name) } else { None });
    Some(names.collect::<Option<Vec<_>>>()?.join("/"))
}

/// `owner/repo` means GitHub, as it does for other tools that install skills.
pub(crate) fn github_url(short: &str) -> Option<String> {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let (owner, repository) = short.trim_end_matches(".git").split_once('/')?;
    (is_name(owner) && is_name(repository)).then(|| format!("https://github.com/{owner}/{repository}.git"))
}

/// The repository that the `source` of a plugin or of a marketplace names, if it names one.
pub(crate) fn repository(source: &Value) -> Option<Address> {
    let text = |key: &str| source[key].as_str().map(str::to_owned);
    let git = match source["source"].as_str()? {
        "github" => github_url(&text("repo")?)?,
        "url" | "git" | "git-subdir" => text("url").map(|url| github_url(&url).unwrap_or(url))?,
        _ => return None,
    };
    let path = text("path").filter(|_| source["source"] == "git-subdir");
    Some(Address { git, reference: text("sha").or(text("ref")), path, ..Address::default() })
}

/// A value that may be one thing or a list of them.
pub(crate) fn each(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(all) => all,
        one => std::slice::from_ref(one),
    }
}

impl Folder<'_> {
    fn invalid(&self, file: &str, problem: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(codes::PLUGIN_INVALID, format!("{}/{file} {problem}", self.shown))
            .hint("ask its author to fix it; `ctrl add --skill` takes a skill without it")
    }

    fn document(&self, file: &str) -> Result<Option<Value>> {
        let Some(text) = (self.text)(file)? else { return Ok(None) };
        // A large marketplace is read once for each plugin, and strict JSON is much the quickest to parse.
        if let Ok(strict) = text.parse() {
            return Ok(Some(strict));
        }
        let format = if file.ends_with(".json") { Format::Json } else { Format::Yaml };
        let document = Document::parse(format, &text);
        let document = document.map_err(|error| self.invalid(file, format!("cannot be read: {error}")))?;
        Ok(Some(document.value().clone()))
    }

    /// What it calls itself as a marketplace.
    pub fn marketplace_name(&self) -> Result<Option<String>> {
        Ok(self.document(MARKETPLACE)?.and_then(|file| file["name"].as_str().map(str::to_owned)))
    }

    /// The plugins that it lists; none if it is no marketplace.
    pub fn marketplace(&self) -> Result<Vec<Listed>> {
        let file = self.document(MARKETPLACE)?.unwrap_or_default();
        let usual = file["metadata"]["pluginRoot"].as_str().unwrap_or_default();
        let listed = |entry: &Value| {
            let place = match &entry["source"] {
                Value::String(path) => {
                    let path = if path.starts_with('.') { path.clone() } else { join(usual, path) };
                    inside(&path)
                        .map_or(Place::Other(format!("{path}, outside the marketplace")), Place::Folder)
                }
                source => repository(source).map_or_else(
                    || Place::Other(source["source"].as_str().unwrap_or("nowhere").to_owned()),
                    Place::Repository,
                ),
            };
            let description = entry["description"].as_str().unwrap_or_default().to_owned();
            Some(Listed {
                name: entry["name"].as_str()?.to_owned(),
                description,
                place,
                entry: entry.clone(),
            })
        };
        Ok(each(&file["plugins"]).iter().filter_map(listed).collect())
    }

    /// The plugin whose manifest is in `root`, if one is.
    pub fn plugin_at(&self, root: &str) -> Result<Option<Plugin>> {
        self.described(root, None)
    }

    /// The plugin that it lists under this name, or else the one that it is.
    pub fn plugin(&self, name: &str) -> Result<Plugin> {
        let listed = self.marketplace()?;
        let found = match listed.iter().find(|listed| listed.name == name) {
            Some(Listed { place: Place::Folder(root), entry, .. }) => self.described(root, Some(entry))?,
            other => match self.plugin_at("")? {
                Some(own) if own.name == name || listed.is_empty() => Some(own),
                _ if let Some(other) = other => return Err(self.elsewhere(other)),
                _ => None,
            },
        };
        found.ok_or_else(|| self.lacks(name, &listed))
    }

    pub fn lacks(&self, name: &str, listed: &[Listed]) -> Diagnostic {
        let names: Vec<_> = listed.iter().map(|listed| listed.name.clone()).collect();
        let (some, all) = some_of(&names);
        let hint = match did_you_mean(name, names.iter().map(String::as_str)) {
            Some(near) => near,
            None if names.is_empty() => "it has no manifest of a plugin or a marketplace".to_owned(),
            None => format!("it has: {some}"),
        };
        Diagnostic::error(codes::PLUGIN_MISSING, format!("{} has no plugin `{name}`", self.shown))
            .hint(hint)
            .details(all)
    }

    /// The error for a plugin that is listed here and kept somewhere else.
    pub fn elsewhere(&self, Listed { name, place, .. }: &Listed) -> Diagnostic {
        let (from, hint) = match place {
            Place::Repository(address) => (address.to_string(), "give that repository a `source` of its own"),
            Place::Folder(place) | Place::Other(place) => {
                (place.clone(), "ctrl locks only what is in git: add the repository that it is built from")
            }
        };
        let message = format!("{} takes the plugin `{name}` from {from}", self.shown);
        Diagnostic::error(codes::PLUGIN_MISSING, message).hint(hint)
    }

    fn described(&self, root: &str, entry: Option<&Value>) -> Result<Option<Plugin>> {
        let mut found = None;
        for format in FORMATS {
            let file = join(root, format.manifest);
            // Other programs have a `plugin.json` too.
            let is_other = |manifest: &Value| {
                format.is(&PORTABLE)
                    && !manifest["$schema"].as_str().is_some_and(|url| url.starts_with(PORTABLE_SCHEMAS))
            };
            if let Some(manifest) = self.document(&file)?.filter(|manifest| !is_other(manifest)) {
                found = Some((format, file, manifest));
                break;
            }
        }
        let unlisted = entry.map(|_| (&NATIVE, MARKETPLACE.to_owned(), json!({})));
        let (mut found, mut is_undescribed) = (found.or(unlisted), false);
        for file in NATIVE_SIGNS.map(|sign| join(root, sign)) {
            if found.is_none() && (self.text)(&file)?.is_some() {
                (found, is_undescribed) = (Some((&NATIVE, file, json!({}))), true);
            }
        }
        let Some((format, described_in, mut manifest)) = found else { return Ok(None) };
        let Some(fields) = manifest.as_object_mut() else {
            return Err(self.invalid(&described_in, "is not an object"));
        };
        for (key, value) in entry.and_then(Value::as_object).into_iter().flatten() {
            match fields.get_mut(key) {
                Some(own) if NATIVE_KEYS.iter().any(|(_, known)| known == key) => {
                    *own = [each(own), each(value)].concat().into();
                }
                Some(_) if key != "name" => {}
                _ => drop(fields.insert(key.clone(), value.clone())),
            }
        }
        let name = manifest["name"].as_str().unwrap_or_default().to_owned();
        let mut plugin =
            Plugin { name, format, root: root.to_owned(), described_in, manifest, parts: Vec::new() };
        let shares_root = root.is_empty() && entry.is_some_and(|entry| !entry["skills"].is_null());
        plugin.parts =
            plugin.parts(shares_root).map_err(|problem| self.invalid(&plugin.described_in, problem))?;
        plugin.parts.extend(is_undescribed.then(|| (Kind::Rule, Part::Usual(UNDESCRIBED_RULES.to_owned()))));
        Ok(Some(plugin))
    }
}

impl Plugin {
    /// With `shares_root`, the usual folder of skills holds those of other plugins too.
    fn parts(&self, shares_root: bool) -> Result<Vec<(Kind, Part)>, String> {
        let keys: &[(Kind, &str)] = match self.format {
            format if format.is(&NATIVE) => &NATIVE_KEYS,
            format if format.is(&EXTENSION) => {
                &[(Kind::Instructions, "contextFileName"), (Kind::Server, "mcpServers")]
            }
            _ => &[],
        };
        let mut parts = Vec::new();
        for &(kind, key) in keys {
            for value in each(&self.manifest[key]) {
                let part = match value {
                    Value::String(path) => inside(path).map(Part::Named),
                    Value::Object(_) if matches!(kind, Kind::Hook | Kind::Server) => {
                        Some(Part::Inline(value.clone()))
                    }
                    _ => None,
                };
                parts.push((
                    kind,
                    part.ok_or_else(|| format!("has a `{key}` that is no path inside the plugin"))?,
                ));
            }
        }
        for &(kind, path) in self.format.places {
            let adds = matches!(kind, Kind::Hook | Kind::Server) || (kind == Kind::Skill && !shares_root);
            let is_replaced =
                !adds && keys.iter().any(|(own, key)| *own == kind && !self.manifest[key].is_null());
            if !is_replaced && !parts.contains(&(kind, Part::Named(path.to_owned()))) {
                parts.push((kind, Part::Usual(path.to_owned())));
            }
        }
        for server in self.apm_dependencies("mcp").iter().filter(|server| server["registry"] == false) {
            let fields = server
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| !["name", "registry"].contains(&key.as_str()));
            let entry: Value = fields
                .map(|(key, value)| (if key == "transport" { "type" } else { key }, value.clone()))
                .collect();
            parts.push((
                Kind::Server,
                Part::Inline(json!({server["name"].as_str().unwrap_or_default(): entry})),
            ));
        }
        Ok(parts)
    }

    /// Whether the files in its usual places are its own. A root that is shared holds a repository's tools too.
    pub fn owns_root(&self) -> bool {
        self.manifest["strict"] != false || !self.root.is_empty()
    }

    /// What its manifest has that no client gets through ctrl.
    pub fn lost_keys(&self) -> Vec<String> {
        let keys = self.format.lost_keys.iter().filter(|key| !self.manifest[key].is_null());
        let servers = self.apm_dependencies("mcp").iter().filter(|server| server["registry"] != false);
        let names = servers.filter_map(|server| server.as_str().or(server["name"].as_str()));
        keys.map(|key| format!("`{key}`"))
            .chain(names.map(|name| format!("the registry's server {name}")))
            .collect()
    }
}
