//! `ctrl quality` with real tools: each planted fault breaks its rules, which hold again once it is gone.
//!
//! A fixture in `tests/fixtures/quality/` has a sound `project/`, and a folder of files to lay over it
//! for each line `FOLDER PROFILE RULE…` of its head.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support;
use crate::support::Sandbox;

fn ctrl(sandbox: &Sandbox, args: &str) -> Value {
    let tools: PathBuf = std::env::var_os("CTRL_QUALITY_TOOLS")
        .expect("CTRL_QUALITY_TOOLS names the folder that .ci/install-quality-tools prints")
        .into();
    // The toolchain itself, since rustup's proxies would look for it in the scratch home.
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().expect("rustc runs").stdout;
    let rust = Path::new(String::from_utf8_lossy(&sysroot).trim()).join("bin");
    let output = (sandbox.command(support::CTRL))
        .env("PATH", format!("{}:{}:/usr/bin:/bin", tools.display(), rust.display()))
        .envs([("LLVM_COV", tools.join("llvm-cov")), ("LLVM_PROFDATA", tools.join("llvm-profdata"))])
        .envs([("CARGO_NET_OFFLINE", "true"), ("GOPROXY", "off"), ("npm_config_offline", "true")])
        .env("npm_config_update_notifier", "false")
        .args(args.split(' '))
        .args(["--json", "--allow-project-commands"])
        .output()
        .expect("ctrl runs");
    let mut document: Value = serde_json::from_slice(&output.stdout).expect("ctrl prints JSON");
    document["exit"] = output.status.code().into();
    document
}

fn rows<'a>(document: &'a Value, rule: &'a str) -> impl Iterator<Item = &'a Value> {
    document["results"].as_array().into_iter().flatten().filter(move |row| row["rule"] == rule)
}

/// The fixture's text, and its project as a new checkout.
fn checkout(fixture: &str) -> (String, Sandbox) {
    let path = format!("{}/tests/fixtures/quality/{fixture}.txtar", support::REPOSITORY);
    let archive = std::fs::read_to_string(path).expect("the fixture is there");
    let mut sandbox = Sandbox::with(&archive);
    sandbox.cwd = sandbox.home.join("project");
    sandbox.ok("git init -q");
    (archive, sandbox)
}

fn faults_fail_and_then_pass(fixture: &str) {
    let (archive, sandbox) = checkout(fixture);
    let recorded = ctrl(&sandbox, "quality baseline");
    assert!(recorded["ok"] == true && recorded["finding_count"] == 0, "{recorded:#}");
    sandbox.ok("git add -A && git commit -qm sound");

    let mut broken = BTreeSet::new();
    for line in support::parse(&archive).0 {
        let [fault, profile, rules @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else { continue };
        sandbox.ok(&format!("cp -R ../{fault}/. ."));
        let checked = ctrl(&sandbox, &format!("quality check --profile {profile}"));
        for rule in rules {
            let is_broken = |row: &Value| matches!(row["verdict"].as_str(), Some("fail" | "warn"));
            assert!(rows(&checked, rule).any(is_broken), "{fault} leaves {rule} whole: {checked:#}");
        }
        assert_eq!(checked["exit"], 1, "{fault}");
        broken.extend(rules.iter().copied());
        sandbox.ok("git checkout -q . && git clean -qfd");
    }

    let fixed = ctrl(&sandbox, "quality check --profile deep --all");
    let passed = fixed["results"].as_array().into_iter().flatten().filter(|row| row["verdict"] == "pass");
    let passed: BTreeSet<_> = passed.filter_map(|row| row["rule"].as_str()).collect();
    // Equal, so that no rule which these tools measure goes without a fault.
    assert_eq!(passed, broken, "{fixed:#}");
    assert_eq!(fixed["exit"], 0, "{fixed:#}");
    assert_eq!(sandbox.ok("git status --porcelain"), "", "the tools left something behind");
}

#[test]
#[ignore = "needs .ci/install-quality-tools"]
fn cargo() {
    faults_fail_and_then_pass("cargo");
}

#[test]
#[ignore = "needs .ci/install-quality-tools"]
fn npm() {
    faults_fail_and_then_pass("npm");
}

#[test]
#[ignore = "needs .ci/install-quality-tools"]
fn python() {
    faults_fail_and_then_pass("python");
}

#[test]
#[ignore = "needs .ci/install-quality-tools"]
fn go() {
    faults_fail_and_then_pass("go");
}

#[test]
#[ignore = "needs .ci/install-quality-tools"]
fn a_sound_change_passes_and_real_runners_are_counted() {
    let sandbox = checkout("sound").1;
    sandbox.ok("git add -A && git commit -qm first && cp -R ../change/. .");
    let checked = ctrl(&sandbox, "quality check --profile pr");
    assert_eq!(checked["exit"], 0, "{checked:#}");
    let counts: Vec<_> = rows(&checked, "correctness.tests")
        .map(|row| format!("{} {} {}", row["component"], row["tests"]["total"], row["tests"]["skipped"]))
        .collect();
    assert_eq!(counts, [r#""api" 2 1"#, r#""go" 2 1"#, r#""old" 2 1"#, r#""web" 2 1"#], "{checked:#}");
    assert!(rows(&checked, "correctness.types").any(|row| row["tool"] == "mypy" && row["verdict"] == "pass"));
    assert!(
        rows(&checked, "correctness.format").any(|row| row["tool"] == "gofmt" && row["verdict"] == "warn")
    );
}

#[test]
#[ignore = "needs .ci/install-quality-tools"]
fn tools_that_would_succeed_without_checking_do_not_pass() {
    let checked = ctrl(&checkout("hollow").1, "quality check --profile pr --all");
    for (rule, tool, key, expected) in [
        ("correctness.tests", "cargo test", "state", "not_configured"),
        ("correctness.tests", "go test", "state", "not_configured"),
        ("correctness.lint", "eslint", "state", "not_configured"),
        ("correctness.types", "tsc", "verdict", "fail"),
    ] {
        let found: Vec<_> =
            rows(&checked, rule).filter(|row| row["tool"] == tool).map(|row| &row[key]).collect();
        assert_eq!(found, [expected], "{tool}: {checked:#}");
    }
}

/// Each line of the fixture's head is `PROJECT EXIT RESULT EDIT`, where one of the test rows has that result.
#[test]
#[ignore = "needs .ci/install-quality-tools"]
fn the_verdict_follows_what_the_tests_really_did() {
    let path = format!("{}/tests/fixtures/quality/verdicts.txtar", support::REPOSITORY);
    let archive = std::fs::read_to_string(path).expect("the fixture is there");
    let mut sandbox = Sandbox::with(&archive);
    for line in support::parse(&archive).0 {
        let [project, exit, result, edit] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line} has too few words");
        };
        sandbox.cwd = sandbox.home.join(project);
        sandbox.ok("test -d .git || { git init -q && git add -A && git commit -qm sound; }");
        sandbox.ok(edit);
        let checked = ctrl(&sandbox, "quality check --profile pr");
        assert_eq!(checked["exit"].to_string(), exit, "{line}: {checked:#}");
        let has_result = |row: &Value| row["verdict"] == result || row["state"] == result;
        assert!(rows(&checked, "correctness.tests").any(has_result), "{line}: {checked:#}");
        sandbox.ok("git checkout -q . && git clean -qfd");
    }
}
