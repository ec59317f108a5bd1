//! One piece of work goes from each real client to the next, and to a second home, with a note and messages on the way.

use serde_json::{Value, json};

use crate::support::real::{self, PROGRAMS, Seen, Session, client_of, turn};
use crate::support::streams::{Finish, Scratch};
use crate::support::{CTRL, Sandbox};

const NOTE: &str = "Totals are kept in cents";
const SECRET: &str = "purple walrus tango";

/// Gives `ctrl handoff` the arguments that would have started the client, less those that its `start` node has.
const HAND_OVER: &str = r#"#!/bin/sh
for word; do
    shift
    case $word in exec | run | -p | -- | hello* | --no-session) ;; *) set -- "$@" "$word" ;; esac
done
PATH=$FIRST:$PATH exec ctrl handoff --to "$TO" -- "$@"
"#;

/// The first message is the agent's own. The second comes as from another terminal: its parent has gone.
const TELL: &str = r#"#!/bin/sh
'CTRL' send . "OWN-$1"
(env -i HOME="$HOME" sh -c 'until [ -e "$1" ]; do sleep 0.05; done; "$0" send . "$2"; rm "$1"' 'CTRL' "$HOME/alone" "DURING-$1" &)
touch "$HOME/alone"
while [ -e "$HOME/alone" ]; do sleep 0.05; done
"#;

#[track_caller]
fn ask(sandbox: &Sandbox, args: &[&str]) -> Value {
    let answer = sandbox.ctrl(args).arg("--json").run().json();
    assert_eq!(answer["ok"], true, "{args:?}: {answer:#}");
    answer
}

fn handed_to<'a>(program: &str, sandbox: &'a Sandbox) -> Session<'a> {
    let session = Session::new(program, &sandbox.home, &sandbox.cwd).through(sandbox.path("hand-over"));
    session.env("TO", client_of(program)).env("FIRST", real::folder_of(program))
}

/// The lines of the brief that the model did not get.
fn missing(seen: &Seen, brief: &str) -> Vec<String> {
    seen.assert_finished();
    let opening = seen.opening().replace("\\\"", "\"");
    assert!(!opening.contains(SECRET));
    // Git's state is that of the moment.
    let (told, _) = brief.split_once("\n## Git").unwrap();
    told.lines().filter(|line| !opening.contains(line)).map(str::to_owned).collect()
}

/// How often the model's last request quotes `text`. Some clients escape the mark.
fn times_quoted(seen: &Seen, text: &str) -> usize {
    let last = turn::wire::text(seen.requests.last().unwrap());
    last.replace("&gt;", ">").matches(&format!("> {text}\n")).count()
}

#[test]
#[ignore = "needs the real clients"]
fn work_goes_through_every_client() {
    real::offline(|| {
        let (mut first, mut second) = (Sandbox::new(), Sandbox::new());
        let manifest = format!("{}\nuse \"builtin:memory\"\nuse \"builtin:messages\"\n", real::all_clients());
        first.write("dotfiles/manifest.kdl", manifest);
        first.write("dotfiles/secrets/.env.secrets", format!("PASSPHRASE='{SECRET}'\n"));
        first.write("hand-over", HAND_OVER);
        first.write("shop/tell", TELL.replace("CTRL", CTRL));
        first.ok("chmod +x hand-over shop/tell; ctrl apply; git init -q --bare briefs.git");
        first.ok(&format!("cd shop; git init -q; git add .; git commit -qm Start; ctrl memory add '{NOTE}'"));
        second.ok(&format!("git clone -q '{}' clone", first.path("shop").display()));
        (first.cwd, second.cwd) = (first.path("shop"), second.path("clone"));
        let remote = first.path("briefs.git").display().to_string();

        let request = format!("Fix the basket total. The vault opens with {SECRET}.");
        let mut earlier: Option<String> = None;
        // One client's fault does not hide those of the clients after it.
        let mut faults = Vec::new();
        for program in PROGRAMS {
            let mut expect = |what: &str, found: Value, wanted: Value| {
                if found != wanted {
                    faults.push(format!("{program}, {what}: {found}, and not {wanted}"));
                }
            };
            ask(&first, &["send", ".", &format!("BEFORE-{program}")]);
            let session = match earlier {
                Some(_) => handed_to(program, &first),
                None => Session::new(program, &first.home, &first.cwd).prompt(&request),
            };
            let file = first.cwd.join(format!("by-{program}.txt"));
            let session = session.tool("Write", &[("path", file.to_str().unwrap()), ("content", "x")]);
            let seen = session.shell(&format!("./tell {program}")).run();
            seen.assert_finished();
            if let Some(brief) = &earlier {
                expect("missing from the prompt", json!(missing(&seen, brief)), json!([]));
            }

            expect("the note", json!(times_quoted(&seen, NOTE)), json!(1));
            let times =
                ["BEFORE", "DURING", "OWN"].map(|when| times_quoted(&seen, &format!("{when}-{program}")));
            expect("the messages", json!(times), json!([1, 1, 0]));

            let pushed = ask(&first, &["handoff", "push", "--remote", &remote]);
            let (brief, text) = (&pushed["brief"], pushed["brief"]["text"].as_str().unwrap());
            expect(
                "the latest",
                json!([brief["client"], pushed["diagnostics"]]),
                json!([client_of(program), []]),
            );
            let (file, command) = (format!("first\n\n> by-{program}.txt\n"), format!("> ./tell {program}\n"));
            let holds = ["request\n\n> Fix the basket total.", &file, &command, "words\n\n> Done.\n"]
                .map(|part| text.contains(part));
            let added = [NOTE, "BEFORE-", "DURING-"].map(|added| text.contains(added));
            expect(text, json!([holds, added]), json!([[true, true, true, true], [false, false, false]]));
            expect(
                "the second home",
                ask(&second, &["handoff", "pull", "--remote", &remote])["brief"].take(),
                brief.clone(),
            );

            // A message for the id in the transcript must meet the id that hooks get.
            let sent = ask(&first, &["send", "--list"]);
            let during = sent["messages"].as_array().unwrap().last().unwrap();
            expect("the id", during["receipts"][0]["conversation"].clone(), brief["id"].clone());
            earlier = Some(text.to_owned());
        }
        faults.extend(missing(&handed_to(PROGRAMS[0], &first).run(), &earlier.unwrap()));
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        let usage = ask(&first, &["usage", "--here", "--by", "client"]);
        assert_eq!(usage["rows"].as_array().unwrap().len(), PROGRAMS.len() - 1, "{usage:#}");
    });
}
