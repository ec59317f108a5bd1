//! `ctrl secrets run`, `ctrl shell` and the module that creates the files.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use crate::support::Sandbox;
use crate::support::streams::{Finish, Scratch};

const SECRETS: &str = "dotfiles/secrets/.env.secrets";
const SETTINGS: &str = "dotfiles/secrets/.env.agent";

fn with_secrets(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(SECRETS, text);
    sandbox.chmod(SECRETS, 0o600);
    sandbox
}

fn secrets_run(sandbox: &Sandbox, flags: &[&str], script: &str) -> Command {
    sandbox.ctrl(&[&["secrets", "run"], flags, &["--", "sh", "-c", script]].concat())
}

#[test]
fn the_child_gets_the_secrets_and_the_settings_that_it_lacks() {
    let sandbox = with_secrets("\u{feff}export A='one two'\r\nB=\"$A/$REGION\"\r\nOLD=new");
    sandbox.write(SETTINGS, "REGION=eu\nEDITOR=ed\n");
    let script = r#"echo "$A|$B|$OLD|$REGION|$EDITOR""#;
    let run = secrets_run(&sandbox, &[], script).env("OLD", "old").env("EDITOR", "vi").run();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("one two|one two/eu|new|eu|vi\n", ""));
}

#[test]
fn only_withholds_the_rest_even_if_they_are_exported() {
    let sandbox = with_secrets("A=1\nB=2\nC=3\nPATH=$PATH:/more\n");
    let run =
        secrets_run(&sandbox, &["--only", "A, C"], "echo $A-$B-$C; env | grep -c ^PATH=").env("B", "2").run();
    assert_eq!(run.stdout, "1--3\n1\n");
}

#[test]
fn a_command_runs_only_when_its_value_is_needed() {
    let sandbox =
        with_secrets("PASS=cmd:sh ~/store 'a b' # note\nURL=db://$PASS@host\nPLAIN=1\nOLD=$(touch ran)\n");
    sandbox.write("store", "touch ran; printf '%s\\r\\n' \"$1\"");
    assert_eq!(secrets_run(&sandbox, &["--only", "PLAIN"], "echo $PLAIN").run().stdout, "1\n");
    assert!(!sandbox.path("ran").exists());
    assert_eq!(secrets_run(&sandbox, &["--only", "URL"], "echo $URL/$PASS").run().stdout, "db://a b@host/\n");
    assert!(sandbox.path("ran").exists());
}

#[test]
fn a_bad_file_runs_nothing_and_shows_nothing() {
    let cases = [
        ("A=1\ntouch ran canary\n", "line 2: this is not NAME=value"),
        ("A=$(touch ran canary)", "line 1: the value holds a command substitution"),
        ("A=1\nB='canary\nC=canary\n", "line 2: a quote is never closed"),
        ("A=cmd:sh -c 'echo canary; exit 3'", "line 1: its command failed"),
        ("A=cmd:canary", "line 1: its command cannot start"),
        ("A=cmd:true", "line 1: its command printed nothing"),
        ("# A=canary\n", "holds no secrets"),
    ];
    for (text, message) in cases {
        let sandbox = with_secrets(text);
        let run = secrets_run(&sandbox, &[], "touch ran").run();
        assert_eq!((run.code, run.stdout.as_str()), (2, ""), "{text}");
        assert!(run.stderr.contains(message) && !run.stderr.contains("canary"), "{}", run.stderr);
        assert!(!sandbox.path("ran").exists(), "{text}");
    }
}

#[test]
fn what_is_missing_is_named() {
    let run = secrets_run(&Sandbox::new(), &[], "true").run();
    assert!(
        run.code == 2 && run.stderr.contains("~/dotfiles/secrets/.env.secrets does not exist"),
        "{}",
        run.stderr
    );

    let sandbox = with_secrets("NPM_TOKEN=x");
    let run = secrets_run(&sandbox, &["--only", "NPM_TOKN"], "true").run();
    assert!(run.code == 2 && run.stderr.contains("did you mean `NPM_TOKEN`"), "{}", run.stderr);
    assert_eq!(sandbox.ctrl(&["secrets", "run", "--", "no-such-program"]).run().code, 127);
    assert_eq!(sandbox.ctrl(&["secrets", "run", "--", "./dotfiles/secrets/.env.secrets"]).run().code, 126);
}

#[test]
fn input_arguments_and_exit_status_are_the_childs() {
    let sandbox = with_secrets("A=cmd:sh -c 'test -t 0 || cat; echo x'");
    let mut command = sandbox.ctrl(&["secrets", "run", "sh", "-c", "cat; echo $A $0; exit 42", "--json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"piped\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.as_slice()), (Some(42), &b"piped\nx --json\n"[..]));
}

#[test]
fn a_signal_reaches_the_child_and_shows_in_the_status() {
    let sandbox = with_secrets("A=1");
    let mut child =
        secrets_run(&sandbox, &[], "echo $$; exec sleep 60").stdout(Stdio::piped()).spawn().unwrap();
    let own_id = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(own_id, child.id().to_string());
    sandbox.command("sh").args(["-c", "kill -TERM $0", &own_id]).run();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}

#[test]
fn a_loose_file_works_with_a_warning() {
    let sandbox = with_secrets("A=1");
    sandbox.chmod(SECRETS, 0o644);
    let run = secrets_run(&sandbox, &[], "echo $A").run();
    assert!(run.stdout == "1\n" && run.stderr.contains("mode 644"), "{}", run.stderr);
}

#[test]
fn the_shell_is_without_secrets_and_keeps_the_rest() {
    let sandbox = with_secrets("PLAIN_NAME=hunter2\nSTORED=cmd:false\nDB_PASSWORD=correct-horse\n");
    sandbox.write(SETTINGS, "REGION=eu\nSHARED_KEY=visible\n");
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let withheld = [
        ("PLAIN_NAME", "hunter2"),
        ("STORED", "anything"),
        ("COPY", "user:correct-horse"),
        ("OPENAI_API_KEY", "test"),
        ("OP_SESSION_team", "abc"),
        ("INNOCENT", &token),
        ("DATABASE_URL", "postgres://me:s3cr3tpw@db/x"),
        ("ENV", "rc"),
    ];
    let kept = [
        ("SSH_AUTH_SOCK", "/run/agent"),
        ("SHARED_KEY", "visible"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "~/key.json"),
        ("MODEL_API_KEY", "wanted"),
    ];
    let mut shell = sandbox.ctrl(&["shell", "--keep", "MODEL_API_KEY", "--", "-c", "env"]);
    let run = shell.envs(withheld).envs(kept).run();
    let names: Vec<_> = run.stdout.lines().filter_map(|line| line.split('=').next()).collect();
    for (name, value) in withheld {
        assert!(!names.contains(&name), "{name} is set");
        assert!(
            name == "ENV" || (run.stderr.contains(name) && !run.stderr.contains(value)),
            "{}",
            run.stderr
        );
    }
    for name in kept.iter().map(|(name, _)| name).chain(&["REGION", "ACTIVE_CONTEXTS", "HOME", "PATH"]) {
        assert!(names.contains(name), "{name} is not set");
    }
}

#[test]
fn a_checkout_with_a_manifest_does_not_feed_the_shell() {
    let sandbox = Sandbox::new();
    sandbox.write("clone/manifest.kdl", "");
    sandbox.write("clone/secrets/.env.agent", "THEIRS=1");
    sandbox.write(SETTINGS, "MINE=1\nA=cmd:touch ran\n");
    let run = sandbox.ctrl(&["shell-init", "bash"]).current_dir(sandbox.path("clone")).run();
    assert!(run.stdout.contains("export MINE='1'") && !run.stdout.contains("THEIRS"), "{}", run.stdout);
    assert!(run.stderr.contains("line 2") && !run.stdout.contains("touch"), "{}", run.stderr);
}

#[test]
fn the_module_makes_private_ignored_files_that_stay_the_users() {
    let sandbox = Sandbox::new();
    sandbox.write("anywhere/manifest.kdl", "use \"builtin:secrets\"");
    sandbox.ok("cd anywhere && git init && ctrl apply");
    assert!(sandbox.contents()["anywhere/secrets/.env.secrets"].starts_with("file 600"));
    assert_eq!(sandbox.ok("git -C anywhere status --short"), "?? manifest.kdl\n");

    sandbox.ok("echo A=mine >> anywhere/secrets/.env.secrets && ctrl drift && ctrl doctor --strict");
    assert_eq!(secrets_run(&sandbox, &[], "echo $A").run().stdout, "mine\n");
    let before = sandbox.contents();
    sandbox.ok("ctrl uninstall --yes");
    assert_eq!(sandbox.contents(), before);
}

#[test]
fn a_stored_value_is_masked_in_a_plan() {
    let sandbox = with_secrets("PHRASE='plain canary words'\nbroken line\n");
    sandbox.write("dotfiles/manifest.kdl", "file \"~/notes\" text=\"say plain canary words twice\"");
    let plan = sandbox.ok("ctrl plan --verbose");
    assert!(plan.contains("twice") && !plan.contains("canary"), "{plan}");
}
