//! What the five real clients make of ctrl's output.
#![cfg(target_os = "linux")]

pub mod real;

use real::Session;
use real::turn::Headless;

#[test]
#[ignore = "needs the real clients"]
fn each_client_runs_a_scripted_command() {
    real::offline(|| {
        for client in Headless::names() {
            let (home, project) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            let seen = Session::new(client, home.path(), project.path())
                .shell("echo \"sum=$((40 + 2))\"")
                .run();
            seen.assert_finished();
            assert!(
                matches!(&seen.results[..], [result] if result.contains("sum=42")),
                "{client}: {:?}",
                seen.results
            );
        }
    });
}
