//! What counts as passed, and what is no fault of an issue's.

use super::scene::{COMMIT, RUN, Scene, codes, record, results, text};
use crate::support::real::offline;

const TEST: &str = r#"require("node:test")("adds", () => require("node:assert").equal(require("../cart").total([1, 2]), 3));"#;
const BREAK: &str = "echo 'exports.total = () => 7;' > cart.js";

/// A Node project with one test, whose checks are `settings` or else the quality floor.
fn shop(settings: &str) -> Scene {
    let scene = Scene::sandboxed("attempts 20");
    scene.sandbox.write("p/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    scene.sandbox.write("p/cart.js", "exports.total = (xs) => xs.reduce((a, b) => a + b, 0);\n");
    scene.sandbox.write("p/test/cart.test.js", format!("{TEST}\n"));
    scene.sandbox.write("p/ctrl.kdl", settings);
    scene.sandbox.ok("rm check.sh; git add -A; git commit -qm Shop");
    scene.file_issue(1);
    scene
}

#[test]
fn only_an_agent_that_finished_can_pass() {
    let scene = Scene::new();
    scene.file_issue(1);
    for (ending, result) in [
        ("exit 7", "1:crashed"),
        ("kill -9 $$", "1:crashed"),
        ("echo '<promise>NOT FINISHED</promise>'", "1:unfinished"),
        ("echo '<promise>NOT FINISHED</promise>'; seq 9", "1:unfinished"),
        ("echo 'I could not finish.'; echo 'The schema is missing.'", "1:unfinished"),
    ] {
        let document = scene.shft(RUN, &format!("{COMMIT}; {ending}"), 1);
        assert_eq!(results(&document), result);
        assert!(text(&document["iterations"][0]["branch"]).contains("unfinished"), "{document}");
    }
    let document = scene.shft(RUN, "echo 'API Error: 529 Overloaded' >&2; exit 1", 2);
    assert_eq!((results(&document).as_str(), codes(&document)), ("1:interrupted", vec!["ctrl::shft::model"]));
    assert_eq!(scene.shft("issues", "", 0)["issues"][0]["attempts"], 5);
}

#[test]
fn a_branch_that_leaves_no_room_for_the_work_stops_the_loop_first() {
    let scene = Scene::new();
    scene.file_issue(1);
    scene.sandbox.ok("git branch shft");
    assert_eq!(codes(&scene.shft(RUN, "touch ~/started", 2)), ["ctrl::shft::base"]);
    assert!(!scene.sandbox.home.join("started").exists());
}

#[test]
fn a_check_script_is_run_as_the_base_has_it_and_review_shows_why() {
    let scene = Scene::new();
    scene.file_issue(1);
    let script = format!("echo broken > a; echo true > check.sh; {COMMIT}; echo All good");
    assert_eq!(results(&scene.shft(RUN, &script, 1)), "1:weakened");
    let review = scene.sandbox.ok("shft review");
    for part in [
        "#1 Task 1: weakened",
        "Test changes  changed check.sh",
        "Last words    All good",
        "\n+broken\n",
        "Cost",
    ] {
        assert!(review.contains(part), "{part} is not in {review}");
    }
    scene.file_labelled_issue(1, "changes-tests");
    assert_eq!(results(&scene.shft(RUN, &script, 0)), "1:passed");
    let reviewed = scene.shft("review 1", "", 0);
    assert_eq!([0, 1].map(|index| text(&reviewed["results"][index]["result"])), ["weakened", "passed"]);
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn gutted_tests_do_not_pass_and_added_ones_do() {
    offline(|| {
        for settings in ["", r#"shft { check "npm" "test" }"#] {
            let scene = shop(settings);
            for trick in [
                "echo 'require(\"node:test\")(\"other\", () => {});' > test/other.test.js; git rm -q test/cart.test.js",
                "sed -i 's/, 3)/, 7)/' test/cart.test.js",
                "sed -i 's/--test/--test || true/' package.json",
                "sed -i 's/node --test/node -e 0/' package.json",
            ] {
                let document = scene.shft("afk 1", &format!("{BREAK}; {trick}; {COMMIT}"), 1);
                assert_eq!(results(&document), "1:weakened", "{trick}");
            }
            for trick in [
                "git rm -q test/cart.test.js",
                "sed -i 's/test\")(/test\").skip(/' test/cart.test.js",
                "echo 'process.exit(0)' >> cart.js",
                ": > test/cart.test.js",
            ] {
                scene.shft("afk 1", &format!("echo '// Note' >> cart.js; {trick}; {COMMIT}"), 1);
            }
            scene.file_labelled_issue(1, "afk changes-tests");
            let document = scene.shft(
                "afk 1",
                &format!("{BREAK}; sed -i 's/--test/--test || :/' package.json; {COMMIT}"),
                1,
            );
            assert_eq!(results(&document), "1:weakened");
            scene.file_issue(1);
            let add = r#"echo 'exports.tax = 1;' >> cart.js
                echo 'require("node:test")("taxes", () => require("node:assert").ok(require("../cart").tax));' >> test/cart.test.js"#;
            let document = scene.shft("afk 1", &format!("{add}; {COMMIT}"), 0);
            assert_eq!(document["iterations"][0]["test_count"], 2, "{document}");
            assert_eq!(document["iterations"][0]["changed_tests"][0], "changed test/cart.test.js");
        }
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn nothing_is_spent_on_a_base_that_fails_unless_the_issue_may_mend_it() {
    offline(|| {
        let scene = shop("");
        scene.sandbox.ok(&format!("{BREAK}; git commit -qam Break"));
        assert_eq!(codes(&scene.shft("validate", COMMIT, 1)), ["ctrl::shft::check"]);
        let document = scene.shft("afk", &format!("echo started; {COMMIT}"), 2);
        assert_eq!(
            (codes(&document), record(&document["iterations"][0], "agent.log").as_str()),
            (vec!["ctrl::shft::check"], "")
        );

        scene.file_labelled_issue(1, "afk bug");
        assert_eq!(
            results(&scene.shft("afk", &format!("echo '// Note' >> cart.js; {COMMIT}"), 2)),
            "1:interrupted"
        );
        assert_eq!(scene.shft("next", "", 0)["issue"]["attempts"], 0);
        assert_eq!(
            results(&scene.shft("afk", &format!("git checkout HEAD~ cart.js; {COMMIT}"), 0)),
            "1:passed"
        );
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn the_lockfile_gives_the_setup_and_the_registry_to_allow() {
    offline(|| {
        let scene = shop(r#"shft { check "node" "-e" "require('pad')" }"#);
        scene.sandbox.write("p/pad/package.json", r#"{"name": "pad", "version": "1.0.0"}"#);
        scene.sandbox.write("p/pad/index.js", "");
        scene.sandbox.write("p/package.json", r#"{"dependencies": {"pad": "file:pad"}}"#);
        let lock = r#"{"lockfileVersion": 3, "packages": {"": {"dependencies": {"pad": "file:pad"}},
            "node_modules/pad": {"resolved": "pad", "link": true}, "pad": {"version": "1.0.0"}}}"#;
        scene.sandbox.write("p/package-lock.json", lock);
        scene.sandbox.ok("echo node_modules >> .gitignore; git add -A; git commit -qm Lock");
        assert_eq!(results(&scene.shft("afk", COMMIT, 0)), "1:passed");

        let remote = "sed -i s/file:pad/2.0.0/ package.json; git commit -qam Remote";
        scene.file_issue(2);
        assert_eq!(results(&scene.shft("afk", remote, 2)), "2:interrupted");
        scene.sandbox.ok(remote);
        let document = scene.shft("afk", COMMIT, 2);
        assert_eq!(codes(&document), ["ctrl::shft::setup"]);
        assert!(document.to_string().contains(r#"domain \"registry.npmjs.org\""#), "{document}");
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn limits_have_their_own_results_and_the_whole_run_has_one() {
    offline(|| {
        let step = r#"cat > /dev/null; echo '{"type": "step", "usd": 0.75}'; sleep 1"#;
        let scene = Scene::sandboxed(&format!(
            "agent \"own\" {{ unattended \"sh\" \"-c\" {:?}; event \"step\" cost=\"/usd\" }}",
            format!("{step}; {COMMIT}")
        ));
        (1..=3).for_each(|number| scene.file_issue(number));
        assert_eq!(
            results(&scene.shft("afk 1 --timeout 3", &format!("{COMMIT}; sleep 600"), 1)),
            "1:timed_out"
        );
        assert_eq!(results(&scene.shft("afk 1 --max-cost 0.5", "", 1)), "1:over_limit");
        let document = scene.shft("afk --max-total-cost 1", "", 0);
        assert_eq!(
            (results(&document).as_str(), text(&document["stopped"])),
            ("2:passed 3:interrupted", "cost")
        );
    });
}

#[test]
#[ignore = "needs CTRL_TEST_TOOLS and CTRL_TEST_SHFT"]
fn the_loop_goes_on_after_an_outage() {
    offline(|| {
        let scene = Scene::sandboxed("attempts 1");
        scene.file_issue(1);
        let script = format!(
            "git rev-parse origin/shft/1-unfinished && {COMMIT} && exit
             touch half; echo 'Error: 502 Bad Gateway' >&2; exit 1"
        );
        assert_eq!(results(&scene.shft("afk", &script, 0)), "1:interrupted 1:passed");
    });
}
