//! The repository's own manifest, the examples and the manual, as a reader would use them.

mod support;

use std::collections::BTreeSet;
use std::path::Path;

use support::{REPOSITORY, Sandbox};

fn copy(sandbox: &Sandbox, from: &str, to: &str) {
    sandbox.ok(&format!("mkdir -p {to}; cd '{REPOSITORY}'; cp -R {from} ~/{to}"));
}

fn read(name: &str) -> String {
    std::fs::read_to_string(Path::new(REPOSITORY).join(name))
        .unwrap_or_else(|error| panic!("{name}: {error}"))
}

#[test]
fn the_repository_converges_an_empty_home_and_leaves_it_empty_again() {
    let sandbox = Sandbox::new();
    copy(&sandbox, "manifest.kdl modules", "checkout");
    sandbox.ok("cd checkout; ctrl apply --strict --home ../demo && ctrl drift --home ../demo");
    for file in [
        ".claude/CLAUDE.md",
        ".codex/AGENTS.md",
        ".gemini/GEMINI.md",
        ".copilot/copilot-instructions.md",
        ".npmrc",
    ] {
        assert!(!sandbox.read(&format!("demo/{file}")).is_empty(), "{file}");
    }
    assert!(sandbox.ok("ctrl apply --home demo").contains("Nothing to do"));
    sandbox.ok("ctrl uninstall --home demo");
    // A `default` is the user's once it is written.
    let left = sandbox
        .ok("cd demo; find . -type f ! -path './.cache/*' ! -path './.local/state/*' ! -name settings.json");
    assert_eq!(left, "");
}

#[test]
fn each_example_applies_without_a_warning() {
    for (example, flags, file, text) in [
        ("home", "", ".codex/AGENTS.md", "Run the tests"),
        ("project", "", "example/.agents/skills/add-endpoint/SKILL.md", "failing request test"),
        ("two-machines", "--var host=laptop", ".npmrc", "min-release-age=7"),
        ("two-machines", "--var host=build-1", ".npmrc", "min-release-age=14"),
        ("two-machines", "--profile work", ".config/git/config", "work.example.com"),
    ] {
        let sandbox = Sandbox::new();
        copy(&sandbox, &format!("examples/{example}/."), "example");
        sandbox.ok(&format!("cd example; ctrl apply --strict {flags} && ctrl drift"));
        assert!(sandbox.read(file).contains(text), "{example}: {file}");
    }
}

#[test]
fn the_readme_shows_the_plan_that_its_manifest_gives() {
    let readme = read("README.md");
    let fenced =
        |tag: &str| readme.split(&format!("```{tag}\n")).nth(1).unwrap().split("```").next().unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("dotfiles/manifest.kdl", fenced("kdl"));
    sandbox.write("dotfiles/agent/CLAUDE.md", "Run the tests first.\n");
    sandbox.write(".claude/settings.json", r#"{"model": "sonnet"}"#);
    assert_eq!(format!("$ ctrl plan\n{}", sandbox.ok("ctrl plan")), fenced("console"));
}

#[test]
fn the_readme_lists_every_page_and_the_manual_every_diagnostic() {
    let files = |folder: &str| {
        let all = walkdir::WalkDir::new(Path::new(REPOSITORY).join(folder)).into_iter().map(Result::unwrap);
        all.map(|entry| entry.path().strip_prefix(REPOSITORY).unwrap().to_str().unwrap().to_owned())
    };
    let pages: Vec<_> = files("docs").filter(|page| page.ends_with(".md")).collect();
    let readme = read("README.md");
    assert_eq!(
        pages.iter().filter(|page| !readme.contains(&format!("({page})"))).collect::<Vec<_>>(),
        [""; 0]
    );

    let manual: String = pages.iter().map(|page| read(page)).collect();
    let source: String = files("src").filter(|file| file.ends_with(".rs")).map(|file| read(&file)).collect();
    let quoted = source.split("\"ctrl::").skip(1).filter_map(|rest| rest.split('"').next());
    let codes = quoted.filter(|code| {
        code.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c)) && !code.ends_with(':')
    });
    let missing: BTreeSet<_> = codes.filter(|code| !manual.contains(&format!("`ctrl::{code}`"))).collect();
    assert_eq!(missing, BTreeSet::new());
}
