//! The real binary, killed, interrupted, starved of space and raced.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::support::{CTRL, Sandbox};

const FILES: &str = r#"
-- dotfiles/manifest.kdl --
file "~/a" text="new\n"
tree "~/t" from="t"
merge "~/.claude.json" { set "k" 1; }
-- dotfiles/t/sub/one --
1
-- a --
hand-written
-- .claude.json --
{"token": "t"}
"#;

/// Starts an apply that stops itself before the given write step. `None` if it has no such step.
#[cfg(debug_assertions)]
fn paused_at(sandbox: &Sandbox, step: usize) -> Option<Child> {
    let mut command = sandbox.command(CTRL);
    command.args(["apply", "--force"]).env("CTRL_TEST_STOP_AT_STEP", step.to_string());
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (_, status) = waitpid(Some(Pid::from_child(&child)), WaitOptions::UNTRACED).unwrap().unwrap();
    status.stopped().then_some(child)
}

#[cfg(debug_assertions)]
fn signal(child: &Child, signals: &[Signal]) {
    signals.iter().for_each(|signal| kill_process(Pid::from_child(child), *signal).unwrap());
}

fn before_and_after() -> [std::collections::BTreeMap<String, String>; 2] {
    let sandbox = Sandbox::with(FILES);
    let before = sandbox.contents();
    sandbox.ok("ctrl apply --force");
    [before, sandbox.contents()]
}

#[test]
#[cfg(debug_assertions)]
fn a_kill_at_any_step_leaves_each_file_whole_and_the_next_apply_recovers() {
    let [old, new] = before_and_after();
    let mut interruptions = 0;
    for step in 0.. {
        let sandbox = Sandbox::with(FILES);
        let Some(mut child) = paused_at(&sandbox, step) else { break };
        signal(&child, &[Signal::KILL]);
        child.wait().unwrap();
        let killed = sandbox.contents();
        for path in old.keys().chain(new.keys()) {
            assert!([old.get(path), new.get(path)].contains(&killed.get(path)), "step {step}: {path}");
        }
        let drift = sandbox.sh("ctrl drift");
        if drift.text.contains("ctrl::apply::interrupted") {
            interruptions += 1;
            assert_eq!((drift.code, sandbox.contents()), (1, killed), "step {step}");
        }
        sandbox.ok("ctrl apply --force");
        assert_eq!(sandbox.contents(), new, "step {step}");
        sandbox.ok("ctrl uninstall");
        assert_eq!(sandbox.contents(), old, "step {step}");
    }
    assert!(interruptions > 20, "{interruptions}");
}

#[test]
#[cfg(debug_assertions)]
fn ctrl_c_stops_cleanly() {
    let [old, new] = before_and_after();
    let mut cancelled = 0;
    for step in (0..).step_by(3) {
        let sandbox = Sandbox::with(FILES);
        let Some(child) = paused_at(&sandbox, step) else { break };
        signal(&child, &[Signal::INT, Signal::CONT]);
        let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        cancelled += usize::from(said.contains("ctrl::apply::cancelled"));
        assert!([&old, &new].contains(&&sandbox.contents()), "step {step}: {said}");
        assert!(!sandbox.sh("ctrl plan").text.contains("interrupted"), "step {step}");
    }
    assert!(cancelled > 5, "{cancelled}");
}

#[test]
#[cfg(debug_assertions)]
fn a_second_ctrl_names_the_holder() {
    let sandbox = Sandbox::with(FILES);
    let mut first = paused_at(&sandbox, 12).unwrap();
    let second = sandbox.sh("ctrl apply --force");
    signal(&first, &[Signal::CONT]);
    assert!(first.wait().unwrap().success());
    assert_eq!(second.code, 2);
    assert!(second.text.contains(&format!("process {}, `ctrl apply`", first.id())), "{}", second.text);
}

#[test]
fn claude_s_lock_is_waited_for_and_its_write_is_merged() {
    let sandbox = Sandbox::with(FILES);
    let journal = ".local/state/ctrl/home/journal.jsonl";
    sandbox.ok(&format!(
        r#"mkdir .claude.json.lock; ctrl apply --force & until test -e {journal}; do sleep 0.02; done
           ! grep '"k"' .claude.json || exit 1; echo '{{"token": "renewed"}}' > .claude.json; rmdir .claude.json.lock; wait $!"#
    ));
    assert_eq!(sandbox.read(".claude.json"), "{\"token\": \"renewed\", \"k\": 1}\n");
}

#[test]
fn a_write_that_does_not_fit_changes_nothing() {
    let sandbox = Sandbox::with(FILES);
    sandbox.write("dotfiles/t/big", vec![b'x'; 1 << 20]);
    let before = sandbox.contents();
    let ran = sandbox.sh("trap '' XFSZ; ulimit -f 100; ctrl apply --force");
    assert!(ran.code == 2 && ran.text.contains("cannot write ~/t/big"), "{}", ran.text);
    assert_eq!(sandbox.contents(), before);
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_full_disk_changes_nothing() {
    let sandbox = Sandbox::with(FILES);
    sandbox.write("dotfiles/t/big", vec![b'x'; 1 << 20]);
    let script = "mkdir small; mount -t tmpfs -o size=256k none small; cp a .claude.json small
        ctrl apply --force --home small --manifest dotfiles; echo exit $?; cat small/a; ls -A small | grep -v cache";
    sandbox.write("script", script);
    let said = sandbox.ok("unshare --map-root-user --mount sh script");
    assert!(
        said.contains("No space left") && said.ends_with("exit 2\nhand-written\n.claude.json\n.local\na\n"),
        "{said}"
    );
}

/// Root may read and write anywhere, and others may not reach the build folder.
fn unprivileged_ctrl(sandbox: &Sandbox) -> std::process::Command {
    const NOBODY: u32 = 65534;
    let copy = sandbox.home.with_file_name("ctrl");
    sandbox.ok(&format!("chmod 755 ~/..; cp '{CTRL}' ~/../ctrl"));
    let mut command = sandbox.command(copy);
    if rustix::process::geteuid().is_root() {
        sandbox.ok(&format!("chown -R {NOBODY} ~"));
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

#[test]
fn a_source_that_git_may_not_list_is_not_taken_for_ignored() {
    let mut sandbox =
        Sandbox::with("-- p/ctrl.kdl --\ntree \"out\" from=\"x/src\"\n-- p/x/src/a --\n-- p/x/src/b --\n");
    sandbox.cwd.push("p");
    sandbox.ok("git init -q; git add x/src/a; ctrl apply; chmod 311 x");
    let output = unprivileged_ctrl(&sandbox).arg("apply").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(sandbox.ok("chmod 755 x; ls out"), "a\nb\n");
}

#[test]
fn a_read_only_folder_changes_nothing() {
    let sandbox = Sandbox::with(FILES);
    sandbox.ok("mkdir t; chmod 555 t");
    let mut command = unprivileged_ctrl(&sandbox);
    let before = sandbox.contents();
    let output = command.args(["apply", "--force"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && said.contains("cannot create ~/t/sub: Permission denied"),
        "{said}"
    );
    assert_eq!(sandbox.contents(), before);
}

#[test]
fn watch_applies_each_change_and_never_forces() {
    let sandbox =
        Sandbox::with("-- dotfiles/manifest.kdl --\ntree \"~/t\" from=\"t\"\n-- dotfiles/t/a --\none\n");
    let said = sandbox.ok(
        r#"ctrl watch > ../log 2>&1 & watch=$!; trap 'touch ../rest; kill $watch' EXIT
        await() { for try in $(seq 1500); do grep -qs "$1" "$2" && return; sleep 0.02; done; cat ../log; exit 1; }
        await one t/a; mkdir dotfiles/t/sub; echo two > dotfiles/t/sub/b; await two t/sub/b
        echo 'bogus' >> dotfiles/manifest.kdl; await unknown_node ../log
        sed -i 's/bogus/file "~\/c" text="three"/' dotfiles/manifest.kdl; await three c
        cp dotfiles/manifest.kdl ../whole; : > dotfiles/manifest.kdl; await 'is empty' ../log; test -e t/a || exit
        echo five > dotfiles/5; echo six > dotfiles/6; ln -s 5 dotfiles/link
        echo 'file "~/d" from="link"' | cat ../whole - > dotfiles/manifest.kdl; await five d
        ln -sfn link dotfiles/link; await loop ../log; ln -sfn 6 dotfiles/link; await six d
        (flock 9; echo seven > dotfiles/6; await locked ../log) 9< .local/state/ctrl/home/lock || exit
        await seven d
        (while test ! -e ../rest; do date +%N > dotfiles/t/busy; sleep 0.02; done) & busy=$!
        echo eight > dotfiles/6; await eight d; touch ../rest; wait $busy
        echo mine > t/a; echo four > dotfiles/t/a; await conflict ../log; cat t/a"#,
    );
    assert_eq!(said, "mine\n");
}

/// Runs `args` until it is killed before the given write step. False if it has no such step.
#[cfg(debug_assertions)]
fn is_killed_at(sandbox: &Sandbox, args: &[&str], step: usize) -> bool {
    let mut command = sandbox.command(CTRL);
    command.args(args).env("CTRL_TEST_STOP_AT_STEP", step.to_string());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (_, status) = waitpid(Some(Pid::from_child(&child)), WaitOptions::UNTRACED).unwrap().unwrap();
    if status.stopped() {
        signal(&child, &[Signal::KILL]);
    }
    let _ = child.wait();
    status.stopped()
}

#[test]
#[cfg(debug_assertions)]
fn an_adopt_that_is_killed_and_run_again_ends_as_a_clean_one() {
    const SETUP: &str = r#"
-- .claude/settings.json --
{"statusLine": {"type": "command", "command": "true"}}
-- .claude/skills/s/SKILL.md --
---
name: s
description: A skill
---
-- .claude/skills/s/more.md --
"#;
    let outcome = |sandbox: &Sandbox| {
        sandbox.ok("ctrl adopt && test -e dotfiles/.git/HEAD && rm -r dotfiles/.git");
        (sandbox.contents(), sandbox.ok("tail -n +3 .local/state/ctrl/home/ledger"))
    };
    let clean = outcome(&Sandbox::with(SETUP));
    for step in 0.. {
        let sandbox = Sandbox::with(SETUP);
        if !is_killed_at(&sandbox, &["adopt"], step) {
            return assert!(step > 20, "{step}");
        }
        sandbox.ok("git init -q dotfiles");
        assert_eq!(outcome(&sandbox), clean, "step {step}");
    }
}

#[test]
#[cfg(debug_assertions)]
fn keys_stay_owned_when_a_client_saves_the_file_after_a_kill() {
    const SHARED: &str = r#"
-- dotfiles/manifest.kdl --
merge "~/a.json" { set "model" "declared"; add "permissions" "deny" "rule"; }
file "~/z" text="z"
-- a.json --
{"model": "mine"}
"#;
    for step in 0.. {
        let sandbox = Sandbox::with(SHARED);
        if !is_killed_at(&sandbox, &["apply"], step) {
            return assert!(step > 20, "{step}");
        }
        sandbox.ok(r#"sed -i '1s/{/{"theme": "dark", /' a.json; ctrl apply && ctrl uninstall"#);
        assert_eq!(sandbox.read("a.json"), "{\"theme\": \"dark\", \"model\": \"mine\"}\n", "step {step}");
    }
}

#[test]
#[cfg(debug_assertions)]
fn a_kill_in_the_middle_of_an_edit_in_place_is_undone() {
    const LINKED: &str =
        "-- dotfiles/manifest.kdl --\nfile \"~/a\" text=\"new\"\n-- a --\nlonger and older\n";
    let mut torn = 0;
    for step in 0.. {
        let sandbox = Sandbox::with(LINKED);
        sandbox.ok("ln a twin");
        if !is_killed_at(&sandbox, &["apply", "--force"], step) {
            return assert_eq!(torn, 1);
        }
        torn += usize::from(sandbox.read("twin") == "newger and older\n");
        sandbox.ok("ctrl uninstall; test a -ef twin");
        assert_eq!(sandbox.read("twin"), "longer and older\n", "step {step}");
    }
}

#[test]
#[cfg(debug_assertions)]
fn an_init_that_is_killed_and_run_again_ends_as_a_clean_one() {
    let outcome = |sandbox: &Sandbox| {
        sandbox.ok("ctrl init --global && rm -r dotfiles/.git && ! ctrl init --global");
        sandbox.contents()
    };
    let clean = outcome(&Sandbox::new());
    for step in 0.. {
        let sandbox = Sandbox::new();
        if !is_killed_at(&sandbox, &["init", "--global"], step) {
            return assert!(step > 10, "{step}");
        }
        assert_eq!(outcome(&sandbox), clean, "step {step}");
    }
}
