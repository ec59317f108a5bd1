//! Whether a change weakens what checks it: the base's tests and scripts, put back on top of the new code.

use serde_json::Value;

use super::host_repo::{HostRepo, TreeEntry};
use crate::base::diagnostic::Result;

const TEST_FOLDERS: [&str; 7] = ["test", "tests", "__tests__", "spec", "testdata", "__snapshots__", "e2e"];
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
const RUST_TESTS: &str = "#[cfg(test)]\nmod tests {";

/// What a change does to the project's tests and scripts.
#[derive(Default)]
pub(super) struct TestChanges {
    /// Each as `added`, `changed` or `deleted`, and its path.
    pub listed: Vec<String>,
    /// A commit with the new code under the base's tests and scripts, if the change does more than add tests.
    pub under_old_tests: Option<String>,
    /// A weakening that shows without running anything.
    pub plain_weakening: Option<String>,
    /// Whether it deletes more test files than it adds.
    pub drops_files: bool,
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_test(path: &str) -> bool {
    let marked = format!("/{}", name(path));
    let is_prose = path.ends_with(".md") && !path.contains("data/");
    !is_prose
        && (path.split('/').rev().skip(1).any(|folder| TEST_FOLDERS.contains(&folder))
            || TEST_NAMES.iter().any(|part| marked.contains(part)))
}

fn is_test_setting(path: &str) -> bool {
    path.ends_with(".cargo/config.toml")
        || TEST_SETTINGS.split_whitespace().any(|start| name(path).starts_with(start))
}

/// `callers` is the text of all that could start a check. Source files are named there too, but not like this.
fn is_check_script(path: &str, callers: &str) -> bool {
    let looks_so =
        [".sh", ".bash", "test", "check", "verify", "scripts/", "ci/"].iter().any(|part| path.contains(part));
    looks_so
        && callers.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).any(|word| word == name(path))
}

/// A new source file in a list, or a new rule, leaves the checks as they were.
fn changes_a_recipe(old: &str, new: &str) -> bool {
    let is_about_checks = |line: &str| {
        ["test", "check", "ignore", "shell"].iter().any(|word| line.to_lowercase().contains(word))
    };
    let lacks = |text: &str, line: &str| text.lines().all(|other| other != line);
    old.lines().any(|line| (line.starts_with(['\t', ' ']) || is_about_checks(line)) && lacks(new, line))
        || new.lines().any(|line| is_about_checks(line) && lacks(old, line))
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
        let tests = &old[old.find(RUST_TESTS)?..];
        let tests = &tests[..tests.find("\n}").map_or(tests.len(), |end| end + 2)];
        let Some(start) = new.find(RUST_TESTS) else { return Some(format!("{new}\n{tests}\n")) };
        let end = new[start..].find("\n}").map_or(new.len(), |end| start + end + 2);
        (new[start..end] != *tests).then(|| [&new[..start], tests, &new[end..]].concat())
    } else {
        let is_build_file = BUILD_FILES.contains(&&*name(path).to_lowercase());
        (is_build_file && changes_a_recipe(old, new)).then(|| old.to_owned())
    }
}

fn may_hold_tests(path: &str) -> bool {
    ["package.json", "pyproject.toml"].contains(&name(path))
        || path.ends_with(".rs")
        || BUILD_FILES.contains(&&*name(path).to_lowercase())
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
    /// `checks` are the commands that the project names.
    pub fn between(host_repo: &HostRepo, base: &str, tip: &str, checks: &[Vec<String>]) -> Result<Self> {
        let read = |commit: &str, path: &str| {
            Ok::<_, crate::base::diagnostic::Diagnostic>(
                String::from_utf8_lossy(&host_repo.file_at(commit, path)?.unwrap_or_default()).into_owned(),
            )
        };
        let callers =
            [checks.concat().join(" "), read(base, "package.json")?, read(base, "Makefile")?].join("\n");
        let (mut changes, mut restored) = (Self::default(), Vec::new());
        let (mut files_gained, mut only_adds_tests) = (0, true);
        for [old, new] in host_repo.changes(base, tip)? {
            let path = old.path.clone();
            let is_script = is_test_setting(&path) || (!old.is_absent() && is_check_script(&path, &callers));
            let verb = if old.is_absent() {
                "added"
            } else if new.is_absent() {
                "deleted"
            } else {
                "changed"
            };
            let is_whole = is_script || is_test(&path);
            if !is_whole && (verb != "changed" || !may_hold_tests(&path)) {
                continue;
            }
            let texts = if is_whole && !is_script {
                Default::default()
            } else {
                [read(base, &path)?, read(tip, &path)?]
            };
            if is_whole {
                files_gained += i64::from(old.is_absent()) - i64::from(new.is_absent());
                // Rust's new code names its new modules of tests, and would not build without them.
                let is_new_module = old.is_absent() && path.ends_with(".rs") && path.contains("src/");
                only_adds_tests &= old.is_absent() && !is_script;
                restored.extend((!is_new_module).then_some(old));
            } else if let Some(text) = with_old_tests(&path, &texts[0], &texts[1]) {
                only_adds_tests = false;
                restored.push(TreeEntry { hash: host_repo.store(&text)?, ..new });
            } else {
                continue;
            }
            if let Some(mark) = never_fails(&texts[0], &texts[1]).filter(|_| !path.ends_with(".rs")) {
                changes.plain_weakening = Some(format!("{path} now has `{mark}` after a test command"));
            }
            changes.listed.push(format!("{verb} {path}"));
        }
        changes.drops_files = files_gained < 0;
        if !only_adds_tests {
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

        let rust = |code: &str, test: &str| format!("{code}\n{RUST_TESTS}\n    {test}\n}}\nfn last() {{}}\n");
        assert_eq!(
            with_old_tests("a.rs", &rust("old", "assert!"), &rust("new", "")),
            Some(rust("new", "assert!"))
        );
        assert_eq!(with_old_tests("a.rs", &rust("old", "assert!"), &rust("new", "assert!")), None);

        let make = "SOURCES = a.c\ntest:\n\t./run\n";
        assert_eq!(with_old_tests("Makefile", make, &make.replace("a.c", "a.c b.c")), None);
        assert_eq!(with_old_tests("Makefile", make, &make.replace("./run", "-./run")).as_deref(), Some(make));
    }
}
