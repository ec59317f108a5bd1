//! Loops that end, are stopped, are killed, and share a backlog.

use std::process::Child;

use jiff::SignedDuration;

use super::scene::{COMMIT, Scene, finish, results, text, wait_until};
use crate::support::real::offline;

/// An agent that has begun, and goes on once a file `go` is in its clone. It starts a daemon with `mark` in its name.
fn waiting(mark: &str) -> String {
    format!(
        "echo half > begun; setsid sh -c 'sleep 600; :' {mark} > /dev/null 2>&1 & echo waiting
         until rm go 2> /dev/null; do sleep 0.1; done; {COMMIT}"
    )
}

fn start_waiting(scene: &Scene, args: &str) -> Child {
    let child = scene.start(args, &waiting(scene.sandbox.home.to_str().unwrap()));
    scene.hear("waiting");
    child
}

fn let_go(scene: &Scene) {
    scene.sandbox.ok("find ~/.local/state -name begun -execdir touch go ';'");
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn retries_are_limited_and_the_promise_ends_the_loop() {
    offline(|| {
        let scene = Scene::sandboxed("");
        (1..=3).for_each(|number| scene.file_issue(number));
        let document = scene.shft("afk 9", "echo All done", 1);
        assert_eq!(results(&document), "1:failed 1:failed 2:failed");
        assert_eq!(document["stopped"], "failures");
        let document = scene.shft("afk 9", "echo '<promise>NO MORE TASKS</promise>'", 0);
        assert_eq!((results(&document).as_str(), text(&document["stopped"])), ("2:declined", "promise"));
        assert_eq!(scene.standings(), "3:ready 1:failed 2:failed");
        scene.shft("retry 1", "", 0);
        assert_eq!(results(&scene.shft("afk 1", COMMIT, 0)), "1:passed");
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn stop_lets_the_iteration_finish() {
    offline(|| {
        let scene = Scene::sandboxed("");
        (1..=2).for_each(|number| scene.file_issue(number));
        let child = start_waiting(&scene, "afk");
        scene.shft("stop", "", 0);
        let status = scene.shft("status", "", 0);
        assert_eq!(status["workers"][0]["current"]["issue"], "1");
        assert_eq!(status["issue_counts"], serde_json::json!({"ready": 1, "claimed": 1}));
        let_go(&scene);
        let document = finish(child, 0);
        assert_eq!((results(&document).as_str(), text(&document["stopped"])), ("1:passed", "asked"));
        assert!(!scene.has_processes());
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn the_user_may_go_on_working_in_the_checkout() {
    offline(|| {
        let scene = Scene::sandboxed("");
        scene.file_issue(1);
        scene.sandbox.ok("git tag v1");
        let agent =
            format!("git describe --tags || exit; git log -1 origin/shft/1-unfinished && {COMMIT} && exit");
        let child = scene.start("afk", &format!("{agent}; echo broken > a; {}", waiting("mark")));
        scene.hear("waiting");
        scene.sandbox.ok("git switch -qc mine; git commit -q --allow-empty -m Mine; mv .shft/issues/1.md .shft/issues/1-a.md");
        let_go(&scene);
        assert_eq!(results(&finish(child, 1)), "1:failed 1:passed");
        assert_eq!(scene.sandbox.ok("git log --format=%s shft/1"), "Work\nStart\n");
        assert!(scene.sandbox.read("p/.shft/issues/1-a.md").contains("did not succeed"));
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn an_interrupted_loop_keeps_the_work_and_gives_the_issue_back() {
    offline(|| {
        for (how, code) in [("shft stop --now", 0), ("kill -TERM PID", 2), ("kill -INT PID", 2)] {
            let scene = Scene::sandboxed("attempts 1");
            scene.file_issue(1);
            let child = start_waiting(&scene, "afk");
            scene.sandbox.ok(&how.replace("PID", &child.id().to_string()));
            assert_eq!(results(&finish(child, code)), "1:interrupted");
            assert_eq!(scene.sandbox.ok("git show shft/1-unfinished:begun"), "half\n");
            assert_eq!(scene.standings(), "1:ready");
            assert!(!scene.has_processes());
        }
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn a_killed_loop_leaves_no_child_and_the_next_one_goes_on() {
    offline(|| {
        for sandbox in ["bubblewrap", "srt"] {
            let scene = Scene::sandboxed("");
            scene.file_issue(1);
            let mut child = start_waiting(&scene, &format!("afk --sandbox {sandbox}"));
            assert!(scene.has_processes());
            child.kill().and_then(|()| child.wait()).unwrap();
            wait_until("its children ended", || !scene.has_processes());
            assert_eq!(scene.shft("status", "", 0)["workers"][0]["alive"], false);
            let resume = format!("git checkout origin/shft/1-unfinished -- begun && {COMMIT}");
            assert_eq!(results(&scene.shft("afk", &resume, 0)), "1:passed");
            assert_eq!(scene.sandbox.ok("git diff --name-only main shft/1"), "begun\nwork\n");
            assert_eq!(scene.shft("status", "", 0)["workers"], serde_json::json!([]));
        }
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn workers_on_two_machines_never_take_one_issue() {
    offline(|| {
        let [mut here, mut there] = [(); 2].map(|()| Scene::sandboxed(""));
        let github =
            here.publish(|backlog| (0..6).for_each(|_| _ = backlog.issue("maintainer", "afk", "Task", "")));
        there.join(&github);
        let workers = [&here, &here, &there, &there].map(|scene| scene.start("afk 9", COMMIT));
        let all = workers.map(|worker| results(&finish(worker, 0))).join(" ");
        let mut taken: Vec<_> = all.split_whitespace().collect();
        taken.sort();
        assert_eq!(taken, (1..=6).map(|number| format!("{number}:passed")).collect::<Vec<_>>());
        assert_eq!(github.state().backlog.as_ref().unwrap().pulls.len(), 6);
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn a_lease_is_renewed_and_a_lapsed_one_is_taken_over() {
    offline(|| {
        let [mut here, mut there] = ["lease 3", ""].map(Scene::sandboxed);
        let github = here.publish(|backlog| _ = backlog.issue("maintainer", "afk", "Task", ""));
        there.join(&github);
        let child = start_waiting(&here, "afk");
        let claim = || here.sandbox.ok("git -C ~/hub.git rev-parse refs/shft/claims/1");
        let first = claim();
        wait_until("the lease was renewed", || claim() != first);

        // As when a laptop sleeps.
        here.sandbox.ok(&format!("kill -STOP {}", child.id()));
        github.state().skew = SignedDuration::from_secs(-300);
        assert_eq!(results(&there.shft("afk", COMMIT, 0)), "");
        github.state().skew = SignedDuration::from_secs(30);
        assert_eq!(results(&there.shft("afk", COMMIT, 0)), "1:passed");
        here.sandbox.ok(&format!("kill -CONT {}", child.id()));
        let document = finish(child, 0);
        assert_eq!(results(&document), "1:lost");
        assert_eq!(github.state().backlog.as_ref().unwrap().pulls.len(), 1);
        let bundle = format!("{}/work.bundle", text(&document["iterations"][0]["records"]));
        here.sandbox.ok(&format!("git fetch -q {bundle} refs/shft/work && git cat-file -e FETCH_HEAD:begun"));
    });
}
