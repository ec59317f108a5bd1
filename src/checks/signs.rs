//! What shows that a project uses a tool or a language.

use camino::Utf8Path;

use crate::document::{Document, Format, Value};
use crate::{digest, paths};

const MAX_CONFIG: u64 = 1024 * 1024;

/// Lists of files are separated by spaces, and any one will do.
pub(super) enum Sign {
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

impl Sign {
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

pub(crate) struct Language {
    pub name: &'static str,
    pub(super) extensions: &'static str,
    /// Makes its folder a component.
    manifest: Sign,
    /// What silences a tool on a line. With a leading `^` it must start the line.
    pub suppressions: &'static [&'static str],
}

pub(super) const JAVASCRIPT: &str = "js jsx mjs cjs ts tsx mts cts";
pub(super) const PYTHON: &str = "py pyi";
pub(super) const PYTHON_MANIFESTS: Sign = Sign::File("pyproject.toml setup.py setup.cfg requirements.txt");

const SCRIPT_SUPPRESSIONS: &[&str] = &[
    "//eslint-disable",
    "/*eslint-disable",
    "//biome-ignore",
    "//@ts-ignore",
    "//@ts-nocheck",
    "//@ts-expect-error",
    "//prettier-ignore",
    "/*c8ignore",
    "/*v8ignore",
    "/*istanbulignore",
    "//strykerdisable",
    "jscpd:ignore-start",
    "^it.skip(",
    "^test.skip(",
    "^describe.skip(",
];

/// Suppressions are written in lower case and without spaces, as lines are compared.
const LANGUAGES: &[Language] = &[
    Language {
        name: "Rust",
        extensions: "rs",
        manifest: Sign::File("Cargo.toml"),
        suppressions: &[
            "^#[allow(",
            "^#![allow(",
            "^#[expect(",
            "^#![expect(",
            "^#[ignore]",
            "^#[rustfmt::skip",
            "^#[mutants::skip",
        ],
    },
    Language {
        name: "JavaScript",
        extensions: "js jsx mjs cjs",
        manifest: Sign::File("package.json"),
        suppressions: SCRIPT_SUPPRESSIONS,
    },
    Language {
        name: "TypeScript",
        extensions: "ts tsx mts cts",
        manifest: Sign::File("package.json"),
        suppressions: SCRIPT_SUPPRESSIONS,
    },
    Language {
        name: "Python",
        extensions: PYTHON,
        manifest: PYTHON_MANIFESTS,
        suppressions: &[
            "#noqa",
            "#ruff:noqa",
            "#type:ignore",
            "#pyright:ignore",
            "#pylint:disable",
            "#pragma:nocover",
            "#nosec",
            "#fmt:off",
            "^@pytest.mark.skip",
        ],
    },
    Language {
        name: "Go",
        extensions: "go",
        manifest: Sign::File("go.mod"),
        suppressions: &["//nolint", "//lint:ignore", "#nosec", "^t.skip("],
    },
    Language {
        name: "PHP",
        extensions: "php",
        manifest: Sign::File("composer.json"),
        suppressions: &["@phpstan-ignore", "phpcs:ignore"],
    },
    other("Shell", "sh bash", &["^#shellcheckdisable"]),
    other("C and C++", "c h cc cpp hpp", &["//nolint"]),
    other("C#", "cs", &["^#pragmawarningdisable"]),
    other("Java and Kotlin", "java kt", &["^@suppress"]),
    other("Ruby", "rb", &["#rubocop:disable"]),
    other("Swift", "swift", &["//swiftlint:disable"]),
];

/// A language that only a Makefile or a declared tool can check.
const fn other(
    name: &'static str,
    extensions: &'static str,
    suppressions: &'static [&'static str],
) -> Language {
    Language { name, extensions, manifest: Sign::File(""), suppressions }
}

pub(super) fn has_extension(file: &Utf8Path, extensions: &str) -> bool {
    file.extension().is_some_and(|found| extensions.split(' ').any(|known| known.eq_ignore_ascii_case(found)))
}

impl Language {
    /// `None` for a file that is not source code.
    pub fn of(file: &Utf8Path) -> Option<&'static Self> {
        LANGUAGES.iter().find(|language| has_extension(file, language.extensions))
    }

    /// The nearest folder with this language's manifest.
    pub fn component<'a>(&self, file: &'a Utf8Path, root: &Utf8Path) -> Option<&'a Utf8Path> {
        upward(paths::parent(file), root).find(|folder| self.manifest.is_in(folder))
    }
}
