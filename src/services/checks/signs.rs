//! What shows that a project uses a tool or a language.

use camino::Utf8Path;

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
    /// A target of a Makefile.
    Target(&'static str),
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
            // `npm init` writes a test script that only fails.
            Self::Script(name) => package()["scripts"][name]
                .as_str()
                .is_some_and(|script| !script.contains("no test specified")),
            Self::Python(name) => {
                any_text("pyproject.toml setup.cfg requirements-dev.txt requirements.txt", &|text| {
                    uncommented(text)
                        .flat_map(|line| line.split(is_name_break))
                        .any(|word| word.eq_ignore_ascii_case(name))
                })
            }
            Self::Target(name) => any_text("GNUmakefile makefile Makefile", &|text| {
                uncommented(text).any(|line| targets(line).any(|target| target == name))
            }),
        }
    }
}

fn uncommented(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.split('#').next())
}

fn is_name_break(c: char) -> bool {
    !c.is_alphanumeric() && !matches!(c, '-' | '_')
}

fn targets(line: &str) -> impl Iterator<Item = &str> {
    let is_rule = |(left, right): &(&str, &str)| {
        !left.starts_with('\t') && !left.contains('=') && !right.trim_start_matches(':').starts_with('=')
    };
    line.split_once(':').filter(is_rule).map_or("", |(left, _)| left).split_whitespace()
}

fn read_config(file: &Utf8Path) -> Option<String> {
    let bytes = paths::read_limited(file, MAX_CONFIG).ok()??;
    Some(digest::plain_text(&String::from_utf8_lossy(&bytes)))
}

fn read_value(file: &Utf8Path, format: Format) -> Option<Value> {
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
