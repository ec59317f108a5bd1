//! Which source files are tests, samples or the settings of tools, and so not the product.

use camino::Utf8Path;

use super::language::{JAVASCRIPT, PYTHON, has_extension};
use super::layout;
use super::signs::{read_config, read_value};
use crate::base::paths;
use crate::syntax::document::Format;

const TEST_FOLDERS: &[&str] = &["test", "tests", "__tests__", "__mocks__", "testdata", "benches"];
/// Extensions, and the parts of a name that mark a test. The first row that fits counts.
const TEST_NAMES: &[(&str, &[&str])] = &[
    ("go", &["_test."]),
    (PYTHON, &["/test_", "/test.", "/tests.", "_test."]),
    (JAVASCRIPT, &["/test.", "/tests.", "_test.", ".test.", ".spec.", ".test-d."]),
];
const OTHER_TEST_NAMES: &[&str] = &["/test_", "/test.", "/tests.", "_test.", ".test.", ".spec."];
/// At the top of the project.
const SAMPLE_FOLDERS: &[&str] = &["docs", "examples"];
/// Tools that are set up in `NAME.config.js` or `.NAMErc.js`, also where the project does not depend on that name.
const CONFIGURED: &str = "astro ava babel commitlint cypress eslint jest karma knip lint-staged lintstaged metro mocha \
    next nuxt nyc playwright postcss prettier rollup stryker stylelint svelte tailwind tsup vite vitest vue webpack";
/// Names of Python files, and text that shows them to be a tool's.
const PYTHON_SETTINGS: [(&str, &[&str]); 3] =
    [("setup.py", &["setuptools", "distutils"]), ("noxfile.py", &["nox"]), ("conftest.py", &[""])];

/// Whether its name is that of a test in its language.
pub(super) fn is_named_test(file: &Utf8Path) -> bool {
    let row = TEST_NAMES.iter().find(|(extensions, _)| has_extension(file, extensions));
    let name = format!("/{}", file.file_name().unwrap_or_default());
    row.map_or(OTHER_TEST_NAMES, |(_, parts)| parts).iter().any(|part| name.contains(part))
}

/// Whether it is a test by its name or its folder. A member of a workspace may itself be named `test`.
fn is_test(file: &Utf8Path, root: &Utf8Path) -> bool {
    let folder = paths::parent(file);
    let is_below = |top| {
        paths::below(folder, top).is_some_and(|name| name.split('/').any(|part| TEST_FOLDERS.contains(&part)))
    };
    is_named_test(file) || (is_below(root) && is_below(layout::member(folder, root)))
}

/// Whether coverage is about it.
pub(crate) fn is_product(file: &Utf8Path, root: &Utf8Path) -> bool {
    let is_sample = SAMPLE_FOLDERS.iter().any(|top| paths::is_within(file, &root.join(top)));
    !is_sample && !is_test(file, root) && !is_settings(file)
}

fn is_settings(file: &Utf8Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    if let Some((_, signs)) = PYTHON_SETTINGS.iter().find(|(known, _)| *known == name) {
        return read_config(file).is_some_and(|text| signs.iter().any(|sign| text.contains(sign)));
    }
    let first = name.split('.').find(|part| !part.is_empty()).unwrap_or_default();
    let tool = match name.starts_with('.') {
        true => first.trim_end_matches("rc"),
        false if name.contains(".config.") => first,
        false => return false,
    };
    let is_beside_its_package = || {
        let package = read_value(&file.with_file_name("package.json"), Format::Json);
        package.is_some_and(|package| {
            let mut needed =
                package["devDependencies"].as_object().into_iter().flat_map(|table| table.keys());
            name.starts_with('.')
                || needed
                    .any(|needed| needed == tool || needed.split(['@', '/', '-']).any(|part| part == tool))
        })
    };
    has_extension(file, JAVASCRIPT)
        && (CONFIGURED.split(' ').any(|known| known == tool) || is_beside_its_package())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_alone_does_not_take_a_file_out_of_the_product() {
        let scratch = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(scratch.path()).unwrap();
        for (name, text) in [
            ("package.json", r#"{"workspaces": ["lib/*"], "devDependencies": {"drizzle-kit": "1"}}"#),
            ("lib/test/package.json", "{}"),
            ("setup.py", "import setuptools"),
            ("app/setup.py", "def connect(): pass"),
        ] {
            std::fs::create_dir_all(paths::parent(&root.join(name))).unwrap();
            std::fs::write(root.join(name), text).unwrap();
        }
        let product = "src/db.config.js db.config.js src/.env.js app/setup.py test_mode.go src/test_mode.js lib/test/a.js";
        let others = "e2e/playwright.config.ts drizzle.config.ts web/.eslintrc.cjs .pnp.cjs setup.py a_test.go \
            test_a.py src/a.spec.ts lib/test/test/a.js tests/a.rs docs/conf.py";
        for (names, expected) in [(product, true), (others, false)] {
            for name in names.split(' ') {
                assert_eq!(is_product(&root.join(name), root), expected, "{name}");
            }
        }
    }
}
