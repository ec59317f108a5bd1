//! `usage` and `handoff` on what the real clients wrote against a scripted model.
//!
//! `tests/fixtures/transcripts/` has those files, less the records and fields that ctrl does not read. Each client was
//! asked to fix the basket total. It wrote a file, ran a command, loaded a skill and started a subagent, and then the
//! conversation was resumed and forked, as far as the client can. Every request took 1,000 tokens, 300 of them cached.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::streams::{Finish, Scratch};
use crate::support::{REPOSITORY, Sandbox};

/// The fixture, the requests that the model answered, and the times that the skill was loaded.
const RUNS: [(&str, u64, u64); 9] = [
    ("claude", 9, 2),
    ("cline", 6, 1),
    ("codex", 10, 2),
    ("copilot", 6, 1),
    ("gemini", 9, 1),
    // It does not record the ninth, which wrote the title.
    ("opencode", 8, 1),
    ("opencode-2", 8, 1),
    ("pi", 6, 2),
    ("qwen", 10, 1),
];

fn home_with(fixture: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let top = Path::new(REPOSITORY).join("tests/fixtures/transcripts");
    let text =
        |file: &Path| std::fs::read_to_string(file).unwrap().replace("/HOME", sandbox.home.to_str().unwrap());
    if top.join(fixture).is_dir() {
        for file in walkdir::WalkDir::new(top.join(fixture))
            .into_iter()
            .flatten()
            .filter(|file| file.path().is_file())
        {
            sandbox
                .write(&format!(".{}", file.path().strip_prefix(&top).unwrap().display()), text(file.path()));
        }
    } else {
        sandbox.write(".local/share/opencode/opencode.db", "");
        let database = rusqlite::Connection::open(sandbox.path(".local/share/opencode/opencode.db")).unwrap();
        database
            .execute_batch(&format!("BEGIN; {} COMMIT;", text(&top.join(format!("{fixture}.sql")))))
            .unwrap();
    }
    sandbox.ok("git init -q shop");
    sandbox.cwd = sandbox.path("shop");
    sandbox
}

#[track_caller]
fn ask(sandbox: &Sandbox, args: &[&str]) -> Value {
    let answer = sandbox.ctrl(args).arg("--json").run().json();
    assert_eq!(answer["diagnostics"], json!([]), "{args:?}");
    answer
}

#[test]
fn each_request_and_skill_counts_once() {
    for (fixture, requests, skills) in RUNS {
        let usage = ask(&home_with(fixture), &["usage", "--here"]);
        let count = |name: &str| usage["total"][name].as_u64().unwrap();
        // Cline leaves the 20 tokens of reasoning out of its record.
        let output = if fixture == "cline" { 30 } else { 50 };
        assert_eq!(
            [count("requests"), count("input") + count("cache_write"), count("cache_read"), count("output")],
            [1, 700, 300, output].map(|each| each * requests),
            "{fixture}"
        );
        assert_eq!(
            (&usage["skills"][0]["name"], &usage["skills"][0]["uses"]),
            (&json!("review"), &json!(skills)),
            "{fixture}"
        );
    }
}

#[test]
fn each_conversation_gives_a_brief_without_the_words_of_its_subagents() {
    for (fixture, ..) in RUNS {
        let sandbox = home_with(fixture);
        let listed = ask(&sandbox, &["handoff", "list"]);
        let listed = listed["conversations"].as_array().unwrap();
        assert_eq!(
            listed.len(),
            if ["cline", "copilot", "gemini"].contains(&fixture) { 1 } else { 2 },
            "{fixture}"
        );
        for conversation in listed {
            let answer = ask(&sandbox, &["handoff", conversation["id"].as_str().unwrap()]);
            let brief = answer["brief"]["text"].as_str().unwrap().replace('"', "");
            for wanted in [
                "request\n\n> Fix the basket total\n\n",
                "words\n\n> done\n\n",
                "first\n\n> basket.txt\n\n",
                "> env > ",
            ] {
                assert!(brief.contains(wanted), "{fixture}: {wanted}\n{brief}");
            }
            assert!(!brief.contains("SUBTASK") && !brief.contains("&lt;"), "{fixture}\n{brief}");
        }
    }
}

#[test]
fn a_fork_has_what_was_said_before_it_and_its_own_title() {
    for (fixture, query) in [("claude", "my TITLE"), ("codex", "01a2cc19-d011"), ("opencode", "fork #1")] {
        let brief =
            ask(&home_with(fixture), &["handoff", query])["brief"]["text"].as_str().unwrap().replace('"', "");
        assert!(brief.contains("second\n\n> third forked\n"), "{brief}");
    }
}

/// The columns are those that the clients have, and the rest of the fixtures lacks.
#[test]
fn what_is_undone_in_a_database_is_not_quoted_and_still_counts() {
    let first = "ALTER TABLE session ADD revert;
        UPDATE session SET revert = json_object('messageID', (SELECT id FROM message m WHERE session_id = session.id
            AND EXISTS (SELECT 1 FROM part WHERE message_id = m.id AND data LIKE '%WORDS%') ORDER BY id LIMIT 1))";
    let second = "ALTER TABLE session_v2 ADD revert; ALTER TABLE session_message ADD id;
        UPDATE session_message SET id = 'msg_' || rowid;
        UPDATE session_v2 SET revert = json_object('messageID', (SELECT id FROM session_message
            WHERE session_id = session_v2.id AND data LIKE '%WORDS%' ORDER BY seq LIMIT 1))";
    for (fixture, undo) in [("opencode", first), ("opencode-2", second)] {
        for (words, gone, left) in [
            ("third forked", "third forked", "second\n\n## The agent's last words\n\n> done\n\n## Its"),
            (
                "Fix the basket",
                "basket total",
                "every turn.\n\n## Files that may still hold work that the user took back\n\n> basket.txt\n",
            ),
        ] {
            let sandbox = home_with(fixture);
            let usage = ask(&sandbox, &["usage"]);
            let database =
                rusqlite::Connection::open(sandbox.path(".local/share/opencode/opencode.db")).unwrap();
            database.execute_batch(&undo.replace("WORDS", words)).unwrap();
            let brief = ask(&sandbox, &["handoff"])["brief"]["text"].as_str().unwrap().replace('"', "");
            assert!(!brief.contains(gone) && brief.contains(left), "{fixture}\n{brief}");
            assert_eq!(ask(&sandbox, &["usage"]), usage);
        }
    }
}

/// The limit is on the address space that may hold data, so a record that was read whole would end the program.
#[test]
#[cfg(target_os = "linux")]
fn a_line_larger_than_the_memory_is_read() {
    let sandbox = home_with("pi");
    let head =
        r#"{"type":"message","id":"z","message":{"role":"assistant","content":[{"type":"text","text":"Huge "#;
    let file = "~/.pi/agent/sessions/shop/*44-04*";
    sandbox.ok(&format!(
        r#"f=$(echo {file}); {{ printf %s '{head}'; yes word | head -c 50000000 | tr '\n' ' '; echo '"}}]}}}}'; }} >> "$f""#
    ));
    let brief = sandbox.ok("ulimit -d 40000; ctrl handoff");
    assert!(brief.contains("> Huge word word") && brief.len() < 16_000, "{brief}");
}
