//! How many tests a run had, by the summary that its runner printed.

use std::fmt;
use std::ops::AddAssign;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use serde::Serialize;

use crate::base::style::count;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Tally {
    /// With those that were skipped.
    pub total: u64,
    /// Those whose result does not count: skipped, ignored, still to do, or expected to fail.
    pub skipped: u64,
    /// Above 0 if a test failed or crashed, or a file of tests could not be loaded. Not every runner says how many.
    #[serde(skip)]
    pub failed: u64,
}

/// The row of `ctrl quality check` for a test job.
const OWN_ROW: &str =
    r"^  [a-z_]+ +correctness\.tests +(?<job>.+?)  +(?<total>\d+) tests?(, (?<skipped>\d+) skipped)?(,|$)";

/// What pnpm, turbo, Yarn and lerna put before each line of a package's script.
pub(super) const PACKAGE: &str = r"(([^ |]+ )?[^ |]*test[^ ]*: |\[[^ ]+\]:? |@[^ ]+: )?";

/// The lines of the runners' summaries. `total`, `skipped` and `failed` are those numbers, and `more_` adds to one.
/// `one`, `one_skipped` and `one_failed` are single tests, `unsound` is at least one failure, and `list` has numbers
/// that [`PASSED`], [`FAILED`] and [`NOT_RUN`] name. A line with none says that there is no test.
const SUMMARIES: &[&str] = &[
    // node:test, tape
    r"(#|ℹ) tests (?<total>\d+)$",
    r"(#|ℹ) (skipped|skip|todo) +(?<skipped>\d+)$",
    r"(#|ℹ) (fail|cancelled) +(?<failed>[1-9]\d*)$",
    // jest, Pest, vitest
    r" *(Test Suites:|Test Files) +(?<failed>\d+) failed",
    r" +Errors  (?<failed>\d+) errors?$",
    r" *Tests: +(?<list>\d+ [a-z]+(, \d+ [a-z]+)*)( \(\d+ assertions?\))?$",
    r" *Tests  +(?<list>\d+ [a-z ]+( \| \d+ [a-z ]+)*) \(\d+\)$",
    r" *Tests  +no tests$",
    r"(Error: )?No test(s| files) found(, exiting with code \d+|: .*)?$",
    // mocha, ava, Playwright, bun
    r" +(?<list>\d+ (tests? )?(passing|failing|pending|passed|failed|skipped|flaky|pass|fail|skip|todo))( \([0-9.]+[a-z]+\))?$",
    // pytest
    r"(=+ )?(?<list>\d+ (x?passed|x?failed|skipped|deselected|errors?|warnings?)(, \d+ [a-z ]+)*) in [0-9.]+s( \([0-9:]+\))?( =+)?$",
    r"(=+ )?no tests ran in [0-9.]+s( =+)?$",
    // unittest
    r"Ran (?<total>\d+) tests? in [0-9.]+s$",
    r"(OK|(?<unsound>FAILED)|NO TESTS RAN) \((.*, )?skipped=(?<skipped>\d+), expected failures=(?<more_skipped>\d+).*\)$",
    r"(OK|(?<unsound>FAILED)|NO TESTS RAN) \((.*, )?(skipped|expected failures)=(?<skipped>\d+).*\)$",
    r"(?<unsound>FAILED) \((failures|errors|unexpected successes)=\d+.*\)$",
    // cargo test, nextest, deno
    r"test result: (ok|FAILED)\. (?<list>\d+ passed; \d+ failed; \d+ ignored);",
    r" *Summary \[[ 0-9.]+s\] [0-9/]+ tests? run: (?<list>.*)$",
    r"(ok|FAILED) \| (?<list>\d+ passed.*) \([0-9a-z.]+\)$",
    // go test -v, go test -json
    r" *--- ((?<one>PASS)|(?<one_failed>FAIL)|(?<one_skipped>SKIP)): [^ ]+ \([0-9.]+s\)$",
    r#"\{("Time":"[^"]*",)?"Action":"((?<one>pass)|(?<one_failed>fail)|(?<one_skipped>skip))","Package":"[^"]*","Test":"#,
    // gotestsum
    r"DONE (?<total>\d+) tests?(, (?<skipped>\d+) skipped)?(, (?<failed>\d+) failures?)?(, (?<more_failed>\d+) errors?)? in ",
    // PHPUnit
    r"OK \((?<total>\d+) tests?, \d+ assertions?\)$",
    r"Tests: (?<total>\d+), Assertions: \d+(, Errors: (?<more_failed>\d+))?(, Failures: (?<failed>\d+))?(.*?Skipped: (?<skipped>\d+))?",
    r"No tests executed!$",
    // RSpec, minitest
    r"(?<total>\d+) examples?, (?<failed>\d+) failures?(, (?<skipped>\d+) pending)?(, (?<more_failed>\d+) errors?)?",
    r"(?<total>\d+) runs, \d+ assertions, (?<failed>\d+) failures, (?<more_failed>\d+) errors, (?<skipped>\d+) skips$",
    // Maven, dotnet, ctest
    r"\[[A-Z]+\] Tests run: (?<total>\d+), Failures: (?<failed>\d+), Errors: (?<more_failed>\d+), Skipped: (?<skipped>\d+)$",
    r"[A-Za-z]+! +- Failed: +(?<failed>\d+), Passed: +\d+, Skipped: +(?<skipped>\d+), Total: +(?<total>\d+)",
    r"\d+% tests passed, (?<failed>\d+) tests failed out of (?<total>\d+)$",
    r"No tests were found!!!$",
];

const PASSED: &[&str] = &["passed", "passing", "pass", "xpassed", "flaky"];
const FAILED: &[&str] = &["failed", "failing", "fail", "error", "errors", "timed"];
const NOT_RUN: &[&str] = &["skipped", "skip", "ignored", "pending", "todo", "xfailed", "expected"];

static LINES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let summaries = SUMMARIES.iter().map(|summary| format!("^{PACKAGE}{summary}"));
    let patterns: Vec<_> =
        [OWN_ROW.to_owned()].into_iter().chain(summaries).map(|line| line.replace(r"\d", "[0-9]")).collect();
    Regex::new_many(&patterns).ok()
});

impl Tally {
    /// What one line of output adds to the totals. The text is the tool and folder in a row of `ctrl quality check`,
    /// and empty for a runner's own line.
    pub fn of_line(line: &str) -> Option<(String, Self)> {
        let plain = anstream::adapter::strip_str(line).to_string();
        let (line, lines) = (plain.trim_end(), LINES.as_ref()?);
        if !lines.is_match(line) {
            return None;
        }
        let mut found = lines.create_captures();
        lines.captures(line, &mut found);
        let text = |name| found.get_group_by_name(name).map(|span| &line[span.range()]);
        let number = |name| text(name).and_then(|digits| digits.parse::<u64>().ok()).unwrap_or_default();
        let one = |name| u64::from(text(name).is_some());
        let mut tally = Self::of_list(text("list").unwrap_or_default());
        tally += Self { total: number("total"), skipped: number("skipped"), failed: number("failed") };
        tally += Self { total: one("one"), skipped: number("more_skipped"), failed: number("more_failed") };
        tally += Self {
            total: one("one_skipped") + one("one_failed"),
            skipped: one("one_skipped"),
            failed: one("one_failed") + one("unsound"),
        };
        Some((text("job").unwrap_or_default().to_owned(), tally))
    }

    /// `2 passed (1 slow), 1 skipped`
    fn of_list(list: &str) -> Self {
        let mut tally = Self::default();
        for item in list.split([',', ';', '|']) {
            let mut words = item.split_whitespace().filter(|word| !matches!(*word, "test" | "tests"));
            let Some((total, word)) = words.next().and_then(|digits| digits.parse().ok()).zip(words.next())
            else {
                continue;
            };
            let among = |words: &[&str]| if words.contains(&word) { total } else { 0 };
            let (skipped, failed) = (among(NOT_RUN), among(FAILED));
            tally += Self { total: among(PASSED).max(skipped).max(failed), skipped, failed };
        }
        tally
    }

    /// Those that were not skipped.
    pub fn ran(self) -> u64 {
        self.total.saturating_sub(self.skipped)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.total = self.total.saturating_add(other.total);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.failed = self.failed.saturating_add(other.failed);
    }
}

/// As [`OWN_ROW`] reads it.
impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", count(self.total.try_into().unwrap_or(usize::MAX), "test"))?;
        if self.skipped > 0 { write!(out, ", {} skipped", self.skipped) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(output: &str) -> Option<(u64, u64)> {
        let mut sum: Option<Tally> = None;
        for (job, tally) in output.split('\n').filter_map(Tally::of_line) {
            assert_eq!(job, "");
            *sum.get_or_insert_default() += tally;
        }
        sum.map(|sum| (sum.total, sum.skipped))
    }

    #[test]
    fn the_lines_of_a_summary_add_up_to_its_totals() {
        let four_with_one_skipped = [
            "ok 1 - a\n1..4\n# tests 4\n# suites 2\n# pass 2\n# fail 1\n# skipped 1\n# todo 0",
            "\x1b[34mℹ tests 4\x1b[39m\r\nℹ pass 3\r\nℹ skipped 0\r\nℹ todo 1\r\n",
            "packages/a test: # tests 3\nb:test: # tests 1\nb:test: # skipped 1",
            "Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 2 passed, 4 total",
            " Test Files  2 passed (2)\n      Tests  1 failed | 2 passed | 1 skipped (4)",
            "      Tests  3 passed | 1 expected fail (4)",
            "  2 passing (5ms)\n  1 pending\n  1 failing",
            "  3 tests passed\n  1 test skipped",
            " 3 pass\n 1 skip\n 0 fail\nRan 4 tests across 1 file. [9.00ms]",
            "===== 1 failed, 2 passed, 1 skipped, 7 deselected, 2 warnings in 0.12s =====",
            "3 passed, 1 xfailed, 5 subtests passed in 65.10s (0:01:05)",
            "Ran 4 tests in 0.001s\n\nFAILED (failures=1, skipped=1)",
            "Ran 4 tests in 0.001s\n\nOK (expected failures=1)",
            "test result: ok. 3 passed; 0 failed; 1 ignored; 0 measured; 9 filtered out; finished in 0.00s\n\
             test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s",
            "    test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out\n     \
             Summary [   0.004s] 3 tests run: 2 passed (1 slow, 1 flaky), 1 failed, 1 skipped",
            "--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.01s)\n    --- FAIL: TestB/c (0.00s)\n--- SKIP: TestD (0.00s)",
            "OK, but some tests were skipped!\nTests: 4, Assertions: 3, Skipped: 1.",
            "4 examples, 0 failures, 1 pending",
            "4 runs, 9 assertions, 0 failures, 0 errors, 1 skips",
            "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 1, Time elapsed: 0.1 s -- in A\n\
             [WARNING] Tests run: 4, Failures: 0, Errors: 0, Skipped: 1",
        ];
        for output in four_with_one_skipped {
            assert_eq!(sum(output), Some((4, 1)), "{output}");
        }
        let events = r#"{"Time":"t","Action":"output","Package":"p","Test":"A","Output":"--- PASS: A (0.00s)\n"}
{"Time":"t","Action":"pass","Package":"p","Test":"A","Elapsed":0}
{"Time":"t","Action":"skip","Package":"p","Test":"B","Elapsed":0}
{"Time":"t","Action":"pass","Package":"p","Elapsed":0.1}"#;
        assert_eq!(sum(events), Some((2, 1)));
        assert_eq!(sum("Ran 5 tests in 0.1s\nOK (skipped=1, expected failures=2)"), Some((5, 3)));
    }

    #[test]
    fn each_runner_tells_of_its_failures() {
        let failed = |line: &str| Tally::of_line(line).map_or(0, |(_, tally)| tally.failed);
        for line in [
            "# fail 1",
            "ℹ cancelled 1",
            "Test Suites: 1 failed, 2 passed, 3 total",
            " Test Files  1 failed | 1 passed (2)",
            "     Errors  1 error",
            "  1 failing",
            "=== 2 passed, 1 error in 0.12s ===",
            "FAILED (errors=1)",
            "FAILED (failures=1, skipped=1)",
            "test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured",
            "--- FAIL: TestB (0.01s)",
            "DONE 3 tests, 1 skipped, 1 failure in 0.1s",
            "Tests: 4, Assertions: 3, Failures: 1, Skipped: 1.",
            "0 examples, 0 failures, 1 error occurred outside of examples",
            "4 runs, 9 assertions, 0 failures, 1 errors, 1 skips",
            "[ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 1",
            "Failed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3",
            "50% tests passed, 1 tests failed out of 2",
        ] {
            assert_eq!(failed(line), 1, "{line}");
        }
        for line in ["# fail 0", "OK (expected failures=1)", "1 xfailed in 0.1s", "  1 flaky", "  1 error"] {
            assert_eq!(failed(line), 0, "{line}");
        }
    }

    #[test]
    fn no_test_is_a_count_and_other_output_is_none() {
        for output in ["no tests ran in 0.01s", "No tests found, exiting with code 0", "  0 passing (0ms)"] {
            assert_eq!(sum(output), Some((0, 0)), "{output}");
        }
        for output in [
            "",
            "ok  \tshop\t0.1s",
            "all 3 passed",
            "      | # tests 4",
            "      | test: # tests 4",
            "12 files in 0.3s",
        ] {
            assert_eq!(sum(output), None, "{output}");
        }
    }

    #[test]
    fn a_row_of_quality_names_its_job() {
        for tally in [(1, 0), (9, 2)].map(|(total, skipped)| Tally { total, skipped, failed: 0 }) {
            let row = format!("  pass  correctness.tests    npm run test in my web  {tally}");
            assert_eq!(Tally::of_line(&row), Some(("npm run test in my web".to_owned(), tally)));
        }
    }
}
