//! Repositories as people have them: no work is lost in them, and none is done twice.

use super::scene::{COMMIT, RUN, Scene, record, results, text, wait_until};
use crate::support::real::offline;

fn with_issue() -> Scene {
    let scene = Scene::new();
    scene.file_issue(1);
    scene
}

/// Has the scene go on in a new clone.
fn reclone(scene: &mut Scene, flags: &str) {
    scene.sandbox.ok(&format!("rm -rf ~/q; git clone -q {flags} file://$HOME/p ~/q"));
    scene.sandbox.cwd = scene.sandbox.home.join("q");
}

#[test]
fn squashed_and_rebased_work_closes_its_issue() {
    for merge in [
        "git merge -q --squash shft/1 && git commit -qm Squashed",
        "git cherry-pick main..shft/1",
        "git merge -q --squash shft/1 && echo more >> work && git commit -qa --no-edit",
    ] {
        let scene = with_issue();
        scene.shft(RUN, &format!("{COMMIT}; touch other; {COMMIT}"), 0);
        scene.sandbox.ok("touch mine; git add mine; git commit -qm Mine");
        assert_eq!(scene.standings(), "1:review");
        scene.sandbox.ok(&format!("{merge} && echo later > work && git commit -qam Later"));
        scene
            .sandbox
            .ok("git branch -qD shft/1 && git reflog expire --expire=now --all && git gc -q --prune=now");
        assert_eq!(scene.standings(), "", "{merge}");
    }
}

#[test]
fn a_new_clone_knows_what_is_done_and_what_awaits_review() {
    let mut scene = with_issue();
    (2..=3).for_each(|number| scene.file_issue(number));
    scene.sandbox.ok("git rm -q .gitignore; git add -A; git commit -qm Issues");
    (0..2).for_each(|_| _ = scene.shft(RUN, COMMIT, 0));
    scene.sandbox.ok("git merge -q --squash shft/1 && git commit -qm Squashed && git branch -qD shft/1");
    reclone(&mut scene, "");
    assert_eq!(scene.standings(), "3:ready 2:review");
    scene.sandbox.write("q/.shft/issues/1.md", "# Another task\nLabels: afk\n");
    scene.shft("retry 2", "", 0);
    assert_eq!(scene.standings(), "1:ready 2:ready 3:ready");
}

#[test]
fn a_partial_clone_and_sha_256_work() {
    let mut scene = with_issue();
    scene.sandbox.ok("git config uploadpack.allowFilter true; for n in 1 2; do echo $n > old; git add -Af; git commit -qm $n; done");
    reclone(&mut scene, "--filter=blob:none");
    assert_eq!(results(&scene.shft(RUN, COMMIT, 0)), "1:passed");
    scene.sandbox.ok("git merge -q shft/1 && test -e work");

    let scene = with_issue();
    scene.sandbox.ok("rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm Start");
    assert_eq!(results(&scene.shft(RUN, COMMIT, 0)), "1:passed");
}

#[test]
fn the_users_proxy_and_safe_directory_are_kept_and_their_rewrites_are_not() {
    let mut scene = Scene::new();
    let _github = scene.publish(|backlog| _ = backlog.issue("maintainer", "afk", "Task", ""));
    scene.sandbox.ok("git config --global url.file:///nowhere/.insteadOf http://");
    assert_eq!(scene.standings(), "1:ready");
    scene.sandbox.ok("git config --global http.proxy http://127.0.0.1:1");
    assert!(scene.sandbox.sh("shft issues").text.contains("port 1 "));

    let mut scene = with_issue();
    // Git's own switch for taking every repository to be someone else's.
    scene.variables.push(("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1".to_owned()));
    scene.sandbox.ok("git config --global safe.directory '*'");
    assert_eq!(results(&scene.shft(RUN, COMMIT, 0)), "1:passed");
}

#[test]
fn submodules_are_there_and_work_inside_one_is_kept() {
    let scene = with_issue();
    scene.sandbox.ok(
        "git init -q ~/lib && echo 1 > ~/lib/code && git -C ~/lib add -A && git -C ~/lib commit -qm Lib
         git -c protocol.file.allow=always submodule -q add ~/lib vendor/lib
         echo 'test -s vendor/lib/code' > check.sh && git commit -qam Submodule",
    );
    let inside = "cd vendor/lib; echo 2 > code; git -c user.name=a -c user.email=a@example.com commit -qam Two; cd ../..";
    let iteration = &scene.shft(RUN, &format!("{inside}; {COMMIT}"), 1)["iterations"][0];
    assert!(text(&iteration["reason"]).contains("moved a submodule"), "{iteration}");
    assert_eq!(record(iteration, "clone/vendor/lib/code"), "2\n");
    let iteration = &scene.shft(RUN, &format!("{COMMIT}; echo 3 > vendor/lib/code"), 0)["iterations"][0];
    assert_eq!(record(iteration, "clone/vendor/lib/code"), "3\n");
}

#[test]
fn a_shell_that_has_looked_into_the_agents_folders_is_left_alone() {
    let scene = with_issue();
    let agent = scene
        .start(RUN, &format!("echo $SHFT_TMPDIR > ~/temp; until test -e ~/go; do sleep 0.1; done; {COMMIT}"));
    wait_until("the agent started", || scene.sandbox.sh("test -s ~/temp").code == 0);
    let mut own = scene
        .sandbox
        .command("sleep")
        .arg("600")
        .env("OLDPWD", scene.sandbox.read("temp").trim())
        .spawn()
        .unwrap();
    scene.sandbox.write("go", "");
    super::scene::finish(agent, 0);
    let is_alive = own.try_wait().unwrap().is_none();
    own.kill().and_then(|()| own.wait()).unwrap();
    assert!(is_alive);
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS, CTRL_TEST_SHFT and git-lfs"]
fn lfs_content_goes_in_and_comes_out() {
    offline(|| {
        let scene = Scene::sandboxed("attempts 20");
        scene.file_issue(1);
        scene.sandbox.ok(
            "git lfs install && git lfs track '*.bin' && echo old drawing > old.bin
             echo 'grep -q drawing old.bin && ! grep -l sha256 *.bin' > check.sh && git add -A && git commit -qm Drawing",
        );
        let pointer = "git show HEAD:old.bin | sed '2s/:....../:000000/' > new.bin";
        for (script, reason) in
            [(pointer, "without its content"), ("echo $MODEL_KEY > new.bin", "holds a credential")]
        {
            let iteration = &scene.shft("afk 1", &format!("{script}; {COMMIT}"), 1)["iterations"][0];
            assert!(text(&iteration["reason"]).contains(reason), "{iteration}");
        }
        scene.shft(
            "afk",
            &format!("git diff --quiet HEAD && sed s/old/new/ old.bin > new.bin && {COMMIT}"),
            0,
        );
        assert_eq!(scene.sandbox.ok("git merge -q shft/1 && cat new.bin"), "new drawing\n");
        assert!(scene.sandbox.ok("git show main:new.bin").contains("oid sha256:"));

        scene
            .sandbox
            .ok("git clone -q . ~/art && git -c protocol.file.allow=always submodule -q add ~/art art");
        scene.sandbox.ok("git commit -qm Art");
        scene.file_issue(2);
        scene.shft("afk", &format!("grep 'old drawing' art/old.bin && {COMMIT}"), 0);
    });
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_content_is_fetched_from_github_and_pushed_to_it() {
    let mut scene = Scene::new();
    scene.sandbox.ok("git lfs install --skip-repo && git lfs track '*.bin' && echo old drawing > old.bin");
    scene.sandbox.ok("git add -A && git commit -qm Drawing && rm -f .git/hooks/pre-push");
    let _github = scene.publish(|backlog| _ = backlog.issue("maintainer", "afk", "Task", ""));
    scene.sandbox.ok("mkdir -p ~/hub.git/lfs && mv .git/lfs/objects/*/*/* ~/hub.git/lfs");
    scene.shft(RUN, &format!("sed s/old/new/ old.bin > new.bin && {COMMIT}"), 0);
    let stored = "cd ~/hub.git && cat lfs/$(git show shft/1:new.bin | sed -n 's/oid sha256://p')";
    assert_eq!(scene.sandbox.ok(stored), "new drawing\n");
}
