//! What the Review tab is served, and the way of a note to an agent and back.

#![cfg(unix)]

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::passkey::start_hook;
use crate::support::served::Served;

const HOME: &str = "
-- dotfiles/manifest.kdl --
clients \"claude\"
use \"builtin:hud/review.kdl\"
-- dotfiles/secrets/.env.secrets --
DB_PASSWORD=dummy-database-password
-- private.md --
Not the project's.
-- other/.git/HEAD --
-- shop/specs/cart/prices.md --
# Prices
Round to cents.
-- shop/.gitignore --
/ignored
-- shop/a.txt --
one
two
-- shop/old name.txt --
Moved.
-- shop/gone.txt --
Gone.
";

fn shop() -> Sandbox {
    let sandbox = Sandbox::with(HOME);
    sandbox.ok("ctrl apply && cd shop && git init -q && git add -A && git commit -qm Start && ctrl hud emit info Here");
    sandbox
}

fn document(hud: &Served, kind: &str, name: &str) -> Value {
    hud.get(&format!(
        "projects/shop/document?kind={kind}&name={}",
        utf8_percent_encode(name, NON_ALPHANUMERIC)
    ))
}

fn names(listing: &Value, shelf: usize) -> Vec<String> {
    let entries = listing["shelves"][shelf]["entries"].as_array().unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    entries.iter().map(|entry| format!("{} {}", text(&entry["name"]), text(&entry["state"]))).collect()
}

#[test]
fn only_a_known_projects_own_files_are_served_masked_and_bounded() {
    let sandbox = shop();
    let body: String = (0..20).map(|line| format!("{line:02}bGluZW9mdGhla2V5\n")).collect();
    let pem = |body: &str| format!("-----BEGIN {0}-----\n{body}-----END {0}-----\n", "RSA PRIVATE KEY");
    sandbox.write("shop/fixture.txt", pem(&body));
    sandbox.ok("cd shop && git add -A && git commit -qm Key && git worktree add -q ../side");
    sandbox.write("shop/fixture.txt", pem(&body.replace("10bG", "99bG")));
    sandbox.write("shop/a.txt", "\u{feff}one\r\n2 dummy-database-password\r\n");
    sandbox.write("shop/big.txt", "x".repeat((1 << 20) + 1));
    sandbox.write("shop/long.txt", "x\n".repeat(5003));
    sandbox.write("shop/picture", [0, 1, 2]);
    sandbox.ok(
        "cd shop && git mv 'old name.txt' 'new name.txt' && rm gone.txt && echo A=b > .env && echo 1 > ignored \
         && ln -s ../private.md link && ln -s ../../private.md specs/link.md && echo 1 > ../side/side.txt \
         && echo '* filter=own' > .git/info/attributes && git config filter.own.clean 'touch ~/ran; cat' \
         && git config filter.own.required true && touch .gitignore",
    );
    let hud = Served::start(&sandbox);
    hud.state_after(1);
    let listing = hud.get("projects/shop/review");
    let changes = ".env untracked, a.txt changed, big.txt untracked, fixture.txt changed, gone.txt deleted, \
        link untracked, long.txt untracked, new name.txt renamed, picture untracked, specs/link.md untracked";
    assert_eq!(names(&listing, 0).join(", "), changes, "{listing}");
    assert_eq!(names(&listing, 1), ["specs/cart/prices.md "]);

    let file = |name| document(&hud, "change", name)["files"][0].take();
    assert_eq!(file("a.txt")["lines"], json!([[" ", 1, "one"], ["-", 2, "two"], ["+", 2, "2 ********"]]));
    assert_eq!(file("gone.txt")["lines"], json!([["-", 1, "Gone."]]));
    assert_eq!(file("link")["lines"], json!([["+", 1, "../private.md"]]));
    let key = file("fixture.txt")["lines"].to_string();
    assert!(key.contains(r#"["+",12,"#) && !key.contains("bGluZW9m"), "{key}");
    for (name, why) in [
        (".env", "credentials"),
        ("big.txt", "1 MiB"),
        ("picture", "not text"),
        ("long.txt", "3 are left out"),
    ] {
        assert!(file(name)["remark"].as_str().unwrap().contains(why), "{name}");
    }
    assert_eq!(
        document(&hud, "spec", "specs/cart/prices.md")["files"][0]["lines"][1],
        json!([" ", 2, "Round to cents."])
    );
    let outside = sandbox.home.join("private.md").display().to_string();
    for name in ["../private.md", "specs/../../private.md", &outside, "ignored", ".git/config"] {
        for kind in ["spec", "change", "result"] {
            assert_eq!(document(&hud, kind, name)["files"], json!([]), "{kind} {name}");
        }
    }
    assert_eq!(document(&hud, "spec", "specs/link.md")["files"], json!([]));

    let side = listing["trees"][1].as_str().unwrap();
    assert_eq!(names(&hud.get(&format!("projects/shop/review?tree={side}")), 0), ["side.txt untracked"]);
    let elsewhere =
        format!("projects/shop/document?tree={}&kind=change&name=private.md", sandbox.home.display());
    assert_eq!(hud.get(&elsewhere)["files"], json!([]));
    assert_eq!(hud.ask("GET /api/projects/other/review", &hud.credentials(), "").0, 404);
    assert_eq!(hud.ask("GET /api/projects/shop/review", "Host: localhost\r\n", "").0, 401);
    assert!(!sandbox.home.join("ran").exists());
}

#[test]
fn a_change_that_no_line_shows_is_named_and_a_wrapped_key_is_masked() {
    let sandbox = shop();
    sandbox.write("shop/latin.txt", b"caf\xe9\n");
    sandbox.ok("cd shop && git add -A && git commit -qm More && git mv 'old name.txt' new.txt && chmod +x .gitignore \
         && echo Staged > gone.txt && git add gone.txt && echo Gone. > gone.txt");
    sandbox.write("shop/latin.txt", b"caf\xe8\n");
    sandbox.write("shop/a.txt", "one\r\ntwo\r\n");
    let edge = |edge| format!("-----{edge} EC PRIVATE {}-----", "KEY");
    let key = [
        edge("BEGIN"),
        "bGluZW9m".repeat(8),
        "bGluZW9m".repeat(8),
        "bGluZW9m==".into(),
        edge("END"),
        "after".into(),
    ];
    let wrappings = [("  # ", ""), ("// ", "\r"), ("  \"", "\\n\" +"), ("b'", "',")];
    for (number, (before, after)) in wrappings.iter().enumerate() {
        sandbox.write(
            &format!("shop/{number}.py"),
            key.each_ref().map(|line| format!("{before}{line}{after}\n")).concat(),
        );
    }
    let hud = Served::start(&sandbox);
    hud.state_after(1);
    let file = |name: &str| document(&hud, "change", name)["files"][0].take();
    for number in 0..wrappings.len() {
        let shown = file(&format!("{number}.py")).to_string();
        assert!(shown.contains("after") && !shown.contains("bGluZW9m"), "{shown}");
    }
    assert_eq!(file("latin.txt")["lines"], json!([["-", 1, r"caf\xe9"], ["+", 1, r"caf\xe8"]]));
    let remarks = [
        ("a.txt", "line endings"),
        ("new.txt", "from old name.txt"),
        (".gitignore", "100755"),
        ("gone.txt", "staged"),
    ];
    for (name, why) in remarks {
        assert!(file(name)["remark"].as_str().unwrap().contains(why), "{}", file(name));
    }

    sandbox.ok(r#"cd shop && printf '* filter=\377\n' > .git/info/attributes && echo Gone! > gone.txt \
        && printf '[filter "\377"]\nclean = touch ~/ran\n' >> .git/config"#);
    let listing = hud.get("projects/shop/review");
    assert!(
        listing["shelves"][0]["problem"].as_str().unwrap().contains("cannot be switched off"),
        "{listing}"
    );
    assert!(!sandbox.home.join("ran").exists());
}

#[test]
fn a_credential_file_under_another_name_shows_no_value() {
    let sandbox = shop();
    sandbox.write("shop/api/.env", "# Live\nTENANT=acme-internal\nPORT=80\nREGION=far-north\n");
    sandbox.write("shop/.netrc", "machine files.example.com\nlogin plain-name\n");
    sandbox.ok("cd shop && git add -A && git commit -qm More && mv api/.env moved.txt && sed 's/$/\r/' .netrc > copied.txt");
    sandbox.write("shop/.env", "DB_PASSWORD=Plumtree42x\nMODE=production\nNAME=the-shop\n");
    sandbox.write("shop/a.txt", "MODE=production\nlogin('admin', 'Plumtree42x')\n");
    let hud = Served::start(&sandbox);
    hud.state_after(1);
    let shown = ["moved.txt", "copied.txt", "a.txt"].map(|name| {
        let lines = document(&hud, "change", name)["files"][0]["lines"].take();
        let added = lines.as_array().unwrap().iter().filter(|line| line[0] == "+");
        added.map(|line| line[2].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    });
    let expected = [
        "# Live TENANT=******** PORT=80 REGION=********",
        "******** ********",
        "MODE=production login('admin', '********')",
    ];
    assert_eq!(shown, expected);
}

#[test]
fn a_note_reaches_one_agent_once_and_its_answer_comes_back() {
    let sandbox = shop();
    let hud = Served::start(&sandbox);
    hud.state_after(1);
    let post = |changes: Value| {
        let mut note = json!({
            "tree": "", "kind": "change", "name": "a.txt", "file": "a.txt", "line": 2, "isRemoved": false,
            "quote": "two", "text": "Not dummy-database-password.",
        });
        changes.as_object().unwrap().iter().for_each(|(name, value)| note[name] = value.clone());
        hud.ask("POST /api/projects/shop/notes", &hud.credentials(), &note.to_string()).0
    };
    let heard = |folder: &str, conversation: &str| {
        let event = json!({"hook_event_name": "PostToolUse", "session_id": conversation, "cwd": sandbox.home.join(folder)});
        String::from_utf8(start_hook(&sandbox, "messages", &[], &event).wait_with_output().unwrap().stdout)
            .unwrap()
    };
    let bad = [
        json!({"text": " "}),
        json!({"text": "x".repeat(4001)}),
        json!({"file": "../x"}),
        json!({"conversation": "x"}),
    ];
    assert_eq!(bad.map(post), [400; 4]);
    assert_eq!(post(json!({})), 200);
    let notes = || hud.get("projects/shop/notes")["notes"].take();
    assert_eq!((notes().as_array().unwrap().len(), &notes()[0]["receiver"]), (1, &Value::Null));

    assert_eq!(heard("other", "elsewhere"), "");
    let told = heard("shop/specs", "first");
    for words in ["On line 2 of a.txt", "Not ********", "ctrl hud answer 1"] {
        assert!(told.contains(words), "{told}");
    }
    assert_eq!([heard("shop", "first"), heard("shop", "second")], ["", ""]);
    assert_eq!((&notes()[0]["receiver"], &notes()[0]["answer"]), (&json!("claude"), &Value::Null));
    assert!(sandbox.ok("cd shop && ctrl hud notes").starts_with("Note 1\n> On line 2 of a.txt"));
    assert_eq!(sandbox.sh("cd other && ctrl hud answer 1 Done").code, 2);
    sandbox.ok("cd shop && ctrl hud answer 1 'Took out dummy-database-password'");
    assert_eq!(notes()[0]["answer"], "Took out ********");
    assert_eq!(sandbox.ok("cd shop && ctrl hud notes"), "This project has no open note.\n");

    assert_eq!([post(json!({"conversation": "second"})), post(json!({"text": "Never mind"}))], [200, 200]);
    assert_eq!(hud.ask("DELETE /api/projects/shop/notes/3", &hud.credentials(), "").0, 200);
    assert_eq!(heard("shop", "first"), "");
    assert!(heard("shop", "second").contains("ctrl hud answer 2"));
}

#[test]
fn a_database_of_format_1_keeps_its_events_and_takes_notes() {
    let sandbox = Sandbox::with("-- .local/state/ctrl/hud/log --\n-- shop/.git/HEAD --\n");
    let database = rusqlite::Connection::open(sandbox.home.join(".local/state/ctrl/hud/hud.db")).unwrap();
    database.execute_batch(include_str!("../../src/services/hud/fixtures/database-v1.sql")).unwrap();
    sandbox.ok("cd shop && ctrl hud emit info Here");
    let hud = Served::start(&sandbox);
    let state = hud.state_after(3);
    let route = format!(
        "projects/{}/notes",
        utf8_percent_encode(state["events"][0]["project"].as_str().unwrap(), NON_ALPHANUMERIC)
    );
    let note = json!({"tree": "", "kind": "spec", "name": "a", "file": "a", "line": 1, "isRemoved": false, "quote": "", "text": "Why?"});
    assert_eq!(hud.ask(&format!("POST /api/{route}"), &hud.credentials(), &note.to_string()).0, 200);
    assert_eq!((&state["db"]["events"], &hud.get(&route)["notes"][0]["text"]), (&json!(3), &json!("Why?")));
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).unwrap(), 2);
}
