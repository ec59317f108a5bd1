//! Which language a file is in, and which component it belongs to.

use camino::Utf8Path;

use super::signs::{Indicator, upward};
use crate::base::paths;

pub(crate) struct Language {
    pub name: &'static str,
    pub(super) extensions: &'static str,
    /// Makes its folder a component.
    manifest: Indicator,
    /// What silences a tool on a line. With a leading `^` it must start the line.
    pub suppressions: &'static [&'static str],
}

pub(super) const JAVASCRIPT: &str = "js jsx mjs cjs ts tsx mts cts";
pub(super) const PYTHON: &str = "py pyi";
pub(super) const PROSE: &str = "md rst adoc";
pub(super) const PYTHON_MANIFESTS: Indicator =
    Indicator::File("pyproject.toml setup.py setup.cfg requirements.txt");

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
    "^it.only(",
    "^test.only(",
    "^describe.only(",
    "^xit(",
    "^xdescribe(",
];

/// Suppressions are written in lower case and without spaces, as lines are compared.
const LANGUAGES: &[Language] = &[
    Language {
        name: "Rust",
        extensions: "rs",
        manifest: Indicator::File("Cargo.toml"),
        suppressions: &[
            "^#[allow(",
            "^#![allow(",
            "^#[expect(",
            "^#![expect(",
            "^#[ignore",
            "^#[rustfmt::skip",
            "^#[mutants::skip",
        ],
    },
    Language {
        name: "JavaScript",
        extensions: "js jsx mjs cjs",
        manifest: Indicator::File("package.json"),
        suppressions: SCRIPT_SUPPRESSIONS,
    },
    Language {
        name: "TypeScript",
        extensions: "ts tsx mts cts",
        manifest: Indicator::File("package.json"),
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
            "^@pytest.mark.xfail",
            "^@unittest.skip",
        ],
    },
    Language {
        name: "Go",
        extensions: "go",
        manifest: Indicator::File("go.mod"),
        suppressions: &["//nolint", "//lint:ignore", "#nosec", "^t.skip"],
    },
    Language {
        name: "PHP",
        extensions: "php",
        manifest: Indicator::File("composer.json"),
        suppressions: &["@phpstan-ignore", "phpcs:ignore"],
    },
    other("Shell", "sh bash", &["^#shellcheckdisable"]),
    other("C and C++", "c h cc cpp hpp", &["//nolint"]),
    other("C#", "cs", &["^#pragmawarningdisable"]),
    other("Java and Kotlin", "java kt", &["^@suppress"]),
    other("Ruby", "rb", &["#rubocop:disable"]),
    other("Elixir", "ex exs", &["#credo:disable"]),
    other("Swift", "swift", &["//swiftlint:disable"]),
];

/// A language that only a Makefile or a declared tool can check.
const fn other(
    name: &'static str,
    extensions: &'static str,
    suppressions: &'static [&'static str],
) -> Language {
    Language { name, extensions, manifest: Indicator::File(""), suppressions }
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
