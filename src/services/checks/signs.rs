//! What shows that a project uses a tool or a language.

use camino::Utf8Path;

use super::language::has_extension;
use super::scripts::Commands;
use crate::base::{digest, paths};
use crate::syntax::document::{Document, Format, Value};

const MAX_CONFIG: u64 = 1024 * 1024;

/// Lists of files are separated by spaces, and any one will do.
pub(super) enum Indicator {
    File(&'static str),
    /// Files, and text in them.
    Text(&'static str, &'static str),
    /// A key of `package.json`, or a package that it depends on.
    Package(&'static str),
    /// A script of `package.json`.
    Script(&'static str),
    /// A Python package that the project depends on or configures.
    Python(&'static str),
    /// Makefiles or justfiles, and a target in them.
    Target(&'static str, &'static str),
    /// A file that ends in one of these.
    Extension(&'static str),
    /// TOML or INI files, the heading of a section, and keys of which it sets one.
    Setting(&'static str, &'static str, &'static str),
}

impl Indicator {
    pub fn is_in(&self, folder: &Utf8Path) -> bool {
        let any_text = |names: &str, test: &dyn Fn(&str) -> bool| {
            names.split(' ').filter_map(|name| read_config(&folder.join(name))).any(|text| test(&text))
        };
        let package = || read_value(&folder.join("package.json"), Format::Json).unwrap_or_default();
        match *self {
            Self::File(names) => names.split(' ').any(|name| folder.join(name).is_file()),
            Self::Text(names, wanted) => any_text(names, &|text| text.contains(wanted)),
            Self::Package(name) => {
                let package = package();
                [&package, &package["devDependencies"]].iter().any(|table| table.get(name).is_some())
            }
            Self::Script(_) | Self::Target(..) => {
                self.commands(folder).is_some_and(|found| !found.are_idle())
            }
            Self::Extension(extensions) => folder
                .read_dir_utf8()
                .is_ok_and(|entries| entries.flatten().any(|entry| has_extension(entry.path(), extensions))),
            Self::Setting(names, section, keys) => any_text(names, &|text| {
                let lines = text.lines().skip_while(|line| line.trim() != section).skip(1);
                let mut set =
                    lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
                set.any(|(key, _)| keys.split(' ').any(|wanted| wanted == key.trim()))
            }),
            Self::Python(name) => {
                any_text("pyproject.toml setup.cfg requirements-dev.txt requirements.txt", &|text| {
                    uncommented(text)
                        .flat_map(|line| line.split(is_name_break))
                        .any(|word| word.eq_ignore_ascii_case(name))
                })
            }
        }
    }

    /// What it runs, if it is an entry point that `folder` has.
    pub fn commands(&self, folder: &Utf8Path) -> Option<Commands> {
        self.commands_in(&|name| read_config(&folder.join(name)))
    }

    /// As [`Self::commands`], where `read` gives the text of a file by its name.
    pub fn commands_in(&self, read: &dyn Fn(&str) -> Option<String>) -> Option<Commands> {
        match *self {
            Self::Script(name) => Commands::of_script(&read("package.json")?, name),
            Self::Target(files, name) => Commands::of_target(&files.split(' ').find_map(read)?, name),
            _ => None,
        }
    }
}

fn uncommented(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.split('#').next())
}

fn is_name_break(c: char) -> bool {
    !c.is_alphanumeric() && !matches!(c, '-' | '_')
}

pub(super) fn read_config(file: &Utf8Path) -> Option<String> {
    let bytes = paths::read_limited(file, MAX_CONFIG).ok()??;
    Some(digest::plain_text(&String::from_utf8_lossy(&bytes)))
}

pub(super) fn read_value(file: &Utf8Path, format: Format) -> Option<Value> {
    Some(Document::parse(format, &read_config(file)?).ok()?.value().clone())
}

/// `folder`, and each folder above it as far as `root`.
pub(super) fn upward<'a>(folder: &'a Utf8Path, root: &Utf8Path) -> impl Iterator<Item = &'a Utf8Path> {
    folder.ancestors().take_while(move |folder| paths::is_within(folder, root))
}

pub(super) fn rust_edition(folder: &Utf8Path, root: &Utf8Path) -> String {
    let edition = |folder: &Utf8Path| {
        let manifest = read_value(&folder.join("Cargo.toml"), Format::Toml)?;
        [&manifest, &manifest["workspace"]]
            .iter()
            .find_map(|table| table["package"]["edition"].as_str().map(str::to_owned))
    };
    upward(folder, root).find_map(edition).unwrap_or_else(|| "2015".to_owned())
}

/// All that black is set to leave out, as one expression. It applies only `--force-exclude` to a file that is named.
pub(super) fn black_excludes(folder: &Utf8Path) -> String {
    let project = read_value(&folder.join("pyproject.toml"), Format::Toml).unwrap_or_default();
    let keys = ["exclude", "extend-exclude", "force-exclude"];
    let patterns = keys.into_iter().flat_map(|key| [key.to_owned(), key.replace('-', "_")]);
    let patterns =
        patterns.filter_map(|key| Some(format!("(?:{})", project["tool"]["black"][key].as_str()?)));
    patterns.chain(["^$".to_owned()]).collect::<Vec<_>>().join("|")
}

/// Where pytest is run for the tests in `folder`, which may have only a `conftest.py`.
pub(super) fn pytest_root<'a>(folder: &'a Utf8Path, root: &Utf8Path) -> &'a Utf8Path {
    let settings = Indicator::File(
        "pytest.ini pyproject.toml tox.ini setup.cfg setup.py requirements.txt requirements-dev.txt",
    );
    upward(folder, root).find(|folder| settings.is_in(folder)).unwrap_or(folder)
}

/// Where cargo checks a package together with those that depend on it.
pub(super) fn cargo_workspace<'a>(package: &'a Utf8Path, root: &Utf8Path) -> &'a Utf8Path {
    let table = |folder: &'a Utf8Path| {
        Some((folder, read_value(&folder.join("Cargo.toml"), Format::Toml)?.get("workspace")?.clone()))
    };
    let holds_it = |(folder, workspace): &(&Utf8Path, Value)| {
        let mut excluded = workspace["exclude"].as_array().into_iter().flatten().filter_map(Value::as_str);
        !excluded.any(|path| paths::is_within(package, &paths::normalize(&folder.join(path))))
    };
    upward(package, root).filter_map(table).find(holds_it).map_or(package, |(folder, _)| folder)
}
