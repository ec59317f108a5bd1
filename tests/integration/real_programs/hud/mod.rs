//! The HUD's page in a real browser, and its hooks in the real clients.

#![cfg(unix)]

mod activity;
mod browser;
#[cfg(target_os = "linux")]
mod clients;
#[cfg(target_os = "linux")]
mod codex;
#[cfg(target_os = "linux")]
mod inbox;
#[cfg(target_os = "linux")]
mod review;
mod setup;
#[cfg(target_os = "linux")]
mod workers;

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::served::{Served, eventually};
use browser::Browser;

const MARKUP: &str = "<img src=x onerror=\"window.ran=1\"><script>window.ran=1</script><b id=bold>";

/// Whether [`MARKUP`] has run, and how many elements it has made.
const HARM: &str = "[window.ran ?? 0, document.querySelectorAll('#bold, body script, img[src=x]').length]";

const HOME: &str = r#"
-- dotfiles/manifest.kdl --
clients "claude"
use "builtin:hud"
file "~/.toolrc" text="colour = on\n"
-- .claude/skills/review/SKILL.md --
-- .claude/skills/deploy/SKILL.md --
-- shop/.git/HEAD --
-- skill.json --
{"hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_input": {"skill": "review"}}
"#;

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_page_is_live_and_text_stays_text() {
    let sandbox = Sandbox::with(HOME);
    sandbox.ok("ctrl apply");
    let hud = Served::start(&sandbox);
    let browser = Browser::start(&sandbox);
    let address = format!("http://127.0.0.1:{}/", hud.port);
    browser.visit(&address);
    browser.sees("main", "This page needs its token");
    browser.visit(sandbox.ok("ctrl hud url").trim());
    browser.sees("main", "No agent has reported yet");
    assert_eq!(browser.evaluate("location.href.includes('token')"), false);
    browser.evaluate("window.sameLoad = true");

    // The hook is the command that apply installed.
    let settings: Value = serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
    let hook = settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    sandbox.ok(&format!("cd shop && {hook} < ~/skill.json"));
    browser.sees(".tabs", "shop");
    let (tab, left, enter) = ("\u{e004}", "\u{e012}", "\u{e007}");
    [tab, left, enter].into_iter().for_each(|key| browser.press(key));
    browser.sees(".event.skill", "review");
    assert_eq!(browser.evaluate("document.querySelector('.idle ul').textContent"), "deploy");

    let task = json!({"id": MARKUP, "title": MARKUP});
    let data =
        json!({"state": MARKUP, "iteration": 2, "iterations": 5, "current": task, "queue": [task, null]});
    hud.post(&json!({"type": "loop", "project": "shop", "data": data}).to_string());
    for project in [MARKUP, "shop"] {
        let event = json!({"type": "fail", "project": project, "message": MARKUP, "name": MARKUP, "contexts": MARKUP, "source": MARKUP});
        hud.post(&event.to_string());
    }
    for selector in [".event.fail .message", ".tabs", ".heading .chips", ".iteration", "[aria-label=Guards]"]
    {
        browser.sees(selector, MARKUP);
    }
    assert_eq!(browser.evaluate("document.activeElement.textContent"), "shop");
    assert_eq!(browser.evaluate(HARM), json!([0, 0]));

    browser.narrow_to_a_phone();
    let fits = "document.documentElement.scrollWidth <= 360";
    assert_eq!(browser.evaluate(fits), true);
    let tab_shows = "document.querySelector('.tabs [aria-current]').getBoundingClientRect().right <= 360";
    eventually(|| (browser.evaluate(tab_shows) == true).then_some(()));
    browser.visit(&format!("{address}#view=loops"));
    browser.sees(".loops", "Iteration 2 of 5");
    browser.visit(&format!("{address}#view=machine"));
    sandbox.write(".toolrc", MARKUP);
    browser.sees(".diff", MARKUP);
    assert_eq!((browser.evaluate(HARM), browser.evaluate(fits)), (json!([0, 0]), json!(true)));

    sandbox.ok("ctrl hud stop; ctrl hud emit info Meanwhile --project later");
    browser.sees(".status", "Offline");
    sandbox.ok(&format!("HUD_PORT={} ctrl hud", hud.port));
    browser.sees(".tabs", "later");
    hud.state_after(5);
    assert_eq!(browser.evaluate("window.sameLoad"), true);
    let origins =
        "[...new Set(performance.getEntriesByType('resource').map(({name}) => new URL(name).origin + '/'))]";
    assert_eq!(browser.evaluate(origins), json!([address]));
}

#[test]
#[ignore = "needs systemd-analyze and python3"]
fn the_service_files_are_valid_in_a_home_with_an_awkward_name() {
    let sandbox = Sandbox::with("-- manifest.kdl --\nuse \"builtin:hud/service.kdl\"\n");
    let apply = r#"h="$HOME/R&D 100% <a>"; ctrl apply -q --home "$h" --manifest manifest.kdl"#;
    let verify =
        r#"XDG_RUNTIME_DIR=$HOME systemd-analyze --user verify "$h/.config/systemd/user/ctrl-hud.service""#;
    // It only warns of a key or a specifier that it does not know.
    assert_eq!(sandbox.ok(&format!("{apply} --var os=linux && {verify} 2>&1")), "");
    let read =
        "import plistlib, sys; print(plistlib.load(open(sys.argv[1], \"rb\"))[\"ProgramArguments\"][0])";
    let plist = r#""$h/Library/LaunchAgents/ctrl.hud.plist""#;
    let program = sandbox.ok(&format!("{apply} --var os=macos && python3 -c '{read}' {plist}"));
    assert!(program.ends_with("/R&D 100% <a>/.local/state/ctrl/bin/ctrl\n"), "{program}");
}
