//! What the output of a test job says about the run as a whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use camino::Utf8Path;

use super::Tally;
use super::hollow_tests::HollowTests;

const MOST_LINE_BYTES: u64 = 64 * 1024;
/// The status of pytest and unittest when there is no test.
const NO_TEST_STATUS: i32 = 5;
/// How runners that fail without a test say so, and how make passes that status on.
const NO_TEST_PHRASES: [&str; 3] = ["No tests found, exiting", "No test files found", "] Error 5"];
/// How `go test` ends the line of a package without tests.
const GO_WITHOUT_TESTS: [&str; 2] = ["[no test files]", "[no tests to run]"];
/// How go and cargo start a line about tests that did not get as far as a summary.
const BROKEN_RUNS: [&str; 3] = ["FAIL\t", "error: test failed, to rerun", "error: doctest failed, to rerun"];
/// What `go test -v` prints for each test that is fine, which would crowd a failure out of the excerpt.
const GO_PROGRESS: [&str; 5] = ["=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME ", "--- PASS: "];

pub(super) struct Summary {
    pub tally: Option<Tally>,
    pub is_testless: bool,
    /// The output tells of failed tests, whatever the status is.
    pub has_failures: bool,
    /// Go tested a package, and did not say how many tests ran.
    pub is_uncounted: bool,
    /// The lines that are worth showing.
    pub rest: File,
}

pub(super) fn read(mut log: &File, status: Option<i32>, folder: &Utf8Path) -> io::Result<Summary> {
    log.rewind()?;
    let (mut lines, mut rest) = (BufReader::new(log), BufWriter::new(tempfile::tempfile()?));
    let mut tally: Option<Tally> = None;
    let (mut says_no_test, mut has_empty_package, mut has_tested_package) = (false, false, false);
    let (mut hollow, mut is_broken) = (HollowTests::default(), false);
    let mut bytes = Vec::new();
    while lines.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        let line = anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string();
        let line = line.trim_end();
        if let Some((_, more)) = Tally::of_line(line) {
            *tally.get_or_insert_default() += more;
        }
        hollow.read(line, folder);
        is_broken |= BROKEN_RUNS.iter().any(|start| line.starts_with(start));
        says_no_test |= NO_TEST_PHRASES.iter().any(|phrase| line.contains(phrase));
        let is_empty_package = GO_WITHOUT_TESTS.iter().any(|end| line.ends_with(end));
        has_empty_package |= is_empty_package;
        has_tested_package |= line.starts_with("ok  \t") && !is_empty_package;
        if !GO_PROGRESS.iter().any(|start| line.trim_start().starts_with(start)) {
            rest.write_all(&bytes)?;
        }
        bytes.clear();
    }
    let has_failures = is_broken || tally.is_some_and(|tally| tally.failed > 0);
    // Without `-v`, go counts nothing.
    let tally = match tally {
        None if has_empty_package && !has_tested_package && status == Some(0) => Some(Tally::default()),
        Some(Tally { total: 0, .. }) if has_tested_package => None,
        tally => tally.map(|tally| hollow.removed_from(tally)),
    };
    let is_sound = matches!(status, Some(0 | NO_TEST_STATUS)) || says_no_test;
    let is_testless = is_sound && !has_failures && tally.is_some_and(|tally| tally.ran() == 0);
    let is_uncounted = has_tested_package && tally.is_none();
    Ok(Summary { tally, is_testless, has_failures, is_uncounted, rest: rest.into_inner()? })
}
