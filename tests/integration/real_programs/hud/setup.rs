//! What the page says of drift, files and items.

use serde_json::json;

use super::Browser;
use crate::support::Sandbox;
use crate::support::served::Served;

const HOME: &str = r#"
-- dotfiles/manifest.kdl --
clients "claude" "codex" installed-only=#true
fanout from="agent"
file "~/.npmrc" text="fund=false\n"
when env="AT_WORK" {
    file "~/.workrc" text="proxy = on\n"
}
-- dotfiles/agent/CLAUDE.md --
Be brief.
-- dotfiles/agent/skills/review-the-change-for-accessibility-and-security-problems/SKILL.md --
---
name: review-the-change-for-accessibility-and-security-problems
description: Use when asked to review a change.
---
Review it.
-- tools/claude --
#!/bin/sh
"#;
const IN_SHELL: &str = "AT_WORK=1 PATH=~/tools:$PATH";
const DRIFT: &str = "[aria-label=Drift]";

fn applied_with_both_clients() -> Sandbox {
    let sandbox = Sandbox::with(HOME);
    sandbox.write("tools/codex", "#!/bin/sh\n");
    sandbox.ok(&format!("{IN_SHELL} ctrl apply"));
    sandbox
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn drift_is_that_of_the_users_shell_and_an_added_line_is_green() {
    let sandbox = Sandbox::with(HOME);
    sandbox.ok(&format!("{IN_SHELL} ctrl apply"));
    let hud = Served::start(&sandbox);
    let browser = Browser::showing(&sandbox, &hud, "view=machine");
    browser.sees(DRIFT, "No drift");
    sandbox.ok("echo 'My own line.' >> .claude/CLAUDE.md; echo 'more' >> .workrc");
    browser.sees(DRIFT, "2 conflicts");
    assert_eq!(browser.texts(".changes summary .name"), json!(["~/.claude/CLAUDE.md", "~/.workrc"]));
    assert_eq!(browser.texts(".changes .ansi-32"), json!(["+My own line.", "+more"]));
    browser.sees(".legend .good", "+ in your file");
    let colour =
        |selector| browser.evaluate(&format!("getComputedStyle(document.querySelector('{selector}')).color"));
    assert_eq!(colour(".changes .ansi-32"), colour(".legend .good"));

    // No apply has met this client.
    sandbox.write("tools/codex", "#!/bin/sh\n");
    assert!(sandbox.sh(&format!("{IN_SHELL} ctrl drift")).text.contains("~/.codex/AGENTS.md"));
    browser.sees(DRIFT, "~/.codex/AGENTS.md");
    browser.sees("[data-key='~/.codex/AGENTS.md'] .legend", "+ apply will add it");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_file_is_found_and_explained() {
    let sandbox = applied_with_both_clients();
    let hud = Served::start(&sandbox);
    let browser = Browser::showing(&sandbox, &hud, "view=machine");
    browser.sees("[aria-label=Files]", "~/.workrc");
    let clear = "\u{e003}".repeat(20);
    for (typed, file) in [("NPMRC", "~/.npmrc"), ("codex agents.md", "~/.codex/AGENTS.md")] {
        browser.types("input", &format!("{clear}{typed}"));
        crate::support::served::eventually(|| (browser.texts(".file a") == json!([file])).then_some(()));
        browser.click(".file a");
        browser.sees(".file .diff", sandbox.ok(&format!("{IN_SHELL} ctrl explain {file}")).trim_end());
    }
    browser.types("input", "zzz");
    browser.sees("[aria-label=Files]", "No such file");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_project_shows_its_drift_and_its_own_skills() {
    let sandbox = Sandbox::with(
        "-- shop/ctrl.kdl --\nfile \"notes.txt\" text=\"one\\n\"\n-- shop/.codex/skills/ship/SKILL.md --\n\
         -- .codex/skills/personal/SKILL.md --\n-- plain/.claude/skills/tidy/SKILL.md --\n",
    );
    sandbox.ok(
        "cd shop && git init -q && ctrl apply && ctrl hud emit info && cd ../plain && ctrl hud emit info",
    );
    let hud = Served::start(&sandbox);
    let browser = Browser::showing(&sandbox, &hud, "project=shop");
    browser.sees(DRIFT, "No drift");
    sandbox.ok("echo two >> shop/notes.txt");
    browser.sees(".changes .ansi-32", "+two");
    browser.click(".file a");
    browser.sees(".file .diff", "ctrl.kdl:1");
    let skills = "[aria-label='Own skills by client']";
    assert_eq!(browser.texts(&format!("{skills} summary .name")), json!(["ship"]));
    browser.click(&format!("{skills} summary"));
    let readers = browser.texts(&format!("{skills} .where small"));
    assert!(readers.as_array().unwrap().contains(&json!("codex")) && !readers.to_string().contains("claude"));

    browser.click(".tabs a[href$=plain]");
    browser.sees(DRIFT, "No manifest yet");
    browser.sees(skills, "claude.claude/skills/tidy/SKILL.md");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn on_a_phone_no_name_is_cut_and_a_tap_shows_paths() {
    let sandbox = applied_with_both_clients();
    sandbox.write("shop/.agents/skills/ship/SKILL.md", "");
    sandbox.ok("cd shop && ctrl hud emit info Hello --source a-program-with-a-rather-long-name");
    let hud = Served::start(&sandbox);
    let browser = Browser::showing(&sandbox, &hud, "view=machine");
    browser.narrow_to_a_phone();
    let skill = "review-the-change-for-accessibility-and-security-problems";
    let item = format!("tbody[data-key='skill {skill}']");
    browser.sees(&item, skill);
    assert_eq!(browser.texts(".where .name"), json!([]));
    browser.click(&format!("{item} summary"));
    let files = [".claude", ".agents"].map(|folder| format!("~/{folder}/skills/{skill}/SKILL.md"));
    assert_eq!(browser.texts(".where .name"), json!(files));
    let cut = "[...document.querySelectorAll('main *')]
        .filter((each) => each.checkVisibility())
        .filter((each) => each.getBoundingClientRect().right > 360 || each.scrollWidth > each.clientWidth + 1 && each.clientWidth)
        .map((each) => each.outerHTML.slice(0, 200))";
    assert_eq!(browser.evaluate(cut), json!([]));
    browser.click(".tabs a[href$=shop]");
    browser.sees("[aria-label='Own skills by client']", "ship");
    browser.sees(".source", "a-program-with-a-rather-long-name");
    assert_eq!(browser.evaluate(cut), json!([]));
}
