//! The other plugins and packages that a plugin needs.

use serde_json::Value;

use super::{Place, Plugin, each, github_url, inside, join};
use crate::clients::formats::plugins::{APM, NATIVE, RELEASE_MARK};
use crate::engine::source::git::{Address, is_local, versions};

/// A plugin that another names.
#[derive(Clone)]
pub(crate) struct Dependency {
    pub name: String,
    pub range: Option<String>,
    /// The marketplace that lists it, if that is named.
    pub marketplace: Option<String>,
}

impl Dependency {
    /// Those of a manifest, or of an entry of a marketplace.
    pub fn all_in(manifest: &Value) -> Vec<Self> {
        let dependency = |entry: &Value| {
            let text = |key: &str| entry[key].as_str().map(str::to_owned);
            let written = entry.as_str().or(entry["name"].as_str())?;
            let (name, marketplace) =
                written.split_once('@').map_or((written, None), |(name, rest)| (name, Some(rest.to_owned())));
            let marketplace = marketplace.or(text("marketplace"));
            Some(Self { name: name.to_owned(), range: text("version"), marketplace })
        };
        each(&manifest["dependencies"]).iter().filter_map(dependency).collect()
    }

    /// Whether a version will do. One that is not known cannot be refused.
    pub fn admits(&self, version: Option<&str>) -> bool {
        self.range.as_deref().zip(version).is_none_or(|(range, version)| versions::admits(range, version))
    }

    /// The version that a tag gives it, if that is the tag of one of its releases.
    pub fn version_in<'t>(&self, tag: &'t str) -> Option<&'t str> {
        tag.strip_prefix(&self.name)?.strip_prefix(RELEASE_MARK)
    }

    /// The tag of its highest release in the range.
    pub fn best_of(&self, tags: Vec<String>) -> Option<String> {
        let version = |tag: &str| {
            self.version_in(tag).filter(|version| self.admits(Some(version))).and_then(versions::of_tag)
        };
        tags.into_iter().filter_map(|tag| Some((version(&tag)?, tag))).max().map(|(_, tag)| tag)
    }
}

impl Plugin {
    pub fn version(&self) -> Option<&str> {
        self.manifest["version"].as_str()
    }

    pub(super) fn apm_dependencies(&self, kind: &str) -> &[Value] {
        if self.format.is(&APM) { each(&self.manifest["dependencies"][kind]) } else { &[] }
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        if self.format.is(&NATIVE) { Dependency::all_in(&self.manifest) } else { Vec::new() }
    }

    pub fn needs_others(&self) -> bool {
        !self.dependencies().is_empty() || !self.apm_dependencies("apm").is_empty()
    }

    /// The packages that it needs, as it spells them, each with its place. `root` is its own, from the source's top.
    pub fn packages(&self, root: &str) -> Vec<(String, Place)> {
        let package = |entry: &Value| {
            let written = entry.as_str().or(entry["git"].as_str()).or(entry["path"].as_str());
            let written = written.unwrap_or_default();
            let place = match written.starts_with("./") || written.starts_with("../") {
                true => inside(&join(root, written)).map(Place::Folder),
                false => address(written, entry).map(Place::Repository),
            };
            (written.to_owned(), place.unwrap_or_else(|| Place::Other(written.to_owned())))
        };
        self.apm_dependencies("apm").iter().map(package).collect()
    }
}

/// Where a package is, if that is a folder of a repository on another machine.
fn address(written: &str, entry: &Value) -> Option<Address> {
    let text = |key: &str| entry[key].as_str().map(str::to_owned);
    let (place, reference) =
        written.split_once('#').map_or((written, None), |(place, name)| (place, Some(name.to_owned())));
    // GitHub has no dot in the name of an owner, so one that has a dot is a host.
    let has_host = place.split('/').next().is_some_and(|first| first.contains('.') && !first.contains(':'));
    let end = place.match_indices('/').nth(1 + usize::from(has_host)).map_or(place.len(), |(at, _)| at);
    let short = if has_host { Some(format!("https://{}", &place[..end])) } else { github_url(&place[..end]) };
    let (git, path) = match short {
        Some(git) => (git, place.get(end + 1..).map(str::to_owned)),
        None => (place.to_owned(), None),
    };
    let path = path.or(text("path"));
    let is_folder = !path.as_ref().is_some_and(|path| path.ends_with(".md"));
    (is_folder && !is_local(&git)).then(|| Address {
        git,
        reference: reference.or(text("ref")),
        path,
        ..Address::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_found_however_its_host_is_spelled() {
        for (written, git, path) in [
            ("o/r/a/b#v1", "https://github.com/o/r.git", Some("a/b")),
            ("gitlab.com/o/r/a", "https://gitlab.com/o/r", Some("a")),
            ("git@host.org:o/r.git", "git@host.org:o/r.git", None),
            ("https://host.org/o/r.git", "https://host.org/o/r.git", None),
        ] {
            let found = address(written, &Value::Null).unwrap();
            assert_eq!((&*found.git, found.path.as_deref()), (git, path));
        }
        assert!(
            ["o/r/a.prompt.md", "/home/r"].iter().all(|written| address(written, &Value::Null).is_none())
        );
    }
}
