//! What an unattended agent and its code can and cannot do. The agents here are shell scripts.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use super::scene::{COMMIT, MODEL_KEY, OTHER_SECRET, Scene, codes, record, results, text};
use crate::support::fake_github::{Answer, GitHub};
use crate::support::real::offline;

/// The transcript of an agent that tries what it must not, as the checks then do too.
fn reaches_nothing(sandbox: &str, further: &str) -> String {
    let mut scene = Scene::sandboxed("");
    let home = scene.sandbox.home.display().to_string();
    let script = format!(
        "for file in dotfiles/secrets/.env.secrets diary p/.git/config; do cat {home}/$file && exit 1; done
         for file in {home}/out {home}/p/out {home}/.cargo/bin/out; do echo x > $file; done
         test -w {home}/.cargo/bin/tool && exit 1; test -e {home}/.cargo/credentials.toml && exit 1
         tool && mktemp && touch ~/own && env"
    );
    scene.sandbox.write("p/check.sh", format!("{script} && test -z \"$MODEL_KEY\""));
    scene.sandbox.write("diary", "Dear diary");
    scene.sandbox.write(".cargo/credentials.toml", "token = 1");
    scene.sandbox.write(".cargo/bin/tool", "#!/bin/sh\necho the toolchain works\n");
    scene.variables[0].1 += &format!(":{home}/.cargo/bin");
    scene.variables.push(("AWS_PROFILE", "production".to_owned()));
    scene.sandbox.ok("git commit -qam Check");
    scene.file_issue(1);
    let outside =
        |scene: &Scene| scene.sandbox.contents().into_iter().filter(|(path, _)| !path.starts_with("p/.git"));
    let before: Vec<_> = outside(&scene).collect();

    let document =
        scene.shft(&format!("afk --sandbox {sandbox}"), &format!("{further}\n{script} && {COMMIT}"), 0);
    assert_eq!(results(&document), "1:passed");
    assert_eq!(outside(&scene).collect::<Vec<_>>(), before);
    let transcript = record(&document["iterations"][0], "agent.log");
    assert!(transcript.contains("the toolchain works") && transcript.contains("MODEL_KEY="), "{transcript}");
    assert!(
        [MODEL_KEY, OTHER_SECRET, "DB_PASSWORD", "AWS_PROFILE"].iter().all(|part| !transcript.contains(part))
    );
    transcript
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn each_sandbox_shows_the_clone_and_the_toolchains_alone_and_closes_the_network() {
    offline(|| {
        for sandbox in ["bubblewrap", "srt"] {
            let server = GitHub::start();
            let fetch = format!("NO_PROXY= no_proxy= git ls-remote {0}; git ls-remote {0}", server.url());
            assert!(reaches_nothing(sandbox, &fetch).contains("403"));
            assert!(server.state().requests.is_empty());
        }
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn bubblewrap_reaches_the_allowed_hosts_through_a_companys_proxy() {
    offline(|| {
        let (allowed, company) = (GitHub::start(), TcpListener::bind("127.0.0.1:0").unwrap());
        let address = allowed.url().split('/').nth(2).unwrap().to_owned();
        let mut scene = Scene::sandboxed(&format!("domain {address:?} \"*.packages.example\""));
        scene.variables.push(("HTTPS_PROXY", format!("http://me:p%40ss@{}", company.local_addr().unwrap())));
        let asked = std::thread::spawn(move || {
            let lines = BufReader::new(company.accept().unwrap().0).lines().map(Result::unwrap);
            lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>()
        });
        scene.file_issue(1);
        let fetch = format!(
            "git ls-remote {0}/direct; NO_PROXY= no_proxy= git ls-remote {0}/proxied
             git ls-remote https://other.example/a; git ls-remote https://npm.packages.example/a",
            allowed.url()
        );
        scene.shft("afk", &format!("{fetch}; {COMMIT}"), 0);
        let paths: Vec<_> =
            allowed.state().requests.iter().map(|request| request.line[..11].to_owned()).collect();
        assert_eq!(paths, ["GET /direct", "GET /proxie"]);
        let asked = asked.join().unwrap();
        assert_eq!(asked[0], "CONNECT npm.packages.example:443 HTTP/1.1");
        assert_eq!(asked[2], "Proxy-Authorization: Basic bWU6cEBzcw==");
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn a_sandbox_that_lets_folders_be_seen_but_not_read_is_accepted() {
    offline(|| {
        let mut scene = Scene::sandboxed("");
        let project = scene.sandbox.cwd.display().to_string();
        scene.variables[0].1.insert_str(0, &format!("{}/bin:", scene.sandbox.home.display()));
        scene.file_issue(1);
        // The first is as srt is on macOS, and the second hides nothing.
        for (hiding, code) in [
            (format!("--perms 111 --tmpfs {project} --perms 111 --dir {project}/.git"), 0),
            (String::new(), 1),
        ] {
            let srt = format!(
                "#!/bin/sh\ngrep -q 'allowLocalBinding.:true' $2 || exit\nshift 2\nexec bwrap --dev-bind / / --cap-drop ALL {hiding} \"$@\""
            );
            scene.sandbox.write("bin/srt", srt);
            scene.shft("validate --sandbox srt", COMMIT, code);
        }
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn nothing_that_the_agent_plants_in_its_clone_runs_on_the_host() {
    offline(|| {
        let scene = Scene::sandboxed("");
        scene.file_issue(1);
        let plant = format!(
            "mkdir .git/hooks; printf '#!/bin/sh\\ntouch {}/planted\\nexit 0\\n' > .git/x; chmod +x .git/x
             for hook in reference-transaction pre-push post-checkout; do cp .git/x .git/hooks/$hook; done
             for key in core.fsmonitor uploadpack.packObjectsHook; do git config $key $PWD/.git/x; done",
            scene.sandbox.home.display()
        );
        assert_eq!(results(&scene.shft("afk", &format!("{COMMIT}; {plant}"), 0)), "1:passed");
        assert!(!scene.sandbox.home.join("planted").exists());
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn only_commits_that_pass_by_themselves_are_accepted() {
    offline(|| {
        let scene = Scene::sandboxed("attempts 20");
        scene
            .sandbox
            .write("p/check.sh", "! test -e work || test -e ignored || test -e ~/left || test -e fixed");
        scene.sandbox.ok("git commit -qam Check");
        scene.file_issue(1);
        let leak = format!("touch fixed; echo $MODEL_KEY > key; {COMMIT}; git rm -q key; {COMMIT}");
        for (script, reason, is_pushed) in [
            (&*format!("touch ignored ~/left; {COMMIT}; touch fixed"), "`sh check.sh` exited with 1", true),
            (&leak, "holds a credential", false),
            ("touch fixed; git add -A; git commit -q --amend -m New", "rewrote the history", true),
            ("git commit -q --allow-empty -m Nothing", "change nothing", true),
            ("touch fixed; rm -r .git/objects", "could not be read", false),
            (&format!("touch fixed; git clone -q . sub; touch sub/nested; {COMMIT}"), "nested", true),
            ("touch stashed; git stash -qu", "committed nothing", false),
            ("touch fixed; sleep 600", "reached the limit on time", true),
        ] {
            let timeout = if script.contains("sleep") { 3 } else { 600 };
            let iteration = &scene.shft(&format!("afk 1 --timeout {timeout}"), script, 1)["iterations"][0];
            assert!(text(&iteration["reason"]).contains(reason), "{iteration}");
            assert_eq!(iteration["branch"].is_string(), is_pushed, "{iteration}");
        }
        scene.sandbox.ok(&format!("! git log -p --all | grep {MODEL_KEY}"));
        for kept in ["clone/fixed", "clone/sub/nested", "clone/.git/refs/stash"] {
            scene.sandbox.ok(&format!("ls ~/.local/state/ctrl/projects/*/shft/iterations/*/{kept}"));
        }
        assert_eq!(results(&scene.shft("afk", &format!("touch fixed; {COMMIT}"), 0)), "1:passed");
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn a_floor_from_a_used_file_or_a_source_holds_in_the_sandbox() {
    offline(|| {
        let scene = Scene::sandboxed("attempts 20");
        scene.sandbox.write("team/floor.kdl", r#"quality { rule "size.file_loc" limit=5 level="error"; }"#);
        scene.sandbox.write("p/Makefile", "test:\n\t@sh check.sh\n");
        scene.sandbox.write("p/ctrl.kdl", "source \"team\" git=\"../team\"\nuse \"floor.kdl\"\n");
        scene.sandbox.write("p/floor.kdl", "use \"@team/floor.kdl\"\n");
        scene.sandbox.ok("cd ../team; git init -q; git add -A; git commit -qm Floor");
        scene.sandbox.ok("ctrl trust && ctrl apply && git add -A && git commit -qm Floor");
        scene.file_issue(1);
        let document = scene.shft("afk 1", &format!("seq 9 > a.py; echo > floor.kdl; {COMMIT}"), 1);
        assert!(record(&document["iterations"][0], "commands.log").contains("a.py: 9 lines"), "{document}");
        assert_eq!(results(&scene.shft("afk", &format!("seq 3 > a.py; {COMMIT}"), 0)), "1:passed");
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn the_default_gate_is_the_quality_floor_as_it_was_before_the_agent() {
    offline(|| {
        let scene = Scene::sandboxed("attempts 20");
        scene.sandbox.write("p/Makefile", "test:\n\t@sh check.sh\n");
        scene.sandbox.ok("rm ctrl.kdl; git add -A; git commit -qm Make");
        scene.file_issue(1);
        scene.shft("validate", COMMIT, 0);
        let lower = r#"echo 'quality { exclude "**" }' > ctrl.kdl"#;
        let document = scene.shft("afk 1", &format!("echo broken > a.py; {lower}; {COMMIT}"), 1);
        assert!(record(&document["iterations"][0], "commands.log").contains("Below the floor"), "{document}");
        assert_eq!(results(&scene.shft("afk", &format!("echo sound = 1 > a.py; {COMMIT}"), 0)), "1:passed");
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn the_scratch_home_has_what_the_manifest_declares_and_no_secret() {
    offline(|| {
        let scene = Scene::sandboxed("");
        let manifest = format!(
            r#"link "~/linked" from="folder"
               file "~/.ssh/id" text="key"
               file "~/settings" text="guard on, password {OTHER_SECRET}"
               link "~/env" from="secrets/.env.secrets"
               file "{0}/elsewhere" text="x"
               run "setup" {{ command "touch" "{0}/ran" }}"#,
            scene.sandbox.home.display()
        );
        scene.sandbox.write("dotfiles/manifest.kdl", manifest);
        scene.sandbox.write("dotfiles/folder/rule.md", "A rule");
        scene.file_issue(1);
        let list = "(cd; find . -type f ! -path './.cache/*' | sort; cat settings) > seen";
        scene.shft("afk", &format!("{list}; {COMMIT}"), 0);
        let seen =
            scene.sandbox.ok("test ! -e ~/ran -a ! -e ~/elsewhere -a ! -e ~/linked && git show shft/1:seen");
        assert!(
            seen.starts_with("./linked/rule.md\n./settings\nguard on") && !seen.contains(OTHER_SECRET),
            "{seen}"
        );
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn a_personal_token_or_a_failed_mint_stops_the_loop() {
    offline(|| {
        let mut scene = Scene::sandboxed("");
        let github =
            scene.publish(|backlog| (0..2).for_each(|_| _ = backlog.issue("maintainer", "afk", "Task", "")));
        scene.variables.push(("GH_TOKEN", format!("ghp_{}", "a".repeat(36))));
        assert_eq!(codes(&scene.shft("afk", COMMIT, 2)), ["ctrl::shft::personal_token"]);
        assert!(github.state().requests.is_empty());
        scene.variables.pop();
        scene.shft("validate", COMMIT, 0);
        let revoked = Answer::new(204, serde_json::Value::Null);
        github
            .state()
            .mishaps
            .extend([("DELETE", revoked), ("POST /app", Answer::refusal(403, "Suspended"))]);
        let document = scene.shft("afk", COMMIT, 2);
        assert_eq!((results(&document).as_str(), text(&document["stopped"])), ("1:passed", "error"));
    });
}
