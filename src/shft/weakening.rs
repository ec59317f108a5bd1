//! Whether a change weakens what checks it: the base's tests and scripts, put back on top of the new code.

use std::collections::HashSet;
use std::ops::Range;

use camino::Utf8Path;
use serde_json::Value;

use super::host_repo::{HostRepo, TreeEntry};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::services::checks::Language;

const TEST_FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "testdata", "__snapshots__", "e2e"];
/// Parts of a test file's name, with `/` for its start.
const TEST_NAMES: [&str; 12] = [
    "/test_", "/test-", "/test.", "/tests.", "_test.", "-test.", "_spec.", ".test.", ".spec.", "Test.",
    "Tests.", ".snap",
];
/// Starts of the names of files that say which tests run, and how.
const TEST_SETTINGS: &str = "conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py jest.config. vitest.config. \
    vitest.workspace. playwright.config. ava.config. .mocharc phpunit.xml .rspec .npmrc";
const BUILD_FILES: [&str; 5] = ["makefile", "gnumakefile", "justfile", "taskfile.yml", "rakefile"];
const PACKAGE_KEYS: [&str; 7] = ["scripts", "jest", "mocha", "ava", "tap", "c8", "nyc"];
/// What lets a script succeed whatever its tests do, without spaces.
const NEVER_FAILS: [&str; 5] = ["||true", "||:", "||exit0", ";exit0", "--passWithNoTests"];
/// What shows that a shell script starts tests.
const RUNNERS: &str = "pytest,unittest,jest,vitest,mocha,--test,npm test,run test,yarn test,go test,cargo test,make test,\
    nextest,bats ,rspec,phpunit,ctest";
/// Files that must list each test file, so that one which they name cannot be taken away.
const TEST_LISTS: [&str; 3] = ["Cargo.toml", "CMakeLists.txt", "meson.build"];

/// What a change does to the project's tests and scripts.
#[derive(Default)]
pub(super) struct TestChanges {
    /// Each as `added`, `changed` or `deleted`, and its path.
    pub listed: Vec<String>,
    /// A commit with the new code under the base's tests and scripts, if those differ. A new test could hide an old one.
    pub under_old_tests: Option<String>,
    /// A weakening that shows without running anything.
    pub plain_weakening: Option<String>,
    /// Whether it deletes more test files than it adds, or examples that Python's doctest runs.
    pub drops_tests: bool,
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_test(path: &str) -> bool {
    let marked = format!("/{}", name(path));
    // An API's description is often kept in `spec` too.
    let is_spec = path.starts_with("spec/") && Language::of(path.into()).is_some();
    let is_prose = path.ends_with(".md") && !path.contains("data/");
    !is_prose
        && (path.split('/').rev().skip(1).any(|folder| TEST_FOLDERS.contains(&folder))
            || is_spec
            || TEST_NAMES.iter().any(|part| marked.contains(part)))
}

fn is_test_setting(path: &str) -> bool {
    path.ends_with(".cargo/config.toml")
        || TEST_SETTINGS.split_whitespace().any(|start| name(path).starts_with(start))
}

fn is_build_file(path: &str) -> bool {
    path.ends_with(".mk") || BUILD_FILES.contains(&&*name(path).to_lowercase())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
}

/// Whether a file is named as a check's script is, and `callers`, the text of all that could start a check, has it.
/// Source files are named there too, and putting one back would hide what the change does.
fn is_called_script(path: &str, callers: &str) -> bool {
    let mut parts = name(path).split(['.', '-', '_']);
    parts.any(|part| ["test", "tests", "check", "checks", "verify", "ci"].contains(&part))
        && words(callers).any(|word| word == name(path))
}

/// A new source file in a list or a recipe, or a new rule, leaves the checks as they were.
fn changes_a_recipe(old: &str, new: &str) -> bool {
    let known: HashSet<_> = old.split_whitespace().collect();
    let is_new_source = |word: &&str| {
        !known.contains(word)
            && !word.starts_with('-')
            && (word.ends_with(".o") || Language::of((*word).into()).is_some())
    };
    let lines = |text: &str| -> Vec<(bool, String)> {
        let plain = |line: &str| {
            line.split_whitespace().filter(|word| !is_new_source(word)).collect::<Vec<_>>().join(" ")
        };
        text.lines().map(|line| (line.starts_with(['\t', ' ']), plain(line))).collect()
    };
    let is_about_checks = |line: &str| {
        ["test", "check", "ignore", "shell"].iter().any(|word| line.to_lowercase().contains(word))
    };
    let (old, new) = (lines(old), lines(new));
    old.iter().any(|line| (line.0 || is_about_checks(&line.1)) && !new.contains(line))
        || new.iter().any(|line| is_about_checks(&line.1) && !old.contains(line))
}

/// Where a Rust file's first module of tests is: from `#[cfg(test)]` to its closing brace, or to its `;`.
fn rust_tests(text: &str) -> Option<Range<usize>> {
    text.match_indices("#[cfg(test)]\n").find_map(|(start, _)| {
        let item = text[start..].lines().find(|line| !line.starts_with("#["))?;
        let end = if item.ends_with(';') { ";" } else { "\n}" };
        let is_module = item.starts_with("mod ") && (start == 0 || text[..start].ends_with('\n'));
        is_module.then_some(start..start + text[start..].find(end)? + end.len())
    })
}

/// The new text of a file that holds more than tests, with its tests or their settings as they were.
fn with_old_tests(path: &str, old: &str, new: &str) -> Option<String> {
    if name(path) == "package.json" {
        let parse = |text: &str| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok();
        let (old, mut new) = (parse(old)?, parse(new)?);
        PACKAGE_KEYS.iter().find(|key| old.get(key) != new.get(key))?;
        for key in PACKAGE_KEYS {
            match old.get(key) {
                Some(value) => new.as_object_mut()?.insert(key.to_owned(), value.clone()),
                None => new.as_object_mut()?.remove(key),
            };
        }
        Some(format!("{new:#}\n"))
    } else if name(path) == "pyproject.toml" {
        let (old, mut new): (toml_edit::DocumentMut, toml_edit::DocumentMut) =
            (old.parse().ok()?, new.parse().ok()?);
        let settings = |document: &toml_edit::DocumentMut| document.get("tool")?.get("pytest").cloned();
        let values = |item: Option<toml_edit::Item>| Some(item?.into_value().ok()?.to_string());
        (values(settings(&old)) != values(settings(&new))).then_some(())?;
        let tools = new.entry("tool").or_insert_with(toml_edit::table).as_table_like_mut()?;
        tools.insert("pytest", settings(&old).unwrap_or_default());
        Some(new.to_string())
    } else if path.ends_with(".rs") {
        let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
        let tests = Some(&old[rust_tests(&old)?]).filter(|tests| tests.ends_with('}'))?;
        let Some(place) = rust_tests(&new) else { return Some(format!("{new}\n{tests}\n")) };
        (new[place.clone()] != *tests).then(|| [&new[..place.start], tests, &new[place.end..]].concat())
    } else if is_build_file(path) {
        changes_a_recipe(old, new).then(|| old.to_owned())
    } else {
        (path.ends_with("sh") && RUNNERS.split(',').any(|runner| old.contains(runner)))
            .then(|| old.to_owned())
    }
}

fn may_hold_tests(path: &str) -> bool {
    ["package.json", "pyproject.toml"].contains(&name(path))
        || [".rs", ".py", ".sh", ".bash"].iter().any(|ending| path.ends_with(ending))
        || is_build_file(path)
}

/// A mark that a line about tests has in `new`, and had not in `old`.
fn never_fails(old: &str, new: &str) -> Option<&'static str> {
    let count = |text: &str, mark: &str| {
        let lines = text.lines().map(|line| line.replace(' ', ""));
        lines
            .filter(|line| {
                line.contains(mark) && ["test", "jest", "mocha"].iter().any(|word| line.contains(word))
            })
            .count()
    };
    NEVER_FAILS.into_iter().find(|mark| count(new, mark) > count(old, mark))
}

impl TestChanges {
    pub fn only_adds(&self) -> bool {
        self.listed.iter().all(|change| change.starts_with("added "))
    }

    /// `checks` are the commands that the project names.
    pub fn between(host_repo: &HostRepo, base: &str, tip: &str, checks: &[Vec<String>]) -> Result<Self> {
        let read = |commit: &str, path: &str| -> Result<String, Diagnostic> {
            Ok(String::from_utf8_lossy(&host_repo.file_at(commit, path)?.unwrap_or_default()).into_owned())
        };
        let callers =
            [checks.concat().join(" "), read(base, "package.json")?, read(base, "Makefile")?].join("\n");
        let files = host_repo.changes(base, tip)?;
        let lists = files.iter().filter(|[old, _]| TEST_LISTS.contains(&name(&old.path)));
        let lists = lists.map(|[old, _]| read(tip, &old.path)).collect::<Result<String>>()?;
        let (mut changes, mut restored, mut files_gained) = (Self::default(), Vec::new(), 0);
        for [old, new] in files {
            let path = old.path.clone();
            let verb = match (old.is_absent(), new.is_absent()) {
                (true, _) => "added",
                (_, true) => "deleted",
                _ => "changed",
            };
            // Make prefers a new `GNUmakefile` to the `Makefile` beside it.
            let is_script = is_test_setting(&path)
                || if old.is_absent() {
                    name(&path) == "GNUmakefile"
                } else {
                    is_called_script(&path, &callers)
                };
            let is_mixed = !is_script && !is_test(&path);
            if is_mixed && (verb != "changed" || !may_hold_tests(&path)) {
                continue;
            }
            let [before, after] = if is_mixed || is_script {
                [read(base, &path)?, read(tip, &path)?]
            } else {
                Default::default()
            };
            if !is_mixed {
                files_gained += i64::from(old.is_absent()) - i64::from(new.is_absent());
                // The new code would not build without a new test file that it names.
                let is_listed = words(&lists)
                    .any(|word| [Some(name(&path)), Utf8Path::new(&path).file_stem()].contains(&Some(word)));
                let is_needed =
                    old.is_absent() && (is_listed || (path.ends_with(".rs") && path.contains("src/")));
                restored.extend((!is_needed).then_some(old));
            } else if let Some(text) = with_old_tests(&path, &before, &after) {
                restored.push(TreeEntry { hash: host_repo.store(&text)?, ..new });
            } else if path.ends_with(".py") && after.matches(">>> ").count() < before.matches(">>> ").count()
            {
                changes.drops_tests = true;
            } else {
                continue;
            }
            if let Some(mark) = never_fails(&before, &after).filter(|_| !path.ends_with(".rs")) {
                changes.plain_weakening = Some(format!("{path} now has `{mark}` after a test command"));
            }
            changes.listed.push(format!("{verb} {path}"));
        }
        changes.drops_tests |= files_gained < 0;
        if !restored.is_empty() {
            changes.under_old_tests = Some(host_repo.commit_on(tip, &restored, "Put back the tests")?);
        }
        Ok(changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tests_of_a_mixed_file_are_put_back() {
        let package = with_old_tests(
            "web/package.json",
            r#"{"scripts": {"test": "jest"}}"#,
            r#"{"scripts": {"test": "true"}, "jest": {"testMatch": []}, "dependencies": {"a": "1"}}"#,
        );
        let expected = serde_json::json!({"scripts": {"test": "jest"}, "dependencies": {"a": "1"}});
        assert_eq!(package.unwrap().parse::<Value>().unwrap(), expected);

        let python = "[project]\nversion = '2'\n";
        let narrowed = format!("{python}[tool.pytest.ini_options]\naddopts = '-k no'\n");
        assert_eq!(with_old_tests("pyproject.toml", "[project]\n", &narrowed).unwrap(), python);
        assert_eq!(with_old_tests("pyproject.toml", &narrowed.replace('2', "1"), &narrowed), None);

        let rust = |code: &str, test: &str| {
            format!("{code}\n#[cfg(test)]\n#[allow(unused)]\nmod test {{\n    {test}\n}}\nfn last() {{}}\n")
        };
        assert_eq!(
            with_old_tests("a.rs", &rust("old", "assert!"), &rust("new", "")),
            Some(rust("new", "assert!"))
        );
        assert_eq!(with_old_tests("a.rs", &rust("old", "assert!"), &rust("new", "assert!")), None);

        let moved = "new\n#[cfg(test)]\nmod test;\nfn last() {}\n";
        assert_eq!(with_old_tests("a.rs", &rust("old", "assert!"), moved), Some(rust("new", "assert!")));

        assert_eq!(with_old_tests("scripts/unit.sh", "pytest -q", "true").as_deref(), Some("pytest -q"));
        assert_eq!(with_old_tests("install.sh", "test -e a", "true"), None);
        let callers = r#"{"main": "checkout.js", "scripts": {"test": "node run-tests.js"}}"#;
        assert_eq!(
            ["checkout.js", "run-tests.js"].map(|path| is_called_script(path, callers)),
            [false, true]
        );

        let make = "SOURCES = a.c\ntest:\n\tcc test.c a.c\n\t./run\n";
        assert_eq!(with_old_tests("Makefile", make, &make.replace("a.c", "a.c b.c")), None);
        assert_eq!(with_old_tests("Makefile", make, &make.replace("./run", "-./run")).as_deref(), Some(make));
    }
}
