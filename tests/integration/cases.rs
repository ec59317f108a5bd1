//! One test for each `tests/cases/GROUP/NAME.txtar`, called `cases::GROUP::NAME`.
//!
//! `CASE=text` runs only those whose `GROUP/NAME` holds the text. `INSTA_UPDATE=always` records transcripts anew.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{self, REPOSITORY};

test_each_file::test_each_path! { for ["txtar"] in "tests/cases" => run }

/// The cases that `CASE` selects, as `GROUP/NAME`.
static SELECTED: LazyLock<Result<Vec<String>, String>> = LazyLock::new(|| {
    let files = walkdir::WalkDir::new(Path::new(REPOSITORY).join("tests/cases")).into_iter().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|ending| ending == "txtar"));
    let all: Vec<_> = files.map(|file| name_of(file.path())).collect();
    // Cargo does not build the tests again for a new file, which would then never run.
    let listed = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap().stdout;
    if String::from_utf8_lossy(&listed).lines().filter(|test| test.starts_with("cases::")).count()
        != all.len()
    {
        return Err(format!("a case was added or removed: run `touch {}`", file!()));
    }
    let text = std::env::var("CASE").unwrap_or_default();
    let selected: Vec<_> = all.into_iter().filter(|name| name.contains(&text)).collect();
    if selected.is_empty() { Err(format!("CASE={text} matches no case")) } else { Ok(selected) }
});

fn name_of(case: &Path) -> String {
    let name = case.with_extension("");
    name.to_str().unwrap().rsplit_once("tests/cases/").unwrap().1.to_owned()
}

/// A case of the manual follows a page. Any other is compared with the transcript in `NAME.snap` beside it.
fn run([case]: [&Path; 1]) {
    let name = name_of(case);
    if !SELECTED.as_ref().unwrap_or_else(|problem| panic!("{problem}")).contains(&name) {
        return;
    }
    let (group, stem) = name.split_once('/').unwrap();
    if group == "manual" {
        let followed = support::manual::run_case(&format!("tests/cases/{name}.txtar"), None);
        return followed.unwrap_or_else(|problem| panic!("{problem}"));
    }
    let text = support::transcript(&std::fs::read_to_string(case).unwrap());
    let folder = Path::new(REPOSITORY).join("tests/cases").join(group);
    insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(stem, text);
    });
}
