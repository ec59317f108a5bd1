//! What a runner counts as a passed test although it tested nothing: a file for node, a parent of subtests for go.

use std::sync::LazyLock;

use camino::Utf8Path;
use regex_automata::meta::Regex;

use super::signs::read_config;
use super::tally::PACKAGE;
use super::{Tally, language};

/// A passed test at the top level, in node's TAP and spec reports, whose name is one word.
static NODE_PASS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(&format!(r"^{PACKAGE}(ok [0-9]+ -|✔) (?<name>[^ ]+|/.+?)( \([0-9.]+ms\))?$")).ok()
});
const NAMED_AFTER_ITS_FILE: [&str; 3] = ["(__filename,", "(import.meta.filename,", "(import.meta.url,"];

#[derive(Clone, Default)]
pub(crate) struct HollowTests {
    empty_files: u64,
    /// Of go's passed tests: how many there are, and how many have subtests.
    passed: u64,
    parents: u64,
    /// The indent of go's last result, if that was a pass.
    open: Option<usize>,
}

impl HollowTests {
    /// `folder` is where the runner was started.
    pub fn read(&mut self, line: &str, folder: &Utf8Path) {
        let result = line.trim_start();
        if ["--- PASS: ", "--- SKIP: ", "--- FAIL: "].iter().any(|start| result.starts_with(start)) {
            let indent = line.len() - result.len();
            self.parents += u64::from(self.open.is_some_and(|open| indent > open));
            self.open = result.starts_with("--- PASS").then_some(indent);
            self.passed += u64::from(self.open.is_some());
        } else if let Some(name) = passed_file(line) {
            self.empty_files += u64::from(!read_config(&folder.join(name)).is_some_and(|text| tests(&text)));
        }
    }

    pub fn removed_from(&self, tally: Tally) -> Tally {
        let idle_parents = if self.parents == self.passed { self.parents } else { 0 };
        Tally { total: tally.total.saturating_sub(self.empty_files + idle_parents), ..tally }
    }
}

/// Node reports a file that declared no test as one test with the file's name.
fn passed_file(line: &str) -> Option<&str> {
    let pattern = NODE_PASS.as_ref().filter(|pattern| pattern.is_match(line))?;
    let mut found = pattern.create_captures();
    pattern.captures(line, &mut found);
    let name = line.get(found.get_group_by_name("name")?.range())?;
    let is_script = language::has_extension(Utf8Path::new(name), language::JAVASCRIPT);
    (is_script && (name.contains("test") || name.contains("spec"))).then_some(name)
}

/// Whether such a file is a test after all: a plain script that asserts, or one that names a test after itself.
fn tests(text: &str) -> bool {
    let mut parts = text.split("/*");
    let first = parts.next().unwrap_or_default();
    let text: String = [first]
        .into_iter()
        .chain(parts.map(|part| part.split_once("*/").map_or(part, |(_, rest)| rest)))
        .collect();
    let code: Vec<_> =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
    let has = |parts: &[&str]| code.iter().any(|line| parts.iter().any(|part| line.contains(part)));
    if has(&["node:test"]) {
        return has(&NAMED_AFTER_ITS_FILE);
    }
    let acts = |line: &&str| line.contains('(') && !line.contains("= require(");
    has(&["assert", "throw ", "expect("]) && !has(&["exports", "export "]) && code.iter().any(acts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_without_tests_counts_only_if_it_asserts() {
        for (text, expected) in [
            ("const assert = require('assert');\nassert.equal(1, 1);", true),
            ("import test from 'node:test';\ntest(import.meta.filename, () => {});", true),
            ("const assert = require('assert');\n// assert.equal(1, 1);", false),
            ("/*\nrequire('assert').equal(1, 1);\n*/", false),
            ("exports.same = (a, b) => require('assert').equal(a, b);", false),
            ("if (false) require('node:test')('a', () => assert(1));", false),
        ] {
            assert_eq!(tests(text), expected, "{text}");
        }
    }

    #[test]
    fn they_are_taken_from_the_total() {
        for (output, left) in [
            ("ok 1 - a.test.js\n✔ test/b.mjs (3.1ms)\nweb:test: ok 2 - /my app/c.test.js", 6),
            ("ok 1 - index.js\nok 2 - loads a.test.js\n    ok 1 - a.test.js", 9),
            ("--- PASS: A (0s)\n    --- PASS: A/b (0s)\n        --- SKIP: A/b/c (0s)", 7),
            ("--- PASS: A (0s)\n    --- SKIP: A/b (0s)\n    --- PASS: A/c (0s)", 9),
        ] {
            let mut hollow = HollowTests::default();
            output.lines().for_each(|line| hollow.read(line, Utf8Path::new("/nowhere")));
            assert_eq!(hollow.removed_from(Tally { total: 9, ..Tally::default() }).total, left, "{output}");
        }
    }
}
