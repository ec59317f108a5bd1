//! Approvals in the real Codex, which runs only the hooks that were reviewed there.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::passkey::Passkey;
use crate::support::real::{Seen, Session, offline};
use crate::support::served::{Served, eventually};
use crate::support::{REPOSITORY, Sandbox};

const GUARDS: &str = "clients \"codex\"\nuse \"builtin:guards\"\n";

/// The model asks to run each command outside the sandbox.
fn turn(sandbox: &Sandbox, reviews: bool, commands: &[&str]) -> Seen {
    let editor = Path::new(REPOSITORY).join("tests/integration/support/bin/codex-as-an-editor");
    let project = sandbox.home.join("shop");
    let session = Session::new("codex", &sandbox.home, &project).through(editor);
    let escalated = |command| {
        let call =
            json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"});
        format!("text(await tools.exec_command({call}))")
    };
    let session = commands.iter().fold(session, |session, command| session.call("exec", escalated(command)));
    let seen = session.env("REVIEW", if reviews { "1" } else { "" }).run();
    seen.assert_finished();
    seen
}

#[test]
#[ignore = "needs the real clients, and jq"]
fn codex_stays_guarded_and_heeds_the_answer_to_its_own_prompt() {
    offline(|| {
        let sandbox = Sandbox::new();
        sandbox.write("shop/.env", "DB_PASSWORD=Plumtree42x\n");
        let apply = |more: &str| {
            sandbox.write("dotfiles/manifest.kdl", format!("{GUARDS}{more}"));
            sandbox.ok("ctrl apply");
        };
        let assert_guarded = |reviews| {
            let seen = turn(&sandbox, reviews, &["cat .env"]);
            assert!(seen.results[0].contains("secret-guard"), "{:?}", seen.results);
        };
        apply("");
        assert_guarded(true);
        apply("use \"builtin:hud/approvals.kdl\"\n");
        assert_guarded(false);

        let (hud, key) = (Served::start(&sandbox), Passkey::ecdsa("laptop"));
        hud.pin(&sandbox, &[&key]);
        let answers = ["denied", "signed", "returned"];
        hud.while_watched(|| {
            std::thread::scope(|scope| {
                let turn =
                    scope.spawn(|| turn(&sandbox, true, &["touch denied", "touch signed", "touch returned"]));
                for word in answers {
                    let is_next = |request: &Value| request.to_string().contains(&format!("touch {word}"));
                    let request = eventually(|| Some(hud.request()).filter(is_next));
                    let signed = (word == "signed").then(|| key.sign(&request, "", &hud.claims()));
                    hud.answer(&request, &signed.unwrap_or(word.into()));
                }
                let seen = turn.join().unwrap();
                let prompted = answers.map(|word| seen.stdout.contains(&format!("touch {word}")));
                assert_eq!(prompted, [false, false, true], "{}", seen.stdout);
            });
        });
        assert_eq!(answers.map(|word| sandbox.home.join("shop").join(word).exists()), [false, true, false]);

        apply("");
        assert_guarded(false);
    });
}
