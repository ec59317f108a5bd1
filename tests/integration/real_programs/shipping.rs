//! What ships beside the programs, tried with its real readers: shells, man, actionlint and pre-commit.
#![cfg(unix)]

use std::fs;

use crate::support::{CTRL, REPOSITORY, Sandbox};

const PROJECT: &str = "\
-- ctrl.kdl --
file \"AGENTS.md\" text=\"Test first.\"
";

/// What is typed, and something that must be offered for it.
const COMPLETIONS: &[(&str, &str)] = &[
    ("ctrl dri", "drift"),
    ("ctrl apply --skip-c", "--skip-conflicts"),
    ("ctrl drift --format sa", "sarif"),
    ("ctrl quality bas", "baseline"),
    ("ctrl verify-token --perm", "--permission"),
    ("shft val", "validate"),
    ("shft afk --sandbox bub", "bubblewrap"),
];

/// Each prints what its shell offers for the line `$1`, whose first word is `$2`.
const COMPLETERS: &str = r#"
-- bash --
eval "$($2 completions bash)"
read -ra COMP_WORDS <<<"$1"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
"_$2" "$2" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
-- fish --
$argv[2] completions fish | source
complete --do-complete $argv[1]
-- zsh --
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "autoload compinit; compinit -u -D; eval \"\$($2 completions zsh)\""
zpty -w shell 'show() { print -r -- $BUFFER > offered; exit }; zle -N show; bindkey "^X" show'
zpty -w -n shell "$1"$'\t\C-x'
zpty -r shell > /dev/null
cat offered
"#;

pub fn hook_tool(name: &str) -> String {
    format!("{}/{name}", std::env::var("CTRL_TEST_HOOK_TOOLS").expect("set it from .ci/install-hook-tools"))
}

fn project() -> Sandbox {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.ok("git init --quiet && ctrl apply");
    sandbox
}

#[test]
#[ignore = "needs bash, zsh and fish"]
fn each_shell_completes_commands_flags_and_values() {
    let sandbox = Sandbox::with(COMPLETERS);
    for shell in ["bash", "zsh", "fish"] {
        for (typed, expected) in COMPLETIONS {
            let offered = sandbox.ok(&format!("timeout 60 {shell} ./{shell} '{typed}' {}", &typed[..4]));
            let mut words = offered.split(['=', ' ', '\t', '\n']);
            assert!(words.any(|word| word == *expected), "{shell}, {typed}: {offered}");
        }
    }
}

#[test]
#[ignore = "needs man"]
fn man_shows_each_page_with_its_examples() {
    let sandbox = Sandbox::new();
    sandbox.ok("ctrl man-pages pages/man1 && shft man-pages pages/man1");
    assert_eq!(sandbox.ok("man --warnings -l pages/man1/* > /dev/null"), "");
    let page = sandbox.ok("MANPATH=$HOME/pages man ctrl-hud-emit");
    assert!(page.contains("--project") && page.contains("ctrl hud emit info 'Deployed v2'\n"), "{page}");
    let page = sandbox.ok("MANPATH=$HOME/pages man shft-afk");
    assert!(page.contains("--sandbox") && page.contains("shft afk 20 --max-cost 5\n"), "{page}");
}

#[test]
#[ignore = "needs actionlint and shellcheck"]
fn every_workflow_passes_actionlint() {
    let mut sandbox = Sandbox::new();
    sandbox.ok("git init --quiet app && cd app && ctrl init --ci");
    sandbox.cwd.push("app");
    let is_workflow = |path: &std::path::PathBuf| {
        path.extension().is_some_and(|extension| extension == "yml" || extension == "yaml")
            && fs::read_to_string(path).is_ok_and(|text| text.contains("\njobs:"))
    };
    let shipped = [".github", "examples", "modules"].map(|folder| format!("{REPOSITORY}/{folder}"));
    let entries = shipped.iter().flat_map(walkdir::WalkDir::new).map(|entry| entry.unwrap().into_path());
    for (index, path) in entries.filter(is_workflow).enumerate() {
        let name = path.file_name().unwrap().display();
        sandbox.write(&format!("app/.github/workflows/{index}-{name}"), fs::read(&path).unwrap());
    }
    // actionlint reads an action only through a workflow that uses it.
    sandbox.write("app/action.yml", include_str!("../../../action.yml"));
    let step = "{ uses: ./, with: { working-directory: app, manifest: ctrl.kdl, strict: true } }";
    let user = format!("on: push\njobs:\n  drift:\n    runs-on: ubuntu-latest\n    steps:\n      - {step}\n");
    sandbox.write("app/.github/workflows/action.yml", user);
    let found = sandbox.ok("ls .github/workflows");
    assert!(["ctrl.yml", "release.yml", "shft.yml"].iter().all(|name| found.contains(name)), "{found}");
    sandbox.ok(&hook_tool("actionlint"));
}

#[test]
#[ignore = "needs bash"]
fn the_action_annotates_drift_and_takes_its_inputs_as_text() {
    let sandbox = project();
    let odd = "-a b/$(touch ran)";
    sandbox.ok(&format!("mkdir -p temp/ctrl-action/bin './{odd}' && ln -s '{CTRL}' temp/ctrl-action/bin"));
    sandbox.ok(&format!("cp ctrl.kdl './{odd}'"));
    let step = |inputs: &str| {
        let runner = format!("RUNNER_TEMP=$HOME/temp INPUT_MANIFEST= INPUT_STRICT=false {inputs}");
        sandbox.sh(&format!("{runner} bash '{REPOSITORY}/.github/action.sh' drift"))
    };
    assert_eq!(step("INPUT_STRICT=true").code, 0);
    assert_eq!(step("INPUT_STRICT=maybe").code, 64);
    let drifted = step(&format!("INPUT_MANIFEST='{odd}/ctrl.kdl'"));
    assert!(drifted.code == 1 && drifted.text.contains("::error "), "{}", drifted.text);
    assert!(!sandbox.home.join("ran").exists());
}

#[test]
#[ignore = "needs pre-commit"]
fn the_pre_commit_hook_stops_a_commit_that_drifts() {
    let mut sandbox = project();
    let pre_commit = hook_tool("pre-commit");
    sandbox.write(".gitignore", "/hooks\n/.cache\n/.local\n");
    sandbox.write("hooks/.pre-commit-hooks.yaml", include_str!("../../../.pre-commit-hooks.yaml"));
    sandbox.cwd = sandbox.home.join("hooks");
    sandbox.ok("git init --quiet && git add . && git commit --quiet -m Hooks && git tag v1");
    sandbox.cwd = sandbox.home.clone();
    let config = "repos: [{ repo: hooks, rev: v1, hooks: [{ id: ctrl-drift-system }] }]";
    sandbox.write(".pre-commit-config.yaml", config);
    sandbox.ok(&format!("{pre_commit} install && git add . && git commit -m Clean"));

    sandbox.write("AGENTS.md", "Edited.");
    let refused = sandbox.sh("git commit --all -m Drifted");
    assert!(refused.code == 1 && refused.text.contains("AGENTS.md"), "{}", refused.text);
}
